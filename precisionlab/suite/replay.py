"""Rerunning the worst elements that a run recorded for one case."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.core.validation import validated
from precisionlab.formats.bits import from_bits
from precisionlab.formats.format import get_format
from precisionlab.run.job import Job
from precisionlab.run.layouts import Block, Stream
from precisionlab.scoring.statistics import Element
from precisionlab.suite.cases import Case
from precisionlab.suite.results import CaseResult, Results
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import read_suite


class Replayed(NamedTuple):
    output: str
    then: Element
    now: Element | None
    """None where the case no longer has that element."""

    @property
    def same(self) -> bool:
        return self.now is not None and self.now.got == self.then.got


def replay(
    results: Results, name: str, suite: Path | None = None, settings: Mapping[str, Any] | None = None
) -> list[Replayed]:
    """`settings` are those with which `suite` was read."""
    recorded = results.find(name)
    if recorded.snapshot is None:
        raise LabError(
            f"the case {name!r} did not run, so it has no worst inputs: {'; '.join(recorded.messages)}"
        )
    case, sources = _case_of(results, recorded, suite, settings)
    worst = {output: list(itertools.chain(*recorded.worst(output).values())) for output in recorded.details}
    if recorded.operand_dtypes is not None and case.dump is None:
        now = _from_operands(case, sources, recorded.operand_dtypes, worst)
    else:
        wanted = {output: [element.index_ for element in elements] for output, elements in worst.items()}
        job = case.job(sources)
        now = _scored(job, _blocks(job, sorted(set(itertools.chain(*wanted.values())))), wanted)
    return [
        Replayed(output, then, now.get((output, then.index_))) for output in worst for then in worst[output]
    ]


def _case_of(
    results: Results, recorded: CaseResult, suite: Path | None, settings: Mapping[str, Any] | None
) -> tuple[Case, Sources]:
    if suite is not None:
        entry = read_suite(suite, settings).select([recorded.name]).entries[0]
        if entry.case is None:
            raise LabError(f"{entry.name} cannot run: {entry.refusal}")
        return entry.case, Sources(entry.folder)
    case = validated(Case, recorded.case, f"the results of {recorded.name!r} are damaged")
    if case.runs_code:
        raise LabError(
            f"{recorded.name!r} runs your own code, and a results file is never trusted to name code. "
            f"Add --suite {results.suite or 'SUITE.toml'}"
        )
    return case, Sources(recorded.folder or ".")


def _from_operands(
    case: Case, sources: Sources, dtypes: list[str], worst: Mapping[str, list[Element]]
) -> dict[tuple[str, int], Element]:
    """The recorded bit patterns are the inputs, so the files need no longer exist."""
    operands = {element.index_: element.operands for elements in worst.values() for element in elements}
    if not operands:
        return {}
    indices = list(operands)
    columns = zip(zip(*operands.values(), strict=True), dtypes, strict=True)
    arrays = tuple(
        from_bits([int(word, 16) for word in words], get_format(dtype)) for words, dtype in columns
    )
    try:
        job = case.job(sources, any_inputs=True)  # the kernel may branch on the whole inputs' shapes
    except LabError:
        job = case.job(sources, arrays, any_inputs=True)
    scored = _scored(job, [Block.of(arrays)], dict.fromkeys(worst, range(len(indices))))
    return {
        (name, indices[place]): now._replace(index_=indices[place]) for (name, place), now in scored.items()
    }


def _scored(
    job: Job, blocks: Iterable[Block], wanted: Mapping[str, Sequence[int]]
) -> dict[tuple[str, int], Element]:
    return {
        (output.name, element.index_): element
        for block in blocks
        for output in job.scored(block)
        for element in output.elements(
            np.flatnonzero(np.isin(output.sides[0].all_indices(), wanted.get(output.name, [])))
        )
    }


def _blocks(job: Job, indices: list[int]) -> Iterator[Block]:
    layout = job.layout
    if not isinstance(layout, Stream):
        return layout.blocks(0, layout.size)
    return (next(layout.blocks(index, index + 1)) for index in indices if index < layout.size)
