"""advise, explain, check and doctor on source."""

import json
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest
from ascendc_tools import EXAMPLES, copy_example, edit, line_of, uniform, write_files
from click.testing import CliRunner

import precisionlab as pl
from precisionlab.cli import main

DEFINITIONS = runpy.run_path(str(EXAMPLES / "definitions.py"))
CALLS = """
#include "kernel_operator.h"
using namespace AscendC;

__aicore__ inline void Half(const LocalTensor<float>& t) {
    STATEMENT
}

extern "C" __global__ __aicore__ void calls(GM_ADDR x, GM_ADDR y) {
    GlobalTensor<float> source, target;
    source.SetGlobalBuffer((__gm__ float*)x);
    target.SetGlobalBuffer((__gm__ float*)y);
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 512);
    LocalTensor<float> t = buffer.Get<float>();
    DataCopy(t, source, 128);
    Half(t);
    Half(t[64]);
    DataCopy(target, t, 128);
}
"""


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def write_as_advised(advice):
    for change in sorted(advice.edits, reverse=True):
        lines = Path(change.file).read_text().split("\n")
        lines[change.line - 1] = f"{change.declaration} {change.code}"
        Path(change.file).write_text("\n".join(lines))


@pytest.mark.parametrize(
    ("statement", "ends", "config"),
    [
        ("Sqrt(t, t, 64);", (1e-44, 1e-39), "SqrtConfig"),
        ("AscendC::Exp<float>(t, t, 64, 1, {1, 1, 8, 8});", (-100, -90), "ExpConfig"),
        ("Muls(t, t, 1.0f, 64); Ln(t, t, 64);", (1e-44, 1e-39), "LnConfig"),
    ],
)
def test_writing_the_advice_gives_the_advised_bits(tmp_path, statement, ends, config):
    file = tmp_path / "calls.cpp"
    file.write_text(CALLS.replace("STATEMENT", statement))
    x, chip = uniform(0, *ends, 128), pl.Chip(intrinsic="away")
    advice = pl.advise(pl.ascendc(file), inputs=(x,), max_ulp=4)
    (change,) = advice.edits
    assert (change.file, change.line) == (str(file), line_of(file, statement))
    assert f"AscendC::{config}" in repr(advice)
    old, advised = pl.ascendc(file)(chip, x), advice.kernel(chip, x)
    write_as_advised(advice)
    assert old.tobytes() != advised.tobytes() == pl.ascendc(file)(chip, x).tobytes()
    assert pl.sweep(pl.ascendc(file), inputs=(x,)).max_ulp <= 4


ON_REGISTERS = """auto* p = (__ubuf__ T*)t.GetPhyAddr();
    uint32_t lanes = 40;
    Reg::MaskReg all = Reg::CreateMask<T>(), some = Reg::UpdateMask<T>(lanes);
    Reg::RegTensor<T> other, r;
    Reg::LoadAlign(r, p);
    constexpr auto keep = Reg::MaskMergeMode::MERGING;
    Reg::Sqrt<T, keep>(r, r, some);
    Reg::StoreAlign(p, r, all);"""


@pytest.mark.parametrize(
    "statement",
    ["/* 平方根平方根平方根 Sqrt(t) */ Sqrt(t, t, 64); if (t.GetSize() == 1) Sqrt(t, t, 1);", ON_REGISTERS],
    ids=["comment", "merging"],
)
def test_advice_fits_the_call_as_it_is_written(tmp_path, statement):
    text = CALLS.replace("__aicore__ inline", "template <typename T> __aicore__ inline")
    text = text.replace("<float>& t", "<T>& t").replace("STATEMENT", statement)
    text = text.replace("Half(t);", "Half(t); if (GetBlockIdx()) Half(t.ReinterpretCast<half>());")
    file = write_files(tmp_path, {"calls.cpp": text}) / "calls.cpp"
    x, chip = uniform(0, 1e-44, 1e-39, 128), pl.Chip(intrinsic="away")
    advice = pl.advise(pl.ascendc(file), inputs=(x,), max_ulp=4)
    old, advised = pl.ascendc(file)(chip, x), advice.kernel(chip, x)
    write_as_advised(advice)
    assert old.tobytes() != advised.tobytes() == pl.ascendc(file)(chip, x).tobytes()


def test_advice_for_div_on_tensors_and_on_registers(tmp_path):
    ratio, norm = copy_example("ratio", tmp_path), copy_example("row_norm", tmp_path)
    edit(ratio / "op_kernel/ratio.cpp", "PRECISION_0ULP_FTZ_FALSE", "INTRINSIC")
    x = uniform(0, 1, 2, (3, 100))
    for source, inputs, limit, word in (
        (ratio, (x, uniform(1, 1, 2, (3, 100))), 0.5, "DivConfig"),
        (norm, (x * np.where(np.arange(100) % 2, 1e-40, 1).astype(np.float32),), 8, "DivSpecificMode"),
    ):
        advice, chip = pl.advise(pl.ascendc(source), inputs=inputs, max_ulp=limit), pl.Chip(intrinsic="away")
        assert advice.feasible
        assert word in advice.edits[-1].declaration
        advised = pl.sweep(advice.kernel, inputs=inputs, chip=chip)["y"].digest
        assert pl.sweep(pl.ascendc(source), inputs=inputs, chip=chip)["y"].digest != advised
        write_as_advised(advice)
        assert pl.sweep(pl.ascendc(source), inputs=inputs, chip=chip)["y"].digest == advised


