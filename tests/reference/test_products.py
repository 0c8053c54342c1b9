"""The loop for large matrix products gives the very bounds of the general first tier."""

from fractions import Fraction

import numpy as np
import pytest

from precisionlab.formats.format import FP16, get_format
from precisionlab.reference import products, stages
from precisionlab.reference.real_form import Reals


def drawn(rng, shape, name, kind):
    format = get_format(name)
    if kind == "bits":
        return rng.integers(1 << format.width, size=shape).astype(format.bits_dtype).view(format.dtype)
    if kind == "zeros":
        return rng.choice([0.0, -0.0, 1.0], shape, p=[0.01, 0.97, 0.02]).astype(format.dtype)
    sizes = 2.0 ** rng.integers(format.emin - format.fraction_bits, -format.emin, shape)
    return (rng.uniform(-1, 1, shape) * sizes).astype(format.dtype)


def bounds(a, b):
    r = Reals()
    return np.array(stages.enclose(r.program({"y": r.sum(r.mul(r.number(a), r.number(b)))})))


@pytest.mark.parametrize("kind", ["bits", "zeros", "spread"])
@pytest.mark.parametrize("name", ["fp16", "bf16", "fp32", "fp8_e5m2"])
@pytest.mark.parametrize(
    "shapes",
    [((5, 1, 31), (131, 31)), ((2, 1, 3, 18), (2, 90, 1, 18)), ((3, 1, 1, 64), (1, 70, 64))],
    ids=str,
)
def test_the_bounds_are_those_of_the_general_way(name, kind, shapes, monkeypatch):
    rng = np.random.default_rng(0)
    a, b = drawn(rng, shapes[0], name, kind), drawn(rng, shapes[1], name, kind)
    b = abs(b) if kind == "zeros" else b
    general = bounds(a, b)
    monkeypatch.setattr(products, "LEAST_TERMS", 0)
    monkeypatch.setattr(stages.fast_tier, "sum_rows", None)
    quick = bounds(a, b)
    assert np.array_equal(quick, general, equal_nan=True)
    assert np.array_equal(np.signbit(quick[quick == 0]), np.signbit(general[general == 0]))


def test_other_sums_of_products_go_the_general_way(monkeypatch):
    monkeypatch.setattr(products, "LEAST_TERMS", 0)
    a = np.ones((16, 16, 16), np.float32)
    assert products.sums_of_products(a, a[0], a.shape) is None
    assert products.sums_of_products(a[:, :1].astype(np.float64), a[0], a.shape) is None


@pytest.mark.parametrize("length", [8192, 1 << 17])
def test_long_sums_whose_errors_all_lean_one_way(length, monkeypatch):
    """Half the terms build a large total. The others are lost to it, and the last is the least product."""
    monkeypatch.setattr(products, "LEAST_TERMS", 0)
    lost = length * 2.0**-23 * (1 - 2.0**-11)
    a = np.repeat([FP16.largest, lost, 2.0**-24], [length // 2, length // 2 - 1, 1]).astype(np.float16)
    b = np.repeat([FP16.largest, 1, 2.0**-24], [length // 2, length // 2 - 1, 1]).astype(np.float16)
    lo, hi = bounds(a.reshape(1, 1, -1), np.tile(b, (8, 1)))[:, 0]
    exact = (
        length // 2 * Fraction(FP16.largest) ** 2 + (length // 2 - 1) * Fraction(lost) + Fraction(2) ** -48
    )
    assert lo < exact < hi
