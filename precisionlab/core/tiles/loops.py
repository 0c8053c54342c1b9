"""Compiled stand-ins for the NumPy functions that routines use, and loops that move elements."""

import sys
from typing import Any

import numpy as np

from precisionlab.core.compiler import inline, jit
from precisionlab.core.tiles.driver import Array

_LITTLE_ENDIAN = sys.byteorder == "little"


def _unary(name: str, function: Any) -> Any:
    def loop(x: Array, out: Array) -> None:
        for i in range(out.size):
            out[i] = scalar(x[i])

    function.__qualname__ = name
    scalar = inline(function)
    return jit(loop)


def _binary(name: str, function: Any) -> Any:
    def loop(a: Array, b: Array, out: Array) -> None:
        for i in range(out.size):
            out[i] = scalar(a[i], b[i])

    function.__qualname__ = name
    scalar = inline(function)
    return jit(loop)


_UNARY = {
    "negative": lambda x: -x,
    "absolute": lambda x: abs(x),
    "invert": lambda x: ~x,
    "sqrt": lambda x: np.sqrt(x),
}
_BINARY = {
    "add": lambda a, b: a + b,
    "subtract": lambda a, b: a - b,
    "multiply": lambda a, b: a * b,
    "divide": lambda a, b: a / b,
    "bitwise_and": lambda a, b: a & b,
    "bitwise_or": lambda a, b: a | b,
    "bitwise_xor": lambda a, b: a ^ b,
    "equal": lambda a, b: a == b,
    "not_equal": lambda a, b: a != b,
    "less": lambda a, b: a < b,
    "less_equal": lambda a, b: a <= b,
    "greater": lambda a, b: a > b,
    "greater_equal": lambda a, b: a >= b,
}
UFUNCS = {
    **{name: _unary(name, function) for name, function in _UNARY.items()},
    **{name: _binary(name, function) for name, function in _BINARY.items()},
}

convert = _unary("convert", lambda x: x)


@jit
def join(a: Array, b: Array, out: Array) -> None:
    for i in range(a.size):
        out[i] = a[i]
    for i in range(b.size):
        out[np.uint64(a.size + i)] = b[i]


@jit
def gather(source: Array, places: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = source[places[i]]


@jit
def every_other(source: Array, first: int, out: Array) -> None:
    """Of 32-bit elements, an even count. Reading them in pairs makes a loop that vectorises well."""
    pairs, shift = source.view(np.uint64), np.uint64(32 * (first if _LITTLE_ENDIAN else 1 - first))
    for i in range(out.size):
        out[i] = pairs[i] >> shift


@jit
def copy_runs(source: Array, starts: Array, step: int, out: Array) -> None:
    """`out` is runs of one length. Each goes from its start in steps of 0, 1 or 2."""
    length = np.uint64(out.size // starts.size)
    for run in range(np.uint64(starts.size)):
        first, start = run * length, np.uint64(starts[run])
        if step == 0:
            value = source[start]
            for i in range(length):
                out[first + i] = value
        elif step == 1:
            for i in range(length):
                out[first + i] = source[start + i]
        else:
            for i in range(length):
                out[first + i] = source[start + i + i]
