"""First-tier enclosures of x^y, with IEEE 754's special cases and exact results. u = 2^-53."""

import math

import numpy as np

from precisionlab.core.compiler import bits64, float64_of, fma, horner, inline, jit
from precisionlab.core.tiles import call
from precisionlab.formats.format import Array
from precisionlab.reference.elementary import EXP_LIMIT, LN2_HI, LN2_LO, at_least, at_most, exp_estimate
from precisionlab.reference.functions.exponential import MARGIN, exactly
from precisionlab.reference.functions.series import ATANH_TAIL
from precisionlab.reference.intervals import (
    HUGE,
    INF,
    NAN,
    TINY,
    Interval,
    is_negative,
    is_open,
    magnitude,
    pick,
    straddles_zero,
    two_sum,
    with_sign,
)
from precisionlab.reference.loops import Bounds, binary, is_float32_data

_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
# A float64 with these low bits clear has 25 significant bits: an fp32 value, or a tie between two.
_BELOW_FP32_TIES = 28


@inline
def _long_ln(x: float) -> tuple[float, float]:
    """ln x as a sum of two floats, to a relative 0.1 u, for a positive normal x.

    As in `ln_estimate`, it is k ln 2 + 2 atanh s. Here k ln 2 + 2s is kept to twice the precision, and
    what rounds is the rest: under 1% of the whole, and good to 8 u once added up.
    """
    k = (bits64(x) - _SQRT_HALF_BITS) >> 52
    m = float64_of(bits64(x) - (k << 52))
    divisor, divisor_low = two_sum(m, 1.0)
    s = (m - 1) / divisor
    square = s * s
    s_low = (fma(-s, divisor, m - 1) - s * divisor_low) / divisor
    rest = 2 * fma(s * square, horner(ATANH_TAIL, square), s_low / (1 - square))
    octaves = k * LN2_HI
    head, dropped = two_sum(octaves, 2 * s)
    return two_sum(head, rest + (dropped + fma(float(k), LN2_LO, fma(float(k), LN2_HI, -octaves))))


@inline
def _size_of_power(size: float, y: float) -> Interval:
    """size^y for size >= 0. It is e^t with t = y ln(size), which errs by 0.1 u |t|; the rest by 3.6 u."""
    ln_head, ln_tail = _long_ln(size)
    t = y * ln_head
    inside = at_least(at_most(t, EXP_LIMIT), -EXP_LIMIT)
    value = exp_estimate(inside)
    value = fma(value, fma(y, ln_tail, fma(y, ln_head, -t)) if t == inside else 0.0, value)
    margin = value * fma(abs(inside), 2.0**-56, MARGIN)
    grows = (size > 1) == (y > 0)
    above_one = at_least(value - margin, 1.0), (value + margin if t == inside else INF)
    below_one = (value - margin if t == inside else 0.0), at_most(value + margin, 1.0)
    special = NAN if (size != size) | (y != y) else (INF if grows else 0.0)
    ordinary = (size > 0) & (size < INF) & (abs(y) < INF)
    result = pick(ordinary, pick(grows, above_one, below_one), exactly(special))
    return pick((size == 1) | (y == 0), (1.0, 1.0), result)


@inline
def _signed(size: Interval, negative: bool, ordinary_base: bool, y: float) -> Interval:
    """A power from its magnitude. `ordinary_base` means finite and not zero."""
    whole = np.floor(y) == y
    odd = whole & (np.floor(y / 2) != y / 2)
    return pick(negative & ordinary_base & (not whole), (NAN, NAN), with_sign(size, negative & odd))


@inline
def _power_point(x: float, y: float) -> Interval:
    return _signed(_size_of_power(abs(x), y), bits64(x) < 0, (x != 0) & (abs(x) < INF), y)


@jit
def _exact_power(base: float, y: float) -> float:
    """base^y if it is a float64, else NaN. The base is positive and not 1, and the result is in range."""
    while np.floor(y) != y:
        root = math.sqrt(base)
        if fma(root, root, -base) != 0:
            return NAN
        base, y = root, 2 * y
    factor, result = (base if y > 0 else 1 / base), 1.0
    if y < 0 and fma(factor, base, -1.0) != 0:
        return NAN
    # Only a power of two stays exact for long, and the range bounds its exponent.
    for _ in range(int(abs(y))):
        product = result * factor
        if fma(result, factor, -product) != 0:
            return NAN
        result = product
    return result


@inline
def _settled(x: float, y: float, enclosure: Interval) -> Interval:
    """An enclosure of x^y that holds an fp32 value or tie becomes a point, if the power is exact."""
    small, large = magnitude(enclosure)
    holds_boundary = bits64(small) >> _BELOW_FP32_TIES != (bits64(large) - 1) >> _BELOW_FP32_TIES
    if holds_boundary and TINY < small < large < HUGE and TINY < abs(x) < HUGE:
        exact = _exact_power(abs(x), y)
        if exact == exact:
            return with_sign(exactly(exact), enclosure[0] < 0)
    return enclosure


@jit
def _settle_all(x: Array, y: Array, lo: Array, hi: Array) -> None:
    for i in range(lo.size):
        lo[i], hi[i] = _settled(np.float64(x[i]), np.float64(y[i]), (lo[i], hi[i]))


@jit
def _corner(size: float, y: float) -> Interval:
    return _settled(size, y, _size_of_power(size, y))


@inline
def _is_ordinary(a: Interval) -> bool:
    return is_open(a) or 0 < abs(a[0]) < INF


@inline
def _size_over_box(size: Interval, b: Interval) -> Interval:
    """y ln(size) is linear in each factor, so its extremes lie at the corners."""
    first = _corner(size[0], b[0])
    if not (is_open(size) or is_open(b)):
        return first
    lo, hi, alike = first[0], first[1], True
    for other in (_corner(size[0], b[1]), _corner(size[1], b[0]), _corner(size[1], b[1])):
        lo, hi = min(lo, other[0]), max(hi, other[1])
        alike &= bits64(other[0]) == bits64(first[0])
    if _is_ordinary(size) and _is_ordinary(b):
        return lo, hi
    may_be_one = straddles_zero(b) or size[0] < 1 < size[1]
    return pick(alike and not (first[0] != first[0] and may_be_one), first, (-INF, INF))


@inline
def _power(a: Interval, b: Interval) -> Interval:
    if b[0] == 0 and b[1] == 0:
        return 1.0, 1.0
    may_be_whole = is_open(b) and not (abs(b[0]) < 2.0**52 and np.floor(b[0]) + 1 >= b[1])
    if straddles_zero(a) or (is_negative(a) and may_be_whole):
        return -INF, INF
    # An open exponent with no whole number in it acts on the sign as 1/2 does.
    return _signed(
        _size_over_box(magnitude(a), b), is_negative(a), _is_ordinary(a), 0.5 if is_open(b) else b[0]
    )


_enclose = binary(_power, _power_point)


def power(x: Bounds, y: Bounds) -> Bounds:
    """The search for exact powers is a second pass over plain data, so that the first can vectorise."""
    out = _enclose(x, y)
    if is_float32_data(x) and is_float32_data(y):
        call(_settle_all, x[0], y[0], *out, writes=2)
    return out
