"""Cast, on flat arrays of codes. Which casts a chip has is the business of its profile."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from precisionlab.chip.profile import Entry
from precisionlab.chip.unit import values_of
from precisionlab.core.compiler import bits32, jit
from precisionlab.core.tiles import looped
from precisionlab.formats import integers
from precisionlab.formats.bits import encode, to_bits
from precisionlab.formats.format import (
    BF16,
    E4M3,
    E5M2,
    E8M0,
    FP16,
    FP32,
    FP64,
    HIF8,
    INT4,
    INT64,
    Array,
    Format,
    Grid,
)
from precisionlab.formats.narrowing import narrow
from precisionlab.formats.rounding import (
    MODES,
    RINT,
    ROUND,
    WHOLE_NUMBERS,
    cast_rounding,
    exponent_of,
    power_of_two,
    round_value,
    round_values,
    spacing_exponent,
)

Converter: TypeAlias = Callable[[Array], Array]

KEEP_NAN = "keep_nan"
"""As a cast's `saturate`: saturate, but leave an fp8 NaN as it is. CTRL[50] on the 950."""


@jit
def _to_short_integers(values: Array, grid: Grid, mode: int, clamp: bool, ends: Array, out: Array) -> None:
    """The int32 whose low bits are the result, in a format of at most 32 bits."""
    least, most = ends
    for i in range(out.size):
        whole = round_value(np.float64(values[i]), grid, None, mode)
        wrapped = whole - np.floor(whole * 2.0**-32) * 2.0**32
        wrapped = wrapped - 2.0**32 if wrapped >= 2.0**31 else wrapped
        clamped = min(max(whole, least), most)
        out[i] = np.int32(0.0 if whole != whole else clamped if clamp | (abs(whole) == math.inf) else wrapped)


@jit
def _between_integers(values: Array, from_int4: bool, limits: Array, out: Array) -> None:
    """`limits` are the ends and a mask. They have the type of the values, which keeps the lanes narrow."""
    kind, (least, most, mask) = values.dtype.type, limits
    for i in range(out.size):
        value = kind(kind(values[i] << 4) >> 4) if from_int4 else values[i]
        out[i] = kind(min(max(value, least), most) & mask)


