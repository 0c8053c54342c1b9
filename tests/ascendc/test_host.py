"""One operator whose kernel copies its tiling data out, so that a test sees what the host code saw."""

import numpy as np
import pytest
from ascendc_tools import line_of, write_files

import precisionlab as pl

HOST = """
#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {
BEGIN_TILING_DATA_DEF(Inner)
TILING_DATA_FIELD_DEF(uint8_t, flag);
TILING_DATA_FIELD_DEF(int64_t, wide);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(InnerOp, Inner)

BEGIN_TILING_DATA_DEF(Seen)
TILING_DATA_FIELD_DEF(uint16_t, cores);
TILING_DATA_FIELD_DEF_STRUCT(Inner, inner);
TILING_DATA_FIELD_DEF_ARR(int32_t, 8, values);
END_TILING_DATA_DEF;
REGISTER_TILING_DATA_CLASS(Echo, Inner)
REGISTER_TILING_DATA_CLASS(Echo_7, Seen)

struct Parsed { uint64_t ub; };

ge::graphStatus Parse(gert::TilingParseContext* context) {
    platform_ascendc::PlatformAscendC(context->GetPlatformInfo())
        .GetCoreMemSize(platform_ascendc::CoreMemType::UB, context->GetCompiledInfo<Parsed>()->ub);
    return ge::GRAPH_SUCCESS;
}

ge::graphStatus Tiling(gert::TilingContext* context) {
    const auto* attributes = context->GetAttrs();
    const std::string mode = attributes->GetStr(0);
    if (mode == "crash") return *static_cast<volatile int*>(nullptr);
    if (mode == "refuse") return ge::GRAPH_FAILED;
    if (mode == "exit") exit(0);
    if (mode == "throw") return std::vector<int>().at(1);
    for (volatile bool hang = mode == "hang"; hang;) {}
    const ge::Format layout = context->GetInputDesc(0)->GetStorageFormat();
    if (mode == "image" && layout == ge::FORMAT_ND) return ge::GRAPH_FAILED;

    Seen seen;
    seen.set_cores(platform_ascendc::PlatformAscendC(context->GetPlatformInfo()).GetCoreNumAiv());
    seen.inner.set_flag(*attributes->GetBool(1));
    seen.inner.set_wide(context->GetCompileInfo<Parsed>()->ub);
    const auto* counts = context->GetOptionalInputTensor(2);
    int32_t values[8] = {
        int32_t(*attributes->GetFloat(2) * 4),
        int32_t(attributes->GetListInt(3)->GetData()[attributes->GetListInt(3)->GetSize() - 1]),
        int32_t(*attributes->GetInt(4)),
        counts ? counts->GetData<int32_t>()[1] : -1,
        int32_t(context->GetComputeNodeInputNum()),
        layout,
        context->GetDeterministic(),
    };
    seen.set_values(values);
    seen.SaveToBuffer(context->GetRawTilingData()->GetData(), context->GetRawTilingData()->GetCapacity());
    context->GetRawTilingData()->SetDataSize(seen.GetDataSize());
    context->SetTilingKey(7);
    return context->SetBlockDim(1);
}
IMPL_OP_OPTILING(Echo).Tiling(Tiling).TilingParse<Parsed>(Parse);
}

namespace ops {
struct Echo : OpDef {
    explicit Echo(const char* name) : OpDef(name) {
        Input("x").DataTypeList({ge::DT_FLOAT}).FormatList({ge::FORMAT_NCHW, ge::FORMAT_NHWC, ge::FORMAT_ND});
        Input("unused").ParamType(OPTIONAL).DataType({ge::DT_FLOAT16});
        Input("counts").ParamType(OPTIONAL).DataType({ge::DT_INT32}).ValueDepend(OPTIONAL);
        Output("seen").DataTypeList({ge::DT_FLOAT, ge::DT_INT32}).InitValue(0);
        Output("x").DataTypeList({ge::DT_FLOAT}).FormatList({ge::FORMAT_NHWC, ge::FORMAT_ND});
        Attr("mode").AttrType(OPTIONAL).String("plain");
        Attr("flag").AttrType(OPTIONAL).Bool(true);
        Attr("scale").AttrType(OPTIONAL).Float(0.75);
        Attr("axes").AttrType(OPTIONAL).ListInt({1, -2});
        Attr("size").AttrType(REQUIRED).Int();
        SetInferShape([](gert::InferShapeContext* context) {
            if (*context->GetAttrs()->GetInt(4) == 13) return ge::GRAPH_FAILED;
            *context->GetOutputShape(0) = {*context->GetAttrs()->GetInt(4)};
            return ge::GRAPH_SUCCESS;
        });
        SetInferDataType([](gert::InferDataTypeContext* context) {
            return context->SetOutputDataType(0, ge::DT_INT32);
        });
        AICore().AddConfig("ascend910b");
    }
};
OP_ADD(Echo);
}
"""

