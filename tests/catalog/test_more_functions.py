"""Sin, Cos, Power, the logarithms, rounding and Fmod: their formulas, and the faults that the lab finds."""

import itertools
import math

import ml_dtypes
import numpy as np
import pytest
from library_twin import Twin, constants

import precisionlab as pl
from precisionlab.formats.bits import hex_of

NEAREST, OLD_CHIP = pl.Chip(intrinsic="nearest"), pl.Chip("910b", intrinsic="nearest")
SPECIALS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1, -1, 2, -2, 3, -3, 0.5, -0.5, 2.5, -2.5, 2**24 - 1]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def values(dtype, seed=0):
    rng = np.random.default_rng(seed)
    spread = 2.0 ** rng.uniform(-20, 24, 3000) * rng.choice([-1, 1], 3000)
    ties = (np.arange(-300, 300) + 0.5) * np.pi
    bits = rng.integers(0, 2**32, 3000, np.uint32).view(np.float32)
    return rng.permutation(np.concatenate([SPECIALS * 20, spread, ties, bits])).astype(dtype)


def assert_same(got, want):
    assert got.dtype == want.dtype
    assert hex_of(np.where(got != got, np.nan, got)) == hex_of(np.where(want != want, np.nan, want))


@pytest.mark.parametrize("chip", [NEAREST, OLD_CHIP], ids=["950", "910b"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("name", ["sin", "cos", "log2", "pow", "fmod"])
def test_formulas_match_their_twins(name, dtype, chip):
    operands = [values(dtype, seed) for seed in range(len(pl.op(name).input_names))]
    twin = getattr(Twin(flushes=chip is NEAREST), name)
    assert_same(pl.op(name)(chip, *operands), twin(*(x.astype(np.float32) for x in operands)).astype(dtype))


def test_the_double_float_power_matches_its_twin():
    rng = np.random.default_rng(0)
    edges = constants("3F3504F2 3F3504F3 3FB504F2 3FB504F3")[:, None] * 2.0 ** np.arange(-149, 128)
    x = np.float32([*abs(values(np.float32)), *edges.flat, np.finfo(np.float32).max])
    y = np.float32(rng.uniform(-110, 95, x.size) / np.log(x))
    want = Twin(flushes=True).pow(x, y, double_float=True)
    assert_same(pl.op("pow", variant="DOUBLE_FLOAT_TECH")(NEAREST, x, y), want)


@pytest.mark.parametrize("variant", ["intrinsic", "double_float"])
def test_the_special_cases_of_power_are_those_of_ieee_754(variant):
    x, y = np.float32(list(itertools.product([*SPECIALS, -1 + 2**-24], repeat=2))).T
    got, want = pl.op("pow", variant=variant)(NEAREST, x, y), pl.correctly_rounded("pow", x, y)
    special = ~np.isfinite(want) | (want == 0) | (abs(x) == 1) | (y == 0)
    assert_same(got[special], want[special])
    assert np.allclose(got[~special], want[~special], rtol=1e-4, atol=0)
    assert set(hex_of(got[got != got])) == {"0x7FFFFFFF"}


def test_the_910b_has_its_own_special_cases_of_power():
    x, y = np.float32(list(itertools.product(SPECIALS, repeat=2))).T
    got, want = OLD_CHIP.pow(x, y), pl.correctly_rounded("pow", x, y)
    ordinary = (x == x) & (y == y)
    np.testing.assert_allclose(got[ordinary], want[ordinary], rtol=1e-5)
    x, y = np.float32([(math.nan, 2), (2, math.nan), (-2, 1e-9), (math.nan, 0.5), (-2, math.nan)]).T
    np.testing.assert_array_equal(OLD_CHIP.pow(x, y), [1, 1, 1, math.nan, math.nan])


@pytest.mark.parametrize("chip", ["950", "910b"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize(
    ("name", "function"), {"floor": np.floor, "ceil": np.ceil, "round": np.rint, "trunc": np.trunc}.items()
)
def test_rounding_is_exact_but_for_the_sign_of_zero(name, function, dtype, chip):
    x = values(dtype)
    assert_same(pl.correctly_rounded(name, x), function(x))
    assert_same(pl.op(name)(pl.Chip(chip), x), function(x) + 0)


def test_only_the_910b_rounds_fp16_through_a_cast_that_saturates():
    infinity = np.float16([math.inf])
    assert [pl.op("floor")(pl.Chip(c, saturate=True), infinity) for c in ("950", "910b")] == [math.inf, 65504]


def test_a_sweep_finds_sines_above_one():
    inputs = pl.inputs.exhaustive(1.57, 1.572)
    result = pl.sweep(pl.kernel(lambda m, x: np.sin(x) > 1), dtype="fp32", inputs=inputs)
    assert result.misrounded > 0
    assert hex_of(pl.op("sin")(NEAREST, constants("3FC90595"))) == ["0x3F800001"]


def test_a_sweep_finds_the_sine_far_off_near_a_multiple_of_pi():
    inputs = pl.inputs.exhaustive(32768.0, 36864.0)
    sine, cosine = (pl.sweep(name, dtype="fp32", inputs=inputs) for name in ("sin", "cos"))
    assert (sine.worst.x0[0], round(sine.max_ulp, -4), sine.evidence) == ("0x470BE628", 20000, "source")
    assert cosine.max_ulp < 6


def test_a_hunt_finds_a_remainder_that_is_off_by_a_whole_divisor():
    found = pl.hunt("fmod", dtype="fp32", chip=NEAREST)
    assert found.max_ulp > 1e6


def test_a_sweep_finds_the_negative_remainder():
    x, y = np.float32(list(itertools.product(range(1, 4), [0.1, 0.25, 0.5]))).T
    worst = pl.sweep("fmod", inputs=(x, y), chip=NEAREST).worst.set_index(["x0", "x1"])
    assert tuple(worst.loc["0x3F800000", "0x3DCCCCCD"][["got", "want"]]) == ("0xB2800000", "0x3DCCCCCB")
    assert pl.op("fmod")(OLD_CHIP, np.float32(1), np.float32(0.1)) == 0


def test_large_quotients_whole_powers_and_long_angles():
    assert (
        NEAREST.fmod(np.float32([1e10, -4]), np.float32([3, 2])).tobytes() == np.float32([256, 0]).tobytes()
    )
    assert NEAREST.pow(3.0, 3.0) == np.float32(27.000002)
    angles = np.linspace(9e6, 1e7, 1000, dtype=np.float32)
    assert 0.3 < abs(NEAREST.sin(angles) - pl.correctly_rounded("sin", angles)).max() < 0.6


def test_a_sweep_finds_the_short_constant_of_fp16_log10():
    inputs = pl.inputs.exhaustive()
    log10, log2 = (pl.sweep(name, dtype="fp16", inputs=inputs, chip=NEAREST) for name in ("log10", "log2"))
    assert (log10.misrounded, round(log10.max_ulp, 2), log2.misrounded) == (3392, 0.65, 0)


def test_the_910b_keeps_fp16_log10_in_fp16():
    x = abs(values(np.float16))
    assert_same(pl.op("log10")(OLD_CHIP, x), OLD_CHIP.ln(x) * np.uint16(0x36F3).view(np.float16))


def test_log2_misses_some_powers_of_two():
    powers = np.float32(2.0 ** np.arange(-126, 128))
    exponent = pl.kernel(lambda m, x: np.floor(np.log2(x)))
    assert pl.sweep(exponent, inputs=(powers,), chip=NEAREST).misrounded == 23


@pytest.mark.parametrize(
    ("name", "chip", "level"),
    [
        ("sin", "950", "source"),
        ("cos", "910b", "assumed"),
        ("floor", "910b", "source"),
        ("pow", "950", "modelled"),
    ],
)
def test_evidence(name, chip, level):
    step = pl.kernel(lambda m, *operands: getattr(m, name)(*operands))
    operands = (np.float32([2]),) * len(pl.op(name).input_names)
    assert [pl.sweep(subject, inputs=operands, chip=chip).evidence for subject in (name, step)] == [level] * 2


@pytest.mark.parametrize(
    ("name", "options", "chip", "dtype", "message"),
    [
        ("pow", {"variant": "double_float"}, "910b", "float32", "only on ascend950"),
        ("pow", {}, "950", ml_dtypes.bfloat16, "variant='double_float' does"),
        ("sin", {}, "950", ml_dtypes.bfloat16, "it takes fp32, fp16"),
        ("pow", {"variant": "double"}, "950", "float32", "did you mean 'double_float'"),
    ],
)
def test_what_a_chip_lacks_is_refused(name, options, chip, dtype, message):
    operands = (np.ones(2, dtype),) * len(pl.op(name).input_names)
    with pytest.raises(pl.LabError, match=message):
        pl.op(name, **options)(pl.Chip(chip), *operands)
    with pytest.raises(pl.LabError, match=message):
        getattr(pl.Chip(chip), name)(*operands, **options)
