"""Correctly rounded values: of any exact output, and quickly of the chips' primitive functions."""

import math
from typing import Any

import numpy as np

from precisionlab.core.compiler import bits32, bits64, float32_of, inline, jit
from precisionlab.core.errors import LabError
from precisionlab.core.tiles import Tile, call
from precisionlab.formats.bits import encode
from precisionlab.formats.format import FP32, INT32, INT64, Array, Format, Grid
from precisionlab.formats.integers import from_whole
from precisionlab.formats.narrowing import u32
from precisionlab.formats.rounding import RINT, exponent_of, power_of_two, round_nearest, round_value
from precisionlab.reference import elementary, intervals
from precisionlab.reference.bounded import int64_parts, within_range
from precisionlab.reference.enclosure import Enclosure
from precisionlab.reference.intervals import Interval, is_negative, magnitude, odd_ends, straddles_zero
from precisionlab.reference.real_form import Reals

_DOUBT = np.uint32(0xFFFFFFFF)
_NAN = np.uint32(0x7FFFFFFF)
_WORTH_COMPILING = 1 << 14
"""Fewer elements take the loop for every mode, which a printed sweep needs anyway for the other models."""
_TIE = 1 << 28
"""The low 29 bits of a float64 that lies halfway between two normal fp32 numbers."""
_LARGEST_ORDINARY_EXPONENT = int(np.float32(87).view(np.uint32))


@inline
def round_interval(a: Interval, grid: Grid, taper: bool | None, mode: int | None) -> tuple[float, bool]:
    """The value that the whole interval rounds to, and whether it fails to agree on one.

    No `mode` is to nearest. With one, a magnitude past the format's last binade overflows in every
    direction, as in the chips' primitives.
    """
    small, large = odd_ends(magnitude(a))
    sign = -1.0 if is_negative(a) else 1.0
    if mode is None:
        first, last = round_nearest(sign * small, grid, taper), round_nearest(sign * large, grid, taper)
    else:
        limit = power_of_two(exponent_of(grid.largest) + 1)
        first = round_value(sign * (math.inf if small >= limit else small), grid, taper, mode)
        last = round_value(sign * (math.inf if large >= limit else large), grid, taper, mode)
    agree = (first == last) | ((first != first) & (last != last))
    return first, (not agree) | straddles_zero(a)


@jit
def _round_all(lo: Array, hi: Array, grid: Grid, taper: bool | None, mode: int | None) -> tuple[Array, Array]:
    values, doubts = np.empty(lo.size), np.empty(lo.size, np.bool_)
    for i in range(lo.size):
        values[i], doubts[i] = round_interval((lo[i], hi[i]), grid, taper, mode)
    return values, doubts


def round_enclosure(enclosure: Enclosure, format: Format, mode: int | None = None) -> tuple[Array, Array]:
    """The rounded values as float64 (for int64, as that), and a mask of those that stayed undecided.

    An undecided float is +0 where only the sign of a zero is in doubt, and otherwise NaN.
    """
    if format is INT64:
        base, rest, unknown = int64_parts(enclosure, np.arange(enclosure.lo.size))
        values, doubts = round_enclosure(rest, INT32, mode)
        return base + from_whole(values, INT64), doubts | unknown
    enclosure, settings = within_range(enclosure, format), (format.grid, format.taper, mode)
    values, doubts = _round_all(enclosure.lo, enclosure.hi, *settings)
    hard = np.flatnonzero(doubts)
    enclosure.tighten(hard, lambda _indices, lo, hi: _round_all(lo, hi, *settings)[1])
    values[hard], doubts[hard] = _round_all(enclosure.lo[hard], enclosure.hi[hard], *settings)
    left = hard[doubts[hard]]
    largest = np.maximum(-enclosure.lo[left], enclosure.hi[left])
    values[left] = np.where(_round_all(largest, largest, *settings)[0] == 0, 0.0, np.nan)
    if format.is_integer:  # its zero has no sign
        doubts[left] = values[left] != 0
    return values, doubts


def correctly_rounded_array(enclosure: Enclosure, format: Format, first_index: int = 0) -> Array:
    values, doubts = round_enclosure(enclosure, format)
    if doubts.any():
        raise LabError(
            f"the reference is undecided at index {first_index + doubts.argmax()}: "
            "the exact value is, or is extremely near, zero or a tie. sweep and measure count such elements"
        )
    return encode(values, format)


@inline
def _flushed(value: Any, below: np.float32) -> Any:
    return float32_of(bits32(value) & 0x80000000) if abs(value) < below else value


def _primitive_loop(on_point: Any) -> Any:
    def loop(
        x: Array, grid: Grid, taper: bool | None, mode: int | None, flush: np.float32, out: Array
    ) -> bool:
        """Magnitudes under `flush` become zero, going in and coming out. Doubts are written as _DOUBT."""
        any_doubt = False
        for i in range(x.size):
            rounded, doubt = round_interval(on_point(np.float64(_flushed(x[i], flush))), grid, taper, mode)
            value = np.float32(rounded)
            out[i] = float32_of(
                _DOUBT if doubt else (_NAN if value != value else bits32(_flushed(value, flush)))
            )
            any_doubt |= doubt
        return any_doubt

    return jit(loop)


