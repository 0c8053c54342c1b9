"""The one loop that evaluates and scores. A tool is a reducer over its blocks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from precisionlab.formats.host import require_ieee_host
from precisionlab.program.program import Program
from precisionlab.run.job import Job
from precisionlab.run.layouts import Shaped, Stream
from precisionlab.run.runner import run_tasks
from precisionlab.run.scored import ScoredBlock, Side
from precisionlab.run.subjects import Recorded, label_of
from precisionlab.run.tasks import Mergeable, Outcome

Reduced = TypeVar("Reduced", bound=Mergeable, covariant=True)


class Reducer(Protocol[Reduced]):
    """Takes one task's blocks in order. The outcomes of tasks merge in any order."""

    def add(self, scored: ScoredBlock) -> None: ...
    def outcome(self) -> Reduced: ...


@dataclass(frozen=True)
class Loop(Generic[Outcome]):
    """All that a thread or a Dask worker needs. It holds Programs, and no kernel."""

    layout: Stream | Shaped
    sides: Sequence[Side]
    new_reducer: Callable[[], Reducer[Outcome]]

    def __call__(self, start: int, stop: int, checkpoint: Callable[[], None]) -> Outcome:
        require_ieee_host()
        reducer = self.new_reducer()
        for block in self.layout.blocks(start, stop):
            checkpoint()
            reducer.add(ScoredBlock(self.layout, block, self.sides, checkpoint))
        return reducer.outcome()


def reduce_job(
    job: Job,
    new_reducer: Callable[[], Reducer[Outcome]],
    sides: Sequence[Side] | None = None,
    *,
    layout: Stream | Shaped | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    **running: Any,
) -> Outcome:
    """The merged outcome over all of a job's blocks. `layout` cuts them otherwise than its own.

    `running` goes to `run_tasks`.
    """
    layout = layout or job.layout
    loop = Loop(layout, [job.side()] if sides is None else sides, new_reducer)
    # A plain callable may not be safe to call from several threads.
    if threads is None and not all(isinstance(side.source, Program | Recorded) for side in loop.sides):
        threads = 1
    label = label_of(job.subjects[0] if job.subjects else job.reference)
    return run_tasks(
        loop, layout.tasks(), layout.size, threads=threads, label=label, progress=progress, **running
    )
