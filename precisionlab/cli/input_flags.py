"""The options that describe a command's inputs."""

import re
from typing import Any

import click

from precisionlab.cli.options import together

_GENERATOR = ("kind", "count", "seed", "lo", "hi", "mean", "std")
_DEFAULT_COUNT = 1_000_000


def _number(text: str) -> float:
    """A decimal such as 1e8, a hex float, or a power such as 2^-126."""
    try:
        if power := re.fullmatch(r"(-?)(2|10)(?:\^|\*\*)(-?\d{1,3})", text.strip()):
            return (-1 if power[1] else 1) * float(int(power[2]) ** int(power[3]))
        return float.fromhex(text) if re.match(r"[+-]?0x.*p", text.lower()) else float(text)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a number such as 1000000, 1e6, 2^20 or 0x1p-3") from None


input_options = together(
    click.option(
        "--inputs",
        "kind",
        metavar="KIND",
        help="random_bits, exhaustive, uniform, log_uniform, normal or edges.  "
        "[default: random_bits, or uniform with a range]",
    ),
    click.option("--count", type=_number, metavar="N", help="How many random inputs.  [default: 1e6]"),
    click.option("--seed", type=int),
    click.option("--lo", type=_number, metavar="X", help="The range is lo <= x < hi."),
    click.option("--hi", type=_number, metavar="X"),
    click.option("--mean", type=_number, metavar="X", help="Of normal inputs."),
    click.option("--std", type=_number, metavar="X"),
    click.option(
        "--input", "files", multiple=True, metavar="FILE", help="An operand, in place of a generator."
    ),
)


def pop_inputs(flags: dict[str, Any]) -> dict[str, Any] | list[dict[str, Any]]:
    """Take those options out of `flags`, as a suite's `inputs`: a generator, or a list of files."""
    generator = {key: value for key in _GENERATOR if (value := flags.pop(key)) is not None}
    files = flags.pop("files")
    if files and generator:
        raise click.UsageError("give either --input files or a generator's options, not both")
    if files:
        return [{"file": file} for file in files]
    kind = generator.get("kind", "uniform" if generator.keys() & {"lo", "hi"} else "random_bits")
    count = {} if kind.lower() in ("exhaustive", "edges") else {"count": _DEFAULT_COUNT}
    return {**count, **generator, "kind": kind.replace("-", "_")}
