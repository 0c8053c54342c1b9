"""What `pl.explain` returns."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from precisionlab.core.errors import choose
from precisionlab.formats.format import Array
from precisionlab.scoring.display import figures_table
from precisionlab.scoring.figures import values_of
from precisionlab.scoring.limits import Limits
from precisionlab.scoring.result import Result
from precisionlab.tools.explain.causes import AGREES, CAUSES, MEANINGS
from precisionlab.tools.explain.classify import WORST_KEPT, Mismatch, bin_width
from precisionlab.tools.explain.findings import Evidence
from precisionlab.tools.explain.part import Dumps
from precisionlab.tools.explain.patterns import patterns
from precisionlab.views.plots.mismatches import mismatch_map
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Marked, Shown, Table, View

if TYPE_CHECKING:
    import pandas as pd

DATA_VERSION = 1
_NO_DIAGNOSIS = ("within_bound", "cancellation", "golden_wrong", "unexplained")
_AS_PRINTED = (
    "Each printed number was taken at the most favourable value that it may stand for. So the errors are "
    "lower bounds, and limits and standards pass more easily. For a verdict on bits, dump the raw bytes."
)


class Explanation(Shown):
    """Why a dump differs from the correctly rounded result, or from its golden.

    causes: how many elements each cause accounts for; a cause with none reads as 0.
    device, golden: their Results against the exact values. `golden` is None without one.
    summary, findings: the diagnosis, as one sentence and as a list of further ones.
    patterns: what marks the fault as not rounding, such as a zeroed tail.
    passed, failures: whether nothing is unexplained and the given limits and standards hold; and why not.
    """

    def __init__(
        self,
        evidence: Evidence,
        dumps: Dumps,
        labels: Callable[[], Array],
        required: Sequence[str],
        limits: Limits | None,
        *,
        open_outputs: int | None = None,
    ) -> None:
        """`open_outputs`, for printed files: those that their printed inputs say almost nothing of."""
        printed = open_outputs is not None
        alignment, name = evidence.alignment, evidence.name
        self._evidence, self._labels, self._required = evidence, labels, required
        self._shape, self._bin_width = dumps.device.shape, bin_width(dumps.device.size)
        self.causes: Counter[str] = evidence.causes
        self.device: Result = evidence.device
        self.golden: Result | None = evidence.golden
        self.evidence: str = alignment.evidence
        """Of the emulation that the dump is judged by."""
        output = "" if len(alignment.formats) == 1 else f" -> {name}"
        self.title = f"{alignment.kernel.label}{output}, {alignment.formats[name]}, on {alignment.chip.name}"
        unexplained = self.causes["unexplained"]
        shaped = not evidence.device.setup.elementwise
        self.patterns = patterns(
            evidence.classified, unexplained, dumps.device, alignment.shapes[name], shaped=shaped
        )
        self.findings = evidence.findings() + [_AS_PRINTED] * printed
        self.failures = [f"{unexplained:,} element(s) are unexplained"] if unexplained else []
        self.failures += [] if limits is None else limits.violations(self.device)
        failed = [
            verdict for verdict in evidence.verdicts if verdict.standard in required and not verdict.passed
        ]
        self.failures += [f"{verdict.standard} fails: {verdict.reason}" for verdict in failed]
        self.passed = not self.failures
        self.summary = self._summary()
        if printed and not self.causes:
            self.summary = "The device is right, as far as the numbers are printed."
        if open_outputs and self.passed:
            doubt = f"I cannot tell whether {open_outputs:,} of {self.device.count:,} outputs are right"
            if open_outputs < self.device.count:
                self.findings.insert(0, f"Apart from those: {self.summary}")
            self.summary = f"{doubt}. Their inputs are printed too short."

    def _summary(self) -> str:
        device, unexplained = self.device, self.causes["unexplained"]
        if unexplained and (suspects := self._evidence.judge.suspects):
            return (
                "I cannot tell why the output is blank. The kernel may not have written it. "
                f"This would blank it too: {suspects[0].value}."
            )
        worst = [own for own in self._evidence.classified.worst if own.cause == "unexplained"]
        if worst and all(map(_golden_errs_alike, worst)):
            return (
                f"I cannot tell why {unexplained:,} of {device.count:,} outputs are off. At the worst of "
                "them, the golden is off in the same way. Check the op, its options and its inputs."
            )
        if self.patterns:
            return f"This is not rounding. It shows {'; and '.join(self.patterns)}."
        counts, departures = self._evidence.classified.counts, self._evidence.judge.departures
        count = f"{unexplained or counts['far'] or device.misrounded:,} of {device.count:,} outputs"
        if 0 < unexplained <= 2 * counts["gross"]:
            return f"The device is wrong, or ran another computation: nothing accounts for {count}."
        if unexplained:
            named = ", ".join(cause for cause, _ in self.causes.most_common() if cause not in _NO_DIAGNOSIS)
            size = f", by up to {worst[0].severity:,.1f} ULP" if math.isfinite(worst[0].severity) else ""
            others = f" Others are explained: {named}." if named else ""
            return f"I cannot tell why {count} are off{size}. Nothing that I tried gives them.{others}"
        if counts["far"]:
            return f"I cannot tell whether {count} are right. No model errs so much, but a worst case may."
        if device.misrounded:
            causes = ", ".join(cause for cause, _ in self.causes.most_common() if cause != "golden_wrong")
            certainty = "Explained" if all(own.is_certain for own in departures) else "Probably"
            return f"{count} are misrounded. {certainty}: {causes}."
        if self.causes:
            return f"The device is right, and the golden is off at {self.causes.total():,} element(s)."
        return "The device is correctly rounded" + (
            ", and so is the golden." if self.golden else " throughout."
        )

    def mask(self, cause: str | None = None) -> Array:
        """Where a cause applies, or any does, in the dump's shape."""
        labels = self._labels().reshape(self._shape)
        if cause is None:
            return np.asarray(labels != AGREES)
        return np.asarray(labels == CAUSES.index(choose("cause", cause, CAUSES)))

    def _worst(self) -> list[dict[str, Any]]:
        by_cause = [
            [element for element in self._evidence.classified.worst if element.cause == c] for c in CAUSES
        ]
        # Unexplained first, then each cause's worst in turn, so that one cause cannot crowd out the rest.
        turns = [elements[n] for n in range(WORST_KEPT) for elements in by_cause[:-1] if n < len(elements)]
        return [_row(element) for element in by_cause[-1] + turns]

    def _standards(self) -> Table:
        verdicts = self._evidence.verdicts
        rows = [(name, passed, name in self._required, *rest) for name, passed, *rest in verdicts]
        return Table(("standard", "passed", "required", "reason", "index", "device", "golden"), rows)

    def _models(self) -> list[dict[str, Any]]:
        return [
            {k: v for k, v in model._asdict().items() if v is not None} for model in self._evidence.models
        ]

    @property
    def models(self) -> "pd.DataFrame":
        """Chips, modes and primitive models, ranked by the elements that they match to the bit."""
        return _frame(self._models())

    @property
    def standards(self) -> "pd.DataFrame":
        """Each standard's verdict, and the element that decided it."""
        return self._standards().frame().astype({"index": "Int64"})

    @property
    def worst(self) -> "pd.DataFrame":
        """The worst elements of each cause, in hex and in decimal."""
        return _frame(self._worst(), ("index", "cause", "steps")).astype({"steps": "Int64"})

    def _locations(self) -> dict[str, list[int]]:
        starts = range(0, self.device.count, self._bin_width)
        counts = zip(CAUSES, self._evidence.classified.bins[:, : len(starts)].tolist(), strict=True)
        return {"start": list(starts), "stop": [*starts[1:], self.device.count], **dict(counts)}

    @property
    def locations(self) -> "pd.DataFrame":
        """The count of each cause among the flat indices from `start` up to `stop`."""
        return _frame(self._locations())

    def plot(self, *, ax: Axes = None) -> Axes:
        """Draw where the mismatches lie, by cause, and return the matplotlib axes."""
        return mismatch_map(Canvas(ax, self.title, self.summary), self._locations())

    def to_data(self) -> dict[str, Any]:
        """Plain JSON data."""
        sides = {"device": self.device, "golden": self.golden}
        return {
            "version": DATA_VERSION,
            **{name: getattr(self, name) for name in _STATEMENTS},
            "causes": {cause: self.causes[cause] for cause in CAUSES},
            **{side: result and values_of(result, "classes", "digest") for side, result in sides.items()},
            "standards": self._standards().records(),
            "models": self._models(),
            "worst": self._worst(),
            "locations": self._locations(),
        }

    def view(self, most: int = WORST_KEPT) -> View:
        """With the first `most` models and elements."""
        sides = {"device": self.device} | ({"golden": self.golden} if self.golden else {})
        causes = [(cause, count, MEANINGS[cause]) for cause, count in self.causes.most_common()]
        standards = [
            (name + " (required)" * required, _PASS if passed else _FAIL, index, reason)
            for name, passed, required, reason, index, *_ in self._standards().rows
        ]
        against = f"The vendor's standards, against {'the golden' if self.golden else 'the exact values'}"
        # After a fault that is not rounding, models of rounding would only distract.
        ranked = [] if self.patterns else self._models()[:most]
        models = [[model[key] for key in _MODEL_COLUMNS] for model in ranked]
        verdict = (
            Marked("PASS", "good") if self.passed else Marked(f"FAIL: {'; '.join(self.failures)}", "bad")
        )
        return View(
            f"{self.title} (evidence: {self.evidence})",
            figures_table(
                "side", sides, "Against the exact values", shaped=not self.device.setup.elementwise
            ),
            Table(("cause", "elements", "meaning"), causes, "Causes"),
            Table(("standard", "verdict", "index", "why"), standards, against, folded=True),
            Table(_MODEL_COLUMNS, models, "Models, by the elements that they match to the bit", folded=True),
            _worst_table(self._worst()[:most]),
            summary=[Marked(self.summary), *self.findings, verdict],
        )


