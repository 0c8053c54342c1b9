"""The inner loop of a large job: scoring and counting a tile at a time, whatever the size of the errors.

`placing` gives each element a word and a cell. A short scalar loop adds the one to the other, and sets aside
the few that need more. The totals must agree exactly with those of `counting.count_scored`.
"""

from typing import NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, inline, jit, likely, prefetch
from precisionlab.core.tiles import aligned
from precisionlab.core.tiles.driver import LINE, UNBOUND, Bound, first_row, run_tile
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Grid, format_of
from precisionlab.reference.elementary import at_most
from precisionlab.reference.loops import Bounds
from precisionlab.reference.tiled import Work
from precisionlab.scoring import counting, norms, placing
from precisionlab.scoring.counting import (
    ELEMENTS,
    KEYS,
    LIMB_BITS,
    MAX_STEPS,
    MEASURED,
    MISROUNDED,
    ROW_FIGURES,
    Counters,
)
from precisionlab.scoring.outputs import Output, operand_keys
from precisionlab.scoring.placing import CELLS, ONE, ROWS, TILE, UNIT, Found, meaning
from precisionlab.scoring.scores import CORRECT, FALSE_INF, FALSE_NAN, MISSED_NAN, UNDECIDED, rank

i32, u32, u64 = np.int32, np.uint32, np.uint64

# A cell counts elements in multiples of ONE, and adds up their errors below that. It is full when one more
# would set its top bit. An unused cell is full too, so that each class's first element is noticed.
_UNUSED = (1 << 63) - 1
_LOW_BITS = 38
_LOW = (1 << _LOW_BITS) - 1
_LARGE = int(16 * 2**_LOW_BITS / UNIT) - 1
"""In sixteenths of a ULP: from here on, an error may have higher bits."""
_LONGEST_PAUSE = 32
_A_LINE = LINE // 4


class Scratch(NamedTuple):
    cells: Array
    highs: Array
    """For each cell, the sum of the errors' bits that are too high for it."""
    records: Array
    """For each key, a word at or under which an element sets no record."""
    limits: Array
    """For each cell, its key's record as it last was. Reading this spares reading the key."""
    found: Found
    aside: Array
    steps: Array
    room: Array
    """Two rows of float64."""
    pause: Array
    """How many tiles will not be tried as plain, and how many the next failure costs."""
    digest: Array
    """One total, over the blocks whose indices count up. Hashing a tile in the cache is cheaper."""

    @classmethod
    def new(cls) -> "Scratch":
        # As rows of one array they lie no multiple of 4 KiB apart, which would stall loads behind stores.
        cells, highs, limits = np.zeros((3, CELLS + 1), np.int64)
        cells[:] = _UNUSED
        aside, steps = np.empty(TILE, np.int64), aligned(TILE, u32)
        room = aligned(2 * TILE + 64, np.float64)
        records, pause = np.full(KEYS, ONE), np.zeros(2, np.int64)
        return cls(
            cells,
            highs,
            records,
            limits,
            Found.new(),
            aside,
            steps,
            room.reshape(2, -1),
            pause,
            np.zeros(1, u64),
        )


class _Block(NamedTuple):
    got: Array
    keys: Array
    """The operands'. Where this is empty they come from `operands`, or else c's own serve."""
    operands: tuple[Array, Array]
    subnormal_below: tuple[np.float32, np.float32]
    indices: Array
    """Ascending. Empty where they count up from `start`."""
    start: int
    late: bool
    """Whether later indices have been counted already."""
    grid: Grid


@inline
def _address(array: Array) -> int:
    return int(np.int64(array.ctypes.data))


@inline
def _add_one(i: np.uint64, scratch: Scratch, highs: Array | None, listed: np.uint64) -> np.uint64:
    cell, word = scratch.found.places[i], scratch.found.words[i]
    low = word
    if highs is not None:
        highs[cell] += word - ONE >> _LOW_BITS
        low = word & _LOW | ONE
    total = np.int64(u64(scratch.cells[cell]) + u64(low))
    if likely(total >= 0) and likely(word <= scratch.limits[cell]):
        scratch.cells[cell] = total
        return listed
    scratch.aside[listed] = i
    return listed + u64(1)


