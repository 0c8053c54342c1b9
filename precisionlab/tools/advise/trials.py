"""Holding one pick of modes to a ULP limit, and learning from a failure which other picks must fail."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.chip.models import PRIMITIVE_MODELS
from precisionlab.formats.bits import to_bits
from precisionlab.formats.format import Array
from precisionlab.program.kernel import Kernel
from precisionlab.program.program import Program, SiteKey
from precisionlab.run.job import Job
from precisionlab.run.layouts import Block, Stream
from precisionlab.run.scored import ScoredOutput, Side
from precisionlab.scoring.statistics import Element
from precisionlab.tools.advise.cheapest import Box, Pick
from precisionlab.tools.advise.modes import Choice, with_modes
from precisionlab.tools.steps.recording import Recording

_SUSPECTS_KEPT, _BOXES_A_FAILURE, _EXAMINED = 512, 16, 4096


class Failure(NamedTuple):
    chip: Chip
    block: Block
    """For an elementwise kernel, only elements that fail, with the worst first."""
    output: str
    worst: Element


def chips_for(chip: Chip) -> list[Chip]:
    """The chip under every primitive model, and as given. `nearest`, under which most modes agree, leads."""
    if not chip.profile.has_models:
        return [chip]
    models = sorted(PRIMITIVE_MODELS, key=lambda model: model != "nearest")
    return list(dict.fromkeys([*(chip.replace(intrinsic=model) for model in models), chip]))


class Trials:
    def __init__(self, job: Job, kernel: Kernel, choices: Mapping[SiteKey, Choice], max_ulp: float) -> None:
        self._job, self._kernel, self._choices, self._max_ulp = job, kernel, choices, max_ulp
        self._chips = chips_for(job.chip)
        self._elementwise = isinstance(job.layout, Stream)
        # Inputs that have failed other picks. They go first, so that few picks need a whole sweep.
        self._suspects: Block | None = None

    def algos(self, pick: Pick) -> dict[SiteKey, str | None]:
        sites = zip(self._choices.items(), pick, strict=True)
        return {site: choice.entries[option].mode for (site, choice), option in sites}

    def program(self, pick: Pick, chip: Chip) -> Program:
        return with_modes(self._job.program(self._kernel, chip), self.algos(pick))

    def __call__(self, pick: Pick) -> list[Box]:
        block, failures = self._first_failures(pick)
        # Each model costs another run, and two of them teach nearly as much as all.
        return [box for failure in failures[:2] for box in self._boxes(pick, failure, block)]

    def failure_of(self, pick: Pick) -> Failure | None:
        """Where the pick fails worst, on the first block that it fails."""
        return max(
            self._first_failures(pick)[1], key=lambda failure: failure.worst.ulp or np.inf, default=None
        )

    def _blocks(self) -> Iterator[Block]:
        if self._suspects is not None:
            yield self._suspects
        for indices in self._job.layout.tasks():
            yield from self._job.layout.blocks(*indices)

    def _first_failures(self, pick: Pick) -> tuple[Block | None, list[Failure]]:
        sides = [Side(self.program(pick, chip), chip) for chip in self._chips]
        for block in self._blocks():
            for output in self._job.scored(block, *sides):
                failures = [
                    Failure(
                        chip, self._narrowed(block, places), output.name, output.elements(places[:1], side)[0]
                    )
                    for side, chip in enumerate(self._chips)
                    if (places := self._beyond_limit(output, side)).size
                ]
                if failures:
                    return block, failures
        return None, []

    def _beyond_limit(self, output: ScoredOutput, side: int) -> Array:
        """The places of elements that fail, worst first."""
        own = output.sides[side]
        errors = output.scores(None if own.marks is None else own.scored_places(), side).severities
        failing = np.flatnonzero((errors > self._max_ulp) | (errors == np.inf))
        return np.asarray(
            own.scored_places()[failing[np.argsort(-errors[failing], kind="stable")[:_EXAMINED]]]
        )

    def _narrowed(self, block: Block, places: Array) -> Block:
        return Block.of([operand[places] for operand in block.operands]) if self._elementwise else block

    def _boxes(self, pick: Pick, failure: Failure, origin: Block | None) -> list[Box]:
        """Wherever another mode gives the same bits, the rest of the run is the same, and fails too."""
        chip, size = failure.chip, failure.block.operands[0].size if self._elementwise else 1
        alike = {site: np.ones((len(choice.entries), size), bool) for site, choice in self._choices.items()}
        program = self._job.layout.fitted(self.program(pick, chip), failure.block)
        recording = Recording(program, chip, failure.block.operands)
        for number, instr in program.steps.items():
            for option, entry in enumerate(
                self._choices[instr.mode_key].entries if instr.mode_key in alike else ()
            ):
                if entry.mode != instr.attrs["algo"]:
                    other = chip.execute(instr.with_attrs(algo=entry.mode), recording.operands(number))
                    same = to_bits(other) == to_bits(recording.result(number))
                    alike[instr.mode_key][option] &= same if self._elementwise else same.all()
        masks = np.array([(1 << np.arange(len(same))) @ same for same in alike.values()], int).reshape(
            -1, size
        )
        breadth = np.bitwise_count(masks).sum(axis=0, dtype=int)
        boxes: dict[Box, int] = {}
        for place in np.argsort(-breadth, kind="stable")[: 8 * _BOXES_A_FAILURE].tolist():
            if len(boxes) < _BOXES_A_FAILURE:
                boxes.setdefault(tuple(masks[:, place].tolist()), place)
        if self._elementwise and origin is not self._suspects:
            self._suspect(self._narrowed(failure.block, np.array([0, *boxes.values()])))
        return list(boxes)

    def _suspect(self, block: Block) -> None:
        groups = [block.operands] if self._suspects is None else [block.operands, self._suspects.operands]
        self._suspects = Block.of(
            [np.concatenate(parts)[:_SUSPECTS_KEPT] for parts in zip(*groups, strict=True)]
        )
