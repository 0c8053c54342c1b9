"""torch's norms, where the catalogue has the vendor's operator; and its sliding windows."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from precisionlab.catalog.registry import CATALOGUE
from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import BF16, FP16, FP32, Array
from precisionlab.frontends.tracing import reductions
from precisionlab.frontends.tracing.elementwise import divide
from precisionlab.frontends.tracing.storage import Layout, Storage
from precisionlab.frontends.tracing.trace import FORMAT_OF, Content, Trace, known
from precisionlab.program.value import Value

Dtypes = Sequence[np.dtype[Any]]

_STEPS = ("stride", "padding", "dilation")


def _operator(trace: Trace, name: str, *operands: Content | None, **attributes: Any) -> Any:
    """None where torch's decomposition must serve: on the exact machine, and where the catalogue has none."""
    if not trace.has_operators or any(x and FORMAT_OF[x.dtype] not in (FP32, FP16, BF16) for x in operands):
        return None
    values = [None if x is None else trace.whole(x, FORMAT_OF[x.dtype]) for x in operands]
    try:
        return CATALOGUE[name](trace.m, *values, **attributes)
    except Unsupported as lack:
        trace.m.note(f"{name} ran as torch's steps, and not as the vendor's operator: {lack}.")
        return None


def _or_ones(weight: Content | None, shape: Sequence[int], like: Content, value: float = 1) -> Content:
    return weight or known(np.full(shape, value), like.dtype)


def layer_norm(
    trace: Trace, dtypes: Dtypes, x: Content, shape: Any, weight: Any, bias: Any, eps: float
) -> Any:
    # The operator learns from its parameters which axes make a row.
    gamma = weight if len(shape) == 1 else _or_ones(weight, shape, x)
    found = _operator(trace, "layer_norm", x, gamma, bias, epsilon=eps)
    return NotImplemented if found is None else tuple(map(trace.result, found, dtypes))


def rms_norm(trace: Trace, x: Content, shape: Any, weight: Any, eps: float) -> Any:
    found = _operator(trace, "rms_norm", x, _or_ones(weight, shape, x), epsilon=eps)
    return found and trace.result(found.y, x.dtype)


def batch_norm(trace: Trace, dtypes: Dtypes, x: Content, weight: Any, bias: Any, *rest: Any) -> Any:
    mean, variance, training, _momentum, eps = rest
    if training:
        return NotImplemented
    parameters = _or_ones(weight, mean.shape, mean), _or_ones(bias, mean.shape, mean, 0), mean, variance
    found = _operator(trace, "batch_norm_v3_infer", x, *parameters, epsilon=eps)
    if found is None:
        return NotImplemented
    return trace.result(found.y, dtypes[0]), *(known(np.zeros(0), dtype) for dtype in dtypes[1:])


def _each(setting: Any, count: int) -> list[int]:
    return [int(own) for own in np.broadcast_to(setting, count)]


def _windows(lengths: Sequence[int], positions: Sequence[Array]) -> Array:
    """Flat places in an image, one row a window, from (outputs, taps) positions along each axis.

    -1 stands for a position outside the image.
    """
    places, inside = np.zeros((1, 1), np.intp), np.ones((1, 1), np.bool_)
    for length, own in zip(lengths, positions, strict=True):
        shape = (len(places) * len(own), places.shape[1] * own.shape[1])
        places = (places[:, None, :, None] * length + own[None, :, None, :]).reshape(shape)
        inside = (inside[:, None, :, None] & ((own >= 0) & (own < length))[None, :, None, :]).reshape(shape)
    return np.where(inside, places, -1)


def _sliding(length: int, taps: int, stride: int, padding: int, dilation: int, ceil: bool = False) -> Array:
    count = (length + 2 * padding - dilation * (taps - 1) - 1 + ceil * (stride - 1)) // stride + 1
    count -= ceil and (count - 1) * stride >= length + padding
    return np.arange(count)[:, None] * stride + np.arange(taps) * dilation - padding


def _spreading(length: int, taps: int, stride: int, padding: int, dilation: int, extra: int) -> Array:
    """In a transposed convolution, the input that reaches each output through each tap."""
    count = (length - 1) * stride - 2 * padding + dilation * (taps - 1) + extra + 1
    source, rest = np.divmod(np.arange(count)[:, None] + padding - np.arange(taps) * dilation, stride)
    return np.where(rest == 0, source, -1)


def _gathered(trace: Trace, x: Value, rank: int, places: Array, filler: float) -> Any:
    flat = x.reshape((*x.shape[:-rank], math.prod(x.shape[-rank:])))
    return trace.m.take(trace.m.pad(flat, [(0, 0)] * (flat.ndim - 1) + [(0, 1)], filler), places)


