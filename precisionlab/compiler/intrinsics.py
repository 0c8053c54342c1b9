"""Fused multiply-add and bit casts, for compiled code only."""

from collections.abc import Callable
from typing import Any

from numba import types
from numba.extending import intrinsic


def _fma(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a*b + c with one rounding: in float32 when all three are float32, else in float64."""
    kind = types.float32 if a == b == c == types.float32 else types.float64
    return kind(kind, kind, kind), lambda _context, builder, _signature, operands: builder.fma(*operands)


def _bit_cast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return builder.bitcast(operands[0], context.get_value_type(target))

    return intrinsic(lambda _context, value: (target(source), generate))


fma: Callable[[Any, Any, Any], Any] = intrinsic(_fma)

# float64 bits are signed: numba turns a mix of uint64 and int64 into float64.
bits64: Callable[[float], int] = _bit_cast(types.float64, types.int64)
float64_of: Callable[[int], float] = _bit_cast(types.int64, types.float64)
bits32: Callable[[Any], Any] = _bit_cast(types.float32, types.uint32)
float32_of: Callable[[Any], Any] = _bit_cast(types.uint32, types.float32)
