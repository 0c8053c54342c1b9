"""One compiled pass over a block of a large dump, so that only the elements that need a replay get one."""

import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.core.compiler import bits32, bits64, float64_of, jit
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Grid, format_of
from precisionlab.formats.rounding import power_of_two
from precisionlab.program.program import Program
from precisionlab.reference.elementary import at_least, at_most
from precisionlab.reference.loops import Bounds
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.layouts import Block, Stream
from precisionlab.tools.explain.causes import AGREES, GOLDEN_WRONG, WITHIN_BOUND, Judge
from precisionlab.tools.explain.dump_alignment import Alignment
from precisionlab.tools.explain.part import Part
from precisionlab.tools.explain.ranges import same

u32 = np.uint32

OPEN = AGREES + 1
"""The label of an element that the Judge must see."""
_BOUND_BY_ONE_STEP = ("div", "reciprocal", "sqrt", "exp", "ln")
_TILE = 1024
_DISPUTED, _HARD = 1, 2
_MOST_STEPS = 64
"""So few that their distance in bits cannot reach across the sign."""
_MARGIN = 1 - 2.0**-24
"""Covers the rounding of a severity."""


class _Rules(NamedTuple):
    grid: Grid
    most_steps: int
    device_gate: float
    golden_gate: float


class Survey:
    """Names the two causes that need no replay, except where an element may be among the worst of its cause.

    One is a golden that is wrong where nothing can fuse. The other is a small error of an elementwise kernel,
    far from the subnormals: a value that the emulation gives, or one step off in a lone modelled instruction.
    """

    def __init__(self, alignment: Alignment, name: str, judge: Judge) -> None:
        self._layout, self._name, self._budget = alignment.layout, name, judge.budget
        is_simple = (
            judge.may_only_flush and isinstance(self._layout, Stream) and judge.chip.calibration is None
        )
        plain = {GOLDEN_WRONG: not judge.may_fuse, WITHIN_BOUND: is_simple}
        self.gates = {cause: 0.0 for cause, is_plain in plain.items() if is_plain}
        """A severity under which an element is not among the worst. Threads share it; an old one is safe."""
        self._lone_operands = _lone_operands(alignment) if is_simple else []
        chips = (judge.written.chip, judge.chip) if is_simple and not self._lone_operands else ()
        self._runs = {chip: alignment.program(chip) for chip in chips}

    def _unconfirmed(self, part: Part, got: Array, small: Array) -> Array:
        """The places of those `small` errors where something may flush, or that no emulation gives."""
        operands = part.device.operands
        places, unsafe = np.flatnonzero(small), []
        for chip, program in self._runs.items():
            if places.size:
                block = Block.of([operand.take(places) for operand in operands])
                showing = _showing_flushes(self._layout.fitted(program, block), self._name, chip)
                outputs = chip.run_program(showing, block.operands).outputs
                given, *watched = (own.values for own in outputs.values())
                safe = np.broadcast_to(_cannot_flush(watched), places.shape)
                unsafe.append(places[~safe])
                places = places[safe & (widen(given) != got.take(places))]
        return np.concatenate([places, *unsafe])

    def labels(self, part: Part) -> tuple[Array, Array, Array]:
        """c and where it is undecided, as `round_enclosure` gives them; and each cause, AGREES or OPEN."""
        device, format, enclosure = part.device, part.device.format, part.scored.enclosure
        got = flat(widen(device.values))
        golden, rounded = (got if x is None else flat(widen(x)) for x in (part.golden, part.rounded_golden))
        gates = [self.gates.get(cause, 0) * _MARGIN for cause in (WITHIN_BOUND, GOLDEN_WRONG)]
        rules = _Rules(format.grid, min(self._budget, _MOST_STEPS) if self._runs else 1, *gates)
        operands = [flat(widen(device.operands[place])) for place in self._lone_operands if gates[0]] or [got]
        want, labels = np.empty(got.size, np.float32), np.empty(got.size, np.uint8)
        bounds, values = (flat(enclosure.lo), flat(enclosure.hi)), (got, rounded, operands[0], operands[-1])
        undecided = np.zeros(got.size, np.bool_)
        if _label(bounds, values, golden, rules, want, labels):
            hard = np.flatnonzero(np.isnan(want))
            want, undecided = round_enclosure(enclosure, format)
            right = same(got[hard], want[hard]) & same(got[hard], rounded[hard]) & ~undecided[hard]
            labels[hard] = np.where(right, AGREES, OPEN)
        if gates[0] and self._runs:
            labels[self._unconfirmed(part, got, labels == WITHIN_BOUND)] = OPEN
        return want, undecided, labels


def _lone_operands(alignment: Alignment) -> list[int]:
    """Which inputs it reads, if kernel and reference are one instruction that may be a step off."""
    program, reference = alignment.hypotheses.program, alignment.layout.reference
    own = _lone_step(program)
    if not (own and isinstance(reference, Program) and own == _lone_step(reference)):
        return []
    ((_, entry),) = alignment.hypotheses.steps
    return own[1] if entry.op in _BOUND_BY_ONE_STEP and entry.evidence == "modelled" else []


