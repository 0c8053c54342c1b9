"""What `pl.advise` returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from precisionlab.program.kernel import Kernel
from precisionlab.tools.advise.edits import Edit
from precisionlab.tools.heading import Heading, file_column
from precisionlab.views.plots import bars
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Part, Shown, Table, View


@dataclass(frozen=True, repr=False, eq=False)
class Advice(Shown):
    """Where no choice meets the limit, `choices`, `kernel` and `cost` are those of the most precise modes."""

    feasible: bool
    proven_optimal: bool
    """Whether the choice meets the limit, and every cheaper one is known to break it."""
    cost: int
    choices: pd.DataFrame
    """One row for each call site that takes an `algo`: what it `was`, the advised `algo` and its `cost`."""
    kernel: Kernel
    reason: str
    heading: Heading
    edits: Sequence[Edit] = ()
    """For Ascend C source: what to write at each line that changes."""

    @property
    def changes(self) -> pd.DataFrame:
        """The lines to change."""
        return self.choices[self.choices["changed"]].drop(columns="changed").reset_index(drop=True)

    def plot(self, *, ax: Axes = None) -> Axes:
        """Each call site's cost, as written and as advised."""
        return bars.cost_bars(Canvas(ax, self.heading.title, self.reason), self.choices)

    def view(self) -> View:
        edits = Table.of(
            self.changes[[*file_column(self.changes), "stack", "source", "was", "algo"]],
            "The lines to change",
        )
        choices = Table.of(self.choices.drop(columns="file"), "Every call site", folded=True)
        shown: Sequence[Part] = [edit.view() for edit in self.edits] or [edits]
        return self.heading.view(self.reason, *(shown if self.feasible else []), choices)
