"""From the counts of what changed to a verdict."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import mpmath

from precisionlab.reference.precise_tier import MPMATH_LOCK

VERDICTS = {
    "bit-identical": "no output changed",
    "fixed": "wrong outputs became right, and no changed output is wrong",
    "regressed": "outputs got worse",
    "improved": "the changed outputs got better more often than chance allows",
    "equivalent": "bits changed, with no shift beyond chance",
}
SIGNIFICANCE = 0.001
ERROR_GROUPS = ("in the normal region", "in the subnormal region", "in rows whose exact values are all zero")
"""Largest errors are compared within each, so that old flushing hides no new fault."""
_NO_ERRORS = (-1.0,) * len(ERROR_GROUPS)
BINADES = 256
_NO_STEPS = (-1.0,) * BINADES
FEW = 256
"""With fewer sums or outputs than this, the errors before are too small a sample of the old code's."""
FEW_FOR_RARE_FAULTS = 4096
"""Among fewer outputs, a rare fault may touch none that is large enough to stand out."""
CURE = 32
"""An error that falls by over this factor was a fault, so its old size is no measure of the other outputs."""
_LEAST_ROWS = 8
# How many times the largest like error before is far more: by size of result, and by column. The loose factor
# is for shaped work that cancels, and for a guard against overflow, which costs small results some steps.
_BY_SIZE, _BY_COLUMN, _LOOSE = 8, 32, 256


class Changes(NamedTuple):
    """Counts of outputs, then maxima. Those of disjoint outputs merge in any order."""

    compared: int = 0
    changed: int = 0
    fixed: int = 0
    broken: int = 0
    still_wrong: int = 0
    changed_and_wrong: int = 0
    became_fatal: int = 0
    """Became undefined or wrongly non-finite."""
    better: int = 0
    worse: int = 0
    changed_undecided: int = 0
    """Changed where the reference could not tell what is right."""
    mended: int = 0
    """Were undefined or wrongly non-finite, and no longer are."""
    far_better: int = 0
    """The error in steps fell by over half, and by over two."""
    signs_lost: int = 0
    signs_regained: int = 0
    broken_by_luck: int = 0
    """Flipped at a tie, or about as far off as another order of the old sums puts them."""
    departed: int = 0
    """Those where the new code is off even in real arithmetic. Like the next, counted only among few sums."""
    narrowed: int = 0
    """Changed, where the new code computes in a narrower format than the old did anywhere."""
    redefined_better: int = 0
    redefined_worse: int = 0
    """Among the outputs whose error differs between the two sides even in real arithmetic."""
    cured: int = 0
    """Were over CURE times as many steps off, or had no finite error and now have half their bits right."""
    rows_moved: int = 0
    row_squares: int = 0
    """In shaped work, the sum of (better - worse)^2 over rows, or over other groups that share a sum."""
    most_steps_before: int = -1
    """-1 where no output had a finite error, like the next."""
    most_steps_changed_and_wrong: int = -1
    largest_before: tuple[float, ...] = _NO_ERRORS
    """For each of ERROR_GROUPS, like the next. In steps, or for shaped work as a share of the row's size."""
    largest_changed_and_wrong: tuple[float, ...] = _NO_ERRORS
    steps_before: tuple[float, ...] = _NO_STEPS
    """The most in each binade of the normal region, like the next. A cured error counts only in part."""
    steps_changed_and_wrong: tuple[float, ...] = _NO_STEPS
    columns_before: tuple[float, ...] = ()
    """In shaped work, the largest error at each place of a row, like the next."""
    columns_changed_and_wrong: tuple[float, ...] = ()

    def to_data(self) -> dict[str, Any]:
        return dict(zip(self._fields[:-4], self, strict=False))

    def merged(self, other: "Changes") -> "Changes":
        pairs: list[tuple[Any, Any]] = list(zip(self, other, strict=True))
        sums, steps = map(sum, pairs[:-8]), map(max, pairs[-8:-6])
        maxima = (tuple(map(max, zip_longest(*pair, fillvalue=-1.0))) for pair in pairs[-6:])
        return Changes._make((*sums, *steps, *maxima))


