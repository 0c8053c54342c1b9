"""How much of a change to Ascend C source a verdict covers."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from precisionlab.program.kernel import Kernel
from precisionlab.run.job import Job

Line = tuple[str, int]
_MOST_LISTED = 8


@dataclass(frozen=True)
class Reach:
    """The changed lines, as (file, line) after the change."""

    ran: Sequence[Line] = ()
    unreached: Sequence[Line] = ()
    unjudged: Mapping[Line, str] = field(default_factory=dict)
    """Those of which the lab cannot tell whether they ran, with the reason."""

    @classmethod
    def of(cls, job: Job) -> "Reach":
        sides = [job.program(side).listings if isinstance(side, Kernel) else {} for side in job.subjects]
        if not all(sides):
            return cls()
        from precisionlab.frontends.ascendc.changed_lines import judge_changes
        from precisionlab.frontends.ascendc.line_states import IDLE, RAN

        states = judge_changes(*sides)
        ran, idle = ([line for line, state in states.items() if state == own] for own in (RAN, IDLE))
        return cls(ran, idle, {line: state for line, state in states.items() if state not in (RAN, IDLE)})

    @classmethod
    def together(cls, runs: Iterable["Reach"]) -> "Reach":
        """Of several runs of the same change."""
        ran, idle, unjudged = set[Line](), set[Line](), dict[Line, str]()
        for run in runs:
            ran.update(run.ran)
            idle.update(run.unreached)
            unjudged |= run.unjudged
        open_lines = {line: unjudged[line] for line in sorted(unjudged.keys() - ran)}
        return cls(sorted(ran), sorted(idle - ran - unjudged.keys()), open_lines)

    def notes(self, most: int = _MOST_LISTED) -> Iterator[str]:
        if self.unreached:
            places = _places(self.unreached, most)
            yield f"These changed lines did not run, so the verdict says nothing of them: {places}."
        by_reason = defaultdict(list)
        for line, reason in self.unjudged.items():
            by_reason[reason].append(line)
        if by_reason:
            listed = "; ".join(f"{_places(lines, most)} ({reason})" for reason, lines in by_reason.items())
            yield f"The lab cannot tell whether these changed lines took effect: {listed}."
        elif self.ran and not self.unreached:
            yield f"Every changed line ran ({len(self.ran):,})."

    def to_data(self) -> dict[str, Any]:
        if self == Reach():
            return {}
        return {
            "unreached": [list(line) for line in self.unreached],
            "unjudged": [[*line, reason] for line, reason in self.unjudged.items()],
        }


def _places(lines: Sequence[Line], most: int) -> str:
    """Lines that follow each other are one place."""
    spans: list[tuple[str, int, int]] = []
    for file, line in lines:
        if spans and spans[-1][0] == file and spans[-1][2] == line - 1:
            spans[-1] = (file, spans[-1][1], line)
        else:
            spans.append((file, line, line))
    texts = [f"{os.path.basename(file)}:{first}" + f"-{last}" * (last > first) for file, first, last in spans]
    return ", ".join(texts[:most]) + f" and {len(texts) - most} more" * (len(texts) > most)
