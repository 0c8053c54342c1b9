"""Which changed lines ran, which did not, and which cannot be judged."""

import re
import shutil
from pathlib import Path

import numpy as np
from ascendc_tools import EXAMPLES, copy_example, edit, line_of, uniform

import precisionlab as pl

BRANCHES = Path(__file__).with_name("device") / "branches.cpp"
X = (np.ones(8, np.float32),)


def states(v):
    lists = {"ran": v.reach.ran, "idle": v.unreached, "unjudged": v.unjudged}
    return {line: state for state, places in lists.items() for _, line in places}


def verified(before, after):
    return pl.verify(pl.ascendc(before, mode=0), pl.ascendc(after, mode=0), inputs=X)


def test_each_kind_of_line(tmp_path):
    lines = BRANCHES.read_text().split("\n")
    marks = {n: found[1] for n, line in enumerate(lines, 1) if (found := re.search(r"// (\w+)$", line))}
    changed = [line.replace("1.0f", "1.00f") if n in marks else line for n, line in enumerate(lines, 1)]
    (tmp_path / BRANCHES.name).write_text("\n".join(changed))
    found = states(verified(BRANCHES, tmp_path / BRANCHES.name))
    assert {
        n: (lines[n - 1], found.get(n)) for n in found.keys() | marks if found.get(n) != marks.get(n)
    } == {}


def test_a_removed_statement_is_judged_by_the_run_before_and_layout_is_no_change(tmp_path):
    after = Path(shutil.copy(BRANCHES, tmp_path))
    edit(after, "    Scaler<float>().Run(t, mode);\n", "")
    edit(after, "    Muls(t, t, 1.0f, 8);  // idle\n}", "}")
    edit(after, "pipe.InitBuffer(buffer, 32);", "pipe.InitBuffer(buffer,\n 32); /* the same */")
    last = len(after.read_text().splitlines())
    assert states(verified(BRANCHES, after)) == {line_of(after, "PipeBarrier"): "ran", last: "idle"}


def test_removed_code_that_never_ran_is_not_hidden_by_a_change_beside_it(tmp_path):
    after = Path(shutil.copy(BRANCHES, tmp_path))
    line = edit(after, "if (mode == 2) factor = 1.0f;  // idle\n    if (mode == 0)", "if (mode < 1)")
    assert states(verified(BRANCHES, after)) == {line: "unjudged"}


def test_host_code_and_other_files_are_never_passed_over(tmp_path):
    ratio = copy_example("ratio", tmp_path)
    tiling, other = ratio / "op_host/ratio_tiling.cpp", ratio / "op_kernel/other_chip.h"
    line = edit(tiling, "return ge::GRAPH_SUCCESS", "return (ge::GRAPH_SUCCESS)")
    other.write_text("inline int Other() {\n    return 1;\n}\n")
    inputs = uniform(0, 1, 2, 64), uniform(1, 1, 2, 64)
    v = pl.verify(pl.ascendc(EXAMPLES / "ratio"), pl.ascendc(ratio), inputs=inputs)
    assert v.unjudged == {(str(tiling), line): "host code"}
    assert v.unreached == [(str(other), 1), (str(other), 2)]
    assert f"ratio_tiling.cpp:{line} (host code)" in " ".join(v.caveats)
    assert v.to_data()["unjudged"] == [[str(tiling), line, "host code"]]


def test_a_header_of_both_sides_has_device_code_and_host_code(tmp_path):
    shared = "__aicore__ inline int Device() {\n    return 1;\n}\nconstexpr int kEither = 1;\n"
    sides = []
    for name, text in (("old", shared), ("new", shared.replace("1", "2"))):
        ratio = copy_example("ratio", tmp_path / name)
        (ratio / "op_kernel/both.h").write_text("#ifndef __aicore__\n#define __aicore__\n#endif\n" + text)
        edit(ratio / "op_kernel/ratio.cpp", "using namespace", '#include "both.h"\nusing namespace')
        edit(ratio / "op_host/ratio_infershape.cpp", "#include", '#include "../op_kernel/both.h"\n#include')
        sides.append(pl.ascendc(ratio))
    assert states(pl.verify(*sides, inputs=X * 2)) == {5: "idle", 7: "unjudged"}
