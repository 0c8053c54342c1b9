"""Issuing a plan's steps on the tracer."""

import bisect
import functools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from precisionlab.catalog.operators.summation import round_up
from precisionlab.chip.chip import Chip
from precisionlab.core.errors import KernelFault, Unsupported
from precisionlab.formats.format import Array
from precisionlab.frontends.ascendc.call_sites import CallSites
from precisionlab.frontends.ascendc.instructions import issue
from precisionlab.frontends.ascendc.launch import COMPUTED_SHAPES, SHAPE_WORDS, Output
from precisionlab.frontends.ascendc.plan import (
    ComputeStep,
    ConstantStep,
    InputStep,
    Plan,
    Positions,
    Repeated,
    bytes_for,
    format_named,
    values_of,
)
from precisionlab.program.machine import Machine
from precisionlab.program.options import BLOCK_BYTES
from precisionlab.program.value import Value

_SHORTEST_RUN = 4

_chip_named = functools.cache(Chip)


class _Lanes:
    """The results so far, as one long row. Its first lane is undefined, in whatever format is asked for."""

    def __init__(self, m: Machine, plan: Plan) -> None:
        self._m = m
        self._starts = np.cumsum([0, 1, *(step.size for step in plan.steps)])
        self._parts: list[Any] = [None]

    def append(self, part: Any) -> None:
        """A value, or for constants a plain array."""
        self._parts.append(part)

    def pick(self, positions: Positions | Repeated, type: str) -> Any:
        """A flat value, or a 0-d one if all its lanes are the same."""
        if isinstance(positions, Repeated):
            part = self._part_of(positions.position)
            return self._from_part(part, int(positions.position - self._starts[part]), type)
        if isinstance(positions, range):
            part = self._part_of(positions.start)
            first, end = (int(start) for start in self._starts[part : part + 2])
            if part and positions.stop <= end:
                return self._from_part(part, slice(positions.start - first, positions.stop - first), type)
            positions = np.arange(positions.start, positions.stop)
        if not positions.size:
            return self._m.value(np.zeros(0, format_named(type).dtype))
        part = self._part_of(positions.min())
        if part == self._part_of(positions.max()):
            return self._from_part(part, positions - self._starts[part], type)
        return self._from_several(positions, type)

    def constant(self, position: int) -> int | None:
        """None for a lane that is undefined or still to be computed."""
        part = self._part_of(position)
        source = self._parts[part]
        return int(source[position - self._starts[part]]) if isinstance(source, np.ndarray) else None

    def _part_of(self, position: int) -> int:
        return bisect.bisect_right(self._starts, position) - 1

    def _from_part(self, part: int, index: Any, type: str) -> Any:
        m, source = self._m, self._parts[part]
        if source is None:
            return m.undefined(m.value(np.zeros(1, format_named(type).dtype)[index, ...]))
        if isinstance(source, np.ndarray):
            return m.value(source[index, ...])
        if isinstance(index, np.ndarray):
            return _take(m, source, index)
        return source if index == slice(0, len(source)) else source[index]

    def _from_several(self, positions: Any, type: str) -> Any:
        parts = np.searchsorted(self._starts, positions, "right") - 1
        order = np.argsort(parts, kind="stable")
        edges = np.flatnonzero(np.diff(parts[order])) + 1
        pieces = []
        for lanes in np.split(order, edges):
            part = int(parts[lanes[0]])
            pieces.append(self._from_part(part, _as_slice(positions[lanes] - self._starts[part]), type))
        joined = self._m.concat(pieces)
        if (np.diff(parts) >= 0).all():
            return joined
        places = np.empty_like(order)
        places[order] = np.arange(order.size)
        return _take(self._m, joined, places)


def _run_length(indices: Array, step: int) -> int:
    """The longest runs of one length in which the indices rise by `step`."""
    breaks = np.flatnonzero(np.diff(indices) != step) + 1
    return math.gcd(indices.size, int(np.gcd.reduce(breaks)))


