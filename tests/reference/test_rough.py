"""The rough tier against MPFR: a result must hold the exact value, wherever its operands truly lie."""

import itertools

import gmpy2
import numpy as np
import pytest

from precisionlab.reference import elementary, rough
from precisionlab.reference.loops import filled

COUNT = 1500
EXACT = {
    "add": gmpy2.add,
    "sub": gmpy2.sub,
    "mul": gmpy2.mul,
    "div": gmpy2.div,
    "over_one_plus_exp": lambda a, z: a / (1 + gmpy2.exp(z)),
    "times_tanh_of_log1p": lambda a, t: a * t * (t + 2) / (t * (t + 2) + 2),
    "max": max,
    "min": min,
    "lt": lambda a, b: a < b,
    "le": lambda a, b: a <= b,
    "eq": lambda a, b: a == b,
    "sqrt": gmpy2.sqrt,
    "exp": gmpy2.exp,
    "expm1": gmpy2.expm1,
    "ln": gmpy2.log,
    "log1p": gmpy2.log1p,
    "tanh": gmpy2.tanh,
    "sigmoid": lambda x: 1 / (1 + gmpy2.exp(-x)),
}
BINARY, ROUNDING = list(EXACT)[:11], [name for name in EXACT if name not in ("max", "min", "lt", "le", "eq")]


@pytest.fixture(autouse=True)
def _many_bits():
    with gmpy2.context(precision=2400):
        yield


def balls(seed):
    """Ordinary, near 1 and -1, tiny, huge and whole; exact, tight and wide."""
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=COUNT)
    kinds = [
        4 * normal,
        200 * normal,
        np.sign(normal) + normal * 2.0 ** -rng.integers(1, 50, COUNT),
        np.rint(2 * normal),
    ]
    kinds += [normal * 2.0 ** rng.integers(-60, 60, COUNT), normal * 2.0 ** rng.integers(-1000, 1000, COUNT)]
    middle = np.choose(rng.integers(len(kinds), size=COUNT), kinds)
    relative = np.choose(rng.integers(4, size=COUNT), [0, 0, 2.0**-52, 2.0 ** -rng.integers(-2, 60, COUNT)])
    return middle, relative * np.where(middle == 0, 1, abs(middle))


def misses(name, shrink=1.0):
    """How many results miss an exact value, and how many are known at all."""
    operands = [balls(seed) for seed in range(2 if name in BINARY else 1)]
    middle, radius = filled(rough.LOOPS[name], *itertools.chain(*operands))
    known, missed = np.flatnonzero(np.isfinite(radius) & np.isfinite(middle)), 0
    for i in known:
        corners = [{gmpy2.mpfr(m[i]) + side * gmpy2.mpfr(r[i]) for side in (-1, 0, 1)} for m, r in operands]
        errors = [abs(EXACT[name](*point) - gmpy2.mpfr(middle[i])) for point in itertools.product(*corners)]
        missed += not all(error <= gmpy2.mpfr(radius[i]) * shrink for error in errors)
    return missed, known.size


@pytest.mark.parametrize("name", EXACT)
def test_the_radius_holds(name):
    missed, known = misses(name)
    assert (missed, known > COUNT / 4) == (0, True)


@pytest.mark.parametrize("name", ROUNDING)
def test_a_shrunk_radius_would_not(name):
    assert misses(name, 0.9)[0]


@pytest.mark.parametrize("name", ["exp", "expm1", "ln", "log1p", "tanh", "sigmoid"])
def test_a_function_s_own_error_is_within_its_bound_and_not_far_under_it(name):
    x = np.random.default_rng(0).uniform(0 if name == "ln" else -0.99, 3, 4000)
    middle, radius = filled(rough.LOOPS[name], x, np.zeros_like(x))
    with gmpy2.context(precision=120):
        shares = [abs(EXACT[name](gmpy2.mpfr(a)) - m) / r for a, m, r in zip(x, middle, radius, strict=True)]
    assert 0.1 < max(shares) <= 1


@pytest.mark.parametrize(
    ("coarse", "exact", "ends", "bits"),
    [(elementary.coarse_exp, gmpy2.exp, (-200, 200), 41.3), (elementary.coarse_ln, gmpy2.log, (0, 3), 44.6)],
)
def test_a_coarse_function_is_within_its_bound_and_not_far_under_it(coarse, exact, ends, bits):
    x = np.random.default_rng(0).uniform(*ends, 3000)
    with gmpy2.context(precision=120):
        worst = max(abs(coarse(a) / exact(gmpy2.mpfr(a)) - 1) for a in x)
    assert 2.0 ** -(bits + 1) < worst < 2.0**-bits


@pytest.mark.parametrize("length", [1, 3, 63, 64, 100, 300])
def test_sums(length):
    terms, radii = (part[: COUNT // length * length].reshape(-1, length) for part in balls(2))
    terms[1], radii[::2], radii[1] = -0.0, 0, 0
    terms[2] = np.float32(np.random.default_rng(0).uniform(1, 2, length))
    middle, radius = np.empty((2, len(terms)))
    rough.sum_rows(terms.ravel(), radii.ravel(), *np.empty((3, rough.lanes_for(length))), middle, radius)
    for row, spreads, total, reach in zip(terms, radii, middle, radius, strict=True):
        assert abs(sum(map(gmpy2.mpfr, row)) - total) + sum(map(gmpy2.mpfr, spreads)) <= reach
    assert (np.signbit(middle[1]), radius[1], radius[2]) == (True, 0, 0)


def concluded(middle, radius):
    return filled(rough.conclusions, middle, radius, np.full_like(middle, np.inf))


def narrowed(middle, radius):
    wide = 3 * radius + abs(middle) / 8
    return filled(
        rough.with_intervals, *concluded(middle, radius), middle, radius, middle - wide, middle + wide
    )


@pytest.mark.parametrize("convert", [lambda *ball: filled(rough.to_intervals, *ball), concluded, narrowed])
def test_intervals_are_open_or_points(convert):
    middle, radius = balls(3)
    lo, hi = convert(middle, radius)
    for m, r, low, high in zip(map(gmpy2.mpfr, middle), map(gmpy2.mpfr, radius), lo, hi, strict=True):
        assert low < m - r <= m + r < high or (r == 0 and low == m == high)
    assert np.isfinite(lo).mean() > 0.5


def test_what_is_not_finite_is_never_taken_for_a_number():
    special = np.array([np.inf, -np.inf, np.nan, 1e308, 0.0, 1.0])
    a, b = (part.ravel() for part in np.meshgrid(special, special))
    exact = np.zeros_like(a)
    for name in ROUNDING:
        lo, hi = concluded(*filled(rough.LOOPS[name], *[a, exact, b, exact][: 2 + 2 * (name in BINARY)]))
        assert ((lo == -np.inf) & (hi == np.inf))[
            ~np.isfinite(a) | (~np.isfinite(b) & (name in BINARY))
        ].all(), name
