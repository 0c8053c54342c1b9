"""Each tier's enclosure must hold the true value, and together they must round as MPFR does."""

import math
from fractions import Fraction

import gmpy2
import ml_dtypes
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from real_forms import real_form_of

import precisionlab as pl
from precisionlab.formats.format import FP32, get_format
from precisionlab.formats.rounding import AWAY, TRUNC
from precisionlab.reference.ball_tier import BallTier
from precisionlab.reference.demand import Demand
from precisionlab.reference.enclosure import Enclosure, carry_on
from precisionlab.reference.precise_tier import PreciseTier
from precisionlab.reference.rounded import round_function
from precisionlab.scoring.scores import UNDECIDED, score

DTYPES = [np.float32, np.float16, ml_dtypes.bfloat16]
UNARY = ["sqrt", "rsqrt", "reciprocal", "exp", "ln", "neg", "abs"]
BINARY = ["add", "sub", "mul", "div", "max", "min"]


def mixed_operands(dtype, arity, count, seed=0):
    """Edge cases, random bits and ordinary numbers."""
    formats = (get_format(dtype),) * arity
    edges = pl.inputs.edges().block(0, pl.inputs.edges().size(formats), formats)
    chosen = np.random.default_rng(seed).integers(0, edges[0].size, count)
    samples = [pl.inputs.random_bits(count, seed=seed), pl.inputs.normal(0, 8, count, seed=seed)]
    parts = [[operand[chosen] for operand in edges], *(s.block(0, count, formats) for s in samples)]
    return [np.concatenate(operand) for operand in zip(*parts, strict=True)]


def assert_encloses(bounds, exact, operands):
    """Ends are open, so the oracle must have the bits to tell a value from an end."""
    for i, (lo, hi, x) in enumerate(zip(*bounds, exact, strict=True)):
        where = f"at {[float(operand[i]).hex() for operand in operands]}: ({lo}, {hi})"
        if lo == -math.inf and hi == math.inf:
            continue
        if lo < hi:
            assert gmpy2.mpfr(lo) < x < gmpy2.mpfr(hi), where
        else:
            assert oracle.same_bits(np.array([lo]), np.array([float(x)])).all(), where


def assert_every_tier_encloses(function, operands, exact):
    """Returns each tier's bounds."""
    root = real_form_of(pl.kernel(function), operands)
    first, everything = Enclosure.of(root), np.arange(len(exact))
    later = [Demand(root, tier).bounds(everything, carry_on) for tier in (BallTier(), PreciseTier(160))]
    for bounds in (tiers := [(first.lo, first.hi), *later]):
        assert_encloses(bounds, exact, operands)
    return tiers


def is_narrow(bounds):
    lo, hi = bounds
    with np.errstate(invalid="ignore"):
        return ~(lo < hi) | (hi - lo < 2.0**-40 * np.minimum(abs(lo), abs(hi)))


@pytest.mark.parametrize("name", [*UNARY, *BINARY, "mul_add"])
def test_every_tier_knows_every_instruction(name):
    """A tier that only said "unknown" would enclose everything too."""
    function = pl.op(name).function
    operands = mixed_operands(np.float16, len(pl.op(name).input_names), 60)
    operands[0] = np.clip(operands[0], -500, 500)
    tiers = assert_every_tier_encloses(function, operands, oracle.exact_values(function, *operands))
    assert all(is_narrow(bounds).all() for bounds in tiers)


@pytest.mark.parametrize(
    "wrong", [(1.0, 1.5), (1.5, 1.5), (2.0, 2.0), (-math.inf, -math.inf), (math.nan, math.nan)]
)
def test_tiers_that_disagree_give_an_error_and_no_number(wrong, monkeypatch):
    monkeypatch.setattr(BallTier, "bounds", lambda _, rows: tuple(np.full(len(rows), end) for end in wrong))
    enclosure = Enclosure.of(real_form_of(pl.op("sqrt"), [np.float32([3])]))
    enclosure.lo, enclosure.hi = np.array([1.5]), np.array([2.0])
    with pytest.raises(pl.LabError, match="two enclosures of one exact value disagree"):
        enclosure.values()


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", [*UNARY, *BINARY, "mul_add"])
def test_instructions_round_like_mpfr(name, dtype):
    operands = mixed_operands(dtype, len(pl.op(name).input_names), 400)
    want = oracle.rounded(oracle.exact_values(pl.op(name).function, *operands, bits=600), dtype)
    assert oracle.same_bits(pl.correctly_rounded(name, *operands), want).all()


