"""An operator whose kernel decides how long its output is."""

import numpy as np
import pytest
from ascendc_tools import write_files

import precisionlab as pl

HOST = """
#include "graph/operator_reg.h"
#include "op_kernel/count.h"
#include "register/op_def_registry.h"

REG_OP(Positives).INPUT(x, TensorType({DT_FLOAT})).OUTPUT(y, TensorType({DT_FLOAT}))
    .OP_END_FACTORY_REG(Positives)

namespace ops {
struct Positives : OpDef {
    explicit Positives(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_FLOAT});
        Output("y").DataType({ge::DT_FLOAT}).OutputShapeDependOnCompute();
        SetInferShapeRange([](gert::InferShapeRangeContext* context) {
            const int64_t most = context->GetInputShapeRange(0)->GetMax()->GetShapeSize();
            *context->GetOutputShapeRange(0)->GetMax() = {most};
            return ge::GRAPH_SUCCESS;
        });
        AICore().SetTiling([](gert::TilingContext* context) {
            Count count(context->GetRawTilingData()->GetData());
            count.set_elements(context->GetOutputShape(0)->GetStorageShape()[0]);
            return context->SetBlockDim(1);
        });
    }
};
OP_ADD(Positives);
}
"""
SHARED = """
#include "register/tilingdata_base.h"
BEGIN_TILING_DATA_DEF(Count)
TILING_DATA_FIELD_DEF(uint32_t, elements);
END_TILING_DATA_DEF;
"""
KERNEL = """
#include "kernel_operator.h"
#include "count.h"

__global__ void positives(float* x, float* y, uint64_t* shapes, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA_WITH_STRUCT(Count, count, tiling);
    uint64_t kept = 0;
    for (uint32_t index = 0; index < count.elements; ++index) {
        if (x[index] > 0) y[kept++] = x[index];
    }
    shapes[0] = 0x80000001;
    shapes[1] = x[0] == 99 ? 99 : kept;
}
"""


@pytest.fixture(scope="module")
def positives(tmp_path_factory):
    files = {"op_host/positives.cpp": HOST, "op_kernel/count.h": SHARED, "op_kernel/positives.cpp": KERNEL}
    return pl.ascendc(write_files(tmp_path_factory.mktemp("project"), files))


@pytest.mark.parametrize("x", [[[1, -2, 3], [-4, -5, 6]], [-1, -2], [7]])
def test_the_output_has_the_shape_that_the_kernel_wrote(positives, x):
    x = np.float32(x)
    assert positives(pl.Chip(), x).tolist() == x[x > 0].tolist()


def test_a_shape_past_the_largest_is_a_fault(positives):
    with pytest.raises(pl.KernelFault, match=r"shape \(99,\), and it has room for \(2,\)"):
        positives(pl.Chip(), np.float32([99, 1]))
