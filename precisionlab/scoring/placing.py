"""The hot path's vector loops: each element of a tile gets an integer error, and a cell of a table.

They must agree exactly with `scores.score`. They give no cell to what is in doubt, wrongly non-finite, a
zero of the wrong sign, or 2^24 ULP off. A *plain* tile is fp32 with nothing unusual, and takes shorter loops.
"""

from typing import NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float64_of, fma, inline, jit
from precisionlab.core.tiles import aligned
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.rounding import exponent_of, power_of_two
from precisionlab.reference.elementary import at_least, at_most
from precisionlab.scoring.counting import KEYS, float32_keys
from precisionlab.scoring.scores import CORRECT, FLUSHED, INEXACT, ULP_FRACTION_BITS, ULP_TOLERANCE
from precisionlab.scoring.statistics import LINEAR_BINS, ZERO_EXPONENT

i32, u32 = np.int32, np.uint32

TILE = 1024
UNIT = 2.0**ULP_FRACTION_BITS
ONE = 1 << 51
"""An element's *word* is ONE + 1 + its error in units, or ONE alone if it has none."""

_SIGN, _EXPONENT = -(1 << 63), 0x7FF << 52
_SIXTEENTH_BITS = ULP_FRACTION_BITS - 4
_TO_FP32_SCALE = (2046 + 23 + ULP_FRACTION_BITS) << 52
_LARGEST_ERROR = 2.0**52 - 2.0**25

# Cells are laid out by region, then kind, then exponent, which keeps the busy ones in the L1 cache.
# The kinds: correct, by bin; correct and not finite; inexact, by bin; in the subnormal region flushed, by
# bin.
_HALF_BIN, _NONFINITE_KIND, _FIRST_INEXACT = 8, 9, 10
_WRONG_KINDS = LINEAR_BINS + 22 - _HALF_BIN + 1
_REGION_KINDS = _FIRST_INEXACT + _WRONG_KINDS
ROWS = KEYS // 2
CELLS = (2 * _REGION_KINDS + _WRONG_KINDS) * ROWS
"""Also the cell of an element that is left to the general scorer."""


class Found(NamedTuple):
    """Room for what is found of each element."""

    want: Array
    """c. It is infinite for any correct infinity or NaN, and NaN for an element that is left."""
    words: Array
    sixteenths: Array
    """The error in sixteenths of a ULP, rounded up. Loops that read no int64 have twice the lanes."""
    keys: Array
    places: Array
    """Its cell."""

    @classmethod
    def new(cls) -> "Found":
        return cls(
            *(aligned(TILE + 32, kind) for kind in (np.float32, np.int64, np.int32, np.uint32, np.uint32))
        )


@inline
def meaning(line: int) -> tuple[int, int, int]:
    """The region, the class and the bin of a line of cells. Bin -1 is for what is not finite."""
    region = int(line >= _REGION_KINDS)
    kind = line - region * _REGION_KINDS
    if kind < _FIRST_INEXACT:
        return region, CORRECT, (-1 if kind == _NONFINITE_KIND else kind)
    flushed = int(kind >= _REGION_KINDS)
    bin_number = kind - flushed * _WRONG_KINDS - _FIRST_INEXACT + _HALF_BIN
    return region, (FLUSHED if flushed else INEXACT), bin_number


@inline
def _word(error: float) -> int:
    return bits64(np.ceil(error) + 2.0**52) + (ONE + 1 - bits64(2.0**52))


@inline
def _sixteenths(word: int) -> int:
    return word + ((1 << _SIXTEENTH_BITS) - 2 - ONE) >> _SIXTEENTH_BITS


@inline
def _kind(sixteenths: int, wrong: bool) -> int:
    # Past the linear bins, the exponent of one sixteenth less. Five bits go first, so that it is exact.
    doubling = i32(i32(bits32(np.float32(i32(i32(sixteenths - 1) >> 5))) >> 23) + (LINEAR_BINS - 127))
    first = i32(_FIRST_INEXACT - _HALF_BIN) if wrong else i32(0)
    return int(i32((doubling if sixteenths > LINEAR_BINS else sixteenths) + first))