@pytest.mark.parametrize("name", ["exp", "ln"])
def test_own_exp_and_ln_keep_within_their_bounds(name):
    x = np.concatenate(
        [pl.inputs.uniform(-620, 620, 3000).array("fp64"), pl.inputs.normal(1, 0.3, 3000).array("fp64")]
    )
    x = abs(x) if name == "ln" else x
    kernel = pl.kernel(lambda m, x: getattr(m, name)(m.cast(x, "fp32")))
    enclosure = Enclosure.of(real_form_of(kernel, [x]))
    exact = oracle.exact_values(pl.op(name).function, x, bits=200)
    assert all(
        gmpy2.mpfr(lo) < value < gmpy2.mpfr(hi)
        for lo, value, hi in zip(enclosure.lo, exact, enclosure.hi, strict=True)
    )
    assert ((enclosure.hi - enclosure.lo) / abs(enclosure.lo)).max() < 2.0**-48


def test_ln_where_a_float64_reference_misrounds():
    x = np.float32([float.fromhex("0x1.2f1fd6p+3")])
    want = oracle.rounded(oracle.exact_values(lambda m, x: m.ln(x), x), np.float32)
    assert np.float32(math.log(x[0])) != want[0]
    assert pl.correctly_rounded("ln", x) == want
    assert pl.Chip("ieee").ln(x) == want


@pytest.mark.parametrize("cancelled", [100, 400])
def test_a_kernel_that_cancels_many_bits(cancelled):
    def function(m, x):
        return m.mul(m.sub(m.exp(m.mul(x, 2.0**-cancelled)), 1.0), 2.0**cancelled)

    def cancelling(m, x):
        return m.mul(m.sub(m.sqrt(m.add(m.mul(x, 2.0**-cancelled), 2.0)), m.sqrt(2.0)), 2.0**cancelled)

    x = pl.inputs.uniform(0.5, 9, 200).array("fp32")
    for each in (function, cancelling):
        want = oracle.rounded(oracle.exact_values(each, x), np.float32)
        assert oracle.same_bits(pl.correctly_rounded(pl.kernel(each), x), want).all()


expressions = st.recursive(
    st.sampled_from(["x", "y", "x", 1.0, -1.0, 0.1, 0.0, 3.0]),
    lambda inner: (
        st.tuples(st.sampled_from(UNARY), inner)
        | st.tuples(st.sampled_from(BINARY), inner, inner)
        | st.tuples(st.sampled_from(["lt", "ge", "ne"]), inner, inner, inner, inner)
    ),
    max_leaves=7,
)


def evaluate(m, tree, x, y):
    if not isinstance(tree, tuple):
        constant = gmpy2.mpfr if m is oracle.Mpfr else m.const
        return {"x": x, "y": y}[tree] if isinstance(tree, str) else constant(tree)
    operands = [evaluate(m, branch, x, y) for branch in tree[1:]]
    if len(operands) == 4:
        return m.select(m.compare(*operands[:2], tree[0]), *operands[2:])
    return getattr(m, tree[0])(*operands)


@settings(max_examples=150)
@given(expressions, st.integers(0, 20))
def test_random_expressions_are_enclosed_by_every_tier(tree, seed):
    def function(m, x, y):
        return m.select(m.compare(x, x, "lt"), x, evaluate(m, tree, x, y))

    operands, exact = [[], []], []
    for row in zip(*mixed_operands(np.float32, 2, 12, seed), strict=True):
        # Keep the inputs on which the oracle itself can be trusted.
        with oracle.precise(1200) as context:
            value = function(oracle.Mpfr, *map(gmpy2.mpfr, map(float, row)))
            if context.overflow or context.underflow:
                continue
            rounds = context.inexact
        if not rounds or (gmpy2.is_regular(value) and is_stable(function, row, value)):
            exact.append(value)
            for column, operand in zip(operands, row, strict=True):
                column.append(operand)
    if exact:
        assert_every_tier_encloses(function, [np.float32(column) for column in operands], exact)


def is_stable(function, row, value):
    """Whether a rounded oracle value is a real one: unmoved by the precision, and no accident of it."""
    other = oracle.exact_values(function, *(np.float32([x]) for x in row), bits=900)[0]
    with oracle.precise():
        # A value this near to a float64 may have been rounded across it.
        clear = abs(value - float(value)) > abs(other - value)
        return clear and 0 < abs(other - value) < abs(value) * gmpy2.mpfr(2) ** -300


def sigmoid(m, x):
    return m.div(1.0, m.add(m.exp(m.mul(x, -1.0)), 1.0))


def tanh_by_exp(m, x):
    grown = m.exp(m.mul(x, 2.0))
    return m.div(m.sub(grown, 1.0), m.add(grown, 1.0))


SATURATING = {
    "sigmoid": sigmoid,
    "silu": lambda m, x: m.mul(x, sigmoid(m, x)),
    "ratio": lambda m, x: m.div(m.exp(x), m.add(m.exp(x), 1.0)),
    "softplus": lambda m, x: m.ln(m.add(m.exp(x), 1.0)),
    "tanh": tanh_by_exp,
    "tanh of a cubic": lambda m, x: tanh_by_exp(
        m, m.mul(m.mul_add(m.mul(x, x), 0.044715, 1.0), m.mul(x, 0.8))
    ),
}


