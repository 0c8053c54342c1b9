"""Instructions that rearrange elements. One definition serves bits, interval ends and labels alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from precisionlab.core.errors import ShapeError
from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import Array
from precisionlab.program.program import Instr


def _pad(instr: Instr, data: Array, filler: Array) -> Array:
    out = np.full(instr.shape, filler, np.result_type(data, filler))
    starts = (before for before, _ in instr.attrs["widths"])
    out[tuple(slice(start, start + size) for start, size in zip(starts, data.shape, strict=True))] = data
    return out


def _scatter(instr: Instr, base: Array, values: Array) -> Array:
    out, places = np.array(base, np.result_type(base, values), order="C"), instr.attrs["indices"]
    out.reshape(-1)[places[places >= 0]] = np.broadcast_to(values, places.shape)[places >= 0]
    return out


def strided(x: Array, shape: Shape, strides: Shape, offset: int) -> Array:
    """Any view of `x` in row-major order, as NumPy and torch describe one, but counted in elements."""
    flat = np.ascontiguousarray(x).reshape(-1)
    if 0 in shape:
        return np.empty(shape, flat.dtype)
    reaches = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
    first, last = (offset + sum(side(reach, 0) for reach in reaches) for side in (min, max))
    if first < 0 or last >= flat.size:
        raise ShapeError("a view reaches outside its array")
    return np.ndarray(
        shape, flat.dtype, flat.view(np.uint8), offset * flat.itemsize, [s * flat.itemsize for s in strides]
    )


_MOVES: dict[str, Callable[..., Array]] = {
    "reshape": lambda instr, x: x.reshape(instr.shape),
    "broadcast": lambda instr, x: np.broadcast_to(x, instr.shape),
    "transpose": lambda instr, x: x.transpose(instr.attrs["axes"]),
    "slice": lambda instr, x: x[instr.attrs["index"]],
    "strided": lambda instr, x: strided(x, **instr.attrs),
    "take": lambda instr, x: np.take(x, instr.attrs["indices"], instr.attrs["axis"]),
    "concat": lambda instr, *parts: np.concatenate(parts, instr.attrs["axis"]),
    "pad": _pad,
    "scatter": _scatter,
    "contiguous": lambda _instr, x: np.ascontiguousarray(x),
}
VIEWS = ("broadcast", "transpose", "slice")
"""The moves that need no memory of their own."""


def moved(instr: Instr, arrays: Sequence[Array]) -> Array:
    """Often a view: nothing that runs a Program writes to a value."""
    return np.asarray(_MOVES[instr.op](instr, *arrays))


def moved_shape(op: str, attrs: Mapping[str, Any], shapes: Sequence[Shape]) -> Shape:
    """The shape of a move's result, found without touching an element."""
    try:
        return tuple(map(int, _shape(op, attrs, shapes)))
    except (ValueError, IndexError) as error:
        raise ShapeError(f"{op}: {error}") from None


def _shape(op: str, attrs: Mapping[str, Any], shapes: Sequence[Shape]) -> Any:
    shape = shapes[0]
    if op == "take":
        axis = normalize_axis_index(attrs["axis"], len(shape))
        _require_within(attrs["indices"], shape[axis])
        return (*shape[:axis], *attrs["indices"].shape, *shape[axis + 1 :])
    if op == "concat":
        axis = normalize_axis_index(attrs["axis"], len(shape))
        if len({(len(own), own[:axis], own[axis + 1 :]) for own in shapes}) > 1:
            raise ValueError(f"shapes {' and '.join(map(str, shapes))} must match, but for axis {axis}")
        return (*shape[:axis], sum(own[axis] for own in shapes), *shape[axis + 1 :])
    if op == "pad":
        padded = tuple(size + sum(sides) for size, sides in zip(shape, attrs["widths"], strict=True))
        return np.broadcast_to(_hollow(shapes[1]), padded).shape
    if op == "scatter":
        _require_within(np.maximum(attrs["indices"], -1), _hollow(shape).size)
        np.broadcast_to(_hollow(shapes[1]), attrs["indices"].shape)
        return shape
    if op == "reshape":
        return _hollow(shape).reshape(attrs["shape"]).shape
    if op == "strided":
        return attrs["shape"]
    if op == "broadcast":
        return np.broadcast_to(_hollow(shape), attrs["shape"]).shape
    if op == "transpose":
        return _hollow(shape).transpose(attrs["axes"]).shape
    return tuple(_hollow(shape)[attrs["index"]].shape) if op == "slice" else shape


def _hollow(shape: Shape) -> Array:
    return np.broadcast_to(np.uint8(0), shape)


def _require_within(indices: Array, size: int) -> None:
    if indices.size and not -size <= indices.min() <= indices.max() < size:
        worst = indices.max() if indices.max() >= size else indices.min()
        raise IndexError(f"index {worst} is out of bounds for size {size}")


def common_shape(op: str, shapes: Sequence[Shape]) -> Shape:
    shape = max(shapes, key=len)
    if all(other == shape or not other for other in shapes):
        return shape
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(f"{op}: shapes {' and '.join(map(str, shapes))} do not broadcast") from None
