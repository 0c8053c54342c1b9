"""Whole formulas in the rough tier against MPFR: its fixed shares, its rewrites and its ceilings."""

import random
from types import SimpleNamespace

import gmpy2
import numpy as np
import pytest

import precisionlab as pl
from precisionlab.program.rows import Planner
from precisionlab.reference.midpoints import Midpoints
from precisionlab.reference.real_form import real_form
from precisionlab.reference.tiled import TiledStage

MPFR = SimpleNamespace(
    exp=gmpy2.exp,
    ln=gmpy2.log,
    tanh=gmpy2.tanh,
    erf=gmpy2.erf,
    abs=abs,
    div=lambda a, b: a / b,
    max=max,
    pow=lambda x, n: x**n,
    sigmoid=lambda x: 1 / (1 + gmpy2.exp(-x)),
)
SHARES = {
    "powers": lambda m, x, y: x * x * x * y * 0.1 * y,
    "like signs": lambda m, x, y: (x + 0.044715 * x * x * x) * 0.7 * y * y,
    "subtracted": lambda m, x, y: (m.pow(x, 3.0) * 0.3 - (-x) * y * y * 0.7) * 0.9,
}
FORMULAS = SHARES | {
    "unlike signs": lambda m, x, y: x * x * x * 0.1 + y * 0.3 - m.abs(x) * 0.3,
    "expm1": lambda m, x, y: (1 - m.exp(x)) * (m.exp(y) - 1),
    "log1p": lambda m, x, y: m.ln(1 + m.exp(x)) * m.ln(1 - m.exp(-m.abs(y) - 0.5)),
    "one and tanh": lambda m, x, y: (1 + m.tanh(x)) * (-1 + m.tanh(y)) * (-1 - m.tanh(y)),
    "one and erf": lambda m, x, y: (1 + m.erf(x / 8)) * (m.erf(y / 8) - 1),
    "one and sigmoid": lambda m, x, y: (m.sigmoid(x) - 1) * (1 + m.sigmoid(y)),
    "tanh by exp": lambda m, x, y: ((e := m.exp(x)) - 1) * y / (e + 1),
    "tanh turned": lambda m, x, y: (1 - (e := m.exp(x))) / (-1 - e) + y,
    "tanh by a share": lambda m, x, y: (1 - 2 / (m.exp(x) + 1)) * (2 / (1 + m.exp(y)) - 1),
    "slope of tanh": lambda m, x, y: (1 - (t := m.tanh(x)) * t) * (m.pow(-m.tanh(y), 2.0) - 1),
    "no square": lambda m, x, y: (1 - m.tanh(x) * m.tanh(y / 64)) * (1 + (t := m.tanh(x)) * t),
    "slope of sigmoid": lambda m, x, y: (1 - 1 / (1 + m.exp(x))) * (-1 / (-1 - m.exp(y)) - 1),
    "no tanh": lambda m, x, y: (m.exp(x) - 1) / (m.exp(y) + 1) * (1 - 2 / (-1 - m.exp(y))),
    "saturating": lambda m, x, y: x / (1 + m.exp(-x)),
    "factors": lambda m, x, y: -(0.3 * (x / 4) * -7) * (2 * (y * 0.5)) / -0.125,
    "gelu by tanh": lambda m, x, y: x * (1 + m.tanh(0.4 * (x + 0.1 * y))) / 2,
    "gates": lambda m, x, y: -3 * (y * 0.1 * m.sigmoid(-x)) * (x * (2 * (1 / (1 + m.exp(y))))),
    "no gate": lambda m, x, y: x * (2 / (1 + m.exp(y))) * (y * (1 / (-1 - m.exp(x)))),
    "mish": lambda m, x, y: y * m.tanh(m.ln(1 + m.exp(x))),
    "mish by exp": lambda m, x, y: y * ((e := m.exp(2 * m.ln(m.exp(x) + 1))) - 1) / (e + 1),
    "no mish": lambda m, x, y: y * m.tanh(m.ln(1 - m.exp(-m.abs(x) - 1))) * m.tanh(-m.ln(1 + m.exp(y))),
    "ceilings": lambda m, x, y: -m.tanh(x) * y * m.sigmoid(m.abs(x)),
    "inexact ceiling": lambda m, x, y: m.tanh(x) * (y * 0.1),
    "zeros": lambda m, x, y: m.max(x, 0.0 * y) * m.exp(y) / 3 * 3,
}


