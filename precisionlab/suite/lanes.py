"""Sharing many short pieces of work with further Python processes, where threads would wait for one another.

Each process keeps to a run of neighbouring pieces, so that two seldom compile the same loop at one time.
"""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from precisionlab.core.interrupts import raise_if_interrupted

Piece = TypeVar("Piece")
Done = TypeVar("Done")


def shared_out(
    work: Callable[[Piece], Done], pieces: Sequence[Piece], processes: int, note: Callable[[], object]
) -> list[Done]:
    """`work` of each piece, in order. This process is one of them, and does what another fails to do.

    With more than one, `work`, the pieces and what comes of them must pickle. `note` is told of each.
    """
    edges = [len(pieces) * lane // processes for lane in range(processes + 1)]
    runs = [deque(range(edges[lane], edges[lane + 1])) for lane in range(processes)]
    done: dict[int, Done] = {}

    def keep(number: int, outcome: Done) -> None:
        done[number] = outcome
        note()

    def feed(child: Any, run: deque[int]) -> None:
        with contextlib.suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            for number in _numbers(run, runs):
                pickle.dump((work, pieces[number]), child.stdin)
                child.stdin.flush()
                keep(number, pickle.load(child.stdout))

    with contextlib.ExitStack() as stack:
        feeders = []
        for run in runs[1:]:
            with contextlib.suppress(OSError):
                child = stack.enter_context(_child())
                feeders.append(threading.Thread(target=feed, args=(child, run), daemon=True))
                feeders[-1].start()
        for number in _numbers(runs[0], runs):
            keep(number, work(pieces[number]))
        for feeder in feeders:
            while feeder.is_alive():
                raise_if_interrupted()
                feeder.join(0.1)
    return [done[number] if number in done else work(piece) for number, piece in enumerate(pieces)]


def _numbers(own: deque[int], runs: list[deque[int]]) -> Iterator[int]:
    """Its own run from the front, and then the longest that is left from the back."""
    while any(runs):
        with contextlib.suppress(IndexError):  # another thread took the last one
            yield own.popleft() if own else max(runs, key=len).pop()


@contextlib.contextmanager
def _child() -> Iterator[Any]:
    """It imports what this process does, and neither sees the terminal's Ctrl-C nor writes there."""
    child: Any = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        start_new_session=True,
    )
    try:
        yield child
    finally:
        child.kill()
        with contextlib.suppress(OSError):
            child.__exit__(None, None, None)


if __name__ == "__main__":
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    while True:  # until it is killed, or the pipe closes
        function, argument = pickle.load(sys.stdin.buffer)
        pickle.dump(function(argument), answers)
        answers.flush()
