"""Settings that the device has and the user did not declare."""

import runpy
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import precisionlab as pl

RNG = np.random.default_rng(0)
A, B = RNG.standard_normal((16, 4096), np.float32), RNG.standard_normal((4096, 16), np.float32)
X = RNG.standard_normal(2000, np.float32) * 20


def test_the_trial_of_diagnoses_on_one_seed():
    trial = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "trials" / "diagnoses.py"))[
        "trial"
    ]
    found = list(trial([2]))
    assert len(found) == 30
    assert [description for _, result, description in found if result != "right"] == []


@pl.kernel
def attention(m, q, kt):
    return pl.op("softmax")(m, ((q @ kt).astype("fp16") / 4).astype("fp32")).astype("fp16")


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(("saturate", "cause"), [(False, "overflow"), (True, "saturation")])
def test_scores_that_overflow(saturate, cause, declared):
    inputs, chip = (np.float16([[256, 1]]), np.float16([[256] * 3, [0, 4, 8]])), pl.Chip("910b")
    device = chip.replace(saturate=saturate)
    found = pl.explain(
        attention(device, *inputs), attention, inputs=inputs, chip=device if declared else chip
    )
    assert found.causes == {cause: 3}
    assert found.worst.sort_values("index")["want"].tolist() == ["0x2DC3", "0x33D5", "0x3952"]
    assert any("first step to overflow is cast (test_undeclared" in finding for finding in found.findings)


def test_a_mask_that_overflows_is_no_cause():
    masked = pl.kernel(lambda m, x, mask: pl.op("softmax")(m, (x + mask + mask).astype("fp32")))
    x, mask = X.reshape(20, -1).astype(np.float16), np.float16([0, -60_000] * 50)
    found = pl.explain(masked(pl.Chip(intrinsic="away"), x, mask), masked, inputs=(x, mask))
    assert found.passed
    assert found.device.misrounded > 500 > 0 == found.causes["overflow"]


@pytest.mark.parametrize("chip", ["910b", "950"])
def test_a_truncating_quantiser_is_not_an_estimate(chip):
    quantise = pl.kernel(lambda m, x: m.cast(m.cast(x / 0.5, "fp32", "rint").astype("fp16"), "int8", "rint"))
    x = X.clip(-60, 60)
    found = pl.explain(np.trunc(x * 2).astype(np.int8), quantise, inputs=(x,), chip=chip)
    assert set(found.causes) == {"cast_mode"}
    assert "CAST_TRUNC" in found.findings[0]


def test_a_setting_that_fits_a_few_elements_by_chance_is_not_named():
    narrow = pl.kernel(lambda m, x: x.astype("fp16"))
    device = X.astype(np.float16)
    device[:40] = pl.Chip().cast(X[:40], "fp16", "trunc")
    found = pl.explain(device, narrow, inputs=(X,))
    assert set(found.causes) == {"unexplained"}
    assert found.summary.startswith("I cannot tell")


def test_an_error_inside_the_worst_case_bound():
    clean = A @ B
    assert not any("Warning" in own for own in pl.explain(clean, "matmul", inputs=(A, B)).findings)
    narrowed = pl.explain(clean.astype(np.float16).astype(np.float32), "matmul", inputs=(A, B))
    assert narrowed.causes["narrowed"] > 250
    assert "the output narrowed to fp16" in narrowed.findings[0]
    clean[3, 3] *= 1.002
    found = pl.explain(clean, "matmul", inputs=(A, B))
    assert (found.passed, found.summary[:13]) == (True, "I cannot tell")
    assert "at index 51," in found.findings[0]


@pytest.mark.parametrize(
    ("total", "cause"), [(0.5, "sum_order"), (1, "sum_order"), (2, "sum_order"), (3, "unexplained")]
)
def test_a_sum_in_any_order(total, cause):
    terms = np.float32([2**24, 1, -(2**24), 0.5])
    found = pl.explain(np.float32(total), "reduce_sum", inputs=(terms,), chip="910b")
    assert (found.causes, found.worst["want"][0]) == ({cause: 1}, "0x3FC00000")


def test_one_row_with_another_sum_is_no_exact_factor():
    normalise = pl.kernel(lambda m, x: x / x.sum(axis=-1, keepdims=True))
    x = np.float32([[1, 2, 3, 4, 5]])
    assert pl.explain(x / 7, normalise, inputs=(x,)).patterns == []
    assert (
        "exact factor" in pl.explain(np.tile(x, (2, 1)) / 7, normalise, inputs=(np.tile(x, (2, 1)),)).summary
    )


