"""The inner loop of a large job: scoring and counting a tile at a time, whatever the size of the errors.

It must agree exactly with `scores.score` followed by `counting.count_scored`, to which it leaves what is in
doubt, wrongly non-finite, a zero of the wrong sign, or 2^24 ULP off. Vector loops give each element an
integer error and a cell of a table, and a scalar loop adds them up.
"""

from typing import NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float64_of, inline, jit
from precisionlab.core.tiles import aligned
from precisionlab.core.tiles.driver import UNBOUND, Bound, first_row, run_tile
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.rounding import exponent_of, power_of_two
from precisionlab.reference.elementary import at_least, at_most
from precisionlab.reference.loops import Bounds
from precisionlab.reference.tiled import Work
from precisionlab.scoring import norms
from precisionlab.scoring.counting import (
    ELEMENTS,
    KEYS,
    LIMB_BITS,
    MAX_STEPS,
    MEASURED,
    MISROUNDED,
    Counters,
    float32_keys,
    offer,
)
from precisionlab.scoring.outputs import Output
from precisionlab.scoring.scores import CORRECT, FLUSHED, INEXACT, ULP_FRACTION_BITS, ULP_TOLERANCE, rank
from precisionlab.scoring.statistics import LINEAR_BINS

i32, u32, u64 = np.int32, np.uint32, np.uint64

_TILE = 512
_UNIT = 2.0**ULP_FRACTION_BITS
_SIGN, _EXPONENT = -(1 << 63), 0x7FF << 52

# An error of E units is kept as the float64 E + _BIAS. Its low bits are then E - 1 modulo a sixteenth of a
# ULP, and those above them E in sixteenths, rounded up, which for small errors is the histogram's bin.
_LOW_BITS = ULP_FRACTION_BITS - 4
_LOW = (1 << _LOW_BITS) - 1
_BIAS = 2.0**52 + _LOW
_LARGEST_ERROR = 2.0**52 - 2 * _LOW

# A cell's high bits count elements, and its low bits add up the low bits of their errors.
_ONE = 1 << 44
_ELEMENTS_PER_CELL = 1 << 18

# Cells are laid out by region, then kind, then exponent, which keeps the busy ones in the L1 cache.
# The kinds: correct, by bin; correct and not finite; inexact, by bin; in the subnormal region flushed, by
# bin.
_HALF_BIN, _NONFINITE_KIND, _FIRST_INEXACT = 8, 9, 10
_WRONG_KINDS = LINEAR_BINS + 22 - _HALF_BIN + 1
_REGION_KINDS = _FIRST_INEXACT + _WRONG_KINDS
_ROWS = KEYS // 2
_CELLS = (2 * _REGION_KINDS + _WRONG_KINDS) * _ROWS
"""Also the cell of an element that is left to the general scorer."""

# What a tile holds.
_LARGE, _OTHER_BINADE, _SUBNORMAL, _SPECIAL, _INEXACT, _INEXACT_SUBNORMAL, _FLUSHED, _LEFT = (
    1 << n for n in range(8)
)
_WITNESSED = ((_INEXACT, 0, INEXACT), (_INEXACT_SUBNORMAL, 1, INEXACT), (_FLUSHED, 1, FLUSHED))


class _Tile(NamedTuple):
    """Room for what is found of each element."""

    want: Array
    """c. It is infinite for any correct infinity or NaN, and NaN for an element that is left."""
    errors: Array
    """Negative where there is none."""
    words: Array
    """What it adds to its cell. The top two bits are its region, as the norms read it."""
    sixteenths: Array
    keys: Array
    places: Array
    """Its cell."""


class Scratch(NamedTuple):
    cells: Array
    sixteenths: Array
    """For the cells past the linear bins, the sum of the errors' high bits."""
    gates: Array
    """For each key, an error at or under which an element sets no record."""
    tile: _Tile
    gated: Array
    room: Array
    """Two rows of float64."""
    skips: Array


def new_scratch() -> Scratch:
    kinds = np.float32, np.int64, np.int64, np.int32, np.uint16, np.uint32
    tile = _Tile(*(aligned(_TILE + 32, kind) for kind in kinds))
    cells, sixteenths, gates = (np.zeros(size, np.int64) for size in (_CELLS + 1, _CELLS + 1, KEYS))
    room = aligned(2 * _TILE + 64, np.float64).reshape(2, -1)
    return Scratch(cells, sixteenths, gates, tile, np.empty(_TILE, np.int64), room, np.zeros(1, np.int64))


