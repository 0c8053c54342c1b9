"""Finding the source file that defines a symbol which the linker misses."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

from precisionlab.frontends.ascendc.cpp_text import read_source

_PARAMETERS = r"\((?:[^;{}()]|\([^;{}()]*\))*\)"


def source_defining(symbol: str, sources: Sequence[Path], code_of: Callable[[Path], str]) -> Path | None:
    """The first that seems to. The search is by text, so the next link has the last word."""
    *scopes, name = _qualified_name(symbol)
    word = re.escape(name)
    function = rf"{word}\s*(?:<[^;{{}}()]*>)?\s*{_PARAMETERS}[\w\s]*[{{:=]"
    if symbol.startswith(("vtable for", "typeinfo for")):
        patterns = [rf"\b{word}::~?\w+\s*{_PARAMETERS}[\w\s]*[{{:]"]
    elif "(" in symbol:
        member = [rf"\b{re.escape(scopes[-1])}(?:<[^;{{}}()]*>)?::\s*{function}"] if scopes else []
        instance = rf"^\s*template [^;{{}}]*\b{word}\b"
        patterns = [*member, rf"^(?![ \t]*static\b)[\w \t:<>,*&]*(?<![\w:]){function}", instance]
    else:
        patterns = [rf"^(?![ \t]*(?:static|extern)\b)[\w \t:<>,*&]+\b{word}\b[^;()]*[={{;]"]
    mentioning = [path for path in sources if name in read_source(path)]
    in_scope = [path for path in mentioning if all(scope in code_of(path) for scope in scopes)]
    for pattern in patterns:
        for path in in_scope:
            if re.search(pattern, code_of(path), re.MULTILINE):
                return path
    # The members of a class may be defined under an alias of it.
    nearby = (
        path
        for path in mentioning
        if len(scopes) > 1 and all(scope in code_of(path) for scope in scopes[:-1])
    )
    return next((path for path in nearby if re.search(rf"\w::{function}", code_of(path))), None)


def _qualified_name(symbol: str) -> list[str]:
    """Without the return type, template arguments and parameters that the linker prints."""
    text = re.sub(r"\[abi:\w+\]", "", symbol)
    while (shorter := re.sub(r"<[^<>]*>", "", text)) != text:
        text = shorter
    head, operator, rest = text.partition("(")[0].partition("::operator")
    return [*head.split()[-1].split("::"), *([f"operator{rest}"] if operator else [])]
