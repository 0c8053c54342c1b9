"""No part of the fp32 range may be much slower to sweep than the rest: each binade against the median."""

import statistics
import time

from kernels import sigmoid

import precisionlab as pl
from precisionlab.reference.enclosure import carry_on
from precisionlab.run.job import Job
from precisionlab.run.loop import Loop
from precisionlab.run.summaries import Summaries

SAMPLE = 1 << 20
SUBJECTS = [
    pl.op("exp"),
    pl.op("exp", algo="PRECISION_1ULP_FTZ_FALSE"),
    pl.op("ln"),
    pl.op("sqrt", algo="PRECISION_0ULP_FTZ_FALSE"),
    pl.op("rsqrt", algo="PRECISION_0ULP_FTZ_FALSE"),
    pl.op("reciprocal"),
    pl.kernel(lambda m, x: sigmoid(x)),
]


def seconds_in(job, binade):
    """For consecutive inputs from the middle of one sign and exponent field."""
    start, began = (binade << 23) + (3 << 20), time.process_time()
    Loop(job.layout, [job.side()], Summaries)(start, start + SAMPLE, carry_on)
    return time.process_time() - began


def main():
    for subject in SUBJECTS:
        job = Job(subject, dtype="fp32", inputs=pl.inputs.exhaustive())
        seconds = {binade: seconds_in(job, binade) for binade in range(512)}
        median = statistics.median(seconds.values())
        # A first visit may have paid for compiling.
        for binade in [binade for binade, taken in seconds.items() if taken > 2 * median]:
            seconds[binade] = min(seconds[binade], seconds_in(job, binade))
        slowest = max(seconds, key=seconds.get)
        print(
            f"{subject.label}: median {SAMPLE / median / 1e6:.0f} M/s; the slowest binade, "
            f"from 0x{slowest << 23:08X}, takes {seconds[slowest] / median:.1f} times as long",
            flush=True,
        )


if __name__ == "__main__":
    main()
