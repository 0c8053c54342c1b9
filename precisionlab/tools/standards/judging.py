"""Holding outputs to the vendor's standards: for `explain`, and for limits that name one."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from precisionlab.core.compiler import bits64, jit
from precisionlab.formats.arrays import TILE, flat
from precisionlab.formats.bits import encode, to_float64
from precisionlab.formats.format import Array, Grid, format_of, get_format
from precisionlab.formats.rounding import round_nearest
from precisionlab.program.marks import PADDING
from precisionlab.reference.enclosure import Enclosure
from precisionlab.reference.rounded import round_enclosure
from precisionlab.run.job import Job
from precisionlab.run.loop import reduce_job
from precisionlab.run.scored import ScoredBlock
from precisionlab.run.tasks import merged_by_key
from precisionlab.scoring.limits import Limits
from precisionlab.scoring.outputs import Output
from precisionlab.scoring.result import Result
from precisionlab.tools.standards import fused, rules
from precisionlab.tools.standards.figures import Comparison, Figure, close_tolerances, not_close, share_missed

Tolerances = Sequence[Mapping[str, float]]
"""For TTK's `close`: any of rtol, atol and ptol, for each output in order. One table alone serves all."""


def approximation(enclosure: Enclosure, want: Array, device: Output, places: Any) -> Array:
    """Exact values in float64, as far as they are known: close enough to round as the exact ones do."""
    lo, hi, out = flat(enclosure.lo[places]), flat(enclosure.hi[places]), want[places].astype(np.float64)
    _take_middles(lo, hi, device.format.grid, device.format.taper, out)
    return np.asarray(out)


@jit
def _take_middles(lo: Array, hi: Array, grid: Grid, taper: bool | None, values: Array) -> None:
    """Each takes the place of the finite value that it rounds to."""
    for i in range(values.size):
        middle = lo[i] / 2 + hi[i] / 2 if lo[i] < hi[i] else lo[i]
        usable = (bits64(round_nearest(middle, grid, taper)) == bits64(values[i])) & (abs(values[i]) < np.inf)
        values[i] = middle if usable else values[i]


class Measurer:
    """Takes the blocks of one output in order, and gives the figures that the standards need."""

    def __init__(self, standards: Sequence[str], *, saturate: bool, large: bool) -> None:
        self._standards, self._saturate, self._large = standards, saturate, large
        self._figures: dict[str, Figure] = {}
        self._in_range: fused.InRange | None = None

    def add(self, device: Output, golden: Array | None, peer: Array, exact: Callable[[Any], Array]) -> None:
        """Without a golden, `exact` gives it at some places. `peer` may be in a wider type."""
        if not self._standards:
            return
        if self._large and device.format in fused.FORMATS:
            golden = exact(slice(None)) if golden is None else golden
            if self._in_range is None:
                self._in_range = fused.InRange(device.format, format_of(golden))
                self._needed = rules.needed_by(self._standards, device.format)
            left = self._in_range.add(device, golden, peer)
        else:
            left = np.arange(device.values.size)
        for first in range(0, left.size, TILE):
            places = left[first : first + TILE]
            if device.marks is not None:
                places = places[device.marks[places] & PADDING == 0]
            against = exact(places) if golden is None else golden[places]
            other = peer[places] if peer.dtype == device.values.dtype else encode(peer[places], device.format)
            comparison = Comparison(
                device.values[places], against, other, device.index_at(places), saturate=self._saturate
            )
            self._figures = merged_by_key(self._figures, rules.measure(self._standards, comparison))

    def figures(self) -> dict[str, Figure]:
        found = self._in_range.figures() if self._in_range else {}
        return merged_by_key(self._figures, {name: found[name] for name in found if name in self._needed})


