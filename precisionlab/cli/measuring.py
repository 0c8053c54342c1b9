"""The commands that measure an op: list, eval, sweep and verify."""

import contextlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from precisionlab.cli import options as shared
from precisionlab.cli.command import Outcome, command, load_lab
from precisionlab.cli.input_flags import input_options, pop_inputs
from precisionlab.cli.options import PATH


@command("list", "Show the ops, and each chip's types, modes, evidence and bounds.")
@click.argument("name", required=False, metavar="[OP]")
@click.option("--chip", help="Only this chip.  [default: both Ascend chips]")
@click.option("--dtype", help="Only this operand type.")
def _list(name: str | None, chip: str | None, dtype: str | None) -> Outcome:
    """Show each chip's instructions with type, mode, evidence and documented bound, then the other ops."""
    from precisionlab.suite.report.listing import listing, listing_view

    found = listing(name, chip, dtype)
    return Outcome(listing_view(found), found)


class _TakesNegatives(click.Command):
    """-1.5e-3 and -inf are operands, and not clusters of short options."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        def is_negative(word: str) -> bool:
            return word[:1] == "-" and (
                word[1:2] in tuple("0123456789.") or word[1:4].lower() in ("inf", "nan")
            )

        return super().parse_args(ctx, [f" {word}" if is_negative(word) else word for word in args])


@command("eval", "Run one op on a few operands: bits, exact value and error.", cls=_TakesNegatives)
@click.argument("subject")
@click.argument("operands", nargs=-1, required=True)
@click.option(
    "--dtype", default="fp32", show_default=True, help="The operands' type, or one each: fp16,fp16,fp32."
)
@shared.kernel_options
@shared.chip_options
@shared.reference_option
def _eval(
    subject: str,
    operands: tuple[str, ...],
    dtype: str,
    reference: str | None,
    **flags: Any,
) -> Outcome:
    """Run SUBJECT on OPERANDS, and show the bits, the exact value and the error.

    An operand is a bit pattern (0x3F800000), a decimal, a hex float (0x1.8p+1), inf or nan, or several of
    them separated by commas.
    """
    load_lab()
    from precisionlab.suite.evaluation import evaluate
    from precisionlab.suite.report.evaluation import evaluation_view
    from precisionlab.suite.sources import Sources

    sources = Sources()
    found = evaluate(
        sources.subject(subject, shared.pop_options(flags), flags.pop("subject_as")),
        operands,
        dtype,
        chip=shared.pop_chip(flags),
        reference=sources.reference(reference, flags.pop("reference_as")),
    )
    return Outcome(evaluation_view(found), found)


@command("sweep", "Measure one op or kernel over many inputs.")
@click.argument("subject")
@click.option("--dtype", help="The operands' type.  [default: fp32, or the files' own]")
@shared.kernel_options
@shared.chip_options
@shared.reference_option
@input_options
@shared.limit_options
@shared.threads_option
@shared.scheduler_option
@click.option("--out", type=PATH, help="Write a report here. Run again, an interrupted sweep then resumes.")
def _sweep(
    subject: str,
    threads: int | None,
    scheduler: str | None,
    out: Path | None,
    **flags: Any,
) -> Outcome:
    """Measure SUBJECT (an op, FILE.py:NAME or MODULE:NAME) against its certified reference."""
    load_lab()
    from precisionlab.core.validation import validated
    from precisionlab.suite.cases import Case
    from precisionlab.suite.report.commands import sweep_data, sweep_view
    from precisionlab.suite.report.folder import RUN_FILES, clear_folder, prepare_folder, write_report
    from precisionlab.suite.results import Results
    from precisionlab.suite.review import Review
    from precisionlab.suite.running import runner_for
    from precisionlab.suite.sources import Sources

    if out:
        clear_folder(out, RUN_FILES, [subject, *shared.named_files(flags)])
    inputs, limits = pop_inputs(flags), shared.pop_limits(flags)
    table = {
        "name": subject,
        "subject": subject,
        "options": shared.pop_options(flags),
        "dtype": None if isinstance(inputs, list) else "fp32",
        "inputs": inputs,
        "limits": limits or None,
    }
    case = validated(Case, table | _given(flags))
    with runner_for(threads, scheduler, out and prepare_folder(out)) as runner:
        result = runner.run_case(case, Sources())
        review = Review.of(Results(title=f"Sweep of {subject}", cases=[result]))
        if out:
            write_report(out, review)
    return Outcome(sweep_view(result, out), sweep_data(result), review.status)


_SIDES = ("before", "after")
_SIDE_OPTION: dict[str, Any] = {"multiple": True, "metavar": "NAME=VALUE", "callback": shared.settings_of}


@command("verify", "Say what a change fixes, breaks and leaves.")
@click.argument("targets", nargs=-1, required=True, metavar="FIX.toml | SUBJECT | BEFORE AFTER")
@click.option(
    "--case", "only", multiple=True, metavar="NAME", help="Only this case, or these rows of a table."
)
@click.option("--before", **_SIDE_OPTION, help="An option of the side before the change.")
@click.option("--after", **_SIDE_OPTION, help="An option of the side after it.")
@click.option(
    "--table", metavar="FILE", help="Take Ascend C source's inputs from this case file, or folder of them."
)
@click.option(
    "--most-elements", type=int, metavar="N", help="Run no row with a larger tensor.  [default: 2^21]"
)
@click.option(
    "--since", metavar="REV", help="Given a suite: verify each operator that changed since this commit."
)
@click.option("--expect", metavar="VERDICT", help="Exit with 1 on any other verdict.")
@click.option("--tolerance", type=int, metavar="STEPS", help="Steps that still count as right.  [default: 0]")
@click.option("--dtype", help="The operands' type.  [default: fp32, or the files' own]")
@shared.kernel_options
@shared.chip_options
@shared.reference_option
@input_options
@shared.threads_option
@shared.scheduler_option
@click.option("--out", type=PATH, help="Write index.html, verify.md and verify.json here.")
@click.option("--markdown", is_flag=True, help="Print Markdown, for a review.")
def _verify(
    targets: tuple[str, ...],
    only: tuple[str, ...],
    since: str | None,
    threads: int | None,
    scheduler: str | None,
    out: Path | None,
    markdown: bool,
    **flags: Any,
) -> Outcome:
    """Say what a change fixes, breaks and leaves.

    Give a fix file; or one subject (an op, FILE.py:NAME, MODULE:NAME or ascendc:PATH) with --before and
    --after; or two subjects. With no option about inputs, the edge cases run as well as the random bits.

    \b
      precisionlab verify div --after algo=PRECISION_0ULP_FTZ_FALSE
      precisionlab verify kernels.py:old kernels.py:new --reference sigmoid
      precisionlab verify ascendc:my_ops/my_norm --before rev=HEAD~1 --input x.npy
      precisionlab verify ascendc:my_ops/my_norm --before rev=HEAD~1 --table my_ops/my_norm
      precisionlab verify suite.toml --since main
    """
    from precisionlab.core.validation import validated
    from precisionlab.run.cluster import connect
    from precisionlab.suite.fixes import FixFile, run_fix
    from precisionlab.suite.report.folder import clear_folder, prepare_folder
    from precisionlab.suite.report.verdicts import FIX_FILES, fix_view, write_reports
    from precisionlab.views.markdown import as_markdown

    if out:
        clear_folder(out, FIX_FILES, [*targets, *shared.named_files(flags)])
    if markdown and click.get_current_context().params["as_json"]:
        raise click.UsageError("give --markdown or --json, not both; --out writes both")
    if since is not None:
        run, title = _since(targets, since, only, flags), ""
    elif any(map(_is_fix_file, targets)):
        if len(targets) > 1 or _given(flags):
            raise click.UsageError("give one fix file, and no options about its cases: it holds them itself")
        path = Path(targets[0])
        run, title = partial(run_fix, FixFile.read(path), path.parent, only=only), path.name
    else:
        case = _case(targets, flags)
        if "table" in case:
            case["rows"], only = only, ()
        run, title = (
            partial(run_fix, validated(FixFile, {"case": case}), Path(), only=only),
            "Before and after",
        )
    if out:
        prepare_folder(out)
    with contextlib.nullcontext() if scheduler is None else connect(scheduler) as client:
        outcome = run(threads=threads, client=client)
    outcome = outcome._replace(title=outcome.title or title)
    if out:
        write_reports(outcome, out)
    errors = [f"{case.name}: {case.error}" for case in outcome.cases if case.error is not None]
    shown = as_markdown(fix_view(outcome)) if markdown else fix_view(outcome, out)
    return Outcome(shown, outcome.document().to_data(), outcome.exit_status, errors)


def _since(
    targets: tuple[str, ...], since: str, only: tuple[str, ...], flags: dict[str, Any]
) -> Callable[..., Any]:
    from precisionlab.suite.changed_operators import verify_changed

    tolerance = flags.pop("tolerance")
    if len(targets) > 1 or _given(flags):
        raise click.UsageError(
            "with --since, give one suite, and no options about its cases: it holds them itself"
        )
    return partial(verify_changed, Path(targets[0]), since, only, tolerance=tolerance)


def _is_fix_file(target: str) -> bool:
    return target.lower().endswith(".toml") or (":" not in target and bool({"/", "."} & set(target)))


def _given(flags: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value for name, value in flags.items() if value not in (None, (), {}) and value is not False
    }


def _case(subjects: tuple[str, ...], flags: dict[str, Any]) -> dict[str, Any]:
    """The flags as a fix file's [[case]] table."""
    sides = {side: flags.pop(side) for side in _SIDES}
    if len(subjects) > 2 or (len(subjects) == 1 and not any(sides.values())):
        raise click.UsageError("give two subjects, or one with --before or --after NAME=VALUE")
    named = _given(flags).keys()
    inputs: Any = pop_inputs(flags)
    dtype = None if isinstance(inputs, list) else "fp32"
    if flags["table"] is not None:
        if not named <= flags.keys():
            raise click.UsageError("give either --table or other inputs, not both")
        inputs = dtype = None
    elif named <= flags.keys():
        inputs = [{"kind": "edges"}, inputs]
    options = shared.pop_options(flags)
    case = {"name": " to ".join(subjects), "options": options, "dtype": dtype, "inputs": inputs}
    for side, subject in zip(_SIDES, (subjects[0], subjects[-1]), strict=True):
        case[side] = {"subject": subject, "options": sides[side]}
    return case | _given(flags)
