"""Both libraries' elementwise functions, by meaning: exactly, and as the vendor's operators run them."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from precisionlab.catalog.references import logaddexp
from precisionlab.catalog.registry import CATALOGUE
from precisionlab.formats.format import BOOL, FP32
from precisionlab.frontends.tracing.trace import Content, Trace
from precisionlab.program.ops import OPS
from precisionlab.program.options import PREDICATES
from precisionlab.program.value import Value, is_number

_LONGEST_PRODUCT = 8
_PLAIN_ON_910B = (
    "The 910B's own operators are not emulated, so each step ran as the plain instruction. Rsqrt and "
    "Reciprocal are short estimates there, which the vendor's operators may avoid."
)


class Function(NamedTuple):
    compute: Callable[..., Any]
    """compute(trace, *values), in fp32 for all floats."""
    numpy: str = ""
    """The names of the ufuncs that mean the same: NumPy's, and those of scipy.special."""
    torch: str = ""
    narrow: bool = False
    """Whether it gets a 16-bit operand as it is, because the operator's method depends on the type."""


def _instruction(name: str, **options: Any) -> Callable[..., Any]:
    return lambda trace, *values: getattr(trace.m, name)(*values, **options)


def _operator(name: str) -> Callable[..., Any]:
    """For an instruction whose operator does more than to widen its operands."""

    def compute(trace: Trace, *values: Value) -> Any:
        if trace.has_operators:
            return CATALOGUE[f"{name}_operator"](trace.m, *values)
        if trace.on_chip and name in ("rsqrt", "reciprocal"):
            trace.m.note(_PLAIN_ON_910B)
        return getattr(trace.m, name)(*(trace.converted(x, FP32) for x in values))

    return compute


divide, square_root, _rsqrt = map(_operator, ("div", "sqrt", "rsqrt"))


def constant(trace: Trace, number: float) -> Any:
    return trace.m.const(number, FP32)


