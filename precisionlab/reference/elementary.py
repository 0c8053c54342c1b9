"""exp and ln in float64, with derived error bounds. They use no libm, so every host gives the same bits.

Below, u = 2^-53: one rounding of a result in [1, 2) errs by at most u, and any by at most u relatively.
"""

import math

from precisionlab.core.compiler import bits64, float64_of, fma, horner, inline
from precisionlab.formats.rounding import power_of_two
from precisionlab.reference.intervals import INF, NAN, Interval, on_positives, pick

LN2_HI = float.fromhex("0x1.62e42fefa39efp-1")
LN2_LO = float.fromhex("0x1.abc9e3b39803fp-56")
"""LN2_HI + LN2_LO is ln 2 to within 2^-110."""
LOG2_E = float.fromhex("0x1.71547652b82fep+0")

EXP_LIMIT = 620.0
"""e^620 < 2^895, so exp stays between TINY and HUGE."""

_INTEGER_SHIFTER = 1.5 * 2.0**52
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_EXP_EVEN, _EXP_ODD = (tuple(1 / math.factorial(n) for n in range(last, 1, -2)) for last in (12, 13))
_COARSE_EVEN, _COARSE_ODD = (tuple(1 / math.factorial(n) for n in range(last, -1, -2)) for last in (10, 9))
_ATANH_SERIES = tuple(1 / n for n in range(21, 1, -2))
_COARSE_ATANH = tuple(2 / n for n in range(15, 0, -2))


@inline
def _reduce_by_ln2(x: float) -> tuple[int, float]:
    """k and r with x = k ln 2 + r and |r| < 0.3466, for |x| <= EXP_LIMIT. r errs by under 0.26 u.

    The first fma is exact: where k is not 0, both its terms are multiples of 2^-54 and the result is
    under 1/2. The second rounds by at most 2^-55, and ln 2's own error adds under 2^-100.
    """
    shifted = fma(x, LOG2_E, _INTEGER_SHIFTER)
    k = shifted - _INTEGER_SHIFTER
    return bits64(shifted) - bits64(_INTEGER_SHIFTER), fma(-k, LN2_LO, fma(-k, LN2_HI, x))


@inline
def split_exp(x: float) -> tuple[float, float]:
    """A power of two s, and p with e^x = s (1 + p), for |x| <= EXP_LIMIT. p errs by under 0.9 u.

    p = r + r^2 T, and T, which lies in (0.44, 0.57), is summed as its even and its odd terms, which do not
    wait for each other. Their roundings and that of their sum cost it 1.15 u. As r^2 < 0.121, that is 0.14 u
    in p. Rounding r^2 adds 0.07 u, the last fma 0.25 u, the terms past r^13 0.06 u, and the error in r 1.42 *
    0.26 u. Where s is 1, r is exact and r^2 T is under 0.19 |p|, so p is also good to a relative 1.9 u.
    """
    k, r = _reduce_by_ln2(x)
    square = r * r
    return power_of_two(k), fma(square, fma(r, horner(_EXP_ODD, square), horner(_EXP_EVEN, square)), r)


@inline
def exp_estimate(x: float) -> float:
    """e^x to a relative 2.5 u: 0.9 u of a value above 0.7, and one rounding."""
    scale, rest = split_exp(x)
    return fma(scale, rest, scale)


@inline
def coarse_exp(x: float) -> float:
    """e^x to a relative 2^-41.3, for |x| <= 200.

    The terms past r^10 are under 2.3e-13, of a value above 0.7. Leaving out LN2_LO costs under 7e-15, and the
    roundings far less.
    """
    shifted = fma(x, LOG2_E, _INTEGER_SHIFTER)
    r = fma(_INTEGER_SHIFTER - shifted, LN2_HI, x)
    square = r * r
    return fma(r, horner(_COARSE_ODD, square), horner(_COARSE_EVEN, square)) * power_of_two(
        bits64(shifted) - bits64(_INTEGER_SHIFTER)
    )


@inline
def at_most(x: float, limit: float) -> float:
    """NaN becomes the limit too, so that what follows is always safe to compute."""
    return x if x < limit else limit


@inline
def at_least(x: float, limit: float) -> float:
    return x if x > limit else limit


@inline
def exp_point(x: float) -> Interval:
    """Encloses e^x: a margin of 4 u covers the estimate's error and its own rounding."""
    value = exp_estimate(at_least(at_most(x, EXP_LIMIT), -EXP_LIMIT))
    # The side of 1 is known however small x is; at x = 0 both clamps meet in the point 1.
    lo = at_least(value * (1 - 2.0**-51), 1.0 if x >= 0 else 0.0)
    hi = at_most(value * (1 + 2.0**-51), 1.0 if x <= 0 else INF)
    special = 0.0 if x < 0 else x
    return pick(
        abs(x) < INF, (0.0 if x < -EXP_LIMIT else lo, INF if x > EXP_LIMIT else hi), (special, special)
    )


@inline
def exp(a: Interval) -> Interval:
    return exp_point(a[0])[0], exp_point(a[1])[1]


@inline
def twice_atanh(s: float) -> float:
    """ln((1 + s) / (1 - s)) for |s| < 0.1716, to a relative 1.1 u.

    The series after 2s is under 1% of the result and good to 4 u, and what follows its tenth term is
    under 0.01 u. The last fma rounds by u.
    """
    square = s * s
    return 2 * fma(s * square, horner(_ATANH_SERIES, square), s)


@inline
def _reduce_by_two(x: float) -> tuple[float, float]:
    """k and s = (m - 1) / (m + 1), where x = 2^k m with m in [sqrt(1/2), sqrt(2)). s errs by 2 u."""
    shift = (bits64(x) - _SQRT_HALF_BITS) & -(1 << 52)
    m = float64_of(bits64(x) - shift)
    # AVX2 can neither convert an int64 nor shift its sign in.
    k = float64_of(bits64(_INTEGER_SHIFTER) + ((shift + (1 << 62)) >> 52 & 0x7FF)) - (_INTEGER_SHIFTER + 1024)
    return k, (m - 1) / (m + 1)


@inline
def ln_estimate(x: float) -> float:
    """ln x for a positive normal x, to a relative 5.3 u.

    The error in s is 2.1 u in ln m, and `twice_atanh` adds 1.1 u. As |ln m| <= |ln x|, each of the two fmas
    adds u at most.
    """
    k, s = _reduce_by_two(x)
    return fma(k, LN2_HI, fma(k, LN2_LO, twice_atanh(s)))


@inline
def coarse_ln(x: float) -> float:
    """The same to a relative 2^-44.6: the terms past s^15 cost 3.5e-14, and the roundings under 9 u."""
    k, s = _reduce_by_two(x)
    return fma(k, LN2_HI, s * horner(_COARSE_ATANH, s * s))


@inline
def ln_point(x: float) -> Interval:
    """Encloses ln x: a margin of 8 u covers the estimate's error and its own rounding. ln 1 is exact."""
    value = ln_estimate(x)
    margin = abs(value) * 2.0**-50
    special = -INF if x == 0 else (INF if x == INF else NAN)
    return pick((x > 0) & (x < INF), (value - margin, value + margin), (special, special))


@inline
def ln(a: Interval) -> Interval:
    return on_positives(a, ln_point(a[0]), ln_point(a[1]))
