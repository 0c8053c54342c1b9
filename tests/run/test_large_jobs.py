"""A large job takes the tile driver, the rough tier and the hot path. Its figures must not change."""

import pickle

import gmpy2
import ml_dtypes
import numpy as np
import pytest
from large_jobs import as_large, damaged, operands_of

import precisionlab as pl
from precisionlab.core.tiles import driver
from precisionlab.reference import fast_tier, tiled
from precisionlab.reference.ball_tier import BallTier
from precisionlab.reference.demand import Demand
from precisionlab.reference.enclosure import Enclosure
from precisionlab.reference.real_form import real_form
from precisionlab.run import layouts
from precisionlab.run.job import Job
from precisionlab.scoring import tally

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn]
ORDINARY = pl.inputs.uniform(-8, 8, 6000)


def traced(formula):
    return pl.kernel(lambda m, x: formula(x))


sigmoid = traced(lambda x: 1 / (1 + np.exp(-x)))
FORMULAS = {
    "sigmoid": sigmoid,
    "gelu": traced(lambda x: x / (1 + np.exp(-1.6 * (x + 0.044715 * x * x * x)))),
    "gelu by tanh": traced(lambda x: 0.5 * x * (1 + np.tanh(0.8 * x))),
    "mish": traced(lambda x: x * np.tanh(np.log(1 + np.exp(x)))),
    "elu": traced(lambda x: np.where(x > 0, x, np.exp(x) - 1)),
    "less than one": pl.kernel(lambda m, x: (1 - m.sigmoid(x)) * (-1 + m.erf(x / 4)) * (np.tanh(x / 2) - 1)),
    "logarithm": traced(lambda x: np.log(1 - np.exp(-abs(x))) + (1 - np.exp(x))),
    "powers": pl.kernel(lambda m, x: m.pow(x, 3.0) + m.pow(x, 2.0) * m.pow(x / 3, 4.0) + m.pow(abs(x), 1.5)),
    "exact": traced(lambda x: np.minimum(np.maximum(x * 2 / 4 + 0.0, -0.0), 3) * np.exp(x * 0)),
    "mish by exp": traced(lambda x: x * ((grown := np.exp(2 * np.log(1 + np.exp(x)))) - 1) / (grown + 1)),
    "hardswish": traced(lambda x: x * np.minimum(np.maximum(x + 3, 0), 6) / 6),
    "slope of sigmoid": traced(lambda x: (s := 1 / (1 + np.exp(-2 * x))) * (1 - s)),
    "slope of gelu": traced(lambda x: (1 + (t := np.tanh(x))) / 2 + 4 * x * (1 - t * t)),
    "root": traced(lambda x: np.sqrt(x * x + 1) - np.floor(x / 3)),
}


def figures(result):
    """What must be equal, and what is certified only to 1e-6."""
    regions = (result, result.normal)
    same = [
        result.digest,
        result.evidence,
        *((r.classes, r.max_steps, list(r.witnesses["index"])) for r in regions),
    ]
    same += [
        result.histogram["count"].tolist(),
        result.by_exponent[["count", "misrounded", "max_steps"]].values.tolist(),
    ]
    close = [getattr(r, name) or 0 for r in regions for name in ("max_ulp", "mean_ulp")]
    return same, close + list(result.worst.ulp), [result.rel_l2 or 0, result.max_abs or 0]


def assert_same_result(run):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiled, "cancels", lambda real: False)
        same, close, tensor = figures(run())
    with as_large():
        large = figures(run())
    assert large == (same, pytest.approx(close, rel=2e-6, abs=2e-6), pytest.approx(tensor, rel=2e-6))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("reference", ["div", "exp", "mul", sigmoid], ids=str)
