"""Finding an operator's files: shared code, other operators, revisions, and kernels with no host code."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from ascendc_tools import commit, copy_example, edit, git, uniform, write_files

import precisionlab as pl
from precisionlab.frontends.ascendc.launch import ASCEND_910B, ASCEND_950
from precisionlab.frontends.ascendc.layout import is_for

CHIP = pl.Chip()
A, B = uniform(0, 1, 2, 100), uniform(1, 1, 2, 100)

SCALE = """
#include "kernel_operator.h"
#include "ascendc/host_api/tiling/template_argument.h"
struct Shape { uint32_t count; TypeFromId<DT_FLOAT>::type factor; };
template <class T>
__aicore__ inline void Scale(GM_ADDR x, GM_ADDR y, uint32_t count, T factor) {
    AscendC::GlobalTensor<T> in, out;
    in.SetGlobalBuffer((__gm__ T*)x + count * AscendC::GetBlockIdx());
    out.SetGlobalBuffer((__gm__ T*)y + count * AscendC::GetBlockIdx());
    AscendC::TPipe pipe;
    AscendC::TBuf<> buffer;
    pipe.InitBuffer(buffer, 1024);
    auto values = buffer.Get<T>();
    AscendC::DataCopy(values, in, count);
    AscendC::Muls(values, values, factor, count);
    AscendC::DataCopy(out, values, count);
}
__global__ __aicore__ void by_value(GM_ADDR y, GM_ADDR x, Shape shape) {
    Scale(x, y, shape.count, shape.factor);
}
__global__ __aicore__ void by_fields(GM_ADDR x, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling) {
#ifdef FIELDS
    GET_TILING_DATA(data, tiling);
    Scale<DTYPE_X>(x, y, data.count, TILING_KEY_IS(5) ? data.factor : 0);
#endif
}
"""


def test_shared_code_is_found_by_search_and_follows_the_revision(tmp_path):
    repository = tmp_path / "ops"
    ratio = copy_example("ratio", repository / "math")
    library = write_files(
        tmp_path / "library",
        {
            "include/tools/util/tiles.h": "namespace util { long Fewer(long tiles); }\n",
            "src/broken.cpp": "this is never needed",
            "src/counting.cpp": '#include "util/tiles.h"\nlong util::Fewer(long n) { return n / 2; }\n',
        },
    )
    files = {
        "common/inc/op_kernel/order.h": "#define OPERANDS dividend, divisor\n",
        "other/base/op_kernel/arch35/base.h": '#include "../../inc/order.h"\n',
        "math/ratio/op_host/arch22/ratio_tiling.cpp": "IMPL_OP_OPTILING(for another chip",
    }
    write_files(repository, files)
    edit(
        ratio / "op_kernel/ratio.cpp", "using namespace", '#include "../base/arch35/base.h"\nusing namespace'
    )
    edit(ratio / "op_kernel/ratio.cpp", "(quotient, dividend, divisor,", "(quotient, OPERANDS,")
    edit(ratio / "op_host/ratio_tiling.cpp", "<algorithm>", '"util/tiles.h"')
    edit(ratio / "op_host/ratio_tiling.cpp", "(tiles, 1,", "(util::Fewer(tiles), 1,")
    commit(repository)
    edit(repository / "common/inc/op_kernel/order.h", "dividend, divisor", "divisor, dividend")
    status = git(repository, "status", "--short")

    with pytest.raises(pl.LabError, match=r"util/tiles.h is shared code.*libraries="):
        pl.ascendc(ratio)(CHIP, A, B)
    with pytest.raises(pl.LabError, match=r"no source defines util::Fewer\(long\)"):
        pl.ascendc(ratio, libraries=[library / "include"])(CHIP, A, B)
    kernel = pl.ascendc(ratio, libraries=[library])
    assert kernel(CHIP, A, B).tobytes() == (B / A).tobytes()
    assert kernel(CHIP, A, B, rev="HEAD").tobytes() == (A / B).tobytes()
    assert git(repository, "status", "--short") == status

    # The same Kernel reads its files afresh.
    git(repository, "checkout", ".")
    assert kernel(CHIP, A, B).tobytes() == (A / B).tobytes()
    shutil.rmtree(ratio)
    assert pl.ascendc(ratio, rev="HEAD", libraries=library)(CHIP, A, B).tobytes() == (A / B).tobytes()
    with pytest.raises(pl.LabError, match="has no revision 'HEAD~5'"):
        pl.ascendc(ratio, rev="HEAD~5")
    with pytest.raises(pl.LabError, match="no Ascend C source at"):
        pl.ascendc(ratio)


def test_without_shape_inference_an_output_is_like_an_input(tmp_path):
    ratio = copy_example("ratio", tmp_path)
    (ratio / "op_host/ratio_infershape.cpp").unlink()
    edit(ratio / "op_host/ratio_tiling.cpp", "shape != context->GetInputShape(1)->GetStorageShape()", "false")
    assert pl.ascendc(ratio)(CHIP, A[:20].reshape(4, 5), B).tolist() == (A / B)[:20].reshape(4, 5).tolist()


def test_a_bare_kernel_takes_its_tiling_from_the_user(tmp_path):
    # As saved on Windows, with a comment that is not UTF-8.
    (tmp_path / "my scale.cpp").write_bytes(("// 缩放" + SCALE).replace("\n", "\r\n").encode("gbk"))
    with pytest.raises(pl.LabError, match=r"several entries \(by_value, by_fields\)"):
        pl.ascendc(tmp_path / "my scale.cpp")
    for entry in ("by_value", "by_fields"):
        with pytest.raises(pl.LabError, match=f"{entry} reads tiling data"):
            pl.ascendc(tmp_path, entry=entry, defines=["FIELDS"])(CHIP, A)
    x, tiling = A[:96], {"blocks": 3, "count": 32, "factor": 2.5}
    want = (x * np.float32(2.5)).tolist()
    by_fields = pl.ascendc(tmp_path, entry="by_fields", defines=["FIELDS"], tiling={**tiling, "key": 5})
    assert by_fields(CHIP, x).tolist() == want
    data = np.uint32(32).tobytes() + np.float32(2.5).tobytes()
    by_value = pl.ascendc(
        tmp_path, entry="by_value", outputs={"y": ((3, 32), "fp32")}, tiling={"blocks": 3, "data": data}
    )
    assert by_value(CHIP, x).tolist() == [want[:32], want[32:64], want[64:]]


def test_a_folder_with_no_kernel_is_refused(tmp_path):
    with pytest.raises(pl.LabError, match="is not an Ascend C operator"):
        pl.ascendc(tmp_path)


def test_tiling_for_the_matrix_unit_is_refused(tmp_path):
    ratio = copy_example("ratio", tmp_path)
    line = edit(
        ratio / "op_host/ratio_tiling.cpp",
        "RatioTilingData tiling;",
        "matmul_tiling::MatmulApiTiling tiling;",
    )
    with pytest.raises(pl.Unsupported, match=f"ratio_tiling.cpp:{line}: .*matrix unit"):
        pl.ascendc(ratio)(CHIP, A, B)


def test_a_revision_holds_its_submodules_and_a_chip_gets_its_own_headers(tmp_path):
    kernel = """#include "kernel_operator.h"
