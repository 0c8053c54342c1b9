"""Unchanged NumPy goldens trace to what NumPy computes in float64."""

import functools
import math
import threading
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from numpy import asarray
from traced_goldens import assert_agrees, assert_same_specials, operands

import precisionlab as pl

GOLDENS = {}
erf = np.vectorize(math.erf)


def golden(spec):
    return lambda function: GOLDENS.setdefault(function.__name__, (spec, function))[1]


class Normed(NamedTuple):
    y: np.ndarray
    mean: np.ndarray


@golden("3x16 16 16")
def layer_norm(x, gamma, beta, *, epsilon=1e-5, **kwargs):
    assert isinstance(x, np.ndarray)
    wide = np.asarray(x, dtype=np.float64)
    mean = wide.mean(axis=-1, keepdims=True)
    y = (wide - mean) / np.sqrt(np.var(wide, axis=-1, keepdims=True) + epsilon)
    return Normed((y * np.array(gamma, dtype=np.float64) + asarray(beta)).astype(x.dtype, copy=False), mean)


@golden("40")
def gelu(x):
    tanh_form = 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * np.power(x, 3))))
    return {"tanh": tanh_form, "erf": 0.5 * x * (1 + erf(x / math.sqrt(2)))}


@golden("4x6")
def stable_sigmoid(x):
    out, positive = np.empty_like(x), x >= 0
    out[positive] = 1 / (1 + np.exp(-x[positive]))
    out[~positive] = np.exp(x[~positive]) / (1 + np.exp(x[~positive]))
    return out


@golden("4x6")
def masked_by_a_result(x):
    y = x * 0.3
    y[y > 0.1] *= x[y > 0.1] + 1
    return y


@golden("4x11")
def scans(x):
    extremes = np.maximum.accumulate(x, axis=1), np.minimum.accumulate(x)
    return *extremes, np.logaddexp.accumulate(x, axis=1), x.cumprod(), np.cumprod(x, -1)


@golden("4x11")
def selective(x):
    holed = np.where(x > 0.5, np.nan, x)
    skipping = np.nanmean(holed, axis=1), np.nanmax(holed, 1, keepdims=True), np.nanmin(holed)
    return *skipping, x.sum(0, where=x > 0), np.max(x, 0, where=x < 0.7, initial=0.1), np.ptp(x, 1)


@golden("4x11")
def packed_mask(x):
    return np.packbits(x > 0, bitorder="little"), np.packbits(x > 0, axis=1), np.subtract.outer(x[0], x[1:])


@golden("4x11")
def one_scale(x):
    return x / (max(np.abs(x).max(), 1e-8) / 127), x * min(x.mean(), max(x.shape))


@golden("2x5x8")
def rotary(x):
    angles = np.arange(5)[:, None] * 10000 ** (-np.arange(0, 8, 2).astype(x.dtype) / 8)
    out = np.zeros(x.shape, dtype=x.dtype)
    out[..., 0::2] = x[..., 0::2] * np.cos(angles) - x[..., 1::2] * np.sin(angles)
    out[..., 1::2] = x[..., 0::2] * np.sin(angles) + x[..., 1::2] * np.cos(angles)
    return out


@golden("2x5x8 2x5x8 2x5x8")
def attention(q, k, v):
    scores = np.einsum("...qd,...kd->...qk", q, k) / math.sqrt(q.shape[-1])
    scores += np.triu(np.full((5, 5), -np.inf), 1)
    scores -= scores.max(-1, keepdims=True)
    np.exp(scores, out=scores)
    return scores / scores.sum(-1)[..., np.newaxis] @ v


@golden("3x5 5")
def loops_over_rows(x, gamma):
    y, state = np.empty((3, 5), x.dtype), 0.0
    for i, row in enumerate(x):
        state = 0.9 * state + row
        y[i] = state * gamma / math.sqrt(np.dot(row, row) / row.size + 1e-6)
    return y, np.array([np.float64(row.sum()) for row in x])


@golden("4x6")
def writes_through_views(x):
    copied, same, flat, moved = np.array(x), np.asarray(x), x.ravel(), x.T.reshape(-1)
    x[1:, ::-2] *= 0.1
    flat[0] = 0.3
    moved[5] = 7
    x[x * x > 1] = 0.7
    return copied, same, flat, moved


@golden("4x6 4x6 +1")
def momentum(weight, grad, rate):
    if rate[0] > 0:
        weight -= float(rate[0]) * grad * np.array(0.1, dtype=weight.dtype)
    return weight


@golden("5x4 5<3")
def segments(x, ids):
    sums = np.zeros((3, 4))
    np.add.at(sums, ids, x)
    return sums, -x[np.arange(len(ids)), ids].mean(), np.take_along_axis(x, ids[:, None], 1), (ids << 2) % 3


@golden("3x8 8x4")
def quantised_matmul(a, b):
    scale = np.abs(a).max(axis=1, keepdims=True) / 127
    codes = np.clip(np.round(a / scale), -128, 127).astype(np.int8)
    return (codes.astype(np.int32) @ (b * 20).astype(np.int32)) * scale


