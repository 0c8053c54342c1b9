import json
import math
from collections import Counter

import ml_dtypes
import mpmath
import numpy as np
import oracle
import pytest
from large_jobs import damaged, operands_of

import precisionlab as pl
from precisionlab.formats.bits import byte_values, from_bits
from precisionlab.formats.format import HIF8
from precisionlab.run import layouts
from precisionlab.scoring.limits import Limits
from precisionlab.scoring.result import Result

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]


@pl.kernel
def sigmoid(m, x):
    return m.div(1.0, m.add(m.exp(m.mul(x, -1.0)), 1.0))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", ["div", "add", "sqrt"])
def test_every_figure_equals_the_plain_scorer(name, dtype):
    operands = operands_of(pl.inputs.edges() + pl.inputs.random_bits(10**5), dtype, 1 + (name != "sqrt"))
    operands = [x[np.linspace(0, x.size - 1, 2500).astype(int)] for x in operands]
    exact = oracle.exact_values(pl.op(name).function, *operands, bits=600)
    y = damaged(oracle.rounded(exact, dtype))
    rows = zip(oracle.floats(y), exact, zip(*map(oracle.floats, operands), strict=True), strict=True)
    scores = [oracle.score(*row, dtype) for row in rows]
    result = pl.measure(y, reference=name, inputs=tuple(operands))
    for figures, chosen in [(result, scores), (result.normal, [s for s in scores if s[3]])]:
        ulps = [s[1] for s in chosen if s[1] is not None]
        assert {k: v for k, v in figures.classes.items() if v} == Counter(s[0] for s in chosen)
        assert figures.count == len(chosen) == figures.by_exponent["count"].sum()
        assert figures.misrounded == sum(s[0] != "correct" for s in chosen)
        assert figures.max_steps == max(s[2] or 0 for s in chosen)
        assert figures.mean_ulp == pytest.approx(math.fsum(ulps) / len(ulps), rel=1e-6, abs=1e-6)
        assert list(figures.worst.ulp) == pytest.approx(sorted(ulps)[::-1][:16], rel=1e-6, abs=1e-6)
        assert figures.max_ulp == figures.worst.ulp[0]
        assert figures.histogram["count"].sum() == len(ulps)
        assert figures.histogram.query("ulp_hi <= 0.5")["count"].sum() == sum(ulp <= 0.5 for ulp in ulps)
    for index, category in zip(result.witnesses["index"], result.witnesses["class"], strict=True):
        assert index == [s[0] for s in scores].index(category)


@pytest.mark.parametrize(
    "inputs", [pl.inputs.random_bits(300_001), pl.inputs.exhaustive(2**-26, 2**-26 * 1.04)]
)
def test_results_depend_on_neither_threads_nor_piece_size(inputs, monkeypatch):
    chip = pl.Chip(intrinsic="away")
    expected = pl.sweep(sigmoid, dtype="fp32", inputs=inputs, chip=chip, threads=1).to_data()
    monkeypatch.setattr(layouts, "BLOCK", 4099)
    assert pl.sweep(sigmoid, dtype="fp32", inputs=inputs, chip=chip, threads=3).to_data() == expected


def test_ties_among_the_worst_go_to_the_lowest_index():
    a, b = np.full(600_000, 2048, np.float16), np.ones(600_000, np.float16)
    assert list(pl.sweep("add", inputs=(a, b)).worst["index"]) == list(range(16))


def test_a_misrounded_result_scores_above_half_however_near_the_tie():
    a, b = np.float32([1]), np.float32([2**-24 + 2**-47])
    kernel = pl.kernel(lambda m, a, b: m.add(m.add(a, 2.0**-24), m.mul(b, 2.0**-90)))
    assert 0.5 < pl.measure(a, reference=kernel, inputs=(a, b)).max_ulp < 0.5 + 1e-6


def test_the_digest_sees_each_bit_and_its_place_but_not_nan_payloads():
    x = np.float32([1, 4, -1])

    def digest(*bits):
        return pl.measure(np.uint32(bits).view(np.float32), reference="sqrt", inputs=(x,)).digest

    assert digest(1, 2, 0x7FC00000) == digest(1, 2, 0xFFFFFFFF)
    assert len({digest(1, 2, 0), digest(2, 1, 0), digest(1, 3, 0), digest(1, 2, 0x80000000)}) == 4


