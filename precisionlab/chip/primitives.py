"""The hardware's divider and square root under each primitive model, and the fused multiply-add.

A quotient or root of p-bit operands is either a q-bit number or a relative 2^-(p+q), for roots 2^-(2q+1),
away from all of them. So float64 shows on which side of every fp32 rounding boundary it lies, and
float32 does the same for the narrower formats.
"""

import math
from typing import Any

import numpy as np

from precisionlab.chip.models import RATE_MATCHED
from precisionlab.core.compiler import bits32, bits64, float32_of, float64_of, fma, inline, jit
from precisionlab.core.compiler.half import host_fp16_code, host_fp16_value
from precisionlab.formats.bits import widen_fp16
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.narrowing import INFINITY, MAGNITUDE, SIGN, Plan, code_of, narrow_one, u32
from precisionlab.formats.rounding import AWAY, TRUNC, round_nearest
from precisionlab.reference.intervals import two_sum

u16 = np.uint16


@inline
def flushed(x: Any, flush: bool) -> Any:
    bits = bits32(x)
    return float32_of(u32(bits & SIGN) if flush & (u32(bits & INFINITY) == 0) else bits)


@inline
def to_fp32(wide: float, mode: int) -> Any:
    """A float64 rounded to float32 as a primitive does it: from 2^128 on it is infinite in every mode."""
    nearest = np.float32(wide)
    if mode == TRUNC:
        return float32_of(bits32(nearest) - u32((abs(nearest) > abs(wide)) & (abs(wide) < 2.0**128)))
    if mode == AWAY:
        return float32_of(bits32(nearest) + u32(abs(nearest) < abs(wide)))
    return nearest


@inline
def divide(a: Any, b: Any, mode: int, flush: bool) -> Any:
    quotient = np.float64(flushed(a, flush)) / np.float64(flushed(b, flush))
    # Keep 27 of the 53 bits. No quotient is a tie there, and a float32's NaN has nothing in those bits.
    cut = (1 << 26) - 1 if mode == RATE_MATCHED else 0
    return flushed(to_fp32(float64_of((bits64(quotient) + (cut >> 1)) & ~cut), mode), flush)


@inline
def divider_steps(mode: int) -> tuple[Any, Any, Any]:
    """When the fp32 divider moves a step up, or down, from the nearest quotient; and whether even ones do.

    The first two are distances from it, in steps of 2^-23: the exact quotient is never a whole one away.
    """
    # Within 1/16 step of a midpoint, 27 bits round to that midpoint, and the tie then goes to even.
    reach = 7 / 16 if mode == RATE_MATCHED else 1.0
    up, down = (0.0 if mode == AWAY else reach), (0.0 if mode == TRUNC else reach)
    return np.float32(up * 2.0**-23), np.float32(down * 2.0**-23), u32(mode != RATE_MATCHED)


@inline
def divide_ordinary(a: Any, b: Any, steps: tuple[Any, Any, Any]) -> Any:
    """The fp32 divider's code, without float64, for positive operands far from the range's ends."""
    nearest = a / b
    code = bits32(nearest)
    remainder = fma(-nearest, b, a)  # exact
    binade, moves = float32_of(u32(code & INFINITY)), u32(u32(code | steps[2]) & 1)
    up, down = fma(binade * steps[0], b, -remainder), fma(binade * steps[1], b, remainder)
    return u32(u32(code + u32(u32(bits32(up) >> 31) & moves)) - u32(u32(bits32(down) >> 31) & moves))


@inline
def root(x: Any, mode: int, flush: bool) -> Any:
    return to_fp32(np.sqrt(np.float64(flushed(x, flush))), mode)


@inline
def to_odd(total: float, lost: float) -> float:
    """total + lost rounded to odd, from which a narrower format rounds as from the exact sum."""
    toward_zero = bits64(total) - ((lost < 0) != (total < 0))
    return float64_of(toward_zero | 1) if (lost != 0) & (abs(total) < math.inf) else total


@jit
def divide_fp32(a: Array, b: Array, mode: int, flush: bool, out: Array) -> None:
    steps, least, most = divider_steps(mode), u32(INFINITY), u32(0)
    for i in range(out.size):
        x, y = u32(a[i] & MAGNITUDE), u32(b[i] & MAGNITUDE)
        code = divide_ordinary(float32_of(x), float32_of(y), steps)
        out[i] = code | u32((a[i] ^ b[i]) & SIGN)
        least, most = min(least, min(y, min(x, code) if x else y)), max(most, max(max(x, y), code))
    # Outside 2^-96 to 2^127 a remainder may underflow, or a quotient overflow.
    for i in range(out.size if least < 31 << 23 or most >= 254 << 23 else 0):
        out[i] = code_of(divide(float32_of(a[i]), float32_of(b[i]), mode, flush))


@inline
def _flushed_fp16(code: Any, flush: bool) -> Any:
    return u16(code & 0x8000) if flush & (u16(code & 0x7C00) == 0) else code


@jit
def divide_fp16(a: Array, b: Array, plan: Plan, flush: bool, out: Array) -> None:
    for i in range(out.size):
        quotient = widen_fp16(_flushed_fp16(a[i], flush)) / widen_fp16(_flushed_fp16(b[i], flush))
        out[i] = narrow_one(quotient, plan)


@jit
def divide_fp16_on_host(a: Array, b: Array, flush: bool, out: Array) -> None:
    """The same to nearest, through the host's conversions."""
    for i in range(out.size):
        quotient = host_fp16_value(_flushed_fp16(a[i], flush)) / host_fp16_value(_flushed_fp16(b[i], flush))
        out[i] = u16(0x7FFF) if quotient != quotient else _flushed_fp16(host_fp16_code(quotient), flush)


@jit
def add_fp32(a: Array, b: Array, flip: Any, out: Array) -> None:
    """`flip` is the sign bit to subtract, and 0 to add."""
    for i in range(out.size):
        out[i] = code_of(float32_of(a[i]) + float32_of(b[i] ^ flip))


@jit
def multiply_fp32(a: Array, b: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = code_of(float32_of(a[i]) * float32_of(b[i]))


@jit
def root_fp32(x: Array, mode: int, flush: bool, out: Array) -> None:
    for i in range(out.size):
        out[i] = code_of(root(float32_of(x[i]), mode, flush))


@jit
def fused_fp32(a: Array, b: Array, c: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = code_of(fma(a[i], b[i], c[i]))


@jit
def fused_narrow(a: Array, b: Array, c: Array, grid: Grid, taper: bool | None, out: Array) -> None:
    for i in range(out.size):
        total, lost = two_sum(np.float64(a[i]) * np.float64(b[i]), np.float64(c[i]))
        out[i] = round_nearest(to_odd(total, lost), grid, taper)
