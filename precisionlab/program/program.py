"""A kernel as data: numbered instructions, each of which makes one array from earlier ones."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from precisionlab.formats.arrays import Shape, array_digest
from precisionlab.formats.format import Format
from precisionlab.program.sites import NOWHERE, Site

Kind: TypeAlias = Literal["input", "constant", "elementwise", "reduce", "matmul", "move", "mark"]
SiteKey: TypeAlias = tuple[str, Site]
"""An op and where it is written: what blame has one row for, and what advice gives one mode."""
T = TypeVar("T")


class Instr(NamedTuple):
    op: str
    kind: Kind
    args: tuple[int, ...]
    """The numbers of earlier instructions."""
    attrs: Mapping[str, Any]
    """Checked and properly spelled. An input has its `position`, and a constant its `value` as written.

    A reduction has `group`: how many neighbours along the last axis make one result.
    """
    format: Format
    """Of the result, like `shape`."""
    shape: Shape
    source: Format
    """The operands' format, by which a chip finds the instruction in its profile."""
    site: Site = NOWHERE
    inside: str = ""
    """The library function that this is a step of, where that has been replaced by its steps."""

    @property
    def computes(self) -> bool:
        return self.kind in ("elementwise", "reduce", "matmul")

    @property
    def key(self) -> SiteKey:
        return self.op, self.site

    @property
    def mode_key(self) -> SiteKey:
        return self.op, self.site.as_written

    def with_attrs(self, **changes: Any) -> "Instr":
        return self._replace(attrs={**self.attrs, **changes})

    def __str__(self) -> str:
        name = f"{self.op} inside {self.inside}" if self.inside else self.op
        return f"{name} ({self.site})" if self.site.line else name


def is_data(instr: Instr) -> bool:
    """Whether this is a constant array, and not a Python number."""
    return instr.kind == "constant" and isinstance(instr.attrs["value"], np.ndarray)


def place_columns(key: SiteKey) -> dict[str, Any]:
    """Where an instruction is written, as the tools' tables show it."""
    op, site = key
    source = site.source if site.line else f"m.{op}(...)"
    return {"line": site.line, "source": source, "file": os.path.basename(site.file), "stack": site.stack}


class Listing(NamedTuple):
    """A file of a compiled kernel, and what was seen of its run."""

    file: str
    text: str
    code: frozenset[tuple[int, int, bool]] | None
    """The line and column of each part of its machine code, and whether that ran. None if not known."""
    compiled: frozenset[int]
    """The lines that the preprocessor left."""
    is_included: bool
    is_hosts: bool
    """Whether the kernel includes it, and whether the host code does."""