def test_results_survive_json():
    result = pl.sweep("div", dtype="fp16", inputs=pl.inputs.edges())
    again = Result.from_data(json.loads(json.dumps(result.to_data(), allow_nan=False)))
    assert (again.to_data(), repr(again), again.mean_ulp) == (result.to_data(), repr(result), result.mean_ulp)


def test_evidence_is_the_weakest_used():
    x = (np.float32([1, 3]),) * 2
    subjects = ["add", pl.op("div", algo="PRECISION_0ULP_FTZ_FALSE"), "div", np.divide]
    levels = [pl.sweep(subject, inputs=x, reference="div").evidence for subject in subjects]
    assert levels == ["documented", "source", "modelled", "none"]


def test_a_callable_is_called_once_on_given_arrays_and_cannot_spoil_them():
    calls = []

    def in_place(x):
        calls.append(x.shape)
        return np.sqrt(x, out=x)

    x = pl.inputs.uniform(1, 9, 1).array("fp32", (3, 200_000))
    assert pl.sweep(in_place, reference="sqrt", inputs=(x,)).misrounded == 0
    assert calls == [x.shape]
    assert (
        pl.sweep(in_place, reference="sqrt", dtype="fp32", inputs=pl.inputs.random_bits(999)).misrounded == 0
    )


def test_torch_functions_and_tensors():
    torch = pytest.importorskip("torch")
    assert pl.sweep(torch.neg, reference="neg", dtype="bf16", inputs=pl.inputs.exhaustive()).misrounded == 0
    x = torch.arange(1, 50, dtype=torch.bfloat16)
    assert pl.sweep(lambda a, b: a.add(b), reference="add", inputs=(x, x)).misrounded == 0


def test_an_mpmath_reference_says_that_it_is_not_certified():
    x = np.float32([0.25, -0.0, 2.0, 1.0, -0.7])
    result = pl.sweep(lambda x: np.arctanh(np.float64(x)).astype("f4"), reference=mpmath.atanh, inputs=(x,))
    assert (result.classes["correct"], result.certified) == (5, False)
    assert "not certified" in repr(result)


def test_a_kernels_own_reference_comes_first():
    wrong = pl.kernel(lambda m, x: m.add(x, 1.0), reference="exp")
    assert pl.sweep(wrong, inputs=(np.float32([1]),)).misrounded == 1
    assert pl.correctly_rounded(wrong, np.float32([1])) == np.float32(math.e)


@pytest.mark.parametrize("view", [np.s_[:0], np.s_[::-3], np.s_[:, ::2], np.s_[2, 3, ...]], ids=str)
def test_odd_arrays_score_like_plain_ones(view):
    a = pl.inputs.random_bits(1).array("fp16", (9, 8))[view]
    a.flags.writeable = False
    plain = (np.array(a).reshape(-1), np.full(a.size, 3, np.float16))
    assert pl.sweep("div", inputs=(a, 3.0)).digest == pl.sweep("div", inputs=plain).digest
    assert pl.correctly_rounded("div", a, 3).shape == a.shape


def test_undefined_outputs_are_counted_whatever_their_fill_and_padding_is_not_output():
    @pl.kernel(reference="neg")
    def ragged(m, x):
        y = m.undefined(m.neg(x), [False, True, False])
        return m.padding(m.pad(y, (0, 5)), np.arange(8) >= 3)

    x = np.float32([1, 0, 3])
    assert ragged(pl.Chip(), x, fill=7)[:3].tolist() == [-1, 7, -3]
    result = pl.sweep(ragged.bind(fill=-0.0), inputs=(x,))
    assert (result.count, result.classes["undefined"], result.misrounded) == (3, 1, 0)
    assert result.digest == pl.sweep(ragged, inputs=(x,)).digest
    assert Limits().violations(result) == ["1 output(s) are undefined"]
    assert not Limits(allow=["undefined"], max_steps=0).violations(result)


