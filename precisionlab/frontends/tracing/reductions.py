"""Sums, extremes, softmax and matrix products, for both libraries."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from precisionlab.chip.library.softmax import LONGEST_OPERATOR_ROW
from precisionlab.formats.format import BOOL, FP32, INT8, INT64
from precisionlab.frontends.tracing.elementwise import constant, divide, square_root
from precisionlab.frontends.tracing.trace import Content, Trace, is_float, known
from precisionlab.program.value import Value

_MOST_COUNTED = 1 << 24
"""fp32 holds every whole number up to this."""


def _mean(trace: Trace, rows: Value) -> Any:
    return divide(trace, trace.m.reduce_sum(rows), constant(trace, rows.shape[-1]))


def _variance(trace: Trace, rows: Value, correction: float = 0) -> Any:
    deviations = rows - _mean(trace, rows)[..., None]
    count = max(rows.shape[-1] - correction, 0)
    return divide(trace, trace.m.reduce_sum(deviations * deviations), constant(trace, count))


def _product(trace: Trace, rows: Value) -> Any:
    length = 1 << (max(rows.shape[-1], 1) - 1).bit_length()
    rows = trace.m.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, length - rows.shape[-1])], 1)
    while length := length // 2:
        rows = rows[..., :length] * rows[..., length:]
    return rows[..., 0]


def _first_place(extreme: str) -> Callable[..., Any]:
    def compute(trace: Trace, rows: Value) -> Any:
        m = trace.m
        is_it = (rows == getattr(m, extreme)(rows, keepdims=True)) | (rows != rows)
        format = FP32 if rows.shape[-1] <= _MOST_COUNTED else INT64
        return m.reduce_min(m.select(is_it, m.const(np.arange(rows.shape[-1]), format), rows.shape[-1]))

    return compute


def _of_masks(extreme: str, if_empty: bool) -> Callable[..., Any]:
    def compute(trace: Trace, rows: Value) -> Any:
        numbers = trace.converted(trace.converted(rows, BOOL), FP32)
        return (
            getattr(trace.m, extreme)(trace.m.pad(numbers, [(0, 0)] * (rows.ndim - 1) + [(0, 1)], if_empty))
            > 0
        )

    return compute


REDUCTIONS: dict[str, Callable[..., Any]] = {
    "sum": lambda trace, rows: trace.m.reduce_sum(rows),
    "mean": _mean,
    "prod": _product,
    "var": _variance,
    "std": lambda trace, rows, **options: square_root(trace, _variance(trace, rows, **options)),
    "max": lambda trace, rows: trace.m.reduce_max(rows),
    "min": lambda trace, rows: trace.m.reduce_min(rows),
    "argmax": _first_place("reduce_max"),
    "argmin": _first_place("reduce_min"),
    "any": _of_masks("reduce_max", False),
    "all": _of_masks("reduce_min", True),
}
"""Each takes the last axis away."""
_IN_OWN_TYPE = ("max", "min", "argmax", "argmin", "any", "all")


def reduce(
    trace: Trace, name: str, x: Content, axis: Any, keepdims: bool, dtype: Any, **options: Any
) -> Content:
    """Over one axis, several, or with None all."""
    if dtype == np.bool_:
        name = {"sum": "any", "prod": "all"}.get(name, name)
    format = trace.working_format(x.dtype if name in _IN_OWN_TYPE else dtype)
    if x.dtype == np.bool_ and (x.size <= _MOST_COUNTED or format is BOOL):
        format = FP32
    whole = trace.whole(x, format)
    axes = trace.m.axes_of(whole, axis) if x.shape else []
    others = [own for own in range(whole.ndim) if own not in axes]
    if axes != [whole.ndim - 1]:
        length = math.prod(x.shape[own] for own in axes)
        whole = whole.transpose(others + axes).reshape((*(x.shape[own] for own in others), length))
    result = REDUCTIONS[name](trace, whole, **options)
    if keepdims:
        result = result.reshape([1 if own in axes else length for own, length in enumerate(x.shape)])
    return trace.result(result, dtype)


def running_sum(trace: Trace, x: Content, axis: int | None, dtype: Any) -> Content:
    if not is_float(dtype) and x.dtype != np.bool_:
        x = trace.cast(x, dtype)
    if not is_float(dtype) and trace.on_chip and x.dtype != np.bool_:
        if not trace.readable(x):
            trace.refuse("it takes running sums of integers, which the emulated chips cannot")
        # Offsets from lengths, as a rule. Nothing in them rounds.
        return known(np.cumsum(trace.read(x), axis, dtype))
    return _wrapped(trace, trace.m.cumsum(trace.whole(x, FP32), axis=axis), dtype)


def _wrapped(trace: Trace, total: Value, dtype: Any) -> Content:
    """Integers wrap, and a conversion from a float would clamp them."""
    return trace.result(total if is_float(dtype) or trace.on_chip else total.astype(INT64), dtype)


def scanned(rows: Any, combine: Callable[[Any, Any], Any], join: Callable[..., Any]) -> Any:
    """Running results along the last axis of either library's array. Each pass doubles their reach."""
    reach = 1
    while reach < rows.shape[-1]:
        rows = join([rows[..., :reach], combine(rows[..., :-reach], rows[..., reach:])], -1)
        reach *= 2
    return rows


def softmax(trace: Trace, x: Content, axis: int, dtype: Any) -> Content:
    whole = trace.whole(x, FP32) if x.shape else trace.whole(x, FP32)[None]
    is_last = trace.m.axes_of(whole, axis) == [whole.ndim - 1]
    rows = whole if is_last else whole.swapaxes(axis, -1)
    weights = trace.m.softmax(
        rows, variant="operator" if rows.shape[-1] <= LONGEST_OPERATOR_ROW else "library"
    )
    weights = weights if is_last else weights.swapaxes(axis, -1)
    return trace.result(weights if x.shape else weights[0], dtype)


def matmul(trace: Trace, a: Content, b: Content, dtype: Any, addend: Content | None = None) -> Content:
    """On the matrix unit, which adds in fp32. A vector is a matrix of one row or column."""
    format = trace.format(dtype)
    if not format.is_float and trace.on_chip and format is not INT8:
        trace.refuse(f"it multiplies matrices of {format}, which the emulated chips cannot")
    left, right = (trace.whole(x, format if format.is_float or trace.on_chip else FP32) for x in (a, b))
    if addend is None or not format.is_float:
        product = left @ right
        product = product if addend is None else product + trace.value(addend, product.format)
    else:
        product = trace.m.matmul(left, right, trace.value(addend, FP32))
    return _wrapped(trace, product, dtype)
