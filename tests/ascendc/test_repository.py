"""`init` on a repository of operators, its workflow's commands, and what notices a changed header."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from ascendc_tools import commit, copy_example, edit, git, write_files
from click.testing import CliRunner

import precisionlab as pl
from precisionlab.cli import main
from precisionlab.run.fingerprint import fingerprint
from precisionlab.run.job import Job

NAME = "ops/$(touch x) 'a'"
HEADER = "common/div_mode.h"
TABLE = """testcase_name,op_name,input_shapes,input_dtypes,input_data_ranges
tiny,ratio,"((300,), (300,))",float32,"((1e-40, 1e-38), (1e-4, 1e-3))"
"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture(scope="module")
def committed(tmp_path_factory):
    """Ratio has a case file, and takes its mode from a shared header. RowNorm has no case file."""
    folder = tmp_path_factory.mktemp("repository")
    ratio = copy_example("ratio", folder / "ops")
    copy_example("row_norm", folder / "ops").rename(folder / NAME)
    edit(ratio / "op_kernel/ratio.cpp", "DivAlgo::PRECISION_0ULP_FTZ_FALSE", "kMode")
    edit(
        ratio / "op_kernel/ratio.cpp",
        "using namespace AscendC;",
        'using namespace AscendC;\n#include "div_mode.h"',
    )
    mode = "constexpr DivAlgo kMode = DivAlgo::PRECISION_0ULP_FTZ_FALSE;\n"
    write_files(
        folder, {HEADER: mode, "ops/ratio/tests/ttk_kernel_ratio.csv": TABLE, ".gitignore": "report\n"}
    )
    assert "Found 2 operator(s), 1 with case files" in run("init", folder).stdout
    commit(folder)
    return folder


@pytest.fixture
def repository(committed, monkeypatch):
    monkeypatch.chdir(committed)
    first = git(committed, "rev-parse", "HEAD").strip()
    yield committed
    git(committed, "reset", "--hard", first)
    git(committed, "clean", "-fdx")


def break_the_header():
    edit(Path(HEADER), "PRECISION_0ULP_FTZ_FALSE", "INTRINSIC")


def steps(job):
    """The job's own commands, after the installation."""
    text = Path(".github/workflows/precisionlab.yml").read_text().partition(f"\n  {job}:\n")[2]
    return re.findall(r"run: ((?:precisionlab|cat) .*)", text)[:2]


def run_job(job, summary):
    define = f'precisionlab() {{ "{sys.executable}" -m precisionlab "$@"; }}; '
    environment = os.environ | {"GITHUB_STEP_SUMMARY": str(summary), "GITHUB_SHA": "abc"}
    return [
        subprocess.run(["bash", "-c", define + step], env=environment, check=False).returncode
        for step in steps(job)
    ]


def test_the_suite_has_each_operator_and_the_workflow_none_of_their_names(repository):
    suite = tomllib.loads(Path("suite.toml").read_text())
    assert suite["include"] == [{"file": "."}]
    assert [case["subject"] for case in suite["case"]] == [f"ascendc:{NAME}"] * 2
    assert "touch" not in Path(".github/workflows/precisionlab.yml").read_text()
    assert run("init", ".").exit_code == 2


def test_a_pull_request_verifies_only_what_a_shared_header_reaches(repository, tmp_path):
    break_the_header()
    commit(repository)
    assert run_job("verify", tmp_path / "summary") == [1, 0]
    summary = (tmp_path / "summary").read_text()
    assert "| ops/ratio | y | regressed |" in summary
    assert "touch" not in summary


