"""The memory that an array shares with its views. A write through one of them is seen by all."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import Array
from precisionlab.frontends.tracing.trace import Content, Trace, known
from precisionlab.program.moves import strided
from precisionlab.program.value import Value


class Layout(NamedTuple):
    """Where a view's elements lie in its storage, counted in elements."""

    shape: Shape
    strides: Shape
    offset: int = 0

    @classmethod
    def row_major(cls, shape: Shape) -> "Layout":
        return cls(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @property
    def is_row_major(self) -> bool:
        pairs = zip(self.shape, self.strides, Layout.row_major(self.shape).strides, strict=True)
        return all(length == 1 or own == usual for length, own, usual in pairs)


class Storage:
    def __init__(self, trace: Trace, content: Content) -> None:
        self.trace, self.dtype, self.size = trace, content.dtype, content.size
        self.unknowable = ""
        """Why it may not be read, until all of it is written."""
        self._hold(content)

    def _hold(self, content: Content) -> None:
        self._content = (
            replace(content, data=np.array(content.data, order="C")) if content.is_known else content
        )
        # Kept apart until the next read, so that filling an array row by row costs one move.
        self._writes: list[tuple[Array, Value]] = []

    @property
    def is_known(self) -> bool:
        return self._content.is_known and not (self._writes or self.unknowable)

    @functools.cached_property
    def places(self) -> Array:
        return np.arange(self.size)

    def places_of(self, layout: Layout) -> Array:
        return strided(self.places, *layout)

    def _is_all(self, layout: Layout) -> bool:
        return layout.is_row_major and math.prod(layout.shape) == self.size

    def _settled(self) -> Content:
        trace, content = self.trace, self._content
        if self.unknowable:
            trace.refuse(self.unknowable)
        if self._writes:
            places, values = zip(*self._writes, strict=True)
            base = trace.whole(content, values[0].format)
            data = trace.m.scatter(base, np.concatenate(places), trace.m.concat(values, 0))
            self._hold(replace(content, data=data))
        return self._content

    def read(self, layout: Layout) -> Content:
        content, m = self._settled(), self.trace.m
        data: Any
        if content.is_known:
            data = strided(content.data, *layout)
        elif not content.data.shape or (self._is_all(layout) and layout.shape == content.shape):
            data = content.data
        elif self._is_all(layout):
            data = m.reshape(self.trace.whole(content, content.data.format), layout.shape)
        else:
            whole = self.trace.whole(content, content.data.format)
            data = m.move("strided", whole, shape=layout.shape, strides=layout.strides, offset=layout.offset)
        return Content(data, self.dtype, layout.shape)

    def take(self, places: Array) -> Content:
        flat = self.read(Layout.row_major((self.size,)))
        if flat.is_known:
            return Content(np.asarray(flat.data[places]), self.dtype, places.shape)
        return Content(
            self.trace.m.take(self.trace.whole(flat, flat.data.format), places), self.dtype, places.shape
        )

    def write(self, layout: Layout, content: Content) -> None:
        if not self._is_all(layout):
            self.put(self.places_of(layout), content)
            return
        self.unknowable = ""
        self._hold(broadcast(self.trace, self.trace.cast(content, self.dtype), layout.shape))

    def put(self, places: Array, content: Content) -> None:
        """Where a place is named twice, the last value stays."""
        content = broadcast(self.trace, self.trace.cast(content, self.dtype), places.shape)
        if self.is_known and content.is_known:
            self._content.data.reshape(-1)[places] = content.data
        elif places.size:
            values = self.trace.whole(content, self.trace.format(self.dtype))
            self._writes.append((places.reshape(-1), self.trace.m.reshape(values, -1)))

    def add_at(self, places: Array, content: Content) -> None:
        """Each place gets the sum of its old value and of all the terms that name it."""
        trace, order = self.trace, np.argsort(places, axis=None, kind="stable")
        if not order.size:
            return
        targets, starts, counts = np.unique(places.reshape(-1)[order], return_index=True, return_counts=True)
        column = np.arange(counts.max())
        rows = np.where(
            column < counts[:, None], order[np.minimum(starts[:, None] + column, order.size - 1)], -1
        )
        format = trace.working_format(self.dtype)
        terms = trace.m.reshape(trace.whole(broadcast(trace, content, places.shape), format), -1)
        sums = trace.m.reduce_sum(trace.m.take(trace.m.pad(terms, [(0, 1)], 0), rows))
        self.put(targets, trace.result(trace.value(self.take(targets), format) + sums, self.dtype))


def stored(trace: Trace, content: Content, strides: Sequence[int]) -> tuple[Storage, Layout]:
    """With its axes in the order of these strides, which decides whether a later reshape is a copy."""
    storage, layout = Storage(trace, content), Layout.row_major(content.shape)
    if not content.size or Layout(content.shape, tuple(strides)).is_row_major:
        return storage, layout
    order = sorted(range(len(strides)), key=lambda axis: -strides[axis])
    permuted = Layout(tuple(layout.shape[n] for n in order), tuple(layout.strides[n] for n in order))
    dense = Layout.row_major(permuted.shape).strides
    return Storage(trace, storage.read(permuted)), layout._replace(
        strides=tuple(dense[order.index(axis)] for axis in range(len(order)))
    )


def broadcast(trace: Trace, x: Content, shape: Shape) -> Content:
    """As in an assignment, extra leading axes of length 1 are dropped."""
    if (extra := len(x.shape) - len(shape)) > 0:
        x = reshaped(trace, x, x.shape[extra:])
    np.broadcast_to(np.broadcast_to(0, x.shape), shape)  # refuses shapes that do not fit
    return Content(np.broadcast_to(x.data, shape) if x.is_known else x.data, x.dtype, shape)


def reshaped(trace: Trace, x: Content, shape: Shape) -> Content:
    if x.shape == shape:
        return x
    data = x.data if x.is_known else trace.whole(x, x.data.format)
    return Content(data.reshape(shape), x.dtype, shape)


def rearranged(trace: Trace, sources: Sequence[Content], dtype: Any, move: Callable[..., Any]) -> Content:
    """What any function does that only copies elements, or fills in zeros: it is run on their numbers."""
    starts = np.cumsum([1, *(x.size for x in sources)])
    numbers = [
        np.arange(start, start + x.size).reshape(x.shape) for start, x in zip(starts, sources, strict=False)
    ]
    places, format = np.asarray(move(*numbers)).astype(np.intp), trace.format(dtype)
    parts = (trace.m.reshape(trace.whole(x, format), -1) for x in (known(0, dtype), *sources))
    return Content(trace.m.take(trace.m.concat(list(parts), 0), places), dtype, places.shape)


def joined(trace: Trace, parts: Sequence[Content], axis: int, dtype: np.dtype[Any]) -> Content:
    format = trace.format(dtype)
    return trace.result(trace.m.concat([trace.whole(x, format) for x in parts], axis), dtype)
