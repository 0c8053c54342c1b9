"""The sweep's inner loop: scoring and counting the elements that are plainly correct or one step off.

It must agree exactly with `scoring.score` followed by `counting.count_scored`, to which it leaves every
other element. A vector loop turns each element of a tile into one word and one cell of a table, and a
scalar loop adds the words up.
"""

from typing import NamedTuple

import numpy as np

from precisionlab.accuracy.counting import (
    ELEMENTS,
    KEYS,
    LIMB_BITS,
    MAX_STEPS,
    MEASURED,
    MISROUNDED,
    Counters,
    offer,
)
from precisionlab.accuracy.scoring import CORRECT, INEXACT, ULP_FRACTION_BITS, ULP_TOLERANCE
from precisionlab.compiler import bits64, float64_of, jit
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.rounding import exponent_of, power_of_two
from precisionlab.reference.direct import enclose_directly

NOT_DIRECT = -1

_TILE = 1024
_UNIT = 2.0**ULP_FRACTION_BITS
_BIN_SHIFT = ULP_FRACTION_BITS - 4
_EXPONENT = 0x7FF << 52

# A word's high bits count elements, and its low bits add up their errors, which are under 2^29 units.
_ELEMENTS_PER_WORD = 1 << 16
_ONE = 1 << 46
_NONFINITE_WORD = _ONE - 1
_UNUSUAL_WORD = 1 << 62

# Cells are laid out by region, then kind, then exponent, which keeps the busy ones in the L1 cache.
# A kind is the histogram bin plus the steps, or else: correct and not finite.
_LAST_CORRECT_KIND, _NONFINITE_KIND = 8, 26
_ROWS = KEYS // 2
_REGION = (_NONFINITE_KIND + 1) * _ROWS


class Scratch(NamedTuple):
    cells: Array
    gates: Array
    """For each key, a word at or under which an element sets no record."""


def new_scratch() -> Scratch:
    return Scratch(np.zeros(2 * _REGION, np.int64), np.full(KEYS, _NONFINITE_WORD, np.int64))


@jit
def _score_tile(
    got: Array, lo: Array, hi: Array, keys: Array, grid: Grid, take_inexact: bool, places: Array, words: Array
) -> None:
    """Each element's word, and in `places` its cell (low half) and key (high half).

    An element is correct if every number in its enclosure is under half a step from y, so c itself is
    never needed. Errors are in units of 2^-ULP_FRACTION_BITS.
    """
    least_binade = (grid.emin + 1023) << 52
    to_scale = (2046 + grid.fraction_bits + ULP_FRACTION_BITS) << 52
    half_least = power_of_two(grid.emin - grid.fraction_bits - 1)
    overflows = grid.largest + power_of_two(exponent_of(grid.largest) - grid.fraction_bits - 1)
    one_step_limit = 1.5 * _UNIT if take_inexact else 0.0
    for i in range(got.size):
        y, low, high = np.float64(got[i]), lo[i], hi[i]
        small = float64_of(min(bits64(abs(low)), bits64(abs(high))))
        binade = max(bits64(small) & _EXPONENT, least_binade)
        scale = float64_of(to_scale - min(binade, (1023 + 900) << 52))
        error = (y - low if y - low > high - y else high - y) * scale
        width = (high - low) * scale
        same_sign = ((bits64(y) ^ bits64(low + high)) >= 0) & (not (low < 0) & (high > 0))
        one_binade = (bits64(low) ^ bits64(high)) & _EXPONENT == 0
        certain = same_sign & ((width if one_binade else width + error) <= ULP_TOLERANCE * _UNIT)
        # A step has the usual size only within the binade, and a zero may be a flush.
        usual_step = (max(bits64(y) & _EXPONENT, least_binade) == binade) & (y != 0) & (small < grid.largest)
        one_step = usual_step & (error - width > 0.5 * _UNIT) & (error < one_step_limit)
        finite = certain & ((error < 0.5 * _UNIT) | one_step)
        nonfinite = (same_sign & (small > overflows) & (abs(y) == grid.overflow)) | ((y != y) & (low != low))
        units = np.int64(np.ceil(error) if finite else 0.0)
        words[i] = _ONE + units if finite else (_NONFINITE_WORD if nonfinite else _UNUSUAL_WORD)
        kind = np.int32((np.int32(units) + (1 << _BIN_SHIFT) - 1) >> _BIN_SHIFT) + np.int32(one_step)
        subnormal = (small > half_least) & (small < grid.subnormal_below - half_least)
        key = np.int32(keys[i] | subnormal)
        row = np.int32((_REGION if key & 1 else 0) + (key >> 1))
        places[i] = np.int32((kind if finite else _NONFINITE_KIND) * _ROWS) + row + np.int32(key << 16)


