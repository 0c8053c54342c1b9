"""Every path of each operator against a plain twin, on shapes that no known answer has."""

import itertools

import gmpy2
import numpy as np
import operator_twins as twins
import pytest
from hypothesis import given
from hypothesis import strategies as st
from operator_data import DTYPES, assert_same_bits, noise, typed

import precisionlab as pl
from precisionlab.catalog.operators.philox import compiled_mask, plain_mask

WIDTHS = [1, 129, 2049, 6144, 6145, 8064, 8065, 8192, 8195, 12288, 12300, 16300, 16385, 16386, 20000]
TALL = [
    (2047, 8, 64),
    (2048, 33, 64),
    (4097, 64, 64),
    (4100, 65, 64),
    (8300, 40, 56),
    (130, 50, 3),
    (70, 2, 1),
]


@pytest.mark.parametrize(
    ("rows", "columns", "cores"), [*((2, width, 64) for width in WIDTHS), *TALL, (5, 3, 64), (173, 3, 64)]
)
def test_rms_norm_grad(rows, columns, cores):
    dtype = list(DTYPES)[rows % 3 if columns < 99 else columns % 5 % 3]
    dy, x = noise((rows, columns), dtype, 1), noise((rows, columns), dtype, 2)
    inputs = dy, x, noise(rows), noise(columns, seed=3)
    got = pl.op("rms_norm_grad")(pl.Chip(cores=cores), *inputs)
    for own, want in zip(got, twins.rms_norm_grad(*inputs, cores), strict=True):
        assert_same_bits(own, want)


@pytest.mark.parametrize("rows", [1, 4, 5, 8, 9, 24, 25])
def test_column_of_negative_zeros(rows):
    zeros, ones = np.full((rows, 1), -0.0, np.float32), np.ones((rows, 1), np.float32)
    dgamma = pl.op("rms_norm_grad")(pl.Chip(), zeros, ones, ones, ones[0]).dgamma
    assert np.signbit(dgamma[0]) == (rows in (1, 4, 8, 24))


def test_rms_norm_grad_with_256_blocks_or_more():
    dy = np.zeros((1, 2**21 + 2), np.float32)
    # Blocks 0 and 1 meet first, which loses a one. Blocks 256 and 257 keep theirs.
    dy[0, [0, 4096, 256 * 4096, 257 * 4096]] = 2**24, 1, -(2**24), 1
    dx = pl.op("rms_norm_grad")(pl.Chip(), dy, np.ones_like(dy), typed([1]), np.ones_like(dy[0])).dx
    assert dx[0, 1] == -np.float32(1 / dy.size)


@pytest.mark.parametrize(
    ("ranks", "channels", "cores"),
    [(1, 9, 64), (255, 9, 64), (256, 9, 64), (260, 260, 64), (4500, 3, 56), (300, 4, 3)],
)
def test_sync_batch_norm(ranks, channels, cores):
    mean, invstd = noise((ranks, channels)), abs(noise((ranks, channels), seed=1))
    inputs = mean, invstd, 1 + 99 * abs(noise(ranks)), noise(channels), noise(channels, seed=2)
    got = pl.op("sync_batch_norm_gather_stats_fused", momentum=0.1)(pl.Chip(cores=cores), *inputs)
    for own, want in zip(got, twins.sync_batch_norm(*inputs, cores), strict=True):
        assert_same_bits(own, want)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    ("outer", "counts", "inner", "cores", "memory", "path"),
    [
        (3, [0, 1, 2, 7, 8, 9, 16, 17, 24, 25, 32, 33, 64, 65, 130, 2100], 1, 64, 253952, "row"),
        (300, [40, 113, 250, 500], 1, 2, 100_000, "row"),
        (2, [3, 31, 32, 63, 148, 149, 150, 222, 223, 224, 900], 170, 64, 253952, "columns"),
        (1, [40, 100, 64], 750, 56, 253952, "columns"),
        (3, [0] * 48 + [1, 70, 2, 40, 300], 1000, 64, 100_000, "split-n"),
        (1, [0, 1, 2] * 270 + [33, 70, 1000], 50, 64, 100_000, "split-r"),
        (2, [1, 2, 0] * 400 + [40, 2500], 1, 64, 36_000, "split-r"),
    ],
)
def test_repeat_interleave_grad(outer, counts, inner, cores, memory, path, dtype):
    y_grad = noise((outer, sum(counts), inner), dtype)
    if dtype == "bf16":
        # Large terms that cancel, so that the order shows through a narrow result.
        y_grad[:, 1::2] = -y_grad[:, :-1:2] * (abs(y_grad[:, :-1:2]) > 0.1) + y_grad[:, 1::2] * 2.0**-20
    assert twins.repeat_path(y_grad.shape, counts, y_grad.itemsize, cores, memory)[0] == path
    got = pl.op("repeat_interleave_grad", axis=1, vector_memory=memory)(pl.Chip(cores=cores), y_grad, counts)
    assert_same_bits(got, twins.repeat_interleave_grad(y_grad, counts, cores, memory))


