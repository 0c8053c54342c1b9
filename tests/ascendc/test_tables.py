"""An operator's own case files, run against its source."""

import csv
import json
import shlex

import numpy as np
import pytest
from ascendc.test_tensor_lists import HOST as LIST_HOST
from ascendc.test_tensor_lists import KERNEL as LIST_KERNEL
from ascendc_tools import EXAMPLES, commit, copy_example, edit, line_of, write_files
from click.testing import CliRunner

import precisionlab as pl
from precisionlab.cli import main
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import read_suite

TABLE = "tests/ttk_kernel_row_norm.csv"
KERNEL = "op_kernel/ratio.cpp"
GOLDEN = """
import numpy as np

__golden__ = {"kernel": {"row_norm": "row_norm_golden"}}
__input__ = {"kernel": {"row_norm": "row_norm_input"}}

def row_norm_input(x, gamma, **kwargs):
    return x, None if gamma is None else np.random.uniform(3, 4, gamma.shape)

def row_norm_golden(x, gamma, *, epsilon, **kwargs):
    rms = np.sqrt((x * x).mean(-1, keepdims=True) + epsilon)
    return x / rms * (1 if gamma is None else gamma), rms
"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def row(name, operator="row_norm", shapes="((4, 100), (100,))", dtype="float32", **cells):
    return {
        "testcase_name": name,
        "op_name": operator,
        "input_shapes": shapes,
        "input_dtypes": dtype,
        **cells,
    }


def write_table(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, dict.fromkeys(key for own in rows for key in own))
        writer.writeheader()
        writer.writerows(rows)
    return path


def jobs_of(path, **settings):
    entries = read_suite(path, settings).entries
    return {e.name: e.case.job(Sources(e.folder)) if e.case else e.refusal for e in entries}


def cases_in(folder):
    return {case["name"]: case for case in json.loads((folder / "results.json").read_text())["cases"]}


@pytest.fixture(scope="module")
def norm(tmp_path_factory):
    return copy_example("row_norm", tmp_path_factory.mktemp("ops"))


@pytest.fixture
def with_golden(norm):
    yield write_files(norm, {"tests/assets/golden.py": GOLDEN})
    (norm / "tests/assets/golden.py").unlink()


def test_a_table_finds_the_source_around_it(norm, tmp_path):
    table = write_table(
        norm / TABLE,
        row("plain", attributes="{'epsilon': 0.25}", precision_tolerances="((1e-5, 0), (1e-5, 0))"),
        row("strict", precision_tolerances="((0, 0), (0, 0))", absolute_precision="0"),
        row("no gamma", shapes="((4, 100), None)"),
        row("integers", dtype="int32"),
        row("large", shapes="((4096, 4096), (4096,))"),
        row("stranger", operator="exp"),
    )
    outcome = run("run", table, "--out", tmp_path)
    cases = cases_in(tmp_path)
    assert {name: case["status"] for name, case in cases.items()} == {
        **{"plain": "passed", "strict": "failed", "no gamma": "passed"},
        **dict.fromkeys(("integers", "large", "stranger"), "not run"),
    }
    assert cases["plain"]["snapshot"]["subject"] == "RowNorm(epsilon=0.25)"
    assert "the source itself, run exactly (3)" in outcome.stdout
    assert outcome.exit_code == 1


def test_the_printed_replay_command_keeps_the_flags(norm, tmp_path):
    table = write_table(
        tmp_path / "t.csv", row("a", precision_tolerances="((0, 0),)", absolute_precision="0")
    )
    flags = ("--source", norm, "--reference", f"{EXAMPLES}/definitions.py:row_norm")
    printed = run("run", table, *flags, "--out", tmp_path / "out").stdout
    assert "held against: row_norm" in printed
    command = shlex.split(printed.partition("Replay: precisionlab")[2])
    assert run(*command).exit_code == 0


def test_the_operators_own_golden_and_inputs_are_used(with_golden):
    table = write_table(
        with_golden / TABLE, row("a", attributes="{'epsilon': 0.5}"), row("b", shapes="((3, 9),)")
    )
    jobs = jobs_of(table)
    x, gamma = jobs["a"].operands
    assert (gamma.dtype, gamma.min() >= 3) == (np.float32, True)
    assert np.array_equal(gamma, jobs_of(table)["a"].operands[1])
    rms = jobs["a"].reference.values(())["rms"]
    np.testing.assert_allclose(rms[:, 0] ** 2, (x.astype(float) ** 2).mean(-1) + 0.5, rtol=1e-14)
    assert "golden.py:row_norm_golden" in repr(jobs["b"].reference)
    own = jobs_of(table, reference="source")["a"]
    assert own.is_own_reference(own.subjects[0])


@pytest.mark.parametrize(("pairs", "status"), [("((0, 0), (1, 0))", 0), ("((1, 0), (0, 0))", 1)])
def test_an_output_keeps_its_tolerance_where_the_golden_skips_another(with_golden, tmp_path, pairs, status):
    edit(with_golden / "tests/assets/golden.py", "x / rms * (1 if gamma is None else gamma)", "None")
    table = write_table(with_golden / TABLE, row("a", shapes="((40, 100),)", precision_tolerances=pairs))
    assert run("run", table, "--out", tmp_path).exit_code == status


def test_tensor_lists_reach_the_source_and_its_golden(tmp_path):
    golden = """
