"""Each notebook runs from top to bottom, draws, and comes to its conclusion."""

from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
CONCLUSIONS = {
    "1-first-sweep": "where it flushed a subnormal result",
    "2-div-modes": "normal numbers costs 39, with PRECISION_0ULP_FTZ_TRUE",
    "3-pr-6431": "3 of the 5 divisions need a precise mode",
    "4-sigmoid-on-910b": "m.reciprocal(denominator) causes 100.00% of the error: the low 15 bits",
    "5-device-or-golden": "The golden is the less accurate side",
    "6-summation-order": "The worst order is sequential",
    "7-quantisers": "Rounding twice puts 2.0% of the codes off by one",
    "8-ascend-c-source": "Under every primitive model the change is fixed:",
    "9-distilgpt2-layers": "Rsqrt hurts most in ln_f",
}


def require_model(name):
    if not (find_spec("torch") and find_spec("transformers")):
        pytest.skip("it needs torch and transformers")
    try:
        pytest.importorskip("huggingface_hub").hf_hub_download(name, "model.safetensors")
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook(path, tmp_path, monkeypatch):
    if "distilgpt2" in path.stem:
        require_model("distilbert/distilgpt2")
    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "notebooks are stored without outputs"
    monkeypatch.delenv("MPLBACKEND")
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert CONCLUSIONS[path.stem] in "".join(output.get("text", "") for output in notebook.cells[-1].outputs)
