"""Array loops over the scalar interval functions."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from precisionlab.core.compiler import jit
from precisionlab.core.tiles import call
from precisionlab.formats.format import Array
from precisionlab.reference.intervals import INF, is_unknown, pick

Bounds: TypeAlias = tuple[Array, Array]
"""Flat arrays of lower and upper ends. Exact float32 data is one array, given as both."""

Routine: TypeAlias = Callable[..., Bounds]


def is_float32_data(bounds: Bounds) -> bool:
    return bounds[0].itemsize == 4


def in_float64(bounds: Bounds) -> Bounds:
    if not is_float32_data(bounds):
        return bounds
    with np.errstate(invalid="ignore"):  # a signalling NaN
        values = bounds[0].astype(np.float64)
    return values, values


def blank(size: int) -> Bounds:
    return np.empty(size), np.empty(size)


def filled(loop: Any, first: Any, *arguments: Any, size: int | None = None) -> Bounds:
    """Run a loop whose last two parameters are its float64 outputs, by default as long as its first."""
    lo, hi = (np.empty_like(first, np.float64, shape=size) for _ in range(2))
    call(loop, first, *arguments, lo, hi, writes=2)
    return lo, hi


def _unary_loop(on_interval: Any) -> Any:
    def loop(a_lo: Array, a_hi: Array, lo: Array, hi: Array) -> None:
        for i in range(lo.size):
            a = a_lo[i], a_hi[i]
            lo[i], hi[i] = pick(is_unknown(a), a, on_interval(a))

    return jit(loop)


def _binary_loop(on_intervals: Any) -> Any:
    def loop(a_lo: Array, a_hi: Array, b_lo: Array, b_hi: Array, lo: Array, hi: Array) -> None:
        for i in range(lo.size):
            a, b = (a_lo[i], a_hi[i]), (b_lo[i], b_hi[i])
            lo[i], hi[i] = pick(is_unknown(a) | is_unknown(b), (-INF, INF), on_intervals(a, b))

    return jit(loop)


@functools.cache
def point_loop(on_point: Any) -> Any:
    def loop(x: Array, lo: Array, hi: Array) -> None:
        for i in range(lo.size):
            lo[i], hi[i] = on_point(np.float64(x[i]))

    return jit(loop)


@functools.cache
def point_pair_loop(on_points: Any) -> Any:
    def loop(a: Array, b: Array, lo: Array, hi: Array) -> None:
        for i in range(lo.size):
            lo[i], hi[i] = on_points(np.float64(a[i]), np.float64(b[i]))

    return jit(loop)


def _routine(general: Any, for_data: Any) -> Routine:
    def routine(*operands: Bounds) -> Bounds:
        if for_data is not None and all(map(is_float32_data, operands)):
            return filled(for_data, *(operand[0] for operand in operands))
        return filled(general, *(end for operand in operands for end in in_float64(operand)))

    return routine


def unary(on_interval: Any, on_point: Any = None) -> Routine:
    """An array routine from a scalar one, with an optional cheaper form for exact float32 data."""
    return _routine(_unary_loop(on_interval), on_point and point_loop(on_point))


def binary(on_intervals: Any, on_points: Any = None) -> Routine:
    return _routine(_binary_loop(on_intervals), on_points and point_pair_loop(on_points))
