"""One compiled pass over a block of a large dump, so that only the elements that need a replay get one."""

import math
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float64_of, jit
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.rounding import power_of_two
from precisionlab.reference.elementary import at_least, at_most
from precisionlab.reference.loops import Bounds
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.layouts import Stream
from precisionlab.tools.explain.causes import AGREES, GOLDEN_WRONG, WITHIN_BOUND, Judge
from precisionlab.tools.explain.dump_alignment import Alignment
from precisionlab.tools.explain.part import Part
from precisionlab.tools.explain.ranges import same

OPEN = AGREES + 1
"""The label of an element that the Judge must see."""
_BOUND_BY_ONE_STEP = ("div", "reciprocal", "sqrt", "exp", "ln")
_TILE = 1024
_MARGIN = 1 - 2.0**-24
"""Covers the rounding of a severity."""


class _Rules(NamedTuple):
    grid: Grid
    least_operand: np.float32
    device_gate: float
    golden_gate: float


class Survey:
    """Names the two causes that need no replay, except where an element may be among the worst of its cause.

    These are a golden that is wrong where nothing can fuse, and an error of one step in a lone modelled
    instruction, far from the subnormals.
    """

    def __init__(self, alignment: Alignment, judge: Judge) -> None:
        plain = {GOLDEN_WRONG: not judge.may_fuse, WITHIN_BOUND: _allows_one_step(alignment, judge)}
        self.gates = {cause: 0.0 for cause, is_plain in plain.items() if is_plain}
        """A severity under which an element is not among the worst. Threads share it; an old one is safe."""

    def labels(self, part: Part) -> tuple[Array, Array, Array]:
        """c and where it is undecided, as `round_enclosure` gives them; and each cause, AGREES or OPEN."""
        device, format, enclosure = part.device, part.device.format, part.scored.enclosure
        got = flat(widen(device.values))
        golden, rounded = (got if x is None else flat(widen(x)) for x in (part.golden, part.rounded_golden))
        gates = [self.gates.get(cause, 0) * _MARGIN for cause in (WITHIN_BOUND, GOLDEN_WRONG)]
        rules = _Rules(format.grid, np.float32(format.smallest_normal), *gates)
        operands = [flat(widen(x)) for x in device.operands] if gates[0] else [got]
        want, labels = np.empty(got.size, np.float32), np.empty(got.size, np.uint8)
        bounds, values = (flat(enclosure.lo), flat(enclosure.hi)), (got, rounded, operands[0], operands[-1])
        undecided = np.zeros(got.size, np.bool_)
        if _label(bounds, values, golden, rules, want, labels):
            hard = np.flatnonzero(np.isnan(want))
            want, undecided = round_enclosure(enclosure, format)
            right = same(got[hard], want[hard]) & same(got[hard], rounded[hard]) & ~undecided[hard]
            labels[hard] = np.where(right, AGREES, OPEN)
        return want, undecided, labels


def _allows_one_step(alignment: Alignment, judge: Judge) -> bool:
    job, hypotheses = alignment.job, alignment.hypotheses
    kinds = [instr.kind for instr in hypotheses.program.instructions if instr.kind != "input"]
    if kinds != ["elementwise"] or judge.departures or judge.chip.calibration is not None:
        return False
    ((_, entry),) = hypotheses.steps
    is_exact = isinstance(job.layout, Stream) and job.is_own_reference(alignment.kernel)
    return is_exact and entry.op in _BOUND_BY_ONE_STEP and entry.evidence == "modelled"


@jit
def _label(bounds: Bounds, values: Any, golden: Array, by: _Rules, want: Array, labels: Array) -> bool:
    """`want` is NaN where the ends do not round to one finite value. Returns whether that happened."""
    grid, any_hard = by.grid, False
    least, step, one_step = (
        power_of_two(grid.emin),
        power_of_two(-grid.fraction_bits),
        1 << 23 - grid.fraction_bits,
    )
    # Here neither a value nor its neighbours can flush or overflow.
    lowest, highest = np.float32(2 * least), np.float32(grid.largest / 2)
    for first in range(0, want.size, _TILE):
        tile = slice(first, first + _TILE)
        lo, hi, got, wide, c, out = (
            bounds[0][tile],
            bounds[1][tile],
            values[0][tile],
            golden[tile],
            want[tile],
            labels[tile],
        )
        for i in range(c.size):
            near = at_most(abs(lo[i]), abs(hi[i]))
            far = at_least(abs(lo[i]), abs(hi[i]))
            binade = at_least(float64_of(bits64(near) & 0x7FF << 52), least)
            shifter, y = binade * (step * 2.0**52), np.float64(got[i])
            settled = (
                (near + shifter == far + shifter)
                & (far <= grid.largest)
                & (bits64(lo[i]) ^ bits64(hi[i]) >= 0)
            )
            rounded = math.copysign((near + shifter) - shifter, lo[i])
            c[i] = rounded if settled else math.nan
            slight = at_least(y - lo[i], hi[i] - y) < by.device_gate * step * binade
            out[i] = slight | (abs(wide[i] - rounded) < by.golden_gate * abs(rounded)) << 1
        others, x0, x1 = values[1][tile], values[2][tile], values[3][tile]
        for i in range(c.size):
            apart = abs(np.int32(np.int32(bits32(got[i])) - np.int32(bits32(c[i]))))
            normal = (lowest <= abs(c[i])) & (abs(c[i]) <= highest)
            normal &= (abs(x0[i]) >= by.least_operand) & (abs(x1[i]) >= by.least_operand)
            of_device = WITHIN_BOUND if (apart == np.int32(one_step)) & normal & (out[i] & 1 != 0) else OPEN
            of_golden = GOLDEN_WRONG if out[i] & 2 else OPEN
            out[i] = of_device if apart else of_golden if bits32(got[i]) != bits32(others[i]) else AGREES
            any_hard |= c[i] != c[i]
    return any_hard
