"""Running a suite's cases. One that breaks does not stop the others."""

import contextlib
import functools
import hashlib
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tqdm import tqdm

from precisionlab.core.documents import Document
from precisionlab.core.errors import LabError, Unsupported
from precisionlab.run.cluster import connect
from precisionlab.run.fingerprint import fingerprint
from precisionlab.run.job import Job
from precisionlab.run.layouts import Stream
from precisionlab.run.runner import thread_count
from precisionlab.scoring.result import Result
from precisionlab.suite.cases import Case
from precisionlab.suite.failures import describe_failure
from precisionlab.suite.lanes import shared_out
from precisionlab.suite.results import CaseResult, Results
from precisionlab.suite.sampling import spread
from precisionlab.suite.snapshots import snapshot
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import Entry, Suite
from precisionlab.tools.standards.judging import violations
from precisionlab.tools.sweep import run_job

WORTH_KEEPING = 1.0
"""Seconds. A quicker case is simply run again after an interruption."""
_MANY_CASES = 200
_MOST_PROCESSES = 4
_FEWEST_FOR_HOT_PATH = 1 << 14


class _FinishedCase(Document):
    KIND = "finished-case"

    fingerprint: str
    details: dict[str, dict[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Runner:
    threads: int | None = None
    client: Any = None
    resume: Path | None = None
    """A folder for the finished blocks and cases of a run that may be interrupted."""
    has_many: bool = False
    """Whether its cases together are worth compiling the hot path for."""

    def run_suite(self, suite: Suite) -> Results:
        runner = replace(self, has_many=len(suite.entries) >= _MANY_CASES)
        sources = functools.cache(Sources)

        def here(entry: Entry) -> CaseResult:
            return runner._outcome(entry, sources(entry.folder))

        # Only the standard suite: a user's code may hold a device, or state of its own.
        is_shared = runner.has_many and suite.path is None and self.client is None
        processes = min(thread_count(self.threads), _MOST_PROCESSES) if is_shared else 1
        with tqdm(total=len(suite.entries), unit="case", delay=1, leave=False, disable=None) as bar:
            cases = shared_out(runner._anywhere if is_shared else here, suite.entries, processes, bar.update)
        return Results(
            title=suite.title,
            suite=str(suite.path.resolve()) if suite.path else None,
            selection=list(suite.selection),
            cases=cases,
        )

    def _anywhere(self, entry: Entry) -> CaseResult:
        return self._outcome(entry, Sources(entry.folder))

    def _outcome(self, entry: Entry, sources: Sources) -> CaseResult:
        if entry.case is None:
            status: Any = "broken" if entry.is_broken else "not run"
            return CaseResult(name=entry.name, status=status, messages=[entry.refusal])
        try:
            return self.run_case(entry.case, sources)
        except (Exception, SystemExit) as error:
            skipped = isinstance(error, Unsupported) and entry.case.skip_unsupported
            if not skipped and os.environ.get("PRECISIONLAB_TRACEBACK"):
                raise
            status = "not run" if skipped else "broken"
            return CaseResult(name=entry.name, status=status, messages=[describe_failure(error)])

    def run_case(self, case: Case, sources: Sources) -> CaseResult:
        started = time.perf_counter()
        job = case.job(sources)
        if self.has_many and job.input_set:  # these have no norms, so both paths give the same to the bit
            job.layout.hot_from = _FEWEST_FOR_HOT_PATH
        results = self._results(case.name, job)
        if not any(result.count for result in results.values()):
            raise LabError("there are no outputs to score")
        running = {"threads": self.threads, "client": self.client}
        broken = {}
        if limits := case.limits:
            broken = violations(
                job, results, limits.limits(), limits.tolerances, limits.thresholds, **running
            )
        messages = [f"{name}: {why}" if len(results) > 1 else why for name in broken for why in broken[name]]
        return CaseResult(
            name=case.name,
            status="failed" if messages else "passed",
            messages=messages,
            case=case.model_dump(exclude_defaults=True),
            folder=str(sources.folder.resolve()) if case.reads_files else None,
            operand_dtypes=list(map(str, job.layout.formats)) if isinstance(job.layout, Stream) else None,
            snapshot=snapshot(case, sources, job, results),
            spread=spread(job, results),
            details=_details(results),
            seconds=time.perf_counter() - started,
        )

    def _results(self, name: str, job: Job) -> dict[str, Result]:
        kept = self.resume and self.resume / f"{hashlib.sha256(name.encode()).hexdigest()[:32]}.case.json"
        if kept and kept.exists():
            with contextlib.suppress(LabError):  # a damaged note only costs the time that it would save
                earlier = _FinishedCase.read(kept)
                if earlier.fingerprint == fingerprint(job):
                    return {output: Result.from_data(data) for output, data in earlier.details.items()}
        started = time.perf_counter()
        results = run_job(job, threads=self.threads, client=self.client, resume=self.resume)
        if kept and time.perf_counter() - started >= WORTH_KEEPING:
            _FinishedCase(fingerprint=fingerprint(job), details=_details(results)).write(kept)
        return results


@contextlib.contextmanager
def runner_for(threads: int | None, scheduler: str | None, out: Path | None) -> Iterator[Runner]:
    """A Runner that resumes from the folder `out`. A block that ends well clears what was kept there."""
    thread_count(threads)
    if scheduler is not None and threads is not None:
        raise LabError("give --threads or --scheduler, not both: a cluster's workers have their own threads")
    resume = out and out / ".resume"
    with contextlib.nullcontext() if scheduler is None else connect(scheduler) as client:
        yield Runner(threads=threads, client=client, resume=resume)
    if resume:
        for path in resume.glob("*.case.json"):
            path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # a case that broke may have left its finished blocks
            resume.rmdir()


def _details(results: dict[str, Result]) -> dict[str, dict[str, Any]]:
    return {name: result.to_data() for name, result in results.items()}
