"""The library's sorts of plain elements, with no indices or with the caller's own."""

import numpy as np
from ascendc_tools import write_files

import precisionlab as pl

KERNEL = """
#include "kernel_operator.h"
using namespace AscendC;
constexpr SortConfig downward = {SortType::RADIX_SORT, true};

__global__ void run(GM_ADDR x, GM_ADDR tags, GM_ADDR y) {
    GlobalTensor<int32_t> keys, labels, out;
    keys.SetGlobalBuffer((int32_t*)x), labels.SetGlobalBuffer((int32_t*)tags);
    out.SetGlobalBuffer((int32_t*)y);
    LocalTensor<int32_t> all(TPosition::VECCALC, 0, 64);
    LocalTensor<uint8_t> scratch(TPosition::VECCALC, 256, 64);
    DataCopy(all[48], keys, 8), DataCopy(all[56], labels, 8);
    Sort(all, all[48], 8);
    Sort<int32_t, false, downward>(all[8], all[48], scratch, 8);
    Sort(all[16], all[24], all[48], all[56], 8);
    Sort<int32_t, int32_t, false, downward>(all[32], all[40], all[48], all[56], scratch, 8);
    DataCopy(out, all, 48);
}
"""


def test_the_four_forms(tmp_path):
    x, tags = np.int32([3, -1, 3, 0, 9, -7, 0, 2]), np.arange(8, dtype=np.int32) * 10
    kernel = pl.ascendc(write_files(tmp_path, {"kernel.cpp": KERNEL}) / "kernel.cpp", outputs={"y": (6, 8)})
    up, down = np.argsort(x, kind="stable"), np.argsort(-x, kind="stable")
    np.testing.assert_array_equal(
        kernel(pl.Chip(), x, tags), [x[up], x[down], x[up], tags[up], x[down], tags[down]]
    )
