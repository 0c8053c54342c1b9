"""The certified sweep against the scripts it replaces: one thread, in turns, on the same inputs."""

import gmpy2
import mpmath
import numpy as np
import rivals
from timing import in_turns, ratio

import precisionlab as pl
from precisionlab.formats.format import FP32

COUNT, SCALAR_COUNT, TILE = 1 << 23, 1 << 14, 1 << 16


def flushed(values):
    return np.where(values < np.float32(2.0**-126), np.float32(0), values)


def blocks_of(inputs, arity, count):
    return (inputs.block(start, min(start + TILE, count), (FP32,) * arity) for start in range(0, count, TILE))


def require_same_histogram(name, histogram, result, tolerance):
    """The share of results in each quarter of a ULP must agree. A float64 script can miss tiny errors."""
    edges = np.r_[0, np.arange(5, rivals.BINS, 4)]
    theirs = np.add.reduceat(histogram, edges)
    ours = np.add.reduceat(np.r_[result.histogram["count"], np.zeros(rivals.BINS)], edges)
    difference = np.abs(theirs - ours).sum() / ours.sum()
    if not difference <= tolerance:
        raise SystemExit(f"{name} computed something else: the histograms differ by {difference:.2%}")


def compare(title, subject, inputs, arity, others, *, reference=None, tolerance=1e-6):
    """`others` maps each rival's name to its count of inputs and a function of blocks."""

    def lab(count=COUNT):
        return pl.sweep(subject, dtype="fp32", inputs=inputs(count), reference=reference, threads=1)

    runs = {"lab": lab}
    for name, (count, rival) in others.items():
        runs[name] = lambda count=count, rival=rival: rival(blocks_of(inputs(count), arity, count))
        require_same_histogram(name, runs[name]()[0], lab(count), tolerance)
    seconds = in_turns(runs)
    print(f"{title}: {COUNT / np.median(seconds['lab']) / 1e6:.0f} M/s")
    for name, (count, _) in others.items():
        rate = count / np.median(seconds[name]) / 1e6
        print(f"    {ratio(seconds[name], seconds['lab'], COUNT / count)} times {name} ({rate:.3g} M/s)")


def script(result, reference):
    return {"the NumPy script": (COUNT, lambda blocks: rivals.numpy_script(result, reference, blocks))}


def slow_and_fast(name, result, mp_reference, gmpy_reference, c_loop):
    others = {
        "an mpmath loop": (SCALAR_COUNT, lambda x: rivals.scalar_loop(mpmath.mpf, result, mp_reference, x)),
        "a gmpy2 loop": (SCALAR_COUNT, lambda x: rivals.scalar_loop(gmpy2.mpfr, result, gmpy_reference, x)),
    }
    return others | ({"the C loop": (COUNT, lambda blocks: c_loop(name, blocks))} if c_loop else {})


def main():
    mpmath.mp.prec = gmpy2.get_context().precision = 100
    c_loop, bits = rivals.compile_c_loop(), pl.inputs.random_bits
    # The rivals divide on the host, so they miss the 0.1% of quotients that the chip rounds twice.
    dividers = script(lambda a, b, _: a / b, np.divide)
    dividers |= slow_and_fast("div", np.divide, lambda a, b: a / b, gmpy2.div, c_loop)
    div = pl.op("div", algo="PRECISION_0ULP_FTZ_FALSE")
    compare("0-ULP Div, random bits", div, bits, 2, dividers, tolerance=0.005)

    def chip_exp(x):
        return flushed(np.exp(x.astype(np.float64)).astype(np.float32))

    exp_script = script(lambda _, rounded: flushed(rounded), np.exp)
    exps = exp_script | slow_and_fast("exp", chip_exp, mpmath.exp, gmpy2.exp, c_loop)
    compare("Exp, random bits", "exp", bits, 1, exps)

    # NumPy's own exp is at its fastest where nothing overflows or underflows.
    def binade(_count):
        return pl.inputs.exhaustive(1.0, 2.0)

    compare("Exp, every value in [1, 2)", "exp", binade, 1, exp_script)
    host_exp = script(lambda x, _: np.exp(x), np.exp)
    compare("np.exp, every value in [1, 2)", np.exp, binade, 1, host_exp, reference="exp")


if __name__ == "__main__":
    main()
