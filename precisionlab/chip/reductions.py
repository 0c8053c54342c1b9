"""Sums, maxima and minima along rows of widened values. Each node of a sum rounds as an ordinary add."""

import math
from collections.abc import Callable

import numpy as np

from precisionlab.chip.unit import Unit, extreme
from precisionlab.core.compiler import jit
from precisionlab.core.tiles import call
from precisionlab.formats.arrays import flat
from precisionlab.formats.format import Array, Grid
from precisionlab.formats.rounding import round_nearest
from precisionlab.program.options import REGISTER_BYTES


def _settled(unit: Unit, values: Array) -> Array:
    """float32 results as the unit leaves them: rounded and, if it saturates, saturated."""
    return unit.values(unit.rounded(flat(values))).reshape(values.shape)


def _add(unit: Unit, a: Array, b: Array) -> Array:
    with np.errstate(all="ignore"):
        total: Array = a + b
    return total if unit.format.width == 32 else _settled(unit, total)


def _fold(rows: Array, width: int, combine: Callable[[Array, Array], Array], missing: float) -> Array:
    """A tree over neighbouring pairs in each run of `width` lanes, a power of two."""
    for _ in range(width.bit_length() - 1):
        if rows.shape[1] % 2:
            rows = np.concatenate([rows, np.full((len(rows), 1), missing, rows.dtype)], axis=1)
        rows = combine(rows[:, 0::2], rows[:, 1::2])
    return rows


def _lanes(unit: Unit) -> int:
    return REGISTER_BYTES // unit.format.dtype.itemsize


def tree_sums(unit: Unit, rows: Array, group: int) -> Array:
    return _fold(rows, group, lambda a, b: _add(unit, a, b), 0.0)


def _extremes(unit: Unit, rows: Array, group: int, greatest: bool) -> Array:
    def combine(a: Array, b: Array) -> Array:
        return extreme(flat(a), flat(b), greatest).reshape(a.shape)

    missing = -math.inf if greatest else math.inf
    # Each register's result is saturated before the next level, so a NaN hides only its own register.
    while unit.saturate and group > _lanes(unit):
        rows = _settled(unit, _fold(rows, _lanes(unit), combine, missing))
        group = rows.shape[1]
    return _fold(rows, 1 << (group - 1).bit_length(), combine, missing)


def maxima(unit: Unit, rows: Array, group: int) -> Array:
    return _extremes(unit, rows, group, True)


def minima(unit: Unit, rows: Array, group: int) -> Array:
    return _extremes(unit, rows, group, False)


def repeated_trees(unit: Unit, rows: Array, _group: int) -> Array:
    sums = tree_sums(unit, rows, _lanes(unit))
    return sums if sums.shape[1] == 1 else repeated_trees(unit, sums, _group)


def _add_registers(unit: Unit, full: Array, partial: Array) -> Array:
    """Lane by lane. Lanes that `partial` lacks stay as they are."""
    shared = partial.shape[1]
    return np.concatenate([_add(unit, full[:, :shared], partial), full[:, shared:]], axis=1)


def registers_then_tree(unit: Unit, rows: Array, group: int) -> Array:
    """The 950 folds up to four registers into one, and takes repeated trees of anything longer."""
    lanes = _lanes(unit)
    if lanes < rows.shape[1] <= 4 * lanes:
        first, second, third, fourth = (
            rows[:, start : start + lanes] for start in range(0, 4 * lanes, lanes)
        )
        rows = _add_registers(unit, _add_registers(unit, first, second), _add_registers(unit, third, fourth))
    return repeated_trees(unit, rows, group)


def trees_in_sequence(unit: Unit, rows: Array, group: int) -> Array:
    """The 910B adds its registers' trees from left to right."""
    return sequential(unit, tree_sums(unit, rows, _lanes(unit)), group)


@jit
def _running_sums(rows: Array, grid: Grid, taper: bool | None, saturate: bool, out: Array) -> None:
    for row in range(rows.shape[0]):
        total = rows[row, 0]
        for column in range(1, rows.shape[1]):
            total += rows[row, column]
            if grid.fraction_bits < 23:
                total = np.float32(round_nearest(np.float64(total), grid, taper))
            if saturate and not math.isfinite(total):
                total = np.float32(0.0 if total != total else math.copysign(grid.largest, total))
        out[row, 0] = total


def sequential(unit: Unit, rows: Array, _group: int) -> Array:
    out = np.empty_like(rows, np.float32, "C", shape=(len(rows), 1))
    call(
        _running_sums, flat(rows).reshape(rows.shape), unit.format.grid, unit.format.taper, unit.saturate, out
    )
    return out


def pairwise(unit: Unit, rows: Array, _group: int) -> Array:
    """Neighbouring pairs, level by level. An element without a partner moves up as it is."""
    while rows.shape[1] > 1:
        rows = _add_registers(unit, rows[:, 0::2], rows[:, 1::2])
    return rows
