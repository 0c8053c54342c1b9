"""Known answers for each operator, bit for bit."""

import json
from pathlib import Path

import numpy as np
import pytest
from operator_data import crc, from_hex, ramp, sha, to_hex, typed

import precisionlab as pl
from precisionlab.catalog.operators.philox import philox_words

CHIP = pl.Chip()
MODELS = ("nearest", "toward_zero", "away")
SYNC = pl.op("sync_batch_norm_gather_stats_fused", momentum=0.1, eps=1e-5)
MASKS = [json.loads(line) for line in (Path(__file__).parents[1] / "data/dropout-mask.jsonl").open()]

SYNC_INPUTS = {
    "A": ("fp32", "3f000000 3f900000", "3f200000 40700000", [3, 4]),
    "B": ("fp32", "40780000 40380000", "3f900000 40000000", [3, 4]),
    "C": ("fp32", "00c00000 00a00000", "3f800000 3f800000", [4, 4]),
    "D": ("bf16", "00c0 00a0", "3f80 3f80", [4, 4]),
    "E": ("fp16", "0003 0005", "3c00 3c00", [4, 4]),
    "F": ("fp16", "43b8 4240", "3e70 4340", [3, 4]),
    "G": ("fp32", "0 0", "5f800000 5f800000", [4, 4]),
    "H": ("fp32", "0 0", "21800000 21800000", [1024, 1024]),
}
# A model's name is the version before the fix, under that divider.
SYNC_OUTPUTS = [
    ("A", "toward_zero", "3f5b6db6 3f668157 3daf8af8 3f859e86"),
    ("A", "away", "3f5b6db8 3f668155 3daf8afa 3f859e86"),
    ("A", "nearest after exact", "3f5b6db7 3f668156 3daf8af9 3f859e86"),
    ("B", "toward_zero", "40536db6 3f962f81 3ea92492 3f7c181f"),
    ("B", "away", "40536db8 3f962f81 3ea92493 3f7c181f"),
    ("B", "nearest after", "40536db7 3f962f82 3ea92493 3f7c181f"),
    ("B", "exact", "40536db7 3f962f81 3ea92492 3f7c1820"),
    ("C", "nearest away", "00000000 3f800000 00000000 3f81d414"),
    ("C", "toward_zero", "00000000 3f800000 00000000 3f81d413"),
    ("C", "after exact", "00b00000 3f800000 0011999a 3f81d414"),
    ("D", "nearest toward_zero away", "0000 3f80 0000 3f82"),
    ("D", "after exact", "00b0 3f80 0012 3f82"),
    ("E", "nearest toward_zero away after exact", "0004 3c00 0000 3c0f"),
    ("F", "toward_zero", "42e1 3eda 3581 3b85"),
    ("F", "nearest away after exact", "42e1 3ed9 3581 3b85"),
    ("G", "nearest toward_zero away", "00000000 7f800000 00000000 00000000"),
    ("G", "after", "00000000 7f800000 00000000 0003a800"),
    ("G", "exact", "00000000 5f800000 00000000 0003a800"),
    ("H", "nearest toward_zero away after", "00000000 00000000 00000000 7f800000"),
    ("H", "exact", "00000000 21800000 00000000 79cce66a"),
    ("I", "toward_zero", "3fcb1554 3f98d01b 3e227777 3f786190"),
    ("I", "away", "3fcb1559 3f98d01b 3e22777b 3f786190"),
    ("I", "nearest after", "3fcb1557 3f98d01b 3e227779 3f786190"),
    ("I", "exact", "3fcb1555 3f98d01b 3e227778 3f786190"),
]


def sync_inputs(case):
    if case == "I":
        n = np.arange(300)[:, None]
        return typed(1 + n / 256), typed(1 + n % 7 / 8), typed(1 + n[:, 0] % 5), typed([0]), typed([1])
    dtype, mean, invstd, counts = SYNC_INPUTS[case]
    running = typed([0], dtype), typed([case != "G"], dtype)
    return from_hex(mean, dtype)[:, None], from_hex(invstd, dtype)[:, None], typed(counts), *running


