"""What people write today to get a ULP histogram of fp32 results: none of it is certified.

Each rival takes blocks of operands, and returns how many results have each sixteenth of a ULP as error.
"""

import ctypes
import math
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

BINS = 66
"""As in the lab: exact results, 64 bins up to 4 ULP, and then (here) one for all the rest."""


def numpy_script(result, reference, blocks):
    """`result(*operands, exact)` against `reference` in float64. Returns the histogram and other figures."""
    histogram, worst, total, misrounded = np.zeros(BINS, np.int64), 0.0, 0.0, 0
    with np.errstate(all="ignore"):
        for operands in blocks:
            exact = reference(*(operand.astype(np.float64) for operand in operands))
            rounded = exact.astype(np.float32)
            got = result(*operands, rounded)
            exponent = np.where(exact == 0, -126, np.maximum(np.frexp(exact)[1] - 1, -126))
            finite = np.isfinite(got) & np.isfinite(rounded)
            ulps = np.ldexp(np.abs(got - exact), 23 - exponent)[finite]
            histogram += np.bincount(np.minimum(np.ceil(ulps * 16), BINS - 1).astype(np.intp), minlength=BINS)
            worst, total = max(worst, ulps.max()), total + ulps.sum()
            misrounded += np.count_nonzero((got != rounded) & finite)
    return histogram, worst, total, misrounded


def scalar_loop(number, result, reference, blocks):
    """The same job an element at a time, on arbitrary-precision `number`s."""
    histogram = np.zeros(BINS, np.int64)
    with np.errstate(all="ignore"):
        for operands in blocks:
            results = result(*operands).tolist()
            for got, *row in zip(results, *(operand.tolist() for operand in operands), strict=True):
                if math.isfinite(got):
                    exact = reference(*map(number, row))
                    exponent = max(math.frexp(exact)[1] - 1, -126) if float(exact) else -126
                    ulp = float(abs(got - exact)) * 2.0 ** (23 - exponent)
                    histogram[min(math.ceil(ulp * 16), BINS - 1)] += 1
    return (histogram,)


def compile_c_loop():
    """The functions of limit.c, as `rival(name, blocks)`; None without a C compiler."""
    compiler = shutil.which("cc")
    if compiler is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder) / "limit.so"
        flags = ["-O3", "-march=native", "-fno-math-errno", "-fno-trapping-math", "-shared", "-fPIC"]
        subprocess.run([compiler, *flags, Path(__file__).with_name("limit.c"), "-o", target], check=True)
        library = ctypes.CDLL(str(target))

    def rival(name, blocks):
        histogram = np.zeros(BINS, np.int64)
        for operands in blocks:
            pointers = [ctypes.c_void_p(array.ctypes.data) for array in (histogram, *operands)]
            getattr(library, f"sweep_{name}")(ctypes.c_int(operands[0].size), *pointers)
        return (histogram,)

    return rival
