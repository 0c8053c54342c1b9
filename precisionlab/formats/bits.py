"""Bits to values and back. Nothing here rounds, except where a name says so."""

import functools
import math
import re
from fractions import Fraction
from typing import Any

import numpy as np

from precisionlab.core.compiler import bits32, float32_of, inline, jit
from precisionlab.core.errors import LabError
from precisionlab.core.tiles import looped
from precisionlab.formats.arrays import flat
from precisionlab.formats.format import BF16, E1M2, FP16, FP32, FP64, INT64, Array, Format, format_of
from precisionlab.formats.integers import from_whole
from precisionlab.formats.rounding import odd_float, round_values

_FEW = 64


def to_bits(array: Array) -> Array:
    return array.view(format_of(array).bits_dtype)


def from_bits(bits: Any, format: Format) -> Array:
    codes = np.asarray(bits, dtype=format.bits_dtype)
    return np.asarray(codes & 0xF if format.is_nibble else codes).view(format.dtype)


def hex_of(array: Array) -> list[str]:
    """Each element's bit pattern, such as 0x3F800000."""
    digits = 2 * array.dtype.itemsize
    return [f"0x{bits:0{digits}X}" for bits in to_bits(array).reshape(-1).tolist()]


def _hif8_magnitude(code: int) -> float:
    """The value of the low seven bits: a prefix says how many of the rest are exponent bits."""
    if code < 0b0001000:
        return 2.0 ** (code - 23) if code else 0.0
    if code < 0b0010000:
        return 1 + (code & 7) / 8
    extra_bits, fraction_bits = {0b00: (0, 3), 0b01: (1, 3), 0b10: (2, 2), 0b11: (3, 1)}[code >> 5]
    size = (1 << extra_bits) + ((code >> fraction_bits) & ((1 << extra_bits) - 1))
    exponent = -size if (code >> (fraction_bits + extra_bits)) & 1 else size
    value = math.ldexp(1 + (code & ((1 << fraction_bits) - 1)) / (1 << fraction_bits), exponent)
    return math.inf if value > 32768 else value


@functools.cache
def byte_values(format: Format) -> Array:
    """The float32 value of each byte in a format of up to 8 bits. Only the low nibble of 4 bits counts."""
    if format is E1M2:
        return np.tile(np.outer([1, -1], np.arange(8) / 4).reshape(-1), 16).astype(np.float32)
    if not format.tapered:
        return from_bits(np.arange(256), format).astype(np.float32)
    magnitudes = [_hif8_magnitude(code) for code in range(128)]
    return np.array([*magnitudes, math.nan, *(-value for value in magnitudes[1:])], np.float32)


@inline
def widen_fp16(bits: Any) -> Any:
    shifted = np.uint32(np.uint32(bits & 0x7FFF) << 13)
    normal = np.uint32(shifted + (112 << 23))
    # Read a subnormal as 2^-14 more than it is, then take that off: no float32 subnormal is touched.
    subnormal = bits32(float32_of(normal + (1 << 23)) - np.float32(2.0**-14))
    finite = subnormal if shifted < 1 << 23 else normal
    magnitude = np.uint32(shifted | 0x7F800000) if shifted >= 31 << 23 else finite
    return float32_of(magnitude | np.uint32(np.uint32(bits & 0x8000) << 16))


@inline
def widen_bf16(bits: Any) -> Any:
    return float32_of(np.uint32(bits) << 16)


def _widening_loop(widen_one: Any) -> Any:
    def loop(bits: Array, out: Array) -> None:
        for i in range(bits.size):
            out[i] = widen_one(bits[i])

    return jit(loop)


_WIDEN = {FP16: _widening_loop(widen_fp16), BF16: _widening_loop(widen_bf16)}


def widen(array: Array) -> Array:
    """The same values in a type that compiled loops take: float32, or float64 for fp64 and integers.

    int64 stays as it is, since no float holds it.
    """
    format = format_of(array)
    if format is FP32 or format is FP64 or format is INT64:
        return array
    if not format.is_float:
        return array.astype(np.float64)
    if format.width <= 8:
        return np.asarray(byte_values(format)[to_bits(array)])
    return looped(_WIDEN[format], flat(to_bits(array)), dtype=np.float32).reshape(array.shape)


def to_float64(array: Array) -> Array:
    with np.errstate(invalid="ignore"):  # a signalling NaN
        return widen(array).astype(np.float64)


def exact_numbers(array: Array) -> Any:
    """Lists of Python numbers: floats, but integers for int64."""
    return (array if array.dtype == np.int64 else to_float64(array)).tolist()


def encode(values: Array, format: Format) -> Array:
    """An array in `format` from floats that it can hold exactly. Every NaN becomes the format's own.

    A format with no NaN gives +0 for one. Values past an end that nothing else can stand for give that end.
    """
    if not format.is_float:
        return values if values.dtype == format.dtype else from_whole(values, format)
    if format.is_nibble:
        places = np.searchsorted(byte_values(format)[:7], abs(values))
        return from_bits(np.where(np.isnan(values), 0, places + 8 * np.signbit(values)), format)
    if not format.signed:
        with np.errstate(invalid="ignore"):
            values = np.asarray(np.maximum(values, format.ends[0]))
    if format.tapered:
        order = np.argsort(byte_values(format))
        places = np.minimum(np.searchsorted(byte_values(format)[order], values), 255)
        return from_bits(order[places], format)
    with np.errstate(invalid="ignore"):
        out = values.astype(format.dtype)
    to_bits(out)[np.isnan(values)] = format.nan_bits
    return out


def rounded_to(values: Any, format: Format) -> Array:
    """An array in `format` from float64 values or one Python number, each rounded once to nearest."""
    if format is INT64 and isinstance(values, int | Fraction):
        return np.array(min(max(round(values), format.ends[0]), format.ends[1]), np.int64)
    wide = np.asarray(odd_float(values) if isinstance(values, int | Fraction) else values, np.float64)
    if format is FP32 or (format is FP16 and wide.size <= _FEW):  # NumPy rounds these once, with no compiling
        with np.errstate(all="ignore"):
            return encode(wide, format)
    return wide if format is FP64 else encode(round_values(wide, format), format)


def parse_value(text: str, format: Format) -> Array:
    """One value as users type it: a bit pattern (0x3C00), a decimal, a hex float (0x1.8p+1), inf or nan."""
    word = text.strip().lower()
    if re.fullmatch(r"0x[0-9a-f]+", word):
        if int(word, 16) >> format.width:
            raise LabError(f"{text} has more than the {format.width} bits of {format}")
        return from_bits(int(word, 16), format)
    try:
        number = float.fromhex(word) if "0x" in word else float(word)
    except (ValueError, OverflowError):
        raise LabError(f"{text!r} is neither a number nor a bit pattern such as 0x3F800000") from None
    if "0x" in word or format is FP64 or not 0 < abs(number) < math.inf:
        return rounded_to(number, format)
    # Straight from the decimal: going through float64 could round twice.
    return rounded_to(Fraction(word), format)