def convolution(
    trace: Trace, dtypes: Dtypes, x: Content, weight: Content, bias: Any, *settings: Any
) -> Content:
    """One matrix product for each group, with the channels as the slowest part of its inner axis."""
    stride, padding, dilation, transposed, extra, groups = settings
    format, rank, batch = trace.format(dtypes[0]), len(x.shape) - 2, x.shape[0]
    if not format.is_float:
        trace.refuse("a convolution of integers is not covered")
    each = [_each(own, rank) for own in (stride, padding, dilation, *[extra] * transposed)]
    positions = list(map(_spreading if transposed else _sliding, x.shape[2:], weight.shape[2:], *each))
    places = _windows(x.shape[2:], positions)
    columns = _gathered(trace, trace.whole(x, format), rank, places.T, 0).reshape(
        (batch, groups, -1, len(places))
    )
    filters = trace.whole(weight, format).reshape((groups, weight.shape[0] // groups, weight.shape[1], -1))
    filters = filters.swapaxes(1, 2) if transposed else filters
    addend = bias and trace.whole(bias, FP32).reshape((groups, -1, 1))
    product = trace.m.matmul(filters.reshape((*filters.shape[:2], -1)), columns, addend)
    return trace.result(product.reshape((batch, -1, *map(len, positions))), dtypes[0])


def convolution_input_gradient(
    trace: Trace, grad: Content, x: Content, weight: Content, _bias_sizes: Any, *settings: Any
) -> Any:
    *each, transposed, _extra, groups, _wanted = settings
    if transposed or not grad.size:
        return None
    steps = {name: _each(own, len(x.shape) - 2) for name, own in zip(_STEPS, each, strict=True)}
    found = _operator(trace, "conv_backprop_input", grad, weight, input_shape=x.shape, groups=groups, **steps)
    return found and trace.result(found.grad_input, x.dtype)


def _pool_positions(
    x: Content, rank: int, size: Any, stride: Any, padding: Any, dilation: Any, ceil: bool
) -> Any:
    each = (_each(own, rank) for own in (size, stride or size, padding, dilation))
    return list(map(_sliding, x.shape[-rank:], *each, [ceil] * rank))


def _counts(lengths: Sequence[int], positions: Sequence[Array], padding: Any, count_padding: bool) -> Any:
    """What an average divides each window's sum by."""
    margins = np.array(_each(padding, len(lengths))) * count_padding
    shifted = [own + side for own, side in zip(positions, margins, strict=True)]
    return (_windows((lengths + 2 * margins).tolist(), shifted) >= 0).sum(axis=1)


def average_pool(rank: int) -> Callable[..., Content]:
    def run(
        trace: Trace,
        dtypes: Dtypes,
        x: Content,
        size: Any,
        stride: Any = (),
        padding: Any = 0,
        ceil: bool = False,
        count_padding: bool = True,
        divisor: int | None = None,
    ) -> Content:
        lengths, positions = x.shape[-rank:], _pool_positions(x, rank, size, stride, padding, 1, ceil)
        sums = trace.m.reduce_sum(
            _gathered(trace, trace.whole(x, FP32), rank, _windows(lengths, positions), 0)
        )
        counts = divisor or _counts(lengths, positions, padding, count_padding)
        means = divide(trace, sums, trace.m.const(counts, FP32))
        return trace.result(means.reshape((*x.shape[:-rank], *map(len, positions))), dtypes[0])

    return run


def average_pool_backward(rank: int) -> Callable[..., Content]:
    def run(trace: Trace, dtypes: Dtypes, grad: Content, x: Content, *settings: Any) -> Content:
        size, stride, padding, ceil, count_padding, divisor = settings
        lengths, positions = x.shape[-rank:], _pool_positions(x, rank, size, stride, padding, 1, ceil)
        places, wide = _windows(lengths, positions), np.dtype(np.float32)
        counts = divisor or _counts(lengths, positions, padding, count_padding)
        shares = divide(
            trace, trace.whole(grad, FP32).reshape((-1, len(places))), trace.m.const(counts, FP32)
        )
        windows, taps = np.nonzero(places >= 0)
        total, layout = Storage(trace, known(np.zeros(x.shape), wide)), Layout.row_major(x.shape)
        images = total.places.reshape(-1, math.prod(lengths))
        total.add_at(images[:, places[windows, taps]], trace.result(trace.m.take(shares, windows), wide))
        return trace.cast(total.read(layout), dtypes[0])

    return run


def max_pool(rank: int) -> Callable[..., tuple[Content, ...]]:
    def run(
        trace: Trace,
        dtypes: Dtypes,
        x: Content,
        size: Any,
        stride: Any = (),
        padding: Any = 0,
        dilation: Any = 1,
        ceil: bool = False,
    ) -> tuple[Content, ...]:
        m, positions = trace.m, _pool_positions(x, rank, size, stride, padding, dilation, ceil)
        places = _windows(x.shape[-rank:], positions)
        rows = _gathered(trace, trace.whole(x, FP32), rank, places, -math.inf)
        largest = reductions.REDUCTIONS["max"](trace, rows)
        is_it = (rows == largest[..., None]) | (rows != rows)
        first = m.reduce_min(m.select(is_it, m.const(np.where(places < 0, math.inf, places), FP32), math.inf))
        shape = (*x.shape[:-rank], *map(len, positions))
        return tuple(
            trace.result(own.reshape(shape), dtype)
            for own, dtype in zip((largest, first), dtypes, strict=True)
        )

    return run
