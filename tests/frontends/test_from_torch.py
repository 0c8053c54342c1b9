"""torch goldens, written as users write them, trace to what torch computes in float64."""

import math

import ml_dtypes
import numpy as np
import pytest
from suite_tools import lab, lab_json, write
from traced_goldens import assert_agrees, assert_same_specials, operands

import precisionlab as pl

torch = pytest.importorskip("torch")
F, nn = torch.nn.functional, torch.nn
GOLDENS = {}


def golden(spec):
    return lambda function: GOLDENS.setdefault(function.__name__, (spec, function))[1]


@golden("3x16 16")
def rms_norm(x, gamma, epsilon=1e-6):
    rstd = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + epsilon)
    return (x * rstd * gamma).to(x.dtype), rstd


@golden("3x16 3x16 16")
def rms_norm_grad(dy, x, gamma):
    x, gamma = x.detach().requires_grad_(), gamma.clone().requires_grad_()
    F.rms_norm(x, gamma.shape, gamma, 1e-5).backward(dy)
    return {"dx": x.grad, "dgamma": gamma.grad}


@golden("3x16 3x16 16 16")
def layer_norm_grad(dy, x, weight, bias):
    leaves = [t.requires_grad_() for t in (x, weight, bias)]
    return torch.autograd.grad(F.layer_norm(x, [16], weight, bias), leaves, dy)


@golden("40")
def gelu_by_hand(x):
    return (
        0.5 * x * (1 + torch.tanh(torch.sqrt(torch.tensor(2 / math.pi)) * (x + 0.044715 * torch.pow(x, 3))))
    )


@golden("2x3x5x8")
def rotary(q):
    frequencies = 1.0 / (10000 ** (torch.arange(0, 8, 2) / 8))
    angles = torch.outer(torch.arange(q.shape[2]), frequencies).repeat(1, 2)
    first, second = q.chunk(2, dim=-1)
    return q * angles.cos() + torch.cat((-second, first), dim=-1) * angles.sin()


@golden("2x5x8 2x5x8 2x5x8")
def causal_attention(q, k, v):
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.size(-1))
    scores = scores.masked_fill(torch.triu(torch.ones(5, 5), 1) == 1, float("-inf"))
    return torch.softmax(scores, dim=-1) @ v


@golden("4x6 4x6 +4x6 4x6 +1")
def adam(weight, m, v, grad, rate, beta1=0.9, beta2=0.999):
    m.mul_(beta1).add_(grad, alpha=1 - beta1)
    v.mul_(beta2).addcmul_(grad, grad, value=1 - beta2)
    weight -= rate.item() * m / (v.sqrt() + 1e-8)
    return weight, m, v


@golden("4x16")
def dynamic_quant(x):
    scale = x.abs().max(dim=-1, keepdim=True)[0] / 127.0
    return torch.round(x / scale).clamp(-128, 127).to(torch.int8), scale


@golden("4x6")
def writes_through_views(x):
    out = torch.zeros_like(x)
    left = out[:, :3]
    for row in range(len(x)):
        out[row, ::2] = x[row, 1::2] * 0.1
    left += 1
    out[out > 1] = 0.3
    out.t()[-1].copy_(x[:, 0])
    out.view(-1)[1] = 0.7
    return out, left


@golden("4x6 6 6")
def builds_its_layer(x, weight, bias):
    layer, linear = nn.LayerNorm(6, eps=1e-3), nn.Linear(6, 4, bias=False)
    layer.weight.data, layer.bias, linear.weight.data = weight, nn.Parameter(bias), x
    return linear(layer(x))


@golden("4x3x5 3 3")
def batch_norm_training(x, weight, bias):
    mean, variance = torch.zeros(3), torch.ones(3)
    return F.batch_norm(x, mean, variance, weight, bias, training=True), mean, variance


@golden("4x3 4x3 3 +3")
def batch_norm_grad(dy, x, weight, variance):
    leaves = x.requires_grad_(), weight.requires_grad_()
    return torch.autograd.grad(F.batch_norm(x, variance * 2, variance, weight), leaves, dy)


@golden("4x6")
def through_numpy(x):
    y = np.exp(x.detach().cpu().numpy())
    return torch.from_numpy(y / y.sum()) * x.new_tensor([0.1]) / x.norm().item()


def one_liners(spec, **functions):
    GOLDENS.update({name: (spec, function) for name, function in functions.items()})


