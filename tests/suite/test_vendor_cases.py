import csv
import io
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import precisionlab as pl
from precisionlab.cli import main
from precisionlab.formats.bits import hex_of
from precisionlab.formats.format import FP16
from precisionlab.io.ttk_cells import parse_cell
from precisionlab.io.vendor_operands import Between
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import read_suite
from precisionlab.suite.vendor_cases import named_cases, read_cases

SAMPLE = Path(__file__).parents[1] / "data" / "ttk-cases.csv"
VENDORS = Path(__file__).parents[3] / "shared" / "cases"
ROWS = {row["testcase_name"]: row for row in csv.DictReader(io.StringIO(SAMPLE.read_text()))}
LIBRARY_CALL = {
    "testcase_name": "call",
    "api_name": "aclnnConvolutionBackward",
    "tensor_view_shapes": "((1, 4, 3), (1, 2, 7), (4, 1, 3), (1, 2, 7), (4, 1, 3), (4,))",
    "tensor_dtypes": "('float16',)",
    "output_tensor_indexes": "(3, 4, 5)",
    "attributes": "{'stride': [2], 'padding': [0], 'groups': 2, 'transposed': False, 'cubeMathType': 1}",
}


def written(folder, *rows, **dialect):
    path = folder / "cases.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def job_of(name, path=SAMPLE):
    (entry,) = read_suite(path).select([name]).entries
    return entry.case.job(Sources(entry.folder))


def test_the_command_runs_each_row_or_says_why_not(tmp_path):
    outcome = CliRunner().invoke(main, ["run", str(SAMPLE), "--out", str(tmp_path)])
    assert outcome.exit_code == 0, outcome.output
    cases = {case["name"]: case for case in json.loads((tmp_path / "results.json").read_text())["cases"]}
    assert cases.keys() == ROWS.keys()
    left = {name: case["messages"] for name, case in cases.items() if case["status"] != "passed"}
    assert left.keys() == {"norm-training", "switched-off"}
    for shown in (
        outcome.output,
        (tmp_path / "junit.xml").read_text(),
        (tmp_path / "index.html").read_text(),
    ):
        assert "training mode is not emulated" in shown


def test_ranges_types_and_attributes_reach_the_operator():
    job = job_of("norm-nhwc")
    x, weight, bias, mean, variance = job.operands
    assert job.subjects[0].options == {"epsilon": 0.001, "format": "NHWC"}
    assert (x.shape, x.dtype, mean.dtype) == ((2, 3, 3, 5), np.float16, np.float32)
    assert 2.5 < np.abs(x).max() <= 3
    assert (weight.tolist(), bias.tolist()) == ([1.5] * 5, [0] * 5)
    assert np.abs(mean).max() <= 2
    assert variance.min() >= 0.25


def test_rstd_comes_from_x():
    _, x, rstd, _ = job_of("rms").operands
    np.testing.assert_allclose(rstd, (np.mean(x.astype(float) ** 2, axis=1) + 1e-6) ** -0.5, rtol=1e-7)


def test_convolutions_of_both_dialects(tmp_path):
    job = job_of("conv")
    assert [operand.shape for operand in job.operands] == [(1, 3, 2, 3, 2), (3, 2, 1, 2, 2)]
    options = job.subjects[0].options
    assert (options["stride"], options["dilation"]) == ([1, 2, 1], [1, 1, 2])
    assert options["cube_math_type"] == "USE_HF32"
    job = job_of("call", written(tmp_path, LIBRARY_CALL))
    assert [operand.shape for operand in job.operands] == [(1, 4, 3), (4, 1, 3)]
    expected = {"input_shape": [1, 2, 7], "stride": [2], "padding": [0], "groups": 2, "cube_math_type": 1}
    assert job.subjects[0].options == expected


def test_listed_values_appear_alone_and_together():
    a, b = job_of("quotient").operands
    assert {"0x00000000", "0x80000000", "0x7F800000", "0xFF800000"} <= set(hex_of(a))
    assert np.isnan(a).any()
    assert ((a == 0) & (b == 0)).any()
    assert ((a == 0) & (b >= 1)).any()


@given(st.integers(1, 60), st.integers(0, 60))
def test_a_range_does_not_depend_on_its_blocks(count, cut):
    values, cut = Between(lo=-1e9, hi=1e9, count=count, include=["-0.0", "7"]), min(cut, count)
    whole = values.draw(1, 0, count, FP16)
    assert hex_of(whole) == hex_of(values.draw(1, 0, cut, FP16)) + hex_of(
        values.draw(1, cut, count - cut, FP16)
    )
    assert np.isfinite(whole).all()


