"""`pl.explain`: who is wrong, the device or the golden, and why."""

import functools
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError, choose
from precisionlab.core.interrupts import interruptible
from precisionlab.formats.arrays import as_array
from precisionlab.formats.format import Array, FormatLike
from precisionlab.program.kernel import outputs_by_name
from precisionlab.run.layouts import Stream
from precisionlab.run.loop import reduce_job
from precisionlab.run.runner import thread_count
from precisionlab.run.subjects import Recorded
from precisionlab.run.summaries import Partial
from precisionlab.scoring.limits import Limits
from precisionlab.tools.explain.adoption import Specimen
from precisionlab.tools.explain.causes import AGREES, CAUSES, Judge
from precisionlab.tools.explain.classify import Audit, Classified
from precisionlab.tools.explain.dump_alignment import Alignment, as_kernel
from precisionlab.tools.explain.findings import Evidence
from precisionlab.tools.explain.part import Dumps
from precisionlab.tools.explain.printed import Printed, settled
from precisionlab.tools.explain.ranking import rank, specimens_of
from precisionlab.tools.explain.result import Explanation
from precisionlab.tools.explain.scenario import Scenario
from precisionlab.tools.explain.survey import Survey
from precisionlab.tools.standards.rules import named_standards, usual_standards, verdict

# Each thread holds a few tens of megabytes, and more of them would only wait for one another.
_MOST_THREADS = 8
_LABELS_KEPT_UP_TO = 1 << 24


@interruptible
def explain(
    outputs: Any,
    subject: Any,
    *,
    inputs: Any,
    golden: Any = None,
    chip: Any = None,
    reference: Any = None,
    dtype: FormatLike = None,
    standards: str | Iterable[str] = (),
    limits: Mapping[str, Any] | Limits | None = None,
    peer: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Any:
    """Score a device's outputs and their golden against the exact values, and find each mismatch's cause.

    outputs: an array, for an Explanation. For a kernel with several outputs, a tuple of all or a dict of
        some, for a dict of Explanations. `golden` and `peer` take the same form.
    subject: the Kernel, or the catalogue name, that the device ran.
    golden: may be of a wider type than the output.
    standards: the vendor's standards that must hold for `passed`. The usual ones are shown in any case.
    limits: that must hold too, such as {"max_ulp": 1}.
    peer: another device's outputs, for the standards that need them. By default, the correctly rounded ones.
    """
    alignment = Alignment(as_kernel(subject), inputs, dtype, chip, reference)
    return explain_in(
        alignment,
        outputs,
        golden,
        peer,
        standards=standards,
        limits=limits,
        threads=threads,
        progress=progress,
    )


def explain_in(alignment: Alignment, outputs: Any, golden: Any, peer: Any, **options: Any) -> Any:
    """`explain`, for a caller that needed the alignment to know what to load."""
    devices = _by_name(alignment, outputs, "output", list(alignment.formats))
    goldens, peers = (
        {} if arrays is None else _by_name(alignment, arrays, role, list(devices))
        for role, arrays in (("golden", golden), ("peer's output", peer))
    )
    found = {
        name: _explain_one(alignment, name, Dumps(device, goldens.get(name), peers.get(name)), **options)
        for name, device in devices.items()
    }
    return found if len(alignment.formats) > 1 else found.popitem()[1]


def _by_name(alignment: Alignment, arrays: Any, role: str, names: list[str]) -> dict[str, Array]:
    given = outputs_by_name(arrays, f"the {role}")
    if isinstance(arrays, dict):
        named = {choose("output", name, alignment.formats): array for name, array in given.items()}
    elif len(given) == len(names):
        named = dict(zip(names, given.values(), strict=True))
    else:
        raise LabError(
            f"{alignment.kernel.name} has the output(s) {', '.join(names)}. Give the {role} as one array for "
            f"each, or as a dict such as {{{names[0]!r}: array}}"
        )
    return {
        n: alignment.fitted(n, as_array(array), role, wider=role == "golden") for n, array in named.items()
    }


def _explain_one(
    alignment: Alignment,
    name: str,
    dumps: Dumps,
    *,
    standards: str | Iterable[str],
    limits: Mapping[str, Any] | Limits | None,
    threads: int | None,
    progress: bool | None,
    printed: Printed | None = None,
) -> Explanation:
    format, size = alignment.formats[name], dumps.device.size
    bounds = _as_limits(limits)
    required = named_standards(
        [*([standards] if isinstance(standards, str) else standards), *(bounds.standards if bounds else ())],
        format,
    )
    shown = list(dict.fromkeys([*usual_standards(format), *required]))
    count = min(thread_count(None), _MOST_THREADS) if threads is None else thread_count(threads)
    shaped = not isinstance(alignment.layout, Stream)

    def judged(dumps: Dumps) -> tuple[Dumps, list[Specimen], Judge]:
        specimens = specimens_of(alignment, name, dumps)
        return dumps, specimens, Judge(alignment.hypotheses, name, specimens, shaped=shaped)

    open_outputs = None
    if printed is not None:
        # What the numbers are taken to be depends on how the device runs, which they show only roughly.
        scenario = judged(settled(alignment, name, dumps, printed, Scenario(alignment.chip))[0])[2].adopted
        dumps, open_outputs = settled(alignment, name, dumps, printed, scenario)
    dumps, specimens, judge = judged(dumps)
    models = rank(alignment.hypotheses, judge, specimens)
    del specimens

    def audit(standards: list[str], labelled: bool) -> tuple[Classified, Any]:
        labels = np.full(size, AGREES, np.uint8) if labelled else None
        new_audit = functools.partial(
            Audit, alignment, name, dumps, judge, Survey(alignment, name, judge), standards, labels
        )
        sides = alignment.sides(name, dumps)
        return reduce_job(alignment.job, new_audit, sides, threads=count, progress=progress), labels

    classified, kept = audit(shown, size <= _LABELS_KEPT_UP_TO)
    results = {
        role: alignment.job.results(
            Partial({name: summary}, {name: format.name}, frozenset(["none"])), Recorded({}, role)
        )[name]
        for role, summary in classified.summaries.items()
    }
    causes = +Counter(dict(zip(CAUSES, classified.bins.sum(axis=1).tolist(), strict=True)))
    verdicts = [verdict(standard, classified.figures, format) for standard in shown]
    evidence = Evidence(
        alignment, name, judge, classified, causes, results["device"], results.get("golden"), models, verdicts
    )
    # A large dump's masks take a second pass, made only if they are asked for.
    labels = functools.cache(lambda: audit([], True)[1] if kept is None else kept)
    return Explanation(evidence, dumps, labels, required, bounds, open_outputs=open_outputs)


def _as_limits(limits: Mapping[str, Any] | Limits | None) -> Limits | None:
    if limits is None or isinstance(limits, Limits):
        return limits
    return Limits(**limits)