@inline
def _exponent_field(code: int) -> int:
    return int(u32(u32(code & 0x7FFFFFFF) >> 23))


@jit
def largest(sixteenths: Array) -> int:
    most = i32(0)
    for i in range(sixteenths.size):
        most = max(most, sixteenths[i])
    return int(most)


@jit
def find_keys(values: Array, subnormal_below: np.float32, keys: Array, hopeful: bool) -> None:
    """As `float32_keys`. If it is `hopeful`, it first tries a loop for normal numbers alone."""
    least, most = u32(0x7F800000), u32(0)
    for i in range(values.size if hopeful else 0):
        size = u32(bits32(values[i]) & 0x7FFFFFFF)
        keys[i] = u32(u32(u32(size >> 22) & 0x1FE) - 2 * (127 + ZERO_EXPONENT))
        least, most = min(least, size), max(most, size)
    if not (hopeful and least >= max(bits32(subnormal_below), 1 << 23) and most < 0x7F800000):
        float32_keys(values, subnormal_below, keys)


@jit
def measure_plain(got: Array, lo: Array, hi: Array, to: Found) -> bool:
    """As if each x were in the binade of its y. Returns whether every c and error is certain then."""
    want, words, sixteenths = to.want, to.words, to.sixteenths
    too_wide, unrounded = 0, u32(0)
    for i in range(got.size):
        y = np.float64(got[i])
        scale = float64_of(_TO_FP32_SCALE - (bits64(y) & _EXPONENT))
        error = at_least(y - lo[i], hi[i] - y) * scale
        too_wide |= bits64(fma(lo[i] - hi[i], scale, ULP_TOLERANCE * at_least(error, UNIT)))
        words[i], want[i], sixteenths[i] = _word(error), lo[i], _sixteenths(_word(error))
        unrounded = u32(unrounded | u32(bits32(want[i]) ^ bits32(np.float32(hi[i]))))
    return bool(too_wide >= 0 and unrounded == 0)


@jit
def sort_plain(got: Array, to: Found) -> bool:
    """After that, each element's cell. Returns whether the tile is plain.

    Then each y is a normal number in the binade of its c, and no c is a power of two: x may lie under that.
    """
    want, sixteenths, keys, places = to.want, to.sixteenths, to.keys, to.places
    differing, regions, least_fraction, least, most = u32(0), u32(0), u32(1), u32(255), u32(0)
    for i in range(got.size):
        y, c, key = bits32(got[i]), bits32(want[i]), keys[i]
        places[i] = i32(i32(i32(_kind(sixteenths[i], y != c)) * i32(ROWS)) + i32(key >> 1))
        differing, regions = u32(differing | u32(y ^ c)), u32(regions | key)
        least_fraction, field = min(least_fraction, u32(c << 9)), u32(_exponent_field(c))
        least, most = min(least, field), max(most, field)
    return bool(differing >> 23 == 0 and regions & 1 == 0 and least_fraction and 0 < least <= most < 254)