@jit
def _add_tile(count: int, scratch: Scratch, highs: Array | None, ahead: tuple[int, int]) -> int:
    """Add the elements to their cells, but for those that it lists in `aside`. Returns how many they are.

    Without `highs`, no error may be large. With them, the high bits of every element are added. This is the
    longest loop that waits for no memory, so it asks for the next float32 tiles at the addresses `ahead`.
    """
    listed, whole = u64(0), count // _A_LINE * _A_LINE
    for first in range(0, whole, _A_LINE):
        prefetch(ahead[0] + 4 * first)
        prefetch(ahead[1] + 4 * first)
        for i in range(_A_LINE):
            listed = _add_one(u64(first + i), scratch, highs, listed)
    for i in range(whole, count):
        listed = _add_one(u64(i), scratch, highs, listed)
    return int(np.int64(listed))


@jit
def _empty_cell(cell: int, cells: Array, highs: Array, to: Counters) -> None:
    region, category, bin_number = meaning(cell // ROWS)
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
def _empty_cells(cells: Array, highs: Array, to: Counters) -> None:
    for cell in range(CELLS):
        if cells[cell] != _UNUSED:
            _empty_cell(cell, cells, highs, to)
            cells[cell] = _UNUSED


@inline
def _steps(y: float, c: float, grid: Grid) -> float:
    return abs(rank(np.float64(y), grid, None) - rank(np.float64(c), grid, None))


@inline
def _fp32_rank(x: np.float32) -> np.int32:
    size = i32(bits32(x) & 0x7FFFFFFF)
    return i32(-size) if i32(bits32(x)) < 0 else size


@jit
def _note_steps(got: Array, found: Found, grid: Grid, steps: Array, rows: Array) -> None:
    """Only within a binade are the steps the rounded error, which the records follow."""
    want, _, _, keys, places = found
    has_fp32_range, most, spare_bits = (
        grid.emin == -126,
        rows.ravel()[MAX_STEPS:],
        23 - grid.fraction_bits & 31,
    )
    for i in range(got.size if has_fp32_range else 0):
        y, c = _fp32_rank(got[i]), _fp32_rank(want[i])
        steps[i] = u32(u32(max(y, c) - min(y, c)) >> spare_bits)
    for i in range(0 if has_fp32_range else got.size):
        steps[i] = at_most(_steps(got[i], want[i], grid), 2.0**31)
    for i in range(u64(got.size)):
        place = keys[i] * u64(ROW_FIGURES)
        if not likely(steps[i] <= most[place]) and abs(want[i]) < np.inf and places[i] != CELLS:
            most[place] = steps[i]


@inline
def _index(block: _Block, place: int) -> int:
    return int(block.indices[place]) if block.indices.size else block.start + place


@inline
def _fatal_class(y: float, lo: float, hi: float, grid: Grid) -> int:
    """Of an element without a cell, if c is surely NaN or a normal number. Else UNDECIDED."""
    if lo != lo:
        return MISSED_NAN
    # Ends in one sixteenth of an fp32 step are on one side of every tie.
    is_normal = (bits64(lo) ^ bits64(hi)) >> 25 == 0 and grid.subnormal_below <= abs(lo) <= grid.largest
    return UNDECIDED if abs(y) < np.inf or not is_normal else FALSE_NAN if y != y else FALSE_INF


@inline
def _note_first(first_index: Array, region: int, category: int, index: int) -> None:
    if category != CORRECT and not 0 <= first_index[region, category] < index:
        first_index[region, category] = index


@jit
def _add_the_rest(
    block: _Block, first: int, count: int, bounds: Bounds, scratch: Scratch, to: Counters, left: Array
) -> int:
    """Of the first `count` that are aside. Returns how many of them it lists in `left`."""
    cells, highs, first_index, listed = scratch.cells, scratch.highs, to.first_index, 0
    (_, words, _, keys, places), (lo, hi) = scratch.found, bounds
    keys_are_known = block.keys.size + block.operands[0].size > 0
    for i in scratch.aside[:count]:
        cell, error, y = int(places[i]), words[i] - ONE, block.got[first + i]
        if cell == CELLS:
            words[i] = ONE
            # A kernel that overflows or flushes gives whole binades of these.
            region, category = int(keys[i] & 1), _fatal_class(y, lo[i], hi[i], block.grid)
            if keys_are_known and category != UNDECIDED:
                _note_first(first_index, region, category, _index(block, first + i))
                to.classes[region, category] += 1
                to.rows[keys[i], ELEMENTS] += 1
                to.rows[keys[i], MISROUNDED] += 1
            else:
                left[listed] = first + i
                listed += 1
            continue
        if cells[cell] == _UNUSED:
            region, category, _ = meaning(cell // ROWS)
            _note_first(first_index, region, category, _index(block, first + i))
            cells[cell] = 0
        elif cells[cell] > _UNUSED - ONE:
            _empty_cell(cell, cells, highs, to)
        cells[cell] += ONE + (error & _LOW)
    return listed


@jit
def _note_records(block: _Block, first: int, count: int, scratch: Scratch, to: Counters) -> None:
    rows, max_ulps, worst_ulps, worst_index = to.rows, to.max_ulps, to.worst_ulps, to.worst_index
    (want, words, _, keys, places), aside, records = scratch.found, scratch.aside, scratch.records
    # Where errors rise steadily the last are the worst: taking them first spares shifting the list.
    rising = words[aside[count - 1]] > words[aside[0]]
    for turn in range(count):
        i = aside[count - 1 - turn if rising else turn]
        key, ulp = keys[i], (words[i] - ONE - 1) / UNIT
        # Out of order, an element that only equals the record may win by its index.
        if words[i] + rising <= records[key] or ulp < 0:
            continue
        max_ulps[key] = max(max_ulps[key], ulp)
        rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], _steps(block.got[first + i], want[i], block.grid))
        if ulp >= worst_ulps[key & 1, -1]:
            counting.offer(worst_ulps, worst_index, key & 1, ulp, _index(block, first + i))
        # One step needs no record, since a cell of wrong outputs implies it. A tie goes to the lower index.
        same_steps = max(rows[key, MAX_STEPS], 1) + 0.5 - 1 / UNIT
        off_list = worst_ulps[key & 1, -1] - block.late / UNIT
        records[key] = ONE + max(int(min(max_ulps[key], off_list, same_steps) * UNIT) + 1, 0)
    for i in aside[:count]:
        scratch.limits[places[i]] = records[keys[i]]


