"""The nightly judges shaped cases by their classes and their relative L2 error."""

import json
from pathlib import Path

import numpy as np
import pytest
from suite_tools import DIV, accept, lab, lab_json, night, run, write

SUMS = """
[[case]]
name = "sums"
dump = "y.npy"
reference = "reduce_sum"
inputs = [{ file = "x.npy" }]
"""
EXACT = np.float32([2.0**-20, 2.0**-140, *[1] * 98])


def dump(noise, first=1.0, second=1.0):
    """`first` and `second` scale the outputs near zero."""
    np.save("x.npy", np.stack([EXACT, 0 * EXACT], axis=1))
    np.save("y.npy", EXACT * np.float32([first, second, *[1 + noise] * 98]))


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ((1e-3,), (1.25e-3,), "regressed"),
        ((1e-3,), (1.15e-3,), "changed bits"),
        ((1e-3,), (0.9e-3,), "changed bits"),
        ((1e-3,), (0.75e-3,), "improved"),
        ((1e-3,), (1e-3, 3), "changed bits"),  # a far larger maximum, by luck
        ((1e-3, 3), (1.5e-3,), "regressed"),  # and a far smaller one
        ((1e-3,), (1e-3, 1, 0), "changed bits"),  # one tiny output becomes zero
        ((1e-3,), (1e-4, np.nan), "regressed"),
        ((1e-3, np.inf), (1e-3,), "improved"),
        ((1e-3,), (1e-4, 3000), "changed bits"),  # better overall, with a new outlier
        ((1e-6,), (5e-7, 1.01), "changed bits"),  # the same in a small output, where none cancelled
        ((0,), (1e-6,), "regressed"),
    ],
)
def test_verdicts(before, after, verdict):
    dump(*before)
    accept(SUMS)
    dump(*after)
    case = night(SUMS, status=int(verdict != "improved"))["sums"]
    assert case["verdict"] == verdict
    assert before[0] == after[0] or any(cause.startswith("rel_l2 ") for cause in case["causes"])


@pytest.mark.parametrize(("noise", "verdict"), [(1e-6, "improved"), (0.5, "changed bits")])
def test_numbers_in_place_of_all_nan_are_no_regression(noise, verdict):
    dump(np.nan, np.nan, np.nan)
    accept(SUMS)
    dump(noise)
    assert night(SUMS, status=int(verdict != "improved"))["sums"]["verdict"] == verdict


def test_an_output_with_no_finite_error_leaves_the_others_judged_by_totals():
    def suite(scale):
        body = f"x.sum(axis=-1) * np.float32([{scale}] + [1.001] * 99), np.log(x[:, 1])"
        write(
            "k.py", f"import numpy as np\nimport precisionlab as pl\nf = pl.kernel(lambda m, x: ({body}))\n"
        )
        return SUMS.replace('dump = "y.npy"', 'subject = "k.py:f"').replace("reduce_sum", "exact.py:f")

    dump(0)
    write(
        "exact.py", "import precisionlab as pl\nf = pl.kernel(lambda m, x: (x.sum(axis=-1), m.ln(x[:, 1])))\n"
    )
    accept(suite(1))
    assert night(suite(3), status=1)["sums"]["verdict"] == "changed bits"


def test_a_better_total_with_a_lost_weak_row_is_not_improved():
    dump(1e-4, 1.001)
    accept(SUMS)
    dump(1e-5, 0)
    assert night(SUMS, status=1)["sums"]["verdict"] == "changed bits"


def test_a_baseline_without_the_figures_is_judged_as_before():
    dump(1e-3)
    accept(SUMS)
    stored = json.loads(Path("baseline.json").read_text())
    del stored["cases"]["sums"]["shaped"]
    for region in ("all", "normal"):
        for name in ("rel_l2", "snr_db", "max_abs"):
            del stored["cases"]["sums"]["outputs"]["output"][region][name]
    write("baseline.json", json.dumps(stored))
    assert night(SUMS, status=0)["sums"]["verdict"] == "unchanged"
    dump(1e-3, 3)
    assert night(SUMS, status=1)["sums"]["verdict"] == "regressed"


def test_an_infinite_ratio_is_stored_and_read_back():
    dump(0)
    for _ in range(2):
        run(SUMS, "--history", "history")
    assert "Infinity" not in Path("out/results.json").read_text()
    assert lab_json("compare", "out", "out")["cases"][0]["after"]["output"]["all"]["snr_db"] == "inf"
    assert [(row["rel_l2"], row["snr_db"]) for row in lab_json("history", "history", "sums")] == [
        (0, "inf")
    ] * 2
    assert "Relative L2 error by run" in Path("out/index.html").read_text("utf-8")


def test_limits_in_suites_and_on_the_command_line():
    dump(0.01)
    run(SUMS + 'limits = { rel_l2 = 0.02, standard = "cosine" }')
    causes = run(SUMS + 'limits = { max_abs = 1e-3, standard = "Mere" }', status=1)["sums"]["causes"]
    assert [cause.split()[0] for cause in causes] == ["max_abs", "mere_mare"]
    assert "binary fails" in lab("sweep", "div", "--count", 999, "--standard", "binary", status=1).stdout
    for limits, cause in (("rel_l2 = 1", "only arrays have rel_l2"), ('standard = "cosin"', "'cosine'")):
        write("suite.toml", f"{DIV}limits = {{ {limits} }}")
        assert cause in lab("run", "suite.toml", status=2).stderr
