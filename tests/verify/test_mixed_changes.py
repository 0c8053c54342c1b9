"""Changes that mend some outputs and harm others, and outputs that move with a shared sum."""

import numpy as np
import pytest

import precisionlab as pl


def drawn(dtype, *shape, seed=0):
    return pl.inputs.normal(1, seed=seed).array(dtype, shape)


@pl.kernel
def norm(m, x, axes=-1, parts=1, one_pass=False, wide=False, last_column=1.0, dropped=0):
    dtype, x = x.dtype, x.astype("fp32") if wide else x

    def mean(terms, end=None):
        total = sum(terms[..., n:end:parts].sum(axis=-1, keepdims=True) for n in range(parts))
        return total / terms.shape[-1]

    rows = {-1: x, 0: x.T, (1, 2): x.reshape(len(x), -1)}[axes]
    centred = rows - mean(rows)
    variance = (
        mean(rows * rows) - mean(rows) * mean(rows) if one_pass else mean(centred * centred, -dropped or None)
    )
    y = centred / np.sqrt(variance + 1e-5)
    y = y.T if axes == 0 else y.reshape(x.shape)
    return (y * np.array([1] * (y.shape[-1] - 1) + [last_column], y.dtype)).astype(dtype)


@pytest.mark.parametrize("rows", [1, 2])
def test_a_great_gain_in_few_rows_is_no_luck(rows):
    inputs, old = (drawn("fp32", rows, 512) + 300,), norm.bind(one_pass=True)
    assert pl.verify(old, norm, inputs=inputs).verdict == "improved"
    assert pl.verify(norm, old, inputs=inputs).verdict == "regressed"
    plain = (lambda x, own=own: own(pl.Chip(), x) for own in (old, norm))
    assert pl.verify(*plain, reference=norm, inputs=inputs).verdict == "improved"


@pytest.mark.parametrize(("axes", "shape"), [(0, (256, 8)), ((1, 2), (256, 12, 12)), ((1, 2), (6, 24, 24))])
def test_outputs_move_with_their_sum_along_any_axes(axes, shape):
    old = norm.bind(axes=axes)
    found = [pl.verify(old, old.bind(parts=2), inputs=(drawn("fp32", *shape, seed=n),)) for n in range(8)]
    assert "regressed" not in {v.verdict for v in found}
    assert any("too few sums" in v.reason for v in found)


def test_a_shared_sum_excuses_no_other_function():
    x = drawn("fp16", 2, 512)
    x[:, -1] = 1
    assert pl.verify(norm, norm.bind(dropped=1), inputs=(x,)).verdict == "regressed"


def test_an_improvement_hides_no_scaled_column():
    inputs = (drawn("fp16", 64, 512) + np.float16(4),)
    assert pl.verify(norm, norm.bind(wide=True), inputs=inputs).verdict in ("fixed", "improved")
    v = pl.verify(norm, norm.bind(wide=True, last_column=1.004), inputs=inputs)
    assert (v.verdict, "real arithmetic" in v.reason) == ("regressed", True)


def test_a_fault_below_the_old_errors_gets_a_warning():
    inputs = (drawn("fp32", 256, 512) + 1000,)
    v = pl.verify(norm.bind(one_pass=True), norm.bind(last_column=1.004), inputs=inputs)
    assert v.verdict == "improved"
    assert any("Check that this is meant" in note for note in v.caveats)


def test_an_approximation_that_beats_the_old_code_is_an_improvement():
    old = pl.kernel(lambda m, x: np.exp(x) - 1)
    new = pl.kernel(lambda m, x: np.where(abs(x) < 0.005, x + x * x * 0.5, np.exp(x) - 1))
    assert pl.verify(old, new, dtype="fp32", inputs=pl.inputs.uniform(-1, 1, 50_000)).verdict == "improved"


@pytest.mark.parametrize("at", [-9.9, -7])
def test_an_improvement_hides_no_wrong_signs(at):
    softplus = pl.kernel(lambda m, x: np.log(1 + np.exp(x)))
    x = pl.inputs.uniform(-10, 10, 20_000).array("fp16", (20_000,))
    right = pl.correctly_rounded(softplus, x)
    v = pl.verify(softplus, lambda x: np.where(abs(x - at) < 0.06, -right, right), inputs=(x,))
    assert (v.verdict, "wrong sign" in v.reason) == ("regressed", True)


@pl.kernel
def softmax(m, x, guard=None):
    weights = np.exp({None: x, "max": x - x.max(axis=-1, keepdims=True), "clamp": np.minimum(x, 8)}[guard])
    return weights / weights.sum(axis=-1, keepdims=True)


