"""The pass over a whole dump: scoring, sorting into causes, and what is kept of each block."""

import functools
import itertools
import math
import mmap
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from precisionlab.formats.bits import encode, hex_of, to_bits, to_float64, widen
from precisionlab.formats.format import Array
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.scored import ScoredBlock
from precisionlab.run.tasks import merged_by_key
from precisionlab.scoring.outputs import Output
from precisionlab.scoring.scores import Scores
from precisionlab.scoring.statistics import Element
from precisionlab.scoring.tally import Summary, Tally, describe_elements
from precisionlab.tools.explain.causes import AGREES, CAUSES, UNEXPLAINED, WITHIN_BOUND, Judge
from precisionlab.tools.explain.dump_alignment import Alignment
from precisionlab.tools.explain.part import Dumps, Part
from precisionlab.tools.explain.ranges import same
from precisionlab.tools.explain.survey import OPEN, Survey
from precisionlab.tools.standards.figures import Figure
from precisionlab.tools.standards.fused import FORMATS
from precisionlab.tools.standards.judging import Measurer, approximation

BINS = 128
"""The output is cut into at most this many runs of indices, in each of which the causes are counted."""
WORST_KEPT = 8
STRAYS_KEPT = 4096
_MOST_MAPPED = 1 << 20
_SUM_ORDER = CAUSES.index("sum_order")
_BY_BOUND = np.isin([*CAUSES, "agrees"], ("within_bound", "cancellation", "sum_order"))


class Mismatch(NamedTuple):
    element: Element
    cause: str
    severity: float
    values: Mapping[str, Any]
    """What is shown beside the element's bits: decimals, the golden and the exact value."""


class Strays(NamedTuple):
    """The first unexplained elements, in which patterns are looked for."""

    indices: Array = np.empty(0, np.int64)
    got: Array = np.empty(0)
    want: Array = np.empty(0)

    def merged(self, other: "Strays") -> "Strays":
        columns = [np.concatenate(pair) for pair in zip(self, other, strict=True)]
        order = np.argsort(columns[0])[:STRAYS_KEPT]
        return Strays(*(column[order] for column in columns))


@dataclass(frozen=True)
class Classified:
    """What some blocks came to. They merge in any order."""

    summaries: Mapping[str, Summary] = field(default_factory=dict)
    """Of the `device` and the `golden`."""
    bins: Array = field(default_factory=lambda: np.zeros((len(CAUSES), BINS), np.int64))
    worst: tuple[Mismatch, ...] = ()
    """Of each cause."""
    strays: Strays = field(default_factory=Strays)
    last_stray: int = -1
    counts: Counter[str] = field(default_factory=Counter)
    """`unwritten`: unexplained elements that the kernel never writes. `zeros`: those that are zero.

    `gross`: those that no rounding could put so far off. `beyond_models`: those far above any model's.
    `far`: elements as far off as that, which a worst-case bound explains.
    """
    farthest: tuple[float, int] = (0, 0)
    """Of those that are `far`: the largest relative error, and minus its index."""
    device_bits: int = 0
    """The OR of the finite outputs' bits, up to its lowest 1. `wanted_bits` is the same of c."""
    wanted_bits: int = 0
    figures: Mapping[str, Figure] = field(default_factory=dict)

    def merged(self, other: "Classified") -> "Classified":
        ranked = sorted(self.worst + other.worst, key=lambda own: (-own.severity, own.element.index_))
        worst = [[element for element in ranked if element.cause == cause][:WORST_KEPT] for cause in CAUSES]
        return Classified(
            merged_by_key(self.summaries, other.summaries),
            self.bins + other.bins,
            tuple(element for elements in worst for element in elements),
            self.strays.merged(other.strays),
            max(self.last_stray, other.last_stray),
            self.counts + other.counts,
            max(self.farthest, other.farthest),
            self.device_bits | other.device_bits,
            self.wanted_bits | other.wanted_bits,
            merged_by_key(self.figures, other.figures),
        )