@pytest.mark.parametrize("name", SATURATING)
def test_tiny_saturating_and_out_of_range_arguments_seldom_reach_mpmath(name):
    x = pl.inputs.random_bits(20_000).array("fp32")
    kernel = pl.kernel(SATURATING[name])
    enclosure = Enclosure.of(real_form_of(kernel, [x]))
    scores = score(kernel(pl.Chip(), x), enclosure, FP32)
    assert not (scores.classes == UNDECIDED).any()
    assert enclosure.escalated[1] <= 20
    moderate = np.flatnonzero(abs(x) < 200)[:300]
    want = oracle.rounded(oracle.exact_values(kernel.function, x[moderate]), np.float32)
    assert oracle.same_bits(scores.want[moderate], want).all()


@pytest.mark.parametrize("name", SATURATING)
def test_scaled_balls_enclose_values_outside_float64(name):
    x = pl.inputs.log_uniform(*((20, 40) if "cubic" in name else (50, 3000)), 150, signed=True).array("fp32")
    exact = oracle.exact_values(SATURATING[name], x, bits=9000)
    _, (lo, hi), _ = assert_every_tier_encloses(SATURATING[name], [x], exact)
    assert (is_narrow((lo, hi)) | (np.maximum(-lo, hi) < 2.0**-90)).all()


@pytest.mark.parametrize("name", ["tanh", "sigmoid"])
def test_balls_keep_the_digits_of_an_activation_that_a_difference_cancels(name):
    function = {"tanh": gmpy2.tanh, "sigmoid": lambda x: 1 / (1 + gmpy2.exp(-x))}[name]
    extremes = np.float32([0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1e-20, 45, -45, 150, -250, 700, -900])
    x = np.concatenate([extremes, pl.inputs.uniform(-8, 8, 200).array("fp32")])
    near = pl.correctly_rounded(name, x)
    with gmpy2.context(precision=4000):
        exact = [function(gmpy2.mpfr(a)) - b for a, b in zip(x.tolist(), near.tolist(), strict=True)]
    _, balls, _ = assert_every_tier_encloses(lambda m, a, b: m.function(name, a) - b, [x, near], exact)
    assert is_narrow(balls)[extremes.size :].all()


def test_exact_ties_are_decided():
    x = np.float16([1, 3, 5, 7])
    tie_by_a_detour = pl.kernel(lambda m, x: m.add(m.mul(m.div(x, 3.0), 3.0), 2048.0))
    assert pl.correctly_rounded(tie_by_a_detour, x).tolist() == [2048, 2052, 2052, 2056]


def test_compare_escalates_and_select_ignores_the_other_branch():
    @pl.kernel
    def kernel(m, x):
        barely_more = m.compare(m.sqrt(m.add(x, 2.0**-300)), m.sqrt(x), "gt")
        return m.select(barely_more, x, m.div(1.0, m.sub(m.sqrt(x), m.sqrt(x))))

    x = np.float32([2, 3])
    assert (pl.correctly_rounded(kernel, x) == x).all()


def test_the_exact_machine_ignores_conversions_but_rounds_to_integers():
    x = np.float32([1 + 2**-20, -2.5, 0.4, 1e6])
    there_and_back = pl.kernel(lambda m, x: m.cast(m.cast(x, "fp16", saturate=True), "fp32"))
    assert pl.correctly_rounded(there_and_back, x).tolist() == [*x[:3].tolist(), 65504]
    thirds = pl.kernel(lambda m, x: m.cast(m.mul(m.div(x, 3.0), 3.0), "fp32", "round"))
    assert pl.correctly_rounded(thirds, x).tolist() == [1, -3, 0, 1e6]
    to_int = pl.op("cast", to="int32", mode="floor")
    assert pl.correctly_rounded(to_int, np.float32([-0.5, np.nan, 1e20])).tolist() == [-1, 0, 2**31 - 1]


def test_python_scalars_count_as_written():
    kernel = pl.kernel(lambda m, x: m.sub(x, 0.1))
    x = np.float16([0.1])
    assert kernel(pl.Chip(), x) == 0
    assert pl.correctly_rounded(kernel, x, dtype="fp32") == np.float32(Fraction(float(x[0])) - Fraction(0.1))


def test_neighbour_needs_a_reference():
    with pytest.raises(pl.LabError, match="reference="):
        pl.sweep(pl.kernel(lambda m, x: m.neighbour(x, 1)), inputs=(np.float32([1]),))


def test_directed_primitives_know_the_side_of_one():
    x = np.float32([2**-100, -(2**-100), 0])
    assert round_function("exp", x, FP32, AWAY).tolist() == [1 + 2**-23, 1, 1]
    assert round_function("exp", x, FP32, TRUNC).tolist() == [1, 1 - 2**-24, 1]
