"""NumPy's functions and Python's operators on a kernel's values. Each issues plain instructions, unfused."""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from precisionlab.core.errors import OperandError, Unsupported
from precisionlab.formats.format import BOOL, FormatLike, get_format
from precisionlab.program.ops import OPS
from precisionlab.program.value import Operand, Value, is_number


def _mean(m: Any, a: Value, axis: Any = None, *, keepdims: bool = False) -> Any:
    lengths = a.shape if axis is None else [a.shape[own] for own in m.axes_of(a, axis)]
    if (count := math.prod(lengths)) > a.format.largest:
        raise OperandError(
            f"mean: {a.format} cannot hold the count, {count:,}; use x.astype(np.float32) first"
        )
    return m.div(m.reduce_sum(a, axis=axis, keepdims=keepdims), count)


def _astype(m: Any, x: Value, dtype: FormatLike, *, copy: bool = True) -> Any:
    if (target := get_format(dtype)) is x.format:
        return x.copy() if copy else x
    if x.format is BOOL:
        return m.select(x, m.const(1, target), 0)
    if target is BOOL:
        return m.compare(x, 0, "ne")
    if x.format.is_integer and target.is_integer:
        return m.cast(x, target, saturate=False)
    return m.cast(x, target, "trunc" if x.format.is_float and not target.is_float else None)


def _matmul(m: Any, a: Operand, b: Operand) -> Any:
    """A vector counts as a matrix of one row or column, whose axis is then dropped."""
    left, right = m.value(a), m.value(b)
    product = m.matmul(left[None] if left.ndim == 1 else left, right[:, None] if right.ndim == 1 else right)
    product = product[..., 0, :] if left.ndim == 1 else product
    return product[..., 0] if right.ndim == 1 else product


def _power(m: Any, x: Operand, y: Operand) -> Any:
    """NumPy too takes these exponents by a cheaper operation."""
    if (is_number(y) or isinstance(y, np.generic)) and y in (2, 1, 0.5, -1):
        return m.mul(x, x) if y == 2 else m.sqrt(x) if y == 0.5 else m.div(1, x) if y == -1 else x.copy()
    return m.pow(x, y)


def _round(m: Any, a: Operand, decimals: int = 0) -> Any:
    if decimals:
        raise Unsupported("np.round inside a kernel rounds only to whole numbers; scale by 10^decimals first")
    return m.round(a)


def _reference_only(name: str) -> Callable[..., Any]:
    return lambda m, x: m.function(name.replace("arc", "a"), x)


def _clip(
    m: Any, a: Operand, a_min: Operand = None, a_max: Operand = None, *, min: Any = None, max: Any = None
) -> Any:
    least, most = min if a_min is None else a_min, max if a_max is None else a_max
    raised = m.value(a).copy() if least is None else m.max(a, least)
    return raised if most is None else m.min(raised, most)


def _where(m: Any, condition: Operand, x: Operand, y: Operand) -> Any:
    both_truths = isinstance(x, bool) and isinstance(y, bool)
    return m.select(condition, m.const(x, BOOL) if both_truths else x, y)


