"""The high-level library, sorting, and 4-bit numbers."""

import math

import ml_dtypes
import numpy as np
import pytest
from device_cases import assert_same_bits, case, line_of, uniform

import precisionlab as pl

CHIP, OLDER = pl.Chip(), pl.Chip("ascend910b")
both_chips = pytest.mark.parametrize("chip", [CHIP, OLDER], ids=lambda chip: chip.name)


def run(name, shape, *inputs, chip=CHIP, dtype=np.float32, **options):
    return case("library.cpp", name, shape, dtype, **options)(chip, *inputs)


def matrix(rows, columns):
    """The padded rows, their shape as the kernel reads it, and the rows alone."""
    padded = uniform(columns, (rows, -(-columns // 8) * 8))
    return padded, np.int32([rows, columns]), padded[:, :columns]


@both_chips
@pytest.mark.parametrize(("name", "dtype", "bound"), [("fp32", np.float32, 1e-4), ("fp16", np.float16, 3e-3)])
def test_the_inverse_functions_and_the_tangent(chip, name, dtype, bound):
    x = uniform(0, 128, dtype, -1, 1)
    want = [f(np.float64(x)) for f in (np.arcsin, np.arccos, np.arctan, np.tan, np.arcsinh)]
    got = run(f"functions_{name}", (6, 128), x, chip=chip, dtype=dtype)
    np.testing.assert_allclose(got, [*want, np.arccosh(np.float64(x + dtype(3)))], rtol=0, atol=bound)


def test_the_functions_that_only_the_950_has():
    x = uniform(1, 128)
    angle, tail, fused = run("functions_of_the_950", (3, 128), x)
    np.testing.assert_allclose(angle, np.arctan(np.float64(x)), rtol=3e-7)
    np.testing.assert_allclose(tail, [math.erfc(value) for value in x], rtol=3e-6)
    assert_same_bits(fused, np.float32(np.float64(x) ** 2 + x))
    with pytest.raises(pl.Unsupported, match=r"Erfc.*910B's formula"):
        run("functions_of_the_950", (3, 128), x, chip=OLDER)


def test_softmax_is_the_catalogues():
    padded, shape, x = matrix(3, 203)
    want = np.concatenate([pl.op("softmax")(CHIP, x).ravel(), x.max(1).repeat(8)])
    assert_same_bits(run("softmax", want.shape, padded, shape), want)


def test_an_assumption_is_named_with_its_line():
    padded, shape, _ = matrix(1, 8)
    program = case("library.cpp", "softmax", 16).trace(OLDER, (padded, shape)).program
    assert any(
        "It is assumed" in note and line_of("library.cpp", "softmax") in note for note in program.notes
    )


@pytest.mark.parametrize("columns", [40, 100, 300, 512])
def test_layer_norm(columns):
    padded, shape, x = matrix(2, columns)
    x = np.float64(x)
    mean, rstd = x.mean(1), (x.var(1) + 1e-5) ** -0.5
    want = np.concatenate([mean, rstd, (x[0] - mean[0]) * rstd[0] * x[0] + x[1]])
    np.testing.assert_allclose(run("layer_norm", want.shape, padded, shape), want, rtol=1e-6, atol=2e-6)


def test_welford_with_a_short_last_row():
    padded, shape, x = matrix(5, 136)
    x = np.float64(x.ravel()[: 4 * 136 + 24])
    want = [x.mean(), x.var(), *(x[:8] - x.mean()) / x.std()]
    np.testing.assert_allclose(run("welford", 10, padded, shape), want, rtol=1e-6, atol=1e-7)


@both_chips
@pytest.mark.parametrize(("rows", "columns"), [(3, 5), (7, 37), (5, 301)])
def test_sums_over_rows_that_are_not_whole_blocks(chip, rows, columns):
    padded, shape, x = matrix(rows, columns)
    dense = np.float64(x if chip is OLDER else padded.ravel()[: x.size].reshape(x.shape))
    want = np.concatenate([dense.sum(1), dense.sum(0), np.float64(x).sum(1)])
    np.testing.assert_allclose(run("sums", want.shape, padded, shape, chip=chip), want, rtol=0, atol=2e-5)


@pytest.mark.parametrize(("chip", "kept"), [(CHIP, 64), (OLDER, 1)])
def test_the_chips_pair_the_terms_of_a_long_row_differently(chip, kept):
    """The 950 adds registers first, and the 910B neighbours. The 1 survives if the large terms meet first."""
    for partner in (1, 64):
        x = np.zeros((1, 264), np.float32)
        x[0, [0, partner, 65 - partner]] = 2**30, -(2**30), 1
        total = run("sums", 259, x, np.int32([1, 257]), chip=chip)[0]
        assert total == (partner == kept)


@pytest.mark.parametrize(("partner", "kept"), [(0, True), (64, False)])
def test_the_last_partial_register_of_a_kept_row_goes_onto_the_first(partner, kept):
    x = np.zeros((1, 200), np.float32)
    x[0, [192, partner, 64 - partner]] = 2**30, -(2**30), 1
    assert run("sums", 202, x, np.int32([1, 200]))[0] == kept


def test_running_sums_and_selecting_by_bytes():
    x, flags = uniform(2, (4, 8)), np.random.default_rng(3).integers(0, 3, (4, 32), np.uint8)
    chosen = flags[:, :8] != 0
    parts = [x.cumsum(1), x.cumsum(0), x.cumsum(0)[-1:], np.where(chosen, -1, x), np.where(chosen, x, -1)]
    assert_same_bits(run("scans_and_byte_masks", (17, 8), x, flags), np.concatenate(parts))


@both_chips
def test_sorting_keeps_equal_keys_in_order(chip):
    x = np.round(uniform(4, 128) * 4)
    down, up = np.argsort(-x, kind="stable"), np.argsort(x, kind="stable")
    assert_same_bits(run("sorting", (6, 128), x, chip=chip), np.float32([x[down], down] * 2 + [x[up], up]))


def test_a_merge_can_stop_when_a_list_ends():
    x = np.float32([*range(10, 42), *np.arange(32) + 0.5])
    assert run("merge_until_one_ends", 2, x, dtype=np.int32).tolist() == [32, 22]


@both_chips
def test_int4_lies_two_to_a_byte(chip):
    x = uniform(5, 160, np.float16, -10, 10)
    whole = np.clip(np.rint(x), -8, 7).astype(np.int8)
    packed = (whole[0::2] & 15 | whole[1::2] << 4).view(np.uint8)
    assert run("to_int4", 160, x, chip=chip, dtype=ml_dtypes.int4).tolist() == whole.tolist()
    assert run("to_int4", 80, x, chip=chip, dtype=np.uint8).tolist() == packed.tolist()
    for given in (packed, whole.astype(ml_dtypes.int4)):
        assert run("from_int4", 160, given, chip=chip, dtype=np.float16).tolist() == whole.tolist()


def test_fp4_in_registers():
    x = uniform(6, 128, ml_dtypes.bfloat16, -6, 6)
    narrow = x.astype(ml_dtypes.float4_e2m1fn)
    kernel = case("library.cpp", "to_fp4", 128, narrow.dtype)
    assert kernel(CHIP, x).tobytes() == narrow.tobytes()
    assert not kernel.trace(CHIP, (x,)).program.needs_reference
    assert_same_bits(run("from_fp4", 128, narrow, dtype=x.dtype), narrow.astype(x.dtype))


def test_a_register_pair_has_64_lanes_of_64_bits():
    x, places = np.random.default_rng(7).integers(-(2**40), 2**40, 64), np.arange(64)
    want = np.where(places < 50, [np.maximum(3 * x - places, x), places + (7 << 32)], -1)
    assert run("register_pairs", (2, 64), x, dtype=np.int64).tolist() == want.tolist()


def test_a_flag_of_mode_0_waits_for_every_core():
    assert run("flags", 3, blocks=3).tolist() == [1, 2, 0]


@pytest.mark.parametrize(("chip", "head"), [(CHIP, 64), (OLDER, 8)], ids=["950", "910b"])
def test_a_progression_adds_its_steps_up(chip, head):
    first, step = np.float32(0.3), np.float32(0.1)
    want = list(np.arange(head, dtype=np.float32) * step + first)
    for place in range(head, 200):
        span = head if place < 64 else 64
        want.append(want[place - span] + step * np.float32(span))
    assert_same_bits(run("progression", 200, chip=chip), np.float32(want))


def test_a_bare_instruction_is_refused_by_name():
    with pytest.raises(pl.Unsupported, match=f"{line_of('library.cpp', 'bare')}.*bare instruction vadds"):
        run("bare_instruction", 1, chip=OLDER)


def test_the_iterated_fmod_is_exact_for_large_quotients():
    rng = np.random.default_rng(5)
    x, y = np.float32(rng.uniform(-1, 1, (2, 128)) * 10.0 ** rng.integers(-30, 30, (2, 128)))
    x[:5], y[:5] = [0, -0.0, 3, np.inf, 1e-30], [2, 2, np.inf, np.inf, 3e-42]
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(run("iterated_fmod", 128, x, y), np.fmod(x, y))


def test_gathers_scatters_and_reductions_on_register_pairs():
    x = np.random.default_rng(8).integers(-(2**40), 2**40, 64)
    x[55] = 2**41
    both = np.concatenate([x[::-1], x])
    want = [*x[::-1], *both[::2], *both[1::2][::-1], x[:50].max()]
    assert run("arranged_pairs", 193, x, dtype=np.int64).tolist() == want


def test_the_last_sum_as_bits():
    got = run("sum_as_bits", 1, np.arange(8, dtype=np.float32), chip=OLDER, dtype=np.int64)
    assert got == np.float32(28).view(np.uint32)


def test_the_librarys_exp_with_no_series_is_the_instruction():
    x = uniform(9, 64)
    assert_same_bits(run("library_exp", 64, x), CHIP.exp(x))


def test_the_950_gives_zero_for_a_sum_of_nothing():
    assert run("empty_sum", 2).tolist() == [0, 5]
