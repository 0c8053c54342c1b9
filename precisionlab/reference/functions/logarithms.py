"""First-tier enclosures of log2 and log10, exact at the powers of their base. u = 2^-53.

Each is `ln_estimate` times a constant: its 5.3 u, the constant's rounding and the product's make 7.3 u.
"""

import numpy as np

from precisionlab.core.compiler import inline
from precisionlab.formats.rounding import exponent_of, power_of_two
from precisionlab.reference.elementary import LOG2_E, at_least, at_most, ln_estimate
from precisionlab.reference.functions.exponential import around, exactly
from precisionlab.reference.functions.series import LOG10_E, POWERS_OF_TEN
from precisionlab.reference.intervals import INF, NAN, Interval, on_positives, pick

_LAST_POWER_OF_TEN = len(POWERS_OF_TEN) - 1.0


@inline
def _logarithm(x: float, estimate: float, whole: int, power: float) -> Interval:
    """`power` is the base to the `whole`. Beside it, the logarithm is on the same side of `whole`."""
    lo, hi = around(estimate)
    mark = float(whole)
    ends = pick(x > power, (at_least(lo, mark), hi), (lo, at_most(hi, mark)))
    special = -INF if x == 0 else (INF if x == INF else NAN)
    return pick((x > 0) & (x < INF), pick(x == power, exactly(mark), ends), exactly(special))


@inline
def log2_point(x: float) -> Interval:
    whole = exponent_of(x * 1.5)
    return _logarithm(x, ln_estimate(x) * LOG2_E, whole, power_of_two(whole))


@inline
def log10_point(x: float) -> Interval:
    estimate = ln_estimate(x) * LOG10_E
    whole = int(at_least(at_most(np.rint(estimate), _LAST_POWER_OF_TEN), 0.0))
    return _logarithm(x, estimate, whole, POWERS_OF_TEN[whole])


@inline
def log2(a: Interval) -> Interval:
    return on_positives(a, log2_point(a[0]), log2_point(a[1]))


@inline
def log10(a: Interval) -> Interval:
    return on_positives(a, log10_point(a[0]), log10_point(a[1]))
