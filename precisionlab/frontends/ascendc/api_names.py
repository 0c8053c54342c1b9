"""The API names in a kernel's text that the lab lacks or refuses.

Only tiling can choose a variant to compile. This reads the preprocessed text, and so sees every variant.
"""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from precisionlab.frontends.ascendc.cpp_text import by_file, code_only

_NAME = re.compile(r"[A-Za-z_]\w*")
_USE = re.compile(
    r"\b(?P<space>AscendC|MicroAPI|Reg|Simt)\s*::\s*(?=(?P<qualified>\w+))"
    r"|(?<![\w:])(?P<called>[A-Za-z]\w*)(?=\s*(?:<[^;{}()]*>\s*)?\()"
)
_DECLARED = re.compile(
    r"(?:\b(?!(?:return|else|do|case|new)\b)\w+\s|(?<!-)[>*&]|\.\.\.)\s*(?=([A-Za-z_]\w*))"
)
_DEFINED = re.compile(
    r"\b(\w+)\s*\([^;{}()]*(?:\([^;{}()]*\)[^;{}()]*)*\)\s*(?:const\s*)?\{(\s*[\w:]*refuse\w*\s*\()?"
)
_KEYWORDS = {"if", "for", "while", "switch", "return", "sizeof", "alignas", "alignof", "asm", "typeid"}
_MARKS = ("pl_", "PL_")


class Use(NamedTuple):
    name: str
    file: str
    line: int


class Lacks(NamedTuple):
    missing: list[Use]
    refused: list[Use]


def lacking_names(expanded: str, own_files: set[Path]) -> Lacks:
    """`expanded` is the compiler's output, with its line marks. Each name comes with its first use."""
    own, others = [], []
    for file, line, text in by_file(expanded):
        if Path(file).resolve() in own_files:
            own.append((file, line, code_only(text)))
        else:
            others.append(text)
    lab = code_only("\n".join(others))
    known = set(_NAME.findall(lab)) | _KEYWORDS
    declared = set(_DECLARED.findall("\n".join(text for _, _, text in own)))
    refused = _refused(lab)
    lacks: tuple[dict[str, Use], ...] = ({}, {})
    for file, first, text in own:
        for use in _USE.finditer(text):
            name, is_simt = use["qualified"] or use["called"], use["space"] == "Simt"
            if name.startswith(_MARKS) or (name in declared and not (use["space"] and name in known)):
                continue
            if name not in known or name in refused or is_simt:
                shown = "Simt" if is_simt and name in known else name
                lacks[name in known].setdefault(
                    shown, Use(shown, file, first + text.count("\n", 0, use.start()))
                )
    return Lacks(*(list(uses.values()) for uses in lacks))


def _refused(lab: str) -> set[str]:
    """The functions of which every overload begins by refusing."""
    definitions = _DEFINED.findall(lab)
    refusals = Counter(name for name, refusal in definitions if refusal)
    every = Counter(name for name, _ in definitions)
    return {name for name, count in refusals.items() if count == every[name]}
