"""Ranges of a format's values, and the few operations on bits that replays need."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from precisionlab.formats.bits import to_bits, widen
from precisionlab.formats.format import Array, format_of


class ValueRange(NamedTuple):
    """The least and greatest value of each element. `lo is hi` where there is only one."""

    lo: Array
    hi: Array
    factors: tuple["ValueRange", ...] = ()
    """The operands, if this is a product: a following add could be fused with it."""

    @classmethod
    def point(cls, array: Array) -> "ValueRange":
        return cls(array, array)

    @property
    def ends(self) -> tuple[Array, ...]:
        return (self.lo,) if self.lo is self.hi else (self.lo, self.hi)

    def nearest(self, array: Array) -> Array:
        """`array`, clipped to this range."""
        raised = where(widen(array) < widen(self.lo), self.lo, array)
        return where(widen(raised) > widen(self.hi), self.hi, raised)


def same(a: Array, b: Array) -> Array:
    """Equality of widened values as bits, with all NaNs as one."""
    return np.asarray(((a == b) & (np.signbit(a) == np.signbit(b))) | ((a != a) & (b != b)))


def where(mask: Array, a: Array, b: Array) -> Array:
    # np.where branches, which is slow on an irregular mask.
    second = to_bits(b)
    return np.asarray(second ^ (to_bits(a) ^ second) * mask).view(a.dtype)


def hull(arrays: Sequence[Array]) -> ValueRange:
    """The range of several candidates. NaN counts only where all are NaN."""
    lo = hi = arrays[0]
    for array in arrays[1:]:
        values, least, most = widen(array), widen(lo), widen(hi)
        lo = where((values < least) | (least != least), array, lo)
        hi = where((values > most) | (most != most), array, hi)
    return ValueRange(lo, hi)


def is_subnormal(array: Array) -> Array:
    magnitudes = np.abs(widen(array))
    return np.asarray((magnitudes < format_of(array).smallest_normal) & (magnitudes > 0))


def flushed(array: Array) -> Array:
    format = format_of(array)
    if not format.is_float or format.tapered:
        return array
    bits = to_bits(array)
    return np.where(is_subnormal(array), bits & (1 << (format.width - 1)), bits).view(array.dtype)


def beside(array: Array) -> tuple[Array, Array]:
    """The two neighbours of each value. Zeros, infinities and NaN stay as they are."""
    values, bits = widen(array), to_bits(array)
    step = (np.isfinite(values) & (values != 0)).astype(bits.dtype)
    return np.asarray(bits - step).view(array.dtype), np.asarray(bits + step).view(array.dtype)
