"""The library's inverse functions, its tangent, Erfc and iterated Fmod, which only source kernels call.

Each product and sum is an instruction of its own. The functions take fp32, and fp16 by way of fp32.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import FP16, FP32
from precisionlab.program.machine import Machine
from precisionlab.program.value import Value

_ARCSINE = [math.comb(2 * k, k) / (4**k * (2 * k + 1)) for k in range(8)]
_ARCTANGENT = [(-1) ** k / (2 * k + 1) for k in range(7)]
_FITTED_ARCTANGENT = (
    *(-0.333329409, 0.199887753, -0.141718030, 0.105184801),
    *(-0.0725297481, 0.0398497507, -0.0143969795, 0.00245002890),
)
_HALF_PI_FACTORS = (1.68325555, 0.933189452)
_PI_IN_PARTS = (3.140625, 9.670257568359375e-4, 6.2771141529e-7, 1.2164491636e-10, -1.0291767438e-13)
_HALF_PI_EXCESS = 4.371139000189375e-8
"""By how much fp32's pi/2 is too large."""
_TANGENT_NUMERATOR = (61.20362572811089, -6.87115736516342, 0.06985208315519988)
_TANGENT_POLE = 24.804892886112677
"""The square of the next pole's place, as fitted."""
_ERFC_NUMERATOR = (
    *(43.80524149, 42.12761755, 21.07740710, 5.245623129, 0.5681528564),
    *(-3.848015171e-4, 2.517003236e-5, -9.856738394e-7, 1.735313680e-8),
)
_ERFC_DENOMINATOR = (43.80524152, 91.55653738, 80.58268949, 37.56930664, 9.349684299, 1.0)


def _horner(m: Machine, coefficients: Sequence[float], x: Any) -> Any:
    """The constant term comes first."""
    total = m.add(m.mul(x, coefficients[-1]), coefficients[-2])
    for coefficient in reversed(coefficients[:-2]):
        total = m.add(m.mul(total, x), coefficient)
    return total


def _sign_by_division(m: Machine, x: Value) -> Any:
    large = 2.0**15 if x.format is FP16 else 2.0**62
    scaled = m.mul(x, large)
    return m.div(scaled, m.add(m.abs(scaled), 1 / large))


def _arcsine_series(m: Machine, square: Any, root: Any, coefficients: Sequence[float] = _ARCSINE) -> Any:
    return m.mul(_horner(m, coefficients, square), root)


def _wide_arcsine(m: Machine, x: Value, is_950: bool) -> Any:
    """Above the root of a half it is pi/2 less the cosine's series. For fp16 the lower series is in fp16."""
    wide = _widened(m, x)
    square = m.mul(wide, wide)
    rest = m.add(m.mul(square, -1.0), 1.0)
    cosine = m.sqrt(rest)
    if x.format is FP16:
        size = m.abs(x)
        lower = _arcsine_series(m, m.mul(size, size), size)
        coefficients = [float(FP16.dtype.type(term)) for term in _ARCSINE] if is_950 else _ARCSINE
        upper = _arcsine_series(m, rest, cosine, coefficients)
    else:
        size = m.sqrt(square)
        lower, upper = _arcsine_series(m, square, size), _arcsine_series(m, m.mul(cosine, cosine), cosine)
    weight = m.select(m.compare(size, math.sqrt(0.5), "lt"), m.const(1.0, x.format), 0.0)
    upper = m.mul(m.add(m.mul(upper, -1.0), math.pi / 2), _widened(m, m.sub(1.0, weight)))
    return m.mul(m.add(_widened(m, m.mul(lower, weight)), upper), _widened(m, _sign_by_division(m, x)))


def _arccosine(m: Machine, x: Value, is_950: bool) -> Any:
    return m.mul(m.add(_wide_arcsine(m, x, is_950), -math.pi / 2), -1.0)


def _arctangent_series(m: Machine, x: Any, degree: int, is_950: bool) -> Any:
    """The 950's library takes the last coefficient twice, and in the longer series leaves out a product."""
    square = m.mul(x, x)
    if not is_950:
        return m.mul(_horner(m, _ARCTANGENT[: degree + 1], square), x)
    top = _ARCTANGENT[degree]
    total = m.mul(square, top) if degree == 4 else _horner(m, [_ARCTANGENT[5], top, top], square)
    for coefficient in reversed(_ARCTANGENT[1:5]):
        total = m.mul(m.add(total, coefficient), square)
    return m.mul(m.add(total, 1.0), x)


def _arctangent(m: Machine, x: Value, is_950: bool) -> Any:
    """The least of four series, around 0, pi/8, pi/4 and 3 pi/8."""
    series = functools.partial(_arctangent_series, m, is_950=is_950)

    def turned_by_an_eighth(t: Any) -> Any:
        tangent = math.tan(math.pi / 8)
        return m.abs(m.div(m.add(t, -tangent), m.add(m.mul(t, tangent), 1.0)))

    clipped = m.max(m.min(_widened(m, x), 10000.0), -10000.0)
    size = m.abs(clipped)
    turned = m.abs(m.div(m.add(size, -1.0), m.add(size, 1.0)))
    estimates = (
        series(size, 4),
        m.add(series(turned_by_an_eighth(size), 4), math.pi / 8),
        m.add(series(turned, 4), math.pi / 4),
        m.add(m.add(series(turned_by_an_eighth(turned), 6), math.pi / 8), math.pi / 4),
    )
    return m.mul(functools.reduce(m.min, estimates), _sign_by_division(m, clipped))


