import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "experiments" / "real_weights.py"))


@pytest.fixture
def model(tmp_path):
    layers = {
        # With mean 0, variance + epsilon = 1, weight 1 and bias 0, the layer changes nothing.
        "identity": [[1, 1], [0, 0], [0, 0], [1 - 1e-5, 1 - 1e-5]],
        "block.bn": [[0.3, 1.7, -0.9], [0.1, -0.7, 0.2], [3.3, -0.2, 0.01], [2.1, 1e-9, 0.37]],
    }
    tensors = {
        f"{layer}.{name}": np.array(values, np.float32)
        for layer, parameters in layers.items()
        for name, values in zip(SCRIPT["PARAMETERS"], parameters, strict=True)
    }
    save_file(tensors | {"fc.weight": np.ones((2, 2), np.float32)}, tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_the_report_covers_every_layer_and_type(model, capsys):
    assert SCRIPT["main"]([str(model), "--samples", "32"]) == 0
    text = capsys.readouterr().out
    assert "2 layers, 5 channels, 160 outputs a type" in text
    assert "below fp16's normal range: 1" in text
    assert [text.count(f"\n{dtype}  ") for dtype in SCRIPT["DTYPES"]] == [1, 2, 2]
    assert "stand-in" in text


def test_rounding_the_parameters_is_counted_apart(model):
    own, overall = SCRIPT["study"](SCRIPT["read_layers"](model), "bf16", 32)
    assert own["identity"].misrounded == overall["identity"].misrounded == 0
    assert own["block.bn"].digest == overall["block.bn"].digest
    assert own["block.bn"].max_ulp < 1 < overall["block.bn"].max_ulp


def test_it_skips_without_the_download(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    assert SCRIPT["main"]([]) == 0
    assert capsys.readouterr().out.startswith("Skipped")


def test_a_wrong_file_is_an_error(tmp_path, capsys):
    save_file({"fc.weight": np.ones(2, np.float32)}, tmp_path / "linear.safetensors")
    for name, cause in (("linear.safetensors", "no BatchNorm layer"), ("absent", "cannot read")):
        assert SCRIPT["main"]([str(tmp_path / name)]) == 2
        assert cause in capsys.readouterr().err