KERNEL = """
#include "kernel_operator.h"
extern "C" __global__ __aicore__ void echo(GM_ADDR x, GM_ADDR unused, GM_ADDR counts, GM_ADDR seen,
                                           GM_ADDR xOut, GM_ADDR workspace, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    AscendC::GlobalTensor<DTYPE_SEEN> out;
    out.SetGlobalBuffer((__gm__ DTYPE_SEEN*)seen);
    out.SetValue(0, data.cores);
    out.SetValue(1, data.inner.flag);
    out.SetValue(2, data.inner.wide);
    for (int index = 0; index < 7; ++index) out.SetValue(3 + index, data.values[index]);
    out.SetValue(10, unused == nullptr && x == xOut && ORIG_DTYPE_UNUSED == DT_FLOAT16);
}
"""

NAMES = (
    "cores",
    "flag",
    "ub",
    "scale",
    "axis",
    "size",
    "count",
    "inputs",
    "layout",
    "deterministic",
    "pointers",
    "rest",
)
X = np.ones((1, 2, 3, 4), np.float32)


@pytest.fixture(scope="module")
def echo(tmp_path_factory):
    files = {"op_host/echo.cpp": HOST, "op_kernel/echo.cpp": KERNEL}
    return pl.ascendc(write_files(tmp_path_factory.mktemp("project"), files))


def seen(kernel, *inputs, chip="ascend910b", **options):
    outputs = kernel(pl.Chip(chip, cores=40), X, *inputs, size=12, **options)
    assert outputs.seen.dtype == np.int32
    assert outputs.x.tobytes() == X.tobytes()
    return dict(zip(NAMES, outputs.seen.tolist(), strict=True))


def test_the_host_code_sees_the_defaults_and_the_chip(echo):
    assert list(seen(echo).values()) == [40, 1, 196352, 3, -2, 12, -1, 1, 2, 0, 1, 0]
    assert seen(echo, chip="ascend950")["ub"] == 253952
    assert "does not list ascend950" in " ".join(echo.bind(size=12).trace(pl.Chip(), (X,)).program.notes)


def test_the_host_code_sees_attributes_and_the_values_of_inputs(echo):
    got = seen(echo, None, np.int32([4, 9]), flag=False, scale=2, axes=5, deterministic=True)
    assert [got[name] for name in ("flag", "scale", "axis", "count", "inputs", "deterministic")] == [
        0,
        8,
        5,
        9,
        2,
        1,
    ]


def test_the_first_layout_that_tiling_takes_is_used(echo):
    assert seen(echo, mode="image")["layout"] == 0
    assert seen(echo, layouts={"x": "nhwc"})["layout"] == 1


def test_a_user_overrides_fields_and_shapes(echo):
    changed = echo.bind(tiling={"inner": {"wide": 5}}, outputs={"seen": (2, 6)}, size=1)
    assert changed(pl.Chip("ascend910b"), X).seen[0, :3].tolist() == [48, 1, 5]


@pytest.mark.parametrize(
    ("mode", "message"),
    [
        ("crash", "bad address"),
        ("exit", "ended the program"),
        ("throw", "exception"),
        ("hang", "did not end in 1 s"),
    ],
)
def test_host_code_that_breaks_gives_no_verdict(echo, mode, message):
    working = echo.bind(size=12, timeout=1)
    with pytest.raises(pl.LabError, match=f"(?s)the tiling of Echo .*{message}"):
        pl.verify(working.bind(mode=mode), working, inputs=(X,), chip="ascend910b")


