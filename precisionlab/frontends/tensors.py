"""torch, which is optional, and is imported only when a call needs it."""

import importlib
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError, OperandError
from precisionlab.formats.arrays import as_array
from precisionlab.formats.format import E8M0, dtype_name


def import_torch(purpose: str) -> Any:
    try:
        return importlib.import_module("torch")
    except ImportError:
        raise LabError(f"{purpose} needs torch: pip install 'precisionlab[torch]'") from None


def torch_dtype(dtype: np.dtype[Any]) -> Any:
    torch = import_torch("a tensor")
    name = "float8_e8m0fnu" if dtype == E8M0.dtype else dtype.name
    # torch names an int4, but has no tensors of it.
    if name == "int4" or not isinstance(found := getattr(torch, name, None), torch.dtype):
        raise OperandError(f"torch has no type for {dtype_name(np.empty(0, dtype))}; cast it to fp32 first")
    return found


def to_torch(array: Any) -> Any:
    """A CPU tensor with a copy of the array's bits, for bf16 and fp8 too."""
    torch, data = import_torch("pl.to_torch"), np.array(as_array(array), order="C")
    dtype = torch_dtype(data.dtype)
    is_numpys_own = data.dtype.type.__module__ == "numpy"
    return torch.from_numpy(data if is_numpys_own else data.view(f"i{data.itemsize}")).view(dtype)
