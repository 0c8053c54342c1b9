"""Sorting the elements where a device or a golden is off into causes."""

import math
from collections.abc import Sequence

import numpy as np

from precisionlab.formats.format import Array
from precisionlab.tools.explain.adoption import GROSS, Sample, Specimen, adopt
from precisionlab.tools.explain.hypotheses import Hypotheses
from precisionlab.tools.explain.outliers import expected_limit
from precisionlab.tools.explain.ranges import same
from precisionlab.tools.explain.replays import Replays
from precisionlab.tools.explain.scenario import Scenario, converts_to_nearest, is_estimate

MEANINGS = {
    "flushed": "a subnormal became zero at some step",
    "estimate": "a table estimate of about nine bits",
    "cast_tie": "a cast met a tie, and did not round it once to even",
    "fusion": "one side fuses a multiply-add, and the other rounds twice",
    "saturation": "an infinity became the largest finite value at some step, or NaN became 0",
    "overflow": "a step overflowed",
    "cast_mode": "a cast rounds in another mode than the kernel names",
    "narrowed": "values pass through a narrower type than the kernel names",
    "hf32": "the matrix unit rounds its fp32 operands to HF32",
    "sum_order": "a sum is taken in another order",
    "within_bound": "what the instructions can give within their documented bounds",
    "cancellation": "as within_bound, but magnified by a step that cancels",
    "golden_wrong": "the device is correctly rounded, and the golden is not",
    "unexplained": "nothing that this kernel can give on this chip",
}
CAUSES = tuple(MEANINGS)
FUSION, WITHIN_BOUND, CANCELLATION, GOLDEN_WRONG, UNEXPLAINED = map(
    CAUSES.index, ("fusion", "within_bound", "cancellation", "golden_wrong", "unexplained")
)
AGREES = len(CAUSES)
_DWARFED = 16

# For each field of a Scenario: its cause, and the value with which that cause does not arise.
_FACTORS: dict[str, tuple[str, str | None]] = {
    "flush": ("flushed", "none"),
    "estimates": ("estimate", "none"),
    "casts": ("cast_tie", "even"),
    "fusion": ("fusion", "fused"),
    "saturation": ("saturation", "off"),
    "cast_mode": ("cast_mode", None),
    "narrowed": ("narrowed", None),
    "hf32": ("hf32", ""),
    "order": ("sum_order", ""),
}