@dataclass
class _Judging:
    """A reducer, and its own outcome. The golden is the exact value, and the peer is c."""

    standards: Mapping[str, Sequence[str]]
    tolerances: Mapping[str, Mapping[str, float]]
    thresholds: Mapping[str, float]
    figures: dict[tuple[str, str], Figure] = field(default_factory=dict)
    """By output and quantity."""
    not_close: Counter[str] = field(default_factory=Counter)
    """By output: those outside its tolerances. Here the golden is c."""
    over_threshold: Counter[str] = field(default_factory=Counter)

    def add(self, scored: ScoredBlock) -> None:
        for output in scored:
            device, enclosure = output.sides[0], output.enclosure
            want, undecided = round_enclosure(enclosure, device.format)
            exact = functools.partial(approximation, enclosure, want, device)
            peer, saturate = encode(want, device.format), scored.sides[0].chip.saturate
            measurer = Measurer(self.standards[output.name], saturate=saturate, large=output.large)
            measurer.add(device, None, peer, exact)
            found = measurer.figures()
            self.figures = merged_by_key(self.figures, {(output.name, key): found[key] for key in found})
            if own := self.tolerances.get(output.name):
                missed = not_close(device.values, peer, own["rtol"], own["atol"]) & ~undecided
                self.not_close[output.name] += int(np.count_nonzero(missed[device.scored_places()]))
            if output.name in self.thresholds:
                missed = _over_threshold(
                    device.values, peer, exact(slice(None)), self.thresholds[output.name]
                )
                missed &= ~undecided if device.marks is None else ~undecided & (device.marks == 0)
                self.over_threshold[output.name] += int(np.count_nonzero(missed))

    def outcome(self) -> "_Judging":
        return self

    def merged(self, other: "_Judging") -> "_Judging":
        figures = merged_by_key(self.figures, other.figures)
        missed, over = self.not_close + other.not_close, self.over_threshold + other.over_threshold
        return replace(self, figures=figures, not_close=missed, over_threshold=over)


def _over_threshold(values: Array, want: Array, exact: Array, threshold: float) -> Array:
    """A correctly rounded output passes any threshold, and a non-finite one is left to the classes."""
    with np.errstate(invalid="ignore"):
        error = abs(to_float64(values) - exact) / np.maximum(abs(exact), 1)
        # float64 hides a small error of a large integer.
        return np.asarray((values != want) & np.isfinite(error) & ((error > threshold) | (threshold == 0)))


def violations(
    job: Job,
    results: Mapping[str, Result],
    limits: Limits,
    close: Tolerances = (),
    scaled_error: Mapping[str, float] | None = None,
    **running: Any,
) -> dict[str, list[str]]:
    """For each output, a sentence for each limit that it breaks. All but the figures take a second pass."""
    # An empty output, such as a member of a tensor list, is no failure beside others that are scored.
    has_some = any(result.count for result in results.values())
    found = {
        name: [] if has_some and not result.count else limits.violations(result)
        for name, result in results.items()
    }
    formats = {name: get_format(result.setup.dtype) for name, result in results.items()}
    standards = {name: rules.named_standards(limits.standards, format) for name, format in formats.items()}
    names = job.output_order if results.keys() <= job.output_order.keys() else results
    given = dict(zip(names, _each(close, len(names)), strict=False))
    tolerances = {
        name: close_tolerances(result.setup.dtype) | dict(given[name])
        for name, result in results.items()
        if close and result.misrounded
    }
    thresholds = {
        name: scaled_error[kind]
        for name, format in formats.items()
        if scaled_error and (kind := "integers" if format.is_integer else format.name) in scaled_error
        if results[name].misrounded
    }
    if not (limits.standards or tolerances or thresholds):
        return found
    judged = reduce_job(job, functools.partial(_Judging, standards, tolerances, thresholds), **running)
    for name, format in formats.items():
        if figures := {key: figure for (output, key), figure in judged.figures.items() if output == name}:
            verdicts = (rules.verdict(standard, figures, format) for standard in standards[name])
            found[name] += [f"{own.standard} fails: {own.reason}" for own in verdicts if not own.passed]
    for name, own in tolerances.items():
        if share_missed(misses := judged.not_close[name], results[name].count) > own["ptol"]:
            found[name].append(
                f"{misses:,} of {results[name].count:,} outputs are not within "
                f"rtol {own['rtol']:g} and atol {own['atol']:g}; ptol allows a share of {own['ptol']:g}"
            )
    for name, over in (+judged.over_threshold).items():
        found[name].append(
            f"{over:,} of {results[name].count:,} outputs are off by more than "
            f"{thresholds[name]:.3g} × max(1, |exact value|)"
        )
    return found


def _each(tolerances: Tolerances, outputs: int) -> Tolerances:
    return [*tolerances, *[tolerances[0] if len(tolerances) == 1 else {}] * outputs]
