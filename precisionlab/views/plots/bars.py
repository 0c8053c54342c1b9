"""Bars, one for each call site or layer."""

import numpy as np

from precisionlab.views.plots.style import (
    BLUE,
    ORANGE,
    VERMILION,
    Axes,
    Canvas,
    Columns,
    column,
    literal,
)


def blame_bars(canvas: Canvas, table: Columns, most: int) -> Axes:
    """From `op`, `line`, `share`, `nonfinite`, `amplifier`, `amplifier_line` and `stack`, largest first."""
    from matplotlib.ticker import PercentFormatter

    shares = column(table, "share")
    sites = table.head(most)
    ax = canvas.open((7.0, 1.9 + 0.35 * len(sites)))
    names, remarks = _sites(sites), []
    for site in sites.itertuples():
        amplified = f", amplified by {site.amplifier} at line {site.amplifier_line}" if site.amplifier else ""
        nonfinite = f", and {site.nonfinite:,} non-finite" if site.nonfinite else ""
        remarks.append(f"{site.share:.1%}{amplified}{nonfinite}")
    # A helper's line is one site for each of its callers.
    stacks = zip(names, table["stack"], strict=False)
    names = [name + _callers(stack) if names.count(name) > 1 else name for name, stack in stacks]
    if shares.size > most:
        shares = np.append(shares[:most], shares[most:].sum())
        names.append(f"{len(table['op']) - most} more")
        remarks.append(f"{shares[-1]:.1%}")
    colours = [ORANGE if "amplified" in remark else BLUE for remark in remarks]
    ax.barh(np.arange(shares.size), shares, color=colours, tick_label=names)
    for place, (share, remark) in enumerate(zip(shares, remarks, strict=True)):
        inside = share > 0.5
        ink = "white" if inside and colours[place] == BLUE else "black"
        look = {"ha": "right" if inside else "left", "va": "center", "fontsize": 8, "color": ink}
        ax.text(share + (-0.01 if inside else 0.01), place, literal(remark), **look)
    ax.set_xlim(0, 1)
    ax.set_ylim(max(shares.size, 1) - 0.4, -0.6)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return canvas.finish("share of the mean error", "call site")


def cost_bars(canvas: Canvas, table: Columns) -> Axes:
    """From `op`, `line`, `algo`, `cost` and `was_cost`."""
    names = _sites(table)
    ax = canvas.open((7.0, 2.2 + 0.4 * len(names)))
    places, costs = np.arange(len(names)), column(table, "cost")
    ax.barh(places - 0.2, column(table, "was_cost"), 0.38, color=ORANGE, label="as written")
    advised = ax.barh(places + 0.2, costs, 0.38, color=BLUE, label="advised")
    modes = [algo if isinstance(algo, str) else "" for algo in table["algo"]]
    ax.bar_label(advised, modes, padding=3, fontsize=8)
    ax.set_yticks(places, names)
    ax.set_ylim(max(len(names), 1) - 0.4, -0.6)
    ax.set_xlim(0, max(ax.get_xlim()[1], 1.5 * costs.max(initial=1)))
    return canvas.finish("cost (instructions)", "call site")


def _sites(table: Columns) -> list[str]:
    return [f"{op}, line {line}" if line else op for op, line in zip(table["op"], table["line"], strict=True)]


def step_errors(canvas: Canvas, table: Columns) -> Axes:
    """From `op`, `line`, `own_ulp` and `ulp`, in running order. Infinite errors are marked at the top."""
    ax = canvas.open()
    own, so_far = column(table, "own_ulp"), column(table, "ulp")
    places = np.arange(own.size)
    ax.bar(places, np.where(np.isfinite(own), own, 0), color=ORANGE, label="the step's own error")
    ax.plot(places, np.where(np.isfinite(so_far), so_far, np.nan), "o-", color=BLUE, label="error so far")
    canvas.mark_nonfinite(places[np.isinf(so_far)])
    names = _sites(table)
    stride = max(-(-own.size // 25), 1)
    ax.set_xticks(
        places[::stride], names[::stride], rotation=40, ha="right", rotation_mode="anchor", fontsize=8
    )
    return canvas.finish_errors("step", np.concatenate([own, so_far]))


def _callers(stack: str) -> str:
    """The lines of the nearest callers, innermost first."""
    lines = [call.rpartition(":")[2] for call in stack.split(" > ")[-2:-5:-1]]
    return f"\nfrom {', '.join(lines)}" if lines else ""


def layer_bars(canvas: Canvas, table: Columns, most: int) -> Axes:
    """From `layer`, `type`, `effect` and `rel_l2`, largest effect first. Infinite ones reach the edge."""
    rows = table[table["effect"] > 0].head(most)
    ax = canvas.open((7.0, 2.8 + 0.26 * len(rows)))
    effects, own, places = column(rows, "effect"), column(rows, "rel_l2"), np.arange(len(rows))
    sizes = np.concatenate([effects, own])
    finite = sizes[np.isfinite(sizes)] if np.isfinite(sizes).any() else np.ones(1)
    least, edge = 10.0 ** np.floor(np.log10(finite.min() / 1.5)), finite.max() * 3
    for shown, colour, label in (
        (np.isfinite(effects), BLUE, "effect on the model's output"),
        (np.isinf(effects), VERMILION, "output not finite"),
    ):
        if shown.any():
            ax.barh(places[shown], np.minimum(effects, edge)[shown], 0.7, color=colour, label=label)
    if len(rows):
        ax.plot(own, places, "D", color=ORANGE, markersize=5, label="the layer's own error")
    names = [literal(f"{name} ({kind})") for name, kind in zip(rows["layer"], rows["type"], strict=True)]
    ax.set_yticks(places, names, fontsize=8)
    ax.set(xscale="log", xlim=(least, edge), ylim=(max(len(rows), 1) - 0.4, -0.6))
    ax.grid(axis="x", alpha=0.25)
    return canvas.finish("relative L2 error", "", empty="" if len(rows) else "no layer changes the output")
