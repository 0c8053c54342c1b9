"""The quantities of `figures.Comparison` from compiled loops, for a long output in fp32, fp16 or bf16.

They take the pairs inside the output's range. A test holds them equal to `Comparison`, which has the
definitions. Only the order of the float64 sums differs, and that order is the same on every CPU.
"""

import math
from collections import Counter
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float64_of, inline, jit
from precisionlab.core.tiles import aligned
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import BF16, FP16, FP32, FP64, Array, Format
from precisionlab.scoring.outputs import Output
from precisionlab.tools.standards.figures import (
    MIXED_TOLERANCE,
    MSPROBE_SMALL,
    THRESHOLDS,
    TTK_SMALL,
    Figure,
    close_tolerances,
)

FORMATS = (FP32, FP16, BF16)
_TILE = 256
_LANES = _TILE // 4
_EXPONENT = 0x7FF << 52

# A pass gives each real quantity a row of a tile, and each yes or no a bit. All are 0 for a pair of zeros.
_PRODUCTS, _PEER, _DEVICE = range(3)
_SIDE_ROWS = ("ttk_ordinary", "ttk_squared", "msprobe_ordinary", "msprobe_squared", "ulps")
_SIDE_BITS = ("ttk_small", "msprobe_small", "many_ulps")
_OWN_BITS = ("mixed_outside", "not_close", "differ", "over_threshold", "over_thousandth", "over_hundredth")
_NAMES = {
    _PRODUCTS: (("device_squared", "golden_squared", "dot"), ()),
    _PEER: (_SIDE_ROWS, _SIDE_BITS),
    _DEVICE: ((*_SIDE_ROWS, "error", "ttk_relative", "over_own_limit"), (*_SIDE_BITS, *_OWN_BITS)),
}
_NEVER = ("nonfinite_differ", "nonfinite_differ_rounded", "lone_nonfinite")


class _Settings(NamedTuple):
    step: float
    """The output's spacing at 1."""
    least_binade: float
    many_ulps: float
    is_narrow: bool
    golden_is_fp64: bool
    golden_largest: float
    mixed: tuple[float, ...]
    ttk_small: tuple[float, ...]
    msprobe_small: tuple[float, ...]
    msprobe_epsilon: float
    thresholds: tuple[float, ...]
    close: tuple[float, ...]
    """rtol and atol; then the least binade and the shifter of the type that they are applied in."""


def _settings(format: Format, golden: Format) -> _Settings:
    usual, held = close_tolerances(format.name), FP32 if golden is BF16 else golden
    shifter = 0.0 if held is FP64 else 2.0 ** (52 - held.fraction_bits)
    close = *(held.dtype.type(usual[name]) for name in ("rtol", "atol")), held.smallest_normal, shifter
    pairs = (table[format.name] for table in (TTK_SMALL, MSPROBE_SMALL, THRESHOLDS, MIXED_TOLERANCE))
    ttk_small, msprobe_small, thresholds, mixed = (tuple(map(float, pair)) for pair in pairs)
    return _Settings(
        step=2.0**-format.fraction_bits,
        least_binade=format.smallest_normal,
        many_ulps=32.0 if format is FP32 else 1.0,
        is_narrow=format is not FP32,
        golden_is_fp64=golden is FP64,
        golden_largest=(FP32 if format is BF16 else golden).largest,
        mixed=mixed,
        ttk_small=ttk_small,
        msprobe_small=msprobe_small,
        msprobe_epsilon=2.0**-8 if format is BF16 else 2.0**-golden.fraction_bits,
        thresholds=thresholds,
        close=tuple(map(float, close)),
    )


@inline
def _binade(size: float, least: float) -> float:
    binade = float64_of(bits64(size) & _EXPONENT)
    return binade if binade > least else least


@inline
def _held(size: float, least_binade: float, to_shifter: float) -> float:
    shifter = _binade(size, least_binade) * to_shifter
    return (size + shifter) - shifter


