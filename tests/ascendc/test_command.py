"""Verifying a real diff on the command line, and the other places where source is a subject."""

import json
import shutil

import numpy as np
import pytest
from ascendc_tools import EXAMPLES, commit, copy_example, edit, line_of, uniform
from click.testing import CliRunner

import precisionlab as pl
from precisionlab.cli import main

INPUTS = ("--input", "a.npy", "--input", "b.npy")
KERNEL = "op_kernel/ratio.cpp"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def verdict(*arguments):
    result = run("verify", "ascendc:ops/ratio", *arguments, *INPUTS, "--json")
    assert result.exit_code < 2, result.stderr
    (output,) = json.loads(result.stdout)["cases"][0]["outputs"].values()
    return result.exit_code, output["verdict"], " ".join(output["caveats"])


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    """A repository whose last commit is the Div fix. The fix also moves every line down."""
    folder = tmp_path_factory.mktemp("work")
    ratio = copy_example("ratio", folder / "ops")
    edit(ratio / KERNEL, "PRECISION_0ULP_FTZ_FALSE", "INTRINSIC")
    commit(folder)
    (ratio / KERNEL).write_text("\n\n" + (EXAMPLES / "ratio" / KERNEL).read_text())
    commit(folder)
    np.save(folder / "a.npy", uniform(0, 1e-40, 1e-38, (5, 1000)))
    np.save(folder / "b.npy", uniform(1, 1e-4, 1e-3, (5, 1000)))
    (folder / "definitions.py").write_text("def ratio(a, b):\n    return a / b\n")
    return folder


@pytest.fixture
def ratio(committed, monkeypatch):
    monkeypatch.chdir(committed)
    file = committed / "ops/ratio" / KERNEL
    text = file.read_text()
    yield file
    file.write_text(text)


def test_a_commit_is_judged_against_its_parent(ratio):
    status, found, notes = verdict("--before", "rev=HEAD~1", "--reference", "definitions.py:ratio")
    assert (status, found) == (0, "fixed")
    assert "synchronisation" in notes
    assert verdict("--after", "rev=HEAD~1")[:2] == (1, "regressed")


def test_blame_quotes_the_line_as_it_was_at_the_revision(ratio):
    old = pl.ascendc("ops/ratio", rev="HEAD~1")
    (row,) = pl.blame(old, inputs=(np.load("a.npy"), np.load("b.npy"))).itertuples()
    assert (row.file, row.line) == ("ratio.cpp", line_of(ratio, "Div<T,") - 2)
    assert row.source.startswith("Div<T,")


def test_changed_lines_that_did_not_run_are_listed(ratio):
    idle = edit(ratio, "Div(quotient, dividend, divisor", "Div(quotient, divisor, dividend")
    edit(ratio, "left < tile ? left : tile;", "left <= tile ? left : tile;")
    edit(
        ratio,
        "Ratio<half>(x1, x2, y, tilingData).Process();",
        "Ratio<half>(x1, x2, y, tilingData).Process(); // same",
    )
    new = pl.ascendc("ops/ratio")
    v = pl.verify(new.bind(rev="HEAD"), new, inputs=(np.load("a.npy"), np.load("b.npy")))
    assert (v.verdict, v.unreached) == ("bit-identical", [(str(ratio), idle)])
    assert f"did not run, so the verdict says nothing of them: ratio.cpp:{idle}." in " ".join(v.caveats)


def test_sides_that_write_nothing_give_no_verdict(ratio):
    idle = pl.ascendc("ops/ratio", tiling={"key": 9})
    with pytest.raises(pl.LabError, match="neither side wrote any"):
        pl.verify(idle, idle, inputs=(np.load("a.npy"), np.load("b.npy")), reference="div")


def test_a_fault_makes_its_side_undefined(ratio):
    edit(ratio, "CopyOut(y_[start]", "CopyOut(y_[start + 8]")
    place = f"{ratio}:{line_of(ratio, 'DataCopyPad(target')}"
    status, found, notes = verdict("--before", "rev=HEAD")
    assert (status, found) == (1, "regressed")
    assert f"After: The kernel faults, so its outputs count as undefined. {place}" in notes
    status, found, notes = verdict("--after", "rev=HEAD")
    assert (status, found) == (0, "fixed")
    assert "The reference is the after side" in notes

    both = run("verify", "ascendc:ops/ratio", "ascendc:ops/ratio", *INPUTS, "--reference", "div")
    assert (both.exit_code, place in both.stderr) == (2, True)


def test_a_side_that_leaves_outputs_unwritten_is_not_the_judge(ratio):
    edit(ratio, "start < tiling_.totalLength", "start + tile <= tiling_.totalLength")
    assert verdict("--after", "rev=HEAD")[:2] == (0, "fixed")


@pytest.mark.parametrize(
    ("code", "message"),
    [("Compute(cuont);", "cuont"), ("Compute(count); CrossCoreWaitFlag<2>(1);", "does not run")],
)
def test_a_compile_error_or_a_refusal_is_no_verdict(ratio, code, message):
    line = edit(ratio, "Compute(count);", code)
    result = run("verify", "ascendc:ops/ratio", "--before", "rev=HEAD", *INPUTS)
    assert result.exit_code == 2
    assert f"{ratio}:{line}" in result.stderr
    assert message in result.stderr
    assert "\\n" not in result.stderr


def test_a_revision_that_looks_like_a_number_stays_text(ratio):
    assert (
        "no revision '12e4567'"
        in run("verify", "ascendc:ops/ratio", "--before", "rev=12e4567", *INPUTS).stderr
    )


def test_the_example_fix_holds():
    assert run("verify", EXAMPLES / "div-fix.toml").exit_code == 0


def test_a_suite_notices_an_edit(ratio, tmp_path):
    suite = f"""
        [[case]]
        name = "ratio"
        subject = "ascendc:{ratio.parents[1]}"
        options = {{ libraries = ["a", "b"] }}
        dtype = "fp32"
        inputs = {{ kind = "random_bits", count = 1000 }}
    """
    (tmp_path / "suite.toml").write_text(suite)
    for library in "ab":
        shutil.copytree(ratio.parent, tmp_path / library)
    command = ("run", tmp_path / "suite.toml", "--out", tmp_path / "out")
    assert run(*command).exit_code == 0
    assert "synchronisation" in (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert (
        run(
            "accept", tmp_path / "out/results.json", tmp_path / "baseline.json", "--reason", "first"
        ).exit_code
        == 0
    )
    assert run(*command, "--baseline", tmp_path / "baseline.json").exit_code == 0
    edit(ratio, "PRECISION_0ULP_FTZ_FALSE", "INTRINSIC")
    assert run(*command, "--baseline", tmp_path / "baseline.json").exit_code == 1


def test_doctor_says_what_an_operator_needs(ratio, monkeypatch):
    healthy = run("doctor", EXAMPLES / "row_norm")
    assert healthy.exit_code == 0
    assert "RowNorm(x, gamma=None, epsilon=1e-06) -> y, rms" in healthy.stdout
    edit(ratio, "using namespace", '#include "shared/helpers.h"\nusing namespace')
    failed = [
        check
        for check in json.loads(run("doctor", "ops/ratio", "--json").stdout)["checks"]
        if not check["passed"]
    ]
    assert [(check["name"], "libraries=" in check["detail"]) for check in failed] == [
        ("kernel", True),
        ("headers", True),
    ]
    assert run("doctor", "nowhere").exit_code == 2
    monkeypatch.setenv("PRECISIONLAB_CXX", "no-such-compiler")
    assert run("doctor").exit_code == 1
