"""The compiled loops that count scored elements.

A `key` is 2 * (exponent - ZERO_EXPONENT), plus 1 in the subnormal region. `count_ordinary` is the hot
path: it scores and counts the elements that are correct or one step off, in a way that must equal
`scoring.score` followed by `count_scored`, and leaves every other element to those two.
"""

import math
from typing import NamedTuple

import numpy as np

from precisionlab.accuracy.random import GOLDEN
from precisionlab.accuracy.scoring import CLASSES, CORRECT, INEXACT, ULP_FRACTION_BITS, ULP_TOLERANCE, Scores
from precisionlab.accuracy.statistics import LINEAR_BINS, NONFINITE_EXPONENT, WORST_KEPT, ZERO_EXPONENT
from precisionlab.compiler import bits64, float64_of, inline, jit
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.rounding import exponent_of
from precisionlab.reference.intervals import INF, magnitude, odd_ends, straddles_zero

KEYS = 2 * (NONFINITE_EXPONENT - ZERO_EXPONENT + 1)
LIMB_BITS = 30
ELEMENTS, MISROUNDED, MEASURED, MAX_STEPS = range(4)

# ULP errors are under 2^279.
_BINS = LINEAR_BINS + 280
_LIMBS = (279 + ULP_FRACTION_BITS) // LIMB_BITS + 3
_UNIT = 2.0**ULP_FRACTION_BITS
_BIN_SHIFT = ULP_FRACTION_BITS - 4

# The hot path adds one word an element to one cell of its key. The word's high bits count, and its
# low bits sum the errors of a block. A cell's number is the histogram bin plus the steps.
_ONE = 1 << 46
_CELL_BITS = 5
_LAST_CORRECT_CELL, _NONFINITE_CELL = 8, 26
_UNUSUAL = 1 << 62
_TILE = 512

_SIGN = -(1 << 63)
_EXPONENT = 0x7FF << 52


class Counters(NamedTuple):
    rows: Array
    """[key, ELEMENTS | MISROUNDED | MEASURED | MAX_STEPS]"""
    ulp_sums: Array
    """[key, limb]"""
    max_ulps: Array
    classes: Array
    """[region, class], like `first_index`"""
    first_index: Array
    bins: Array
    """[region, bin]"""
    worst_ulps: Array
    """[region, rank], like `worst_index`"""
    worst_index: Array
    cells: Array
    gates: Array
    """For each key, a word at or under which an element sets no record."""


def new_counters() -> Counters:
    return Counters(
        rows=np.zeros((KEYS, 4), np.int64),
        ulp_sums=np.zeros((KEYS, _LIMBS), np.int64),
        max_ulps=np.zeros(KEYS),
        classes=np.zeros((2, len(CLASSES)), np.int64),
        first_index=np.full((2, len(CLASSES)), -1, np.int64),
        bins=np.zeros((2, _BINS), np.int64),
        worst_ulps=np.full((2, WORST_KEPT), -1.0),
        worst_index=np.full((2, WORST_KEPT), -1, np.int64),
        cells=np.zeros(KEYS << _CELL_BITS, np.int64),
        gates=np.full(KEYS, _ONE - 1, np.int64),
    )


@jit
def keys_of(values: Array, subnormal_below: float) -> Array:
    keys = np.empty(values.size, np.uint16)
    for i in range(values.size):
        size = abs(np.float64(values[i]))
        exponent = min(max(exponent_of(size), ZERO_EXPONENT + 1), NONFINITE_EXPONENT - 1)
        exponent = ZERO_EXPONENT if size == 0 else (exponent if size < INF else NONFINITE_EXPONENT)
        keys[i] = 2 * (exponent - ZERO_EXPONENT) + ((size > 0) & (size < subnormal_below))
    return keys


@jit
def flag_subnormals(values: Array, subnormal_below: Array, keys: Array) -> None:
    """`subnormal_below` is one value of the same type as `values`, to keep the lanes narrow."""
    limit = subnormal_below[0]
    for i in range(values.size):
        keys[i] |= np.uint16((values[i] != 0) & (abs(values[i]) < limit))