@inline
def _side(a: float, g: float, own: _Settings, rows: Array, at: int) -> tuple[float, float, int]:
    """Write one side's rows. Returns its relative errors for TTK and for msprobe, and its bits."""
    error, size = abs(a - g), abs(g)
    in_fp32 = abs(np.float32(a) - np.float32(g)) / (np.float32(size) + np.float32(1e-7))
    ttk = error / (size + 1e-7) if own.golden_is_fp64 else np.float64(in_fp32)
    msprobe, squared = error / (size + own.msprobe_epsilon), error * error
    ttk_small, msprobe_small = size < own.ttk_small[0], size <= own.msprobe_small[0]
    binade = 1.0 if g == 0 else _binade(size, own.least_binade)
    scale = float64_of((2046 << 52) - bits64(binade * own.step))
    scale = math.inf if scale > own.golden_largest else scale
    ulps = np.float64(np.float32(error) * np.float32(scale)) if own.is_narrow else error * scale
    rows[at], rows[at + _TILE] = (0.0 if ttk_small else ttk), (0.0 if ttk_small else squared)
    rows[at + 2 * _TILE] = 0.0 if msprobe_small else msprobe
    rows[at + 3 * _TILE] = 0.0 if msprobe_small else math.inf if squared > own.golden_largest else squared
    rows[at + 4 * _TILE] = abs(ulps)
    small = (ttk_small & (error > own.ttk_small[1])) | (msprobe_small & (error > own.msprobe_small[1])) << 1
    return ttk, msprobe, small | (ulps > own.many_ulps) << 2


@jit
def _products(device: Array, golden: Array, rows: Array) -> None:
    for i in range(_TILE):
        a, g = np.float64(device[i]), np.float64(golden[i])
        rows[i], rows[_TILE + i], rows[2 * _TILE + i] = a * a, g * g, a * g


@jit
def _of_peer(peer: Array, golden: Array, own: _Settings, rows: Array, bits: Array) -> None:
    for i in range(_TILE):
        bits[i] = _side(np.float64(peer[i]), np.float64(golden[i]), own, rows, i)[2]


@jit
def _of_device(device: Array, golden: Array, own: _Settings, rows: Array, bits: Array) -> None:
    (rtol, atol, limit, _), (close_rtol, close_atol, least, shifter) = own.mixed, own.close
    for i in range(_TILE):
        a, g = np.float64(device[i]), np.float64(golden[i])
        error, size = abs(a - g), abs(g)
        ttk, msprobe, found = _side(a, g, own, rows, i)
        ulps_32 = 32 * own.step * _binade(size, own.least_binade)
        rows[5 * _TILE + i], rows[6 * _TILE + i] = error, ttk
        rows[7 * _TILE + i] = error / (ulps_32 if ulps_32 > limit else limit)
        reach = _held(close_atol + _held(close_rtol * size, least, shifter), least, shifter)
        rounded = math.copysign(_held(size, own.least_binade, own.step * 2.0**52), g)
        is_small = size <= own.msprobe_small[0]
        bits[i] = (
            found
            | (error > atol + rtol * size) << 3
            | (_held(error, least, shifter) > reach) << 4
            | (bits64(a) != bits64(rounded)) << 5
            | (error > own.thresholds[1] if is_small else msprobe > own.thresholds[0]) << 6
            | (msprobe >= 0.001) << 7
            | (msprobe >= 0.01) << 8
        )


class _Totals(NamedTuple):
    sums: Array
    """[row, lane]"""
    peaks: Array
    """[row], like `peak_places`. They are bits, among which a NaN is the highest."""
    peak_places: Array
    counts: Array
    """[bit], like `first_places`."""
    first_places: Array


