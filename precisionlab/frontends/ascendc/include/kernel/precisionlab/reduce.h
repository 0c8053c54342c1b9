// Sums, maxima and minima of tensors: over pairs, blocks, repeats, or everything.
#pragma once

#include "precisionlab/operands.h"

namespace precisionlab {

constexpr Results results_of(AscendC::ReduceType type, AscendC::ReduceOrder order) {
    constexpr Results by_order[] = {Results::ValueThenIndex, Results::IndexThenValue, Results::Value,
                                    Results::Index};
    return type == AscendC::ReduceType::SUM ? Results::Value : by_order[int(order)];
}

// The 910B writes no result for a group that is masked off entirely.
template <typename T, typename U>
void reduce_groups(AscendC::ReduceType type, int bytes, Results results, const AscendC::LocalTensor<T>& dst,
                   const AscendC::LocalTensor<U>& src, Extent extent, int64_t dst_stride, Strides strides) {
    if (extent.count > AscendC::MAX_REPEAT_TIMES) {
        note_out_of_range();
    }
    reduce_repeats({name_of(type)}, lanes(dst), dst_stride, lanes(src, strides), extent,
                   bytes / int(sizeof(AscendC::PrimT<U>)), results, !kIs950);
}

template <typename T>
T last_reduction(int index) {
    return reinterpret_cast<const T*>(core().special + kBlockBytes)[index];
}

}  // namespace precisionlab

namespace AscendC {

#define PL_STRIDES const int32_t dstRepStride, const int32_t srcBlkStride, const int32_t srcRepStride
#define PL_REDUCE_GROUPS(type, bytes, results)                                                   \
    precisionlab::reduce_groups(type, bytes, results, dst, src,                                  \
                                precisionlab::masked<isSetMask>(mask, repeatTime), dstRepStride, \
                                {srcBlkStride, srcRepStride})

template <ReduceType type, typename T, typename U, bool isSetMask = true, typename Mask>
void ReducePairElem(const LocalTensor<T>& dst, const LocalTensor<U>& src, Mask mask, const int32_t repeatTime,
                    PL_STRIDES) {
    PL_REDUCE_GROUPS(type, 2 * sizeof(PrimT<U>), precisionlab::Results::Value);
}

template <ReduceType type, typename T, typename U, bool isSetMask = true, typename Mask>
void ReduceDataBlock(const LocalTensor<T>& dst, const LocalTensor<U>& src, Mask mask,
                     const int32_t repeatTime, PL_STRIDES) {
    PL_REDUCE_GROUPS(type, ONE_BLK_SIZE, precisionlab::Results::Value);
}

template <ReduceType type, typename T, typename U, bool isSetMask = true, typename Mask>
void ReduceRepeat(const LocalTensor<T>& dst, const LocalTensor<U>& src, Mask mask, const int32_t repeatTime,
                  PL_STRIDES, ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {
    PL_REDUCE_GROUPS(type, ONE_REPEAT_BYTE_SIZE, precisionlab::results_of(type, order));
}

// The older spellings. These take the repeat count before the mask.
#define PL_OLDER(Name, Newer, type)                                                                      \
    template <typename T, bool isSetMask = true, typename Mask>                                          \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t repeatTime, Mask mask, \
              PL_STRIDES) {                                                                              \
        Newer<ReduceType::type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, \
                                                 srcRepStride);                                          \
    }

PL_OLDER(PairReduceSum, ReducePairElem, SUM)
PL_OLDER(BlockReduceSum, ReduceDataBlock, SUM)
PL_OLDER(BlockReduceMax, ReduceDataBlock, MAX)
PL_OLDER(BlockReduceMin, ReduceDataBlock, MIN)

template <typename T, bool isSetMask = true, typename U, typename Mask>
void WholeReduceSum(const LocalTensor<U>& dst, const LocalTensor<T>& src, Mask mask, const int32_t repeatTime,
                    PL_STRIDES) {
    PL_REDUCE_GROUPS(ReduceType::SUM, ONE_REPEAT_BYTE_SIZE, precisionlab::Results::Value);
}

template <typename T, bool isSetMask = true, typename U>
void RepeatReduceSum(const LocalTensor<U>& dst, const LocalTensor<T>& src, const int32_t repeatTime,
                     const int32_t mask, const int32_t, const int32_t srcBlkStride,
                     const int32_t dstRepStride, const int32_t srcRepStride) {
    PL_REDUCE_GROUPS(ReduceType::SUM, ONE_REPEAT_BYTE_SIZE, precisionlab::Results::Value);
}

#define PL_EXTREMES(Name, type)                                                                          \
    template <typename T, bool isSetMask = true, typename Mask>                                          \
    void WholeReduce##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, Mask mask,              \
                           const int32_t repeatTime, PL_STRIDES,                                         \
                           ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX) {                         \
        PL_REDUCE_GROUPS(type, ONE_REPEAT_BYTE_SIZE, precisionlab::results_of(type, order));             \
    }                                                                                                    \
    template <typename T>                                                                                \
    void Reduce##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,       \
                      const int32_t count, bool calIndex = false) {                                      \
        using namespace precisionlab;                                                                    \
        reduce_all({name_of(type)}, lanes(dst), lanes(src), by_count(count).extent,                      \
                   calIndex ? Results::ValueThenIndex : Results::Value);                                 \
    }                                                                                                    \
    template <typename T, typename Mask>                                                                 \
    void Reduce##Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,       \
                      Mask mask, const int32_t repeatTime, const int32_t srcRepStride,                   \
                      bool calIndex = false) {                                                           \
        using namespace precisionlab;                                                                    \
        reduce_all({name_of(type)}, lanes(dst), lanes(src, {1, srcRepStride}),                           \
                   masked<true>(mask, repeatTime), calIndex ? Results::ValueThenIndex : Results::Value); \
    }

PL_EXTREMES(Max, ReduceType::MAX)
PL_EXTREMES(Min, ReduceType::MIN)

template <typename T, bool isSetMask = true>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&,
               const int32_t count) {
    using namespace precisionlab;
    const Extent extent = by_count<isSetMask>(count).extent;
    const int64_t total = extent.masked && core().counter_mode ? core().mask[0] : count;
    // The 950 gives 0 for no elements.
    const bool is_empty = kIs950 && !total;
    if (is_empty) {
        compute({"copy"}, lanes(dst), {scalar<T>(0)}, {false, 1});
    }
    reduce_all({"sum", "count"}, lanes(dst), lanes(is_empty ? dst : src), {false, is_empty ? 1 : total},
               Results::Value);
}

template <typename T, typename Mask>
void ReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>&, Mask mask,
               const int32_t repeatTime, const int32_t srcRepStride) {
    using namespace precisionlab;
    reduce_all({"sum", "mask"}, lanes(dst), lanes(src, {1, srcRepStride}), masked<true>(mask, repeatTime),
               Results::Value);
}

// The result of the last ReduceSum, ReduceMax or ReduceMin.
template <typename T>
T GetReduceRepeatSumSpr() {
    return precisionlab::last_reduction<T>(0);
}

template <typename T>
T GetAccVal() {
    return precisionlab::last_reduction<T>(0);
}

// Its bits, in the lower word.
inline int64_t GetReduceRepeatSumSpr() { return GetAccVal<uint32_t>(); }
inline int64_t GetAccVal() { return GetAccVal<uint32_t>(); }

#undef PL_STRIDES
#undef PL_REDUCE_GROUPS
#undef PL_OLDER
#undef PL_EXTREMES

}  // namespace AscendC
