"""What a reader found in a file, and the element types that files can hold."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from precisionlab.core.errors import LabError, unknown
from precisionlab.formats.format import Array, FormatLike, dtype_name, find_format, get_format

DType: TypeAlias = np.dtype[Any]

# No instruction computes in these, but they can hold bit patterns.
_INTEGERS = ("uint16", "uint32", "uint64")


class Vagueness(NamedTuple):
    """Of printed numbers that do not fix every bit."""

    words: str
    """How many they are, and an example."""
    least: Array
    """Flat, like `most`: the ends of the values that each number stands for."""
    most: Array


class Stored(NamedTuple):
    array: Array
    kind: str
    """The file's format, in words."""
    shaped: bool = True
    """Whether the file itself gives the shape."""
    vague: Vagueness | None = None
    doubts: tuple[str, ...] = ()


def element_type(name: FormatLike) -> DType:
    """The dtype of a number format, or of a plain integer type."""
    spelling = np.dtype(name).name if isinstance(name, type) else str(name)
    spelling = spelling.strip().lower().removeprefix("torch.")
    return np.dtype(spelling) if spelling in _INTEGERS else get_format(name).dtype


def type_name(dtype: DType) -> str:
    return dtype_name(np.empty(0, dtype))


def is_float(dtype: DType) -> bool:
    format = find_format(dtype)
    return format is not None and format.is_float


def pick(names: Iterable[str], key: str | None, thing: str = "tensor") -> str:
    """The entry that `key` names in a file that can hold several, or else the only one."""
    known = list(names)
    if not known:
        raise LabError(f"it holds no {thing}")
    if key is None and len(known) > 1:
        listed = ", ".join(known[:20]) + (", ..." if len(known) > 20 else "")
        raise LabError(f"it holds {len(known)} {thing}s; choose one with key=: {listed}")
    if key is None or key in known:
        return known[0] if key is None else key
    alike = [name for name in known if name.lower() == key.strip().lower()]
    if len(alike) != 1:
        raise unknown(thing, key, known)
    return alike[0]
