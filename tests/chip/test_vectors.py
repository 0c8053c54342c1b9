"""Every golden vector, bit for bit."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest

import precisionlab as pl
from precisionlab.formats.bits import from_bits, hex_of
from precisionlab.formats.format import get_format

DATA = Path(__file__).parents[1] / "data"
LIBRARY_FUNCTIONS = ("erf", "fast_gelu")


def grouped(name, *keys):
    groups = defaultdict(list)
    with open(DATA / name, encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            groups[tuple(row[key] for key in keys)].append(row)
    return groups


def array(words, dtype):
    return from_bits([int(word, 16) for word in words], get_format(dtype))


MODES = grouped("precision-modes.csv", "op", "dtype", "algo", "intrinsic")
EXAMPLES = grouped("vendor-doc-examples.csv", "op", "chip")


@pytest.mark.parametrize("key", MODES, ids="-".join)
def test_precision_modes(key):
    op, dtype, algo, intrinsic = key
    rows = MODES[key]
    operands = [array([row[column] for row in rows], dtype) for column in "ab" if rows[0][column]]
    got = getattr(pl.Chip(intrinsic=intrinsic), op)(*operands, algo=algo)
    wrong = [
        (row, bits)
        for row, bits, is_nan in zip(rows, hex_of(got), np.isnan(got), strict=True)
        if not (is_nan if row["expected"] == "nan" else bits == row["expected"])
    ]
    assert not wrong


def run_example(row):
    op, mode, words = row["op"], row["mode"], row["inputs"].split()
    chip = pl.Chip(row["chip"], intrinsic="nearest", saturate=mode.endswith("sat"))
    if "reduce" in op:
        return getattr(chip, op)(array(words, row["dtype"]))
    dtypes = [row["dtype"], row["dtype"], row["out_dtype"]]
    operands = [array([word], dtype) for word, dtype in zip(words, dtypes, strict=False)]
    if op == "cast":
        wraps = {"saturate": False} if mode.endswith("+wrap") else {}
        return chip.cast(*operands, row["out_dtype"], mode.partition("+")[0], **wraps)
    if op == "compare":
        return chip.compare(*operands, mode).astype(np.int32)
    return getattr(chip, op)(*operands)


@pytest.mark.parametrize("key", [key for key in EXAMPLES if key[0] not in LIBRARY_FUNCTIONS], ids="-".join)
def test_published_examples(key):
    results = [(row, hex_of(run_example(row))) for row in EXAMPLES[key]]
    assert not [(row, got) for row, got in results if got != row["expected"].split()]
