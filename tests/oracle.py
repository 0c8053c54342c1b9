"""An independent scorer, written from the definitions with MPFR and fractions, one element at a time."""

import math
from fractions import Fraction

import gmpy2
import numpy as np

# fraction bits, emin, emax
LAYOUTS = {"float32": (23, -126, 127), "float16": (10, -14, 15), "bfloat16": (7, -126, 127)}


def precise(bits=1500):
    return gmpy2.context(precision=bits, emin=gmpy2.get_emin_min(), emax=gmpy2.get_emax_max())


class Mpfr:
    """Runs an elementwise kernel's function on MPFR numbers, with far more bits than any test cancels."""

    add = staticmethod(gmpy2.add)
    sub = staticmethod(gmpy2.sub)
    mul = staticmethod(gmpy2.mul)
    sqrt = staticmethod(gmpy2.sqrt)
    exp = staticmethod(gmpy2.exp)
    ln = staticmethod(gmpy2.log)
    abs = staticmethod(abs)
    neg = staticmethod(lambda x: -x)
    div = staticmethod(lambda a, b: gmpy2.mpfr(a) / gmpy2.mpfr(b))
    mul_add = staticmethod(lambda a, b, c: a * b + c)
    reciprocal = staticmethod(lambda x: 1 / x)
    rsqrt = staticmethod(lambda x: 1 / gmpy2.sqrt(x))
    select = staticmethod(lambda mask, a, b: a if mask else b)
    compare = staticmethod(lambda a, b, predicate: getattr(gmpy2.mpfr(a), f"__{predicate}__")(b))
    copysign = staticmethod(lambda a, b: gmpy2.copy_sign(gmpy2.mpfr(a), gmpy2.mpfr(b)))

    @staticmethod
    def max(a, b):
        a, b = gmpy2.mpfr(a), gmpy2.mpfr(b)
        return gmpy2.nan() if gmpy2.is_nan(a) or gmpy2.is_nan(b) else gmpy2.maxnum(a, b)

    @staticmethod
    def min(a, b):
        return -Mpfr.max(-gmpy2.mpfr(a), -gmpy2.mpfr(b))


def floats(array):
    with np.errstate(invalid="ignore"):
        return array.astype(np.float64).ravel().tolist()


def exact_values(function, *operands, bits=1500):
    with precise(bits):
        return [function(Mpfr, *map(gmpy2.mpfr, row)) for row in zip(*map(floats, operands), strict=True)]


def spacing(x, dtype):
    fraction_bits, emin, _ = LAYOUTS[np.dtype(dtype).name]
    return (max(gmpy2.get_exp(x) - 1, emin) if x else emin) - fraction_bits


def round_once(x, dtype):
    if not gmpy2.is_regular(x):
        return float(x)
    emax = LAYOUTS[np.dtype(dtype).name][2]
    if abs(gmpy2.get_exp(x)) > 200:
        return math.copysign(math.inf if gmpy2.get_exp(x) > 0 else 0.0, gmpy2.sign(x))
    step = Fraction(2) ** spacing(x, dtype)
    size = round(abs(Fraction(*map(int, x.as_integer_ratio()))) / step) * step
    return math.copysign(math.inf if size >= 2 ** (emax + 1) else float(size), gmpy2.sign(x))


def rounded(values, dtype):
    return np.array([round_once(x, dtype) for x in values]).astype(dtype)


def same_bits(a, b):
    """Elementwise, with any NaN equal to any NaN."""
    a, b = np.array(floats(a)), np.array(floats(b))
    return (a.view(np.uint64) == b.view(np.uint64)) | (np.isnan(a) & np.isnan(b))


def rank(value, dtype):
    size = int(np.array(abs(value)).astype(dtype).view(f"u{np.dtype(dtype).itemsize}"))
    return -size if value < 0 else size


def score(y, x, operands, dtype):
    """(class, ULP error or None, steps or None, whether in the normal region)"""
    c = round_once(x, dtype)
    tiny = any(0 < abs(value) < 2.0 ** LAYOUTS[np.dtype(dtype).name][1] for value in (c, *operands))
    same = (math.isnan(y) and math.isnan(c)) or (y == c and math.copysign(1, y) == math.copysign(1, c))
    rules = {
        "correct": same,
        "false_nan": math.isnan(y),
        "missed_nan": math.isnan(c),
        "false_inf": math.isinf(y),
        "missed_inf": math.isinf(c),
        "zero_sign": y == c,
        "flushed": y == 0 and tiny,
        "inexact": True,
    }
    name = next(name for name, holds in rules.items() if holds)
    if not (math.isfinite(y) and math.isfinite(c)):
        return name, None, None, not tiny
    with precise():
        error = abs(y - x) / gmpy2.mpfr(2) ** spacing(x, dtype)
    # Upward, so that an error just above 0.5 stays above it.
    ulp = float(error) if float(error) >= error else math.nextafter(float(error), math.inf)
    return name, ulp, abs(rank(y, dtype) - rank(c, dtype)), not tiny
