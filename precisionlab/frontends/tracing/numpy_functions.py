"""NumPy's functions on traced arrays. The longer ones are written in the shorter ones."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from precisionlab.frontends.tracing import elementwise, reductions
from precisionlab.frontends.tracing.einsum import einsum
from precisionlab.frontends.tracing.numpy_array import (
    FUNCTIONS,
    IN_PLACE,
    TracedArray,
    as_index,
    as_operand,
    as_traced,
    content_of,
    result_dtype,
    weak_or_traced,
)
from precisionlab.frontends.tracing.storage import joined, rearranged
from precisionlab.frontends.tracing.trace import Trace, is_float, known

_VIEWS = (
    "array_split broadcast_to diagonal dsplit expand_dims flip fliplr flipud hsplit matrix_transpose "
    "moveaxis repeat rollaxis roll rot90 split squeeze swapaxes take take_along_axis tile transpose "
    "unstack vsplit delete"
)
_FILLING_WITH_ZEROS = ("diag", "diagflat", "tril", "triu")
_JOINS = ("hstack", "vstack", "dstack", "column_stack")
_ABOUT_THE_TYPE = ("shape", "ndim", "size", "iscomplexobj", "isrealobj", "result_type", "can_cast")


def _view(function: Callable[..., Any]) -> Callable[..., Any]:
    def handler(trace: Trace, a: Any, *rest: Any, **options: Any) -> Any:
        rest, options = as_index(trace, (rest, options))
        return as_traced(trace, a).moved(lambda places: function(places, *rest, **options))

    return handler


def _view_of_each(function: Callable[..., Any]) -> Callable[..., Any]:
    def handler(trace: Trace, *arrays: Any) -> Any:
        views = tuple(as_traced(trace, x).moved(function) for x in arrays)
        return views if views[1:] else views[0]

    return handler


def _rearranging(trace: Trace, arrays: Any, move: Callable[..., Any]) -> TracedArray:
    parts = [content_of(trace, x) for x in arrays]
    return TracedArray.of(trace, rearranged(trace, parts, np.result_type(*(x.dtype for x in parts)), move))


def _filling(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda trace, a, k=0: _rearranging(trace, [a], lambda places: function(places, k))


def _joining(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda trace, arrays: _rearranging(trace, arrays, lambda *places: function(places))


def _about_the_type(function: Callable[..., Any]) -> Callable[..., Any]:
    def hollow(x: Any) -> Any:
        return np.broadcast_to(np.zeros((), x.dtype), x.shape) if type(x) is TracedArray else x

    return lambda _trace, *arguments, **options: function(*map(hollow, arguments), **options)


def _concatenate(trace: Trace, arrays: Any, axis: int | None = 0, *, dtype: Any = None) -> TracedArray:
    parts = [content_of(trace, np.ravel(x) if axis is None else x) for x in arrays]
    dtype = np.result_type(*(x.dtype for x in parts)) if dtype is None else np.dtype(dtype)
    return TracedArray.of(trace, joined(trace, parts, axis or 0, dtype))


def _pad(
    trace: Trace, array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0
) -> Any:
    x, widths = as_traced(trace, array), as_index(trace, pad_width)
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return x.moved(lambda places: np.pad(places, widths, mode))  # type: ignore[call-overload]
    if mode != "constant":
        trace.refuse(f"np.pad is not covered with mode={mode!r}")
    filler = as_traced(trace, constant_values).astype(x.dtype)
    return _rearranging(trace, [x, filler], lambda places, fill: np.pad(places, widths, constant_values=fill))


def _like(number: float | None) -> Callable[..., Any]:
    def make(
        trace: Trace, a: Any, value: Any, dtype: Any = None, order: Any = "K", *, shape: Any = None
    ) -> Any:
        zeros = known(np.zeros(a.shape if shape is None else shape), a.dtype if dtype is None else dtype)
        array = TracedArray.of(trace, zeros, [a] if shape is None and order != "C" else [])
        array[...] = value
        return array

    if number is None:
        return lambda trace, a, fill_value, *rest, **options: make(trace, a, fill_value, *rest, **options)
    return lambda trace, a, *rest, **options: make(trace, a, number, *rest, **options)


def _selective(trace: Trace, name: str, x: Any, where: Any, initial: Any, **over: Any) -> Any:
    """A reduction with `where=` or `initial=`."""
    if name == "mean":
        total = np.sum(x, where=where, **over)
        return total / np.sum(np.ones_like(x, total.dtype), where=where, **over)
    neutral = {"sum": 0, "prod": 1, "max": initial, "min": initial}.get(name)
    if neutral is None:
        trace.refuse(f"np.{name} is not covered with where=")
    result = getattr(np, name)(x if where is True else np.where(where, x, neutral), **over)
    combine = {"sum": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}[name]
    return result if initial is None else combine(result, initial).astype(result.dtype)


def _skipping_nan(extreme: Callable[..., Any], neutral: float) -> Callable[..., Any]:
    def handler(_trace: Trace, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        if not is_float(a.dtype):
            return extreme(a, axis, keepdims=keepdims)
        found = extreme(np.where(a == a, a, neutral), axis, keepdims=keepdims)
        return np.where(np.any(a == a, axis, keepdims=keepdims), found, math.nan)

    return handler


def _accumulating(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda _trace, a, axis=0: np.swapaxes(
        reductions.scanned(np.swapaxes(a, axis, -1).copy(), ufunc, np.concatenate), axis, -1
    )


def _cumprod(_trace: Trace, a: Any, axis: int | None = None, dtype: Any = None) -> Any:
    a = a.astype(result_dtype(np.cumprod, a, dtype=dtype))
    return np.multiply.accumulate(a.ravel() if axis is None else a, axis=axis or 0)


def _outer(ufunc: np.ufunc) -> Callable[..., Any]:
    return lambda trace, a, b: ufunc(as_traced(trace, a)[(..., *[None] * np.ndim(b))], b)


def _packbits(_trace: Trace, a: Any, axis: int | None = None, bitorder: str = "big") -> Any:
    rows = np.ravel(a != 0) if axis is None else np.swapaxes(a != 0, axis, -1)
    rows = np.pad(rows, [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % 8)])
    weights = 2 ** np.arange(8, dtype=np.float32)[:: 1 if bitorder == "little" else -1]
    packed = np.sum(rows.reshape((*rows.shape[:-1], -1, 8)) * weights, -1).astype(np.uint8)
    return packed if axis is None else np.swapaxes(packed, axis, -1)


def _reduction(name: str) -> Callable[..., Any]:
    def handler(
        trace: Trace,
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        ddof: float = 0,
        where: Any = True,
        initial: Any = None,
    ) -> Any:
        x, typed = as_traced(trace, a), {} if dtype is None else {"dtype": dtype}
        if where is not True or initial is not None:
            return _selective(trace, name, x, where, initial, axis=axis, keepdims=keepdims, **typed)
        options = {"correction": ddof} if name in ("var", "std") else {}
        dtype = result_dtype(getattr(np, name), x, **typed)
        axes = as_index(trace, axis)
        return TracedArray.of(
            trace, reductions.reduce(trace, name, x.content, axes, keepdims, dtype, **options)
        )

    return handler


def _cumsum(trace: Trace, a: Any, axis: int | None = None, dtype: Any = None) -> TracedArray:
    dtype = result_dtype(np.cumsum, a, dtype=dtype)
    return TracedArray.of(trace, reductions.running_sum(trace, a.content, axis, dtype))


def _where(trace: Trace, condition: Any, *choices: Any) -> Any:
    mask = as_traced(trace, condition).astype(np.bool_)
    if not choices:
        return np.nonzero(as_index(trace, mask))
    sides = [weak_or_traced(trace, x) for x in choices]
    dtype = result_dtype(np.where, mask, *sides)
    operands = mask.content, *(as_operand(x, dtype) for x in sides)
    return TracedArray.of(trace, elementwise.apply(trace, "select", operands, dtype))


def _select(_trace: Trace, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = np.where(condition, choice, default)
    return default


def _clip(
    _trace: Trace, a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    least, most = min if a_min is None else a_min, max if a_max is None else a_max
    raised = np.copy(a) if least is None else np.maximum(a, least)
    return raised if most is None else np.minimum(raised, most)


def _round(_trace: Trace, a: Any, decimals: int = 0) -> Any:
    scale = 10.0 ** abs(decimals)
    if not decimals:
        return np.rint(a) if is_float(a.dtype) else a.copy()
    return (np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale).astype(a.dtype)


def _nan_to_num(
    trace: Trace, x: Any, copy: bool = True, nan: float = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    if not is_float(x.dtype):
        return x.copy() if copy else x
    largest = np.finfo(np.float64).max.item() if x.dtype == np.float64 else trace.format(x.dtype).largest
    result = x.copy() if copy else x
    for mask, value in (
        (x != x, nan),
        (x == math.inf, largest if posinf is None else posinf),
        (x == -math.inf, -largest if neginf is None else neginf),
    ):
        result[mask] = value
    return result


def _tensordot(trace: Trace, a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = as_traced(trace, a), as_traced(trace, b)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else map(np.atleast_1d, axes)
    left, right = list(range(a.ndim)), list(range(a.ndim, a.ndim + b.ndim))
    for mine, other in zip(*pairs, strict=True):
        right[other] = left[mine]
    return einsum(
        trace, a, left, b, right, [label for label in left + right if (left + right).count(label) == 1]
    )


def _dot(trace: Trace, a: Any, b: Any) -> Any:
    if not (np.ndim(a) and np.ndim(b)):
        return a * b
    return a @ b if np.ndim(b) <= 2 else _tensordot(trace, a, b, (-1, -2))


def _norm(trace: Trace, x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    over = {"axis": axis, "keepdims": keepdims}
    of_matrix = x.ndim > 1 if axis is None else np.size(axis) > 1
    if ord in (None, "fro") or (ord == 2 and not of_matrix):
        return np.sqrt(np.sum(x * x, **over))
    if of_matrix:
        trace.refuse(f"np.linalg.norm of a matrix is not covered with ord={ord!r}")
    if abs(ord) == math.inf:
        return (np.max if ord > 0 else np.min)(abs(x), **over)
    return np.sum(abs(x) ** ord, **over) ** (1 / ord) if ord else np.sum(x != 0, dtype=x.dtype, **over)


def _average(_trace: Trace, a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    if np.shape(weights) != np.shape(a):
        weights = np.swapaxes(np.broadcast_to(weights, np.swapaxes(a, axis, -1).shape), axis, -1)
    return np.sum(a * weights, axis, keepdims=keepdims) / np.sum(weights, axis, keepdims=keepdims)


def _diff(_trace: Trace, a: Any, n: int = 1, axis: int = -1) -> Any:
    rows = np.swapaxes(a, axis, -1)
    for _ in range(n):
        rows = rows[..., 1:] != rows[..., :-1] if a.dtype == np.bool_ else rows[..., 1:] - rows[..., :-1]
    return np.swapaxes(rows, axis, -1)


def _isclose(
    _trace: Trace, a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    near = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b)
    return near | (a == b) | (np.isnan(a) & np.isnan(b) & equal_nan)


def _apply_along_axis(trace: Trace, func1d: Any, axis: int, arr: Any, *rest: Any, **options: Any) -> Any:
    rows = np.moveaxis(arr, axis, -1)
    outer, axis = rows.shape[:-1], axis % arr.ndim
    results = as_traced(trace, [func1d(rows[index], *rest, **options) for index in np.ndindex(outer)])
    inner = range(results.ndim - 1)
    whole = results.reshape(outer + results.shape[1:])
    return np.moveaxis(whole, [len(outer) + n for n in inner], [axis + n for n in inner])


def _polyval(_trace: Trace, p: Any, x: Any) -> Any:
    return functools.reduce(lambda total, coefficient: total * x + coefficient, p, np.zeros_like(x))


def _copyto(_trace: Trace, dst: Any, src: Any, casting: Any = None, where: Any = True) -> None:
    dst[...] = src if where is True else np.where(where, src, dst)


def _put_along_axis(trace: Trace, arr: TracedArray, indices: Any, values: Any, axis: int) -> None:
    places = np.take_along_axis(arr.storage.places_of(arr.layout), as_index(trace, indices), axis)
    arr.storage.put(places, content_of(trace, values))


def _add_at(trace: Trace, a: Any, indices: Any, b: Any) -> None:
    if type(a) is not TracedArray:
        trace.refuse("it writes into an array that was made outside it")
    a.storage.add_at(
        np.asarray(a.storage.places_of(a.layout)[as_index(trace, indices)]), content_of(trace, b)
    )


def _broadcast_arrays(_trace: Trace, *arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, arrays))
    return tuple(np.broadcast_to(x, shape) for x in arrays)


def _reshape(_trace: Trace, a: Any, shape: Any = None, order: Any = "C", *, newshape: Any = None) -> Any:
    return a.reshape(newshape if shape is None else shape, order=order)


IN_PLACE |= {
    **{name: _view(getattr(np, name)) for name in _VIEWS.split() if hasattr(np, name)},
    **{name: _about_the_type(getattr(np, name)) for name in _ABOUT_THE_TYPE},
    **{f.__name__: _view_of_each(f) for f in (np.atleast_1d, np.atleast_2d, np.atleast_3d)},
    "lib.stride_tricks.sliding_window_view": _view(np.lib.stride_tricks.sliding_window_view),
    "reshape": _reshape,
    "ravel": lambda _trace, a, order="C": a.ravel(order),
    "zeros_like": _like(0),
    "empty_like": _like(0),
    "ones_like": _like(1),
    "full_like": _like(None),
    "copyto": _copyto,
    "put_along_axis": _put_along_axis,
    "add.at": _add_at,
}
FUNCTIONS |= {
    **{name: _reduction(name) for name in reductions.REDUCTIONS},
    **{name: _filling(getattr(np, name)) for name in _FILLING_WITH_ZEROS},
    **{name: _joining(getattr(np, name)) for name in _JOINS},
    "amax": _reduction("max"),
    "amin": _reduction("min"),
    "concatenate": _concatenate,
    "stack": lambda trace, arrays, axis=0: _concatenate(
        trace, [np.expand_dims(x, axis) for x in arrays], axis
    ),
    "append": lambda trace, arr, values, axis=None: _concatenate(trace, [arr, values], axis),
    "pad": _pad,
    "broadcast_arrays": _broadcast_arrays,
    "copy": lambda _trace, a, order="K": a.astype(a.dtype, order),
    "astype": lambda _trace, x, dtype, *, copy=True: x.astype(dtype, copy=copy),
    "real": lambda _trace, val: val,
    "where": _where,
    "nonzero": _where,
    "select": _select,
    "clip": _clip,
    "round": _round,
    "around": _round,
    "fix": lambda _trace, x: np.trunc(x),
    "nan_to_num": _nan_to_num,
    "isposinf": lambda _trace, x: x == math.inf,
    "isneginf": lambda _trace, x: x == -math.inf,
    "cumsum": _cumsum,
    "add.accumulate": lambda trace, a, axis=0, dtype=None: _cumsum(trace, a, axis, dtype),
    "count_nonzero": lambda _trace, a, axis=None, *, keepdims=False: np.sum(a != 0, axis, keepdims=keepdims),
    "nansum": lambda _trace, a, *rest, **options: np.sum(np.where(a == a, a, 0), *rest, **options),
    "nanmean": lambda _trace, a, *rest, **options: np.mean(a, *rest, where=a == a, **options),
    "nanmax": _skipping_nan(np.max, -math.inf),
    "nanmin": _skipping_nan(np.min, math.inf),
    "ptp": lambda _trace, a, *rest, **options: np.max(a, *rest, **options) - np.min(a, *rest, **options),
    "cumprod": _cumprod,
    **{
        f"{f.__name__}.accumulate": _accumulating(f)
        for f in (np.multiply, np.maximum, np.minimum, np.logaddexp)
    },
    **{f"{f.__name__}.outer": _outer(f) for f in (np.add, np.subtract, np.multiply, np.divide)},
    "packbits": _packbits,
    "average": _average,
    "diff": _diff,
    "isclose": _isclose,
    "apply_along_axis": _apply_along_axis,
    "polyval": _polyval,
    "linalg.norm": _norm,
    "trace": lambda _trace, a, offset=0, axis1=0, axis2=1: np.diagonal(a, offset, axis1, axis2).sum(-1),
    "einsum": einsum,
    "tensordot": _tensordot,
    "dot": _dot,
    "vdot": lambda _trace, a, b: np.ravel(a) @ np.ravel(b),
    "inner": lambda trace, a, b: _tensordot(trace, a, b, (-1, -1) if np.ndim(a) and np.ndim(b) else 0),
    "outer": lambda _trace, a, b: np.ravel(a)[:, None] * np.ravel(b),
}
