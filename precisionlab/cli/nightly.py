"""The commands around a suite and its baseline."""

from pathlib import Path
from typing import Any

import click

from precisionlab.cli import options as shared
from precisionlab.cli.command import Outcome, command, load_lab
from precisionlab.cli.options import PATH

table_options = shared.together(
    click.option("--source", metavar="PATH", help="The operator that a case file is for, or built-in."),
    shared.named_options("An option of that source, such as libraries=../common."),
    shared.reference_option,
    click.option("--chip", help="The chip for a case file's rows."),
    click.option(
        "--most-elements",
        type=int,
        metavar="N",
        help="Source runs no row with a larger tensor.  [default: 2^21]",
    ),
)


def _table_settings(flags: dict[str, Any]) -> dict[str, Any]:
    """As the keys of an [[include]]."""
    given = {**flags, "chip": None, "defaults": flags["chip"] and {"chip": flags["chip"]}}
    return {name: value for name, value in given.items() if value not in (None, {})}


def _as_flags(flags: dict[str, Any]) -> list[str]:
    from precisionlab.suite.toml_text import toml_value

    options = [
        f"--option={name}={value if isinstance(value, str) else toml_value(value)}"
        for name, value in flags["options"].items()
    ]
    others = {name: value for name, value in flags.items() if value is not None and name != "options"}
    return [*options, *(f"--{name.replace('_', '-')}={value}" for name, value in others.items())]


@command("run", "Run a suite, and write its report.")
@click.argument("path", type=PATH, required=False, metavar="[SUITE.toml | TABLE | FOLDER]")
@click.option("--out", type=PATH, default="report", show_default=True, help="The report's folder.")
@click.option("--baseline", type=PATH, help="Compare with this baseline.")
@click.option("--history", type=PATH, help="Add this run to a history folder, and plot its trends.")
@click.option("--label", default="", help="What to call this run in the history, such as a commit.")
@shared.case_option
@table_options
@shared.threads_option
@shared.scheduler_option
def _run(
    path: Path | None,
    out: Path,
    baseline: Path | None,
    history: Path | None,
    label: str,
    patterns: tuple[str, ...],
    threads: int | None,
    scheduler: str | None,
    **flags: Any,
) -> Outcome:
    """Run a suite (by default the standard one), a vendor's case file, or all such files in a folder.

    A case file (TTK's CSV, ATK's JSON) that lies in an operator's folder runs against that Ascend C source.

    Writes index.html, results.json, junit.xml, summary.md and cases.csv. Run again with the same --out,
    an interrupted run goes on from its finished blocks. A suite may name code to run: trust it as a script.
    """
    load_lab()
    from precisionlab.suite.baseline import read_baseline
    from precisionlab.suite.report.folder import RUN_FILES, clear_folder, prepare_folder, write_report
    from precisionlab.suite.report.summaries import review_view
    from precisionlab.suite.review import Review
    from precisionlab.suite.running import runner_for
    from precisionlab.suite.suite_file import read_suite

    clear_folder(out, RUN_FILES, [path, baseline])
    suite = read_suite(path, _table_settings(flags)).select(patterns)
    before = read_baseline(baseline).as_results() if baseline else None
    with runner_for(threads, scheduler, prepare_folder(out)) as runner:
        if history:
            history.mkdir(parents=True, exist_ok=True)
        results = runner.run_suite(suite).model_copy(update={"suite_flags": _as_flags(flags) or None})
        review = Review.of(results, before)
        trends = write_report(out, review, suite.highlights, history, label)
    return Outcome(review_view(review, trends, out), review.to_data(), review.status, review.errors)


@command("compare", "Say what changed between two runs or baselines.")
@click.argument("before", type=PATH)
@click.argument("after", type=PATH)
def _compare(before: Path, after: Path) -> Outcome:
    """Say what changed from BEFORE to AFTER, worst first. Each is a run's folder, results or a baseline."""
    from precisionlab.suite.baseline import read_either
    from precisionlab.suite.report.summaries import review_view
    from precisionlab.suite.review import Review

    old, new = read_either(before), read_either(after)
    review = Review.of(new, old)
    return Outcome(review_view(review, {}), review.to_data(), review.status, review.errors)


@command("accept", "Make a run's results the baseline.")
@click.argument("results", type=PATH)
@click.argument("baseline", type=PATH)
@click.option("--reason", required=True, help="Why these results are right. It is stored with each case.")
@shared.case_option
def _accept(results: Path, baseline: Path, reason: str, patterns: tuple[str, ...]) -> Outcome:
    """Create or update BASELINE from RESULTS (results.json or its folder). Nothing else changes one."""
    from precisionlab.suite.baseline import accept
    from precisionlab.suite.report.commands import accepted_view
    from precisionlab.suite.results import Results, results_path

    run = Results.read(results_path(results))
    changes = accept(run, baseline, reason=reason, patterns=patterns)
    data = {"baseline": baseline, "accepted": {change.name: change.verdict for change in changes}}
    return Outcome(accepted_view(changes, run, baseline), data)


@command("replay", "Rerun one case's worst inputs.")
@click.argument("results", type=PATH)
@click.argument("case")
@click.option(
    "--suite", type=PATH, help="Take the case from this suite. Needed where it names your own code."
)
@table_options
def _replay(results: Path, case: str, suite: Path | None, **flags: Any) -> Outcome:
    """Rerun the worst inputs of CASE in RESULTS (results.json or its folder). Exits with 1 if bits differ."""
    from precisionlab.suite.replay import replay
    from precisionlab.suite.report.commands import replay_data, replay_view
    from precisionlab.suite.results import Results, results_path

    run = Results.read(results_path(results))
    elements = replay(run, case, suite, _table_settings(flags))
    status = int(not all(element.same for element in elements))
    return Outcome(replay_view(elements, run.find(case)), replay_data(elements), status)


@command("history", "Show when each case went red, or one case's runs.")
@click.argument("folder", type=PATH)
@click.argument("case", required=False)
@click.option("--csv", "as_csv", is_flag=True, help="Print the table as CSV.")
def _history(folder: Path, case: str | None, as_csv: bool) -> Outcome:
    """Show when each case in the history FOLDER went red, or every run of one CASE."""
    from precisionlab.suite.history import read_trends
    from precisionlab.suite.report.summaries import history_table
    from precisionlab.views.text import csv_table

    trends = read_trends(folder)
    table = history_table(trends, case)
    shown = (
        csv_table(table.header, table.rows).rstrip("\n")
        if as_csv
        else history_table(trends, case, for_people=True)
    )
    return Outcome(shown, table.records())


@command("init", "Write a starter suite, kernel and nightly workflow.")
@click.argument("folder", type=PATH, default=".")
@shared.named_options("An option of every Ascend C operator, such as libraries=../common.")
def _init(folder: Path, options: dict[str, Any]) -> Outcome:
    """Write a starter suite, a kernel and a nightly GitHub Actions workflow into FOLDER.

    Where FOLDER holds Ascend C operators, the suite runs those, and the workflow also verifies each pull
    request. An operator with no case file is compiled and run, to find inputs for it.
    """
    from precisionlab.suite.scaffold import write_starter

    paths, advice = write_starter(folder, options)
    return Outcome("\n".join([*(f"Wrote {path}" for path in paths), "", *advice]), {"files": paths})
