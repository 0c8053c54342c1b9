"""What `doctor` does: build an operator, run it once, and list the API names that the lab lacks."""

import itertools
import math
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.core.errors import KernelFault, LabError, Unsupported
from precisionlab.formats.bits import rounded_to
from precisionlab.formats.format import FORMATS, dtype_name
from precisionlab.frontends.ascendc.api_names import Lacks
from precisionlab.frontends.ascendc.datatypes import type_with_code
from precisionlab.frontends.ascendc.doctor import Check, diagnose, listed
from precisionlab.frontends.ascendc.launch import platform_of
from precisionlab.frontends.ascendc.subject import SourceKernel
from precisionlab.frontends.ascendc.toolchain import CompileError
from precisionlab.program.marks import UNDEFINED
from precisionlab.suite.source_tables import RowCase
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import read_suite

_GUESSED_SHAPE = [8, 64]
_MOST_ROWS = 4


class _Attempt(NamedTuple):
    text: str
    kernel: SourceKernel
    operands: tuple[Any, ...]
    is_sure: bool
    """Whether the operator must take these inputs."""


def examine(path: Path | None, chip: Chip, options: Mapping[str, Any]) -> list[Check]:
    checks, kernel, lacks = diagnose(path, platform_of(chip.name), options)
    has_run = False
    if kernel is not None:
        check, has_run = _trial(kernel, chip, options)
        checks.append(check)
        if has_run and lacks is not None:
            # Shared code names much that this operator never uses.
            own = ([use for use in uses if Path(use.file).is_relative_to(kernel.folder)] for uses in lacks)
            lacks = Lacks(*own)
    return checks if lacks is None else [*checks, _names(lacks, has_run=has_run)]


def _names(lacks: Lacks, *, has_run: bool) -> Check:
    """What a kernel names and does not reach does no harm."""
    headings = ("The lab does not have:", "The lab refuses these when they are reached:")
    parts = zip(headings, lacks, strict=True)
    lines = [line for heading, uses in parts if uses for line in (heading, *listed(uses))]
    if not lines:
        return Check("API names", True, "the lab has every name found in the kernel's text")
    ending = ["The trial run reached none of them, but other shapes or types may."] * has_run
    return Check("API names", has_run, "\n".join([*lines, *ending]))


def _trial(kernel: SourceKernel, chip: Chip, options: Mapping[str, Any]) -> tuple[Check, bool]:
    """With whether the kernel ran."""
    refusal = "there are no inputs to guess"
    for attempt in itertools.chain(_own_rows(kernel, chip, options), _guess(kernel, chip)):
        try:
            program = attempt.kernel.trace(chip, attempt.operands, cores=chip.cores).program
            outputs = chip.run_program(program, attempt.operands).outputs.values()
        except LabError as error:
            refusal = f"on {attempt.text}: {error}"
            # A bare kernel has no tiling to turn a wrong guess away.
            is_faulty = isinstance(error, KernelFault) and kernel.definition is not None
            if attempt.is_sure or is_faulty or isinstance(error, Unsupported | CompileError):
                return Check("trial run", False, refusal), False
        else:
            ran = f"on {attempt.text}: {program.notes[0]}"
            if all(own.marks is not None and np.all(own.marks & UNDEFINED) for own in outputs):
                return Check("trial run", False, f"{ran}\nIt wrote no output."), True
            return Check("trial run", True, f"{ran}\nOther types and tiling keys were not tried."), True
    advice = "The kernel has NOT run, and may not even compile. Run it on a case file, or on arrays."
    return Check("trial run", True, f"{advice}\nIt tried {refusal}", done=False), False


def _own_rows(kernel: SourceKernel, chip: Chip, options: Mapping[str, Any]) -> Iterator[_Attempt]:
    """The smallest rows of its case files. Those with its types come first, and library calls last."""
    if kernel.definition is None:
        return
    try:
        with warnings.catch_warnings(action="ignore"):
            entries = read_suite(kernel.folder, {"options": dict(options)}).entries
    except LabError:
        return
    cases = [entry.case for entry in entries if isinstance(entry.case, RowCase) and _size(entry.case)]
    taken, count = input_types(kernel, chip), len(kernel.input_names)

    def rank(case: RowCase) -> tuple[bool, bool, int]:
        return (
            [own.dtype for own in case.inputs[:count]] not in taken,
            case.origin.call.is_library,
            _size(case),
        )

    cases.sort(key=rank)
    sources = Sources()
    for case in cases[:_MOST_ROWS]:
        try:
            bound = sources.subject(str(case.subject), case.options)
            operands = case.operands(bound, sources)
        except LabError:
            continue
        if bound.name == kernel.name:
            yield _Attempt(f"the row {case.name}", bound, operands, not case.origin.call.is_library)


def _size(case: RowCase) -> int:
    """Zero where a tensor is empty, which seldom reaches any arithmetic."""
    sizes = [math.prod(table.shape) for table in case.inputs if table.shape is not None]
    return sum(sizes) if all(sizes) else 0


def input_types(kernel: SourceKernel, chip: Chip) -> list[list[str]]:
    """The formats that its required inputs may have together."""
    count = len(kernel.input_names)
    if kernel.definition is None:
        return [["fp32"] * count]
    combinations = kernel.definition.config(platform_of(chip.name)).combinations({})
    return [
        [type_with_code(next(iter(codes), 0)).format for codes in own.types[:count]] for own in combinations
    ]


def _guess(kernel: SourceKernel, chip: Chip) -> Iterator[_Attempt]:
    usable = [names for names in input_types(kernel, chip) if set(names) <= FORMATS.keys() - {"fp64"}]
    if usable:
        names = max(usable, key=lambda names: sum(name in ("fp32", "fp16") for name in names))
        for shapes in guessed_shapes(len(names), _GUESSED_SHAPE):
            pairs = zip(shapes, names, strict=True)
            operands = tuple(rounded_to(np.ones(shape), FORMATS[name]) for shape, name in pairs)
            text = ", ".join(f"{dtype_name(x)}{list(x.shape)}" for x in operands)
            yield _Attempt(text, kernel, operands, is_sure=False)


def guessed_shapes(count: int, shape: list[int]) -> Iterator[list[list[int]]]:
    """All alike; or rows, and then vectors of parameters."""
    yield [shape] * count
    if count > 1:
        yield [shape, *[shape[-1:]] * (count - 1)]
