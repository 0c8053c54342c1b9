"""Options that several commands share."""

import tomllib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from precisionlab.scoring.figures import limited

Command = TypeVar("Command", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


def setting(text: str) -> Any:
    """A value as TOML would read it (3, 1e-5, true, [1, 2]), or else the text itself."""
    try:
        return tomllib.loads(f"value = {text.lower() if text.lower() in ('true', 'false') else text}")[
            "value"
        ]
    except tomllib.TOMLDecodeError:
        return text


def settings_of(_ctx: click.Context, _parameter: click.Parameter, pairs: Sequence[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE")
        # A commit such as 12e4567 is no number.
        settings[name.strip()] = value.strip() if name.strip() == "rev" else setting(value.strip())
    return settings


def _intrinsic(ctx: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    return settings_of(ctx, parameter, text.split(",")) if text and "=" in text else text


def together(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


threads_option = click.option("--threads", type=int, help="Threads to use.  [default: every core]")
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler's workers."
)
case_option = click.option(
    "--case", "patterns", multiple=True, metavar="NAME", help="Only this case, or those that match: 'div-*'."
)
_READING = click.Choice(["torch", "numpy", "torch64", "numpy64"], case_sensitive=False)
reference_option = together(
    click.option("--reference", help="A function's name, FILE.py:NAME, MODULE:NAME, or values in FILE.npy."),
    click.option(
        "--reference-as",
        type=_READING,
        help="Trace that function, which certifies it; or call it in float64.  [default: on mpmath numbers]",
    ),
)


def named_options(help: str) -> Callable[[Any], Any]:
    return click.option(
        "--option", "-o", "options", multiple=True, metavar="NAME=VALUE", callback=settings_of, help=help
    )


kernel_options = together(
    click.option(
        "--subject-as",
        type=_READING,
        help="Trace a plain function, for the chip; or call it in float64.  [default: call it as it is]",
    ),
    click.option("--algo", "--mode", help="The mode, such as PRECISION_0ULP_FTZ_FALSE, or a cast's floor."),
    named_options("Any other option of the op, such as to=fp16. Repeat it for more."),
)

chip_options = together(
    click.option("--chip", help="ascend950, ascend910b or ieee.  [default: ascend950]"),
    click.option(
        "--intrinsic",
        metavar="MODEL",
        callback=_intrinsic,
        help="The primitive model: rate_matched, nearest, toward_zero, away, or such as div=away,ln=away.",
    ),
    click.option("--saturate", is_flag=True, help="Run the chip in saturation mode."),
    click.option("--calibration", metavar="FILE", help="A device's calibration."),
)


limit_options = together(
    *(
        click.option(
            f"--{f.name.replace('_', '-')}", type=f.type, help=f"Exit with 1 if {f.limit} is above this."
        )
        for f in limited()
    ),
    click.option(
        "--standard", multiple=True, metavar="NAME", help="A vendor's standard that must hold, or all."
    ),
    click.option("--region", help="What the limits apply to: all or normal.  [default: all]"),
    click.option("--allow", multiple=True, metavar="CLASS", help="A class that need not fail the limits."),
)


def pop_limits(flags: dict[str, Any]) -> dict[str, Any]:
    """Take `limit_options` out of `flags`, as a suite's `limits`."""
    flags["standard"] = tuple(name for names in flags["standard"] for name in names.split(","))
    names = (*(figure.name for figure in limited()), "standard", "region", "allow")
    return {name: value for name in names if (value := flags.pop(name)) not in (None, ())}


def named_files(flags: dict[str, Any]) -> list[str | None]:
    """The values of the options that may name a file to read."""
    return [*flags.get("files", ()), *map(flags.get, ("reference", "calibration", "golden", "peer"))]


def pop_chip(flags: dict[str, Any]) -> Any:
    """Take `chip_options` out of `flags`, as a Chip."""
    from precisionlab.core.validation import validated
    from precisionlab.suite.settings import ChipSettings
    from precisionlab.suite.sources import Sources

    settings = {name: flags.pop(name) for name in ChipSettings.model_fields if name in flags}
    return validated(ChipSettings, settings, "the chip").make_chip(Sources())


def pop_options(flags: dict[str, Any]) -> dict[str, Any]:
    """Take `kernel_options` out of `flags`. A cast, known by its option `to`, calls its algo `mode`."""
    options, algo = flags.pop("options"), flags.pop("algo")
    return options if algo is None else {**options, "mode" if "to" in options else "algo": algo}
