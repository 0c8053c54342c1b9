"""The probe kit: inputs for a device to run, on which the primitive models disagree."""

from importlib import resources
from pathlib import Path
from typing import Literal

import numpy as np

from precisionlab import inputs
from precisionlab.chip.profiles import get_profile
from precisionlab.core.documents import Document, Record
from precisionlab.core.errors import LabError
from precisionlab.core.files import write_atomically
from precisionlab.formats.format import FP16, FP32, Array, Format
from precisionlab.program.ops import ALGO_OPS

MANIFEST = "probes.json"

_SAMPLE = 1 << 14


class Probe(Record):
    op: Literal["div", "reciprocal", "sqrt", "rsqrt", "exp", "ln"]
    dtype: Literal["fp32", "fp16"]
    inputs: list[str]
    output: str


class Kit(Document):
    KIND = "probes"

    chip: str
    probes: list[Probe]


def _operands(op: str, format: Format) -> list[Array]:
    """Every fp16 value for an op of one operand. Otherwise ordinary values, then all kinds of bits.

    No search is needed: rounding toward zero and away differ on every inexact result, and the closest
    two models, `nearest` and `rate_matched`, on one fp32 quotient in sixteen.
    """
    if format is FP16 and op != "div":
        return [np.arange(1 << 16, dtype=np.uint16).view(format.dtype)]
    ordinary = inputs.log_uniform(2.0**-6, 2.0**6, _SAMPLE, signed=op in ("div", "reciprocal", "exp"))
    samples = [ordinary, inputs.random_bits(_SAMPLE // 4)]
    if op == "exp":  # random bits hardly ever give the subnormal results that tell it from an operator
        samples.append(inputs.uniform(-100, -88, _SAMPLE // 8))
    places = range(2 if op == "div" else 1)
    return [np.concatenate([sample.array(format, operand=place) for sample in samples]) for place in places]


def write_kit(folder: Path, chip: str) -> Kit:
    profile = get_profile(chip)
    if not profile.has_models:
        raise LabError(f"{profile.name} is no device, and has nothing to measure")
    if folder.is_dir() and any(folder.iterdir()) and not (folder / MANIFEST).exists():
        raise LabError(f"{folder} already holds other files; give the kit a folder of its own")
    probes = []
    for op in ALGO_OPS:
        for format in (FP32, FP16):
            operands = _operands(op, format)
            names = [f"inputs/{op}_{format}_{place}.bin" for place in range(len(operands))]
            probe = {"op": op, "dtype": format.name, "inputs": names, "output": f"outputs/{op}_{format}.bin"}
            probes.append((Probe.model_validate(probe), operands))
    kit = Kit(chip=profile.name, probes=[probe for probe, _ in probes])
    # The manifest goes first, so that an interrupted kit can be written again.
    kit.write(folder / MANIFEST)
    for written, operands in probes:
        for name, operand in zip(written.inputs, operands, strict=True):
            write_atomically(folder / name, operand.tobytes())
    for name in ("README.md", "run_probes.py.txt", "probe_kernel.cpp", "launch_probe.asc"):
        text = (resources.files("precisionlab.device") / "kit" / name).read_text(encoding="utf-8")
        write_atomically(folder / name.removesuffix(".txt"), text)
    (folder / "outputs").mkdir(exist_ok=True)
    return kit


def read_kit(folder: Path) -> Kit:
    if not (folder / MANIFEST).is_file():
        raise LabError(f"{folder} is not a probe kit: it has no {MANIFEST}. `precisionlab probe` writes one")
    return Kit.read(folder / MANIFEST)
