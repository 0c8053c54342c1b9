"""The register API, and what else only the 950 has."""

import numpy as np
from device_cases import assert_same_bits, case, line_of, uniform

import precisionlab as pl
from precisionlab.catalog.operators.philox import philox_words

CHIP = pl.Chip(intrinsic="away")
A, B = (uniform(seed, 256) for seed in range(2))
a, b = A[:64], B[:64]


def check(name, inputs, parts):
    want = np.concatenate([np.ravel(part) for part in parts], dtype=parts[0].dtype, casting="unsafe")
    kernel = case("registers.cpp", name, want.shape, want.dtype)
    assert_same_bits(kernel(CHIP, *inputs), want)
    return kernel.trace(CHIP, inputs).program


def filled(values):
    return np.pad(np.float32(values), (0, 64 - len(values)))


def test_a_store_skips_the_lanes_past_the_tail():
    x = A[:150]
    check("tail", (x,), [np.float32(np.float64(x) ** 2 + 1), np.full(42, -1)])


def test_stepped_addresses_and_counts_end_with_the_vector_scope():
    turn = [A[:100], np.full(28, -1)]
    check("scopes", (A[:128],), [*turn, *turn, A[[0, 1, 3, 4, 6, 7, 9, 10]], A[12:76], A[12:76]])


def test_inactive_lanes_become_zero_but_move_merges():
    third, less = np.arange(64) % 3 == 0, a < b
    fixed = [np.where(third, a + b, 0), np.where(third, a, b)]
    computed = [
        np.where(less, a * b, 0),
        np.where(less ^ third, a, b),
        np.where(less, a, -1),
        filled(a[less]),
    ]
    check("masks", (a, b), [*fixed, *computed])


def test_a_cast_takes_the_even_or_the_odd_lanes():
    half = A[:128].astype(np.float16)
    check("widening", (half,), [np.float32(half[0::2]), half[1::2], half[:64]])


def test_a_casts_own_saturation_counts_once_bit_60_is_clear():
    large = b * 30000
    with np.errstate(over="ignore"):
        even, odd = np.float16(a), np.float16(large)
    saturated = np.stack([np.zeros(64), np.clip(odd, -65504, 65504)], 1)
    assert not check("narrowing", (a, large), [even, np.stack([even, odd], 1), saturated]).needs_reference


def test_bit_48_saturates_fp16_arithmetic():
    x = np.float16(A[:128] * 100)
    x[0] = np.nan
    with np.errstate(over="ignore"):
        check("saturating", (x,), [np.nan_to_num(x * x), x * x])


def test_precision_mode_and_algo_decide_together():
    x, y = abs(a), abs(b)
    x[:8] *= 1e-39
    algos = (None, "DIFF_COMPENSATION", "PRECISION_0ULP_FTZ_FALSE")
    check("modes", (x, y), [*(CHIP.div(x, y, algo=algo) for algo in algos), np.sqrt(x), CHIP.exp(x - y)])


def test_loads_and_stores():
    loads = [A[5].repeat(64), A[:8].repeat(8), A[:128].reshape(8, 16)[:, :8], A[1:128:2]]
    rearranged = [A[64:128], A[64].repeat(64), A[66:2:-1]]
    before_post, after_post = [-1, A[3:18], np.full(8, -1)], [-1, A[3:23], np.full(3, -1)]
    check("moves", (A,), [*loads, *rearranged, *before_post, *after_post])


def test_reductions_put_the_index_beside_the_extreme():
    blocks = np.pad(a[:50], (0, 14), constant_values=-np.inf).reshape(8, 8).max(1)
    least = [a[:50].min(), np.int32(a[:50].argmin()).view(np.float32)]
    check("reductions", (a,), [filled(CHIP.whole_reduce_sum(a[:50])), filled(blocks), filled(least)])


def test_sign_bit_idioms_keep_their_exact_meaning():
    assert not check("sign_bits", (a, b), [np.copysign(a, b)]).needs_reference


def test_other_bit_tricks_give_the_right_bits_and_name_their_line():
    program = check("other_bits", (a,), [a * a * 2 + 1])
    assert line_of("registers.cpp", "doubles") in program.needs_reference


def test_copies_in_several_dimensions():
    transposed = np.pad(A[:12].reshape(3, 4).T, ((0, 0), (1, 0)), constant_values=9)
    check("long_copies", (A,), [transposed, A[:3], A[4:7], [9, 9], A[:8], A[16:24]])


def test_library_functions_are_the_catalogues():
    check(
        "library",
        (a,),
        [
            *(pl.op(name)(CHIP, a) for name in ("sigmoid", "tanh", "erf")),
            np.floor(a),
            np.sign(a),
            5 - 3 * np.arange(64),
        ],
    )


def test_reductions_by_pattern():
    halves, rows = A.reshape(2, 2, 64), A[:48].reshape(6, 8)
    columns = ((rows[0] + rows[4]) + rows[2]) + ((rows[1] + rows[5]) + rows[3])
    check(
        "patterns",
        (A,),
        [
            CHIP.whole_reduce_sum(halves[:, 0] + halves[:, 1]),
            columns,
            columns * np.float32(1 / 6),
            rows.max(0),
        ],
    )


def test_philox_carries_between_the_words_of_its_counter():
    check("random", (), [philox_words(0x5_FFFFFFFE, 4, 0x9_00000007).astype(np.int32)])
