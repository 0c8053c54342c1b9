"""The rough tier: a float64 midpoint and a radius, at a fraction of the cost of intervals.

The exact value lies within the radius of the midpoint. A zero radius makes it the midpoint itself, with its
sign, and an infinite or NaN radius means unknown. With u = 2^-53, each bound below is to first order. The
factor SLACK covers the rest: the roundings made in computing the radius, and the terms of second order, since
a function or a divisor is given up on once its own radius passes SMALL.
"""

import math
from typing import Any

import numpy as np

from precisionlab.core.compiler import bits64, float64_of, fma, inline, jit
from precisionlab.formats.format import Array
from precisionlab.reference.elementary import at_least, at_most, exp_estimate, ln_estimate
from precisionlab.reference.functions.exponential import expm1_estimate, log1p_estimate
from precisionlab.reference.intervals import HUGE, INF, NAN, TINY, Interval, pick, two_sum

Rough = tuple[float, float]

U = 2.0**-53
SMALL = 2.0**-20
SLACK = 1 + 2.0**-17
_EXP_LIMIT = 600.0
_LANES = 32


@inline
def _floor(result: float, radii: float) -> float:
    """Covers what a product, or its radius, may lose by underflowing."""
    return TINY if (radii > 0) | (abs(result) < TINY) else 0.0


@inline
def _over(size: float) -> float:
    """A chord of 1 / size, which lies above it by an eighth at most, and spares a division."""
    return float64_of((0x7FE << 52) - bits64(size))


@inline
def add(a: Rough, b: Rough) -> Rough:
    """The rounding error is known exactly, and is NaN if a term or the sum is not finite."""
    total, error = two_sum(a[0], b[0])
    return total, (a[1] + b[1] + abs(error)) * SLACK


@inline
def sub(a: Rough, b: Rough) -> Rough:
    return add(a, (-b[0], b[1]))


@inline
def mul(a: Rough, b: Rough) -> Rough:
    product, a_size, b_size = a[0] * b[0], abs(a[0]) + a[1], abs(b[0]) + b[1]
    spread = fma(abs(a[0]), b[1], fma(b_size, a[1], abs(fma(a[0], b[0], -product))))
    # An exact zero stays one, if the other factor's sign is known.
    vanishes = (at_most(a_size, b_size) == 0) & (a[1] + b[1] <= (a_size + b_size) / 4)
    return product, fma(spread, SLACK, 0.0 if vanishes else _floor(product, a[1] + b[1]))


@inline
def div(a: Rough, b: Rough) -> Rough:
    """a/b - q = (a - q b) / b for any q. With |b| over 2^-170, what underflows there stays under TINY."""
    quotient, size = a[0] / b[0], abs(b[0])
    missed = a[1] + abs(fma(-quotient, b[0], a[0]))
    floor = 0.0 if abs(a[0]) + a[1] == 0 else _floor(at_most(abs(quotient), abs(a[0])), missed + b[1])
    radius = fma(fma(abs(quotient), b[1], missed) * SLACK, _over(size), floor)
    return quotient, (radius if (b[1] + 2.0**-190 <= SMALL * size) & (size < HUGE) else NAN)


@inline
def sqrt(a: Rough) -> Rough:
    """sqrt(a) - s = (a - s^2) / (sqrt(a) + s)."""
    root = math.sqrt(a[0])
    radius = fma((a[1] + abs(fma(-root, root, a[0]))) / root, SLACK / 2, _floor(root, a[1]))
    return root, (radius if (a[1] <= SMALL * a[0]) & (a[0] > TINY) else NAN)


@inline
def _function(value: float, rounding: float, spread: float, valid: bool) -> Rough:
    """`value` is good to a relative `rounding`, and the operand's radius moves it by `spread`."""
    return value, (fma(fma(abs(value), rounding, spread), SLACK, TINY) if valid else NAN)


@inline
def exp(a: Rough) -> Rough:
    value = exp_estimate(a[0])
    return value, (
        value * fma(a[1], SLACK, 2.5 * U * SLACK) if (abs(a[0]) < _EXP_LIMIT) & (a[1] <= SMALL) else NAN
    )


@inline
def expm1(a: Rough) -> Rough:
    value = expm1_estimate(a[0])
    return _function(value, 7.1 * U, a[1] * (value + (1 + SMALL)), (abs(a[0]) < _EXP_LIMIT) & (a[1] <= SMALL))


@inline
def ln(a: Rough) -> Rough:
    spread = a[1] * _over(a[0])
    return _function(ln_estimate(a[0]), 5.3 * U, spread, (a[0] > TINY) & (a[0] < HUGE) & (spread <= SMALL))


@inline
def log1p(a: Rough) -> Rough:
    spread = a[1] * _over(1 + a[0])
    return _function(log1p_estimate(a[0]), 14 * U, spread, (a[0] > -1) & (a[0] < HUGE) & (spread <= SMALL))


