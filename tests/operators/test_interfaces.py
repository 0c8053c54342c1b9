"""What the operators refuse, and their corners."""

import numpy as np
import pytest
from operator_data import DTYPES, noise

import precisionlab as pl

CHIP = pl.Chip()
SYNC, NORM, RMS = "sync_batch_norm_gather_stats_fused", "batch_norm_v3_infer", "rms_norm_grad"
REPEAT, MASK, CONV = "repeat_interleave_grad", "stateless_drop_out_gen_mask", "conv_backprop_input"


def ones(*shape, dtype="fp32"):
    return np.broadcast_to(np.ones((), DTYPES.get(dtype, dtype)), shape)


GOOD = {
    SYNC: ([ones(2, 3), ones(2, 3), ones(2), ones(3), ones(3)], {}),
    NORM: ([ones(2, 3), ones(3), ones(3), ones(3), ones(3)], {}),
    RMS: ([ones(2, 3), ones(2, 3), ones(2, 1), ones(3)], {}),
    REPEAT: ([ones(2, 6), [2, 4]], {}),
    MASK: ([[4, 8], 0.5, 1, 0, None], {}),
    CONV: ([ones(1, 4, 3), ones(4, 2, 3)], {"input_shape": (1, 2, 5)}),
}


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        (SYNC, {1: ones(2, 3, dtype="fp16")}, "one type"),
        (SYNC, {2: ones(2, dtype="fp16")}, "counts is fp16"),
        (SYNC, {0: ones(3)}, "ranks, channels"),
        (SYNC, {0: ones(0, 3)}, "not empty"),
        (SYNC, {1: ones(1, 3)}, "like mean"),
        (SYNC, {2: ones(3)}, "each rank"),
        (SYNC, {4: ones(1)}, "each channel"),
        (SYNC, {3: None}, "running_mean is missing"),
        (SYNC, {"momentum": 1.5}, "momentum"),
        (SYNC, {"momentum": "0.1"}, "give a number"),
        (SYNC, {"eps": 0}, "above 0"),
        (SYNC, {"eps": 1e-60}, "above 0"),
        (SYNC, dict(enumerate([*[ones(21074, 21073)] * 2, ones(21074), *[ones(21073)] * 2])), "overrun"),
        (NORM, {0: ones(2, 3, dtype=np.int32)}, "x is int32"),
        (NORM, {0: ones(2, 3, dtype=np.float64)}, "x is fp64"),
        (NORM, {0: ones(2, 3, dtype="fp16"), 1: ones(3, dtype="fp16")}, "one type"),
        (NORM, {3: ones(3, dtype="bf16")}, "running_mean is bf16"),
        (NORM, {0: ones(3)}, "at least 2"),
        (NORM, {"format": "NCHW"}, "takes 4 axes"),
        (NORM, {"format": "NZ"}, "unknown format"),
        (NORM, {2: ones(2)}, "each channel"),
        (RMS, {2: ones(2, dtype="fp16")}, "rstd is fp16"),
        (RMS, {3: ones(3, dtype="fp16")}, "gamma is fp16"),
        (RMS, {0: ones(3, 2)}, "like x"),
        (RMS, {2: ones(1, 2)}, "rstd has shape"),
        (RMS, {3: ones(1, 3)}, "gamma has shape"),
        (RMS, {3: ones()}, "gamma has shape"),
        (RMS, {0: ones(2, 0), 1: ones(2, 0), 3: ones(0)}, "not empty"),
        (RMS, {1: ones(*[1] * 9)}, "1 to 8"),
        (REPEAT, {1: []}, "one count"),
        (REPEAT, {1: [[2, 4]]}, "one count"),
        (REPEAT, {1: [7, -1]}, "negative"),
        (REPEAT, {1: 0}, "above 0"),
        (REPEAT, {1: [4]}, "does not divide"),
        (REPEAT, {1: [2, 3]}, "add up to 5"),
        (REPEAT, {1: [2**63 - 1, 2**63 - 1, 8]}, "add up to"),
        (REPEAT, {1: [2.0, 4.0]}, "int32 or int64"),
        (REPEAT, {"axis": 2}, "from -2 to 1"),
        (REPEAT, {0: ones(*[1] * 8, 6)}, "1 to 8"),
        (REPEAT, {"vector_memory": 25088}, "no room"),
        (MASK, {0: [[4]]}, "list of lengths"),
        (MASK, {0: [4, 0]}, "positive"),
        (MASK, {0: [-4, -1]}, "positive"),
        (MASK, {0: [2**16, 2**16]}, "2\\^32"),
        (MASK, {1: ones(2)}, "must have one"),
        (MASK, {1: ones(1, dtype=np.float64)}, "prob is fp64"),
        (MASK, {2: 1.0}, "seed is float64"),
        (MASK, {3: [1, 2]}, "seed1 has 2"),
        (MASK, {4: ones(2, dtype=np.int32)}, "must be int64"),
        (CONV, {"input_shape": None}, "give input_shape"),
        (CONV, {"input_shape": (1, 2, 6)}, "gives"),
        (CONV, {"input_shape": (2, 2, 5)}, "gives"),
        (CONV, {"input_shape": (1, 3, 5)}, "does not suit"),
        (CONV, {"input_shape": (1, 6, 5), "groups": 3}, "does not suit"),
        (CONV, {"groups": 0}, "1 to 65535"),
        (CONV, {"stride": 0}, "stride"),
        (CONV, {"dilation": (1, 1)}, "takes 1"),
        (CONV, {"padding": -1}, "padding"),
        (CONV, {"cube_math_type": 4}, "0 to 3"),
        (CONV, {1: ones(4, 2, 3, 1)}, "3, 4 or 5"),
        *((name, {"version": "old"}, "unknown version") for name in GOOD),
    ],
)
def test_refusals(name, changes, cause):
    inputs, options = GOOD[name]
    changed = [changes.get(place, given) for place, given in enumerate(inputs)]
    with pytest.raises(pl.LabError, match=cause):
        pl.op(name)(CHIP, *changed, **options | {k: v for k, v in changes.items() if isinstance(k, str)})


