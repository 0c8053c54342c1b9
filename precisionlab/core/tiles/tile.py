"""A stand-in for one tile of an array, which notes what is done to it."""

import functools
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from precisionlab.core.tiles import loops
from precisionlab.core.tiles.driver import Array, Driver, aligned
from precisionlab.core.tiles.script import NotTiled, Operand, Script, Slot

_SHORTEST_RUN = 8


class Tile(NDArrayOperatorsMixin):
    """It acts as a contiguous array as far as routines need. Anything else raises `NotTiled`."""

    flags = SimpleNamespace(c_contiguous=True, writeable=True, aligned=True)

    def __init__(self, script: Script, shape: Sequence[int], dtype: Any, slot: Slot | None = None) -> None:
        self.script, self.shape, self.dtype = script, tuple(shape), np.dtype(dtype)
        self.size, self.ndim, self.itemsize = math.prod(shape), len(shape), self.dtype.itemsize
        self.slot = slot or Slot(self.size * self.itemsize)

    @classmethod
    def input(cls, script: Script, width: int, dtype: Any) -> Any:
        """The driver's next input, which has `width` elements a row."""
        tile = cls(script, (script.tile_rows * width,), dtype)
        script.inputs.append(tile.slot)
        return tile

    @classmethod
    def constant(cls, script: Script, array: Array) -> Any:
        data = aligned(array.nbytes)
        data.view(array.dtype).reshape(array.shape)[...] = array
        return cls(script, array.shape, array.dtype, Slot(data.size, data))

    @staticmethod
    def driver(outputs: Sequence[Any]) -> Driver:
        """What computes these tiles, for all rows."""
        script: Script = outputs[0].script
        written: list[Tile] = []
        for tile in outputs:
            taken = [*script.inputs, *(own.slot for own in written)]
            written.append(tile._copied() if tile.slot.data is not None or tile.slot in taken else tile)
        return script.finish([tile._operand() for tile in written])

    def _copied(self) -> "Tile":
        source, copy = self._codes(), Tile(self.script, (self.size,), self.dtype)
        self.script.add(loops.convert, [source._operand(), copy._codes()._operand()], 1, always=True)
        return copy

    def _operand(self) -> Operand:
        return Operand(self.slot, self.shape, self.dtype)

    def _codes(self) -> "Tile":
        return self.reshape(-1).view(f"u{self.itemsize}")

    @property
    def values(self) -> Array | None:
        """Those of a constant."""
        return None if self.slot.data is None else self._operand().array()

    def view(self, dtype: Any) -> "Tile":
        if np.dtype(dtype).itemsize != self.itemsize:
            raise NotTiled
        return Tile(self.script, self.shape, dtype, self.slot)

    def reshape(self, *shape: Any) -> "Tile":
        return Tile(self.script, np.empty(self.size, "V0").reshape(*shape).shape, self.dtype, self.slot)

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        """Only where no value changes."""
        if np.dtype(dtype) == self.dtype:
            return self
        if not (_is_plain(self.dtype) and _is_plain(np.dtype(dtype)) and np.can_cast(self.dtype, dtype)):
            raise NotTiled
        return looped(loops.convert, self.reshape(-1), dtype=dtype).reshape(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Any:
        return rearranged([self], np.arange(self.size).reshape(self.shape)[index])

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *operands: Any, dtype: Any = None, **more: Any
    ) -> Any:
        examples = [np.ones(1, x.dtype) if isinstance(x, Tile) else x for x in operands]
        common = np.dtype(dtype or np.result_type(*examples))
        alike = all(np.ndim(x) == 0 if not isinstance(x, Tile) else x.shape == self.shape for x in operands)
        if (
            more
            or method != "__call__"
            or ufunc.__name__ not in loops.UFUNCS
            or not (alike and _is_plain(common))
        ):
            raise NotTiled
        kinds = ufunc.resolve_dtypes((*[common] * ufunc.nin, None))
        tiles = [
            x.astype(kind).reshape(-1)
            if isinstance(x, Tile)
            else Tile.constant(self.script, np.full(self.size, x, kind))
            for x, kind in zip(operands, kinds, strict=False)
        ]
        return looped(loops.UFUNCS[ufunc.__name__], *tiles, dtype=kinds[-1]).reshape(self.shape)

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        if function is np.concatenate:
            return self._concatenate(*arguments, **options)
        if function not in (np.empty_like, np.zeros_like, np.full_like):
            raise NotTiled
        array = function(np.empty(self.shape, self.dtype), *arguments[1:], **options)
        return (
            Tile(self.script, array.shape, array.dtype)
            if function is np.empty_like
            else Tile.constant(self.script, array)
        )

    def _concatenate(self, parts: Sequence[Any], axis: int = 0) -> Any:
        tiles = [part if isinstance(part, Tile) else Tile.constant(self.script, part) for part in parts]
        ends = np.cumsum([tile.size for tile in tiles])
        labels = [np.arange(end - x.size, end).reshape(x.shape) for x, end in zip(tiles, ends, strict=True)]
        return rearranged(tiles, np.concatenate(labels, axis))

    def _refuse(self, *_arguments: Any, **_options: Any) -> NoReturn:
        raise NotTiled

    __getattr__ = __array__ = __bool__ = __iter__ = __index__ = __setitem__ = _refuse


def _is_plain(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biu" or dtype in (np.float32, np.float64)


def call(loop: Callable[..., Any], *arguments: Any, writes: int = 1) -> bool:
    """Run a compiled loop that fills its last `writes` arguments. True from it means that it needs help."""
    if not isinstance(arguments[-1], Tile):
        return bool(loop(*arguments))
    operands = [own._operand() if isinstance(own, Tile) else own for own in arguments]
    return arguments[-1].script.add(loop, operands, writes)


def looped(loop: Callable[..., None], first: Any, *arguments: Any, dtype: Any = None) -> Array:
    """Run a loop whose last parameter is its output, which is like its first."""
    out: Array = np.empty_like(first, dtype)
    call(loop, first, *arguments, out)
    return out


def rearranged(sources: Sequence[Any], labels: Array) -> Any:
    """A tile of the elements at `labels`, which count through the sources one after another."""
    places, first = labels.reshape(-1), sources[0]
    if not isinstance(first, Tile):
        return np.concatenate(sources)[labels]
    if any(source.dtype != first.dtype for source in sources):
        raise NotTiled
    used = sources[:1] if places.max(initial=0) < first.size else sources
    source = functools.reduce(_joined, [tile._codes() for tile in used if tile.size] or [first._codes()])
    if places.size == source.size and np.array_equal(places, np.arange(places.size)):
        return source.view(first.dtype).reshape(labels.shape)
    out = Tile(first.script, places.shape, source.dtype)
    step = int(places[1] - places[0]) if places.size > 1 else -1
    length = int(np.gcd.reduce(np.flatnonzero(np.diff(places) != step) + 1, initial=places.size))
    if step == 2 and source.itemsize == 4 and 2 * length == 2 * places.size == source.size:
        call(loops.every_other, source, int(places[0]), out)
    elif 0 <= step <= 2 and length >= _SHORTEST_RUN:
        call(loops.copy_runs, source, places[::length].astype(np.uint32), step, out)
    else:
        call(loops.gather, source, places.astype(np.uint32), out)
    return out.view(first.dtype).reshape(labels.shape)


def _joined(a: Tile, b: Tile) -> Tile:
    out = Tile(a.script, (a.size + b.size,), a.dtype)
    call(loops.join, a, b, out)
    return out