def _take(m: Machine, source: Value, indices: Array) -> Any:
    """Kernels move whole tiles and fill whole registers, which is far quicker to replay than single lanes."""
    run = _run_length(indices, 1)
    if run >= _SHORTEST_RUN:
        run = math.gcd(run, len(source), int(np.gcd.reduce(indices[::run])))
    if run >= _SHORTEST_RUN:
        return m.reshape(m.take(m.reshape(source, (-1, run)), indices[::run] // run, axis=0), -1)
    if (run := _run_length(indices, 0)) >= _SHORTEST_RUN:
        return m.reshape(m.broadcast(m.take(source, indices[::run, None]), (indices.size // run, run)), -1)
    return m.take(source, indices)


def _as_slice(indices: Any) -> Any:
    """A slice is a view, where indices would copy."""
    return slice(int(indices[0]), int(indices[-1]) + 1) if (np.diff(indices) == 1).all() else indices


def _shaped(m: Machine, value: Value, shape: tuple[int, ...]) -> Any:
    if value.shape == shape:
        return value
    return m.reshape(value, shape) if value.shape else m.broadcast(value, shape)


def _compute(m: Machine, step: ComputeStep, lanes: _Lanes, sites: CallSites) -> Any:
    it = step.instruction
    try:
        operands = [lanes.pick(*operand) for operand in zip(step.operands, it.operands, strict=True)]
        if it.reduces:
            operands = [_shaped(m, operands[0], (step.size, it.reduces))]
        first = len(m.instructions)
        with m.at(sites.site(it.stack)):
            result = issue(m, it, operands)
        # A chip would refuse these when it runs them, but without the user's line.
        for instr in m.instructions[first:]:
            if instr.computes and hasattr(m, "name"):
                _chip_named(m.name).describe(instr)
        return _shaped(m, result, (step.size,))
    except Unsupported as error:
        raise Unsupported(sites.describe(it.stack, str(error))) from None


def _shape_of(output: Output, written_bytes: int) -> tuple[int, ...]:
    """The first of the smaller shapes that the kernel filled, up to a block; else that holds its writes."""
    sizes = {shape: bytes_for(output.format, math.prod(shape)) for shape in output.smaller_shapes}
    for unit in (1, BLOCK_BYTES):
        for shape, size in sizes.items():
            if written_bytes == round_up(size, unit):
                return shape
    fitting = (shape for shape, size in sizes.items() if 0 < written_bytes <= size)
    return next(fitting, output.shape)


def _computed_shapes(plan: Plan, outputs: Sequence[Output], lanes: _Lanes) -> dict[str, tuple[int, ...]]:
    """Those that the kernel wrote. Any other output keeps its largest shape."""
    positions = dict(zip((output.name for output in outputs), plan.outputs, strict=True)).get(COMPUTED_SHAPES)
    if positions is None or isinstance(positions, Repeated):
        return {}
    words = [lanes.constant(int(position)) for position in positions]
    shapes = {}
    for number, output in enumerate(output for output in outputs if output.shape_is_computed):
        rank, *sizes = words[number * SHAPE_WORDS :][:SHAPE_WORDS]
        if rank is None:
            continue
        shape = tuple(-1 if size is None else size for size in sizes[: rank & 0xFF])
        if min(shape, default=0) < 0 or math.prod(shape) > math.prod(output.shape):
            raise KernelFault(
                f"the kernel gives {output.name} the shape {shape}, and it has room for {output.shape}"
            )
        shapes[output.name] = shape
    return shapes


def replay(
    plan: Plan, m: Machine, inputs: Mapping[int, Value], outputs: Sequence[Output], sites: CallSites
) -> dict[str, Value]:
    """`inputs` has the float inputs, by their places among the kernel's arguments."""
    lanes = _Lanes(m, plan)
    for step in plan.steps:
        if isinstance(step, InputStep):
            lanes.append(m.reshape(inputs[step.argument], (step.size,)))
        elif isinstance(step, ConstantStep):
            lanes.append(values_of(step.bits, step.type))
        else:
            lanes.append(_compute(m, step, lanes, sites))
    results, computed = {}, _computed_shapes(plan, outputs, lanes)
    for output, positions, written in zip(outputs, plan.outputs, plan.written_bytes, strict=True):
        if output.name == COMPUTED_SHAPES:
            continue
        shape = computed.get(output.name, _shape_of(output, written))
        wanted = positions if isinstance(positions, Repeated) else positions[: math.prod(shape)]
        results[output.name] = _shaped(m, lanes.pick(wanted, output.format), shape)
    return results