one_liners(
    "3x8",
    gelu=lambda x: (F.gelu(x), F.gelu(x, approximate="tanh")),
    smooth=lambda x: (
        F.silu(x),
        F.mish(x),
        F.softplus(x, beta=2),
        F.logsigmoid(x),
        F.softsign(x),
        x.sigmoid(),
    ),
    exponential=lambda x: (F.elu(x, 0.3), F.selu(x), F.celu(x, 0.7), x.expm1(), x.exp2(), 3**x),
    piecewise=lambda x: (F.leaky_relu(x, 0.1), F.hardswish(x), F.hardsigmoid(x), F.relu6(x), F.softshrink(x)),
    swiglu=lambda x: (F.silu(x[..., :4]) * x[..., 4:], F.glu(x)),
    softmax=lambda x: (x.softmax(0), F.log_softmax(x, -1), torch.logsumexp(x, 1)),
    statistics=lambda x: (x.var(1), x.std(), *torch.var_mean(x, 0, unbiased=False), x.prod(1), x.cumsum(0)),
    extremes=lambda x: (x.amax(1), x.min(), *x.max(0), x.argmin(), (x > 0).sum(1), (x > 1).any(1)),
    norms=lambda x: (F.normalize(x), x.norm(p=1, dim=0), torch.linalg.norm(x), F.rms_norm(x, [8], eps=0.1)),
    rounding=lambda x: (x.floor(), x.frac(), x.sign(), x % 0.3, x // 0.3, x.round(decimals=1), x.long()),
    angles=lambda x: (x.tan(), x.atan(), x.sinh(), x.erfc(), x.erf(), (x / 4).asin(), (x / 4).acos()),
    moves=lambda x: (
        x.flip(1),
        x.roll(2),
        x.tril(),
        F.pad(x, (1, 2), value=0.1),
        x[[2, 0]],
        x.unfold(1, 3, 2),
    ),
    joins=lambda x: (torch.stack(x.unbind(1)), x.repeat_interleave(2, 0), x.t().reshape(-1), x.diagonal()),
)
one_liners(
    "3x8 +3x8",
    arithmetic=lambda a, b: (2 / b - a, 1 - a * 0.1, b**-1.5, b**a, torch.lerp(a, b, 0.3), torch.atan2(a, b)),
    choices=lambda a, b: (
        torch.where(a > b, 0.1, a),
        a.clamp(-0.3, 0.7),
        a.clamp(max=b),
        torch.maximum(a, b),
    ),
    logarithms=lambda a, b: (
        b.log(),
        b.log2(),
        b.log10(),
        b.log1p(),
        torch.logaddexp(a, b),
        torch.xlogy(a, b),
    ),
    losses=lambda a, b: (F.mse_loss(a, b), F.smooth_l1_loss(a, b), F.kl_div(a, b, reduction="sum")),
    logits=lambda a, b: (F.binary_cross_entropy_with_logits(a, b), F.cosine_similarity(a, b)),
    gradients=lambda a, b: (torch.ops.aten.gelu_backward(a, b), torch.ops.aten.silu_backward(a, b)),
    for_each=lambda a, b: torch._foreach_mul([a, b], 0.1),
)
one_liners("2x3x8 5x8 5", linear=F.linear, einsum=lambda x, w, b: torch.einsum("bsd,ed,e->bs", x, w, b))
one_liners("4x5 4<5", cross_entropy=F.cross_entropy, embedding=lambda table, ids: F.embedding(ids, table.t()))
one_liners(
    "4x5 4x5<3",
    indexed=lambda x, i: (x.gather(1, i), x.scatter_add(0, i, x), x.index_add(0, i[:, 0], x), x * (i + 1)),
)
one_liners(
    "9x2 3<4",
    ragged=lambda x, n: (
        *x.tensor_split(n.cumsum(0))[:2],
        x[:3].repeat_interleave(n, 0),
        x[(x > 0).nonzero()[:, 0]],
    ),
)
one_liners(
    "1x2x5x8 1x2x5x8 1x2x5x8",
    attention=F.scaled_dot_product_attention,
    masked_attention=lambda *qkv: F.scaled_dot_product_attention(*qkv, is_causal=True, scale=0.3),
)
one_liners(
    "2x4x5x6 4x2x3x2 4",
    convolution=lambda x, w, b: F.conv2d(x, w, b, stride=(2, 1), padding=1, dilation=(1, 2), groups=2),
    transposed=lambda x, w, b: F.conv_transpose2d(x, w, b, stride=2, padding=1, output_padding=1, groups=2),
    group_norm=lambda x, w, b: (F.group_norm(x, 2, b, b), F.instance_norm(x), F.prelu(x, b)),
    max_pool=lambda x, w, b: F.max_pool2d(x, 3, 2, 1, ceil_mode=True, return_indices=True),
    average_pool=lambda x, w, b: (
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        F.adaptive_avg_pool2d(x, (2, 4)),
    ),
    resized=lambda x, w, b: F.interpolate(x, size=(7, 4), mode="bilinear"),
)


def gradients_of(function):
    def gradients(*tensors):
        y = function(*(x.requires_grad_() for x in tensors))
        return torch.autograd.grad((y * y).sum(), tensors)

    return gradients


one_liners(
    "2x4x6x7 4x2x3x2 4",
    convolution_grad=gradients_of(lambda *given: F.conv2d(*given, (2, 3), 1, (1, 2), groups=2)),
    transposed_grad=gradients_of(lambda *given: F.conv_transpose2d(*given, (2, 3), 1, 1, 2, (2, 1))),
)
one_liners(
    "2x3x5x6",
    average_pool_grad=gradients_of(lambda x: F.avg_pool2d(x, 3, 2, 1, True, count_include_pad=False)),
    volume_pool_grad=gradients_of(lambda x: F.avg_pool3d(x, 2, (1, 2, 3), 1)),
    adaptive_grad=gradients_of(lambda x: F.adaptive_avg_pool3d(F.adaptive_avg_pool2d(x, (3, 4)), (2, 2, 3))),
)
one_liners(
    "4x7 4x7",
    distances=lambda a, b: (torch.cdist(a, b), torch.cdist(a, b, p=1), a.logcumsumexp(0), b.logcumsumexp(1)),
    python_max=lambda a, b: (a / max(b.abs().max().item(), 1e-3), a * min(0.5, b.sum(), max(2, 3))),
    for_each_of_three=lambda a, b: torch._foreach_addcmul([a, b], [b, b], [a, a], [0.1, 0.3]),
    winners=lambda a, b: F.one_hot((a * b).argmax(-1), 7) * b,
)
one_liners("4x5 4x5<3", reduced=lambda x, i: x.scatter_reduce(0, i, x * x, "sum", include_self=False))


@golden("9 9")
def one_step_of_adam(weight, grad):
    weight = nn.Parameter(weight.clone())
    weight.grad = grad
    torch.optim.AdamW([weight], lr=0.1).step()
    return weight.detach()


def written_through(view, z):
    view(z).add_(1)
    return z


one_liners(
    "4x6",
    memory_order=lambda x: (
        written_through(torch.Tensor.contiguous, x.t() * 2),
        written_through(torch.Tensor.contiguous, torch.zeros_like(x.t())),
        written_through(lambda z: z.reshape(-1), x.t().clone()),
        written_through(lambda z: z.t().view(-1), x.t().exp()),
        (x.t() * 2).as_strided((4,), (1,)),
    ),
    no_axes=lambda x: ((x > 0).any(dim=()), (x > 0).all(dim=()), x.sum(()), x[0, 0].logcumsumexp(0)),
    masks_summed=lambda x: x.sum(0, dtype=torch.bool),
    two_outs=lambda x: torch.max(x, 1, out=(torch.empty(4), torch.empty(4, dtype=torch.long))),
)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 3).cumsum(0, dtype=torch.int64),
        lambda x: (x.abs() * 30).int().cumsum(1, dtype=torch.int8),
        lambda x: ((x * 9).int() << 2, (x * 9).int() >> 1),
    ],
)
def test_integers_agree(function):
    assert_agrees(pl.from_torch(function), operands("4x9"), in_float64(function))


