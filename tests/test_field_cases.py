"""Faults met in the field: each wrong value is reproduced, and the right one computed."""

import precisionlab as pl
from precisionlab.formats.bits import from_bits, to_bits
from precisionlab.formats.format import FP32, FP64

A950, A910B, IEEE = pl.Chip("ascend950"), pl.Chip("ascend910b"), pl.Chip("ieee")


def fp32(*codes):
    return from_bits(codes, FP32)


def code(array):
    return to_bits(array).item()


def test_rsqrt_on_the_910b_has_nine_good_bits():
    x = fp32(0x3F800008)
    assert code(A910B.rsqrt(x)) == 0x3F7F8000
    assert code(pl.correctly_rounded("rsqrt", x)) == 0x3F7FFFF8
    assert pl.sweep("rsqrt", inputs=(x,), chip=A910B).max_steps == 32760


def test_sigmoid_through_the_reciprocal_estimate():
    @pl.kernel
    def sigmoid(m, x, *, estimate=True):
        denominator = m.add(m.exp(m.mul(x, -1.0)), 1.0)
        return m.reciprocal(denominator) if estimate else m.div(1.0, denominator)

    x = fp32(0x40B00000)
    assert code(sigmoid(A910B, x)) == 0x3F7E8000
    assert code(sigmoid(A910B, x, estimate=False)) == 0x3F7EF543
    assert code(pl.correctly_rounded(sigmoid, x)) == 0x3F7EF542
    assert code(pl.correctly_rounded("sigmoid", x)) == 0x3F7EF542
    assert code(pl.op("sigmoid")(A910B, x)) == 0x3F7EF543


def test_a_flushed_exp_erases_a_gradient():
    @pl.kernel
    def gradient(m, grad, z, *, algo=None):
        power = m.exp(z, algo=algo)
        return m.div(m.mul(grad, power), m.add(1.0, power))

    grad, z = fp32(0x7F7FFFFF), fp32(0xC2B00000)
    assert code(gradient(A950, grad, z)) == 0
    assert code(pl.correctly_rounded(gradient, grad, z)) == 0x4003DB88
    assert code(pl.correctly_rounded("exp", z)) == 0x0041EDC4
    assert abs(code(gradient(A950, grad, z, algo="PRECISION_1ULP_FTZ_FALSE")) - 0x4003DB88) <= 2


def test_the_output_cast_rounds_ties_away():
    x = fp32(0x3F801000)
    assert code(A950.cast(x, "fp16", "CAST_ROUND")) == 0x3C01
    assert code(A950.cast(x, "fp16", "CAST_RINT")) == 0x3C00
    result = pl.sweep(pl.op("cast", to="fp16", mode="round"), inputs=(x,))
    assert (result.misrounded, result.max_ulp) == (1, 0.5)


def test_the_device_fuses_and_the_golden_does_not():
    a, c = fp32(0x3F800800), fp32(0xBF801000)
    assert code(A950.add(A950.mul(a, a), c)) == 0
    assert code(A950.mul_add(a, a, c)) == code(pl.correctly_rounded("mul_add", a, a, c)) == 0x33800000


def test_logaddexp_returns_zero_for_a_small_result():
    @pl.kernel
    def logaddexp(m, a, b):
        return m.add(m.max(a, b), m.ln(m.add(1.0, m.exp(m.neg(m.abs_sub(a, b))))))

    a, b = fp32(0), fp32(0xC1880000)
    assert code(logaddexp(A950, a, b)) == 0
    assert code(pl.correctly_rounded(logaddexp, a, b)) == 0x3331CF18
    assert code(pl.correctly_rounded("logaddexp", a, b)) == 0x3331CF18
    assert pl.sweep(logaddexp, reference="logaddexp", inputs=(a, b)).max_steps == 0x3331CF18


def test_the_running_sum_is_the_inaccurate_side():
    x = fp32(0x4B800000, 0, 0x3F800000, 0x3F800000)
    assert code(A950.reduce_sum(x, order="sequential")) == 0x4B800000
    assert code(A950.reduce_sum(x)) == code(pl.correctly_rounded("reduce_sum", x)) == 0x4B800001
    assert code(A950.reduce_sum(x, order="pairwise")) == 0x4B800001
    assert (
        pl.measure(A950.reduce_sum(x, order="sequential"), reference="reduce_sum", inputs=(x,)).max_ulp == 1
    )


def test_fp64_to_bf16_through_fp32_rounds_twice():
    x = from_bits(0x3FF0100000001000, FP64)
    assert code(IEEE.cast(IEEE.cast(x, "fp32"), "bf16")) == 0x3F80
    assert code(IEEE.cast(x, "bf16")) == 0x3F81
    assert code(pl.correctly_rounded("cast", x, dtype="bf16")) == 0x3F81
