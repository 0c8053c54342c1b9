"""Recognising the known faults of the precise divisions in misrounded results. `pl.hunt` never sees this."""

import numpy as np

import precisionlab as pl

WIDE = pl.op("div", algo="PRECISION_0ULP_FTZ_FALSE")
UNSCALED = pl.op("div", algo="PRECISION_0ULP_FTZ_TRUE", version="before")

_LARGEST_SUBNORMAL, _SMALLEST_NORMAL, _INFINITY = 0x007FFFFF, 0x00800000, 0x7F800000


def faults_in(kernel, a, b, got, want):
    """For each of the kernel's faults, a mask of the results that show it. Arguments are bit patterns."""
    a, b, got, want = (np.asarray(bits, np.uint32) & 0x7FFFFFFF for bits in (a, b, got, want))
    wrong = (got != want) & ((got <= _INFINITY) | (want <= _INFINITY))
    if kernel is UNSCALED:
        normal = np.min([a, b, got, want], axis=0) > _SMALLEST_NORMAL - 1
        return {"residuals underflow": wrong & normal}
    edge = (a == _LARGEST_SUBNORMAL) | (b == _LARGEST_SUBNORMAL)
    return {
        "largest subnormal": wrong & edge,
        "rounded twice": wrong & ~edge & (want > 0) & (want < _SMALLEST_NORMAL),
        "vanishing quotient": wrong
        & ~edge
        & (want == 0)
        & (a < _SMALLEST_NORMAL)
        & (a > 0)
        & _far_apart(a, b),
    }


def _far_apart(a, b):
    """The quotient lies far below the least subnormal, so no rounding could account for it."""
    with np.errstate(all="ignore"):
        return a.view(np.float32).astype(np.float64) / b.view(np.float32) < 2.0**-151


def found_by(kernel, hunt):
    columns = ([int(word, 16) for word in hunt.witnesses[name]] for name in ("x0", "x1", "got", "want"))
    return {name for name, mask in faults_in(kernel, *columns).items() if mask.any()}
