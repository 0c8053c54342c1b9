"""One format's arithmetic and primitives. Operands and results are flat arrays of codes (bit patterns)."""

import functools
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from precisionlab.chip import primitives
from precisionlab.chip.models import Models
from precisionlab.core.compiler import bits32, float32_of, jit
from precisionlab.core.compiler.half import HOST_CONVERTS_FP16
from precisionlab.core.tiles import call, looped
from precisionlab.formats.bits import rounded_to, to_bits, widen
from precisionlab.formats.format import FP16, FP32, Array, Format
from precisionlab.formats.narrowing import NAN, SIGN, Plan, narrow, narrow_by, plan_for
from precisionlab.formats.rounding import RINT
from precisionlab.program.value import Number
from precisionlab.reference.rounded import round_function


def values_of(codes: Array, format: Format) -> Array:
    return widen(codes.view(format.dtype))


@functools.lru_cache(maxsize=4096)
def _rounded_scalar(number: Number, _negative_zero: bool, format: Format) -> Array:
    return rounded_to(number, format)


def scalar(number: Number, format: Format) -> Array:
    """A Python number rounded once, as a new 0-d array. -0.0 equals 0.0, so the cache is told the sign."""
    return _rounded_scalar(number, number == 0 and math.copysign(1, number) < 0, format).copy()


def pick(mask: Array, a: Array, b: Array) -> Array:
    """np.where for codes, without its branch on each element."""
    chosen: Array = ((a ^ b) * mask) ^ b
    return chosen


@jit
def _extremes(a: Array, b: Array, greatest: bool, out: Array) -> None:
    for i in range(out.size):
        x, y = a[i], b[i]
        # Equal operands differ at most in the sign of a zero, and -0 counts as the lesser.
        either = float32_of(bits32(x) & bits32(y) if greatest else bits32(x) | bits32(y))
        extreme = either if x == y else x if (x > y) == greatest else y
        out[i] = float32_of(NAN) if (x != x) | (y != y) else extreme


def extreme(a: Array, b: Array, greatest: bool) -> Array:
    """The greater or lesser of flat float32 values. NaN wins, as the one that instructions emit."""
    return looped(_extremes, a, b, greatest)


@dataclass(frozen=True)
class Unit:
    """Narrow formats compute in float32 and round again, which is harmless as 24 >= 2p + 2."""

    format: Format
    models: Models = field(default_factory=Models)
    flush: bool = False
    """Whether the primitives flush subnormals. Ordinary arithmetic never does."""
    saturate: bool = False
    """Whether ordinary arithmetic saturates."""

    def values(self, codes: Array) -> Array:
        return values_of(codes, self.format)

    def rounded(self, values: Array) -> Array:
        return narrow(values, self.format, saturate=self.saturate)

    def constant(self, number: float, like: Array) -> Array:
        return np.full_like(like, to_bits(scalar(number, self.format)))

    def _apply(self, function: Any, *operands: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.rounded(function(*map(self.values, operands)))

    def add(self, a: Array, b: Array) -> Array:
        if self.format is FP32:
            return looped(primitives.add_fp32, a, b, 0)
        return self._apply(np.add, a, b)

    def sub(self, a: Array, b: Array) -> Array:
        if self.format is FP32:
            return looped(primitives.add_fp32, a, b, SIGN)
        return self._apply(np.subtract, a, b)

    def mul(self, a: Array, b: Array) -> Array:
        if self.format is FP32:
            return looped(primitives.multiply_fp32, a, b)
        return self._apply(np.multiply, a, b)

    def times_minus_one(self, x: Array) -> Array:
        return self.mul(x, self.constant(-1.0, x))

    def fused(self, a: Array, b: Array, c: Array) -> Array:
        if self.format is FP32:
            return self.fused_into_fp32(a, b, c)
        values = self.values(a), self.values(b), self.values(c)
        return self.rounded(looped(primitives.fused_narrow, *values, self.format.grid, self.format.taper))

    def fused_into_fp32(self, a: Array, b: Array, c: Array) -> Array:
        out = np.empty_like(c)
        call(primitives.fused_fp32, self.values(a), self.values(b), c.view(np.float32), out)
        return out

    def unfused(self, a: Array, b: Array, c: Array) -> Array:
        return self.add(self.mul(a, b), c)

    def _extreme(self, a: Array, b: Array, greatest: bool) -> Array:
        values = extreme(self.values(a), self.values(b), greatest)
        return values.view(np.uint32) if self.format is FP32 else self.rounded(values)

    def max(self, a: Array, b: Array) -> Array:
        return self._extreme(a, b, True)

    def min(self, a: Array, b: Array) -> Array:
        return self._extreme(a, b, False)

    def relu(self, x: Array) -> Array:
        return self.max(x, np.zeros_like(x))

    def _plan(self, primitive: str) -> Plan:
        return plan_for(self.format, self.models.rounding(primitive), primitive=True, flush=self.flush)

    def div(self, a: Array, b: Array) -> Array:
        if self.format is FP32:
            return looped(primitives.divide_fp32, a, b, self.models.fp32_divider, self.flush)
        if self.format is not FP16:
            return self._apply(np.divide, a, b)
        if HOST_CONVERTS_FP16 and self.models.rounding("div") == RINT:
            return looped(primitives.divide_fp16_on_host, a, b, self.flush)
        return looped(primitives.divide_fp16, a, b, self._plan("div"), self.flush)

    def reciprocal(self, x: Array) -> Array:
        return self.div(self.constant(1.0, x), x)

    def sqrt(self, x: Array) -> Array:
        if self.format is FP32:
            return looped(primitives.root_fp32, x, self.models.rounding("sqrt"), self.flush)
        if self.format is not FP16:
            return self._apply(np.sqrt, x)
        operand = pick(x & 0x7C00 == 0, x & 0x8000, x) if self.flush else x
        with np.errstate(invalid="ignore"):
            return narrow_by(np.sqrt(self.values(operand)), FP16, self._plan("sqrt"))

    def _function(self, name: str, x: Array, mode: int) -> Array:
        values = round_function(name, self.values(x), self.format, mode, flush=self.flush)
        return values.view(np.uint32) if self.format is FP32 else narrow(values, self.format)

    def exp(self, x: Array) -> Array:
        return self._function("exp", x, self.models.rounding("exp"))

    def ln(self, x: Array) -> Array:
        return self._function("ln", x, self.models.rounding("ln"))

    def nearest_rsqrt(self, x: Array) -> Array:
        return self._function("rsqrt", x, RINT)
