"""Small tools for the operators' tests."""

import hashlib
import zlib

import ml_dtypes
import numpy as np

DTYPES = {"fp32": np.float32, "fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def typed(values, dtype="fp32"):
    return np.asarray(values, np.float64).astype(np.float32).astype(DTYPES[dtype])


def from_hex(words, dtype="fp32"):
    width = np.dtype(DTYPES[dtype]).itemsize
    return np.array([int(word, 16) for word in words.split()], f"u{width}").view(DTYPES[dtype])


def to_hex(*arrays):
    return " ".join(
        f"{code:0{2 * a.itemsize}x}" for a in map(np.ravel, arrays) for code in a.view(f"u{a.itemsize}")
    )


def crc(*arrays):
    return f"{zlib.crc32(b''.join(array.tobytes() for array in arrays)):08x}"


def sha(array):
    return hashlib.sha256(array.tobytes()).hexdigest()[:16]


def ramp(shape, factor, modulus):
    return np.arange(np.prod(shape)).reshape(shape) * factor % modulus


def noise(shape, dtype="fp32", seed=0):
    """Values of mixed size, whose sum shows its order."""
    rng = np.random.default_rng(seed)
    return typed(rng.standard_normal(shape) * 2.0 ** rng.integers(-6, 1, shape), dtype)


def assert_same_bits(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    differ = got.view(f"u{got.itemsize}") != want.view(f"u{got.itemsize}")
    assert not (differ & ~((got != got) & (want != want))).any()
