"""Running the first tier over a real form, a cache-sized tile at a time.

Chains of elementwise operations, and a sum at their end, are fused into stages. Only what must exist
whole (the operands of moves and broadcasts, and the outputs) is ever stored whole.
"""

import math
from collections import Counter
from collections.abc import Container, Sequence
from typing import Any

import numpy as np

from precisionlab.core.memory import require_memory
from precisionlab.formats.arrays import TILE, flat, tiles
from precisionlab.program.moves import moved
from precisionlab.program.program import Instr, Program, ancestors, is_data
from precisionlab.reference import fast_tier, products, scans
from precisionlab.reference.loops import Bounds, blank, in_float64

# A shared value that takes more operations than this is stored, not computed again by each stage.
_RECOMPUTE_LIMIT = 32
_PART = TILE // 4


class Stage:
    """An elementwise expression over some stored values, its leaves."""

    def __init__(self, real: Program, root: int, stored: Container[int]) -> None:
        numbers = ancestors(real.instructions, [root], stop=stored)
        self.root, self.shape = root, real[root].shape
        self.leaves = [number for number in numbers if number in stored]
        steps = {number: real[number] for number in numbers if number not in stored}
        last_use = {arg: number for number, instr in steps.items() for arg in instr.args}
        self._steps = [
            (number, instr, {arg for arg in instr.args if last_use[arg] == number})
            for number, instr in steps.items()
        ]

    def run(self, leaves: Sequence[Bounds], size: int) -> Bounds:
        values = dict(zip(self.leaves, leaves, strict=True))
        for number, instr, finished in self._steps:
            if is_data(instr):
                values[number] = fast_tier.load(flat(instr.attrs["value"], (size,)))
            elif instr.kind == "constant":
                values[number] = fast_tier.load_number(instr.attrs["value"], size)
            else:
                values[number] = fast_tier.apply(instr.op, instr.attrs, [values[arg] for arg in instr.args])
            for arg in finished:
                del values[arg]
        return values[self.root]

    @property
    def is_one_product(self) -> bool:
        return len(self.leaves) == 2 and [instr.op for _, instr, _ in self._steps] == ["mul"]

    def run_in_parts(self, leaves: Sequence[Bounds], size: int) -> Bounds:
        """Float64 bounds from long flat leaves, with the values between the steps kept in the cache."""
        if size <= _PART or len(self._steps) <= 1:
            return in_float64(self.run(leaves, size))
        lo, hi = blank(size)
        for start in range(0, size, _PART):
            part = slice(start, start + _PART)
            parts = [
                (ends[part],) * 2 if ends is upper else (ends[part], upper[part]) for ends, upper in leaves
            ]
            lo[part], hi[part] = in_float64(self.run(parts, min(_PART, size - start)))
        return lo, hi


def enclose(real: Program) -> Bounds:
    """Flat float64 bounds of the last instruction's value."""
    return enclose_each(real, {root := len(real.instructions) - 1})[root]


def enclose_each(real: Program, roots: set[int]) -> dict[int, Bounds]:
    stored = _values_to_store(real, roots)
    values = {number: (real[number].attrs["value"],) * 2 for number in stored if is_data(real[number])}
    stages = {number: _stage_for(real, number, stored) for number in sorted(stored - values.keys())}
    sizes = (math.prod(real[number].shape) for number, stage in stages.items() if stage or number in roots)
    require_memory(16 * max(sizes, default=0), "the exact value of this computation")
    needs = {number: stage.leaves if stage else real[number].args for number, stage in stages.items()}
    uses = Counter(need for own in (roots, *needs.values()) for need in own)
    for number, stage in stages.items():
        instr, given = real[number], [values[need] for need in needs[number]]
        values[number] = _move(real, instr, given) if stage is None else _run_in_tiles(instr, stage, given)
        uses.subtract(needs[number])
        for need in set(needs[number]):
            if not uses[need]:
                del values[need]
    return {root: in_float64(_tile(values[root], real[root].shape, (...,))) for root in roots}


def _values_to_store(real: Program, roots: set[int]) -> set[int]:
    stored, needed = set(roots), {number: real[number] for number in ancestors(real.instructions, roots)}
    consumers = Counter(arg for instr in needed.values() for arg in instr.args)
    for number, instr in needed.items():
        if is_data(instr) or instr.kind in ("move", "reduce"):
            stored.add(number)
        if instr.kind == "move":
            stored.update(instr.args)
        elif instr.kind == "elementwise":
            stored.update(
                x for x in instr.args if real[x].shape != instr.shape and real[x].kind != "constant"
            )
    cost: dict[int, int] = {}
    for number, instr in needed.items():
        cost[number] = 1 + sum(cost[arg] for arg in instr.args if arg not in stored)
        if consumers[number] > 1 and cost[number] > _RECOMPUTE_LIMIT:
            stored.add(number)
    return stored


def _stage_for(real: Program, number: int, stored: set[int]) -> Stage | None:
    if real[number].kind != "move":
        stored.remove(number)  # a stage must look behind its own root
        stage = Stage(real, real[number].args[0] if real[number].kind == "reduce" else number, stored)
        stored.add(number)
        return stage
    return None


def _tile(value: Bounds, shape: tuple[int, ...], index: tuple[Any, ...]) -> Bounds:
    lo, hi = (np.broadcast_to(ends, shape)[index] for ends in value)
    return fast_tier.load(lo) if value[0] is value[1] else (flat(lo), flat(hi))


def _run_in_tiles(instr: Instr, stage: Stage, leaves: list[Bounds]) -> Bounds:
    if instr.op == "sum" and stage.is_one_product and all(lower is upper for lower, upper in leaves):
        (a, _), (b, _) = leaves
        if found := products.sums_of_products(a, b, stage.shape):
            return found
    outer, width = (stage.shape[:-1], stage.shape[-1]) if instr.kind == "reduce" else (instr.shape, 1)
    lo, hi = (ends.reshape(instr.shape) for ends in blank(math.prod(instr.shape)))
    for index in tiles(outer, max(TILE // max(width, 1), 1)):
        shape = lo[index].shape
        rows = math.prod(shape[:-1] if instr.op == "cumsum" else shape)
        result = stage.run([_tile(leaf, stage.shape, index) for leaf in leaves], rows * width)
        if instr.kind == "reduce":
            result = (scans.running_sums if instr.op == "cumsum" else fast_tier.sum_rows)(result, rows)
        lo[index], hi[index] = (ends.reshape(shape) for ends in in_float64(result))
    return lo, hi


def _move(real: Program, instr: Instr, operands: list[Bounds]) -> Bounds:
    sides = []
    for value, arg in zip(operands, instr.args, strict=True):
        loaded = in_float64(fast_tier.load(value[0])) if value[0] is value[1] else value
        sides.append([ends.reshape(real[arg].shape) for ends in loaded])
    lo, hi = (moved(instr, ends) for ends in zip(*sides, strict=True))
    return lo, hi
