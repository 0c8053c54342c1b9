"""Judging a dump as far as it is printed. A printed number stands for every value that prints so."""

import copy
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from precisionlab.formats.bits import rounded_to, to_float64
from precisionlab.formats.format import Array
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.layouts import Block
from precisionlab.tools.explain.dump_alignment import Alignment
from precisionlab.tools.explain.part import Dumps, Part
from precisionlab.tools.explain.ranges import ValueRange, where
from precisionlab.tools.explain.replays import Replays
from precisionlab.tools.explain.scenario import Scenario


class Printed(NamedTuple):
    """The values that each array's numbers may stand for, where a file does not fix them."""

    inputs: Mapping[int, ValueRange]
    device: ValueRange | None
    golden: ValueRange | None


def settled(
    alignment: Alignment, name: str, dumps: Dumps, printed: Printed, scenario: Scenario
) -> tuple[Dumps, int]:
    """The dumps at their most favourable values, and how many outputs the inputs leave open."""
    device, open_outputs = _favourable(
        alignment, name, dumps.device, printed.device, printed.inputs, scenario
    )
    golden = dumps.golden
    if golden is not None and (printed.golden or golden.dtype == device.dtype):
        arrays = golden, *(printed.golden or ValueRange.point(golden))[:2]
        golden, lo, hi = (rounded_to(to_float64(array), alignment.formats[name]) for array in arrays)
        golden, _ = _favourable(alignment, name, golden, ValueRange(lo, hi), printed.inputs, scenario)
    return Dumps(device, golden, dumps.peer), open_outputs


def _favourable(
    alignment: Alignment,
    name: str,
    dump: Array,
    ends: ValueRange | None,
    inputs: Mapping[int, ValueRange],
    scenario: Scenario,
) -> tuple[Array, int]:
    """The correctly rounded value, where the printing allows that; or else the nearest to the scenario's."""
    ends, open_outputs = ends or ValueRange.point(dump), 0
    three = Dumps(dump, *(alignment.fitted(name, end, "output") for end in (ends.lo, ends.hi)))
    out, layouts = np.array(dump).reshape(-1), [copy.copy(alignment.layout) for _ in range(2)]
    for end, layout in enumerate(layouts):
        layout.source = tuple(
            inputs[p][end] if p in inputs else x for p, x in enumerate(alignment.job.operands)
        )
    for low, high, block in zip(
        *(own.blocks(0, own.size) for own in (*layouts, alignment.layout)), strict=True
    ):
        part = Part(alignment, name, three, alignment.job.scored(block, *alignment.sides(name, three)))
        least, most = (to_float64(side.values) for side in part.scored.sides[1:3])
        format = part.device.format
        want, undecided = round_enclosure(part.scored.enclosure, format)
        if inputs:
            pairs = enumerate(zip(low.operands, high.operands, strict=True))
            ranges = tuple(ValueRange(*pair) if place in inputs else pair[0] for place, pair in pairs)
            # A flush hides how far the correctly rounded result can move.
            doubts = [
                _doubt(part.replays, own, block, block._replace(operands=ranges))
                for own in (scenario, scenario.departed("flush", "none"))
            ]
            down, up = np.max(doubts, axis=0)
            with np.errstate(invalid="ignore"):
                least, most = least - up, most + down
            sizes = part.scored.sizes(want, undecided)
            open_outputs += int(np.sum(np.isinf(down + up) | ((down + up > 2 * sizes) & (sizes > 0))))
        given = part.replays.gives(scenario, np.arange(want.size))
        right = (least <= want) & (want <= most) & ~undecided
        best = rounded_to(np.where(right, want, np.clip(given, least, most)), format)
        movable = (least < most) & (right | (given == given))
        out[part.device.all_indices()] = where(movable, best, part.device.values)
    return out.reshape(dump.shape), open_outputs


def _doubt(replays: Replays, scenario: Scenario, nearest: Block, ranges: Block) -> tuple[Array, Array]:
    """How much farther down and up each result can lie, because the inputs are not known to the bit."""
    (lowest, highest), (low, high) = (replays.reach(scenario, block) for block in (ranges, nearest))
    with np.errstate(invalid="ignore"):
        down, up = np.subtract(low, lowest, dtype=np.float64), np.subtract(highest, high, dtype=np.float64)
        # Where the nearest inputs meet a pole, any result can come of those beside them.
        at_pole = ~np.isfinite(low) & (lowest < highest)
    return np.where(at_pole, np.inf, np.fmax(down, 0)), np.where(at_pole, np.inf, np.fmax(up, 0))
