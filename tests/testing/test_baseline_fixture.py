import json
import os
import sys
import tomllib
from pathlib import Path

import pytest

PLUGIN = "precisionlab.testing.plugin"
TESTS = """
import ml_dtypes, numpy as np, pytest

@pytest.mark.parametrize("dtype", ["bfloat16", "float32"])
def test_root(ulp_baseline, dtype):
    x = np.linspace(1, {top}, 100).astype(dtype)
    y = np.sqrt(x.astype(np.float64)).astype(dtype)
    y.view(f"u{{y.itemsize}}")[:{wrong}] += 2
    ulp_baseline(y, reference="sqrt", inputs=(x,))
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a user's test file in a pytest of its own. Gives the exit status and all that it printed."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_CURRENT_TEST", os.environ["PYTEST_CURRENT_TEST"])
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    # That plugin collects garbage after each run, which is slow in a process this large.
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = -p no:unraisableexception")

    def run(*options, source=TESTS, top=4, wrong=1):
        (tmp_path / "test_users.py").write_text(source.format(top=top, wrong=wrong))
        with monkeypatch.context() as patch:
            patch.setitem(sys.modules, "test_users", None)
            del sys.modules["test_users"]
            status = pytest.main([str(tmp_path), "-p", PLUGIN, "--import-mode=importlib", *options])
        return status, "".join(capsys.readouterr())

    run.baseline = tmp_path / "test_users.ulp.json"
    return run


def reasons(run):
    return {name: case["reason"] for name, case in json.loads(run.baseline.read_text())["cases"].items()}


def test_a_missing_baseline_fails_and_is_not_made(run):
    status, text = run()
    assert (status, run.baseline.exists()) == (1, False)
    assert "has no baseline" in text


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({}, 0, ["2 passed"]),
        ({"wrong": 2}, 1, ["2 failed", "regressed", "misrounded 1 -> 2", "accepted for: first", "0x3F82 ("]),
        ({"wrong": 0}, 0, ["2 passed", "improved, not yet accepted"]),
        ({"top": 3}, 1, ["2 failed", "test changed"]),
    ],
)
def test_verdicts_leave_the_baseline_alone(run, change, status, words):
    assert run("--ulp-accept=first")[0] == 0
    accepted = run.baseline.read_bytes()
    found, text = run(**change)
    assert found == status
    assert [word for word in words if word not in text] == []
    assert run.baseline.read_bytes() == accepted


def test_accepting_touches_only_the_selected_tests(run):
    run("--ulp-accept=first")
    assert "accepted (regressed)" in run("--ulp-accept=second", "-k", "bfloat16", wrong=3)[1]
    assert reasons(run) == {"test_root[bfloat16]": "second", "test_root[float32]": "first"}
    assert "1 failed, 1 passed" in run(wrong=3)[1]


@pytest.mark.parametrize("reason", [" ", "test_users.py"])
def test_accepting_needs_a_reason(run, reason):
    status, text = run(f"--ulp-accept={reason}")
    assert (status, run.baseline.exists()) == (pytest.ExitCode.USAGE_ERROR, False)
    assert "needs a reason" in text


@pytest.mark.parametrize("options", [(), ("--ulp-accept=again",)])
def test_a_damaged_baseline_fails_and_stays(run, options):
    run.baseline.write_text('{"format": "precisionlab-base')
    status, text = run(*options)
    assert (status, run.baseline.read_text()) == (1, '{"format": "precisionlab-base')
    assert "truncated" in text


def test_several_checks_in_one_test_need_names(run):
    source = """
import precisionlab as pl
def test_both(ulp_baseline):
    for name in ("sqrt", "exp", "exp"):
        ulp_baseline(name, dtype="fp16", inputs=pl.inputs.exhaustive(1, 2), name=name)
"""
    assert "checked twice" in run("--ulp-accept=first", source=source)[1]
    assert list(reasons(run)) == ["test_both/exp", "test_both/sqrt"]


def test_the_plugin_is_an_entry_point():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["pytest11"] == {PLUGIN: PLUGIN}
