"""A trial of `verify` on changes of known kind: `python experiments/trials/verdicts.py [SEED END]`."""

import sys
from collections import Counter

import ml_dtypes
import numpy as np

import precisionlab as pl

PRECISE = "PRECISION_0ULP_FTZ_FALSE"


def tiled_sum(x, tile, reverse):
    starts = range(0, x.shape[-1], tile)
    parts = [x[:, start : start + tile].sum(axis=-1, keepdims=True) for start in starts]
    return sum(parts[::-1] if reverse else parts)


def gelu(x, gate, *, way):
    cube = x * x * (x * 0.044715) if way else x * (x * 0.044715 * x)
    sigmoid = 1 / (1 + np.exp((x + cube) * -1.5957691))
    return x * sigmoid * gate if way == 2 else x * gate * sigmoid


def product(*factors, way):
    return factors[way] * factors[way - 1] * factors[way - 2]


def rms_norm(x, gamma, *, way):
    rms = np.sqrt(tiled_sum(x * x, (256, 256, 128)[way], way == 1) / x.shape[-1] + 1e-6)
    return x / rms * gamma


def layer_norm(x, gamma, *, way):
    tile, reverse = (256, 256, 128)[way], way == 1
    centred = x - tiled_sum(x, tile, reverse) / x.shape[-1]
    return centred / np.sqrt(tiled_sum(centred * centred, tile, reverse) / x.shape[-1] + 1e-5) * gamma


def batch_norm(x, *, way):
    return layer_norm(x.T, 1, way=way).T


def instance_norm(x, *, way):
    return layer_norm(x.reshape(len(x), -1), 1, way=way).reshape(x.shape)


def total(a, b, c, *, way):
    return (a + b + c, a + (b + c), a + c + b)[way]


def row_sums(x, *, way):
    if way == 1:
        return x[:, ::2].sum(axis=-1) + x[:, 1::2].sum(axis=-1)
    return tiled_sum(x, (1024, 1024, 128)[way], False)[:, 0]


def loss(x, target, *, way):
    return row_sums((x - target) * (x - target), way=way) / x.shape[-1]


def softmax(x, *, way):
    weights = np.exp(x - x.max(axis=-1, keepdims=True))
    return weights / tiled_sum(weights, (256, 256, 128)[way], way == 1)


def matmul(a, b, *, way):
    step = (128, 128, 64)[way]
    parts = [a[:, k : k + step] @ b[k : k + step] for k in range(0, len(b), step)]
    return sum(parts[::-1] if way == 1 else parts)


def attention(q, k, v, *, way):
    tile, out, total, top = (128, 128, 64)[way], 0, 0, None
    for j in range(0, len(k), tile)[:: -1 if way == 1 else 1]:
        scores = q @ k[j : j + tile].T / 8
        earlier, top = top, scores.max(axis=-1, keepdims=True)
        top = top if earlier is None else np.maximum(top, earlier)
        weights, shrink = np.exp(scores - top), 0 if earlier is None else np.exp(earlier - top)
        out = out * shrink + weights.astype(q.dtype) @ v[j : j + tile]
        total = total * shrink + weights.sum(axis=-1, keepdims=True)
    return out / total


# Each function, its inputs' shapes, and whether it widens them to fp32.
FAMILIES = [
    (gelu, [(20_000,)] * 2, True),
    (product, [(20_000,)] * 3, False),
    (total, [(20_000,)] * 3, False),
    (rms_norm, [(48, 1024), (1024,)], True),
    (layer_norm, [(48, 1024), (1024,)], True),
    (matmul, [(48, 512), (512, 64)], False),
    (attention, [(16, 64), (256, 64), (256, 64)], False),
]
FEW_SUMS = [
    *((row_sums, [(rows, 1024)], False) for rows in (1, 4, 16)),
    (loss, [(1, 1024)] * 2, False),
    (rms_norm, [(2, 1024), (1024,)], False),
    (softmax, [(1, 1024)], True),
    (batch_norm, [(768, 8)], True),
    (instance_norm, [(6, 24, 32)], True),
]


def _rare(y):
    """One output in 211, under half a percent; or one of a few."""
    return (np.arange(y.size) % 211 == 17 % y.size).reshape(y.shape)


def _narrower(unit):
    return "bf16" if unit < 2**-8 else "fp8_e5m2"


# Each takes the result before its last cast, the outputs that it may touch, and the output's unit roundoff.
FAULTS = {
    "through a narrower format": lambda y, _rare, unit: y.astype(_narrower(unit)).astype(y.dtype),
    "scaled by 8 roundoffs": lambda y, _rare, unit: y * (1 + 8 * unit),
    "rarely zero": lambda y, rare, _unit: np.where(rare, 0, y),
    "rarely of the wrong sign": lambda y, rare, _unit: np.where(rare, -y, y),
    "rarely 2% off": lambda y, rare, _unit: np.where(rare, y * 1.02, y),
    "rarely scaled by 64 roundoffs": lambda y, rare, unit: np.where(rare, y * (1 + 64 * unit), y),
}


@pl.kernel
def variant(m, *inputs, function, widens, way=0, fault=None, precise=False):
    dtype = inputs[0].dtype
    with m.modes(div=PRECISE if precise and (widens or dtype == np.float32) else None):
        y = function(*(x.astype(np.float32) if widens else x for x in inputs), way=way)
    if fault is not None:
        # By the data where the kernel is elementwise, so that it stays so.
        rare = abs(inputs[0].astype(np.float32) - 1) < 0.01 if inputs[0].ndim == 1 else _rare(y)
        y = FAULTS[fault](y.astype(np.float32), rare, float(ml_dtypes.finfo(dtype).eps) / 2)
    return y.astype(dtype)


def trial(seeds, families):
    """The kind of each change, its description, and the verdict on the default chip."""
    for seed in seeds:
        for function, shapes, widens in families:
            for dtype in ("fp32", "fp16", "bf16")[: 2 + widens]:
                sets = (pl.inputs.normal(1, seed=10 * seed + place) for place in range(len(shapes)))
                inputs = tuple(own.array(dtype, shape) for own, shape in zip(sets, shapes, strict=True))
                before = variant.bind(function=function, widens=widens)
                changes = [("harmless", {"way": way}) for way in (1, 2)]
                # A fault comes along with a harmless change, or with a real improvement that could hide it.
                for place, fault in enumerate(FAULTS):
                    cover = {"precise": True} if (seed // 3 + place) % 2 else {"way": 2}
                    changes += [("planted", {"fault": fault, **cover})] * ((seed + place) % 3 == 0)
                for kind, options in changes:
                    found = pl.verify(before, before.bind(**options), inputs=inputs, progress=False)
                    case = f"{function.__name__} on {shapes[0]}, {dtype}, seed {seed}, {options}"
                    yield kind, f"{case}: {found.reason}", found.verdict


if __name__ == "__main__":
    seeds, counts = range(*map(int, sys.argv[1:] or (8000, 8012))), Counter()
    for size, families in (("many outputs", FAMILIES), ("few sums", FEW_SUMS)):
        for kind, description, verdict in trial(seeds, families):
            counts[size, kind, verdict] += 1
            if (kind == "planted") != (verdict == "regressed"):
                print(f"{kind} and {verdict}: {description}", flush=True)
    for (size, kind, verdict), count in sorted(counts.items()):
        print(f"{size:13} {kind:9} {verdict:14} {count}")
