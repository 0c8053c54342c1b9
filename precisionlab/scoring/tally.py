"""Adding up one output's scores, block after block, into mergeable totals."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import encode, hex_of, to_float64, widen
from precisionlab.formats.format import INT64, Array, Format
from precisionlab.formats.integers import split
from precisionlab.program.marks import UNDEFINED
from precisionlab.reference.enclosure import Enclosure, Formula, carry_on
from precisionlab.reference.loops import Bounds
from precisionlab.reference.tiled import Work
from precisionlab.scoring import counting, hot_path
from precisionlab.scoring.norms import Norms, Squares, norms_of
from precisionlab.scoring.outputs import Output, operand_keys
from precisionlab.scoring.round_trip import RoundTrip
from precisionlab.scoring.scores import CLASSES, Scores, score
from precisionlab.scoring.statistics import Element, SumsByExponent, Totals

# No format holds this value, so an undefined output hashes unlike any defined one, whatever its fill.
_UNDEFINED_VALUE = math.pi
# Unusual elements are scored this many at a time, so that those in doubt can share the sums behind them.
_SCORING_BATCH = 1 << 20
_MOST_ASIDE = 1 << 14


@dataclass(frozen=True)
class Summary:
    """All that is kept of one output. Summaries of disjoint elements merge in any order."""

    normal: Totals = field(default_factory=Totals)
    subnormal: Totals = field(default_factory=Totals)
    digest: int = 0
    round_trip: RoundTrip = field(default_factory=RoundTrip)
    """For a quantiser's codes."""

    def merged(self, other: "Summary") -> "Summary":
        digest = (self.digest + other.digest) % 2**64
        regions = self.normal.merged(other.normal), self.subnormal.merged(other.subnormal)
        return Summary(*regions, digest, self.round_trip.merged(other.round_trip))

    def to_data(self) -> dict[str, Any]:
        regions = {"normal": self.normal.to_data(), "subnormal": self.subnormal.to_data()}
        round_trip = {"round_trip": self.round_trip.to_data()} if self.round_trip != RoundTrip() else {}
        return {"digest": f"{self.digest:016x}", **regions, **round_trip}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> "Summary":
        normal, subnormal = (Totals.from_data(data[region]) for region in ("normal", "subnormal"))
        return cls(normal, subnormal, int(data["digest"], 16), RoundTrip.from_data(data.get("round_trip")))


def score_output(
    output: Output,
    enclosure: Enclosure,
    places: Array | None = None,
    checkpoint: Callable[[], None] = carry_on,
) -> Scores:
    """The scores of an output's elements at sorted `places`, or of all of them, padding included."""
    part = output if places is None else output.at(places)
    keys = operand_keys(part)
    return score(
        flat(widen(part.values)),
        enclosure,
        output.format,
        places=places,
        subnormal=None if keys is None else keys & 1 != 0,
        undefined=None if part.marks is None else part.marks & UNDEFINED != 0,
        checkpoint=checkpoint,
    )


