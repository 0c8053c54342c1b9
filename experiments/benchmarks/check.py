"""`precisionlab check` on large dumps, in sweeps of the same subject over as many elements. One thread.

    check.py [MEGABYTES A FILE, by default 1000] [CASE ...]

It writes up to 5 GB of temporary files. Memory is the peak of a `check` in a process of its own.
"""

import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from click.testing import CliRunner
from timing import ratio

import precisionlab as pl
from precisionlab.cli import main

PART = 1_000_000
ROUNDS = 3
PEAK = """
import atexit
atexit.register(lambda: print(open("/proc/self/status").read()))
import precisionlab.__main__
"""


@pl.kernel
def sigmoid(m, x):
    return m.div(1.0, m.add(m.exp(m.mul(x, -1.0)), 1.0))


class Case(NamedTuple):
    op: str
    dtype: str
    intrinsic: str
    """The stand-in for the device."""
    golden: Callable[..., Any] | None


CASES = {
    "clean": Case("div", "fp32", "nearest", np.divide),
    "usual": Case("div", "fp32", "rate_matched", np.divide),
    "half-wrong": Case("div", "fp32", "toward_zero", lambda a, b: a * (1 / b)),
    "no-golden": Case("div", "fp32", "rate_matched", None),
    "fp16-exp": Case("exp", "fp16", "toward_zero", lambda x: np.exp(x.astype(np.float32)).astype(x.dtype)),
    "sigmoid": Case(f"{__file__}:sigmoid", "fp32", "rate_matched", lambda x: 1 / (1 + np.exp(-x))),
}


def subject_of(case: Case) -> pl.Kernel:
    return sigmoid if ":" in case.op else pl.op(case.op)


def write_dumps(folder: Path, case: Case, parts: int) -> tuple[list[str], int]:
    """Returns the command's words, and how many outputs are misrounded."""
    rng, chip, subject, misrounded = (
        np.random.default_rng(0),
        pl.Chip(intrinsic=case.intrinsic),
        subject_of(case),
        0,
    )
    folder.mkdir()
    for _ in range(parts):
        values = rng.standard_normal((1 + (case.op == "div"), PART), np.float32)
        inputs = tuple(values.astype(case.dtype.replace("fp", "float")))
        arrays = {f"input{place}": x for place, x in enumerate(inputs)} | {"output": subject(chip, *inputs)}
        misrounded += pl.measure(arrays["output"], reference=subject, inputs=inputs, threads=1).misrounded
        with np.errstate(all="ignore"):
            arrays |= {"golden": case.golden(*inputs)} if case.golden else {}
        for name, array in arrays.items():
            with (folder / f"{name}.bin").open("ab") as file:
                array.tofile(file)
    files = [f"--{name.rstrip('01')}={folder / name}.bin" for name in arrays if name != "output"]
    options = [f"--op={case.op}", f"--dtype={case.dtype}", "--threads=1", "--json"]
    return ["check", str(folder / "output.bin"), *files, *options], misrounded


def check(words: list[str], misrounded: int) -> float:
    start = time.process_time()
    result = CliRunner().invoke(main, words)
    seconds, causes = time.process_time() - start, json.loads(result.stdout)["causes"]
    assert result.exit_code == 0
    assert sum(count for cause, count in causes.items() if cause != "golden_wrong") == misrounded, causes
    return seconds


def sweep(case: Case, count: int) -> float:
    start = time.process_time()
    pl.sweep(subject_of(case), dtype=case.dtype, inputs=pl.inputs.uniform(-8, 8, count), threads=1)
    return time.process_time() - start


def peak_megabytes(words: list[str]) -> float:
    printed = subprocess.run([sys.executable, "-c", PEAK, *words], capture_output=True, text=True, check=True)
    return int(printed.stdout.partition("VmHWM:")[2].split()[0]) / 1000


def report(name: str, megabytes: int) -> None:
    case = CASES[name]
    parts = megabytes * 8 // int(case.dtype[2:])
    with tempfile.TemporaryDirectory() as folder:
        check(*write_dumps(Path(folder) / "small", case, 2))  # these two compile
        sweep(case, 2 * PART)
        words, misrounded = write_dumps(Path(folder) / "large", case, parts)
        checks, sweeps = [], [sweep(case, parts * PART)]
        for _ in range(ROUNDS):
            checks.append(check(words, misrounded))
            sweeps.append(sweep(case, parts * PART))
        memory = f", {peak_megabytes(words):.0f} MB" if name == "usual" and sys.platform == "linux" else ""
    seconds, around = statistics.median(checks), list(map(statistics.mean, itertools.pairwise(sweeps)))
    print(
        f"{name:>10}: {misrounded / parts / PART:5.1%} misrounded; {seconds:5.1f} s, "
        f"{seconds / parts * 1e3:.0f} ns an element, {ratio(checks, around)} sweeps{memory}"
    )


if __name__ == "__main__":
    for chosen in sys.argv[2:] or CASES:
        report(chosen, int(sys.argv[1]) if sys.argv[1:] else 1000)