@pytest.mark.parametrize(("case", "sides", "want"), SYNC_OUTPUTS)
def test_sync_batch_norm(case, sides, want):
    op, inputs = SYNC.bind(eps=2.0**-140) if case == "G" else SYNC, sync_inputs(case)
    for side in sides.split():
        if side == "exact":
            assert to_hex(*pl.correctly_rounded(op, *inputs)) == want
            continue
        version, dividers = ("after", MODELS) if side == "after" else ("before", [side])
        for divider in dividers:
            assert to_hex(*op(pl.Chip(intrinsic={"div": divider}), *inputs, version=version)) == want


def test_sync_batch_norm_on_56_cores():
    outputs = SYNC(pl.Chip(cores=56), *sync_inputs("I"))
    assert to_hex(*outputs) == "3fcb1556 3f98d01c 3e227778 3f786190"


@pytest.mark.parametrize(
    ("case", "version", "model", "want"),
    [
        ("A", "after", "away", "3f668154"),
        ("B", "before", "toward_zero", "3f962f82"),
        ("B", "after", "away", "3f962f81"),
        ("I", "after", "away", "3f98d01a"),
    ],
)
def test_sync_batch_norm_root_follows_the_model(case, version, model, want):
    assert to_hex(SYNC(pl.Chip(intrinsic=model), *sync_inputs(case), version=version).invstd_all) == want


@pytest.mark.parametrize(
    ("ranks", "scale", "version", "want"),
    [
        (5, 1, "before", "1aaf8f23 67da91b6 5cd3cd3e"),
        (5, 1, "after", "1aaf8f23 8e054318 f028a4fc"),
        (300, 1, "before", "3d72738d 997d7bc7 67d3178f"),
        (300, 1, "after", "3d72738d bf2fda79 21198c3a"),
        (5, 2.0**-126, "before", "9967c266 0539ec7d e93d8994"),
        (5, 2.0**-126, "after", "59f96b3f a7f7d0bf 2207b921"),
    ],
)
def test_sync_batch_norm_digests(ranks, scale, version, want):
    inputs = (
        scale * (ramp((ranks, 50), 37, 101) - 50) / 32,
        (1 + ramp((ranks, 50), 53, 103)) / 16,
        1 + ramp(ranks, 7, 11),
        (ramp(50, 29, 31) - 15) / 8,
        (1 + ramp(50, 1, 13)) / 4,
    )
    got = [crc(*SYNC(pl.Chip(intrinsic=model), *map(typed, inputs), version=version)) for model in MODELS]
    assert got == want.split()


def batch_norm(x, weight=1, bias=0, mean=0, variance=1, *, dtype="fp32", model="nearest", **options):
    parameters = (np.broadcast_to(p, np.shape(x)[1]) for p in (weight, bias, mean, variance))
    inputs = (typed(values, dtype) for values in (x, *parameters))
    return pl.op("batch_norm_v3_infer", **options)(pl.Chip(intrinsic=model), *inputs)


@pytest.mark.parametrize("model", MODELS)
def test_batch_norm(model):
    for dtype, want in [
        ("fp32", "3f2ed9e0 3ffdb3bf c031fd47 3eeed9e0"),
        ("fp16", "3977 3fee c190 3777"),
        ("bf16", "3f2f 3ffe c032 3eef"),
    ]:
        assert to_hex(batch_norm([[1, 2.5, -3, 0.75]], 1.5, 0.25, 0.5, 3, dtype=dtype, model=model)) == want
    x, weight = (ramp((4, 50), 37, 101) - 50) / 32, (1 + ramp(50, 1, 7)) / 4
    bias, mean = (ramp(50, 29, 31) - 15) / 8, (ramp(50, 53, 103) - 51) / 16
    assert crc(batch_norm(x, weight, bias, mean, (1 + ramp(50, 1, 13)) / 4, model=model)) == "e8c14c67"
    assert to_hex(batch_norm(np.arange(8).reshape(1, 2, 4), model=model)) == (
        "00000000 3f7fffac 3fffffac 403fffc1 407fffac 409fffcc 40bfffc1 40dfffb6"
    )


