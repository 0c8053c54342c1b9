"""Enclosing a long output through the tile driver: roughly first, then by intervals where that leaves doubt.

Which tier an element gets depends on its own value alone, and so not on how the work is cut.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.tiles import Driver, NotTiled, Tile
from precisionlab.formats.format import Array
from precisionlab.program.program import Program, is_data
from precisionlab.program.remembering import remembering
from precisionlab.program.rows import Planner, RowStage
from precisionlab.reference import stages
from precisionlab.reference.interval_tiles import OPS, Intervals
from precisionlab.reference.loops import Bounds, in_float64
from precisionlab.reference.midpoints import Midpoints

_TILE, _ROW_TILE = 512, 2048


class TiledStage:
    def __init__(self, stage: RowStage, dtypes: Mapping[int, np.dtype[Any]]) -> None:
        """`dtypes` has those of the inputs. Raises NotTiled if the driver cannot read them."""
        self.rows, self.leaves = stage.rows, {leaf.number for leaf in stage.leaves}
        self._stage, self._arithmetic = stage, Intervals(dict(dtypes))
        self._root, self._tile = max(stage.members), _TILE if stage.widest == 1 else _ROW_TILE
        self.width = math.prod(stage.program[self._root].shape) // stage.rows
        # One operation on data is no dearer in intervals.
        self.is_rough = len(stage.members.keys() & stage.program.steps.keys()) > 1
        self.first = self._rough() if self.is_rough else self._intervals
        """It gives the two ends. If it is rough, those that it leaves unknown need `bounds`."""

    @cached_property
    def _intervals(self) -> Driver:
        lo, hi = self._stage.record(self._arithmetic, self._tile)[self._root]
        return Tile.driver(in_float64((lo, hi)))

    def _rough(self) -> Driver:
        arithmetic = Midpoints(self._arithmetic)
        return Tile.driver(arithmetic.conclusion(self._stage.record(arithmetic, self._tile)[self._root]))

    def inputs(self, values: Mapping[int, Sequence[Array]]) -> list[Array]:
        """`values` has each leaf's data, or its two ends."""
        return [
            np.ascontiguousarray(leaf.rows(part))
            for leaf in self._stage.leaves
            for part in values[leaf.number]
        ]

    def bounds(self, rows: int, inputs: Sequence[Array], places: Array | None = None) -> Bounds:
        """At sorted `places`, or of every element."""
        lo, hi = self._run(self.first, rows, inputs, places)
        if self.is_rough and (doubts := np.flatnonzero(lo == -np.inf)).size:
            lo[doubts], hi[doubts] = self._run(
                self._intervals, rows, inputs, doubts if places is None else places[doubts]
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
            rows, inputs = chosen.size, [x if len(x) == 1 else x.take(chosen, axis=0) for x in inputs]
        lo, hi = (ends.reshape(-1)[within] for ends in driver.run(rows, inputs))
        return lo, hi


class Work(NamedTuple):
    """A stage on its inputs."""

    stage: TiledStage
    rows: int
    inputs: Sequence[Array]

    def bounds(self, places: Array | None = None) -> Bounds:
        return self.stage.bounds(self.rows, self.inputs, places)


def cancels(real: Program) -> bool:
    """Whether it has a sum like 1 + tanh(x), whose digits only the rough tier or mpmath can keep."""
    sums = (instr for instr in real.instructions if instr.op in ("add", "sub"))
    return any(
        real[term].op in ("tanh", "erf", "sigmoid")
        and real[one].kind == "constant"
        and not is_data(real[one])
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
