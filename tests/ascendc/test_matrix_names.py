"""A kernel that names the matrix unit runs until it reaches it, and never runs without its matrix half."""

import numpy as np
import pytest
from ascendc_tools import line_of, write_files

import precisionlab as pl

KERNEL = """
#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace AscendC;
using namespace matmul;
using Type = MatmulType<TPosition::GM, CubeFormat::ND, float>;

__global__ void run(GM_ADDR x, GM_ADDR y, int32_t variant) {
    TPipe pipe;
    GlobalTensor<float> in, out;
    in.SetGlobalBuffer((float*)x), out.SetGlobalBuffer((float*)y);
    LocalTensor<float> local(TPosition::VECCALC, 0, 8);
    matmul::Matmul<Type, Type, Type, Type, CFG_MDL> product;
    TCubeTiling tiling;
    MmadParams sizes;
    sizes.m = sizes.n = sizes.k = 16;
    if (variant == 1) REGIST_MATMUL_OBJ(&pipe, GetSysWorkSpacePtr(), product, &tiling);
    while (variant == 2 && product.template Iterate<true>()) product.GetTensorC(local);
    if (variant == 3) Mmad(local, local, local, sizes);
    if (variant == 4) CrossCoreWaitFlag(3);
    DataCopy(local, in, 8), DataCopy(out, local, 8);
}
"""
X = np.arange(8, dtype=np.float32)


def test_only_the_variant_that_reaches_the_matrix_unit_is_refused(tmp_path):
    file = write_files(tmp_path, {"kernel.cpp": KERNEL}) / "kernel.cpp"
    kernel = pl.ascendc(file)
    assert kernel(pl.Chip(), X, variant=0).tolist() == X.tolist()
    for variant in (1, 2, 3, 4):
        line = line_of(file, f"variant == {variant}")
        with pytest.raises(pl.Unsupported, match=f"kernel.cpp:{line}: .*matrix"):
            kernel(pl.Chip(), X, variant=variant)


def test_code_for_the_matrix_cores_is_not_passed_over(tmp_path):
    text = KERNEL.replace("if (variant == 3)", "if ASCEND_IS_AIC")
    with pytest.raises(pl.Unsupported, match=r"kernel.cpp:\d+: .*matrix unit"):
        pl.ascendc(write_files(tmp_path, {"kernel.cpp": text}) / "kernel.cpp")(pl.Chip(), X, variant=0)