@inline
def _split_errors(count: int, tile: _Tile) -> None:
    errors, words, sixteenths = tile.errors, tile.words, tile.sixteenths
    for i in range(count):
        words[i], sixteenths[i] = errors[i] & _LOW | _ONE, errors[i] >> _LOW_BITS & 0xFFFFFFF


@jit
def _measure_tile(got: Array, lo: Array, hi: Array, grid: Grid, to: _Tile) -> None:
    least_binade, to_shifter = power_of_two(grid.emin), power_of_two(52 - grid.fraction_bits)
    to_scale = (2046 + grid.fraction_bits + ULP_FRACTION_BITS) << 52
    overflows = grid.largest + power_of_two(exponent_of(grid.largest) - grid.fraction_bits - 1)
    want, errors = to.want, to.errors
    for i in range(got.size):
        # With the lower end's sign taken off all three, the nearer end is negative unless both have it.
        sign = bits64(lo[i]) & _SIGN
        y, first, second = (
            float64_of(bits64(np.float64(got[i])) ^ sign),
            abs(lo[i]),
            float64_of(bits64(hi[i]) ^ sign),
        )
        near, far = at_most(first, second), at_least(first, second)
        binade = at_least(float64_of(bits64(near) & _EXPONENT), least_binade)
        scale, shifter = float64_of(to_scale - bits64(binade)), binade * to_shifter
        error = at_least(y - near, far - y) * scale
        # An end is open, so the far one may be the next binade's edge.
        settled = (near >= 0) & (far <= at_most(2 * binade, grid.largest)) & (near + shifter == far + shifter)
        narrow = (far - near) * scale <= ULP_TOLERANCE * at_least(error, _UNIT)
        left = 0 if settled & narrow & (error < _LARGEST_ERROR) else -1
        errors[i] = bits64(np.ceil(error) + _BIAS) | left
        c = float64_of(bits64((near + shifter) - shifter) | sign | left)
        want[i] = np.inf if ((near > overflows) & (y == grid.overflow)) | ((y != y) & (near != near)) else c
    _split_errors(got.size, to)


@inline
def _kind(sixteenths: int, wrong: bool) -> int:
    # Past the linear bins, the exponent of one sixteenth less. Five bits go first, so that it is exact.
    doubling = i32(i32(bits32(np.float32(i32(sixteenths - 1) >> 5)) >> 23) + (LINEAR_BINS - 127))
    return int(
        i32(
            (doubling if sixteenths > LINEAR_BINS else sixteenths)
            + (i32(_FIRST_INEXACT - _HALF_BIN) if wrong else i32(0))
        )
    )


@jit
def _measure_plain(got: Array, lo: Array, hi: Array, to: _Tile) -> bool:
    """For fp32, if each y is in the binade of its x, and each is certain. Returns whether that is so."""
    want, errors, to_scale = to.want, to.errors, (2046 + 23 + ULP_FRACTION_BITS) << 52
    other_binade, too_wide, unrounded = 0, 0, u32(0)
    for i in range(got.size):
        y = np.float64(got[i])
        scale = float64_of(to_scale - (bits64(y) & _EXPONENT))
        error = at_least(y - lo[i], hi[i] - y) * scale
        other_binade |= (bits64(y) ^ bits64(lo[i])) | (bits64(y) ^ bits64(hi[i]))
        too_wide |= bits64(ULP_TOLERANCE * at_least(error, _UNIT) - (hi[i] - lo[i]) * scale)
        errors[i], want[i] = bits64(np.ceil(error) + _BIAS), lo[i]
        unrounded = u32(unrounded | u32(bits32(want[i]) ^ bits32(np.float32(hi[i]))))
    _split_errors(got.size, to)
    return bool(other_binade >> 52 == 0 and too_wide >= 0 and unrounded == 0)


