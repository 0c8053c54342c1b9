"""Users' own kernels on ordinary values, against the NumPy script that they replace: one thread, in turns.

Words on the command line choose the rows whose titles hold one of them.
"""

import sys

import numpy as np
import rivals
from timing import in_turns, ratio

import precisionlab as pl

COUNT, TILE, ROW = 1 << 22, 1 << 16, 1024
UNIFORM = pl.inputs.uniform(-8, 8, COUNT)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def gelu(x):
    return x / (1 + np.exp(-1.5957691216 * (x + 0.044715 * x * x * x)))


def gelu_by_tanh(x):
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def mish(x):
    return x * np.tanh(np.log(1 + np.exp(x)))


def mish_by_exp(x):
    grown = np.exp(2 * np.log(1 + np.exp(x)))
    return x * (grown - 1) / (grown + 1)


def elu(x):
    return np.where(x > 0, x, np.exp(x) - 1)


def softplus(x):
    return np.log(1 + np.exp(x))


def gelu_gradient(x):
    bent = np.tanh(0.7978845608 * (x + 0.044715 * x * x * x))
    return 0.5 * (1 + bent) + 0.5 * x * (1 - bent * bent) * 0.7978845608 * (1 + 0.134145 * x * x)


def row_mean(x):
    return x.sum(axis=-1, keepdims=True) * (1 / x.shape[-1])


def layer_norm(x, gamma, beta):
    centred = x - row_mean(x)
    return centred / np.sqrt(row_mean(centred * centred) + 1e-5) * gamma + beta


def rms_norm(x, gamma):
    return x / np.sqrt(row_mean(x * x) + 1e-6) * gamma


def softmax(x):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_softmax(x):
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def compare(title, formula, x, *parameters, inputs=None):
    """One formula is the lab's kernel, and the script's fp32 result and float64 reference.

    The script gets its inputs ready made, in blocks that fit the cache, even where the lab generates them.
    """
    if sys.argv[1:] and not any(word in title for word in sys.argv[1:]):
        return
    kernel = pl.kernel(lambda m, *operands: formula(*operands))
    if inputs is not None:
        kernel = pl.kernel(lambda m, x: formula(x))
    blocks = [(part, *parameters) for part in np.split(x, COUNT // TILE)]
    runs = {
        "lab": lambda: pl.sweep(kernel, inputs=inputs or (x, *parameters), dtype="fp32", threads=1),
        "script": lambda: rivals.numpy_script(lambda *given: formula(*given[:-1]), formula, blocks),
    }
    result, histogram = runs["lab"](), runs["script"]()[0]
    if (result.count, result.undecided) != (histogram.sum(), 0):
        raise SystemExit(f"{title}: the lab and the script scored different outputs")
    seconds = in_turns(runs)
    lab, script = (1e9 * np.median(seconds[name]) / COUNT for name in runs)
    times = ratio(seconds["script"], seconds["lab"])
    print(f"{title:32} {times} times NumPy: {lab:.1f} against {script:.1f} ns an element", flush=True)


def main():
    x = UNIFORM.array("fp32")
    for formula in (sigmoid, gelu, gelu_by_tanh, mish, mish_by_exp, elu, softplus, gelu_gradient):
        compare(f"{formula.__name__}, generated", formula, x, inputs=UNIFORM)
        compare(f"{formula.__name__}, given", formula, x)
    rows = x.reshape(-1, ROW)
    gamma, beta = (pl.inputs.uniform(-2, 2, ROW, seed=seed).array("fp32") for seed in (1, 2))
    compare("layer_norm", layer_norm, rows, gamma, beta)
    compare("rms_norm", rms_norm, rows, gamma)
    compare("softmax", softmax, rows)
    compare("softmax, half masked", softmax, np.where(np.arange(ROW) < ROW // 2, rows, -np.inf))
    compare("log_softmax", log_softmax, rows)
    compare("log_softmax, one far ahead", log_softmax, np.where(np.arange(ROW) == 0, 60, rows))


if __name__ == "__main__":
    main()
