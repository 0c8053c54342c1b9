"""Faults that are not rounding: where the unexplained elements lie, and what they have in common."""

import math
from collections.abc import Iterator

import numpy as np

from precisionlab.formats.arrays import TILE, Shape, flat_range
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Format, format_of
from precisionlab.tools.explain.classify import Classified, Strays

_FEWEST = 4
_CONVINCING = math.log(2.0**24)
"""A period must make the positions this much likelier than scatter does. Some 500 periods are tried."""


def patterns(classified: Classified, count: int, device: Array, shape: Shape, *, shaped: bool) -> list[str]:
    """Each as a clause. `count` is how many elements are unexplained."""
    found: list[str] = []
    # In shaped work, one rounded sum moves a whole row. That makes a run, a stride or a factor too.
    if shaped and not classified.counts["gross"] and not classified.counts["beyond_models"]:
        return found
    strays, tail = classified.strays, _zero_tail(device) if classified.counts["zeros"] else device.size
    if classified.last_stray >= tail and device.size - tail > 1:
        found.append(
            f"a zeroed tail: the last {device.size - tail:,} elements, from index {tail:,} on, are zero"
        )
        strays = Strays(*(column[strays.indices < tail] for column in strays))
    elif (
        count >= _FEWEST
        and classified.last_stray - strays.indices[0] + 1 < 0.9 * device.size
        and count >= 0.9 * (classified.last_stray - strays.indices[0] + 1)
    ):
        found.append(
            f"one run: the unexplained elements fill indices {strays.indices[0]:,} "
            f"to {classified.last_stray:,}"
        )
    if strays.indices.size >= _FEWEST:
        one_row = shaped and len(shape) > 1 and bool(np.ptp(strays.indices // shape[-1]) == 0)
        found += [*_stride(strays.indices, shape), *_values(strays, format_of(device), one_row=one_row)]
    return found


def _zero_tail(device: Array) -> int:
    """The index from which every element is zero."""
    for stop in range(device.size, 0, -TILE):
        start = max(stop - TILE, 0)
        filled = np.flatnonzero(widen(flat_range(device, start, stop)))
        if filled.size:
            return start + int(filled[-1]) + 1
    return 0


def _log_choices(n: float, k: float) -> float:
    return math.lgamma(n + 1) - math.lgamma(k + 1) - math.lgamma(max(n - k, 0) + 1)


def _stride(indices: Array, shape: Shape) -> Iterator[str]:
    """The period that describes the positions most briefly: which offsets, then which of their elements."""
    span, count = int(indices[-1] - indices[0]) + 1, indices.size
    gaps = np.diff(indices)
    starts = indices[1:][gaps > 1]
    rows = [math.prod(shape[axis:]) for axis in range(1, len(shape))]
    seen = [int(np.gcd.reduce(gaps)), int(np.gcd.reduce(np.diff(starts), initial=0))]
    best, saving = 0, _CONVINCING
    for period in sorted({*range(2, 513), *(1 << power for power in range(10, 21)), *rows, *seen}):
        if 1 < period <= span / 2:
            offsets = np.unique(indices % period).size
            slots = max(min(offsets * -(-span // period), span), count)
            saved = _log_choices(span, count) - _log_choices(period, offsets) - _log_choices(slots, count)
            # Most offsets, but only partly filled: some columns merely have larger errors.
            regular = 2 * offsets <= period or count >= 0.9 * slots
            if saved > saving and 2 * offsets < count and regular:
                best, saving = period, saved
    if best:
        listed = _ranges(np.unique(indices % best))
        yield f"a repeating stride: the unexplained elements recur every {best:,}, at offset {listed}"


def _ranges(numbers: Array) -> str:
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    words = [str(run[0]) if run.size == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    return ", ".join(words[:6]) + (", ..." if len(words) > 6 else "")


def _values(strays: Strays, format: Format, *, one_row: bool) -> Iterator[str]:
    if np.unique(strays.got).size == 1 and np.unique(strays.want).size >= _FEWEST:
        yield f"one value: the unexplained elements are {strays.got[0]:.9g}, whatever they should be"
        return
    usable = np.isfinite(strays.got) & np.isfinite(strays.want) & (abs(strays.want) > format.smallest_normal)
    if np.unique(strays.want[usable]).size < _FEWEST or one_row:
        return
    ratios = strays.got[usable] / strays.want[usable]
    factor, noise = float(np.median(ratios)), 2.0 ** (1 - format.fraction_bits)
    if factor and abs(factor - 1) > 4 * noise and np.mean(abs(ratios / factor - 1) <= 2 * noise) >= 0.9:
        digits = max(round(-math.log10(noise)), 3)
        yield f"an exact factor: the unexplained elements are {factor:.{digits}g} times the right value"