@pytest.mark.parametrize("name", GOOD)
def test_chips_and_generated_inputs(name):
    inputs, op = GOOD[name][0], pl.op(name, **GOOD[name][1])
    np.testing.assert_equal(op(pl.Chip("ieee"), *inputs), op(CHIP, *inputs))
    with pytest.raises(pl.Unsupported, match="ascend950"):
        op(pl.Chip("ascend910b"), *inputs)
    with pytest.raises(pl.LabError, match="shaped arrays"):
        pl.sweep(op, dtype="fp32", inputs=pl.inputs.random_bits(10))


def test_too_many_cores():
    with pytest.raises(pl.Unsupported, match="up to 64 cores"):
        pl.op(SYNC)(pl.Chip(cores=65), *GOOD[SYNC][0])


def test_empty_inputs():
    dx, dgamma = pl.op(RMS)(CHIP, ones(0, 3), ones(0, 3), ones(0), ones(3))
    assert dx.shape == (0, 3)
    assert np.isnan(dgamma).all()
    assert pl.op(NORM)(CHIP, ones(0, 3), *[ones(3)] * 4).shape == (0, 3)
    assert pl.op(REPEAT)(CHIP, ones(0, 6), [2, 4]).shape == (0, 2)
    assert pl.op(REPEAT)(CHIP, ones(2, 0), 3).shape == (2, 0)


def test_undefined_outputs_do_not_depend_on_their_fill():
    before = pl.op(REPEAT, version="before", fill=0)
    assert pl.sweep(before, inputs=(ones(3, 6), [2, 0, 4]))["x_grad"].classes["undefined"] == 3
    before = pl.op(MASK, version="before", stray=0)
    assert pl.sweep(before, inputs=([20], 0.5, 0, 0))["y"].classes["undefined"] == 3


def test_a_stray_counter_gives_a_plausible_mask():
    inputs = [2**16], 0.75, 3, 0
    right, stray = (np.unpackbits(pl.op(MASK, version=v)(CHIP, *inputs)) for v in ("after", "before"))
    assert stray.mean() == pytest.approx(0.75, abs=0.01)
    assert (stray != right).mean() == pytest.approx(2 * 0.75 * 0.25, abs=0.01)
    assert (np.unpackbits(pl.op(MASK, version="before", stray=0)(CHIP, *inputs)) == right).all()


def test_convolution_types():
    op = pl.op(CONV, input_shape=(1, 2, 5))
    grad_output, weight = noise((1, 4, 3)), noise((4, 2, 3), seed=1)
    half = op(CHIP, grad_output.astype(np.float16), weight.astype(np.float16))
    np.testing.assert_array_equal(
        op(CHIP, grad_output, weight, cube_math_type=2), half.astype("f4"), strict=True
    )
    mixed = op(CHIP, grad_output, weight.astype(np.float16))
    np.testing.assert_array_equal(mixed, op(CHIP, grad_output, weight.astype("f2").astype("f4")), strict=True)
    assert op(CHIP, grad_output, weight, input_dtype="fp16").dtype == np.float16
