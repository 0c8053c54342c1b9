"""Fused multiply-add, polynomials, bit casts and hints, for compiled code only."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Real = TypeVar("Real")


def _fma(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a*b + c with one rounding: in float32 when all three are float32, else in float64."""
    kind = types.float32 if a == b == c == types.float32 else types.float64
    return kind(kind, kind, kind), lambda _context, builder, _signature, operands: builder.fma(*operands)


def _horner(_context: Any, coefficients: Any, x: Any) -> Any:
    """A polynomial in float64, highest power first, one fma a step. Unrolled, which a loop would not be."""

    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        terms = [builder.extract_value(operands[0], i) for i in range(len(coefficients))]
        return functools.reduce(lambda total, term: builder.fma(total, operands[1], term), terms)

    return types.float64(coefficients, types.float64), generate


def _prefetch(_context: Any, _address: Any) -> Any:
    """Ask for the cache line at an address, which need not be valid, to be brought to the L2 cache."""

    def generate(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        pointer, word = cgutils.voidptr_t, cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(operands[0], pointer), word(0), word(2), word(1)])
        return context.get_dummy_value()

    return types.none(types.int64), generate


def _likely(_context: Any, _condition: Any) -> Any:
    """The condition itself. The compiler lays out the code so that no jump is taken where it holds."""

    def generate(_context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        kind = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.expect.i1")
        return builder.call(function, [operands[0], cgutils.true_bit])

    return types.boolean(types.boolean), generate


def _bit_cast(source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        return builder.bitcast(operands[0], context.get_value_type(target))

    return intrinsic(lambda _context, value: (target(source), generate))


fma: Callable[[Real, Real, Real], Real] = intrinsic(_fma)
horner: Callable[[tuple[float, ...], float], float] = intrinsic(_horner)
likely: Callable[[Any], bool] = intrinsic(_likely)
prefetch: Callable[[int], None] = intrinsic(_prefetch)

# float64 bits are signed: numba turns a mix of uint64 and int64 into float64.
bits64: Callable[[float], int] = _bit_cast(types.float64, types.int64)
float64_of: Callable[[int], float] = _bit_cast(types.int64, types.float64)
bits32: Callable[[Any], Any] = _bit_cast(types.float32, types.uint32)
float32_of: Callable[[Any], Any] = _bit_cast(types.uint32, types.float32)