@pytest.mark.parametrize("model", MODELS)
def test_batch_norm_reciprocal_root(model):
    nan = "7fffffff"
    roots = {
        "4009f038": "3f2e6054",
        "407ffffe": "3f000000",
        "7e800000": "20000000",
        "7e800001": "1fffffff" if model == "away" else "00000000",
        "00800000": "5f000000",
        "00000000": "7f800000",
        "80000000": "7f800000",
        "7f800000": "00000000",
        **dict.fromkeys(["00400000", "80000001", "bf800000", "ff000000", "ff800000", nan], nan),
    }
    y = batch_norm(np.ones((1, len(roots))), variance=from_hex(" ".join(roots)), epsilon=0, model=model)
    assert to_hex(y).split() == list(roots.values())
    assert to_hex(batch_norm([[1]], variance=3, model=model)) == "3f13cd2a"
    assert batch_norm([[2.0**100]], 2.0**30, variance=2.0**100, model=model) == np.inf


@pytest.mark.parametrize(
    ("dtype", "rows", "columns", "want"),
    [
        ("fp32", 3, 4, "be1f46ab 3f872333 ac5300d3 0a1e7dad"),
        ("fp32", 5, 300, "bdf3fa0f 3fb626db 220a778d 31b9f676"),
        ("fp32", 7, 3000, "be07a88e 402b2e05 c3fefb61 9a42d11a"),
        ("fp32", 200, 70, "bdc11dcb 3f76d800 93703987 b06976fa"),
        ("fp32", 3, 9000, "be06264a 40539333 d79ca9d4 b2b29aee"),
        ("fp32", 3, 8193, "be06b578 3fd4e000 cfb572f9 203f420d"),
        ("fp32", 2100, 16, "bde15700 3ffc55f8 4bb43ca0 e370e403"),
        ("fp32", 9000, 40, "be028061 c00534f6 c62fa4f7 7ffad98b"),
        ("fp16", 5, 300, "afa0 3fb626db 9fc0562b 31b9f676"),
        ("bf16", 5, 300, "bdf4 3fb626db 429b6e5a 31b9f676"),
    ],
)
def test_rms_norm_grad(dtype, rows, columns, want):
    dy = typed((ramp((rows, columns), 37, 101) - 50) / 32, dtype)
    x = typed((ramp((rows, columns), 53, 103) - 51) / 16, dtype)
    rstd, gamma = typed(1 / (3 + ramp(rows, 1, 5))), typed((1 + ramp(columns, 1, 7)) / 4, dtype)
    dx, dgamma = pl.op("rms_norm_grad")(CHIP, dy, x, rstd, gamma)
    assert f"{to_hex(dx[0, 0], dgamma[0])} {crc(dx)} {crc(dgamma)}" == want


@pytest.mark.parametrize("columns", [8192, 8193, 8194])
def test_rms_norm_grad_loses_a_column(columns):
    dy = typed(np.arange(columns) == columns - 1)[None]
    inputs = dy, np.ones_like(dy), typed([1]), np.ones_like(dy[0])
    got = to_hex(pl.op("rms_norm_grad")(CHIP, *inputs).dx[0, [0, -1]])
    exact = to_hex(pl.correctly_rounded("rms_norm_grad", *inputs).dx[0, [0, -1]])
    assert (got, exact) == (("00000000 3f800000", "b8fff800 3f7ff800") if columns == 8193 else (exact, got))


def test_rms_norm_grad_vendor_example():
    x = typed(np.arange(1, 33)).reshape(2, 1, 16)
    dx, dgamma = pl.op("rms_norm_grad")(CHIP, x, x, typed([1, 2]), x[0, 0])
    assert dx[:, 0, [0, 1, 15]].tolist() == [[-1155, -2308, -18240], [-860030, -910584, -1617920]]
    assert dgamma[[0, 1, 15]].tolist() == [579, 652, 2304]