#include "chip.h"
#include "number.cuh"
__global__ __aicore__ void op(GM_ADDR x, GM_ADDR y, double wide) {
    *(int32_t*)y = CHIP + NUMBER + T + (wide == 0.1);
}
"""
    files = {
        "op/op_kernel/op.cpp": kernel,
        "shared/number.cuh": "#define NUMBER 10\n",
        ".gitattributes": "*.h export-ignore",
    }
    chips = {f"op/op_kernel/arch{number}/chip.h": f"#define CHIP {number}00\n" for number in (22, 35)}
    write_files(tmp_path, files | chips)
    commit(tmp_path / "shared")
    commit(tmp_path)
    edit(tmp_path / "shared/number.cuh", "10", "20")
    commit(tmp_path / "shared")
    op = pl.ascendc(tmp_path / "op", rev="HEAD", libraries=[tmp_path / "shared"], defines={"T": 2}, wide=0.1)
    assert op(CHIP, np.int32([0])).tolist() == [3513]


WIDEN = {
    "op_host/widen.cpp": """
#include "register/op_def_registry.h"
#include "op_host/repeats.h"
struct Widen : ops::OpDef {
    explicit Widen(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_UINT16});
        Output("y").DataType({ge::DT_UINT32});
        AICore().SetTiling([](gert::TilingContext* context) { return context->SetBlockDim(kRepeats); });
    }
};
OP_ADD(Widen);
""",
    "op_kernel/widen.cpp": """
