"""The rough tier as arithmetic on tiles. What is known before any tile is run spares it work.

- Products and like-signed sums of data and constants have a relative error that is known in advance.
- Where a sum with 1 would cancel, it takes the function that has no such sum, tanh among them.
- Constant factors are multiplied together, and an activation's gate takes its factor into its own loop.
- An activation that saturates stays under a value that is exact, which tells the side of that value.
"""

import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.tiles import Script, Tile, call, looped
from precisionlab.program.program import Instr
from precisionlab.program.rows import Leaf, Parts
from precisionlab.reference import fast_tier, rough
from precisionlab.reference.interval_tiles import Intervals
from precisionlab.reference.intervals import HUGE, TINY
from precisionlab.reference.loops import Bounds, filled, in_float64, is_float32_data

_WIDEST_RANGE = 800
_LARGEST_FACTOR = 2.0**200
_GATES = ("over_one_plus_exp", "times_tanh_of_log1p")
_UNDER_ONE = ("tanh", "sigmoid", "erf", "normal_cdf", "tanh_cdf")


class _Scaled(NamedTuple):
    """Of a value whose radius is a fixed share of its midpoint."""

    share: float
    bits: int
    """An exact value is a power of two times a whole number up to 2^bits."""
    binades: int
    """It is within 2^-binades and 2^binades, unless it is zero or not finite."""
    negated: bool = False
    signs: frozenset[int] = frozenset()
    """Its sign is the product of those of these data, by identity."""


class _Known(NamedTuple):
    op: str = ""
    operands: tuple[Any, ...] = ()
    number: float | None = None
    """If it is exactly this constant."""
    scaled: _Scaled | None = None
    ceiling: Parts | None = None
    """A value of strictly greater magnitude, unless both are zero or this one's radius is."""
    tanh_of: Parts | None = None
    """If it is the tanh of this value, but for its sign."""
    log1p_of: Parts | None = None
    gate: tuple[str, Parts] | None = None
    """One of `_GATES`, and the second operand with which that loop multiplies its first by this value."""
    multiple: tuple[Fraction, Parts | None] | None = None
    """If it is a constant times another value, or a constant alone. That constant is not zero."""


