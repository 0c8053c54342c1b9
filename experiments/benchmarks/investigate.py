"""Blame against sweeps, advise at 20 call sites, and hunt against plain random search."""

import time
from collections import Counter

import numpy as np
from departures import UNSCALED, WIDE, faults_in, found_by
from timing import in_turns, ratio

import precisionlab as pl

INPUTS, SEEDS = 10**6, range(5)


@pl.kernel
def mish_blend(m, x):
    """Twenty instructions, nearly all of which round."""
    softplus = m.ln(m.add(m.exp(x), 1.0))
    growth = m.exp(m.mul(softplus, 2.1))
    tanh = m.div(m.sub(growth, 1.0), m.add(growth, 1.0))
    cubic = m.mul_add(m.mul(m.mul(x, x), 0.044715), x, x)
    gate = m.reciprocal(m.add(m.exp(m.mul(cubic, -1.5957691)), 1.0))
    return m.div(m.mul(x, m.add(tanh, gate)), m.sqrt(m.mul_add(x, x, 1.0)))


@pl.kernel
def chain(m, x, y):
    """Twenty call sites that take an algo, each of which adds to the error."""

    def pair(x):
        x = m.div(x, y)
        return m.sqrt(m.mul_add(x, x, 0.05))

    return pair(pair(pair(pair(pair(pair(pair(pair(pair(pair(x))))))))))


def blame_against_sweeps():
    given = {"inputs": pl.inputs.uniform(-4, 4, INPUTS), "dtype": "fp32", "threads": 1}
    shares, swept = pl.blame(mish_blend, **given), pl.sweep(mish_blend, **given)
    # To first order the sites' errors add up, with signs, to the whole.
    assert len(shares) == 20
    assert swept.mean_ulp < shares["mean_ulp"].sum() < 5 * swept.mean_ulp
    seconds = in_turns(
        {"blame": lambda: pl.blame(mish_blend, **given), "sweep": lambda: pl.sweep(mish_blend, **given)}
    )
    print(f"blame, 20 instructions, {INPUTS:,} inputs: {ratio(seconds['blame'], seconds['sweep'])} sweeps")


def advise_at_twenty_sites():
    given = {"inputs": pl.inputs.uniform(0.9, 1.1, 10**5), "dtype": "fp32"}
    pl.advise(chain, max_ulp=3, **given)
    for limit in (3, 8, 14, 25):
        start = time.process_time()
        advice = pl.advise(chain, max_ulp=limit, **given)
        seconds = time.process_time() - start
        assert (pl.sweep(advice.kernel, **given).max_ulp <= limit) == advice.feasible
        outcome = (
            f"cost {advice.cost}, proven {advice.proven_optimal}" if advice.feasible else advice.reason[:40]
        )
        print(f"advise, {len(advice.choices)} sites, within {limit} ULP: {seconds:.1f} s; {outcome}")


def found_at_random(kernel, inputs):
    a, b = (inputs.array("fp32", operand=place) for place in range(2))
    arrays = a, b, kernel(pl.Chip(), a, b), pl.correctly_rounded("div", a, b)
    masks = faults_in(kernel, *(array.view(np.uint32) for array in arrays))
    return {name for name, mask in masks.items() if mask.any()}


def hunt_against_random_search():
    for budget in (10**4, INPUTS):
        searches = {
            "hunt": lambda k, seed, n=budget: found_by(k, pl.hunt(k, dtype="fp32", budget=n, seed=seed)),
            "random bits": lambda k, seed, n=budget: found_at_random(k, pl.inputs.random_bits(n, seed=seed)),
            "uniform": lambda k, seed, n=budget: found_at_random(k, pl.inputs.uniform(-5, 5, n, seed=seed)),
        }
        for name, search in searches.items():
            found = Counter(fault for k in (WIDE, UNSCALED) for seed in SEEDS for fault in search(k, seed))
            print(f"{name}, {budget:,} evaluations, seeds of {len(SEEDS)}: {dict(sorted(found.items()))}")


if __name__ == "__main__":
    blame_against_sweeps()
    advise_at_twenty_sites()
    hunt_against_random_search()
