"""cumsum and the norms, emulated and scored: CPU time and peak memory at 10^6 and at 10^7 elements.

Each measurement is a process of its own. It fails if the time grows much faster than the size, or at 1 GB.
"""

import json
import resource
import subprocess
import sys
import time

import numpy as np

import precisionlab as pl

# For each subject, the shapes of its inputs at n elements.
CASES = {
    "cumsum, one row": (pl.op("cumsum"), lambda n: [(n,)]),
    "cumsum, rows of 1000": (pl.op("cumsum"), lambda n: [(n // 1000, 1000)]),
    "cumsum, down 4 columns": (pl.op("cumsum", axis=0), lambda n: [(n // 4, 4)]),
    "cumsum, Sklansky": (pl.op("cumsum", variant="sklansky"), lambda n: [(n,)]),
    "rms_norm": (pl.op("rms_norm"), lambda n: [(n // 4000, 4000), (4000,)]),
    "layer_norm": (pl.op("layer_norm"), lambda n: [(n // 4000, 4000), (4000,), (4000,)]),
    "layer_norm, rows of 64": (pl.op("layer_norm"), lambda n: [(n // 64, 64), (64,), (64,)]),
}


def seconds_for(name, size):
    op, shapes = CASES[name]
    rng = np.random.default_rng(0)
    inputs = tuple(rng.standard_normal(shape, np.float32) for shape in shapes(size))
    start = time.process_time()
    result = pl.sweep(op, inputs=inputs, threads=1)
    seconds = time.process_time() - start
    result = result["y"] if "norm" in name else result
    assert (result.count, result.undecided, result.misrounded > 0) == (size, 0, True)
    return seconds


def measure(name):
    # The first run of each size loads compiled code, and asks the system for memory.
    small, large = (min(seconds_for(name, size) for _ in range(3)) for size in (10**6, 10**7))
    return small, large, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    for name in CASES:
        child = subprocess.run([sys.executable, __file__, name], stdout=subprocess.PIPE, check=True)
        small, large, megabytes = json.loads(child.stdout)
        print(f"{name:24} {small:5.2f} s, then {large:5.2f} s: {large / small:4.1f} times; {megabytes} MB")
        assert large < 20 * small
        assert megabytes < 1000


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(sys.argv[1])))
    else:
        main()