@golden("3x8")
def with_scipy(x):
    special = pytest.importorskip("scipy.special")
    from scipy.special import logsumexp

    functions = special.erf, special.erfc, special.expit, special.ndtr, special.log_expit, special.softmax
    return *(f(x) for f in functions), special.softmax(x, axis=0), special.log_softmax(x, 1), logsumexp(x, 1)


def one_liners(spec, **functions):
    GOLDENS.update({name: (spec, function) for name, function in functions.items()})


one_liners(
    "3x8",
    activations=lambda x: (np.maximum(x, 0), np.where(x > 0, x, 0.1 * np.expm1(x)), np.logaddexp(0, x)),
    masks=lambda x: (x * (x > 0), np.sign(x), np.select([x < -1, (x > 0) & (x < 1)], [0.1, x], 2), x // 0.3),
    statistics=lambda x: (
        x.std(0, ddof=1),
        x.prod(1),
        np.cumsum(x),
        x.argmax(1),
        np.add.reduce(x),
        np.diff(x),
    ),
    norms=lambda x: (np.linalg.norm(x), np.linalg.norm(x, 1, axis=1), np.average(x, 0, [1, 2, 3]), x.trace()),
    moves=lambda x: (np.flip(x, 1), np.roll(x, 2), np.tile(x, 2), np.tril(x), *np.split(x, 2, -1), x[[2, 0]]),
    pads=lambda x: (
        np.pad(x, 1, constant_values=0.1),
        np.pad(x, 2, "reflect"),
        np.hstack([x, np.ones((3, 1))]),
    ),
    rows=lambda x: (
        np.apply_along_axis(lambda r: np.outer(r, r[:2]), 0, x),
        np.isclose(x, 1, 0.5),
        x.flat[3],
    ),
    products=lambda x: (np.outer(x[0], x), np.tensordot(x, x, 2), np.einsum("ii", x @ x.T), np.inner(x, x)),
    others=lambda x: (np.polyval([0.1, 2, 3], x), np.round(x, 1), np.arctan2(x, x[::-1]), np.hypot(x, 0.1)),
)


def filled(view, z):
    view(z)[...] = 1
    return z


one_liners(
    "4x6",
    memory_order=lambda x: (
        filled(np.ravel, x.T * 2),
        filled(np.ravel, x.copy()[:, ::2]),
        filled(lambda z: np.ascontiguousarray(z), np.zeros_like(x.T)),
        filled(lambda z: z.T.reshape(-1), np.array(x.T)),
        (x.T * 2).flatten("A"),
        x.T.ravel("K"),
    ),
    corners=lambda x: (np.cumsum(x * 3, dtype=int), np.inner(x, 2.0), *np.atleast_2d(x[0], x[1])),
    # Compiled code, which makes its arrays with np.empty.
    seeded=lambda x: x + np.random.RandomState(0).rand(6),
)


@pytest.mark.parametrize("name", GOLDENS)
def test_a_golden_agrees_with_numpy_in_float64(name):
    spec, function = GOLDENS[name]
    assert_agrees(pl.from_numpy(function), operands(spec), pl.golden(function))


def test_masked_assignments_take_generated_inputs():
    given = {"dtype": "fp16", "inputs": pl.inputs.exhaustive()}
    traced = pl.sweep("sigmoid", reference=pl.from_numpy(stable_sigmoid), **given)
    assert traced.classes == pl.sweep("sigmoid", **given).classes


def mixes_masks(x):
    y = x * 0.3
    y[y > 0] = x[y < 0]
    return y


def test_special_values_follow_numpy():
    specials = np.float32([0, -0.0, 0.5, -0.5, 1, -1, 3, np.inf, -np.inf, np.nan])
    roots = lambda a, b: a**-0.5, lambda a, b: np.float_power(a, 0.5), lambda a, b: np.fmax(a, b) + 0
    for function in (np.arctan2, np.hypot, np.remainder, np.floor_divide, np.power, np.logaddexp, *roots):
        assert_same_specials(pl.from_numpy(function), pl.golden(function))
    for function in (np.arcsin, np.arccos, np.sign, np.exp2, np.isfinite, np.signbit, lambda x: x**-2):
        got, want = (pl.correctly_rounded(f(function), specials[:-1]) for f in (pl.from_numpy, pl.golden))
        np.testing.assert_array_equal(got, want, function.__name__)


def test_on_ieee_it_rounds_as_numpy_does():
    def function(a, b):
        return (a * 0.1 + b) / np.sqrt(b * b + 1) - (a.astype(np.float32) / 3).astype(a.dtype)

    for dtype in (np.float32, np.float16):
        a, b = (x.astype(dtype) for x in operands("999 999"))
        assert pl.from_numpy(function)(pl.Chip("ieee"), a, b).tobytes() == function(a, b).tobytes()


def test_logaddexp_runs_on_a_chip():
    pairs = np.meshgrid(*[np.float32([-np.inf, -30, -1, 0, 2, np.inf])] * 2)
    got = pl.from_numpy(np.logaddexp)(pl.Chip(), *pairs)
    np.testing.assert_allclose(got, np.logaddexp(*pairs), rtol=1e-6)


def test_an_array_runs_on_the_chip_however_it_is_given():
    def annotated(x: float):
        return np.reciprocal(x)

    def optional(x, y=1.0):
        return np.reciprocal(y)

    chip, (x,) = pl.Chip("ascend910b"), operands("+9")
    want = chip.reciprocal(x)
    assert np.array_equal(pl.from_numpy(annotated)(chip, x), want)
    assert np.array_equal(pl.from_numpy(optional)(chip, -x, x), want)
    assert np.array_equal(pl.from_numpy(optional, y=x)(chip, -x), want)
    assert pl.sweep(pl.from_numpy(optional), inputs=(-x, x), chip=chip).misrounded


def test_a_table_that_the_golden_keeps_serves_its_later_calls():
    table = functools.cache(lambda n: np.arange(n, dtype=np.float32))
    kernel, (x,) = pl.from_numpy(lambda x: table(9) * x), operands("9")
    assert_agrees(kernel, (x,), pl.golden(lambda x: x * np.arange(9)))
    assert type(table(9) * x) is np.ndarray


def test_a_missing_output_names_the_way_out():
    def y_alone(x, gamma, beta):
        return layer_norm(x, gamma, beta).y

    given = {"inputs": operands("3x16 16 16")}
    with pytest.raises(pl.LabError, match=r'return \{"y": \.\.\.\}'):
        pl.sweep("layer_norm", reference=pl.from_numpy(y_alone), **given)
    assert list(pl.sweep("layer_norm", reference=pl.from_numpy(lambda *x: {"y": y_alone(*x)}), **given)) == [
        "y"
    ]


def test_bf16_may_pass_through_torch_in_disguise():
    torch = pytest.importorskip("torch")

    def function(x):
        y = torch.from_numpy(x.view(np.int16)).view(torch.bfloat16).float().sigmoid()
        return y.to(torch.bfloat16).view(torch.float16).numpy().view(x.dtype)

    x = operands("9")[0].astype(ml_dtypes.bfloat16)
    assert_agrees(pl.from_numpy(function), (x,), pl.golden(lambda x: 1 / (1 + np.exp(-x))))


def test_what_changes_the_meaning_is_noted():
    def notes(function):
        return " ".join(pl.sweep(pl.from_numpy(function), inputs=operands("9")).caveats)

    assert "already rounded to fp32" in notes(lambda x: x * x.dtype.type(0.1))
    assert "ran in fp32" in notes(lambda x: x.astype(np.float64) * 3)
    assert "rounds nothing" in notes(lambda x: x.astype(np.float16).astype(np.float32))
    assert "Python number" in str(pl.sweep(pl.from_numpy(lambda x: x * float(x)), inputs=np.float32(2)))
    assert not notes(lambda x: x * np.float32(0.5))


@pytest.mark.parametrize("given", [{"inputs": operands("9")}, {"inputs": pl.inputs.edges(), "dtype": "fp32"}])
def test_a_references_notes_reach_the_result(given):
    reference = pl.from_numpy(lambda x: abs(x).astype(ml_dtypes.float8_e5m2).astype(x.dtype))
    assert "rounds nothing" in " ".join(pl.sweep("abs", reference=reference, **given).caveats)


def test_numpy_is_itself_for_other_threads_and_afterwards():
    seen = []

    def function(x):
        other = threading.Thread(target=lambda: seen.append(type(np.zeros(1))))
        other.start()
        other.join()
        assert x.dtype.type is np.float32
        return np.sort(x)

    with pytest.raises(pl.Unsupported, match=r"np\.sort is not covered.*pl\.golden"):
        pl.correctly_rounded(pl.from_numpy(function), *operands("9"))
    assert (seen, type(np), type(erf), asarray) == ([np.ndarray], type(pytest), np.vectorize, np.asarray)


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (lambda x: x if x.max() > 0 else -x, "branch"),
        (np.cbrt, "cbrt"),
        (lambda x: x + np.random.rand(8), "random"),
        (mixes_masks, "indexes"),
        (lambda x: x[x * x > 1].sum(), "indexes"),
        (lambda x: x[x * x > 1], "indexes"),
        (lambda x: np.array([math.erf(v) for v in x.tolist()]), "needs the values"),
        (lambda x: np.var(x, where=x > 0), "where"),
        (lambda x: x.astype(np.complex64).real, "complex64"),
        (lambda x: x.tobytes(), "tobytes"),
    ],
)
def test_what_is_not_covered_is_named(function, named):
    with pytest.raises(pl.Unsupported, match=rf"{named}.*pl\.golden"):
        pl.correctly_rounded(pl.from_numpy(function), *operands("8"))


def test_it_takes_the_subjects_attributes():
    inputs, subject = operands("3x16 16 16"), pl.op("layer_norm", epsilon=0.5)
    found = pl.sweep(subject, inputs=inputs, reference=pl.from_numpy(layer_norm))
    assert list(found) == ["y", "mean"]
    assert found["y"].max_ulp == pytest.approx(pl.sweep(subject, inputs=inputs)["y"].max_ulp)