def _reshaping(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda m, a, *rest, **options: m.reshape(
        a, function(np.broadcast_to(False, a.shape), *rest, **options).shape
    )


def _swapaxes(m: Any, a: Value, axis1: int, axis2: int) -> Any:
    axes, (first,), (second,) = list(range(a.ndim)), m.axes_of(a, axis1), m.axes_of(a, axis2)
    axes[first], axes[second] = second, first
    return m.transpose(a, axes)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda m, *operands: getattr(m, name)(*operands)


def _reduction(name: str) -> Callable[..., Any]:
    return lambda m, a, axis=None, *, keepdims=False: getattr(m, name)(a, axis=axis, keepdims=keepdims)


def _comparison(predicate: str) -> Callable[..., Any]:
    return lambda m, a, b: m.compare(a, b, predicate)


def _bitwise(name: str) -> Callable[..., Any]:
    """Python's & | ^ ~ combine masks, and the bits of integers."""

    def apply(m: Any, *operands: Operand) -> Any:
        on_masks = any(getattr(operand, "format", None) is BOOL for operand in operands)
        return _LOGIC[name](m, *operands) if on_masks else getattr(m, f"bitwise_{name}")(*operands)

    return apply


def _count(bits: Any) -> Any:
    return bits[()] if isinstance(bits, np.ndarray) else bits


_LOGIC: dict[str, Callable[..., Any]] = {
    "and": lambda m, a, b: m.select(a, b, a),
    "or": lambda m, a, b: m.select(a, a, b),
    "xor": lambda m, a, b: m.select(a, _LOGIC["not"](m, b), b),
    "not": lambda m, a: m.select(a, False, m.const(True, BOOL)),
}
_PREDICATES = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
_IN_NO_LIBRARY = ("tan", "arctan", "sinh", "cosh", "arcsinh", "arccosh", "arctanh", "expm1", "log1p")
SPELLINGS: dict[str, Callable[..., Any]] = {
    **{spelling: _instruction(op.name) for op in OPS.values() for spelling in op.numpy.split()},
    **{name: _comparison(predicate) for name, predicate in _PREDICATES.items()},
    **{
        name: _reduction(f"reduce_{name.removeprefix('a')}") for name in ("sum", "max", "amax", "min", "amin")
    },
    **{f"logical_{name}": function for name, function in _LOGIC.items()},
    **{f"bitwise_{name}": _bitwise(name) for name in ("and", "or", "xor")},
    "invert": _bitwise("not"),
    "left_shift": lambda m, x, bits: m.shift_left(x, bits=_count(bits)),
    "right_shift": lambda m, x, bits: m.shift_right(x, bits=_count(bits)),
    "negative": lambda m, x: m.negative(x),
    **dict.fromkeys(("positive", "copy"), lambda _m, x: x.copy()),
    "where": _where,
    "square": lambda m, x: m.mul(x, x),
    "power": _power,
    **dict.fromkeys(("round", "around"), _round),
    "floor_divide": lambda m, a, b: m.floor(m.div(a, b)),
    "cumsum": lambda m, a, axis=None: m.cumsum(a, axis=axis),
    **{name: _reference_only(name) for name in _IN_NO_LIBRARY},
    "clip": _clip,
    "mean": _mean,
    "astype": _astype,
    "matmul": _matmul,
    "zeros_like": lambda m, a: m.select(True, 0, a),
    "ones_like": lambda m, a: m.select(True, 1, a),
    "full_like": lambda m, a, fill_value: m.select(True, fill_value, a),
    "shape": lambda _m, a: a.shape,
    "ndim": lambda _m, a: a.ndim,
    "reshape": lambda m, a, shape: m.reshape(a, shape),
    "ravel": lambda m, a: m.reshape(a, -1),
    "squeeze": _reshaping(np.squeeze),
    "expand_dims": _reshaping(np.expand_dims),
    "transpose": lambda m, a, axes=None: m.transpose(a, axes),
    "swapaxes": _swapaxes,
    "broadcast_to": lambda m, array, shape: m.broadcast(array, shape),
    "take": lambda m, a, indices, axis=None: m.take(a, indices, axis),
    "concatenate": lambda m, arrays, axis=0: m.concat(arrays, axis),
    "stack": lambda m, arrays, axis=0: m.concat([np.expand_dims(x, axis) for x in arrays], axis),
    "pad": lambda m, array, pad_width, *, constant_values=0: m.pad(array, pad_width, constant_values),
}


def _as_written(argument: Any) -> Any:
    """NumPy hands some Python numbers on as its own scalars, or as 0-d arrays."""
    is_scalar = isinstance(argument, np.ndarray | np.generic) and not argument.shape
    return argument.item() if is_scalar and argument.dtype in (np.float64, np.int64) else argument


_signature_of = functools.cache(inspect.signature)


def call_numpy(m: Any, name: str, /, *arguments: Any, **options: Any) -> Any:
    if name not in SPELLINGS:
        raise Unsupported(
            f"np.{name} is no instruction. Inside a kernel, NumPy has: {', '.join(sorted(SPELLINGS))}"
        )
    try:
        _signature_of(SPELLINGS[name]).bind(m, *arguments, **options)
    except TypeError as error:
        raise OperandError(f"np.{name} inside a kernel: {error}") from None
    keywords = {key: _as_written(option) for key, option in options.items()}
    return SPELLINGS[name](m, *map(_as_written, arguments), **keywords)
