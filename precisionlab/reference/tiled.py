"""Enclosing a long output through the tile driver: roughly first, then by intervals where that leaves doubt.

Which tier an element gets depends on its own value alone, and so not on how the work is cut.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.tiles import Driver, NotTiled, Script, Tile
from precisionlab.formats.format import Array
from precisionlab.program.program import Instr, Program, is_data
from precisionlab.program.remembering import remembering
from precisionlab.program.rows import Arithmetic, Leaf, Parts, Planner, RowStage
from precisionlab.reference import ball_tiles, rough, stages
from precisionlab.reference.interval_tiles import OPS, Intervals
from precisionlab.reference.loops import Bounds, blank, filled, in_float64
from precisionlab.reference.midpoints import Midpoints

_TILE, _ROW_TILE = 1024, 2048
_SAMPLED_SHARE, _MOST_SAMPLED = 64, 256
_MANY_DOUBTS = 0.25
"""A share of the rows. Past it, intervals for all rows cost less than picking out those that need them."""


class _BothTiers(NamedTuple):
    """A value's parts are its midpoint and radius, and then its two ends."""

    midpoints: Midpoints
    intervals: Intervals

    def load(self, script: Script, leaf: Leaf) -> Parts:
        bounds = self.intervals.load(script, leaf)
        return *self.midpoints.from_bounds(bounds), *bounds

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        return *self.midpoints.number(script, instr, size), *self.intervals.number(script, instr, size)

    def compute(self, instr: Instr, operands: list[Parts], length: int) -> Parts:
        return (
            *self.midpoints.compute(instr, [parts[:2] for parts in operands], length),
            *self.intervals.compute(instr, [parts[2:] for parts in operands], length),
        )


