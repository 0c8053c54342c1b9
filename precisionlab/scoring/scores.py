"""The definitions of class, ULP error and steps, applied to each output element."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from precisionlab.core.compiler import bits64, inline, jit
from precisionlab.formats.format import INT32, INT64, Array, Format, Grid
from precisionlab.formats.integers import distance, from_whole
from precisionlab.formats.rounding import exponent_of, power_of_two, round_nearest, spacing_exponent
from precisionlab.reference.bounded import int64_parts, within_range
from precisionlab.reference.enclosure import Enclosure, carry_on
from precisionlab.reference.intervals import INF, NAN, Interval, magnitude, odd_ends
from precisionlab.reference.rounded import round_interval

CLASSES = (
    "undefined",
    "undecided",
    "correct",
    "false_nan",
    "missed_nan",
    "false_inf",
    "missed_inf",
    "zero_sign",
    "flushed",
    "inexact",
)
(UNDEFINED, UNDECIDED, CORRECT, FALSE_NAN, MISSED_NAN, FALSE_INF, MISSED_INF, ZERO_SIGN, FLUSHED, INEXACT) = (
    range(10)
)

FATAL_CLASSES = ("undefined", "undecided", "false_nan", "missed_nan", "false_inf", "missed_inf")
"""These fail a limit unless the user allows them, or it can judge an undecided output by its ULP error."""

ULP_FRACTION_BITS = 28
"""ULP errors are rounded up to a multiple of 2^-28: sums are then integers, and above 0.5 stays above."""

ULP_TOLERANCE = 9e-7
"""How far an enclosure may leave a ULP error in doubt. With the rounding above, that is under 1e-6."""


class Scores(NamedTuple):
    """Flat arrays, one entry an element."""

    classes: Array
    """Indices into CLASSES."""
    ulps: Array
    """NaN where y or c is not finite, the element is undefined, or its enclosure is too wide."""
    steps: Array
    """-1 where `ulps` is NaN, or the element is undecided."""
    want: Array
    """c, as float64: NaN where the element is undecided, and +0 for a zero of unknown sign."""
    exact: Array
    """x, as nearly as its ULP error needs."""

    def at(self, places: Array | slice) -> "Scores":
        return Scores._make(column[places] for column in self)

    @property
    def severities(self) -> Array:
        """The ULP error. Where there is none: 0 for an infinity or NaN that is right, else infinity."""
        return np.where(np.isnan(self.ulps), np.where(self.classes == CORRECT, 0.0, np.inf), self.ulps)


@inline
def rank(value: float, grid: Grid, taper: bool | None) -> float:
    """How many of the format's values lie from zero to this finite one, with its sign."""
    exponent = max(exponent_of(value), grid.emin)
    units = abs(value) * power_of_two(-spacing_exponent(value, grid, taper))
    if taper is None:
        return math.copysign((exponent - grid.emin) * power_of_two(grid.fraction_bits) + units, value)
    for binade in range(grid.emin, exponent):
        units += power_of_two(binade - spacing_exponent(power_of_two(binade), grid, taper))
    # `units` counted the values under this binade as if they had its spacing.
    return math.copysign(units + 1 - power_of_two(exponent - spacing_exponent(value, grid, taper)), value)


@inline
def _ulp_error(y: float, exact: Interval, grid: Grid, taper: bool | None) -> tuple[float, bool]:
    """The distance to the far end of the enclosure, and whether the enclosure is too wide to certify it."""
    small, large = odd_ends(magnitude(exact))
    spacing = spacing_exponent(small, grid, taper)
    scale = power_of_two(-spacing)
    ulp = max(y - exact[0], exact[1] - y) * scale
    # Across a binade edge the unit itself is in doubt.
    doubt = (exact[1] - exact[0]) * scale + (0.0 if spacing_exponent(large, grid, taper) == spacing else ulp)
    rounded_up = np.ceil(ulp * 2.0**ULP_FRACTION_BITS) * 2.0**-ULP_FRACTION_BITS
    return abs(rounded_up), not doubt <= ULP_TOLERANCE * max(1.0, ulp)


@inline
def _estimate(y: float, exact: Interval) -> float:
    """Where x may be y or 0, it is taken to be so, and not a tiny bit off."""
    lo, hi = exact
    return y if (lo < y) & (y < hi) else 0.0 if (lo < 0) & (hi > 0) else lo / 2 + hi / 2


@inline
def _class_of(y: float, c: float, subnormal: bool) -> int:
    if y != y:
        return CORRECT if c != c else FALSE_NAN
    if bits64(y) == bits64(c):
        return CORRECT
    if c != c:
        return MISSED_NAN
    if abs(y) == INF:
        return FALSE_INF
    if abs(c) == INF:
        return MISSED_INF
    if y == c:
        return ZERO_SIGN
    return FLUSHED if y == 0 and subnormal else INEXACT


def _score_all(got: Array, lo: Array, hi: Array, subnormal: Array, grid: Grid, taper: bool | None) -> Scores:
    scores = Scores(*(np.empty(got.size, kind) for kind in (np.uint8, float, np.int64, float, float)))
    _score_into(got, lo, hi, subnormal, grid, taper, *scores)
    return scores