@jit
def _note_regions(count: int, found: Found) -> None:
    """Leaves each element's region in its key, or 2 if it has no error."""
    want, _, _, keys, places = found
    for i in range(count):
        keys[i] = keys[i] & 1 if (abs(want[i]) < np.float32(np.inf)) & (places[i] != CELLS) else 2


@jit
def _find_keys(block: _Block, first: int, count: int, found: Found, hopeful: bool) -> None:
    part, keys = slice(first, first + count), found.keys
    given, (a, b), (a_limit, b_limit) = block.keys[part], block.operands, block.subnormal_below
    for i in range(given.size):
        keys[i] = given[i]
    if not given.size:  # a NaN in `want` has the key of an infinity
        placing.find_keys(a[part] if a.size else found.want[:count], a_limit, keys, hopeful)
        counting.flag_subnormals(b[part], b_limit, keys)


@jit
def _place_tile(block: _Block, first: int, lo: Array, hi: Array, scratch: Scratch, rows: Array) -> int:
    """Returns 0 for a plain tile, and otherwise how many regions it may hold."""
    y, found, pause, grid = block.got[first : first + lo.size], scratch.found, scratch.pause, block.grid
    for hopeful in range(int(grid.fraction_bits == 23 and pause[0] == 0), -1, -1):
        if not hopeful and grid.fraction_bits == 23:
            placing.measure_fp32(y, lo, hi, found)
        elif not hopeful:
            placing.measure_any(y, lo, hi, grid, found)
        elif not placing.measure_plain(y, lo, hi, found):
            continue
        _find_keys(block, first, y.size, found, hopeful > 0)
        if hopeful and placing.sort_plain(y, found):
            pause[1] = 0
            return 0
    # After tiles that were not plain, the next are unlikely to be.
    if pause[0]:
        pause[0] -= 1
    else:
        pause[0], pause[1] = pause[1], min(2 * pause[1] + 1, _LONGEST_PAUSE)
    other_binade, subnormal = placing.sort_any(y, grid, found)
    if other_binade:
        _note_steps(y, found, grid, scratch.steps, rows)
    return 1 + subnormal


