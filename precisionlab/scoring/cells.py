"""The hot path's table. One addition both counts an element and adds up its error."""

from typing import NamedTuple

import numpy as np

from precisionlab.core.compiler import inline, jit, likely, prefetch
from precisionlab.core.tiles.driver import LINE
from precisionlab.formats.format import Array
from precisionlab.scoring.counting import ELEMENTS, LIMB_BITS, MAX_STEPS, MEASURED, MISROUNDED, Counters
from precisionlab.scoring.placing import CELLS, ONE, ROWS, TILE, UNIT, Found, largest, meaning
from precisionlab.scoring.scores import CORRECT

u64 = np.uint64

# A cell counts elements in multiples of ONE, and adds up their errors below that. It is full when one more
# would set its top bit. An unused cell is full too, so that each class's first element is noticed.
_UNUSED = (1 << 63) - 1
_LOW_BITS = 38
_LOW = (1 << _LOW_BITS) - 1
_LARGE = int(16 * 2**_LOW_BITS / UNIT) - 1
"""In sixteenths of a ULP: from here on, an error may have higher bits."""
_FLOATS_A_LINE = LINE // 4


class Table(NamedTuple):
    cells: Array
    highs: Array
    """For each cell, the sum of the errors' bits that are too high for it."""
    limits: Array
    """For each cell, a word above which an element is set aside, since it may be a record."""
    aside: Array

    @classmethod
    def new(cls) -> "Table":
        # As rows of one array they lie no multiple of 4 KiB apart, which would stall loads behind stores.
        cells, highs, limits = np.zeros((3, CELLS + 1), np.int64)
        cells[:] = _UNUSED
        return cls(cells, highs, limits, np.empty(TILE, np.int64))


@inline
def _add_one(i: np.uint64, found: Found, table: Table, highs: Array | None, listed: np.uint64) -> np.uint64:
    cell, word = found.places[i], found.words[i]
    low = word
    if highs is not None:
        highs[cell] += word - ONE >> _LOW_BITS
        low = word & _LOW | ONE
    total = np.int64(u64(table.cells[cell]) + u64(low))
    if likely(total >= 0) and likely(word <= table.limits[cell]):
        table.cells[cell] = total
        return listed
    table.aside[listed] = i
    return listed + u64(1)


@jit
def _add_all(count: int, found: Found, table: Table, highs: Array | None, ahead: tuple[int, int]) -> int:
    """Without `highs`, no error may be large. With them, the high bits of every element are added."""
    listed, whole = u64(0), count // _FLOATS_A_LINE * _FLOATS_A_LINE
    for first in range(0, whole, _FLOATS_A_LINE):
        prefetch(ahead[0] + 4 * first)
        prefetch(ahead[1] + 4 * first)
        for i in range(_FLOATS_A_LINE):
            listed = _add_one(u64(first + i), found, table, highs, listed)
    for i in range(whole, count):
        listed = _add_one(u64(i), found, table, highs, listed)
    return int(np.int64(listed))


@inline
def add_tile(count: int, found: Found, table: Table, ahead: tuple[int, int]) -> int:
    """Add the elements to their cells, but for those that it lists in `aside`. Returns how many they are.

    This long loop waits for no memory, so it asks for the next float32 tiles, at the addresses `ahead`.
    """
    if largest(found.sixteenths[:count]) < _LARGE:
        return _add_all(count, found, table, None, ahead)
    return _add_all(count, found, table, table.highs, ahead)


@inline
def add_from_aside(cell: int, word: int, table: Table, to: Counters) -> bool:
    """Returns whether the cell was unused."""
    was_unused = table.cells[cell] == _UNUSED
    if was_unused:
        table.cells[cell] = 0
    elif table.cells[cell] > _UNUSED - ONE:
        _empty_cell(cell, table, to)
    table.cells[cell] += word & _LOW | ONE
    return bool(was_unused)


@jit
def _empty_cell(cell: int, table: Table, to: Counters) -> None:
    (cells, highs, _, _), (region, category, bin_number) = table, meaning(cell // ROWS)
    key, elements, rows = 2 * (cell % ROWS) + region, cells[cell] // ONE, to.rows
    low, high = cells[cell] % ONE - elements, highs[cell]
    cells[cell] = highs[cell] = 0
    rows[key, ELEMENTS] += elements
    to.classes[region, category] += elements
    if bin_number >= 0:
        to.bins[region, bin_number] += elements
        rows[key, MEASURED] += elements
        rows[key, MISROUNDED] += elements * (category != CORRECT)
        rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], category != CORRECT)
        to.ulp_sums[key, 0] += low & ((1 << LIMB_BITS) - 1)
        to.ulp_sums[key, 1] += (low >> LIMB_BITS) + (high << _LOW_BITS - LIMB_BITS)


@jit
def empty(table: Table, to: Counters) -> None:
    """Move what the cells hold to the counters."""
    for cell in range(CELLS):
        if not likely(table.cells[cell] == _UNUSED):
            _empty_cell(cell, table, to)
            table.cells[cell] = _UNUSED
