"""A slow, plain twin of the chips' arithmetic: one element at a time, on MPFR numbers.

Values are Python floats. Inside `rounded(...)` the arithmetic is exact, or far more precise than any
rounding boundary can be close.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import gmpy2
import numpy as np

from precisionlab.formats.bits import from_bits, to_bits, to_float64

WIDE = gmpy2.context(precision=700)
INF, NAN = math.inf, math.nan


def exponent(x):
    """floor(log2 |x|) of a float."""
    return math.frexp(x)[1] - 1


def to_multiple(value, step, mode):
    """A Fraction rounded to a multiple of `step`."""
    units, rest = divmod(abs(value) / step, 1)
    up = {
        "rint": rest > 0.5 or (rest == 0.5 and units % 2 == 1),
        "round": rest >= 0.5,
        "trunc": False,
        "away": rest > 0,
        "ceil": rest > 0 and value > 0,
        "floor": rest > 0 and value < 0,
        "odd": rest > 0 and units % 2 == 0,
    }[mode]
    return (units + up) * step * (-1 if value < 0 else 1)


def to_grid(value, fraction_bits, emin, mode):
    """A float, Fraction or MPFR number rounded to a grid that has no upper end."""
    if not isinstance(value, Fraction):
        if not gmpy2.is_regular(WIDE.plus(value)):
            return float(value)
        value = Fraction(*map(int, value.as_integer_ratio()))
    binade = value.numerator.bit_length() - value.denominator.bit_length()
    binade -= abs(value) < Fraction(2) ** binade
    result = to_multiple(value, Fraction(2) ** (max(binade, emin) - fraction_bits), mode)
    return math.copysign(float(result) if binade < 1000 else INF, -1 if value < 0 else 1)


def rounded(value, format, mode="rint"):
    result = to_grid(value, format.fraction_bits, format.emin, mode)
    if abs(result) > format.largest and abs(value) != INF:
        inward = mode in ("trunc", "odd", "floor" if result > 0 else "ceil")
        return math.copysign(format.largest if inward else INF, result)
    return result


@dataclass
class Twin:
    format: object
    models: dict
    flush: bool = True

    @property
    def normal(self):
        return self.format.smallest_normal

    @property
    def largest_subnormal(self):
        return self.normal * (1 - 2.0**-self.format.fraction_bits)

    def mul(self, a, b):
        return rounded(WIDE.mul(a, b), self.format)

    def add(self, a, b):
        return rounded(WIDE.add(a, b), self.format)

    def fma(self, a, b, c):
        return rounded(WIDE.fma(a, b, c), self.format)

    def flushed(self, x):
        return math.copysign(0, x) if self.flush and abs(x) < self.normal else x

    def primitive(self, name, function, *operands):
        exact, model = function(*map(self.flushed, operands)), self.models[name]
        if (model, name, self.format) == ("rate_matched", "div", "fp32"):
            exact = to_grid(exact, 26, -1000, "rint")
        mode = {"toward_zero": "trunc", "away": "away"}.get(model, "rint")
        result = to_grid(exact, self.format.fraction_bits, self.format.emin, mode)
        return math.copysign(INF, result) if abs(result) > self.format.largest else self.flushed(result)

    def div(self, a, b):
        return self.primitive("div", WIDE.div, a, b)

    def sqrt(self, x):
        return self.primitive("sqrt", WIDE.sqrt, x)

    def exp(self, x):
        return self.primitive("exp", WIDE.exp, math.copysign(200, x) if 200 < abs(x) < INF else x)

    def ln(self, x):
        return self.primitive("ln", WIDE.log, x)

    def reciprocal(self, x):
        return self.div(1.0, x)

    def compensated_division(self, a, b, scaled=True):
        raw = self.div(a, b)
        if not 0 < abs(raw) < INF:
            return raw
        scale = 2.0 ** max(0, -64 - exponent(a)) if scaled else 1
        codes = int(to_bits(np.array(raw, np.float32))) + np.arange(-1, 2)
        candidates = from_bits(codes, self.format).tolist()
        return min(candidates, key=lambda c: abs(self.fma(-c, scale * b, scale * a)))

    def wide_division(self, a, b, core=None):
        if math.isnan(a) or math.isnan(b):
            return NAN
        m, bias = self.format.fraction_bits, 1 - self.format.emin
        a_lift, b_lift = (m * (abs(x) < self.largest_subnormal) for x in (a, b))
        a, b = a * 2.0**a_lift, b * 2.0**b_lift
        if not (0 < abs(a) < INF and 0 < abs(b) < INF):
            return self.div(a, b)

        def split(x):
            if abs(x) < self.normal:
                return 0, math.copysign(1 + abs(x) / self.normal, x)
            return exponent(x) + bias, x / 2.0 ** exponent(x)

        (a_field, a_significand), (b_field, b_significand) = split(a), split(b)
        quotient, gap = (core or self.div)(a_significand, b_significand), a_field - b_field
        cutoff = -150 if self.format == "fp32" else -24
        if gap < cutoff:
            magnitude = 0.0
        elif gap == cutoff:
            magnitude = self.normal * 2.0**-m * (abs(a_significand) > abs(b_significand))
        elif gap <= bias + 1:
            magnitude = self.mul(abs(quotient), 2.0 ** (gap + b_lift - a_lift))
        else:
            magnitude = INF
        return math.copysign(magnitude, quotient)

    def wide_compensated_division(self, a, b):
        return self.wide_division(a, b, self.compensated_division)

    def wide_reciprocal(self, x):
        return self.wide_division(1.0, x)

    def scaled_sqrt(self, x):
        k = 24 if self.format == "fp32" else 12
        if x < self.largest_subnormal:
            return self.mul(self.sqrt(self.mul(x, 2.0**k)), 2.0 ** (-k / 2))
        return self.sqrt(x)

    def refined_sqrt(self, x):
        if not 0 < x < INF:
            return x if x >= 0 else NAN
        w = x * 2.0**24 if x < 1 else x
        g = self.div(1.0, self.sqrt(w))
        h = self.fma(g / 2, self.fma(-self.mul(g, w), g, 1.0), g)
        y = self.mul(h, w)
        u = self.fma(h / 2, self.fma(-y, y, w), y)
        return u * 2.0**-12 if x < 1 else u

    def plain_rsqrt(self, x):
        return self.sqrt(x) if x < 0 else self.div(1.0, self.sqrt(x))

    def composed_rsqrt(self, x):
        if self.format == "fp16":
            return self.wide_division(1.0, self.scaled_sqrt(x))
        return self.wide_compensated_division(1.0, self.refined_sqrt(x))

    def refined_rsqrt(self, x):
        if x in (0, INF):
            return math.copysign(INF, x) if x == 0 else 0.0
        w = self.mul(x, 2.0**24) if x < self.normal else x
        r = self.div(1.0, w)
        g = self.sqrt(r)
        y = self.mul(g, self.fma(self.mul(self.mul(-w, 0.5), g), g, 1.5))
        e = self.fma(w, self.fma(-y, y, r), self.fma(-w, r, 1.0))
        u = self.fma(self.mul(y, 0.5), e, y)
        return self.mul(u, 2.0**12) if x < self.normal else u

    def squared_exp(self, x):
        if (y := self.exp(x)) != 0:
            return y
        half = self.exp(self.div(x, 2.0))
        return self.mul(half, half)

    def scaled_ln(self, x):
        if x < self.largest_subnormal:
            shift = float(from_bits(0xC17F1402 if self.format == "fp32" else 0xC6EE, self.format))
            return self.add(self.ln(self.mul(x, 2.0**self.format.fraction_bits)), shift)
        return self.ln(x)

    def _estimate(self, value):
        return (
            math.copysign(INF, value)
            if abs(value) > self.format.largest
            else rounded(value, self.format, "trunc")
        )

    def reciprocal_estimate(self, x):
        if not 0 < abs(x) < INF:
            return float(WIDE.div(1, x))
        significand, power = math.frexp(abs(x))
        middle = (2 * math.floor(512 * significand) + 1) / 1024
        return self._estimate(math.copysign(round(256 / middle) / 256 * 2.0**-power, x))

    def rsqrt_estimate(self, x):
        if not 0 < x < INF:
            return float(WIDE.div(1, WIDE.sqrt(x)))
        significand, power = math.frexp(x)
        significand, power = (significand / 2, power + 1) if power % 2 else (significand, power)
        cells = 512 if significand < 0.5 else 256
        middle = (math.floor(cells * significand) + 0.5) / cells
        return self._estimate(round(256 / math.sqrt(middle)) / 256 * 2.0 ** (-power / 2))


def edge_codes(format):
    """Zero, the ends of the subnormal and normal ranges, 1, infinity and NaN, and their neighbours."""
    m = format.fraction_bits
    infinity = int(to_bits(np.array(INF, format.dtype)))
    one = (1 - format.emin) << m
    centres = np.array([1, (1 << m) - 1, 2 << m, one, one + (1 << m), infinity])
    codes = np.add.outer(centres, [-1, 0, 1]).reshape(-1)
    return np.concatenate([codes, codes | 1 << (format.width - 1)])


def samples(format, operands, count, seed=0):
    """Operands: edges against edges, then random codes whose exponents and fractions are often extreme."""
    random = np.random.default_rng(seed)
    m, edges = format.fraction_bits, edge_codes(format)
    fields = 1 << (format.width - 1 - m)

    def draw():
        near = random.choice([0, 0, fields // 2, fields - 2], count) + random.integers(-3, 3, count)
        field = np.where(
            random.random(count) < 0.5, random.integers(0, fields, count), near.clip(0, fields - 1)
        )
        fraction = random.integers(0, 1 << m, count) >> random.choice([0, 0, 0, m // 2, m - 2], count)
        fraction ^= random.choice([0, 0, (1 << m) - 1], count)
        return random.integers(0, 2, count) << (format.width - 1) | field << m | fraction

    grid = [axis.reshape(-1) for axis in np.meshgrid(*[edges] * min(operands, 2))]
    grid += [random.choice(edges, grid[0].size) for _ in range(operands - 2)]
    return [from_bits(np.concatenate([fixed, draw()]), format) for fixed in grid]


def assert_same_values(got, want, *operands):
    """`got` has the values `want`, zero signs included. Any NaN matches any NaN."""
    got, want = to_float64(got), np.asarray(want, np.float64)
    assert got.shape == want.shape
    wrong = np.argwhere((got.view(np.int64) != want.view(np.int64)) & ~(np.isnan(got) & np.isnan(want)))
    shown = [[float(a[tuple(at)]).hex() for a in (*map(to_float64, operands), got, want)] for at in wrong[:3]]
    assert not len(wrong), f"{len(wrong)} differ; operands, got, want: {shown}"


def assert_twin(got, function, *operands):
    want = [function(*values) for values in zip(*(to_float64(x).tolist() for x in operands), strict=True)]
    assert_same_values(got, want, *operands)
