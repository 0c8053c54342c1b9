"""Deciding in which ways a device departs from the kernel as written.

One element can fit any scenario by chance. So a departure is adopted only where the dump follows it on
nearly all that it would change, or where it accounts for nearly all that nothing else does.
"""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import BF16, FP16, Array
from precisionlab.formats.rounding import round_values
from precisionlab.tools.explain.edits import Edit, narrow_totals
from precisionlab.tools.explain.hypotheses import Hypotheses
from precisionlab.tools.explain.ranges import same
from precisionlab.tools.explain.replays import Replays
from precisionlab.tools.explain.scenario import Scenario

NEARLY_ALL = 0.9
GROSS = 1 / 16
"""A relative error that is no matter of rounding."""
_FEW = 64
_BEYOND_CHANCE = 8
"""From this many steps on, a value that lands on a scenario's did not get there by a small error."""


class Specimen(NamedTuple):
    """Some of a dump's elements, on which scenarios are tried before the whole is sorted."""

    replays: Replays
    places: Array
    got: Array
    golden: Array | None
    want: Array
    sizes: Array
    """What errors are relative to: see `ScoredOutput.sizes`."""


class Support(NamedTuple):
    """Counts among the elements that a departure would change."""

    changed: int
    backing: int
    """The device has the new value, or one far nearer to it than to the old one."""
    opposing: int
    exact: int
    distant: int
    """Backing, where the two values lie far apart."""

    @property
    def score(self) -> tuple[int, int]:
        return self.backing - self.opposing, self.exact


class Departure(NamedTuple):
    field: str
    value: Any
    support: Support
    rivals: tuple[str, ...] = ()
    """Other departures, in words, that fit as well."""
    is_certain: bool = True


def _near(got: Array, own: Array, other: Array) -> Array:
    with np.errstate(all="ignore"):
        reach = np.where(np.isfinite(other), abs(other - own) / 4, abs(own) / 128)
        return np.asarray(same(got, own) | (np.isfinite(own) & (abs(got - own) < reach)))


def _above_noise(got: Array, new: Array, old: Array, sizes: Array) -> Array:
    """Unpublished parts of the chip leave noise, in which small changes are lost. A quarter must remain."""
    with np.errstate(all="ignore"):
        left, change = (abs(x.astype(np.float64) - new) / sizes for x in (got, old))
    noise = np.median(left[np.isfinite(left)]) if np.isfinite(left).any() else 0
    lost = change < 8 * noise
    return np.asarray(~lost | (lost.sum() > 0.75 * lost.size))


def _root_mean_square(errors: Array) -> float:
    return float(np.sqrt(np.mean(np.square(np.minimum(errors, 1)))))


