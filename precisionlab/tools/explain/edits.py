"""Edits that a device's kernel may have over the declared one: another cast mode, or a narrower type."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from precisionlab.chip.chip import Chip
from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import BF16, FP16, FP32, Format
from precisionlab.program.builder import Builder
from precisionlab.program.meanings import rounds_to_integer
from precisionlab.program.program import Instr, Program
from precisionlab.program.value import Value

MOST_SITES = 24
"""Of a longer kernel, only the last sites are tried one by one."""
_PARTS = (16, 32, 64, 128, 256, 512, 1024, 2048)
"""How many products a tile may sum, before it adds them to a narrow total."""
_MOST_PARTS = 256
_MODES = {
    "trunc": "toward zero",
    "floor": "down",
    "ceil": "up",
    "odd": "to odd",
    "rint": "to nearest even",
    "round": "to nearest, ties away",
}


class Edit(NamedTuple):
    words: str
    numbers: frozenset[int]
    """The instructions that it changes."""
    mode: str | None = None
    format: Format | None = None
    """For a narrowing: what fp32 values pass through."""
    computes: bool = False
    """Whether the steps themselves run in that format, where the chip has them so."""
    part: int = 0
    """For a narrow running total: how many terms are added to it at a time."""
    saturates: bool = False

    def saturating(self) -> "Edit":
        return self._replace(words=f"{self.words}, with saturation", saturates=True)

    def __str__(self) -> str:
        return self.words


def can_round(instr: Instr) -> bool:
    """Whether this is a cast whose mode matters."""
    if instr.op != "cast" or (not instr.format.fraction_bits and instr.format.is_float):
        return False
    narrows = instr.format.is_float and instr.format.fraction_bits < instr.source.fraction_bits
    return narrows or rounds_to_integer(instr)


def _by_site(program: Program, numbers: Sequence[int]) -> list[tuple[Instr, frozenset[int]]]:
    sites: dict[object, list[int]] = {}
    for number in numbers:
        sites.setdefault(program[number].key if program[number].site.line else number, []).append(number)
    return [(program[own[0]], frozenset(own)) for own in sites.values()][-MOST_SITES:]


def cast_edits(program: Program) -> Iterator[Edit]:
    casts = [number for number, instr in program.steps.items() if can_round(instr)]
    places = [(f"the {instr} to {instr.format}", own) for instr, own in _by_site(program, casts)]
    for where, numbers in places + [("every cast", frozenset(casts))] * (len(places) > 1):
        written = {program[number].attrs["mode"] or "rint" for number in numbers}
        for mode, words in _MODES.items():
            # From one nearest mode to the other only ties change, which is a cause of its own.
            if written != {mode} and not (written | {mode}) <= {"rint", "round", "none"}:
                yield Edit(f"{where} rounding {words} (CAST_{mode.upper()})", numbers, mode)


def narrowing_edits(program: Program, output: str) -> Iterator[Edit]:
    wide = {number: instr for number, instr in enumerate(program.instructions) if instr.format is FP32}
    inputs = [number for number, instr in wide.items() if instr.kind == "input"]
    steps = [number for number, instr in wide.items() if instr.computes]
    ends = {"the output": wide.keys() & {program.outputs[output]}, "the inputs": set(inputs)}
    single = {f"input {program[number].attrs['position']}": {number} for number in inputs}
    sites = _by_site(program, steps)
    names = Counter(str(instr) for instr, _ in sites)
    for place, (instr, own) in enumerate(sites):
        # Several instructions can have one line, as in a * b * c.
        ordinal = sum(str(other) == str(instr) for other, _ in sites[: place + 1])
        single[f"the result of {instr}" + f", number {ordinal} there," * (names[str(instr)] > 1)] = set(own)
    for format in (FP16, BF16):
        seen: list[set[int]] = [set()]
        for where, numbers in (ends | single).items():
            if numbers not in seen and not _only_cast_to(program, numbers, format):
                seen.append(numbers)
                yield Edit(f"{where} narrowed to {format}", frozenset(numbers), None, format)
                if where in ends:
                    yield Edit(f"{where} cut to {format}, toward zero", frozenset(numbers), "trunc", format)
        if steps:
            yield Edit(f"every step computed in {format}", frozenset([*inputs, *steps]), None, format, True)


def _only_cast_to(program: Program, numbers: set[int], format: Format) -> bool:
    """Then narrowing them is no more than a mode of those casts."""
    users = [instr for instr in program.instructions if numbers.intersection(instr.args)]
    return bool(users) and all(instr.op == "cast" and instr.format is format for instr in users)


def narrow_totals(program: Program, format: Format) -> Iterator[Edit]:
    def numbers_of(op: str) -> frozenset[int]:
        return frozenset(n for n, instr in program.steps.items() if instr.op == op and instr.format is FP32)

    if format is FP16 and (sums := numbers_of("reduce_sum")):
        yield Edit(f"sums in sequence, with their total in {format}", sums, None, format, True, 1)
    products = numbers_of("matmul")
    length = max((program[program[number].args[0]].shape[-1] for number in products), default=0)
    for part in _PARTS:
        if part < length <= part * _MOST_PARTS:
            words = f"products summed {part} at a time, with their total in {format}"
            yield Edit(words, products, None, format, part=part)
            yield Edit(f"{words}, and each part too", products, None, format, True, part)


def edited(program: Program, chip: Chip, *edits: Edit | None) -> Program:
    builder, values = Builder(), list[Value]()
    for number, instr in enumerate(program.instructions):
        operands, narrowing = [values[arg] for arg in instr.args], None
        for edit in (edit for edit in edits if edit is not None and number in edit.numbers):
            if edit.format is None:
                instr = instr.with_attrs(mode=edit.mode)
            else:
                narrowing = edit
        values.append(_narrowed(builder, chip, instr, operands, narrowing))
    outputs = {name: values[number].number for name, number in program.outputs.items()}
    return dataclasses.replace(program, instructions=tuple(builder.instructions), outputs=outputs)


def _cast(builder: Builder, x: Value, to: Format, mode: str | None = None, saturate: bool = False) -> Value:
    return builder.emit("cast", "elementwise", [x], {"mode": mode, "saturate": saturate or None}, to, x.shape)


def _product_in_parts(builder: Builder, instr: Instr, operands: list[Value], edit: Edit) -> Value:
    def narrowed(x: Value) -> Value:
        return _cast(builder, _cast(builder, x, edit.format or FP32), FP32)

    a, b, *total = operands
    for start in range(0, a.shape[-1], edit.part):
        terms = slice(start, start + edit.part)
        left = builder.move("slice", a, index=(..., terms))
        product = builder.copy(instr, [left, builder.move("slice", b, index=(..., terms, slice(None)))])
        product = narrowed(product) if edit.computes else product
        if total:
            product = builder.emit("add", "elementwise", [product, *total], {}, FP32, instr.shape)
        total = [narrowed(product)]
    return total[0]


def _narrowed(builder: Builder, chip: Chip, instr: Instr, operands: list[Value], edit: Edit | None) -> Value:
    cast = functools.partial(_cast, builder)
    if edit is None or edit.format is None:
        return builder.copy(instr, operands)
    if edit.part and instr.op == "matmul":
        return _product_in_parts(builder, instr, operands, edit)
    narrow = instr._replace(format=edit.format, source=edit.format)
    narrow = narrow.with_attrs(order="sequential") if edit.part else narrow
    if edit.computes and instr.source is FP32 and instr.op != "cast" and _has(chip, narrow):
        return cast(
            builder.copy(narrow, [cast(x, edit.format) if x.format is FP32 else x for x in operands]), FP32
        )
    return cast(cast(builder.copy(instr, operands), edit.format, edit.mode, edit.saturates), FP32)


def _has(chip: Chip, instr: Instr) -> bool:
    try:
        return instr.kind in ("elementwise", "reduce") and bool(chip.describe(instr))
    except Unsupported:
        return False
