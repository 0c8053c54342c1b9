"""The calls that routines made on tiles, and their memory laid out for the driver."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np

from precisionlab.core.tiles.calls import words_of
from precisionlab.core.tiles.driver import LINE, Array, Driver, addresses, aligned


class NotTiled(Exception):
    """The routine does something that the driver cannot, so it must run on whole arrays."""


@dataclass(eq=False)
class Slot:
    """The memory of one tile. It never changes once a loop has read it."""

    size: int
    """In bytes."""
    data: Array | None = None
    """Its bytes, where they are the same for every tile."""


class Operand(NamedTuple):
    slot: Slot
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def array(self) -> Array:
        """Its constant values, or an array of the same kind."""
        data = np.empty(self.slot.size, np.uint8) if self.slot.data is None else self.slot.data
        return data.view(self.dtype).reshape(self.shape)


class _Call(NamedTuple):
    loop: Any
    arguments: Sequence[Any]
    reads: list[Slot]
    writes: list[Slot]


class Script:
    def __init__(self, tile_rows: int) -> None:
        self.tile_rows = tile_rows
        self.inputs: list[Slot] = []
        self._calls: list[_Call] = []

    def add(self, loop: Any, arguments: Sequence[Any], writes: int, *, always: bool = False) -> bool:
        """The loop fills its last `writes` arguments. If it reads only constants, it runs once, and now."""
        reads = [own.slot for own in arguments[:-writes] if isinstance(own, Operand)]
        written = [own.slot for own in arguments[-writes:]]
        if always or any(slot.data is None for slot in reads):
            self._calls.append(_Call(loop, arguments, reads, written))
            return False
        for slot in written:
            slot.data = aligned(slot.size) if slot.data is None else slot.data
        return bool(loop(*map(_plain, arguments)))

    def _needed(self, outputs: Sequence[Slot]) -> list[_Call]:
        wanted, calls = set(outputs), []
        for call in reversed(self._calls):
            if wanted.intersection(call.writes):
                wanted.update(call.reads)
                calls.append(call)
        return calls[::-1]

    def finish(self, outputs: Sequence[Operand]) -> Driver:
        """The outputs must be distinct, and each must have been written by a loop."""
        slots = [output.slot for output in outputs]
        calls = self._needed(slots)
        homes = {slot: (stream, 0) for stream, slot in enumerate([*self.inputs, *slots], 1)}
        scratch_bytes = _lay_out(calls, homes)
        table, words, places = [], list[int](), []
        for call in calls:
            examples = list(map(_plain, call.arguments))
            table.append((*addresses(call.loop, tuple(map(_type_of, examples))), len(words)))
            for argument, example in zip(call.arguments, examples, strict=True):
                if isinstance(argument, Operand) and argument.slot.data is None:
                    places.append((len(words), *homes[argument.slot]))
                words += words_of(example)
        rows = [(own.slot.size // own.dtype.itemsize // self.tile_rows, own.dtype) for own in outputs]
        return Driver(
            self.tile_rows, np.array(table), np.array(words), np.array(places), scratch_bytes, rows, calls
        )


def _plain(argument: Any) -> Any:
    return argument.array() if isinstance(argument, Operand) else argument


def _type_of(argument: Any) -> Any:
    is_usual = isinstance(argument, np.ndarray) and argument.flags.carray
    return _array_type(argument.dtype, argument.ndim) if is_usual else numba.typeof(argument)


@functools.cache
def _array_type(dtype: np.dtype[Any], ndim: int) -> Any:
    return numba.typeof(np.empty((2,) * ndim, dtype))


def _lay_out(calls: Sequence[_Call], homes: dict[Slot, tuple[int, int]]) -> int:
    """Give each other slot a home in the scratch memory, and return its size. Reuse keeps it small."""
    last_use = {slot: call for call in calls for slot in (*call.writes, *call.reads)}
    free: dict[int, list[int]] = defaultdict(list)
    end = 0
    for call in calls:
        for slot in call.writes:
            if slot in homes:
                continue
            if not free[slot.size]:
                free[slot.size].append(end)
                # Tiles a multiple of 4 KiB apart would share cache sets, and stall loads behind stores.
                end += -(-slot.size // LINE) * LINE + 5 * LINE
            homes[slot] = 0, free[slot.size].pop()
        for slot in dict.fromkeys((*call.reads, *call.writes)):
            if last_use[slot] is call and slot.data is None and homes[slot][0] == 0:
                free[slot.size].append(homes[slot][1])
    return end
