"""What an investigation says of itself: its subject, and how far its figures can be trusted."""

from typing import Any, NamedTuple

from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.run.job import Job
from precisionlab.run.scored import ScoredBlock
from precisionlab.run.summaries import Partial, Summaries
from precisionlab.scoring.display import title_of
from precisionlab.scoring.result import Result, Setup
from precisionlab.scoring.tally import Summary
from precisionlab.views.plots.style import Axes, Canvas
from precisionlab.views.view import Part, View

_CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc", ".h", ".hpp", ".inl")


class Heading(NamedTuple):
    title: str
    evidence: str
    notes: tuple[str, ...]
    setup: Setup

    @property
    def note(self) -> str:
        """For a plot, which has no room for the kernel's own notes."""
        return " ".join(note for note in self.notes if note not in self.setup.notes)

    def view(self, *parts: Part) -> View:
        return View(self.title, {"reference": self.setup.reference_text}, *parts, notes=self.notes)

    def canvas(self, ax: Axes) -> Canvas:
        return Canvas(ax, self.title, self.note)

    def with_notes(self, *notes: str) -> "Heading":
        return self._replace(notes=(*notes, *self.notes))


def file_column(table: Any) -> list[str]:
    """A table of call sites shows their files only for Ascend C, whose operators have many."""
    return ["file"] if any(name.endswith(_CPP_SUFFIXES) for name in table["file"]) else []


def heading_of(job: Job, scored: ScoredBlock, label: str | None = None) -> Heading:
    """The title and caveats that a sweep of the job would have, from any one block."""
    summaries = Summaries()
    summaries.note_run(scored)
    formats = "/".join(dict.fromkeys(output.sides[0].format.name for output in scored))
    blank = summaries.outcome().merged(Partial({SOLE_OUTPUT: Summary()}, {SOLE_OUTPUT: formats}))
    setup = job.results(blank, ran=scored.sides[0])[SOLE_OUTPUT].setup
    result = Result(Summary(), setup._replace(subject=label or setup.subject))
    return Heading(title_of(result), result.evidence, tuple(result.caveats), result.setup)
