"""How a verdict measures errors, so that luck near zero, at a tie or in a row's sum does not decide it."""

import math
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import inline, jit
from precisionlab.formats import integers
from precisionlab.formats.arrays import Shape
from precisionlab.formats.bits import to_float64
from precisionlab.formats.format import INT64, Array, Grid
from precisionlab.formats.rounding import round_values
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.scored import ScoredOutput
from precisionlab.scoring.outputs import operand_keys
from precisionlab.scoring.scores import rank
from precisionlab.tools.verify.verdict import BINADES, ERROR_GROUPS

FATAL = 1 << 62
"""A distance beyond every count of steps and every tolerance."""
_ZERO_ROW = 2
_MOST_COLUMNS = 1 << 16
_HARDLY = 2.0**-7
"""Of one step at the size of the output, or of its row."""


class Luck(NamedTuple):
    """What the code of two kernels says of an output."""

    reach: Array | None = None
    """Where only the order of sums has changed: each output's most steps in other orders of the old ones."""
    sharing: int | None = None
    """How many outputs share a sum, if not a row. 0 where the change is no reordering, so each one counts."""
    redefined: Array | slice = slice(0)
    """The places of the outputs whose error differs between the two sides even in real arithmetic."""
    reorders: bool = False
    """The two run the same instructions and compute the same function."""
    departed: int = 0
    """As in Changes."""
    narrows: bool = False


@inline
def steps_between(y: float, c: float, grid: Grid, taper: bool | None) -> int:
    finite = (abs(y) < math.inf) & (abs(c) < math.inf)
    steps = abs(rank(y if finite else 0.0, grid, taper) - rank(c if finite else 0.0, grid, taper))
    steps = min(abs(y - c), FATAL / 2) if finite & (grid.largest == 2.0**63) else steps
    return int(steps) if finite | (y == c) | ((y != y) & (c != c)) else FATAL


@jit
def _finite_steps(values: Array, others: Array, grid: Grid, taper: bool | None, out: Array) -> None:
    for i in range(values.size):
        steps = steps_between(values[i], others[i], grid, taper)
        out[i] = steps if steps < FATAL else -1


@jit
def _maxima(errors: Array, groups: Array, most: Array) -> None:
    for i in range(errors.size):
        if errors[i] > most[groups[i]]:
            most[groups[i]] = errors[i]