def test_what_has_no_verdict_is_said(repository):
    assert "No operator has changed" in run("verify", "suite.toml", "--since", "HEAD").stdout
    write_files(copy_example("ratio", repository / "new"), {"tests/ttk_new.csv": TABLE})
    copy_example("ratio", repository / "bare")
    outcome = run("verify", "suite.toml", "--since", "HEAD", "--json")
    assert json.loads(outcome.stdout)["not_verified"] == [
        "new/ratio is new, so there is nothing to compare it with.",
        "bare/ratio has changed, but suite.toml has no case for it.",
    ]
    edit(Path(HEADER), "constexpr", "constexp")
    assert run("verify", "suite.toml", "--since", "HEAD").exit_code == 2
    Path(HEADER).unlink()
    assert run("verify", "suite.toml", "--since", "HEAD").exit_code == 2


def since(revision):
    outcome = run("verify", "suite.toml", "--since", revision, "--json")
    return outcome.exit_code, json.loads(outcome.stdout)


def test_a_case_that_stops_running_fails_and_one_that_starts_does_not(repository):
    definition = Path("ops/ratio/op_host/ratio_def.cpp")
    whole = definition.read_text()
    definition.write_text(whole.replace("ge::DT_FLOAT, ", ""))
    status, found = since("HEAD")
    assert (status, "ran before the change" in found["cases"][0]["error"]) == (2, True)
    for broken in (definition.read_text(), f"{whole} oops"):
        definition.write_text(broken)
        commit(repository)
        definition.write_text(whole)
        status, found = since("HEAD")
        assert (status, "only after the change" in found["not_verified"][0]) == (0, True)


def test_an_operator_with_no_case_is_listed_when_its_shared_header_changes(repository):
    Path("ops/ratio/tests/ttk_kernel_ratio.csv").rename("ttk_elsewhere.csv")
    break_the_header()
    assert since("HEAD")[1]["not_verified"] == ["ops/ratio has changed, but suite.toml has no case for it."]


@pytest.mark.parametrize("way", ["included", "linked"])
def test_a_header_of_another_operator_counts(repository, way):
    inner = write_files(repository, {"ops/other/op_kernel/inner.tpp": ""}) / "ops/other/op_kernel/inner.tpp"
    outer = Path("ops/ratio/op_kernel/outer.h")
    if way == "linked":
        outer.symlink_to("../../other/op_kernel/inner.tpp")
    else:
        outer.write_text('#include "../../other/op_kernel/inner.tpp"\n')
    edit(outer.with_name("ratio.cpp"), "using namespace", '#include "outer.h"\nusing namespace')
    commit(repository)
    inner.write_text("#error changed\n")
    assert [case["name"] for case in since("HEAD")[1]["cases"]] == ["ops/ratio"]


def test_what_the_base_gained_later_is_no_change(repository):
    break_the_header()
    commit(repository)
    ahead = git(repository, "rev-parse", "HEAD").strip()
    git(repository, "reset", "--hard", "HEAD~1")
    assert since(ahead)[1]["cases"] == []


def test_init_knows_of_submodules_and_of_the_repositorys_root(repository):
    inner = write_files(repository / "ops", {".gitmodules": ""})
    assert "move the workflow there" in run("init", inner).stdout
    assert "fetch-depth: 0" in (inner / ".github/workflows/precisionlab.yml").read_text()


def test_the_nightly_notices_a_changed_header(repository, tmp_path):
    assert run("run", "suite.toml").exit_code == 0
    assert run("accept", "report", "baseline.json", "--reason", "first").exit_code == 0
    break_the_header()
    assert run_job("nightly", tmp_path / "summary") == [1, 0]
    assert "was edited" in (tmp_path / "summary").read_text()


def test_resume_and_a_cluster_notice_a_changed_header(repository):
    distributed = pytest.importorskip("distributed")
    ratio = pl.ascendc("ops/ratio")
    settings = {"dtype": "fp32", "inputs": pl.inputs.random_bits(10**5), "reference": "div"}
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        key, precise = fingerprint(Job(ratio, **settings)), pl.sweep(ratio, client=client, **settings)
        break_the_header()
        assert fingerprint(Job(ratio, **settings)) != key
        plain = pl.sweep(ratio, client=client, **settings)
    assert precise.digest != plain.digest == pl.sweep("div", **settings).digest
