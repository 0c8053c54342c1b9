"""Verdicts worked by hand from each standard's formula."""

import functools

import ml_dtypes
import numpy as np
import pytest

from precisionlab.formats.format import format_of
from precisionlab.tools.standards import rules as standards
from precisionlab.tools.standards.figures import Comparison

INF, NAN = np.inf, np.nan


def fp32(*bits):
    return np.array(bits, np.uint32).view(np.float32)


def judge(name, device, golden, peer=None, block=1 << 20, saturate=False):
    with np.errstate(over="ignore"):
        peer = golden.astype(device.dtype) if peer is None else peer
    arrays = device, golden, peer, np.arange(device.size)
    blocks = [
        standards.measure(
            [name], Comparison(*(array[at : at + block] for array in arrays), saturate=saturate)
        )
        for at in range(0, device.size, block)
    ]
    figures = {
        key: functools.reduce(lambda a, b: b.merged(a), [part[key] for part in blocks]) for key in blocks[0]
    }
    return standards.verdict(name, figures, format_of(device))


@pytest.mark.parametrize(
    ("name", "passes_the_estimate"),
    [
        ("mixed_tolerance", True),
        ("mere_mare", False),
        ("close", False),
        ("cross_check_l1", False),
        ("msprobe_absolute", False),
        ("msprobe_ulp", False),
        ("msprobe_benchmark_l0", False),
        ("dual_thousandth", True),
        ("msprobe_first_pass", True),
    ],
)
def test_one_third(name, passes_the_estimate):
    verdicts = [
        judge(name, fp32(bits), np.array([1 / 3])).passed for bits in (0x3EAAAAAB, 0x3EAAAAAA, 0x3EAA8000)
    ]
    assert verdicts == [True, True, passes_the_estimate]


def test_figures_of_one_third():
    third = np.array([1 / 3])
    assert "MERE ratio 16 > 1.5" in judge("cross_check_l1", fp32(0x3EAA8000), third).reason
    assert "MERE 0.000977 ≥ 0.000122" in judge("mere_mare", fp32(0x3EAA8000), third).reason
    assert "mean ULP 0.667" in judge("msprobe_ulp", fp32(0x3EAAAAAA), third).reason
    assert not judge("binary", fp32(0x3EAAAAAA), third).passed


def test_quirks():
    perfect, golden = fp32(0x48A2C2AB), np.array([1e6 / 3])
    assert not judge("mixed_tolerance", perfect, golden).passed
    assert judge("mixed_tolerance_per_element", perfect, golden).passed
    assert judge("mere_mare", fp32(0), np.array([2.0**-128])).passed
    assert "mean ULP 0.5 " in judge("msprobe_ulp", fp32(0x33800000), np.zeros(1)).reason
    assert judge("cosine", np.float32([2, 4]), np.float32([1, 2])).passed
    one, next_up, least, twice = np.uint16([[0x3F80], [0x3F81], [0x0080], [0x0100]]).view(ml_dtypes.bfloat16)
    assert not judge("close", next_up, one).passed
    # The scale overflows: 0 * inf is NaN, which never counts as too large.
    assert judge("msprobe_ulp", least, least).passed
    assert not judge("msprobe_ulp", twice, least).passed
    assert judge("msprobe_absolute", np.float16([INF]), np.float16([65504])).passed
    codes = np.uint8([[0x38], [0x39], [0x3A]]).view(ml_dtypes.float8_e4m3fn)
    assert [judge("requant", device, codes[0]).passed for device in codes] == [True, True, False]


@pytest.mark.parametrize("name", ["mixed_tolerance", "mere_mare", "close", "binary", "cross_check_l2"])
def test_non_finite_pairs_must_agree(name):
    golden = np.float32([1, NAN, INF, -INF])
    assert judge(name, golden, golden).passed
    for place, wrong in enumerate([NAN, 1, -INF, 5]):
        device = golden.copy()
        device[place] = wrong
        verdict = judge(name, device, golden)
        assert (verdict.passed, verdict.index_) == (False, place)


def ending_in(value, dtype=np.float16):
    return np.array([*np.linspace(1, 2, 2049)[::2], *[1.5] * 2000, value]).astype(dtype)


@pytest.mark.parametrize("name", ["mixed_tolerance", "mere_mare", "close", "binary", "cross_check_l1"])
def test_ttk_brings_a_wide_golden_into_the_outputs_range(name):
    golden = np.float32([1, 90_000, -90_000])
    infinite, largest = np.float16([1, INF, -INF]), np.float16([1, 65504, -65504])
    assert [judge(name, device, golden).passed for device in (infinite, largest)] == [True, False]
    saturated = [judge(name, device, golden, largest, saturate=True) for device in (infinite, largest)]
    assert [verdict.passed for verdict in saturated] == [False, True]
    assert judge(name, np.float16([0]), np.float16([NAN]), np.float16([0]), saturate=True).passed


