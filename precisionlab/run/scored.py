"""One block of a job, evaluated and held against the reference. Every tool reads these."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.core.errors import LabError, OperandError, choose
from precisionlab.formats.arrays import BLOCK, Shape
from precisionlab.formats.format import FP64, Array, Format
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.program.marks import Marked
from precisionlab.program.program import Program
from precisionlab.reference.enclosure import Enclosure, carry_on
from precisionlab.run import subjects
from precisionlab.run.layouts import Block, Exact, Shaped, Stream
from precisionlab.run.subjects import Recorded
from precisionlab.scoring.outputs import Output
from precisionlab.scoring.scores import Scores
from precisionlab.scoring.statistics import Element
from precisionlab.scoring.tally import Tally, describe_elements, score_output

_WRAPPING = ("add", "sub", "mul", "neg", "abs", "reduce_sum", "atomic_add")


class Side(NamedTuple):
    """Something that gives outputs: a Program on a chip, outputs that exist, or a plain callable."""

    source: Program | Recorded | Callable[..., Any]
    chip: Chip


class Evaluation(NamedTuple):
    outputs: Mapping[str, Marked]
    evidence: str = "none"


def paired_names(own: Sequence[str], exact: Sequence[str]) -> dict[str, str]:
    """The reference's name for each output of a subject: the same name, or else the same position."""
    if len(own) != len(exact):
        way_out = (
            f'. To score only some of {", ".join(own)}, name them: return {{"{own[0]}": ...}} from the '
            f'reference, or give pl.golden({{"{own[0]}": array}})'
            if len(own) > len(exact)
            else ". Return only the subject's outputs from the reference"
        )
        raise LabError(
            f"the subject has {len(own)} output(s), but the reference has: {', '.join(exact)}{way_out}"
        )
    return dict(zip(own, own if set(own) == set(exact) else exact, strict=True))


def _require_same_wrap(reference: Any, format: Format) -> None:
    """A lone integer instruction wraps in its operands' type, which says nothing of an output in another."""
    if isinstance(reference, Program) and len(reference.steps) == 1:
        (instr,) = reference.steps.values()
        if instr.op in _WRAPPING and instr.format.is_integer and instr.format is not format:
            raise OperandError(
                f"the reference {instr.op} wraps in {instr.format}, but the output is {format}; "
                f"convert the inputs to {format} first"
            )


class ScoredOutput:
    """One output on one block: what each side gave, and its exact values, which are found when first read."""

    def __init__(
        self,
        name: str,
        sides: Sequence[Output],
        exact: Callable[[], Enclosure],
        checkpoint: Callable[[], None] = carry_on,
        shape: Shape = (),
        of_arrays: bool = False,
        large: bool = False,
    ) -> None:
        self.name, self.sides, self._exact, self.checkpoint = name, sides, exact, checkpoint
        self.shape, self.large = shape, large
        self.of_arrays = of_arrays
        """Whether the inputs are given arrays, and not generated."""

    @cached_property
    def enclosure(self) -> Enclosure:
        return self._exact().whole() if len(self.sides) > 1 else self._exact()

    @property
    def row_length(self) -> int:
        """0 for elementwise work. A last axis of length 1, as `keepdims` leaves, is no row."""
        shaped = self.sides[0].values.size and not self.sides[0].operands
        return next((own for own in reversed(self.shape) if own != 1), 1) if shaped else 0

    def sizes(self, want: Array, undecided: Array) -> Array:
        """What each error is relative to: its correctly rounded value, or the root mean square of its row."""
        if not (length := self.row_length):
            return np.asarray(abs(want))
        counted = np.zeros(want.size, np.bool_)
        counted[self.sides[0].scored_places()] = True
        counted &= np.isfinite(want) & ~undecided
        squares = np.square(np.where(counted, want, 0), dtype=np.float64).reshape(-1, length).sum(axis=1)
        return np.asarray(np.sqrt(squares / np.maximum(counted.reshape(-1, length).sum(axis=1), 1))).repeat(
            length
        )

    def new_tally(self) -> Tally:
        return Tally(self.checkpoint, norms=self.of_arrays, large=self.large)

    def scores(self, places: Array | None = None, side: int = 0) -> Scores:
        """At sorted `places`, or of every element, padding included."""
        return score_output(self.sides[side], self.enclosure, places, self.checkpoint)

    def elements(self, places: Array, side: int = 0) -> list[Element]:
        return describe_elements(self.sides[side], places, self.scores(places, side))


