"""Telling luck from a fault where a kernel takes so few sums that its errors are too small a sample."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.chip.inlining import inlined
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
from precisionlab.tools.verify.verdict import (
    FEW,
    FEW_FOR_RARE_FAULTS,
    SIGNIFICANCE,
    Changes,
    judge,
    sign_test,
)
from precisionlab.tools.verify.yardstick import Luck, Yardstick

_SHUFFLES = 32
_RARE = 0.05
_SUMS = ("reduce_sum", "whole_reduce_sum", "block_reduce_sum", "atomic_add", "matmul")


def may_be_luck(changes: Changes) -> bool:
    """Whether the verdict is worth the many runs that a second look takes."""
    if not changes.changed or changes.became_fatal:
        return False
    verdict = judge(changes, elementwise=False)[0]
    by_rows_alone = verdict == "equivalent" and sign_test(changes.better, changes.worse) < SIGNIFICANCE
    return changes.compared < FEW_FOR_RARE_FAULTS or verdict == "regressed" or by_rows_alone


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


class FewSums(NamedTuple):
    """Two sides, of which the first takes a sum with few results."""

    before: Program
    after: Program
    chip: Chip
    fewest_results: int

    @classmethod
    def of(cls, job: Job) -> "FewSums | None":
        if not all(isinstance(side, Kernel) for side in job.subjects):
            return None
        before, after = (job.program(side) for side in job.subjects if isinstance(side, Kernel))
        sums = (instr for instr in inlined(before, job.chip).steps.values() if instr.op in _SUMS)
        fewest = min((math.prod(instr.shape) for instr in sums), default=FEW)
        is_exact = not (before.needs_reference or after.needs_reference)
        return cls(before, after, job.chip, fewest) if fewest < FEW and is_exact else None

    def luck(self, scored: ScoredBlock, name: str, yardstick: Yardstick, tolerance: int) -> Luck | None:
        """For the output that the reference calls `name`. None where the outputs must speak alone."""
        is_few = yardstick.want.size < FEW
        if is_few and _fewest_bits(self.after, self.chip) < _fewest_bits(self.before, self.chip):
            return Luck(narrows=True)
        old, new = (self._exact_values(own, scored, name, yardstick) for own in (self.before, self.after))
        if old is None or new is None:
            return None
        gap = yardstick.steps_of(new) - yardstick.steps_of(old)
        output = scored.output(name)
        if (gap == 0).all():
            if not self._rounds_alike():
                return Luck(rows="apart")
            is_one_row = len(output.shape) == 1 and output.shape[0] > self.fewest_results
            errors = np.max([yardstick.steps_of(side.values) for side in output.sides[1::2]], axis=0)
            return Luck(self._reach(scored, name, yardstick, errors), "one" if is_one_row else None)
        # A constant that is written with fewer digits moves many values by a step, and tiny ones by more.
        departs = gap > tolerance + 2
        if departs.any() and (is_few or np.mean(gap != 0) < _RARE):
            # A bit trick may mean little in real arithmetic. Then the output is nowhere near that meaning.
            noise = yardstick.steps_of(output.sides[1].values, new) * departs
            reach = self._reach(scored, name, yardstick, noise)
            return Luck(departed=int(np.sum(departs & (noise <= 2 * reach))))
        return None

    def _rounds_alike(self) -> bool:
        before, after = (inlined(own, self.chip) for own in (self.before, self.after))
        has_no_new_way = _precisions(after, self.chip) <= _precisions(before, self.chip)
        return has_no_new_way and _narrowed_elements(after) == _narrowed_elements(before)

    def _exact_values(
        self, program: Program, scored: ScoredBlock, name: str, yardstick: Yardstick
    ) -> Array | None:
        """Rounded once. None where padding lays them out in another way than the reference's."""
        if program is scored.layout.reference:
            return yardstick.want
        names = paired_names(list(program.outputs), list(scored.exact))
        (own,) = (own for own in names if names[own] == name)
        fitted = scored.layout.fitted(program, scored.block)
        if math.prod(fitted.output(own).shape) != yardstick.want.size:
            return None
        enclosure = Enclosure.of(real_form(fitted, scored.block.operands).pruned(own))
        values, undecided = round_enclosure(enclosure, fitted.output(own).format)
        return np.where(undecided, yardstick.want, values)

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