def _nearest_loop(estimate: Any) -> Any:
    """`estimate` gives a value and a relative margin."""

    def loop(x: Array, flush: np.float32, out: Array) -> bool:
        """The same for fp32 to nearest, which the host's conversion does. It marks no doubts."""
        any_doubt, below = np.uint32(0), np.float64(flush)
        for i in range(x.size):
            value, margin = estimate(np.float64(x[i]), below)
            out[i], other = np.float32(value * (1 - margin)), np.float32(value * (1 + margin))
            any_doubt = np.uint32(any_doubt | np.uint32(bits32(out[i]) ^ bits32(other)))
        # A loop of its own keeps to 32-bit lanes.
        for i in range(x.size):
            out[i] = float32_of(_NAN if out[i] != out[i] else bits32(_flushed(out[i], flush)))
        return bool(any_doubt)

    return jit(loop)


@inline
def _exp_anywhere(x: float, _flush: float) -> tuple[float, float]:
    """Past 200 either way, fp32 has overflowed or vanished. NaN passes through."""
    return elementary.exp_estimate(200.0 if x > 200 else -200.0 if x < -200 else x), 2.0**-50


@inline
def _ln_anywhere(x: float, flush: float) -> tuple[float, float]:
    value = elementary.ln_estimate(x) if x < math.inf else x
    return (-math.inf if (x == 0) | (abs(x) < flush) else math.nan if x < 0 else value), 2.0**-50


@inline
def _rsqrt_point(x: float) -> Interval:
    return intervals.div((1.0, 1.0), intervals.sqrt_point(x))


_PRIMITIVES = {
    "exp": _primitive_loop(elementary.exp_point),
    "ln": _primitive_loop(elementary.ln_point),
    "rsqrt": _primitive_loop(_rsqrt_point),
}
_NEAREST_FP32 = {"exp": _nearest_loop(_exp_anywhere), "ln": _nearest_loop(_ln_anywhere)}
"""From estimates that are good to 7 units of 2^-53."""


@inline
def _exp_is_ordinary(code: Any) -> bool:
    return bool(u32(code << 1) < u32(_LARGEST_ORDINARY_EXPONENT << 1))


@inline
def _ln_is_ordinary(code: Any) -> bool:
    return bool(u32(code - 0x00800000) < u32(0x7F000000))


@inline
def _coarse_exp(x: float) -> tuple[float, int]:
    return elementary.coarse_exp(x), 1 << 12


@inline
def _coarse_ln(x: float) -> tuple[float, int]:
    return elementary.coarse_ln(x), 1 << 9


def _tile_loop(is_ordinary: Any, coarse: Any, anywhere: Any) -> Any:
    """An ordinary operand has a normal result. `coarse` gives a value, and a margin in float64 steps."""

    def loop(x: Array, flush: np.float32, out: Array) -> bool:
        """As `anywhere`, which runs only on a tile with an unusual operand, or a result near a tie."""
        ordinary, doubts = u32(1), 0
        for i in range(x.size):
            ordinary = u32(ordinary & u32(is_ordinary(bits32(x[i]))))
        for i in range(x.size if ordinary else 0):
            value, margin = coarse(np.float64(x[i]))
            out[i] = value
            doubts |= (bits64(value) + (margin - _TIE) & 2 * (_TIE - margin)) - 1
        return bool((doubts < 0 or not ordinary) and anywhere(x, flush, out))

    return jit(loop)


_NEAREST_ON_TILES = {
    "exp": _tile_loop(_exp_is_ordinary, _coarse_exp, _NEAREST_FP32["exp"]),
    "ln": _tile_loop(_ln_is_ordinary, _coarse_ln, _NEAREST_FP32["ln"]),
}


def round_function(name: str, x: Array, format: Format, mode: int, flush: bool = False) -> Array:
    """exp, ln or rsqrt of flat float32 values, rounded to `format` in `mode`, as float32.

    `flush` turns subnormal operands, and results that are subnormal once rounded, into zeros.
    """
    direction = None if mode == RINT else mode
    threshold = format.smallest_normal if flush else 0.0
    out = np.empty_like(x)
    nearest = (
        _NEAREST_ON_TILES if isinstance(x, Tile) else _NEAREST_FP32 if x.size >= _WORTH_COMPILING else {}
    )
    quick = nearest.get(name) if format is FP32 and mode == RINT else None
    if quick and not call(quick, x, np.float32(threshold), out):
        return out
    if call(_PRIMITIVES[name], x, format.grid, format.taper, direction, np.float32(threshold), out):
        hard = np.flatnonzero(out.view(np.uint32) == _DOUBT)
        r = Reals()
        exact = r.div(1, r.sqrt(r.number(x[hard]))) if name == "rsqrt" else r.apply(name, r.number(x[hard]))
        # These functions are irrational wherever the first tier is in doubt, so none stays undecided.
        values, _ = round_enclosure(Enclosure.of_value(exact), format, direction)
        out[hard] = np.where(abs(values) < threshold, np.copysign(0.0, values), values)
    return out