@pytest.mark.parametrize(
    ("base", "changes", "reason"),
    [
        ("quotient", {"op_name": "top_k"}, "'top_k' is not emulated"),
        ("quotient", {"op_name": ""}, "names no operator"),
        ("quotient", {"is_enabled": "maybe"}, "write 1, 0"),
        ("quotient", {"input_dtypes": "('int32',)", "output_dtypes": ""}, "no rounding error"),
        ("quotient", {"input_dtypes": "('complex64',)"}, "complex64"),
        ("quotient", {"input_dtypes": "('float32',) * 2"}, "input_dtypes: .* not a plain"),
        ("quotient", {"input_shapes": "((9999999, 9999999), (1,))"}, "too large.*33,554,432"),
        ("quotient", {"input_shapes": "((99999, 1), (1, 99999))"}, "too large"),
        ("quotient", {"input_shapes": str([[1] * 70, [1]])}, "32 axes"),
        ("quotient", {"input_shapes": "((0, 3), (0, 3))"}, "empty"),
        ("quotient", {"input_shapes": "((-1, 3), (1, 3))"}, "whole numbers"),
        ("quotient", {"input_shapes": "((2,), (3,))"}, "do not broadcast"),
        ("quotient", {"input_shapes": "((2,), None)"}, "needs the inputs"),
        ("quotient", {"input_data_ranges": "((1, 2), (1, 2), (1, 2))"}, "3 entries for 2"),
        ("quotient", {"input_data_ranges": "((1, 2), ('a', 2))"}, "not a minimum"),
        ("quotient", {"precision_tolerances": "((0.1, 0.1, 0.1),)"}, "a pair"),
        ("quotient", {"absolute_precision": "-1"}, "atol"),
        ("quotient", {"op_name": "log_softmax"}, "'log_softmax' is not emulated"),
        ("quotient", {"attributes": "{'alpha': 2}"}, "alpha=2 is not emulated"),
        ("quotient", {"attributes": "[1]"}, "dictionary"),
        ("quotient", {"manual_input_binaries": "('a.bin', 'b.bin')"}, "is not read"),
        ("segments", {"attributes": "{'axis': 1}"}, "no value for 'repeats'"),
        ("segments", {"attributes": "{'axis': 1, 'repeats': [1, 1]}"}, "repeats"),
        ("norm-nhwc", {"input_formats": "('NCHW',)"}, "one for each channel"),
        ("conv", {"input_formats": "('ND', 'DHWCN', 'NDHWC')"}, "channels first"),
        ("conv", {"input_shapes": "((5,), (4096, 2, 1, 64, 64), (1, 4096, 2, 3, 2))"}, "too large.*products"),
    ],
)
def test_a_row_that_cannot_run_is_listed_and_the_rest_stay(tmp_path, base, changes, reason):
    bad = {**ROWS[base], "testcase_name": "bad", **changes}
    cases, refused = read_cases(written(tmp_path, bad, ROWS["rms"]))
    assert [case["name"] for case in cases] == ["rms"]
    ((name, given_reason),) = refused
    assert name == "bad"
    assert re.search(reason, given_reason)


def row(operator, dtype="float32", ranges="((1, 2),)", shapes="((4, 500),)", **more):
    cells = {"input_shapes": shapes, "input_dtypes": f"('{dtype}',)", "input_data_ranges": ranges}
    return {"testcase_name": "row", "op_name": operator, **cells, **more}


