"""The vendor's precise divisions: Compensated division, and Wide division around either core.

Each is one loop without branches, so every lane computes every case and then picks its own.
"""

from typing import Any

import numpy as np

from precisionlab.chip.primitives import divide, divide_ordinary, divider_steps, flushed
from precisionlab.chip.unit import Unit
from precisionlab.core.compiler import bits32, float32_of, fma, inline, jit
from precisionlab.core.tiles import looped
from precisionlab.formats.format import FP32, Array
from precisionlab.formats.narrowing import INFINITY, MAGNITUDE, code_of, i32, u32
from precisionlab.formats.rounding import AWAY, RINT

f32 = np.float32

_ONE = 0x3F800000
_FRACTION = 0x007FFFFF


@inline
def residual_scale(a: Any) -> Any:
    """The power of two that lifts |a| to 2^-64 at least, so that no residual underflows."""
    shortfall = max(i32(((127 - 64) << 23) - i32(bits32(a) & INFINITY)), i32(0))
    return float32_of(u32(shortfall + _ONE))


@inline
def residual(a: Any, b: Any, candidate: Any) -> Any:
    return abs(fma(-float32_of(candidate), b, a))


@inline
def _best_candidate(a: Any, b: Any, raw: Any) -> Any:
    """Of the raw quotient's code and the two beside it, the first with the smallest residual."""
    below, above = u32(raw - u32(1)), u32(raw + u32(1))
    at_below, at_raw, at_above = residual(a, b, below), residual(a, b, raw), residual(a, b, above)
    best, least = (raw, at_raw) if at_raw < at_below else (below, at_below)
    return above if at_above < least else best


@jit
def _compensated(a: Array, b: Array, mode: int, scaled: bool, out: Array) -> None:
    for i in range(out.size):
        x, y = flushed(float32_of(a[i]), True), flushed(float32_of(b[i]), True)
        raw = code_of(divide(x, y, mode, True))
        ordinary = u32(u32(raw & MAGNITUDE) - u32(1)) < INFINITY - 1
        scale = residual_scale(x) if scaled else f32(1)
        # The other lanes get a harmless candidate: a zero's neighbour is subnormal, and stalls the host.
        best = _best_candidate(x * scale, y * scale, raw if ordinary else u32(_ONE))
        out[i] = best if ordinary else raw


@inline
def _plain_core(a: Any, b: Any, mode: int) -> Any:
    return divide_ordinary(a, b, divider_steps(mode))


@inline
def _compensated_core(a: Any, b: Any, _mode: int) -> Any:
    """On significands `_best_candidate` is the nearest quotient, under every model.

    That is one of its three, as the raw one is at most a step off. The residuals of the two quotients around
    the exact one are exact, and never equal.
    """
    return bits32(a / b)


@inline
def _plain_core_fp16(a: Any, b: Any, mode: int) -> Any:
    """The fp16 quotient as float32 bits. No quotient of significands is a tie."""
    share = u32(0x1000) if mode == RINT else u32(0x1FFF) if mode == AWAY else u32(0)
    return u32(u32(bits32(a / b) + share) & 0xFFFFE000)


@inline
def split(magnitude: Any, fraction_bits: int) -> tuple[Any, Any, Any]:
    """An operand's significand and exponent field after the lift, and the binades that it was lifted by.

    The largest subnormal is not lifted, and is read with a leading 1 that it does not have.
    """
    lifted = magnitude < (1 << fraction_bits) - 1
    as_number = i32(bits32(f32(magnitude)))
    fraction = as_number if lifted else i32(magnitude << (23 - fraction_bits))
    field = i32(i32(as_number >> 23) - 126) if lifted else i32(magnitude >> fraction_bits)
    return float32_of(u32(fraction & _FRACTION | _ONE)), field, i32(fraction_bits) if lifted else i32(0)


@inline
def _scaled(quotient: Any, exponent: Any, fraction_bits: int, bias: int) -> Any:
    """The code of RN(quotient * 2^exponent), computed without touching a float32 subnormal."""
    field = i32(i32(i32(quotient >> 23) + exponent) + (bias - 127))
    fraction = i32(quotient & _FRACTION)
    normal = i32(i32(field << fraction_bits) | i32(fraction >> (23 - fraction_bits)))
    # In units of the smallest subnormal. Adding 2^23 rounds that to a whole number, which is the code.
    units = float32_of(u32(i32(max(i32(field + (126 + fraction_bits)), i32(1)) << 23) | fraction))
    subnormal = i32(bits32(units + f32(2.0**23)) & 0x00FFFFFF)
    finite = normal if field > 0 else subnormal
    return i32((2 * bias + 1) << fraction_bits) if field > 2 * bias else finite


@inline
def _fp32_layout() -> tuple[int, int, int]:
    """Fraction bits, bias, and the difference of exponent fields at which the quotient vanishes."""
    return 23, 127, -150


@inline
def _fp16_layout() -> tuple[int, int, int]:
    return 10, 15, -24


def _wide_loop(layout: Any, core: Any) -> Any:
    def loop(a: Array, b: Array, mode: int, out: Array) -> None:
        fraction_bits, bias, cutoff = layout()
        infinity, sign = (2 * bias + 1) << fraction_bits, (2 * bias + 2) << fraction_bits
        largest_subnormal = (1 << fraction_bits) - 1
        for i in range(out.size):
            x, y = i32(a[i] & (sign - 1)), i32(b[i] & (sign - 1))
            x_significand, x_field, x_lift = split(x, fraction_bits)
            y_significand, y_field, y_lift = split(y, fraction_bits)
            gap = i32(x_field - y_field)
            quotient = core(x_significand, y_significand, mode)
            code = _scaled(quotient, i32(gap + i32(y_lift - x_lift)), fraction_bits, bias)
            # These cases look at the gap alone and forget the lift, as the vendor's code does.
            code = i32((gap == cutoff) & (x_significand > y_significand)) if gap <= cutoff else code
            code = i32(infinity) if gap > bias + 1 else code

            # With a zero or an infinity the raw divider decides, and it flushes the unlifted operand.
            vanishes, overflows = (x == 0) | (y == infinity), (x == infinity) | (y == 0)
            invalid = (vanishes & overflows) | ((x == 0) & (y == largest_subnormal))
            invalid |= (y == 0) & (x == largest_subnormal)
            code = i32(infinity) if overflows else i32(0) if vanishes else code
            result = u32(sign - 1) if invalid else u32(u32(code) | u32((a[i] ^ b[i]) & sign))
            out[i] = u32(infinity | 1 << (fraction_bits - 1)) if max(x, y) > infinity else result

    return jit(loop)


_WIDE_COMPENSATED = _wide_loop(_fp32_layout, _compensated_core)
_WIDE_FP32 = _wide_loop(_fp32_layout, _plain_core)
_WIDE_FP16 = _wide_loop(_fp16_layout, _plain_core_fp16)


def compensated(unit: Unit, a: Array, b: Array, *, version: str = "after") -> Array:
    return looped(_compensated, a, b, unit.models.fp32_divider, version == "after")


def wide_compensated(unit: Unit, a: Array, b: Array) -> Array:
    return looped(_WIDE_COMPENSATED, a, b, unit.models.fp32_divider)


def wide_plain(unit: Unit, a: Array, b: Array) -> Array:
    if unit.format is FP32:
        return looped(_WIDE_FP32, a, b, unit.models.fp32_divider)
    return looped(_WIDE_FP16, a, b, unit.models.rounding("div"))


def wide_reciprocal(unit: Unit, x: Array) -> Array:
    return wide_plain(unit, unit.constant(1.0, x), x)
