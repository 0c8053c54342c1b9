// The library's other functions on the rows of a matrix: SoftMax and its kin, Sum, CumSum and masking by
// bytes.
#pragma once

#include "../../glue/lab_library_structs.h"
#include "precisionlab/library.h"
#include "precisionlab/rows.h"

namespace AscendC {

struct SoftMaxShapeInfo {
    uint32_t srcM = 0, srcK = 0, oriSrcM = 0, oriSrcK = 0;
};

enum class SoftmaxMode { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0, oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};

struct SelectWithBytesMaskShapeInfo {
    uint32_t firstAxis = 0, srcLastAxis = 0, maskLastAxis = 0;
};

struct SumParams {
    uint32_t outter = 1, inner = 0, n = 0;
};

enum class CumSumAlgorithm { CUMSUM_ALGORITHM_LINEBYLINE, CUMSUM_ALGORITHM_SKLANSKY };

struct CumSumConfig {
    bool isLastAxis = true, isReuseSource = false, outputLastRow = false;
    CumSumAlgorithm algorithm = CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE;
};

struct CumSumInfo {
    uint32_t outter = 0, inner = 0;
};

}  // namespace AscendC

namespace precisionlab::rows {

// With no shape given, it is the tensor's own.
template <typename T>
AscendC::SoftMaxShapeInfo softmax_shape(const AscendC::LocalTensor<T>& src,
                                        const AscendC::SoftMaxShapeInfo& given, bool is_blocked) {
    if (is_blocked) {
        refuse("this function in the blocked (NZ) layout");
    }
    if (!kIs950) {
        assume("the 910B's SoftMax functions add in the same order as the 950's");
    }
    if (given.srcM && given.srcK) {
        return given;
    }
    const AscendC::ShapeInfo own = src.GetShapeInfo();
    if (!own.shapeDim) {
        fault("the shape is given neither as an argument nor by SetShapeInfo");
    }
    const uint32_t length = own.shape[own.shapeDim - 1], count = GetShapeSize(own) / length;
    return {count, length, count, own.originalShape[own.originalShapeDim - 1]};
}

// The registers are combined from left to right, and then the lanes.
template <typename Terms>
Floats along_row(AscendC::ReduceType type, uint32_t length, Terms terms) {
    const Piece first(0, length);
    Floats total = terms(first);
    for (uint32_t start = kLanes; start < length; start += kLanes) {
        Piece piece(start, length);
        Floats both = apply(type == AscendC::ReduceType::SUM ? "add" : "max", piece, total, terms(piece));
        Reg::Move(total, both, piece.mask);
    }
    return across_lanes(type, total, first);
}

// Each row's sum and maximum fill `copies` elements, which may be none.
template <typename T, typename U>
void softmax(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<U>& sums,
             const AscendC::LocalTensor<U>& maxima, const AscendC::LocalTensor<T>& src,
             const AscendC::SoftMaxShapeInfo& shape, uint32_t copies, bool logarithm = false) {
    using enum AscendC::ReduceType;
    for (uint32_t row = 0; row < shape.srcM; ++row) {
        const AscendC::LocalTensor<T> x = src[row * shape.srcK];
        const Floats greatest =
            along_row(MAX, shape.oriSrcK, [&](const Piece& piece) { return read(x, piece); });
        Floats* powers = new Floats[shape.oriSrcK / kLanes + 1];
        const Floats sum = along_row(SUM, shape.oriSrcK, [&](const Piece& piece) {
            return powers[piece.first / kLanes] =
                       apply("exp", piece, apply("sub", piece, read(x, piece), greatest));
        });
        for_each_piece(shape.oriSrcK, [&](const Piece& piece) {
            const Floats share = apply("div", piece, powers[piece.first / kLanes], sum);
            write(dst[row * shape.srcK], piece, logarithm ? apply("log10", piece, share) : share);
        });
        delete[] powers;
        write(sums[row * copies], Piece(0, copies), sum);
        write(maxima[row * copies], Piece(0, copies), greatest);
    }
}

template <typename T, typename U>
void select_by_bytes(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, T other,
                     const AscendC::LocalTensor<U>& flags, const AscendC::SelectWithBytesMaskShapeInfo& shape,
                     const char* keeps_source) {
    using Flags = Reg::RegTensor<Unsigned<sizeof(U)>>;
    for (uint32_t row = 0; row < shape.firstAxis; ++row) {
        for_each_piece(shape.srcLastAxis, [&](const Piece& piece) {
            const uint32_t place = row * shape.srcLastAxis + piece.first;
            Flags bytes;
            MaskReg kept;
            Reg::RegTensor<T> values;
            load(bytes.lanes, &flags(row * shape.maskLastAxis + piece.first),
                 {sizeof(U), sizeof(float), sizeof(U)});
            load(values.lanes, &src(place), {sizeof(T), sizeof(float), sizeof(T)});
            compute({"compare", keeps_source}, in(kept), {in(bytes), scalar_for<Flags>(0)}, &piece.mask.lanes,
                    false);
            compute({"select"}, in(values), {in(kept), in(values), scalar_for<Reg::RegTensor<T>>(other)},
                    nullptr, false);
            store(&dst(place), values.lanes, {sizeof(T), sizeof(float), sizeof(T)}, kLanes,
                  &piece.mask.lanes);
        });
    }
}

}  // namespace precisionlab::rows

