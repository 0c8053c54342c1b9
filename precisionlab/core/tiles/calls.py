"""Calling a compiled loop by its address, with arguments that lie in memory. For compiled code only.

The arguments are 64-bit words. A number takes one, an array one for its address and one for each length, a
tuple those of its members, and None takes none.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_WORD = ir.IntType(64)


def words_of(argument: Any) -> list[int]:
    if isinstance(argument, tuple):
        return [word for member in argument for word in words_of(member)]
    if isinstance(argument, np.ndarray):
        return [argument.ctypes.data, *argument.shape]
    if argument is None:
        return []
    number = np.asarray(argument)
    return [int(number.view(f"i{number.itemsize}"))]


def address_of(loop: Any, kinds: Sequence[Any]) -> int:
    """Of the machine code for arguments of these numba types."""
    loop.compile(tuple(kinds))
    compiled = loop.overloads[tuple(kinds)]
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def entry_types(kinds: Sequence[Any]) -> tuple[Any, Any]:
    """The types that `call_with_words` takes, for a loop with these."""
    return numba.int64, types.CPointer(types.Tuple(kinds))


def _read(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.NoneType):
        return context.get_dummy_value()
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_read(context, builder, member, words) for member in kind])
    if not isinstance(kind, types.Array):
        target = context.get_value_type(kind)
        bits = builder.trunc(next(words), ir.IntType(getattr(kind, "bitwidth", 1)))
        return builder.bitcast(bits, target)
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


def _call(context: Any, builder: Any, address: Any, kinds: Sequence[Any], values: Sequence[Any]) -> Any:
    """Whether the function returned True or raised. Its result is read as a word that starts as 0."""
    convention = context.call_conv
    function = builder.inttoptr(address, convention.get_function_type(numba.int64, kinds).as_pointer())
    status, result = convention.call_function(builder, function, numba.int64, kinds, values)
    return builder.or_(status.is_error, cgutils.is_not_null(builder, result))


def _call_with_words(_context: Any, address: Any, pointer: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        first = builder.bitcast(operands[1], _WORD.as_pointer())
        words = (builder.load(builder.gep(first, [_WORD(place)])) for place in itertools.count())
        values = [_read(context, builder, kind, words) for kind in pointer.dtype]
        return _call(context, builder, operands[0], list(pointer.dtype), values)

    return types.boolean(address, pointer), generate


def _call_entry(_context: Any, *_words: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, operands: Any) -> Any:
        pointer = builder.inttoptr(operands[2], cgutils.voidptr_t)
        return _call(context, builder, operands[0], [numba.int64, types.voidptr], [operands[1], pointer])

    return types.boolean(numba.int64, numba.int64, numba.int64), generate


call_with_words: Callable[[int, Any], bool] = intrinsic(_call_with_words)
"""call_with_words(address, pointer): the pointer's type says what the words stand for."""

call_entry: Callable[[int, int, int], bool] = intrinsic(
    lambda context, entry, loop, words: _call_entry(context, entry, loop, words)
)
"""call_entry(entry, loop, words), by addresses: `entry` is a compiled function around `call_with_words`."""