class Sample:
    """The specimens of one output, joined. `step` is the relative size of one step, or 0 for integers."""

    def __init__(self, specimens: Sequence[Specimen], given: Scenario, step: float) -> None:
        self._specimens, self._given, self.step = specimens, given, step
        self.got, self.want, self.sizes = (
            np.concatenate([getattr(own, name) for own in specimens]) for name in ("got", "want", "sizes")
        )
        self.gives = functools.lru_cache(maxsize=4)(self._gives)
        self.strays = functools.cache(self._strays)

    def _gives(self, scenario: Scenario) -> Array:
        return np.concatenate([own.replays.gives(scenario, own.places) for own in self._specimens])

    def _strays(self, scenario: Scenario, device: Scenario | None = None) -> int:
        """How many elements the scenario does not allow: of the dump, or of what `device` would give."""
        return int(self.stray_mask(scenario, device).sum())

    def stray_mask(self, scenario: Scenario, device: Scenario | None = None) -> Array:
        masks = []
        for replays, places, got, _, want, _ in self._specimens:
            values = got if device is None else replays.gives(device, places)
            mask = ~same(values, want) & ~replays.allows(scenario, places, values)
            mask[mask] = ~same(replays.gives(self._given, places[mask]), values[mask])
            masks.append(mask)
        return np.concatenate(masks)

    @property
    def is_blank(self) -> bool:
        """Whether it is all zeros or all NaN, as memory that nothing has written can be."""
        return self.got.size > 1 and bool((self.got == 0).all() or (self.got != self.got).all())

    def errors(self, scenario: Scenario | None = None, against: Scenario | None = None) -> Array:
        """The finite relative errors of the dump or of a scenario, and one 0. By default against c."""
        values = self.got if scenario is None else self.gives(scenario)
        with np.errstate(all="ignore"):
            errors = abs(values - (self.want if against is None else self.gives(against))) / self.sizes
        return np.append(errors[np.isfinite(errors)], 0)

    def typical_error(self, scenario: Scenario | None = None, against: Scenario | None = None) -> float:
        return _root_mean_square(self.errors(scenario, against))

    def bias(self, scenario: Scenario | None = None) -> float:
        """From -1 to 1: how far the errors keep to one side. It is 0 where they are too few to tell."""
        with np.errstate(invalid="ignore"):
            sides = np.sign((self.got if scenario is None else self.gives(scenario)) - self.want)
        sides = sides[abs(sides) == 1]
        return float(sides.mean()) if sides.size >= 12 else 0.0

    def support(self, candidate: Scenario, current: Scenario) -> Support:
        old, new = self.gives(current), self.gives(candidate)
        changed = np.flatnonzero(~same(new, old))
        changed = changed[_above_noise(*(x[changed] for x in (self.got, new, old, self.sizes)))]
        got, new, old = (values[changed].astype(np.float64) for values in (self.got, new, old))
        backing = _near(got, new, old)
        with np.errstate(all="ignore"):
            close = abs(new - old) < _BEYOND_CHANCE * (
                self.step * np.maximum(abs(new), abs(old)) if self.step else 1
            )
        marks = backing, _near(got, old, new), same(got, new), backing & ~close
        return Support(changed.size, *(int(mark.sum()) for mark in marks))


def adopt(hypotheses: Hypotheses, sample: Sample, written: Scenario, output: str) -> list[Departure]:
    """The departures that the dump shows, each on top of those before it."""
    current, adopted = written, []
    options: list[tuple[str, Any]] = [*hypotheses.departures()]
    # These take many replays, and a dump that the kernel as written accounts for has no need of them.
    if sample.strays(written) or sample.typical_error() > 2 * sample.typical_error(written) + sample.step:
        options += hypotheses.undeclared(output)
        if np.median(sample.errors()) > 4 * np.median(sample.errors(written)):
            held = (own for own in (FP16, BF16) if same(round_values(sample.got, own), sample.got).all())
            options += [("narrowed", edit) for own in held for edit in narrow_totals(hypotheses.program, own)]
        if sample.errors().max() > GROSS:
            options += _saturating(sample, written, [edit for field, edit in options if field == "narrowed"])
    while best := _best(sample, current, options):
        adopted.append(best)
        current = current.departed(best.field, best.value)
        options = [option for option in options if option[0] != best.field]
    # Orders that err alike, as long sums of one sign do, make a dump seem to follow the wrong one.
    if hypotheses.has("reduce_sum") and _fits_any_order(sample, current, hypotheses):
        adopted = [own for own in adopted if own.field != "order"]
        adopted.append(Departure("order", "any", Support(0, 0, 0, 0, 0), (), hypotheses.has_only_short_sums))
    return adopted


def _saturating(sample: Sample, written: Scenario, edits: Sequence[Edit]) -> Iterator[tuple[str, Edit]]:
    """A narrowing that overflows shows nothing alone, where the device saturates too."""
    finite = np.isfinite(sample.gives(written))
    for edit in edits:
        if edit.format is FP16 and not (edit.computes or edit.part or edit.mode):
            with contextlib.suppress(Unsupported):
                if not np.isfinite(sample.gives(written.departed("narrowed", edit))[finite]).all():
                    yield "narrowed", edit.saturating()