@pytest.mark.parametrize("rows", [False, True], ids=["elementwise", "rows"])
def test_the_hot_path_equals_the_general_scorer(reference, dtype, rows, monkeypatch):
    inputs = pl.inputs.edges() + pl.inputs.random_bits(20_000) + pl.inputs.normal(20_000)
    operands = operands_of(inputs, dtype, 1 + (reference in ("div", "mul")))
    right = pl.correctly_rounded(reference, *operands)
    y = np.concatenate([damaged(right)[:-10_000], right[-10_000:]])
    y.view(f"u{y.itemsize}")[-5_000::3] += 1
    if rows:
        inner = pl.op(reference) if isinstance(reference, str) else reference
        turned = [
            pl.kernel(lambda m, a: inner(m, a)[:, ::-1]),
            pl.kernel(lambda m, a, b: inner(m, a, b)[:, ::-1]),
        ]
        reference, operands = turned[len(operands) - 1], tuple(x[-40_000:].reshape(-1, 50) for x in operands)
        y = y[-40_000:].reshape(-1, 50)[:, ::-1]
    monkeypatch.setattr(layouts, "BLOCK", 1 << 12)
    with as_large():
        fast = pl.measure(y, reference=reference, inputs=operands, threads=1)
        monkeypatch.setattr(tally, "_is_plain", lambda format: False)
        general = pl.measure(y, reference=reference, inputs=operands, threads=1)
    assert figures(fast)[:2] == figures(general)[:2]
    assert fast.worst.equals(general.worst)
    assert fast.by_exponent.equals(general.by_exponent)
    for own, other in ((fast, general), (fast.normal, general.normal)):
        assert (own.rel_l2, own.max_abs) == pytest.approx((other.rel_l2, other.max_abs), rel=1e-12)


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_has_the_same_figures(name, dtype):
    inputs = ORDINARY + pl.inputs.exhaustive(1.0, 1.0001) + pl.inputs.log_uniform(1e-4, 1, 500, signed=True)
    special = np.array([0.0, -0.0, 1, -1, 2, np.inf, -np.inf, np.nan], pl.inputs.normal(1).array(dtype).dtype)
    x = np.concatenate([special, *operands_of(inputs, dtype, 1)])
    assert_same_result(lambda: pl.sweep(FORMULAS[name], inputs=(x,), chip="ieee"))


@pytest.mark.parametrize(
    "op", sorted(fast_tier.ROUTINES.keys() - {"lt", "le", "eq", "select", "round", "neg"})
)
def test_every_real_operation_runs_in_tiles(op):
    arity = 2 if op in ("add", "sub", "mul", "div", "copysign", "max", "min", "fmod", "gate", "pow") else 1
    kernel = pl.kernel(lambda m, x: m.function(op, *[x / 3, x * x][:arity]) * 3)
    x = np.concatenate([np.float32([0, -0.0, 3, -3, np.inf, np.nan]), ORDINARY.array("fp32", (300,))])
    y = pl.correctly_rounded(kernel, x)
    assert_same_result(lambda: pl.measure(y, reference=kernel, inputs=(x,)))
    with as_large():
        job = Job(inputs=(x,), reference=kernel)
        assert job.layout.exact(job.layout.sample(x.size))[next(iter(job.layout.shapes))].compute().pending


@pytest.mark.parametrize(("name", "exact"), [("exp", gmpy2.exp), ("ln", gmpy2.log)])
def test_a_primitive_on_tiles_is_right_near_ties_and_range_ends(name, exact):
    near_ties = np.uint32([0x3EA585A0, 0x3EAA23C4, 0x3F8386DD, 0x3FE67199, 0x3C413D3A]).view(np.float32)
    ends = np.float32([1, 0, -0.0, 1e-40, 2.0**-126, 86.9, -86.9, -87.4, -100, 89, 3e38, np.inf, -np.inf])
    kernel = pl.kernel(lambda m, x: getattr(m, name)(x))
    # One value a run, since an unusual one takes its whole tile along.
    for x in (*near_ties, *ends):
        with as_large():
            got = kernel(pl.Chip("ieee"), np.full(3, x))
        with gmpy2.context(gmpy2.ieee(32)):
            np.testing.assert_array_equal(got, np.float32(exact(gmpy2.mpfr(float(x)))))


@pytest.mark.parametrize("length", [1, 7, 64, 100, 1000])
@pytest.mark.parametrize("name", ["layer_norm", "rms_norm", "softmax"])
def test_rows_have_the_same_figures(name, length):
    x = ORDINARY.array("fp32", (3, 4, length))
    x[0, 0], x[0, 1, ::2], x[1, 0] = 1.5, -np.inf, np.rint(x[1, 0])
    inputs = (x, *(ORDINARY.array("fp32", (length,), operand=n) for n in (1, 2)))
    inputs = inputs[: {"layer_norm": 3, "rms_norm": 2, "softmax": 1}[name]]

    def run():
        result = pl.sweep(name, inputs=inputs)
        return result if name == "softmax" else result["y"]

    assert_same_result(run)


@pytest.mark.parametrize("shape", [(3, 1, 1), (1, 5, 1), (3, 1, 40), (5, 40), (1, 1, 1)], ids=str)
def test_any_broadcast_has_the_same_figures(shape):
    kernel = pl.kernel(lambda m, x, s: np.swapaxes((x - s) / np.sqrt(s * s + 2), 1, 2) * 3)
    x, s = ORDINARY.array("fp32", (3, 5, 40)), ORDINARY.array("fp32", shape, operand=1)
    assert_same_result(lambda: pl.sweep(kernel, inputs=(x, s)))


