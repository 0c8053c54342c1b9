"""A second look at two kernels: their code tells luck from a fault where the outputs alone cannot."""

import dataclasses
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.chip.inlining import inlined
from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import FP32, Array
from precisionlab.inputs.random import words
from precisionlab.program.builder import Builder
from precisionlab.program.kernel import Kernel
from precisionlab.program.ops import ALGO_OPS
from precisionlab.program.program import Instr, Program
from precisionlab.program.value import Value
from precisionlab.reference.enclosure import Enclosure
from precisionlab.reference.real_form import real_form
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.job import Job
from precisionlab.run.scored import ScoredBlock, Side, paired_names
from precisionlab.tools.verify.verdict import FEW, FEW_FOR_RARE_FAULTS, Changes, is_shift, judge
from precisionlab.tools.verify.yardstick import Luck, Yardstick

_SHUFFLES = 32
_RARE = 0.05
_MOST_LOOKED_AT_TWICE = 1 << 21
# A constant that is written with fewer digits moves many values by a step, and tiny ones by more.
_SLACK, _ROUNDED_CONSTANT = 2, 2.0**-22
_SUMS = ("reduce_sum", "whole_reduce_sum", "block_reduce_sum", "atomic_add", "matmul")


def _with_terms_shuffled(program: Program, seed: int) -> Program:
    builder = Builder()

    def step(instr: Instr, operands: list[Value]) -> Value:
        if instr.op in _SUMS and (length := operands[0].shape[-1]):
            groups = np.arange(length) // instr.attrs.get("group", length)
            order = np.lexsort((words(seed, len(builder.instructions), 0, length), groups))
            for place, axis in enumerate((-1, -2) if instr.op == "matmul" else (-1,)):
                operands[place] = builder.move("take", operands[place], indices=order, axis=axis)
        return builder.copy(instr, operands)

    values = program.run(step)
    outputs = {name: values[number].number for name, number in program.outputs.items()}
    return dataclasses.replace(program, instructions=tuple(builder.instructions), outputs=outputs)


def _precisions(program: Program, chip: Chip) -> set[object]:
    """The ways in which it casts, multiplies matrices and divides, and what it rounds to less than fp32."""
    entries = chip.entries_of(program)
    ways = (entry for entry in entries if entry.op in (*ALGO_OPS, "cast", "matmul"))
    narrow = (entry for entry in entries if entry.result is not FP32 and entry.bound != "exact")
    # A sum may be split into parts, which are then added in its format.
    sums = {(op, entry.result) for entry in entries if entry.op in _SUMS for op in ("sum", "add")}
    return {*ways, *sums, *((entry.op, entry.result) for entry in narrow if entry.op not in _SUMS)}


def _narrowed_elements(program: Program) -> int:
    casts = (instr for instr in program.steps.values() if instr.op == "cast")
    return sum(math.prod(instr.shape) for instr in casts if instr.format.width < instr.source.width)


def _fewest_bits(program: Program, chip: Chip) -> int:
    formats = (instr.format for instr in inlined(program, chip).steps.values())
    return min((format.fraction_bits for format in formats if format.is_float), default=0)


class _Values(NamedTuple):
    real: Array
    rounded: Array


