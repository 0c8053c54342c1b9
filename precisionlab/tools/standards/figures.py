"""The per-element quantities behind the vendor's standards, reduced block by block."""

import copy
import math
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from precisionlab.formats.bits import rounded_to, to_bits, to_float64, widen
from precisionlab.formats.format import FP32, FP64, Array, Format, format_of
from precisionlab.formats.rounding import round_values


class Tolerance(NamedTuple):
    rtol: float
    atol: float
    limit: float
    ulp_at_one: float


MIXED_TOLERANCE = {
    "fp16": Tolerance(2.0**-9, 2.0**-9, 0.1, 2.0**-10),
    "bf16": Tolerance(2.0**-6, 2.0**-6, 1, 2.0**-7),
    "fp32": Tolerance(2.0**-10, 2.0**-16, 0.01, 2.0**-23),
    "fp8_e4m3fn": Tolerance(2.0**-2, 2.0**-4, 1, 2.0**-3),
    "fp8_e5m2": Tolerance(2.0**-1, 2.0**-3, 0.1, 2.0**-2),
}
# Below what a golden counts as small, and from what error a small one counts as wrong.
TTK_SMALL = {"fp16": (2.0**-11, 2.0**-16), "bf16": (2.0**-8, 2.0**-16), "fp32": (2.0**-14, 2.0**-30)}
MSPROBE_SMALL = {"fp16": (2.0**-10, 1e-16), "bf16": (2.0**-10, 1e-16), "fp32": (2.0**-20, 2.0**-30)}
# msprobe's absolute threshold: the relative limit, and the absolute one for small values.
THRESHOLDS = {"fp16": (2.0**-10, 2.0**-16), "bf16": (2.0**-8, 1e-16), "fp32": (2.0**-20, 2.0**-30)}


class Figure(NamedTuple):
    """The sum and the peak of one quantity. Finite sums are fractions, so they merge in any order."""

    elements: int = 0
    total: Fraction | float = 0
    peak: float = 0.0
    index_: int = 0
    device: float = 0.0
    golden: float = 0.0

    @property
    def mean(self) -> float:
        return float(self.total / self.elements) if self.elements else 0.0

    def merged(self, other: "Figure") -> "Figure":
        higher = min(self, other, key=Figure._precedence)
        return higher._replace(elements=self.elements + other.elements, total=self.total + other.total)

    def _precedence(self) -> tuple[bool, float, int]:
        """NaN first, as in np.argmax; then the highest peak, and the lowest index."""
        return (True, -self.peak, self.index_) if not math.isnan(self.peak) else (False, 0.0, self.index_)


Figures: TypeAlias = Mapping[str, Figure]
Among: TypeAlias = tuple[Array, Array]
"""Values, and a mask of those that count."""