@pytest.mark.parametrize("function", [torch.floor_divide, torch.remainder, lambda a, b: a**-0.5])
def test_special_values_follow_torch(function):
    assert_same_specials(pl.from_torch(function), in_float64(function))


def test_a_numpy_scalar_may_go_to_torch():
    def golden(x, limit):
        cut = torch.threshold(torch.from_numpy(x), limit[0], limit.flatten()[0])
        return torch._foreach_mul([cut], limit[0])[0].numpy()

    assert_agrees(pl.from_numpy(golden), operands("9 1"), pl.golden(golden))


def in_float64(function):
    def run(*tensors):
        torch.set_default_dtype(torch.float64)
        try:
            return function(*tensors)
        finally:
            torch.set_default_dtype(torch.float32)

    return pl.golden(run, torch=True)


@pytest.mark.parametrize("name", GOLDENS)
def test_a_golden_agrees_with_torch_in_float64(name):
    spec, function = GOLDENS[name]
    assert_agrees(pl.from_torch(function), operands(spec), in_float64(function))


@pytest.mark.parametrize("chip", ["ascend950", "ascend910b"])
@pytest.mark.parametrize("name", GOLDENS)
def test_as_a_subject_it_is_near_its_exact_value_or_refused(name, chip):
    spec, function = GOLDENS[name]
    subject, inputs = pl.from_torch(function), operands(spec)
    if name == "angles" or (chip == "ascend910b" and name in ("cross_entropy", "indexed", "winners")):
        with pytest.raises(pl.Unsupported):
            subject(pl.Chip(chip), *inputs)
    elif name != "arithmetic":
        found = pl.sweep(subject, inputs=inputs, chip=chip)
        for result in found.values() if isinstance(found, dict) else [found]:
            assert result.max_abs == 0 or result.rel_l2 < (1e-5 if chip == "ascend950" else 1e-2)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True),
        lambda: nn.Sequential(nn.Conv1d(5, 3, 3), nn.BatchNorm1d(3), nn.ReLU(inplace=True), nn.Dropout()),
        lambda: nn.LSTM(8, 3),
    ],
)
def test_a_module_agrees_too(make):
    module, inputs = make().eval(), operands("2x5x8")
    assert_agrees(pl.from_torch(module), inputs, pl.golden(module))
    assert_agrees(pl.from_torch(module.double()), inputs, pl.golden(module))


