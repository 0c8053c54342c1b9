"""Faults that people met on devices, each as a dump. The bit patterns are the reports', or worked by hand."""

import ml_dtypes
import numpy as np
import pytest

import precisionlab as pl

A3 = pl.Chip("ascend910b")


def fp32(*bits):
    return np.array(bits, np.uint32).view(np.float32)


def says(explanation, *phrases):
    text = " ".join([explanation.summary, *explanation.findings])
    return all(phrase in text for phrase in phrases)


def test_precise_division_of_a_tiny_value_by_itself():
    x, low = fp32(0x00800000, 0x40400000), fp32(0x3F7FFFFF, 0x3F800000)
    today = pl.explain(low, pl.op("div", algo="PRECISION_0ULP_FTZ_TRUE"), inputs=(x, x))
    assert today.causes == {"unexplained": 1}
    assert today.models.loc[0, ["mode", "matching"]].tolist() == ["before its fix", 2]
    before = pl.explain(low, pl.op("div", algo="PRECISION_0ULP_FTZ_TRUE", version="before"), inputs=(x, x))
    assert before.causes == {"within_bound": 1}
    assert says(before, "the documented bound is 0 ULP")


def test_the_high_precision_flag_does_nothing_on_an_a3():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(0.5, 200, (2, 4096)).astype(np.float32)
    device = a / b
    device.view(np.int32)[rng.choice(4096, 244, replace=False)] += rng.choice([-1, 1], 244).astype(np.int32)
    found = pl.explain(device, "div", inputs=(a, b), golden=a / b, chip=A3)
    assert (found.causes, found.passed) == ({"within_bound": 244}, True)
    assert says(found, "5.96%", "fits the raw divider, and not a 0-ULP mode")
    precise = pl.op("div", algo="PRECISION_0ULP_FTZ_FALSE")
    with pytest.raises(pl.Unsupported, match="takes no algo"):
        pl.explain(device, precise, inputs=(a, b), chip=A3)
    claimed = pl.explain(device, precise, inputs=(a, b))
    assert (claimed.causes, claimed.passed) == ({"unexplained": 244}, False)
    assert says(claimed, "allows all of the unexplained values", "INTRINSIC")


@pytest.mark.parametrize("chip", ["ascend910b", "ascend950"])
def test_rsqrt_has_nine_good_bits(chip):
    x = fp32(0x3F800008, 0x3F6E0CCE)
    found = pl.explain(fp32(0x3F7F8000, 0x3F848000), "rsqrt", inputs=(x,), chip=chip)
    assert found.causes == {"estimate": 2}
    assert found.device.max_steps == 32760
    assert found.models.chip[0] == "ascend910b"
    assert says(found, "Rsqrt is a table estimate", "low 15 bits")
    assert says(found, "departs from the kernel") == (chip == "ascend950")


@pl.kernel
def sigmoid_by_reciprocal(m, x):
    return m.reciprocal(m.add(m.exp(m.mul(x, -1.0)), 1.0))


@pl.kernel
def sigmoid_by_division(m, x):
    return m.div(1.0, m.add(m.exp(m.mul(x, -1.0)), 1.0))


@pytest.mark.parametrize("kernel", [sigmoid_by_reciprocal, sigmoid_by_division])
def test_sigmoid_through_reciprocal(kernel):
    found = pl.explain(fp32(0x3F7E8000), kernel, inputs=(fp32(0x40B00000),), golden=fp32(0x3F7EF543), chip=A3)
    assert found.causes == {"estimate": 1}
    assert (found.worst.want[0], found.golden.max_steps) == ("0x3F7EF542", 1)
    assert says(found, "Reciprocal is a table estimate")


@pl.kernel
def softplus_gradient(m, grad, z):
    e = m.exp(z)
    return m.div(m.mul(grad, e), m.add(e, 1.0))


def test_a_flushed_exp_erases_a_gradient():
    inputs = fp32(0x7F7FFFFF), fp32(0xC2B00000)
    found = pl.explain(fp32(0), softplus_gradient, inputs=inputs, golden=fp32(0x4003DB88))
    assert found.causes == {"flushed": 1}
    assert says(found, "first step to flush is exp (test_field_dumps.py:", "FTZ_FALSE keeps it")


