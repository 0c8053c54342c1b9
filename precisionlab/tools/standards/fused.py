"""The quantities of `figures.Comparison` from compiled loops, for a long output in fp32, fp16 or bf16.

They take the pairs inside the output's range. A test holds them equal to `Comparison`, which has the
definitions. Only the order of the float64 sums differs, and that order is the same on every CPU.
"""

import functools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float64_of, inline, jit
from precisionlab.core.tiles import aligned
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import BF16, FP16, FP32, FP64, Array, Format, format_of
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


@functools.cache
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
        within[i], of_peer[i] = inside, (b != g) | ((size < overflows) & (size != 0))
        of_device[i] = (a != g) | ((size < overflows) & (size != 0)) | (bits32(a) != bits32(np.float32(g)))
        ttk = np.int32(ttk + np.int32(inside & (size < ttk_small)))
        msprobe = np.int32(msprobe + np.int32(inside & (size <= msprobe_small)))
    return int(ttk), int(msprobe)


def figures_in_range(device: Output, golden: Array, peer: Array) -> tuple[dict[str, Figure], Array]:
    """The figures of all standards on most of a block, and the places of the rest. `peer` may be widened."""
    format, held = device.format, format_of(golden)
    a, g, b = (flat(widen(array)) for array in (device.values, golden, peer))
    with np.errstate(all="ignore"):
        b = b.astype(np.float32, copy=False)
        if device.marks is not None:
            a = np.where(device.marks == 0, a, np.nan)
        ttk, within = _figures(device, (a, g, b), _settings(format, held))
        msprobe = ttk
        if format is BF16 and held is FP64:  # msprobe holds that golden as fp32
            g = np.where(within, g, np.nan).astype(np.float32)
            msprobe, _ = _figures(device, (a, g, b), _settings(format, FP32))
    views = {"ttk": ttk, "msprobe": msprobe}
    named = {f"{tool}:{name}": own for tool, figures in views.items() for name, own in figures.items()}
    return named, np.flatnonzero(~within)


def _figures(device: Output, arrays: tuple[Array, ...], own: _Settings) -> tuple[dict[str, Figure], Array]:
    """By quantity; and a mask of the elements that they stand for."""
    (a, g, b), masks = arrays, np.empty((3, arrays[0].size), np.bool_)
    # Under this, the scale of `ulps` may overflow, and so turn an error of 0 into NaN.
    overflows = 2 / (own.step * own.golden_largest)
    limits = np.array([device.format.largest, own.ttk_small[0], own.msprobe_small[0], overflows], g.dtype)
    small = dict(zip(("ttk", "msprobe"), _sort(a, g, b, limits, masks), strict=True))
    size = int(np.count_nonzero(masks[0]))
    if not size:
        return {}, masks[0]
    elements = {f"{tool}_small": count for tool, count in small.items()}
    elements |= {f"{tool}_{name}": size - small[tool] for tool in small for name in ("ordinary", "squared")}
    found = dict.fromkeys(_NEVER, Figure(size))
    found["summed_in_fp32"] = Figure(size, 0 if own.golden_is_fp64 else size)
    for kind, side, prefix in ((_PRODUCTS, a, ""), (_PEER, b, "peer:"), (_DEVICE, a, "")):
        mask = masks[kind] & masks[0]
        places = None if size == a.size and 4 * np.count_nonzero(mask) > 3 * size else np.flatnonzero(mask)
        for name, total, peak, at in _one_pass(
            kind, _whole_tiles(side, places), _whole_tiles(g, places), own
        ):
            place: Any = at if places is None or not peak else places[at]
            element = (int(device.index_at(place)), side.item(place), g.item(place)) if peak else ()
            found[prefix + name] = Figure(elements.get(name, size), total, peak, *element)
    return found | {"finite_error": found["error"]}, masks[0]


def _whole_tiles(values: Array, places: Array | None) -> Array:
    values = values if places is None else values.take(places)
    return np.append(values, np.zeros(lack, values.dtype)) if (lack := -values.size % _TILE) else values


def _one_pass(kind: int, side: Array, golden: Array, own: _Settings) -> Iterator[tuple[str, Any, float, int]]:
    """Each quantity's name, its total, its peak and the place of that."""
    rows, bits = _NAMES[kind]
    to = _Totals(
        np.zeros((len(rows), _LANES)), *(np.zeros(len(x), np.int64) for x in (rows, rows, bits, bits))
    )
    _add_tiles(
        kind, side, golden, own, (aligned(len(rows) * _TILE, np.float64), aligned(_TILE, np.uint16)), to
    )
    sums = np.cumsum(to.sums, axis=1)[:, -1].tolist()
    totals = (Fraction(total) if 0 < abs(total) < math.inf else total or 0 for total in sums)
    yield from zip(rows, totals, to.peaks.view(np.float64).tolist(), to.peak_places.tolist(), strict=True)
    for name, count, place in zip(bits, to.counts.tolist(), to.first_places.tolist(), strict=True):
        yield name, count, float(count > 0), place
