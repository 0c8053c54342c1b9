"""Reading just enough of C++ text: comments, brackets, argument lists and constant integers."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from precisionlab.core.errors import Unsupported

_COMMENT_OR_LITERAL = re.compile(
    r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'""", re.DOTALL
)
_LINE_MARK = re.compile(r'^# (\d+) "(.*)"[ \d]*\n', re.MULTILINE)
_OPERATORS: Mapping[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitOr: operator.or_,
}


def read_source(path: Path) -> str:
    """Bytes that are not UTF-8, as in GBK comments, are kept as they are."""
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def blanked(text: str) -> str:
    """Spaces of the same length, on the same lines."""
    return re.sub(r"[^\n]", " ", text)


def code_only(text: str, *, literals: bool = False) -> str:
    """With comments blanked, and string literals too unless they are asked for."""
    return _COMMENT_OR_LITERAL.sub(
        lambda found: found[0] if literals and found[0][0] != "/" else blanked(found[0]), text
    )


def by_file(expanded: str) -> Iterator[tuple[str, int, str]]:
    """The preprocessor's output in parts, each with its file and its first line."""
    parts = _LINE_MARK.split(expanded)
    for line, file, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if text.strip():
            yield file, int(line), text


def closing(text: str, start: int) -> int:
    """Where the bracket at `start` is closed."""
    pair = {"(": "()", "{": "{}", "<": "<>"}[text[start]]
    depth = 0
    for bracket in re.compile(f"[{pair}]").finditer(text, start):
        depth += 1 if bracket[0] == pair[0] else -1
        if depth == 0:
            return bracket.start()
    return len(text)


def split_list(text: str, brackets: str = "(){}") -> list[str]:
    """At the commas that are in no bracket. Empty items are dropped."""
    items, depth, start = [], 0, 0
    for mark in re.finditer(f"[,{re.escape(brackets)}]", text):
        if mark[0] != ",":
            depth += -1 if brackets.index(mark[0]) % 2 else 1
        elif depth == 0:
            items.append(text[start : mark.start()])
            start = mark.end()
    return [" ".join(item.split()) for item in (*items, text[start:]) if item.strip()]


def calls(name: str, text: str) -> Iterator[str]:
    """What stands in the brackets of each `name(...)`."""
    for found in re.finditer(rf"{name}\s*\(", text):
        yield text[found.end() : closing(text, found.end() - 1)].strip()


def integer(expression: str, source: str, constants: Mapping[str, int] | None = None) -> int:
    """The value of a simple constant expression. A name in it is looked up where `source` sets it."""

    def value(node: ast.expr, depth: int) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                return -value(operand, depth)
            case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](value(left, depth), value(right, depth))
            case ast.Name(id=name) | ast.Attribute(attr=name) if depth < 20:
                if name in known:
                    return known[name]
                if setting := re.search(rf"{name}(?<!\w{name})\s*=\s*([^;,{{}}=]+)[;,}}]", source):
                    return parsed(setting[1], depth + 1)
        raise SyntaxError

    def parsed(text: str, depth: int) -> int:
        text = re.sub(r"static_cast\s*<[^>]*>", "", text).replace("::", ".")
        text = re.sub(r"\b(0[xX][0-9a-fA-F]+|\d+)[uUlL]+\b", r"\1", text)
        return value(ast.parse(text.strip(), mode="eval").body, depth)

    known = {"true": 1, "false": 0, **(constants or {})}
    try:
        return parsed(expression, 0)
    except (SyntaxError, ArithmeticError):
        raise Unsupported(
            f"the lab cannot work out the constant `{expression}`; write it as a number"
        ) from None


def identifier_key(name: str) -> str:
    """The same for MyNorm and my_norm."""
    return name.replace("_", "").lower()
