import re
from pathlib import Path
from typing import Any

import click

from precisionlab.cli.options import (
    PATH,
    chip_options,
    finish,
    json_option,
    kernel_options,
    reference_option,
    scheduler_option,
    threads_option,
    with_algo,
)

_GENERATOR = ("kind", "count", "seed", "lo", "hi", "mean", "std")
_LIMITS = ("max_ulp", "max_steps", "region", "allow")
_DEFAULT_COUNT = 1_000_000


def _number(text: str) -> float:
    """A decimal such as 1e8, a hex float, or a power such as 2^-126."""
    try:
        if power := re.fullmatch(r"(-?)(2|10)(?:\^|\*\*)(-?\d{1,3})", text.strip()):
            return (-1 if power[1] else 1) * float(int(power[2]) ** int(power[3]))
        return float.fromhex(text) if re.match(r"[+-]?0x.*p", text.lower()) else float(text)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a number such as 1000000, 1e6, 2^20 or 0x1p-3") from None


@click.command("sweep")
@click.argument("subject")
@click.option("--dtype", help="The operands' type.  [default: fp32, or the files' own]")
@kernel_options
@chip_options
@reference_option
@click.option(
    "--inputs",
    "kind",
    metavar="KIND",
    help="random_bits, exhaustive, uniform, log_uniform, normal or edges.  "
    "[default: random_bits, or uniform with a range]",
)
@click.option("--count", type=_number, metavar="N", help="How many random inputs.  [default: 1e6]")
@click.option("--seed", type=int)
@click.option("--lo", type=_number, metavar="X", help="The range is lo <= x < hi.")
@click.option("--hi", type=_number, metavar="X")
@click.option("--mean", type=_number, metavar="X", help="Of normal inputs.")
@click.option("--std", type=_number, metavar="X")
@click.option("--input", "files", multiple=True, metavar="FILE", help="An operand, in place of a generator.")
@click.option("--max-ulp", type=float, help="Exit with 1 above this error.")
@click.option("--max-steps", type=int, help="Exit with 1 above this many steps.")
@click.option("--region", help="What the limits apply to: all or normal.  [default: all]")
@click.option("--allow", multiple=True, metavar="CLASS", help="A class that need not fail the limits.")
@threads_option
@scheduler_option
@click.option("--out", type=PATH, help="Write a report here. Run again, an interrupted sweep then resumes.")
@json_option
def command(
    subject: str,
    algo: str | None,
    options: dict[str, Any],
    files: tuple[str, ...],
    threads: int | None,
    scheduler: str | None,
    out: Path | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Hold SUBJECT (an op, FILE.py:NAME or MODULE:NAME) against its certified reference."""
    from precisionlab.report.folder import prepare_folder, write_report
    from precisionlab.report.terminal import sweep_data, sweep_text
    from precisionlab.suite.cases import Case
    from precisionlab.suite.results import Results
    from precisionlab.suite.review import Review
    from precisionlab.suite.running import runner_for
    from precisionlab.suite.sources import Sources
    from precisionlab.suite.tables import validated

    given = {name: value for name, value in flags.items() if value not in (None, ())}
    generator, limits = (
        {key: given.pop(key) for key in keys if key in given} for keys in (_GENERATOR, _LIMITS)
    )
    table = {
        "name": subject,
        "subject": subject,
        "options": with_algo(options, algo),
        "dtype": None if files else "fp32",
        "inputs": _inputs(generator, files),
        "limits": limits or None,
    }
    case = validated(Case, table | given)
    with runner_for(threads, scheduler, out and prepare_folder(out)) as runner:
        result = runner.run_case(case, Sources())
        review = Review.of(Results(title=f"Sweep of {subject}", cases=[result]))
        if out:
            write_report(out, review)
    finish(sweep_text(result, out), sweep_data(result), as_json=as_json, status=review.status)


def _inputs(generator: dict[str, Any], files: tuple[str, ...]) -> Any:
    if files and generator:
        raise click.UsageError("give either --input files or a generator's options, not both")
    if files:
        return [{"file": file} for file in files]
    kind = generator.get("kind", "uniform" if generator.keys() & {"lo", "hi"} else "random_bits")
    count = {} if kind.lower() in ("exhaustive", "edges") else {"count": _DEFAULT_COUNT}
    return {**count, **generator, "kind": kind.replace("-", "_")}
