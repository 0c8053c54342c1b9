"""The vendor's formulas in plain NumPy, with correctly rounded exp, ln, sqrt and division."""

import functools

import numpy as np


def constants(text):
    return np.array([int(word, 16) for word in text.split()], np.uint32).view(np.float32)


INVERSE_PI, *PI = constants("3EA2F983 40490000 3A7D8000 35288000 2F05C000 A9E7B967")


def in_float64(function, *operands):
    return function(*(np.float64(x) for x in operands)).astype(np.result_type(*operands))


def fma(a, b, c):
    return in_float64(lambda a, b, c: a * b + c, a, b, c)


def flushed(x):
    return np.where(abs(x) < np.finfo(x.dtype).smallest_normal, x * 0, x)


def tree(x):
    return x if x.shape[-1] == 1 else tree(x[..., 0::2] + x[..., 1::2])


def registers(x, count=0):
    count = max(count, -(-x.shape[-1] // 64))
    return np.split(np.pad(x, [(0, 0), (0, 64 * count - x.shape[-1])]), count, axis=-1)


def library_sum(x):
    return tree(functools.reduce(np.add, registers(x)))


def operator_sum(x):
    if x.shape[-1] <= 128:
        return tree(np.add(*registers(x, 2)))
    half = max(2**k for k in range(9) if 2**k < len(registers(x)))
    r = registers(x, 2 * half)
    return operator_sum(np.concatenate([tree(r[j] + r[j + half]) for j in range(half)], axis=-1))


class Twin:
    """Each method is one formula, in the format of its operand."""

    def __init__(self, flushes):
        self.is_950 = flushes
        self.flush = flushed if flushes else lambda x: x

    def primitive(self, function, *operands):
        return self.flush(in_float64(function, *map(self.flush, operands)))

    def exp(self, x):
        return self.primitive(np.exp, x)

    def div(self, a, b):
        return self.primitive(np.divide, np.asarray(a, b.dtype), b)

    def sigmoid(self, x):
        return self.div(1, self.exp(-x) + 1)

    def swish(self, x, beta=1.0):
        return self.div(x, self.exp(-x * beta) + 1) if beta else x * 0.5

    def fast_gelu(self, x):
        return self.div(x, self.exp(x * -1.702) + 1)

    def library_gelu(self, x):
        u = (x * x * x * 0.044715 + x) * (8 / np.pi) ** 0.5
        return self.exp(np.minimum(u, 0)) * self.div(x, self.exp(-abs(u)) + 1)

    def operator_gelu(self, x):
        d, e = constants("41B2E92F BD922279")
        return self.div(x, self.exp(fma(x, d, x * x * x) * e) + 1)

    def gelu_by_pade(self, x):
        return (self.pade(x * 0.5**0.5) + 1) * (x * 0.5)

    def gelu_by_pieces(self, x):
        return (self.piecewise(x * 0.5**0.5) + 1) * (x * 0.5)

    def small_tanh(self, x, high):
        c3, c2, c1, c0 = constants(f"{high} 3E085941 BEAAA9ED")
        s = x * x
        return fma(fma(fma(s * c3 + c2, s, c1), s, c0) * s, x, x)

    def intrinsic_tanh(self, x, low=-8.8, high=8.8):
        g = self.exp(np.clip(x, low, high) * 2)
        return self.div(g - 1, g + 1)

    def compensated_tanh(self, x):
        return np.where(
            abs(x) < 0.55, self.small_tanh(x, "3C80DB89 BD563BA2"), self.intrinsic_tanh(x, None, 20)
        )

    def operator_tanh(self, x):
        size = np.where(abs(x) >= constants("41102CB4"), 1, self.div(1, self.exp(abs(x) * 2) + 1) * -2 + 1)
        return np.where(abs(x) >= 0.6, np.copysign(size, x), self.small_tanh(x, "3C80F082 BD563CAE"))

    def pade(self, x):
        x = np.clip(x, -3.92, 3.92)
        n = np.polyval(constants("3D5AE7D5 40F1A78A 42CB4195 44AE39CC 459E3E55 46E78EC5"), x * x)
        q = np.polyval(constants("3F800000 41F9B3EF 43C748EA 453CF1FF 464EED77 46CD3673"), x * x)
        return self.div(n * x, q)

    def piecewise(self, x):
        def horner(text, at):
            return functools.reduce(lambda total, term: fma(total, at, term), constants(text))

        u = horner("38B1E96A BA574D20 3BAAD5EA BCDC1BE7 3DE718AF BEC093AC 3E0375D3", x * x)
        v = horner("38EB4C3A BAAE005B 3C09919F BD24D99A 3E235519 3F69B4F9 3F210A14", abs(x))
        outer = 1 - self.exp(fma(v, -abs(x), -abs(x)) * np.float32(np.log(2)))
        return np.where(
            abs(x) < constants("3F8060FE"), fma(u, x, x), np.where(np.signbit(x), -abs(outer), outer)
        )

    def softmax(self, x, total=library_sum):
        e = self.exp(x - x.max(axis=-1, keepdims=True))
        return self.div(e, total(e))

    def log_softmax(self, x):
        return self.primitive(np.log, self.softmax(x)) * np.float32(np.log10(np.e))

    def ln(self, x):
        return self.primitive(np.log, x)

    def log2(self, x):
        return self.ln(x) * constants("3FB8AA3B")

    def _half_wave(self, r, k):
        a3, a2, a1, a0 = constants("362ED04C B94FB63B 3C088758 BE2AAAA5")
        s, sigma = r * r, (np.floor(k * 0.5) * 4 + k * -2) + 1
        return (((((s * a3 + a2) * s + a1) * s + a0) * s + 1) * r) * sigma

    def sin(self, x):
        turns = x * INVERSE_PI
        away = np.trunc(np.float64(turns) + np.copysign(0.5, turns)).astype(np.float32)
        k = (np.rint(turns) if self.is_950 else away) + 0
        return self._half_wave(x - k * PI[0] - k * PI[1] - k * PI[2] - k * PI[3], k)

    def cos(self, x):
        k, (high, low) = np.rint(x * INVERSE_PI + 0.5) + 0, constants("3FC90FDB B33BBD2E")
        r = x - k * PI[0] - k * PI[1] + high - k * PI[2] - k * PI[3] - k * PI[4] + low
        return np.clip(self._half_wave(r, k), -1, 1)

    def fmod(self, x, y):
        q = np.trunc(self.div(x, y)) + 0
        if not self.is_950:
            return x - q * y
        return np.where((np.isinf(y) & np.isfinite(x)) | ((x == 0) & (abs(y) > 0)), x, fma(q, -y, x))

    def _double_float_power(self, size, y):
        b3, b2, b1, b0, a, b = constants("3E048000 3E115D4C 3E4CD0EC 3EAAAAA8 3F317218 B102E308")
        m, i = np.frexp(size)
        low = m < constants("3F3504F3")
        m, i = np.where(low, 2 * m, m), np.float32(i - low)
        r, u = self.div(1, m + 1), m - 1
        q = u * r
        rest, s = r * fma(-u, q, q * -2 + u), q * q
        p = fma(fma(fma(s, b3, b2), s, b1), s, b0) * s
        q, rest = 2 * q, 2 * rest
        f = i * a + q
        g = fma(i, b, fma(rest * 3, p, rest)) + fma(q, p, q - fma(i, -a, f))
        hi = f + g
        lo, t = (f - hi) + g, hi * y
        w = fma(fma(lo, y, fma(hi, y, -t)), self.exp(t), self.exp(t))
        return np.where(t >= constants("42B17218"), np.inf, np.where(t < -104, 0, w))

    def pow(self, x, y, double_float=False):
        w = self._double_float_power(abs(x), y) if double_float else self.exp(y * self.ln(abs(x)))
        odd = abs(np.fmod(y, 2)) == 1
        edge = np.where(y < 0, 1 / x, x)
        whole = (y == np.floor(y)) | (abs(y) < 1e-8)
        ones_of_the_910b = np.isnan(x) & whole | np.isnan(y) & ((x >= 0) | (x == -np.inf))
        rows = [
            (ones_of_the_910b & (not self.is_950), 1),
            ((y == 0) | (x == 1), 1),
            (np.isnan(x) | np.isnan(y), np.nan),
            ((x == 0) | np.isinf(x), np.where(odd, edge, abs(edge))),
            ((x == -1) & np.isinf(y), 1),
            (x < 0, np.where(y == np.floor(y) if self.is_950 else whole, np.where(odd, -w, w), np.nan)),
        ]
        return np.select(*zip(*rows, strict=True), w).astype(np.float32)
