"""Evaluating chosen elements of a graph in a slow tier, touching only what they depend on."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

import numpy as np

from precisionlab.formats.format import Array
from precisionlab.machine.dispatch import Number
from precisionlab.reference.graph import Node, ancestors
from precisionlab.reference.loops import Bounds, blank


class Tier(Protocol):
    """Arithmetic on arrays whose first axis counts elements."""

    batch: int

    def load(self, data: Array) -> Array: ...
    def number(self, number: Number) -> Array: ...
    def apply(self, node: Node, operands: list[Array]) -> Array: ...
    def sum(self, terms: Array, rows: int) -> Array: ...
    def bounds(self, values: Array) -> Bounds: ...


class _Step(NamedTuple):
    node: Node
    indices: Array
    """The flat positions to compute, sorted and distinct."""
    requests: list[Array]
    """For each operand, the flat positions that this needs of it."""


class Demand:
    """One graph, ready to be evaluated at any positions. `data` replaces the arrays of its data nodes."""

    def __init__(self, root: Node, data: Mapping[Node, Array]) -> None:
        self._nodes = ancestors([root])
        self._data = data
        self._origins: dict[Node, Array] = {}
        terms: dict[Node, int] = {}
        for node in self._nodes:
            width = node.operands[0].shape[-1] if node.op == "sum" else 1
            terms[node] = max(width, 1) * max((terms[operand] for operand in node.operands), default=1)
        self._terms_per_output = terms[root]

    def bounds(self, tier: Tier, indices: Array, checkpoint: Callable[[], None]) -> Bounds:
        """The tier's enclosure at sorted, distinct flat positions of the root."""
        lo, hi = blank(indices.size)
        count, start = max(tier.batch // self._terms_per_output, 1), 0
        while start < indices.size:
            checkpoint()
            steps = self._plan(indices[start : start + count])
            lo[start : start + count], hi[start : start + count] = tier.bounds(self._run(tier, steps))
            start += count
            # Neighbouring outputs often share their sums, so far more may fit than the worst case allows.
            largest = max(step.indices.size for step in steps)
            count = max(min(2 * count, count * tier.batch // largest), 1)
        return lo, hi

    def _plan(self, indices: Array) -> list[_Step]:
        wanted: dict[Node, list[Array]] = defaultdict(list)
        wanted[self._nodes[-1]].append(indices)
        tidy = {id(indices)}
        steps = []
        for node in reversed(self._nodes):
            asked = [request for request in wanted.pop(node, []) if request.size]
            if not asked:
                continue
            unchanged = id(asked[0]) in tidy and all(request is asked[0] for request in asked)
            own = asked[0] if unchanged else _sorted_distinct(np.concatenate(asked))
            step = _Step(node, own, self._requests(node, own))
            tidy.update(map(id, [own, *step.requests] if node.op == "sum" else [own]))
            for operand, request in zip(node.operands, step.requests, strict=True):
                if operand.operands:
                    wanted[operand].append(request)
            steps.append(step)
        return steps[::-1]

    def _requests(self, node: Node, indices: Array) -> list[Array]:
        if node.op == "sum":
            width = node.operands[0].shape[-1]
            return [(indices[:, None] * width + np.arange(width)).reshape(-1)]
        if node.op == "move":
            return [origins for _, origins in self._split_by_operand(node, indices)]
        return [_broadcast_origin(indices, node.shape, operand.shape) for operand in node.operands]

    def _split_by_operand(self, node: Node, indices: Array) -> list[tuple[Array, Array]]:
        """For each operand of a move: which of `indices` come from it, and from where in it."""
        ends = np.cumsum([0, *(math.prod(operand.shape) for operand in node.operands)])
        spans = list(zip(ends[:-1], ends[1:], node.operands, strict=True))
        if node not in self._origins:
            kind = np.min_scalar_type(ends[-1])
            labels = (np.arange(start, stop, dtype=kind).reshape(x.shape) for start, stop, x in spans)
            self._origins[node] = np.asarray(node.detail(*labels))
        origins = _gather(self._origins[node], indices).astype(np.intp)
        masks = [(start <= origins) & (origins < stop) for start, stop, _ in spans]
        return [(mask, origins[mask] - start) for mask, start in zip(masks, ends, strict=False)]

    def _run(self, tier: Tier, steps: list[_Step]) -> Array:
        done: dict[Node, tuple[Array, Array]] = {}
        last_use = {operand: step.node for step in steps for operand in step.node.operands}

        def fetch(node: Node, request: Array) -> Array:
            if node.op == "data":
                return tier.load(_gather(self._data.get(node, node.detail), request))
            if node.op == "number" or not request.size:
                return tier.number(node.detail if request.size else 0).repeat(request.size, axis=0)
            indices, values = done[node]
            return values if request is indices else values[np.searchsorted(indices, request)]

        for node, indices, requests in steps:
            operands = list(map(fetch, node.operands, requests))
            if node.op == "sum":
                values = tier.sum(operands[0], indices.size)
            elif node.op == "move":
                values = np.empty((indices.size, *operands[0].shape[1:]), operands[0].dtype)
                for (mask, _), part in zip(self._split_by_operand(node, indices), operands, strict=True):
                    values[mask] = part
            else:
                values = tier.apply(node, operands) if operands else fetch(node, indices)
            done[node] = indices, values
            for operand in node.operands:
                if last_use[operand] is node:
                    done.pop(operand, None)
        return values


def _sorted_distinct(indices: Array) -> Array:
    ordered = np.sort(indices)
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


def _gather(array: Array, indices: Array) -> Array:
    if array.flags.c_contiguous:
        return np.asarray(array.reshape(-1)[indices])
    return np.asarray(array[np.unravel_index(indices, array.shape)])


def _broadcast_origin(indices: Array, shape: tuple[int, ...], own: tuple[int, ...]) -> Array:
    """Where the elements at `indices` of an array broadcast to `shape` lie in its `own` shape."""
    if own == shape:
        return indices
    origin, stride, own_stride = np.zeros_like(indices), 1, 1
    for length, own_length in zip(reversed(shape), reversed(own), strict=False):
        if own_length > 1:
            origin += indices // stride % length * own_stride
        stride, own_stride = stride * length, own_stride * own_length
    return origin
