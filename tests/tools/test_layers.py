"""`pl.layers` finds a planted bad layer, and its figures mean what they say."""

import copy
import math
from collections import OrderedDict

import numpy as np
import pytest
from conftest import ROOT
from tqdm import tqdm

import precisionlab as pl
from precisionlab.run import runner

torch = pytest.importorskip("torch")
nn = torch.nn


class Calls(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def model_of(**middle):
    torch.manual_seed(0)
    first = {"up": nn.Linear(16, 32), "norm": nn.LayerNorm(32, eps=0.1), "act": nn.ReLU(inplace=True)}
    model = nn.Sequential(OrderedDict(**first, **middle, drop=nn.Dropout(), down=nn.Linear(32, 8)))
    for parameter in model.norm.parameters():
        nn.init.normal_(parameter)
    return model


X = torch.randn(4, 16, generator=torch.Generator().manual_seed(1))


def by_name(table):
    return table.set_index("layer")


def test_it_finds_a_planted_bad_layer():
    model = model_of(smooth=nn.GELU(), cancels=Calls(lambda x: (x + 4096) - 4096), same=nn.Identity())
    before = copy.deepcopy(model.state_dict())
    table = pl.layers(model, X)
    assert sorted(table.layer) == sorted(name for name, _ in model.named_children())
    assert (table.layer[0], table.effect.is_monotonic_decreasing) == ("cancels", True)
    assert table.effect[0] > 100 * table.effect[1] > 0
    assert list(by_name(table).effect[["act", "drop", "same"]]) == [0, 0, 0]
    assert model.training
    assert all(torch.equal(x, before[name]) for name, x in model.state_dict().items())


def test_the_figures_are_those_of_swapping_the_layer_by_hand():
    model = model_of(narrows=Calls(lambda x: x.half().float())).eval()
    wide, row = copy.deepcopy(model).double(), by_name(pl.layers(model, X.numpy())).loc["narrows"]
    with torch.no_grad():
        x = wide[:3](X.double())
        rounded = x.half().double()
        for figure, got, want in ((row.rel_l2, rounded, x), (row.effect, wide.down(rounded), wide.down(x))):
            assert figure == pytest.approx(float((got - want).norm() / want.norm()), rel=0.01)


def test_rsqrt_shows_on_the_910b_and_a_kernel_mends_it():
    @pl.kernel
    def mended(m, x, gamma, beta, eps):
        deviation = x - x.mean(-1, keepdims=True)
        return deviation / np.sqrt(np.mean(deviation**2, -1, keepdims=True) + eps) * gamma + beta

    def own_error(chip, kernel=None, key=nn.LayerNorm):
        table = pl.layers(model_of(), X, chip=chip, kernels=kernel and {key: kernel}, only="no*")
        assert list(table.layer) == ["norm"]
        return table.rel_l2[0]

    assert own_error("ascend910b") > 1e-4 > 1e-6 > own_error("ascend910b", mended)
    assert own_error("ascend950", "layer_norm", "norm") == own_error("ascend950")
    assert own_error("ascend950", mended.bind(eps=1.0)) > 0.1
    assert own_error("ascend950", lambda x: x * math.nan) == math.inf
    with pytest.raises(pl.LabError, match="layer norm: the kernel's outputs"):
        own_error("ascend950", pl.kernel(lambda m, x: x[0]))
    with pytest.raises(pl.LabError, match="no module of the model matches Conv2d"):
        own_error("ascend950", mended, nn.Conv2d)


def test_ascend_c_source_takes_a_layers_place():
    model = model_of(rms=nn.RMSNorm(32, eps=0.25))
    nn.init.normal_(model.rms.weight)
    kernels = {nn.RMSNorm: pl.ascendc(ROOT / "experiments/ascendc/row_norm")}
    table = pl.layers(model, X, kernels=kernels, only=nn.RMSNorm)
    assert 0 < table.rel_l2[0] < 1e-6
    assert "tiling key" in " ".join(table.notes)


def test_bf16_counts_the_rounding_of_weights_only_where_it_is_asked_for():
    asked = by_name(pl.layers(model_of(), X, dtype="bf16"))
    native = by_name(pl.layers(model_of().bfloat16(), X.bfloat16()))
    assert asked.rel_l2["act"] > 1e-4 > native.rel_l2["act"]
    assert asked.rel_l2["up"] > native.rel_l2["up"] > 1e-4


def test_what_it_cannot_emulate_is_listed():
    table = pl.layers(model_of(odd=Calls(lambda x: torch.lgamma(x + 1))), X)
    assert (list(table.skipped), table.layer.iloc[-1]) == (["odd"], "odd")
    assert math.isnan(table.effect.iloc[-1])
    assert "lgamma" in repr(table)
    assert "1 layer(s) could not be emulated" in table.plot().texts[-1].get_text()


def test_a_float64_model_runs_in_fp32():
    table = pl.layers(model_of().double(), X.double())
    assert not table.skipped
    assert "in fp32" in table.title


def test_a_reason_names_no_line_of_the_lab():
    table = pl.layers(nn.Sequential(nn.AdaptiveMaxPool1d(3)), X)
    assert table.skipped["0"].endswith("adaptive_max_pool2d is not covered")
    assert table.plot()


def test_the_bar_counts_layers(monkeypatch, capsys):
    monkeypatch.setattr(runner, "tqdm", lambda **given: tqdm(**given | {"delay": 0, "mininterval": 0}))
    pl.layers(model_of(), X)
    assert not capsys.readouterr().err
    pl.layers(model_of(), X, progress=True)
    assert "5/5" in capsys.readouterr().err


def test_attention_is_one_layer_and_a_batch_gives_keywords():
    model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)
    table = by_name(pl.layers(model, {"src": X[None]}))
    assert 0 < table.effect["self_attn"] < 1e-5
    assert "self_attn.out_proj" not in table.index


