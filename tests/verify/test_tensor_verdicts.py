"""Verdicts that old flushing, or luck near zero, must not decide."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import precisionlab as pl


def drawn(dtype, *shape, seed=0):
    return pl.inputs.normal(1, seed=seed).array(dtype, shape)


def test_old_flushing_hides_no_fault_in_the_normal_region():
    @pl.kernel
    def halved(m, a, b):
        quotient = m.div(a, b, algo="PRECISION_0ULP_FTZ_FALSE")
        return np.where((a >= 1) & (a < 256), quotient * 0.5, quotient)

    v = pl.verify("div", halved, reference="div", dtype="fp32", inputs=pl.inputs.random_bits(10**5))
    assert v.fixed > v.broken > 1000
    assert set(v.by_model.values()) == {"regressed"}
    assert "normal region" in v.reason


@pl.kernel
def attention(m, q, k, v, tile=512, scale_of_last_row=1):
    out, total, top = 0, 0, None
    for j in range(0, len(k), tile):
        scores = q @ k[j : j + tile].T / 8
        earlier, top = top, scores.max(axis=-1, keepdims=True)
        top = top if earlier is None else np.maximum(top, earlier)
        weights, shrink = np.exp(scores - top), 0 if earlier is None else np.exp(earlier - top)
        out = out * shrink + weights.astype(q.dtype) @ v[j : j + tile]
        total = total * shrink + weights.sum(axis=-1, keepdims=True)
    out = out / total
    return np.concatenate([out[:-1], out[-1:] * scale_of_last_row]).astype(q.dtype)


@pytest.mark.parametrize("seed", range(8))
def test_another_tile_is_no_regression_and_one_bad_row_is(seed):
    inputs = tuple(drawn("fp16", rows, 64, seed=3 * seed + n) for n, rows in enumerate((16, 512, 512)))
    retiled = attention.bind(tile=64)
    assert "regressed" not in pl.verify(attention, retiled, inputs=inputs).by_model.values()
    if seed == 0:
        faulty = pl.verify(attention, retiled.bind(scale_of_last_row=1.005), inputs=inputs)
        assert (faulty.verdict, "root mean square" in faulty.reason) == ("regressed", True)


def test_noise_in_a_row_of_zeros_hides_no_fault_in_the_others():
    x = np.float32([[0, 0, 0, 0], *[[1, 2, 3, 4]] * 20])
    before, after = x.copy(), x.copy()
    before[0], before[1:] = 1e3, np.nextafter(x[1:], 9)
    after[1, 1] = 2.5
    same = pl.kernel(lambda m, x: x[::-1][::-1])
    assert pl.verify(lambda x: before, lambda x: after, reference=same, inputs=(x,)).verdict == "regressed"


def test_the_models_vary_the_matrix_unit():
    @pl.kernel
    def product(m, a, b, parts=1, accumulation=None):
        step = len(b) // parts
        cuts = [slice(start, start + step) for start in range(0, len(b), step)]
        return sum(m.matmul(a[:, cut], b[cut], accumulation=accumulation) for cut in cuts)

    inputs = drawn("fp16", 32, 512), drawn("fp16", 512, 32, seed=1)
    v = pl.verify(product, product.bind(parts=2), inputs=inputs)
    named = product.bind(accumulation={"block": 1})
    declared = pl.verify(named, named.bind(parts=2), inputs=inputs)
    counts = v.to_data()["counts_by_model"]
    assert counts["matmul_block_1"] == declared.to_data()["counts_by_model"]["matmul_truncating"]
    assert counts["matmul_block_1"] != counts["nearest"]
    assert len(pl.verify("add", "add", inputs=(inputs[0], inputs[0])).by_model) == 4


def test_a_flip_at_a_tie_is_luck_unless_the_kernel_rounded_correctly():
    x = np.float32([1 + 2**-11 + 2**-22, 3])
    narrow = pl.kernel(lambda m, x: x.astype("fp16"))

    def verdict(second):
        before, after = np.float16([1 + 2**-10, second]), np.float16([1, second])
        return pl.verify(lambda x: before, lambda x: after, reference=narrow, inputs=(x,)).verdict

    assert (verdict(3), verdict(3 + 2**-9)) == ("regressed", "equivalent")


def test_reordered_terms_are_harmless_though_they_cancel_and_a_fault_is_not():
    left, right = pl.kernel(lambda m, a, b, c: a + b + c), pl.kernel(lambda m, a, b, c: a + (b + c))
    faulty = pl.kernel(lambda m, a, b, c: np.where(abs(a - 1) < 0.01, 1.02 * (a + (b + c)), a + (b + c)))
    for seed in range(10):
        inputs = tuple(drawn("fp16", 5000, seed=3 * seed + n) for n in range(3))
        assert [pl.verify(left, after, inputs=inputs).verdict for after in (right, faulty)] == [
            "equivalent",
            "regressed",
        ]


def test_outputs_that_move_with_their_row_count_as_fewer():
    x, same = np.full((9, 100), 1.5, np.float32), pl.kernel(lambda m, x: x[::-1])
    off, rows = np.nextafter(x, 2), np.arange(9)[:, None]

    def verdict(worse):
        before, after = np.where(worse, x, off), np.where(worse, off, x)
        return pl.verify(lambda x: before, lambda x: after, reference=same, inputs=(x,)).verdict

    assert (verdict(rows < 6), verdict(np.arange(100) < 66)) == ("equivalent", "regressed")


def test_the_trial_of_verdicts_on_one_seed():
    script = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "trials" / "verdicts.py"))
    found = list(script["trial"]([0], script["FAMILIES"] + script["FEW_SUMS"]))
    assert len(found) == 144
    assert [why for kind, why, verdict in found if (kind == "planted") != (verdict == "regressed")] == []


def test_old_cancellation_hides_no_fault_in_larger_results():
    gelu, x = pl.kernel(lambda m, x: x * 0.5 * (m.erf(x * 2**-0.5) + 1)), drawn("fp32", 20_000) * 3
    right = pl.correctly_rounded(gelu, x)
    halved = np.where((x > 3) & (x < 3.05), right / 2, right)
    assert pl.verify(gelu, lambda x: halved, inputs=(x,)).verdict == "regressed"


def test_a_rows_size_hides_no_lost_small_outputs():
    x = drawn("fp32", 16, 200) * 5
    right = pl.correctly_rounded("softmax", x)
    assert pl.verify("softmax", lambda x: right * (right > 1e-10), inputs=(x,)).verdict == "regressed"


def test_a_rows_size_hides_no_fault_in_small_outputs_where_nothing_cancels():
    x = drawn("fp16", 64, 256)
    right = pl.correctly_rounded("softmax", x)
    halved = np.where(x < -2.8, right / 2, right)
    narrow = pl.kernel(lambda m, x: np.exp(x - 4) / np.exp(x - 4).sum(axis=-1, keepdims=True))
    assert pl.verify(narrow, lambda x: right, inputs=(x,)).verdict == "fixed"
    assert pl.verify(narrow, lambda x: halved, inputs=(x,)).verdict == "regressed"


@pytest.mark.parametrize(
    ("factor", "verdicts"), [(1, ("fixed", "improved")), (0, ("regressed",)), (0.5, ("regressed",))]
)
def test_a_rows_size_hides_no_fault_in_a_weak_column(factor, verdicts):
    a, b = drawn("fp16", 32, 256), drawn("fp16", 256, 256, seed=1)
    b[:, -1] *= np.float16(1e-4)
    split = pl.kernel(
        lambda m, a, b: (a[:, :128] @ b[:128]).astype("fp16") + (a[:, 128:] @ b[128:]).astype("fp16")
    )
    whole = pl.kernel(lambda m, a, b: (a @ b * np.float32([1] * 255 + [factor])).astype("fp16"))
    assert pl.verify(split, whole, inputs=(a, b)).verdict in verdicts


@pl.kernel
def total(m, x, parts=1, scale=1.0, through=None):
    y = sum(x[..., start::parts].sum(axis=-1) for start in range(parts)) * scale
    return y if through is None else y.astype(through).astype(y.dtype)


@pytest.mark.parametrize("rows", [1, 4])
def test_few_sums_in_another_order_are_no_regression_and_a_fault_in_their_noise_is(rows):
    reordered, unlucky = total.bind(parts=2), 0
    for seed in range(12):
        inputs = (drawn("fp32", rows, 256, seed=seed),)
        v = pl.verify(total, reordered, inputs=inputs)
        assert "regressed" not in v.by_model.values()
        unlucky += v.broken > v.fixed == 0
        assert pl.verify(total, reordered.bind(scale=1 + 2**-21), inputs=inputs).verdict == "regressed"
    assert unlucky


def test_a_narrower_format_is_no_luck():
    terms = np.float16([[2048, 1, 1, 0, 0, 0, 0, 14]])
    v = pl.verify(total.bind(parts=8), total.bind(parts=8, through="bf16"), inputs=(terms,))
    assert (v.fixed, v.verdict, "narrower format" in v.reason) == (1, "regressed", True)


def test_a_narrower_sum_is_no_luck():
    wide = pl.kernel(lambda m, x: (x * x + 1).astype("fp32").sum(axis=-1).astype("fp16"))
    narrow = pl.kernel(lambda m, x: (x * x + 1).sum(axis=-1))
    assert pl.verify(wide, narrow, inputs=(drawn("fp16", 16, 2048),)).verdict == "regressed"


def test_an_early_cast_is_no_luck_in_few_rows():
    @pl.kernel
    def shares(m, x, through="fp32"):
        wide = x.astype("fp32")
        return (wide / wide.sum(axis=-1, keepdims=True).astype(through).astype("fp32")).astype("fp16")

    inputs = (abs(drawn("fp16", 2, 256)) + np.float16(1),)
    assert pl.verify(shares, shares.bind(through="fp16"), inputs=inputs).verdict == "regressed"


def test_another_mode_is_no_luck():
    @pl.kernel
    def mean(m, x, algo=None):
        return m.div(x.sum(axis=-1), 7.0, algo=algo)

    x = np.arange(1, 65, dtype=np.float32).reshape(8, 8)
    v = pl.verify(mean.bind(algo="PRECISION_0ULP_FTZ_FALSE"), mean, inputs=(x,))
    assert v.by_model["away"] == "regressed"


def test_the_outputs_of_one_vector_move_with_their_sum():
    @pl.kernel
    def shares(m, x, parts=1):
        return x / total(m, x, parts=parts)

    found = [
        pl.verify(shares, shares.bind(parts=3), inputs=(abs(drawn("fp32", 256, seed=seed)),))
        for seed in range(8)
    ]
    assert any(v.broken > 2 * v.fixed + 20 for v in found)
    assert "regressed" not in {v.verdict for v in found}


def test_a_rare_fault_in_the_noise_shows_in_real_arithmetic_and_a_rounded_constant_does_not():
    @pl.kernel
    def centred(m, x, share=1 / 96, scales=1.0):
        return (x - x.sum(axis=-1, keepdims=True) * share) * scales

    x = drawn("fp32", 8, 96) + 3
    smallest = abs(pl.correctly_rounded(centred, x)).argsort(axis=None)[:3]
    scales = np.ones_like(x)
    scales.flat[smallest] += 2.0**-20
    assert "real arithmetic" in pl.verify(centred, centred.bind(scales=scales), inputs=(x,)).reason
    rounded = pl.kernel(lambda m, x: x - x[:, ::-1].sum(axis=-1, keepdims=True) * float(np.float32(1 / 96)))
    assert "real arithmetic" not in pl.verify(centred, rounded, inputs=(x,)).reason