__golden__ = {"kernel": {"scale": "scaled"}}

def scaled(xs, factors, **kwargs):
    return [x * factor for x, factor in zip(xs, factors, strict=True)]
"""
    files = {"op_host/scale.cpp": LIST_HOST, "op_kernel/scale.cpp": LIST_KERNEL, "tests/assets/a.py": golden}
    cells = {"attributes": "{'factors': [3, -5]}", "precision_tolerances": "((0, 0),)"}
    table = write_table(
        write_files(tmp_path / "scale", files) / "ttk_scale.csv",
        row("two", "scale", "(((3, 5), (7,)), (2,))", "('float32', 'int32')", **cells),
        row("one is empty", "scale", "(((0,), (7,)), (2,))", "('float32', 'int32')", **cells),
        row("members", "scale", "(((2,), (1,)), (2,))", "('float32', 'int32')", attributes="{'x': [4, 5]}"),
        row("no list", "scale", "((3,), ((1,), (1,)))", "('float32', 'int32')"),
    )
    assert run("run", table, "--out", tmp_path).exit_code == 0
    cases = cases_in(tmp_path)
    counts = {name: own["all"]["count"] for name, own in cases["two"]["snapshot"]["outputs"].items()}
    assert (counts, cases["no list"]["status"]) == ({"y_0": 15, "y_1": 7}, "not run")
    assert [x.tolist() for x in jobs_of(table)["members"].operands[:2]] == [[4, 4], [5]]
    edit(table.parent / "tests/assets/a.py", "zip(xs, factors", "zip(xs, factors[::-1]")
    assert run("run", table, "--out", tmp_path).exit_code == 1


def test_a_wrong_source_fails_against_the_labs_definition(tmp_path):
    div = copy_example("ratio", tmp_path).rename(tmp_path / "div")
    for file in div.glob("op_*/*"):
        file.write_text(file.read_text().replace("Ratio", "RealDiv").replace("void ratio", "void real_div"))
    given = {"input_data_ranges": "((1, 2),)", "precision_tolerances": "((1e-6, 0),)"}
    table = write_table(div / "ttk_div.csv", row("a", "real_div", "((300,), (300,))", **given))
    outcome = run("run", table, "--out", tmp_path / "out")
    assert (outcome.exit_code, "the lab's definition of div" in outcome.stdout) == (0, True)
    edit(div / "op_kernel/ratio.cpp", "(quotient, dividend, divisor", "(quotient, divisor, dividend")
    assert run("run", table, "--out", tmp_path / "out").exit_code == 1
    assert run("run", table, "--source", "built-in", "--out", tmp_path / "out").exit_code == 0

    edit(div / "op_kernel/ratio.cpp", "using namespace", '#include "shared/x.h"\nusing namespace')
    outcome = run("run", table, "--out", tmp_path / "out")
    assert (outcome.exit_code, "NOT on the source" in outcome.stderr) == (0, True)
    assert run("run", table, "--source", div, "--out", tmp_path / "out").exit_code == 2


def test_values_in_the_attributes_fill_the_rows_shape(norm):
    given = {"one": "2", "row": "[1, 2, 3]", "short": "[1, 2]"}
    rows = (row(name, shapes="((2, 3),)", attributes=f"{{'x': {x}}}") for name, x in given.items())
    jobs = jobs_of(write_table(norm / TABLE, *rows))
    assert [jobs[name].operands[0].tolist() for name in ("one", "row")] == [[[2] * 3] * 2, [[1, 2, 3]] * 2]
    assert "do not fill the shape (2, 3)" in jobs["short"]


def test_a_library_call_gets_the_definitions_names(norm):
    def case(number, **attribute):
        tensor = {"name": "self", "type": "tensor", "dtype": "fp32", "shape": [2, 8], "range_values": [1, 2]}
        return {"id": number, "aclnn_name": "Norm", "inputs": [tensor, {"dtype": "fp32", **attribute}]}

    cases = [
        case(0, name="eps", type="attr", range_values=0.5),
        case(1, name=None, type="scalar", range_values="[ 2, 3 )"),
        case(2, name="gammaOptional", type="attr", range_values=[1.0] * 8),
        case(3, name="mode", type="attr", range_values=3),
    ]
    jobs = jobs_of(write_files(norm, {"tests/x.json": json.dumps(cases)}) / "tests/x.json")
    assert jobs["Norm-0"].subjects[0].options == {"epsilon": 0.5}
    assert 2 <= jobs["Norm-1"].subjects[0].options["epsilon"] <= 3
    assert jobs["Norm-2"].operands[1].tolist() == [1.0] * 8
    assert "mode=3" in jobs["Norm-3"]


def test_an_attribute_that_the_source_lacks_is_not_dropped_in_silence(norm):
    with pytest.warns(UserWarning, match="no attribute epsilom"):
        read_suite(write_table(norm / TABLE, row("a", attributes="{'epsilom': 1}")))


def test_a_suite_includes_a_folder_and_one_bad_operator_stops_no_other(norm, tmp_path):
    write_table(norm / TABLE, row("a"))
    bad = copy_example("ratio", tmp_path)
    edit(bad / "op_host/ratio_def.cpp", "OP_ADD(Ratio);", "OP_ADD(Ratio); oops")
    write_table(bad / "tests/ttk_kernel_ratio.csv", row("a", "ratio"))
    (bad / "tests/ttk_empty.csv").write_text("")
    (tmp_path / "suite.toml").write_text(f'[[include]]\nfile = "ratio"\n[[include]]\nfile = "{norm}"\n')
    assert run("run", tmp_path / "suite.toml", "--out", tmp_path / "out").exit_code == 2
    assert {name: case["status"] for name, case in cases_in(tmp_path / "out").items()} == {
        "ttk_empty": "broken",
        "ttk_kernel_ratio/a": "broken",
        "ttk_kernel_row_norm/a": "passed",
    }


@pytest.fixture
def changed(tmp_path, monkeypatch):
    """A repository whose working tree has the Div fix, which only fp32 rows reach."""
    ratio = copy_example("ratio", tmp_path / "ops")
    tiny = {"input_data_ranges": "((1e-40, 1e-38), (1e-4, 1e-3))"}
    write_table(
        ratio / "tests/ttk_kernel_ratio.csv",
        row("half", "ratio", "((300,), (300,))", "float16", input_data_ranges="((1, 2),)"),
        row("tiny", "ratio", "((300,), (300,))", **tiny),
        row("whole", "ratio", "((300,), (300,))", "int32"),
    )
    edit(ratio / KERNEL, "PRECISION_0ULP_FTZ_FALSE", "INTRINSIC")
    commit(tmp_path)
    (ratio / KERNEL).write_text((EXAMPLES / "ratio" / KERNEL).read_text())
    monkeypatch.chdir(tmp_path)
    return ratio


def test_a_table_reaches_the_lines_that_one_shape_misses(changed):
    new, table = pl.ascendc(changed), changed / "tests/ttk_kernel_ratio.csv"
    place = (str(changed / KERNEL), line_of(changed / KERNEL, "PRECISION_0ULP"))
    half = pl.verify_table(new.bind(rev="HEAD"), new, table, rows="half")
    assert (half.verdict, half.unreached) == ("bit-identical", [place])
    whole = pl.verify_table(new.bind(rev="HEAD"), new, table)
    assert (whole.verdict, whole.unreached, whole["half"]["y"].verdict) == ("fixed", [], "bit-identical")
    assert [own.verdict for own in whole.rows] == ["fixed", "bit-identical", "not run"]
    with pytest.raises(pl.LabError, match="no row runs"):
        pl.verify_table(new, new, table, rows="whole")

    command = ("verify", "ascendc:ops/ratio", "--table", table)
    assert run(*command, "--before", "rev=HEAD", "--expect", "fixed").exit_code == 0
    assert run(*command, "--after", "rev=HEAD").exit_code == 1
    assert f"ratio.cpp:{place[1]}" in run(*command, "--before", "rev=HEAD", "--case", "half").stdout
    assert run(*command, "--before", "rev=HEAD", "--count", "5").exit_code == 2
    fix = """
        [[case]]
        subject = "ascendc:ops/ratio"
        table = "ops/ratio"
        rows = ["*/tiny"]
        reference = "div"
        before.options.rev = "HEAD"
        after = {}
        expect.every_model = "fixed"
    """
    (changed.parents[1] / "fix.toml").write_text(fix)
    assert run("verify", "fix.toml").exit_code == 0


@pytest.mark.filterwarnings("ignore:.*is not applied")
def test_an_atk_case_fails_by_unwritten_outputs_under_any_standard(tmp_path):
    ratio = copy_example("ratio", tmp_path)
    edit(ratio / KERNEL, "CopyOut(y_[start], count);", "CopyOut(y_[start], count - 1);")
    x = {"type": "tensor", "dtype": "fp32", "shape": [40], "range_values": [1, 2]}
    cases = [
        {"id": name, "aclnn_name": "Ratio", "inputs": [x, x], "standard": {"acc": name}}
        for name in ("default", "md5", "double_benchmark")
    ]
    (path := ratio / "atk_aclnnRatio.json").write_text(json.dumps(cases))
    assert run("run", path, "--out", tmp_path / "out").exit_code == 1
    results = json.loads((tmp_path / "out/results.json").read_text())["cases"]
    assert [(own["status"], "undefined" in own["messages"][0]) for own in results] == [("failed", True)] * 3
