"""Keeping what was made from a Program, for the next one with the same instructions.

A kernel is traced anew for each job, and planning its tiles takes as long as running a million elements.
"""

import copy
import functools
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from precisionlab.program.program import Program

Made = TypeVar("Made")

_MOST_KEPT, _MOST_ELEMENTS = 64, 1 << 12
_KEYS: WeakKeyDictionary[Program, Hashable] = WeakKeyDictionary()


def _elements(thing: Any) -> int:
    if isinstance(thing, Mapping):
        return _elements(list(thing.values()))
    if isinstance(thing, tuple | list):
        return sum(map(_elements, thing))
    return thing.size if isinstance(thing, np.ndarray) else 0


def _key_of(program: Program) -> Hashable:
    """None for one that holds large arrays, which must be neither hashed nor kept alive."""
    if program not in _KEYS:
        is_small = all(_elements(instr.attrs) <= _MOST_ELEMENTS for instr in program.instructions)
        sites = tuple(instr.site for instr in program.instructions)
        _KEYS[program] = (program.digest(), sites) if is_small else None
    return _KEYS[program]


def _detached(program: Program) -> Program:
    """With arrays of its own, since the user may write to theirs later."""
    instructions = tuple(
        instr._replace(attrs=copy.deepcopy(dict(instr.attrs))) for instr in program.instructions
    )
    return Program(instructions, program.outputs, requires=program.requires, evidence=program.evidence)


def remembering(make: Callable[[Program, Any], Made]) -> Callable[[Program, Hashable], Made]:
    """For `make(program, setting)`, whose result never changes and may be shared by threads."""

    @functools.lru_cache(_MOST_KEPT)
    def place(_key: Hashable, _setting: Hashable) -> list[Made]:
        return []

    def made(program: Program, setting: Hashable) -> Made:
        if (key := _key_of(program)) is None:
            return make(program, setting)
        if not (kept := place(key, setting)):
            kept.append(make(_detached(program), setting))
        return kept[0]

    return made
