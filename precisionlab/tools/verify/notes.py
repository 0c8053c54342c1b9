"""What a verdict covers, and what a reviewer should know beside it."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from precisionlab.catalog.registry import CATALOGUE
from precisionlab.chip.inspection import open_division
from precisionlab.formats.arrays import as_array, tiles
from precisionlab.formats.bits import hex_of, parse_value, to_float64
from precisionlab.formats.format import FORMATS, FP32, Array, dtype_name
from precisionlab.program.kernel import Kernel
from precisionlab.run.job import Job
from precisionlab.tools.verify.changes import Witness
from precisionlab.tools.verify.verdict import Changes

SIDES = ("Before", "After")
_MOST_LISTED = 8


def describe_inputs(job: Job) -> str:
    """The generated set, or each given operand with the range of its values."""
    if job.input_set is not None:
        formats = getattr(job.layout, "formats", ())
        return f"{job.input_set}, in {', '.join(dict.fromkeys(map(str, formats)))}"
    kernels = [kernel for kernel in (*job.subjects, job.reference) if isinstance(kernel, Kernel)]
    names = getattr(kernels[0], "operand_names", kernels[0].input_names) if kernels else ()
    return "; ".join(
        f"{names[place] if place < len(names) else f'x{place}'} {_described(operand)}"
        for place, operand in enumerate(job.operands)
    )


def _described(operand: Any) -> str:
    if operand is None:
        return "absent"
    array = as_array(operand)
    if array.size <= _MOST_LISTED and (array.dtype.kind in "iu" or not isinstance(operand, np.ndarray)):
        return f"= {array.tolist()}"
    return f"{dtype_name(array)}{list(array.shape)} {_range_of(array)}"


def _range_of(array: Array) -> str:
    least, most, others = math.inf, -math.inf, 0
    for box in tiles(array.shape):
        values = to_float64(array[box]) if dtype_name(array) in FORMATS else array[box].astype(np.float64)
        finite = values[np.isfinite(values)]
        least, most = finite.min(initial=least), finite.max(initial=most)
        others += values.size - finite.size
    span = f"in [{least:.4g}, {most:.4g}]" if least <= most else "with no finite value"
    return span + (f" and {others:,} not finite" if others else "")


def side_notes(before: Any, after: Any) -> Iterator[str]:
    kernels = isinstance(before, Kernel) and isinstance(after, Kernel)
    if before is after or (
        kernels
        and before.function is after.function
        and (before.label, before.advice) == (after.label, after.advice)
    ):
        yield "Both sides are the same code with the same options, so their agreement proves nothing."


def trade_notes(verdict: str, changes: Changes) -> Iterator[str]:
    """What a change gains or loses beside its verdict."""
    if changes.mended and not changes.became_fatal and changes.most_steps_changed_and_wrong > 0:
        yield (
            f"The change mends {changes.mended:,} output(s), and leaves changed ones up to "
            f"{changes.most_steps_changed_and_wrong:,} step(s) off. If that is a fair price, give it as the "
            "tolerance."
        )
    if changes.redefined_worse and verdict in ("improved", "equivalent"):
        yield (
            f"Even in real arithmetic, the two sides compute other values, and {changes.redefined_worse:,} "
            "of those outputs got worse. Check that this is meant."
        )


def division_notes(job: Job, witnesses: Sequence[Witness]) -> Iterator[str]:
    """For a precise Div, the three residuals that decide the first witness of a change."""
    witness = next((w.after for w in witnesses if w.before.got != w.after.got), None)
    if witness is None or getattr(job.layout, "formats", ()) != (FP32, FP32):
        return
    for name, side in zip(SIDES, job.subjects, strict=True):
        if isinstance(side, Kernel) and side.function is CATALOGUE["div"].function:
            options = job.program(side)[-1].attrs
            opened = open_division(job.chip, *(parse_value(x, FP32) for x in witness.operands), **options)
            if opened.candidates.size:
                scaled = "" if opened.scale == 1 else f", scaled by 2^{math.log2(opened.scale):g},"
                yield (
                    f"{name}: for {' / '.join(witness.operands)} the candidates "
                    f"{', '.join(hex_of(opened.candidates))} leave residuals{scaled} of "
                    f"{', '.join(f'{residual:.3g}' for residual in opened.residuals)}; the first least wins."
                )
