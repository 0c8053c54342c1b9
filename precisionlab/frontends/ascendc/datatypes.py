"""The toolkit's codes for data types and memory layouts."""

from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import Unsupported, choose
from precisionlab.formats.format import get_format


class DataType(NamedTuple):
    code: int
    format: str
    """The lab's name for it."""
    cpp: str


DATA_TYPES = {
    "FLOAT": DataType(0, "fp32", "float"),
    "FLOAT16": DataType(1, "fp16", "half"),
    "INT8": DataType(2, "int8", "int8_t"),
    "INT32": DataType(3, "int32", "int32_t"),
    "UINT8": DataType(4, "uint8", "uint8_t"),
    "INT16": DataType(6, "int16", "int16_t"),
    "UINT16": DataType(7, "uint16", "uint16_t"),
    "UINT32": DataType(8, "uint32", "uint32_t"),
    "INT64": DataType(9, "int64", "int64_t"),
    "UINT64": DataType(10, "uint64", "uint64_t"),
    "DOUBLE": DataType(11, "fp64", "double"),
    "BOOL": DataType(12, "bool", "bool"),
    "COMPLEX64": DataType(16, "complex64", "complex64"),
    "BF16": DataType(27, "bf16", "bfloat16_t"),
    "INT4": DataType(29, "int4", "AscendC::int4b_t"),
    "COMPLEX32": DataType(33, "complex32", "complex32"),
    "HIFLOAT8": DataType(34, "hif8", "hifloat8_t"),
    "FLOAT8_E5M2": DataType(35, "fp8_e5m2", "fp8_e5m2_t"),
    "FLOAT8_E4M3FN": DataType(36, "fp8_e4m3fn", "fp8_e4m3fn_t"),
    "FLOAT8_E8M0": DataType(37, "fp8_e8m0", "fp8_e8m0_t"),
    "FLOAT4_E2M1": DataType(40, "fp4_e2m1", "fp4x2_e2m1_t"),
    "FLOAT4_E1M2": DataType(41, "fp4_e1m2", "fp4x2_e1m2_t"),
}
_BY_CODE = {kind.code: kind for kind in DATA_TYPES.values()}
_BY_FORMAT = {kind.format: kind for kind in DATA_TYPES.values()}

BIT = DataType(30, "uint1", "uint8_t")
"""Eight to a byte, the lowest first."""
_NAMES_ONLY = {13: "string", 17: "complex128", 18: "qint8", 19: "qint16", 20: "qint32", 21: "quint8"}
_NAMES_ONLY |= {22: "quint16", BIT.code: BIT.format, 31: "int2", 32: "uint2", 38: "fp6_e3m2", 39: "fp6_e2m3"}

SIGNED_TWINS = {"uint16": "int16", "uint32": "int32", "uint64": "int64"}
"""The lab has no format for these, so their bits travel in the signed one."""

LAYOUTS = {"ND": 2, "NCHW": 0, "NHWC": 1, "NCL": 47, "NCDHW": 30, "NDHWC": 27, "HWCN": 16, "DHWCN": 31}
"""Those in which an array lies as NumPy has it. A name other than ND has one letter for each axis."""
ND = LAYOUTS["ND"]


def type_with_code(code: int) -> DataType:
    """A type that the lab does not know stands as bytes, so that a kernel can still name it."""
    return _BY_CODE.get(code, DataType(code, _NAMES_ONLY.get(code, f"type {code}"), "uint8_t"))


def type_named(name: Any) -> DataType:
    """From a format, a NumPy dtype, or any name of one."""
    spelling = str(getattr(name, "name", name))
    if isinstance(name, type) and issubclass(name, np.generic):
        spelling = np.dtype(name).name
    if spelling not in _BY_FORMAT:
        spelling = get_format(name).name
    if spelling not in _BY_FORMAT:
        raise Unsupported(f"Ascend C has no type for {spelling}")
    return _BY_FORMAT[spelling]


def layout_named(name: str) -> int:
    return LAYOUTS[choose("layout", name, LAYOUTS)]


def layout_name(code: int) -> str | None:
    return next((name for name, known in LAYOUTS.items() if known == code), None)