def _best(sample: Sample, current: Scenario, options: Sequence[tuple[str, Any]]) -> Departure | None:
    tried = []
    for field, value in options:
        with contextlib.suppress(Unsupported):
            tried.append(Departure(field, value, sample.support(current.departed(field, value), current)))
    tried = [own for own in tried if own.support.backing > 2 * own.support.opposing]
    for best in sorted(tried, key=lambda own: own.support.score, reverse=True):
        if _accounts(sample, current, best):
            alike = [own for own in tried if own is best or not _beats(sample, current, best, own)]
            first = next(own for own in alike if own is best or _accounts(sample, current, own))
            others = [own for own in alike if own is not first]
            others.sort(key=lambda own: _setting(own) == _setting(first))
            words = (Scenario(current.chip).departed(own.field, own.value).label for own in others)
            by_chance = first.support.backing < 3 and not first.support.distant and sample.got.size < _FEW
            certain = not by_chance and all(own.field == first.field for own in alike)
            return first._replace(rivals=tuple(words), is_certain=certain)
    return None


def _beats(sample: Sample, current: Scenario, one: Departure, other: Departure) -> bool:
    """Whether the dump sides clearly with one of two departures, where they differ."""
    if 2 * other.support.backing < other.support.changed:
        return True
    first, second = (current.departed(own.field, own.value) for own in (one, other))
    # The matrix unit groups HF32 products in a way of its own, and that grouping is only modelled.
    by_grouping = {one.field, other.field} == {"hf32", "narrowed"}
    if by_grouping and 8 * sample.typical_error(first, second) < sample.typical_error(first, current):
        return False
    duel = sample.support(first, second)
    return duel.backing > 3 * duel.opposing and 2 * duel.backing >= duel.changed


def _setting(departure: Departure) -> tuple[Any, ...]:
    """What a departure sets, wherever it does so."""
    return departure.field, getattr(departure.value, "mode", None), getattr(departure.value, "format", None)


def _accounts(sample: Sample, current: Scenario, departure: Departure) -> bool:
    support = departure.support
    followed = support.backing >= NEARLY_ALL * support.changed
    distant = 2 * support.distant > support.backing
    if distant and (support.backing >= 3 or not followed):
        return followed
    before, left = sample.strays(current), sample.strays(current.departed(departure.field, departure.value))
    # Primitives that err as they may can blur a small change, so that fewer elements follow it.
    blurred = before > 0 and 2 * support.backing >= support.changed
    return (followed or blurred) and left <= (1 - NEARLY_ALL) * before


def _fits_any_order(sample: Sample, current: Scenario, hypotheses: Hypotheses) -> bool:
    """Whether the dump is as irregular as sums in another order would make it, and no farther off."""
    before, in_sequence = sample.strays(current), current.departed("order", "sequential")
    if not before:
        return False
    if 4 * before < sample.strays(current, in_sequence) and (
        hypotheses.has_only_short_sums or _strays_stand_out(sample, current)
    ):
        return False
    # One element in ten may have a fault of its own, which stands out once the rest are accounted for.
    faulty = (before + 5) // 10
    if sample.strays(current.departed("order", "any")) > faulty:
        return False
    if abs(sample.bias()) > NEARLY_ALL and sample.bias() * sample.bias(in_sequence) < 0.5:
        return False  # terms were lost, or added
    usual = max(map(sample.typical_error, (current, in_sequence)))
    errors = np.sort(sample.errors())
    far = min(faulty, int(np.sum(errors > _BEYOND_CHANCE * usual)))
    return hypotheses.has_only_short_sums or _root_mean_square(errors[: errors.size - far]) <= 2 * usual


def _strays_stand_out(sample: Sample, current: Scenario) -> bool:
    """An order as accurate as the chip's leaves few strays. They are then no farther off than the rest."""
    strays = sample.stray_mask(current)
    others = ~strays & ~same(sample.got, sample.gives(current)) & ~same(sample.got, sample.want)
    if others.sum() < 4 * strays.sum():
        return True
    with np.errstate(all="ignore"):
        errors = [abs(sample.got - sample.want) / sizes for sizes in (sample.sizes, abs(sample.want))]
    return not all(own[strays].max() <= 4 * own[others].max() for own in errors)