def _lone_step(program: Program) -> tuple[str, list[int]] | None:
    """Its op and the positions of its operands, if the Program has only inputs and that one output."""
    others = [number for number, instr in enumerate(program.instructions) if instr.kind != "input"]
    if others != list(program.outputs.values()) or len(others) != 1:
        return None
    step = program[others[0]]
    return step.op, [program[arg].attrs["position"] for arg in step.args]


def _cannot_flush(arrays: Sequence[Array]) -> Array:
    masks = (abs(widen(values)) >= 2 * format_of(values).smallest_normal for values in arrays)
    return np.asarray(functools.reduce(np.logical_and, masks) if arrays else True)


def _showing_flushes(program: Program, name: str, chip: Chip) -> Program:
    """After one output, it gives the operands and the result of each step that flushes."""
    flushing = [number for number, instr in program.steps.items() if chip.describe(instr).flushes]
    watched = {f"{name} {own}": own for number in flushing for own in (*program[number].args, number)}
    return dataclasses.replace(program, outputs={name: program.outputs[name], **watched})


@jit
def _round_tile(lo: Array, hi: Array, got: Array, by: _Rules, want: Array, room: Array) -> None:
    """`want` is NaN where the ends do not round to one finite value.

    `room` is how far the error is under the gate.
    """
    least, largest = power_of_two(by.grid.emin), by.grid.largest
    to_shifter, gate = (
        power_of_two(52 - by.grid.fraction_bits),
        by.device_gate * power_of_two(-by.grid.fraction_bits),
    )
    for i in range(want.size):
        near, far, y = at_most(abs(lo[i]), abs(hi[i])), at_least(abs(lo[i]), abs(hi[i])), np.float64(got[i])
        binade = at_least(float64_of(bits64(near) & 0x7FF << 52), least)
        shifter = float64_of(bits64(binade * to_shifter) | bits64(lo[i]) & -(1 << 63))
        settled = (
            (lo[i] + shifter == hi[i] + shifter) & (far <= largest) & (bits64(lo[i]) ^ bits64(hi[i]) >= 0)
        )
        want[i] = math.copysign((lo[i] + shifter) - shifter, shifter) if settled else math.nan
        room[i] = gate * binade - at_least(y - lo[i], hi[i] - y)


@jit
def _label_tile(values: Any, want: Array, room: Array, by: _Rules, labels: Array) -> int:
    """Says whether some golden differs from a right output, and whether `want` has a NaN."""
    got, rounded, x0, x1 = values
    # Here neither a value nor its neighbours can flush or overflow.
    lowest, highest = np.float32(2 * power_of_two(by.grid.emin)), np.float32(by.grid.largest / 2)
    reach, disputed, hard = u32(by.most_steps << 23 - by.grid.fraction_bits), u32(0), u32(0)
    for i in range(want.size):
        y, c = bits32(got[i]), bits32(want[i])
        least = at_most(at_most(abs(x0[i]), abs(x1[i])), at_most(abs(got[i]), abs(want[i])))
        small = (u32(u32(y - c) + reach) <= u32(2 * reach)) & (room[i] > np.float32(0))
        plain = small & (least >= lowest) & (at_least(abs(got[i]), abs(want[i])) <= highest)
        agrees = y == bits32(rounded[i])
        labels[i] = u32(WITHIN_BOUND if plain else OPEN) if y != c else u32(AGREES if agrees else OPEN)
        disputed, hard = u32(disputed | u32((y == c) & ~agrees)), u32(hard | u32(want[i] != want[i]))
    return int(disputed * _DISPUTED + hard * _HARD)


@jit
def _label(bounds: Bounds, values: Any, golden: Array, by: _Rules, want: Array, labels: Array) -> bool:
    """Returns whether `want` has a NaN.

    `values` are the device's, the rounded golden, and two operands that must be far from the subnormals.
    """
    (lo, hi), (got, rounded, x0, x1), room, seen = bounds, values, np.empty(_TILE, np.float32), 0
    for first in range(0, want.size, _TILE):
        at = slice(first, first + _TILE)
        y, c, wide, out = got[at], want[at], golden[at], labels[at]
        _round_tile(lo[at], hi[at], y, by, c, room)
        found = _label_tile((y, rounded[at], x0[at], x1[at]), c, room, by, out)
        for i in range(c.size if found & _DISPUTED else 0):
            slight = abs(np.float64(wide[i]) - c[i]) < by.golden_gate * abs(c[i])
            out[i] = GOLDEN_WRONG if slight & (out[i] == OPEN) & (bits32(y[i]) == bits32(c[i])) else out[i]
        seen |= found
    return seen & _HARD != 0
