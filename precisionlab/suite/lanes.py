"""Sharing many short pieces of work with further Python processes, where threads would wait for one another.

Each process keeps to a run of neighbouring pieces, so that two seldom compile the same loop at one time.
"""

import contextlib
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection, Pipe
from typing import TypeVar

from precisionlab.core.interrupts import raise_if_interrupted

Piece = TypeVar("Piece")
Done = TypeVar("Done")


def shared_out(
    work: Callable[[Piece], Done], pieces: Sequence[Piece], processes: int, note: Callable[[], object]
) -> list[Done]:
    """`work` of each piece, in order. This process is one of them, and does what another fails to do.

    With more than one, `work`, the pieces and what comes of them must pickle. `note` is told of each.
    """
    processes = processes if os.name == "posix" else 1  # elsewhere a child inherits no connection
    edges = [len(pieces) * lane // processes for lane in range(processes + 1)]
    runs = [deque(range(edges[lane], edges[lane + 1])) for lane in range(processes)]
    done: dict[int, Done] = {}

    def keep(number: int, outcome: Done) -> None:
        done[number] = outcome
        note()

    def feed(child: Connection, run: deque[int]) -> None:
        with child, contextlib.suppress(OSError, EOFError):
            for number in _numbers(run, runs):
                child.send((work, pieces[number]))
                keep(number, child.recv())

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
def _child() -> Iterator[Connection]:
    """It imports what this process does, and neither sees the terminal's Ctrl-C nor writes there.

    The work has a connection of its own, since anything may print, even as Python starts.
    """
    ours, theirs = Pipe()
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            start_new_session=True,
        )
    try:
        yield ours
    finally:
        child.kill()
        child.wait()


if __name__ == "__main__":
    parent = Connection(int(sys.argv[1]))
    while True:  # until it is killed, or the connection closes
        function, argument = parent.recv()
        parent.send(function(argument))
