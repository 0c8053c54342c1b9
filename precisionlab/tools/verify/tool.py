"""`pl.verify`: run two sides on the same inputs, under every model, against one reference."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

from precisionlab.core.errors import LabError
from precisionlab.core.interrupts import interruptible
from precisionlab.formats.format import FormatLike
from precisionlab.run import subjects
from precisionlab.run.layouts import Stream
from precisionlab.run.loop import reduce_job
from precisionlab.run.scored import ScoredBlock
from precisionlab.run.summaries import Partial, Summaries
from precisionlab.run.tasks import merged_by_key
from precisionlab.scoring.result import is_mask
from precisionlab.tools.sweep import sole_or_all
from precisionlab.tools.verify.changes import Findings, find_changes
from precisionlab.tools.verify.luck import TwoKernels
from precisionlab.tools.verify.models import Model, models_of, sides_under
from precisionlab.tools.verify.notes import (
    describe_inputs,
    division_notes,
    side_notes,
)
from precisionlab.tools.verify.reach import Reach
from precisionlab.tools.verify.result import Verification, Verifications
from precisionlab.tools.verify.sides import comparison_job
from precisionlab.tools.verify.yardstick import Yardstick


@interruptible
def verify(
    before: Any,
    after: Any,
    *,
    inputs: Any,
    dtype: FormatLike = None,
    chip: Any = None,
    reference: Any = None,
    tolerance: int = 0,
    threads: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Any:
    """Say what a change fixes, breaks and leaves: a Verification, or for an operator a dict of them.

    before, after: Kernels, catalogue names, or callables from arrays to arrays.
    reference: by default that of a side which is built in or declares one, `after` first. Failing
        that it is `before`, run exactly, so that a broken change cannot be its own judge. Where
        `before` faults, or leaves more outputs unwritten, it is `after`.
    tolerance: how many steps from the correctly rounded value still count as right.
    The other arguments are those of `sweep`.
    """
    if isinstance(tolerance, bool) or not isinstance(tolerance, Integral) or not 0 <= tolerance <= 2**32:
        raise LabError(f"tolerance is {tolerance!r}; give a whole number of steps, from 0 to 2^32")
    sides = subjects.as_subject(before), subjects.as_subject(after)
    job, notes = comparison_job(*sides, reference, inputs=inputs, dtype=dtype, chip=chip)
    named = models_of(job)
    models = list(dict.fromkeys([Model(job.chip), *named.values()]))
    pairs = zip(*(sides_under(job, subject, models) for subject in job.subjects), strict=True)
    runs = [side for pair in pairs for side in pair]

    def compare(kernels: TwoKernels | None) -> _Outcome:
        comparer = partial(_Comparer, int(tolerance), subjects.label_of(job.reference), kernels)
        return reduce_job(job, comparer, runs, threads=threads, progress=progress, client=client)

    total = compare(None)
    changed = [own.changes for own in total.findings.values() if own.changes.changed]
    kernels, elementwise = TwoKernels.of(job) if changed else None, isinstance(job.layout, Stream)
    if kernels and any(kernels.may_overrule(own, tolerance, elementwise=elementwise) for own in changed):
        total = compare(kernels)
    old, new = job.results(total.before, job.subjects[0]), job.results(total.after, job.subjects[1])
    notes = [*side_notes(*sides), *notes]
    scope, reach = describe_inputs(job), Reach.of(job)
    verifications = Verifications()
    for name in new:
        findings = total.findings[name, 0]
        if not findings.changes.compared:
            continue
        verifications[name] = Verification(
            old[name],
            new[name],
            findings,
            {key: total.findings[name, models.index(model)].changes for key, model in named.items()},
            tolerance=int(tolerance),
            inputs=scope,
            notes=[*notes, *division_notes(job, findings.witnesses)],
            reach=reach,
        )
    if not verifications:
        raise LabError("there is no output to compare: the inputs are empty")
    if all(result.classes["undefined"] == result.count for result in (*old.values(), *new.values())):
        raise LabError("there is no output to compare: neither side wrote any")
    return sole_or_all(verifications)


@dataclass(frozen=True)
class _Outcome:
    before: Partial
    after: Partial
    findings: Mapping[tuple[str, int], Findings]
    """By output and by the place of the model."""

    def merged(self, other: "_Outcome") -> "_Outcome":
        findings = merged_by_key(self.findings, other.findings)
        return _Outcome(self.before.merged(other.before), self.after.merged(other.after), findings)


class _Comparer:
    """The reducer. Its sides are `before` and `after` under each model in turn."""

    def __init__(self, tolerance: int, reference: str, kernels: TwoKernels | None) -> None:
        self._reference, self._kernels = reference, kernels
        self._tolerance, self._summaries = tolerance, (Summaries(0), Summaries(1))
        self._findings: dict[tuple[str, int], Findings] = {}

    def add(self, scored: ScoredBlock) -> None:
        for summaries in self._summaries:
            summaries.note_run(scored)
        for name, output in zip(scored.exact, scored, strict=True):
            before, after = (side.format for side in output.sides[:2])
            if before is not after:
                raise LabError(
                    f"{output.name} is {before} before and {after} after; steps compare only "
                    "within one format, so cast both sides to the same"
                )
            for summaries in self._summaries:
                summaries.count(output)
            tolerance = 0 if is_mask(after.name, self._reference) else self._tolerance
            yardstick, found = Yardstick(output), dict[tuple[int, ...], Findings]()
            luck = None
            if self._kernels and after.is_float:
                luck = self._kernels.luck(scored, name, yardstick, tolerance)
            for place in range(len(scored.sides) // 2):
                pair = tuple(map(id, scored.sides[2 * place : 2 * place + 2]))
                if pair not in found:
                    found[pair] = find_changes(output, 2 * place, yardstick, tolerance, luck)
                self._findings = merged_by_key(self._findings, {(output.name, place): found[pair]})

    def outcome(self) -> _Outcome:
        return _Outcome(self._summaries[0].outcome(), self._summaries[1].outcome(), self._findings)
