"""What makes a function a command: its line in the help, --json, and the one way in which it ends."""

import contextlib
import functools
import gc
import importlib
import json
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

from precisionlab.views.text import printable
from precisionlab.views.view import Table, View

COMMANDS: dict[str, click.Command] = {}


class Outcome(NamedTuple):
    """What a command returns. It never calls sys.exit: that counts as a crash."""

    shown: View | Table | str
    """Text is printed as it is."""
    data: Any
    """What --json prints."""
    status: int = 0
    errors: Sequence[str] = ()


def command(name: str, summary: str, **settings: Any) -> Callable[[Callable[..., Outcome]], None]:
    def register(function: Callable[..., Outcome]) -> None:
        @functools.wraps(function)
        def run(as_json: bool, **flags: Any) -> None:
            from precisionlab.views.terminal import as_text

            # What a user's kernel prints would spoil the document, so it goes to standard error.
            with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
                shown, data, status, errors = function(**flags)
            for error in errors:
                # A compiler's message has several lines. The indent keeps them apart from other errors.
                click.echo("Error: " + "\n  ".join(map(printable, error.split("\n"))), err=True)
            if as_json:
                shown = json.dumps(_finite(data), indent=1, default=str)
            click.echo(shown if isinstance(shown, str) else as_text(shown, colour=True))
            raise click.exceptions.Exit(status)

        with_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
        COMMANDS[name] = with_json(click.command(name, short_help=summary, **settings)(run))

    return register


def load_lab() -> None:
    """Import what every measurement needs. It lasts, so Python need not search it for garbage ever again."""
    if "numba" not in sys.modules:
        gc.disable()
        try:
            importlib.import_module("precisionlab.run.job")
            gc.freeze()
        finally:
            gc.enable()


def _finite(data: Any) -> Any:
    """JSON has no infinity or NaN, so they become text."""
    if isinstance(data, dict):
        return {key: _finite(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [_finite(value) for value in data]
    return str(data) if isinstance(data, float) and not math.isfinite(data) else data