@inline
def tanh(a: Rough) -> Rough:
    """As in `tanh_point`. The slope is 1 - tanh^2, and changes by less than the operand does."""
    grown = expm1_estimate(2 * at_most(abs(a[0]), 40.0))
    size = grown / (grown + 2)
    spread = a[1] * fma(-size, size, 1 + 2 * SMALL)
    return _function(math.copysign(size, a[0]), 9.2 * U, spread, (abs(a[0]) < INF) & (a[1] <= SMALL))


@inline
def times_tanh_of_log1p(a: Rough, t: Rough) -> Rough:
    """a n / (n + 2) with n = t (t + 2), for t > 0: five roundings. It magnifies no relative error in t."""
    share = (t[0] + 2) / fma(t[0], t[0] + 2, 2.0)
    gate = t[0] * share
    spread = fma(abs(a[0]), fma(gate, 5 * U, t[1] * share), a[1] * gate)
    reach = fma(spread, SLACK, at_most(abs(a[0]) + a[1], TINY))
    return a[0] * gate, (reach if (t[0] > TINY) & (t[0] < 2.0**500) & (t[1] <= SMALL * t[0]) else NAN)


@inline
def sigmoid(a: Rough) -> Rough:
    """As in `sigmoid_point`. The slope is at most the value."""
    decay = exp_estimate(-abs(a[0]))
    value = (decay if a[0] < 0 else 1.0) / (1 + decay)
    return _function(value, 6 * U, a[1] * value, (abs(a[0]) < _EXP_LIMIT) & (a[1] <= SMALL))


@jit
def over_one_plus_exp(
    a: Array, a_radius: Array, z: Array, z_radius: Array, middle: Array, radius: Array
) -> None:
    """a / (1 + e^z). An error in e^z counts by its share of the sum, and each later step adds u."""
    # One loop for both would wait on its own long chain.
    for i in range(middle.size):
        middle[i] = exp_estimate(z[i])
    for i in range(middle.size):
        inverse = 1 / (1 + middle[i])
        value, share = a[i] * inverse, fma(middle[i] * inverse, z_radius[i] + 2.5 * U, 3 * U)
        spread = fma(abs(value), share, a_radius[i] * inverse)
        reach = fma(spread, SLACK, at_most(abs(a[i]) + a_radius[i], TINY))
        middle[i], radius[i] = value, (reach if (abs(z[i]) < _EXP_LIMIT) & (z_radius[i] <= SMALL) else NAN)


@inline
def _apart(a: Rough, b: Rough) -> bool:
    """Whether the midpoints are in the order of the exact values."""
    radii = a[1] + b[1]
    return (abs(a[0] - b[0]) > radii * SLACK) | (radii == 0)


@inline
def maximum(a: Rough, b: Rough) -> Rough:
    """Where they overlap, the result moves no more than both operands together. -0 is below +0."""
    larger = pick(a[0] > b[0], a, b)
    middle = float64_of(bits64(a[0]) & bits64(b[0])) if a[0] == b[0] else larger[0]
    radius = larger[1] if _apart(a, b) else (a[1] + b[1]) * SLACK
    return middle, (radius if (a[0] == a[0]) & (b[0] == b[0]) else NAN)


@inline
def minimum(a: Rough, b: Rough) -> Rough:
    middle, radius = maximum((-a[0], a[1]), (-b[0], b[1]))
    return -middle, radius


@inline
def _truth(holds: bool, a: Rough, b: Rough) -> Rough:
    return (1.0 if holds else 0.0), (0.0 if _apart(a, b) else NAN)


@inline
def less(a: Rough, b: Rough) -> Rough:
    return _truth(a[0] < b[0], a, b)


@inline
def less_equal(a: Rough, b: Rough) -> Rough:
    return _truth(a[0] <= b[0], a, b)


@inline
def equal(a: Rough, b: Rough) -> Rough:
    return _truth(a[0] == b[0], a, b)


@inline
def from_interval(a: Interval) -> Rough:
    middle = a[0] / 2 + a[1] / 2
    radius = fma((a[1] - middle) + (middle - a[0]), SLACK, TINY)
    return pick(a[0] < a[1], (middle, radius), (a[0], 0.0))


@inline
def _reach(a: Rough) -> float:
    """From the midpoint to the ends, which are open, and which rounding moves by u times their size."""
    return fma(abs(a[0]), U, a[1]) * SLACK if a[1] != 0 else 0.0


@inline
def to_interval(a: Rough) -> Interval:
    ends = a[0] - _reach(a), -(-a[0] - _reach(a))
    return pick((abs(a[0]) < HUGE) & (a[1] < HUGE), ends, (-INF, INF))


