"""torch is optional: no command imports it, and a call that needs it says so."""

import subprocess
import sys

SCRIPT = r"""
import sys

asked = []


class NoTorch:
    def find_spec(self, name, path=None, target=None):
        if name == "torch":
            asked.append(name)
            raise ModuleNotFoundError(name)


sys.meta_path.insert(0, NoTorch())

import numpy as np
from click.testing import CliRunner

import precisionlab as pl
from precisionlab.cli import main

[getattr(pl, name) for name in pl.__all__]
np.save("x", np.float32([1, 4]))
np.save("y", np.float32([1, 2]))
open("g.py", "w").write("import numpy as np\ndef f(x):\n    return np.sqrt(np.asarray(x))\n")
open("s.toml", "w").write('[[case]]\nname = "s"\nsubject = "sqrt"\ninputs = [{ file = "x.npy" }]\n')
LINES = {
    "list sqrt": 0,
    "eval sqrt 2": 0,
    "sweep sqrt --input x.npy --reference g.py:f --reference-as numpy": 0,
    "verify sqrt g.py:f --subject-as numpy --input x.npy --reference g.py:f --reference-as numpy64": 0,
    "run s.toml --out out --history past": 0,
    "accept out/results.json base.json --reason first": 0,
    "compare base.json out": 0,
    "replay out/results.json s": 0,
    "history past s": 0,
    "check y.npy --op sqrt --input x.npy": 0,
    "probe kit": 0,
    "calibrate kit": 2,  # no device has answered
    "init new": 0,
    "doctor": 0,
}
assert {line.split()[0] for line in LINES} == set(main.list_commands(None))
for line, status in LINES.items():
    done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert done.exit_code == status, (line, done.output)
assert not asked

for call in (pl.from_torch, pl.to_torch, pl.layers, lambda f: pl.golden(f, torch=True)):
    try:
        call(abs)
    except pl.LabError as error:
        print(error)
"""


def test_every_command_runs_without_asking_for_torch(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("needs torch: pip install") == 4