@jit
def _add_tiles(kind: int, side: Array, golden: Array, own: _Settings, room: Any, to: _Totals) -> None:
    (sums, peaks, peak_places, counts, first_places), (rows, bits) = to, room
    for first in range(0, side.size, _TILE):
        if kind == _PRODUCTS:
            _products(side[first:], golden[first:], rows)
        elif kind == _PEER:
            _of_peer(side[first:], golden[first:], own, rows, bits)
        else:
            _of_device(side[first:], golden[first:], own, rows, bits)
        for number in range(peaks.size):
            row, lanes, peak, higher = rows[number * _TILE :], sums[number], peaks[number], 0
            for i in range(_LANES):
                a, b, c, d = row[i], row[_LANES + i], row[2 * _LANES + i], row[3 * _LANES + i]
                lanes[i] += (a + b) + (c + d)
                higher += (bits64(a) > peak) | (bits64(b) > peak) | (bits64(c) > peak) | (bits64(d) > peak)
            for i in range(_TILE if higher else 0):
                if bits64(row[i]) > peaks[number]:
                    peaks[number], peak_places[number] = bits64(row[i]), first + i
        for bit in range(counts.size):
            mask, count = np.uint16(1 << bit), np.uint16(0)
            for i in range(_TILE):
                count = np.uint16(count + np.uint16(bits[i] & mask != 0))
            for i in range(_TILE if count and not counts[bit] else 0):
                first_places[bit] = first + i
                if bits[i] & mask:
                    break
            counts[bit] += count


@jit
def _sort(device: Array, golden: Array, peer: Array, limits: Array, masks: Array) -> tuple[int, int]:
    """Mark the elements in range, and those at which a side may have a figure above 0.

    Returns how many goldens in range are small for TTK, and for msprobe.
    """
    largest, ttk_small, msprobe_small, overflows = limits[0], limits[1], limits[2], limits[3]
    within, of_peer, of_device, ttk, msprobe = masks[0], masks[1], masks[2], np.int32(0), np.int32(0)
    for i in range(device.size):
        a, g, b, size = device[i], golden[i], peer[i], abs(golden[i])
        inside = (abs(a) <= largest) & (size <= largest) & (abs(b) <= largest)
        tiny, differs = (size < overflows) & (size != 0), (a != g) | (bits32(a) != bits32(np.float32(g)))
        within[i], of_peer[i], of_device[i] = inside, inside & ((b != g) | tiny), inside & (differs | tiny)
        ttk = np.int32(ttk + np.int32(inside & (size < ttk_small)))
        msprobe = np.int32(msprobe + np.int32(inside & (size <= msprobe_small)))
    return int(ttk), int(msprobe)


@jit
def _gather(
    mask: Array, side: Array, golden: Array, places: Array, own_side: Array, own_golden: Array
) -> int:
    """The elements of the mask, and then zeros to the end of a tile. Returns that length."""
    count = np.uint64(0)
    for i in range(mask.size):
        places[count] = i
        count += np.uint64(mask[i])
    length = (np.int64(count) + _TILE - 1) // _TILE * _TILE
    for i in range(np.int64(count)):
        own_side[i], own_golden[i] = side[places[i]], golden[places[i]]
    for i in range(np.int64(count), length):
        own_side[i] = own_golden[i] = 0
    return int(length)


class _Pass:
    """The running totals of one pass."""

    def __init__(self, kind: int) -> None:
        self._kind, (self._rows, self._bits) = kind, _NAMES[kind]
        rows, bits = len(self._rows), len(self._bits)
        self._room = aligned(rows * _TILE, np.float64), aligned(_TILE, np.uint16)
        self._places = np.full(rows + bits, -1)
        peaks, counts = np.zeros(rows, np.int64), np.zeros(bits, np.int64)
        self._to = _Totals(np.zeros((rows, _LANES)), peaks, self._places[:rows], counts, self._places[rows:])
        self._elements: dict[int, tuple[int, float, float]] = {}

    def add(self, output: Output, side: Array, golden: Array, mask: Array | None, own: _Settings) -> None:
        """With no mask, the arrays are whole tiles."""
        places = None
        if mask is not None:
            places = np.empty(side.size + _TILE, np.uint32)
            chosen = np.empty(places.size, side.dtype), np.empty(places.size, golden.dtype)
            length = _gather(mask, side, golden, places, *chosen)
            side, golden = (array[:length] for array in chosen)
        _add_tiles(self._kind, side, golden, own, self._room, self._to)
        for number in np.flatnonzero(self._places >= 0).tolist():
            at = self._places[number]
            place: Any = at if places is None else np.int64(places[at])
            index = int(output.index_at(place))
            self._elements[number], self._places[number] = (index, side.item(at), golden.item(at)), -1

    def quantities(self) -> Iterator[tuple[str, Any]]:
        """Each one's name; and its total, its peak and the element there."""
        with np.errstate(all="ignore"):
            sums = np.cumsum(self._to.sums, axis=1)[:, -1].tolist()
        counts = self._to.counts.tolist()
        totals = [Fraction(total) if math.isfinite(total) else total for total in sums] + counts
        peaks = self._to.peaks.view(np.float64).tolist() + [float(count > 0) for count in counts]
        for number, name in enumerate(self._rows + self._bits):
            yield name, (totals[number], peaks[number], *self._elements.get(number, ()))


