// The scratch memory that the toolkit's library functions ask for.
//
// The lab's own library needs none. But tiling divides what is left, so a size that is only assumed is noted.
#pragma once

#include <algorithm>
#include <tuple>

#include "../../glue/lab_library_structs.h"
#include "graph.h"
#include "logging.h"
#include "platform.h"
#include "tiling_data.h"

namespace precisionlab_host {

constexpr uint32_t kRepeatBytes = 256;

inline uint32_t AssumedScratch(const ge::Shape& shape) {
    Note(
        "Tiling asked for the scratch size of a library function. The lab's answer is assumed, so tiles may "
        "differ from those on a device.");
    return std::max<uint32_t>(kRepeatBytes, shape.GetShapeSize() * sizeof(float));
}

// The two results are the last arguments of every such function.
template <class... Arguments>
bool SetResults(uint32_t first, uint32_t second, Arguments&... arguments) {
    auto all = std::tie(arguments...);
    std::get<sizeof...(arguments) - 2>(all) = first;
    std::get<sizeof...(arguments) - 1>(all) = second;
    return true;
}

}  // namespace precisionlab_host

#define PL_UINT32_FIELD(name) TILING_DATA_FIELD_DEF(uint32_t, name)
#define PL_FLOAT_FIELD(name) TILING_DATA_FIELD_DEF(float, name)

namespace optiling {
BEGIN_TILING_DATA_DEF(SoftMaxTiling)
PL_SOFTMAX_FIELDS(PL_UINT32_FIELD, PL_FLOAT_FIELD)
END_TILING_DATA_DEF

BEGIN_TILING_DATA_DEF(LayerNormSeparateTiling)
PL_LAYER_NORM_FIELDS(PL_UINT32_FIELD, PL_FLOAT_FIELD)
END_TILING_DATA_DEF
}  // namespace optiling

namespace AscendC {

using TensorShape = ge::Shape;
using TensorDataType = ge::DataType;

enum class ReducePattern : uint32_t { AR, RA, R, ARA, ARAR, ARARA, RAR, RARA };
enum class SortType { RADIX_SORT, MERGE_SORT };

struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false;
    bool hasSrcIndex = false;
    bool hasDstIndex = false;
};

// A sum first folds the reduced axis onto a power of two, and that half needs room unless it may stay in
// place.
inline void GetReduceSumMaxMinTmpSize(const ge::Shape& shape, ge::DataType, ReducePattern pattern, bool,
                                      bool reusesSource, uint32_t& most, uint32_t& least) {
    const bool byRow = pattern == ReducePattern::AR;
    const uint32_t reduced = shape.GetDim(byRow ? 1 : 0);
    const uint32_t kept = byRow ? shape.GetDim(0) : (shape.GetDim(1) + 7) / 8 * 8;
    uint32_t folded = 1;
    while (2 * folded <= reduced) {
        folded *= 2;
    }
    if (folded == reduced && shape.GetDim(0) > 1) {
        folded /= 2;
    }
    const bool needsNone =
        reusesSource || (byRow && reduced * sizeof(float) <= precisionlab_host::kRepeatBytes);
    most = least = needsNone ? 0 : kept * folded * sizeof(float);
}

constexpr auto GetReduceMeanMaxMinTmpSize = GetReduceSumMaxMinTmpSize;

// Along rows, each keeps a block or a repeat. Down columns, it is as for a sum.
inline void GetReduceMaxMaxMinTmpSize(const ge::Shape& shape, ge::DataType type, ReducePattern pattern, bool,
                                      bool reusesSource, uint32_t& most, uint32_t& least) {
    constexpr uint32_t block = 32, repeat = precisionlab_host::kRepeatBytes;
    const uint32_t rows = shape.GetDim(0), bytes = shape.GetDim(1) * ge::GetSizeByDataType(type);
    uint32_t folded = 1;
    while (2 * folded < rows) {
        folded *= 2;
    }
    const uint32_t eachRow = bytes <= block ? 0 : bytes < repeat ? block : repeat;
    const uint32_t needed =
        pattern == ReducePattern::AR ? rows * eachRow : folded * ((bytes + block - 1) / block * block);
    most = least = reusesSource ? 0 : needed;
}

constexpr auto GetReduceMinMaxMinTmpSize = GetReduceMaxMaxMinTmpSize;

