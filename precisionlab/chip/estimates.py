"""The 910B's Reciprocal and Rsqrt: estimates from 8-bit tables, as in Arm's FRECPE and FRSQRTE."""

import math

import numpy as np

from precisionlab.chip.unit import Unit
from precisionlab.core.compiler import bits64, jit
from precisionlab.core.tiles import looped
from precisionlab.formats.format import FP32, Array
from precisionlab.formats.narrowing import narrow, narrow_by, plan_for
from precisionlab.formats.rounding import TRUNC, exponent_of, power_of_two

# 512 times the function at the middle of each cell. Rsqrt has 128 cells in [1, 2) and 128 in [2, 4).
RECIPROCAL_TABLE = np.rint(2**18 / (2 * np.arange(256) + 513))
RSQRT_TABLE = np.rint(512 / np.sqrt(np.outer([1, 2], 1 + (2 * np.arange(128) + 1) / 256))).reshape(-1)


@jit
def _reciprocals(values: Array, table: Array, out: Array) -> None:
    for i in range(out.size):
        x = np.float64(values[i])
        estimate = table[(bits64(x) >> 44) & 255] * power_of_two(-9 - exponent_of(x))
        out[i] = math.copysign(estimate, x) if 0 < abs(x) < math.inf else 1 / x


@jit
def _reciprocal_roots(values: Array, table: Array, out: Array) -> None:
    for i in range(out.size):
        x = np.float64(values[i])
        exponent = exponent_of(x)
        estimate = table[(exponent & 1) << 7 | (bits64(x) >> 45) & 127] * power_of_two(-9 - (exponent >> 1))
        out[i] = estimate if 0 < x < math.inf else math.nan if x < 0 else 1 / x


def _truncated(unit: Unit, estimates: Array) -> Array:
    """Nine bits always fit fp32, even as a subnormal."""
    if unit.format is FP32:
        return narrow(estimates, FP32)
    return narrow_by(estimates, unit.format, plan_for(unit.format, TRUNC, primitive=True))


def reciprocal_estimate(unit: Unit, x: Array) -> Array:
    return _truncated(unit, looped(_reciprocals, unit.values(x), RECIPROCAL_TABLE))


def rsqrt_estimate(unit: Unit, x: Array) -> Array:
    return _truncated(unit, looped(_reciprocal_roots, unit.values(x), RSQRT_TABLE))
