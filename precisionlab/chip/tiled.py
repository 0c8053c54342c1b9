"""Running a long Program on a chip through the tile driver. No bit depends on that."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from precisionlab.chip.inlining import inlined
from precisionlab.core.tiles import Driver, NotTiled, Script, Tile
from precisionlab.formats.arrays import LARGE
from precisionlab.formats.format import Array
from precisionlab.program.marks import Marked
from precisionlab.program.program import Instr, Program, ancestors
from precisionlab.program.remembering import remembering
from precisionlab.program.rows import Leaf, Parts, Planner, RowStage

_TILE = 2048
_FEWEST_ELEMENTS = 1 << 14


class _Bits(NamedTuple):
    """The chip's own routines, on tiles; or on one tile's real arrays, if those are given."""

    chip: Any
    program: Program
    levels: set[str]
    arrays: Mapping[Leaf, Array] | None = None

    def load(self, script: Script, leaf: Leaf) -> Parts:
        dtype = self.program[leaf.number].format.dtype
        return (Tile.input(script, leaf.width, dtype) if self.arrays is None else self.arrays[leaf],)

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        values = np.full(size, self.chip.load(instr, ()))
        return (Tile.constant(script, values) if self.arrays is None else values,)

    def compute(self, instr: Instr, operands: list[Parts], length: int) -> Parts:
        tiles = [tile for (tile,) in operands]
        if instr.kind == "reduce":
            tiles = [tiles[0].reshape(-1, length)]
        own = instr._replace(shape=(len(tiles[0]), -1) if instr.kind == "reduce" else tiles[0].shape)
        return (self.chip.execute(own, tiles, self.levels).reshape(-1),)

    def records(self, number: int) -> bool:
        """A reduction's length makes no difference to that."""
        instr, script = self.program[number], Script(1)
        operands = [(Tile.input(script, 2, self.program[arg].format.dtype),) for arg in instr.args]
        try:
            self._replace(levels=set()).compute(
                instr.with_attrs(group=2) if "group" in instr.attrs else instr, operands, 2
            )
        except NotTiled:
            return False
        return True


class _Stage(NamedTuple):
    rows: RowStage
    driver: Driver
    results: list[int]


class Plan:
    """A Program with its library functions written out, and those stages that gain from the driver."""

    def __init__(self, program: Program, chip: Any) -> None:
        self.program = program = inlined(program, chip)
        self.levels = {program.evidence}
        marked: set[int] = set()
        for number, instr in enumerate(program.instructions):
            if instr.kind == "mark" or marked.intersection(instr.args):
                marked.add(number)
        self._bits = bits = _Bits(chip, program, self.levels)
        outputs = set(program.outputs.values())
        self._stages: dict[int, _Stage] = {}
        for stage in Planner(program, bits.records, marked).stages():
            steps = [program[number] for number in stage.members.keys() & program.steps.keys()]
            # A lone cast is one loop over memory already.
            if [instr.op for instr in steps] in (
                [],
                ["cast"],
            ) or stage.rows * stage.widest < _FEWEST_ELEMENTS:
                continue
            results = sorted({max(stage.members), *outputs & stage.members.keys()})
            try:
                values = stage.record(bits, _TILE)
            except NotTiled:  # a constant that needs the exact machine's help
                continue
            driver = Tile.driver([values[number][0] for number in results])
            self._stages[results[-1]] = _Stage(stage, driver, results)
        inside = {number for stage in self._stages.values() for number in stage.rows.members}
        # A step that nothing reads still counts toward the evidence.
        unread = program.steps.keys() - set(ancestors(program.instructions, outputs))
        self._order, needed = list[int](), outputs | unread
        for number in reversed(range(len(program.instructions))):
            if number in self._stages or (number in needed and number not in inside):
                self._order.insert(0, number)
                needed.update(self._needs(number))
        held = {number: (*self._needs(number), number) for number in self._order}
        last_use = {value: number for number, values in held.items() for value in values}
        self._finished = {
            number: {value for value in values if last_use[value] == number} - outputs
            for number, values in held.items()
        }

    def _needs(self, number: int) -> Sequence[int]:
        return (
            [own.number for own in self._stages[number].rows.leaves]
            if number in self._stages
            else self.program[number].args
        )

    def run(self, step: Callable[[Instr, list[Marked]], Marked]) -> dict[str, Marked]:
        """`step` runs one instruction on whole arrays."""
        values: dict[int, Marked] = {}
        for number in self._order:
            if number in self._stages:
                self._run_stage(self._stages[number], values)
            else:
                values[number] = step(
                    self.program[number], [values[arg] for arg in self.program[number].args]
                )
            for finished in self._finished[number]:
                del values[finished]
        return {name: values[number] for name, number in self.program.outputs.items()}

    def _run_stage(self, stage: _Stage, values: dict[int, Marked]) -> None:
        def in_python(tiles: list[Array]) -> list[Array]:
            found = stage.rows.record(
                self._bits._replace(arrays=dict(zip(stage.rows.leaves, tiles, strict=True))), _TILE
            )
            return [found[number][0] for number in stage.results]

        leaves = [leaf.rows(values[leaf.number].values) for leaf in stage.rows.leaves]
        for number, result in zip(
            stage.results, stage.driver.run(stage.rows.rows, leaves, in_python), strict=True
        ):
            values[number] = Marked(result.reshape(self.program[number].shape))


plan_for = remembering(Plan)


def is_large(program: Program) -> bool:
    return any(math.prod(instr.shape) >= LARGE for instr in program.steps.values())
