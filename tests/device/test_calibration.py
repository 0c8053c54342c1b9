import json
import pickle
import runpy
import types
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import precisionlab as pl
from precisionlab.chip.models import PRIMITIVE_MODELS
from precisionlab.cli import main

DATA = Path(__file__).parents[1] / "data"


def cli(*words):
    return CliRunner().invoke(main, [str(word) for word in words])


@pytest.fixture
def kit(tmp_path):
    assert cli("probe", tmp_path / "kit").exit_code == 0
    return tmp_path / "kit"


def operands_of(kit, probe):
    return [pl.load(kit / name, dtype=probe["dtype"]) for name in probe["inputs"]]


def run_probes(kit, device, ops=("div", "sqrt", "exp", "ln", "reciprocal", "rsqrt")):
    for probe in json.loads((kit / "probes.json").read_text())["probes"]:
        if probe["op"] in ops:
            getattr(device, probe["op"])(*operands_of(kit, probe)).tofile(kit / probe["output"])


@pytest.mark.parametrize("chip", ["ascend950", "ascend910b"])
@pytest.mark.parametrize("model", PRIMITIVE_MODELS)
def test_each_model_is_recovered(kit, chip, model):
    run_probes(kit, pl.Chip(chip, intrinsic=model))
    result = cli("calibrate", kit, "--chip", chip, "--json")
    assert (result.exit_code, json.loads(result.stdout)["intrinsic"]) == (0, model)
    calibrated = pl.Chip(calibration=kit / "calibration.json")
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 999)).astype(np.float32)
    assert calibrated.name == chip
    for op, operands in (("div", (a, b)), ("sqrt", (a,)), ("exp", (a,)), ("ln", (a,))):
        assert np.array_equal(
            *(pl.op(op)(m, *operands) for m in (calibrated, pl.Chip(chip, intrinsic=model)))
        )


def test_each_primitive_has_a_model_of_its_own(kit):
    run_probes(kit, pl.Chip(intrinsic={"div": "away", "ln": "toward_zero"}), ("div", "ln", "exp"))
    report = json.loads(cli("calibrate", kit, "--json").stdout)
    assert report["models"] == {"div": "away", "exp": "nearest", "ln": "toward_zero"}
    assert (report["intrinsic"], len(report["missing"])) == (None, 6)


def test_a_foreign_divider_fits_no_model_but_is_captured(kit):
    chip = pl.Chip(intrinsic="nearest")
    foreign = types.SimpleNamespace(div=lambda a, b: chip.mul(a, chip.reciprocal(b)), exp=chip.exp)
    run_probes(kit, foreign, ("div", "exp"))
    result = cli("calibrate", kit, "--out", kit / "device.json")
    assert (result.exit_code, "div: no model fits" in result.stdout) == (1, True)

    calibrated = pickle.loads(pickle.dumps(pl.Chip(calibration=str(kit / "device.json"))))
    a, b = (pl.load(kit / f"inputs/div_fp32_{place}.bin", dtype="fp32")[:999] for place in (0, 1))
    assert np.array_equal(calibrated.div(a, b), foreign.div(a, b))
    evidence = [pl.sweep("div", inputs=pair, chip=calibrated).evidence for pair in ((a, b), (b, a))]
    assert evidence == ["measured", "modelled"]
    assert (
        pl.sweep("exp", dtype="fp16", inputs=pl.inputs.exhaustive(), chip=calibrated).evidence == "measured"
    )
    # Once measured, an input allows nothing else: not even a value within the documented bound.
    assert pl.explain(foreign.div(a, b), "div", inputs=(a, b), chip=calibrated).passed
    assert not pl.explain(pl.Chip(intrinsic="away").div(a, b), "div", inputs=(a, b), chip=calibrated).passed


