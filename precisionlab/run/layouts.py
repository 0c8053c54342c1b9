"""How a job's inputs are cut into blocks, and where each block's outputs lie in the whole."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.arrays import BLOCK, LARGE, LONG, Shape, flat, flat_range
from precisionlab.formats.format import Array
from precisionlab.inputs.sets import Formats, InputSet
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.program.marks import PADDING, Marked, padding_of
from precisionlab.program.program import Program
from precisionlab.program.splitting import batch_axes, for_part
from precisionlab.reference.enclosure import Enclosure, Formula, MpmathFormula
from precisionlab.reference.real_form import real_form
from precisionlab.run.goldens import GoldenValues
from precisionlab.scoring.outputs import Output

_BATCH_ELEMENTS = 1 << 20
_MOST_KEPT = 256
_SAMPLED_RUNS = 32  # baselines hold digests of samples, so this is fixed


class Block(NamedTuple):
    """Units `start` to `stop` of a job: elements when it streams, else entries of its batch axis."""

    start: int
    stop: int
    operands: tuple[Any, ...]

    @classmethod
    def of(cls, operands: Sequence[Array]) -> "Block":
        """Any flat operands, for an elementwise job."""
        return _Chosen(0, operands[0].size, tuple(operands))


class _Chosen(Block):
    """Its `start` and `stop` only count its operands, and are no place among the job's inputs."""


class Exact(NamedTuple):
    """One output of the reference on one block."""

    shape: Shape
    compute: Callable[[], Enclosure]
    marks: Array | None = None
    """The reference's own padding, which holds for any subject."""


def _ranges(start: int, stop: int, step: int) -> Iterator[tuple[int, int]]:
    """An empty job still has one empty range, from which its outputs' names and formats are learnt."""
    return ((first, min(first + step, stop)) for first in range(start, max(stop, 1), step))


def lines_up(shape: Shape, expected: Shape) -> bool:
    """A flat dump of the right size will do, and so will extra axes of length 1."""
    own, wanted = ([length for length in lengths if length != 1] for lengths in (shape, expected))
    return own == wanted or (min(len(own), len(wanted)) == 1 and math.prod(own) == math.prod(wanted))


def _require_shape(shape: Shape, expected: Shape) -> None:
    if not lines_up(shape, expected):
        raise LabError(f"the output has shape {shape}, but the reference gives {expected}")


def streams(program: Program, shape: Shape) -> bool:
    """Whether the Program gives one output element for each element of inputs broadcast to `shape`."""
    if not program.is_elementwise:
        return False
    varying = program.resized(1)
    return all(program.output(n).shape == shape or not varying.output(n).shape for n in program.outputs)