def test_a_crash_in_host_code_names_its_line(echo):
    line = line_of(echo.body.path / "op_host" / "echo.cpp", '"crash"')
    with pytest.raises(pl.LabError, match=f"echo.cpp:{line}: the tiling of Echo used a bad address"):
        echo(pl.Chip("ascend910b"), X, size=12, mode="crash")


def test_an_output_of_single_bits_comes_packed(tmp_path):
    host = """
        #include "register/op_def_registry.h"
        struct Signs : ops::OpDef {
            explicit Signs(const char* name) : OpDef(name) {
                Input("x").DataType({ge::DT_FLOAT});
                Output("bits").DataType({ge::DT_UINT1});
            }
        };
        OP_ADD(Signs);
    """
    kernel = """
        #include "kernel_operator.h"
        using namespace AscendC;
        __global__ void signs(GM_ADDR x, GM_ADDR bits, GM_ADDR workspace, GM_ADDR tiling) {
            GlobalTensor<float> in;
            GlobalTensor<uint8_t> out;
            in.SetGlobalBuffer((float*)x), out.SetGlobalBuffer(bits);
            LocalTensor<float> values(TPosition::VECCALC, 0, 64);
            LocalTensor<uint8_t> flags(TPosition::VECCALC, 256, 32);
            DataCopy(values, in, 64);
            Compares(flags, values, 0.0f, CMPMODE::GT, 64);
            DataCopyPad(out, flags, {1, 8, 0, 0, 0});
        }
    """
    folder = write_files(tmp_path, {"op_host/signs.cpp": host, "op_kernel/signs.cpp": kernel})
    x = np.float32(np.arange(64) % 3 - 1).reshape(4, 16)
    got = pl.ascendc(folder, tiling={"blocks": 1, "data": b"0"})(pl.Chip(), x)
    np.testing.assert_array_equal(got, np.packbits(x > 0, bitorder="little"), strict=True)


@pytest.mark.parametrize(
    ("statement", "kind", "message"),
    [
        ("AscendC::Teleport();", pl.Unsupported, "kernel.cpp:3: the lab does not have AscendC::Teleport"),
        ("teleport();", pl.LabError, "If teleport belongs to the toolkit, the lab does not have it"),
    ],
)
def test_a_name_that_the_lab_lacks_is_named(tmp_path, statement, kind, message):
    text = f'#include "kernel_operator.h"\n__global__ void run(GM_ADDR x, GM_ADDR y) {{\n{statement}\n}}\n'
    with pytest.raises(kind, match=message):
        pl.ascendc(write_files(tmp_path, {"kernel.cpp": text}) / "kernel.cpp")(pl.Chip(), X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "needs its attribute size"),
        ({"size": 1.5}, "size must be a whole number"),
        ({"size": 12, "axes": ["a"]}, "axes must be a list, each item a whole number"),
        ({"size": 12, "mode": "refuse"}, r"output seen as \(12,\).*outputs= sets"),
        ({"size": 13}, "(?s)inference of Echo refuses.*in outputs=, it is not asked"),
        ({"size": -1}, "does not give the shape of seen"),
        ({"size": 12, "outputs": {"sen": (4,)}}, "did you mean 'seen'"),
        ({"size": 12, "tiling": 3}, "tiling must be a table"),
        ({"size": 12, "tiling": {"blocks": -1}}, "blocks in tiling must be a whole number"),
        ({"size": 12, "timeout": 0}, "timeout must be a positive"),
        ({"size": 12, "defines": {"A B": 1}}, "not a macro's name"),
        ({"size": 12, "libraries": ["nowhere"]}, "nowhere, but there is nothing there"),
        ({"size": 12, "entry": "ecko"}, "did you mean 'echo'"),
        ({"size": 12, "rev": "HEAD"}, "needs a git repository"),
    ],
)
def test_bad_options_are_explained(echo, options, message):
    with pytest.raises(pl.LabError, match=message):
        echo(pl.Chip("ascend910b"), X, **options)