def sign_test(first: int, second: int) -> float:
    """The chance that fair coins split at least as unevenly as this, either way."""
    trials, fewer = first + second, min(first, second)
    log_ways = math.lgamma(trials + 1) - math.lgamma(fewer + 1) - math.lgamma(trials - fewer + 1)
    term, tail = math.exp(log_ways - trials * math.log(2)), 0.0
    # The terms shrink ever faster, so a few times sqrt(trials) of them suffice.
    while tail + term > tail:
        tail += term
        term *= fewer / (trials - fewer + 1)
        fewer -= 1
    return min(2 * tail, 1.0)


def is_shift(fewer: int, more: int) -> bool:
    return more > fewer and sign_test(fewer, more) < SIGNIFICANCE


def _may_move_together(changes: Changes) -> bool:
    """Whether a shift may be the luck of a few sums, each of which moves all the outputs of its row."""
    better, worse, rows = changes.better, changes.worse, changes.rows_moved
    if not rows or 2 * changes.far_better > better + worse:
        return False
    if rows == 1:
        return True
    # Student's t on each row's gain, whose variance is at least that of independent outputs.
    variance = max((rows * changes.row_squares - (better - worse) ** 2) / (rows - 1), better + worse)
    freedom = min(rows - 1, 1000)
    share = freedom / (freedom + (better - worse) ** 2 / variance)
    with MPMATH_LOCK:
        return float(mpmath.betainc(freedom / 2, 0.5, 0, share, regularized=True)) >= SIGNIFICANCE


def judge(changes: Changes, *, elementwise: bool = True) -> tuple[str, str]:
    """The first verdict that applies, and why."""
    verdict, reason = _first_verdict(changes, elementwise)
    if changes.mended and verdict != "fixed":
        reason += f"; {changes.mended:,} output(s) are no longer undefined or wrongly non-finite"
    return verdict, reason


def _first_verdict(changes: Changes, elementwise: bool) -> tuple[str, str]:
    if not changes.changed:
        verdict = "bit-identical"
    elif cause := _harm_in_the_code(changes):
        return "regressed", _harm(changes, elementwise) or cause
    elif changes.fixed and not changes.changed_and_wrong and not changes.changed_undecided:
        verdict = "fixed"
    elif cause := _harm(changes, elementwise):
        return "regressed", cause
    else:
        return _by_chance(changes, elementwise)
    return verdict, VERDICTS[verdict]


def _by_chance(changes: Changes, elementwise: bool) -> tuple[str, str]:
    better, worse = changes.better, changes.worse
    shifted = is_shift(*sorted((better, worse)))
    by_luck = shifted and _may_move_together(changes)
    if shifted and not by_luck and worse > better:
        return "regressed", "the changed outputs got worse more often than chance allows"
    # A fault in some outputs is outvoted by the many others, so those are also counted apart.
    if _redefined_stand_out(changes):
        return "regressed", (
            f"where the new code computes other values even in real arithmetic, {changes.redefined_worse:,} "
            f"outputs got worse and {changes.redefined_better:,} better"
        )
    if elementwise and is_shift(changes.signs_regained, changes.signs_lost):
        return "regressed", f"{changes.signs_lost:,} outputs now have the wrong sign"
    if shifted and not by_luck:
        return "improved", VERDICTS["improved"]
    if changes.cured and not worse and not changes.changed_undecided:
        return "improved", f"{changes.cured:,} output(s) lost nearly all of their error, and none got worse"
    if by_luck:
        way = "better" if better > worse else "worse"
        return "equivalent", f"more outputs got {way}, but they share too few sums to rule out luck"
    return "equivalent", VERDICTS["equivalent"]


def _redefined_stand_out(changes: Changes) -> bool:
    """Whether they got worse beyond chance, or a quarter of them did where nearly all outputs got better."""
    better, worse = changes.redefined_better, changes.redefined_worse
    lag_behind = is_shift(0, worse) and 3 * worse > better and 15 * changes.worse < changes.better
    return lag_behind or is_shift(better, worse)