def test_explain_and_check_take_source(tmp_path):
    norm, x = (
        pl.ascendc(EXAMPLES / "row_norm", reference=DEFINITIONS["row_norm"]),
        uniform(0, -2, 2, (8, 300)),
    )
    y, rms = norm(pl.Chip(intrinsic="toward_zero"), x)
    assert pl.explain((y, rms), norm, inputs=(x,))["y"].passed
    np.save(tmp_path / "x.npy", x)
    command = ("check", tmp_path / "y.npy", "--op", f"ascendc:{EXAMPLES / 'row_norm'}", "--output-name", "y")
    for factor, status in ((1, 0), (1.001, 1)):
        y[3, 256:] *= factor
        np.save(tmp_path / "y.npy", y)
        assert run(*command, "--input", tmp_path / "x.npy").exit_code == status


def checks(path, *flags):
    outcome = run("doctor", path, *flags, "--json")
    return outcome.exit_code, {check["name"]: check for check in json.loads(outcome.stdout)["checks"]}


def test_doctor_names_what_the_lab_lacks_with_its_line(tmp_path):
    file = Path(shutil.copy(EXAMPLES / "centre.cpp", tmp_path))
    assert checks(file, "-o", "length=512")[1]["trial run"]["detail"].count("ran with") == 1
    line = edit(
        file,
        "    TPipe pipe;",
        "    AscendC::NoSuchThing(1);\n    if (length < 0) WaitPreBlock(1);\nTPipe pipe;",
    )
    status, found = checks(file)
    assert status == 1
    assert f"does not have:\nNoSuchThing  {file}:{line}\n" in found["API names"]["detail"]
    assert f"reached:\nWaitPreBlock  {file}:{line + 1}" in found["API names"]["detail"]

    edit(file, "AscendC::NoSuchThing(1);", "")
    status, found = checks(file, "-o", "length=512")
    assert (status, "reached none" in found["API names"]["detail"]) == (0, True)
    edit(file, "length < 0", "length > 0")
    status, found = checks(file, "-o", "length=512")
    assert (status, f"{file}:{line + 1}" in found["trial run"]["detail"]) == (1, True)


@pytest.mark.parametrize(
    ("file", "old", "new", "status", "words"),
    [
        ("op_kernel/ratio.cpp", "y_[start]", "y_[start + 9999]", 1, "out of bounds"),
        ("op_host/ratio_tiling.cpp", "kFloatKey = 1", "kFloatKey = 3", 1, "wrote no output"),
        ("op_host/ratio_tiling.cpp", "shape != context", "true || shape != context", 0, "has NOT run"),
    ],
)
def test_doctor_never_passes_a_kernel_that_does_not_work(tmp_path, file, old, new, status, words):
    edit(copy_example("ratio", tmp_path) / file, old, new)
    found_status, found = checks(tmp_path / "ratio")
    assert (found_status, words in found["trial run"]["detail"]) == (status, True)


def test_doctor_does_not_blame_the_operator_for_a_row_of_another_type(tmp_path):
    table = 'testcase_name,op_name,input_shapes,input_dtypes\na,ratio,"((1,), (1,))",int32\n'
    table += 'b,ratio,"((9,), (9,))",float32\n'
    status, found = checks(write_files(copy_example("ratio", tmp_path), {"ttk_ratio.csv": table}))
    assert (status, "ttk_ratio/b" in found["trial run"]["detail"]) == (0, True)


def test_doctor_lists_every_missing_header(tmp_path):
    ratio = copy_example("ratio", tmp_path)
    kernel, tiling = ratio / "op_kernel/ratio.cpp", ratio / "op_host/ratio_tiling.cpp"
    line = edit(kernel, "using namespace", '#include "shared/a.h"\n#include "shared/b.h"\nusing namespace')
    host_line = edit(tiling, "#include", '#include "shared/c.h"\n#include')
    assert checks(ratio)[1]["headers"]["detail"].splitlines()[1:] == [
        f"shared/a.h  {kernel}:{line}",
        f"shared/b.h  {kernel}:{line + 1}",
        f"shared/c.h  {tiling}:{host_line}",
    ]


def test_an_edited_default_is_never_ignored(tmp_path):
    folder = copy_example("row_norm", tmp_path)
    norm = pl.ascendc(folder)
    edit(folder / "op_host/row_norm.cpp", "Float(1e-6f)", "Float(0.5f)")
    with pytest.raises(pl.LabError, match="were edited"):
        norm(pl.Chip(), np.ones((1, 8), np.float32))


def test_a_reference_with_other_inputs_is_named_as_the_cause():
    with pytest.raises(pl.LabError, match=r"^the reference exp\(x\) was given 2"):
        pl.sweep(pl.ascendc(EXAMPLES / "ratio"), inputs=(np.ones(8, np.float32),) * 2, reference="exp")
