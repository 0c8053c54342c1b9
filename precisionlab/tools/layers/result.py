"""What `pl.layers` returns."""

from typing import ClassVar

import pandas as pd

from precisionlab.views.plots import bars
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Shown, Table, View


class Layers(Shown, pd.DataFrame):
    """One row a layer, largest effect first. Any selection from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["title", "notes", "skipped"]
    title: str
    notes: tuple[str, ...]
    skipped: dict[str, str]
    """Why each layer that could not be emulated was not. Those are the last rows, and have no figures."""

    def plot(self, *, ax: Axes = None, most: int = 15) -> Axes:  # type: ignore[override]
        """Bars for the `most` largest effects, with each layer's own error beside them."""
        left_out = [f"{len(self.skipped)} layer(s) could not be emulated."] if self.skipped else []
        return bars.layer_bars(Canvas(ax, self.title, " ".join([*left_out, *self.notes])), self, most)

    def view(self) -> View:
        emulated = self[~self["layer"].isin(self.skipped)]
        return View(
            self.title,
            Table.of(emulated, most=15),
            Table(["layer", "why"], list(self.skipped.items()), "Not emulated", most=15),
            notes=self.notes,
        )
