"""Advised modes as Ascend C: the constant to declare, and the call that uses it."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from precisionlab.frontends.ascendc.cpp_text import code_only
from precisionlab.program.program import Program, SiteKey
from precisionlab.program.sites import Site
from precisionlab.tools.advise.modes import Choice
from precisionlab.views.view import View

_FUNCTIONS = {"ln": "Ln|Log"}
_TYPES = {"fp32": "float", "fp16": "half"}
_ARGUMENTS = r"(?:\s*<(?P<arguments>(?:[^<>]|<[^<>]*>)*)>)?"
_MERGE_MODE = re.compile(r"[^X]*?13MaskMergeModeE(\d)E")
"""In a mangled name, where it is a value. A pointer to a struct of modes begins with X."""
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
    function, (before, after) = called[2], _code_around(program, site)
    call = None if site.by_way_of else _call_on(text, function, before, after)
    given = [word.strip() for word in re.split(r",(?![^<]*>)", call["arguments"] or "")] if call else [""]
    kind = given[0] or (call and _type_of_result(before, after)) or _TYPES.get(choice.instr.format.name, "T")
    if called[1]:
        name = f"k{function}Mode{suffix}"
        space = "MicroAPI" if "MicroAPI" in text else "Reg"
        declaration = _register_mode(
            space, function, mode, name, merges=_merges(program, site, given[1:], before)
        )
        arguments = [kind, f"&{name}"]
    else:
        name, by_mask = f"k{function}Config{suffix}", "RepeatParams" in site.callee
        declaration = _config(function, mode, name)
        arguments = [kind, *([*given[1:2], "true"][:1] if by_mask else []), name]
    head = f"{function}<{', '.join(arguments)}>"
    if call is None:
        place = (
            f"in shared code, at {site.by_way_of}" if site.by_way_of else "in a macro, or begins higher up"
        )
        return Edit(
            site.file, site.line, was, declaration, None, f"The call is {place}. It must become {head}."
        )
    only_fp32 = "0ULP" in mode or mode in _NEED_THE_FLAG
    note = "fp16 has no such mode: if this line serves half too, put it under `if constexpr`." * only_fp32
    return Edit(
        site.file, site.line, was, declaration, text[: call.start(1)] + head + text[call.end() :], note
    )


def _code_around(program: Program, site: Site) -> tuple[str, str]:
    """Its file without comments, cut at its column, which a compiler counts in bytes."""
    text = next((own.text for own in program.listings.values() if own.file == site.file), None)
    lines = (text or "\n" * (site.line - 1) + site.text).split("\n")
    start = lines[site.line - 1].encode(errors="surrogateescape")[: max(site.column - 1, 0)]
    cut = sum(len(line) + 1 for line in lines[: site.line - 1]) + len(start.decode(errors="surrogateescape"))
    code = code_only("\n".join(lines))
    return code[:cut], code[cut:]


def _call_on(text: str, function: str, before: str, after: str) -> re.Match[str] | None:
    """In `text`, which is the line as it is shown. Compilers point at a call's start, or at its bracket."""
    left, pattern = before.rpartition("\n")[2], rf"(?:\w*::)*\b({function}\b{_ARGUMENTS})(?=\s*\()"
    line = left + after.partition("\n")[0]
    for number, call in enumerate(re.finditer(pattern, line)):
        if call.start() <= len(left) <= line.index("(", call.end()):
            shown = list(re.finditer(pattern, code_only(text)))
            return shown[number] if number < len(shown) else None
    return None


def _type_of_result(before: str, after: str) -> str | None:
    """As the declaration of the call's first argument spells it, since the line may be a template's."""
    name = re.match(r"[^(]*\(\s*(?:this->)?(\w+)", after)
    declared = name and rf"\b(?:Local|Reg)Tensor<([\w:]+)[^<>]*>\s*&?\s*(?:\w+\s*,\s*)*{name[1]}\b"
    # A member is often declared below its uses.
    found = (re.findall(declared, before)[-1:] or re.findall(declared, after)) if declared else []
    return next(iter(found), None)


def _config(function: str, mode: str, name: str) -> str:
    return f"static constexpr AscendC::{function}Config {name} = {{AscendC::{function}Algo::{mode}}};"


def _register_mode(space: str, function: str, mode: str, name: str, *, merges: bool) -> str:
    fields = [f"AscendC::{space}::MaskMergeMode::{'MERGING' if merges else 'ZEROING'}"]
    if function in ("Div", "Sqrt"):
        fields.append("true" if mode in _NEED_THE_FLAG else "false")
    fields.append(f"AscendC::{function}Algo::{mode}")
    return f"static constexpr AscendC::{space}::{function}SpecificMode {name} = {{{', '.join(fields)}}};"


def _merges(program: Program, site: Site, arguments: list[str], before: str) -> bool:
    """Whether the mode that the call has now keeps the lanes that are masked off."""
    if value := _MERGE_MODE.match(site.callee):
        return value[1] == "1"
    words = re.findall(r"\w+", "".join(arguments))
    declared = words and rf"\b{words[-1]}\s*=?\s*\{{([^}}]*)"
    for text in (before, *(code_only(own.text) for own in program.listings.values())):
        if found := re.findall(declared, text) if declared else []:
            return "MERGING" in found[-1]
    return False
