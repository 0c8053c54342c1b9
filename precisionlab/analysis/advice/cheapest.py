"""The cheapest way to pick one option at each of many sites, where only trials tell which picks pass.

Errors can cancel, so a dearer option is never assumed to be better. What prunes the search is that a
failed trial also rules out every other pick that is certain to fail in the same way.
"""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

Pick: TypeAlias = tuple[int, ...]
"""An option for each site. A site's options are numbered from its cheapest."""

Box: TypeAlias = tuple[int, ...]
"""A set of picks: for each site, a bit mask of options."""

Trial: TypeAlias = Callable[[Pick], Sequence[Box]]
"""Nothing if the pick passes; otherwise boxes that hold it, in which every pick fails."""

MOST_TRIALS = 600
_MOST_BOXES = 30_000


class Found(NamedTuple):
    pick: Pick | None
    proven: bool
    """Whether every cheaper pick is known to fail; with no pick, whether all are."""


def _first_of(box: Box) -> Pick:
    return tuple((mask & -mask).bit_length() - 1 for mask in box)


def _without(box: Box, hole: Box) -> Iterator[Box]:
    """Disjoint boxes that make up what is left of `box`."""
    shared = tuple(mine & theirs for mine, theirs in zip(box, hole, strict=True))
    for site, (mine, theirs) in enumerate(zip(box, hole, strict=True)):
        if mine & ~theirs:
            yield (*shared[:site], mine & ~theirs, *box[site + 1 :])


class Search:
    def __init__(self, costs: Sequence[Sequence[int]], trial: Trial) -> None:
        self._costs, self._trial = costs, trial
        self._everything: Box = tuple((1 << len(options)) - 1 for options in costs)
        self._offsets = [0, *itertools.accumulate(map(len, costs))]
        # Each failing box, under the mask of all the options that lie outside it.
        self._holes: dict[int, Box] = {}
        self._best: Pick | None = None
        self.trials = 0

    def cost(self, pick: Pick) -> int:
        return sum(options[option] for options, option in zip(self._costs, pick, strict=True))

    def run(self, starts: Sequence[Pick]) -> Found:
        """`starts` are picks that are likely to pass, to cheapen in case no proof is in reach."""
        if self._by_rising_cost():
            return Found(self._best, True)
        for start in starts:
            if self._hole_around(start, self._everything) is None:
                self._cheapen(start)
        proven = self._by_rising_cost()
        return Found(self._best, proven)

    def _mask(self, box: Box) -> int:
        return sum(mask << offset for mask, offset in zip(box, self._offsets, strict=False))

    def _hole_around(self, pick: Pick, box: Box) -> Box | None:
        """The failing box around the pick that leaves least of `box`; None if the pick passes."""
        chosen, within = self._mask(tuple(1 << option for option in pick)), self._mask(box)
        around = [outside for outside in self._holes if not outside & chosen]
        if not around and pick != self._best:
            self.trials += 1
            learnt = {self._mask(self._everything) & ~self._mask(hole): hole for hole in self._trial(pick)}
            self._holes |= learnt
            around = list(learnt)
        if around:
            return self._holes[min(around, key=lambda outside: (outside & within).bit_count())]
        if self._best is None or self.cost(pick) < self.cost(self._best):
            self._best = pick
        return None

    def _by_rising_cost(self) -> bool:
        """Try the cheapest pick that is not ruled out, again and again. Whether that came to an end."""
        boxes = [(self.cost(_first_of(self._everything)), self._everything)]
        last_trial = self.trials + MOST_TRIALS // 2
        for _ in range(_MOST_BOXES):
            if not boxes or (self._best is not None and boxes[0][0] >= self.cost(self._best)):
                return True
            if self.trials >= last_trial:
                break
            box = heapq.heappop(boxes)[1]
            if (hole := self._hole_around(_first_of(box), box)) is not None:
                for rest in _without(box, hole):
                    heapq.heappush(boxes, (self.cost(_first_of(rest)), rest))
        return False

    def _cheapen(self, pick: Pick) -> None:
        """From a pick that passes, take the largest saving that still passes, until there is none."""
        last_trial = self.trials + MOST_TRIALS
        while True:
            for cheaper in sorted(self._cheaper_neighbours(pick), key=self.cost):
                if self.trials >= last_trial:
                    return
                if self._hole_around(cheaper, self._everything) is None:
                    pick = cheaper
                    break
            else:
                return

    def _cheaper_neighbours(self, pick: Pick) -> Iterator[Pick]:
        for site, option in enumerate(pick):
            for cheaper in range(option):
                yield (*pick[:site], cheaper, *pick[site + 1 :])