def test_tracing_leaves_a_module_as_it_was():
    module = nn.BatchNorm1d(5)
    before = {name: x.clone() for name, x in module.state_dict().items()}
    pl.correctly_rounded(pl.from_torch(module), *operands("4x5"))
    assert all(torch.equal(x, before[name]) for name, x in module.state_dict().items())


class Rotates(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("angles", torch.linspace(0, 1, 5))
        self.register_buffer("average", torch.zeros(5))
        self.tables, self.calls = {}, 0

    def forward(self, x):
        self.calls += 1
        self.average = 0.9 * self.average + 0.1 * x.mean(0)
        return (x - self.average) * self.tables.setdefault("cos", self.angles.cos()) / self.calls


@pytest.mark.parametrize("given", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_each_trace_starts_from_the_modules_own_state(given):
    module = Rotates()
    assert_agrees(pl.from_torch(given(module)), operands("4x5"), pl.golden(module))
    assert (module.calls, module.tables, module.average.any()) == (0, {}, False)


def test_torchs_own_function_gets_tensors_and_a_class_is_refused():
    assert pl.correctly_rounded(pl.golden(torch.neg), np.float32([1])) == -1
    for read in (pl.from_torch, pl.golden):
        with pytest.raises(pl.LabError, match="GELU is a class"):
            read(nn.GELU)


def test_later_weights_count():
    module, inputs = nn.Linear(5, 2), operands("4x5")
    for reference in (pl.from_torch(module), pl.golden(module)):
        before = pl.correctly_rounded(reference, *inputs)
        with torch.no_grad():
            for weight in module.parameters():
                weight *= 2
        assert np.array_equal(pl.correctly_rounded(reference, *inputs), 2 * before)


def test_a_tensor_kept_from_an_earlier_trace_is_refused():
    weight, kept = torch.ones(5), []

    def golden(x):
        if not kept:
            kept.append(torch.zeros(5).add_(weight.exp()))
        return x * kept[0]

    pl.from_torch(golden)(pl.Chip(), *operands("5"))
    with pytest.raises(pl.Unsupported, match="earlier trace"):
        pl.correctly_rounded(pl.from_torch(golden), *operands("5"))


def test_it_works_under_torchs_test_tools(monkeypatch):
    monkeypatch.setattr(torch.backends.m, "__allow_nonbracketed_mutation_flag", False)
    assert torch.backends.flags_frozen()
    assert pl.correctly_rounded(pl.from_torch(torch.neg), np.float32([1])) == -1
    assert torch.backends.mkldnn.enabled


def test_conversions_between_floats_round_only_on_a_chip():
    kernel, (x,) = pl.from_torch(lambda x: (x.half().float() * 0.1).to(x.dtype)), operands("9")
    assert_agrees(kernel, (x,), pl.golden(lambda x: x * 0.1))
    assert np.array_equal(kernel(pl.Chip(), x), x.astype(np.float16).astype(np.float32) * np.float32(0.1))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, ml_dtypes.bfloat16])
