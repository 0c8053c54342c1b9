"""The interval tier as arithmetic on tiles."""

from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.tiles import Script, Tile
from precisionlab.program.program import Instr
from precisionlab.program.rows import Leaf, Parts
from precisionlab.reference import fast_tier

OPS = {*fast_tier.ROUTINES, "sum"}


class Intervals(NamedTuple):
    """`dtypes` has those of the leaves that are data. Any other leaf is read as its two ends."""

    dtypes: dict[int, Any]

    def load(self, script: Script, leaf: Leaf) -> Parts:
        if leaf.number in self.dtypes:
            return fast_tier.load(Tile.input(script, leaf.width, self.dtypes[leaf.number]))
        return Tile.input(script, leaf.width, np.float64), Tile.input(script, leaf.width, np.float64)

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        lo, hi = fast_tier.load_number(instr.attrs["value"], size)
        return (
            (Tile.constant(script, lo),) * 2
            if lo is hi
            else (Tile.constant(script, lo), Tile.constant(script, hi))
        )

    def compute(self, instr: Instr, operands: list[Any], length: int) -> Parts:
        if instr.kind == "reduce":
            return fast_tier.sum_rows(operands[0], operands[0][0].size // length)
        return fast_tier.apply(instr.op, instr.attrs, operands)
