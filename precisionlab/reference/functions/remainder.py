"""The first-tier enclosure of C's fmod: x - y trunc(x/y), which has the sign of x."""

import math

import numpy as np

from precisionlab.core.compiler import fma, inline
from precisionlab.formats.rounding import TRUNC, exponent_of, power_of_two
from precisionlab.reference import intervals
from precisionlab.reference.elementary import at_least, at_most
from precisionlab.reference.intervals import (
    INF,
    NAN,
    TINY,
    Interval,
    is_negative,
    is_nonfinite,
    is_open,
    magnitude,
    straddles_zero,
    with_sign,
)

_QUOTIENT_BITS = 50


@inline
def _remainder(size: float, divisor: float) -> float:
    """Exact, for positive finite operands: long division, with 50 bits of the quotient at a time.

    The rounded quotient's floor is right or one too large. Either way what is left is a multiple of the
    step's last place and smaller than the step, so the fma and the correction are exact.
    """
    while size >= divisor:
        shift = max(exponent_of(size) - exponent_of(divisor) - _QUOTIENT_BITS, 0)
        step = divisor * power_of_two(shift // 2) * power_of_two(shift - shift // 2)
        size = fma(-np.floor(size / step), step, size)
        size += step if size < 0 else 0.0
    return size


@inline
def fmod_point(x: float, y: float) -> Interval:
    if not (abs(x) < INF and abs(y) > 0):
        return NAN, NAN
    return intervals.point(math.copysign(_remainder(abs(x), abs(y)), x))


@inline
def fmod(a: Interval, b: Interval) -> Interval:
    if not (is_open(a) or is_open(b)):
        return fmod_point(a[0], b[0])
    if is_nonfinite(a) or not magnitude(b)[1] > 0:
        return NAN, NAN
    if straddles_zero(b):
        return -INF, INF
    size, divisor = magnitude(a), magnitude(b)
    # Across zero too `a` holds the result, which lies between zero and the dividend.
    if size[1] <= divisor[0] or straddles_zero(a):
        return a
    # Where the quotient's whole part is in doubt, only the range is known, and it may hold zero.
    rest = -TINY, at_most(divisor[1], 2 * size[1])
    whole = intervals.round_whole(intervals.div(size, divisor), TRUNC)
    if not is_open(whole):
        lo, hi = intervals.sub(size, intervals.mul(whole, divisor))
        rest = at_least(lo, rest[0]), at_most(hi, rest[1])
    return with_sign(rest, is_negative(a))