@jit
def _sort_plain(got: Array, to: _Tile) -> int:
    """After that, each element's cell, unless the tile holds something special. Returns what it holds."""
    want, sixteenths, keys, places = to.want, to.sixteenths, to.keys, to.places
    differing, special, most = u32(0), u32(0), i32(0)
    for i in range(got.size):
        y, c, key = bits32(got[i]), bits32(want[i]), u32(keys[i])
        places[i] = i32(i32(i32(_kind(sixteenths[i], y != c)) * i32(_ROWS)) + i32(key >> 1))
        differing, most = u32(differing | u32(y ^ c)), max(most, sixteenths[i])
        # With 2 added, the exponent fields 254, 255 and 0 are under 3.
        special = u32(special | u32(key << 31) | u32(u32(u32(u32(y + (2 << 23)) & 0x7F800000) - (3 << 23))))
    holds = _LARGE * (most > LINEAR_BINS) + _OTHER_BINADE * (differing >> 23 != 0)
    return int(holds + _INEXACT * (differing != 0) + _SPECIAL * (special >> 31))


@jit
def _sort_any(got: Array, grid: Grid, to: _Tile) -> int:
    """The same for any tile. It adds c's region to the keys."""
    want, sixteenths, keys, places = to.want, to.sixteenths, to.keys, to.places
    least_normal, holds = i32(bits32(np.float32(grid.subnormal_below))), i32(0)
    for i in range(got.size):
        y, c, key = bits32(got[i]), bits32(want[i]), i32(keys[i])
        size, differing = i32(c & 0x7FFFFFFF), u32(y ^ c)
        wrong = (differing != 0) & (size < 0x7F800000)
        subnormal = (i32(key & 1) != 0) | ((size != 0) & (size < least_normal))
        flushed = wrong & subnormal & (got[i] == 0)
        left = (size > 0x7F800000) | (wrong & (got[i] == want[i]))
        kind = i32(_NONFINITE_KIND) if size == 0x7F800000 else i32(_kind(sixteenths[i], wrong))
        line = i32(
            kind + (i32(_REGION_KINDS) if subnormal else i32(0)) + (i32(_WRONG_KINDS) if flushed else i32(0))
        )
        places[i] = i32(_CELLS) if left else i32(i32(line * _ROWS) + i32(key >> 1))
        keys[i] = i32(key | i32(subnormal))
        category = i32(_FLUSHED) if flushed else i32(_INEXACT_SUBNORMAL) if subnormal else i32(_INEXACT)
        shown = i32(
            category
            | i32(sixteenths[i] > LINEAR_BINS)
            | (i32(_OTHER_BINADE) if u32(differing >> 23) else i32(0))
        )
        holds = i32(
            holds
            | (shown if wrong else i32(0))
            | (i32(_SUBNORMAL) if subnormal else i32(0))
            | (i32(_LEFT) if left else i32(0))
        )
    return int(holds)


@jit
def _add_tile(count: int, tile: _Tile, cells: Array, gates: Array, gated: Array) -> int:
    """Add the elements to their cells; list in `gated` those that may set a record."""
    errors, words, keys, places, found = tile.errors, tile.words, tile.keys, tile.places, u64(0)
    for i in range(u64(count)):
        cells[places[i]] += words[i]
        if errors[i] > gates[keys[i]]:
            gated[found] = i
            found += u64(1)
    return int(np.int64(found))


@jit
def _add_sixteenths(count: int, tile: _Tile, sums: Array) -> None:
    sixteenths, places = tile.sixteenths, tile.places
    for i in range(count):
        sums[places[i]] += sixteenths[i]


@inline
def _steps(y: float, c: float, grid: Grid) -> float:
    return abs(rank(np.float64(y), grid, None) - rank(np.float64(c), grid, None))


@jit
def _note_steps(got: Array, tile: _Tile, grid: Grid, steps: Array, rows: Array) -> None:
    """Only within a binade are the steps the rounded error, whose records the gates catch."""
    want, keys, places = tile.want, tile.keys, tile.places
    for i in range(got.size):
        steps[i] = _steps(got[i], want[i], grid) if (abs(want[i]) < np.inf) & (places[i] != _CELLS) else 0.0
    for i in range(got.size):
        if steps[i] > rows[keys[i], MAX_STEPS]:
            rows[keys[i], MAX_STEPS] = steps[i]