@dataclass(frozen=True, eq=False)
class Program:
    instructions: tuple[Instr, ...]
    outputs: Mapping[str, int]
    guards: Mapping[str, Any] = field(default_factory=dict)
    """What the kernel read as it was traced: facts of the chip by name, and digests of `inputs`' data."""
    requires: frozenset[tuple[str, Format, Format]] = frozenset()
    """Composite instructions, with their operand and result formats. They stand here as their steps."""
    evidence: str = "measured"
    """The strongest level that a run may claim."""
    notes: tuple[str, ...] = ()
    needs_reference: str = ""
    """Why running it exactly is not the function that it stands for, if that is so."""
    round_trip: Callable[..., tuple[Any, Any]] | None = None
    """In a quantiser's definition: from lists of inputs and outputs, the signal and its dequantised form."""

    listings: Mapping[str, Listing] = field(default_factory=dict)

    def __getitem__(self, number: int) -> Instr:
        return self.instructions[number]

    def output(self, name: str) -> Instr:
        return self[self.outputs[name]]

    @cached_property
    def steps(self) -> dict[int, Instr]:
        """The instructions that compute, by number."""
        return {number: instr for number, instr in enumerate(self.instructions) if instr.computes}

    @cached_property
    def is_elementwise(self) -> bool:
        """Whether each output element comes from the input elements at its own place, and nothing else."""
        return "inputs" not in self.guards and all(
            instr.kind in ("input", "elementwise") or (instr.kind == "constant" and not instr.shape)
            for instr in self.instructions
        )

    def holds_on(self, chip: Any) -> bool:
        """Whether tracing the kernel for this chip, on the same inputs, would give this Program."""
        return all(fact == "inputs" or chip_fact(chip, fact) == value for fact, value in self.guards.items())

    @cached_property
    def _last_uses(self) -> list[list[int]]:
        last = {
            arg: number for number, instr in enumerate(self.instructions) for arg in (number, *instr.args)
        }
        finished: list[list[int]] = [[] for _ in self.instructions]
        for arg in last.keys() - set(self.outputs.values()):
            finished[last[arg]].append(arg)
        return finished

    def run(self, step: Callable[[Instr, list[T]], T], *, keep: bool = False) -> dict[int, T]:
        """What `step(instr, operands)` gives for each output's number; with `keep`, for every number."""
        values: dict[int, T] = {}
        for number, instr in enumerate(self.instructions):
            values[number] = step(instr, [values[arg] for arg in instr.args])
            for finished in () if keep else self._last_uses[number]:
                del values[finished]
        return values

    def rewrite(self, change: Callable[[Instr], Instr]) -> "Program":
        """This Program with each instruction changed. A Builder serves for changes that add or drop some."""
        return dataclasses.replace(self, instructions=tuple(map(change, self.instructions)))

    def pruned(self, *names: str) -> "Program":
        """With only these outputs, or all, and only what they depend on."""
        kept = extract(self.instructions, {name: self.outputs[name] for name in names or self.outputs})
        return dataclasses.replace(self, instructions=kept.instructions, outputs=kept.outputs)

    def resized(self, length: int) -> "Program":
        """An elementwise Program, for flat inputs of this length."""
        changed: list[Instr] = []
        for instr in self.instructions:
            varies = instr.kind == "input" or any(changed[arg].shape for arg in instr.args)
            changed.append(instr._replace(shape=(length,)) if varies else instr)
        return dataclasses.replace(self, instructions=tuple(changed))

    def digest(self) -> str:
        """A hash of what it computes, the same in every process. Sites do not count."""
        content = [instr._replace(site=NOWHERE) for instr in self.instructions]
        facts = self.outputs, sorted(map(repr, self.requires)), self.evidence, self.needs_reference
        return hashlib.sha256(repr(_plain((content, facts))).encode()).hexdigest()[:32]


def chip_fact(chip: Any, fact: str) -> Any:
    return chip if fact == "chip" else fact == "is_chip" or getattr(chip, fact)


def _plain(thing: Any) -> Any:
    """Data whose repr leaves nothing out."""
    if isinstance(thing, np.ndarray):
        return array_digest(thing)
    if isinstance(thing, Mapping):
        return _plain(list(thing.items()))
    return [_plain(part) for part in thing] if isinstance(thing, tuple | list) else thing


def ancestors(instructions: Sequence[Instr], roots: Iterable[int], stop: Any = ()) -> list[int]:
    """The roots and all they depend on, in order, without looking behind the numbers in `stop`."""
    seen = set(roots)
    pending = list(seen)
    while pending:
        if (number := pending.pop()) not in stop:
            fresh = set(instructions[number].args) - seen
            seen |= fresh
            pending += fresh
    return sorted(seen)


def extract(instructions: Sequence[Instr], outputs: Mapping[str, int]) -> Program:
    """The part of these instructions that makes the outputs, numbered afresh."""
    numbers = {old: new for new, old in enumerate(ancestors(instructions, outputs.values()))}
    kept = (instructions[old] for old in numbers)
    return Program(
        tuple(instr._replace(args=tuple(numbers[arg] for arg in instr.args)) for instr in kept),
        {name: numbers[old] for name, old in outputs.items()},
    )