@pytest.mark.parametrize("chip", ["ascend950", "ascend910b"])
def test_the_kits_kernel_reads_the_bare_instructions(tmp_path, monkeypatch, chip):
    kit, device, built = tmp_path / "kit", pl.Chip(chip, intrinsic="away"), []
    cli("probe", kit, "--chip", chip)

    def on_the_emulator(words, *, cwd, check):
        if words[0] == "bisheng":
            return built.append(words)
        _, op, dtype, *inputs, output = words
        arrays = [pl.load(cwd / name, dtype=dtype) for name in inputs]
        entry = "probe<half>" if dtype == "fp16" else "probe<float>"
        kernel = pl.ascendc(cwd / "probe_kernel.cpp", entry=entry, op=int(op), length=arrays[0].size)
        return kernel(device, *arrays).tofile(cwd / output)

    calls = []
    with monkeypatch.context() as patch:
        patch.setattr("subprocess.run", lambda *words, **options: calls.append((words, options)))
        patch.setattr("shutil.which", str)
        runpy.run_path(str(kit / "run_probes.py"))
    for words, options in calls:
        on_the_emulator(*words, **options)
    assert (kit / built[0][1]).is_file()
    report = json.loads(cli("calibrate", kit, "--json").stdout)
    assert (report["intrinsic"], report["missing"]) == ("away", [])
    for probe in json.loads((kit / "probes.json").read_text())["probes"]:
        bare = getattr(device, probe["op"])(*operands_of(kit, probe))
        assert (kit / probe["output"]).read_bytes() == bare.tobytes()


@pytest.mark.parametrize(
    ("chip", "op"),
    [("950", op) for op in ("div", "sqrt", "exp", "ln")] + [("910b", "rsqrt"), ("910b", "reciprocal")],
)
@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
def test_an_operators_outputs_are_refused(kit, chip, op, dtype):
    def widened(*operands):
        with np.errstate(all="ignore"):
            return getattr(pl.Chip("ieee"), op)(*(x.astype(np.float32) for x in operands)).astype(
                operands[0].dtype
            )

    run_probes(kit, types.SimpleNamespace(**{op: widened}), (op,))
    (kit / f"outputs/{op}_{'fp16' if dtype == 'fp32' else 'fp32'}.bin").unlink()
    result = cli("calibrate", kit, "--chip", chip)
    assert (result.exit_code, "comes from an operator" in result.stderr) == (2, True)
    assert not (kit / "calibration.json").exists()


def test_bad_kits(kit, tmp_path):
    def refusal(*words):
        result = cli(*words)
        assert result.exit_code == 2
        return result.stderr

    assert "no outputs yet" in refusal("calibrate", kit)
    assert "not a probe kit" in refusal("calibrate", tmp_path)
    assert "already holds other files" in refusal("probe", tmp_path)
    given = (kit / "inputs/exp_fp32_0.bin").read_bytes()
    (kit / "outputs/exp_fp32.bin").write_bytes(given[:400])
    assert "cut short" in refusal("calibrate", kit)
    (kit / "outputs/exp_fp32.bin").write_bytes(given)
    assert "is not the exp of its inputs" in refusal("calibrate", kit)
    assert not (kit / "calibration.json").exists()


def test_files_of_version_1_still_open(tmp_path):
    chip = pl.Chip(calibration=DATA / "calibration-v1.json")
    assert (chip.name, chip.models.div) == ("ascend910b", "toward_zero")
    assert chip.exp(np.float16([1])).view(np.uint16).tolist() == [0x4171]
    assert cli("calibrate", DATA / "probes-v1", "--out", tmp_path / "c.json").exit_code == 1
    assert pl.Chip(calibration=tmp_path / "c.json") == chip


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "format version 2"),
        ("toward_zero", "away", "does not match its digest"),
        ('"results"', '"result"', "damaged"),
        (
            "precisionlab-calibration",
            "precisionlab-baseline",
            "not a precisionlab calibration file but a baseline",
        ),
        ("]", "", "truncated"),
    ],
)
def test_bad_calibrations(tmp_path, old, new, message):
    (tmp_path / "c.json").write_text((DATA / "calibration-v1.json").read_text().replace(old, new))
    with pytest.raises(pl.LabError, match=message):
        pl.Chip(calibration=tmp_path / "c.json")