class ScoredBlock:
    def __init__(
        self,
        layout: Stream | Shaped,
        block: Block,
        sides: Sequence[Side],
        checkpoint: Callable[[], None] = carry_on,
    ) -> None:
        self.layout, self.block, self.sides, self.checkpoint = layout, block, sides, checkpoint
        distinct = {id(side): side for side in sides}
        evaluated = {key: self._evaluate(side) for key, side in distinct.items()}
        self.evaluations = [evaluated[id(side)] for side in sides]

    @cached_property
    def exact(self) -> dict[str, Exact]:
        return self.layout.exact(self.block)

    def _evaluate(self, side: Side) -> Evaluation:
        source, operands = side.source, self.block.operands
        if isinstance(source, Program):
            if any(source.output(name).format is FP64 for name in source.outputs):
                raise OperandError(
                    "the kernel returns float64, which cannot be scored; cast it to a chip format"
                )
            is_long = self.layout.large and (isinstance(self.layout, Shaped) or operands[0].size >= BLOCK)
            run = side.chip.run_program(self.layout.fitted(source, self.block), operands, large=is_long)
            return Evaluation(run.outputs, run.evidence)
        if not isinstance(source, Recorded):
            return Evaluation({name: Marked(x) for name, x in subjects.call(source, operands).arrays.items()})
        names = self._names(source.arrays)
        return Evaluation(
            {
                name: Marked(self.layout.part_of(x, names[name], self.block))
                for name, x in source.arrays.items()
            }
        )

    def _names(self, outputs: Mapping[str, Any]) -> dict[str, str]:
        """A side may hold only some of the reference's outputs, under the reference's names."""
        exact = list(self.layout.shapes)
        return (
            {name: name for name in outputs}
            if set(outputs) <= set(exact)
            else paired_names(list(outputs), exact)
        )

    def output(self, name: str) -> ScoredOutput:
        """By the reference's name for it. Its own name is the first side's, if that chose one."""
        shape, compute, padding = self.exact[name]
        outputs, names = [], []
        for evaluation in self.evaluations:
            (own,) = (own for own, exact in self._names(evaluation.outputs).items() if exact == name)
            values, marks = evaluation.outputs[own]
            outputs.append(
                self.layout.output(self.block, Marked(values, padding if marks is None else marks), shape)
            )
            _require_same_wrap(self.layout.reference, outputs[-1].format)
            names.append(name if own.startswith(SOLE_OUTPUT) else own)
        of_arrays = isinstance(self.layout, Shaped) or isinstance(self.layout.source, tuple)
        own_name = next(iter(names), name)
        is_long = self.layout.large or math.prod(self.layout.shapes[name]) >= self.layout.hot_from
        return ScoredOutput(own_name, outputs, compute, self.checkpoint, shape, of_arrays, is_long)

    def __iter__(self) -> Iterator[ScoredOutput]:
        for evaluation in self.evaluations:
            paired_names(list(evaluation.outputs), list(self.exact))
        return map(self.output, self.exact)

    def chosen(self, name: str | None) -> ScoredOutput:
        """The output that a user names. A sole one need not be named."""
        found = {output.name: output for output in self}
        if name is None and len(found) > 1:
            raise LabError(f"there are several outputs; choose one with output=: {', '.join(found)}")
        return found[next(iter(found)) if name is None else choose("output", name, found)]