_PASS, _FAIL = Marked("pass", "good"), Marked("FAIL", "bad")
_MODEL_COLUMNS = ("chip", "mode", "intrinsic", "matching", "compared")
_STATEMENTS = ("title", "passed", "failures", "summary", "patterns", "findings", "evidence")


def _golden_errs_alike(mismatch: Mismatch) -> bool:
    device, golden, exact = (
        mismatch.values.get(key, math.nan) for key in ("device_value", "golden_value", "exact")
    )
    return bool(16 * abs(golden - device) < abs(device - exact))


def _row(mismatch: Mismatch) -> dict[str, Any]:
    element, values = mismatch.element, dict(mismatch.values)
    row: dict[str, Any] = {"index": element.index_, "cause": mismatch.cause}
    for place, bits in enumerate(element.operands):
        row[f"x{place}"], row[f"x{place}_value"] = bits, values.pop(f"x{place}_value")
    exact = values.pop("exact")
    row |= {"device": element.got, **values, "want": element.want}
    return row | {"exact": exact, "ulp": element.ulp, "steps": element.steps}


def _worst_table(rows: list[dict[str, Any]]) -> Table:
    """Two lines an element: its bit patterns, and their values."""
    values = [key.removesuffix("_value") for key in (rows[0] if rows else ()) if key.endswith("_value")]
    lines = []
    for row in rows:
        lines.append([row["index"], row["cause"], *(row[key] for key in values), row["want"], row["ulp"]])
        lines.append(["", "", *(f"{row[key + '_value']:.9g}" for key in values), f"{row['exact']:.12g}", ""])
    return Table(["index", "cause", *values, "exact", "ULP"], lines, "Worst elements", folded=True)


def _frame(data: Any, columns_if_empty: Sequence[str] = ()) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(data, columns=None if data else list(columns_if_empty))
