"""Random shaped kernels through the public interface, against MPFR intervals and against direct calls."""

import math
from collections import Counter

import gmpy2
import numpy as np
import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from interval_oracle import Intervals, ends
from large_jobs import as_large

import precisionlab as pl
from precisionlab.run import layouts

ROWS = 6
CONSTANTS = [1.0, -1.0, 3.0, 0.1, 0.5, 300.0, 2.0**-70, 1e15, -1e20, 1e25, -1e30]


def row_sum(m, x):
    return m.reduce_sum(x)[..., None]


def normalised(m, x):
    return m.div(x, row_sum(m, x))


def through_fp16(m, x):
    return m.cast(m.cast(x, "fp16"), "fp32")


# Each takes two earlier values, a constant and the square matrix.
ELEMENTWISE = {
    **{
        name: lambda m, a, b, k, w, name=name: getattr(m, name)(a, b)
        for name in ("add", "sub", "mul", "div", "max", "min")
    },
    "exp": lambda m, a, b, k, w: m.exp(a),
    "ln": lambda m, a, b, k, w: m.ln(m.abs(a)),
    "sqrt": lambda m, a, b, k, w: m.sqrt(m.abs(a)),
    "shift": lambda m, a, b, k, w: m.add(a, k),
    "scale": lambda m, a, b, k, w: m.div(a, k),
    "huge": lambda m, a, b, k, w: m.exp(m.add(a, k)),
    "select": lambda m, a, b, k, w: m.select(m.compare(a, b, "lt"), m.neg(a), b),
    "by width": lambda m, a, b, k, w: through_fp16(m, a) if a.shape[-1] < 4 else a,
    "by rank": lambda m, a, b, k, w: m.mul(a, b) if len(a.shape) == 2 else m.add(a, b),
    "by length": lambda m, a, b, k, w: m.div(a, float(a.shape[0])),
}
BY_ROW = {
    "sum": lambda m, a, b, k, w: m.broadcast(row_sum(m, a), b.shape),
    "centre": lambda m, a, b, k, w: m.sub(a, m.div(row_sum(m, b), float(b.shape[-1]))),
    "normalise": lambda m, a, b, k, w: normalised(m, a),
    "softmax": lambda m, a, b, k, w: normalised(m, m.exp(m.add(a, k))),
    "warm softmax": lambda m, a, b, k, w: normalised(m, m.exp(m.div(m.add(a, k), 3.0))),
    "huge ratio": lambda m, a, b, k, w: m.div(m.exp(m.add(a, k)), m.exp(m.add(b, k))[:, ::-1]),
    "log-sum-exp": lambda m, a, b, k, w: m.sub(m.add(a, k), m.ln(row_sum(m, m.exp(m.add(a, k))))),
    "top": lambda m, a, b, k, w: m.sub(a, m.block_reduce_max(b)),
    "matmul": lambda m, a, b, k, w: m.matmul(a, w),
    "reverse": lambda m, a, b, k, w: m.div(a[:, ::-1], b),
    "join": lambda m, a, b, k, w: m.concat([a[:, 1:], b[:, :1]], -1),
    "take": lambda m, a, b, k, w: m.sub(m.take(a, [n // 2 for n in range(a.shape[-1])], -1), b),
}
ACROSS_ROWS = {
    "columns": lambda m, a, b, k, w: m.div(a, m.reduce_sum(m.transpose(b))),
    "gram": lambda m, a, b, k, w: m.matmul(m.matmul(a, m.transpose(b)), a),
    "first row": lambda m, a, b, k, w: m.mul(a, b[:1]),
}
STEPS = ELEMENTWISE | BY_ROW | ACROSS_ROWS


@st.composite
def trials(draw):
    """(steps, batch axis, width, seed)"""
    names, axis = draw(st.sampled_from([(STEPS, None), (ELEMENTWISE | BY_ROW, 0), (ELEMENTWISE, None)]))
    back = st.sampled_from([1, 1, 1, 2, 2, 3, 4])
    step = st.tuples(st.sampled_from(list(names)), back, back, st.sampled_from(CONSTANTS))
    return (
        draw(st.lists(step, min_size=2, max_size=7)),
        axis,
        draw(st.integers(2, 5)),
        draw(st.integers(0, 999)),
    )


def operands_of(width, seed):
    """Rows that are ordinary, constant, whole, far apart or close to each other."""
    random = np.random.default_rng(seed)

    def rows(count):
        normal = random.normal(size=(count, width))
        kinds = [normal, normal[:, :1] + 0 * normal, 1 + 0 * normal, np.rint(3 * normal), 300 + normal]
        kinds.append(normal * 10.0 ** random.integers(-30, 30, normal.shape))
        return np.float32([kinds[random.integers(len(kinds))][row] for row in range(count)])

    return rows(ROWS), rows(ROWS), rows(width)


def body(steps, m, x, y, w):
    values = [y, x]
    for name, first, second, constant in steps:
        values.append(
            STEPS[name](m, values[-first % len(values)], values[-second % len(values)], constant, w)
        )
    return values[-1]


def kernel_of(steps, axis, matrix):
    """The outputs where `keep` is 0 are replaced by 1."""

    def function(m, x, y, keep):
        result = body(steps, m, x, y, m.const(matrix))
        return m.select(m.compare(keep, 0.0, "gt"), result, 1.0)

    return pl.kernel(function, batch_axis=axis)


def decided(value):
    """A number that scores like all of the oracle's interval, or None where there is none."""
    if value is None:
        return None
    lo, hi = ends(value, max(value.power - 300, 0) + min(value.power + 300, 0))
    if lo == hi == 0 or lo <= 0 <= hi:
        return None  # the oracle keeps no signs of zeros
    alike = all(
        measure(lo, "float32") == measure(hi, "float32") for measure in (oracle.round_once, oracle.spacing)
    )
    return lo if alike and hi - lo <= abs(lo) * 2.0**-60 else None


def boundary(value):
    """The ends of an interval that is very narrow, but around zero, a tie or a binade edge."""
    if value is None or value.power > 120 or decided(value) is not None:
        return None
    lo, hi = ends(value)
    return (lo, hi) if hi - lo <= max(abs(lo) * 2.0**-60, 2.0**-200) else None


def check_against_mpfr(steps, axis, width, seed):
    """Returns how many outputs of each kind were checked."""
    x, y, w = operands_of(width, seed)
    kernel, m = kernel_of(steps, axis, w), Intervals()
    values = body(steps, m, *(m.load(operand.astype(np.float64)) for operand in (x, y, w))).ravel()
    exact, near = list(map(decided, values)), list(map(boundary, values))

    def inputs(chosen):
        return x, y, np.float32([each is not None for each in chosen]).reshape(x.shape)

    truth = [gmpy2.mpfr(1) if each is None else each for each in exact]
    want = oracle.rounded(truth, np.float32).reshape(x.shape)
    assert oracle.same_bits(pl.correctly_rounded(kernel, *inputs(exact)), want).all()

    got = np.nextafter(want, np.float32(0))
    result = pl.measure(got, reference=kernel, inputs=inputs(exact))
    scores = [oracle.score(*pair, (), np.float32) for pair in zip(oracle.floats(got), truth, strict=True)]
    ulps = [ulp for _, ulp, _, _ in scores if ulp is not None] or [0]
    assert result.misrounded == sum(name != "correct" for name, *_ in scores)
    assert (result.max_ulp, result.mean_ulp) == pytest.approx((max(ulps), np.mean(ulps)), 1e-6, 1e-6)

    # On a boundary, the error must be that of one side or the other.
    sides = [each or (gmpy2.mpfr(1),) * 2 for each in near]
    got = np.nextafter(oracle.rounded([lo for lo, _ in sides], np.float32), np.float32(math.inf))
    errors = np.array(
        [
            [oracle.score(y, end, (), np.float32)[1] for end in pair]
            for y, pair in zip(got.tolist(), sides, strict=True)
        ]
    )
    limit = errors.max() + 1e-6
    result = pl.testing.assert_ulp(got.reshape(x.shape), reference=kernel, inputs=inputs(near), max_ulp=limit)
    assert errors.min(1).mean() - 1e-6 <= result.mean_ulp <= errors.max(1).mean() + 1e-6
    counts = {"decided": len(exact) - exact.count(None), "boundary": len(near) - near.count(None)}
    return Counter(outputs=x.size, undecided=result.undecided, **counts)


def check_against_a_direct_call(steps, axis, width, seed):
    x, y, w = operands_of(width, seed)
    kernel, inputs = kernel_of(steps, axis, w), (x, y, np.ones_like(x))
    whole = pl.measure(kernel(pl.Chip(), *inputs), reference=kernel, inputs=inputs)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layouts, "_BATCH_ELEMENTS", 4 * width)
        swept = pl.sweep(kernel, inputs=inputs, threads=1)
    assert (swept.digest, swept.classes, swept.max_steps) == (whole.digest, whole.classes, whole.max_steps)
    assert swept.mean_ulp == pytest.approx(whole.mean_ulp, 2e-6, 2e-6)


@settings(max_examples=100)
@given(trials())
def test_the_exact_machine_agrees_with_mpfr(trial):
    check_against_mpfr(*trial)


@given(trials())
def test_a_sweep_agrees_with_a_direct_call(trial):
    check_against_a_direct_call(*trial)


@given(trials())
def test_the_tile_driver_agrees_with_mpfr_and_with_a_direct_call(trial):
    x, y, w = operands_of(*trial[2:])
    kernel, inputs = kernel_of(*trial[:2], w), (x, y, np.ones_like(x))
    small = pl.sweep(kernel, inputs=inputs)
    with as_large():
        check_against_mpfr(*trial)
        large = pl.sweep(kernel, inputs=inputs)
    assert (large.digest, large.evidence) == (small.digest, small.evidence)
