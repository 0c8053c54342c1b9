"""Comparing two sides with the correctly rounded values, output by output."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits64, jit
from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import INT64, Array, Grid
from precisionlab.formats.integers import distance
from precisionlab.program.marks import PADDING, UNDEFINED
from precisionlab.run.scored import ScoredOutput
from precisionlab.scoring.outputs import Output
from precisionlab.scoring.statistics import Element
from precisionlab.tools.verify.verdict import CURE, Changes
from precisionlab.tools.verify.yardstick import FATAL, Luck, Yardstick, steps_between

KINDS = ("broken", "worsened", "fixed", "still_wrong", "changed", "same")
"""`worsened` is still wrong, and further off. `changed` and `same` are wrong on neither side."""
_BROKEN, _WORSENED, _FIXED, _STILL_WRONG, _CHANGED, _SAME, _NO_OUTPUT = range(7)

REGIONS = ("normal", "subnormal", "zero", "top binade", "infinite", "NaN")
"""By the correctly rounded value. A subnormal operand also makes a finite result `subnormal`."""

WITNESSES_KEPT = 3

# A distance beyond even FATAL.
_UNWRITTEN = 3 << 61
# Flags: the first two are UNDEFINED for each side.
_BEFORE_UNWRITTEN, _AFTER_UNWRITTEN, _IS_PADDING, _UNDECIDED = 1, 2, 4, 8


class Witness(NamedTuple):
    """One output that shows a kind of change."""

    size: float
    """The largest magnitude among its operands."""
    before: Element
    after: Element
    kind: str

    @property
    def cells(self) -> tuple[Any, ...]:
        got = (element.got or "undefined" for element in (self.before, self.after))
        return (
            self.kind,
            self.after.index_,
            *self.after.operands,
            *got,
            self.after.want or self.before.want or "undecided",
        )


@dataclass(frozen=True)
class Findings:
    """The changes to one output on one chip and, where asked for, where they lie."""

    changes: Changes = field(default_factory=Changes)
    regions: Mapping[tuple[str, str], int] = field(default_factory=dict)
    """Counts by region and kind."""
    witnesses: tuple[Witness, ...] = ()

    def merged(self, other: "Findings") -> "Findings":
        both = sorted(self.witnesses + other.witnesses)
        smallest = (w for kind in KINDS for w in [w for w in both if w.kind == kind][:WITNESSES_KEPT])
        regions = Counter(self.regions) + Counter(other.regions)
        return Findings(self.changes.merged(other.changes), regions, tuple(smallest))


@jit
def _compare(
    before: Array,
    after: Array,
    want: Array,
    flags: Array,
    tolerance: int,
    grid: Grid,
    taper: bool | None,
    kinds: Array,
    steps: Array,
) -> Any:
    """The counts of Changes. Each output's kind goes to `kinds`.

    `steps` gets each finite error before, and each one after that is changed and wrong; -1 for the others.
    Its third row is 1 where an output got better, and -1 where it got worse.
    """
    compared = changed = fixed = broken = still_wrong = changed_and_wrong = 0
    became_fatal = better = worse = changed_undecided = revived = far_better = signs_lost = signs_regained = 0
    for i in range(want.size):
        old, new, flag = np.float64(before[i]), np.float64(after[i]), flags[i]
        is_output, undecided = flag & _IS_PADDING == 0, flag & _UNDECIDED != 0
        unwritten = flag & (_BEFORE_UNWRITTEN | _AFTER_UNWRITTEN)
        differs = (bits64(old) != bits64(new)) & ((old == old) | (new == new))
        differs = differs if unwritten == 0 else unwritten != _BEFORE_UNWRITTEN | _AFTER_UNWRITTEN
        differs &= is_output

        far_before = -1 if undecided else steps_between(old, want[i], grid, taper)
        far_after = -1 if undecided else steps_between(new, want[i], grid, taper)
        far_before = _UNWRITTEN if flag & _BEFORE_UNWRITTEN else far_before
        far_after = _UNWRITTEN if flag & _AFTER_UNWRITTEN else far_after
        far_before, far_after = (far_before if is_output else -1), (far_after if is_output else -1)
        was_wrong, is_wrong = far_before > tolerance, far_after > tolerance
        known = (far_before >= 0) & (far_after >= 0)
        mended, spoilt = known & was_wrong & (not is_wrong), known & is_wrong & (not was_wrong)

        compared += is_output
        changed += differs
        fixed += mended
        broken += spoilt
        still_wrong += was_wrong & is_wrong
        changed_and_wrong += differs & is_wrong
        became_fatal += (far_after >= FATAL) & (far_after != far_before)
        better += known & (far_after < far_before)
        worse += known & (far_after > far_before)
        changed_undecided += differs & undecided
        revived += known & (far_before >= FATAL) & (far_after < FATAL)
        far_better += known & (far_after + 1 < far_before >> 1)
        had_wrong_sign, has_wrong_sign = old * want[i] < 0, new * want[i] < 0
        signs_lost += known & has_wrong_sign & (not had_wrong_sign)
        signs_regained += known & had_wrong_sign & (not has_wrong_sign)
        steps[0, i] = far_before if far_before < FATAL else -1
        steps[2, i] = np.sign(far_before - far_after) if known else 0
        steps[1, i] = far_after if differs & is_wrong & (far_after < FATAL) else -1

        kind = _CHANGED if differs else _SAME
        kind = (_WORSENED if far_after > far_before else _STILL_WRONG) if was_wrong & is_wrong else kind
        kind = _FIXED if mended else (_BROKEN if spoilt else kind)
        kinds[i] = kind if is_output else _NO_OUTPUT
    counts = compared, changed, fixed, broken, still_wrong, changed_and_wrong, became_fatal, better, worse
    return *counts, changed_undecided, revived, far_better, signs_lost, signs_regained


@jit
def _count_regions(want: Array, subnormal: Array, kinds: Array, grid: Grid, counts: Array) -> None:
    for i in range(want.size):
        size = abs(want[i])
        region = 2 if size == 0 else (3 if 2 * size > grid.largest else 0)
        region = 1 if subnormal[i] else region
        region = 5 if size != size else (4 if size == math.inf else region)
        counts[region, kinds[i]] += 1


def _flags(before: Output, after: Output, undecided: Array) -> Array:
    flags = undecided.view(np.uint8) * np.uint8(_UNDECIDED)
    for marks, unwritten in ((before.marks, _BEFORE_UNWRITTEN), (after.marks, _AFTER_UNWRITTEN)):
        if marks is not None:
            flags[marks & UNDEFINED != 0] |= unwritten
            flags[marks & PADDING != 0] |= _IS_PADDING
    return flags


def _from_wanted(before: Array, after: Array, want: Array) -> tuple[Array, Array, Array]:
    """int64 outputs as float64 distances from `want`, which still differ wherever the outputs do."""
    old, new = (np.where(side < want, -1.0, 1.0) * distance(side, want) for side in (before, after))
    apart = np.nextafter(new, np.where(after > before, math.inf, -math.inf))
    return old, np.where((old == new) & (before != after), apart, new), np.zeros(want.size)


def find_changes(
    scored: ScoredOutput, side: int, yardstick: Yardstick, tolerance: int, luck: Luck | None = None
) -> Findings:
    """From `side` to the next, and in detail for the first pair."""
    want, undecided = yardstick.want, yardstick.undecided
    before, after = scored.sides[side : side + 2]
    format, flags, kinds = after.format, _flags(before, after, undecided), np.empty(want.size, np.uint8)
    old, new = flat(widen(before.values)), flat(widen(after.values))
    old, new, origin = _from_wanted(old, new, want) if format is INT64 else (old, new, want)
    steps = np.empty((3, want.size), np.int64)
    totals = _compare(old, new, origin, flags, tolerance, format.grid, format.taper, kinds, steps)
    luck, most_steps = luck or Luck(), steps[:2].max(axis=1, initial=-1).tolist()
    broken, better = kinds == _BROKEN, np.flatnonzero(steps[2] > 0)
    was, now = steps[0, better], np.maximum(steps[1, better], max(tolerance, 1))
    is_cured = was / CURE > now
    cured, mended = better[is_cured], better[was < 0]
    lucky = yardstick.at_ties(side, np.flatnonzero(broken & (steps[1] == tolerance + 1)))
    if luck.reorders:
        steps[1, lucky] = -1
    if luck.reach is not None:
        within = (steps[1] >= 0) & (steps[1] <= 2 * luck.reach)
        lucky = np.union1d(lucky, np.flatnonzero(broken & within))
        steps[1, within] = -1
    # These had no finite error before, so the old errors of the others are no measure of theirs.
    mended = yardstick.half_right(side + 1, mended)
    steps[1, mended] = -1
    usual = steps[0].copy()
    usual[cured] = CURE * now[is_cured]
    maxima = yardstick.maxima(side, steps[0], usual), yardstick.maxima(side + 1, steps[1], steps[1])
    redefined = steps[2, luck.redefined]
    changes = Changes._make(
        (
            *totals,
            lucky.size,
            luck.departed,
            Changes(*totals).changed * luck.narrows,
            int(np.sum(redefined > 0)),
            int(np.sum(redefined < 0)),
            cured.size + mended.size,
            *yardstick.row_shifts(steps[2], luck.sharing),
            *most_steps,
            *chain(*zip(*maxima, strict=True)),
        )
    )
    if side:
        return Findings(changes)
    subnormal, counts = yardstick.subnormal, np.zeros((len(REGIONS), _NO_OUTPUT + 1), np.int64)
    _count_regions(want, subnormal, np.where(undecided, np.uint8(_NO_OUTPUT), kinds), format.grid, counts)
    regions = {(REGIONS[r], KINDS[k]): int(n) for (r, k), n in np.ndenumerate(counts[:, :_NO_OUTPUT]) if n}
    sizes = dict(sorted(_smallest(after, kinds))) if changes.changed or changes.still_wrong else {}
    places = np.array(list(sizes), np.intp)
    columns = sizes.values(), scored.elements(places, 0), scored.elements(places, 1), kinds[places]
    witnesses = (Witness(size, old, new, KINDS[kind]) for size, old, new, kind in zip(*columns, strict=True))
    return Findings(changes, regions).merged(Findings(witnesses=tuple(witnesses)))


def _smallest(output: Output, kinds: Array) -> Iterator[tuple[int, float]]:
    """For each kind but `same`, the few outputs with the smallest operands: their place, and that size."""
    for kind in range(_SAME):
        places = np.flatnonzero(kinds == kind)
        if not output.operands:
            places = places[:WITNESSES_KEPT]
        sizes = np.zeros(places.size)
        with np.errstate(invalid="ignore"):  # a signalling NaN
            for operand in output.operands:
                sizes = np.maximum(sizes, abs(widen(operand[places])))
        # Infinities and then NaN come last, but before the places already taken.
        sizes = np.nan_to_num(sizes, copy=False, nan=np.finfo(np.float64).max, posinf=2.0**1023)
        for _ in range(min(WITNESSES_KEPT, places.size)):
            least = sizes.argmin()
            yield int(places[least]), float(sizes[least])
            sizes[least] = math.inf
