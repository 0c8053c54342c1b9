"""`pl.sweep` and `pl.measure`."""

import os
from typing import Any

from precisionlab.core.interrupts import interruptible
from precisionlab.formats.format import FormatLike
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.run import subjects
from precisionlab.run.job import Job
from precisionlab.run.layouts import Stream
from precisionlab.run.loop import reduce_job
from precisionlab.run.resume import journal_of
from precisionlab.run.runner import thread_count
from precisionlab.run.summaries import Summaries
from precisionlab.scoring.result import ByOutput, Result


@interruptible
def sweep(
    subject: Any,
    *,
    inputs: Any,
    dtype: FormatLike = None,
    chip: Any = None,
    reference: Any = None,
    threads: int | None = None,
    client: Any = None,
    resume: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Any:
    """Hold a subject against its certified reference: a Result, or for an operator a dict of them.

    subject: a Kernel, a catalogue name, or a callable from arrays to an array.
    inputs: a set from `pl.inputs`, or a tuple of arrays.
    dtype: the format of generated inputs, or one format for each operand.
    threads: by default every core, but one for a callable. The result does not depend on it.
    client: a Dask `distributed.Client`, to run on its workers. The result is the same.
    resume: a folder that keeps the finished blocks, so that the same call goes on after an interruption.
    """
    job = Job(subject, inputs=inputs, dtype=dtype, chip=chip, reference=reference)
    return sole_or_all(run_job(job, threads=threads, client=client, resume=resume, progress=progress))


@interruptible
def measure(
    outputs: Any,
    *,
    reference: Any,
    inputs: Any = None,
    dtype: FormatLike = None,
    threads: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Any:
    """Score outputs that you already have, such as a device's, against the reference on `inputs`.

    Only a stored golden needs no inputs.
    """
    if inputs is None and getattr(reference, "stored", None):
        inputs = ()
    job = Job(subjects.record(outputs), inputs=inputs, dtype=dtype, reference=reference)
    return sole_or_all(run_job(job, threads=threads, client=client, progress=progress))


@interruptible
def run_job(
    job: Job,
    *,
    threads: int | None = None,
    client: Any = None,
    resume: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> dict[str, Result]:
    layout = job.layout
    if isinstance(layout, Stream):
        layout = layout.lengthened(thread_count(threads) if resume is None and client is None else None)
    with journal_of(job, resume) as journal:
        resuming: dict[str, Any] = {"earlier": journal.finished, "note": journal.note} if journal else {}
        total = reduce_job(
            job, Summaries, layout=layout, threads=threads, progress=progress, client=client, **resuming
        )
    return job.results(total)


def sole_or_all(results: dict[str, Any]) -> Any:
    """A kernel's one unnamed output stands alone; named outputs stay a mapping."""
    if list(results) == [SOLE_OUTPUT]:
        return results[SOLE_OUTPUT]
    return results if isinstance(results, ByOutput) else ByOutput(results)