class Midpoints:
    def __init__(self, intervals: Intervals) -> None:
        self._intervals = intervals
        self._known: dict[int, tuple[_Known, Parts]] = {}
        """By the identity of the midpoint, which is kept so that no other can take it."""

    def _of(self, value: Parts) -> _Known:
        return self._known.get(id(value[0]), (_Known(),))[0]

    def _with(self, value: Parts, **facts: Any) -> Parts:
        self._known[id(value[0])] = self._of(value)._replace(**facts), value
        return value

    def load(self, script: Script, leaf: Leaf) -> Parts:
        return self.from_bounds(self._intervals.load(script, leaf))

    def from_bounds(self, bounds: Any) -> Parts:
        if not is_float32_data(bounds):
            return filled(rough.from_intervals, *bounds)
        middle = in_float64(bounds)[0]
        value = self._scaled(middle, _Scaled(0.0, 24, 149, signs=frozenset([id(middle)])))
        return self._with(value, op="data", operands=(bounds,))

    def _scaled(self, middle: Any, scaled: _Scaled) -> Parts:
        """The loop that makes the radius is dropped if nothing reads it."""
        radius = looped(rough.share_of, middle, scaled.share) if scaled.share else np.zeros_like(middle)
        return self._with((middle, radius), scaled=scaled)

    def number(self, script: Script, instr: Instr, size: int) -> Parts:
        number = instr.attrs["value"]
        if TINY < abs(number) < HUGE:
            return self._constant(Tile.constant(script, np.empty(size)), number)
        return self.from_bounds(self._intervals.number(script, instr, size))

    def _constant(self, like: Any, number: Any) -> Parts:
        near = Fraction(float(number))
        share = float(abs(Fraction(number) / near - 1)) * rough.SLACK + (0.0 if near == number else 2.0**-100)
        odd = abs(near.numerator) // (near.numerator & -near.numerator)
        scaled = _Scaled(share, (odd - 1).bit_length(), abs(math.frexp(near)[1]) + 1, near < 0)
        value = self._scaled(np.full_like(like, float(near)), scaled)
        return self._with(value, number=None if share else float(near), multiple=(Fraction(number), None))

    def compute(self, instr: Instr, operands: list[Parts], length: int) -> Parts:
        if instr.kind == "reduce":
            return _sums(operands[0], length)
        value = self._rewritten(instr.op, operands) or self._apply(instr.op, *operands, **instr.attrs)
        return value if self._of(value).op else self._with(value, op=instr.op, operands=tuple(operands))

    def conclusion(self, value: Parts) -> Bounds:
        ceiling = self._of(value).ceiling
        scaled = self._of(ceiling).scaled if ceiling else None
        limit = ceiling[0] if ceiling and scaled and not scaled.share else np.full_like(value[0], math.inf)
        return filled(rough.conclusions, *value, limit)

    def _apply(self, op: str, *operands: Parts, **attrs: Any) -> Parts:
        op = "mul" if op == "gate" else op  # they differ only at an infinity
        value, known = self._enclosed(op, operands, attrs), list(map(self._of, operands))
        if op == "tanh" and (grown := known[0].log1p_of) and self._of(grown).op == "exp":
            value = self._apply("times_tanh_of_log1p", self._constant(value[0], 1), grown)
        if op == "sigmoid":
            self._with(value, gate=("over_one_plus_exp", self._times(-1, operands[0])))
        if op in _GATES and known[0].number == 1:
            self._with(value, gate=(op, operands[1]))
        if op in _UNDER_ONE:
            tanh_of = operands[0] if op == "tanh" else None
            return self._with(value, ceiling=self._constant(value[0], 1), tanh_of=tanh_of)
        if op == "log1p":
            return self._with(value, log1p_of=operands[0])
        if op in ("neg", "abs"):
            return self._with(value, ceiling=known[0].ceiling, tanh_of=known[0].tanh_of)
        if op in _GATES:
            return self._with(value, ceiling=known[0].ceiling or operands[0])
        if op == "mul" and any(own.ceiling for own in known):
            limits = [own.ceiling or operand for own, operand in zip(known, operands, strict=True)]
            others = [limit for limit in limits if self._of(limit).number != 1] or limits[:1]
            return self._with(value, ceiling=self._enclosed("mul", others, {}) if others[1:] else others[0])
        return value

    def _enclosed(self, op: str, operands: Any, attrs: dict[str, Any]) -> Parts:
        facts = [self._of(operand).scaled for operand in operands]
        (a, radius), b = operands[0], operands[-1][0]
        if op in ("neg", "abs"):
            if facts[0] is None:
                return (-a if op == "neg" else abs(a)), radius
            if op == "neg":
                return self._scaled(-a, facts[0]._replace(negated=not facts[0].negated))
            return self._scaled(abs(a), facts[0]._replace(negated=False, signs=frozenset()))
        if (
            op in ("mul", "add", "sub")
            and facts[0]
            and facts[1]
            and (found := _combined(op, facts[0], facts[1]))
        ):
            return self._scaled(a * b if op == "mul" else a + b if op == "add" else a - b, found)
        if op in rough.LOOPS:
            return filled(rough.LOOPS[op], *(part for operand in operands for part in operand))
        return self.from_bounds(fast_tier.apply(op, attrs, list(map(self._bounds, operands))))

    def _bounds(self, value: Parts) -> Any:
        known = self._of(value)
        return known.operands[0] if known.op == "data" else filled(rough.to_intervals, *value)

    def _rewritten(self, op: str, operands: list[Parts]) -> Parts | None:
        if op == "pow" and (power := self._of(operands[1]).number) in (2, 3, 4):
            square = self._apply("mul", operands[0], operands[0])
            return square if power == 2 else self._apply("mul", square, square if power == 4 else operands[0])
        if op == "ln" and (found := self._one_and_term(*self._of(operands[0])[:2])) and found[0] == 1:
            return self._apply("log1p", self._times(*found[1:]))
        if op == "neg":
            return self._times(-1, operands[0])
        if op in ("mul", "gate"):
            return self._product(*operands)
        if op == "div":
            return self._tanh_in(*operands) or self._quotient(*operands)
        if not (found := self._one_and_term(op, operands)):
            return None
        one, sign, term = found
        return self._sum_with_one(one, one * sign, *self._of(term)[:2])

    def _sum_with_one(self, one: float, sign: float, function: str, given: Any) -> Parts | None:
        """one * (1 + sign * function(*given)), where `one` and `sign` are 1 or -1."""
        if function == "erf":
            rest = self._apply("erfc", self._times(-sign, given[0]))
            # Only this function gives an exact zero, and a sum that cancels is +0.
            return rest if one > 0 else self._apply("sub", (np.zeros_like(rest[0]),) * 2, rest)
        if function == "tanh":
            return self._times(2 * one, self._apply("sigmoid", self._times(2 * sign, given[0])))
        if sign > 0:
            return None
        if function == "exp":
            return self._times(-one, self._apply("expm1", given[0]))
        if function == "sigmoid":
            return self._times(one, self._apply("sigmoid", self._times(-1, given[0])))
        if function == "div" and (below := self._exponent(given[1], 1)):
            dividend = below[0] * (self._of(given[0]).number or 0)
            if dividend == 1:
                return self._times(one, self._apply("sigmoid", below[1]))
            if dividend == 2:
                return self._times(one, self._apply("tanh", self._times(0.5, below[1])))
        if self._is_square(function, given) and (x := self._of(given[0]).tanh_of):
            decay = self._apply("exp", self._times(-2, self._apply("abs", x)))
            total = self._apply("add", decay, self._constant(decay[0], 1))
            return self._times(4 * one, self._apply("div", decay, self._apply("mul", total, total)))
        return None

    def _is_square(self, op: str, operands: Any) -> bool:
        if op == "pow":
            return self._of(operands[1]).number == 2
        return op == "mul" and operands[0][0] is operands[1][0]

    def _exponent(self, value: Parts, sign: int) -> tuple[float, Parts] | None:
        """For one * (1 + sign * exp(x)), where `one` is 1 or -1: that and x."""
        found = self._one_and_term(*self._of(value)[:2])
        if found is None or found[0] * found[1] != sign or (term := self._of(found[2])).op != "exp":
            return None
        return found[0], term.operands[0]

    def _tanh_in(self, dividend: Parts, divisor: Parts) -> Parts | None:
        """(exp(x) - 1) / (exp(x) + 1), perhaps with one more factor above. Its halves' errors cancel."""
        known, below = self._of(dividend), self._exponent(divisor, 1)
        splits = [known.operands, known.operands[::-1]] if known.op == "mul" else [(dividend,)]
        for difference, *factors in splits:
            if below and (above := self._exponent(difference, -1)) and above[1][0] is below[1][0]:
                tanh = self._times(-above[0] * below[0], self._apply("tanh", self._times(0.5, below[1])))
                return self._apply("mul", tanh, *factors) if factors else tanh
        return None

    def _quotient(self, dividend: Parts, divisor: Parts) -> Parts | None:
        if (number := self._of(divisor).number) and abs(math.frexp(number)[0]) == 0.5:
            return self._times(1 / number, dividend)
        below = self._exponent(divisor, 1)
        return self._apply("over_one_plus_exp", dividend, below[1]) if below and below[0] == 1 else None

    def _product(self, a: Parts, b: Parts) -> Parts | None:
        for own, other in ((a, b), (b, a)):
            (factor, base), (other_factor, rest) = self._split(own), self._split(other)
            if base is None:
                return self._times(factor, other)
            # Where the other factor is dear too, the gate is likely needed again.
            if (gate := self._of(base).gate) and rest and self._of(other).scaled:
                value, bare = (self._apply(gate[0], x, gate[1]) for x in (self._times(factor, other), rest))
                return self._with(value, multiple=(factor * other_factor, bare))
        return None

    def _split(self, value: Parts) -> tuple[Fraction, Parts | None]:
        return self._of(value).multiple or (Fraction(1), value)

    def _times(self, number: float | Fraction, value: Parts) -> Parts:
        if number == 1:
            return value
        factor, base = self._split(value)
        factor *= Fraction(number)
        if base is None or not 1 / _LARGEST_FACTOR < abs(factor) < _LARGEST_FACTOR:
            factor, base = Fraction(number), value
        if factor == 1:
            return base
        constant = self._constant(base[0], factor)
        product = self._apply("neg", base) if factor == -1 else self._apply("mul", base, constant)
        return self._with(product, multiple=(factor, base))

    def _one_and_term(self, op: str, operands: Any) -> tuple[float, float, Parts] | None:
        """For a sum of 1 or -1 and a term: that number, the term's sign, and the term."""
        signs = (1.0, 1.0 if op == "add" else -1.0)
        for place in (0, 1) if op in ("add", "sub") else ():
            if (number := self._of(operands[place]).number) and abs(number) == 1:
                return number * signs[place], signs[1 - place], operands[1 - place]
        return None


def _combined(op: str, a: _Scaled, b: _Scaled) -> _Scaled | None:
    """None where the error depends on the values, or a sum may be exact, which is worth finding out."""
    if op == "mul":
        exact = not (a.bits and b.bits) or (a.bits + b.bits <= 53 and not (a.share or b.share))
        share = (a.share + b.share + (0.0 if exact else rough.U)) * rough.SLACK
        found = _Scaled(
            share, a.bits + b.bits, a.binades + b.binades, a.negated != b.negated, a.signs ^ b.signs
        )
    elif (a.share or b.share) and (a.signs, a.negated) == (b.signs, b.negated != (op == "sub")):
        share = (max(a.share, b.share) + rough.U) * rough.SLACK
        found = a._replace(share=share, bits=53, binades=max(a.binades, b.binades) + 1)
    else:
        return None
    return found if found.binades <= _WIDEST_RANGE and found.share < rough.SMALL else None


def _sums(terms: Parts, length: int) -> Parts:
    sizes = [rough.lanes_for(length)] * 3 + [terms[0].size // length] * 2
    written = [np.empty_like(terms[0], shape=size) for size in sizes]
    call(rough.sum_rows, *terms, *written, writes=len(written))
    return tuple(written[-2:])
