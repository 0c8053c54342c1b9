"""Adding up one output's scores, block after block, into mergeable totals."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import encode, hex_of, to_float64, widen
from precisionlab.formats.format import FP64, INT64, Array, format_of
from precisionlab.formats.integers import split
from precisionlab.program.marks import UNDEFINED
from precisionlab.reference.bounded import within_range
from precisionlab.reference.enclosure import Enclosure, Formula, FormulaEnclosure, carry_on
from precisionlab.scoring import counting, hot_path
from precisionlab.scoring.norms import NormTally
from precisionlab.scoring.outputs import Output, joined
from precisionlab.scoring.round_trip import RoundTrip
from precisionlab.scoring.scores import CLASSES, INEXACT, Scores, score
from precisionlab.scoring.statistics import Element, SumsByExponent, Totals

# No format holds this value, so an undefined output hashes unlike any defined one, whatever its fill.
_UNDEFINED_VALUE = math.pi
# Unusual elements are scored this many at a time, so that those in doubt can share the sums behind them.
_SCORING_BATCH = 1 << 20
_MOST_WAITING_BLOCKS, _FEW = 64, 1024
# Compiling the hot path takes far longer than scoring this many elements without it.
SMALL_OUTPUT = 1 << 17

_NO_VALUES = np.empty(0, np.float32)
_NOT_DIRECT = hot_path.NOT_DIRECT, _NO_VALUES, _NO_VALUES
_NO_BOUNDS = np.empty(0), np.empty(0)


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


def operand_keys(output: Output) -> Array | None:
    """Each element's key (see `counting`) by its operands. None unless the subject is elementwise."""
    keys = None
    for operand in output.operands:
        values, limit = flat(widen(operand)), format_of(operand).smallest_normal
        if keys is None:
            keys = counting.keys_of(values, limit)
        else:
            counting.flag_subnormals(values, values.dtype.type(limit), keys)
    return keys


def _key_sources(output: Output, got: Array) -> tuple[tuple[Array, Array, np.float32], Array]:
    """The `operands` and `keys` of the hot path, which makes the keys itself in the usual cases."""
    formats = set(map(format_of, output.operands))
    if len(output.operands) > 2 or len(formats) > 1 or any(not f.is_float or f is FP64 for f in formats):
        return (_NO_VALUES, _NO_VALUES, np.float32(0)), np.asarray(operand_keys(output))
    values = [flat(widen(operand)) for operand in output.operands] or [got]
    limit = np.float32(formats.pop().smallest_normal if formats else 0)
    return (values[0], values[1] if len(values) > 1 else _NO_VALUES, limit), np.empty(0, np.uint16)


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

    def __init__(self, checkpoint: Callable[[], None] = carry_on, *, norms: bool = False) -> None:
        self._checkpoint, self._norms = checkpoint, NormTally() if norms else None
        self._counters, self._scratch = counting.new_counters(), hot_path.new_scratch()
        self._digest = 0
        self._elements: dict[int, Element] = {}
        # Elements that the hot path set aside, with how many of each block's are still uncounted.
        # Scoring them has a high fixed cost, so those of many blocks wait to be scored together.
        self._waiting: list[tuple[Output, int]] = []
        self._formula: Formula | None = None

    def add(self, output: Output, enclosure: Enclosure) -> None:
        self._add_scores(output, enclosure)
        if self._norms:
            if (
                output.format.is_float
                and (bounded := within_range(enclosure, output.format)) is not enclosure
            ):
                enclosure = bounded
                enclosure.values()  # tighten it now: `score` might tighten only a bounded copy
            score_at = functools.partial(score_output, output, enclosure, checkpoint=self._checkpoint)
            self._norms.add(output, enclosure, operand_keys(output), score_at)

    def _add_scores(self, output: Output, enclosure: Enclosure) -> None:
        got = flat(widen(output.values))
        places, uncounted = self._count_ordinary(output, got, enclosure)
        # The norms tighten this very enclosure, so waiting would only have that done twice.
        if isinstance(enclosure, FormulaEnclosure) and not self._norms:
            self._formula = enclosure.formula
            self._waiting.append((output.at(places), uncounted))
            if len(self._waiting) == _MOST_WAITING_BLOCKS or uncounted > _FEW:
                self._score_waiting()
            return
        for first in range(0, uncounted, _SCORING_BATCH):
            batch = places[first : min(first + _SCORING_BATCH, uncounted)]
            self._count(output.at(batch), score_output(output, enclosure, batch, self._checkpoint))
        newcomers = output.places_of(self._newcomers())
        self._describe(output.at(newcomers), score_output(output, enclosure, newcomers, self._checkpoint))

    def _set_all_aside(self, output: Output, got: Array) -> tuple[Array, int]:
        places = output.scored_places()
        part, values = output.at(places), to_float64(got[places])
        if part.marks is not None:
            values[part.marks & UNDEFINED != 0] = _UNDEFINED_VALUE
        indices = output.index_at(places)
        self._digest += int(counting.digest_scattered(values, indices))
        if output.format is INT64:  # what float64 lost counts too
            rest = np.where(values == _UNDEFINED_VALUE, 0, split(got[places])[1])
            self._digest += int(counting.digest_scattered(rest[rest != 0], ~indices[rest != 0]))
        return places, places.size

    def _count_ordinary(self, output: Output, got: Array, enclosure: Enclosure) -> tuple[Array, int]:
        """Count what the hot path can; return the places set aside, and how many of them are uncounted."""
        format = output.format
        if output.marks is not None or output.indices is not None or format.tapered or not format.is_float:
            return self._set_all_aside(output, got)
        if output.start + got.size <= SMALL_OUTPUT:
            return self._set_all_aside(output, got)
        direct = enclosure.direct() if isinstance(enclosure, FormulaEnclosure) else None
        bounds = _NO_BOUNDS if direct else (enclosure.lo, enclosure.hi)
        # The hot path keeps no witnesses, and without operands it goes by y's exponent, which must be c's.
        take_inexact = bool(output.operands) and bool(self._counters.first_index[0, INEXACT] >= 0)
        settings = output.start, format.grid, take_inexact, self._scratch, self._counters
        operands, keys = _key_sources(output, got)
        places, uncounted, digest = hot_path.count_ordinary(
            got, direct or _NOT_DIRECT, bounds, operands, keys, *settings
        )
        self._digest += int(digest)
        return places, uncounted

    def _score_waiting(self) -> None:
        if self._formula is None or not self._waiting:
            return
        parts, counts = zip(*self._waiting, strict=True)
        self._waiting = []
        output = joined(parts)
        scores = score_output(output, self._formula(output.operands), None, self._checkpoint)
        # Each part ends with elements that are counted already, and are here only to be described.
        ends = np.cumsum([part.values.size for part in parts]).tolist()
        for start, count in zip([0, *ends], counts, strict=False):
            if count:
                uncounted = slice(start, start + count)
                self._count(output.at(uncounted), scores.at(uncounted))
        places = np.flatnonzero(np.isin(output.all_indices(), self._newcomers()))
        self._describe(output.at(places), scores.at(places))

    def _count(self, output: Output, scores: Scores) -> None:
        keys = operand_keys(output)
        if keys is None:
            keys = counting.keys_of(scores.want, 0.0)
        indices = output.all_indices()
        counting.count_scored(scores, keys, indices, output.format.smallest_normal, self._counters)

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
        self._score_waiting()
        return Summary(self._totals(0), self._totals(1), self._digest % 2**64)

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
            self._norms.regions[region] if self._norms else None,
        )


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