@jit
def conclusions(middle: Array, radius: Array, ceiling: Array, lo: Array, hi: Array) -> None:
    """Intervals, for values whose magnitude is strictly under the ceiling's, unless their radius is zero.

    One is left unknown where the interval tier may do better. That is where it holds a multiple of 1/16 of an
    fp32 step, as every format's values, ties and histogram edges are.
    """
    for i in range(lo.size):
        size, reach = abs(middle[i]), _reach((middle[i], radius[i]))
        near, far = size - reach, at_most(size + reach, abs(ceiling[i]))
        # The far end is open, so it may lie on such a multiple.
        known = ((bits64(near) ^ (bits64(far) - (near < far))) & -(1 << 25) == 0) & (far < HUGE)
        ends = pick(bits64(middle[i]) < 0, (-far, -near), (near, far))
        lo[i], hi[i] = pick(known, ends, (-INF, INF))


@jit
def with_intervals(
    lo: Array,
    hi: Array,
    middle: Array,
    radius: Array,
    other_lo: Array,
    other_hi: Array,
    to_lo: Array,
    to_hi: Array,
) -> None:
    """`conclusions`, or where they are unknown, what the radius and the interval tier both allow."""
    for i in range(lo.size):
        own, other = to_interval((middle[i], radius[i])), (other_lo[i], other_hi[i])
        common = pick(other[0] < other[1], (at_least(own[0], other[0]), at_most(own[1], other[1])), other)
        to_lo[i], to_hi[i] = pick(lo[i] == -INF, common, (lo[i], hi[i]))


@jit
def share_of(middle: Array, share: float, radius: Array) -> None:
    for i in range(radius.size):
        radius[i] = abs(middle[i]) * share


@jit
def select(
    mask: Array,
    mask_radius: Array,
    yes: Array,
    yes_radius: Array,
    no: Array,
    no_radius: Array,
    middle: Array,
    radius: Array,
) -> None:
    for i in range(middle.size):
        middle[i], chosen = pick(mask[i] != 0, (yes[i], yes_radius[i]), (no[i], no_radius[i]))
        radius[i] = chosen if (mask_radius[i] == 0) & (mask[i] == mask[i]) else NAN


@inline
def _with_term(partial: tuple[float, float, float], term: Rough) -> tuple[float, float, float]:
    """The rounded total, the sum of its errors, and the radius.

    Adding up n errors errs by n u times their sizes, which for the longest row is far under 2^-30 of them.
    """
    total, error = two_sum(partial[0], term[0])
    return total, partial[1] + error, fma(abs(error), 2.0**-30, partial[2] + term[1])


def lanes_for(length: int) -> int:
    """How many partial sums `sum_rows` should keep side by side."""
    return _LANES if length >= 2 * _LANES else 1


@jit
def sum_rows(
    terms: Array, radii: Array, totals: Array, errors: Array, spreads: Array, middle: Array, radius: Array
) -> None:
    """`totals`, `errors` and `spreads` are room for the partial sums."""
    length, lanes = np.uint64(terms.size // middle.size), np.uint64(totals.size)
    whole = length // lanes * lanes if lanes > 1 else np.uint64(0)
    for row in range(np.uint64(middle.size)):
        first, partial = row * length, (-0.0, 0.0, 0.0)
        if whole:
            for i in range(lanes):
                totals[i], errors[i], spreads[i] = partial
            for start in range(first, first + whole, lanes):
                for i in range(lanes):
                    term = terms[start + i], radii[start + i]
                    totals[i], errors[i], spreads[i] = _with_term((totals[i], errors[i], spreads[i]), term)
            for i in range(lanes):
                partial = _with_term(partial, (totals[i], spreads[i]))
                partial = partial[0], partial[1] + errors[i], partial[2]
        for i in range(first + whole, first + length):
            partial = _with_term(partial, (terms[i], radii[i]))
        # Adding a zero correction would lose the sign of a zero.
        middle[row], radius[row] = add((partial[0], partial[2]), (partial[1] if partial[1] else -0.0, 0.0))


def _unary_loop(operation: Any) -> Any:
    def loop(a: Array, a_radius: Array, middle: Array, radius: Array) -> None:
        for i in range(middle.size):
            middle[i], radius[i] = operation((a[i], a_radius[i]))

    return jit(loop)


def _binary_loop(operation: Any) -> Any:
    def loop(a: Array, a_radius: Array, b: Array, b_radius: Array, middle: Array, radius: Array) -> None:
        for i in range(middle.size):
            middle[i], radius[i] = operation((a[i], a_radius[i]), (b[i], b_radius[i]))

    return jit(loop)


_BINARY = {"max": maximum, "min": minimum, "lt": less, "le": less_equal, "eq": equal}
LOOPS = {
    **{own.__name__: _unary_loop(own) for own in (sqrt, exp, expm1, ln, log1p, tanh, sigmoid)},
    **{own.__name__: _binary_loop(own) for own in (add, sub, mul, div, times_tanh_of_log1p)},
    **{name: _binary_loop(own) for name, own in _BINARY.items()},
    "select": select,
    "over_one_plus_exp": over_one_plus_exp,
}
"""Each takes a midpoint and a radius for each operand, and then for the result."""

from_intervals, to_intervals = _unary_loop(from_interval), _unary_loop(to_interval)
