"""Taking in users' arrays, and handing them to compiled loops."""

import hashlib
import sys
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from precisionlab.core.errors import OperandError
from precisionlab.formats.format import E2M1, Array, get_format
from precisionlab.formats.packing import unpacked

Shape: TypeAlias = tuple[int, ...]

TILE = 1 << 16
"""Elements handled at a time: enough to hide Python's overhead, few enough to stay in the cache."""

BLOCK = 4 * TILE
"""Elements that pass through a kernel at a time, where each instruction costs more Python."""

LONG = 1 << 17
"""From this many elements on, an output on given arrays is worth compiling the hot path for."""

LARGE = 1 << 20
"""From this many elements on, a job is worth compiling the tile driver for."""

# glibc maps fresh pages for every allocation above 128 KiB until it has seen a larger one freed.
# Freeing this one spares each block's temporaries their page faults.
np.empty(30 << 20, np.uint8)


def as_array(data: Any) -> Array:
    """A NumPy array in native byte order, from an array, a NumPy scalar, a list or a CPU torch tensor."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(data, torch.Tensor):
        return _from_torch(torch, data)
    array: Array = np.asarray(data)
    if array.dtype.type.__module__ == "en_dtypes":  # the vendor's NumPy types have the same codes
        return array.view(get_format(array.dtype.name).dtype)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _from_torch(torch: Any, tensor: Any) -> Array:
    if tensor.device.type != "cpu":
        raise OperandError(f"the tensor is on {tensor.device}; call .cpu() on it first")
    tensor = tensor.detach().resolve_neg()
    if not tensor.is_floating_point():
        return np.asarray(tensor.numpy())
    # NumPy itself has no bf16 or fp8, so go through integers of the same width.
    if str(tensor.dtype) == "torch.float4_e2m1fn_x2":
        return unpacked(np.atleast_1d(tensor.view(torch.uint8).numpy()), E2M1)
    format = get_format(tensor.dtype)
    return np.asarray(tensor.view(getattr(torch, f"int{format.width}")).numpy()).view(format.dtype)


def flat(array: Array, shape: tuple[int, ...] | None = None) -> Array:
    """`array`, broadcast to `shape`, as the one kind that loops are compiled for: 1-D, contiguous, writable.

    numba would compile each loop again for a read-only array. The result may share memory: only read it.
    """
    if shape is not None and array.shape != shape:
        return np.array(np.broadcast_to(array, shape), order="C").reshape(-1)
    flags = array.flags
    usable = flags.c_contiguous and flags.writeable and flags.aligned
    return (array if usable else np.array(array, order="C")).reshape(-1)


def tiles(shape: tuple[int, ...], size: int = TILE) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array of `shape` into row-major tiles of at most `size` elements."""
    axis, inner = len(shape), 1
    while axis > 0 and inner * shape[axis - 1] <= size:
        axis -= 1
        inner *= shape[axis]
    if axis == 0:
        yield (...,)
        return
    step = size // inner
    for outer in np.ndindex(*shape[: axis - 1]):
        for start in range(0, shape[axis - 1], step):
            yield (*outer, slice(start, start + step), ...)


def flat_range(array: Array, start: int, stop: int) -> Array:
    """Elements `start` to `stop` in row-major order, as `flat` gives them, without copying the rest."""
    if array.flags.c_contiguous or array.ndim == 1:
        return flat(array.reshape(-1)[start:stop])
    inner = array.size // len(array)
    first, last = start // inner, -(-stop // inner)
    if inner <= 4 * (stop - start):
        return flat(array[first:last])[start - first * inner : stop - first * inner]
    rows = range(first, last)
    return np.concatenate(
        [flat_range(array[row], max(start - row * inner, 0), min(stop - row * inner, inner)) for row in rows]
    )


def flat_tiles(array: Array) -> Iterator[Array]:
    return (flat_range(array, start, min(start + TILE, array.size)) for start in range(0, array.size, TILE))


def array_digest(array: Array) -> str:
    content = hashlib.sha256(repr((array.dtype, array.shape)).encode())
    for tile in flat_tiles(array):
        content.update(tile.tobytes())
    return content.hexdigest()
