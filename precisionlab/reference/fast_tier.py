"""The first tier: every real operation on arrays of float64 intervals."""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from precisionlab.core.compiler import inline, jit
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array
from precisionlab.formats.integers import split
from precisionlab.program.value import Number
from precisionlab.reference import elementary, intervals, on_bits
from precisionlab.reference.functions import (
    circular,
    exponential,
    gaussian,
    hyperbolic,
    logarithms,
    power,
    remainder,
)
from precisionlab.reference.intervals import HUGE, INF, TINY, Interval, pick, sum_down, two_sum
from precisionlab.reference.loops import (
    Bounds,
    Routine,
    binary,
    filled,
    in_float64,
    is_float32_data,
    point_loop,
    unary,
)

_load_float64 = point_loop(intervals.point)


def load(data: Array) -> Bounds:
    values = flat(widen(data))
    if values.itemsize == 4:
        return values, values
    if values.dtype == np.int64:
        nearest, rest = split(values)
        beside = np.nextafter(nearest, np.copysign(INF, rest))
        return np.where(rest < 0, beside, nearest), np.where(rest > 0, beside, nearest)
    return filled(_load_float64, values)


def enclose_number(number: Number) -> Interval:
    """The point, or the two floats around it, within the range of the interval arithmetic."""
    if number == 0 or (isinstance(number, float) and not math.isfinite(number)):
        return float(number), float(number)
    if number < 0:
        lo, hi = enclose_number(-number)
        return -hi, -lo
    if not TINY <= number <= HUGE:
        return (0.0, TINY) if number < TINY else (HUGE, INF)
    near = float(number)
    return (math.nextafter(near, 0) if near > number else near), (
        math.nextafter(near, INF) if near < number else near
    )


def load_number(number: Number, size: int) -> Bounds:
    lo, hi = enclose_number(number)
    return _filled(lo.hex(), hi.hex(), size)


@functools.lru_cache(maxsize=64)
def _filled(lo_hex: str, hi_hex: str, size: int) -> Bounds:
    """Keyed by text, in which -0 is not 0 and NaN equals itself."""
    lo, hi = float.fromhex(lo_hex), float.fromhex(hi_hex)
    with np.errstate(over="ignore"):
        fits_float32 = lo == hi == float(np.float32(lo))
    ends = np.full(size, lo, np.float32 if fits_float32 else np.float64)
    return ends, (ends if lo_hex == hi_hex else np.full(size, hi))


PartialSum = tuple[float, float, float, bool]
"""The rounded total, its errors' sum, the absolute errors of that sum, and whether it is unbounded below."""
NO_TERMS = (-0.0, 0.0, 0.0, False)


@inline
def with_term(partial: PartialSum, end: float) -> PartialSum:
    term = min(end, HUGE)
    total, error = two_sum(partial[0], term)
    errors, second_error = two_sum(partial[1], error)
    return total, errors, partial[2] + abs(second_error), partial[3] | (term < -HUGE)


@inline
def lower_bound(partial: PartialSum) -> float:
    """Exact where the sum is a float. The second sum's errors are under twice their rounded absolute sum."""
    total, errors, lost, unbounded = partial
    rest = sum_down(errors, -2 * lost)
    return -INF if unbounded else (total if rest == 0 else sum_down(total, rest))


@inline
def _lower_sum(ends: Array, sign: float) -> float:
    """A lower bound of the sum of sign * ends."""
    partial = NO_TERMS
    for end in ends:
        partial = with_term(partial, sign * end)
    return lower_bound(partial)


@jit
def _sum_rows(terms_lo: Array, terms_hi: Array, lo: Array, hi: Array) -> None:
    for row in range(lo.size):
        special, unknown = 0.0, False
        for i in range(terms_lo.shape[1]):
            term = terms_lo[row, i], terms_hi[row, i]
            unknown |= intervals.is_unknown(term)
            if intervals.is_nonfinite(term):
                special += term[0]
        lower, upper = _lower_sum(terms_lo[row], 1.0), -_lower_sum(terms_hi[row], -1.0)
        # An exact zero takes its sign from the terms themselves, not from their negatives.
        total = lower, (lower if lower == upper else upper)
        lo[row], hi[row] = pick(unknown, (-INF, INF), pick(special != 0, (special, special), total))


def sum_rows(terms: Bounds, rows: int) -> Bounds:
    if not terms[0].size:
        return np.zeros(rows), np.zeros(rows)
    return filled(_sum_rows, *(ends.reshape(rows, -1) for ends in in_float64(terms)), size=rows)


@jit
def _select_all(
    mask_lo: Array,
    mask_hi: Array,
    yes_lo: Array,
    yes_hi: Array,
    no_lo: Array,
    no_hi: Array,
    lo: Array,
    hi: Array,
) -> None:
    for i in range(lo.size):
        chosen = pick(mask_lo[i] != 0, (yes_lo[i], yes_hi[i]), (no_lo[i], no_hi[i]))
        lo[i], hi[i] = pick(mask_lo[i] == mask_hi[i], chosen, (-INF, INF))


