"""The inner loop of a large job: scoring and counting a tile at a time, whatever the size of the errors.

`placing` gives each element a word and a cell. `cells` adds the one to the other, and sets aside the few that
need more. The totals must agree exactly with those of `counting.count_scored`.
"""

from typing import NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, inline, jit, likely
from precisionlab.core.tiles import aligned
from precisionlab.core.tiles.driver import UNBOUND, Bound, first_row, run_tile
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Grid, format_of
from precisionlab.reference.elementary import at_most
from precisionlab.reference.loops import Bounds
from precisionlab.reference.tiled import Work
from precisionlab.scoring import cells, counting, norms, placing
from precisionlab.scoring.cells import Table
from precisionlab.scoring.counting import ELEMENTS, KEYS, MAX_STEPS, MISROUNDED, ROW_FIGURES, Counters
from precisionlab.scoring.outputs import Output, operand_keys
from precisionlab.scoring.placing import CELLS, ONE, ROWS, TILE, UNIT, Found, meaning
from precisionlab.scoring.scores import CORRECT, FALSE_INF, FALSE_NAN, MISSED_NAN, UNDECIDED, rank

i32, u32, u64 = np.int32, np.uint32, np.uint64

_LONGEST_PAUSE = 32


class Scratch(NamedTuple):
    table: Table
    records: Array
    """For each key, a word at or under which an element sets no record."""
    found: Found
    steps: Array
    room: Array
    """Two rows of float64."""
    pause: Array
    """How many tiles will not be tried as plain, and how many the next failure costs."""
    digest: Array
    """One total, over the blocks that are not late. Hashing a tile in the cache is cheaper."""

    @classmethod
    def new(cls) -> "Scratch":
        steps, room = aligned(TILE, u32), aligned(2 * TILE + 64, np.float64).reshape(2, -1)
        pause, digest = np.zeros(2, np.int64), np.zeros(1, u64)
        return cls(Table.new(), np.full(KEYS, ONE), Found.new(), steps, room, pause, digest)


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
    has_fp32_range, spare_bits = grid.emin == -126, 23 - grid.fraction_bits & 31
    most = rows.ravel()[MAX_STEPS:]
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
    table, first_index, listed = scratch.table, to.first_index, 0
    (_, words, _, keys, places), (lo, hi) = scratch.found, bounds
    keys_are_known = block.keys.size + block.operands[0].size > 0
    for i in table.aside[:count]:
        cell, y = int(places[i]), block.got[first + i]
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
        elif cells.add_from_aside(cell, words[i], table, to):
            region, category, _ = meaning(cell // ROWS)
            _note_first(first_index, region, category, _index(block, first + i))
    return listed


@jit
def _note_records(block: _Block, first: int, count: int, scratch: Scratch, to: Counters) -> None:
    rows, max_ulps, worst_ulps, worst_index = to.rows, to.max_ulps, to.worst_ulps, to.worst_index
    (want, words, _, keys, places), aside, records = scratch.found, scratch.table.aside, scratch.records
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
        scratch.table.limits[places[i]] = records[keys[i]]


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
            count = cells.add_tile(lo.size, found, scratch.table, ahead)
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
        scratch.records[:] = scratch.table.limits[:] = ONE
    block, left = _block_of(output, late), np.empty(output.values.size, np.int64)
    if block.indices.size and not late:
        scratch.digest[:] += u64(counting.digest_scattered(block.got, block.indices))
    return left[: _count_block(block, bounds, driver, scratch, to, squares, left)].copy()


def finish(scratch: Scratch, to: Counters) -> None:
    cells.empty(scratch.table, to)
