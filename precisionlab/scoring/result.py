"""The result of a sweep or a measurement."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

from precisionlab.core.errors import LabError, choose
from precisionlab.scoring.display import figures_table, plot_before_after, plot_note, title_of, worst_table
from precisionlab.scoring.statistics import WORST_KEPT, Statistics
from precisionlab.scoring.tally import Summary
from precisionlab.views.plots import curves, histograms
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Shown, Table, View

T = TypeVar("T")

REGIONS = ("all", "normal", "subnormal")
_PLOT_ALIASES = {"hist": "histogram", "by_exponent": "exponent", "input": "exponent"}


def is_mask(dtype: str, reference: str) -> bool:
    """uint8 holds numbers, unless it is the dropout operator's packed bits. `reference` is a label."""
    return dtype == "bool" or (dtype == "uint8" and reference.partition("(")[0] == "mask_definition")


class Usage(NamedTuple):
    """A kind of instruction that a kernel ran."""

    op: str
    dtype: str
    mode: str
    evidence: str
    bound: str
    """What the vendor documents."""


class Setup(NamedTuple):
    """What was measured, in words."""

    subject: str
    output: str
    dtype: str
    """Of the output."""
    chip: str
    """Empty for a callable or a dump."""
    reference: str
    certified: bool
    inputs: str
    elementwise: bool
    evidence: str
    usage: tuple[Usage, ...]
    notes: tuple[str, ...] = ()
    """What the kernel said of this run."""
    own_reference: bool = False
    """Whether the reference is just the subject, run exactly."""
    operand_dtypes: Sequence[str] = ()
    """Of an elementwise subject."""
    bound_steps: int | None = None
    """The documented bound, where the subject is a single instruction that has one."""
    flushes: bool = False
    """Whether that instruction is documented to flush, so that its bound is for the normal region."""

    @property
    def reference_text(self) -> str:
        return "the kernel itself, run exactly" if self.own_reference else self.reference

    @property
    def open_bounds(self) -> str:
        """The documented bounds of the instructions whose bits the documents leave open."""
        steps = (step for step in self.usage if step.evidence in ("modelled", "matched"))
        return "; ".join(dict.fromkeys(f"{step.op}: {step.bound}" for step in steps))

    @property
    def is_mask(self) -> bool:
        """A mask is right or wrong, not near: it has no ULPs, and is compared bit by bit."""
        return is_mask(self.dtype, self.reference)

    @property
    def exponent_of(self) -> str:
        """Whose exponent the table by exponent has."""
        return "the first operand" if self.elementwise else "the result"


class ByOutput(dict[str, T]):
    """Results by the names of their outputs. With only one, it also answers for that one."""

    def __getattr__(self, name: str) -> Any:
        if len(self) != 1 or name.startswith("_"):
            raise AttributeError(f"{name!r}: there is a result for each output; choose one of {list(self)}")
        return getattr(next(iter(self.values())), name)


class Result(Shown, Statistics):
    """Statistics of all outputs; `normal` and `subnormal` hold the same for each region."""

    def __init__(self, summary: Summary, setup: Setup) -> None:
        super().__init__(summary.normal.merged(summary.subnormal))
        self._summary = summary
        self.setup = setup
        self.normal = Statistics(summary.normal)
        self.subnormal = Statistics(summary.subnormal)
        self.digest = f"{summary.digest:016x}"
        self.dequantised_snr_db = summary.round_trip.snr_db
        self.evidence = setup.evidence
        self.certified = setup.certified

    def to_data(self) -> dict[str, Any]:
        """Plain JSON data, from which `from_data` rebuilds this exactly."""
        setup = {**self.setup._asdict(), "usage": [list(usage) for usage in self.setup.usage]}
        if notes := setup.pop("notes"):
            setup["notes"] = list(notes)
        setup["operand_dtypes"] = list(self.setup.operand_dtypes)
        return {"setup": setup, **self._summary.to_data()}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Result":
        usage = tuple(Usage(*row) for row in data["setup"]["usage"])
        notes = tuple(data["setup"].get("notes", ()))
        return cls(Summary.from_data(data), Setup(**{**data["setup"], "usage": usage, "notes": notes}))

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting the figures."""
        notes = []
        bounds = f" Documented bound: {self.setup.open_bounds}." if self.setup.open_bounds else ""
        if self.evidence == "modelled":
            notes.append(
                f"These are a stand-in model's figures; the real chip's distribution is unknown.{bounds}"
            )
        elif bounds:
            notes.append(f"These figures come from a model that fits the few known device values.{bounds}")
        if not self.certified:
            notes.append(
                f"The reference, {self.setup.reference}, is taken on trust, so the figures are not certified."
            )
        return [*notes, *self.setup.notes]

    @property
    def steps_over_bound(self) -> int:
        """The largest error of a single instruction, if it is above the documented bound; else 0."""
        steps, bound = (self.normal if self.setup.flushes else self).max_steps, self.setup.bound_steps
        return steps if bound is not None and steps > bound else 0

    def region(self, name: str) -> Statistics:
        return {"all": self, "normal": self.normal, "subnormal": self.subnormal}[
            choose("region", name, REGIONS)
        ]

    def figures_table(self) -> Table:
        """The regions have rows of their own where both have outputs."""
        names = REGIONS if self.normal.count and self.subnormal.count else REGIONS[:1]
        return figures_table(
            "region",
            {name: self.region(name) for name in names},
            is_mask=self.setup.is_mask,
            shaped=not self.setup.elementwise,
        )

    def worst_tables(self, most: int, regions: Sequence[str] = REGIONS[1:]) -> list[Table]:
        tables = []
        for name in regions:
            notable = self.region(name).notable(most)
            wrong = [element for element in notable if element.category != "correct"]
            tables.append(worst_table(wrong or notable, self.setup, f"Worst, {name} region"))
        return tables

    def view(self, most: int = WORST_KEPT, regions: Sequence[str] = REGIONS[1:]) -> View:
        """With the `most` worst elements of these regions."""
        facts = {
            "inputs": self.setup.inputs,
            "reference": self.setup.reference_text,
            "evidence": self.evidence,
        }
        tables = self.worst_tables(most, regions)
        return View(title_of(self), facts, self.figures_table(), *tables, notes=self.caveats)

    def plot(
        self, kind: str = "histogram", *, ax: Axes = None, region: str = "all", before: "Result | None" = None
    ) -> Axes:
        """Draw the ULP `histogram`, or the error by `exponent`, and return the matplotlib axes.

        region: `all`, `normal` or `subnormal`.
        before: another Result, whose histogram is drawn behind this one's.
        """
        kind = choose("kind of plot", kind, ("histogram", "exponent"), _PLOT_ALIASES)
        region = choose("region", region, REGIONS)
        if before is not None:
            if kind != "histogram" or not isinstance(before, Result):
                raise LabError("before= takes a Result, and goes with the histogram")
            return plot_before_after(before, self, ax, region)
        canvas = Canvas(ax, title_of(self), plot_note(self, region))
        if kind == "histogram":
            return histograms.ulp_histogram(canvas, self.region(region).histogram)
        return curves.error_by_exponent(canvas, self.region(region).by_exponent, self.setup.exponent_of)
