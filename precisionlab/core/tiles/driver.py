"""The one compiled driver: it walks a table of loops for each tile of some long arrays."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from precisionlab.core.compiler import inline, jit
from precisionlab.core.tiles.calls import address_of, call_entry, call_with_words, entry_types

Array = NDArray[Any]
LINE = 64
"""Bytes in a cache line. A tile starts on one, so that no vector straddles two."""


@jit
def _entry(loop: int, words: Any) -> bool:
    """Compiled once for each list of argument types, and not for each loop."""
    return call_with_words(loop, words)


@functools.cache
def addresses(loop: Any, kinds: tuple[Any, ...]) -> tuple[int, int]:
    """The first two columns of a row of `Driver.calls`."""
    return address_of(_entry, entry_types(kinds)), address_of(loop, kinds)


class Bound(NamedTuple):
    """A driver's tables for one run, as compiled code takes them."""

    calls: Array
    words: Array
    places: Array
    streams: Array
    """Each array's address, and its bytes a row: 0 where every tile has the same memory."""
    rows: int
    tile_rows: int


UNBOUND = Bound(np.empty((0, 3), int), np.empty(0, int), np.empty((0, 3), int), np.empty((0, 2), int), 0, 0)


@inline
def first_row(bound: Bound, start: int) -> int:
    """Of the tile for rows `start` on. The last overlaps the one before, so that all have one size."""
    return min(start, bound.rows - bound.tile_rows)


@jit
def run_tile(bound: Bound, first: int) -> bool:
    """Returns whether a loop gave up."""
    calls, words, places, streams, _, _ = bound
    for i in range(len(places)):
        stream = places[i, 1]
        words[places[i, 0]] = streams[stream, 0] + first * streams[stream, 1] + places[i, 2]
    frames = np.int64(words.ctypes.data)
    for i in range(len(calls)):  # noqa: SIM110
        if call_entry(calls[i, 0], calls[i, 1], frames + 8 * calls[i, 2]):
            return True
    return False


@jit
def _drive(bound: Bound, start: int) -> int:
    """Returns the start of the tile that was given up, or one past the rows."""
    while start < bound.rows and not run_tile(bound, first_row(bound, start)):
        start += bound.tile_rows
    return start


class Driver(NamedTuple):
    """A finished Script. Threads may share it."""

    tile_rows: int
    calls: Array
    """For each loop: its `addresses`, and where its arguments begin in `words`."""
    words: Array
    places: Array
    """For each word that holds a tile's address: its position, a stream, and an offset in bytes.

    The streams are the scratch memory, the inputs and the outputs.
    """
    scratch_bytes: int
    outputs: Sequence[tuple[int, np.dtype[Any]]]
    """Elements a row, and their type."""
    kept: Sequence[Any]
    """The constants and tables that `words` point to."""

    def bind(self, rows: int, inputs: Sequence[Array], whole: bool) -> tuple[Bound, list[Array], object]:
        """The tables, the outputs as rows, and what must be kept for as long as the tables are used.

        An input has `rows` rows, or else one, which serves for all. Outputs that are not `whole` hold one
        tile.
        """
        count, tile = max(rows, self.tile_rows), self.tile_rows
        filled = [
            np.ascontiguousarray(x) if len(x) == count else np.resize(x, (tile, x.shape[1])) for x in inputs
        ]
        length = count if whole else tile
        outputs = [aligned(length * width, kind).reshape(length, width) for width, kind in self.outputs]
        arrays = [aligned(self.scratch_bytes)[None], *filled, *outputs]
        streams = np.array(
            [(x.ctypes.data, x.nbytes // count if len(x) == count > tile else 0) for x in arrays]
        )
        return (
            Bound(self.calls, self.words.copy(), self.places, streams, count, tile),
            outputs,
            (self, arrays),
        )

    def run(
        self,
        rows: int,
        inputs: Sequence[Array],
        instead: Callable[[list[Array]], Sequence[Array]] | None = None,
    ) -> list[Array]:
        """The outputs as rows. Where a loop returns True, `instead` makes that tile's from its inputs."""
        bound, outputs, _kept = self.bind(rows, inputs, True)
        start = _drive(bound, 0)
        while start < bound.rows:
            assert instead is not None, "a loop gave up"
            tile = slice(first := min(start, bound.rows - self.tile_rows), first + self.tile_rows)
            given = [np.resize(x if len(x) == 1 else x[tile], self.tile_rows * x.shape[1]) for x in inputs]
            for output, values in zip(outputs, instead(given), strict=True):
                output[tile] = values.reshape(self.tile_rows, -1)
            start = _drive(bound, start + self.tile_rows)
        return [output[:rows] for output in outputs]


def aligned(size: int, dtype: Any = np.uint8) -> Array:
    """An empty array that starts on a cache line."""
    room = np.empty(size * np.dtype(dtype).itemsize + LINE, np.uint8)
    start = -room.ctypes.data % LINE
    return np.ndarray(size, dtype, room, start)
