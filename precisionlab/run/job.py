"""Subjects, their inputs and their reference, checked and traced once."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from precisionlab.chip.chip import Chip, as_chip
from precisionlab.chip.inlining import inlined
from precisionlab.chip.profile import Entry
from precisionlab.core.errors import LabError, OperandError, ShapeError
from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import FormatLike, dtype_name, format_of
from precisionlab.formats.host import require_ieee_host
from precisionlab.frontends.golden import Golden
from precisionlab.inputs.sets import InputSet
from precisionlab.program.evidence import weakest
from precisionlab.program.kernel import Kernel, Traced
from precisionlab.program.moves import common_shape
from precisionlab.program.program import Program
from precisionlab.run import references, subjects
from precisionlab.run.goldens import GoldenValues
from precisionlab.run.layouts import Block, Shaped, Stream, streams
from precisionlab.run.operands import as_input_set, generated_formats, given_operands
from precisionlab.run.scored import ScoredBlock, Side
from precisionlab.run.subjects import Recorded, Subject, label_of
from precisionlab.run.summaries import Partial
from precisionlab.scoring.result import Result, Setup

_FEW = 128


class Job:
    """Subjects that share their inputs and one reference: by default the last kernel's own.

    A callable is called once on given arrays, unless `any_inputs` says that a tool will choose others.
    With `whole`, shaped arrays are never split along a batch axis.
    """

    def __init__(
        self,
        *given: Any,
        inputs: Any,
        dtype: FormatLike = None,
        chip: Any = None,
        reference: Any = None,
        any_inputs: bool = False,
        whole: bool = False,
    ) -> None:
        require_ieee_host()
        self.subjects = [subjects.as_subject(subject) for subject in given]
        self.chip = as_chip(chip)
        self._traced: list[tuple[Kernel, Traced]] = []
        self.output_order: dict[str, None] = {}
        """The names of a kernel's outputs, with those that the reference leaves out."""
        kernels = [subject for subject in self.subjects if isinstance(subject, Kernel)]
        if kernels and isinstance(reference, Kernel | Golden) and all(reference is not k for k in kernels):
            reference = reference.bind(**kernels[-1].options_for(reference))
        if kernels and isinstance(inputs, tuple):
            inputs = tuple(kernels[0].flat_inputs(inputs))
        self.reference = references.find_reference(reference, kernels[-1] if kernels else None)
        if isinstance(self.reference, Kernel):
            kernels.append(self.reference)
        self.input_set = as_input_set(inputs)
        self.operands = (
            () if self.input_set else given_operands(inputs, dtype, kernels[0] if kernels else None)
        )
        """The user's arrays, where the inputs are not generated."""
        self._traced_on: Sequence[Any] = self.operands
        self._golden: GoldenValues | None = None
        self.layout = (
            self._generate(self.input_set, dtype, kernels) if self.input_set else self._cut(kernels, whole)
        )
        if self.input_set is None and not any_inputs:
            self._call_once(inputs if isinstance(inputs, tuple | list) else (inputs,))

    def traced(self, kernel: Kernel, chip: Chip | None = None) -> Traced:
        """The kernel on the whole inputs' shapes. It is traced again only for a chip that it tells apart."""
        chip = chip or self.chip
        for known, traced in self._traced:
            if known is kernel and traced.program.holds_on(chip):
                return traced
        self._traced.append((kernel, traced := self.trace(kernel, chip)))
        return traced

    def trace(self, kernel: Kernel, chip: Chip) -> Traced:
        runs_on_chip = kernel is not self.reference or any(kernel is subject for subject in self.subjects)
        try:
            traced = kernel.trace(
                chip if runs_on_chip else None,
                self._traced_on,
                cores=chip.cores,
                generated=self.input_set is not None,
            )
        except OperandError as error:
            if runs_on_chip or not str(error).startswith(f"{kernel.name}("):
                raise
            raise type(error)(f"the reference {error}") from None
        self.output_order |= dict.fromkeys(traced.program.outputs if runs_on_chip else ())
        if self._golden:
            return traced._replace(program=_scored_part(traced.program, self._golden.names))
        if kernel is self.reference or not isinstance(self.reference, Kernel):
            return traced
        return traced._replace(program=_scored_part(traced.program, self.program(self.reference).outputs))

    def program(self, kernel: Kernel, chip: Chip | None = None) -> Program:
        return self.traced(kernel, chip).program

    def _exact(self) -> Any:
        if not isinstance(self.reference, Kernel):
            return self._golden or self.reference
        program = self.program(self.reference)
        if "is_chip" in program.guards:
            program = self.reference.trace(None, self._traced_on, cores=self.chip.cores).program
        if program.needs_reference:
            raise LabError(
                f"{self.reference.name} has no exact value of its own ({program.needs_reference}): "
                "give it a reference="
            )
        return program

    def _generate(self, inputs: InputSet, dtype: FormatLike, kernels: list[Kernel]) -> Stream | Shaped:
        counts = map(subjects.operand_count, [*kernels, *self.subjects, self.reference])
        formats = generated_formats(dtype, next(filter(None, counts), None))
        shape = (inputs.size(formats),)
        self._traced_on = [np.broadcast_to(np.zeros((), format.dtype), shape) for format in formats]
        if isinstance(self.reference, Golden):
            few = inputs.block(0, min(*shape, _FEW), formats)
            self._golden = GoldenValues(self.reference, few, generated=True)
            if not self._golden.is_elementwise(few, few[0].shape):
                raise LabError(
                    f"{label_of(self.reference)} cannot take flat generated inputs (it is not elementwise); "
                    "give inputs= a tuple of shaped arrays"
                )
        for kernel in kernels:
            try:
                if any(map(kernel.is_static, range(len(formats)))) or not streams(
                    self.program(kernel), shape
                ):
                    raise ShapeError("it reduces or moves data")
            except (ShapeError, IndexError) as cause:
                raise LabError(
                    f"{kernel.name} cannot take flat generated inputs ({cause}); "
                    "give inputs= a tuple of shaped arrays"
                ) from None
        return Stream(inputs, shape, formats, self._exact())

    def _cut(self, kernels: list[Kernel], whole: bool) -> Stream | Shaped:
        if isinstance(self.reference, Golden):
            self._golden = GoldenValues(self.reference, self.operands)
        operands, programs = self.operands, [self.program(kernel) for kernel in kernels]
        static = any(kernel.is_static(place) for kernel in kernels for place in range(len(operands)))
        arrays = operands and not static and all(isinstance(operand, np.ndarray) for operand in operands)
        if arrays and all(program.is_elementwise for program in programs):
            shape = _broadcast([operand.shape for operand in operands], must=not (programs or self._golden))
            if (
                shape is not None
                and all(streams(program, shape) for program in programs)
                and (not self._golden or self._golden.is_elementwise(operands, shape))
            ):
                return Stream(operands, shape, tuple(map(format_of, operands)), self._exact())
        if self._golden:
            return Shaped(operands, None, self._golden.program(), programs)
        if not isinstance(self.reference, Kernel):
            raise LabError(
                "a reference on mpmath numbers serves only elementwise subjects; write it as a kernel. For "
                "a torch or NumPy function, use pl.from_torch, pl.from_numpy or pl.golden (--reference-as)"
            )
        axes = {getattr(subject, "batch_axis", None) for subject in self.subjects}
        return Shaped(operands, axes.pop() if len(axes) == 1 and not whole else None, self._exact(), programs)

    def _call_once(self, originals: Sequence[Any]) -> None:
        """Callables see given arrays whole, and torch tensors as tensors."""
        pairs = zip(originals, self.operands, strict=True)
        operands = [original if hasattr(original, "clone") else array for original, array in pairs]
        self.subjects = [
            subject if isinstance(subject, Kernel | Recorded) else subjects.call(subject, operands)
            for subject in self.subjects
        ]

    def kernel(self, tool: str) -> Kernel:
        """The first subject, for a tool that needs its instructions."""
        if not isinstance(subject := self.subjects[0], Kernel):
            raise LabError(
                f"{tool} looks at a kernel's instructions, and {label_of(subject)} is a plain callable; "
                "write it on the machine's instructions, under @pl.kernel"
            )
        return subject

    def side(self, subject: Subject | None = None, chip: Chip | None = None) -> Side:
        """By default the first subject, on the job's chip."""
        subject, chip = subject or self.subjects[0], chip or self.chip
        return Side(self.program(subject, chip) if isinstance(subject, Kernel) else subject, chip)

    def scored(self, block: Block, *sides: Side) -> ScoredBlock:
        """One block, for a tool that chooses its own. By default with the first subject as its one side."""
        return ScoredBlock(self.layout, block, sides or [self.side()])

    def is_own_reference(self, subject: Subject) -> bool:
        return isinstance(subject, Kernel) and subject.function is getattr(self.reference, "function", None)

    def _sole_instruction(self, program: Program) -> Entry | None:
        """Only then is a documented bound one on the whole kernel. Rounding a constant adds an error."""
        steps = list(program.steps.values())
        is_sole = len(steps) == 1 and all(instr.kind != "constant" for instr in program.instructions)
        return self.chip.describe(steps[0]) if is_sole else None

    def _notes(self, program: Program | None) -> tuple[str, ...]:
        """A golden's own say where its meaning differs from what its author may expect."""
        notes = self._golden.notes if self._golden else ()
        if isinstance(self.reference, Kernel) and self.reference.is_golden:
            notes = getattr(self.layout.reference, "notes", ())
        return tuple(dict.fromkeys([*(program.notes if program else ()), *notes]))

    def results(
        self, total: Partial, subject: Subject | None = None, ran: Side | None = None
    ) -> dict[str, Result]:
        """The Result of each output, from all tasks' partials. Give `ran` if a tool rewrote the subject."""
        subject = subject or self.subjects[0]
        arrays = [operand for operand in self.operands if isinstance(operand, np.ndarray)]
        given = ", ".join(f"{dtype_name(array)}{list(array.shape)}" for array in arrays)
        source = (ran or self.side(subject)).source
        program = inlined(source, self.chip) if isinstance(source, Program) else None
        sole = self._sole_instruction(program) if program else None
        formats = self.layout.formats if isinstance(self.layout, Stream) else ()
        return {
            name: Result(
                summary,
                Setup(
                    subject=label_of(subject),
                    output=name,
                    dtype=total.formats[name],
                    chip=repr(self.chip) if isinstance(subject, Kernel) else "",
                    reference=label_of(self.reference),
                    certified=isinstance(self.reference, Kernel),
                    inputs=str(self.input_set or given),
                    elementwise=isinstance(self.layout, Stream),
                    evidence=weakest(total.evidence),
                    usage=tuple(sorted(total.usage)),
                    notes=self._notes(program),
                    own_reference=self.is_own_reference(subject),
                    operand_dtypes=[format.name for format in formats],
                    bound_steps=sole.bound_steps if sole else None,
                    flushes=sole.flushes if sole else False,
                ),
            )
            for name, summary in total.summaries.items()
        }


def _scored_part(program: Program, names: Collection[str]) -> Program:
    """A reference that names only some of the outputs judges only those."""
    if not set(names) < program.outputs.keys():
        return program
    others = ", ".join(name for name in program.outputs if name not in names)
    note = f"Not scored, as the reference does not give them: {others}."
    return dataclasses.replace(program.pruned(*names), notes=(*program.notes, note))


def _broadcast(shapes: list[Shape], *, must: bool) -> Shape | None:
    """A kernel's inputs need not broadcast, where they go to different outputs."""
    try:
        return common_shape("inputs", shapes)
    except ShapeError:
        if must:
            raise
        return None
