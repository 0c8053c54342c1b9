"""Adding up one output's scores, piece after piece, into mergeable totals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from precisionlab.accuracy import counting
from precisionlab.accuracy.outputs import Output
from precisionlab.accuracy.scoring import CLASSES, INEXACT, Scores, score
from precisionlab.accuracy.statistics import ZERO_EXPONENT, Element, Row, Totals
from precisionlab.formats.arrays import BLOCK, flat
from precisionlab.formats.bits import encode, hex_of, widen
from precisionlab.formats.format import Array, format_of
from precisionlab.machine.value import UNDEFINED
from precisionlab.reference.truth import Truth, carry_on

# No format holds this value, so an undefined output hashes unlike any defined one, whatever its fill.
_UNDEFINED_VALUE = math.pi
# Unusual elements are scored this many at a time, so that those in doubt can share the sums behind them.
_SCORING_BATCH = 1 << 20


@dataclass(frozen=True)
class Summary:
    """All that is kept of one output. Summaries of disjoint elements merge in any order."""

    normal: Totals = field(default_factory=Totals)
    subnormal: Totals = field(default_factory=Totals)
    digest: int = 0

    def merged(self, other: "Summary") -> "Summary":
        digest = (self.digest + other.digest) % 2**64
        return Summary(self.normal.merged(other.normal), self.subnormal.merged(other.subnormal), digest)

    def to_data(self) -> dict[str, Any]:
        regions = {"normal": self.normal.to_data(), "subnormal": self.subnormal.to_data()}
        return {"digest": f"{self.digest:016x}", **regions}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Summary":
        normal, subnormal = (Totals.from_data(data[region]) for region in ("normal", "subnormal"))
        return cls(normal, subnormal, int(data["digest"], 16))


def operand_keys(output: Output) -> Array | None:
    """Each element's key (see `counting`) by its operands. None unless the subject is elementwise."""
    keys = None
    for operand in output.operands:
        values, limit = flat(widen(operand)), format_of(operand).smallest_normal
        if keys is None:
            keys = counting.keys_of(values, limit)
        else:
            counting.flag_subnormals(values, np.array([limit], values.dtype), keys)
    return keys


def score_output(
    output: Output, truth: Truth, places: Array | None = None, checkpoint: Callable[[], None] = carry_on
) -> Scores:
    """The scores of an output's elements at sorted `places`, or of all of them, padding included."""
    part = output if places is None else output.at(places)
    keys = operand_keys(part)
    return score(
        flat(widen(part.values)),
        truth,
        output.format,
        places=places,
        subnormal=None if keys is None else keys & 1 != 0,
        undefined=None if part.marks is None else part.marks & UNDEFINED != 0,
        checkpoint=checkpoint,
    )


