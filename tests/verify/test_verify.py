import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from operator_data import DTYPES, noise, typed

import precisionlab as pl
from precisionlab.reference.enclosure import Enclosure
from precisionlab.run.scored import ScoredOutput
from precisionlab.scoring.outputs import Output
from precisionlab.tools.verify.changes import find_changes
from precisionlab.tools.verify.verdict import Changes, sign_test
from precisionlab.tools.verify.yardstick import Yardstick

DIV0 = pl.op("div", algo="PRECISION_0ULP_FTZ_FALSE")
IDENTITY = pl.kernel(lambda m, x: x)
NAN = None


def shifted(steps):
    """A callable that is this many steps off at each place, or NaN."""

    def side(x):
        moved = (x.view(np.int32) + np.array([step or 0 for step in steps], np.int32)).view(np.float32)
        return np.where([step is NAN for step in steps], np.float32("nan"), moved)

    return side


@pytest.mark.parametrize(
    ("before", "after", "tolerance", "verdict", "counts"),
    [
        ([0, 3, NAN], [0, 3, NAN], 0, "bit-identical", (0, 0, 0, 2)),
        ([1, 5, NAN], [0, 5, 0], 0, "fixed", (2, 2, 0, 1)),
        ([9, 0], [2, -2], 2, "fixed", (2, 1, 0, 0)),
        ([1] * 50 + [0], [0] * 50 + [NAN], 0, "regressed", (51, 50, 1, 0)),
        ([7] * 50 + [0], [6] * 50 + [1], 0, "regressed", (51, 0, 1, 50)),
        ([2] * 50 + [0], [0] * 50 + [5], 0, "regressed", (51, 50, 1, 0)),
        ([2] * 50 + [0], [0] * 50 + [4], 0, "improved", (51, 50, 1, 0)),
        ([1] * 11, [2] * 11, 5, "regressed", (11, 0, 0, 0)),
        ([1] * 10, [2] * 10, 0, "equivalent", (10, 0, 0, 10)),
        ([2] * 11, [1] * 11, 0, "improved", (11, 0, 0, 11)),
        ([NAN] * 11, [1] * 11, 0, "improved", (11, 0, 0, 11)),
        ([1, 0] * 50, [0, 1] * 50, 0, "equivalent", (100, 50, 50, 0)),
        ([1] * 50, [-1] * 50, 0, "equivalent", (50, 0, 0, 50)),
    ],
)
def test_the_first_verdict_that_applies(before, after, tolerance, verdict, counts):
    inputs = (typed([1.5] * len(before)),)
    v = pl.verify(shifted(before), shifted(after), reference=IDENTITY, inputs=inputs, tolerance=tolerance)
    assert (v.verdict, (v.changed, v.fixed, v.broken, v.still_wrong)) == (verdict, counts)
    assert set(v.by_model.values()) == {verdict}


@pytest.mark.parametrize(
    ("first", "second"), [(0, 0), (0, 10), (11, 0), (7, 7), (40, 90), (400, 500), (1, 3000)]
)
def test_sign_test(first, second):
    tail = sum(math.comb(first + second, k) for k in range(min(first, second) + 1))
    assert sign_test(first, second) == pytest.approx(float(min(Fraction(2 * tail, 2 ** (first + second)), 1)))


def test_sign_test_on_billions():
    # 3.2905 standard deviations are p = 0.001.
    assert sign_test(2**31 - 107_000, 2**31 + 107_000) > 0.001 > sign_test(2**31 - 108_500, 2**31 + 108_500)


