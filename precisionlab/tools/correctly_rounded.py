"""`pl.correctly_rounded`: the exact result, rounded once."""

import math
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.core.interrupts import interruptible
from precisionlab.core.memory import require_memory
from precisionlab.formats.format import FP32, FP64, Format, FormatLike, get_format
from precisionlab.frontends.golden import Golden, result_format
from precisionlab.program.kernel import SOLE_OUTPUT, Kernel, packed
from precisionlab.reference.rounded import correctly_rounded_array
from precisionlab.run.job import Job
from precisionlab.run.layouts import Stream


@interruptible
def correctly_rounded(reference: Any, /, *inputs: Any, dtype: FormatLike = None) -> Any:
    """The exact value of a reference on these arrays, rounded once to nearest, ties to even.

    reference: a function's name, a Kernel, a golden, or a callable on mpmath numbers.
    dtype: the format to round to; by default that of the reference's own output.
    """
    target = None if dtype is None else get_format(dtype)
    has_arrays = any(hasattr(operand, "shape") and not isinstance(operand, float) for operand in inputs)
    job = Job(inputs=inputs, dtype=None if has_arrays else target, reference=reference)
    formats, container = _output_formats(job)
    if FP64 in ([target] if target else formats.values()):
        raise LabError("results are rounded to fp32 or narrower; name the format with dtype=")
    formats = dict.fromkeys(formats, target) if target else formats
    shapes = job.layout.shapes
    require_memory(
        sum(math.prod(shapes[name]) * formats[name].dtype.itemsize for name in shapes), "the result"
    )
    arrays = {name: np.empty(shape, formats[name].dtype) for name, shape in shapes.items()}
    for block in job.layout.blocks(0, job.layout.size):
        for name, exact in job.layout.exact(block).items():
            values = correctly_rounded_array(exact.compute(), formats[name], block.start)
            arrays[name].reshape(-1)[block.start : block.start + values.size] = values
    return packed(arrays, container)


def _output_formats(job: Job) -> tuple[dict[str, Format], type | None]:
    if isinstance(job.reference, Kernel):
        program, container = job.traced(job.reference)
        return {name: program.output(name).format for name in program.outputs}, container
    if isinstance(job.reference, Golden):
        names = list(job.layout.shapes)
        container = tuple if names[0].startswith(SOLE_OUTPUT) else dict
        return dict.fromkeys(names, result_format(job.operands)), container
    return {SOLE_OUTPUT: job.layout.formats[0] if isinstance(job.layout, Stream) else FP32}, None