def test_results_depend_on_neither_threads_nor_blocks(monkeypatch):
    x = np.concatenate(operands_of(pl.inputs.random_bits(30_001) + ORDINARY, "fp32", 1))
    with as_large():
        whole = pl.sweep(FORMULAS["gelu"], inputs=(x,), threads=1)
        monkeypatch.setattr(layouts, "BLOCK", 331)
        cut = pl.sweep(FORMULAS["gelu"], inputs=(x,), threads=3)
    assert figures(cut) == figures(whole)
    assert cut.worst.equals(whole.worst)


def test_a_tie_among_the_worst_goes_to_the_lowest_index_whichever_tier_it_took():
    # 6 / 3 is exact only in the interval tier, and so is counted after the rest of its block.
    kernel = pl.kernel(lambda m, x: m.select(m.compare(x, 4.0, "gt"), x / 3, x))
    x = np.float32([2, 6] * 50)
    with as_large():
        result = pl.measure(np.full(100, 3, np.float32), reference=kernel, inputs=(x,))
    assert list(result.worst["index"]) == list(range(16))


def test_the_rough_tier_settles_ordinary_values(monkeypatch):
    asked = []
    monkeypatch.setattr(Enclosure, "tighten", lambda self, indices, *_: asked.append(indices.size))
    with as_large():
        for name in ("gelu by tanh", "mish", "mish by exp", "elu", "less than one", "slope of sigmoid"):
            pl.sweep(FORMULAS[name], dtype="fp32", inputs=pl.inputs.uniform(-14, 14, 5000), chip="ieee")
    assert sum(asked) < 5


@pytest.mark.parametrize("shape", [(3000,), (30, 100)], ids=str)
def test_a_small_job_takes_the_rough_tier_where_a_sum_with_one_cancels(shape, monkeypatch):
    asked = []
    monkeypatch.setattr(Enclosure, "tighten", lambda self, indices, *_: asked.append(indices.size))
    x, scale = ORDINARY.array("fp32", shape), np.ones(shape[1:], np.float32)
    pl.sweep(traced(lambda x: (np.float32(1) + np.tanh(3 * x)) * scale), inputs=(x,))
    assert sum(asked) < 5


def test_the_first_two_tiers_settle_together_what_neither_can_alone(monkeypatch):
    asked = []
    monkeypatch.setattr(Enclosure, "tighten", lambda self, indices, *_: asked.append(indices.size))
    pl.sweep(FORMULAS["slope of gelu"], dtype="fp32", inputs=pl.inputs.uniform(20, 90, 3000), chip="ieee")
    pl.sweep(traced(lambda x: 1 - (t := np.tanh(x)) * t), dtype="fp32", inputs=ORDINARY)
    assert sum(asked) < 5


@pytest.mark.parametrize("function", ["erf", "tanh", "sigmoid", "exp"])
@pytest.mark.parametrize("one", [1, -1])
def test_a_sum_with_one_that_cancels_is_a_positive_zero(function, one):
    x = np.float32([np.inf, -np.inf, 0, -0.0])
    term = pl.correctly_rounded(pl.kernel(lambda m, x: m.function(function, x)), x)
    for total in (lambda t: t + one, lambda t: one - t, lambda t: t - one):
        kernel = pl.kernel(lambda m, x, total=total: total(m.function(function, x)))
        with as_large():
            assert pl.correctly_rounded(kernel, x).tobytes() == total(term).tobytes()


@pytest.mark.parametrize("fill", [-np.inf, -1e4])
def test_rows_full_of_doubts_take_both_tiers_at_once_for_the_same_figures(fill, monkeypatch):
    x = np.where(np.tri(130, 40, dtype=bool), ORDINARY.array("fp32", (130, 40)), np.float32(fill))[::-1]
    x[:80, -1] = fill
    picked, usual = [], tiled.Work.bounds
    monkeypatch.setattr(tiled.Work, "bounds", lambda work, at: picked.append(at.size) or usual(work, at))
    with as_large():
        at_once = pl.sweep("softmax", inputs=(x,))
        monkeypatch.setattr(tiled, "_MANY_DOUBTS", 1)
        in_turn = pl.sweep("softmax", inputs=(x,))
    assert figures(at_once) == figures(in_turn)
    assert picked[0] < 100 < 4000 < picked[1]


