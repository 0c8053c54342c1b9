"""The tables and plots of Results, which every tool and report shares."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from precisionlab.formats.bits import exact_numbers, parse_value
from precisionlab.formats.format import FORMATS, get_format
from precisionlab.scoring import figures
from precisionlab.scoring.scores import FATAL_CLASSES
from precisionlab.scoring.statistics import Element, elements_table
from precisionlab.views.plots import histograms
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Table

if TYPE_CHECKING:
    from precisionlab.scoring.result import Result, Setup


def title_of(result: "Result") -> str:
    """What was measured. A modelled result is never titled as the chip's own."""
    setup = result.setup
    output = "" if setup.output == "output" else f" -> {setup.output}"
    where = "a stand-in for " if result.evidence == "modelled" else ""
    return f"{setup.subject}{output}, {setup.dtype}" + (f", on {where}{setup.chip}" if setup.chip else "")


def figures_table(
    of: str, parts: Mapping[str, Any], title: str = "", *, is_mask: bool = False, shaped: bool = False
) -> Table:
    """A row for each Result, region or stored record. `of` heads the column of their names."""
    shown = figures.shown(parts.values(), shaped=shaped)
    if is_mask:
        shown = [figure for figure in shown if figure.combine is sum]  # it has counts, but no sizes of error
    rows = [(name, *(getattr(part, f.name) for f in shown), _classes(part)) for name, part in parts.items()]
    return Table((of, *(figure.label for figure in shown), "classes"), rows, title)


def _classes(part: Any) -> str:
    wrong = [f"{name} {count:,}" for name, count in part.classes.items() if count and name != "correct"]
    return ", ".join(wrong) or "all correct"


def worst_table(elements: Sequence[Element], setup: "Setup", title: str) -> Table:
    return replace(with_values(elements_table(elements), setup), title=title, folded=True)


def with_values(table: Table, setup: "Setup") -> Table:
    """With the number beside each bit pattern, in the columns of operands and of outputs."""
    dtypes = {f"x{place}": dtype for place, dtype in enumerate(setup.operand_dtypes)}
    if setup.dtype in FORMATS and not setup.is_mask:
        dtypes |= dict.fromkeys(("got", "want", "before", "after"), setup.dtype)

    def cell(column: str, value: Any) -> Any:
        return (
            with_value(value, dtypes[column]) if column in dtypes and str(value)[:2] in ("0x", "") else value
        )

    return replace(table, rows=[list(map(cell, table.header, row)) for row in table.rows])


def with_value(bits: str, dtype: str) -> str:
    if not bits:
        return "-"
    value = exact_numbers(parse_value(bits, get_format(dtype)))
    return f"{bits} ({value if isinstance(value, int) else format(value, '.9g')})"


def plot_note(result: "Result", region: str) -> str:
    """The caveats but for the kernel's own notes, and the outputs that a plot of ULP errors cannot show."""
    classes = result.region(region).classes
    hidden = ", ".join(f"{classes[name]:,} {name}" for name in FATAL_CLASSES if classes[name])
    notes = [region != "all" and f"The {region} region only.", hidden and f"Not drawn: {hidden}."]
    return " ".join(note for note in (*result.caveats, *notes) if note and note not in result.setup.notes)


def plot_before_after(before: "Result", after: "Result", ax: Axes, region: str) -> Axes:
    sides = {"Before": before, "After": after}
    old, new = (plot_note(result, region) for result in sides.values())
    notes = [old] if old == new else [f"{side}: {n}" for side, n in zip(sides, (old, new), strict=True) if n]
    # What follows the subjects' names is said once where it is the same.
    tails = {title_of(result).removeprefix(result.setup.subject) for result in sides.values()}
    names = (result.setup.subject if len(tails) == 1 else title_of(result) for result in sides.values())
    title = "\n".join(map("{}: {}".format, sides, names)) + (tails.pop() if len(tails) == 1 else "")
    tables = (result.region(region).histogram for result in sides.values())
    return histograms.before_after(Canvas(ax, title, "\n".join(notes)), *tables)