class Stream:
    """Elementwise work, in flat blocks of generated or given inputs."""

    def __init__(
        self,
        source: InputSet | tuple[Array, ...],
        shape: Shape,
        formats: Formats,
        reference: Program | GoldenValues | Callable[..., Any],
    ) -> None:
        self.source, self.reference = source, reference
        self.shape, self.formats, self.size = shape, formats, math.prod(shape)
        self.large, self._fitted = self.size >= LARGE, dict[Program, tuple[int, Program]]()
        self.block_length, self._fewest_blocks = BLOCK, 4
        self.hot_from = LARGE if isinstance(source, InputSet) else LONG
        """The fewest elements of an output that the hot path scores."""
        self._formulas: dict[str, Callable[[Sequence[Array]], Enclosure]]
        if isinstance(reference, Program):
            real = real_form(reference)
            self._formulas = {name: Formula(real.pruned(name), self.large) for name in real.outputs}
        elif isinstance(reference, GoldenValues):
            self._formulas = {name: partial(reference.on, name) for name in reference.names}
        else:
            self._formulas = {SOLE_OUTPUT: MpmathFormula(reference)}
        self.shapes = dict.fromkeys(self._formulas, shape)
        """Of each of the reference's whole outputs."""

    def lengthened(self, threads: int | None) -> "Stream":
        """For a tool that only counts. It holds no bounds whole, and blocks and tasks cost time in Python.

        Without `threads` the tasks stay as they are, as resume files name them.
        """
        longer = copy.copy(self)
        if self.large and isinstance(self.reference, Program):
            longer.block_length = 8 * BLOCK
            longer._fewest_blocks = min(max(self.size // (BLOCK * threads), 4), 32) if threads else 4
        return longer

    def tasks(self) -> Iterator[tuple[int, int]]:
        return _ranges(0, self.size, BLOCK * min(max(self.size // (8 * BLOCK), self._fewest_blocks), 64))

    def blocks(self, start: int, stop: int) -> Iterator[Block]:
        for first, last in _ranges(start, stop, self.block_length):
            yield Block(first, last, self._operands_between(first, last))

    def _operands_between(self, start: int, stop: int) -> tuple[Array, ...]:
        if isinstance(self.source, InputSet):
            return self.source.block(start, stop, self.formats)
        whole = (x if x.shape == self.shape else np.broadcast_to(x, self.shape) for x in self.source)
        return tuple(flat_range(operand, start, stop) for operand in whole)

    def gathered(self, starts: Sequence[int], length: int = 1) -> Block:
        """The inputs at these indices, or runs that begin there, as one block."""
        runs = (self._operands_between(start, start + length) for start in starts)
        return Block.of([np.concatenate(parts) for parts in zip(*runs, strict=True)])

    def sample(self, most: int) -> Block:
        """Runs spread evenly over the inputs."""
        if self.size <= most:
            return next(self.blocks(0, self.size))
        length = most // _SAMPLED_RUNS
        return self.gathered(
            [n * (self.size - length) // (_SAMPLED_RUNS - 1) for n in range(_SAMPLED_RUNS)], length
        )

    def fitted(self, program: Program, block: Block) -> Program:
        """A Program that was traced on the whole inputs, for this block of them."""
        length, (known_length, known) = block.stop - block.start, self._fitted.get(program, (-1, program))
        if length == known_length:
            return known
        if not streams(program, self.shape):
            raise LabError("the kernel is elementwise on some chips or primitive models, and not on others")
        fitted = program.resized(length)
        # A chip finds its plan sooner when it is given the same Program.
        if length == self.block_length and len(self._fitted) < _MOST_KEPT:
            self._fitted[program] = length, fitted
        return fitted

    def exact(self, block: Block) -> dict[str, Exact]:
        shape, golden = (block.stop - block.start,), self.reference
        if isinstance(golden, GoldenValues) and golden.is_whole and not isinstance(block, _Chosen):
            return {
                n: Exact(shape, partial(golden.between, n, block.start, block.stop)) for n in golden.names
            }
        return {
            name: Exact(shape, partial(formula, block.operands)) for name, formula in self._formulas.items()
        }

    def part_of(self, recorded: Array, name: str, block: Block) -> Array:
        _require_shape(recorded.shape, self.shape)
        return flat_range(recorded, block.start, block.stop)

    def output(self, block: Block, marked: Marked, shape: Shape) -> Output:
        values = marked.values
        if values.ndim:
            _require_shape(values.shape, shape)
        return Output(flat(values, None if values.ndim else shape), block.start, block.operands)


class Shaped:
    """Work that reduces or moves data: its arrays go in whole, or in blocks along a batch axis."""

    def __init__(
        self, operands: tuple[Any, ...], axis: int | None, reference: Program, subjects: Sequence[Program]
    ) -> None:
        self.source, self.reference = operands, reference
        self.shapes = {name: reference.output(name).shape for name in reference.outputs}
        shapes = {place: x.shape for place, x in enumerate(operands) if isinstance(x, np.ndarray)}
        largest = max(shapes.values(), key=lambda shape: (math.prod(shape), len(shape)), default=())
        self.large = max(map(math.prod, (largest, *self.shapes.values()))) >= LARGE
        self.hot_from = LONG
        self.size, self._step, self._axis, self._cut = 1, 1, 0, list[int]()
        if axis is None or math.prod(largest) <= _BATCH_ELEMENTS or len(largest) < 2:
            return
        # Inputs with as many axes as the largest are cut; smaller ones are shared by every block.
        axis %= len(largest)
        cut = [
            place for place, own in shapes.items() if len(own) == len(largest) and own[axis] == largest[axis]
        ]
        if largest[axis] > 1 and all(
            batch_axes(own, cut, axis, largest[axis]) for own in (reference, *subjects)
        ):
            self.size, self._axis, self._cut = largest[axis], axis, cut
            self._step = max(_BATCH_ELEMENTS * self.size // math.prod(largest), 1)

    def tasks(self) -> Iterator[tuple[int, int]]:
        return _ranges(0, self.size, self._step)

    def blocks(self, start: int, stop: int) -> Iterator[Block]:
        for first, last in _ranges(start, stop, self._step):
            index = self._index(first, last)
            yield Block(
                first, last, tuple(x[index] if p in self._cut else x for p, x in enumerate(self.source))
            )

    def _index(self, start: int, stop: int) -> tuple[slice, ...]:
        return (*[slice(None)] * self._axis, slice(start, stop))

    def sample(self, _most: int) -> Block:
        return next(self.blocks(0, self.size))

    def fitted(self, program: Program, block: Block) -> Program:
        if not self._cut:
            return program
        axes = batch_axes(program, self._cut, self._axis, self.size)
        if axes is None:
            raise LabError(
                "the kernel keeps to its batch_axis on some chips or primitive models, and not on others"
            )
        return for_part(program, axes, self.size, block.stop - block.start)

    def exact(self, block: Block) -> dict[str, Exact]:
        program = self.fitted(self.reference, block)
        real, padding = cache(partial(real_form, program, block.operands)), padding_of(program)

        def compute(name: str) -> Enclosure:
            return Enclosure.of(real().pruned(name), self.large)

        return {
            name: Exact(program.output(name).shape, partial(compute, name), padding.get(name))
            for name in self.shapes
        }

    def part_of(self, recorded: Array, name: str, block: Block) -> Array:
        if not self._cut:
            return recorded
        _require_shape(recorded.shape, self.shapes[name])
        return recorded.reshape(self.shapes[name])[self._index(block.start, block.stop)]

    def output(self, block: Block, marked: Marked, shape: Shape) -> Output:
        values, marks = marked
        if marks is not None and values.shape != shape and np.sum(marks & PADDING == 0) == math.prod(shape):
            real = marks & PADDING == 0
            values, marks = values[real].reshape(shape), marks[real].reshape(shape)
        _require_shape(values.shape, shape)
        output = Output(flat(values), marks=None if marks is None else flat(marks))
        if not self._cut:
            return output
        outer, inner = math.prod(shape[: self._axis]), math.prod(shape[self._axis + 1 :])
        if outer == 1:
            return output._replace(start=block.start * inner)
        within = np.arange(block.start * inner, block.stop * inner)
        return output._replace(indices=(np.arange(outer)[:, None] * (self.size * inner) + within).reshape(-1))