class _View:
    """The figures against the golden as one tool holds it."""

    def __init__(self, format: Format, golden: Format) -> None:
        own = self._own = _settings(format, golden)
        # Under this, the scale of `ulps` may overflow, and so turn an error of 0 into NaN.
        overflows = 2 / (own.step * own.golden_largest)
        self._limits = np.array([format.largest, own.ttk_small[0], own.msprobe_small[0], overflows])
        self._passes = {kind: _Pass(kind) for kind in _NAMES}
        self._size, self._small = 0, Counter[str]()

    def add(self, output: Output, a: Array, g: Array, b: Array) -> Array:
        """Returns a mask of the elements that it took."""
        masks = np.empty((3, a.size), np.bool_)
        ttk, msprobe = _sort(a, g, b, self._limits.astype(g.dtype), masks)
        counts = [int(np.count_nonzero(mask)) for mask in masks]
        self._size += counts[_PRODUCTS]
        self._small.update(ttk=ttk, msprobe=msprobe)
        may_take_all = counts[_PRODUCTS] == a.size and a.size % _TILE == 0
        for kind, own in self._passes.items():
            if counts[kind]:
                mask = None if may_take_all and 4 * counts[kind] > 3 * a.size else masks[kind]
                own.add(output, b if kind == _PEER else a, g, mask, self._own)
        return np.asarray(masks[_PRODUCTS])

    def figures(self) -> dict[str, Figure]:
        size, elements = self._size, dict[str, int]()
        for tool, small in self._small.items():
            elements |= {
                f"{tool}_small": small,
                f"{tool}_ordinary": size - small,
                f"{tool}_squared": size - small,
            }
        found = dict.fromkeys(_NEVER, Figure(size))
        found["summed_in_fp32"] = Figure(size, 0 if self._own.golden_is_fp64 else size)
        for kind, own in self._passes.items():
            for name, fields in own.quantities():
                found["peer:" * (kind == _PEER) + name] = Figure(elements.get(name, size), *fields)
        return found | {"finite_error": found["error"]}


class InRange:
    """Takes the blocks of one output in order, and gives the figures of all standards."""

    def __init__(self, format: Format, golden: Format) -> None:
        self._ttk = self._msprobe = _View(format, golden)
        if format is BF16 and golden is FP64:  # msprobe holds that golden as fp32
            self._msprobe = _View(format, FP32)

    def add(self, device: Output, golden: Array, peer: Array) -> Array:
        """Returns the places that it leaves to `Comparison`. `peer` may be widened."""
        a, g, b = (flat(widen(array)) for array in (device.values, golden, peer))
        with np.errstate(all="ignore"):
            b = b.astype(np.float32, copy=False)
            if device.marks is not None:
                a = np.where(device.marks == 0, a, np.nan)
            taken = self._ttk.add(device, a, g, b)
            if self._msprobe is not self._ttk:
                self._msprobe.add(device, a, np.where(taken, g, np.nan).astype(np.float32), b)
        return np.flatnonzero(~taken)

    def figures(self) -> dict[str, Figure]:
        views = {"ttk": self._ttk, "msprobe": self._msprobe}
        return {f"{tool}:{name}": own for tool, view in views.items() for name, own in view.figures().items()}