namespace AscendC {

#define PL_SHAPED(...) __VA_ARGS__ const tiling::SoftMaxTiling &, const SoftMaxShapeInfo &shape = {}

// Each of these comes with and without scratch memory.
#define PL_SOFTMAX(...)                                                                                    \
    template <typename T, bool isReuseSource = false, bool isBasicBlock = false,                           \
              bool isDataFormatNZ = false, SoftmaxConfig config = SoftmaxConfig{}, typename U>             \
    void SoftMax(const LocalTensor<T>& dst, const LocalTensor<U>& sums, const LocalTensor<U>& maxima,      \
                 const LocalTensor<T>& src, PL_SHAPED(__VA_ARGS__)) {                                      \
        using namespace precisionlab::rows;                                                                \
        const uint32_t copies = config.mode == SoftmaxMode::SOFTMAX_NORMAL ? ONE_BLK_SIZE / sizeof(U) : 1; \
        softmax(dst, sums, maxima, src, softmax_shape(src, shape, isDataFormatNZ), copies);                \
    }                                                                                                      \
    template <typename T, bool isReuseSource = false, bool isBasicBlock = false,                           \
              SoftmaxConfig = SoftmaxConfig{}>                                                             \
    void SoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& src, PL_SHAPED(__VA_ARGS__)) {           \
        using namespace precisionlab::rows;                                                                \
        softmax(dst, dst, dst, src, softmax_shape(src, shape, false), 0);                                  \
    }

PL_SOFTMAX()
PL_SOFTMAX(const LocalTensor<uint8_t>&, )

#undef PL_SOFTMAX
#undef PL_SHAPED

// It is in base 10.
template <typename T, bool isReuseSource = false, bool isDataFormatNZ = false, typename Tiling>
void LogSoftMax(const LocalTensor<T>& dst, const LocalTensor<T>& sums, const LocalTensor<T>& maxima,
                const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const Tiling&,
                const SoftMaxShapeInfo& shape = {}) {
    using namespace precisionlab::rows;
    precisionlab::assume("LogSoftMax is Log10 of SoftMax");
    softmax(dst, sums, maxima, src, softmax_shape(src, shape, isDataFormatNZ), ONE_BLK_SIZE / sizeof(T),
            true);
}

// Where the mask is zero the first source is taken.
template <typename T, typename U, bool isReuseMask = true>
void SelectWithBytesMask(const LocalTensor<T>& dst, const LocalTensor<T>& src0, PrimT<T> src1,
                         const LocalTensor<U>& mask, const LocalTensor<uint8_t>&,
                         const SelectWithBytesMaskShapeInfo& shape) {
    precisionlab::rows::select_by_bytes(dst, src0, src1, mask, shape, "eq");
}

template <typename T, typename U, bool isReuseMask = true>
void SelectWithBytesMask(const LocalTensor<T>& dst, PrimT<T> src0, const LocalTensor<T>& src1,
                         const LocalTensor<U>& mask, const LocalTensor<uint8_t>&,
                         const SelectWithBytesMaskShapeInfo& shape) {
    precisionlab::rows::select_by_bytes(dst, src1, src0, mask, shape, "ne");
}

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& params) {
    using namespace precisionlab;
    constexpr int64_t size = sizeof(T);
    reduce_lines({"sum", "registers"}, lanes(dst), lanes(src), {params.outter, size, params.inner * size},
                 {params.n, size, size});
}

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
         const SumParams& params) {
    Sum(dst, src, params);
}

// The running sums are in fp32, and each is cast by itself.
template <typename T, CumSumConfig config = CumSumConfig{true, false, true}>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const CumSumInfo& shape) {
    using namespace precisionlab::rows;
    if (config.algorithm != CumSumAlgorithm::CUMSUM_ALGORITHM_LINEBYLINE) {
        precisionlab::refuse("CumSum with CUMSUM_ALGORITHM_SKLANSKY");
    }
    const auto scan = [&](const Piece& piece, uint32_t first, uint32_t count, uint32_t stride) {
        Floats total;
        for (uint32_t index = 0, place = first; index < count; ++index, place += stride) {
            total = index ? apply("add", piece, total, read(src[place], piece)) : read(src[place], piece);
            write(dst[place], piece, total);
        }
    };
    for (uint32_t row = 0; config.isLastAxis && row < shape.outter; ++row) {
        scan(Piece(0, 1), row * shape.inner, shape.inner, 1);
    }
    for_each_piece(config.isLastAxis ? 0 : shape.inner,
                   [&](const Piece& piece) { scan(piece, 0, shape.outter, shape.inner); });
    if (config.outputLastRow) {
        precisionlab::copy(precisionlab::place_of(lastRow),
                           precisionlab::place_of(dst[(shape.outter - 1) * shape.inner]),
                           shape.inner * sizeof(T));
    }
}

template <typename T, CumSumConfig config = CumSumConfig{true, false, true}>
void CumSum(const LocalTensor<T>& dst, const LocalTensor<T>& lastRow, const LocalTensor<T>& src,
            const LocalTensor<uint8_t>&, const CumSumInfo& shape) {
    CumSum<T, config>(dst, lastRow, src, shape);
}

}  // namespace AscendC

using AscendC::tiling::SoftMaxTiling;