@inline
def _hash(y: float, index_state: np.uint64) -> np.uint64:
    z = np.uint64(bits64(math.nan if y != y else y)) + index_state
    z = (z ^ (z >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return z ^ (z >> np.uint64(32))


@jit
def digest_run(got: Array, start: int) -> np.uint64:
    """The sum of the hashes of (index, value) over consecutive indices, with all NaNs as one."""
    total, state = np.uint64(0), np.uint64(start) * GOLDEN
    for i in range(got.size):
        total += _hash(np.float64(got[i]), state)
        state += GOLDEN
    return total


@jit
def digest_scattered(got: Array, indices: Array) -> np.uint64:
    total = np.uint64(0)
    for i in range(got.size):
        total += _hash(np.float64(got[i]), np.uint64(indices[i]) * GOLDEN)
    return total


@inline
def _outranks(ulp: float, index: int, other_ulp: float, other_index: int) -> bool:
    return ulp > other_ulp or (ulp == other_ulp and index < other_index)


@inline
def _offer(ulps: Array, indices: Array, region: int, ulp: float, index: int) -> None:
    """Put an element on its region's list of the worst, if it belongs there."""
    place = WORST_KEPT
    while place > 0 and _outranks(ulp, index, ulps[region, place - 1], indices[region, place - 1]):
        place -= 1
        if place + 1 < WORST_KEPT:
            ulps[region, place + 1], indices[region, place + 1] = ulps[region, place], indices[region, place]
    if place < WORST_KEPT:
        ulps[region, place], indices[region, place] = ulp, index


@inline
def _bin_of(ulp: float) -> int:
    if ulp <= LINEAR_BINS / 16:
        return math.ceil(ulp * 16)
    return LINEAR_BINS - 1 + exponent_of(float64_of(bits64(ulp) - 1))


@jit
def count_scored(scores: Scores, keys: Array, indices: Array, subnormal_below: float, to: Counters) -> None:
    classes, ulps, steps, want = scores
    rows, ulp_sums, max_ulps, class_counts, first_index, bins, worst_ulps, worst_index, _, _ = to
    for i in range(keys.size):
        key = keys[i] | ((want[i] != 0) & (abs(want[i]) < subnormal_below))
        region, category, ulp, index = key & 1, classes[i], ulps[i], indices[i]
        class_counts[region, category] += 1
        if category != CORRECT and not 0 <= first_index[region, category] < index:
            first_index[region, category] = index
        rows[key, ELEMENTS] += 1
        rows[key, MISROUNDED] += category > CORRECT
        if steps[i] < 0:
            continue
        rows[key, MEASURED] += 1
        rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], steps[i])
        max_ulps[key] = max(max_ulps[key], ulp)
        bins[region, _bin_of(ulp)] += 1
        _offer(worst_ulps, worst_index, region, ulp, index)
        # The error is a whole number of units with at most 53 significant bits: it spans three limbs.
        limb = max(exponent_of(ulp) + ULP_FRACTION_BITS - 52, 0) // LIMB_BITS
        rest = ulp * float64_of((1023 + ULP_FRACTION_BITS - limb * LIMB_BITS) << 52)
        for place in range(limb, limb + 3):
            carried = np.floor(rest * 2.0**-LIMB_BITS)
            ulp_sums[key, place] += int(rest - carried * 2.0**LIMB_BITS)
            rest = carried


