"""First-tier enclosures of expm1, log1p, tanh and the sigmoid.

As in `elementary.py`, u = 2^-53. Each estimate is derived to be good to a relative 30 u, and `around`
turns it into an interval. Known inequalities, such as tanh x < x, then give the side where it matters.
"""

from precisionlab.core.compiler import fma, inline
from precisionlab.reference import intervals
from precisionlab.reference.elementary import (
    EXP_LIMIT,
    at_least,
    at_most,
    exp_estimate,
    ln_estimate,
    split_exp,
)
from precisionlab.reference.intervals import INF, NAN, Interval, in_range, pick, two_sum, with_sign

MARGIN = 2.0**-48
"""32 u: an estimate's 30 u, and the rounding of the ends."""


@inline
def around(estimate: float) -> Interval:
    """Encloses a non-zero number."""
    size = abs(estimate)
    return with_sign(in_range((size * (1 - MARGIN), size * (1 + MARGIN))), estimate < 0)


@inline
def exactly(x: float) -> Interval:
    return x, x


@inline
def expm1_estimate(x: float) -> float:
    """e^x - 1 to a relative 7.1 u.

    p's error weighs most where s = 2 and the result is 0.414: under 5.1 u. s - 1 and the fma add u each.
    """
    scale, rest = split_exp(x)
    return fma(scale, rest, scale - 1)


@inline
def expm1_point(x: float) -> Interval:
    """e^x - 1 lies above both x and -1."""
    lo, hi = around(expm1_estimate(at_least(at_most(x, EXP_LIMIT), -EXP_LIMIT)))
    ends = at_least(lo, at_least(x, -1.0) if x < 1 else 1.0), (INF if x > EXP_LIMIT else hi)
    return pick((x != 0) & (abs(x) < INF), ends, exactly(-1.0 if x < 0 else x))


@inline
def log1p_estimate(x: float) -> float:
    """ln(1 + x) to a relative 14 u, for a finite x > -1.

    With 1 + x = w + d exactly, it is ln w + d/w to within (d/w)^2, which is a relative u at most.
    |ln w| is at most twice the result, so its error counts for 10.6 u. Two roundings follow.
    """
    whole, dropped = two_sum(1.0, x)
    return ln_estimate(whole) + dropped / whole


@inline
def log1p_point(x: float) -> Interval:
    """ln(1 + x) lies below x."""
    lo, hi = around(log1p_estimate(x))
    special = -INF if x == -1 else (NAN if x < 0 else x)
    return pick((x > -1) & (x != 0) & (x < INF), (lo, at_most(hi, x)), exactly(special))


@inline
def odd(x: float, size: Interval) -> Interval:
    """An odd function that keeps zeros and infinities, from an enclosure of its magnitude elsewhere."""
    return pick((x != 0) & (abs(x) < INF), with_sign(size, x < 0), exactly(x))


@inline
def odd_saturating(x: float, size: Interval) -> Interval:
    """An odd function that rises to 1, from an enclosure of its magnitude at a finite non-zero x."""
    special = 1.0 if x > 0 else (-1.0 if x < 0 else x)
    ordinary = with_sign((size[0], at_most(size[1], 1.0)), x < 0)
    return pick((x != 0) & (abs(x) < INF), ordinary, exactly(special))


@inline
def tanh_point(x: float) -> Interval:
    """tanh |x| = g / (g + 2) with g = e^2|x| - 1, and lies below |x|.

    g's error is not magnified, and two roundings make it 9.1 u. Past 40, tanh moves by under 2^-114.
    """
    grown = expm1_estimate(2 * at_most(abs(x), 40.0))
    lo, hi = around(grown / (grown + 2))
    return odd_saturating(x, (lo, at_most(hi, abs(x))))


@inline
def distribution(x: float, estimate: float, far_out: bool) -> Interval:
    """A function that rises from 0 through 1/2 at x = 0 to 1.

    Where `far_out`, the estimate of the lower tail is only an upper bound.
    """
    lo, hi = around(estimate)
    lo = at_least(lo, 0.5) if x >= 0 else (0.0 if far_out else lo)
    hi = at_most(hi, 0.5 if x <= 0 else 1.0)
    return pick(abs(x) < INF, (lo, hi), exactly(1.0 if x > 0 else (0.0 if x < 0 else x)))


@inline
def sigmoid_point(x: float) -> Interval:
    """With g = e^-|x|, it is 1 or g over 1 + g: g's 2.5 u and two roundings."""
    decay = exp_estimate(-at_most(abs(x), EXP_LIMIT))
    return distribution(x, (decay if x < 0 else 1.0) / (1 + decay), x < -EXP_LIMIT)


@inline
def expm1(a: Interval) -> Interval:
    return expm1_point(a[0])[0], expm1_point(a[1])[1]


@inline
def log1p(a: Interval) -> Interval:
    ends = log1p_point(a[0])[0], log1p_point(a[1])[1]
    return pick(a[0] < -1, pick(a[1] > -1, (-INF, INF), (NAN, NAN)), ends)


@inline
def tanh(a: Interval) -> Interval:
    return tanh_point(a[0])[0], tanh_point(a[1])[1]


@inline
def sigmoid(a: Interval) -> Interval:
    return sigmoid_point(a[0])[0], sigmoid_point(a[1])[1]


@inline
def gate(a: Interval, share: Interval) -> Interval:
    """a * share, except that a share of exactly 0 wins over an infinity: the limit of x sigmoid(x)."""
    shut = (share[0] == 0) & (share[1] == 0) & (abs(a[0]) == INF) & (a[0] == a[1])
    return pick(shut, exactly(-0.0 if a[0] < 0 else 0.0), intervals.mul(a, share))
