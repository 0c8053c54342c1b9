"""The vendor's algorithms for Sqrt, Rsqrt, Exp and Ln, on top of the flushing primitives."""

import math
from typing import Any

import numpy as np

from precisionlab.chip.division import wide_compensated, wide_reciprocal
from precisionlab.chip.primitives import divide, root
from precisionlab.chip.unit import Unit, pick
from precisionlab.core.compiler import float32_of, fma, inline, jit
from precisionlab.core.tiles import looped
from precisionlab.formats.format import FP32, Array
from precisionlab.formats.narrowing import code_of

f32 = np.float32


def _needs_lift(unit: Unit, x: Array) -> Array:
    """The vendor's test for a subnormal: it takes in all negatives, and misses the largest subnormal."""
    largest_subnormal = unit.format.smallest_normal * (1 - 2.0**-unit.format.fraction_bits)
    return unit.values(x) < f32(largest_subnormal)


def _factor(unit: Unit, where: Array, number: float, otherwise: float, like: Array) -> Array:
    return pick(where, unit.constant(number, like), unit.constant(otherwise, like))


def scaled_sqrt(unit: Unit, x: Array) -> Array:
    half_lift = unit.format.fraction_bits // 2 + 1
    small = _needs_lift(unit, x)
    lifted = unit.mul(x, _factor(unit, small, 4.0**half_lift, 1.0, x))
    return unit.mul(unit.sqrt(lifted), _factor(unit, small, 2.0**-half_lift, 1.0, x))


def scaled_ln(unit: Unit, x: Array) -> Array:
    lift = unit.format.fraction_bits
    small = _needs_lift(unit, x)
    lifted = unit.mul(x, _factor(unit, small, 2.0**lift, 1.0, x))
    return unit.add(unit.ln(lifted), _factor(unit, small, -lift * math.log(2), 0.0, x))


def squared_exp(unit: Unit, x: Array) -> Array:
    result, half = unit.exp(x), unit.exp(unit.div(x, unit.constant(2.0, x)))
    return pick(result == 0, unit.mul(half, half), result)


def plain_rsqrt(unit: Unit, x: Array) -> Array:
    square_root = unit.sqrt(x)
    return pick(unit.values(x) < 0, square_root, unit.reciprocal(square_root))


def composed_rsqrt(unit: Unit, x: Array) -> Array:
    if unit.format is FP32:
        return wide_compensated(unit, unit.constant(1.0, x), refined_sqrt(unit, x))
    return wide_reciprocal(unit, scaled_sqrt(unit, x))


@inline
def _refined_sqrt(x: Any, divider: int, rooter: int) -> Any:
    w = x * (f32(2.0**24) if x < 1 else f32(1))
    estimate = divide(f32(1), root(w, rooter, True), divider, True)
    inverse = fma(estimate * f32(0.5), fma(-(estimate * w), estimate, f32(1)), estimate)
    first = inverse * w
    corrected = fma(inverse * f32(0.5), fma(-first, first, w), first)
    result = corrected * (f32(2.0**-12) if x < 1 else f32(1))
    return x if (x == 0) | (x == math.inf) else result


@inline
def _refined_rsqrt(x: Any, divider: int, rooter: int) -> Any:
    small = x < f32(2.0**-126)
    w = x * (f32(2.0**24) if small else f32(1))
    inverse = divide(f32(1), w, divider, True)
    estimate = root(inverse, rooter, True)
    improved = estimate * fma((w * f32(-0.5)) * estimate, estimate, f32(1.5))
    error = fma(w, fma(-improved, improved, inverse), fma(-w, inverse, f32(1)))
    result = fma(improved * f32(0.5), error, improved) * (f32(2.0**12) if small else f32(1))
    return inverse if (x == 0) | (x == math.inf) else result


def _refining(refine: Any) -> Any:
    def loop(x: Array, divider: int, rooter: int, out: Array) -> None:
        for i in range(out.size):
            out[i] = code_of(refine(float32_of(x[i]), divider, rooter))

    compiled = jit(loop)

    def algorithm(unit: Unit, x: Array) -> Array:
        return looped(compiled, x, unit.models.fp32_divider, unit.models.rounding("sqrt"))

    return algorithm


refined_sqrt = _refining(_refined_sqrt)
refined_rsqrt = _refining(_refined_rsqrt)
