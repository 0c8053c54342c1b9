"""The library's Power: two ways to form |x|^y, and each chip's special cases."""

import functools
import math
from collections.abc import Callable
from typing import Any

from precisionlab.chip.library.formula import (
    LIBRARY_TYPES,
    OPERATOR_TYPES,
    Formula,
    Variants,
    coefficients,
    fp32,
    is_910b,
    negated,
    polynomial,
    whole,
)
from precisionlab.program.kernel import kernel
from precisionlab.program.machine import Machine

_SQRT_HALF = fp32(0x3F3504F3)
_LN2_HIGH, _LN2_LOW = coefficients(0x3F317218, 0xB102E308)
_ATANH = coefficients(0x3E048000, 0x3E115D4C, 0x3E4CD0EC, 0x3EAAAAA8)
_OVERFLOWS_FROM = fp32(0x42B17218)
_UNDERFLOWS_BELOW = -104.0
_COUNTS_AS_WHOLE = 1e-8


def _by_ln(m: Machine, size: Any, y: Any) -> Any:
    return m.exp(m.mul(y, m.ln(size)))


def _split(m: Machine, size: Any) -> tuple[Any, Any]:
    """size as fraction * 2^exponent, with the fraction in [sqrt(1/2), sqrt(2)).

    The vendor reads the bits. These exact scalings give the same pair, and have a meaning in real numbers.
    """
    exponent = m.const(0, size.format)
    for step, limit in ((100, 2.0**-60), (64, _SQRT_HALF)):
        small = m.compare(size, limit, "lt")
        size = m.select(small, m.mul(size, 2.0**step), size)
        exponent = m.select(small, m.sub(exponent, step), exponent)
    for step in (64, 32, 16, 8, 4, 2, 1, 1):
        large = m.compare(size, _SQRT_HALF * 2.0**step, "ge")
        size = m.select(large, m.mul(size, 2.0**-step), size)
        exponent = m.select(large, m.add(exponent, step), exponent)
    return size, exponent


def _long_ln(m: Machine, size: Any) -> tuple[Any, Any]:
    """ln(size) in two floats: exponent * ln 2, plus twice the atanh of (fraction - 1) / (fraction + 1)."""
    fraction, exponent = _split(m, size)
    inverse, gap = m.div(1.0, m.add(fraction, 1.0)), m.sub(fraction, 1.0)
    ratio = m.mul(gap, inverse)
    ratio_low = m.mul(inverse, m.mul_add(negated(m, gap), ratio, m.add(m.mul(ratio, -2.0), gap)))
    square = m.mul(ratio, ratio)
    series = m.mul(polynomial(m, _ATANH, square, fused=True), square)
    ratio, ratio_low = m.mul(ratio, 2.0), m.mul(ratio_low, 2.0)

    head = m.add(m.mul(exponent, _LN2_HIGH), ratio)
    low_terms = m.mul_add(exponent, _LN2_LOW, m.mul_add(m.mul(ratio_low, 3.0), series, ratio_low))
    dropped = m.sub(ratio, m.mul_add(exponent, -_LN2_HIGH, head))
    tail = m.add(low_terms, m.mul_add(ratio, series, dropped))
    high = m.add(head, tail)
    return high, m.add(m.sub(head, high), tail)


def _by_long_ln(m: Machine, size: Any, y: Any) -> Any:
    high, low = _long_ln(m, size)
    exponent = m.mul(high, y)
    estimate = m.exp(exponent)
    correction = m.mul_add(low, y, m.mul_add(high, y, negated(m, exponent)))
    corrected = m.mul_add(correction, estimate, estimate)
    corrected = m.select(m.compare(exponent, _UNDERFLOWS_BELOW, "lt"), 0.0, corrected)
    return m.select(m.compare(exponent, _OVERFLOWS_FROM, "ge"), math.inf, corrected)


def _power(m: Machine, x: Any, y: Any, magnitude: Callable[[Machine, Any, Any], Any]) -> Any:
    """Each special case overrides those above it."""
    size, y_size = m.abs(x), m.abs(y)
    is_odd = m.compare(m.sub(y_size, m.mul(whole(m, m.mul(y_size, 0.5), "floor"), 2.0)), 1.0, "eq")
    ordinary = m.select(m.compare(size, 1.0, "eq"), 1.0, magnitude(m, size, y))
    inverted, infinity = m.compare(y, 0.0, "lt"), m.const(math.inf, x.format)
    is_zero, is_infinite = m.compare(size, 0.0, "eq"), m.compare(size, math.inf, "eq")
    is_whole = m.compare(y, whole(m, y, "floor"), "eq")
    result = m.select(m.compare(x, 0.0, "lt"), m.select(is_whole, ordinary, math.nan), ordinary)
    result = m.select(is_zero, m.select(inverted, infinity, 0.0), result)
    result = m.select(is_infinite, m.select(inverted, 0.0, infinity), result)
    result = m.select(is_odd, m.copysign(result, x), result)
    result = m.select(m.compare(x, x, "eq"), m.select(m.compare(y, y, "eq"), result, math.nan), math.nan)
    return m.select(m.compare(y, 0.0, "eq"), 1.0, m.select(m.compare(x, 1.0, "eq"), 1.0, result))


def _power_on_910b(m: Machine, x: Any, y: Any) -> Any:
    """There every comparison with NaN is false, so a NaN base with a whole exponent gives 1."""
    y_size = m.abs(y)
    nearest = whole(m, y_size, "rint")
    is_whole = m.compare(m.abs(m.sub(y_size, nearest)), _COUNTS_AS_WHOLE, "lt")
    is_odd = m.compare(m.sub(nearest, m.mul(whole(m, m.mul(nearest, 0.5), "floor"), 2.0)), 1.0, "eq")
    result = _by_ln(m, m.abs(x), y)
    result = m.select(is_whole, m.select(is_odd, m.copysign(result, x), result), result)
    is_endless = m.compare(y_size, math.inf, "eq")
    result = m.select(is_endless, m.select(m.compare(x, -1.0, "eq"), 1.0, result), result)
    result = m.select(m.compare(y, 0.0, "ne"), m.select(m.compare(x, 1.0, "ne"), result, 1.0), 1.0)
    checked = m.select(m.compare(x, 0.0, "ge"), result, math.nan)
    for is_allowed in (is_whole, is_endless, m.compare(x, -math.inf, "eq")):
        checked = m.select(is_allowed, result, checked)
    return checked


def _intrinsic_power(m: Machine, x: Any, y: Any) -> Any:
    return _power_on_910b(m, x, y) if is_910b(m) else _power(m, x, y, _by_ln)


POW = Variants(
    "pow",
    {
        "intrinsic": Formula(_intrinsic_power, LIBRARY_TYPES, known_on_910b=True),
        "double_float": Formula(
            functools.partial(_power, magnitude=_by_long_ln), OPERATOR_TYPES, only_950=True
        ),
    },
    {"double_float_tech": "double_float"},
)


@kernel(name="pow", reference="pow", evidence="source")
def power(m: Machine, x: Any, y: Any, *, variant: str = "intrinsic") -> Any:
    """Power: exp(y ln |x|), with the logarithm in one float or in two"""
    return POW.run(variant, m, x, y)