def test_a_binade_of_false_infinities_and_missed_nans_stays_on_the_hot_path(monkeypatch):
    x = pl.inputs.log_uniform(2.0**-127, 2.0**-126, 3000, signed=True).array("fp32")
    assert_same_result(lambda: pl.sweep("ln", inputs=(x,)))
    scored, usual = [], tally.Tally._count
    monkeypatch.setattr(tally.Tally, "_count", lambda *given: scored.extend(given[1].values) or usual(*given))
    with as_large():
        assert pl.sweep("ln", inputs=(x,)).misrounded == x.size
    assert len(scored) < 5


@pytest.mark.parametrize("length", [3, 100, 2500])
def test_balls_on_tiles_equal_the_ball_tier(length):
    def norm(m, x, bias):
        centred = x - m.reduce_sum(x, keepdims=True) / length
        return -centred / np.sqrt(m.reduce_sum(centred * centred, keepdims=True) * 0.1 + 1e-5) + bias

    x, bias = ORDINARY.array("fp32", (6, length)), ORDINARY.array("fp32", (length,), operand=1)
    x[1, 0], x[2, 1], x[3] = np.inf, np.nan, x[3] * 1e37
    real = real_form(pl.kernel(norm).trace(None, (x, bias)).program, (x, bias)).pruned()
    work, places = tiled.work_for(real), np.arange(0, x.size, 2)
    assert work.stage.has_balls
    np.testing.assert_array_equal(
        work.ball_bounds(places, None), Demand(real, BallTier()).bounds(places, int)
    )


@pytest.mark.parametrize("steps", [0, 1, 1000, 1024, 1025, 1 << 22])
def test_a_cell_that_fills_up_loses_nothing(steps):
    x = np.full(20_000, 1.25, np.float32)
    y = (pl.correctly_rounded("exp", x).view(np.uint32) - steps).view(np.float32)
    assert_same_result(lambda: pl.measure(y, reference="exp", inputs=(x,)))


@pytest.mark.parametrize("operands", [("fp16", "fp32"), ("int32",), ("fp32",) * 3], ids=str)
def test_operands_of_any_kind_choose_the_row_and_the_region(operands):
    def total(m, values):
        return sum(m.cast(x, "fp32") for x in values) / 3

    kernels = [
        lambda m, a: total(m, [a]),
        lambda m, a, b: total(m, [a, b]),
        lambda m, a, b, c: total(m, [a, b, c]),
    ]
    inputs = tuple(pl.inputs.random_bits(9000, seed=n).array(dtype) for n, dtype in enumerate(operands))
    assert_same_result(lambda: pl.sweep(pl.kernel(kernels[len(inputs) - 1]), inputs=inputs, chip="ieee"))


def test_a_kept_plan_serves_only_the_same_instructions():
    table = np.float32([2, 3])

    def digests():
        factors = (0.0, -0.0, 0.1, np.float32(0.1), table)
        return [figures(pl.sweep(traced(lambda x, k=k: x * k / 3), inputs=(x,)))[0] for k in factors]

    x = ORDINARY.array("fp32", (50, 2))
    for factor in (2, 5, 2):
        table[0] = factor
        small = digests()
        with as_large():
            assert digests() == small


def test_a_new_kernel_compiles_nothing():
    with as_large():
        pl.sweep(FORMULAS["gelu"], dtype="fp32", inputs=ORDINARY)
        known = driver.addresses.cache_info().misses
        pl.sweep(traced(lambda x: np.exp(-x * x) / (x + 9) + x * 3), dtype="fp32", inputs=ORDINARY)
    assert driver.addresses.cache_info().misses <= known + 1  # the negation


def test_a_layout_travels_without_its_drivers():
    with as_large():
        layout = Job(sigmoid, dtype="fp32", inputs=ORDINARY).layout
    block = layout.sample(100)
    (here,) = (own.compute().lo for own in layout.exact(block).values())
    (there,) = (own.compute().lo for own in pickle.loads(pickle.dumps(layout)).exact(block).values())
    assert np.array_equal(here, there)


@pytest.mark.parametrize("axis", [0, 1])
def test_splitting_along_a_batch_axis_changes_no_figure(axis, monkeypatch):
    def scaled(m, x):
        return x * 3 / m.reduce_sum(x, keepdims=True)

    inputs = (ORDINARY.array("fp32", (7, 9, 11)),)
    with as_large():
        whole = pl.sweep(pl.kernel(scaled), inputs=inputs)
        monkeypatch.setattr(layouts, "_BATCH_ELEMENTS", 200)
        assert figures(pl.sweep(pl.kernel(scaled, batch_axis=axis), inputs=inputs)) == figures(whole)