def _real(name: str, stand_in: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A function that the catalogue lacks. Without a stand-in, a chip refuses it."""

    def compute(trace: Trace, x: Value) -> Any:
        if not (trace.on_chip and stand_in):
            return trace.m.function(name, x)
        trace.m.limit_evidence("modelled")
        trace.m.note(f"The vendor's {name} is not emulated. A formula from Exp and Ln stands in for it.")
        return stand_in(trace, x)

    return compute


def _log1p(trace: Trace, x: Value) -> Any:
    """The factor corrects for the rounding of 1 + x."""
    near = x + 1
    return np.where((near == 1) | (x == math.inf), x, np.log(near) * divide(trace, x, near - 1))


def _expm1(trace: Trace, x: Value) -> Any:
    """Near zero, the factor corrects for the rounding of e^x."""
    power = np.exp(x)
    corrected = np.where(power == 1, x, (power - 1) * divide(trace, x, np.log(power)))
    return np.where(abs(x) < 1, corrected, power - 1)


def _on_whole_numbers(formula: Callable[..., Any]) -> Callable[..., Any]:
    """The exact machine divides integers as real numbers. fp32 on a chip would lose their low bits."""

    def compute(trace: Trace, a: Value, b: Value) -> Any:
        if a.format.is_float:
            return formula(trace, a, b)
        if trace.on_chip:
            trace.refuse("it divides integers or takes their powers, which the emulated chips cannot")
        return formula(trace, trace.converted(a, FP32), trace.converted(b, FP32))

    return compute


def _remainder(trace: Trace, a: Value, b: Value) -> Any:
    """With the sign of the divisor. A zero has that of the dividend, as in torch."""
    rest = trace.m.fmod(a, b)
    return np.where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest)


def _floor_divide(trace: Trace, a: Value, b: Value) -> Any:
    """Both libraries take it from the remainder, which shows at the infinities."""
    whole = np.floor(divide(trace, a, b))
    whole = np.where((abs(b) == math.inf) & (a != 0) & (whole == 0) & ((a < 0) ^ (b < 0)), -1.0, whole)
    return np.where((abs(a) == math.inf) & (b != 0), math.nan, whole)


def _rounding(name: str) -> Callable[..., Any]:
    return lambda trace, x: getattr(trace.m, name)(x) if x.format.is_float else x


def _sign(trace: Trace, x: Value, at_nan: Any = 0) -> Any:
    one = trace.m.const(1, x.format)
    return np.where(x > 0, one, np.where(x < 0, 0 - one, np.where(x == x, one - one, at_nan)))


def _is_negative(trace: Trace, x: Value) -> Any:
    return (trace.m.copysign(1.0, x) if x.format.is_float else x) < 0


def _atan2(trace: Trace, y: Value, x: Value) -> Any:
    """The angle of a ratio in the first quadrant, mirrored. pi is four times atan(1), and so is exact."""
    ratio = np.where(y == 0, np.where(x == x, abs(y), x), np.where(abs(y) == abs(x), 1.0, abs(y / x)))
    angle, pi = trace.m.function("atan", ratio), 4 * trace.m.function("atan", constant(trace, 1))
    return np.copysign(np.where(_is_negative(trace, x), pi - angle, angle), y)


def _other_side(x: Value) -> Any:
    return np.sqrt((1 - x) * (1 + x))


def _times_logarithm(logarithm: str) -> Callable[..., Any]:
    return lambda trace, x, y: np.where((x == 0) & (y == y), 0.0, x * FUNCTIONS[logarithm].compute(trace, y))


def _normal_cdf(trace: Trace, x: Value) -> Any:
    return trace.m.function("normal_cdf", x)


def _log_sigmoid(trace: Trace, x: Value) -> Any:
    return np.minimum(x, 0) - FUNCTIONS["log1p"].compute(trace, np.exp(-abs(x)))


def _logaddexp(trace: Trace, a: Value, b: Value) -> Any:
    if not trace.on_chip:
        return logaddexp(trace.m, a, b)
    gap = np.where(a == b, 0.0, abs(a - b))  # two like infinities have no difference
    return np.maximum(a, b) + FUNCTIONS["log1p"].compute(trace, np.exp(-gap))


def _row(name: str, compute: Callable[..., Any], numpy: str | None = None, torch: str | None = None) -> Any:
    """By default both libraries call it by this name."""
    return name, Function(compute, name if numpy is None else numpy, name if torch is None else torch)


def _of_table(name: str, compute: Callable[..., Any], narrow: bool = False) -> Any:
    return name, Function(compute, OPS[name].numpy, OPS[name].torch, narrow)


_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_ARCS = ("atan", "asinh", "acosh", "atanh")
FUNCTIONS: dict[str, Function] = dict(
    [
        *(_of_table(op.name, _instruction(op.name)) for op in OPS.values() if op.numpy or op.torch),
        *(
            _of_table(name, _operator(name), name == "sqrt")
            for name in ("div", "reciprocal", "sqrt", "rsqrt")
        ),
        *(_of_table(name, _instruction(name, variant="operator")) for name in ("silu", "tanh")),
        *(_of_table(name, _rounding(name)) for name in ("floor", "ceil", "round", "trunc")),
        _of_table("gelu_v2", _instruction("gelu_v2"), narrow=True),
        _of_table("fmod", _on_whole_numbers(_instruction("fmod"))),
        ("gelu_tanh", Function(_instruction("gelu_v2", approximate="tanh"))),
        _row("sigmoid", _instruction("sigmoid", variant="operator"), "expit"),
        _row("erf", _instruction("erf", variant="operator")),
        _row("pow", _on_whole_numbers(_instruction("pow")), "power float_power"),
        _row("neg", _instruction("negative"), "negative"),
        _row("relu", lambda trace, x: trace.m.relu(x) if x.format.is_float else np.maximum(x, 0), ""),
        _row("positive", lambda _trace, x: x, "positive conjugate"),
        _row("square", lambda _trace, x: x * x),
        *(
            _row(name, _instruction("compare", predicate=name), spelling)
            for name, spelling in zip(PREDICATES, _COMPARISONS, strict=True)
        ),
        _row("bitwise_and", lambda _trace, a, b: a & b, "bitwise_and logical_and", "bitwise_and logical_and"),
        _row("bitwise_or", lambda _trace, a, b: a | b, "bitwise_or logical_or", "bitwise_or logical_or"),
        _row("bitwise_xor", lambda _trace, a, b: a ^ b, "bitwise_xor logical_xor", "bitwise_xor logical_xor"),
        _row("bitwise_not", lambda _trace, x: ~x, "invert logical_not", "bitwise_not logical_not"),
        _row("isnan", lambda _trace, x: x != x),
        _row("isinf", lambda _trace, x: abs(x) == math.inf if x.format.is_float else x != x),
        _row("isfinite", lambda _trace, x: abs(x) < math.inf if x.format.is_float else x == x),
        _row("signbit", _is_negative),
        _row("sign", lambda trace, x: _sign(trace, x, x), torch=""),
        _row("sign_or_zero", _sign, "", "sign sgn"),
        _row("fmax", lambda _trace, a, b: np.where(a != a, b, np.where(b != b, a, np.maximum(a, b)))),
        _row("fmin", lambda _trace, a, b: np.where(a != a, b, np.where(b != b, a, np.minimum(a, b)))),
        _row("floor_divide", _on_whole_numbers(_floor_divide)),
        _row("trunc_divide", _on_whole_numbers(lambda trace, a, b: np.trunc(divide(trace, a, b))), "", ""),
        _row("remainder", _on_whole_numbers(_remainder), ""),
        _row("mod", _on_whole_numbers(lambda t, a, b: np.copysign(_remainder(t, a, b), b)), "remainder", ""),
        # What a root must be given, to be what C's pow is at -0 and -inf.
        _row("base_of_root", lambda _trace, x: np.where((x == 0) | (x == -math.inf), abs(x), x), "", ""),
        _row("log1p", _real("log1p", _log1p)),
        _row("expm1", _real("expm1", _expm1)),
        *(_row(name, _real(name)) for name in ("tan", "sinh", "cosh", "erfc")),
        *(_row(name, _real(name), f"arc{name[1:]}") for name in _ARCS),
        _row("atan2", _atan2, "arctan2"),
        _row("asin", lambda trace, x: _atan2(trace, x, _other_side(x)), "arcsin"),
        _row("acos", lambda trace, x: _atan2(trace, _other_side(x), x), "arccos"),
        _row("exp2", lambda trace, x: trace.m.pow(2, x)),
        _row("ldexp", lambda trace, x, n: x * trace.m.pow(2, n), torch=""),
        _row("logaddexp", _logaddexp, torch=""),
        _row("xlogy", _times_logarithm("ln")),
        _row("xlog1py", _times_logarithm("log1p"), torch=""),
        _row("logit", lambda trace, x: np.log(divide(trace, x, 1 - x)), torch=""),
        _row("normal_cdf", _normal_cdf, "ndtr", ""),
        _row("log_sigmoid", _log_sigmoid, "log_expit", ""),
        _row("hypot", lambda trace, a, b: _hypot(trace, a, b)),
    ]
)
_ON_MASKS = {"add": "bitwise_or", "max": "bitwise_or", "mul": "bitwise_and", "min": "bitwise_and"}


def _hypot(trace: Trace, a: Value, b: Value) -> Any:
    infinite = (abs(a) == math.inf) | (abs(b) == math.inf)
    return np.where(infinite, math.inf, square_root(trace, a * a + b * b))


def spellings(library: str) -> dict[str, str]:
    """The name here of each of that library's functions."""
    return {own: name for name, row in FUNCTIONS.items() for own in getattr(row, library).split()}


def shape_of(operands: Sequence[Any]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(x.shape for x in operands if not is_number(x)))


def apply(trace: Trace, name: str, operands: Sequence[Any], dtype: Any, within: Any = None) -> Content:
    """On Contents and Python numbers. `dtype` is the result's, and the operands' too unless `within` is."""
    within = dtype if within is None else within
    if name == "pow" and (exponent := short_exponent(operands[1])) is not None:
        base = trace.value(operands[0], trace.working_format(within))
        if base.format.is_float or exponent >= 0:
            return trace.result(_short_power(trace, base, exponent), dtype, shape_of(operands))
    format = trace.format(within) if FUNCTIONS[name].narrow else trace.working_format(within)
    if format is BOOL:
        name, format = _ON_MASKS.get(name, name), FP32 if name in PREDICATES else BOOL
    masks = [trace.value(operands[0], BOOL)] if name == "select" else []
    values = [trace.value(x, format) for x in operands[len(masks) :]]
    return trace.result(FUNCTIONS[name].compute(trace, *masks, *values), dtype, shape_of(operands))


def shifted(trace: Trace, direction: str, x: Content, count: Content | int) -> Content:
    """A left shift wraps, as a product does. The chip's own would keep the sign bit."""
    counts = np.unique(count if isinstance(count, int) else trace.read(count))
    format = trace.format(x.dtype)
    if counts.size != 1 or not 0 <= counts[0] < format.width - 1:
        trace.refuse("it shifts by several counts at once, or into the sign bit")
    value, bits = trace.value(x, format), int(counts[0])
    moved = value * (1 << bits) if direction == "left" else value >> bits
    return trace.result(moved, x.dtype, shape_of([x, count]))


def short_exponent(y: Any) -> float | None:
    if not is_number(y):
        y = y.data.item() if y.is_known and y.size == 1 else math.nan
    return float(y) if abs(y) == 0.5 or (abs(y) <= _LONGEST_PRODUCT and y == int(y)) else None


def _short_power(trace: Trace, x: Value, exponent: float) -> Any:
    """Both libraries take such powers by products and roots."""
    if abs(exponent) == 0.5:
        return square_root(trace, x) if exponent > 0 else _rsqrt(trace, x)
    if not exponent:
        return np.ones_like(x)
    product = functools.reduce(trace.m.mul, [x] * int(abs(exponent)))
    return product if exponent > 0 else divide(trace, constant(trace, 1), product)
