"""Sending small jobs the way of large ones, and outputs to score there."""

import contextlib

import numpy as np
import pytest

from precisionlab.chip import tiled
from precisionlab.formats.format import get_format
from precisionlab.run import layouts


@contextlib.contextmanager
def as_large():
    """Every job takes the tile driver, the rough tier and the hot path."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layouts, "LARGE", 0)
        patch.setattr(tiled, "LARGE", 0)
        patch.setattr(tiled, "_FEWEST_ELEMENTS", 0)
        yield


def operands_of(inputs, dtype, arity):
    formats = (get_format(dtype),) * arity
    return inputs.block(0, inputs.size(formats), formats)


def damaged(correct, seed=0):
    """Mostly right, often a step or two off, and sometimes far off or anything at all."""
    rng = np.random.default_rng(seed)
    bits = correct.view(f"u{correct.itemsize}").copy()
    bits += rng.choice([0, 0, 0, 1, -1, 2], bits.shape).astype(bits.dtype)
    far = rng.random(bits.shape) < 0.05
    bits[far] += (2 ** rng.uniform(0, 8 * correct.itemsize - 2, far.sum())).astype(bits.dtype)
    y = bits.view(correct.dtype)
    wild = rng.random(y.shape) < 0.1
    y[wild] = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -60000.0], wild.sum()).astype(y.dtype)
    return y