def _fitted_arctangent(m: Machine, x: Value, _is_950: bool) -> Any:
    size = m.abs(_widened(m, x))
    is_large = m.compare(size, 1.0, "ge")
    small = m.select(is_large, m.div(1.0, size), size)
    square = m.mul(small, small)
    total = m.const(_FITTED_ARCTANGENT[-1], FP32)
    for coefficient in reversed(_FITTED_ARCTANGENT[:-1]):
        total = m.mul_add(total, square, coefficient)
    angle = m.mul_add(m.mul(total, square), small, small)
    return m.copysign(m.select(is_large, m.mul_add(*_HALF_PI_FACTORS, m.neg(angle)), angle), _widened(m, x))


def _tangent(m: Machine, x: Value, _is_950: bool) -> Any:
    """A quotient whose denominator holds the distances to the two nearest poles."""
    rest = _widened(m, x)
    turns = m.cast(m.mul(rest, 1 / math.pi), FP32, "rint")
    parts = [m.mul(turns, part) for part in _PI_IN_PARTS]
    rest = functools.reduce(m.sub, parts[:2], rest)

    def from_pole(side: int) -> Any:
        near = m.add(m.sub(m.add(rest, side * math.pi / 2), parts[2]), -side * _HALF_PI_EXCESS)
        return functools.reduce(m.sub, parts[3:], near)

    reduced = functools.reduce(m.sub, parts[2:], rest)
    square = m.mul(reduced, reduced)
    denominator = m.mul(m.mul(m.add(square, -_TANGENT_POLE), from_pole(1)), from_pole(-1))
    return m.div(m.mul(_horner(m, _TANGENT_NUMERATOR, square), reduced), denominator)


def _hyperbolic_arccosine(m: Machine, x: Value, is_950: bool) -> Any:
    wide = _widened(m, x)
    total = m.add(m.sqrt(m.add(m.mul(wide, wide), -1.0)), wide)
    return m.ln(total if is_950 else m.mul(total, m.div(total, total)))


def _hyperbolic_arcsine(m: Machine, x: Value, is_950: bool) -> Any:
    wide = _widened(m, x)
    size = m.ln(m.add(m.abs(wide), m.sqrt(m.add(m.mul(wide, wide), 1.0))))
    if is_950:
        return m.select(m.compare(wide, 0.0, "lt"), m.mul(size, -1.0), size)
    return m.mul(size, _sign_by_division(m, wide))


def _complementary_error(m: Machine, x: Value, _is_950: bool) -> Any:
    clipped = m.max(m.min(_widened(m, x), 10.0), -10.0)
    size = m.add(m.abs(clipped), 2.0**-62)
    sign = m.div(clipped, size)
    bell = m.mul(m.exp(m.neg(m.mul(size, size))), sign)
    tail = m.div(m.mul(bell, _horner(m, _ERFC_NUMERATOR, size)), _horner(m, _ERFC_DENOMINATOR, size))
    return m.add(tail, m.sub(1.0, sign))


def iterated_remainder(m: Machine, x: Value, y: Value, rounds: int) -> Any:
    """Each round takes away the nearest multiple of |y| times a power of two, the greatest power first."""
    if x.format is not FP32:
        raise Unsupported(f"the library's Fmod with ITERATION_COMPENSATION takes fp32, not {x.format}")
    m.limit_evidence("source")
    rest, size = m.abs(x), m.abs(y)
    for power in range(24 * (rounds - 1), 0, -24):
        unit = m.mul(size, 2.0 ** min(power, 120))
        unit = m.mul(unit, 2.0 ** (power - 120)) if power > 120 else unit
        count = m.cast(m.div(rest, unit), FP32, "round")
        rest = m.mul_add(m.neg(count), m.min(unit, FP32.largest), rest)
    is_tiny = m.compare(size, 2.0**FP32.emin, "le")
    rest, unit = (m.select(is_tiny, m.mul(value, 2.0**24), value) for value in (rest, size))
    rest = m.mul_add(m.neg(m.cast(m.div(rest, unit), FP32, "rint")), unit, rest)
    is_negative = m.select(m.compare(m.copysign(1.0, rest), 0.0, "lt"), m.const(1.0, FP32), 0.0)
    rest = m.mul(m.add(rest, m.mul(is_negative, unit)), m.copysign(1.0, x))
    rest = m.select(is_tiny, m.mul(rest, 2.0**-24), rest)
    unchanged = m.select(m.compare(m.abs(x), math.inf, "eq"), math.nan, x)
    rest = m.select(m.compare(size, math.inf, "eq"), unchanged, rest)
    return m.select(m.compare(size, 0.0, "gt"), m.select(m.compare(x, 0.0, "eq"), x, rest), rest)


def _widened(m: Machine, x: Value) -> Any:
    return x if x.format is FP32 else m.cast(x, FP32)


FORMULAS: dict[str, Callable[[Machine, Value, bool], Any]] = {
    "asin": _wide_arcsine,
    "acos": _arccosine,
    "atan": _arctangent,
    "fitted_atan": _fitted_arctangent,
    "tan": _tangent,
    "erfc": _complementary_error,
    "asinh": _hyperbolic_arcsine,
    "acosh": _hyperbolic_arccosine,
}


def run_formula(m: Machine, name: str, x: Value, *, is_950: bool) -> Any:
    if x.format not in (FP16, FP32):
        raise Unsupported(f"the library's {name} takes fp16 and fp32, not {x.format}")
    m.limit_evidence("source")
    wide = FORMULAS[name](m, x, is_950)
    return wide if x.format is FP32 else m.cast(wide, FP16)
