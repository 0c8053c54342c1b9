"""Operators that take or give lists of tensors."""

import numpy as np
import pytest
from ascendc_tools import uniform, write_files

import precisionlab as pl

HOST = """
#include "register/op_def_registry.h"

namespace ops {
struct Scale : OpDef {
    explicit Scale(const char* name) : OpDef(name) {
        Input("x").ParamType(DYNAMIC).DataType({ge::DT_FLOAT});
        Input("factors").DataType({ge::DT_INT32});
#ifndef IN_PLACE
        Output("y").ParamType(DYNAMIC).DataType({ge::DT_FLOAT});
#endif
        SetInferShape([](gert::InferShapeContext* context) {
            for (size_t index = 0; index < context->GetIrOutputInstanceInfo(0)->GetInstanceNum(); ++index) {
#ifndef NO_SHAPES
                *context->GetOutputShape(index) = *context->GetDynamicInputShape(0, index);
#endif
            }
            return ge::GRAPH_SUCCESS;
        });
        AICore().SetTiling([](gert::TilingContext* context) {
            const size_t length = context->GetIrInputInstanceInfo(0)->GetInstanceNum();
            const int32_t* factors = context->GetRequiredInputTensor(1)->GetData<int32_t>();
            context->GetRawTilingData()->Append(factors, length);
            return context->SetBlockDim(length);
        });
    }
};
OP_ADD(Scale);
}
"""
KERNEL = """
#include "kernel_operator.h"
#include "kernel_operator_list_tensor_intf.h"
using namespace AscendC;

#ifdef IN_PLACE
#define OUTPUT
#define y x
#else
#define OUTPUT GM_ADDR y,
#endif

extern "C" __global__ __aicore__ void scale(GM_ADDR x, GM_ADDR, OUTPUT GM_ADDR workspace, GM_ADDR tiling) {
    const int index = GetBlockIdx();
    uint64_t sizes[8];
    TensorDesc<DTYPE_X> given;
    given.SetShapeAddr(sizes);
    ListTensorDesc(x).GetDesc(given, index);
    const GlobalTensor<float> from = given.GetDataObj();
    // The addresses can also be read without the API.
    const uint64_t* words = reinterpret_cast<uint64_t*>(y);
    GlobalTensor<float> to;
    to.SetGlobalBuffer(reinterpret_cast<float*>(words[words[0] / 8 + index]));

    const LocalTensor<float> tile(TPosition::VECCALC, 0, 64);
    const DataCopyExtParams whole(1, from.GetSize() * sizeof(float), 0, 0, 0);
    DataCopyPad(tile, from, whole, {});
    Muls(tile, tile, float(reinterpret_cast<int32_t*>(tiling)[index]), from.GetSize());
    DataCopyPad(to, tile, whole);
}
"""
XS = [uniform(seed, -1, 1, shape) for seed, shape in enumerate([(3, 5), (), (2, 2, 7)])]
FACTORS = np.int32([3, -2, 5])
WANT = [(x * np.float32(factor)).tolist() for x, factor in zip(XS, FACTORS, strict=True)]


@pytest.fixture(scope="module")
def scale(tmp_path_factory):
    files = {"op_host/scale.cpp": HOST, "op_kernel/scale.cpp": KERNEL}
    return pl.ascendc(write_files(tmp_path_factory.mktemp("project"), files))


@pytest.mark.parametrize("inputs", [(XS, FACTORS), (*XS, FACTORS)], ids=["nested", "flat"])
def test_each_member_has_its_own_shape_and_output(scale, inputs):
    outputs = scale(pl.Chip(), *inputs)
    assert outputs._fields == ("y_0", "y_1", "y_2")
    assert [y.tolist() for y in outputs] == WANT


@pytest.mark.parametrize("inputs", [(XS, FACTORS), (*XS, FACTORS)], ids=["nested", "flat"])
def test_the_tools_take_lists(scale, inputs):
    results = pl.sweep(scale, inputs=inputs)
    assert all(0 < results[name].max_ulp <= 0.5 for name in ("y_0", "y_2"))


def test_an_operator_with_no_output_gives_its_first_input(scale):
    outputs = scale(pl.Chip(), XS, FACTORS, defines=["IN_PLACE"])
    assert outputs._fields == ("x_0", "x_1", "x_2")
    assert [x.tolist() for x in outputs] == WANT


def test_outputs_names_the_further_inputs_that_such_an_operator_changes(scale):
    outputs = scale(pl.Chip(), XS, FACTORS, defines=["IN_PLACE"], outputs=[*XS, FACTORS])
    assert [x.tolist() for x in outputs] == [*WANT, FACTORS.tolist()]


def test_inference_that_sets_no_shape_counts_as_none(scale):
    assert scale(pl.Chip(), XS[:1], FACTORS[:1], defines=["NO_SHAPES"]).tolist() == WANT[0]


@pytest.mark.parametrize(
    ("inputs", "lengths", "message"),
    [
        (([], FACTORS), {}, "x has 0 tensors"),
        ((*XS, FACTORS), {"x": 2}, "was given 4 input"),
        ((*XS, FACTORS), {"z": 2}, "tensor list 'z'"),
        ((*XS, FACTORS), {"x": "3"}, "whole numbers"),
    ],
)
def test_wrong_lengths_are_explained(scale, inputs, lengths, message):
    with pytest.raises(pl.LabError, match=message):
        scale(pl.Chip(), *inputs, list_lengths=lengths)


def test_a_tool_does_not_guess_lengths_that_differ_from_the_option(scale):
    with pytest.raises(pl.LabError, match=r"need the option list_lengths=\{'x': 3\}"):
        pl.sweep(scale.bind(list_lengths={"x": 2}), inputs=(XS, FACTORS))
