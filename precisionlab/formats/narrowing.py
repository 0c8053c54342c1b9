"""Rounding float32 values to the codes of a narrower format, in integer loops that vectorise.

numba widens every integer operation to 64 bits. The casts back to 32 bits let the compiler undo that,
which doubles the lanes.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, inline, jit
from precisionlab.core.compiler.half import HOST_CONVERTS_FP16, host_fp16_code
from precisionlab.core.tiles import looped
from precisionlab.formats.bits import byte_values, encode, to_bits
from precisionlab.formats.format import BF16, FP16, FP32, HIF8, Array, Format, Grid
from precisionlab.formats.rounding import AWAY, CEIL, FLOOR, ODD, RINT, ROUND, TRUNC, round_value

i32, u32 = np.int32, np.uint32

SIGN = 0x80000000
MAGNITUDE = 0x7FFFFFFF
INFINITY = 0x7F800000
NAN = 0x7FFFFFFF

# Every mode adds a share of one step and then truncates. Shares are in units of 2^-31 steps.
_WHOLE, _HALF = 0x7FFFFFFF, 0x40000000
_SHARES = {  # for positive values, for negative ones, and what an odd last bit flips in either
    RINT: (_HALF - 1, _HALF - 1, _WHOLE),
    ROUND: (_HALF, _HALF, 0),
    FLOOR: (0, _WHOLE, 0),
    CEIL: (_WHOLE, 0, 0),
    TRUNC: (0, 0, 0),
    ODD: (_WHOLE, _WHOLE, _WHOLE),
    AWAY: (_WHOLE, _WHOLE, 0),
}


class Plan(NamedTuple):
    """A format, a mode and the treatment of the range's ends, as the uint32 constants of one loop."""

    normal_field: Any
    """The float32 exponent field of the format's smallest normal."""
    dropped_bits: Any
    share_positive: Any
    share_negative: Any
    flip_if_odd: Any
    limit_positive: Any
    """The largest code that a finite value may round to."""
    limit_negative: Any
    infinite_from: Any
    """The float32 bits from which a magnitude counts as infinite."""
    infinity: Any
    nan: Any
    unsigned: Any
    """The code that takes no sign: e4m3fn's overflow, which is its NaN."""
    sign: Any
    flush_below: Any


@functools.cache
def plan_for(
    format: Format, mode: int, *, saturate: bool = False, primitive: bool = False, flush: bool = False
) -> Plan:
    """A `primitive` overflows in every mode from the binade above the range; `flush` zeroes subnormals."""
    largest = int(to_bits(encode(np.array([format.largest]), format))[0])
    saturate = saturate or format.nan_bits is None
    infinity = largest if saturate else largest + 1
    positive, negative, flip = _SHARES[mode]
    beyond = ((int(np.float32(format.largest).view(u32)) >> 23) + 1) << 23
    fields = {
        "normal_field": format.emin + 127,
        "dropped_bits": 23 - format.fraction_bits,
        "share_positive": positive,
        "share_negative": negative,
        "flip_if_odd": flip,
        "limit_positive": infinity if positive and mode != ODD else largest,
        "limit_negative": infinity if negative and mode != ODD else largest,
        "infinite_from": beyond if primitive else INFINITY,
        "infinity": infinity,
        "nan": 0 if saturate else format.nan_bits,
        "unsigned": format.nan_bits or NAN,
        "sign": 1 << (format.width - 1),
        "flush_below": flush << format.fraction_bits,
    }
    return Plan(**{name: u32(value or 0) for name, value in fields.items()})


@inline
def narrow_one(x: Any, plan: Plan) -> Any:
    bits = bits32(x)
    negative, magnitude = i32(bits) < 0, u32(bits & MAGNITUDE)
    # Rebias the exponent. Below the normal range this leaves the bare significand, to be shifted further.
    field = min(max(u32(magnitude >> 23), u32(1)), plan.normal_field)
    scaled = u32(magnitude - u32(u32(field - u32(1)) << 23))
    shift = u32(min(u32(u32(plan.dropped_bits + plan.normal_field) - field), u32(31)) & 31)
    share = plan.share_negative if negative else plan.share_positive
    share = u32(share ^ (plan.flip_if_odd if u32(u32(scaled >> shift) & 1) else u32(0)))
    code = u32(u32(scaled + u32(share >> u32(shift ^ 31))) >> shift)
    code = min(code, plan.limit_negative if negative else plan.limit_positive)
    code = plan.infinity if i32(magnitude) >= i32(plan.infinite_from) else code
    code = u32(0) if i32(code) < i32(plan.flush_below) else code
    signed = u32(code | (plan.sign if negative & (code != plan.unsigned) else u32(0)))
    return plan.nan if magnitude > INFINITY else signed


@inline
def code_of(x: Any) -> Any:
    """A float32's bits, with the one NaN that instructions emit."""
    return u32(NAN) if x != x else bits32(x)


@jit
def _narrow_all(values: Array, plan: Plan, out: Array) -> None:
    for i in range(values.size):
        out[i] = narrow_one(values[i], plan)


@jit
def _nearest_bf16(values: Array, out: Array) -> None:
    for i in range(values.size):
        bits = bits32(values[i])
        rounded = u32(u32(bits + u32(0x7FFF)) + u32(u32(bits >> 16) & 1))
        out[i] = u32(u32(NAN) if u32(bits & MAGNITUDE) > INFINITY else rounded) >> 16


@jit
def _nearest_fp16(values: Array, out: Array) -> None:
    for i in range(values.size):
        out[i] = np.uint16(0x7FFF) if values[i] != values[i] else host_fp16_code(values[i])


@jit
def _fp32_codes(values: Array, out: Array) -> None:
    for i in range(values.size):
        out[i] = code_of(values[i])


@functools.cache
def _hif8_codes(saturate: bool) -> Array:
    """HiF8's codes by the top 12 bits of their float32 values, which tell them all apart."""
    table = np.full(1 << 12, 0 if saturate else HIF8.nan_bits, np.uint8)
    codes = np.flatnonzero(~np.isnan(byte_values(HIF8)))
    values = byte_values(HIF8)[codes]
    table[values.view(u32) >> 20] = codes - (saturate & np.isinf(values))
    return table


@jit
def _hif8_tops(values: Array, grid: Grid, mode: int, out: Array) -> None:
    for i in range(values.size):
        out[i] = code_of(np.float32(round_value(np.float64(values[i]), grid, True, mode))) >> 20


def narrow_by(values: Array, format: Format, plan: Plan) -> Array:
    return looped(_narrow_all, values, plan, dtype=format.bits_dtype)


def narrow(values: Array, format: Format, mode: int = RINT, *, saturate: bool = False) -> Array:
    """The codes of flat float32 values, each rounded once. Every NaN becomes the format's own.

    `saturate` turns an infinite result into the largest finite one and NaN into +0, except in fp32.
    """
    if format is FP32:
        return looped(_fp32_codes, values, dtype=u32)
    if format is BF16 and mode == RINT and not saturate:
        return looped(_nearest_bf16, values, dtype=np.uint16)
    if format is FP16 and mode == RINT and not saturate and HOST_CONVERTS_FP16:
        return looped(_nearest_fp16, values, dtype=np.uint16)
    if format is HIF8:
        return _hif8_codes(saturate).take(
            looped(_hif8_tops, values, HIF8.grid, mode, dtype=np.intp), mode="clip"
        )
    return narrow_by(values, format, plan_for(format, mode, saturate=saturate))