@pytest.mark.parametrize(("dtype", "spread"), [("fp32", 100), ("fp16", 8)])
def test_mended_nans_need_not_beat_the_old_errors_but_must_be_near(dtype, spread):
    settings = {"inputs": (drawn(dtype, 32, 256) * spread,), "reference": "softmax"}
    v = pl.verify(softmax, softmax.bind(guard="max"), **settings)
    assert (v.verdict, "no longer undefined or wrongly non-finite" in v.reason) == ("improved", True)
    assert pl.verify(softmax, softmax.bind(guard="clamp"), **settings).verdict == "regressed"


def test_a_mended_nan_that_costs_the_others_says_which_tolerance_accepts_it():
    x = drawn("fp32", 64, 256) * 10
    x[0, 0] = 100
    settings = {"inputs": (x,), "reference": "softmax"}
    v = pl.verify(softmax, softmax.bind(guard="max"), **settings)
    assert (v.verdict, "1 output(s) are no longer" in v.reason) == ("regressed", True)
    (note,) = (note for note in v.caveats if "tolerance" in note)
    steps = int(note.split("up to ")[1].split()[0].replace(",", ""))
    assert pl.verify(softmax, softmax.bind(guard="max"), tolerance=steps, **settings).verdict == "fixed"


def test_a_flip_at_a_tie_by_the_same_instructions_in_another_order_is_luck():
    left = pl.kernel(lambda m, a, b, c: (a * b * c).astype("fp16"))
    right = pl.kernel(lambda m, a, b, c: (a * (b * c)).astype("fp16"))
    inputs = tuple(drawn("fp32", 200_000, seed=n) for n in range(3))
    good = left(pl.Chip(), *inputs) == pl.correctly_rounded(left, *inputs)
    v = pl.verify(left, right, inputs=tuple(x[good][:40_000] for x in inputs))
    assert (v.broken > 0, v.fixed, v.verdict) == (True, 0, "equivalent")


@pl.kernel
def tailed_softmax(m, x, safe=True, tail=0, factor=1.0):
    weights = np.exp(x - x.max(axis=-1, keepdims=True) if safe else x)
    y = weights / weights.sum(axis=-1, keepdims=True)
    return np.where(np.arange(y.size).reshape(y.shape) >= y.size - tail, y * factor, y)


def as_callables(*kernels):
    return [lambda x, own=own: own(pl.Chip(), x) for own in kernels]


@pytest.mark.parametrize(("tail", "factor"), [(1, 0.0), (5, 0.0), (8, -1.0), (2, 1.5)])
def test_errors_that_a_change_cures_hide_no_new_fault(tail, factor):
    x = drawn("fp32", 64, 200) * 2
    x[:50] += 82  # their sums overflow, which gives zeros
    old, new = tailed_softmax.bind(safe=False), tailed_softmax.bind(tail=tail, factor=factor)
    assert pl.verify(old, tailed_softmax, inputs=(x,)).verdict == "improved"
    for sides in ((old, new), as_callables(old, new)):
        assert pl.verify(*sides, inputs=(x,), reference=tailed_softmax).verdict == "regressed"


@pytest.mark.parametrize(("tail", "factor"), [(4, 0.9), (8, 0.0), (6, np.nan), (200, 1.001)])
def test_the_fix_of_a_few_outputs_needs_no_sign_test(tail, factor):
    old, inputs = tailed_softmax.bind(tail=tail, factor=factor), (drawn("fp32", 8, 200) * 3,)
    for sides in ((old, tailed_softmax), as_callables(old, tailed_softmax)):
        assert pl.verify(*sides, inputs=inputs, reference=tailed_softmax).verdict == "improved"


def test_a_repair_says_how_far_off_it_leaves_the_outputs():
    old, new = as_callables(*(tailed_softmax.bind(tail=3, factor=factor) for factor in (np.nan, 1.0002)))
    found = pl.verify(old, new, inputs=(drawn("fp32", 8, 200),), reference=tailed_softmax)
    assert found.verdict == "improved"
    assert any(f"up to {found.after.max_steps:,} step(s) off" in note for note in found.caveats)


def test_a_wrong_number_is_no_cure_for_a_nan():
    old, new = (tailed_softmax.bind(tail=3, factor=factor) for factor in (np.nan, 1e6))
    found = pl.verify(old, new, inputs=(drawn("fp32", 8, 200),), reference=tailed_softmax)
    assert found.verdict == "regressed"
