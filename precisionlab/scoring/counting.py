"""The compiled loops that count scored elements, and the digest.

A `key` is 2 * (exponent - ZERO_EXPONENT), plus 1 in the subnormal region.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float64_of, inline, jit
from precisionlab.formats.format import Array
from precisionlab.formats.rounding import exponent_of
from precisionlab.inputs.random import GOLDEN
from precisionlab.scoring.scores import CLASSES, CORRECT, ULP_FRACTION_BITS, UNDECIDED, Scores
from precisionlab.scoring.statistics import LINEAR_BINS, NONFINITE_EXPONENT, WORST_KEPT, ZERO_EXPONENT

KEYS = 2 * (NONFINITE_EXPONENT - ZERO_EXPONENT + 1)
LIMB_BITS = 30
ROW_FIGURES = 4
ELEMENTS, MISROUNDED, MEASURED, MAX_STEPS = range(ROW_FIGURES)

# ULP errors are under 2^279.
_BINS = LINEAR_BINS + 280
_LIMBS = (279 + ULP_FRACTION_BITS) // LIMB_BITS + 3


class Counters(NamedTuple):
    rows: Array
    """[key, ELEMENTS | MISROUNDED | MEASURED | MAX_STEPS]"""
    ulp_sums: Array
    """[key, limb]"""
    max_ulps: Array
    classes: Array
    """[region, class], like `first_index`"""
    first_index: Array
    bins: Array
    """[region, bin]"""
    worst_ulps: Array
    """[region, rank], like `worst_index`"""
    worst_index: Array
    undecided_with_ulp: Array
    """[region]"""


def new_counters() -> Counters:
    return Counters(
        rows=np.zeros((KEYS, ROW_FIGURES), np.int64),
        ulp_sums=np.zeros((KEYS, _LIMBS), np.int64),
        max_ulps=np.zeros(KEYS),
        classes=np.zeros((2, len(CLASSES)), np.int64),
        first_index=np.full((2, len(CLASSES)), -1, np.int64),
        bins=np.zeros((2, _BINS), np.int64),
        worst_ulps=np.full((2, WORST_KEPT), -1.0),
        worst_index=np.full((2, WORST_KEPT), -1, np.int64),
        undecided_with_ulp=np.zeros(2, np.int64),
    )


def keys_of(values: Array, subnormal_below: float) -> Array:
    if values.itemsize == 4:
        keys = np.empty(values.size, np.uint16)
        float32_keys(values, np.float32(subnormal_below), keys)
        return keys
    with np.errstate(invalid="ignore"):
        exponents = np.clip(np.frexp(values)[1] - 1, ZERO_EXPONENT + 1, NONFINITE_EXPONENT - 1)
    rows = np.select([values == 0, np.isfinite(values)], [ZERO_EXPONENT, exponents], NONFINITE_EXPONENT)
    return np.asarray(
        2 * (rows - ZERO_EXPONENT) + ((values != 0) & (abs(values) < subnormal_below)), np.uint16
    )


@jit
def float32_keys(values: Array, subnormal_below: np.float32, keys: Array) -> None:
    least_normal_bits = np.int32(bits32(subnormal_below))
    for i in range(values.size):
        size = np.int32(bits32(values[i]) & 0x7FFFFFFF)
        # A subnormal's bits, converted as an integer, show where its leading one is.
        scaled = np.int32(np.int32(bits32(np.float32(size)) >> 23) - 149)
        exponent = np.int32((scaled if size < 1 << 23 else np.int32(size >> 23)) - 127)
        row = np.int32(exponent if size < 0x7F800000 else NONFINITE_EXPONENT) - np.int32(ZERO_EXPONENT)
        keys[i] = np.int32(2 * row + (size < least_normal_bits)) if size != 0 else np.int32(0)


@jit
def flag_subnormals(values: Array, limit: Any, keys: Array) -> None:
    """`limit` has the type of the values, which keeps the lanes narrow."""
    for i in range(values.size):
        keys[i] |= np.uint32((abs(values[i]) > np.float32(0)) & (abs(values[i]) < limit))


@inline
def _hash(y: float, index_state: np.uint64) -> np.uint64:
    z = np.uint64(bits64(math.nan if y != y else y)) + index_state
    z = (z ^ (z >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return z ^ (z >> np.uint64(32))


@jit
def digest_run(got: Array, start: int) -> np.uint64:
    """The sum of the hashes of (index, value) over consecutive indices, with all NaNs as one."""
    total, state = np.uint64(0), np.uint64(start) * GOLDEN
    for i in range(got.size):
        total += _hash(np.float64(got[i]), state)
        state += GOLDEN
    return total


@jit
def digest_scattered(got: Array, indices: Array) -> np.uint64:
    total = np.uint64(0)
    for i in range(got.size):
        total += _hash(np.float64(got[i]), np.uint64(indices[i]) * GOLDEN)
    return total


@inline
def _outranks(ulp: float, index: int, other_ulp: float, other_index: int) -> bool:
    return ulp > other_ulp or (ulp == other_ulp and index < other_index)


@inline
def offer(ulps: Array, indices: Array, region: int, ulp: float, index: int) -> None:
    """Put an element on its region's list of the worst, if it belongs there."""
    place = WORST_KEPT
    while place > 0 and _outranks(ulp, index, ulps[region, place - 1], indices[region, place - 1]):
        place -= 1
        if place + 1 < WORST_KEPT:
            ulps[region, place + 1], indices[region, place + 1] = ulps[region, place], indices[region, place]
    if place < WORST_KEPT:
        ulps[region, place], indices[region, place] = ulp, index