class Tally:
    """Takes the blocks of one output in order, at most 2^32 elements in all."""

    def __init__(
        self, checkpoint: Callable[[], None] = carry_on, *, norms: bool = False, large: bool = False
    ) -> None:
        self._checkpoint, self._counters = checkpoint, counting.new_counters()
        self._scratch = hot_path.Scratch.new() if large else None
        self._norms, self._squares = (
            [Norms(), Norms()] if norms else None,
            Squares.new(2 if norms and large else 0),
        )
        self._digest = 0
        self._elements: dict[int, Element] = {}
        self._aside: list[tuple[Output, Array]] = []
        """Elements of earlier blocks that wait to be described, with a mask of those not yet counted."""
        self._formula: Formula | None = None

    def add(self, output: Output, enclosure: Enclosure) -> None:
        is_hot = self._scratch and output.marks is None and output.values.size and _is_plain(output.format)
        if not (is_hot and enclosure.pending and enclosure.formula):
            self._catch_up()
        if not is_hot:
            self._score(output, enclosure, self._set_all_aside(output, flat(widen(output.values))))
            return
        left = self._count_ordinary(output, enclosure.pending or (enclosure.lo, enclosure.hi))
        if enclosure.pending is None:
            self._score(output, enclosure, left)
            return
        newcomers = self._newcomers()
        worst = output.places_of(newcomers[newcomers >= output.index_at(np.zeros(1, np.int64))])
        kept = np.insert(left, at := np.searchsorted(left, worst), worst)
        uncounted = np.insert(np.ones(left.size, np.bool_), at, False)
        if enclosure.formula is None:
            self._finish(output.at(kept), enclosure.at(kept), uncounted)
            return
        # The later tiers cost the same for a few elements as for thousands, so blocks share a visit.
        self._aside.append((output.at(kept), uncounted))
        self._formula = enclosure.formula
        if sum(mask.size for _, mask in self._aside) >= _MOST_ASIDE:
            self._catch_up()

    def _catch_up(self) -> None:
        aside, self._aside = self._aside, []
        if aside and self._formula:
            parts, masks = zip(*aside, strict=True)
            output = Output.joined(parts)
            self._finish(output, self._formula(output.operands).whole(), np.concatenate(masks))

    def _finish(self, output: Output, enclosure: Enclosure, uncounted: Array) -> None:
        """Now the interval tier has seen to what the rough one left unknown."""
        if (places := np.flatnonzero(uncounted)).size:
            bounds = enclosure.lo[places], enclosure.hi[places]
            places = places[self._count_ordinary(output.at(places), bounds, late=True)]
        self._score(output, enclosure, places)

    def _score(self, output: Output, enclosure: Enclosure, places: Array) -> None:
        for first in range(0, places.size, _SCORING_BATCH):
            batch = places[first : first + _SCORING_BATCH]
            self._count(output.at(batch), score_output(output, enclosure, batch, self._checkpoint))
        if (newcomers := output.places_of(self._newcomers())).size:
            self._describe(output.at(newcomers), score_output(output, enclosure, newcomers, self._checkpoint))

    def _set_all_aside(self, output: Output, got: Array) -> Array:
        places = output.scored_places()
        part, values = output.at(places), to_float64(got[places])
        if part.marks is not None:
            values[part.marks & UNDEFINED != 0] = _UNDEFINED_VALUE
        indices = output.index_at(places)
        self._digest += int(counting.digest_scattered(values, indices))
        if output.format is INT64:  # what float64 lost counts too
            rest = np.where(values == _UNDEFINED_VALUE, 0, split(got[places])[1])
            self._digest += int(counting.digest_scattered(rest[rest != 0], ~indices[rest != 0]))
        return places

    def _count_ordinary(self, output: Output, exact: Bounds | Work, late: bool = False) -> Array:
        """Count what the hot path can, and return the places left."""
        assert self._scratch
        return hot_path.count(output, exact, self._scratch, self._counters, self._squares, late)

    def _count(self, output: Output, scores: Scores) -> None:
        keys = operand_keys(output)
        if keys is None:
            keys = counting.keys_of(scores.want, 0.0)
        format = output.format
        counting.count_scored(scores, keys, output.all_indices(), format.smallest_normal, self._counters)
        if self._norms:
            subnormal = (keys & 1 != 0) | ((scores.want != 0) & (abs(scores.want) < format.smallest_normal))
            for region, chosen in enumerate((~subnormal, subnormal)):
                own = norms_of(widen(output.values), scores, chosen, format.is_float)
                self._norms[region] = self._norms[region].merged(own)

    def _listed(self) -> set[int]:
        counters = self._counters
        return {*counters.worst_index.ravel().tolist(), *counters.first_index.ravel().tolist()} - {-1}

    def _newcomers(self) -> Array:
        """The loops keep only indices. These have yet to be described, while their block is at hand."""
        return np.array(sorted(self._listed() - self._elements.keys()), np.int64)

    def _describe(self, output: Output, scores: Scores) -> None:
        fresh = describe_elements(output, np.arange(output.values.size), scores)
        kept = {index: self._elements[index] for index in self._listed() & self._elements.keys()}
        self._elements = kept | {element.index_: element for element in fresh}

    def summary(self) -> Summary:
        self._catch_up()
        if self._scratch:
            hot_path.finish(self._scratch, self._counters)
        digest = self._digest + (int(self._scratch.digest[0]) if self._scratch else 0)
        return Summary(self._totals(0), self._totals(1), digest % 2**64)

    def _totals(self, region: int) -> Totals:
        counters = self._counters
        counts, limbs = counters.rows[region::2].T, counters.ulp_sums[region::2].T
        sums = np.zeros((4, counts.shape[1]), object)
        sums[:3] = counts[[counting.ELEMENTS, counting.MISROUNDED, counting.MEASURED]]
        for place in np.flatnonzero(limbs.any(axis=1)).tolist():
            sums[3] += limbs[place].astype(object) << (counting.LIMB_BITS * place)
        rows = SumsByExponent(sums, np.stack([counters.max_ulps[region::2], counts[counting.MAX_STEPS]]))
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
            int(counters.undecided_with_ulp[region]),
            self._norms_of(region),
        )

    def _norms_of(self, region: int) -> Norms | None:
        if self._norms is None:
            return None
        return self._norms[region].merged(self._squares.norms(region) if self._scratch else Norms())


def _is_plain(format: Format) -> bool:
    """Whether it has signed zeros, evenly spaced binades, and a value for what overflows."""
    return format.is_float and format.signed and not (format.tapered or format.is_nibble)


def describe_elements(output: Output, places: Array, scores: Scores) -> list[Element]:
    """The elements at `places`, given their scores."""
    part = output.at(places)
    operands = [hex_of(operand) for operand in part.operands]
    got, want = hex_of(part.values), hex_of(encode(scores.want, output.format))
    elements = []
    for row, index in enumerate(output.index_at(places).tolist()):
        category, ulp, steps = CLASSES[scores.classes[row]], float(scores.ulps[row]), int(scores.steps[row])
        element = Element(
            index,
            tuple(operand[row] for operand in operands),
            "" if category == "undefined" else got[row],
            "" if category == "undecided" else want[row],
            None if math.isnan(ulp) else ulp,
            None if steps < 0 else steps,
            category,
        )
        elements.append(element)
    return elements