def _select(mask: Bounds, yes: Bounds, no: Bounds) -> Bounds:
    return filled(_select_all, *in_float64(mask), *in_float64(yes), *in_float64(no))


@jit
def _round_all(a_lo: Array, a_hi: Array, mode: int, lo: Array, hi: Array) -> None:
    for i in range(lo.size):
        lo[i], hi[i] = intervals.round_whole((a_lo[i], a_hi[i]), mode)


def _round(a: Bounds, mode: int) -> Bounds:
    return filled(_round_all, *in_float64(a), mode)


def _on_bits(operands: list[Bounds], attrs: Mapping[str, Any]) -> Bounds:
    pairs = [(lo, np.where(lo < hi, math.nan, 0.0)) for lo, hi in map(in_float64, operands)]
    result, known = on_bits.evaluate(pairs, **attrs)
    lo, hi = in_float64(load(result))
    return np.where(known, lo, -INF), np.where(known, hi, INF)


def _keeping_float32(ufunc: np.ufunc, general: Routine) -> Routine:
    """A sign change of exact data is exact data, on which the next operation is cheaper."""
    return lambda a: (ufunc(a[0]),) * 2 if is_float32_data(a) else general(a)


_mul_intervals = binary(intervals.mul)
_exp_intervals, _exp_points = unary(elementary.exp), point_loop(elementary.exp_point)


def _mul(a: Bounds, b: Bounds) -> Bounds:
    """A product of float32 data is exact: one array serves as both its ends."""
    if not (is_float32_data(a) and is_float32_data(b)):
        return _mul_intervals(a, b)
    with np.errstate(invalid="ignore"):
        product = np.multiply(a[0], b[0], dtype=np.float64)
    return product, product


def _exp(a: Bounds) -> Bounds:
    """Its argument is often such a product, which needs one evaluation and not two."""
    return filled(_exp_points, a[0]) if a[0] is a[1] else _exp_intervals(a)


ROUTINES: dict[str, Routine] = {
    "add": binary(intervals.add, intervals.add_points),
    "sub": binary(intervals.sub, intervals.sub_points),
    "mul": _mul,
    "div": binary(intervals.div, intervals.div_points),
    "sqrt": unary(intervals.sqrt, intervals.sqrt_point),
    "exp": _exp,
    "ln": unary(elementary.ln, elementary.ln_point),
    "neg": _keeping_float32(np.negative, unary(intervals.neg)),
    "abs": _keeping_float32(np.absolute, unary(intervals.absolute)),
    "copysign": binary(intervals.copysign),
    "max": binary(intervals.maximum),
    "min": binary(intervals.minimum),
    "lt": binary(intervals.less),
    "le": binary(intervals.less_equal),
    "eq": binary(intervals.equal),
    "select": _select,
    "round": _round,
    "expm1": unary(exponential.expm1, exponential.expm1_point),
    "log1p": unary(exponential.log1p, exponential.log1p_point),
    "tanh": unary(exponential.tanh, exponential.tanh_point),
    "sigmoid": unary(exponential.sigmoid, exponential.sigmoid_point),
    "erf": unary(gaussian.erf, gaussian.erf_point),
    "normal_cdf": unary(gaussian.normal_cdf, gaussian.normal_cdf_point),
    "tanh_cdf": unary(gaussian.tanh_cdf, gaussian.tanh_cdf_point),
    "sin": unary(circular.sin, circular.sin_point),
    "cos": unary(circular.cos, circular.cos_point),
    "tan": unary(circular.tan, circular.tan_point),
    "atan": unary(circular.atan, circular.atan_point),
    "sinh": unary(hyperbolic.sinh, hyperbolic.sinh_point),
    "cosh": unary(hyperbolic.cosh, hyperbolic.cosh_point),
    "asinh": unary(hyperbolic.asinh, hyperbolic.asinh_point),
    "acosh": unary(hyperbolic.acosh, hyperbolic.acosh_point),
    "atanh": unary(hyperbolic.atanh, hyperbolic.atanh_point),
    "erfc": unary(gaussian.erfc, gaussian.erfc_point),
    "log2": unary(logarithms.log2, logarithms.log2_point),
    "log10": unary(logarithms.log10, logarithms.log10_point),
    "fmod": binary(remainder.fmod, remainder.fmod_point),
    "gate": binary(exponential.gate),
    "pow": power.power,
}


def apply(op: str, attrs: Mapping[str, object], operands: list[Bounds]) -> Bounds:
    return _on_bits(operands, attrs) if op == "on_bits" else ROUTINES[op](*operands, *attrs.values())
