// Names that the lab does not run. They are declared, so that a kernel is refused only if it reaches one.
#pragma once

#include "precisionlab/copy.h"
#include "precisionlab/row_library.h"

namespace precisionlab {

// Takes the place of any result.
struct Refused {
    template <typename T>
    operator T() const {
        refuse("this");
    }
};

}  // namespace precisionlab

// One overload for each way in which types and then values can be given as template arguments.
#define PL_REFUSED_WITH(Name, what, ...)                \
    template <__VA_ARGS__, typename... Arguments>       \
    ::precisionlab::Refused Name(const Arguments&...) { \
        ::precisionlab::refuse(what);                   \
    }
#define PL_REFUSED_AS(Name, what)                                  \
    PL_REFUSED_WITH(Name, what, typename...)                       \
    PL_REFUSED_WITH(Name, what, auto, auto...)                     \
    PL_REFUSED_WITH(Name, what, typename, auto, auto...)           \
    PL_REFUSED_WITH(Name, what, typename, typename, auto, auto...) \
    PL_REFUSED_WITH(Name, what, typename, typename, typename, auto, auto...)
#define PL_REFUSED(Name) PL_REFUSED_AS(Name, #Name)

namespace AscendC {

PL_REFUSED(Atanh)
PL_REFUSED(Cosh)
PL_REFUSED(Sinh)
PL_REFUSED(Digamma)
PL_REFUSED(Lgamma)
PL_REFUSED(Frac)
PL_REFUSED(ClampMax)
PL_REFUSED(ClampMin)
PL_REFUSED(Clamp)
PL_REFUSED(Hypot)
PL_REFUSED(Rint)
PL_REFUSED(IsNan)
PL_REFUSED(IsInf)
PL_REFUSED(IsFinite)
PL_REFUSED(Where)
PL_REFUSED(Mean)
PL_REFUSED(ReduceProd)
PL_REFUSED(Swish)
PL_REFUSED(SwiGLU)
PL_REFUSED(GeGLU)
PL_REFUSED(ReGlu)
PL_REFUSED(SimpleSoftMax)
PL_REFUSED(SoftmaxFlash)
PL_REFUSED(SoftmaxFlashV2)
PL_REFUSED(SoftmaxGrad)
PL_REFUSED(SoftmaxGradFront)
PL_REFUSED(LayerNormGrad)
PL_REFUSED(RmsNorm)
PL_REFUSED(DeepNorm)
PL_REFUSED(GroupNorm)
PL_REFUSED(BatchNorm)
PL_REFUSED(AscendQuant)
PL_REFUSED(AscendDequant)
PL_REFUSED(AscendAntiQuant)
PL_REFUSED(Quantize)
PL_REFUSED(Dequantize)
PL_REFUSED(DropOut)
PL_REFUSED(BitwiseAnd)
PL_REFUSED(BitwiseOr)
PL_REFUSED(BitwiseXor)
PL_REFUSED(BitwiseNot)
PL_REFUSED(LogicalAnd)
PL_REFUSED(LogicalOr)
PL_REFUSED(LogicalNot)
PL_REFUSED(SinCos)
PL_REFUSED(Pad)
PL_REFUSED(UnPad)
PL_REFUSED(CastDeq)
PL_REFUSED(CastDequant)
PL_REFUSED(AddDeqRelu)
PL_REFUSED(AddReluCast)
PL_REFUSED(SubReluCast)
PL_REFUSED(MulCast)
PL_REFUSED(GetReduceMaxMinCount)
PL_REFUSED(GetReduceRepeatMaxMinSpr)

#define PL_SORTING(Name) PL_REFUSED_AS(Name, "sorting (" #Name ")")
PL_SORTING(MrgSort4)
PL_SORTING(RpSort16)
PL_SORTING(ProposalConcat)
PL_SORTING(ProposalExtract)
PL_SORTING(TopK)
#undef PL_SORTING

#define PL_MATRIX(Name) PL_REFUSED_AS(Name, "the matrix unit (" #Name ")")
PL_MATRIX(Mmad)
PL_MATRIX(LoadData)
PL_MATRIX(LoadDataWithTranspose)
PL_MATRIX(Fixpipe)
PL_MATRIX(InitConstValue)
PL_MATRIX(SetHF32Mode)
#undef PL_MATRIX

#define PL_FLAG(Name) PL_REFUSED_AS(Name, "flags between cores (" #Name ")")
PL_FLAG(IBSet)
PL_FLAG(IBWait)
PL_FLAG(InitDetermineComputeWorkspace)
PL_FLAG(WaitPreBlock)
PL_FLAG(NotifyNextBlock)
#undef PL_FLAG

enum class TopKMode { TOPK_NORMAL, TOPK_NSMALL };
enum class TopKAlgo { RADIX_SELECT, MERGE_SORT };
enum class TopKOrder { UNSET, LARGEST, SMALLEST };

struct TopKConfig {
    TopKAlgo algo = TopKAlgo::MERGE_SORT;
    TopKOrder order = TopKOrder::UNSET;
    bool sorted = true;
};

struct TopKInfo {
    int32_t outter = 1, inner = 0, n = 0;
};

using MeanParams = SumParams;

struct Nd2NzParams {
    Nd2NzParams() {}
    Nd2NzParams(uint16_t, uint16_t, uint32_t, uint64_t, uint64_t, uint16_t, uint16_t, uint32_t) {}

    uint64_t ndNum, nValue, dValue, srcNdMatrixStride, srcDValue, dstNzC0Stride, dstNzNStride,
        dstNzMatrixStride;
};

struct Nz2NdParamsFull {
    Nz2NdParamsFull() {}
    Nz2NdParamsFull(uint16_t, uint16_t, uint16_t, uint16_t, uint16_t, uint16_t, uint16_t) {}

    uint16_t ndNum, nValue, dValue, srcNdMatrixStride, srcNStride, dstDStride, dstNdMatrixStride;
};

template <typename To, typename From>
void DataCopy(const To&, const From&, const Nd2NzParams&) {
    precisionlab::refuse("a copy into the matrix unit's layout");
}

template <typename To, typename From>
void DataCopy(const To&, const From&, const Nz2NdParamsFull&) {
    precisionlab::refuse("a copy from the matrix unit's layout");
}

namespace Reg {
enum class HistogramsBinType { BIN0, BIN1 };
enum class HistogramsType { FREQUENCY, ACCUMULATE };

PL_REFUSED(Histograms)
PL_REFUSED(AddC)
PL_REFUSED(SubC)
PL_REFUSED(AddCarryOut)
PL_REFUSED(AddCarryOuts)
}  // namespace Reg

}  // namespace AscendC
