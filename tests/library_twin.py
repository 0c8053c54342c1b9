"""The vendor's formulas in plain NumPy, with correctly rounded exp, ln, sqrt and division."""

import functools

import numpy as np


def constants(text):
    return np.array([int(word, 16) for word in text.split()], np.uint32).view(np.float32)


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