def test_a_fault_in_nearly_every_element_is_no_run():
    cut = ((X * X).view("u4") & 0xFFFFFF00).view("f4")
    assert pl.explain(cut, "mul", inputs=(X, X)).summary.startswith("I cannot tell why")


def test_a_lost_tail_is_no_order_of_a_sum():
    terms = np.random.default_rng(0).uniform(0, 1, (64, 512)).astype(np.float16)
    lost, whole = (own.sum(axis=1, dtype="f4").astype("f2") for own in (terms[:, :-2], terms))
    assert not pl.explain(lost, "reduce_sum", inputs=(terms,)).passed
    assert "order" not in " ".join(pl.explain(whole, "reduce_sum", inputs=(terms,)).findings)


def test_one_flushed_element_among_many_faults_names_no_cause():
    x = np.float32([1e-20, *abs(X[:50])])
    device = np.float32([0, *(x[1:] * x[1:] * 1.001)])
    assert set(pl.explain(device, "mul", inputs=(x, x)).causes) == {"unexplained"}


def test_a_cast_that_wraps():
    x = (X * 4).astype(np.float16)
    found = pl.explain(
        np.rint(x).astype("i4").astype("i1"), pl.op("cast", to="int8", mode="rint"), inputs=(x,)
    )
    assert (set(found.causes), "wrap" in found.findings[0]) == ({"saturation"}, True)


def test_the_other_way_to_take_running_sums():
    x = X.reshape(20, -1)
    assert "sum_order" in pl.explain(pl.Chip().cumsum(x, variant="sklansky"), "cumsum", inputs=(x,)).causes


def test_a_bound_as_wide_as_the_value_does_not_pass_in_silence():
    chip, rng = pl.Chip(), np.random.default_rng(3)
    positive, signed = (
        chip.cast(np.float32(x), "bf16")
        for x in (rng.uniform(0.5, 1.5, (16, 257)), rng.normal(size=(16, 257)))
    )
    for terms, device in (
        (positive, chip.atomic_add(positive[:, :129])),
        (signed, np.zeros(16, signed.dtype)),
    ):
        assert pl.explain(device, "atomic_add", inputs=(terms,)).summary.startswith("I cannot tell")
        shuffled = chip.atomic_add(terms[:, [0, *(1 + rng.permutation(256))]])
        assert "Explained" in pl.explain(shuffled, "atomic_add", inputs=(terms,)).summary


@pytest.mark.parametrize("length", [8, 4096])
def test_one_bad_row_stands_out_among_sums_in_any_order(length):
    rng = np.random.default_rng(0)
    terms = rng.standard_normal((32, length), np.float32)
    sums = np.cumsum(rng.permuted(terms, axis=1), axis=1)[:, -1].copy()
    sums[5] -= 0.01
    found = pl.explain(sums, "reduce_sum", inputs=(terms,))
    assert found.causes["sum_order"] > 5
    assert np.flatnonzero(found.mask("unexplained")).tolist() == [5]


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "softmax"])
def test_a_library_function_on_bf16_runs_between_casts(name):
    x = pl.inputs.normal(1).array("bf16", (4, 64))
    y = pl.op(name)(pl.Chip(), x.astype(np.float32)).astype(x.dtype)
    y[2, 3] *= 2
    found = pl.explain(y, name, inputs=(x,))
    assert found.causes["unexplained"] == 1
    assert any("between two casts" in finding for finding in found.findings)


def test_one_wanted_value_shows_no_factor():
    x = np.float16([-200] * 20 + [3] * 5 + [-200] * 20)
    found = pl.explain(np.maximum(x, -127).astype(np.int8), pl.op("cast", to="int8"), inputs=(x,))
    assert (found.passed, "factor" in found.summary) == (False, False)


def test_each_step_of_one_line_is_tried():
    triple = pl.kernel(lambda m, a, b, c: a * b * c)
    a, b, c = X[:1500].reshape(3, -1)
    found = pl.explain((a * b).astype("f2").astype("f4") * c, triple, inputs=(a, b, c))
    assert set(found.causes) == {"narrowed"}
    assert "number 1 there" in found.findings[0]


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_a_product_with_a_narrow_total(dtype):
    a, b, total = A[:, :256], B[:256], np.zeros((16, 16), np.float32)
    for k in range(0, 256, 64):
        total = (total + a[:, k : k + 64] @ b[k : k + 64]).astype(dtype).astype(np.float32)
    found = pl.explain(total, "matmul", inputs=(a, b))
    assert (found.passed, found.causes["narrowed"] > 250) == (True, True)
    assert "64 at a time" in found.findings[0]