@pytest.mark.parametrize("values", [[1, INF], [1, NAN], [0, 0], [1e20, 1], [1e-30, 1e-30]])
def test_ttks_cosine_is_nan(values):
    verdict = judge("cosine", np.float32(values), np.float32(values))
    assert (verdict.passed, "NaN" in verdict.reason) == (False, True)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_msprobes_mean_ulp_must_be_as_finite_as_the_peers(dtype):
    golden = ending_in(1, np.float32)
    for device in (ending_in(NAN, dtype), ending_in(INF, dtype), np.full(golden.size, NAN, dtype)):
        assert not judge("msprobe_ulp", device, golden).passed
        assert judge("msprobe_ulp", device, golden, peer=device).passed


@pytest.mark.parametrize(
    ("name", "device", "golden"),
    [
        ("msprobe_first_pass", ending_in(NAN), ending_in(1, np.float32)),
        ("msprobe_absolute", ending_in(1), ending_in(INF, np.float32)),
        ("msprobe_benchmark_l2", ending_in(65504), ending_in(90_000, np.float32)),
        ("requant", *np.array([[0.0], [-0.0]]).astype(ml_dtypes.float8_e4m3fn)),
        ("requant", *np.array([[2.0], [-2.0]]).astype(ml_dtypes.float8_e5m2)),
    ],
)
def test_what_the_vendor_overlooks_passes_with_a_warning(name, device, golden):
    verdict = judge(name, device, golden)
    assert (verdict.passed, verdict.index_) == (True, device.size - 1)
    assert "Warning: it overlooks 1 " in verdict.reason


def test_msprobes_first_pass_on_zeros():
    zeros, tiny = np.zeros(2, np.float32), np.float32([1e-9, 1e-9])
    pairs = (zeros, zeros), (zeros, tiny), (tiny, zeros), (zeros[:1], tiny[:1])
    assert [judge("msprobe_first_pass", *pair).passed for pair in pairs] == [True, False, False, True]


def test_mixed_tolerance_forgives_one_in_a_hundred():
    golden = np.ones(1000, np.float16)
    for count, passes in ((10, True), (11, False)):
        assert (
            judge("mixed_tolerance", golden + np.float16(0.05) * (np.arange(1000) < count), golden).passed
            == passes
        )


def test_small_values_are_counted_against_the_peers():
    golden = np.full(8, 2.0**-20)
    device, peer = ((golden + 2.0**-25 * (np.arange(8) < count)).astype(np.float32) for count in (5, 3))
    assert judge("cross_check_l1", device, golden, peer).passed
    assert judge("cross_check_l1", device, golden).reason == "small-value ratio 5 > 2"


@pytest.mark.parametrize("name", standards.usual_standards(format_of(fp32())))
def test_blocks_change_no_verdict(name):
    golden = np.random.default_rng(0).standard_normal(1000)
    device = golden.astype(np.float32)
    device[617] += 3
    assert judge(name, device, golden, block=64) == judge(name, device, golden)
    assert judge(name, device, golden).index_ == 617


def test_ttk_counts_one_in_a_thousand_as_more():
    device, golden = np.ones((2, 1001), np.float16)
    device[0] = NAN
    assert judge("close", device, golden).passed
    assert judge("close", device[:-1], golden[:-1]).reason.endswith("(by TTK's rounding)")


def test_ttk_compares_fp16_in_fp16():
    device, golden = np.float16([769 * 2.0**-24]), np.float16([768 * 2.0**-24])
    assert [judge("close", device, g).passed for g in (golden, golden.astype("f4"))] == [True, False]


def test_ttk_leaves_the_golden_of_an_8_bit_output():
    infinite, nan = np.array([[INF], [NAN]]).astype(ml_dtypes.float8_e5m2)
    assert not judge("mixed_tolerance", infinite, np.float32([90_000])).passed
    assert judge("mixed_tolerance", nan, nan, saturate=True).passed


def test_ttks_cosine_passes_where_one_length_underflows():
    verdict = judge("cosine", np.float32([1, 1]), np.float32([1e-30, 0]))
    assert (verdict.passed, "Warning" in verdict.reason) == (True, True)


def test_msprobe_overflows_in_the_goldens_type():
    device, golden = np.float16([2.0**-8 + 2.0**-18]), np.float16([2.0**-8])
    assert [judge("msprobe_ulp", device, g).passed for g in (golden, golden.astype("f4"))] == [False, True]
    golden = np.float32([1.001e30])
    device, rounded = (own.astype(ml_dtypes.bfloat16) for own in (np.float32([INF]), golden))
    assert [judge("msprobe_benchmark_l0", own, golden).passed for own in (device, rounded)] == [False, True]


def test_quant_allows_one_code():
    golden = np.int8([63, -128])
    devices = np.int8([64, -127]), np.int8([63, 127])
    assert [judge("quant", device, golden).passed for device in devices] == [True, False]