@inline
def _bin_of(ulp: float) -> int:
    if ulp <= LINEAR_BINS / 16:
        return math.ceil(ulp * 16)
    return LINEAR_BINS - 1 + exponent_of(float64_of(bits64(ulp) - 1))


@jit
def count_scored(scores: Scores, keys: Array, indices: Array, subnormal_below: float, to: Counters) -> None:
    classes, ulps, steps, want, _ = scores
    rows, ulp_sums, max_ulps, class_counts, first_index, bins, worst_ulps, worst_index, undecided_with_ulp = (
        to
    )
    # Where errors rise steadily the last are the worst: taking them first spares shifting the list.
    rising = keys.size > 1 and ulps[-1] > ulps[0]
    for turn in range(keys.size):
        i = keys.size - 1 - turn if rising else turn
        key = keys[i] | ((want[i] != 0) & (abs(want[i]) < subnormal_below))
        region, category, ulp, index = key & 1, classes[i], ulps[i], indices[i]
        class_counts[region, category] += 1
        if category != CORRECT and not 0 <= first_index[region, category] < index:
            first_index[region, category] = index
        rows[key, ELEMENTS] += 1
        rows[key, MISROUNDED] += category > CORRECT
        if ulp != ulp:
            continue
        undecided_with_ulp[region] += category == UNDECIDED
        rows[key, MEASURED] += 1
        rows[key, MAX_STEPS] = max(rows[key, MAX_STEPS], steps[i])
        max_ulps[key] = max(max_ulps[key], ulp)
        bins[region, _bin_of(ulp)] += 1
        if ulp >= worst_ulps[region, WORST_KEPT - 1]:
            offer(worst_ulps, worst_index, region, ulp, index)
        if ulp < 2.0 ** (2 * LIMB_BITS - ULP_FRACTION_BITS):
            units = int(ulp * 2.0**ULP_FRACTION_BITS)
            ulp_sums[key, 0] += units & ((1 << LIMB_BITS) - 1)
            ulp_sums[key, 1] += units >> LIMB_BITS
            continue
        # The error is a whole number of units with at most 53 significant bits: it spans three limbs.
        limb = max(exponent_of(ulp) + ULP_FRACTION_BITS - 52, 0) // LIMB_BITS
        rest = ulp * float64_of((1023 + ULP_FRACTION_BITS - limb * LIMB_BITS) << 52)
        for place in range(limb, limb + 3):
            carried = np.floor(rest * 2.0**-LIMB_BITS)
            ulp_sums[key, place] += int(rest - carried * 2.0**LIMB_BITS)
            rest = carried
