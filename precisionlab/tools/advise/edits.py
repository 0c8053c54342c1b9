"""Advised modes as Ascend C: the constant to declare, and the call that uses it."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from precisionlab.program.program import Program, SiteKey
from precisionlab.program.sites import Site
from precisionlab.tools.advise.modes import Choice
from precisionlab.views.view import View

_FUNCTIONS = {"ln": "Ln|Log"}
_TYPES = {"fp32": "float", "fp16": "half"}
_ARGUMENTS = r"(?:\s*<(?P<arguments>(?:[^<>]|<[^<>]*>)*)>)?"
_NEED_THE_FLAG = ("DIFF_COMPENSATION", "FAST_INVERSE")
"""Without `precisionMode`, the register API gives the bare instruction for these."""


class Edit(NamedTuple):
    file: str
    line: int
    was: str
    """The mode that the line has now."""
    declaration: str
    """To go before the statement, or anywhere else where the line sees it."""
    code: str | None
    """The whole new line. None where the call is not written on this line."""
    note: str = ""

    def view(self) -> View:
        facts = {"was": self.was, "declare": self.declaration, "write": (self.code or "").strip()}
        return View(f"{os.path.basename(self.file)}:{self.line}", facts, self.note)


def edits_for(program: Program, choices: Mapping[SiteKey, Choice], pick: Sequence[int]) -> list[Edit]:
    pairs = [
        (choice, choice.entries[option].mode or "INTRINSIC")
        for choice, option in zip(choices.values(), pick, strict=True)
        if choice.instr.site.callee and option != choice.written
    ]
    edits: list[Edit] = []
    # From right to left, so that a line with two calls gets both changes.
    for choice, mode in sorted(pairs, key=lambda pair: (*pair[0].instr.site[:2], -pair[0].instr.site.column)):
        site = choice.instr.site
        same_line = [edit for edit in edits if edit[:2] == site[:2]]
        text = next((edit.code for edit in reversed(same_line) if edit.code), site.text)
        edit = _edit(program, choice, mode, text, f"{site.line}{'b' * len(same_line)}")
        if same_line and edit.code:
            edits = [own._replace(code=edit.code) if own in same_line and own.code else own for own in edits]
        edits.append(edit)
    return edits


def _edit(program: Program, choice: Choice, mode: str, text: str, suffix: str) -> Edit:
    op, site = choice.instr.op, choice.instr.site
    names = _FUNCTIONS.get(op, op.title())
    called = re.search(rf"^_ZN7AscendC(3Reg)?\d+({names})I", site.callee)
    was = choice.instr.attrs["algo"] or "INTRINSIC"
    if called is None:
        note = f"This {op} is not a direct call of {op.title()}. Write one, to give it a mode."
        return Edit(
            site.file, site.line, was, _config(op.title(), mode, f"k{op.title()}Config{suffix}"), None, note
        )
    function, call = called[2], None if site.by_way_of else _call_on(site, text, called[2])
    given = [word.strip() for word in re.split(r",(?![^<]*>)", call["arguments"] or "")] if call else [""]
    kind = given[0] or _TYPES.get(choice.instr.format.name, "T")
    if called[1]:
        name = f"k{function}Mode{suffix}"
        space = "MicroAPI" if "MicroAPI" in text else "Reg"
        declaration = _register_mode(space, function, mode, name, merges=_merges(program, given[1:]))
        arguments = [kind, f"&{name}"]
    else:
        name, by_mask = f"k{function}Config{suffix}", "RepeatParams" in site.callee
        declaration = _config(function, mode, name)
        arguments = [kind, *([*given[1:2], "true"][:1] if by_mask else []), name]
    head = f"{function}<{', '.join(arguments)}>"
    if call is None:
        place = f"in shared code, at {site.by_way_of}" if site.by_way_of else "made through a macro"
        return Edit(
            site.file, site.line, was, declaration, None, f"The call is {place}. It must become {head}."
        )
    only_fp32 = "0ULP" in mode or mode in _NEED_THE_FLAG
    note = "fp16 has no such mode: if this line serves half too, put it under `if constexpr`." * only_fp32
    return Edit(
        site.file, site.line, was, declaration, text[: call.start()] + head + text[call.end() :], note
    )


def _call_on(site: Site, text: str, function: str) -> re.Match[str] | None:
    """Compilers point at the start of a call, or at its opening bracket."""
    calls = list(re.finditer(rf"\b{function}\b{_ARGUMENTS}(?=\s*\()", text))
    return next((call for call in calls if call.end() + 1 >= site.column), calls[-1] if calls else None)


def _config(function: str, mode: str, name: str) -> str:
    return f"static constexpr AscendC::{function}Config {name} = {{AscendC::{function}Algo::{mode}}};"


def _register_mode(space: str, function: str, mode: str, name: str, *, merges: bool) -> str:
    fields = [f"AscendC::{space}::MaskMergeMode::{'MERGING' if merges else 'ZEROING'}"]
    if function in ("Div", "Sqrt"):
        fields.append("true" if mode in _NEED_THE_FLAG else "false")
    fields.append(f"AscendC::{function}Algo::{mode}")
    return f"static constexpr AscendC::{space}::{function}SpecificMode {name} = {{{', '.join(fields)}}};"


def _merges(program: Program, arguments: list[str]) -> bool:
    """Whether the mode that the call has now keeps the lanes that are masked off."""
    words = re.findall(r"\w+", "".join(arguments))
    if not words:
        return False
    declared = re.compile(rf"\b{words[-1]}\s*=?\s*\{{[^}}]*\bMERGING\b")
    return words[-1] == "MERGING" or any(declared.search(own.text) for own in program.listings.values())
