"""An ATK case is judged by its own `standard`."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from precisionlab.cli import main
from precisionlab.suite.running import Runner
from precisionlab.suite.suite_file import read_suite
from precisionlab.suite.vendor_cases import read_cases


def atk_file(folder, accuracy, name="Gelu", values=(-4, 4)):
    x = {"type": "tensor", "dtype": "fp32", "shape": [500], "range_values": values}
    case = {"id": 0, "aclnn_name": name, "inputs": [x], "standard": {"acc": accuracy, "perf": "not_key"}}
    (path := folder / "atk_case.json").write_text(json.dumps([case]))
    return path


def outcome(path):
    (case,) = Runner(threads=1).run_suite(read_suite(path)).cases
    return case.status, " ".join(case.messages)


@pytest.mark.parametrize(
    ("accuracy", "status", "words"),
    [
        ("default", "passed", ""),
        ("Single_BM", "passed", ""),
        ({"single_bm": {"type": "high_precision", "fp16_error": 0}}, "passed", ""),
        ({"single_bm": {"fp32_error": "2**-27"}}, "failed", "more than 7.45e-09"),
        ({"single_bm": {"fp32_error": 1e-9}}, "failed", "more than 1e-09"),
        ("md5", "failed", "max_steps"),
        ({"single_bm": {"fp32_error": "2**-8 + f()"}}, "not run", "neither a number"),
        ({"single_bm": {"fp32_error": -1}}, "not run", "fp32"),
        ({"single_bm": {"type": "fast"}}, "not run", "high_performance"),
        ({"single_bm": [1]}, "not run", "takes a table"),
    ],
)
def test_the_standard_decides(tmp_path, accuracy, status, words):
    found, why = outcome(atk_file(tmp_path, accuracy))
    assert (found, words in why) == (status, True)


def test_a_wrong_infinity_fails_under_a_standard_that_is_not_applied(tmp_path):
    path = atk_file(tmp_path, "double_benchmark", "Reciprocal", [4e-39, 9e-39])
    ran = CliRunner().invoke(main, ["run", str(path), "--out", str(tmp_path / "out")])
    assert (ran.exit_code, ran.output.count("double_benchmark is not applied")) == (1, 1)
    assert "false_inf" in ran.output


def test_only_an_infinite_input_excuses_a_false_nan(tmp_path):
    assert outcome(atk_file(tmp_path, "default", values=["-inf"]))[0] == "passed"
    (case,), _ = read_cases(atk_file(tmp_path, "default"))
    assert case["limits"] == {"scaled_error": {"fp32": 2**-11, "fp16": 2**-8, "bf16": 2**-7}}


@pytest.mark.parametrize("limit", ['"none"', "{ fp32 = 1e-3 }"])
def test_a_suite_overrules_the_standard(tmp_path, limit):
    atk_file(tmp_path, {"single_bm": {"fp32_error": 0}})
    text = f'[[include]]\nfile = "atk_case.json"\ndefaults.limits.scaled_error = {limit}'
    (suite := tmp_path / "suite.toml").write_text(text)
    assert outcome(suite)[0] == "passed"


@pytest.mark.parametrize(
    ("dtype", "x", "y", "limit", "over"),
    [
        ("float16", [0.001, 0.5, 3, 3, 1000], [0.01, 0.52, 3.02, 3.04, 1009], "fp16 = 0.01", 2),
        ("float16", [1, 2], [2, 3], "fp32 = 0", 0),
        ("int32", [5, 2**30, 7], [5, 2**30 + 1, 6], "integers = 0", 2),
    ],
)
def test_the_error_is_absolute_below_one_and_relative_above(tmp_path, dtype, x, y, limit, over):
    np.save(tmp_path / "x.npy", np.array(x, dtype))
    code = f"import numpy as np\ndef y(x): return np.array({y}, x.dtype)\ndef same(x): return x"
    (tmp_path / "code.py").write_text(code)
    (suite := tmp_path / "suite.toml").write_text(
        '[[case]]\nname = "a"\nsubject = "code.py:y"\nreference = "code.py:same"\nreference_as = "numpy"\n'
        f'inputs = [{{ file = "x.npy" }}]\nlimits.scaled_error = {{ {limit} }}'
    )
    status, why = outcome(suite)
    assert (status, why.partition(" outputs")[0]) == (
        ("failed", f"{over} of {len(x)}") if over else ("passed", "")
    )