@jit
def _add_words(count: int, places: Array, words: Array, cells: Array, gates: Array, gated: Array) -> int:
    """Add a tile's words to their cells; list in `gated` those that are unusual or may set a record."""
    found = np.uint64(0)
    for i in range(np.uint64(count)):
        place, word = np.uint64(places[i]), words[i]
        if word > gates[place >> np.uint64(16)]:
            gated[found] = i
            found += np.uint64(1)
            if word == _UNUSUAL_WORD:
                continue
        cells[place & np.uint64(0xFFFF)] += word
    return int(np.int64(found))


@jit
def count_ordinary(
    got: Array,
    direct: tuple[int, Array, Array],
    bounds: tuple[Array, Array],
    keys: Array,
    start: int,
    grid: Grid,
    take_inexact: bool,
    scratch: Scratch,
    to: Counters,
) -> tuple[Array, int]:
    """Count one piece's ordinary elements. Pieces must come in the order of their indices.

    The exact values are `bounds`, or the `direct` (op, a, b). Returns the places of the uncounted
    elements, followed by those of counted ones that are now among the worst; and how many are uncounted.
    """
    (op, a, b), (cells, gates) = direct, scratch
    max_ulps, worst_ulps, worst_index = to.max_ulps, to.worst_ulps, to.worst_index
    places, words, gated = np.empty(_TILE, np.uint32), np.empty(_TILE, np.int64), np.empty(_TILE, np.int64)
    lo, hi = np.empty(_TILE), np.empty(_TILE)
    others, unusual = np.empty(got.size + worst_index.size, np.int64), 0
    for first in range(0, got.size, _TILE):
        count = min(_TILE, got.size - first)
        tile = slice(first, first + count)
        if op == NOT_DIRECT:
            _score_tile(
                got[tile], bounds[0][tile], bounds[1][tile], keys[tile], grid, take_inexact, places, words
            )
        else:
            enclose_directly(op, a[tile], b[tile], lo[:count], hi[:count])
            _score_tile(got[tile], lo, hi, keys[tile], grid, take_inexact, places, words)
        found = _add_words(count, places, words, cells, gates, gated)
        # Where errors rise steadily the last are the worst: taking them first spares shifting the list.
        rising = found > 1 and words[gated[found - 1]] > words[gated[0]]
        for turn in range(found):
            if words[gated[turn]] == _UNUSUAL_WORD:
                others[unusual] = first + gated[turn]
                unusual += 1
            i = gated[found - 1 - turn if rising else turn]
            if words[i] != _UNUSUAL_WORD:
                key, ulp = places[i] >> 16, (words[i] - _ONE) / _UNIT
                max_ulps[key] = max(max_ulps[key], ulp)
                offer(worst_ulps, worst_index, key & 1, ulp, start + first + i)
                record = min(max_ulps[key], worst_ulps[key & 1, -1])
                gates[key] = (
                    _ONE + int(record * _UNIT if record < 2 else 2 * _UNIT) if record >= 0 else _ONE - 1
                )
        if (first + count) % _ELEMENTS_PER_WORD == 0:
            _empty_cells(cells, to)
    _empty_cells(cells, to)
    listed = unusual
    for index in worst_index.flat:
        if index >= start:
            others[listed] = index - start
            listed += 1
    return others[:listed].copy(), unusual


@jit
def _empty_cells(cells: Array, to: Counters) -> None:
    rows, ulp_sums, classes, bins = to.rows, to.ulp_sums, to.classes, to.bins
    for line in range(cells.size // _ROWS):
        region, kind = divmod(line, _NONFINITE_KIND + 1)
        finite = kind != _NONFINITE_KIND
        steps = int(finite and kind > _LAST_CORRECT_KIND)
        words, count = cells[line * _ROWS : (line + 1) * _ROWS], 0
        for row in range(_ROWS if words.sum() else 0):
            key, word = 2 * row + region, words[row]
            elements = (word + (0 if finite else _ONE - 1)) >> 46
            count += elements
            rows[key, ELEMENTS] += elements
            if finite and elements:
                rows[key, MISROUNDED] += steps * elements
                rows[key, MEASURED] += elements
                rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], steps)
                ulp_sums[key, 0] += word & ((1 << LIMB_BITS) - 1)
                ulp_sums[key, 1] += (word & (_ONE - 1)) >> LIMB_BITS
            words[row] = 0
        classes[region, INEXACT if steps else CORRECT] += count
        bins[region, kind - steps] += count if finite else 0
