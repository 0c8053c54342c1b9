"""First-tier enclosures of sinh, cosh and the three inverse hyperbolic functions. u = 2^-53."""

import math

from precisionlab.core.compiler import fma, inline
from precisionlab.reference.elementary import EXP_LIMIT, LN2_HI, at_least, at_most, exp_estimate, ln_estimate
from precisionlab.reference.functions.exponential import around, exactly, expm1_estimate, log1p_estimate, odd
from precisionlab.reference.intervals import INF, NAN, Interval, magnitude, pick, straddles_zero

# From here on, asinh and acosh are ln 2x to within 1 / (3 x^2), a relative 0.001 u. That sum errs by 7 u.
_LARGE = 2.0**30
_BELOW_ONE = 1 - 2.0**-53


@inline
def sinh_point(x: float) -> Interval:
    """2 sinh |x| = g + g / (g + 1) with g = e^|x| - 1, and sinh |x| lies above |x|.

    g's 7.1 u are not magnified, and three roundings make them 10.1 u.
    """
    size = at_most(abs(x), EXP_LIMIT)
    grown = expm1_estimate(size)
    lo, hi = around(0.5 * (grown + grown / (grown + 1)))
    return odd(x, (at_least(lo, size), INF if abs(x) > EXP_LIMIT else hi))


@inline
def cosh_point(x: float) -> Interval:
    """The exponential's 2.5 u and two roundings. It lies above 1."""
    size = abs(x)
    grown = exp_estimate(at_most(size, EXP_LIMIT))
    lo, hi = around(0.5 * (grown + 1 / grown))
    ordinary = at_least(lo, 1.0), (INF if size > EXP_LIMIT else hi)
    return pick((x != 0) & (size < INF), ordinary, exactly(1.0 if x == 0 else size))


@inline
def asinh_point(x: float) -> Interval:
    """asinh |x| = ln(1 + |x| + x^2 / (1 + sqrt(1 + x^2))), and lies below |x|.

    The root errs by 1.5 u, and four more roundings make that 5.5 u. log1p adds 14 u and magnifies nothing.
    """
    size = abs(x)
    moderate = log1p_estimate(size + size * size / (1 + math.sqrt(fma(size, size, 1.0))))
    lo, hi = around(moderate if size < _LARGE else ln_estimate(size) + LN2_HI)
    return odd(x, (lo, at_most(hi, size)))


@inline
def acosh_point(x: float) -> Interval:
    """With t = x - 1, which is exact, it is ln(1 + t + sqrt(t (t + 2))): 3 u, and log1p's 14 u."""
    gap = x - 1
    moderate = log1p_estimate(gap + math.sqrt(gap * (gap + 2)))
    ordinary = around(moderate if x < _LARGE else ln_estimate(x) + LN2_HI)
    return pick((x > 1) & (x < INF), ordinary, exactly(gap if x >= 1 else NAN))


@inline
def atanh_point(x: float) -> Interval:
    """2 atanh |x| = ln(1 + 2|x| / (1 - |x|)): two roundings, and log1p's 14 u. It lies above |x|."""
    size = abs(x)
    lo, hi = around(0.5 * log1p_estimate(2 * size / (1 - size)))
    return pick(size < 1, odd(x, (at_least(lo, size), hi)), exactly(x * INF if size == 1 else NAN))


@inline
def sinh(a: Interval) -> Interval:
    return sinh_point(a[0])[0], sinh_point(a[1])[1]


@inline
def cosh(a: Interval) -> Interval:
    """Across zero the least value, 1, is attained, so the open end must lie below it."""
    small, large = magnitude(a)
    return (_BELOW_ONE if straddles_zero(a) else cosh_point(small)[0]), cosh_point(large)[1]


@inline
def asinh(a: Interval) -> Interval:
    return asinh_point(a[0])[0], asinh_point(a[1])[1]


@inline
def acosh(a: Interval) -> Interval:
    ends = acosh_point(a[0])[0], acosh_point(a[1])[1]
    return pick(a[0] < 1, pick(a[1] > 1, (-INF, INF), (NAN, NAN)), ends)


@inline
def atanh(a: Interval) -> Interval:
    ends = atanh_point(a[0])[0], atanh_point(a[1])[1]
    partly_inside = (a[0] < 1) & (a[1] > -1)
    return pick((a[0] < -1) | (a[1] > 1), pick(partly_inside, (-INF, INF), (NAN, NAN)), ends)