class TiledStage:
    def __init__(self, stage: RowStage, dtypes: Mapping[int, np.dtype[Any]]) -> None:
        """`dtypes` has those of the inputs. Raises NotTiled if the driver cannot read them."""
        self.rows, self.leaves = stage.rows, {leaf.number for leaf in stage.leaves}
        self._stage, self._arithmetic = stage, Intervals(dict(dtypes))
        self._root, self._tile = max(stage.members), _TILE if stage.widest == 1 else _ROW_TILE
        self.width = math.prod(stage.program[self._root].shape) // stage.rows
        # One operation on data is no dearer in intervals.
        self.is_rough = len(stage.members.keys() & stage.program.steps.keys()) > 1
        steps = {stage.program[number].op for number in stage.program.steps}
        self.has_balls = stage.widest > 1 and steps <= ball_tiles.OPS
        """Whether `ball_bounds` serves."""
        self.first = self._rough() if self.is_rough else self._intervals()
        """It gives the two ends. If it is rough, those that it leaves unknown need `bounds`."""

    def _record(self, arithmetic: Arithmetic) -> Any:
        return self._stage.record(arithmetic, self._tile)[self._root]

    def _intervals(self) -> Driver:
        return Tile.driver(in_float64(self._record(self._arithmetic)))

    def _rough(self) -> Driver:
        midpoints = Midpoints(self._arithmetic)
        return Tile.driver(midpoints.conclusion(self._record(midpoints)))

    @cached_property
    def _both(self) -> Driver:
        midpoints = Midpoints(self._arithmetic)
        parts = self._record(_BothTiers(midpoints, self._arithmetic))
        ends = midpoints.conclusion(parts[:2])
        return Tile.driver(filled(rough.with_intervals, *ends, *parts[:2], *in_float64(parts[2:])))

    @cached_property
    def _balls(self) -> Driver:
        balls = ball_tiles.Balls(self._arithmetic)
        return Tile.driver(balls.conclusion(self._record(balls)))

    def ball_bounds(self, rows: int, inputs: Sequence[Array], places: Array) -> Bounds:
        return self._run(self._balls, rows, inputs, places) if places.size else blank(0)

    def driver_for(self, rows: int, inputs: Sequence[Array]) -> Driver:
        """`first`, or both tiers at once where a sample is full of doubts, as a masked softmax is."""
        count = min(rows // _SAMPLED_SHARE, _MOST_SAMPLED)
        if not (self.is_rough and count):
            return self.first
        # An odd stride is seldom the period of a mask.
        chosen = np.arange(count) * (rows // count - 1 | 1)
        lo, _ = self.first.run(count, _rows_of(inputs, chosen))
        return self._both if (lo == -np.inf).any(axis=1).mean() > _MANY_DOUBTS else self.first

    def inputs(self, values: Mapping[int, Sequence[Array]]) -> list[Array]:
        """`values` has each leaf's data, or its two ends."""
        return [
            np.ascontiguousarray(leaf.rows(part))
            for leaf in self._stage.leaves
            for part in values[leaf.number]
        ]

    def bounds(self, rows: int, inputs: Sequence[Array], places: Array | None = None) -> Bounds:
        """At sorted `places`, or of every element."""
        driver = self.driver_for(rows, inputs) if places is None else self.first
        lo, hi = self._run(driver, rows, inputs, places)
        if self.is_rough and driver is self.first and (doubts := np.flatnonzero(lo == -np.inf)).size:
            lo[doubts], hi[doubts] = self._run(
                self._both, rows, inputs, doubts if places is None else places[doubts]
            )
        return lo, hi

    def _run(self, driver: Driver, rows: int, inputs: Sequence[Array], places: Array | None) -> Bounds:
        within: Any = slice(None)
        if places is not None:
            chosen = places
            if self.width > 1:
                row, column = np.divmod(places, self.width)
                is_first = np.diff(row, prepend=-1) != 0
                chosen, within = row[is_first], (np.cumsum(is_first) - 1) * self.width + column
            rows, inputs = chosen.size, _rows_of(inputs, chosen)
        lo, hi = (ends.reshape(-1)[within] for ends in driver.run(rows, inputs))
        return lo, hi


def _rows_of(inputs: Sequence[Array], chosen: Array) -> list[Array]:
    return [x if len(x) == 1 else x.take(chosen, axis=0) for x in inputs]


class Work(NamedTuple):
    """A stage on its inputs."""

    stage: TiledStage
    rows: int
    inputs: Sequence[Array]

    def bounds(self, places: Array | None = None) -> Bounds:
        return self.stage.bounds(self.rows, self.inputs, places)

    def ball_bounds(self, places: Array, _checkpoint: object) -> Bounds:
        return self.stage.ball_bounds(self.rows, self.inputs, places)


def cancels(real: Program) -> bool:
    """Is there a sum like 1 + tanh(x) or 1 - tanh(x)^2? Only the rough tier or mpmath keeps its digits."""

    def saturates(term: Instr) -> bool:
        if term.op == "pow" or (term.op == "mul" and term.args[0] == term.args[1]):
            return real[term.args[0]].op == "tanh"
        return term.op in ("tanh", "erf", "sigmoid")

    sums = (instr for instr in real.instructions if instr.op in ("add", "sub"))
    return any(
        saturates(real[term]) and real[one].kind == "constant" and not is_data(real[one])
        for instr in sums
        for one, term in (instr.args, instr.args[::-1])
    )


@remembering
def last_stage(real: Program, dtypes: tuple[tuple[int, np.dtype[Any]], ...]) -> TiledStage | None:
    """The rows that lead to the last instruction, if anything is computed in them.

    `dtypes` pairs the number of each input with its type.
    """
    stage = Planner(real, lambda number: real[number].op in OPS).stage(len(real.instructions) - 1)
    if stage is None or not stage.members.keys() & real.steps.keys():
        return None
    try:
        return TiledStage(stage, dict(dtypes))
    except NotTiled:
        return None


def work_for(real: Program) -> Work | None:
    """For a real form with no inputs. The first tier encloses what the last stage reads."""
    data = {number: instr.attrs["value"] for number, instr in enumerate(real.instructions) if is_data(instr)}
    bare = real.rewrite(lambda x: x._replace(op="input", kind="input", attrs={}) if is_data(x) else x)
    if (stage := last_stage(bare, tuple((number, x.dtype) for number, x in data.items()))) is None:
        return None
    computed = stage.leaves - data.keys()
    # The terms of a matmul, for one, must never exist whole.
    most = max(math.prod(real[number].shape) for number in (*data, -1))
    if any(math.prod(real[number].shape) > most for number in computed):
        return None
    values = {**{number: [array] for number, array in data.items()}, **stages.enclose_each(real, computed)}
    return Work(stage, stage.rows, stage.inputs(values))
