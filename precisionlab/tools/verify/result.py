"""The result of `pl.verify`."""

import functools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from precisionlab.core.errors import LabError, choose
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.scoring.display import figures_table, plot_before_after, with_values
from precisionlab.scoring.figures import values_of
from precisionlab.scoring.result import ByOutput, Result
from precisionlab.tools.verify.changes import REGIONS, Findings
from precisionlab.tools.verify.notes import trade_notes
from precisionlab.tools.verify.reach import Reach
from precisionlab.tools.verify.verdict import Changes, judge
from precisionlab.views.markdown import as_markdown
from precisionlab.views.plots import curves
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Plot, Shown, Table, View

if TYPE_CHECKING:
    import pandas as pd

_COUNTS = ("changed", "fixed", "broken", "still_wrong")
_EXPONENTS_SHOWN = 4


class Verification(Shown):
    """What a change did to one output. It covers the inputs that were run, and no others."""

    def __init__(
        self,
        before: Result,
        after: Result,
        findings: Findings,
        models: Mapping[str, Changes],
        *,
        tolerance: int,
        inputs: str,
        notes: Sequence[str],
        reach: Reach,
    ) -> None:
        self.reach = reach
        self.before, self.after, self.inputs = before, after, inputs
        self._findings, self._models, self._notes = findings, models, notes
        self.is_mask = after.setup.is_mask
        self.tolerance = 0 if self.is_mask else tolerance
        changes = findings.changes
        self._judge = functools.partial(judge, elementwise=after.setup.elementwise)
        self.verdict, self.reason = self._judge(changes)
        self.by_model = {model: self._judge(own)[0] for model, own in models.items()}
        self.count, self.changed, self.fixed, self.broken, self.still_wrong = changes[:5]
        self.undecided = changes.changed_undecided
        """Outputs that changed where the reference could not tell what is right."""

    @property
    def unreached(self) -> list[tuple[str, int]]:
        """Of Ascend C source: the changed lines that did not run, as (file, line)."""
        return list(self.reach.unreached)

    @property
    def unjudged(self) -> dict[tuple[str, int], str]:
        """The changed lines of which the lab cannot tell that, with the reason."""
        return dict(self.reach.unjudged)

    @property
    def witnesses(self) -> "pd.DataFrame":
        """For each kind of change, the outputs with the smallest operands, or else the first ones, in hex."""
        return self._witnesses().frame()

    @property
    def by_region(self) -> "pd.DataFrame":
        """The counts apart for subnormal, zero, nearly overflowing, infinite and NaN results."""
        return self._regions().frame()

    @property
    def by_exponent(self) -> "pd.DataFrame":
        """The two sides' `by_exponent` in one table, with the suffixes _before and _after."""
        old, new = self.before.by_exponent, self.after.by_exponent.drop(columns="count")
        return old.merge(new, on="exponent", how="outer", suffixes=("_before", "_after"))

    @property
    def caveats(self) -> list[str]:
        """What a reader must know before trusting the verdict."""
        notes = []
        if others := [f"{v} under {model}" for model, v in self.by_model.items() if v != self.verdict]:
            notes.append(f"The verdict depends on the model: it is {', '.join(others)}.")
        if self.verdict == "bit-identical" and not self.still_wrong:
            notes.append("No output was wrong before, so these inputs reproduce no fault.")
        if not self.after.setup.elementwise and self.count < 30 and self.changed and not self.is_mask:
            notes.append("With so few outputs, luck can decide the verdict. Give more rows.")
        notes += trade_notes(self.verdict, self._findings.changes)
        if self.undecided:
            notes.append(f"The reference could not decide {self.undecided:,} of the changed outputs.")
        old, new = self.before.caveats, self.after.caveats
        notes += [note if note in new else f"Before: {note}" for note in old]
        notes += [f"After: {note}" for note in new if note not in old]
        return [*notes, *self._notes, *self.reach.notes()]

    @property
    def headline(self) -> str:
        output = "" if self.after.setup.output == SOLE_OUTPUT else f"{self.after.setup.output}: "
        return f"{output}{self.verdict} ({self.reason})"

    def facts(self) -> dict[str, str]:
        """What was compared."""
        setup = self.after.setup
        facts = {
            "before": self.before.setup.subject,
            "after": setup.subject,
            "chip": setup.chip or self.before.setup.chip,
            "reference": setup.reference + (", computed exactly" if setup.certified else ""),
            "inputs": self.inputs,
            "tolerance": "none: bit by bit" if self.is_mask else f"{self.tolerance} step(s)",
        }
        return {name: text for name, text in facts.items() if text}

    def tables(self) -> dict[str, Table]:
        """The tables that every view shows, by title."""
        splits = [] if self.is_mask else [t for t in (self._regions(), self._exponents()) if len(t.rows) > 1]
        return {
            table.title: table
            for table in (
                self._counts(),
                self._errors(),
                *splits,
                with_values(self._witnesses(), self.after.setup),
            )
            if table
        }

    def _exponents(self) -> Table:
        columns = ["exponent", "count", "misrounded_before", "misrounded_after"]
        rows: list[tuple[Any, ...]] = [
            (_exponent_name(exponent), *counts)
            for exponent, *counts in self.by_exponent[columns].dropna().itertuples(index=False)
            if counts[1] != counts[2]
        ]
        rows.sort(key=lambda row: -abs(row[2] - row[3]))
        return Table(columns, rows[:_EXPONENTS_SHOWN], "Exponents that changed most")

    def _counts(self) -> Table:
        chips = dict(self._models)
        if self._findings.changes not in chips.values():
            chips = {"as given": self._findings.changes, **chips}
        elif len(set(chips.values())) == 1:
            chips = {"every one": self._findings.changes}
        rows = [(model, self._judge(own)[0], *own[:5], own.better, own.worse) for model, own in chips.items()]
        return Table(("model", "verdict", "outputs", *_COUNTS, "better", "worse"), rows, "Counts")

    @property
    def _sides(self) -> dict[str, Result]:
        return {"before": self.before, "after": self.after}

    @property
    def _regions_shown(self) -> tuple[str, ...]:
        """Flushed subnormals would hide a change of one step."""
        return ("all", "normal") if self.after.subnormal.count and self.after.normal.count else ("all",)

    def _errors(self) -> Table:
        parts = {
            f"{side} ({own.evidence}), {region}": own.region(region)
            for region in self._regions_shown
            for side, own in self._sides.items()
        }
        return figures_table(
            "side (evidence), region",
            parts,
            "Errors",
            is_mask=self.is_mask,
            shaped=not self.after.setup.elementwise,
        )

    def _regions(self) -> Table:
        rows = []
        for region in REGIONS:
            kinds = Counter(
                {kind: n for (where, kind), n in self._findings.regions.items() if where == region}
            )
            still_wrong = kinds["worsened"] + kinds["still_wrong"]
            rows.append((region, kinds.total(), kinds["fixed"], kinds["broken"], still_wrong))
        return Table(("region", "outputs", *_COUNTS[1:]), [row for row in rows if row[1]], "Regions")

    def _witnesses(self) -> Table:
        found = self._findings.witnesses
        operands = [f"x{place}" for place in range(len(found[0].after.operands) if found else 0)]
        rows = [witness.cells for witness in found]
        return Table(("kind", "index", *operands, "before", "after", "want"), rows, "Witnesses")

    def plot(self, kind: str = "histogram", *, ax: Axes = None, region: str = "all") -> Axes:
        """Draw both sides' ULP `histogram`, or their share of misrounded outputs by `exponent`."""
        if self.is_mask:
            raise LabError("a mask is compared bit by bit, and has no errors to plot")
        region = choose("region", region, ("all", "normal", "subnormal"))
        if choose("kind of plot", kind, ("histogram", "exponent")) == "histogram":
            return plot_before_after(self.before, self.after, ax, region)
        tables = {
            side + " (a stand-in)" * (own.evidence == "modelled"): own.region(region).by_exponent
            for side, own in self._sides.items()
        }
        return curves.misrounded_by_exponent(Canvas(ax, self.headline), tables, self.after.setup.exponent_of)

    def plots(self) -> Plot | None:
        """Both kinds, for a page."""
        regions = self._regions_shown

        def draw(figure: Any) -> None:
            for region, row in zip(regions, figure.subplots(len(regions), 2, squeeze=False), strict=True):
                for kind, by, ax in zip(("histogram", "exponent"), ("error", "exponent"), row, strict=True):
                    self.plot(kind, ax=ax, region=region)
                    ax.set_title(f"{region.capitalize()} outputs, by {by}", loc="left", fontsize=10, pad=22)

        return None if self.is_mask else Plot("Errors before and after", (12, 3.8 * len(regions)), draw)

    def to_data(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "by_model": self.by_model,
            **{name: getattr(self, name) for name in ("count", *_COUNTS, "undecided", "tolerance", "inputs")},
            **{name: getattr(self.after.setup, name) for name in ("dtype", "reference", "certified")},
            **{side: self._side_data(own) for side, own in self._sides.items()},
            "counts_by_model": {model: own.to_data() for model, own in self._models.items()},
            "by_region": [] if self.is_mask else self._regions().records(),
            "witnesses": self._witnesses().records(),
            "caveats": self.caveats,
            **self.reach.to_data(),
        }

    def _side_data(self, result: Result) -> dict[str, Any]:
        data: dict[str, Any] = {"subject": result.setup.subject, "chip": result.setup.chip}
        data |= {name: getattr(result, name) for name in ("evidence", "digest", "misrounded", "classes")}
        if self.is_mask:
            return data
        data |= values_of(result)
        rows = result.by_exponent.to_dict("records")
        return data | {"by_exponent": [{**row, "exponent": _exponent_name(row["exponent"])} for row in rows]}

    def view(self) -> View:
        return View(self.headline, self.facts(), *self.tables().values(), notes=self.caveats)

    def to_markdown(self) -> str:
        """For pasting into a review."""
        return as_markdown(self.view())


def _exponent_name(exponent: float) -> int | str:
    return {-math.inf: "zero", math.inf: "not finite"}.get(exponent) or int(exponent)


class Verifications(Shown, ByOutput[Verification]):
    """Each output's Verification, by name. Its views say once what the outputs share."""

    def facts(self) -> dict[str, str]:
        return next(iter(self.values())).facts()

    def shared_caveats(self) -> list[str]:
        first, *others = (own.caveats for own in self.values())
        return [note for note in first if all(note in caveats for caveats in others)]

    def own_caveats(self, name: str) -> list[str]:
        return [note for note in self[name].caveats if note not in self.shared_caveats()]

    def view(self, *, plots: bool = False) -> View:
        outputs = (
            View(
                own.headline,
                *own.tables().values(),
                own.plots() if plots else None,
                notes=self.own_caveats(name),
            )
            for name, own in self.items()
        )
        return View("", self.facts(), *outputs, notes=self.shared_caveats())

    def to_markdown(self) -> str:
        """For pasting into a review."""
        return as_markdown(self.view())
