"""Instructions that never round: signs, comparisons, selection and neighbours."""

import functools

import numpy as np

from precisionlab.chip.unit import Unit, pick
from precisionlab.formats.bits import byte_values, rounded_to, to_bits
from precisionlab.formats.format import Array, Format

_PREDICATES = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _sign_bit(format: Format) -> int:
    return 1 << (format.width - 1)


def copysign(unit: Unit, magnitude: Array, sign: Array) -> Array:
    bit = _sign_bit(unit.format)
    bare = magnitude & (bit - 1)
    result = bare | (sign & bit)
    # HiF8's zero and NaN have no sign: that bit is all that tells them apart.
    return pick(bare == 0, magnitude, result) if unit.format.tapered else result


def neg(unit: Unit, x: Array) -> Array:
    return copysign(unit, x, ~x) if unit.format.tapered else x ^ _sign_bit(unit.format)


def absolute(unit: Unit, x: Array) -> Array:
    return copysign(unit, x, np.zeros_like(x)) if unit.format.tapered else x & (_sign_bit(unit.format) - 1)


def absolute_with_one_nan(unit: Unit, x: Array) -> Array:
    """Every NaN becomes the one that instructions emit."""
    return unit.rounded(unit.values(absolute(unit, x)))


def compare(unit: Unit, a: Array, b: Array, *, predicate: str) -> Array:
    mask: Array = _PREDICATES[predicate](unit.values(a), unit.values(b))
    return mask.view(np.uint8)


def compare_ordered(unit: Unit, a: Array, b: Array, *, predicate: str) -> Array:
    """As `compare`, except that `ne` too is false on NaN."""
    if predicate == "ne":
        return compare(unit, a, b, predicate="lt") | compare(unit, a, b, predicate="gt")
    return compare(unit, a, b, predicate=predicate)


def select(_unit: Unit, mask: Array, a: Array, b: Array) -> Array:
    return pick(mask != 0, a, b)


@functools.cache
def _last_code(format: Format) -> int:
    """The code of infinity, or of the largest value where there is none."""
    return int(to_bits(rounded_to(format.largest, format))) + format.has_infinity


def neighbour(unit: Unit, x: Array, *, steps: int) -> Array:
    """Moves the magnitude, and stops at zero and at infinity. A NaN stays as it is."""
    format = unit.format
    magnitude = x & (_sign_bit(format) - 1)
    if format.tapered:
        # HiF8's codes are not in the order of their values.
        ascending = np.argsort(byte_values(format)[:128]).astype(np.uint8)
        moved = ascending[_moved(np.argsort(ascending)[magnitude], steps, 127)]
    else:
        moved = _moved(magnitude, steps, _last_code(format))
    return pick(np.isnan(unit.values(x)), x, copysign(unit, moved, x))


def _moved(places: Array, steps: int, last: int) -> Array:
    distance = min(abs(steps), last)
    moved: Array = (
        np.minimum(places, last - distance) + distance
        if steps > 0
        else np.maximum(places, distance) - distance
    )
    return moved
