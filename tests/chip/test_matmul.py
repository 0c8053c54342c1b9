"""The matrix unit's models against a plain twin in exact fractions."""

import math
from fractions import Fraction

import numpy as np
import pytest
from chip_twin import assert_same_values, exponent, rounded, to_grid, to_multiple

import precisionlab as pl
from precisionlab.formats.bits import rounded_to, to_bits, to_float64
from precisionlab.formats.format import BF16, E4M3, E5M2, FP16, FP32, HIF8

A950, A910B = pl.Chip("ascend950"), pl.Chip("ascend910b")


def flushed(x, below):
    return math.copysign(0, x) if abs(x) < below else x


def plain_sum(terms, model, align=True):
    if not all(map(math.isfinite, terms)) or not any(terms):
        return sum(terms, -0.0)
    exact = list(map(Fraction, terms))
    if align and model.align_bits is not None:
        step = Fraction(2) ** (exponent(max(map(abs, terms))) - model.align_bits)
        exact = [to_multiple(term, step, model.align_round) for term in exact]
    return flushed(rounded(sum(exact), FP32, model.out_round), 2.0**-126 * model.flush_result)


def plain_matmul(a, b, c, format, model, block):
    def dot(row, column, total):
        below = format.smallest_normal * model.flush_inputs
        products = [flushed(x, below) * flushed(y, below) for x, y in zip(row, column, strict=True)]
        products += [0.0] * (-len(products) % block)
        for start in range(0, len(products), block):
            group = products[start : start + block]
            if model.c_joins == "inside":
                total = plain_sum([*group, total], model)
            else:
                total = plain_sum([plain_sum(group, model), total], model, align=False)
        return total

    columns = to_float64(b).T.tolist()
    return [
        [dot(row, column, float(c[j])) for j, column in enumerate(columns)] for row in to_float64(a).tolist()
    ]


