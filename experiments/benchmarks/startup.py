"""How long a first result takes, in units of `python -c "import numba, pandas"`. CPU time of new processes.

A cold command starts with an empty compile cache. Python's own bytecode is kept for everything, for the
libraries alone (as with a checkout that is not writable), or for nothing.
"""

import os
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import ratio

import precisionlab

ROUNDS = 3
KERNEL = """
import precisionlab as pl

@pl.kernel
def sigmoid(m, x):
    return m.div(1.0, m.add(m.exp(m.mul(x, -1.0)), 1.0))
"""
UNIT = ["-c", "import numba, pandas"]
EVAL = ["-m", "precisionlab", "eval", "div", "1", "3"]
SWEEP = ["-m", "precisionlab", "sweep", "kernel.py:sigmoid", "--lo=-8", "--hi=8", "--count=10000"]


def cpu_seconds(arguments: list[str], folder: Path, *, cold: bool = False, writes: bool = False) -> float:
    if cold:
        shutil.rmtree(folder / "cache", ignore_errors=True)
    environment = os.environ | {
        "PRECISIONLAB_CACHE": str(folder / "cache"),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
        "PYTHONDONTWRITEBYTECODE": "" if writes else "1",
    }
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(label: str, folder: Path) -> None:
    units, seconds = [], {"cold sweep": [], "cold eval": [], "warm eval": []}
    for _ in range(ROUNDS):
        before = cpu_seconds(UNIT, folder)
        seconds["cold sweep"].append(cpu_seconds(SWEEP, folder, cold=True))
        seconds["cold eval"].append(cpu_seconds(EVAL, folder, cold=True))
        seconds["warm eval"].append(cpu_seconds(EVAL, folder))
        units.append((before + cpu_seconds(UNIT, folder)) / 2)
    figures = "; ".join(f"{name} {ratio(own, units)}" for name, own in seconds.items())
    print(f"bytecode for {label}: unit {statistics.median(units):.2f} s; {figures}")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "kernel.py").write_text(KERNEL)
        for arguments in (UNIT, EVAL, SWEEP):
            cpu_seconds(arguments, folder, writes=True)
        report("everything", folder)
        package = Path(precisionlab.__file__).parent
        shutil.rmtree(folder / "bytecode" / package.relative_to(package.anchor))
        report("the libraries alone", folder)
        shutil.rmtree(folder / "bytecode")
        report("nothing", folder)


if __name__ == "__main__":
    main()
