"""The precision modes open to each call site of a kernel, and the kernel with chosen modes put in."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from precisionlab.chip.chip import Chip
from precisionlab.chip.profile import Entry
from precisionlab.core.errors import Unsupported
from precisionlab.program.kernel import Kernel
from precisionlab.program.ops import ALGO_OPS
from precisionlab.program.program import Instr, Program, SiteKey


class Choice(NamedTuple):
    """A call site that takes an `algo`."""

    instr: Instr
    """Its first call, as written."""
    entries: tuple[Entry, ...]
    """One for each distinct algorithm, cheapest first. Among aliases, the one that is written wins."""
    written: int | None
    """The entry that the kernel uses as it stands; None if the chip lacks its mode."""


def open_choices(program: Program, chip: Chip) -> dict[SiteKey, Choice]:
    """In the order in which the sites first run. The modes written may be those of another chip."""
    calls: dict[SiteKey, list[Instr]] = {}
    for instr in program.steps.values():
        if instr.op in ALGO_OPS:
            calls.setdefault(instr.mode_key, []).append(instr)
    return {site: _choice(chip, own) for site, own in calls.items()}


def _choice(chip: Chip, calls: Sequence[Instr]) -> Choice:
    first = calls[0]
    chip.describe(first.with_attrs(algo=None))  # refuses a format that has no such instruction
    modes = [first.attrs["algo"], *(entry.mode for entry in chip.entries(first.op, first.format))]
    by_algorithm: dict[str, Entry] = {}
    written = None
    for place, mode in enumerate(modes):
        try:
            # A site in a loop or helper may see several formats, and its mode must suit them all.
            entry, *_ = [chip.describe(call.with_attrs(algo=mode)) for call in calls]
        except Unsupported:
            continue
        by_algorithm.setdefault(entry.algorithm, entry)
        written = written if place else entry
    entries = tuple(sorted(by_algorithm.values(), key=lambda entry: entry.cost))
    return Choice(first, entries, None if written is None else entries.index(written))


def with_modes(program: Program, algos: Mapping[SiteKey, str | None]) -> Program:
    return program.rewrite(
        lambda instr: instr.with_attrs(algo=algos[instr.mode_key]) if instr.mode_key in algos else instr
    )


def advised(kernel: Kernel, algos: Mapping[SiteKey, str | None]) -> Kernel:
    """A kernel like this one, in which these sites use these modes, on inputs of any shape."""
    changed = copy.copy(kernel)
    changed.advice = {**kernel.advice, **{(op, site.portable): algo for (op, site), algo in algos.items()}}
    changed.name = f"advised {kernel.name.removeprefix('advised ')}"
    return changed