def outputs_of(folder, *cells, **more):
    job = job_of("row", written(folder, row(*cells, **more)))
    return job.operands, job.subjects[0](pl.Chip(), *job.operands)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize(
    ("operator", "attributes", "function"),
    [
        ("tanh", "", np.tanh),
        ("aclnnTanh", "", np.tanh),
        ("Erf", "{}", np.vectorize(math.erf)),
        ("gelu_v2", "{'approximate': 'none'}", lambda x: x * (1 + np.vectorize(math.erf)(x / 2**0.5)) / 2),
        ("fast_gelu", "", lambda x: x / (1 + np.exp(-1.702 * x))),
        ("swish", "{'scale': 40.0}", lambda x: x / (1 + np.exp(-40 * x))),
        ("exp", "{'base': 2, 'scale': 30, 'shift': -1}", lambda x: 2 ** (30 * x - 1)),
        ("log", "{'base': 10, 'scale': 30, 'shift': 2}", lambda x: np.log10(30 * x + 2)),
        ("softmax_v2", "{'axes': [1]}", lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
        ("abs", "", np.abs),
        ("neg", "", np.negative),
        ("relu", "", lambda x: np.maximum(x, 0)),
    ],
)
def test_a_row_runs_the_operator_with_its_attributes(tmp_path, operator, attributes, function, dtype):
    (x,), y = outputs_of(tmp_path, operator, dtype, "((-0.01, 0.01),)", attributes=attributes)
    exact, half_a_step = function(x.astype(float)), 2.0 ** (-11 if dtype == "float16" else -8)
    np.testing.assert_allclose(y.astype(float), exact, rtol=1.01 * half_a_step, atol=2.0**-25)
    assert pl.sweep(job_of("row", tmp_path / "cases.csv").subjects[0], inputs=(x,)).max_ulp < 0.51


def test_the_div_operator_keeps_fp16_subnormals(tmp_path):
    _, y = outputs_of(
        tmp_path, "div", "float16", "((0.0009765625, 0.0009765625), (128, 128))", "((2,), (2,))"
    )
    assert hex_of(y) == ["0x0080"] * 2


def test_ranges_are_drawn_as_ttk_draws_them(tmp_path):
    def drawn(ranges, dtype="float32"):
        return outputs_of(tmp_path, "tanh", dtype, ranges)[0][0].astype(float)

    for ranges, dtype, decades in (("((-3.4e38, 3.4e38),)", "float32", 70), ("((-inf, inf),)", "float16", 8)):
        x = drawn(ranges, dtype)
        assert np.unique(np.floor(np.log10(np.abs(x[x != 0])))).size > decades
        assert 0.3 < np.mean(np.abs(x) < 1) < 0.7
    assert {-np.inf, np.inf} <= set(x.flat)
    assert (drawn("((3, 7),)").min(), drawn("((3, 7),)").max()) == (3, 7)
    assert np.isnan(drawn("((nan, nan),)")).all()
    assert (drawn("((-inf, -inf),)") == -np.inf).all()


@pytest.mark.parametrize(
    ("pairs", "atol", "status"),
    [
        ("", "", 0),
        ("((1e-4, 0),)", "", 0),
        ("((1e-9, 0.001),)", "", 1),
        ("((1e-9, 0.9),)", "", 0),
        ("((0, 0),)", "1", 0),
    ],
)
def test_a_rows_tolerances_decide(tmp_path, pairs, atol, status):
    path = written(tmp_path, row("gelu", precision_tolerances=pairs, absolute_precision=atol))
    outcome = CliRunner().invoke(main, ["run", str(path), "--out", str(tmp_path / "out")])
    assert outcome.exit_code == status, outcome.output
    assert ("not within rtol 1e-09" in outcome.output) == bool(status)


def atk(number, name, *inputs):
    return {"id": number, "name": "torch", "aclnn_name": name, "inputs": list(inputs)}


def tensor(values, dtype="fp16", shape=(40, 50)):
    return {"name": "", "type": "tensor", "dtype": dtype, "shape": shape, "range_values": values}


def attribute(name, value, kind="attr"):
    return {"name": name, "type": kind, "dtype": "int", "range_values": value}


def test_an_atk_file(tmp_path):
    gradient, x, weight = (tensor([-1, 1], shape=shape) for shape in ([1, 4, 3], [1, 2, 7], [4, 2, 3]))
    cases = [
        atk(0, "Exp", tensor({"name": "nd", "mean": [3, 4], "std": [0.1, 0.2]}), attribute("format", "ND")),
        atk(1, "GeluV2", tensor(["-inf"], "bf16"), attribute("approximate", 1)),
        atk(2, "ConvolutionBackward", gradient, x, weight, [attribute("stride", 2, "attrs")]),
        atk(3, "Exp", tensor([0, 1], "fp64")),
        atk(4, "Add", tensor(1), tensor(2), attribute("alpha", -1, "scalar")),
        atk(5, "Softmax", tensor([0, 1]), attribute("dim", 0)),
        atk(6, "Exp", tensor({"name": "other", "mean": 0, "std": 1})),
        atk(7, "Exp", {"shape": [1]}),
        None,
        atk(9, "Swish", tensor([0, 1]), attribute("betaOptional", [2, 5], "scalar")),
    ]
    (path := tmp_path / "atk.JSON").write_text("\ufeff" + json.dumps(cases), encoding="utf-8")
    outcome = CliRunner().invoke(main, ["run", str(path), "--out", str(tmp_path / "out")])
    statuses = [case["status"] for case in json.loads((tmp_path / "out/results.json").read_text())["cases"]]
    assert (outcome.exit_code, statuses.count("passed"), statuses.count("not run")) == (0, 4, 6)
    reasons = ["fp64 tensors", "alpha=-1", "last axis", "distribution", "input 1: the key 'type'", "a table"]
    assert all(part in why for part, (_, why) in zip(reasons, read_cases(path)[1], strict=True))
    (x,) = job_of("Exp-0", path).operands
    assert 3 < x.mean(dtype=float) < 4
    assert 0.09 < x.std(dtype=float) < 0.21
    assert job_of("Swish-9", path).subjects[0].options["beta"] in (2, 3, 4, 5)
    assert job_of("GeluV2-1", path).subjects[0].options == {"approximate": "tanh"}
    for text, cause in ((json.dumps(cases)[:90], "cut short"), ('{"cases": []}', "not an ATK case file")):
        path.write_text(text)
        with pytest.raises(pl.LabError, match=cause):
            read_suite(path)


def call_of(folder, *inputs):
    (path := folder / "atk.json").write_text(json.dumps([atk(0, "Any", *inputs)]))
    return named_cases(path)["Any-0"].call()


@pytest.mark.parametrize(
    ("dtype", "given", "allowed"),
    [
        ("int", [-1, 0], [-1, 0]),
        ("int", [3], [3]),
        ("int64", "[2, 2]", [2]),
        ("double", [0.5, 0.5], [0.5]),
        ("double", "1e-6", [1e-6]),
        ("fp32", ["-inf", "inf"], [-math.inf, math.inf]),
        ("fp32", {"name": "nd", "mean": [4, 4], "std": [1, 2]}, [4.0]),
        ("bool", [True, False], [True, False]),
        ("string", ["mean", "1"], ["mean", "1"]),
    ],
)
@pytest.mark.parametrize("kind", ["attr", "scalar"])
def test_an_atk_attribute_is_one_value_of_its_range(tmp_path, kind, dtype, given, allowed):
    entry = attribute("one", given, kind) | {"dtype": dtype}
    found = call_of(tmp_path, entry, [entry | {"name": "two"}] * 2).attributes
    assert len(found["two"]) == 2
    assert set(map(repr, [found["one"], *found["two"]])) <= set(map(repr, allowed))


def test_atk_tensors(tmp_path):
    given = [tensor(1) | {"name": "output", "format": ["NHWC"]}, [tensor(2), tensor(3)], tensor("default")]
    call = call_of(tmp_path, *given, tensor(4) | {"name": "out"}, attribute("format", "ND_NCL_FRACTAL_NZ"))
    assert [own.span[0] if own.shape else None for own in call.tensors] == [1, 2, 3, None]
    assert [own.layout for own in call.tensors[:3]] == ["NHWC", "NCL", "FRACTAL_NZ"]
    assert call.input_lists == {1: 2}
    with pytest.raises(pl.LabError, match="null tensor"):
        call_of(tmp_path, tensor(["null"]))


def ttk_call(folder, shapes, **cells):
    cells = {"testcase_name": "a", "op_name": "a", "input_shapes": shapes, "input_dtypes": "fp16", **cells}
    return named_cases(written(folder, cells))["a"].call()


@pytest.mark.parametrize(
    ("shapes", "ranges", "minima"),
    [
        ("((2,), (2,), (2,))", "((0, 1), (5,))", [0, 5, -2]),
        ("(((2,), (3,)), (1,))", "((0, 1),)", [0, 0, 0]),
        ("(((2,), (3,)), (1,))", "(((0, 1),),)", [0, 0, 0]),
        ("(((2,), (3,)), (1,))", "((0, 1), (4, 5))", [0, 0, 4]),
        ("(((2,), (3,)), (1,))", "(((0, 1), (2, 3)), (4, 5))", [0, 2, 4]),
        ("(((2,), (3,)), (1,))", "(((0, 1), (2, 3)),)", [0, 2, -2]),
        ("(((2,), (3,)), (1,))", "((0, 1), (2, 3), (4, 5))", [0, 2, 4]),
    ],
)
def test_each_tensor_gets_its_range(tmp_path, shapes, ranges, minima):
    assert [own.span[0] for own in ttk_call(tmp_path, shapes, input_data_ranges=ranges).tensors] == minima


def test_one_entry_serves_every_output(tmp_path):
    given = {"precision_tolerances": "((0.5, 0),)", "output_dtypes": "('fp32',)"}
    tables = ttk_call(tmp_path, "((2,),)", absolute_precision="(1, 2)", **given).limits["close"]
    assert tables == [{"rtol": 0.5, "ptol": 0, "atol": atol} for atol in (1, 2)]
    call = ttk_call(tmp_path, "((2,),)", output_shapes="(((2,), (3,)), (1,))", **given)
    assert (call.output_shapes, call.output_lists) == ([[2], [3], [1]], {0: 2})
    assert (call.output_dtypes, call.limits["close"]) == (["fp32"] * 3, [{"rtol": 0.5, "ptol": 0}] * 3)


def test_the_header_decides_the_separator(tmp_path):
    assert ttk_call(tmp_path, "((2, 3),)", remark="|k| is large; why").tensors[0].shape == [2, 3]


def test_a_cell_is_never_run(tmp_path):
    trace = tmp_path / "ran"
    row = {**ROWS["quotient"], "attributes": f"open({str(trace)!r}, 'w')"}
    assert "not a plain" in read_cases(written(tmp_path, row))[1][0][1]
    assert not trace.exists()


def test_cells():
    assert repr(
        parse_cell("[(0, -0, -0.0, +1), inf, -Inf, float('nan'), None, TRUE, {'a': 1.0E-08}]")
    ) == repr([[0, -0.0, -0.0, 1], math.inf, -math.inf, math.nan, None, True, {"a": 1e-8}])
    for text in ("(" * 5000, "-" * 50_000 + "1", "9**9**9", "{**x}", "1j", "1," * 600_000):
        with pytest.raises(pl.LabError):
            parse_cell(text)


def test_rows_with_one_name_or_none_all_stay(tmp_path):
    rows = [ROWS["rms"], ROWS["rms"], {**ROWS["rms"], "testcase_name": ""}]
    assert [case["name"] for case in read_cases(written(tmp_path, *rows))[0]] == [
        "rms",
        "rms (line 3)",
        "line 4",
    ]


@pytest.mark.parametrize("separator", ",;\t")
def test_a_file_as_a_spreadsheet_saves_it(tmp_path, separator):
    rows = [{f" {key.upper()}": value for key, value in reversed(row.items())} for row in ROWS.values()]
    path = written(tmp_path, *rows, delimiter=separator)
    blank = separator * 8 + "\r\n"
    path.write_bytes(f"\ufeffTestcase list\r\n{blank}".encode() + path.read_bytes() + blank.encode())
    assert read_cases(path) == read_cases(SAMPLE)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: "a,b\n1,2\n", "no header line"),
        (lambda text: text.splitlines()[0], "no rows"),
        (lambda text: text.replace("input_shapes", "shapes"), "lacks the column input_shapes"),
        (lambda text: text.replace("output_dtypes", "input_dtypes"), "appears twice"),
        (lambda text: text.replace('(40,))"', "(40,))"), "line 4: a quotation mark"),
        (lambda text: text[: text.index("(6, 10)")], "line 8: a quotation mark"),
    ],
)
def test_a_broken_file_names_its_fault(tmp_path, spoil, cause):
    (tmp_path / "cases.csv").write_text(spoil(SAMPLE.read_text()))
    with pytest.raises(pl.LabError, match=cause):
        read_cases(tmp_path / "cases.csv")


@pytest.mark.parametrize(
    ("name", "runs", "refuses"),
    [
        ("aclnn_aclnnConvolutionBackward", 1, 1),
        ("kernel_batch_norm_v3", 51, 29),
        ("kernel_conv3d_backprop_input_v2", 6, 10),
        ("kernel_repeat_interleave_grad_st", 5, 0),
        ("kernel_rms_norm_grad_st", 48, 0),
        ("kernel_stateless_drop_out_gen_mask_st", 4, 0),
    ],
)
def test_the_vendors_own_tables(name, runs, refuses):
    path = VENDORS / f"ttk_{name}.csv"
    if not path.exists():
        pytest.skip("the vendor's tables are not part of the project")
    assert tuple(map(len, read_cases(path))) == (runs, refuses)
