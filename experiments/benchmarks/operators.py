"""Each vector operator on about 10^7 elements, emulated and scored, against its plain float64 NumPy formula.

Name cases to run only those. Memory is the peak of a process that makes the inputs and sweeps once.
"""

import resource
import subprocess
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from timing import in_turns, ratio

import precisionlab as pl
from precisionlab.catalog.operators.philox import plain_mask

EPS, MOMENTUM = float(np.float32(1e-5)), float(np.float32(0.1))
RNG = np.random.default_rng(0)


class Case(NamedTuple):
    op: pl.Kernel
    inputs: tuple[Any, ...]
    formula: Callable[..., tuple[Any, ...]]


def normal(*shape: int) -> Any:
    return RNG.standard_normal(shape, np.float32)


def positive(*shape: int) -> Any:
    return RNG.random(shape, np.float32) + np.float32(0.5)


def sync_batch_norm(ranks: int, channels: int) -> Case:
    def formula(mean: Any, invstd: Any, counts: Any, old_mean: Any, old_var: Any) -> tuple[Any, ...]:
        weights, total = counts[:, None], counts.sum()
        centre = (weights * mean).sum(0) / total
        squares = (weights * (1 / invstd**2 - EPS + (mean - centre) ** 2)).sum(0)
        new_mean = (1 - MOMENTUM) * old_mean + MOMENTUM * centre
        new_var = (1 - MOMENTUM) * old_var + MOMENTUM * squares / (total - 1)
        return centre, 1 / np.sqrt(squares / total + EPS), new_mean, new_var

    counts = RNG.integers(1000, 5000, ranks).astype(np.float32)
    inputs = (
        positive(ranks, channels),
        positive(ranks, channels),
        counts,
        positive(channels),
        positive(channels),
    )
    return Case(pl.op("sync_batch_norm_gather_stats_fused", momentum=0.1), inputs, formula)


def batch_norm(rows: int, channels: int, dtype: Any = np.float32) -> Case:
    def formula(x: Any, weight: Any, bias: Any, mean: Any, variance: Any) -> tuple[Any, ...]:
        return ((x - mean) * weight / np.sqrt(variance + EPS) + bias,)

    inputs = (
        normal(rows, channels),
        positive(channels),
        normal(channels),
        normal(channels),
        positive(channels),
    )
    return Case(pl.op("batch_norm_v3_infer"), tuple(array.astype(dtype) for array in inputs), formula)


def rms_norm(rows: int, columns: int) -> Case:
    def formula(dy: Any, x: Any, rstd: Any, gamma: Any) -> tuple[Any, ...]:
        scaled, normalised = dy * gamma, x * rstd
        mean = (scaled * normalised).mean(1, keepdims=True)
        return (scaled - normalised * mean) * rstd, (dy * normalised).sum(0)

    inputs = normal(rows, columns), normal(rows, columns), positive(rows, 1), positive(columns)
    return Case(pl.op("rms_norm_grad"), inputs, formula)


def repeat_interleave(outer: int, segments: int, inner: int) -> Case:
    def formula(y_grad: Any, counts: Any) -> tuple[Any, ...]:
        return (np.add.reduceat(y_grad, np.cumsum(counts) - counts, axis=1),)

    counts = RNG.integers(1, 20, segments)
    return Case(
        pl.op("repeat_interleave_grad", axis=1), (normal(outer, counts.sum(), inner), counts), formula
    )


def dropout(size: int) -> Case:
    """The mask has no float formula, so its rival is the same generator in NumPy."""
    return Case(
        pl.op("stateless_drop_out_gen_mask"),
        ([size], 0.9, 7, 0),
        lambda *_: (plain_mask(size, np.float32(0.9), 7, 0),),
    )


CASES: dict[str, Callable[[], Case]] = {
    "sync-8-ranks": lambda: sync_batch_norm(8, 1_250_000),
    "sync-4096-ranks": lambda: sync_batch_norm(4096, 2440),
    "batch-norm": lambda: batch_norm(10_000, 1000),
    "batch-norm-fp16": lambda: batch_norm(10_000, 1000, np.float16),
    "rms-norm": lambda: rms_norm(2440, 4096),
    "rms-norm-wide": lambda: rms_norm(1100, 9000),
    "rms-norm-tall": lambda: rms_norm(156_000, 64),
    "repeat-row": lambda: repeat_interleave(1000, 1000, 1),
    "repeat-columns": lambda: repeat_interleave(40, 100, 250),
    "dropout": lambda: dropout(10_000_000),
}


def sweep(case: Case) -> Any:
    return pl.sweep(case.op, inputs=case.inputs, threads=1)


def plain(case: Case) -> tuple[Any, ...]:
    floats = (np.float32, np.float16)
    return case.formula(
        *(x.astype(np.float64) if getattr(x, "dtype", 0) in floats else x for x in case.inputs)
    )


def check(case: Case) -> None:
    """Both sides computed the same thing, and every output was scored."""
    outputs = case.op(pl.Chip(), *case.inputs)
    named = outputs if isinstance(outputs, tuple) else (outputs,)
    for got, want, result in zip(named, plain(case), sweep(case).values(), strict=True):
        assert (result.count, result.undecided) == (want.size, 0)
        assert abs(got[: len(want)] - want).max() <= (1e-3 if got.itemsize == 2 else 1e-5) * abs(want).max()


def peak_megabytes(name: str) -> str:
    command = [sys.executable, __file__, "--memory", name]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def main(names: list[str]) -> None:
    # A child starts with its parent's peak, so these go first, while this process is small.
    peaks = {name: peak_megabytes(name) for name in names}
    for name in names:
        case = CASES[name]()
        check(case)
        seconds = in_turns({"lab": lambda c=case: sweep(c), "numpy": lambda c=case: plain(c)}, rounds=3)
        times = ratio(seconds["lab"], seconds["numpy"])
        print(f"{name:16} {min(seconds['lab']):5.2f} s, {times} times NumPy, {peaks[name]} MB", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--memory"]:
        sweep(CASES[sys.argv[2]]())
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)
    else:
        main(sys.argv[1:] or list(CASES))