def bin_width(size: int) -> int:
    return -(-size // BINS)


@dataclass
class Audit:
    """The reducer for one output."""

    alignment: Alignment
    name: str
    dumps: Dumps
    judge: Judge
    survey: Survey
    standards: Sequence[str]
    labels: Array | None
    """If given, each element's cause is written here."""
    _classified: Classified = field(default_factory=Classified)
    _tallies: dict[str, Tally] = field(default_factory=dict)
    _measurer: Measurer | None = None
    _bins: Array = field(default_factory=lambda: Classified().bins)
    """Of the elements that the survey names."""
    _device_bits: int = 0
    _wanted_bits: int = 0
    _mapped: int = 0

    def add(self, scored: ScoredBlock) -> None:
        part = Part(self.alignment, self.name, self.dumps, scored)
        for role, values in (("device", part.device.values), ("golden", part.rounded_golden)):
            if values is not None:
                if role not in self._tallies:
                    self._tallies[role] = part.scored.new_tally()
                self._tallies[role].add(part.device._replace(values=values), part.scored.enclosure)
        if part.scored.large and part.device.format in FORMATS and part.device.marks is None:
            want, undecided, labels = self.survey.labels(part)
            self._count_labels(part.device, labels)
            places = np.flatnonzero(labels == OPEN)
        else:
            want, undecided = round_enclosure(part.scored.enclosure, part.device.format)
            places = part.device.scored_places()
        self._note_every_element(part, want)
        if places.size:
            self._classified = self._classified.merged(self._replayed(part, want, undecided, places))
            self._raise_gates()
        self._mapped += part.device.values.size
        if self._mapped >= _MOST_MAPPED:
            self._release()

    def _release(self) -> None:
        self._mapped = 0
        for array in (*self.dumps, *self.alignment.job.operands):
            _release_pages(array)

    def outcome(self) -> Classified:
        self._release()
        summaries = {role: own.summary() for role, own in self._tallies.items()}
        figures = self._measurer.figures() if self._measurer else {}
        bits: dict[str, Any] = {"device_bits": self._device_bits, "wanted_bits": self._wanted_bits}
        return self._classified.merged(Classified(summaries, self._bins, figures=figures, **bits))

    def _raise_gates(self) -> None:
        for cause, gate in self.survey.gates.items():
            worst = [own.severity for own in self._classified.worst if own.cause == CAUSES[cause]]
            self.survey.gates[cause] = max([gate, *worst[WORST_KEPT - 1 :]])

    def _note_every_element(self, part: Part, want: Array) -> None:
        device, saturate = part.device, self.alignment.job.chip.saturate
        exact = functools.partial(approximation, part.scored.enclosure, want, device)
        self._measurer = self._measurer or Measurer(
            self.standards, saturate=saturate, large=part.scored.large
        )
        self._measurer.add(device, part.golden, want if part.peer is None else part.peer, exact)
        if not self._device_bits & 1:
            self._device_bits |= _finite_bits(device.values)
        if not self._wanted_bits & 1:
            self._wanted_bits |= _finite_bits(encode(want, device.format))

    def _count_labels(self, device: Output, labels: Array) -> None:
        if self.labels is not None:
            run = slice(device.start, device.start + labels.size)
            self.labels[run if device.indices is None else device.indices] = np.minimum(labels, AGREES)
        width = bin_width(self.dumps.device.size)
        first, last = (device.index_at(np.array([0, labels.size - 1])) // width).tolist()
        edges = device.places_of(np.arange(first + 1, last + 1) * width).tolist()
        for number, (start, stop) in enumerate(itertools.pairwise([0, *edges, labels.size]), first):
            for cause in self.survey.gates:
                self._bins[cause, number] += np.count_nonzero(labels[start:stop] == cause)

    def _replayed(self, part: Part, want: Array, undecided: Array, places: Array) -> Classified:
        """The causes of those among `places` at which the device differs from c or from the golden."""
        device, golden = part.device, part.rounded_golden
        got, c = widen(device.values[places]), want[places]
        # An undecided zero differs from all but zeros.
        unknown = undecided[places] & ((c != 0) | (got == 0) | device.format.is_integer)
        wrong = ~same(got, c) | unknown
        disputed = np.zeros_like(wrong) if golden is None else ~same(got, widen(golden[places]))
        rows = np.flatnonzero((wrong | disputed) & (device.marks is None or device.marks[places] == 0))
        undecided[places] = unknown
        places, got, c, unknown, wrong, disputed = (
            x[rows] for x in (places, got, c, unknown, wrong, disputed)
        )
        scores = part.scored.scores(places)

        causes, off, right = np.empty(places.size, np.int64), np.flatnonzero(wrong), np.flatnonzero(~wrong)
        causes[off] = self.judge.device_causes(part.replays, places[off], got[off], scores.steps[off])
        if golden is not None:
            causes[right] = self.judge.golden_causes(
                part.replays, places[right], widen(golden[places[right]])
            )
        if part.unwritten is not None:
            causes[wrong & part.unwritten[places]] = UNEXPLAINED
        # An undecided element is not known to differ from c, so it counts only if something else is amiss.
        causes[unknown & ~disputed & (causes == WITHIN_BOUND)] = AGREES
        with np.errstate(all="ignore"):
            sizes = part.scored.sizes(want, undecided)[places] if part.scored.row_length else abs(c)
            errors = abs(got.astype(np.float64) - c) / sizes
        if self.judge.order_is_bounded:
            causes[(causes == _SUM_ORDER) & (errors > self.judge.limit)] = UNEXPLAINED
        found = self._entries(part, want, places, scores, causes)
        strays = causes == UNEXPLAINED
        gross = self.judge.are_gross(part.replays, places[strays], got[strays], c[strays], sizes[strays])
        far = np.flatnonzero(wrong & (errors > self.judge.limit) & np.isfinite(errors) & _BY_BOUND[causes])
        worst = far[np.argsort(-errors[far], kind="stable")[:1]]
        farthest = zip(errors[worst].tolist(), (-device.index_at(places[worst])).tolist(), strict=True)
        counts = Counter(gross=int(gross.sum()), far=far.size)
        counts["beyond_models"] = int(np.sum((causes == UNEXPLAINED) & (errors > self.judge.limit)))
        return found.merged(Classified(counts=counts, farthest=next(farthest, (0, 0))))

    def _entries(self, part: Part, want: Array, places: Array, scores: Scores, causes: Array) -> Classified:
        device, golden, enclosure = part.device, part.golden, part.scored.enclosure
        indices = device.index_at(places)
        if self.labels is not None:
            self.labels[indices] = causes
        cells = np.bincount(
            causes * BINS + indices // bin_width(self.dumps.device.size), minlength=(AGREES + 1) * BINS
        )
        strays = places[causes == UNEXPLAINED]
        first = strays[:STRAYS_KEPT]
        unwritten = 0 if part.unwritten is None else int(part.unwritten[strays].sum())
        exact = functools.partial(approximation, enclosure, want, device)
        return Classified(
            bins=cells.reshape(-1, BINS)[:AGREES],
            worst=tuple(_worst(device, golden, exact, places, scores, causes)),
            strays=Strays(device.index_at(first), to_float64(device.values[first]), want[first]),
            last_stray=int(device.index_at(strays[-1:]).max(initial=-1)),
            counts=Counter(unwritten=unwritten, zeros=int((widen(device.values[strays]) == 0).sum())),
        )


def _finite_bits(values: Array) -> int:
    return int(np.bitwise_or.reduce(to_bits(values) * np.isfinite(widen(values))))


def _release_pages(array: Any) -> None:
    """Unmap what has been read of a read-only file, so that resident memory does not grow with the dump."""
    while isinstance(array, np.ndarray):
        if isinstance(array, np.memmap) and array.mode == "r" and hasattr(array.base, "madvise"):
            array.base.madvise(mmap.MADV_DONTNEED)  # type: ignore[union-attr]
        array = array.base


def _worst(
    device: Output,
    golden: Array | None,
    exact: Callable[[Array], Array],
    places: Array,
    scores: Scores,
    causes: Array,
) -> list[Mismatch]:
    """The worst of each cause: by the device's error, or failing that by its distance from the golden."""
    severity = np.nan_to_num(scores.ulps, nan=math.inf, posinf=math.inf)
    if golden is not None:
        right = np.flatnonzero(same(widen(device.values[places]), scores.want))
        with np.errstate(all="ignore"):
            distance = abs(to_float64(golden[places[right]]) / scores.want[right] - 1)
        severity[right] = np.nan_to_num(distance, nan=math.inf, posinf=math.inf)
    chosen = [_highest(np.flatnonzero(causes == cause), severity) for cause in range(AGREES)]
    rows = np.sort(np.concatenate(chosen))
    at = places[rows]
    columns = {
        f"x{place}_value": to_float64(operand[at]).tolist() for place, operand in enumerate(device.operands)
    }
    columns |= {"device_value": to_float64(device.values[at]).tolist(), "exact": exact(at).tolist()}
    if golden is not None:
        columns |= {"golden": hex_of(golden[at]), "golden_value": to_float64(golden[at]).tolist()}
    return [
        Mismatch(element, CAUSES[causes[row]], float(severity[row]), dict(zip(columns, values, strict=True)))
        for row, element, *values in zip(
            rows, describe_elements(device, at, scores.at(rows)), *columns.values(), strict=True
        )
    ]


def _highest(rows: Array, severity: Array) -> Array:
    """Ties go to the lowest index."""
    if rows.size > WORST_KEPT:
        rows = rows[severity[rows] >= np.partition(severity[rows], -WORST_KEPT)[-WORST_KEPT]]
    return rows[np.argsort(-severity[rows], kind="stable")[:WORST_KEPT]]
