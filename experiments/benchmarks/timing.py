"""Timing rivals in turns, so that a busy machine slows all of them alike."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Ratio(NamedTuple):
    median: float
    least: float
    most: float

    def __str__(self) -> str:
        digits = 0 if self.median >= 100 else 1 if self.median >= 10 else 2
        return "{:,.{n}f} ({:,.{n}f} to {:,.{n}f})".format(*self, n=digits)


def in_turns(
    rivals: dict[str, Callable[[], object]], rounds: int = 5, clock: Callable[[], float] = time.process_time
) -> dict[str, list[float]]:
    """Each rival's seconds in each round, after one call that is not timed."""
    seconds: dict[str, list[float]] = {name: [] for name in rivals}
    for work in rivals.values():
        work()
    for _ in range(rounds):
        for name, work in rivals.items():
            start = clock()
            work()
            seconds[name].append(clock() - start)
    return seconds


def ratio(slower: list[float], faster: list[float], scale: float = 1.0) -> Ratio:
    """How many times longer the first took, round by round. `scale` evens out unequal amounts of work."""
    ratios = [scale * first / second for first, second in zip(slower, faster, strict=True)]
    return Ratio(statistics.median(ratios), min(ratios), max(ratios))