class TwoKernels(NamedTuple):
    """Two sides whose code can be read, and run in real arithmetic."""

    before: Program
    after: Program
    chip: Chip
    sums: tuple[int, ...]
    """How many results each sum of `before` has."""

    @classmethod
    def of(cls, job: Job) -> "TwoKernels | None":
        if not all(isinstance(side, Kernel) for side in job.subjects):
            return None
        before, after = (job.program(side) for side in job.subjects if isinstance(side, Kernel))
        sums = (instr for instr in inlined(before, job.chip).steps.values() if instr.op in _SUMS)
        sizes = tuple(filter(None, (math.prod(instr.shape) for instr in sums)))
        return (
            None if before.needs_reference or after.needs_reference else cls(before, after, job.chip, sizes)
        )

    @property
    def _has_few_sums(self) -> bool:
        return min(self.sums, default=FEW) < FEW

    def may_overrule(self, changes: Changes, tolerance: int, *, elementwise: bool) -> bool:
        """Whether the verdict is worth the further runs that a second look takes."""
        if not changes.changed or changes.became_fatal:
            return False
        verdict = judge(changes, elementwise=elementwise)[0]
        if self._has_few_sums and (changes.compared < FEW_FOR_RARE_FAULTS or verdict == "regressed"):
            return True
        if self.sums and is_shift(changes.better, changes.worse):
            return True
        if verdict == "fixed" or changes.compared > _MOST_LOOKED_AT_TWICE:
            return False
        if verdict == "regressed":
            return 0 < changes.broken == changes.broken_by_luck and self._has_same_instructions()
        may_hide = is_shift(0, changes.worse) and changes.most_steps_changed_and_wrong > tolerance + _SLACK
        return may_hide or bool(self.sums and is_shift(changes.worse, changes.better))

    def luck(self, scored: ScoredBlock, name: str, yardstick: Yardstick, tolerance: int) -> Luck | None:
        """For the output that the reference calls `name`. None where the outputs must speak alone."""
        is_few = self._has_few_sums and yardstick.want.size < FEW
        if is_few and _fewest_bits(self.after, self.chip) < _fewest_bits(self.before, self.chip):
            return Luck(narrows=True)
        old, new = (self._exact_values(own, scored, name, yardstick) for own in (self.before, self.after))
        if old is None or new is None:
            return None
        gap = yardstick.steps_of(new.rounded) - yardstick.steps_of(old.rounded)
        output, departs = scored.output(name), gap > tolerance + _SLACK
        if yardstick.differ(old.real, new.real, _ROUNDED_CONSTANT):
            luck = Luck(sharing=0, redefined=np.flatnonzero(abs(gap) > tolerance + _SLACK))
        else:
            luck = Luck(
                sharing=self._sharing(scored.layout.shapes[name]), reorders=self._has_same_instructions()
            )
        if not self._has_few_sums:
            return luck
        if (gap == 0).all():
            if not self._rounds_alike():
                return Luck(sharing=0)
            errors = np.max([yardstick.steps_of(side.values) for side in output.sides[1::2]], axis=0)
            return luck._replace(reach=self._reach(scored, name, yardstick, errors))
        if departs.any() and (is_few or np.mean(gap != 0) < _RARE):
            # A bit trick may mean little in real arithmetic. Then the output is nowhere near that meaning.
            noise = yardstick.steps_of(output.sides[1].values, new.rounded) * departs
            reach = self._reach(scored, name, yardstick, noise)
            return luck._replace(departed=int(np.sum(departs & (noise <= 2 * reach))))
        return luck

    def _sharing(self, shape: Shape) -> int | None:
        fewest, size = min(self.sums, default=0), math.prod(shape)
        loops_over_rows = fewest == 1 and 1 < math.prod(shape[:-1]) <= self.sums.count(1)
        return None if loops_over_rows or not 0 < fewest <= size else size // fewest

    def _has_same_instructions(self) -> bool:
        old, new = (
            Counter((instr.op, instr.format) for instr in inlined(own, self.chip).steps.values())
            for own in (self.before, self.after)
        )
        return old == new and self._rounds_alike()

    def _rounds_alike(self) -> bool:
        before, after = (inlined(own, self.chip) for own in (self.before, self.after))
        has_no_new_way = _precisions(after, self.chip) <= _precisions(before, self.chip)
        return has_no_new_way and _narrowed_elements(after) == _narrowed_elements(before)

    def _exact_values(
        self, program: Program, scored: ScoredBlock, name: str, yardstick: Yardstick
    ) -> _Values | None:
        """None where padding lays them out in another way than the reference's."""
        if program is scored.layout.reference:
            return _Values(yardstick.exact, yardstick.want)
        names = paired_names(list(program.outputs), list(scored.exact))
        (own,) = (own for own in names if names[own] == name)
        fitted = scored.layout.fitted(program, scored.block)
        if math.prod(fitted.output(own).shape) != yardstick.want.size:
            return None
        enclosure = Enclosure.of(real_form(fitted, scored.block.operands).pruned(own))
        if not self._has_few_sums:
            # Bare bounds are never tightened. Among many outputs, the hard ones are not worth the time.
            enclosure = Enclosure((enclosure.lo, enclosure.hi))
        values, undecided = round_enclosure(enclosure, fitted.output(own).format)
        real = np.where(undecided, yardstick.exact, enclosure.middles())
        return _Values(real, np.where(undecided, yardstick.want, values))

    def _reach(self, scored: ScoredBlock, name: str, yardstick: Yardstick, errors: Array) -> Array:
        """Each output's most steps over the shuffles, which end once they excuse these `errors`.

        Some order or other puts any output one step off.
        """
        program, reach = inlined(self.before, self.chip), np.ones(yardstick.want.size, np.int64)
        for seed in range(_SHUFFLES):
            if (errors <= 2 * reach).all():
                break
            scored.checkpoint()
            side = Side(_with_terms_shuffled(program, seed), self.chip)
            (shuffled,) = ScoredBlock(scored.layout, scored.block, [side]).output(name).sides
            reach = np.maximum(reach, yardstick.steps_of(shuffled.values))
        return reach
