"""The figures of a whole tensor: the largest absolute error, and the L2 norms of errors and values."""

import decimal
import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits64, float64_of, inline, jit
from precisionlab.formats.format import Array
from precisionlab.formats.rounding import power_of_two
from precisionlab.scoring.scores import Scores

# A significand's square is below 4, and is rounded to 44 bits after the point. A tile of them fits an int64.
_SQUARE_BITS, _TILE = 44, 1 << 16
_EXPONENT_FIELDS = 2048
_HIGH, _LOW, _LIMB_POINTS = 1.5 * 2.0**12, 1.5 * 2.0**-28, (20, 40, 80)
_DIGITS = decimal.Context(prec=30)
"""For the root and the logarithm, which the host's libm might round in its own way."""


class Norms(NamedTuple):
    """Each square is rounded by itself and the sums are exact, so they merge in any order."""

    max_abs: float = 0.0
    errors: Fraction = Fraction()
    values: Fraction = Fraction()

    @classmethod
    def of(cls, errors: Array, values: Array) -> "Norms":
        """From flat arrays of finite float64."""
        largest = max(errors.max(initial=0), -errors.min(initial=0))
        return cls(abs(float(largest)), _sum_of_squares(errors), _sum_of_squares(values))

    def merged(self, other: "Norms") -> "Norms":
        return Norms(max(self.max_abs, other.max_abs), self.errors + other.errors, self.values + other.values)

    @property
    def _power_ratio(self) -> decimal.Decimal:
        if not self.values:
            return decimal.Decimal(math.inf if self.errors else 0)
        return _DIGITS.divide(*(self.errors / self.values).as_integer_ratio())

    @property
    def rel_l2(self) -> float:
        return float(_DIGITS.sqrt(self._power_ratio))

    @property
    def snr_db(self) -> float:
        return 0.0 - 10 * float(_DIGITS.log10(self._power_ratio))

    def to_data(self) -> list[Any]:
        """The sums are in hex, since many readers of JSON cannot hold such large integers."""
        return [self.max_abs, *(f"{own.numerator:x}/{own.denominator:x}" for own in self[1:])]

    @classmethod
    def from_data(cls, data: Sequence[Any]) -> "Norms":
        errors, values = (Fraction(*(int(part, 16) for part in text.split("/"))) for text in data[1:])
        return cls(data[0], errors, values)


@jit
def _squares(values: Array) -> Array:
    """By the exponent field of the values."""
    sums = np.zeros(_EXPONENT_FIELDS, np.int64)
    for value in values:
        bits = bits64(abs(value))
        field = bits >> 52
        significand = ((bits & (2**52 - 1)) | (min(field, 1) << 52)) * 2.0**-52
        sums[max(field, 1)] += np.int64(significand * significand * 2.0**_SQUARE_BITS + 0.5)
    return sums


def _total(sums: Array, bits: int = _SQUARE_BITS) -> Fraction:
    """The sums have `bits` bits after the point."""
    total = sum(int(sums[field]) << 2 * field for field in np.flatnonzero(sums).tolist())
    return Fraction(total, 1 << (2 * 1023 + bits))


def _sum_of_squares(values: Array) -> Fraction:
    return sum((_total(_squares(values[n : n + _TILE])) for n in range(0, values.size, _TILE)), Fraction())


class Squares(NamedTuple):
    """The hot path's running totals, for both regions.

    It adds up a tile's squares to 2^-80 of the largest. So where the tiles begin is far past any figure's
    digits.
    """

    largest: Array
    """[region]"""
    sums: Array
    """[region, errors | values, limb, exponent field of the tile's largest]"""

    @classmethod
    def new(cls, regions: int) -> "Squares":
        return cls(np.zeros(regions), np.zeros((regions, 2, len(_LIMB_POINTS), _EXPONENT_FIELDS), np.int64))

    def norms(self, region: int) -> Norms:
        errors, values = (sum(map(_total, limbs, _LIMB_POINTS), Fraction()) for limbs in self.sums[region])
        return Norms(float(self.largest[region]), errors, values)


@inline
def _add_squares(values: Array, count: int, largest: float, sums: Array) -> None:
    """Adding a large constant rounds to a fixed point, and leaves an integer in the low bits."""
    field = max(bits64(largest) >> 52, 1)
    scale, high_bits, low_bits = power_of_two(1023 - field), np.uint64(0), np.uint64(0)
    for i in range(count):
        square = (values[i] * scale) * (values[i] * scale)
        high_bits += np.uint64(bits64(square + _HIGH))
        low_bits += np.uint64(bits64((square - ((square + _HIGH) - _HIGH)) + _LOW))
    high = np.int64(high_bits - np.uint64(count) * np.uint64(bits64(_HIGH)))
    low = np.int64(low_bits - np.uint64(count) * np.uint64(bits64(_LOW)))
    sums[0, field] += high >> 20
    sums[1, field] += (high & 0xFFFFF) + (low >> 40)
    sums[2, field] += low & (1 << 40) - 1


@jit
def add_tile(got: Array, lo: Array, hi: Array, regions: Array, region: int, room: Array, to: Squares) -> None:
    """Take the elements that have this region, or all if `regions` is empty. No enclosure may hold 0."""
    errors, values, most_error, most_value = room[0], room[1], 0, 0
    for i in range(got.size):
        y = np.float64(got[i])
        x = y if (lo[i] < y) & (y < hi[i]) else (lo[i] + hi[i]) / 2
        errors[i], values[i] = abs(y - x), abs(x)
    for i in range(regions.size):
        kept = -int(regions[i] == np.uint32(region))
        errors[i], values[i] = float64_of(bits64(errors[i]) & kept), float64_of(bits64(values[i]) & kept)
    for i in range(got.size):
        most_error, most_value = max(most_error, bits64(errors[i])), max(most_value, bits64(values[i]))
    to.largest[region] = max(to.largest[region], float64_of(most_error))
    _add_squares(errors, got.size, float64_of(most_error), to.sums[region, 0])
    _add_squares(values, got.size, float64_of(most_value), to.sums[region, 1])


def norms_of(got: Array, scores: Scores, chosen: Array, is_float: bool) -> Norms:
    """Of those `chosen` elements that have a ULP error. `got` is widened."""
    kept = chosen & ~np.isnan(scores.ulps)
    if is_float:
        return Norms.of(got[kept] - scores.exact[kept], scores.exact[kept])
    # An integer's spacing is 1, so its ULP error is its absolute error.
    return Norms.of(scores.ulps[kept], np.nan_to_num(scores.want[kept].astype(np.float64)))
