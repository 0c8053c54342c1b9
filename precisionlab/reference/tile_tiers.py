"""The rough tier and the interval tier, as arithmetic on tiles."""

from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.tiles import Script, Tile, call
from precisionlab.program.program import Instr
from precisionlab.program.rows import Leaf, Parts
from precisionlab.reference import fast_tier, rough
from precisionlab.reference.intervals import HUGE, TINY
from precisionlab.reference.loops import filled, in_float64, is_float32_data

OPS = {*fast_tier.ROUTINES, "sum"}


class Intervals(NamedTuple):
    """`dtypes` has those of the leaves that are data. Any other leaf is read as its two ends."""

    dtypes: dict[int, Any]

    def load(self, script: Script, leaf: Leaf) -> Parts:
        if leaf.number in self.dtypes:
            return fast_tier.load(Tile.input(script, leaf.width, self.dtypes[leaf.number]))
        return Tile.input(script, leaf.width, np.float64), Tile.input(script, leaf.width, np.float64)

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        lo, hi = fast_tier.load_number(instr.attrs["value"], size)
        return (
            (Tile.constant(script, lo),) * 2
            if lo is hi
            else (Tile.constant(script, lo), Tile.constant(script, hi))
        )

    def compute(self, instr: Instr, operands: list[Any], length: int) -> Parts:
        if instr.kind == "reduce":
            return fast_tier.sum_rows(operands[0], operands[0][0].size // length)
        return fast_tier.apply(instr.op, instr.attrs, operands)


class Midpoints:
    """The rough tier. Where a sum with 1 would cancel, it takes the function that has no such sum."""

    def __init__(self, intervals: Intervals) -> None:
        self._intervals = intervals
        self._origins: dict[int, tuple[str, list[Any], Parts]] = {}
        """By the identity of a midpoint: its operation, the operands, and itself, to keep that identity."""

    def load(self, script: Script, leaf: Leaf) -> Parts:
        return self._from_bounds(self._intervals.load(script, leaf))

    def _from_bounds(self, bounds: Any) -> Parts:
        if not is_float32_data(bounds):
            return filled(rough.from_intervals, *bounds)
        middle = in_float64(bounds)[0]
        return self._noted("data", [bounds], (middle, np.zeros_like(middle)))

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        number = instr.attrs["value"]
        if not TINY < abs(number) < HUGE:
            return self._from_bounds(self._intervals.number(script, instr, size))
        error = abs(Fraction(number) - Fraction(float(number)))
        parts = float(number), float(error) * rough.SLACK + (TINY if error else 0.0)
        return tuple(Tile.constant(script, np.full(size, part)) for part in parts)

    def _noted(self, op: str, operands: list[Any], value: Parts) -> Parts:
        self._origins[id(value[0])] = op, operands, value
        return value

    def _origin(self, value: Parts) -> tuple[str, list[Any]]:
        return self._origins.get(id(value[0]), ("", [], ()))[:2]

    def compute(self, instr: Instr, operands: list[Parts], length: int) -> Parts:
        if instr.kind == "reduce":
            return _sums(operands[0], length)
        value = self._rewritten(instr.op, operands) or self._apply(instr.op, *operands, **instr.attrs)
        return self._noted(instr.op, operands, value)

    def _apply(self, op: str, *operands: Parts, **attrs: Any) -> Parts:
        if op in ("neg", "abs"):
            middle, radius = operands[0]
            return (-middle if op == "neg" else abs(middle)), radius
        if op in rough.LOOPS or op == "gate":  # which is a product of finite values
            return filled(
                rough.LOOPS.get(op, rough.LOOPS["mul"]), *(part for own in operands for part in own)
            )
        return self._from_bounds(fast_tier.apply(op, attrs, list(map(self._bounds, operands))))

    def _bounds(self, value: Parts) -> Any:
        op, given = self._origin(value)
        return given[0] if op == "data" else filled(rough.to_intervals, *value)

    def _rewritten(self, op: str, operands: list[Parts]) -> Parts | None:
        if op == "pow" and (power := _number_in(operands[1])) in (2, 3, 4):
            square = self._apply("mul", operands[0], operands[0])
            return square if power == 2 else self._apply("mul", square, square if power == 4 else operands[0])
        if op == "ln" and (found := _one_and_term(*self._origin(operands[0]))) and found[0] == 1:
            return self._apply("log1p", self._signed(*found[1:]))
        if not (found := _one_and_term(op, operands)):
            return None
        # The sum is one * (1 + sign * function(x)).
        one, sign, (function, given) = found[0], found[0] * found[1], self._origin(found[2])
        if (function, sign) == ("exp", -1):
            return self._signed(-one, self._apply("expm1", given[0]))
        if (function, sign) == ("sigmoid", -1):
            return self._signed(one, self._apply("sigmoid", self._signed(-1, given[0])))
        if function == "erf":
            return self._signed(one, self._apply("erfc", self._signed(-sign, given[0])))
        if function == "tanh":
            half = self._apply("sigmoid", self._signed(sign, self._apply("add", given[0], given[0])))
            return self._signed(one, self._apply("add", half, half))
        return None

    def _signed(self, sign: float, value: Parts) -> Parts:
        return value if sign > 0 else self._apply("neg", value)


def _number_in(value: Parts) -> float | None:
    """The exact number that a constant tile holds."""
    middle, radius = (part.values for part in value)
    if middle is None or radius is None or radius.any() or (middle != middle[0]).any():
        return None
    return float(middle[0])


def _one_and_term(op: str, operands: list[Parts]) -> tuple[float, float, Parts] | None:
    """For a sum of 1 or -1 and a term: that number, the term's sign, and the term."""
    signs = {"add": (1.0, 1.0), "sub": (1.0, -1.0)}.get(op)
    for place in (0, 1) if signs else ():
        if signs and (number := _number_in(operands[place])) and abs(number) == 1:
            return number * signs[place], signs[1 - place], operands[1 - place]
    return None


def _sums(terms: Parts, length: int) -> Parts:
    sizes = [rough.lanes_for(length)] * 3 + [terms[0].size // length] * 2
    written = [np.empty_like(terms[0], shape=size) for size in sizes]
    call(rough.sum_rows, *terms, *written, writes=len(written))
    return tuple(written[-2:])
