"""First-tier enclosures of erf, erfc, the normal distribution and Gelu's stand-in for it. u = 2^-53."""

import math

from precisionlab.core.compiler import fma, horner, inline
from precisionlab.reference.elementary import at_most, exp_estimate
from precisionlab.reference.functions.exponential import around, distribution, odd_saturating
from precisionlab.reference.functions.series import (
    ERF,
    GELU_CUBIC_TERM,
    GELU_LINEAR_TERM,
    NORMAL_TAIL,
    TAIL_LIMIT,
    TAIL_STEP,
    TAIL_TERMS,
)
from precisionlab.reference.intervals import Interval, two_sum

_SQRT2 = math.sqrt(2)
# 35^2 / 2 is under EXP_LIMIT.
_FARTHEST = 35.0
# The cubic of Gelu's tanh form is 603 here, also under EXP_LIMIT.
_CUBIC_LIMIT = 20.0


@inline
def _tail_factor(a: float) -> float:
    """g(a) = e^(a^2/2) P(X > a) to a relative 2.5 u, for 0 <= a <= TAIL_LIMIT; an upper estimate beyond.

    g is a multiple of the integral of e^(-at - t^2/2) over t > 0. So it falls, and its n-th derivative
    is at most g times E|X|^n. Within 1/16 of a row of the table, eleven terms then miss it by under
    0.05 u, and those after the first add up to under 6% of it: with the coefficients' roundings,
    Horner's rule errs by 2.4 u.
    """
    near = at_most(a, TAIL_LIMIT)
    row = int(near / TAIL_STEP + 0.5)
    offset, factor = near - row * TAIL_STEP, 0.0
    for n in range(TAIL_TERMS):
        factor = fma(factor, offset, NORMAL_TAIL[row, TAIL_TERMS - 1 - n])
    return factor


@inline
def _bell(a: float, scale: float) -> float:
    """e^(-scale a^2) to a relative 3.6 u, for a power of two `scale`: a^2 is split exactly."""
    square = a * a
    decay = exp_estimate(-scale * square)
    return fma(decay, -scale * fma(a, a, -square), decay)


@inline
def _tail_estimate(a: float) -> float:
    """P(X > a) to a relative 8 u, for 0 <= a <= TAIL_LIMIT; an upper estimate beyond."""
    return _bell(at_most(a, _FARTHEST), 0.5) * _tail_factor(a)


@inline
def normal_cdf_point(x: float) -> Interval:
    tail = _tail_estimate(abs(x))
    return distribution(x, tail if x < 0 else 1 - tail, x < -TAIL_LIMIT)


@inline
def erf_point(x: float) -> Interval:
    """Under 1/2, a series whose later terms add up to under 10% of the first: 4 u in all.

    From there on, 1 - 2 P(X > sqrt(2) |x|), whose second term is the smaller: its 8 u, 2 u from the
    argument, since x erf'(x) < erf x, and one rounding.
    """
    size = abs(x)
    estimate = size * horner(ERF, size * size) if size < 0.5 else 1 - 2 * _tail_estimate(size * _SQRT2)
    return odd_saturating(x, around(estimate))


@inline
def erfc_point(x: float) -> Interval:
    """erfc |x| = 2 e^(-x^2) g(sqrt(2) |x|), and erfc(-x) = 2 - erfc x.

    As a |g'(a)| < g(a), the 2 u of g's argument are not magnified. With two roundings, that makes 11 u.
    """
    scaled = abs(x) * _SQRT2
    tail = _bell(at_most(abs(x), _FARTHEST / _SQRT2), 1.0) * _tail_factor(scaled)
    lo, hi = distribution(-x, tail if x > 0 else 1 - tail, scaled > TAIL_LIMIT)
    return 2 * lo, 2 * hi


@inline
def tanh_cdf_point(x: float) -> Interval:
    """(1 + tanh(t/2)) / 2, which is the sigmoid of t = sqrt(8/pi) (x + 0.044715 x^3).

    The lower tail magnifies t's relative error by t, so t is kept in two floats, good to 2^-100.
    The exponential's 2.5 u and three roundings remain.
    """
    size = at_most(abs(x), _CUBIC_LIMIT)
    (linear, linear_low), (cubic, cubic_low) = GELU_LINEAR_TERM, GELU_CUBIC_TERM
    square = size * size
    bend = cubic * square
    bend_low = fma(cubic, square, -bend) + fma(cubic, fma(size, size, -square), cubic_low * square)
    slope, dropped = two_sum(linear, bend)
    t = size * slope
    t_low = fma(size, dropped + bend_low + linear_low, fma(size, slope, -t))
    decay = exp_estimate(-t)
    decay = fma(decay, -t_low, decay)
    return distribution(x, (decay if x < 0 else 1.0) / (1 + decay), x < -_CUBIC_LIMIT)


@inline
def tanh_cdf(a: Interval) -> Interval:
    return tanh_cdf_point(a[0])[0], tanh_cdf_point(a[1])[1]


@inline
def normal_cdf(a: Interval) -> Interval:
    return normal_cdf_point(a[0])[0], normal_cdf_point(a[1])[1]


@inline
def erf(a: Interval) -> Interval:
    return erf_point(a[0])[0], erf_point(a[1])[1]


@inline
def erfc(a: Interval) -> Interval:
    return erfc_point(a[1])[0], erfc_point(a[0])[1]