@pytest.mark.parametrize("axis", [0, 1])
def test_splitting_along_a_batch_axis_changes_nothing(axis, monkeypatch):
    def scaled(m, x, weight):
        return m.div(m.mul(x, weight), m.reshape(m.reduce_sum(x), (*x.shape[:2], 1)))

    inputs = (pl.inputs.normal(1).array("fp32", (7, 9, 11)), pl.inputs.normal(11).array("fp32"))
    whole = pl.sweep(pl.kernel(scaled), inputs=inputs).to_data()
    monkeypatch.setattr(layouts, "_BATCH_ELEMENTS", 200)
    assert pl.sweep(pl.kernel(scaled, batch_axis=axis), inputs=inputs).to_data() == whole


def test_a_kernel_that_reads_its_length_gets_its_arrays_whole():
    kernel = pl.kernel(lambda m, x: m.div(x, float(len(x))))
    x = np.ones(1 << 19, np.float32)
    assert pl.measure(x / x.size, reference=kernel, inputs=(x,)).misrounded == 0


def test_steps_on_the_tapered_and_integer_grids():
    order = np.argsort(byte_values(HIF8))[1:-2]
    x = byte_values(HIF8)[order]
    for apart in (1, 7, 100):
        result = pl.measure(from_bits(order[apart:], HIF8), reference="cast", inputs=(x[:-apart],))
        assert set(result.by_exponent.max_steps) == {apart}
    result = pl.measure(np.int32([3, -7]), reference="cast", inputs=(np.float32([3.25, -2.5]),))
    assert (result.misrounded, result.max_steps, result.max_ulp) == (1, 5, 4.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: pl.sweep("dvi", dtype="fp32", inputs=pl.inputs.edges()), "did you mean 'div'"),
        (lambda: pl.sweep("div", dtype="fp23", inputs=pl.inputs.edges()), "did you mean 'fp32'"),
        (lambda: pl.sweep("div", inputs=pl.inputs.edges()), "need dtype="),
        (lambda: pl.sweep("div", dtype="fp32", inputs=pl.inputs.exhaustive()), "more than 2\\^50"),
        (lambda: pl.sweep("reduce_sum", dtype="fp32", inputs=pl.inputs.edges()), "shaped arrays"),
        (lambda: pl.sweep("matmul", dtype="fp32", inputs=pl.inputs.edges()), "shaped arrays"),
        (lambda: pl.sweep(np.exp, dtype="fp32", inputs=pl.inputs.edges()), "reference="),
        (lambda: pl.sweep("exp", inputs=(np.ones(3),)), "float64"),
        (lambda: pl.sweep("exp", dtype="fp16", inputs=(np.ones(3, "f4"),)), "inputs are fp32"),
        (lambda: pl.sweep("div", inputs=(np.ones(3, "f4"),)), "was given 1 input"),
        (lambda: pl.sweep("exp", inputs=(np.ones(3, "f4"),), threads=0), "threads"),
        (lambda: pl.measure(np.ones(3), reference="exp", inputs=(np.ones(3, "f4"),)), "float64"),
        (lambda: pl.measure(np.ones(4, "f4"), reference="exp", inputs=(np.ones(3, "f4"),)), "shape"),
        (lambda: pl.op("div", algo="INTRINSIK"), "did you mean 'INTRINSIC'"),
        (lambda: pl.op("tan"), "is a reference"),
        (lambda: pl.op("div", alog="INTRINSIC"), "did you mean 'algo'"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(pl.LabError, match=message):
        call()


def test_a_host_that_flushes_is_refused():
    torch = pytest.importorskip("torch")

    def flushing(x):
        torch.set_flush_denormal(True)
        return x

    x = (np.float32([1]),)
    try:
        with pytest.raises(pl.LabError, match="flush-to-zero"):
            pl.sweep(flushing, reference="abs", inputs=x)
        for call in (lambda: pl.sweep("abs", inputs=x), lambda: pl.Chip().abs(*x)):
            with pytest.raises(pl.LabError, match="flush-to-zero"):
                call()
    finally:
        torch.set_flush_denormal(False)