def plain_changes(rows, tolerance):
    def distance(code, want, unwritten):
        if unwritten:
            return 2**42
        if 0x7C00 in (code & 0x7C00, want & 0x7C00):
            return 0 if same(code, want) else 2**41
        return abs((code & 0x7FFF) * (-1) ** (code >> 15) - (want & 0x7FFF) * (-1) ** (want >> 15))

    def value(code):
        return float(np.uint16(code).view("f2"))

    def same(a, b):
        return a == b or min(a & 0x7FFF, b & 0x7FFF) > 0x7C00

    total = Changes()
    for before, after, want, old_mark, new_mark in rows:
        if 2 not in (old_mark, new_mark):
            old, new = distance(before, want, old_mark), distance(after, want, new_mark)
            changed = old_mark != new_mark or not (old_mark or same(before, after))
            was, now = old > tolerance, new > tolerance
            counts = 1, changed, was > now, now > was, was and now, changed and now, old != new >= 2**41
            most = old if old < 2**41 else -1, new if changed and now and new < 2**41 else -1
            is_near = abs(value(after) - value(want)) <= max(abs(value(want)) / 32, 1023 * 2**-24)
            counted = (-1, -1) if old >= 2**41 and is_near else most
            subnormal = 0 < want & 0x7FFF < 0x400
            largest = ((-1, steps, -1) if subnormal else (steps, -1, -1) for steps in counted)
            shifts = new < old, new > old, 0, new < 2**41 <= old, new + 1 < old // 2
            had, has = (value(code) * value(want) < 0 for code in (before, after))
            cured = old > 32 * max(new, tolerance, 1) if old < 2**41 else is_near and new < 2**41
            further = has > had, had > has, *[0] * 5, cured, 0, 0
            total = total.merged(Changes(*counts, *shifts, *further, *most, *largest))
    return total


CODES = st.sampled_from(
    [0, 1, 2, 0x8000, 0x8001, 0x3BFF, 0x3C00, 0x3C01, 0x7BFF, 0x7C00, 0xFC00, 0x7E00, 0xFFFF]
)
MARKS = st.sampled_from([0, 0, 0, 1, 2])


@given(st.lists(st.tuples(CODES, CODES, CODES, MARKS, MARKS), min_size=1, max_size=70), st.integers(0, 2))
def test_the_compiled_comparison(rows, tolerance):
    columns = np.array(rows, np.uint16).T.copy()
    sides = (
        Output(columns[i].view("f2"), 0, (np.ones(len(rows), "f2"),), columns[3 + i].astype("u1"))
        for i in (0, 1)
    )
    want = columns[2].view("f2").astype("f8")
    scored = ScoredOutput("y", list(sides), lambda: Enclosure((want, want)))
    found = find_changes(scored, 0, Yardstick(scored), tolerance)
    assert found.changes.to_data() == plain_changes(rows, tolerance).to_data()
    assert sum(found.regions.values()) == found.changes.compared


def test_three_broken_outputs_in_a_million():
    a, b = noise((2, 10**6))
    a[[5, 300_000, 999_999]] = 99, 77, 88

    @pl.kernel
    def broken(m, a, b):
        quotient = DIV0(m, a, b)
        return m.select(m.compare(a, 50.0, "gt"), m.mul(quotient, 1 + 2.0**-23), quotient)

    for before in (DIV0, pl.kernel(lambda m, a, b: DIV0(m, a, b))):
        v = pl.verify(before, broken, inputs=(a, b))
        assert (v.verdict, v.changed, v.broken) == ("regressed", 3, 3)
        assert v.witnesses["index"].tolist() == [300_000, 999_999, 5]
    assert pl.verify(broken, DIV0, inputs=(a, b)).verdict == "fixed"


@pytest.mark.parametrize("dtype", DTYPES)
def test_equal_kernels(dtype):
    other = pl.kernel(lambda m, a, b: m.mul(b, a))
    v = pl.verify("mul", other, dtype=dtype, inputs=pl.inputs.random_bits(10**5))
    assert {v.verdict, *v.by_model.values()} == {"bit-identical"}
    assert "proves nothing" not in repr(v)
    assert "proves nothing" in repr(pl.verify("mul", "mul", dtype=dtype, inputs=pl.inputs.random_bits(9)))


