"""A run's cases in brief: for the terminal, Markdown and CSV."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from precisionlab.scoring.figures import FIGURES, shown
from precisionlab.suite.failures import nearest
from precisionlab.suite.history import Trend
from precisionlab.suite.results import CaseResult, Results
from precisionlab.suite.review import CaseStatus, Review, shown_label
from precisionlab.suite.sources import is_ascendc
from precisionlab.views.text import csv_table, number
from precisionlab.views.view import Marked, Part, Table, View

_STAND_IN = "A modelled case shows a stand-in's figures; the real chip's distribution is unknown."
_FEW_CASES = 40
_MOST_REFERENCES = 8


def explanations(case: CaseStatus, trends: Mapping[str, Trend]) -> list[str]:
    since = trends[case.name].red_since if case.name in trends else None
    return [*case.causes, *case.warnings, *([f"red since {since}"] if since else [])]


def verdict_of(case: CaseStatus) -> Marked:
    return Marked(
        case.shown_label, "bad" if case.is_red else "good" if case.verdict == "improved" else "plain"
    )


def review_view(review: Review, trends: Mapping[str, Trend], out: Path | None = None, most: int = 50) -> View:
    """What changed or failed; with no baseline and few cases, all of them. `out` holds the report."""
    everything = not review.has_baseline and len(review.cases) <= _FEW_CASES
    cases = [case for case in review.cases if everything or case.is_news]
    if not everything and not review.has_baseline:
        cases += [case for case in review.cases if case.warnings and not case.is_news]
    ran = [case.new for case in cases if case.new]
    figures = shown((own.overall for own in ran), shaped=all(own.shaped for own in ran))
    figures = [figure for figure in figures if not figure.detail]
    rows = [
        (
            case.name,
            verdict_of(case),
            case.new and case.new.evidence,
            *(_moved(case, f.name) for f in figures),
        )
        for case in cases
    ]
    header = ("case", "verdict", "evidence", *(figure.label for figure in figures))
    table = Table(header, rows, most=most, reasons=[explanations(case, trends) for case in cases])
    summary: list[Part] = [Marked(review.headline, "bad" if review.status else "good"), report_line(out)]
    if out and (worst := next((case.result for case in cases if case.is_red and case.new), None)):
        summary.append(f"Replay: {replay_command(review.results, worst, out)}")
    has_stand_in = any(case.new.evidence == "modelled" for case in cases[:most] if case.new)
    notes = *_source_notes(review), _trust_note(review.results), _STAND_IN * has_stand_in
    return View(review.results.title, table, *notes, summary=summary)


def _trust_note(results: Results) -> str:
    count = sum(not all(own["setup"]["certified"] for own in case.details.values()) for case in results.cases)
    return f"{count:,} case(s) are not certified: their reference is taken on trust." if count else ""


def _source_notes(review: Review) -> Iterator[str]:
    """For Ascend C source, where the lab may have chosen the reference, and a row may give no limit."""
    cases = (case for case in review.results.cases if is_ascendc((case.case or {}).get("subject")))
    tests = [case.snapshot.test for case in cases if case.snapshot]
    counts = Counter(
        "the source itself, run exactly" if own.own_reference else own.reference for own in tests
    )
    if listed := "; ".join(f"{name} ({count:,})" for name, count in counts.most_common(_MOST_REFERENCES)):
        yield f"Ascend C source is held against: {listed}{'; ...' * (len(counts) > _MOST_REFERENCES)}."
    if not review.has_baseline and (free := sum(own.limits is None for own in tests)):
        yield f"No limit is set for {free:,} of those case(s), so they stay green whatever their errors."


def _moved(case: CaseStatus, figure: str) -> Any:
    """The figure, or its old and new values where they differ."""
    values = [getattr(snapshot.overall, figure) for snapshot in (case.old, case.new) if snapshot and case.new]
    texts = dict.fromkeys(number(value) for value in values if value is not None)
    return " -> ".join(texts) if len(texts) > 1 else values[-1] if values else None


def report_line(out: Path | None) -> str:
    return f"Report: {out / 'index.html'}" if out else ""


def replay_command(results: Results, case: CaseResult, out: Path) -> str:
    names_code = any(":" in str((case.case or {}).get(key)) for key in ("subject", "reference"))
    suite = ["--suite", results.suite, *(results.suite_flags or ())] if names_code and results.suite else []
    names = ["--"] * case.name.startswith("-") + [case.name]
    return shlex.join(["precisionlab", "replay", str(out), *suite, *names])


def cases_csv(review: Review) -> str:
    columns = [(prefix, figure) for prefix in ("", "normal_") for figure in FIGURES]
    columns.sort(key=lambda column: column[1].optional)  # a new figure must not move the older columns
    header = ("case", "verdict", "causes", "baseline_reason", "evidence", "output", "dtype", "digest")
    rows: list[Sequence[Any]] = []
    for case in review.cases:
        start = (case.name, case.label, "; ".join(case.causes), case.reason)
        if case.new is None:
            rows.append((*start, *[None] * (4 + len(columns))))
            continue
        for name, output in case.new.outputs.items():
            values = [
                getattr(output.normal_region if prefix else output.all, f.name) for prefix, f in columns
            ]
            rows.append((*start, case.new.evidence, name, output.dtype, f"0x{output.digest}", *values))
    return csv_table((*header, *(prefix + figure.name for prefix, figure in columns)), rows)


def history_table(trends: Mapping[str, Trend], case: str | None, *, for_people: bool = False) -> Table:
    """The verdicts are as they are stored, unless it is `for_people`."""

    def verdict(mark: Any) -> str:
        return shown_label(mark.verdict, for_people and bool(mark.no_limit))

    if case is None:
        order = sorted(trends.items(), key=lambda item: (item[1].red_since is None, item[0]))
        cases = [(name, len(t), verdict(t[-1].mark), t.red_since, t.first_red) for name, t in order]
        return Table(("case", "runs", "latest", "red_since", "first_red"), cases)
    if case not in trends:
        raise nearest("case", case, trends)
    had = shown(point.mark for point in trends[case])
    names = [figure.name for figure in FIGURES if not figure.optional or figure in had]
    runs = [(run, verdict(mark), *(getattr(mark, name) for name in names)) for run, mark in trends[case]]
    return Table(("run", "verdict", *names), runs)
