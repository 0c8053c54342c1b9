"""What a trace says of each instruction, and of the inside of a precise division."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from precisionlab.chip.inspection import open_division
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import hex_of, to_float64
from precisionlab.formats.format import Array, format_of
from precisionlab.program.program import place_columns
from precisionlab.program.value import Value
from precisionlab.reference.enclosure import Enclosure
from precisionlab.run.scored import ScoredOutput
from precisionlab.scoring.outputs import Output
from precisionlab.tools.steps.conditioning import AMPLIFYING, factors, is_sum
from precisionlab.tools.steps.recording import Recording

_STEP_COLUMNS = (
    *(
        "step",
        "line",
        "op",
        "algo",
        "format",
        "index",
        "operands",
        "bits",
        "value",
        "exact",
        "own_ulp",
        "ulp",
    ),
    *("flushed", "overflow", "cancelled_bits", "note", "source", "file", "stack"),
)
_DIVISION_COLUMNS = (
    "step",
    "dividend",
    "divisor",
    "candidate",
    "bits",
    "residual",
    "residual_bits",
    "scale",
    "chosen",
)


def _scored(recording: Recording, number: int, exact: Value) -> ScoredOutput:
    return ScoredOutput("", [Output(flat(recording.result(number)))], partial(Enclosure.of_value, exact))


def _error_at(scored: ScoredOutput, index: int) -> tuple[float, float, float]:
    """One element's exact value, that value rounded, and its error: infinite if it is wrongly non-finite."""
    scores, enclosure = scored.scores(places := np.array([index])), scored.enclosure
    enclosure.tighten(places, lambda _indices, lo, hi: hi - lo > 2.0**-45 * abs(lo))
    return float(enclosure.middles(places)[0]), float(scores.want[0]), float(scores.severities[0])


def _operands_at(recording: Recording, number: int, index: int) -> list[Array]:
    """Each operand's element behind one of the result. A reduction has none, unless it is a short one."""
    arrays, instr = recording.operands(number), recording.program[number]
    if instr.kind != "elementwise":
        return list(arrays[0].reshape(-1, 1)) if math.prod(instr.shape) == 1 and arrays[0].size <= 8 else []
    return [np.broadcast_to(array, instr.shape).flat[index : index + 1] for array in arrays]


def _flush(operands: Sequence[Array], value: float, rounded: float) -> str:
    if any(0 < abs(to_float64(x).item()) < format_of(x).smallest_normal for x in operands):
        return "flushed a subnormal operand"
    return "flushed a subnormal result" if value == 0 and rounded != 0 else ""


def _amplification(recording: Recording, number: int, index: int) -> tuple[float, str]:
    """The leading bits that cancel, and a remark on any step that magnifies its operands' errors."""
    instr = recording.program[number]
    factor = max(float(factor.flat[index]) for factor in factors(recording, number))
    precision = instr.format.fraction_bits + 1
    bits = min(math.log2(max(factor, 1)), precision)
    if factor < AMPLIFYING:
        return 0.0, ""
    if is_sum(instr):
        return bits, f"cancellation: {'all' if bits == precision else round(bits)} bits lost"
    return 0.0, f"magnifies its operand's error {factor:.3g} times"


def _row(recording: Recording, number: int) -> dict[str, Any]:
    instr, local = recording.program[number], _scored(recording, number, recording.locally_exact(number))
    index = int(local.scores().severities.argmax())
    own_exact, rounded, own_ulp = _error_at(local, index)
    exact, _, ulp = _error_at(_scored(recording, number, recording.exact[number]), index)
    operands, result = (
        _operands_at(recording, number, index),
        recording.result(number).flat[index : index + 1],
    )
    value, given = to_float64(result).item(), [to_float64(operand).item() for operand in operands]
    flush = _flush(operands, value, rounded) if recording.chip.describe(instr).flushes else ""
    finite = all(map(math.isfinite, given))
    # 1/0 and ln 0 are infinite exactly, which is no overflow.
    no_pole = math.isfinite(own_exact) or 0 not in given
    overflow = finite and not math.isfinite(rounded) and not math.isnan(own_exact) and no_pole
    ordinary = math.isfinite(value) and not flush
    cancelled, amplification = _amplification(recording, number, index) if ordinary else (0.0, "")
    notes = [
        flush,
        overflow and "overflow",
        not flush and value == 0 == rounded and own_ulp > 0 and "underflow",
        finite and math.isnan(value) and not overflow and "invalid: NaN",
        amplification,
    ]
    shapes = (f"{format_of(operand)}{list(operand.shape)}" for operand in recording.operands(number))
    return {
        "op": instr.op,
        "algo": instr.attrs.get("algo") or instr.attrs.get("mode") or "",
        "format": instr.format.name,
        "index": index,
        "operands": ", ".join([hex_of(operand)[0] for operand in operands] or shapes),
        "bits": hex_of(result)[0],
        "value": value,
        "exact": exact,
        "own_ulp": own_ulp,
        "ulp": ulp,
        "flushed": bool(flush),
        "overflow": overflow,
        "cancelled_bits": cancelled,
        "note": "; ".join(note for note in notes if note),
        **place_columns(instr.key),
    }


def step_and_division_rows(recording: Recording) -> tuple[pd.DataFrame, pd.DataFrame]:
    steps, divisions = [], []
    for step, (number, instr) in enumerate(recording.program.steps.items()):
        if math.prod(instr.shape):
            with np.errstate(invalid="ignore"):
                steps.append({"step": step, **_row(recording, number)})
            if instr.op == "div":
                divisions += [(step, *row) for row in _candidates(recording, number, steps[-1]["index"])]
    return pd.DataFrame(steps, columns=list(_STEP_COLUMNS)), pd.DataFrame(
        divisions, columns=list(_DIVISION_COLUMNS)
    )


def _candidates(recording: Recording, number: int, index: int) -> Iterator[tuple[Any, ...]]:
    opened = open_division(
        recording.chip, *_operands_at(recording, number, index), **recording.program[number].attrs
    )
    operands = hex_of(opened.dividend)[0], hex_of(opened.divisor)[0]
    columns = hex_of(opened.candidates), opened.residuals.tolist(), hex_of(opened.residuals)
    for place, (name, *row) in enumerate(zip(("raw - 1", "raw", "raw + 1"), *columns, strict=False)):
        yield (*operands, name, *row, float(opened.scale), place == np.nanargmin(opened.residuals))