@jit
def _score_tile(
    got: Array, lo: Array, hi: Array, keys: Array, grid: Grid, most_steps: float, cells: Array, words: Array
) -> None:
    """`scoring._score_all` for the common case, on magnitudes and with exponent fields kept in place."""
    least_binade = (grid.emin + 1023) << 52
    to_shifter, to_scale = (52 - grid.fraction_bits) << 52, (2046 + grid.fraction_bits - 1023) << 52
    for i in range(got.size):
        exact = lo[i], hi[i]
        small, large = odd_ends(magnitude(exact))
        y = float64_of(bits64(np.float64(got[i])) ^ (bits64(lo[i] + hi[i]) & _SIGN))
        binade = min(max(bits64(small) & _EXPONENT, least_binade), (1023 + 900) << 52)
        shifter, scale = float64_of(binade + to_shifter), float64_of(to_scale - binade + (1023 << 52))
        c = (small + shifter) - shifter
        ulp = abs(y - 0.5 * (small + large)) * scale
        steps = abs(y - c) * scale
        one_binade = bits64(large) < binade + (1 << 52)
        narrow = 0.5 * (large - small) * scale + (0.0 if one_binade else ulp) <= ULP_TOLERANCE
        # A step is only the usual size within the binade, and a zero may be a flush.
        near = (bits64(y) == bits64(c)) | ((steps == most_steps) & (y > 0) & (y >= float64_of(binade)))
        near &= (steps == 0) | (bits64(y) <= binade + (1 << 52))
        finite = near & narrow & (c == (large + shifter) - shifter) & (c <= grid.largest)
        nonfinite = ((c > grid.largest) & (y == grid.overflow)) | ((c != c) & (y != y))
        units = np.int64(np.ceil(ulp * _UNIT) if finite else 0.0)
        cell = ((units + (1 << _BIN_SHIFT) - 1) >> _BIN_SHIFT) + (steps != 0) if finite else _NONFINITE_CELL
        key = keys[i] | ((c != 0) & (c < grid.subnormal_below))
        cells[i] = (key << _CELL_BITS) + cell
        word = _ONE + units if finite else _ONE - 1
        words[i] = word if (finite | nonfinite) & (not straddles_zero(exact)) else _UNUSUAL


@jit
def count_ordinary(
    got: Array, lo: Array, hi: Array, keys: Array, start: int, grid: Grid, most_steps: float, to: Counters
) -> Array:
    """Count one block's ordinary elements, and return the places of the others.

    Blocks must come in the order of their indices, and hold at most 2^16 elements.
    """
    totals, gates, max_ulps, worst_ulps, worst_index = (
        to.cells,
        to.gates,
        to.max_ulps,
        to.worst_ulps,
        to.worst_index,
    )
    cells, words = np.empty(_TILE, np.uint32), np.empty(_TILE, np.int64)
    gated, others, other_count = np.empty(_TILE, np.uint32), np.empty(got.size, np.int64), 0
    for first in range(0, got.size, _TILE):
        tile = slice(first, min(first + _TILE, got.size))
        _score_tile(got[tile], lo[tile], hi[tile], keys[tile], grid, most_steps, cells, words)
        gated_count = np.uint64(0)
        for i in range(np.uint64(tile.stop - first)):
            cell, word = cells[i], words[i]
            if word > gates[np.uint32(cell >> _CELL_BITS)]:
                if word == _UNUSUAL:
                    others[other_count] = first + np.int64(i)
                    other_count += 1
                    continue
                gated[gated_count] = i
                gated_count += np.uint64(1)
            totals[cell] += word
        # Where errors rise steadily, the last are the worst: taking them first spares moving the list.
        count = np.int64(gated_count)
        rising = count > 1 and words[gated[count - 1]] > words[gated[0]]
        for turn in range(count):
            i = np.int64(gated[count - 1 - turn if rising else turn])
            key, ulp = int(np.int64(cells[i] >> _CELL_BITS)), (words[i] - _ONE) / _UNIT
            max_ulps[key] = max(max_ulps[key], ulp)
            _offer(worst_ulps, worst_index, key & 1, ulp, start + first + int(i))
            record = min(max_ulps[key], worst_ulps[key & 1, -1], 2.0)
            gates[key] = _ONE + int(record * _UNIT) if record >= 0 else _ONE - 1
    _empty_cells(to)
    return others[:other_count]


@jit
def _empty_cells(to: Counters) -> None:
    rows, ulp_sums, _, classes, _, bins, _, _, cells, _ = to
    for place in range(cells.size):
        if cells[place] == 0:
            continue
        key, cell = place >> _CELL_BITS, place & ((1 << _CELL_BITS) - 1)
        finite = cell != _NONFINITE_CELL
        count = cells[place] // (_ONE if finite else _ONE - 1)
        steps = int(finite and cell > _LAST_CORRECT_CELL)
        classes[key & 1, INEXACT if steps else CORRECT] += count
        rows[key, ELEMENTS] += count
        if finite:
            rows[key, MISROUNDED] += steps * count
            rows[key, MEASURED] += count
            rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], steps)
            bins[key & 1, cell - steps] += count
            units = cells[place] % _ONE
            ulp_sums[key, 0] += units & ((1 << LIMB_BITS) - 1)
            ulp_sums[key, 1] += units >> LIMB_BITS
        cells[place] = 0
