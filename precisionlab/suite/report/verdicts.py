"""A verified fix for the terminal, for a review, and as a page."""

from pathlib import Path

from precisionlab.chip.models import PRIMITIVE_MODELS
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.suite.fixes import CaseOutcome, FixOutcome
from precisionlab.suite.report.folder import write_files
from precisionlab.suite.report.summaries import report_line
from precisionlab.views.html import as_page
from precisionlab.views.markdown import as_markdown
from precisionlab.views.view import Marked, Part, Table, View

FIX_FILES = ("verify.json", "verify.md", "index.html")
_SCOPE = "Each verdict covers its own case's inputs, and no others."
_TONES = {
    **dict.fromkeys(("fixed", "improved", "as expected"), "good"),
    **dict.fromkeys(("regressed", "failed", "error"), "bad"),
    "equivalent": "warn",
}


def _overview(fix: FixOutcome) -> Table:
    outputs = (own for case in fix.cases for own in case.outputs.values())
    models = list(dict.fromkeys([*PRIMITIVE_MODELS, *(model for own in outputs for model in own.by_model)]))
    rows = []
    for case in fix.cases:
        verdicts = {name: [case.verdict(name, model) for model in (None, *models)] for name in case.outputs}
        for name, words in (verdicts or {SOLE_OUTPUT: ["-"] * (1 + len(models))}).items():
            marked = (Marked(word, _TONES.get(word, "plain")) for word in (*words, case.status))
            rows.append((case.name, None if name == SOLE_OUTPUT else name, *marked))
    return Table(("case", "output", "verdict", *models, "status"), rows)


def _conclusion(fix: FixOutcome) -> Marked:
    if failed := sum(case.status in ("failed", "error") for case in fix.cases):
        return Marked(f"FAILED: {failed} of {len(fix.cases)} case(s).", "bad")
    if not fix.cases:
        return (
            Marked("Nothing was verified.", "warn")
            if fix.not_verified
            else Marked("No operator has changed.")
        )
    if all(case.expected for case in fix.cases):
        return Marked(f"Every verdict is as expected. {_SCOPE}")
    return Marked(f"No unexpected regression on the given chip. {_SCOPE}")


def _paragraph(text: str) -> str:
    return " ".join(text.split())


def _details(case: CaseOutcome) -> list[View]:
    if case.table is None:
        return [case.outputs.view(plots=True)]
    row = case.table.ran[0]
    if row.verdict == "bit-identical":
        first = View(f"The first row: {row.name}", case.outputs.facts(), notes=case.outputs.shared_caveats())
    else:
        first = View(f"The row that decides: {row.name}", case.outputs.view(plots=True))
    return [case.table.view(), first]


def fix_view(fix: FixOutcome, out: Path | None = None) -> View:
    cases = [
        View(f"Case {case.name}: {case.status}", _paragraph(case.note), *_details(case))
        for case in fix.cases
        if case.outputs
    ]
    left_out = [Marked(f"NOT VERIFIED: {text.splitlines()[0]}", "warn") for text in fix.not_verified]
    reach = [f"{case.name}: {note}" for case in fix.cases if case.table for note in case.table.reach.notes()]
    problems = [
        f"{case.name}: {problem.splitlines()[0]}"
        for case in fix.cases
        for problem in (*case.failures, case.error)
        if problem
    ]
    summary: list[Part | None] = [
        _overview(fix),
        *problems,
        *reach,
        *left_out,
        _conclusion(fix),
        report_line(out),
    ]
    return View(fix.title, _paragraph(fix.description), *cases, summary=summary)


def write_reports(fix: FixOutcome, folder: Path) -> None:
    view = fix_view(fix)
    write_files(folder, FIX_FILES, [fix.document().to_text(), as_markdown(view), as_page(view)])