@jit
def measure_any(got: Array, lo: Array, hi: Array, grid: Grid, to: Found) -> None:
    least_binade, to_shifter = power_of_two(grid.emin), power_of_two(52 - grid.fraction_bits)
    to_scale = (2046 + grid.fraction_bits + ULP_FRACTION_BITS) << 52
    overflows = grid.largest + power_of_two(exponent_of(grid.largest) - grid.fraction_bits - 1)
    want, words, sixteenths = to.want, to.words, to.sixteenths
    for i in range(got.size):
        # With the lower end's sign taken off all three, the nearer end is negative unless both have it.
        sign = bits64(lo[i]) & _SIGN
        y = float64_of(bits64(np.float64(got[i])) ^ sign)
        first, second = abs(lo[i]), float64_of(bits64(hi[i]) ^ sign)
        near, far = at_most(first, second), at_least(first, second)
        binade = at_least(float64_of(bits64(near) & _EXPONENT), least_binade)
        scale, shifter = float64_of(to_scale - bits64(binade)), binade * to_shifter
        error = at_least(y - near, far - y) * scale
        # An end is open, so the far one may be the next binade's edge.
        settled = (near >= 0) & (far <= at_most(2 * binade, grid.largest)) & (near + shifter == far + shifter)
        narrow = (far - near) * scale <= ULP_TOLERANCE * at_least(error, UNIT)
        left = 0 if settled & narrow & (error < _LARGEST_ERROR) else -1
        words[i] = (_word(error) - ONE & ~left) + ONE
        sixteenths[i] = _sixteenths(words[i])
        c = float64_of(bits64((near + shifter) - shifter) | sign | left)
        want[i] = np.inf if ((near > overflows) & (y == grid.overflow)) | ((y != y) & (near != near)) else c


@jit
def measure_fp32(got: Array, lo: Array, hi: Array, to: Found) -> None:
    """The same with less work, since the host's conversion rounds to fp32, and overflows as it does."""
    want, words, sixteenths, other = to.want, to.words, to.sixteenths, to.places
    for i in range(got.size):
        y, first, second = np.float64(got[i]), abs(lo[i]), abs(hi[i])
        binade = at_least(float64_of(bits64(at_most(first, second)) & _EXPONENT), 2.0**-126)
        scale = float64_of(_TO_FP32_SCALE - bits64(binade))
        error = at_least(y - lo[i], hi[i] - y) * scale
        narrow = (hi[i] - lo[i]) * scale <= ULP_TOLERANCE * at_least(error, UNIT)
        left = 0 if narrow & (at_least(first, second) <= 2 * binade) & (error < _LARGEST_ERROR) else -1
        words[i] = (_word(error) - ONE & ~left) + ONE
        sixteenths[i], want[i], other[i] = _sixteenths(words[i]) | left, lo[i], bits32(np.float32(hi[i]))
    for i in range(got.size):
        value, c = got[i], want[i]
        agreed, is_finite = bits32(c) == other[i], abs(c) < np.float32(np.inf)
        special = (
            np.float32(np.inf)
            if (agreed & (value == c)) | ((value != value) & (c != c))
            else np.float32(np.nan)
        )
        want[i] = (c if agreed & (sixteenths[i] >= 0) else np.float32(np.nan)) if is_finite else special


@jit
def sort_any(got: Array, grid: Grid, to: Found) -> tuple[bool, bool]:
    """Each element's cell, with c's region added to its key.

    Returns whether some y is in another binade than its c, and whether any is in the subnormal region.
    """
    want, sixteenths, keys, places = to.want, to.sixteenths, to.keys, to.places
    least_normal, differing, regions = u32(bits32(np.float32(grid.subnormal_below))), u32(0), u32(0)
    for i in range(got.size):
        y, c = bits32(got[i]), bits32(want[i])
        size = i32(c & 0x7FFFFFFF)
        changed = u32(y ^ c) if size < 0x7F800000 else u32(0)
        key = u32(keys[i] | u32(u32(size - 1) < u32(least_normal - 1)))
        # Only in the subnormal region is a wrong zero flushed.
        flushed = u32(changed != 0) & u32(u32(y << 1) == 0) & key
        kind = i32(_NONFINITE_KIND) if size == 0x7F800000 else i32(_kind(sixteenths[i], changed != 0))
        line = i32(i32(kind + i32(-i32(key & 1) & _REGION_KINDS)) + i32(-i32(flushed) & _WRONG_KINDS))
        left = (size > 0x7F800000) | (u32(changed | u32(size)) == 0x80000000)
        places[i], keys[i] = (i32(CELLS) if left else i32(i32(line * ROWS) + i32(key >> 1))), key
        differing, regions = u32(differing | changed), u32(regions | key)
    return differing >> 23 != 0, regions & 1 != 0
