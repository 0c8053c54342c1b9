"""The operators' definitions against torch in float64, and what sweeps make of the kernels."""

import numpy as np
import pytest
from operator_data import DTYPES, assert_same_bits, noise, typed

import precisionlab as pl

torch = pytest.importorskip("torch")
EPS = float(np.float32(1e-5))


def double(array):
    return torch.from_numpy(array.astype(np.float64))


def assert_defines(op, inputs, *wanted):
    """The reference is torch's value rounded. So is the kernel run exactly, and the chip comes near."""
    for reference in (op, pl.kernel(lambda m, *values: op(m, *values, *inputs[len(values) :]))):
        arrays = inputs if reference is op else [x for x in inputs if isinstance(x, np.ndarray)]
        exact = pl.correctly_rounded(reference, *arrays)
        for got, want in zip(exact if isinstance(exact, tuple) else [exact], wanted, strict=True):
            assert_same_bits(got, pl.Chip("ieee").cast(want.detach().numpy(), got.dtype))
    for result in pl.sweep(op, inputs=inputs).values():
        assert result.undecided == 0
        assert result.mean_ulp < 20


@pytest.mark.parametrize("dtype", DTYPES)
def test_sync_batch_norm(dtype):
    mean, invstd = noise((5, 40), dtype), typed(0.5 + abs(noise((5, 40), seed=1)), dtype)
    counts, running = [2, 4, 6, 2, 8], noise((2, 40), dtype, 2)
    # Samples that have each rank's mean and variance, pooled.
    spread = (1 / double(invstd) ** 2 - EPS).sqrt()
    samples = [
        double(mean[n]) + (-1) ** i * spread[n] for n, count in enumerate(counts) for i in range(count)
    ]
    pooled, (new_mean, new_var) = torch.stack(samples), double(running)
    _, centre, root = torch.native_batch_norm(pooled, None, None, new_mean, new_var, True, 0.125, EPS)
    op, inputs = (
        pl.op("sync_batch_norm_gather_stats_fused", momentum=0.125),
        (mean, invstd, typed(counts), *running),
    )
    assert_defines(op, inputs, centre, root, new_mean, new_var)


@pytest.mark.parametrize(
    ("dtype", "layout", "shape", "axis"),
    [("fp32", "nd", (9, 5), 1), ("fp16", "NHWC", (2, 3, 4, 5), 3), ("bf16", "NCDHW", (2, 5, 2, 3, 2), 1)],
)
def test_batch_norm(dtype, layout, shape, axis):
    x, (weight, bias), (mean, variance) = (
        noise(shape, dtype),
        noise((2, 5), seed=1),
        abs(noise((2, 5), dtype, 2)),
    )
    parameters = map(double, (mean, variance, weight, bias))
    want = torch.nn.functional.batch_norm(double(x).movedim(axis, 1), *parameters, eps=EPS).movedim(1, axis)
    assert_defines(pl.op("batch_norm_v3_infer", format=layout), (x, weight, bias, mean, variance), want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_rms_norm_grad(dtype):
    # Each row has a root mean square of 1/2 or 2, so the given rstd is the true one.
    size = np.array([0.5, 2, 0.5])[:, None, None, None]
    x = typed(np.sign(noise((3, 2, 2, 5))) * size * np.array([2, 1, 0, 0, 0]), dtype)
    dy, gamma = noise(x.shape, dtype, 1), noise((2, 5), dtype, 2)
    leaves = double(x).requires_grad_(), double(gamma).requires_grad_()
    y = torch.nn.functional.rms_norm(leaves[0], (2, 5), leaves[1], eps=0.0)
    inputs = dy, x, typed(np.broadcast_to(1 / size, (3, 2, 1, 1))), gamma
    for got, want in zip(
        pl.correctly_rounded("rms_norm_grad", *inputs),
        torch.autograd.grad(y, leaves, double(dy)),
        strict=True,
    ):
        np.testing.assert_array_equal(got, pl.Chip("ieee").cast(want.numpy(), got.dtype))


@pytest.mark.parametrize(("dtype", "repeats"), [("fp32", [2, 0, 70, 1, 2]), ("fp16", 5), ("bf16", [0, 75])])
def test_repeat_interleave_grad(dtype, repeats):
    y_grad = noise((2, 75, 3), dtype)
    x = torch.zeros(2, 15 if repeats == 5 else len(repeats), 3, dtype=torch.float64, requires_grad=True)
    (want,) = torch.autograd.grad(x.repeat_interleave(torch.tensor(repeats), 1), x, double(y_grad))
    op = pl.op("repeat_interleave_grad", axis=-2)
    assert_defines(op, (y_grad, repeats), want)
    assert pl.sweep(op, inputs=(y_grad, repeats))["x_grad"].evidence == (
        "modelled" if repeats == 5 else "source"
    )


@pytest.mark.parametrize(
    ("dtype", "shape", "weight", "stride", "padding", "dilation", "groups"),
    [
        ("fp32", (2, 4, 9), (6, 2, 3), 2, 1, 2, 2),
        ("fp16", (1, 16, 5, 6), (17, 16, 3, 2), (2, 1), (1, 0, 2, 1), 1, 1),
        ("bf16", (2, 3, 4, 5, 4), (3, 1, 2, 2, 3), (1, 3, 1), (0, 1, 2), (2, 1, 1), 3),
    ],
)
def test_convolution(dtype, shape, weight, stride, padding, dilation, groups):
    x, weight = torch.zeros(shape, dtype=torch.float64, requires_grad=True), noise(weight, dtype, 1)
    uneven = np.size(padding) == 4
    padded = torch.nn.functional.pad(x, (*padding[2:], *padding[:2])) if uneven else x
    convolve = getattr(torch.nn.functional, f"conv{len(shape) - 2}d")
    y = convolve(padded, double(weight), None, stride, 0 if uneven else padding, dilation, groups)
    grad_output = noise(tuple(y.shape), dtype)
    op = pl.op("conv_backprop_input", input_shape=shape, stride=stride, padding=padding, dilation=dilation)
    assert_defines(
        op.bind(groups=groups), (grad_output, weight), *torch.autograd.grad(y, x, double(grad_output))
    )


def test_a_sweep_exposes_the_lost_column():
    def dx(columns):
        dy, x = typed(np.random.default_rng(0).standard_normal((2, 4, columns)))
        inputs = dy, x, typed([1] * 4), typed([1] * columns)
        notes = " ".join(pl.op("rms_norm_grad").notes(inputs))
        assert ("last column" in notes) == (columns % 2 == 1)
        return pl.sweep("rms_norm_grad", inputs=inputs)["dx"]

    assert min(dx(8193).mean_ulp, dx(16385).mean_ulp) > 100 > 2 > max(dx(8192).mean_ulp, dx(8194).mean_ulp)
