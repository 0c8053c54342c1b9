// The matrix unit's commonest names. They only have to compile: a kernel is refused when it reaches one.
#pragma once

#include "kernel_tiling/kernel_tiling.h"

enum class CubeFormat { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16 };

struct MatmulConfig {};
inline constexpr MatmulConfig CFG_NORM, CFG_MDL;

#define PL_MATRIX_CALL(Name)                                 \
    template <auto..., typename... Arguments>                \
    precisionlab::Refused Name(const Arguments&...) {        \
        precisionlab::refuse("the matrix unit (" #Name ")"); \
    }

PL_MATRIX_CALL(REGIST_MATMUL_OBJ)

namespace AscendC {

using ::CubeFormat;

#define PL_MATRIX_PARAMS(Name, ...)      \
    struct Name {                        \
        template <typename... Arguments> \
        Name(Arguments...) {}            \
        uint64_t __VA_ARGS__;            \
    };

PL_MATRIX_PARAMS(MmadParams, m, n, k, isBias, unitFlag, cmatrixSource, cmatrixInitVal, kDirectionAlign,
                 disableGemv)
PL_MATRIX_PARAMS(LoadData2DParams, startIndex, repeatTimes, srcStride, sid, dstGap, ifTranspose, addrMode)
PL_MATRIX_PARAMS(LoadData2DParamsV2, mStartPosition, kStartPosition, mStep, kStep, srcStride, dstStride,
                 ifTranspose, sid)
PL_MATRIX_PARAMS(LoadData2dTransposeParams, startIndex, repeatTimes, srcStride, dstGap, dstFracGap, addrMode)
PL_MATRIX_PARAMS(FixpipeParamsV220, nSize, mSize, srcStride, dstStride, quantPre, deqScalar, ndNum,
                 srcNdStride, dstNdStride, reluEn, unitFlag, isChannelSplit)
using LoadData2dParams = LoadData2DParams;

template <TPosition, CubeFormat, typename Element, auto...>
struct MatmulType {
    using T = Element;
};

template <typename A, typename B, typename C, typename Bias = C, const auto& = CFG_NORM>
struct Matmul {
    // clang-format off
    PL_MATRIX_CALL(Init) PL_MATRIX_CALL(End) PL_MATRIX_CALL(SetSubBlockIdx) PL_MATRIX_CALL(SetWorkspace)
    PL_MATRIX_CALL(SetTensorA) PL_MATRIX_CALL(SetTensorB) PL_MATRIX_CALL(SetBias) PL_MATRIX_CALL(DisableBias)
    PL_MATRIX_CALL(SetOrgShape) PL_MATRIX_CALL(SetSingleShape) PL_MATRIX_CALL(SetTail) PL_MATRIX_CALL(SetHF32)
    PL_MATRIX_CALL(SetQuantScalar) PL_MATRIX_CALL(SetQuantVector) PL_MATRIX_CALL(SetLocalWorkspace)
    PL_MATRIX_CALL(Iterate) PL_MATRIX_CALL(IterateAll) PL_MATRIX_CALL(IterateBatch)
    PL_MATRIX_CALL(WaitIterateAll) PL_MATRIX_CALL(GetTensorC) PL_MATRIX_CALL(ClearBias)
    // clang-format on
};

template <typename A, typename B, typename C, typename Bias = C, const auto& config = CFG_NORM>
using MatmulImpl = Matmul<A, B, C, Bias, config>;

}  // namespace AscendC

namespace matmul = AscendC;

#undef PL_MATRIX_CALL
#undef PL_MATRIX_PARAMS