def matrices(format, kind, inner=37):
    random = np.random.default_rng(0)
    shapes = [(7, inner), (inner, 5), (5,)]
    if kind == "normal":
        a, b, c = (random.standard_normal(shape) for shape in shapes)
    else:
        # Few distinct powers of two, far apart: sums cancel, tie, and hang on their smallest term.
        top = min(exponent(format.largest), 40)
        powers = {
            "ties": [top, top - 12, top - 13, format.emin // 2, format.emin - 2],
            "tiny": [max(power, format.emin - 2) for power in (-62, -66, -74, -76, -128)],
            "huge": [min(power, exponent(format.largest)) for power in (0, 62, 63, 64)],
        }[kind]
        a, b, c = (random.choice([-1, 0, 1], shape) * 2.0 ** random.choice(powers, shape) for shape in shapes)
        c = c * 0
    return rounded_to(a, format), rounded_to(b, format), rounded_to(c, FP32)


MODELS = [
    {},
    {"block": 1},
    {"block": 4, "out_round": "trunc"},
    {"block": 8, "c_joins": "after"},
    {"block": 2, "c_joins": "after", "out_round": "trunc", "flush_result": True},
    {"block": 32, "align_bits": 23},
    {"block": 4, "align_bits": 10, "align_round": "floor", "c_joins": "after"},
    {"flush_inputs": True, "flush_result": True},
]


@pytest.mark.parametrize("settings", MODELS, ids=str)
@pytest.mark.parametrize("kind", ["normal", "ties", "tiny", "huge"])
@pytest.mark.parametrize(("format", "per_cycle"), [(FP16, 16), (BF16, 16), (FP32, 1)], ids=str)
def test_model_equals_its_twin_and_keeps_its_bound(format, per_cycle, kind, settings):
    a, b, c = matrices(format, kind)
    model = pl.Accumulation(**settings)
    got = A950.matmul(a, b, c, accumulation=settings)
    assert_same_values(got, plain_matmul(a, b, c, format, model, model.block or per_cycle))
    if kind != "huge":
        exact = np.vectorize(Fraction, otypes=[object])
        error = exact(to_float64(got)) - exact(to_float64(a)) @ exact(to_float64(b)) - exact(to_float64(c))
        assert (abs(error) <= A950.matmul_bound(a, b, c, accumulation=model)).all()


@pytest.mark.parametrize(
    ("chip", "format", "block"), [(A910B, FP32, 4), (A950, E4M3, 32), (A950, HIF8, 32)], ids=str
)
def test_default_groups(chip, format, block):
    a, b, c = matrices(format, "normal")
    assert_same_values(chip.matmul(a, b, c), plain_matmul(a, b, c, format, pl.Accumulation(), block))


def test_a_sum_that_float64_cannot_hold_is_still_rounded_once():
    ones = np.ones((5, 1), BF16.dtype)
    a = np.array([[2.0**100, 1, 2.0**-24, sign * 2.0**-100, -(2.0**100)] for sign in (1, 0, -1)], BF16.dtype)
    assert A950.matmul(a, ones)[:, 0].tolist() == [1 + 2.0**-23, 1, 1]


@pytest.mark.parametrize(("chip", "bits"), [(A950, 10), (A910B, 11)], ids=str)
@pytest.mark.parametrize(("hf32", "mode"), [(True, "rint"), ("round", "round"), ("toward_zero", "trunc")])
def test_hf32_rounds_the_operands_first(chip, bits, hf32, mode):
    a, b, c = matrices(FP32, "normal")
    a[0, :2] = 1 + 2.0 ** -(bits + 1), 1 + 3 * 2.0 ** -(bits + 1)
    shorten = np.vectorize(lambda x: to_grid(float(x), bits, -126, mode), otypes=[np.float32])
    got = chip.matmul(a, b, c, hf32=hf32)
    assert_same_values(got, plain_matmul(shorten(a), shorten(b), c, FP32, pl.Accumulation(), 8))
    error, bound = abs(got - (a.astype(float) @ b + c)), chip.matmul_bound(a, b, c, hf32=hf32)
    assert (error <= bound).all()
    assert (error > bound / 10).any()


def test_specials_follow_ieee_unless_the_chip_saturates():
    a, b = np.float16([[np.inf, 1], [np.inf, -np.inf], [np.nan, 0]]), np.ones((2, 1), np.float16)
    assert to_bits(A950.matmul(a, b))[:, 0].tolist() == [0x7F800000, 0x7FFFFFFF, 0x7FFFFFFF]
    assert pl.Chip(saturate=True).matmul(a, b)[:, 0].tolist() == [FP32.largest, 0, 0]


@pytest.mark.parametrize(
    ("left", "right"),
    [((2, 1, 3, 20), (4, 20, 5)), ((300, 3), (3, 2)), ((2, 3), (3, 600)), ((2, 0), (0, 3)), ((0, 2), (2, 3))],
)
def test_shapes(left, right):
    random = np.random.default_rng(0)
    a, b = random.integers(-4, 5, left), random.integers(-4, 5, right)
    assert np.array_equal(A950.matmul(a.astype(E4M3.dtype), b.astype(E5M2.dtype)), a @ b)


def test_the_addend_is_left_alone():
    a, c = np.ones((2, 2), np.float32), np.ones((2, 2), np.float32)
    assert (A950.matmul(a, a, c) == 3).all()
    assert (c == 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hf32": True}, "fp32 operands"),
        ({"hf32": 0}, "True, False or a name"),
        ({"hf32": "rnit"}, "did you mean 'rint'"),
        ({"accumulation": {"blok": 4}}, "did you mean 'block'"),
        ({"accumulation": {"block": 3}}, "1, 2, 4"),
        ({"accumulation": {"align_bits": -1}}, "whole number"),
        ({"accumulation": {"flush_inputs": "no"}}, "True or False"),
        ({"accumulation": "pairwise"}, "give an Accumulation"),
    ],
)
def test_bad_options(options, message):
    a = np.ones((2, 2), np.float16)
    with pytest.raises(pl.LabError, match=message):
        A950.matmul(a, a, **options)
