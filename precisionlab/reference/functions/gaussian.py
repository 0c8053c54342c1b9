"""First-tier enclosures of erf and of the normal distribution function. u = 2^-53."""

import math

from precisionlab.compiler import fma, horner, inline
from precisionlab.reference.functions.exponential import (
    around,
    at_most,
    distribution,
    exp_estimate,
    odd_saturating,
)
from precisionlab.reference.functions.series import ERF, NORMAL_TAIL, TAIL_LIMIT, TAIL_STEP, TAIL_TERMS
from precisionlab.reference.intervals import Interval

_SQRT2 = math.sqrt(2)
# 35^2 / 2 is under EXP_LIMIT.
_FARTHEST = 35.0


@inline
def _tail_estimate(a: float) -> float:
    """P(X > a) = e^(-a^2/2) g(a) to a relative 8 u, for 0 <= a <= TAIL_LIMIT; an upper estimate beyond.

    g is a multiple of the integral of e^(-at - t^2/2) over t > 0. So it falls, and its n-th derivative
    is at most g times E|X|^n. Within 1/16 of a row of the table, eleven terms then miss it by under
    0.05 u, and those after the first add up to under 6% of it: with the coefficients' roundings,
    Horner's rule errs by 2.4 u. a^2 is split exactly. The exponential adds 2.5 u, and two roundings 2 u.
    """
    near, far = at_most(a, TAIL_LIMIT), at_most(a, _FARTHEST)
    row = int(near / TAIL_STEP + 0.5)
    offset, factor = near - row * TAIL_STEP, 0.0
    for n in range(TAIL_TERMS):
        factor = fma(factor, offset, NORMAL_TAIL[row, TAIL_TERMS - 1 - n])
    square = far * far
    decay = exp_estimate(-0.5 * square)
    return fma(decay, -0.5 * fma(far, far, -square), decay) * factor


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
def normal_cdf(a: Interval) -> Interval:
    return normal_cdf_point(a[0])[0], normal_cdf_point(a[1])[1]


@inline
def erf(a: Interval) -> Interval:
    return erf_point(a[0])[0], erf_point(a[1])[1]