def test_repeat_interleave_small():
    op, v = pl.op("repeat_interleave_grad", axis=0), typed([2**24, 1, -(2**24), 1, 5])
    six = typed([1, 2, 3, 4, 5, 6])
    assert op(CHIP, six, [2, 0, 3, 1]).tolist() == [3, 0, 12, 6]
    np.testing.assert_equal(op(CHIP, six, [2, 0, 3, 1], version="before"), [3, np.nan, 12, 6])
    assert op(CHIP, six, [2, 0, 3, 1], version="before", fill=7).tolist() == [3, 7, 12, 6]
    assert op(CHIP, v, [4, 1]).tolist() == [1, 5]
    assert op(CHIP, np.stack([v, v], 1), [4, 1]).tolist() == [[2, 2], [5, 5]]
    assert to_hex(op(CHIP, typed([2048, 1, 1, -0.0], "fp16"), [3, 1])) == "6801 8000"


@pytest.mark.parametrize(
    ("dtype", "shape", "repeats", "axis", "want"),
    [
        ("fp32", (3, 70), [20, 0, 50], 1, "row 28608 be605768 c4b89197be3bfa01"),
        ("fp32", (1, 3000), [100, 2900], 1, "row 28608 c0109955 1a62e958b6dba573"),
        ("fp32", (2, 40100), [100, 40000], 1, "row 28608 c0265a40 f616cb66cef7c5cf"),
        ("fp32", (8256, 300), [40, 0, 260], 1, "row 216 3fc41364 d69409f62e63125c"),
        ("fp32", (100, 32), [40, 0, 60], 0, "columns 223 3df00f08 cc65241ce84dcd6f"),
        ("fp32", (100, 33), [40, 0, 60], 0, "columns 223 c040d39b 1f6e65fa996bb178"),
        ("fp32", (100, 65), [40, 0, 60], 0, "columns 223 ba1ce62b c11f6a7e230dcb1b"),
        ("fp32", (1300, 170), [223, 77, 1000], 0, "columns 223 4091aa50 9aef4c7f1709973c"),
        ("fp16", (1300, 170), [149, 0, 1151], 0, "columns 149 4596 070addc55f0e6217"),
        ("bf16", (4, 500), [17, 0, 483], 1, "row 19072 bed0 703923ec809322b0"),
        ("fp32", (2, 120, 2000), [0, 1, 2] * 19 + [63], 1, "split-n 223 bec9b620 fedda998bde5e3a7"),
        ("fp32", (1299, 60), [0, 1, 2] * 399 + [2, 0, 100], 0, "split-r 474 bd3b52d0 30b0cce266763a43"),
    ],
)
def test_repeat_interleave(dtype, shape, repeats, axis, want):
    path, chunk, last, digest = want.split()
    y_grad = typed((ramp(shape, 7919, 2003) - 1001) / 1001 * 2.0 ** -ramp(shape, 1, 13), dtype)
    op = pl.op("repeat_interleave_grad", axis=axis)
    x_grad = op(CHIP, y_grad, repeats)
    assert (to_hex(x_grad.ravel()[-1]), sha(x_grad)) == (last, digest)
    assert f"{path} path, in chunks of {chunk}." in op.notes((y_grad, repeats))[0]
    unwritten = repeats.count(0) * x_grad.size // len(repeats) if path in ("row", "columns") else 0
    assert np.isnan(op(CHIP, y_grad, repeats, version="before")).sum() == unwritten


@pytest.mark.parametrize("case", MASKS)
def test_dropout_mask(case):
    inputs = case["shape"], from_hex(case["prob"], case["prob_dtype"]), case["seed"], case["seed1"]
    written = bytes.fromhex(case["mask"])
    want = written + bytes(-len(written) % 16)
    op = pl.op("stateless_drop_out_gen_mask")
    assert op(CHIP, *inputs, case["offset"]).tobytes() == want
    assert pl.correctly_rounded(op, *inputs, case["offset"]).tobytes() == want


@pytest.mark.parametrize(
    ("counter", "key", "want"),
    [
        (0, 0, "6627e8d5 e169c58d bc57ac4c 9b00dbd8"),
        (2**128 - 1, 2**64 - 1, "408f276d 41c83b0e a20bc7c6 6d5451fd"),
        (0x03707344_13198A2E_85A308D3_243F6A88, 0x299F31D0_A4093822, "d16cfe09 94fdcceb 5001e420 24126ea1"),
    ],
)
def test_published_philox_answers(counter, key, want):
    assert to_hex(philox_words(counter, 1, key)) == want


