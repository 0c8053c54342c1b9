"""The two layouts of 4-bit elements in a file: two to a byte as on the device, or a byte each as in NumPy."""

import math

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.bits import from_bits
from precisionlab.formats.format import Array, Format, find_format, format_of_dtype
from precisionlab.formats.packing import unpacked
from precisionlab.io.stored import DType, Stored


def is_nibble(dtype: DType | None) -> bool:
    format = None if dtype is None else find_format(dtype)
    return format is not None and format.is_nibble


def nibble_format(stored: Stored, wanted: DType | None, insist: bool) -> Format | None:
    """The 4-bit format that a file's bytes or integers are yet to be read as, if any."""
    own = stored.array.dtype
    if is_nibble(own):
        return None if stored.shaped or not stored.kind.startswith("raw") else format_of_dtype(own)
    holds_codes = own == np.dtype("V1") or (insist and own.kind in "iu")
    return format_of_dtype(wanted) if wanted is not None and is_nibble(wanted) and holds_codes else None


def _one_each(array: Array, format: Format) -> bool:
    """Whether each element could be one code, or for int4 one value."""
    signed = array.view(f"i{array.itemsize}")
    least, most = signed.min(initial=0), signed.max(initial=0)
    return bool((least >= 0 and most <= 15) or (format.is_integer and least >= -8 and most <= 7))


def as_nibbles(
    array: Array, format: Format, sizes: tuple[int, ...] | None, packed: bool | None
) -> tuple[Array, str]:
    """Integers or bytes as 4-bit elements, and their layout in words. `packed` decides, or else the sizes."""
    fits = _one_each(array, format)
    if packed is None and array.dtype == np.dtype("V1"):  # as NumPy saves an array of ml_dtypes
        packed = False
    if packed is None and sizes is not None and -1 not in sizes:
        packed = {2 * array.nbytes: True, array.size: False}.get(math.prod(sizes))
    if packed is None and fits and array.size:
        raise LabError(
            f"its bytes could hold one {format} element each, or two as on the device; "
            "give the whole shape, or packed=True or packed=False"
        )
    if packed is None or packed:
        data = np.ascontiguousarray(array).view(np.uint8)
        return unpacked(data, format), ", two elements a byte"
    if not fits:
        raise LabError(
            f"it does not hold one {format} code an element; if it is packed, it has twice as many"
        )
    return from_bits(array.view(f"u{array.itemsize}").astype(np.uint8), format), ", one element a byte"
