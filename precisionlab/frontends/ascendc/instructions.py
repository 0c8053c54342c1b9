"""What each float instruction on the tape is, in the lab's own instructions."""

from collections.abc import Callable, Sequence
from typing import Any

from precisionlab.catalog.library import FUNCTIONS
from precisionlab.catalog.operators.batch_norm import reciprocal_root
from precisionlab.catalog.operators.summation import (
    LANES,
    fold,
    fold_row,
    halve,
    halve_by_sixteens,
    library_row_sum,
    power_up_to,
    register_sum,
    runs,
)
from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import FP16, FP32
from precisionlab.frontends.ascendc.formulas import FORMULAS, iterated_remainder, run_formula
from precisionlab.frontends.ascendc.plan import Instruction, format_named
from precisionlab.program.machine import Machine
from precisionlab.program.value import Value

_BLOCK_LANES = 8
_PLAIN = {"add", "sub", "mul", "min", "max", "abs", "neg", "relu", "select", "mul_add", "axpy"}
_PLAIN |= {"mul_add_relu", "abs_sub", "muls_cast"}
_NEED_A_MODE = {"bf16", "int16", "int32", "int64", "fp4_e2m1", "fp4_e1m2"}
_WITH_MODE = {"div", "sqrt", "rsqrt", "reciprocal", "exp", "ln"}
_LIBRARY = {"sigmoid", "silu", "gelu", "fast_gelu", "tanh", "erf", "sin", "cos", "pow", "fmod"}
_LIBRARY |= {"floor", "ceil", "round", "trunc"}
_ONE_ROUNDING = {"add", "sub", "mul", "min", "max", "abs", "neg", "relu", "div", "sqrt", "exp", "ln"}
_ONE_ROUNDING |= {"atomic_add"}
"""Those whose saturated result is their ordinary result, saturated."""


def _cast(m: Machine, it: Instruction, x: Value) -> Any:
    target = format_named(it.result)
    widens = x.format.is_float and target.is_float and target.dtype.itemsize > x.format.dtype.itemsize
    # Where nothing can be lost, the device ignores the rounding mode.
    if (
        it.option == "none"
        and not widens
        and x.format.is_float
        and x.format is not target
        and it.result in _NEED_A_MODE
    ):
        raise Unsupported(
            f"no chip casts {x.format} to {target} with CAST_NONE; name a mode such as CAST_RINT"
        )
    is_exact = widens or not (x.format.is_float or target.is_float)
    mode = None if is_exact or it.option in ("", "none") else it.option
    return m.cast(x, target, mode, saturate=it.saturate)


def _logarithm(m: Machine, it: Instruction, x: Value) -> Any:
    if it.option == "PRECISION_1ULP_FTZ_FALSE":
        raise Unsupported(f"the lab does not run {it.name} in the mode {it.option}")
    return FUNCTIONS[it.name](m, x)


def _atomic_add(m: Machine, _it: Instruction, old: Value, arriving: Value) -> Any:
    shape = old.shape or arriving.shape
    return m.atomic_add(m.concat([m.broadcast(term, shape)[..., None] for term in (old, arriving)]))


def _dequantise(m: Machine, _it: Instruction, x: Value) -> Any:
    m.limit_evidence("assumed")
    return m.cast(m.cast(x, FP32), FP16)


def _exp_sub(m: Machine, it: Instruction, a: Value, b: Value) -> Any:
    return m.exp_sub(a, b) if it.result == "fp32" else m.exp(m.sub(a, b))


def _sign(m: Machine, _it: Instruction, x: Value) -> Any:
    below = m.select(m.compare(x, 0.0, "lt"), m.const(-1.0, x.format), 0.0)
    return m.select(m.compare(x, 0.0, "gt"), 1.0, below)


def _is_negative(m: Machine, x: Value) -> Any:
    """By the sign bit, so also for -0."""
    return m.compare(m.copysign(1.0, x), 0.0, "lt")


def _sum(m: Machine, it: Instruction, rows: Value) -> Any:
    if it.option in ("count", "mask"):
        return m.reduce_sum(rows, form=it.option)
    if it.option in ("pair", "block", "register"):
        sums = {"pair": m.pair_sum, "block": m.block_reduce_sum, "register": m.whole_reduce_sum}
        return sums[it.option](rows)[:, 0]
    return _pattern_sum(m, it, rows)


def _unaligned_row_sum(m: Machine, rows: Value) -> Any:
    return register_sum(m, rows if rows.shape[-1] < LANES else halve(m, runs(m, fold_row(m, rows), LANES)))


def _paired_row_sum(m: Machine, rows: Value) -> Any:
    """The 910B folds a long row, adds neighbours until a register's worth is left, and adds by blocks."""
    length = rows.shape[-1]
    if length <= LANES:
        return register_sum(m, rows) if length > _BLOCK_LANES else m.block_reduce_sum(rows)[:, 0]
    rows = fold(m, rows[..., None], power_up_to(length - 1))[..., 0]
    while rows.shape[-1] > LANES:
        rows = m.pair_sum(rows)
    return m.block_reduce_sum(m.block_reduce_sum(rows))[:, 0]