def test_each_model_is_judged_as_its_own_chip_would_be():
    settings = {"dtype": "fp32", "inputs": pl.inputs.uniform(1, 2, 1_200_000)}
    v = pl.verify("div", DIV0, **settings, threads=2)
    assert v.by_model == {
        "rate_matched": "fixed",
        "nearest": "bit-identical",
        "toward_zero": "fixed",
        "away": "fixed",
    }
    assert v.to_data() == pl.verify("div", DIV0, **settings, threads=1).to_data()
    assert v.before.to_data()["normal"] == pl.sweep("div", **settings).to_data()["normal"]
    assert (v.before.evidence, v.after.evidence) == ("modelled", "source")
    assert v.fixed == v.before.misrounded == v.by_exponent["misrounded_before"].sum() > 0
    mixed = pl.verify("div", DIV0, **settings, chip=pl.Chip(intrinsic={"div": "away"}))
    assert mixed.fixed == v.to_data()["counts_by_model"]["away"]["fixed"] > 5 * v.fixed


def test_the_tiny_division_and_its_views():
    after = pl.op("div", algo="PRECISION_0ULP_FTZ_TRUE")
    v = pl.verify(after.bind(version="before"), after, dtype="fp32", inputs=pl.inputs.edges())
    smallest = v.witnesses.iloc[0][["kind", "x0", "x1", "before", "after", "want"]].tolist()
    assert smallest == ["fixed", "0x00800000", "0x00800000", "0x3F7FFFFF", "0x3F800000", "0x3F800000"]
    assert v.by_region[["outputs", "fixed", "still_wrong"]].sum().tolist() == [
        v.count,
        v.fixed,
        v.still_wrong,
    ]
    for view in (repr(v), v.to_markdown(), v._repr_html_()):
        assert all(word in view for word in ("fixed", "0x3F7FFFFF", "edges()", "residuals"))
    for kind in ("histogram", "exponent"):
        ax = Figure().subplots()
        assert v.plot(kind, ax=ax) is ax
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["before", "after"]


def test_an_undecided_change_is_never_called_fixed():
    @pl.kernel
    def doubtful(m, x):
        """The tie between 1 and the next value: for x other than 0, in a way that the lab cannot see."""
        return m.add(m.mul(m.exp(x), m.exp(m.neg(x))), 2.0**-24)

    v = pl.verify(np.zeros_like, np.ones_like, reference=doubtful, inputs=(typed([0, 3]),))
    assert (v.fixed, v.undecided, v.verdict) == (1, 1, "equivalent")


def test_a_mask_has_no_ulps_and_no_tolerance():
    op = pl.op("stateless_drop_out_gen_mask")
    v = pl.verify(op, op.bind(offset=[1]), reference=op, inputs=([100], 0.5, 0, 0), tolerance=255)["y"]
    assert (v.verdict, v.count) == ("regressed", 13)
    assert "ulp" not in (repr(v) + str(v.to_data())).lower()


def test_an_operator_gives_each_output_its_verdict():
    op = pl.op("repeat_interleave_grad")
    found = pl.verify(op.bind(version="before", fill=0), op, inputs=(noise((3, 6)), [2, 0, 4]))
    assert (found["x_grad"].verdict, found["x_grad"].fixed) == ("fixed", 3)
    assert found["x_grad"].witnesses.iloc[0].tolist() == ["fixed", 1, "undefined", "0x00000000", "0x00000000"]
    assert "y_grad fp32[3, 6] in [" in found["x_grad"].inputs
    assert (
        pl.verify(op, op.bind(version="before"), inputs=(noise(6), [6, 0]))["x_grad"].verdict == "regressed"
    )


@pytest.mark.parametrize(
    ("sides", "settings", "cause"),
    [
        ((np.exp, np.exp), {}, "say what to compare with"),
        (("exp", "exp"), {"tolerance": -1}, "whole number"),
        (("exp", "exp"), {"tolerance": 0.5}, "whole number"),
        (("exp", lambda x: x.astype("f2")), {}, "fp32 before and fp16 after"),
        (("exp", "exp"), {"inputs": (noise(0),)}, "empty"),
    ],
)
def test_refusals(sides, settings, cause):
    with pytest.raises(pl.LabError, match=cause):
        pl.verify(*sides, **{"inputs": (noise(4),), **settings})
