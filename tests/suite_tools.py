"""Driving the command line in this process, in a temporary folder."""

import json
from pathlib import Path

from click.testing import CliRunner

from precisionlab.cli import main

DIV = """
[[case]]
name = "div"
subject = "div"
options = { algo = "PRECISION_0ULP_FTZ_FALSE" }
dtype = "fp32"
inputs = { kind = "uniform", lo = 1, hi = 8, count = 3000, seed = 0 }
"""


def lab(*words, status=0):
    result = CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lab_json(*words, status=0):
    return json.loads(lab(*words, "--json", status=status).stdout)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def run(suite, *more, status=0):
    """The cases of a run into `out`, by name."""
    write("suite.toml", suite)
    found = lab_json("run", "suite.toml", "--out", "out", *more, status=status)
    return {case["name"]: case for case in found["cases"]}


def accept(suite, reason="first"):
    run(suite)
    lab("accept", "out/results.json", "baseline.json", "--reason", reason)


def night(suite, *more, status):
    return run(suite, "--baseline", "baseline.json", *more, status=status)


def edited(text, old, new):
    assert text.count(old) == 1, old
    return text.replace(old, new)
