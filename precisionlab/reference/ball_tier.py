"""The second tier: real operations on arrays of double-double balls, one row an element.

A row is a ball of `scaled.py`, followed by its residues (`fingerprints.py`).
"""

from fractions import Fraction
from typing import Any

import numpy as np

from precisionlab.core.compiler import inline, jit
from precisionlab.formats.format import Array
from precisionlab.formats.integers import split
from precisionlab.program.program import Instr
from precisionlab.program.value import Number
from precisionlab.reference import fast_tier, fingerprints, on_bits, scaled
from precisionlab.reference.fingerprints import WIDTH, settled
from precisionlab.reference.intervals import HUGE, INF, NAN, TINY
from precisionlab.reference.loops import Bounds, blank, in_float64
from precisionlab.reference.scaled import Scaled


@inline
def _read(rows: Array, i: int) -> Scaled:
    return rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4]


@inline
def _write(rows: Array, i: int, value: Scaled) -> None:
    rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4] = value


def _binary_loop(operation: Any) -> Any:
    def loop(a: Array, b: Array) -> Array:
        out = np.empty_like(a)
        for i in range(len(a)):
            _write(out, i, operation(_read(a, i), _read(b, i)))
        return out

    return jit(loop)


def _unary_loop(operation: Any) -> Any:
    def loop(a: Array, tags: Array) -> Array:
        out = np.empty_like(a)
        for i in range(len(a)):
            _write(out, i, operation(_read(a, i), tags[i]))
        return out

    return jit(loop)


@jit
def _sum_rows(terms: Array, rows: int) -> Array:
    out, width = np.zeros((rows, WIDTH)), len(terms) // rows
    for row in range(rows if width else 0):
        total = _read(terms, row * width)
        for i in range(row * width + 1, (row + 1) * width):
            total = scaled.add(total, _read(terms, i))
        _write(out, row, total)
    return out


@jit
def _to_bounds(rows: Array, lo: Array, hi: Array) -> None:
    for i in range(len(rows)):
        lo[i], hi[i] = scaled.bounds(_read(rows, i))


@jit
def _from_bounds(lo: Array, hi: Array) -> Array:
    out = np.full((lo.size, WIDTH), NAN)
    for i in range(lo.size):
        _write(out, i, scaled.from_bounds(lo[i], hi[i]))
    return out


_PRODUCTS = {
    "mul": (_binary_loop(scaled.mul), fingerprints.multiply),
    "div": (_binary_loop(scaled.div), fingerprints.divide),
}
_UNARY = {op: _unary_loop(getattr(scaled, op)) for op in ("sqrt", "exp", "ln")}