def plain_convolution(grad_output, weight, shape, stride, padding, dilation, groups):
    block, group = (8, 1) if weight.dtype == np.float32 else (16, 16)
    outs, ins, out = len(weight) // groups, weight.shape[1], np.zeros(shape, np.float32)
    depth, height, width = map(range, weight.shape[2:])
    for n, c, *place in np.ndindex(shape):
        total = 0
        for kd, first, kh, kw in itertools.product(depth, range(0, outs, block), height[::-1], width[::-1]):
            source, rest = np.divmod(np.add(place, padding) - np.multiply((kd, kh, kw), dilation), stride)
            if rest.any() or (source < 0).any() or (source >= grad_output.shape[2:]).any():
                continue
            channels = [c // ins * outs + o for o in range(first, min(first + block, outs))]
            products = [
                float(grad_output[n, o, *source]) * float(weight[o, c % ins, kd, kh, kw]) for o in channels
            ]
            with gmpy2.ieee(32):
                for run in twins.cut(products, group):
                    total = gmpy2.mpfr(sum(map(gmpy2.mpq, [total, *run])))
        out[n, c, *place] = total
    return out.astype(weight.dtype)


@pytest.mark.parametrize(
    ("dtype", "output", "weight", "shape", "stride", "padding", "dilation", "groups"),
    [
        ("fp32", (2, 11, 2, 2, 3), (11, 1, 2, 3, 2), (2, 1, 3, 4, 5), (1, 2, 1), (0, 1, 0), (1, 1, 2), 1),
        ("fp32", (1, 18, 1, 2, 2), (18, 2, 1, 2, 2), (1, 4, 1, 5, 6), (1, 3, 3), (0, 0, 0), (1, 1, 1), 2),
        ("bf16", (1, 20, 1, 2, 2), (20, 16, 2, 2, 2), (1, 16, 2, 3, 3), (1, 1, 1), (0, 0, 0), (1, 1, 1), 1),
    ],
)
def test_convolution(dtype, output, weight, shape, stride, padding, dilation, groups):
    inputs = noise(output, dtype), noise(weight, dtype, 1)
    op = pl.op("conv_backprop_input", input_shape=shape, stride=stride, padding=padding, dilation=dilation)
    want = plain_convolution(*inputs, shape, stride, padding, dilation, groups)
    assert_same_bits(op(pl.Chip(), *inputs, groups=groups), want)


def test_convolution_skips_taps_with_no_source():
    op = pl.op("conv_backprop_input", input_shape=(1, 1, 3))
    inputs = typed([[[1, 2]]]), typed([[[np.inf, 1]]])
    assert (
        op(pl.Chip(), *inputs).tolist()
        == pl.correctly_rounded(op, *inputs).tolist()
        == [[[np.inf, np.inf, 2]]]
    )


@given(
    st.integers(1, 300) | st.just(70_001),
    st.floats(width=32) | st.floats(0, 1, width=32),
    st.integers(0, 2**64 - 1),
    st.integers(0, 2**128 - 1) | st.sampled_from([2**32 - 3, 2**64 - 3, 2**96 - 3, 2**128 - 3]),
)
def test_compiled_mask(size, prob, key, counter):
    arguments = size, np.float32(prob), key, counter
    assert_same_bits(compiled_mask(*arguments), plain_mask(*arguments))