@inline
def _meaning(line: int) -> tuple[int, int, int]:
    """The region, the class and the bin of a line of cells. Bin -1 is for what is not finite."""
    region = int(line >= _REGION_KINDS)
    kind = line - region * _REGION_KINDS
    if kind < _FIRST_INEXACT:
        return region, CORRECT, (-1 if kind == _NONFINITE_KIND else kind)
    flushed = int(kind >= _REGION_KINDS)
    return (
        region,
        (FLUSHED if flushed else INEXACT),
        kind - flushed * _WRONG_KINDS - _FIRST_INEXACT + _HALF_BIN,
    )


class _Block(NamedTuple):
    got: Array
    keys: Array
    """The operands', or empty where c's own serve."""
    indices: Array
    """Ascending. Empty where they count up from `start`."""
    start: int
    late: bool
    """Whether later indices have been counted already."""
    grid: Grid


@inline
def _index(block: _Block, place: int) -> int:
    return int(block.indices[place]) if block.indices.size else block.start + place


@jit
def _note_witnesses(block: _Block, first: int, count: int, places: Array, first_index: Array) -> None:
    for i in range(count):
        region, category, _ = _meaning(places[i] // _ROWS)
        if (
            places[i] != _CELLS
            and category != CORRECT
            and not 0 <= first_index[region, category] < _index(block, first + i)
        ):
            first_index[region, category] = _index(block, first + i)


@jit
def _note_records(block: _Block, first: int, tile: _Tile, gated: Array, gates: Array, to: Counters) -> None:
    rows, max_ulps, worst_ulps, worst_index = to.rows, to.max_ulps, to.worst_ulps, to.worst_index
    want, errors, keys, places = tile.want, tile.errors, tile.keys, tile.places
    # Where errors rise steadily the last are the worst: taking them first spares shifting the list.
    rising = errors[gated[-1]] > errors[gated[0]]
    for turn in range(gated.size):
        i = gated[gated.size - 1 - turn if rising else turn]
        key, ulp = keys[i], (float64_of(errors[i]) - _BIAS) / _UNIT
        if places[i] == _CELLS or errors[i] < gates[key]:
            continue
        max_ulps[key] = max(max_ulps[key], ulp)
        rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], _steps(block.got[first + i], want[i], block.grid))
        if ulp >= worst_ulps[key & 1, -1]:
            offer(worst_ulps, worst_index, key & 1, ulp, _index(block, first + i))
        # One step needs no record, since a cell of wrong outputs implies it. A tie goes to the lower index.
        same_steps, off_list = (
            max(rows[key, MAX_STEPS], 1) + 0.5 - 1 / _UNIT,
            worst_ulps[key & 1, -1] - block.late / _UNIT,
        )
        gates[key] = bits64(min(max_ulps[key], off_list, same_steps) * _UNIT + _BIAS)


@jit
def _note_regions(count: int, tile: _Tile) -> None:
    want, keys, places, words = tile.want, tile.keys, tile.places, tile.words
    for i in range(count):
        measured = (abs(want[i]) < np.float32(np.inf)) & (places[i] != _CELLS)
        words[i] = np.int64(keys[i] & 1 if measured else 2) << 62