class BallTier:
    batch = 1 << 15
    """Values held at a time by one instruction."""

    def load(self, data: Array) -> Array:
        if data.dtype == np.int64:
            rows = _row(0.0, 0.0, 0.0).repeat(data.size, axis=0)
            rows[:, 0], rows[:, 1] = split(data.reshape(-1))
            return settled(rows)
        return settled(_from_bounds(*in_float64(fast_tier.load(data))))

    def number(self, number: Number) -> Array:
        if isinstance(number, float) or not (TINY < number < HUGE or -HUGE < number < -TINY):
            return settled(_from_bounds(*in_float64(fast_tier.load_number(number, 1))))
        hi = float(number)
        lo = float(number - Fraction(hi))
        exact = Fraction(hi) + Fraction(lo) == number
        return settled(_row(hi, lo, 0.0 if exact else abs(hi) * 2.0**-105))

    def sum(self, terms: Array, rows: int) -> Array:
        sums = _sum_rows(terms, rows)
        fingerprints.add_up(terms, sums)
        return settled(sums)

    def bounds(self, values: Array) -> Bounds:
        out = blank(len(values))
        _to_bounds(values, *out)
        return out

    def apply(self, instr: Instr, operands: list[Array], labels: Array) -> Array:
        if instr.op in ("add", "sub"):
            return self._add(operands[0], operands[1] if instr.op == "add" else _negated(operands[1]))
        if instr.op in _PRODUCTS:
            on_balls, on_residues = _PRODUCTS[instr.op]
            rows = on_balls(*operands)
            on_residues(operands[0], operands[1], rows)
            return settled(rows)
        if instr.op in _UNARY:
            # Each element has a tag of its own: two huge exponentials may differ though their scales agree.
            return self._opaque(instr, operands, _UNARY[instr.op](operands[0], labels.astype(np.float64)))
        if instr.op == "on_bits":
            pairs = [(x[:, 0], np.where(x[:, 2:4].any(axis=1), NAN, x[:, 1])) for x in operands]
            result, known = on_bits.evaluate(pairs, **instr.attrs)
            return _where(known, self.load(result), _row(0.0, 0.0, INF))
        if instr.op == "neg":
            return _negated(operands[0])
        if instr.op == "select":
            mask, yes, no = operands
            return _where(mask[:, 2] == 0, _where(mask[:, 0] != 0, yes, no), _row(0.0, 0.0, INF))
        # The first tier can do the rest on these tighter operands. Choices then keep all their digits.
        ends = [self.bounds(operand) for operand in operands]
        rows = _from_bounds(*fast_tier.apply(instr.op, instr.attrs, ends))
        if instr.op in ("tanh", "sigmoid"):
            rows = self._refine_by_exp(instr, rows, operands[0], labels)
        coarse = self._opaque(instr, operands, rows)
        if instr.op in ("abs", "copysign"):
            return self._refine_sign(instr.op, coarse, operands, ends)
        if instr.op in ("max", "min", "lt", "le", "eq"):
            return self._refine_order(instr.op, coarse, operands)
        return coarse

    def _add(self, a: Array, b: Array) -> Array:
        return self.sum(np.stack([a, b], axis=1).reshape(-1, WIDTH), len(a))

    def _opaque(self, instr: Instr, operands: list[Array], rows: Array) -> Array:
        rounds = fingerprints.shuffle_of(instr.op, *instr.attrs.values())
        fingerprints.new_unknowns(rounds, np.stack(operands), instr.op == "sqrt", rows)
        return settled(rows)

    def _refine_by_exp(self, instr: Instr, coarse: Array, x: Array, labels: Array) -> Array:
        """As a quotient of exponentials, where that is tighter. Near its root, a GELU's slope needs it."""
        one = self.number(1.0).repeat(len(x), axis=0)
        is_tanh = instr.op == "tanh"
        grown = self.apply(instr._replace(op="exp"), [self._add(x, x) if is_tanh else x], labels)
        above = self._add(grown, _negated(one)) if is_tanh else grown
        fine = self.apply(instr._replace(op="div"), [above, self._add(grown, one)], labels)
        unscaled = (fine[:, 3] == 0) & (coarse[:, 3] == 0)
        return _where(unscaled & (fine[:, 2] < coarse[:, 2]), fine, coarse)

    def _refine_sign(self, op: str, coarse: Array, operands: list[Array], ends: list[Bounds]) -> Array:
        (lo, hi), (sign_lo, sign_hi) = ends[0], ends[-1]
        size = _where(hi < 0, _negated(operands[0]), operands[0])
        signed = size if op == "abs" else _where(sign_hi < 0, _negated(size), size)
        return _where(((lo > 0) | (hi < 0)) & ((sign_lo > 0) | (sign_hi < 0)), signed, coarse)

    def _refine_order(self, op: str, coarse: Array, operands: list[Array]) -> Array:
        difference = self.bounds(self._add(operands[0], _negated(operands[1])))
        if op in ("max", "min"):
            larger, smaller = operands if op == "max" else operands[::-1]
            # Equal operands may be either, unless they are zeros, which have signs.
            equal = (difference[0] == 0) & (difference[1] == 0) & (larger[:, 0] != 0)
            return _where((difference[0] > 0) | equal, larger, _where(difference[1] < 0, smaller, coarse))
        closer = fast_tier.apply(op, {}, [difference, fast_tier.load_number(0, len(coarse))])
        return _where(coarse[:, 2] == 0, coarse, settled(_from_bounds(*closer)))


def _row(hi: float, lo: float, radius: float) -> Array:
    return np.array([(hi, lo, radius, 0.0, 0.0, NAN, NAN, NAN, NAN)])


def _negated(values: Array) -> Array:
    return np.asarray(values * (-1.0, -1.0, 1.0, 1.0, 1.0, -1.0, -1.0, 1.0, 1.0))


def _where(condition: Array, yes: Array, no: Array) -> Array:
    return np.where(condition[:, None], yes, no)