class Comparison:
    """One block of device output `a`, golden `g` (in its own type, perhaps wider) and a peer device's `b`."""

    def __init__(
        self, device: Array, golden: Array, peer: Array, indices: Array, *, saturate: bool = False
    ) -> None:
        self._device, self._golden, self._peer, self._indices = device, golden, peer, indices
        self._saturate = saturate
        self.format: Format = format_of(device)
        self.a, self.g = to_float64(device), to_float64(golden)

    def figure(self, name: str) -> Figure:
        """By the name of one of the quantities below.

        After `ttk:` or `msprobe:`, the golden is as that tool prepares it; after `peer:`, the peer is judged.
        """
        if ":" in name:
            view, rest = name.split(":", 1)
            other: Comparison = getattr(self, f"_of_{view}")
            return other.figure(rest)
        with np.errstate(all="ignore"):
            quantity = getattr(self, name)
            values, counted = quantity if isinstance(quantity, tuple) else (quantity, None)
            elements = values.size if counted is None else int(np.count_nonzero(counted))
            values = values if elements == values.size else np.where(counted, values, values.dtype.type(0))
            if not values.size:
                return Figure()
            total = float(
                np.count_nonzero(values) if values.dtype == np.bool_ else values.sum(dtype=np.float64)
            )
        at = int(values.argmax())
        exact = Fraction(total) if math.isfinite(total) else total
        element = int(self._indices[at]), float(self.a[at]), float(self.g[at])
        return Figure(elements, exact, float(values[at]), *element)

    @cached_property
    def _of_peer(self) -> "Comparison":
        return Comparison(self._peer, self._golden, self._device, self._indices)

    @cached_property
    def _of_ttk(self) -> "Comparison":
        """A wider golden beyond the output's range becomes infinite, or the largest value if saturating."""
        if not self.format.is_float:
            return copy.copy(self)
        largest, g, own = self.format.largest, self.g, format_of(self._golden)
        # With 8-bit floats, TTK leaves some of these steps out.
        if own is not self.format and self.format.width > 8 and (np.abs(g) > largest).any():
            g = np.where(np.abs(g) > largest, np.copysign(largest if self._saturate else np.inf, g), g)
        if self._saturate and self.format is not FP32 and own.width > 8:
            g = np.nan_to_num(g, posinf=own.largest, neginf=-own.largest)
        return self._against(g, own)

    @cached_property
    def _of_msprobe(self) -> "Comparison":
        return self._against(self.g, FP32 if self.format == "bf16" else format_of(self._golden))

    def _against(self, g: Array, format: Format) -> "Comparison":
        if g is self.g and format.dtype == self._golden.dtype:
            return copy.copy(self)  # not `self`: a cycle would keep the block in memory
        return Comparison(self._device, rounded_to(g, format), self._peer, self._indices)

    @cached_property
    def _size(self) -> Array:
        return np.abs(self.g)

    @cached_property
    def _finite(self) -> Array:
        return np.isfinite(self.error)

    @cached_property
    def _agree(self) -> Array:
        return _agree(self.a, self.g)

    @cached_property
    def _exponent(self) -> Array:
        """floor(log2 |g|), raised to the format's least. As in msprobe, it is 0 for g = 0."""
        field = (self._size.view(np.int64) >> 52) - 1023
        return np.where(self.g == 0, 0, np.clip(field, self.format.emin, 900))

    @cached_property
    def error(self) -> Array:
        return np.asarray(np.abs(self.a - self.g))

    @property
    def finite_error(self) -> Among:
        return self.error, self._finite

    @property
    def nonfinite_differ(self) -> Array:
        return np.asarray(~self._finite & ~self._agree)

    @property
    def nonfinite_differ_rounded(self) -> Array:
        g = round_values(self.g, self.format) if self.format.is_float else self.g
        return np.asarray(~np.isfinite(self.a - g) & ~_agree(self.a, g) & ~self._agree)

    @property
    def lone_nonfinite(self) -> Array:
        peer = self._of_peer
        return np.asarray(
            (~self._finite | ~peer._finite) & ~_agree(self.a, peer.a) & ~(self._agree & ~self._finite)
        )

    @property
    def mixed_outside(self) -> Array:
        tolerance = MIXED_TOLERANCE[self.format.name]
        return ~((self.error <= tolerance.atol + tolerance.rtol * self._size) & self._finite | self._agree)

    @property
    def over_own_limit(self) -> Among:
        ulp = _power_of_two(
            np.where(self.g == 0, self.format.emin, self._exponent) - self.format.fraction_bits
        )
        return self.error / np.maximum(MIXED_TOLERANCE[self.format.name].limit, 32 * ulp), self._finite

    @cached_property
    def ttk_relative(self) -> Among:
        if self._golden.dtype == FP64.dtype:
            return self.error / (self._size + 1e-7), self._finite
        a, g = self.a.astype(np.float32), self.g.astype(np.float32)
        return np.abs(a - g) / (np.abs(g) + np.float32(1e-7)), self._finite

    @cached_property
    def _ttk_is_small(self) -> Array:
        return self._size < TTK_SMALL[self.format.name][0]

    @cached_property
    def _all_finite(self) -> Array:
        return np.asarray(self._finite & self._of_peer._finite)

    @property
    def ttk_ordinary(self) -> Among:
        return self.ttk_relative[0], self._all_finite & ~self._ttk_is_small

    @property
    def ttk_squared(self) -> Among:
        return self.error**2, self._all_finite & ~self._ttk_is_small

    @property
    def ttk_small(self) -> Among:
        return self.error > TTK_SMALL[self.format.name][1], self._all_finite & self._ttk_is_small

    @property
    def not_close(self) -> Array:
        usual = close_tolerances(self.format.name)
        return not_close(self._device, self._golden, usual["rtol"], usual["atol"])

    @cached_property
    def _golden_codes(self) -> Array:
        own = self._golden.dtype == self._device.dtype
        return to_bits(self._golden if own else rounded_to(self.g, self.format))

    @property
    def differ(self) -> Array:
        return np.asarray(
            (to_bits(self._device) != self._golden_codes) & ~(np.isnan(self.a) & np.isnan(self.g))
        )

    @property
    def codes_apart(self) -> Array:
        """TTK subtracts the codes as int8, which wraps: it sees no difference between x and -x."""
        gap = np.abs(to_bits(self._device).view(np.int8) - self._golden_codes.view(np.int8))
        return np.asarray((gap > 1) & self.differ)

    @property
    def over_one(self) -> Array:
        return self.error > 1

    @property
    def signs_overlooked(self) -> Array:
        return np.asarray(
            ((to_bits(self._device) ^ self._golden_codes) >= 0x80) & self.differ & ~self.codes_apart
        )

    @property
    def dot(self) -> Array:
        return np.asarray(self.a * self.g)

    @property
    def device_squared(self) -> Array:
        return self.a**2

    @property
    def golden_squared(self) -> Array:
        return self.g**2

    @property
    def summed_in_fp32(self) -> Array:
        return np.full(self.a.size, self._golden.dtype != FP64.dtype)

    @cached_property
    def _msprobe_format(self) -> Format:
        """NumPy has no bf16, so msprobe holds it as fp32."""
        return FP32 if self.format == "bf16" else self.format

    @cached_property
    def _msprobe_finite(self) -> Array:
        return np.asarray(self._finite & np.isfinite(round_values(self.g, self._msprobe_format)))

    @cached_property
    def _msprobe_size(self) -> Array:
        epsilon = 2.0**-8 if self.format == "bf16" else 2.0 ** -format_of(self._golden).fraction_bits
        return self._size + epsilon

    @cached_property
    def _msprobe_relative(self) -> Array:
        return np.asarray(self.error / self._msprobe_size)

    @cached_property
    def _msprobe_is_small(self) -> Array:
        return self._size <= MSPROBE_SMALL[self.format.name][0]

    @property
    def msprobe_ordinary(self) -> Among:
        return self._msprobe_relative, self._msprobe_finite & ~self._msprobe_is_small

    @property
    def msprobe_squared(self) -> Among:
        return self._overflowed(self.error**2), self._msprobe_finite & ~self._msprobe_is_small

    def _overflowed(self, sizes: Array) -> Array:
        """msprobe computes in the golden's type."""
        return np.where(sizes > format_of(self._golden).largest, np.inf, sizes)

    @property
    def msprobe_small(self) -> Among:
        return self.error > MSPROBE_SMALL[self.format.name][1], self._msprobe_finite & self._msprobe_is_small

    @property
    def over_threshold(self) -> Array:
        relative, absolute = THRESHOLDS[self.format.name]
        over = np.where(self._msprobe_is_small, self.error > absolute, self._msprobe_relative > relative)
        special, largest = np.flatnonzero(~self._msprobe_finite), self.format.largest
        a, g = (
            np.clip(round_values(values[special], self._msprobe_format), -largest, largest)
            for values in (self.a, self.g)
        )
        # Divided by an infinite golden, any finite difference is zero.
        clipped = round_values(np.abs(a - g), self._msprobe_format) / self._msprobe_size[special]
        over[special] = ~((clipped <= relative) | (np.isnan(a) & np.isnan(g)))
        return over

    @cached_property
    def ulps(self) -> Array:
        scale = np.where(np.isfinite(self.g), _power_of_two(self.format.fraction_bits - self._exponent), 0)
        scale = self._overflowed(scale)
        if self.format is FP32:
            return np.asarray(self.error * scale)
        # For the narrow formats msprobe works in fp32, where a tiny bf16 golden overflows the scale.
        return round_values(round_values(self.error, FP32) * round_values(scale, FP32), FP32)

    @property
    def many_ulps(self) -> Array:
        return self.ulps > (32 if self.format is FP32 else 1)

    @property
    def over_thousandth(self) -> Array:
        return ~(self._msprobe_relative < 0.001)

    @property
    def over_hundredth(self) -> Array:
        return ~(self._msprobe_relative < 0.01)


def close_tolerances(format: str) -> dict[str, float]:
    """TTK's defaults. `ptol` is the share of elements that need not be close."""
    share = 1e-3 if format in ("fp16", "bf16") else 1e-4
    return {"rtol": share, "atol": 1e-8, "ptol": share}


def not_close(a: Array, g: Array, rtol: float, atol: float) -> Array:
    """As in TTK, fp16 is compared in fp16 arithmetic."""
    a, g = (own if own.dtype.type in (np.float16, np.float64) else widen(own) for own in (a, g))
    with np.errstate(all="ignore"):
        return ~np.isclose(a, g, rtol=rtol, atol=atol, equal_nan=True)


def share_missed(misses: float | Fraction, elements: int) -> float:
    """As TTK computes it, in which 1 of 1,000 is a little over 0.001."""
    return 1 - float(elements - misses) / elements


def _agree(a: Array, b: Array) -> Array:
    return np.asarray((a == b) | (np.isnan(a) & np.isnan(b)))


def _power_of_two(exponents: Array) -> Array:
    return np.asarray((exponents + 1023) << 52).view(np.float64)
