"""How a sweep scales: two threads and two Dask workers against one thread, and peak memory against size.

The times are wall-clock, so run it on a quiet machine with at least two cores.
"""

import argparse
import resource
import subprocess
import sys
import time

from distributed import Client, LocalCluster
from timing import in_turns, ratio

import precisionlab as pl


@pl.kernel
def sigmoid(m, x):
    return m.div(1.0, m.add(m.exp(m.neg(x)), 1.0))


SUBJECTS = {"div": pl.op("div", algo="PRECISION_0ULP_FTZ_FALSE"), "sigmoid": sigmoid}


def sweep(subject, count, **where):
    inputs = pl.inputs.random_bits(count) if subject == "div" else pl.inputs.uniform(-8, 8, count)
    return pl.sweep(SUBJECTS[subject], dtype="fp32", inputs=inputs, progress=False, **where)


def compare_speeds(subject, count, rounds, client):
    places = {"one thread": {"threads": 1}, "two threads": {"threads": 2}, "two workers": {"client": client}}
    results = []
    rivals = {
        name: lambda where=where: results.append(sweep(subject, count, **where).to_data())
        for name, where in places.items()
    }
    seconds = in_turns(rivals, rounds, clock=time.perf_counter)
    if any(result != results[0] for result in results):
        sys.exit(f"{subject}: the runs gave different results")
    alone = seconds.pop("one thread")
    print(f"{subject}, {count:,} fp32 inputs: one thread does {count / min(alone) / 1e6:,.0f} M/s at best")
    for name, times in seconds.items():
        print(f"  {name} against one thread: {ratio(alone, times)}")


def peak_megabytes():
    """Of this process. On Linux, getrusage would count the parent's peak too."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with open("/proc/self/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024 / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=float, default=2e8, help="inputs in each timed sweep")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--memory", type=float, nargs="+", default=[1e8, 1e9], help="sizes to weigh")
    parser.add_argument("--weigh", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.weigh:
        sweep("div", options.weigh, threads=2)
        print(f"peak memory, div on two threads, {options.weigh:,} inputs: {peak_megabytes():,.0f} MB")
        return
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback
        ) as cluster,
        Client(cluster) as client,
    ):
        for subject in SUBJECTS:
            compare_speeds(subject, int(options.count), options.rounds, client)
    sys.stdout.flush()
    for count in options.memory:
        subprocess.run([sys.executable, __file__, "--weigh", str(int(count))], check=True)


if __name__ == "__main__":
    main()
