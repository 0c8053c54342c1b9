"""What `accept`, `sweep`, `replay` and `check` show."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from precisionlab.scoring.display import figures_table, with_values
from precisionlab.scoring.figures import values_of
from precisionlab.scoring.statistics import Element, elements_table
from precisionlab.suite.comparison import Change
from precisionlab.suite.report.summaries import report_line
from precisionlab.suite.results import CaseResult, Results
from precisionlab.views.view import Marked, Plot, Table, View

if TYPE_CHECKING:
    from precisionlab.device.checking import Checked
    from precisionlab.suite.replay import Replayed

_MOST_LISTED = 50
_WORST_SHOWN = 5


def accepted_view(changes: Sequence[Change], results: Results, path: Path) -> View:
    lines = [f"{change.verdict if change.new else 'removed'}: {change.name}" for change in changes]
    failed = ", ".join([case.name for case in results.cases if case.status == "failed"][:_MOST_LISTED])
    done = f"Accepted {len(changes):,} change{'s' * (len(changes) != 1)} into {path}."
    return View(
        "", *lines[:_MOST_LISTED], done, failed and f"These stay red until they meet their limits: {failed}"
    )


def spread_table(case: CaseResult, output: str) -> Table:
    title, shaped = "A sample's normal region, under each model", not case.results[output].setup.elementwise
    return figures_table("model", case.spread.get(output, {}), title, shaped=shaped)


def sweep_view(case: CaseResult, out: Path | None) -> View:
    parts = [p for name, r in case.results.items() for p in (r.view(_WORST_SHOWN), spread_table(case, name))]
    failures = [Marked(f"FAILED: {message}", "bad") for message in case.messages]
    return View("", *parts, summary=[*failures, report_line(out)])


def sweep_data(case: CaseResult) -> dict[str, Any]:
    """A sole output's figures are at the top level as well."""
    outputs = {
        name: {
            **values_of(result, "undecided", "classes", "digest", "evidence", "certified", "caveats"),
            "reference": result.setup.reference_text,
            "normal": values_of(result.normal, "undecided", "classes"),
            "spread": {model: values_of(own, "classes") for model, own in case.spread.get(name, {}).items()},
            "worst": [_element(element) for elements in case.worst(name).values() for element in elements],
        }
        for name, result in case.results.items()
    }
    sole = next(iter(outputs.values())) if len(outputs) == 1 else {}
    return {"case": case.case, "violations": case.messages, **sole, "outputs": outputs}


def _element(element: Element) -> dict[str, Any]:
    return dict(zip(("index", "operands", "got", "want", "ulp", "steps", "class"), element, strict=True))


def replay_view(elements: Sequence["Replayed"], case: CaseResult) -> View:
    if not elements:
        return View("", "The run recorded no error in this case, so there is nothing to replay.")
    tables = []
    for output in dict.fromkeys(element.output for element in elements):
        own = [element for element in elements if element.output == output]
        then = with_values(elements_table([element.then for element in own]), case.results[output].setup)
        now = ["same" if e.same else f"{e.now.got} ({e.now.category})" if e.now else "gone" for e in own]
        rows = [(*row, cell) for row, cell in zip(then.rows, now, strict=True)]
        tables.append(Table([*then.header, "now"], rows, output))
    same = sum(element.same for element in elements)
    return View("", *tables, f"{same} of {len(elements)} elements have the same bits as in the run.")


def replay_data(elements: Sequence["Replayed"]) -> dict[str, Any]:
    rows = [
        {"output": e.output, "same": e.same, "recorded": _element(e.then), "now": e.now and _element(e.now)}
        for e in elements
    ]
    return {"same": all(element.same for element in elements), "elements": rows}


def check_view(checked: "Checked", most: int) -> View:
    """The explanation, with what was read and its plots."""

    def draw(figure: Any) -> None:
        where, errors = figure.subplots(1, 2)
        checked.explanation.plot(ax=where)
        checked.explanation.device.plot(ax=errors)

    view = checked.explanation.view(most)
    plot = Plot("Where the mismatches lie, and the device's ULP errors", (11.5, 3.6), draw)
    warnings = [Marked(f"Warning: {warning}", "warn") for warning in checked.warnings]
    return View(f"Check of {view.title}", *checked.files, *warnings, plot, *view.parts, summary=view.summary)
