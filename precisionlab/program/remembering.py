"""Keeping what was made from a Program, for the next one with the same instructions.

A kernel is traced anew for each job, and planning its tiles takes as long as running a million elements.
"""

import copy
import functools
from collections.abc import Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from precisionlab.program.program import Program

Made = TypeVar("Made")

_MOST_KEPT, _MOST_ELEMENTS = 64, 1 << 12
_KEYS: WeakKeyDictionary[Program, "_Key | None"] = WeakKeyDictionary()


def _frozen(thing: Any) -> Hashable:
    """Raises OverflowError at a large array, which must be neither hashed nor kept alive."""
    if isinstance(thing, tuple | list):
        return type(thing), *map(_frozen, thing)
    if not isinstance(thing, np.ndarray):
        return repr(thing)  # which tells 0.0 from -0.0, and 1 from 1.0
    if thing.size > _MOST_ELEMENTS:
        raise OverflowError
    return thing.dtype, thing.shape, thing.tobytes()


class _Key:
    """Compares by content, and hashes that only once."""

    def __init__(self, program: Program) -> None:
        instructions = [(*x[:3], _frozen(list(x.attrs.items())), *x[4:]) for x in program.instructions]
        self._content = *instructions, *program.outputs.items(), program.requires, program.evidence
        self._hash = hash(self._content)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Key) and self._content == other._content


def _key_of(program: Program) -> _Key | None:
    if program not in _KEYS:
        try:
            _KEYS[program] = _Key(program)
        except OverflowError:
            _KEYS[program] = None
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
