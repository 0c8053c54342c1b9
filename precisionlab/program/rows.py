"""The parts of a Program that work row by row, which the tile driver can run.

A value has R rows if its leading axes hold R entries. Elementwise work has rows of one element.
"""

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.lib.stride_tricks import as_strided

from precisionlab.core.tiles import Script, rearranged
from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import Array
from precisionlab.program.moves import moved
from precisionlab.program.program import Instr, Program, ancestors, is_data

WIDEST_ROW = 1 << 15

Parts: TypeAlias = tuple[Any, ...]
"""The flat tiles that make up one value: its bits, or the two ends of its enclosure."""


class Leaf(NamedTuple):
    """A value that a stage reads from memory."""

    number: int
    shape: Shape
    """Its own, with axes of length 1 before it where it is broadcast."""
    lead: Shape
    """The axes that make the stage's rows."""

    @property
    def width(self) -> int:
        return math.prod(self.shape[len(self.lead) :])

    @property
    def is_shared(self) -> bool:
        """Whether one row serves for all."""
        return math.prod(self.shape) == self.width

    @property
    def lines_up(self) -> bool:
        return self.shape[: len(self.lead)] == self.lead

    def rows(self, array: Array) -> Array:
        if not (self.is_shared or self.lines_up):
            array = np.broadcast_to(array.reshape(self.shape), self.lead + self.shape[len(self.lead) :])
        return array.reshape(-1, self.width)


class Arithmetic(Protocol):
    def load(self, script: Script, leaf: Leaf) -> Parts: ...
    def number(self, script: Script, instr: Instr, size: int) -> Parts: ...
    def compute(self, instr: Instr, operands: list[Parts], length: int) -> Parts:
        """`length` is that of the operand's last axis, for a reduction."""