class Yardstick:
    """What both sides of one block of an output are measured against."""

    def __init__(self, scored: ScoredOutput) -> None:
        self._scored, self._format = scored, scored.sides[0].format
        want, undecided = round_enclosure(scored.enclosure, self._format)
        undecided &= (want != 0) | self._format.is_integer  # steps do not depend on the sign of a zero
        self.want, self.undecided = want, undecided
        """The correctly rounded values as float64 or int64, which are valid where they are not undecided."""
        if undecided.any() and self._format.is_float:
            self._decide_clear_breaks(np.flatnonzero(undecided))
        self.subnormal = (want != 0) & (abs(want) < self._format.grid.subnormal_below)
        self._groups = self.subnormal.view(np.uint8)
        """Indices into ERROR_GROUPS."""
        self._row_length, self._sizes = scored.row_length, want
        if (keys := operand_keys(scored.sides[0])) is not None:
            self.subnormal |= keys & 1 != 0
        elif self._row_length:
            sizes = scored.sizes(want, undecided)
            self._groups = np.where(sizes == 0, np.uint8(_ZERO_ROW), self._groups)
            self._sizes = np.where(sizes == 0, 1, sizes)

    @cached_property
    def exact(self) -> Array:
        return self._scored.enclosure.middles()

    def _decide_clear_breaks(self, places: Array) -> None:
        """At a tie, an output that leaves both neighbours is broken, whichever of them is right."""
        enclosure = self._scored.enclosure
        lo, hi = enclosure.lo[places], enclosure.hi[places]
        below, above = round_values(lo, self._format), round_values(hi, self._format)
        before, after = (to_float64(side.values[places]) for side in self._scored.sides[:2])
        with np.errstate(invalid="ignore"):
            at_tie = hi - lo < abs(lo) * 2.0**-40
        broken = at_tie & ((before == below) | (before == above)) & (after != below) & (after != above)
        self.want[places[broken]], self.undecided[places[broken]] = before[broken], False

    def _relative_errors(self, side: int, places: Array | slice) -> Array:
        want, exact = self.want[places], self._scored.enclosure.middles(places)
        with np.errstate(all="ignore"):
            # An integer is held to its code, and so is a value that the format clamps or takes to zero.
            near = self._format.is_float & (abs(exact - want) <= abs(want) * 2.0**-self._format.fraction_bits)
            distance = to_float64(self._scored.sides[side].values[places]) - np.where(near, exact, want)
            if self._format is INT64:
                distance = integers.distance(self._scored.sides[side].values[places], want)
            return np.asarray(abs(distance / self._sizes[places]))

    def steps_of(self, values: Array, others: Array | None = None) -> Array:
        """From the correctly rounded floats, or from `others`; -1 where just one of the two is finite."""
        others, out = self.want if others is None else others, np.empty(values.size, np.int64)
        _finite_steps(to_float64(values), others, self._format.grid, self._format.taper, out)
        return out

    def maxima(self, side: int, steps: Array, usual: Array) -> tuple[tuple[float, ...], ...]:
        """The largest errors by group, by binade and by column, as Changes has them.

        Only the outputs whose `steps` are not negative count, and -1 stands for none.
        The binades take `usual` in place of `steps`.
        """
        errors, by_group, by_binade = steps, np.full(len(ERROR_GROUPS), -1.0), np.full(BINADES + 1, -1.0)
        if self._row_length:
            errors = np.where(steps < 0, -1.0, self._relative_errors(side, slice(None)))
        _maxima(errors, self._groups, by_group)
        _maxima(usual, self._binades, by_binade)
        by_column = np.empty(0)
        if self._row_length and self._format.is_float:
            # An old error counts as at least one step: it may have been smaller by luck.
            least = 0.0 if side % 2 else 2.0**-self._format.fraction_bits
            by_group[0] = max(by_group[0], least) if by_group[0] >= 0 else -1
            by_column = self._by_column(errors, least)
        return tuple(tuple(most.tolist()) for most in (by_group, by_binade[:BINADES], by_column))

    def _by_column(self, errors: Array, least: float) -> Array:
        if self._row_length > _MOST_COLUMNS:
            return np.empty(0)
        with np.errstate(all="ignore"):
            floors = least * np.maximum(abs(self.want), 2.0**self._format.emin) / self._sizes
        counted = (errors >= 0) & (self._groups != _ZERO_ROW) & np.isfinite(floors)
        rows = np.where(counted, np.fmax(errors, floors), -1).reshape(-1, self._row_length)
        return np.asarray(rows.max(axis=0))

    @cached_property
    def _binades(self) -> Array:
        """The exponent field that each result has in fp32, or one more than any where it does not count."""
        with np.errstate(all="ignore"):
            fields = (self.want.astype(np.float32).view(np.uint32) >> 23 & 0xFF).astype(np.uint16)
        return np.where(self._groups == 0, fields, np.uint16(BINADES))

    def at_ties(self, side: int, places: Array) -> Array:
        """Those of these outputs that are hardly farther from the exact value on the next side."""
        places = places[(self._groups[places] != _ZERO_ROW) & self._format.is_float]
        before, after = (self._relative_errors(own, places) for own in (side, side + 1))
        return np.asarray(places[after < before + _HARDLY * 2.0**-self._format.fraction_bits])

    def half_right(self, side: int, places: Array) -> Array:
        """Those of these outputs that have half of their bits right, at their own size or their row's."""
        places = places[(self._groups[places] != _ZERO_ROW) & self._format.is_float]
        if not places.size:
            return np.asarray(places)
        with np.errstate(invalid="ignore"):
            errors = abs(to_float64(self._scored.sides[side].values[places]) - self.want[places])
        near = errors <= self._scales(places) * 2.0 ** -(self._format.fraction_bits // 2)
        return np.asarray(places[(near & np.isfinite(errors)) | (errors < 2.0**self._format.emin)])

    def differ(self, first: Array, second: Array, share: float) -> bool:
        """Whether two sets of values lie farther apart anywhere than this share of the output or its row."""
        with np.errstate(invalid="ignore"):
            return bool((abs(first - second) > self._scales(slice(None)) * share).any())

    def _scales(self, places: Array | slice) -> Array:
        return np.asarray(np.maximum(abs(self.want[places]), abs(self._sizes[places])))

    def row_shifts(self, gains: Array, sharing: int | None) -> tuple[int, int]:
        """`rows_moved` and `row_squares` of Changes, from 1 for each better output and -1 for each worse."""
        shape, length = self._scored.shape, self._row_length
        if not length or sharing == 0:
            return 0, 0
        has_rows = len(shape) > 1 and shape[-1] != 1  # unlike one sum of each row
        ways = [(gains.reshape(-1, length), (1,))] * has_rows
        if sharing and sharing > 1 and gains.size % sharing == 0:
            # The outputs of a sum lie side by side, or along some axes. Take the way that moves them most.
            ways.append((gains.reshape(-1, sharing), (1,)))
            ways += [(gains.reshape(shape), axes) for axes in _axes_holding(shape, sharing)]
        found = ((int(np.square(own.sum(axes)).sum()), int(np.sum(own.any(axes)))) for own, axes in ways)
        squares, moved = max(found, default=(0, 0))
        return moved, squares


def _axes_holding(shape: Shape, count: int) -> list[Any]:
    """Each set of axes that spans so many elements."""
    long = [axis for axis, length in enumerate(shape) if length > 1]
    sets = (axes for size in range(1, len(long)) for axes in combinations(long, size))
    return [axes for axes in sets if math.prod(shape[axis] for axis in axes) == count]
