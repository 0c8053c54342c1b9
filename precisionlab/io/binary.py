"""Readers of binary tensor files. None of them runs code from the file."""

import io
import json
import math
import pickle
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import safetensors

from precisionlab.core.errors import LabError
from precisionlab.core.memory import require_memory
from precisionlab.formats.arrays import as_array
from precisionlab.formats.format import E2M1, Array
from precisionlab.formats.packing import unpacked
from precisionlab.io.stored import DType, Stored, element_type, pick, type_name

MAPPED_FROM = 16 << 20
"""Files of this many bytes or more are memory-mapped, read-only."""

_ATB_HEADER = re.compile(rb"((?:[$\w.]+=[ -~]*\r?\n)+)\$End[ -~]*\r?\n")
_ATB_DIMS = re.compile(r"(?:\d{1,12}(?:,|$)){0,8}")
_ATB_TYPES = {"0": "fp32", "1": "fp16", "2": "int8", "3": "int32", "9": "int64", "12": "bool", "27": "bf16"}
# The codes of aclFormat: undefined, NCHW, NHWC, ND, HWCN, NDHWC, NCDHW, NC and NCL are all row-major.
_PLAIN_LAYOUTS = ("-1", "0", "1", "2", "16", "27", "30", "35", "47")
_BLOCKED_LAYOUTS = {
    "3": "NC1HWC0",
    "4": "FRACTAL_Z",
    "29": "FRACTAL_NZ",
    "32": "NDC1HWC0",
    "33": "FRACTAL_Z_3D",
}
# NumPy saves ml_dtypes' e5m2 as a one-byte float, and then cannot read that.
_E5M2_HEADER = re.compile(rb"(?s)\A(\x93NUMPY.{4,6}\{'descr': ')[<|]f1")
_SAFETENSORS_TYPES = {
    **{f"F{width}": f"fp{width}" for width in (16, 32, 64)},
    **{f"I{width}": f"int{width}" for width in (8, 16, 32, 64)},
    **{f"U{width}": f"uint{width}" for width in (8, 16, 32, 64)},
    "BF16": "bf16",
    "BOOL": "bool",
    "F8_E4M3": "fp8_e4m3fn",
    "F8_E5M2": "fp8_e5m2",
    "F8_E8M0": "fp8_e8m0",
    "F4": "fp4_e2m1",
}


def _elements(path: Path, dtype: DType, offset: int, size: int) -> Array:
    """`size` bytes from `offset` on, as a flat array."""
    count, spare = divmod(size, dtype.itemsize)
    if spare:
        raise LabError(
            f"its {size:,} bytes are not a whole number of {type_name(dtype)} elements; "
            "the file is cut short, or of another type"
        )
    if size >= MAPPED_FROM:
        return np.asarray(np.memmap(path, np.uint8, "r", offset, (size,))).view(dtype)
    return np.fromfile(path, dtype, count, offset=offset)


def read_raw(path: Path, dtype: DType | None) -> Stored:
    if dtype is None:
        raise LabError("bare bytes do not say their type; give dtype, such as fp32, fp16 or bf16")
    return Stored(_elements(path, dtype, 0, path.stat().st_size), "raw bytes", shaped=False)


def read_atb(path: Path, start: bytes) -> Stored | None:
    """An ATB dump, which has the suffix of a bare one. None if `start`, its first bytes, has no header."""
    header = _ATB_HEADER.match(start)
    if header is None:
        return None
    fields = dict(line.split("=", 1) for line in header[1].decode().splitlines())
    if "data" in fields:
        raise LabError(f"this ATB dump only points to another file; load that one: {fields['data']}")
    if fields.get("dtype") not in _ATB_TYPES or not _ATB_DIMS.fullmatch(fields.get("dims", "?")):
        raise LabError(f"its ATB header has dtype={fields.get('dtype')} and dims={fields.get('dims')}")
    if (layout := fields.get("format", "2").strip()) not in _PLAIN_LAYOUTS:
        name = _BLOCKED_LAYOUTS.get(layout, "a blocked or unknown layout")
        raise LabError(
            f"its ATB header has format={layout} ({name}), whose elements are reordered and padded; "
            "convert the tensor to ND before you dump it"
        )
    shape = [int(size) for size in re.findall(r"\d+", fields["dims"])]
    dtype = element_type(_ATB_TYPES[fields["dtype"]])
    array = _elements(path, dtype, header.end(), path.stat().st_size - header.end())
    if array.size != math.prod(shape):
        raise LabError(f"its ATB header gives the shape {tuple(shape)}, but {array.size:,} elements follow")
    return Stored(array.reshape(shape), "ATB dump")