#include "kernel_utils.h"
__global__ void widen(DTYPE_X* x, DTYPE_Y* y) { y[AscendC::GetBlockIdx()] = *x * 65537u; }
""",
    "common/op_host/repeats.h": "constexpr int kRepeats = 2;",
}


@pytest.fixture(scope="module")
def widen(tmp_path_factory):
    """Its repository and its library both have the header that says how many elements it writes."""
    root = tmp_path_factory.mktemp("widen")
    files = {name if name.startswith("common") else f"widen/{name}": text for name, text in WIDEN.items()}
    write_files(root / "repository", files)
    write_files(
        root / "library", {"op_host/repeats.h": "constexpr int kRepeats = 3;", "src/kernel_utils.h": "#error"}
    )
    return pl.ascendc(root / "repository" / "widen", libraries=[root / "library"])


def test_wide_unsigned_types_keep_their_bits_and_a_librarys_header_comes_first(widen):
    assert widen(CHIP, np.uint16([0xF001]), outputs={"y": (3,)}).view(np.uint32).tolist() == [0xF001F001] * 3


def test_a_write_past_a_guessed_shape_says_that_it_was_guessed(widen):
    with pytest.raises(pl.KernelFault, match=r"out of bounds.*does not give the shape of y, outputs="):
        widen(CHIP, np.uint16([1]))


def test_a_tiling_class_that_only_an_idle_source_registers(tmp_path):
    files = {
        "op_host/fill.cpp": """
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"
#include "data.h"
struct Fill : ops::OpDef {
    explicit Fill(const char* name) : OpDef(name) {
        Input("x").DataType({ge::DT_INT32});
        Output("y").DataTypeList({ge::DT_INT32, ge::DT_INT16});
        Attr("dst_type").AttrType(ops::OPTIONAL).Int(ge::DT_INT16);
        AICore().SetTiling([](gert::TilingContext* context) {
            uint32_t most, least;
            const auto pattern = AscendC::ReducePattern::RA;
            const ge::Shape shape({8, 20});
            AscendC::GetReduceMaxMaxMinTmpSize(shape, ge::DT_FLOAT16, pattern, 1, 0, most, least);
            FillData data;
            data.set_scratch(most);
            data.SaveToBuffer(context->GetRawTilingData()->GetData(), data.GetDataSize());
            context->GetRawTilingData()->SetDataSize(data.GetDataSize());
            return context->SetBlockDim(1);
        });
    }
};
OP_ADD(Fill);
""",
        "op_host/data.h": "BEGIN_TILING_DATA_DEF(FillData) TILING_DATA_FIELD_DEF(int32_t, scratch) };",
        "op_host/named.h": '#include "data.h"\nREGISTER_TILING_DATA_CLASS(Fill, FillData)',
        "op_host/idle.cpp": '#include "named.h"',
        "op_kernel/fill.cpp": """
#include "register/op_impl_registry.h"
__global__ void fill(int32_t* x, DTYPE_Y* y, GM_ADDR workspace, GM_ADDR tiling) {
    ENABLE_PRINTF();
    GET_TILING_DATA_WITH_STRUCT(FillData, data, tiling);
    *y = data.scratch;
}
""",
    }
    y = pl.ascendc(write_files(tmp_path / "fill", files))(CHIP, np.int32([0]))
    assert y.tolist() == [4 * 64]
    assert y.dtype == np.int16, "with no inference, the attribute gives the type"


@pytest.mark.parametrize(
    ("path", "chips"),
    [
        ("op_host/ascend910b/tiling.cpp", [False, True]),
        ("op_host/ascend910_95/tiling.cpp", [True, False]),
        ("op_kernel/arch35/kernel.h", [True, False]),
        ("op_host/ascend310p/tiling.cpp", [False, False]),
        ("ascend910b/add/op_host/tiling.cpp", [True, True]),
    ],
)
def test_a_folder_named_after_a_chip_is_for_that_chip(path, chips):
    assert [is_for(chip, Path(path)) for chip in (ASCEND_950, ASCEND_910B)] == chips


def test_operands_of_one_chip_alone_and_the_toolkits_inner_constants(tmp_path):
    files = {
        "op_host/down.cpp": """
#include "register/op_def_registry.h"
struct Down : ops::OpDef {
    explicit Down(const char* name) : OpDef(name) {
        ops::OpAICoreConfig config;
        config.Input("x").DataType({ge::DT_FLOAT});
        config.Output("y").DataType({ge::DT_INT32});
        AICore().AddConfig("ascend950", config);
        AICore().SetTiling([](gert::TilingContext* context) { return context->SetBlockDim(1); });
    }
};
OP_ADD(Down);
""",
        "op_kernel/down.cpp": """
#include "kernel_operator.h"
using namespace AscendC;
constexpr int TWO = 20;
__global__ void down(float* x, int32_t* y) {
    static_assert(layoutZSatSMrgZRndA.satMode == Reg::SatMode::SAT);
    static_assert(LayoutZMrgZRndRSatNS.satMode == Reg::SatMode::NO_SAT);
    static_assert(layoutZMrgZRndF.roundMode == RoundMode::CAST_FLOOR);
    *y = *x + EIGHT + TWO;
}
""",
    }
    assert pl.ascendc(write_files(tmp_path / "down", files))(CHIP, np.float32([1])).tolist() == [29]