class RowStage:
    """Instructions that lead to one root and keep its rows apart."""

    def __init__(
        self, program: Program, rows: int, members: dict[int, list[Leaf]], scalars: set[int]
    ) -> None:
        self.program, self.rows, self._scalars = program, rows, scalars
        self.members = dict(sorted(members.items()))
        """With their operands, which are leaves unless they are members too."""
        read = (own for operands in self.members.values() for own in operands)
        self.leaves = [
            own for own in dict.fromkeys(read) if own.number not in members and own.number not in scalars
        ]
        self.widest = max(
            math.prod(program[n].shape) // rows for member in members for n in (member, *program[member].args)
        )

    @property
    def merit(self) -> tuple[int, int, int]:
        spread = sum(self.rows * own.width for own in self.leaves if not (own.is_shared or own.lines_up))
        return len(self.members), -spread, self.rows

    def record(self, arithmetic: Arithmetic, tile: int) -> dict[int, Parts]:
        """Each member's value in a new Script, with about `tile` elements in the widest."""
        script = Script(max(tile // self.widest, 1))
        loaded = {leaf: arithmetic.load(script, leaf) for leaf in self.leaves}
        values: dict[int, Parts] = {}
        scalars: dict[tuple[int, int], Parts] = {}

        def scalar(number: int, size: int) -> Parts:
            for own in ancestors(self.program.instructions, [number]):
                if (own, size) not in scalars:
                    instr = self.program[own]
                    given = [scalars[arg, size] for arg in instr.args]
                    scalars[own, size] = (
                        arithmetic.compute(instr, given, 1)
                        if given
                        else arithmetic.number(script, instr, size)
                    )
            return scalars[number, size]

        def value(own: Leaf, row: Shape) -> Parts:
            if own.number in self._scalars:
                return scalar(own.number, script.tile_rows * math.prod(row))
            parts = values[own.number] if own.number in values else loaded[own]
            columns = np.arange(own.width).reshape(own.shape[len(own.lead) :])
            return (
                parts if columns.shape == row else _moved([parts], [own.width], np.broadcast_to(columns, row))
            )

        for number, operands in self.members.items():
            instr = self.program[number]
            depth = len(operands[0].lead)
            if instr.kind == "elementwise" or instr.op == "broadcast":
                spread = [value(own, instr.shape[depth:]) for own in operands]
                values[number] = arithmetic.compute(instr, spread, 1) if instr.computes else spread[0]
                continue
            given = [value(own, own.shape[depth:]) for own in operands]
            if instr.kind == "reduce":
                values[number] = arithmetic.compute(instr, given, operands[0].shape[-1])
            elif instr.op in ("reshape", "contiguous"):
                values[number] = given[0]
            else:
                values[number] = _moved(given, [own.width for own in operands], _columns(instr, operands))
        return values


def _columns(instr: Instr, operands: Sequence[Leaf]) -> Array:
    """Where a move takes one row's elements from, counting through its operands' rows one after another."""
    depth, ends = len(operands[0].lead), itertools.accumulate(own.width for own in operands)
    labels = [
        np.arange(end - own.width, end).reshape((1,) * depth + own.shape[depth:])
        for own, end in zip(operands, ends, strict=True)
    ]
    return moved(instr._replace(shape=(1,) * depth + instr.shape[depth:]), labels)


def _moved(sources: Sequence[Parts], widths: Sequence[int], columns: Array) -> Parts:
    rows, starts = sources[0][0].size // widths[0], np.cumsum([0, *widths])
    source = np.searchsorted(starts, columns.reshape(-1), side="right") - 1
    labels = (
        starts[source] * (rows - 1) + columns.reshape(-1) + np.arange(rows)[:, None] * np.take(widths, source)
    )
    results: dict[tuple[int, ...], Any] = {}
    for tiles in zip(*sources, strict=True):
        # Parts that are one tile stay so: that is how exact data is known.
        if (key := tuple(map(id, tiles))) not in results:
            common = np.result_type(*(tile.dtype for tile in tiles))
            results[key] = rearranged([tile.astype(common) for tile in tiles], labels.reshape(-1))
    return tuple(results[tuple(map(id, tiles))] for tiles in zip(*sources, strict=True))


class Planner:
    """`computes(number)` says whether the arithmetic can record that instruction."""

    def __init__(
        self, program: Program, computes: Callable[[int], bool], barred: Container[int] = ()
    ) -> None:
        self._program, self._computes, self._barred = program, functools.cache(computes), barred

    @functools.cached_property
    def _users(self) -> list[set[int]]:
        users: list[set[int]] = [set() for _ in self._program.instructions]
        for number, instr in enumerate(self._program.instructions):
            for arg in instr.args:
                users[arg].add(number)
        return users

    @functools.cached_property
    def _scalars(self) -> set[int]:
        """Python numbers, and what is computed from them alone."""
        scalars: set[int] = set()
        for number, instr in enumerate(self._program.instructions):
            if instr.shape or is_data(instr) or not scalars.issuperset(instr.args):
                continue
            if instr.kind == "constant" or (instr.kind == "elementwise" and self._computes(number)):
                scalars.add(number)
        return scalars

    def stage(self, root: int) -> RowStage | None:
        """The stage that takes in the most instructions. No other instruction reads any but its root."""
        counts = set(itertools.accumulate(self._program[root].shape, lambda a, b: a * b)) - {0, 1}
        stages = filter(None, (self._grown(root, rows) for rows in counts))
        return max(stages, key=lambda stage: stage.merit, default=None)

    def stages(self) -> Iterator[RowStage]:
        """From the last to the first."""
        taken: set[int] = set()
        for root in reversed(range(len(self._program.instructions))):
            if root not in taken and (stage := self.stage(root)):
                taken.update(stage.members)
                yield stage

    def _grown(self, root: int, rows: int) -> RowStage | None:
        members: dict[int, list[Leaf]] = {}
        waiting, seen, spread = [-root], {root}, set[int]()
        while waiting:
            number = -heapq.heappop(waiting)
            if number != root and (number in spread or not self._users[number] <= members.keys()):
                continue
            operands = self._operands(number, rows, math.prod(self._program[root].shape))
            if operands is None:
                continue
            members[number] = operands
            spread.update(own.number for own in operands if not own.lines_up)
            for arg in set(self._program[number].args) - seen:
                seen.add(arg)
                heapq.heappush(waiting, -arg)
        return RowStage(self._program, rows, members, self._scalars) if members else None

    def _operands(self, number: int, rows: int, most_spread: int) -> list[Leaf] | None:
        """As the instruction reads them, if it keeps the rows apart and can be recorded."""
        instr = self._program[number]
        shapes = [self._program[arg].shape for arg in instr.args]
        lead = _lead(shapes[0] if instr.op == "reshape" else instr.shape, rows)
        if not (lead and shapes and _lead(instr.shape, rows)) or number in self._barred:
            return None
        if instr.kind == "elementwise" or instr.op in ("broadcast", "pad"):
            shapes = [(1,) * (len(instr.shape) - len(shape)) + shape for shape in shapes]
        operands = [Leaf(arg, shape, lead) for arg, shape in zip(instr.args, shapes, strict=True)]
        widths = [math.prod(instr.shape) // rows, *(own.width for own in operands)]
        if not all(0 < width <= WIDEST_ROW for width in widths) or not _keeps_rows(instr, operands):
            return None
        # A leaf that is broadcast along some of the leading axes has to be written out.
        if any(rows * own.width > most_spread for own in operands if not (own.is_shared or own.lines_up)):
            return None
        return operands if not instr.computes or self._computes(number) else None


def _lead(shape: Shape, rows: int) -> Shape:
    return next((shape[:depth] for depth in range(len(shape) + 1) if math.prod(shape[:depth]) == rows), ())


def _keeps_rows(instr: Instr, operands: Sequence[Leaf]) -> bool:
    if instr.kind == "elementwise" or instr.op in ("broadcast", "reshape", "contiguous"):
        return True
    first, depth = operands[0], len(operands[0].lead)
    if instr.kind not in ("reduce", "move") or not first.lines_up:
        return False
    if instr.kind == "reduce":
        return len(first.shape) > depth
    if instr.op in ("concat", "take"):
        return normalize_axis_index(instr.attrs["axis"], len(first.shape)) >= depth
    if instr.op == "pad":
        return operands[1].is_shared
    return instr.op in ("slice", "transpose") and _is_view_of_rows(instr, first.shape, depth)


def _is_view_of_rows(instr: Instr, shape: Shape, depth: int) -> bool:
    """Try it on an array that has strides but no memory. Plain indices touch no element."""
    index = instr.attrs.get("index", ())
    plain = (int, slice, type(None), type(...))
    if not all(type(part) in plain for part in (index if isinstance(index, tuple) else (index,))):
        return False
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    hollow = as_strided(np.empty(1, np.uint8), shape, strides)
    view = moved(instr, [hollow])
    return view.strides[:depth] == hollow.strides[:depth]