def read_numpy(path: Path, key: str | None) -> Stored:
    try:
        with path.open("rb") as file:
            if (array := _read_e5m2(file)) is not None:
                return Stored(array, ".npy")
        loaded = np.load(path, "r" if path.stat().st_size >= MAPPED_FROM else None, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return Stored(as_array(loaded), ".npy")
        with loaded:
            name = pick(loaded.files, key)
            with loaded.zip.open(loaded.zip.namelist()[loaded.files.index(name)]) as entry:
                array = _read_e5m2(entry)
            return Stored(as_array(loaded[name]) if array is None else array, f".npz entry {name}")
    except LabError:
        raise
    except MemoryError as error:
        raise LabError(f"it is damaged, or too large for this machine's memory ({error})") from None
    except (ValueError, OverflowError, EOFError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise LabError(
                "it is not a plain NumPy array. Pickled objects are never loaded, as they can run code"
            ) from None
        raise LabError(f"it is cut short or damaged (NumPy says: {error})") from None


def _read_e5m2(file: IO[bytes]) -> Array | None:
    """None unless this is a saved array of that type."""
    start, is_e5m2 = _E5M2_HEADER.subn(rb"\1|u1", file.read(64))
    if not is_e5m2:
        return None
    return np.lib.format.read_array(io.BytesIO(start + file.read())).view(element_type("fp8_e5m2"))


def read_safetensors(path: Path, key: str | None) -> Stored:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            name = pick(file.keys(), key)
    except safetensors.SafetensorError as error:
        raise LabError(f"it is cut short or damaged (safetensors says: {error})") from None
    # The library has checked the header. It would copy the tensor, and has no fp8 for NumPy, so map it here.
    with path.open("rb") as raw:
        length = int.from_bytes(raw.read(8), "little")
        entry = json.loads(raw.read(length))[name]
    if entry["dtype"] not in _SAFETENSORS_TYPES:
        raise LabError(f"{name} has the type {entry['dtype']}, which the lab does not have")
    start, stop = entry["data_offsets"]
    array = _elements(
        path, element_type(_SAFETENSORS_TYPES[entry["dtype"]]), 8 + length + start, stop - start
    )
    array = unpacked(array.view(np.uint8), E2M1) if entry["dtype"] == "F4" else array
    return Stored(array.reshape(entry["shape"]), f"safetensors entry {name}")


def read_torch(path: Path, key: str | None) -> Stored:
    try:
        import torch
    except ImportError:
        raise LabError("reading it needs torch: pip install 'precisionlab[torch]'") from None
    mapped = path.stat().st_size >= MAPPED_FROM and zipfile.is_zipfile(path)
    try:
        content = torch.load(path, map_location="cpu", weights_only=True, mmap=mapped)
    except pickle.UnpicklingError:
        raise LabError(
            "it is damaged, or its pickle needs code to load, which is never run. "
            "Save the tensor alone, with torch.save(tensor.cpu(), path)"
        ) from None
    except Exception as error:  # torch has no error type of its own for a broken file
        raise LabError(f"it is cut short or damaged (torch says: {str(error).split('. ')[0]})") from None
    try:
        tensors = dict(_tensors_in(content, "", torch.Tensor))
    except RecursionError:
        raise LabError("its lists or dicts hold themselves; save the tensor alone") from None
    name = pick(tensors, key if list(tensors) != [""] else None)
    if tensors[name].layout != torch.strided or tensors[name].is_quantized:
        raise LabError("it holds a sparse or quantized tensor; save a dense one")
    if not tensors[name].is_contiguous():  # a small file can hold a huge broadcast
        require_memory(tensors[name].nbytes, "its tensor")
    return Stored(as_array(tensors[name]), f"torch entry {name}" if name else "torch file")


def _tensors_in(content: Any, name: str, tensor_type: type) -> Iterator[tuple[str, Any]]:
    """Tensors inside dicts, lists and tuples, by dotted name."""
    if isinstance(content, tensor_type):
        yield name, content
    elif isinstance(content, Mapping | list | tuple):
        for key, part in content.items() if isinstance(content, Mapping) else enumerate(content):
            yield from _tensors_in(part, f"{name}.{key}" if name else str(key), tensor_type)