def test_convolution_small():
    def gradient(grad_output, weight, width, dtype="fp32", **options):
        op = pl.op("conv_backprop_input", input_shape=(1, 1, width), **options)
        return op(CHIP, typed(grad_output, dtype), typed(weight, dtype))[0, 0]

    strided = gradient([[[1, 2, 3]]], [[[1, 10, 100]]], 6, stride=2, padding=1)
    assert strided.tolist() == [10, 102, 20, 203, 30, 300]
    assert gradient([[[1, 1, 1]]], [[[2**24, 1, 1]]], 3, padding=1)[1] == 2**24 + 2
    assert gradient([[[1, 1, 1]]], [[[1, 1, 2**24]]], 3, padding=1)[1] == 2**24
    weight = np.zeros((32, 1, 1))
    weight[[0, 1, 2, 16], 0, 0] = 2**24, 1, 1, -(2**24)
    assert [gradient(np.ones((1, 32, 1)), weight, 1, dtype)[0] for dtype in ("bf16", "fp32")] == [2, 0]
    ties = [[from_hex("3f801000 3f801001 3f803000")]]
    assert to_hex(gradient(ties, [[[1]]], 3, cube_math_type=3)) == "3f800000 3f802000 3f804000"
    assert to_hex(gradient(ties, [[[1]]], 3, cube_math_type=1, hf32_rounding="round")[0]) == "3f802000"


@pytest.mark.parametrize("version", ["before", "after"])
@pytest.mark.parametrize(
    ("dtype", "math_type", "want"),
    [
        ("fp32", 0, "407e83b3 3c9949ed bee45fc8 bf8b837b 8d64c6e73d1fea7a"),
        ("fp32", "USE_HF32", "407e8504 3c967760 bee40793 bf8b5422 dc2698c4e66abce6"),
        ("fp16", 0, "43f4 24b4 b720 bc5b a16e7c111502d2ff"),
        ("bf16", 1, "407e 3cd3 bee4 bf8b e1f3a534561b929a"),
    ],
)
def test_convolution(version, dtype, math_type, want):
    grad_output = typed((ramp((1, 20, 4, 4), 7919, 2003) - 1001) / 1001, dtype)
    weight = typed((ramp((20, 16, 3, 3), 104729, 2003) - 1001) / 1001, dtype)
    op = pl.op("conv_backprop_input", input_shape=(1, 16, 4, 4), padding=1, cube_math_type=math_type)
    got = op(CHIP, grad_output, weight, version=version)
    assert f"{to_hex(got[0, 0, 1])} {sha(got)}" == want


@pytest.mark.parametrize(
    ("shape", "groups", "want"),
    [
        ((320, 320, 1, 3, 3), 1, True),
        ((320, 30, 1, 3, 3), 1, False),
        ((64, 64, 3, 3, 3), 1, True),
        ((64, 64, 1, 1, 1), 1, False),
        ((16, 16, 1, 3, 3), 1, True),
        ((16, 16, 1, 4, 4), 1, False),
        ((16, 16, 3, 3, 3), 1, False),
        ((32, 32, 2, 4, 4), 1, False),
        ((31, 31, 1, 3, 3), 1, False),
        ((32, 32, 1, 5, 5), 1, True),
        ((32, 32, 1, 7, 7), 1, False),
        ((95, 64, 1, 3, 3), 1, True),
        ((96, 64, 1, 3, 3), 1, False),
        ((43, 64, 1, 3, 3), 1, True),
        ((42, 64, 1, 3, 3), 1, False),
        ((64, 64, 1, 3, 3), 2, False),
    ],
)
def test_pretranspose_rule(shape, groups, want):
    inputs = np.zeros((1, shape[0], 1, 1, 1), np.float32), np.zeros(shape, np.float32)
    op = pl.op("conv_backprop_input", input_shape=(1, shape[1] * groups, *shape[2:]), groups=groups)
    assert ("The weight is pre-transposed." in op.notes(inputs)) == want
    assert "The weight is not pre-transposed." in op.bind(version="before").notes(inputs)
