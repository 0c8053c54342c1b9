"""Reductions against plain twins that follow the documented orders one add at a time."""

import functools
import math

import numpy as np
import pytest
from chip_twin import assert_same_values

import precisionlab as pl
from precisionlab.formats.format import BF16


class Orders:
    def __init__(self, dtype, saturate):
        self.dtype, self.lanes = np.dtype(dtype), 256 // np.dtype(dtype).itemsize
        self.saturate = saturate and dtype == np.float16

    def add(self, a, b):
        with np.errstate(all="ignore"):
            total = self.dtype.type(a) + self.dtype.type(b)
        return np.nan_to_num(total) if self.saturate and not np.isfinite(total) else total

    def tree(self, lanes, width):
        if width == 1:
            return lanes[0] if len(lanes) else 0.0
        half = width // 2
        return self.add(self.tree(lanes[:half], half), self.tree(lanes[half:], half))

    def trees(self, x, width=None):
        width = width or self.lanes
        return [self.tree(x[start : start + width], width) for start in range(0, len(x), width)]

    def by_mask(self, x):
        sums = self.trees(x)
        return sums[0] if len(sums) == 1 else self.by_mask(sums)

    def registers(self, a, b):
        return [self.add(a[i], b[i]) if i < len(b) else a[i] for i in range(len(a))]

    def ascend950(self, x):
        r = [x[start : start + self.lanes] for start in range(0, len(x), self.lanes)]
        if len(r) == 2:
            x = self.registers(*r)
        elif len(r) == 3:
            x = self.registers(self.registers(r[0], r[1]), r[2])
        elif len(r) == 4:
            x = self.registers(self.registers(r[0], r[1]), self.registers(r[2], r[3]))
        return self.by_mask(x)

    def ascend910b(self, x):
        return self.sequential(self.trees(x))

    def sequential(self, x):
        return functools.reduce(self.add, x)

    def pairwise(self, x):
        if len(x) == 1:
            return x[0]
        half = 1 << (len(x) - 1).bit_length() - 1
        return self.add(self.pairwise(x[:half]), self.pairwise(x[half:]))


def rows(dtype, length):
    """Ordinary values; values whose partial sums overflow fp16; one NaN; and negative zeros."""
    x = np.random.default_rng(length).standard_normal((4, length)) * [[1], [1.2e4], [1], [1]]
    x[2, length // 2], x[3] = math.nan, -0.0
    return x.astype(dtype)


@pytest.mark.parametrize("name", ["ascend950", "ascend910b"])
@pytest.mark.parametrize(
    ("dtype", "saturate"), [(np.float32, False), (np.float16, False), (np.float16, True)]
)
@pytest.mark.parametrize("registers", [0.05, 0.7, 1, 1.3, 2, 2.5, 3, 3.1, 4, 4.02, 7])
def test_sums_equal_their_twins(name, dtype, saturate, registers):
    chip, plain = pl.Chip(name, saturate=saturate), Orders(dtype, saturate)
    x = rows(dtype, int(registers * plain.lanes))
    for got, twin in [
        (chip.reduce_sum(x), getattr(plain, name)),
        (chip.reduce_sum(x, form="mask"), plain.by_mask),
        (chip.reduce_sum(x, order="sequential"), plain.sequential),
        (chip.reduce_sum(x, order="pairwise"), plain.pairwise),
        (chip.whole_reduce_sum(x), plain.trees),
        (chip.block_reduce_sum(x), lambda row: plain.trees(row, plain.lanes // 8)),
        (chip.pair_sum(x), lambda row: plain.trees(row, 2)),
    ]:
        assert_same_values(got, [twin(row) for row in x])


def test_a_long_sum_repeats_trees_and_does_not_fold_registers():
    x = rows(np.float32, 64 * 64 * 2 + 5)[0]
    assert_same_values(pl.Chip().reduce_sum(x), Orders(np.float32, False).by_mask(x))


def test_ieee_sums_any_format_in_the_order_of_the_950():
    x, plain = rows(BF16.dtype, 300), Orders(BF16.dtype, False)
    assert_same_values(pl.Chip("ieee").reduce_sum(x), [plain.ascend950(row) for row in x])


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_block_extremes(dtype):
    x, width = rows(dtype, 37), 32 // np.dtype(dtype).itemsize
    starts = np.arange(0, 37, width)
    assert_same_values(pl.Chip().block_reduce_max(x), np.maximum.reduceat(x, starts, axis=1))
    assert_same_values(pl.Chip().block_reduce_min(x), np.minimum.reduceat(x, starts, axis=1))
    zeros = np.array([0.0, -0.0, 0.0], dtype)
    assert_same_values(pl.Chip().block_reduce_min(zeros), [-0.0])


def test_many_rows_are_summed_like_each_alone():
    x = np.random.default_rng(0).standard_normal((3, 500, 70)).astype(np.float16)
    chip = pl.Chip()
    assert np.array_equal(chip.reduce_sum(x), [chip.reduce_sum(part) for part in x])


def test_empty_sums():
    chip = pl.Chip()
    assert_same_values(chip.reduce_sum(np.zeros((2, 0), np.float32)), [0, 0])
    assert chip.reduce_sum(np.zeros((0, 5), np.float32)).shape == (0,)
    assert chip.block_reduce_max(np.zeros((2, 0), np.float32)).shape == (2, 0)
