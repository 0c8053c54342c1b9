"""What the compiler leaves out to save time must not be missed."""

import gc
import io
import sys
import weakref

import numba
import numpy as np
import pytest

from precisionlab.core.compiler import inline, jit


@pytest.fixture(autouse=True)
def _empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PRECISIONLAB_CACHE", str(tmp_path))


@inline
def _clamped(values, i):
    return max(values[i], 0.0)


@inline
def _tail(values):
    return values[1:]


def _code_of(loop):
    return loop.inspect_llvm(loop.signatures[0])


def test_a_loop_over_given_arrays_counts_no_references_and_is_vectorised():
    @jit
    def loop(pair, out):
        first, _ = pair
        part = first[:]
        for i in range(out.size):
            out[i] = _clamped(part, i)

    values, out = np.arange(-2.0, 40.0), np.empty(42)
    holders = sys.getrefcount(values)
    loop((values, values), out)
    assert np.array_equal(out, values.clip(0))
    assert sys.getrefcount(values) == holders
    assert "NRT_" not in _code_of(loop)
    assert " x double>" in _code_of(loop)


def _view(values):
    return values[1:]


def _view_from_a_helper(values):
    return _tail(values), 1


def _new(values):
    return values[1:] + 0


def _gathered(values):
    return values[np.arange(1, 4)]


def _overlapping(values):
    values[1:] = values[:-1]


def _listed(values):
    return [2 * value for value in values][-1]


@pytest.mark.parametrize("function", [_view, _view_from_a_helper, _new, _gathered, _overlapping, _listed])
def test_arrays_that_a_loop_makes_live_as_long_as_they_are_used(function):
    values, plain = np.arange(4.0), np.arange(4.0)
    got, want, alive = jit(function)(values), function(plain), weakref.ref(values)
    np.testing.assert_equal((got, values), (want, plain))
    del values
    assert (alive() is not None) == function.__name__.startswith("_view")
    del got
    assert alive() is None


def test_python_and_other_numba_code_can_call_a_helper():
    values = np.array([-1.0, 2.0])
    assert [_clamped(values, 0), _clamped(values, 1)] == [0, 2]
    jit(lambda x: max(_clamped(x, 0), 1))(values)
    assert numba.njit(lambda x: max(_clamped(x, 1), 1))(values) == 2


def test_a_loop_that_does_not_compile_says_why_and_leaves_python_as_it_was():
    generator = numba.core.registry.cpu_target.target_context.codegen()
    for _ in range(2):
        with pytest.raises(numba.TypingError, match="float64, float64"):
            jit(lambda x: x << x)(1.0)
    assert gc.isenabled()
    assert type(generator).__module__.startswith("numba")


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_told_of_compiling(is_terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    stream.isatty = lambda: is_terminal
    for _ in range(2):  # the second comes from the cache
        assert jit(lambda x: x + 1)(1) == 2
    assert stream.getvalue().count("Compiling") == is_terminal
    assert not stream.getvalue().rstrip("\r").rpartition("\r")[2].strip()
