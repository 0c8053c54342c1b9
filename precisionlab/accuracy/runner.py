"""Running a job's tasks on threads, with a progress bar and a clean Ctrl-C."""

import contextlib
import functools
import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor, wait
from typing import Protocol, Self, TypeVar

from tqdm import tqdm

from precisionlab.errors import LabError
from precisionlab.reference.truth import carry_on

MOST_THREADS = 1024


class Mergeable(Protocol):
    def merged(self, other: Self) -> Self: ...


Outcome = TypeVar("Outcome", bound=Mergeable)
Span = tuple[int, int]
Task = Callable[[int, int, Callable[[], None]], Outcome]
"""task(start, stop, checkpoint). It calls checkpoint() often, which raises once the run is abandoned."""


def thread_count(threads: int | None) -> int:
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if isinstance(threads, bool) or not isinstance(threads, int) or not 1 <= threads <= MOST_THREADS:
        raise LabError(f"threads must be a whole number from 1 to {MOST_THREADS}, not {threads!r}")
    return threads


def run_tasks(
    task: Task[Outcome],
    spans: Iterable[Span],
    size: int,
    *,
    threads: int | None,
    label: str,
    progress: bool | None,
) -> Outcome:
    """The merged outcome of every span. With `progress` None, the bar shows only on a terminal."""
    count = thread_count(threads)
    finished = _in_turn(task, spans) if count == 1 else _on_threads(task, spans, count)
    hidden = None if progress is None else not progress
    with tqdm(total=size, desc=label, unit="", unit_scale=True, delay=1, leave=False, disable=hidden) as bar:

        def outcomes() -> Iterator[Outcome]:
            for (start, stop), outcome in finished:
                bar.update(stop - start)
                yield outcome

        with contextlib.closing(finished):
            return functools.reduce(lambda total, outcome: total.merged(outcome), outcomes())


def _in_turn(task: Task[Outcome], spans: Iterable[Span]) -> Generator[tuple[Span, Outcome], None, None]:
    return ((span, task(*span, carry_on)) for span in spans)


def _on_threads(
    task: Task[Outcome], spans: Iterable[Span], threads: int
) -> Generator[tuple[Span, Outcome], None, None]:
    abandoned = threading.Event()

    def checkpoint() -> None:
        if abandoned.is_set():
            raise CancelledError

    waiting, running = iter(spans), dict[Future[Outcome], Span]()
    with ThreadPoolExecutor(threads) as pool:
        try:
            while True:
                # Only a few are queued at a time, so memory does not grow with the job.
                for span in itertools.islice(waiting, 2 * threads - len(running)):
                    running[pool.submit(task, *span, checkpoint)] = span
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        finally:
            abandoned.set()