@jit
def _int4_to_bf16(codes: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = bits32(np.float32(np.int32(np.int8(codes[i] << 4)) >> 4)) >> 16


@jit
def _look_up(codes: Array, table: Array, out: Array) -> None:
    for i in range(out.size):
        out[i] = table[codes[i]]


@jit
def _to_whole(values: Array, grid: Grid, mode: int, out: Array) -> None:
    for i in range(out.size):
        out[i] = round_value(np.float64(values[i]), grid, None, mode)


@jit
def _hybrid(values: Array, thresholds: Array, grid: Grid, out: Array) -> None:
    """Away from 1 a value goes up once its share of the step reaches its threshold, even a share of 0."""
    for i in range(out.size):
        x = np.float64(values[i])
        exponent = exponent_of(x)
        step = power_of_two(spacing_exponent(x, grid, True))
        below = np.floor(abs(x) / step) * step
        moved = below + step if abs(x) - below >= thresholds[i] * step else below
        plain = (abs(exponent) <= 3) | (exponent < -23) | (exponent > 15)
        out[i] = round_value(x, grid, True, ROUND) if plain else math.copysign(moved, x)


def _hybrid_values(codes: Array, source: Format) -> Array:
    """The thresholds come from the input's own low bits, so the rounding only looks stochastic."""
    thresholds = (codes & 0x3FFF) / 2**14 if source is FP32 else (2 * (codes & 1) + 1) / 4
    return looped(_hybrid, values_of(codes, source), thresholds, HIF8.grid)


def _exact_codes(values: Array, target: Format) -> Array:
    """The codes of values that the target holds."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        if target is FP64:
            wide = values.astype(np.float64).view(np.uint64)
            wide[np.isnan(values)] = FP64.nan_bits or 0
            return wide
        return narrow(values.astype(np.float32, copy=False), target)


def _between_floats(codes: Array, source: Format, target: Format, mode: str, saturate: Any) -> Array:
    values, rounding = _source_values(codes, source), MODES.get(mode, RINT)
    if mode == "hybrid":
        values = _hybrid_values(codes, source)
    elif values.dtype == np.float64:
        # float32 rounded to odd has bits to spare, so a narrower format rounds from it as from the value.
        values = round_values(values, FP32, mode if target is FP32 else "odd").astype(np.float32)
    result = narrow(values, target, rounding, saturate=bool(saturate))
    if saturate == KEEP_NAN and target in (E4M3, E5M2):
        result[np.isnan(values)] = target.nan_bits
    return result


def _source_values(codes: Array, source: Format, mode: str = "odd") -> Array:
    return integers.to_float64_in(codes.view(np.int64), mode) if source is INT64 else values_of(codes, source)


def _integer_converter(source: Format, target: Format, clamp: bool) -> Converter:
    kind = np.dtype(np.int8) if source is INT4 else source.dtype
    ends = np.clip(target.ends if clamp else source.ends, *source.ends)
    limits = np.append(ends, 0xF if target.is_nibble else -1).astype(kind)

    def convert(codes: Array) -> Array:
        return looped(_between_integers, codes.view(kind), source is INT4, limits, dtype=target.bits_dtype)

    return convert


def _widened_int4(codes: Array) -> Array:
    return looped(_int4_to_bf16, codes, dtype=np.uint16)


def _to_integer(codes: Array, source: Format, target: Format, mode: str, clamp: bool) -> Array:
    values = values_of(codes, source)
    if target is INT64:
        whole = looped(_to_whole, values, WHOLE_NUMBERS, MODES[mode])
        return to_bits(integers.from_whole(whole, target, clamp=clamp))
    ends = np.array(target.ends, np.float64)
    out = looped(_to_short_integers, values, WHOLE_NUMBERS, MODES[mode], clamp, ends, dtype=np.int32)
    return to_bits(integers.wrapped(out, target))


def _to_scale(codes: Array, source: Format, mode: str) -> Array:
    """The magnitude, rounded to a power of two. `trunc` takes the exponent field."""
    with np.errstate(invalid="ignore"):  # a signalling NaN
        sizes = abs(_source_values(codes, source).astype(np.float64))
    return to_bits(encode(round_values(sizes, E8M0, mode), E8M0))


def _scale_as_exponent_field(codes: Array) -> Array:
    """So code 0, which stands for 2^-127, gives +0."""
    return np.where(codes == E8M0.nan_bits, np.uint16(0x7FFF), codes.astype(np.uint16) << 7)


def _tabulated(routine: Converter, source: Format) -> Converter:
    """A source of up to 16 bits has few codes, and reading a result is faster than computing it."""
    table = routine(np.arange(1 << 8 * source.dtype.itemsize, dtype=source.bits_dtype))
    return lambda codes: looped(_look_up, codes, table, dtype=table.dtype)


def _computed(source: Format, target: Format, mode: str, saturate: Any, signed_zero: bool) -> Converter:
    def to_whole(codes: Array) -> Array:
        grid = WHOLE_NUMBERS._replace(zero_sign=-0.0 if signed_zero else 0.0)
        return _exact_codes(looped(_to_whole, values_of(codes, source), grid, MODES[mode]), target)

    if target.is_integer:
        return lambda codes: _to_integer(codes, source, target, mode, bool(saturate))
    if target is E8M0:
        return lambda codes: _to_scale(codes, source, mode)
    if target is source:
        return to_whole
    if target is FP64:
        return lambda codes: _exact_codes(_source_values(codes, source, mode), FP64)
    may_saturate = (source, target) != (FP16, BF16)
    return lambda codes: _between_floats(codes, source, target, mode, may_saturate and saturate)


def converter(entry: Entry, saturate: Any, *, signed_zero: bool) -> Converter:
    """The routine for one cast. `signed_zero` says whether rounding to an integer value may give -0."""
    source, target = entry.format, entry.result
    if entry.algorithm == "scale as exponent field":
        return _tabulated(_scale_as_exponent_field, source)
    if (source, target) == (INT4, BF16):
        return _widened_int4
    if source.is_integer and target.is_integer:
        return _integer_converter(source, target, bool(saturate))
    routine = _computed(source, target, cast_rounding(target, entry.mode), saturate, signed_zero)
    is_quick = source in (FP16, BF16) and target is FP32  # a table cannot beat a loop that vectorises
    return routine if source.width > 16 or is_quick else _tabulated(routine, source)


def is_single_pass(source: Format, target: Format) -> bool:
    """Whether the cast is one loop, with no arrays between its operand and its result."""
    return source.width <= 16 or (source is FP32 and target in (FP16, BF16, E4M3, E5M2))
