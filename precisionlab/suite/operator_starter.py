"""A first suite for a repository of Ascend C operators."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tqdm import tqdm

from precisionlab.chip.chip import Chip
from precisionlab.core.errors import LabError
from precisionlab.core.validation import validated
from precisionlab.frontends.ascendc.layout import KERNEL, SOURCE_SUFFIXES
from precisionlab.frontends.ascendc.overrides import read_overrides
from precisionlab.io.vendor_calls import Keys
from precisionlab.suite.cases import Case
from precisionlab.suite.examination import guessed_shapes, input_types
from precisionlab.suite.sources import Sources
from precisionlab.suite.toml_text import toml_value
from precisionlab.suite.vendor_cases import case_files_under
from precisionlab.views.text import printable

_MOST_TRIED = 20
_FLOATS = {"fp32", "fp16", "bf16"}
_SHAPE = [37, 271]
"""Odd sizes, so that the code for a tail runs."""

_HEAD = 'version = 1\ntitle = "Operator accuracy"'
_TABLES = "# Every ttk_*.csv and atk_*.json, each against the operator that it lies in."
_GUESSED = """# These operators have no case file, so their shapes and ranges are guesses: write your own.
# Each is held against itself in exact arithmetic. To catch a wrong formula, add a reference."""


def operator_suite(folder: Path, operators: list[Path], given: Mapping[str, Any]) -> tuple[str, list[str]]:
    """Its text, and what is left for the user to do."""
    options, advice = _rebased(given, folder)
    without = [operator for operator in operators if not case_files_under(operator)]
    parts = [_HEAD]
    if len(without) < len(operators):
        parts.append(f"{_TABLES}\n{_table('include', {'file': '.', 'options': options})}")
    parts += [_GUESSED] * bool(without)
    left = []
    for number, operator in enumerate(tqdm(without, unit="operator", delay=1, leave=False, disable=None)):
        name = operator.relative_to(folder).as_posix()
        try:
            if number >= _MOST_TRIED:
                raise LabError(f"only the first {_MOST_TRIED} were tried")
            parts += [_table("case", case) for case in _guessed_cases(folder, name, options)]
        except LabError as error:
            left.append(name)
            blank = _table("case", _case(name, options, ["fp32"], [_SHAPE]))
            lines = [f"No case was found that runs: {str(error).splitlines()[0]}", *blank.split("\n")]
            parts.append("\n".join(f"# {printable(line)}" for line in lines))
    advice.insert(
        0, f"Found {len(operators):,} operator(s), {len(operators) - len(without):,} with case files."
    )
    if left:
        listed = ", ".join(map(printable, left[:8])) + ", ..." * (len(left) > 8)
        advice.append(f"Write the inputs of these in suite.toml; `precisionlab doctor PATH` helps: {listed}")
    return "\n\n".join(parts) + "\n", advice


def _rebased(given: Mapping[str, Any], folder: Path) -> tuple[Keys, list[str]]:
    """Libraries are typed relative to the working folder, and a suite's are relative to the suite."""
    libraries = read_overrides(given, Path()).libraries
    if not libraries:
        return dict(given), []
    names = [Path(os.path.relpath(library, folder.resolve())).as_posix() for library in libraries]
    outside = [name for name in names if name.startswith("../")]
    advice = [
        f"The workflow needs {name} too: add a step that fetches it, or make it a submodule."
        for name in outside
    ]
    return {**given, "libraries": names}, advice


def _guessed_cases(folder: Path, name: str, options: Keys) -> list[Keys]:
    """A project may hold several operators, each named by its kernel's file."""
    sources = Sources(folder)
    try:
        return _cases_of(name, sources, options)
    except LabError:
        files = sorted(file for file in (folder / name / KERNEL).iterdir() if file.suffix in SOURCE_SUFFIXES)
        cases = [case for file in files if len(files) > 1 for case in _if_any(file, sources, options)]
        if not cases:
            raise
        return cases


def _if_any(file: Path, sources: Sources, options: Keys) -> list[Keys]:
    try:
        return _cases_of(file.relative_to(sources.folder).as_posix(), sources, options)
    except LabError:
        return []


def _cases_of(name: str, sources: Sources, options: Keys) -> list[Keys]:
    """One for each float type, where the source takes the guess."""
    kernel = sources.subject(f"ascendc:{name}", options)
    chip, cases = Chip(kernel.definition and kernel.definition.home.name), dict[str, Keys]()
    error = LabError("its inputs are not all floats")
    for types in input_types(kernel, chip):
        for shapes in guessed_shapes(len(types), _SHAPE) if types and set(types) <= _FLOATS else ():
            case = _case(name, options, types, shapes) | {
                "name": f"{kernel.name if name == '.' else name}-{types[0]}",
                "chip": chip.name,
            }
            try:
                if types[0] not in cases:
                    validated(Case, case).job(sources)
                    cases[types[0]] = case
            except LabError as failure:
                error = failure
    if not cases:
        raise error
    return list(cases.values())


def _case(name: str, options: Keys, types: list[str], shapes: list[list[int]]) -> Keys:
    inputs = [
        {"kind": "uniform", "lo": -4, "hi": 4, "shape": shape, "dtype": dtype}
        for dtype, shape in zip(types, shapes, strict=True)
    ]
    return {"name": name, "subject": f"ascendc:{name}", "options": options, "inputs": inputs}


def _table(kind: str, keys: Keys) -> str:
    lines = [f"[[{kind}]]"]
    for key, value in keys.items():
        if key == "inputs":
            lines += ["inputs = [", *(f"    {toml_value(item)}," for item in value), "]"]
        elif value:
            lines.append(f"{key} = {toml_value(value)}")
    return "\n".join(lines)
