"""The first tier of a large matrix product of given data, many columns side by side.

Each output takes the same steps in the same order as in `fast_tier.sum_rows`, so its bounds are the same.
"""

import math

import numpy as np

from precisionlab.core.compiler import inline, jit
from precisionlab.formats.arrays import Shape, flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import FP64, Array, Format, format_of
from precisionlab.reference.fast_tier import lower_bound
from precisionlab.reference.intervals import INF, pick, two_sum
from precisionlab.reference.loops import Bounds, blank

LEAST_TERMS = 1 << 24
"""Fewer take less time in the general way than this takes to compile."""
_LEAST_TERMS_OF_A_MATRIX, _LEAST_COLUMNS = 1 << 12, 8
_PANEL = 128
"""Columns at a time, so that they stay in the cache from row to row."""
_STEP = 4
"""Terms at a time, between which the running sums stay in registers."""


@inline
def _with_term(partial: tuple[float, ...], term: float, lossy: bool | None) -> tuple[float, ...]:
    total, error = two_sum(partial[0], term)
    if lossy is None:
        return total, partial[1] + error, 0.0
    errors, second_error = two_sum(partial[1], error)
    return total, errors, partial[2] + abs(second_error)


@jit
def _multiply(a: Array, b: Array, lossy: bool | None, sums: Array, lo: Array, hi: Array) -> None:
    """Bounds of a @ b, where the inner length is a multiple of the step. `sums` is space to work in."""
    totals, errors, lost = sums[0], sums[1], sums[2]
    for i in range(a.shape[0]):
        for j in range(b.shape[1]):
            totals[j], errors[j], lost[j] = -0.0, 0.0, 0.0
        for k in range(0, a.shape[1], _STEP):
            a0, a1 = np.float64(a[i, k]), np.float64(a[i, k + 1])
            a2, a3 = np.float64(a[i, k + 2]), np.float64(a[i, k + 3])
            b0, b1, b2, b3 = b[k], b[k + 1], b[k + 2], b[k + 3]
            for j in range(b.shape[1]):
                partial = _with_term((totals[j], errors[j], lost[j]), a0 * b0[j], lossy)
                partial = _with_term(partial, a1 * b1[j], lossy)
                partial = _with_term(partial, a2 * b2[j], lossy)
                totals[j], errors[j], lost[j] = _with_term(partial, a3 * b3[j], lossy)
        for j in range(b.shape[1]):
            total = totals[j]
            lower = lower_bound((total, errors[j], lost[j], False))
            upper = -lower_bound((-total, -errors[j], lost[j], False))
            # Finite terms cannot overflow, so any other total is that of the infinities and NaNs.
            ends = pick(abs(total) < INF, (lower, lower if lower == upper else upper), (total, total))
            lo[i, j], hi[i, j] = ends


def _errors_add_exactly(length: int, *formats: Format) -> bool:
    """Whether float64 holds the sum of the rounding errors of `length` additions of such products.

    Each is a multiple of the least product q. With products up to M, the k-th is about 2^-53 k M at most,
    so that all together stay under 2^-53 length^2 M. That must not pass 2^53 q.
    """
    spans = (format.largest / 2.0 ** (format.emin - format.fraction_bits) for format in formats)
    return length**2 * math.prod(spans) <= 2.0**106


def _repeats_along(data: Array, axis: int) -> bool:
    return bool(data.shape[axis] == 1 or data.strides[axis] == 0)


def _padded(matrix: Array, axis: int, zero: float) -> Array:
    widths = [(0, -length % _STEP * (own == axis)) for own, length in enumerate(matrix.shape)]
    padded = np.pad(matrix, widths, constant_values=zero) if widths[axis][1] else matrix
    return flat(padded).reshape(padded.shape)


def sums_of_products(a: Array, b: Array, shape: Shape) -> Bounds | None:
    """Bounds of the sums of a * b, of that shape, over its last axis. None unless this is the quicker way."""
    formats = format_of(a), format_of(b)
    if len(shape) < 3 or any(not format.is_float or format is FP64 for format in formats):
        return None
    is_small = math.prod(shape) < LEAST_TERMS or math.prod(shape[-3:]) < _LEAST_TERMS_OF_A_MATRIX
    if is_small or max(shape[-3:-1]) < _LEAST_COLUMNS:
        return None
    a, b = np.broadcast_to(a, shape), np.broadcast_to(b, shape)
    if not (_repeats_along(a, -2) and _repeats_along(b, -3)):
        a, b = b, a
    if not (_repeats_along(a, -2) and _repeats_along(b, -3)):
        return None
    lossy = None if _errors_add_exactly(shape[-1], *formats) else True
    lo, hi = (ends.reshape(shape[:-1]) for ends in blank(math.prod(shape[:-1])))
    for index in np.ndindex(*shape[:-3]):
        _enclose_matrix(a[index][:, 0], b[index][0], lossy, lo[index], hi[index])
    return lo, hi


def _enclose_matrix(rows: Array, columns: Array, lossy: bool | None, lo: Array, hi: Array) -> None:
    if len(columns) < min(len(rows), _PANEL // 4):
        rows, columns, lo, hi = columns, rows, lo.T, hi.T
    # The padding's products are -0, which changes no sum.
    left, sums = _padded(widen(rows), 1, -0.0), np.empty((3, _PANEL))
    for start in range(0, len(columns), _PANEL):
        panel = slice(start, start + _PANEL)
        right = _padded(widen(columns[panel]).T, 0, 0.0)
        ends = np.empty((2, len(left), right.shape[1]))
        _multiply(left, right, lossy, sums, *ends)
        lo[:, panel], hi[:, panel] = ends