@jit
def _score_into(
    got: Array,
    lo: Array,
    hi: Array,
    subnormal: Array,
    grid: Grid,
    taper: bool | None,
    classes: Array,
    ulps: Array,
    steps: Array,
    want: Array,
    estimates: Array,
) -> None:
    for i in range(got.size):
        y, exact = got[i], (lo[i], hi[i])
        c, unrounded = round_interval(exact, grid, taper, None)
        ulp, too_wide = _ulp_error(y, exact, grid, taper)
        finite = (abs(y) < INF) & (abs(c) < INF)
        undecided = unrounded | (finite & too_wide)
        measured = finite & (not undecided)
        tiny = subnormal[i] | ((c != 0) & (abs(c) < grid.subnormal_below))
        classes[i] = UNDECIDED if undecided else _class_of(y, c, tiny)
        ulps[i] = ulp if measured else NAN
        steps[i] = abs(rank(y, grid, taper) - rank(c, grid, taper)) if measured else -1.0
        want[i], estimates[i] = (NAN if unrounded else c), _estimate(y, exact)


@jit
def _boundaries(lo: Array, hi: Array, grid: Grid, taper: bool | None) -> tuple[Array, Array]:
    """For enclosures that stayed in doubt: the zero, tie or binade edge in each, and whether c is in doubt.

    NaN where the enclosure is not far narrower than a step, or c may overflow.
    """
    points, unrounded = np.empty(lo.size), np.empty(lo.size, np.bool_)
    for i in range(lo.size):
        small, large = magnitude((lo[i], hi[i]))
        step = power_of_two(spacing_exponent(small, grid, taper))
        narrow = hi[i] - lo[i] <= ULP_TOLERANCE * step and abs(round_nearest(large, grid, taper)) < INF
        points[i] = np.rint((lo[i] + hi[i]) / step) * step / 2 + 0.0 if narrow else NAN
        unrounded[i] = round_interval((lo[i], hi[i]), grid, taper, None)[1]
    return points, unrounded


def _score_int64(
    got: Array,
    enclosure: Enclosure,
    places: Array | None,
    undefined: Array | None,
    checkpoint: Callable[[], None],
) -> Scores:
    """Both y and x are measured from an integer near x, and then fit float64. `want` is int64."""
    base, rest, unknown = int64_parts(enclosure, np.arange(got.size) if places is None else places)
    scores = score(np.zeros(got.size), rest, INT32, places=places, undefined=undefined, checkpoint=checkpoint)
    want = base + from_whole(scores.want, INT64)
    apart = distance(got, want)
    y = np.nan_to_num(scores.want) + np.where(got < want, -1.0, 1.0) * apart
    scores = score(y, rest, INT32, places=places, undefined=undefined, checkpoint=checkpoint)
    scores.classes[unknown & (scores.classes != UNDEFINED)] = UNDECIDED
    scores.ulps[unknown], scores.steps[unknown] = NAN, -1
    steps = np.where(scores.steps < 0, -1, np.minimum(apart, INT64.ends[1]).astype(np.int64))
    return scores._replace(steps=steps, want=want, exact=want.astype(np.float64))


def score(
    got: Array,
    enclosure: Enclosure,
    format: Format,
    *,
    places: Array | None = None,
    subnormal: Array | None = None,
    undefined: Array | None = None,
    checkpoint: Callable[[], None] = carry_on,
) -> Scores:
    """Score widened outputs, tightening the enclosure wherever it is too coarse.

    `got` and the masks `subnormal` (an operand is) and `undefined` line up with `places`, the sorted
    positions in `enclosure` to score; by default, all of them.
    """
    if format is INT64:
        return _score_int64(got, enclosure, places, undefined, checkpoint)
    enclosure = within_range(enclosure, format)
    with np.errstate(invalid="ignore"):  # a signalling NaN
        y = got.astype(np.float64, copy=False)
    tiny = np.zeros(y.size, np.bool_) if subnormal is None else subnormal

    everything = slice(None) if places is None else places
    scores = _score_all(
        y, enclosure.lo[everything], enclosure.hi[everything], tiny, format.grid, format.taper
    )
    if undefined is not None:
        scores.classes[undefined], scores.ulps[undefined], scores.steps[undefined] = UNDEFINED, NAN, -1
    rows = np.flatnonzero(scores.classes == UNDECIDED)
    if not rows.size:
        return scores

    def score_again(rows: Array, lo: Array, hi: Array) -> Array:
        better = _score_all(y[rows], lo, hi, tiny[rows], format.grid, format.taper)
        for column, values in zip(scores, better, strict=True):
            column[rows] = values
        return np.asarray(better.classes == UNDECIDED)

    def doubt(indices: Array, lo: Array, hi: Array) -> Array:
        return score_again(indices if places is None else np.searchsorted(places, indices), lo, hi)

    enclosure.tighten(rows if places is None else places[rows], doubt, checkpoint)
    # What the whole budget cannot tell from a boundary is measured from that boundary.
    rows = rows[scores.classes[rows] == UNDECIDED]
    left = rows if places is None else places[rows]
    points, unrounded = _boundaries(enclosure.lo[left], enclosure.hi[left], format.grid, format.taper)
    # The side of a binade edge sets the unit, so float64's width is not enough to take a value for one.
    narrow = ~np.isnan(points) & (unrounded | enclosure.is_finest(left))
    score_again(rows[narrow], points[narrow], points[narrow])
    # The side still matters to c at a tie, and to the class where y is a zero too.
    sided = rows[unrounded & ((points != 0) | ((y[rows] == 0) & format.is_float))]
    scores.classes[sided], scores.steps[sided], scores.want[sided] = UNDECIDED, -1, NAN
    return scores
