"""What a baseline keeps of a case: enough to tell that it changed, which way, and why."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from precisionlab.formats.arrays import flat_tiles
from precisionlab.formats.bits import encode
from precisionlab.formats.format import FP32, dtype_name
from precisionlab.program.kernel import Kernel
from precisionlab.run.job import Job
from precisionlab.run.layouts import Stream
from precisionlab.run.subjects import label_of
from precisionlab.scoring.outputs import Output
from precisionlab.scoring.result import Result
from precisionlab.scoring.tally import score_output
from precisionlab.suite.cases import Case
from precisionlab.suite.input_tables import describe_inputs
from precisionlab.suite.results import Figures, OutputFigures, Snapshot, Test
from precisionlab.suite.sources import Sources, is_ascendc

# Which inputs are sampled is part of the baseline format: other samples would change every test.
_FEW_PROBES = 1024
_PROBES = 1 << 16
"""Enough for every input of a 16-bit function of one operand."""


def snapshot(case: Case, sources: Sources, job: Job, results: Mapping[str, Result]) -> Snapshot:
    formats = ", ".join(case.operand_dtypes or ([case.dtype] if case.dtype else []))
    return snapshot_of(
        job,
        results,
        inputs=" in ".join(filter(None, [describe_inputs(case.inputs), formats])),
        limits=None if case.limits is None else case.limits.spelled(),
        source_digest=_source_digest(case, sources, job),
    )


def snapshot_of(
    job: Job,
    results: Mapping[str, Result],
    *,
    inputs: str,
    limits: dict[str, Any] | None = None,
    source_digest: str | None = None,
) -> Snapshot:
    setup = next(iter(results.values())).setup
    steps = {" ".join(filter(None, usage[:3])) for usage in setup.usage}
    return Snapshot(
        subject=setup.subject,
        chip=setup.chip,
        evidence=setup.evidence,
        instructions=", ".join(sorted(steps)),
        source_digest=source_digest,
        shaped=None if setup.elementwise else True,
        test=_test(job, inputs, limits),
        outputs={name: _output_figures(result) for name, result in results.items()},
    )


def _output_figures(result: Result) -> OutputFigures:
    everywhere, normal = Figures.of(result), Figures.of(result.normal)
    return OutputFigures(
        dtype=result.setup.dtype,
        digest=result.digest,
        all=everywhere,
        normal=None if normal == everywhere else normal,
    )


def _test(job: Job, inputs: str, limits: dict[str, Any] | None) -> Test:
    reference = job.reference
    # What a generator yields counts as well as its name, which would hide a change to the generator.
    generator = job.input_set
    content = [generator.describe(), *job.layout.sample(_FEW_PROBES).operands] if generator else job.operands
    exact_digest, hard_sample = _exact_digest(job)
    return Test(
        inputs=inputs,
        inputs_digest=_Digest().add(*content).text(),
        reference=reference.name if isinstance(reference, Kernel) else label_of(reference),
        own_reference=job.is_own_reference(job.subjects[0]),
        exact_digest=exact_digest,
        hard_sample=hard_sample or None,
        limits=limits,
    )


def _exact_digest(job: Job) -> tuple[str, bool]:
    """Of the reference's values on a sample: blind to comments and rewrites, but not to another function."""
    digest, is_quick = _Digest(), isinstance(job.reference, Kernel) and isinstance(job.layout, Stream)
    most, hard = _PROBES if is_quick else _FEW_PROBES, False
    for exact in job.layout.exact(job.layout.sample(most)).values():
        enclosure = exact.compute()
        places = np.arange(0, enclosure.lo.size, enclosure.lo.size // most | 1)
        scores = score_output(Output(np.zeros(enclosure.lo.size, np.float32)), enclosure, places)
        digest.add(encode(scores.want, FP32))
        hard |= any(enclosure.escalated)
    return digest.text(), hard


def _source_digest(case: Case, sources: Sources, job: Job) -> str | None:
    """It never turns a case red. It only names the cause where bits changed."""
    if is_ascendc(case.subject) and case.dump is None:
        from precisionlab.frontends.ascendc.inventory import content_digest, own_files
        from precisionlab.frontends.ascendc.launch import platform_of

        kernel: Any = job.subjects[0]
        platform = platform_of(job.chip.name)
        return content_digest(own_files(kernel.body.source(platform), platform))
    file = (case.subject or "").rpartition(":")[0].strip()
    if not file.endswith(".py"):
        return None
    return _Digest().add([line.hex() for line in sources.path(file).read_bytes().splitlines()]).text()


class _Digest:
    def __init__(self) -> None:
        self._hash = hashlib.sha256()

    def add(self, *things: Any) -> Self:
        """Arrays, and anything that JSON can hold."""
        for thing in things:
            if isinstance(thing, np.ndarray):
                self.add([dtype_name(thing), thing.shape])
                for tile in flat_tiles(thing):
                    self._hash.update(tile.tobytes())
            else:
                self._hash.update(json.dumps(thing, sort_keys=True, default=str).encode())
        return self

    def text(self) -> str:
        return self._hash.hexdigest()[:16]
