"""Noticing bare bytes that were read as the wrong type. A hint only: nothing is guessed from it."""

import numpy as np

from precisionlab.formats.bits import to_float64
from precisionlab.formats.format import BF16, FP16, FP32, Array, find_format

_SAMPLE = 1 << 15
_FEWEST = 128


def likelier_type(array: Array) -> str | None:
    """What a flat array of fp32, fp16 or bf16 looks like, if not like its own type."""
    if find_format(array.dtype) not in (FP32, FP16, BF16):
        return None
    sample = np.array(array[: min(array.size, _SAMPLE) // 2 * 2])
    halves = sample.view(np.uint16).reshape(-1, 2)
    halves = halves[halves.any(axis=1)]
    if len(halves) < _FEWEST:
        return None
    # An element's top byte holds its sign and exponent, which take few values; lower bytes take them all.
    low, high = (np.bincount(halves[:, side] >> 8, minlength=256) / len(halves) for side in (0, 1))
    alike = np.minimum(low, high).sum() > 0.6
    if array.dtype == FP32.dtype:
        return "fp16 or bf16" if alike and _entropy(low) < 6.2 and len(np.unique(halves)) > 32 else None
    if not alike and (low[0] == 1 or _entropy(low) > max(6.2, _entropy(high) + 1.5)):
        return "fp32"
    other = BF16 if array.dtype == FP16.dtype else FP16
    (spread, _), (other_spread, lopsided) = _magnitudes(sample), _magnitudes(sample.view(other.dtype))
    return other.name if not 0.4 < spread < 8 and 0.8 < other_spread < 5 and lopsided else None


def host_conversion_hint(values: Array, format_name: str) -> str:
    """A sentence to end a refusal with, where supposed fp16 values are what a host makes of inf and NaN."""
    found = values[np.isin(np.abs(values), (65536, 98304, 131008))]
    if format_name != "fp16" or not found.size:
        return ""
    return (
        f". No device gives {found[0]:g} in fp16: the host's conversion probably made it, as "
        "aclFloat16ToFloat reads infinity as 65536 and NaN as 98304 or 131008. Dump the raw bytes"
    )


def _entropy(shares: Array) -> float:
    used = shares[shares > 0]
    return float(-(used * np.log2(used)).sum())


def _magnitudes(sample: Array) -> tuple[float, bool]:
    """The binades that the middle half spans, and whether the rest trails off toward zero.

    Normal and uniform data span under two, and do. Mistaking fp16 for bf16 stretches that eightfold.
    """
    values = np.abs(to_float64(sample))
    values = values[np.isfinite(values) & (values > 0)]
    if not values.size:
        return 1.0, False
    least, lower, middle, upper, most = np.quantile(np.log2(values), [0.05, 0.25, 0.5, 0.75, 0.95])
    return float(upper - lower), bool(middle - least > 1.5 * (most - middle))
