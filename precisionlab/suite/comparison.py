"""What became of each case between two runs, and why."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from precisionlab.scoring.figures import FIGURES
from precisionlab.suite.results import CaseResult, Figures, OutputFigures, Results, Snapshot
from precisionlab.suite.selection import matching
from precisionlab.tools.verify.verdict import SIGNIFICANCE, sign_test

VERDICTS = (
    "broken",
    "regressed",
    "missing",
    "test changed",
    "changed bits",
    "improved",
    "new",
    "not run",
    "unchanged",
)
"""Worst first."""
RED_VERDICTS = VERDICTS[:5]

# A ULP error is certified to 1e-6, so two runs may differ by twice that with nothing changed.
_ULP_TOLERANCE = 2e-6
# Outputs of these classes have a ULP error. Any other class is worse than every such error.
_MEASURED_CLASSES = ("zero_sign", "flushed", "inexact")
_L2_MARGIN = 1.2
# Where no old output cancels, and so has this many ULPs, the largest ULP error does not jump by luck.
_CANCELLING_ULP, _BEYOND_LUCK = 64, 16
_PLAINLY_WRONG_L2 = 0.01
_CORRECTED = (
    "version 0.1.0 scored some kernels wrongly: those that read their inputs' shapes, those that divide huge "
    "exponentials, and the 910B's fp16 sigmoid. If you changed no code, the new figures are right"
)


class Change(NamedTuple):
    name: str
    verdict: str
    causes: list[str]
    old: Snapshot | None = None
    new: Snapshot | None = None


class _Move(NamedTuple):
    """A figure that differs between two runs."""

    figure: str
    where: str
    old: float
    new: float

    def __str__(self) -> str:
        old, new = (f"{x:,}" if isinstance(x, int) else f"{x:.7g}" for x in (self.old, self.new))
        return f"{self.figure}{self.where} {old} -> {new}"


def compare(before: Results, after: Results) -> list[Change]:
    """A change for every case of either run, worst first. Cases left out of a partial run are not missing."""
    old = {case.name: case.snapshot for case in before.cases if case.snapshot is not None}
    changes = [_change(old.get(case.name), case) for case in after.cases]
    ran = {case.name for case in after.cases}
    expected = {name for pattern in after.selection for name in matching(old.keys() | ran, pattern)}
    for name in (expected if after.selection else old.keys()) - ran:
        changes.append(Change(name, "missing", ["the suite no longer has this case"], old[name]))
    return sorted(changes, key=lambda change: (VERDICTS.index(change.verdict), _harm(change), change.name))


def _change(old: Snapshot | None, case: CaseResult) -> Change:
    new = case.snapshot
    if new is None:
        verdict = "missing" if old is not None and case.status == "not run" else case.status
        return Change(case.name, verdict, case.messages, old)
    if old is None:
        return Change(case.name, "new", [], old, new)
    judged, causes = _judge(old, new)
    if causes and _may_be_corrected(old, new):
        causes.append(_CORRECTED)
    return Change(case.name, judged, causes, old, new)


def _may_be_corrected(old: Snapshot, new: Snapshot) -> bool:
    was, now = ((s.subject, s.chip, s.source_digest, s.test.inputs_digest, s.test.limits) for s in (old, new))
    return was == now and old.lab == "0.1.0" != new.lab


def _judge(old: Snapshot, new: Snapshot) -> tuple[str, list[str]]:
    if causes := list(_test_changes(old, new)):
        return "test changed", causes
    moves = list(_moves(old, new))
    if _same_bits(old, new):
        if not moves:
            return "unchanged", []
        cause = "reference: the same bits now score differently"
        if "undecided" in old.overall.classes and not old.test.hard_sample:
            cause += ", because the lab now scores outputs that it left undecided"
        return "test changed", [cause, *map(str, moves)]
    verdict, causes = _direction(moves), list(_bit_causes(old, new))
    if new.shaped and not _predates_rel_l2(old):
        verdict, moves = _shaped_direction(old, new), [*_l2_moves(old, new), *moves]
    if old.test.exact_digest != new.test.exact_digest:
        # Held against itself, a kernel that computes something else may well score better.
        causes.append("the kernel is its own reference, and now computes another function")
        verdict = "changed bits" if verdict == "improved" else verdict
    worst_first = sorted(moves, key=lambda move: (move.figure != "rel_l2", move.new < move.old))
    return verdict, [*causes, *(map(str, worst_first) if moves else ["every figure is the same"])]


def _same_bits(old: Snapshot, new: Snapshot) -> bool:
    was, now = ({name: output.digest for name, output in side.outputs.items()} for side in (old, new))
    return was == now


def _direction(moves: list[_Move]) -> str:
    """Any figure worse is a regression. The mean only decides where nothing else has moved."""
    roles = {figure.name: figure.nightly for figure in FIGURES}
    decisive = [move for move in moves if roles.get(move.figure) != "breaks ties"]
    mean_rose = any(move.new > move.old for move in moves if move not in decisive)
    if any(move.new > move.old for move in decisive) or (mean_rose and not decisive):
        return "regressed"
    # Fixing a false NaN adds an element to the mean, which may raise it.
    fixed = any(move.figure not in roles for move in decisive)
    return "improved" if decisive and (fixed or not mean_rose) else "changed bits"


def _predates_rel_l2(old: Snapshot) -> bool:
    """An output with no finite error lacks the figure too, in any baseline."""
    outputs = [output.all for output in old.outputs.values()]
    return all(own.rel_l2 is None for own in outputs) and any(_unmeasured(own) < own.count for own in outputs)


def _unmeasured(figures: Figures) -> int:
    return sum(count for name, count in figures.classes.items() if name not in _MEASURED_CLASSES)


def _shaped_direction(old: Snapshot, new: Snapshot) -> str:
    """A largest error is luck where outputs lie near zero, so only the classes and the L2 error count."""
    pairs = [(move.old, move.new) for move in _l2_moves(old, new)]
    rises = [now > was for was, now in pairs if max(was, now) > _L2_MARGIN * min(was, now)]
    for name, output in new.outputs.items():
        was, now = Counter(old.outputs[name].all.classes), Counter(output.all.classes)
        for category in (was | now).keys() - {"inexact"}:
            # A harmless change may take a few tiny outputs to zero, or across it.
            by_luck = (
                category in _MEASURED_CLASSES and sign_test(was[category], now[category]) >= SIGNIFICANCE
            )
            if was[category] != now[category] and not by_luck:
                rises.append(now[category] > was[category])
    if any(rises):
        return "regressed"
    has_outlier = any(_has_new_outlier(old.outputs[name], output) for name, output in new.outputs.items())
    return "improved" if rises and not has_outlier else "changed bits"


def _has_new_outlier(old: OutputFigures, new: OutputFigures) -> bool:
    """A better total may hide a fault in a few outputs, and fewer NaNs may hide wrong numbers."""
    if old.all.rel_l2 is None or new.all.rel_l2 is None:
        return bool((new.all.rel_l2 or 0) > _PLAINLY_WRONG_L2)
    was, now = old.normal_region, new.normal_region
    return bool(
        new.all.max_abs > 2 * old.all.max_abs > 0
        or now.mean_ulp > _BEYOND_LUCK * max(was.mean_ulp, 1)
        or (was.max_ulp < _CANCELLING_ULP and now.max_ulp > _BEYOND_LUCK * max(was.max_ulp, 1))
    )


def _l2_moves(old: Snapshot, new: Snapshot) -> Iterator[_Move]:
    for name, output in new.outputs.items():
        of = f" of {name}" if len(new.outputs) > 1 else ""
        was, now = old.outputs[name].all.rel_l2, output.all.rel_l2
        if was != now and None not in (was, now):
            yield _Move("rel_l2", of, was, now)


def _test_changes(old: Snapshot, new: Snapshot) -> Iterator[str]:
    was, now = old.test, new.test
    if was.inputs_digest != now.inputs_digest:
        yield "inputs: " + (
            f"{was.inputs} -> {now.inputs}" if was.inputs != now.inputs else "their values differ"
        )
    if not (was.own_reference and now.own_reference):
        if was.reference != now.reference:
            yield f"reference: {was.reference} -> {now.reference}"
        elif was.exact_digest != now.exact_digest and was.inputs_digest == now.inputs_digest:
            if was.hard_sample or not now.hard_sample:
                yield f"reference: {now.reference} gives other values"
            elif not _same_bits(old, new):
                yield f"reference: {now.reference} gives other values, or some that were undecided"
    if was.limits != now.limits:
        gained = was.limits and now.limits and now.limits.keys() > was.limits.keys()
        hint = " (a case's limits add to those under [defaults])" if gained else ""
        yield f"limits: {_limits_text(old)} -> {_limits_text(new)}{hint}"
    if _layout(old) != _layout(new) and was.inputs_digest == now.inputs_digest:
        yield f"outputs: {_layout(old)} -> {_layout(new)}"


def _limits_text(snapshot: Snapshot) -> str:
    return ", ".join(f"{key}={value}" for key, value in (snapshot.test.limits or {}).items()) or "none"


def _layout(snapshot: Snapshot) -> str:
    return ", ".join(f"{name} {out.dtype}[{out.all.count}]" for name, out in sorted(snapshot.outputs.items()))


def _bit_causes(old: Snapshot, new: Snapshot) -> list[str]:
    fields = {"subject": "subject", "chip": "chip or model", "lab": "lab version"}
    causes = [
        f"{label}: {getattr(old, field) or 'none'} -> {getattr(new, field) or 'none'}"
        for field, label in fields.items()
        if getattr(old, field) != getattr(new, field)
    ]
    if old.source_digest != new.source_digest:
        causes.append("the subject's file was edited")
    if old.instructions != new.instructions and old.subject == new.subject:
        was, now = (set(filter(None, snapshot.instructions.split(", "))) for snapshot in (old, new))
        for words, steps in (("now runs", now - was), ("no longer runs", was - now)):
            causes += [f"it {words} {', '.join(sorted(steps))}"] if steps else []
    if new.evidence == "none":
        return causes or [f"{new.subject} gave other outputs on the same inputs"]
    return causes or [
        "the settings are the same, so the lab's code or code that the subject uses has changed"
    ]


def _moves(old: Snapshot, new: Snapshot) -> Iterator[_Move]:
    for name, now in new.outputs.items():
        was, of = old.outputs[name], f" of {name}" if len(new.outputs) > 1 else ""
        overall = list(_differences(was.all, now.all))
        yield from (_Move(figure, of, *values) for figure, *values in overall)
        for figure, *values in _differences(was.normal_region, now.normal_region):
            if (figure, *values) not in overall:
                yield _Move(figure, f"{of} (normal region)", *values)


def _differences(old: Figures, new: Figures) -> Iterator[tuple[str, float, float]]:
    # `inexact` is what remains of `misrounded`, and rises when a worse class is fixed.
    names = sorted((old.classes.keys() | new.classes.keys()) - {"inexact"})
    counts = [(name, old.classes.get(name, 0), new.classes.get(name, 0)) for name in names]
    yield from (count for count in counts if count[1] != count[2])
    for figure in FIGURES:
        was, now = getattr(old, figure.name), getattr(new, figure.name)
        if figure.nightly and None not in (was, now):
            slack = _ULP_TOLERANCE if figure.type is float else 0
            if not math.isclose(max(was, figure.floor), max(now, figure.floor), rel_tol=slack, abs_tol=slack):
                yield figure.name, was, now


def _harm(change: Change) -> tuple[float, ...]:
    """A sort key within one verdict: new non-finite or undefined outputs, then the maximum, then the rate."""
    if change.old is None or change.new is None:
        return ()
    old, new = (
        (
            _unmeasured(figures),
            math.log2(1 + figures.max_steps),
            figures.misrounded / max(figures.count, 1),
        )
        for figures in (change.old.overall, change.new.overall)
    )
    return tuple(was - now for was, now in zip(old, new, strict=True))
