"""The one table of a Result's figures. Limits, flags, stored files and reports all read it."""

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from precisionlab.views.text import number


class Figure(NamedTuple):
    name: str
    """Of the attribute of `Sums` or `Norms` that computes it, and of its limit, flag and stored field."""
    label: str
    type: type[int] | type[float]
    combine: Callable[[Iterable[Any]], Any] | None
    """Makes one figure from those of several outputs. None is the mean, weighted by their counts."""
    limit: str | None = None
    """What an upper limit on it bounds, in words. None where it takes no limit."""
    nightly: Literal["decides", "breaks ties"] | None = None
    """What a rise counts for against a baseline. None where it is not compared."""
    floor: float = 0
    """A change below this value says nothing."""
    optional: bool = False
    """It is None in some Results, and absent from older files. Every new figure is optional."""
    of_tensor: bool = False
    """Only given arrays have it, and shaped cases show it first."""
    detail: bool = False
    """Tables with a row for each case leave it out."""


FIGURES = [
    Figure("count", "outputs", int, sum),
    Figure("misrounded", "misrounded", int, sum, "the number of misrounded outputs", "decides"),
    # Up to 0.5, a maximum only says which elements were measured.
    Figure("max_ulp", "max ULP", float, max, "the largest ULP error", "decides", floor=0.5),
    Figure("mean_ulp", "mean ULP", float, None, "the mean ULP error", "breaks ties", detail=True),
    Figure("max_steps", "max steps", int, max, "the largest error in steps", "decides"),
    Figure("rel_l2", "rel L2", float, max, "the relative L2 error", optional=True, of_tensor=True),
    Figure("snr_db", "SNR (dB)", float, min, optional=True, of_tensor=True, detail=True),
    Figure(
        "max_abs",
        "max abs",
        float,
        max,
        "the largest absolute error",
        optional=True,
        of_tensor=True,
        detail=True,
    ),
    Figure("dequantised_snr_db", "dequantised SNR (dB)", float, min, optional=True, detail=True),
]


def limited() -> list[Figure]:
    """The figures that take a limit."""
    return [figure for figure in FIGURES if figure.limit]


def shown(holders: Iterable[Any], *, shaped: bool = False) -> list[Figure]:
    """The figures that any of them has. In shaped work a largest ULP error is luck, so it does not lead."""
    present = {name for holder in holders for name in values_of(holder)}
    figures = [figure for figure in FIGURES if figure.name in present]
    return figures[:1] + sorted(figures[1:], key=lambda figure: shaped and not figure.of_tensor)


def in_words(holder: Any) -> str:
    values = values_of(holder)
    return ", ".join(f"{f.label} {number(values[f.name])}" for f in FIGURES if f.name in values)


def values_of(holder: Any, *more: str) -> dict[str, Any]:
    """The figures that a Result, a region or a stored record has, and then its attributes `more`."""
    values = {figure.name: getattr(holder, figure.name) for figure in FIGURES}
    present = {name: value for name, value in values.items() if value is not None}
    return present | {name: getattr(holder, name) for name in more}
