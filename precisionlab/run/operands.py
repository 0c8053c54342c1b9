"""Making sense of `inputs=` and `dtype=`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError, OperandError
from precisionlab.formats.arrays import as_array
from precisionlab.formats.bits import rounded_to
from precisionlab.formats.format import FP32, FP64, FormatLike, format_of, get_format
from precisionlab.inputs.sets import Formats, InputSet, PerOperand
from precisionlab.program.kernel import Kernel
from precisionlab.program.value import is_number


def as_input_set(inputs: Any) -> InputSet | None:
    """The generated set that `inputs` stands for; None where it holds arrays."""
    if isinstance(inputs, tuple | list) and any(isinstance(part, InputSet) for part in inputs):
        return inputs[0] if len(inputs) == 1 else PerOperand(tuple(inputs))
    return inputs if isinstance(inputs, InputSet) else None


def generated_formats(dtype: FormatLike, count: int | None) -> Formats:
    """One format for all `count` operands, or a sequence with one for each."""
    if dtype is None:
        raise LabError("generated inputs need dtype=, such as 'fp32'")
    if isinstance(dtype, tuple | list):
        return tuple(map(get_format, dtype))
    return (get_format(dtype),) * (count or 1)


def given_operands(inputs: Any, dtype: FormatLike, kernel: Any) -> tuple[Any, ...]:
    """The user's operands as arrays, but for those that the kernel takes as they are.

    Python numbers and lists are rounded to `dtype`, or else to the format of the first array.
    """
    if inputs is None or callable(inputs):
        raise LabError("inputs= takes a tuple of arrays, or a set such as pl.inputs.random_bits(10**6)")
    given: Sequence[Any] = inputs if isinstance(inputs, tuple | list) else (inputs,)
    static = [isinstance(kernel, Kernel) and kernel.is_static(place) for place in range(len(given))]
    arrays = {
        place: as_array(data)
        for place, data in enumerate(given)
        if not (static[place] or data is None or is_number(data) or isinstance(data, list))
    }
    formats = [format_of(array) for array in arrays.values()]
    wanted = None if dtype is None or isinstance(dtype, tuple | list) else get_format(dtype)
    if wanted is not None and formats and wanted not in formats:
        raise OperandError(
            f"dtype is {wanted} but the inputs are {formats[0]}; cast them, or leave dtype out"
        )
    literal = wanted or next((format for format in formats if format.is_float and format is not FP64), FP32)
    for place, data in enumerate(given):
        if place not in arrays and not static[place] and data is not None:
            arrays[place] = rounded_to(data if is_number(data) else np.array(data, np.float64), literal)
    return tuple(arrays.get(place, data) for place, data in enumerate(given))
