"""Holding a traced golden against the same function run in float64."""

import numpy as np

import precisionlab as pl
from precisionlab.program.kernel import outputs_by_name
from precisionlab.reference.enclosure import Enclosure
from precisionlab.reference.real_form import real_form


def operands(spec):
    """`4x6` is a normal fp32 array, `+4x6` a positive one, and `4x6<5` holds integers below 5."""
    rng, arrays = np.random.default_rng(0), []
    for word in spec.split():
        lengths, _, bound = word.lstrip("+").partition("<")
        shape = [int(length) for length in lengths.split("x") if length]
        normal = np.asarray(rng.standard_normal(shape), np.float32)
        positive = np.asarray(abs(normal) + np.float32(0.1))
        arrays.append(rng.integers(0, int(bound), shape) if bound else positive if word[0] == "+" else normal)
    return tuple(arrays)


def exact_values(kernel, inputs):
    program = kernel.trace(None, inputs).program
    real = real_form(program, inputs)
    return [Enclosure.of(real.pruned(n)).values().reshape(program.output(n).shape) for n in program.outputs]


def assert_same_specials(kernel, golden):
    """On each pair of them, with the signs of zeros."""
    specials = np.float32([0, -0.0, 0.5, -0.5, 1, -1, 3, np.inf, -np.inf, np.nan])
    got, want = (pl.correctly_rounded(f, *np.meshgrid(specials, specials)) for f in (kernel, golden))
    np.testing.assert_array_equal(got, want, kernel.name)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), kernel.name)


def assert_agrees(kernel, inputs, golden):
    """To 1e-11, so that a constant rounded to fp32 shows. And every output is decided."""
    wanted = list(golden.values(inputs).values())
    for got, want in zip(exact_values(kernel, inputs), wanted, strict=True):
        np.testing.assert_allclose(got, want.astype(np.float64), rtol=1e-11, atol=1e-13, strict=True)
    rounded = tuple(x.astype(np.float32) for x in wanted)
    for result in outputs_by_name(pl.measure(rounded, reference=kernel, inputs=inputs), "measure").values():
        assert (result.certified, result.undecided) == (True, 0)