@jit
def _count_block(
    block: _Block,
    bounds: Bounds,
    driver: Bound,
    scratch: Scratch,
    to: Counters,
    squares: norms.Squares,
    left: Array,
) -> int:
    """With a driver, `bounds` hold the one tile that it ran last. Returns how many places are in `left`."""
    (all_lo, all_hi), size, found, listed = bounds, block.got.size, scratch.found, 0
    operand = block.operands[0] if block.operands[0].size else block.got
    for start in range(0, size, all_lo.size):
        origin, stop = 0, min(start + all_lo.size, size)
        if driver.rows:
            width = all_lo.size // driver.tile_rows
            origin = first_row(driver, start // width) * width
            run_tile(driver, origin // width)
        for first in range(start, stop, TILE):
            part = slice(first - origin, min(first + TILE, stop) - origin)
            lo, hi = all_lo[part], all_hi[part]
            regions = _place_tile(block, first, lo, hi, scratch, to.rows)
            y, after = block.got[first : first + lo.size], 4 * (first + lo.size)
            ahead = _address(block.got) + after, _address(operand) + after
            if placing.largest(found.sixteenths[: lo.size]) < _LARGE:
                count = _add_tile(lo.size, scratch, None, ahead)
            else:
                count = _add_tile(lo.size, scratch, scratch.highs, ahead)
            if not (block.late or block.indices.size):
                scratch.digest[0] += counting.digest_run(y, block.start + first)
            if count:
                listed += _add_the_rest(block, first, count, (lo, hi), scratch, to, left[listed:])
                _note_records(block, first, count, scratch, to)
            if squares.largest.size:
                mixed = found.keys[: lo.size if regions else 0]
                _note_regions(mixed.size, found)
                for region in range(max(regions, 1)):
                    norms.add_tile(y, lo, hi, mixed, region, scratch.room, squares)
    return listed


def _block_of(output: Output, late: bool) -> _Block:
    operands, nothing = [flat(widen(x)) for x in output.operands[:2]], np.empty(0, np.float32)
    limits = [np.float32(format_of(x).smallest_normal) for x in output.operands[:2]] + [np.float32(0)] * 2
    keys: Array | None = np.empty(0, np.uint16)
    if len(output.operands) > 2 or any(x.dtype != np.float32 for x in operands):
        keys, operands = operand_keys(output), []
    assert keys is not None
    a, b, *_ = *operands, nothing, nothing
    indices = np.empty(0, np.int64) if output.indices is None else output.indices
    got = flat(widen(output.values))
    return _Block(got, keys, (a, b), (limits[0], limits[1]), indices, output.start, late, output.format.grid)


def count(
    output: Output, exact: Bounds | Work, scratch: Scratch, to: Counters, squares: norms.Squares, late: bool
) -> Array:
    """Count one block, and return the places of the elements that are left. Then `finish`, or count another.

    Blocks come in the order of their indices, unless they are `late`. `squares` is empty if no norms are
    wanted.
    """
    if isinstance(exact, Work):
        stage, rows, inputs = exact
        driver, (lo, hi), _kept = stage.driver_for(rows, inputs).bind(rows, inputs, whole=False)
        bounds = lo.reshape(-1), hi.reshape(-1)
    else:
        driver, bounds = UNBOUND, exact
    if late:
        finish(scratch, to)
        scratch.records[:] = scratch.limits[:] = ONE
    left = np.empty(output.values.size, np.int64)
    return left[: _count_block(_block_of(output, late), bounds, driver, scratch, to, squares, left)].copy()


def finish(scratch: Scratch, to: Counters) -> None:
    """Move what the cells hold to the counters."""
    _empty_cells(scratch.cells, scratch.highs, to)