@pytest.mark.parametrize("mode", [None, "round"])
def test_the_output_cast_rounds_ties_away(mode):
    x = fp32(0x3F800000, 0x3F801000, 0x3F803000)
    device, golden = np.array([[0x3C00, 0x3C01, 0x3C02], [0x3C00, 0x3C00, 0x3C02]], np.uint16).view(
        np.float16
    )
    found = pl.explain(device, pl.op("cast", to="fp16", mode=mode), inputs=(x,), golden=golden)
    assert found.causes == {"cast_tie": 1}
    assert found.standards.set_index("standard").loc["mere_mare", "index"] == 1


@pytest.mark.parametrize("kernel", ["mul_add", pl.kernel(lambda m, a, b, c: m.add(m.mul(a, b), c))])
def test_the_device_fuses_and_the_golden_does_not(kernel):
    a, c = fp32(0x3F800800), fp32(0xBF801000)
    found = pl.explain(fp32(0x33800000), kernel, inputs=(a, a, c), golden=fp32(0))
    assert (found.causes, found.device.misrounded, found.golden.misrounded) == ({"fusion": 1}, 0, 1)
    assert says(found, "The device is right", "more exact side")


@pytest.mark.parametrize("chip", ["ascend910b", "ascend950"])
def test_the_device_does_not_fuse(chip):
    a, c = fp32(0x3F800800), fp32(0xBF801000)
    assert pl.explain(fp32(0), "mul_add", inputs=(a, a, c), chip=chip).causes == {"fusion": 1}


@pl.kernel(reference="logaddexp")
def logaddexp(m, a, b):
    return m.add(m.max(a, b), m.ln(m.add(m.exp(m.neg(m.abs(m.sub(a, b)))), 1.0)))


def test_logaddexp_returns_zero_for_a_small_result():
    found = pl.explain(fp32(0), logaddexp, inputs=(fp32(0), fp32(0xC1880000)), golden=fp32(0x3331CF18))
    assert (found.causes, found.golden.misrounded) == ({"cancellation": 1}, 0)
    assert says(found, "ln (test_field_dumps.py:", "lost up to add (")


def test_the_goldens_running_sum_is_the_inaccurate_side():
    x = fp32(0x4B800000, 0, 0x3F800000, 0x3F800000)
    found = pl.explain(fp32(0x4B800001), "reduce_sum", inputs=(x,), golden=fp32(0x4B800000))
    assert (found.causes, found.passed) == ({"golden_wrong": 1}, True)
    assert says(found, "It matches sums in sequence")


def test_fp64_to_bf16_rounded_twice():
    x = np.array([0x3FF0100000001000], np.uint64).view(np.float64)
    twice, once = np.array([[0x3F80], [0x3F81]], np.uint16).view(ml_dtypes.bfloat16)
    found = pl.explain(once, pl.op("cast", to="bf16"), inputs=(x,), golden=twice)
    assert found.causes == {"golden_wrong": 1}
    assert says(found, "rounded twice")
    assert pl.explain(twice, pl.op("cast", to="bf16"), inputs=(x,), chip="ieee").causes == {"cast_tie": 1}


def test_a_variance_in_one_pass_cancels():
    @pl.kernel
    def one_pass(m, x):
        mean = x.mean(axis=-1, keepdims=True)
        return (x - mean) / np.sqrt(np.maximum((x * x).mean(axis=-1, keepdims=True) - mean * mean, 0) + 1e-5)

    x = np.float32([[4096, 4096.5, 4097, 4097.5]])
    right = pl.correctly_rounded(one_pass, x)
    assert right.view("u4").tolist() == [[0xBFABBA2F, 0xBEE4F83E, 0x3EE4F83E, 0x3FABBA2F]]
    wrong = np.uint32([[0xC36D2BBB, 0xC29E1D28, 0x429E1D28, 0x436D2BBB]]).view("f4")
    assert pl.explain(wrong, one_pass, inputs=(x,), chip="910b").causes == {"cancellation": 4}
