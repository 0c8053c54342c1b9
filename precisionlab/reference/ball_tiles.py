"""The ball tier as arithmetic on tiles, for rows of plain algebra.

One doubtful output of a norm needs its whole row again. This gives the bounds that `ball_tier.py` would, at
a fraction of the cost, since it keeps no residues. With no exponential, a ball has no scale either.
"""

from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import inline, jit
from precisionlab.core.tiles import Script, Tile, call
from precisionlab.formats.format import Array
from precisionlab.program.program import Instr
from precisionlab.program.rows import Leaf, Parts
from precisionlab.reference import scaled
from precisionlab.reference.ball_tier import BallTier
from precisionlab.reference.interval_tiles import Intervals
from precisionlab.reference.loops import Bounds, filled, in_float64, is_float32_data
from precisionlab.reference.scaled import Scaled


@inline
def _read(hi: Array, lo: Array, radius: Array, i: int) -> Scaled:
    return hi[i], lo[i], radius[i], 0.0, 0.0


@inline
def _write(hi: Array, lo: Array, radius: Array, i: int, value: Scaled) -> None:
    hi[i], lo[i], radius[i] = value[0], value[1], value[2]


def _binary_loop(operation: Any) -> Any:
    def loop(
        a: Array,
        a_lo: Array,
        a_radius: Array,
        b: Array,
        b_lo: Array,
        b_radius: Array,
        hi: Array,
        lo: Array,
        radius: Array,
    ) -> None:
        for i in range(hi.size):
            _write(hi, lo, radius, i, operation(_read(a, a_lo, a_radius, i), _read(b, b_lo, b_radius, i)))

    return jit(loop)


@jit
def _sqrt(a: Array, a_lo: Array, a_radius: Array, hi: Array, lo: Array, radius: Array) -> None:
    for i in range(hi.size):
        _write(hi, lo, radius, i, scaled.sqrt(_read(a, a_lo, a_radius, i), 0.0))


@jit
def _sum(a: Array, a_lo: Array, a_radius: Array, hi: Array, lo: Array, radius: Array) -> None:
    length = a.size // hi.size
    for row in range(hi.size):
        total = _read(a, a_lo, a_radius, row * length)
        for i in range(row * length + 1, (row + 1) * length):
            total = scaled.add(total, _read(a, a_lo, a_radius, i))
        _write(hi, lo, radius, row, total)


@jit
def _from_bounds(first: Array, last: Array, hi: Array, lo: Array, radius: Array) -> None:
    for i in range(hi.size):
        _write(hi, lo, radius, i, scaled.from_bounds(first[i], last[i]))


@jit
def _to_bounds(hi: Array, lo: Array, radius: Array, first: Array, last: Array) -> None:
    for i in range(hi.size):
        first[i], last[i] = scaled.bounds(_read(hi, lo, radius, i))


_LOOPS = {"sqrt": _sqrt, "sum": _sum} | {
    op: _binary_loop(getattr(scaled, op)) for op in ("add", "mul", "div")
}
OPS = {*_LOOPS, "sub", "neg"}


def _made(loop: Any, parts: Parts, size: int) -> Parts:
    written = tuple(np.empty_like(parts[0], shape=size) for _ in range(3))
    call(loop, *parts, *written, writes=3)
    return written


def _negated(value: Parts) -> Parts:
    return -value[0], -value[1], value[2]


class Balls(NamedTuple):
    intervals: Intervals

    def load(self, script: Script, leaf: Leaf) -> Parts:
        lo, hi = self.intervals.load(script, leaf)
        if is_float32_data((lo, hi)):
            values = in_float64((lo, hi))[0]
            return values, np.zeros_like(values), np.zeros_like(values)
        return _made(_from_bounds, (lo, hi), lo.size)

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        ball = BallTier().number(instr.attrs["value"])[0, :3]
        return tuple(Tile.constant(script, np.full(size, part)) for part in ball)

    def compute(self, instr: Instr, operands: list[Parts], length: int) -> Parts:
        op, first = instr.op, operands[0]
        if op == "neg":
            return _negated(first)
        if op == "sub":
            op, operands = "add", [first, _negated(operands[1])]
        return _made(_LOOPS[op], sum(operands, ()), first[0].size // length)

    def conclusion(self, value: Parts) -> Bounds:
        return filled(_to_bounds, *value)