class Tally:
    """Takes the pieces of one output in order, at most 2^32 elements in all."""

    def __init__(self, checkpoint: Callable[[], None] = carry_on) -> None:
        self._checkpoint = checkpoint
        self._counters = counting.new_counters()
        self._digest = 0
        self._elements: dict[int, Element] = {}

    def add(self, output: Output, truth: Truth) -> None:
        got = flat(widen(output.values))
        self._add_digest(output, got)
        unusual = self._count_ordinary(output, got, truth)
        for first in range(0, unusual.size, _SCORING_BATCH):
            self._count_unusual(output, truth, unusual[first : first + _SCORING_BATCH])
        self._describe_newcomers(output, truth)

    def _add_digest(self, output: Output, got: Array) -> None:
        if output.marks is None and output.indices is None:
            self._digest += int(counting.digest_run(got, output.start))
            return
        places = output.scored_places()
        part, values = output.at(places), got[places].astype(np.float64)
        if part.marks is not None:
            values[part.marks & UNDEFINED != 0] = _UNDEFINED_VALUE
        self._digest += int(counting.digest_scattered(values, output.index_at(places)))

    def _count_ordinary(self, output: Output, got: Array, truth: Truth) -> Array:
        """Count what the hot loop can, and return the places of the rest."""
        format = output.format
        if output.marks is not None or output.indices is not None or format.tapered or not format.is_float:
            return output.scored_places()
        operands = operand_keys(output)
        unusual = []
        for first in range(0, got.size, BLOCK):
            block = slice(first, first + BLOCK)
            # Without operands the key is c's, so the loop may then take only elements where y is c.
            keys = counting.keys_of(got[block], 0.0) if operands is None else operands[block]
            # It also keeps no witnesses, so it may take inexact elements only once there is one.
            has_witness = self._counters.first_index[0, INEXACT] >= 0
            most_steps = 1.0 if has_witness and operands is not None else math.nan
            bounds, start = (truth.lo[block], truth.hi[block]), output.start + first
            places = counting.count_ordinary(
                got[block], *bounds, keys, start, format.grid, most_steps, self._counters
            )
            unusual.append(places + first if first else places)
        return unusual[0] if len(unusual) == 1 else np.concatenate([np.empty(0, np.int64), *unusual])

    def _count_unusual(self, output: Output, truth: Truth, places: Array) -> None:
        scores = score_output(output, truth, places, self._checkpoint)
        keys = operand_keys(output.at(places))
        if keys is None:
            keys = counting.keys_of(scores.want, 0.0)
        limit = output.format.smallest_normal
        counting.count_scored(scores, keys, output.index_at(places), limit, self._counters)

    def _describe_newcomers(self, output: Output, truth: Truth) -> None:
        """The loops keep only indices; look up the rest while this piece is at hand."""
        counters = self._counters
        listed = {*counters.worst_index.ravel().tolist(), *counters.first_index.ravel().tolist()} - {-1}
        if listed <= self._elements.keys():
            return
        indices = np.array(sorted(listed - self._elements.keys()))
        places = output.places_of(indices)
        fresh = describe_elements(output, places, score_output(output, truth, places, self._checkpoint))
        kept = {index: element for index, element in self._elements.items() if index in listed}
        self._elements = kept | {element.index_: element for element in fresh}

    def summary(self) -> Summary:
        return Summary(self._totals(0), self._totals(1), self._digest % 2**64)

    def _totals(self, region: int) -> Totals:
        counters = self._counters
        rows = {}
        for key in (2 * np.flatnonzero(counters.rows[region::2, counting.ELEMENTS]) + region).tolist():
            elements, misrounded, measured, max_steps = counters.rows[key].tolist()
            limbs = enumerate(counters.ulp_sums[key].tolist())
            ulp_sum = sum(limb << (counting.LIMB_BITS * place) for place, limb in limbs if limb)
            row = Row(elements, misrounded, measured, ulp_sum, float(counters.max_ulps[key]), max_steps)
            rows[key // 2 + ZERO_EXPONENT] = row
        worst, witnesses = (
            tuple(self._elements[index] for index in indices[region].tolist() if index >= 0)
            for indices in (counters.worst_index, counters.first_index)
        )
        return Totals(
            {
                name: count
                for name, count in zip(CLASSES, counters.classes[region].tolist(), strict=True)
                if count
            },
            {number: count for number, count in enumerate(counters.bins[region].tolist()) if count},
            rows,
            worst,
            witnesses,
        )


def describe_elements(output: Output, places: Array, scores: Scores) -> list[Element]:
    """The elements at `places`, given their scores."""
    part = output.at(places)
    operands = [hex_of(operand) for operand in part.operands]
    got, want = hex_of(part.values), hex_of(encode(scores.want, output.format))
    elements = []
    for row, index in enumerate(output.index_at(places).tolist()):
        category, measured = CLASSES[scores.classes[row]], scores.steps[row] >= 0
        element = Element(
            index,
            tuple(operand[row] for operand in operands),
            "" if category == "undefined" else got[row],
            "" if category == "undecided" else want[row],
            float(scores.ulps[row]) if measured else None,
            int(scores.steps[row]) if measured else None,
            category,
        )
        elements.append(element)
    return elements
