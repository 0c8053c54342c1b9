"""The number formats, as data."""

import functools
import sys
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from precisionlab.core.errors import OperandError, choose

Array: TypeAlias = NDArray[Any]


class Grid(NamedTuple):
    """Where a format's values lie, in the form that compiled loops take.

    Around x they are 2^(max(floor(log2 |x|), emin) - fraction_bits) apart. Integers fit the same rule.
    """

    fraction_bits: int
    emin: int
    largest: float
    overflow: float
    """What a magnitude above `largest` becomes: infinity, NaN, or without either the end of the range."""
    subnormal_below: float
    zero_sign: float
    """-0.0 where zeros are signed, else +0.0: adding it to a value gives that value in this format."""


class _Borrowed(NamedTuple):
    """A type of ml_dtypes. That library is slow to import, so it waits until an array needs the type."""

    name: str
    itemsize: int


@dataclass(frozen=True, eq=False, repr=False)
class Format:
    """A number format. It compares equal to its name, so `value.format == "fp16"` works."""

    name: str
    storage: np.dtype[Any] | _Borrowed
    fraction_bits: int
    emin: int
    largest: float
    nan_bits: int | None = None
    """The NaN that instructions emit. Integers and the 4-bit floats have none."""
    has_infinity: bool = True
    tapered: bool = False
    """HiF8: the fraction shrinks as the exponent moves away from 0, and there is no -0."""
    signed: bool = True
    is_float: bool = True
    is_nibble: bool = False
    """Four bits. An array spends a byte on each element, and device memory packs two into one."""

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        if not isinstance(self.storage, _Borrowed):
            return self.storage
        import ml_dtypes

        scalar: type[np.generic] = getattr(ml_dtypes, self.storage.name)
        return np.dtype(scalar)

    @property
    def width(self) -> int:
        return 4 if self.is_nibble else 8 * self.storage.itemsize

    @property
    def is_integer(self) -> bool:
        return not self.is_float and self.name != "bool"

    @functools.cached_property
    def ends(self) -> tuple[Any, Any]:
        """The least and the greatest finite value. For an integer format they are Python integers."""
        if self.is_float:
            return (-self.largest if self.signed else 2.0**self.emin), self.largest
        size = 1 << (self.width if self.is_integer else 1)
        return (-size // 2, size // 2 - 1) if self.signed else (0, size - 1)

    @functools.cached_property
    def bits_dtype(self) -> np.dtype[Any]:
        return np.dtype(f"u{self.storage.itemsize}")

    @functools.cached_property
    def smallest_normal(self) -> float:
        """0 where there are no subnormals."""
        if not (self.is_float and self.signed):
            return 0.0
        return 2.0**-15 if self.tapered else 2.0**self.emin

    @property
    def taper(self) -> bool | None:
        """The `taper` argument of compiled loops. None lets the compiler drop the HiF8 branches."""
        return True if self.tapered else None

    @functools.cached_property
    def grid(self) -> Grid:
        if not self.is_float:
            # The magnitude of the least integer: the upper end is the concern of the cast.
            return Grid(self.fraction_bits, self.emin, self.largest + 1, self.largest + 1, 0.0, 0.0)
        overflow = np.inf if self.has_infinity else self.largest if self.nan_bits is None else np.nan
        zero_sign = 0.0 if self.tapered else -0.0
        return Grid(self.fraction_bits, self.emin, self.largest, overflow, self.smallest_normal, zero_sign)

    def __eq__(self, other: object) -> bool:
        return self is other or self.name == other

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return get_format, (self.name,)


def _integer(name: str, storage: Any, largest: int, **more: Any) -> Format:
    return Format(name, storage, 52, 52, float(largest), has_infinity=False, is_float=False, **more)


def _fp4(name: str, storage: Any, fraction_bits: int, largest: float) -> Format:
    return Format(name, storage, fraction_bits, 0, largest, has_infinity=False, is_nibble=True)


FP32 = Format("fp32", np.dtype(np.float32), 23, -126, (2 - 2.0**-23) * 2.0**127, 0x7FFFFFFF)
FP16 = Format("fp16", np.dtype(np.float16), 10, -14, 65504.0, 0x7FFF)
BF16 = Format("bf16", _Borrowed("bfloat16", 2), 7, -126, (2 - 2.0**-7) * 2.0**127, 0x7FFF)
E4M3 = Format("fp8_e4m3fn", _Borrowed("float8_e4m3fn", 1), 3, -6, 448.0, 0x7F, has_infinity=False)
E5M2 = Format("fp8_e5m2", _Borrowed("float8_e5m2", 1), 2, -14, 57344.0, 0x7F)
HIF8 = Format("hif8", np.dtype([("hif8", np.uint8)]), 3, -22, 32768.0, 0x80, tapered=True)
E2M1 = _fp4("fp4_e2m1", _Borrowed("float4_e2m1fn", 1), 1, 6.0)
E1M2 = _fp4("fp4_e1m2", np.dtype([("fp4_e1m2", np.uint8)]), 2, 1.75)
E8M0 = Format(
    "fp8_e8m0", _Borrowed("float8_e8m0fnu", 1), 0, -127, 2.0**127, 0xFF, has_infinity=False, signed=False
)
INT4 = _integer("int4", _Borrowed("int4", 1), 7, is_nibble=True)
INT8 = _integer("int8", np.dtype(np.int8), 127)
UINT8 = _integer("uint8", np.dtype(np.uint8), 255, signed=False)
INT16 = _integer("int16", np.dtype(np.int16), 2**15 - 1)
INT32 = _integer("int32", np.dtype(np.int32), 2**31 - 1)
INT64 = _integer("int64", np.dtype(np.int64), 2**63 - 1)
# Not formats of the chip's arithmetic: a source for casts, and masks.
FP64 = Format("fp64", np.dtype(np.float64), 52, -1022, sys.float_info.max, 0x7FFFFFFFFFFFFFFF)
BOOL = _integer("bool", np.dtype(np.bool_), 1, signed=False)

MX_BLOCK = 32
"""The elements that share one e8m0 scale."""

FP4 = (E2M1, E1M2)
INTEGERS = (INT4, INT8, UINT8, INT16, INT32, INT64)
FORMATS = {
    format.name: format for format in (FP32, FP16, BF16, E4M3, E5M2, HIF8, E8M0, *FP4, *INTEGERS, FP64, BOOL)
}
_BORROWED = {own.storage.name: own for own in FORMATS.values() if isinstance(own.storage, _Borrowed)}
# `find_format` adds the borrowed types as it meets them.
_BY_DTYPE = {own.dtype: own for own in FORMATS.values() if own not in _BORROWED.values()}
_ALIASES = {
    **{dtype.name: format.name for dtype, format in _BY_DTYPE.items() if not dtype.names},
    **{name: format.name for name, format in _BORROWED.items()},
    "half": "fp16",
    "float": "fp32",
    "single": "fp32",
    "double": "fp64",
    "hifloat8": "hif8",
    "float8_e8m0": "fp8_e8m0",
    "float4_e2m1": "fp4_e2m1",
    "float4_e1m2": "fp4_e1m2",
    "short": "int16",
    "int": "int32",
    "long": "int64",
}

FormatLike: TypeAlias = Any
"""A Format, its name in any of the usual spellings, or a NumPy or torch dtype."""


def get_format(name: FormatLike) -> Format:
    if isinstance(name, Format):
        return name
    if isinstance(name, type | np.dtype):
        dtype = np.dtype(name)
        return get_format(dtype.name) if dtype.type.__module__ == "en_dtypes" else format_of_dtype(dtype)
    spelling = str(name).strip().lower().removeprefix("torch.").removeprefix("np.").removeprefix("numpy.")
    return FORMATS[choose("type", spelling, FORMATS, _ALIASES)]


def find_format(dtype: np.dtype[Any]) -> Format | None:
    found = _BY_DTYPE.get(dtype)
    if found is None and dtype.name in _BORROWED and dtype == _BORROWED[dtype.name].dtype:
        found = _BY_DTYPE[dtype] = _BORROWED[dtype.name]
    return found


def format_of_dtype(dtype: np.dtype[Any]) -> Format:
    if found := find_format(dtype):
        return found
    raise OperandError(
        f"arrays of dtype {dtype} are in no number format; convert to one of: {', '.join(FORMATS)}"
    )


def format_of(array: Array) -> Format:
    return format_of_dtype(array.dtype)


def dtype_name(array: Array) -> str:
    """The format's name, or NumPy's for an array in no format."""
    return str(find_format(array.dtype) or array.dtype)