def _harm_in_the_code(changes: Changes) -> str | None:
    """The rounding errors of a few outputs can hide a fault that the code itself shows."""
    if changes.departed and changes.compared < FEW_FOR_RARE_FAULTS:
        return f"even in real arithmetic, the new code is off at {changes.departed} output(s)"
    if changes.narrowed and changes.compared < FEW:
        return "the new code computes in a narrower format, and so few outputs cannot clear it"
    return None


def _harm(changes: Changes, elementwise: bool) -> str | None:
    if changes.became_fatal:
        return f"{changes.became_fatal:,} output(s) became undefined or wrongly non-finite"
    if changes.broken > changes.broken_by_luck and not changes.fixed:
        return f"{changes.broken:,} output(s) broke, and none was fixed"
    before, after = changes.steps_before, changes.steps_changed_and_wrong
    unlucky = _cancelling_binades(before, after)
    normal, subnormal, zero_rows = changes.largest_before
    # A few subnormal results say little of the error there, so they may be as far off as normal ones.
    earlier = (
        normal,
        max(normal * (_BY_SIZE if elementwise and _cancels(before) else 1), subnormal),
        zero_rows,
    )
    later = list(changes.largest_changed_and_wrong)
    if elementwise:
        later[0] = max(steps for binade, steps in enumerate(after) if binade not in unlucky)
    units = ["step(s)"] * 3 if elementwise else ["of its row's root mean square"] * 2 + ["in absolute terms"]
    for where, old, new, unit in zip(ERROR_GROUPS, earlier, later, units, strict=True):
        if new > 2 * old >= 0:
            now, was = (f"{error:,.0f}" if elementwise else f"{error:.3g}" for error in (new, old))
            return f"{where}, a changed output is off by {now} {unit}, and the largest error before was {was}"
    return _outlier_by_size(changes, unlucky, elementwise) or _outlier_by_column(changes)


def _outlier_by_size(changes: Changes, unlucky: set[int], elementwise: bool) -> str | None:
    """Results that cancel have huge errors in steps. Toward larger results they count in absolute terms."""
    before, after = changes.steps_before, changes.steps_changed_and_wrong
    steady = elementwise or (changes.compared >= FEW and not _cancels(before))
    factor, from_smaller = _BY_SIZE if steady and not changes.mended else _LOOSE, -1.0
    for binade in range(BINADES):
        from_smaller = max(from_smaller / 2, before[binade])
        old, new = max(from_smaller, *before[binade:]), after[binade]
        if binade not in unlucky and old >= 0 and new > factor * max(old, 1):
            return (
                f"a changed output is {new:,.0f} steps off, and one of its size was at most {old:,.0f} before"
                + ", but for those that the change cures" * bool(changes.cured)
            )
    return None


def _outlier_by_column(changes: Changes) -> str | None:
    """A row's size would hide a fault in a channel that is weak throughout."""
    before, after = changes.columns_before, changes.columns_changed_and_wrong
    if changes.compared >= _LEAST_ROWS * len(before):
        for column, (old, new) in enumerate(zip(before, after, strict=True)):
            if new > (_LOOSE if changes.mended else _BY_COLUMN) * old > 0:
                return f"in column {column:,}, the largest error is {new / old:,.0f} times what it was"
    return None


def _cancels(before: Sequence[float]) -> bool:
    """Whether the errors in steps grow fast toward small results: eightfold within five binades."""
    present = [steps for steps in before if steps >= 0]
    return any(steps >= 8 * max(*present[-1:], *present[n + 5 :], 1) for n, steps in enumerate(present))


def _cancelling_binades(before: Sequence[float], after: Sequence[float]) -> set[int]:
    """The binades of the few smallest results, where new errors are old absolute ones in finer steps."""
    smallest = [binade for binade, steps in enumerate(before) if steps >= 0][:7] if _cancels(before) else []
    return {
        binade
        for binade in smallest
        if after[binade] <= 4 * max(steps * 2.0**above for above, steps in enumerate(before[binade:][:16]))
    }