class Wired(nn.Module):
    def __init__(self, wiring, **parts):
        super().__init__()
        self.wiring = wiring
        for name, part in parts.items():
            self.add_module(name, part)

    def forward(self, x):
        return self.wiring(self, x)


def cancels(x):
    return (x + 4096) - 4096


def test_a_layer_that_works_in_place_counts_though_its_result_is_dropped():
    model = Wired(lambda m, x: (m.bad(x), x)[1], bad=Calls(lambda x: x.add_(4096).sub_(4096)))
    row = pl.layers(model, X).iloc[0]
    assert row.effect == pytest.approx(row.rel_l2)
    assert row.effect > 1e-5


def test_a_shared_module_is_one_layer_under_any_of_its_names():
    bad = Calls(cancels)
    model = nn.Sequential(nn.Sequential(bad), nn.Tanh(), nn.Sequential(bad))
    assert list(pl.layers(model, X).layer) == ["0.0", "1"]
    assert list(pl.layers(model, X, only="2.0").layer) == ["0.0"]


def test_a_parametrised_layer_is_measured_whole():
    model = nn.Sequential(nn.utils.parametrizations.weight_norm(nn.Linear(16, 4)))
    assert list(pl.layers(model, X).layer) == ["0"]


def test_what_is_not_measured_is_said():
    model = Wired(
        lambda m, x: m.codes(m.bad.forward(x)) * 0.5, bad=Calls(cancels), codes=Calls(torch.Tensor.int)
    )
    table = pl.layers(model, X)
    assert "no float tensor" in table.skipped["codes"]
    assert "never calls bad" in " ".join(table.notes)


def test_a_mask_in_the_output_hides_no_effect():
    model = Wired(lambda m, x: m.bad(x).masked_fill(x > 1, torch.finfo(x.dtype).min), bad=Calls(cancels))
    assert pl.layers(model, X).effect[0] > 1e-5


def test_a_modules_own_hook_runs_once():
    model = nn.Sequential(Calls(cancels))
    plain = pl.layers(model, X * 64)
    model[0].register_forward_pre_hook(lambda _module, inputs: (inputs[0] * 64,))
    assert pl.layers(model, X).rel_l2[0] == pytest.approx(plain.rel_l2[0])


def test_state_that_the_model_writes_is_put_back():
    def observes(m, x):
        m.last = x.exp()
        m.largest.copy_(x.max())
        return m.last

    model = Wired(observes)
    model.register_buffer("largest", torch.zeros(()))
    assert pl.layers(model, X).effect[0] > 0
    assert (hasattr(model, "last"), model.largest) == (False, 0)


def test_a_layers_epsilon_is_the_same_on_every_side():
    def normed(x, weight, epsilon=1.0):
        return x / np.sqrt(np.mean(x * x, -1, keepdims=True) + np.float32(epsilon)) * weight

    model = nn.Sequential(nn.RMSNorm(16))
    for kernels in (None, {"0": "rms_norm"}, {"0": normed}):
        assert pl.layers(model, X / 1000, kernels=kernels).rel_l2[0] < 1e-6
