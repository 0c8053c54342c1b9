"""Operators that torch does not decompose, written in those that are covered. This module imports torch."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch

from precisionlab.frontends.tracing.reductions import scanned

aten = torch.ops.aten


def _convolution_backward(grad: Any, x: Any, weight: Any, _bias_sizes: Any, *settings: Any) -> Any:
    *each, transposed, _extra, groups, wanted = settings
    rank = x.ndim - 2
    stride, padding, dilation = (np.broadcast_to(own, rank).tolist() for own in each)
    start = (slice(None), slice(None))

    def of_input() -> Any:
        # A stride's worth of output padding reaches every input. What lies beyond is cut off.
        extra = [0 if transposed else own - 1 for own in stride]
        full = aten.convolution(grad, weight, None, stride, padding, dilation, not transposed, extra, groups)
        return full[(*start, *map(slice, x.shape[2:]))]

    def of_weight() -> Any:
        image, taps = (grad, x) if transposed else (x, grad)
        parts = [
            aten.convolution(
                a.transpose(0, 1), b.transpose(0, 1), None, dilation, padding, stride, False, [0] * rank, 1
            )
            for a, b in zip(image.chunk(groups, 1), taps.chunk(groups, 1), strict=True)
        ]
        return torch.cat(parts, 1).transpose(0, 1)[(*start, *map(slice, weight.shape[2:]))]

    gradients: list[Callable[[], Any]] = [of_input, of_weight, lambda: grad.sum([0, *range(2, grad.ndim)])]
    return tuple(
        make().contiguous() if asked else None for make, asked in zip(gradients, wanted, strict=True)
    )


def _adaptive_windows(lengths: Sequence[int], counts: Sequence[int]) -> Iterator[tuple[Any, ...]]:
    along = (
        [slice(n * length // count, -(-(n + 1) * length // count)) for n in range(count)]
        for length, count in zip(lengths, counts, strict=True)
    )
    return ((..., *window) for window in itertools.product(*along))


def _adaptive_average(x: Any, counts: Sequence[int]) -> Any:
    rank = len(counts)
    means = [x[window].mean(list(range(-rank, 0))) for window in _adaptive_windows(x.shape[-rank:], counts)]
    return torch.stack(means, -1).unflatten(-1, counts)


def _adaptive_average_backward(rank: int) -> Callable[..., Any]:
    def spread(grad: Any, x: Any) -> Any:
        total, shares = torch.zeros(x.shape, dtype=_working(x)), grad.flatten(-rank).to(_working(x))
        for n, window in enumerate(_adaptive_windows(x.shape[-rank:], grad.shape[-rank:])):
            share = shares[..., n] / total[window].shape[-rank:].numel()
            total[window] += share[(..., *[None] * rank)]
        return total.to(x.dtype)

    return spread


def _working(x: Any) -> Any:
    return torch.promote_types(x.dtype, torch.float32)


def _logcumsumexp(x: Any, dim: int) -> Any:
    if not x.ndim:
        return x.clone()
    rows = scanned(x.to(_working(x)).transpose(dim, -1), torch.logaddexp, torch.cat)
    return rows.transpose(dim, -1).to(x.dtype).contiguous()


def _distances(a: Any, b: Any, p: float, _mode: Any = None) -> Any:
    return torch.linalg.vector_norm(a.unsqueeze(-2) - b.unsqueeze(-3), p, -1)


def _scatter_reduce(x: Any, dim: int, index: Any, source: Any, reduce: str, include_self: bool = True) -> Any:
    if reduce != "sum":
        return NotImplemented
    return (x if include_self else x.scatter(dim, index, 0)).scatter_add(dim, index, source)


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten.convolution_backward.default: _convolution_backward,
    aten._adaptive_avg_pool3d.default: _adaptive_average,
    aten._adaptive_avg_pool2d_backward.default: _adaptive_average_backward(2),
    aten._adaptive_avg_pool3d_backward.default: _adaptive_average_backward(3),
    aten.logcumsumexp.default: _logcumsumexp,
    aten._cdist_forward.default: _distances,
    aten.scatter_reduce.two: _scatter_reduce,
}
