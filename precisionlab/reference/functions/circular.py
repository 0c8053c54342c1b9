"""First-tier enclosures of sin, cos, tan and atan, for arguments of any size. u = 2^-53."""

import math

import numpy as np

from precisionlab.core.compiler import fma, horner, inline
from precisionlab.formats.rounding import exponent_of, power_of_two
from precisionlab.reference.elementary import at_least, at_most
from precisionlab.reference.functions.exponential import around, exactly
from precisionlab.reference.functions.series import (
    ARCTANGENT_STEPS,
    ARCTANGENT_TAIL,
    ARCTANGENTS,
    HALF_TURNS,
    SINE,
)
from precisionlab.reference.intervals import (
    INF,
    NAN,
    TINY,
    Interval,
    div,
    is_open,
    pick,
    straddles_zero,
    sum_down,
    sum_up,
    two_sum,
    with_sign,
)

_REDUCTION_ERROR = 2.0**-97
_PAST_ONE = 1 + 2.0**-52


@inline
def _half_turns(size: float) -> tuple[float, float]:
    """size / pi modulo 2 as a sum of two floats, to within 2^-101, for a finite size >= 1 (Payne-Hanek).

    size is a whole number under 2^53 times a power of two, whose quotient by pi is tabulated modulo 2
    to 2^-158. The first part's product, its error and their sum modulo 2 are multiples of 2^-52, and
    exact. Only the two operations on the tail round, and it is under 2^-50.
    """
    row = min(max(exponent_of(size), 0), 1023)
    whole = size * power_of_two(52 - row)
    first, second = whole * HALF_TURNS[row, 0], whole * HALF_TURNS[row, 1]
    leading = (first - 2 * np.rint(first / 2)) + fma(whole, HALF_TURNS[row, 0], -first)
    head, dropped = two_sum(leading, second)
    return head, dropped + fma(whole, HALF_TURNS[row, 2], fma(whole, HALF_TURNS[row, 1], -second))


@inline
def _sine(angle: float, slack: float) -> Interval:
    """Encloses the sine of an angle within pi/2 of zero, known to a relative 4 u and an absolute `slack`.

    Term k of the series meets 3k + 2 roundings. The terms are at most 1, 0.42, 0.051, 0.003... and
    their sum at least 0.63, which makes 7.3 u. The product adds u, and the angle's error is not magnified.
    """
    lo, hi = around(angle * horner(SINE, angle * angle))
    return at_least(lo - slack, -1.0), at_most(hi + slack, 1.0)


@inline
def _is_odd(whole: float) -> bool:
    return bool(np.floor(whole / 2) != whole / 2)


@inline
def sin_point(x: float) -> Interval:
    """sin(pi (n + r)) is sin(pi r), negated for odd n. Its magnitude lies below |x|."""
    size = abs(x)
    head, tail = _half_turns(size)
    nearest = np.rint(head)
    reduced = ((head - nearest) + tail) * (-math.pi if _is_odd(nearest) else math.pi)
    lo, hi = _sine(size if size < 1 else reduced, 0.0 if size < 1 else _REDUCTION_ERROR)
    ordinary = with_sign((lo, at_most(hi, size)), x < 0)
    return pick((x != 0) & (size < INF), ordinary, exactly(x if x == 0 else NAN))


@inline
def cos_point(x: float) -> Interval:
    """cos(pi (n + 1/2 + r)) is sin(pi r), negated for even n."""
    size = abs(x)
    head, tail = _half_turns(size)
    floor = np.floor(head)
    reduced = ((head - (floor + 0.5)) + tail) * (math.pi if _is_odd(floor) else -math.pi)
    ordinary = _sine(math.pi / 2 - size if size < 1 else reduced, _REDUCTION_ERROR)
    return pick((x != 0) & (size < INF), ordinary, exactly(1.0 if x == 0 else NAN))


@inline
def tan_point(x: float) -> Interval:
    """The quotient of the two enclosures. Up to the first pole, its magnitude lies above |x|."""
    size = abs(x)
    lo, hi = div(sin_point(size), cos_point(size))
    ordinary = with_sign((at_least(lo, size) if size < 1 else lo, hi), x < 0)
    return pick((x != 0) & (size < INF), ordinary, exactly(x if x == 0 else NAN))


@inline
def atan_point(x: float) -> Interval:
    """atan t = atan c + atan r, with c the nearest eighth and r = (t - c) / (1 + t c). It lies below |x|.

    t is |x| or its reciprocal, whose u is not magnified. t - c is exact, so r errs by 2 u, and its series
    by 1.1 u more. That term is at most 1.01 times the sum, and the table's 2.01 times: with the last
    rounding, 7.2 u. Taken from pi/2, it is the smaller part, and the constant and the rounding add 2 u.
    """
    size = abs(x)
    t = at_most(1 / size if size > 1 else size, 1.0)
    row = int(np.rint(t * ARCTANGENT_STEPS))
    centre = row / ARCTANGENT_STEPS
    r = (t - centre) / fma(t, centre, 1.0)
    angle = ARCTANGENTS[row] + fma(r * (r * r), horner(ARCTANGENT_TAIL, r * r), r)
    lo, hi = around(math.pi / 2 - angle if size > 1 else angle)
    return pick(size > 0, with_sign((lo, at_most(hi, size)), x < 0), exactly(x))


@inline
def _between(a: Interval, at_lo: Interval, at_hi: Interval) -> Interval:
    """sin or cos over an interval, from its enclosures at the ends.

    Both are monotonic on each side of zero up to 1. Elsewhere they leave the chord by under width^2 / 8.
    """
    hull = at_most(at_lo[0], at_hi[0]), at_least(at_lo[1], at_hi[1])
    width = a[1] - a[0]
    bulge = at_least(width * width, TINY)
    wider = at_least(sum_down(hull[0], -bulge), -_PAST_ONE), at_most(sum_up(hull[1], bulge), _PAST_ONE)
    monotonic = (a[0] >= -1) & (a[1] <= 1) & (not straddles_zero(a))
    return pick(is_open(a), pick(monotonic, hull, pick(width < 2, wider, (-_PAST_ONE, _PAST_ONE))), at_lo)


@inline
def sin(a: Interval) -> Interval:
    return _between(a, sin_point(a[0]), sin_point(a[1]))


@inline
def cos(a: Interval) -> Interval:
    return _between(a, cos_point(a[0]), cos_point(a[1]))


@inline
def tan(a: Interval) -> Interval:
    """It rises wherever the cosine keeps its sign."""
    at_lo = tan_point(a[0])
    return pick(is_open(a), pick(straddles_zero(cos(a)), (-INF, INF), (at_lo[0], tan_point(a[1])[1])), at_lo)


@inline
def atan(a: Interval) -> Interval:
    return atan_point(a[0])[0], atan_point(a[1])[1]