class Judge:
    """Knows how the device seems to run the kernel, and judges each element by that."""

    def __init__(
        self, hypotheses: Hypotheses, output: str, specimens: Sequence[Specimen], *, shaped: bool
    ) -> None:
        format = hypotheses.program.output(output).format
        self.chip, self.budget = hypotheses.chip, hypotheses.budget(format)
        self.written = self.adopted = Scenario(hypotheses.chip.replace(intrinsic="nearest"))
        self.step = 2.0**-format.fraction_bits if format.is_float else 0.0
        sample = Sample(specimens, Scenario(self.chip), self.step)
        self.departures = adopt(hypotheses, sample, self.written, output)
        self.suspects = [own for own in self.departures if own.field == "narrowed" and sample.is_blank]
        """Departures that would blank the output. A kernel that never ran does that too."""
        self.departures = [] if self.suspects else self.departures
        for departure in self.departures:
            self.adopted = self.adopted.departed(departure.field, departure.value)
        self.limit = expected_limit(hypotheses, sample, self.adopted) if shaped and self.step else math.inf
        """A relative error beyond this is far above every model's."""
        self.order_is_bounded = self.adopted.order == "any" and not hypotheses.has_only_short_sums
        """Whether only a worst-case bound stands for the orders of a sum. It accounts for no far element."""
        self.as_accurate_on = sample.got.size if _is_as_accurate(sample, self.written) else 0
        """The number of elements on which the dump was found about as accurate as the emulation."""
        shown = [field for field in _FACTORS if getattr(self.adopted, field)]
        self._factors = []
        for field in shown + [
            field for field in _FACTORS if field not in shown and _is_inherent(field, hypotheses)
        ]:
            cause, without = _FACTORS[field]
            if getattr(self.adopted, field) != without:
                self._factors.append((CAUSES.index(cause), self.adopted.departed(field, without)))
            elif field == "fusion":
                self._factors.append((FUSION, self.adopted.departed(field, "")))
        self.may_only_flush = not self.departures and all(
            CAUSES[own] == "flushed" for own, _ in self._factors
        )
        """Whether, away from subnormals, every small error that the kernel can make is `within_bound`."""
        self.may_fuse = any(field == "fusion" for field, _ in hypotheses.departures())

    def device_causes(self, replays: Replays, places: Array, got: Array, steps: Array) -> Array:
        """For elements where the device is not correctly rounded. `steps` is -1 where it is not finite."""
        causes = np.where(replays.allows(self.adopted, places, got), WITHIN_BOUND, UNEXPLAINED)
        for cause, without in self._factors:
            rows = np.flatnonzero(causes == WITHIN_BOUND)
            causes[rows[self._needs(replays, without, places[rows], got[rows])]] = cause
        rows = np.flatnonzero(causes == UNEXPLAINED)
        causes[rows[same(replays.gives(Scenario(self.chip), places[rows]), got[rows])]] = WITHIN_BOUND
        rows = np.flatnonzero((causes == UNEXPLAINED) & (self.adopted != self.written))
        causes[rows[replays.allows(self.written, places[rows], got[rows])]] = WITHIN_BOUND
        for field in ("narrowed", "hf32"):
            rows = np.flatnonzero((causes == UNEXPLAINED) & bool(getattr(self.adopted, field)))
            causes[rows[self._dwarfs(replays, field, places[rows], got[rows])]] = CAUSES.index(field)
        rows = np.flatnonzero((causes == WITHIN_BOUND) & ((steps < 0) | (steps > self.budget) | (got == 0)))
        causes[rows[self._overflows(replays, places[rows], got[rows])]] = CAUSES.index("overflow")
        rows = np.flatnonzero((causes == WITHIN_BOUND) & (steps > self.budget))
        causes[rows[replays.cancels(self.written.chip, places[rows])]] = CANCELLATION
        return causes

    def _needs(self, replays: Replays, without: Scenario, places: Array, got: Array) -> Array:
        """Whether the one thing that `without` leaves out is what brought the device to these values."""
        usual, other = replays.gives(self.adopted, places), replays.gives(without, places)
        needed: Array = ~same(other, usual) & ~same(other, got)
        rows = np.flatnonzero(same(other, usual) & ~same(usual, got))
        needed[rows] = ~replays.allows(without, places[rows], got[rows])
        return needed

    def _dwarfs(self, replays: Replays, field: str, places: Array, got: Array) -> Array:
        """Whether a departure makes nearly all of these errors. The rest may come of another formula."""
        without = self.adopted.departed(field, _FACTORS[field][1])
        usual, other = (replays.gives(own, places).astype(np.float64) for own in (self.adopted, without))
        with np.errstate(invalid="ignore"):
            return np.asarray(np.isfinite(other) & (_DWARFED * abs(got - usual) < abs(other - usual)))

    def _overflows(self, replays: Replays, places: Array, got: Array) -> Array:
        """Whether an overflow brought the device to these values. In a mask it can be harmless."""
        usual, clamped, poisoned = (
            replays.gives(self.adopted.departed("overflow", instead), places)
            for instead in ("", "clamped", "poisoned")
        )
        return np.asarray(~same(clamped, usual) | (((got == 0) | np.isinf(got)) & ~same(poisoned, usual)))

    def are_gross(self, replays: Replays, places: Array, got: Array, want: Array, sizes: Array) -> Array:
        """Whether these are far both from the right values and from what the kernel itself gives."""
        with np.errstate(all="ignore"):
            reach = max(GROSS, 4 * self.step) * sizes if self.step else np.full(places.size, 2)
            far: Array = ~(abs(got.astype(np.float64) - want) <= reach) | np.isinf(want)
            given = replays.gives(self.adopted, places[far]).astype(np.float64)
            far[far] = ~(abs(got[far] - given) <= reach[far]) | np.isinf(given)
        return far

    def golden_causes(self, replays: Replays, places: Array, golden: Array) -> Array:
        """For elements where the device is correctly rounded and the golden is not."""
        causes = np.full(places.size, GOLDEN_WRONG)
        if self.may_fuse:
            host = Scenario(self.written.ieee)
            unfused, fused = (replays.gives(host._replace(fusion=f), places) for f in ("split", "contracted"))
            causes[same(unfused, golden) & ~same(fused, golden)] = FUSION
        return causes


def _is_as_accurate(sample: Sample, written: Scenario) -> bool:
    device, kernel = sample.errors(), sample.errors(written)
    kernel = kernel[kernel < GROSS]  # a flush or an overflow excuses nothing else
    return bool(device.max() <= 2 * kernel.max() and device.mean() <= 2 * kernel.mean())


def _is_inherent(field: str, hypotheses: Hypotheses) -> bool:
    """Whether the kernel as written does this on the chip."""
    return any(
        {
            "flush": entry.flushes,
            "estimates": is_estimate(entry),
            "casts": converts_to_nearest(instr) and entry.mode == "round",
            "fusion": entry.algorithm == "unfused",
        }.get(field)
        for instr, entry in hypotheses.steps
    ) or (field == "saturation" and hypotheses.saturates)
