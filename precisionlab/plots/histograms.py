"""Distributions of ULP errors, from tables with the columns `ulp_lo`, `ulp_hi` and `count`.

The first row holds the exact results. Every bin is drawn equally wide, whatever it spans.
"""

import math
from collections.abc import Mapping

import numpy as np

from precisionlab.formats.format import Array
from precisionlab.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    PALETTE,
    Axes,
    Table,
    axes_for,
    caption,
    column,
    legend_above,
    literal,
    say_empty,
)

_DASHES = ("-", "--", "-.", ":")


def ulp_histogram(table: Table, *, ax: Axes = None, title: str = "", note: str = "") -> Axes:
    ax = axes_for(ax)
    counts, edges = column(table, "count"), column(table, "ulp_hi")
    for chosen, colour, label in ((edges <= 0.5, BLUE, "within 0.5 ULP"), (edges > 0.5, ORANGE, "beyond")):
        if counts[chosen].any():
            ax.bar(np.flatnonzero(chosen) - 0.5, counts[chosen], 0.9, color=colour, label=label)
    return _finish(ax, edges, counts.max(initial=0), title, note)


def compare_histograms(
    tables: Mapping[str, Table], *, ax: Axes = None, title: str = "", note: str = ""
) -> Axes:
    """Several distributions by name: the first filled, the rest as outlines over it."""
    ax = axes_for(ax)
    edges = max((column(table, "ulp_hi") for table in tables.values()), key=len)
    colours = (ORANGE, BLUE, *PALETTE[2:])
    for place, (name, table) in enumerate(tables.items()):
        counts = column(table, "count")
        look = {"linewidth": 1.8, "linestyle": _DASHES[(place - 1) % len(_DASHES)]}
        ax.stairs(
            counts,
            np.arange(counts.size + 1) - 1,
            color=colours[place % len(colours)],
            label=literal(name),
            **(look if place else {"fill": True, "alpha": 0.6}),
        )
    most = max(column(table, "count").max(initial=0) for table in tables.values())
    return _finish(ax, edges, most, title, note)


def before_after(before: Table, after: Table, *, ax: Axes = None, title: str = "", note: str = "") -> Axes:
    return compare_histograms({"before": before, "after": after}, ax=ax, title=title, note=note)


def _finish(ax: Axes, edges: Array, most: float, title: str, note: str) -> Axes:
    ax.set_ylim(0.5, max(2 * most, 10))
    ax.set_yscale("log")
    ax.set_xlim(-1.3, edges.size - 0.5)
    ax.grid(axis="y", alpha=0.25)
    if not most:
        say_empty(ax, "no output has a finite error")
    widths = np.diff(edges)
    even = int(np.sum(widths == widths[0])) if widths.size else 0
    label = "error (ULP); exact results stand left of 0"
    if even < widths.size:
        ax.axvline(even, color=GREY, linewidth=0.8, linestyle=":")
        label += f"; bins double from {edges[even]:g}"
    ticks = _ticks(edges.size, even, room=max(ax.bbox.width / ax.figure.dpi / 0.55, 3))
    ax.set_xticks(ticks, [_edge_label(edges[tick]) for tick in ticks])
    caption(ax, label, "outputs", title, note)
    legend_above(ax)
    return ax


def _ticks(bins: int, even: int, room: float) -> list[int]:
    stride = 1 << max(math.ceil(math.log2(max(bins, 1) / room)), 0)
    return sorted({*range(0, even + 1, stride), *range(even + stride, bins, stride)})


def _edge_label(edge: float) -> str:
    return f"{edge:g}" if edge < 1000 else f"$2^{{{round(math.log2(edge))}}}$"
