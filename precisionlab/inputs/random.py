"""Random numbers addressed by (seed, operand, index), so that any block can be made anywhere, alike.

The generator is SplitMix64. Logarithms and exponentials are the lab's own, never the host's.
"""

import math
from typing import Any

import numpy as np

from precisionlab.core.compiler import float64_of, inline, jit
from precisionlab.formats.format import Array
from precisionlab.reference.elementary import at_least, at_most, exp_point, ln_estimate
from precisionlab.reference.intervals import Interval

GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(z: Any) -> Any:
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@inline
def _state(seed: int, stream: int, index: int) -> Any:
    return mix(mix(np.uint64(seed) + GOLDEN) + np.uint64(stream)) + np.uint64(index) * GOLDEN


@inline
def _unit(word: Any) -> float:
    """Uniform in [0, 1): the top 53 bits, in two exact parts, since AVX2 cannot convert an int64."""
    high = float64_of(word >> np.uint64(12) | np.uint64(0x3FF << 52)) - 1
    return high + (2.0**-53 if word & np.uint64(1 << 11) else 0.0)


@jit
def words(seed: int, stream: int, start: int, count: int) -> Array:
    """32 random bits an index. Two neighbouring indices share one 64-bit draw."""
    draws = np.empty((count + (start & 1) + 1) // 2, np.uint64)
    state = _state(seed, stream, start // 2)
    for i in range(draws.size):
        draws[i] = mix(state)
        state += GOLDEN
    return draws.view(np.uint32)[start & 1 : (start & 1) + count]


@jit
def fill_uniform(seed: int, stream: int, start: int, reach: Interval, ends: Interval, out: Array) -> None:
    """Draws from `reach`, clamped to `ends`."""
    state, (lo, hi) = _state(seed, stream, start), reach
    for i in range(out.size):
        out[i] = at_least(at_most(lo + (hi - lo) * _unit(mix(state)), ends[1]), ends[0])
        state += GOLDEN


def uniform(seed: int, stream: int, start: int, count: int, lo: float, hi: float) -> Array:
    fill_uniform(seed, stream, start, (float(lo), float(hi)), (-math.inf, math.inf), out := np.empty(count))
    return out


@jit
def log_uniform(seed: int, stream: int, start: int, count: int, lo: float, hi: float, signed: bool) -> Array:
    out, state = np.empty(count), _state(seed, stream, start)
    first, last = ln_estimate(lo), ln_estimate(hi)
    for i in range(count):
        word = mix(state + np.uint64(i) * GOLDEN)
        size = exp_point(first + (last - first) * _unit(word))[1]
        out[i] = -size if signed & ((word & np.uint64(1)) != 0) else size
    return out


@jit
def normal(seed: int, stream: int, start: int, count: int, mean: float, std: float) -> Array:
    """Marsaglia's polar method. Each index has a sequence of its own to reject from."""
    out, state = np.empty(count), _state(seed, stream, start)
    for i in range(count):
        own = mix(state + np.uint64(i) * GOLDEN)
        x, square = 0.0, 0.0
        while not 0 < square < 1:
            x, y = 2 * _unit(mix(own)) - 1, 2 * _unit(mix(own + GOLDEN)) - 1
            square, own = x * x + y * y, own + GOLDEN + GOLDEN
        out[i] = mean + std * x * math.sqrt(-2 * ln_estimate(square) / square)
    return out