@jit
def _count_tile(
    block: _Block,
    first: int,
    lo: Array,
    hi: Array,
    scratch: Scratch,
    to: Counters,
    squares: norms.Squares,
    left: Array,
) -> int:
    """The places of the elements that are left go to `left`. Returns how many they are."""
    (cells, sixteenths, gates, tile, gated, room, _), grid, count = scratch, block.grid, lo.size
    y, given_keys, keys, places = (
        block.got[first : first + count],
        block.keys[first : first + count],
        tile.keys,
        tile.places,
    )
    for i in range(given_keys.size):
        keys[i] = given_keys[i]
    # After a tile that was not plain, the next few are unlikely to be.
    is_plain = grid.fraction_bits == 23 and scratch.skips[0] == 0 and _measure_plain(y, lo, hi, tile)
    if is_plain:
        if not block.keys.size:
            float32_keys(tile.want[:count], np.float32(0), keys)
        holds = _sort_plain(y, tile)
        is_plain = holds & _SPECIAL == 0
    if not is_plain:
        scratch.skips[0] = (scratch.skips[0] - 1) % 4
        _measure_tile(y, lo, hi, grid, tile)
        if not block.keys.size:  # NaN has the key of an infinity
            float32_keys(tile.want[:count], np.float32(0), keys)
        holds = _sort_any(y, grid, tile)
    found = _add_tile(count, tile, cells, gates, gated)
    if found:
        _note_records(block, first, tile, gated[:found], gates, to)
    if holds & _LARGE:
        _add_sixteenths(count, tile, sixteenths)
    if holds & _OTHER_BINADE:
        _note_steps(y, tile, grid, room[0], to.rows)
    for flag, region, category in _WITNESSED:
        if holds & flag and not 0 <= to.first_index[region, category] < _index(block, first):
            _note_witnesses(block, first, count, places, to.first_index)
    if squares.largest.size:
        _note_regions(0 if is_plain else count, tile)
        for region in range(2 if holds & _SUBNORMAL else 1):
            norms.add_tile(y, lo, hi, tile.words, region, room, squares)
    listed = u64(0)
    for i in range(count if holds & _LEFT else 0):
        left[listed] = first + i
        listed += u64(places[i] == _CELLS)
    return int(np.int64(listed))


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
    """With a driver, `bounds` hold the one tile that it ran last."""
    (lo, hi), size, listed, in_cells = bounds, block.got.size, 0, 0
    for start in range(0, size, lo.size):
        origin = 0
        if driver.rows:
            width = lo.size // driver.tile_rows
            origin = first_row(driver, start // width) * width
            run_tile(driver, origin // width)
        for first in range(start, min(start + lo.size, size), _TILE):
            part = slice(first - origin, min(first + _TILE, start + lo.size, size) - origin)
            listed += _count_tile(block, first, lo[part], hi[part], scratch, to, squares, left[listed:])
            in_cells += part.stop - part.start
            if in_cells >= _ELEMENTS_PER_CELL or origin + part.stop == size:
                _empty_cells(scratch.cells, scratch.sixteenths, to)
                in_cells = 0
    return listed


def count(
    output: Output,
    keys: Array | None,
    exact: Bounds | Work,
    scratch: Scratch,
    to: Counters,
    squares: norms.Squares,
    late: bool = False,
) -> Array:
    """Count one block, and return the places of the elements that are left.

    Blocks come in the order of their indices, unless they are `late`. `squares` is empty if no norms are
    wanted.
    """
    if isinstance(exact, Work):
        driver, (lo, hi), _kept = exact.stage.first.bind(exact.rows, exact.inputs, whole=False)
        bounds = lo.reshape(-1), hi.reshape(-1)
    else:
        driver, bounds = UNBOUND, exact
    if late:
        scratch.gates[:] = 0
    keys = np.empty(0, np.uint16) if keys is None else keys
    indices = np.empty(0, np.int64) if output.indices is None else output.indices
    block = _Block(flat(widen(output.values)), keys, indices, output.start, late, output.format.grid)
    left = np.empty(output.values.size + 1, np.int64)
    return left[: _count_block(block, bounds, driver, scratch, to, squares, left)].copy()


@jit
def _empty_cells(cells: Array, sixteenths: Array, to: Counters) -> None:
    rows, ulp_sums, classes, bins = to.rows, to.ulp_sums, to.classes, to.bins
    cells[_CELLS] = 0
    for line in range(_CELLS // _ROWS):
        first, used = line * _ROWS, 0
        for cell in range(u64(first), u64(first + _ROWS)):
            used |= cells[cell]
        region, category, bin_number = _meaning(line)
        for row in range(_ROWS if used else 0):
            key, word, elements = 2 * row + region, cells[first + row], cells[first + row] // _ONE
            if word == 0:
                continue
            high = sixteenths[first + row] if bin_number > LINEAR_BINS else bin_number * elements
            cells[first + row] = sixteenths[first + row] = 0
            rows[key, ELEMENTS] += elements
            classes[region, category] += elements
            if bin_number < 0:
                continue
            bins[region, bin_number] += elements
            rows[key, MEASURED] += elements
            rows[key, MISROUNDED] += elements * (category != CORRECT)
            rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], category != CORRECT)
            # The errors add up to high * 2^_LOW_BITS + low, which may pass 2^63.
            low = word % _ONE - elements * _LOW + (high % (1 << LIMB_BITS - _LOW_BITS) << _LOW_BITS)
            ulp_sums[key, 0] += low & ((1 << LIMB_BITS) - 1)
            ulp_sums[key, 1] += (low >> LIMB_BITS) + (high >> LIMB_BITS - _LOW_BITS)
