"""The sweep's reducer: one side's statistics, for each output."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from precisionlab.program.program import Program
from precisionlab.run.scored import ScoredBlock, ScoredOutput
from precisionlab.run.tasks import merged_by_key
from precisionlab.scoring.result import Usage
from precisionlab.scoring.round_trip import RoundTrip
from precisionlab.scoring.tally import Summary, Tally


@dataclass(frozen=True)
class Partial:
    """What some of a job's tasks came to. Partials merge in any order."""

    summaries: Mapping[str, Summary] = field(default_factory=dict)
    formats: Mapping[str, str] = field(default_factory=dict)
    evidence: frozenset[str] = frozenset()
    usage: frozenset[Usage] = frozenset()

    def merged(self, other: "Partial") -> "Partial":
        summaries, formats = merged_by_key(self.summaries, other.summaries), {**self.formats, **other.formats}
        return Partial(summaries, formats, self.evidence | other.evidence, self.usage | other.usage)


class Summaries:
    def __init__(self, side: int = 0) -> None:
        self._side, self._partial = side, Partial()
        self._tallies: dict[str, Tally] = {}
        self._round_trip = RoundTrip()

    def add(self, scored: ScoredBlock) -> None:
        self.note_run(scored)
        for output in scored:
            self.count(output)

    def note_run(self, scored: ScoredBlock) -> None:
        source, chip = scored.sides[self._side]
        entries = chip.entries_of(source) if isinstance(source, Program) else []
        usage = frozenset(Usage(e.op, e.format.name, e.mode or "", e.evidence, e.bound) for e in entries)
        evidence = frozenset([scored.evaluations[self._side].evidence])
        self._partial = self._partial.merged(Partial(evidence=evidence, usage=usage))
        self._round_trip = self._round_trip.merged(_round_trip(scored, self._side))

    def count(self, output: ScoredOutput) -> None:
        own = output.sides[self._side]
        if output.name not in self._tallies:
            self._tallies[output.name] = output.new_tally()
            self._partial = self._partial.merged(Partial(formats={output.name: own.format.name}))
        self._tallies[output.name].add(own, output.enclosure)

    def outcome(self) -> Partial:
        summaries = {name: tally.summary() for name, tally in self._tallies.items()}
        for codes in list(summaries)[:1]:
            summaries[codes] = replace(summaries[codes], round_trip=self._round_trip)
        return replace(self._partial, summaries=summaries)


class Uncounted(Summaries):
    """For a caller that needs only a Result's setup. It spares compiling the loops that count."""

    def count(self, output: ScoredOutput) -> None:
        formats = {output.name: output.sides[self._side].format.name}
        self._partial = self._partial.merged(Partial({output.name: Summary()}, formats))

    def outcome(self) -> Partial:
        return self._partial


def _round_trip(scored: ScoredBlock, side: int) -> RoundTrip:
    """Nothing, unless the reference is a quantiser's definition and the side has all its outputs."""
    dequantise = getattr(scored.layout.reference, "round_trip", None)
    if dequantise is None or len(scored.evaluations[side].outputs) != len(scored.exact):
        return RoundTrip()
    outputs = [
        scored.output(name).sides[side].values.reshape(own.shape) for name, own in scored.exact.items()
    ]
    with np.errstate(all="ignore"):
        return RoundTrip.of(*dequantise([x for x in scored.block.operands if x is not None], outputs))
