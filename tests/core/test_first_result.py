"""A first result loads and compiles only what it needs. `experiments/benchmarks/startup.py` has the times."""

import subprocess
import sys

import pytest

REPORT = """
import gc, sys
from precisionlab.cli import main
from precisionlab.core.compiler.dispatchers import Loop
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules, *(loop.__name__ for loop in gc.get_objects() if type(loop) is Loop and loop.overloads))
"""
SLOW_LIBRARIES = {"ml_dtypes", "pandas", "matplotlib", "torch"}


@pytest.mark.parametrize(
    ("command", "unneeded"),
    [
        ("eval div 1 3", {"jinja2", "filelock", "precisionlab.io.loading", "count_scored"}),
        ("sweep div --count 1000", set()),
    ],
)
def test_a_small_fp32_job_leaves_out(command, unneeded):
    used = set(subprocess.check_output([sys.executable, "-c", REPORT, *command.split()], text=True).split())
    assert {"numba", "divide_fp32"} <= used
    assert not used & (SLOW_LIBRARIES | unneeded)
