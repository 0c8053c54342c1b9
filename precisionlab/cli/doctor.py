"""The command for Ascend C source: doctor."""

import textwrap
from pathlib import Path
from typing import Any

import click

from precisionlab.cli.command import Outcome, command
from precisionlab.cli.options import named_options
from precisionlab.views.text import printable


@command("doctor", "Check the C++ compiler, and say what an Ascend C operator needs.")
@click.argument("path", required=False)
@click.option("--chip", default="ascend950", help="ascend950 or ascend910b.  [default: ascend950]")
@named_options("An option of the operator, such as libraries=../common or rev=HEAD~1.")
def _doctor(path: str | None, chip: str, options: dict[str, Any]) -> Outcome:
    """Check the C++ compiler, and say what an Ascend C operator needs.

    PATH is the operator's folder, or a kernel's file. It is built, searched for API names that the lab
    lacks, and run once. The exit status is 1 when a check fails.
    """
    from precisionlab.chip.chip import Chip
    from precisionlab.suite.examination import examine

    source = None if path is None else Path(path.removeprefix("ascendc:")).expanduser()
    checks = examine(source, Chip(chip), options)
    lines = []
    for check in checks:
        detail = textwrap.indent("\n".join(map(printable, check.detail.splitlines())), " " * 21).lstrip()
        word = "FAILED" if not check.passed else "ok" if check.done else "skipped"
        lines.append(f"{word:8}{check.name:13}{detail}")
    passed = all(check.passed for check in checks)
    data = {"passed": passed, "checks": [check._asdict() for check in checks]}
    return Outcome("\n".join(lines), data, 0 if passed else 1)