def test_a_long_sum_that_stalls_in_fp16():
    terms = abs(A)
    narrow = np.cumsum(terms.astype(np.float16), axis=1)[:, -1].astype(np.float32)
    assert pl.explain(narrow, "reduce_sum", inputs=(terms,)).causes == {"narrowed": 16}
    terms = abs(np.hstack([A, A / 2])).astype(np.float16)
    shuffled = np.cumsum(np.random.default_rng(0).permuted(terms, axis=1), axis=1)[:, -1]
    assert pl.explain(shuffled, "reduce_sum", inputs=(terms,), chip="910b").causes == {"sum_order": 16}


def test_one_bad_row_among_correctly_rounded_sums():
    terms = A[:, :100].astype(np.float16)
    sums = terms.sum(axis=1, dtype="f8")
    sums[abs(sums).argmax()] *= 1.005
    found = pl.explain(sums.astype(np.float16), "reduce_sum", inputs=(terms,), chip="910b")
    assert found.causes == {"unexplained": 1}


def test_an_output_that_was_never_written_does_not_pass_as_an_overflow():
    x, gamma = (A * 5).astype(np.float16), np.ones(4096, np.float16)
    found = pl.explain({"y": x * 0}, "rms_norm", inputs=(x, gamma))["y"]
    assert (found.passed, set(found.causes)) == (False, {"unexplained"})
    assert found.summary.startswith("I cannot tell why the output is blank")
    assert "narrowed to fp16" in found.summary


def test_a_device_with_another_sine():
    rotary = pl.kernel(lambda m, position, frequency: np.sin(position * frequency))
    inputs = position, frequency = np.arange(3800, 4096, dtype="f4"), np.linspace(0.1, 1, 296, dtype="f4")
    narrow = frequency.astype(ml_dtypes.bfloat16).astype(np.float32)
    right, wrong = (np.sin((position * own).astype("f8")).astype("f4") for own in (frequency, narrow))
    assert set(pl.explain(wrong, rotary, inputs=inputs, chip="910b").causes) == {"narrowed"}
    assert "another formula" in pl.explain(right, rotary, inputs=inputs, chip="910b").findings[0]
    declared = pl.kernel(lambda m, p, f: np.sin(p * f.astype("bf16").astype("fp32")))
    assert "is wrong" not in pl.explain(wrong, declared, inputs=inputs, chip="910b").summary


def test_a_truncating_matrix_unit_excuses_no_results_that_are_too_large():
    found = pl.explain((A @ B) * np.float32(1.0001), "matmul", inputs=(A, B))
    assert found.summary.startswith("I cannot tell whether")


def test_columns_with_larger_errors_are_no_stride():
    a, b = np.vstack([A, -A / 3])[:, :2048], np.hstack([B[:2048], B[2048:], B[1:2049]])
    assert "stride" not in pl.explain(a[:, 1:] @ b[1:], "matmul", inputs=(a, b)).summary


def test_a_cast_mode_has_no_rival_that_says_the_same():
    cut = (X.view("u4") >> 16).astype("u2").view(ml_dtypes.bfloat16)
    assert "Explained: cast_mode" in pl.explain(cut, pl.op("cast", to="bf16"), inputs=(X,)).summary


def test_scores_that_are_narrowed_and_saturate():
    wide = pl.kernel(lambda m, q, kt: pl.op("softmax")(m, (q @ kt) / 4).astype("fp16"))
    inputs, chip = (np.float16(A[:8, :64] * 300), np.float16(B[:64, :8] * 300)), pl.Chip("910b")
    found = pl.explain(attention(chip.replace(saturate=True), *inputs), wide, inputs=inputs, chip=chip)
    assert set(found.causes) == {"narrowed"}
    assert "narrowed to fp16, with saturation" in found.findings[0]


def test_a_golden_that_agrees_with_the_device_clears_it_of_blame():
    a, b = X[:1000], X[1000:]
    assert "golden is off in the same way" in pl.explain(b / a, "div", inputs=(a, b), golden=b / a).summary
    assert "device is wrong" in pl.explain(b / a, "div", inputs=(a, b), golden=a / b).summary