def _kept_row_sum(m: Machine, rows: Value) -> Any:
    """A long row is folded into scratch memory. A last, partial register goes onto the first one."""
    length = rows.shape[-1]
    if length <= LANES:
        return library_row_sum(m, rows)
    kept, partial = power_up_to(length - 1), length % LANES
    folded = fold(m, rows[:, : length - partial, None], kept)
    if partial:
        folded = fold(m, m.concat([folded, rows[:, -partial:, None]], -2), kept)
    return library_row_sum(m, folded[..., 0])


def _sum_by_registers(m: Machine, rows: Value) -> Any:
    while rows.shape[-1] > 1:
        rows = m.whole_reduce_sum(rows)
    return rows[:, 0]


_ROW_SUMS: dict[str, Callable[[Machine, Value], Any]] = {
    "unaligned row": _unaligned_row_sum,
    "row": library_row_sum,
    "row, kept": _kept_row_sum,
    "paired row": _paired_row_sum,
    "registers": _sum_by_registers,
}


def _pattern_sum(m: Machine, it: Instruction, rows: Value) -> Any:
    m.limit_evidence("source")
    if it.option in _ROW_SUMS:
        return _ROW_SUMS[it.option](m, rows)
    if it.option == "columns, from zero":
        return m.add(halve(m, fold(m, m.transpose(rows))), 0.0)
    order, _, kept = it.option.partition(", ")
    # A source that must be kept is folded into scratch memory, even if its length is a power of two.
    if kept and it.reduces > 1 and it.reduces.bit_count() == 1:
        rows = m.add(rows[:, : it.reduces // 2], rows[:, it.reduces // 2 :])
    items = fold(m, m.transpose(rows))
    return halve_by_sixteens(m, items) if order == "wide columns" else halve(m, items)


_COMPOSED: dict[str, Callable[..., Any]] = {
    "cast": _cast,
    "dequantise": _dequantise,
    "compare": lambda m, it, a, b: m.compare(a, b, it.option),
    "rsqrt_by_mask": lambda m, it, x: m.rsqrt(x, algo=it.option or None, form="mask"),
    "log2": _logarithm,
    "log10": _logarithm,
    "add_relu": lambda m, it, a, b: m.relu(m.add(a, b)),
    "sub_relu": lambda m, it, a, b: m.relu(m.sub(a, b)),
    "leaky_relu": lambda m, it, x, slope: m.select(m.compare(x, 0.0, "gt"), x, m.mul(x, slope)),
    "sign": _sign,
    "sigmoid_in_its_type": lambda m, it, x: m.div(1.0, m.add(m.exp(m.mul(x, -1.0)), 1.0)),
    "exp_sub": _exp_sub,
    "iterated_fmod": lambda m, it, x, y: iterated_remainder(m, x, y, int(it.option)),
    "refined_rsqrt": lambda m, it, x: reciprocal_root(m, x),
    "atomic_add": _atomic_add,
    "clear_sign": lambda m, it, x: m.copysign(x, 1.0),
    "sign_bit": lambda m, it, x: m.copysign(0.0, x),
    "flip_sign": lambda m, it, x: m.select(_is_negative(m, x), m.copysign(x, 1.0), m.copysign(x, -1.0)),
    "or_sign": lambda m, it, x, sign: m.select(_is_negative(m, sign), m.copysign(x, -1.0), x),
    "sum": _sum,
    "greatest": lambda m, it, rows: m.reduce_max(rows),
    "least": lambda m, it, rows: m.reduce_min(rows),
}


def _saturated(m: Machine, it: Instruction, result: Value) -> Any:
    if it.name not in _ONE_ROUNDING or it.option:
        raise Unsupported(f"the lab does not run {it.name} in fp16 once SetCtrlSpr has turned saturation on")
    clamped = m.max(m.min(result, FP16.largest), -FP16.largest)
    return m.select(m.compare(result, result, "eq"), clamped, 0.0)


def issue(m: Machine, it: Instruction, operands: Sequence[Value]) -> Any:
    """A reduction takes one row for each result."""
    if it.name in _PLAIN:
        result = getattr(m, it.name)(*operands)
    elif it.name in _WITH_MODE:
        result = getattr(m, it.name)(*operands, algo=it.option or None)
    elif it.name in _LIBRARY:
        result = FUNCTIONS[it.name](m, *operands, **({"variant": it.option} if it.option else {}))
    elif it.name in FORMULAS:
        result = run_formula(m, it.name, operands[0], is_950=it.option == "950")
    elif it.name in _COMPOSED:
        result = _COMPOSED[it.name](m, it, *operands)
    else:
        raise Unsupported(f"the lab does not run {it.name} on {it.operands[0]}")
    return _saturated(m, it, result) if it.saturate and it.name != "cast" else result
