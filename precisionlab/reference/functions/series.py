"""Coefficients and tables of the first tier, computed here so that none is copied by hand.

Series have their highest power first, and every number is the float64 nearest its true value.
"""

import math
from fractions import Fraction

import mpmath
import numpy as np
from mpmath.libmp import libelefun

_context = mpmath.MPContext()
_context.prec = 160

ATANH_TAIL = tuple(1 / n for n in range(23, 1, -2))
"""(atanh s - s) / s^3, in s^2. For |s| < 0.1716, what is left out is under 0.001 u of atanh s."""

SINE = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(10, -1, -1))
"""sin(t) / t, in t^2. For |t| < 1.571, what is left out is under 0.02 u."""

ARCTANGENT_TAIL = tuple((-1) ** n / (2 * n + 1) for n in range(7, 0, -1))
"""(atan r - r) / r^3, in r^2. For |r| <= 1/16, what is left out is under 0.001 u of atan r."""

ARCTANGENT_STEPS = 8
ARCTANGENTS = np.array([float(_context.atan(row / ARCTANGENT_STEPS)) for row in range(ARCTANGENT_STEPS + 1)])

LOG10_E = float(1 / _context.ln(10))
POWERS_OF_TEN = np.array([float(10**n) for n in range(23)])
"""All those that are a float64."""

ERF = tuple(
    float((-1) ** n * 2 / _context.sqrt(_context.pi) / (math.factorial(n) * (2 * n + 1)))
    for n in range(11, -1, -1)
)
"""erf(x) / x, in x^2. For |x| < 1/2, what is left out is under 0.06 u."""

TAIL_STEP = 1 / 8
TAIL_LIMIT = 16.0
TAIL_TERMS = 11


def _tail_series(a: mpmath.mpf) -> list[float]:
    """Taylor coefficients at a of g = e^(a^2/2) P(X > a), lowest first, from g' = a g - 1/sqrt(2 pi)."""
    terms = [_context.exp(a * a / 2) * _context.erfc(a / _context.sqrt(2)) / 2]
    terms.append(a * terms[0] - 1 / _context.sqrt(2 * _context.pi))
    for n in range(2, TAIL_TERMS):
        terms.append((a * terms[-1] + terms[-2]) / n)
    return [float(term) for term in terms]


NORMAL_TAIL = np.array(
    [_tail_series(_context.mpf(row * TAIL_STEP)) for row in range(int(TAIL_LIMIT / TAIL_STEP) + 1)]
)


def _half_turns() -> np.ndarray:
    """Row e is 2^(e - 52) / pi modulo 2, cut off after 159 bits and split into three floats of 53."""
    inverse_pi = (1 << 2600) // int(libelefun.pi_fixed(1300))
    windows = [inverse_pi >> (1300 - 158 - (exponent - 52)) for exponent in range(1024)]
    return np.array([[math.ldexp((bits >> at) % 2**53, at - 158) for at in (106, 53, 0)] for bits in windows])


HALF_TURNS = _half_turns()


def _in_two_parts(value: mpmath.mpf) -> tuple[float, float]:
    return float(value), float(value - float(value))


GELU_CUBIC = Fraction("0.044715")
GELU_LINEAR_TERM = _in_two_parts(_context.sqrt(8 / _context.pi))
GELU_CUBIC_TERM = _in_two_parts(
    _context.sqrt(8 / _context.pi) * GELU_CUBIC.numerator / GELU_CUBIC.denominator
)
