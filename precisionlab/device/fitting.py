"""Fitting a calibration to a probe kit's outputs."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from precisionlab.chip.calibration import Calibration, Capture
from precisionlab.chip.chip import Chip
from precisionlab.chip.models import PRIMITIVE_MODELS, PRIMITIVES
from precisionlab.core.errors import LabError
from precisionlab.device.probes import Probe, read_kit
from precisionlab.formats.bits import to_float64
from precisionlab.formats.format import Array, format_of
from precisionlab.io.loading import read
from precisionlab.tools.explain.ranges import same
from precisionlab.tools.sweep import measure

# Even the 910B's estimates are good to 0.4%. Outputs further off than this are of some other computation.
_FOREIGN_ERROR, _FOREIGN_SHARE = 0.02, 0.25


class Reading(NamedTuple):
    """One probe's outputs, held against the models."""

    op: str
    dtype: str
    elements: int
    matching: dict[str, int]
    """By primitive model, best first."""
    max_steps: int
    """From the correctly rounded results, in the normal region."""


class Fit(NamedTuple):
    calibration: Calibration
    readings: list[Reading]
    models: dict[str, str | None]
    """For each primitive that was probed, the model that matches every output, or None if none does."""
    missing: list[str]
    """The outputs that were not there."""

    @property
    def intrinsic(self) -> str | None:
        """The one model that fits every primitive probed, if there is one."""
        probed = [reading for reading in self.readings if reading.op in PRIMITIVES]
        return _fitting(probed) if probed else None


def fit(folder: Path, chip_name: str | None = None) -> Fit:
    kit = read_kit(folder)
    chip = Chip(chip_name or kit.chip)
    if not chip.profile.has_models:
        raise LabError(f"{chip.name} is no device, and has nothing to measure")
    present = [probe for probe in kit.probes if (folder / probe.output).exists()]
    if not present:
        raise LabError(f"{folder} has no outputs yet; its README.md says how to run the probes on a device")
    readings, captures = [], {}
    for probe in present:
        operands = [read(folder / name, dtype=probe.dtype).array for name in probe.inputs]
        results = read(folder / probe.output, dtype=probe.dtype, shape=operands[0].size).array
        readings.append(_reading(chip, probe, operands, results))
        captures[probe.op, str(probe.dtype)] = Capture.of(operands, results)
    by_primitive = {op: [reading for reading in readings if reading.op == op] for op in PRIMITIVES}
    models = {op: _fitting(own) for op, own in by_primitive.items() if own}
    fitted = {op: model for op, model in models.items() if model is not None}
    if fitted.get("div") == "nearest" and ("div", "fp32") not in captures:
        del fitted["div"]  # only fp32 tells it from the default
    missing = [probe.output for probe in kit.probes if probe not in present]
    return Fit(Calibration(chip.name, fitted, dict(captures.items())), readings, models, missing)


def _plainest_first(model: str) -> bool:
    """Where `rate_matched` gives the same bits as `nearest`, there is no evidence for it."""
    return model == "rate_matched"


def _fitting(readings: list[Reading]) -> str | None:
    misses = Counter[str]()
    for reading in readings:
        misses.update({model: reading.elements - count for model, count in reading.matching.items()})
    return min((model for model in PRIMITIVE_MODELS if not misses[model]), key=_plainest_first, default=None)


def _reading(chip: Chip, probe: Probe, operands: list[Array], results: Array) -> Reading:
    got = to_float64(results)
    given = {
        model: to_float64(getattr(chip.replace(intrinsic=model), probe.op)(*operands))
        for model in sorted(PRIMITIVE_MODELS, key=_plainest_first)
    }
    usual = np.isfinite(given["nearest"]) & (given["nearest"] != 0)
    far = ~np.isclose(got[usual], given["nearest"][usual], rtol=_FOREIGN_ERROR, atol=0)
    if far.sum() > _FOREIGN_SHARE * far.size:
        raise LabError(
            f"{probe.output} is not the {probe.op} of its inputs in {probe.dtype}: "
            f"{far.mean():.0%} of its values are far off. Run that probe again, or remove the file"
        )
    _require_bare_instruction(probe, operands, got, list(given.values()))
    matching = Counter({model: int(same(values, got).sum()) for model, values in given.items()})
    steps = measure(results, reference=probe.op, inputs=tuple(operands), threads=1).normal.max_steps
    return Reading(probe.op, probe.dtype, results.size, dict(matching.most_common()), steps)


def _require_bare_instruction(probe: Probe, operands: list[Array], got: Array, models: list[Array]) -> None:
    """Where the instruction flushes or only estimates, an operator gives nearly the exact result."""
    format, want = format_of(operands[0]), to_float64(getattr(Chip("ieee"), probe.op)(*operands))
    step = np.maximum(abs(want), format.smallest_normal) * 2.0**-format.fraction_bits

    def is_near(values: Array) -> Array:
        with np.errstate(invalid="ignore"):
            return np.asarray(abs(values - want) <= step)

    telling = np.isfinite(want) & ~np.any([is_near(values) for values in models], axis=0)
    if (precise := np.sum(telling & is_near(got))) > 0.95 * telling.sum():
        raise LabError(
            f"{probe.output} comes from an operator or a precise mode, not from the bare {probe.op}: it is "
            f"accurate on {precise:,} of the {telling.sum():,} inputs that the instruction flushes or only "
            "estimates. Run that probe with the kit's Ascend C kernel, or remove the file"
        )
