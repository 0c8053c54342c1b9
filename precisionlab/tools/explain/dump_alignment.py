"""Lining a dump up with the kernel that should have made it."""

import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from precisionlab.catalog.references import REFERENCES
from precisionlab.catalog.registry import CATALOGUE, op
from precisionlab.chip.chip import Chip
from precisionlab.chip.inlining import inlined
from precisionlab.core.errors import LabError, ShapeError, Unsupported
from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import BF16, FP32, FP64, Array, dtype_name, format_of
from precisionlab.program.kernel import Kernel, outputs_by_name
from precisionlab.program.machine import Machine
from precisionlab.program.marks import Marked, padding_of
from precisionlab.program.program import Program
from precisionlab.program.value import Value
from precisionlab.run.job import Job
from precisionlab.run.layouts import Block, Stream, lines_up
from precisionlab.run.scored import ScoredBlock, ScoredOutput, Side, paired_names
from precisionlab.run.subjects import Recorded
from precisionlab.tools.explain.hypotheses import Hypotheses

_WIDENED = "it is taken to run in fp32, between two casts"


def as_kernel(subject: Any) -> Kernel:
    name = subject.strip().lower() if isinstance(subject, str) else ""
    if isinstance(subject, Kernel) or (name and (name in CATALOGUE or name not in REFERENCES)):
        return op(name) if name else subject
    raise LabError(
        f"{subject if name else 'a plain callable'} has no instructions to replay. Write what the device ran "
        "as a @pl.kernel; or, to score the dump without looking for causes, use pl.measure"
    )


class Alignment:
    """A kernel on its inputs, and the chip that runs it."""

    def __init__(self, kernel: Kernel, inputs: Any, dtype: Any, chip: Any, reference: Any) -> None:
        job_of = functools.partial(Job, inputs=inputs, dtype=dtype, chip=chip, reference=reference)
        self.notes: list[str] = []
        try:
            job = job_of(kernel)
        except Unsupported as lack:  # a library function refuses bf16 as it is traced
            job = job_of(kernel := _through_fp32(kernel))
            self._note(lack, _WIDENED)
        self.job, self.kernel, self.layout, self.chip = job, kernel, job.layout, job.chip
        try:
            self.hypotheses = Hypotheses(self.program(self.chip), self.chip)
        except Unsupported as lack:
            self._choose_nearest_that_runs(lack)
            self.hypotheses = Hypotheses(self.program(self.chip), self.chip)
        program = self.hypotheses.program
        self._exact_names = paired_names(list(program.outputs), list(self.layout.shapes))
        self.formats = {name: program.output(name).format for name in program.outputs}
        self.shapes = {name: self.layout.shapes[exact] for name, exact in self._exact_names.items()}
        """Of each whole output, without padding."""

    @functools.cached_property
    def evidence(self) -> str:
        """A calibration may cover the inputs, so it takes a run to tell."""
        side = Side(self.hypotheses.program, self.chip)
        return self.job.scored(next(self.layout.blocks(0, self.layout.size)), side).evaluations[0].evidence

    def program(self, chip: Chip) -> Program:
        """With the steps inside its library functions, each of which may use its own bound."""
        program = self.job.program(self.kernel, chip)
        chip.entries_of(program)
        return inlined(program, chip)

    def _choose_nearest_that_runs(self, lack: Unsupported) -> None:
        """Dumps in bf16 come from kernels that widen, and no chip takes fp64: a host made those."""
        formats = {
            format_of(operand)
            for operand in self.layout.sample(1024).operands
            if isinstance(operand, np.ndarray)
        }
        if FP64 in formats:
            self.chip, taken = Chip("ieee"), "it is replayed on ieee"
        elif BF16 in formats:
            self.kernel = _through_fp32(self.kernel, self.job.program(self.kernel))
            taken = _WIDENED
        else:
            raise lack
        self._note(lack, taken)

    def _note(self, lack: Unsupported, taken: str) -> None:
        self.notes.append(f"{str(lack).partition(';')[0]}, so {taken}.")

    def fitted(self, name: str, array: Array, role: str, *, wider: bool = False) -> Array:
        """A dump of an output, checked, and without the padding that the kernel declares."""
        format, shape = self.formats[name], self.shapes[name]
        widened = wider and format.is_float and array.dtype.kind == "f" and array.itemsize > format.width // 8
        if array.dtype != format.dtype and not widened:
            raise LabError(
                f"the {role} is {dtype_name(array)}, but {self.kernel.name} gives {format} on these inputs"
            )
        if array.size > math.prod(shape) and not isinstance(self.layout, Stream) and self.layout.size == 1:
            array = self._unpadded(name, array)
        if not lines_up(array.shape, shape):
            raise ShapeError(
                f"the {role} has shape {array.shape} ({array.size:,} elements), but {self.kernel.name} "
                f"gives {shape} ({math.prod(shape):,}) on these inputs"
            )
        if not array.size:
            raise LabError(f"the {role} is empty, so there is nothing to check")
        return array

    def _unpadded(self, name: str, array: Array) -> Array:
        program = self.hypotheses.program
        if array.size != math.prod(shape := program.output(name).shape):
            return array
        marked = Marked(array.reshape(shape), padding_of(program).get(name))
        return self.layout.output(Block(0, 1, self.job.operands), marked, self.shapes[name]).values

    def exact_shape(self, name: str, block: Block) -> Shape:
        return self.layout.exact(block)[self._exact_names[name]].shape

    def sides(self, name: str, dumps: Sequence[Array | None]) -> list[Side]:
        """The dumps that are given, and last the kernel itself, where it may leave outputs unwritten."""
        given = [
            Side(Recorded({self._exact_names[name]: dump}), self.chip) for dump in dumps if dump is not None
        ]
        marks = any(instr.kind == "mark" for instr in self.hypotheses.program.instructions)
        return given + [Side(self.hypotheses.program, self.chip)] * marks

    def output(self, name: str, scored: ScoredBlock) -> ScoredOutput:
        return scored.output(self._exact_names[name])

    def spread_blocks(self, most: int) -> Iterator[Block]:
        """Up to `most` blocks, evenly spaced: all of them if there are no more."""
        tasks = list(self.layout.tasks())
        for start, stop in tasks[:: -(-len(tasks) // most)]:
            blocks = self.layout.blocks(start, stop)
            yield from (block for _, block in zip(range(max(most // len(tasks), 1)), blocks, strict=False))


def _through_fp32(kernel: Kernel, program: Program | None = None) -> Kernel:
    """The kernel with its bf16 inputs widened, and its outputs cast back to their formats in `program`.

    Without one, those in fp32 go back to bf16.
    """

    def widened(m: Machine, *inputs: Any, **options: Any) -> Any:
        narrow = [isinstance(x, Value) and x.format is BF16 for x in inputs]
        wide = [m.cast(x, FP32) if is_narrow else x for x, is_narrow in zip(inputs, narrow, strict=True)]
        outputs = outputs_by_name(kernel.function(m, *wide, **options), kernel.name)
        if program is None:
            formats = [BF16 if x.format is FP32 and any(narrow) else x.format for x in outputs.values()]
        else:
            formats = [program.output(name).format for name in program.outputs]
        return {name: m.cast(outputs[name], format) for name, format in zip(outputs, formats, strict=True)}

    wrapped = kernel.bind()
    wrapped.function = widened
    return wrapped