def test_each_op_runs_as_the_vendors_operator(dtype):
    x, y, w = (own.astype(dtype) for own in operands("64x200 +64x200 200"))
    chip, operator = pl.Chip(), {"variant": "operator"}
    for function, name, options, inputs in (
        *((getattr(torch, n), f"{n}_operator", {}, (x, y)) for n in ("add", "sub", "mul", "div")),
        *(
            (getattr(torch, n), f"{n}_operator", {}, (y,))
            for n in ("sqrt", "rsqrt", "reciprocal", "exp", "log")
        ),
        *((f, f.__name__, operator, (x,)) for f in (torch.tanh, torch.sigmoid, torch.erf, F.silu)),
        (F.gelu, "gelu_v2", {}, (x,)),
        (nn.GELU("tanh"), "gelu_v2", {"approximate": "tanh"}, (x,)),
        (nn.Softmax(-1), "softmax", operator, (x,)),
        (lambda x, w, b: F.layer_norm(x, [200], w, b), "layer_norm", {}, (x, w, w)),
        (lambda x, w: F.rms_norm(x, [200], w), "rms_norm", {"epsilon": 2.0**-23}, (x, w)),
    ):
        want = pl.op(name, **options)(chip, *inputs)
        want = want[0] if isinstance(want, tuple) else want
        assert pl.from_torch(function)(chip, *inputs).tobytes() == want.tobytes(), name


def test_a_convolutions_input_gradient_runs_as_the_vendors_operator():
    inputs, shape, steps = operands("2x40x3x3 40x3x3x3"), (2, 3, 6, 5), {"stride": 2, "padding": 1}
    golden = pl.from_torch(lambda dy, w: nn.grad.conv2d_input(shape, w, dy, **steps))
    want = pl.op("conv_backprop_input", input_shape=shape, **steps)(pl.Chip(), *inputs)
    assert golden(pl.Chip(), *inputs).tobytes() == want.tobytes()


def test_an_elementwise_golden_takes_generated_inputs():
    kernel = pl.from_torch(
        lambda x: torch.where(x == 0, torch.ones_like(x) * x, x.float().tanh().to(x.dtype))
    )
    given = {"dtype": "fp16", "inputs": pl.inputs.exhaustive()}
    assert pl.sweep("tanh", reference=kernel, **given).classes == pl.sweep("tanh", **given).classes
    with pytest.raises(pl.LabError, match="flat generated"):
        pl.sweep(pl.from_torch(lambda x: x / len(x)), **given)


def swallows(x):
    try:
        return x * float(x.sum())
    except Exception:
        return x


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (torch.lgamma, "lgamma"),
        (lambda x: x.sort().values, "sort"),
        (lambda x: torch.fft.rfft(x).abs(), "fft"),
        (lambda x: x if x.sum() > 0 else -x, "branch.*test_from_torch.py"),
        (lambda x: x[x.exp() > 1], "indexes"),
        (swallows, "needs the values"),
        (nn.Dropout(), "eval"),
        (lambda x: torch.Tensor([x.sum(), 1]), "did not make"),
    ],
)
def test_what_is_not_covered_is_named(function, named):
    with pytest.raises(pl.Unsupported, match=rf"{named}.*pl\.golden"):
        pl.correctly_rounded(pl.from_torch(function), *operands("8"))


def test_blame_names_the_goldens_line():
    table = pl.blame(pl.from_torch(rms_norm), inputs=operands("8x64 64"), chip="ascend910b")
    assert (table.op[0], table.file[0]) == ("rsqrt", "test_from_torch.py")
    assert table.source[0].startswith("torch.rsqrt(")


def test_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("g.py", "def f(x, dim=0):\n    return x.softmax(dim)\ndef g(x):\n    return x.softmax(-1)\n")
    np.save("x", *operands("4x9"))
    traced = lab_json("sweep", "g.py:f", "--subject-as", "torch", "-o", "dim=-1", "--input", "x.npy")
    words = "sweep", "softmax", "-o", "variant=operator", "--input", "x.npy", "--reference", "g.py:g"
    for reading, certified in (("torch", True), ("torch64", False)):
        found = lab_json(*words, "--reference-as", reading)
        assert (found["digest"], found["certified"]) == (traced["digest"], certified)
        assert found["max_ulp"] == pytest.approx(traced["max_ulp"])
    lab("verify", "g.py:f", "--subject-as", "torch", "--after", "dim=1", "--input", "x.npy", status=1)
