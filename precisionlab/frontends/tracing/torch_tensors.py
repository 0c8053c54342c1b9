"""What the tensors of a traced golden stand for.

The golden holds ordinary tensors, so views, modules and autograd work as ever. Those that depend on an input
hold no meaningful data: each stands for a `Storage`. This module imports torch.
"""

import contextlib
import math
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils._python_dispatch import _disable_current_modes

from precisionlab.formats.arrays import as_array
from precisionlab.frontends.tensors import to_torch, torch_dtype
from precisionlab.frontends.tracing.numpy_array import (
    as_traced,
    has_unknown,
    is_traced,
    leaves,
)
from precisionlab.frontends.tracing.storage import Layout, Storage, stored
from precisionlab.frontends.tracing.trace import FORMAT_OF, Content, Trace, is_float, known

_DTYPES: dict[Any, np.dtype[Any]] = {
    getattr(torch, dtype.name): dtype
    for dtype in (*FORMAT_OF, np.dtype(np.uint16))
    if hasattr(torch, dtype.name)
}
_ESCAPED = (
    "it reads a tensor with NaN that the trace did not make. Such a tensor comes from another thread, from "
    "torch.Tensor([...]), or from a cache that an earlier trace filled"
)


def is_tensor(thing: Any) -> bool:
    return isinstance(thing, torch.Tensor)


@contextlib.contextmanager
def untraced() -> Iterator[None]:
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


class Tensors:
    """Which Storage each tensor stands for."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._storages: weakref.WeakKeyDictionary[Any, Storage] = weakref.WeakKeyDictionary()
        self._made_here: weakref.WeakSet[Any] = weakref.WeakSet()
        self.undo = contextlib.ExitStack()

    def dtype(self, dtype: Any) -> np.dtype[Any]:
        if dtype not in _DTYPES:
            self.trace.refuse(f"it computes in {dtype}")
        return _DTYPES[dtype]

    def place_of(self, tensor: Any) -> tuple[Storage, Layout]:
        with untraced():
            if (memory := tensor.untyped_storage()) not in self._storages:
                self._storages[memory] = Storage(self.trace, self._captured(tensor))
                if tensor.ndim and (tensor != tensor).any():
                    self._storages[memory].unknowable = _ESCAPED
            storage = self._storages[memory]
            if storage.dtype != self.dtype(tensor.dtype):
                self.trace.refuse("it reads the same memory as two types")
            return storage, Layout(tuple(tensor.shape), tensor.stride(), tensor.storage_offset())

    def _captured(self, tensor: Any) -> Content:
        """All the memory of a tensor from outside."""
        self.dtype(tensor.dtype)  # refuses other types
        size = tensor.untyped_storage().nbytes() // tensor.element_size()
        base = tensor if tensor._base is None else tensor._base
        if base.requires_grad and base.is_leaf:  # a golden that calls backward would leave its gradient there
            self.undo.callback(setattr, base, "grad", base.grad)
        is_all = tensor.is_contiguous() and tensor.numel() == size
        data = as_array(tensor if is_all else tensor.detach().as_strided([size], [1], 0))
        return self.trace.captured(data)

    def content(self, thing: Any) -> Any:
        """Anything but a tensor stays as it is."""
        if not is_tensor(thing):
            return thing
        storage, layout = self.place_of(thing)
        return storage.read(layout)

    def numbers(self, thing: Any) -> Any:
        return self.trace.read(self.content(thing), as_index=True).tolist() if is_tensor(thing) else thing

    def for_torch(self, thing: Any) -> Any:
        """torch takes NumPy's scalars as numbers, and its arrays as indices."""
        return self.view(thing.storage, thing.layout) if is_traced(thing) else thing

    def is_known(self, tensor: Any) -> bool:
        return self.place_of(tensor)[0].is_known

    def tensor(self, content: Content, like: Any = None) -> Any:
        """`like` is torch's own result, whose axes may lie in another order in memory."""
        fits = like is not None and like.shape == content.shape
        strides = like.stride() if fits else Layout.row_major(content.shape).strides
        return self.view(*stored(self.trace, content, strides))

    def view(self, storage: Storage, layout: Layout) -> Any:
        """NaN fills what is not known, so that it shows if it gets out of the trace."""
        if min(layout.strides, default=0) < 0:
            return self.tensor(storage.read(layout))
        with untraced():
            if storage.is_known:
                flat = to_torch(self.trace.native(storage.read(Layout.row_major((storage.size,)))))
            else:
                filler = math.nan if is_float(storage.dtype) else 1
                flat = torch.full([storage.size], filler, dtype=torch_dtype(storage.dtype))
            self._storages[flat.untyped_storage()] = storage
            self._made_here.add(flat.untyped_storage())
            return flat.new_empty(0).set_(flat.untyped_storage(), layout.offset, layout.shape, layout.strides)

    def write(self, tensor: Any, content: Content) -> None:
        """The user's own tensors, such as a module's running statistics, keep their data."""
        storage, layout = self.place_of(tensor)
        storage.write(layout, content)
        with untraced():
            if tensor.untyped_storage() not in self._made_here:
                return
            if storage.is_known:
                tensor.data.copy_(to_torch(self.trace.native(storage.read(layout))))
            elif is_float(storage.dtype):
                tensor.data.fill_(math.nan)

    def create(self, original: Any, data: Any, *rest: Any, **options: Any) -> Any:
        """torch.tensor and its like round their numbers before the dispatcher sees them."""
        dtype = options.get("dtype") or next(iter(rest), None)
        if is_tensor(data):
            return original(data, *rest, **options)
        if has_unknown(data) or any(map(is_traced, leaves(data))):
            array = as_traced(self.trace, data)
            tensor = self.view(array.storage, array.layout)
            tensor = tensor.to(dtype or tensor.dtype, copy=original.__name__ == "tensor")
        else:
            with untraced():
                tensor = original(data, *rest, **options)
            if isinstance(data, np.ndarray) or not tensor.is_floating_point():
                return tensor
            tensor = self.tensor(known(np.array(data, np.float64), self.dtype(tensor.dtype)))
        return tensor.requires_grad_(options.get("requires_grad", False))