def operands():
    rng = np.random.default_rng(0)
    sizes = rng.choice([1e-6, 1, 1, 8, 60], (2, 600)) * rng.uniform(-1, 1, (2, 600))
    return np.where(rng.random(sizes.shape) < 0.1, np.rint(sizes), sizes).astype(np.float32)


def misses(formula):
    """How many exact values the rough tier misses, and the share of them that it knows."""
    x, y = operands()
    real = real_form(pl.kernel(formula).trace(None, (x, y)).program).pruned()
    rows = Planner(real, lambda _: True).stage(len(real.instructions) - 1)
    data = {leaf.number: [(x, y)[real[leaf.number].attrs["position"]]] for leaf in rows.leaves}
    stage = TiledStage(rows, dict.fromkeys(data, x.dtype))
    lo, hi = (ends.ravel() for ends in stage.first.run(x.size, stage.inputs(data)))
    known, missed = np.flatnonzero(lo > -np.inf), 0
    with gmpy2.context(precision=1200):
        for i in known:
            exact = formula(MPFR, gmpy2.mpfr(float(x[i])), gmpy2.mpfr(float(y[i])))
            missed += not (lo[i] < exact < hi[i] or (lo[i] == hi[i] and abs(exact - lo[i]) < 2.0**-1000))
    return missed, known.size / x.size


@pytest.mark.parametrize("name", FORMULAS)
def test_a_formula_is_enclosed(name):
    missed, known = misses(FORMULAS[name])
    assert (missed, known > 0.6) == (0, True)


@pytest.mark.parametrize("name", SHARES)
def test_a_shrunk_share_would_miss(name, monkeypatch):
    usual = Midpoints._scaled

    def shrunk(self, middle, scaled):
        return usual(self, middle, scaled._replace(share=scaled.share / 4))

    monkeypatch.setattr(Midpoints, "_scaled", shrunk)
    assert misses(SHARES[name])[0]


def random_formula(seed):
    def formula(m, x, y):
        rng, values = random.Random(seed), [x, y, x * y]
        for _ in range(6):
            a, b = rng.choice(values[-2:]), rng.choice([*values, 1.0, -1.0, 2.0, 0.3])
            steps = [lambda a, b: a + b, lambda a, b: b - a, lambda a, b: a * b, lambda a, b: a * b]
            steps += [
                lambda a, _: -a,
                lambda a, _: m.abs(a),
                lambda a, _: m.tanh(a),
                lambda a, _: m.sigmoid(m.tanh(a)),
            ]
            values.append(rng.choice(steps)(a, b))
        return values[-1] * 3

    return formula


@pytest.mark.parametrize("seed", range(25))
def test_a_random_formula_is_enclosed(seed):
    assert misses(random_formula(seed))[0] == 0


FACTORS = {
    "half": lambda m, y: y / 2,
    "negated": lambda m, y: -(y * 0.3),
    "computed constant": lambda m, y: m.div(3.0, 2.0),
    "negated constant": lambda m, y: -m.div(3.0, 2.0),
}
GATES = {
    "tanh": lambda m, x: 1 + m.tanh(x),
    "logistic": lambda m, x: -2 * (1 / (1 + m.exp(x))),
    "mish": lambda m, x: m.tanh(m.ln(1 + m.exp(x))) * 2,
}


@pytest.mark.parametrize("gate", GATES)
@pytest.mark.parametrize("factor", FACTORS)
def test_each_constant_around_a_gate_counts_once(factor, gate):
    missed, known = misses(lambda m, x, y: FACTORS[factor](m, y) * GATES[gate](m, x) * 5.0)
    assert (missed, known > 0.6) == (0, True)