template <class... Rest>
void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape& shape,
                               Rest&&... rest) {
    precisionlab_host::SetResults(precisionlab_host::AssumedScratch(shape), precisionlab_host::kRepeatBytes,
                                  rest...);
}

// The lab's own functions take their shapes from their arguments.
template <class... Settings>
void SoftMaxTilingFunc(const ge::Shape&, Settings&&...) {}
template <class... Settings>
void SoftMaxGradTilingFunc(const ge::Shape&, Settings&&...) {}
template <class... Settings>
void SoftMaxFlashV2TilingFunc(const ge::Shape&, Settings&&...) {}

// Room for the partial sums of one row, and for every row's variance.
inline void GetLayerNormMaxMinTmpSize(const ge::Shape& shape, uint32_t, bool, bool givesRoot, bool,
                                      uint32_t& most, uint32_t& least) {
    const uint32_t registers = (shape.GetDims().back() + 63) / 64, rows = shape.GetDim(0);
    most = least = ((registers + 127) / 128 * 128 + (givesRoot ? rows : 2 * rows)) * sizeof(float);
}

inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t, uint32_t, bool, bool,
                                     optiling::LayerNormSeparateTiling& tiling) {
    const uint32_t length = shape.GetDims().back();
    uint32_t exponent = 6;
    while (2ULL << exponent <= length) {
        ++exponent;
    }
    const float covering = 1ULL << (exponent + (1U << exponent < length));
    tiling.set_rLength(length);
    tiling.set_oneTmpSize(exponent);
    tiling.set_rHeadLength(1U << exponent);
    tiling.set_k2Rec(1 / covering);
    tiling.set_k2RRec(covering / length);
}

inline void GetLayerNormNDTilingInfo(const ge::Shape& shape, uint32_t scratch, uint32_t size,
                                     bool reusesSource, bool givesRoot,
                                     tiling::LayerNormSeparateTiling& plain) {
    optiling::LayerNormSeparateTiling tiling;
    GetLayerNormNDTilingInfo(shape, scratch, size, reusesSource, givesRoot, tiling);
    tiling.SaveToBuffer(&plain, sizeof(plain));
}

inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) { return 0; }

// A record of eight bytes for each element.
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) {
    return 8 * count;
}

#define PL_SCRATCH_SIZES(name)                                              \
    template <class... Rest>                                                \
    bool Get##name##MaxMinTmpSize(const ge::Shape& shape, Rest&&... rest) { \
        using namespace precisionlab_host;                                  \
        return SetResults(AssumedScratch(shape), kRepeatBytes, rest...);    \
    }                                                                       \
    template <class... Rest>                                                \
    uint32_t Get##name##MaxTmpSize(const ge::Shape& shape, Rest&&...) {     \
        return precisionlab_host::AssumedScratch(shape);                    \
    }                                                                       \
    template <class... Rest>                                                \
    uint32_t Get##name##MinTmpSize(const ge::Shape&, Rest&&...) {           \
        return precisionlab_host::AssumedScratch({});                       \
    }                                                                       \
    template <class... Rest>                                                \
    void Get##name##TmpBufferFactorSize(Rest&&... rest) {                   \
        precisionlab_host::AssumedScratch({});                              \
        precisionlab_host::SetResults(1, 0, rest...);                       \
    }

// clang-format off
#define PL_LIBRARY_FUNCTIONS(X) \
    X(Acos) X(Acosh) X(AscendAntiQuant) X(AscendDequant) X(AscendQuant) X(Asin) X(Asinh) X(Atan) X(Atanh) \
    X(Axpy) X(Ceil) X(Clamp) X(Cos) X(Cosh) X(CumSum) X(Digamma) X(DropOut) X(Erf) X(Erfc) X(Exp) X(Floor) \
    X(Fmod) X(Frac) X(GeGLU) X(Gelu) X(Lgamma) X(Log) X(Log10) X(Log2) X(LogSoftMax) \
    X(Normalize) X(Power) X(ReduceAll) X(ReduceAny) X(ReduceProd) X(RmsNorm) \
    X(Sigmoid) X(Sign) X(Sin) X(Sinh) X(SoftMax) X(SoftMaxFlashV2) X(SoftMaxGrad) X(Sort) X(SwiGLU) X(Tan) \
    X(Tanh) X(Trunc) X(WelfordFinalize) X(WelfordUpdate) X(Xor)
// clang-format on

PL_LIBRARY_FUNCTIONS(PL_SCRATCH_SIZES)

}  // namespace AscendC
