// Making masks, and filling and rearranging registers. A mask has a bit for each byte of a register.
#pragma once

#include "precisionlab/register.h"

namespace precisionlab {

inline void deinterleave(Register& even, Register& odd, const Register& low, const Register& high,
                         int width) {
    Register first;
    rearrange(first, &low, &high, 0, {width, width, 2 * width});
    rearrange(odd, &low, &high, width, {width, width, 2 * width});
    even = first;
}

// Takes the lower `width` bytes of each lane into one half, and clears the other half.
inline void pack(Register& to, const Register& from, int width, AscendC::Reg::HighLowPart part) {
    const bool is_low = part == AscendC::Reg::HighLowPart::LOWEST;
    rearrange(to, is_low ? &from : nullptr, is_low ? nullptr : &from, 0, {width, width, 2 * width});
}

inline void unpack(Register& to, const Register& from, int width, AscendC::Reg::HighLowPart part) {
    rearrange(to, &from, nullptr, part == AscendC::Reg::HighLowPart::LOWEST ? 0 : kRegisterBytes / 2,
              {width, 2 * width, width});
}

}  // namespace precisionlab

namespace AscendC::Reg {

template <typename T, const RegTrait& trait = RegTraitNumOne>
MaskReg UpdateMask(uint32_t& count) {
    constexpr uint32_t lanes = trait.REG_NUM * VECTOR_REG_WIDTH / sizeof(T);
    MaskReg mask;
    precisionlab::make_mask(mask.lanes, VECTOR_REG_WIDTH / lanes, count);
    precisionlab::VectorScope::keep(&count, sizeof(count));
    count = count < lanes ? 0 : count - lanes;
    return mask;
}

template <typename T, MaskPattern pattern = MaskPattern::ALL, const RegTrait& trait = RegTraitNumOne>
MaskReg CreateMask() {
    constexpr int lanes = trait.REG_NUM * VECTOR_REG_WIDTH / sizeof(T);
    constexpr int counts[] = {lanes, 1, 2, 3, 4, 8, 16, 32, 64, 128, lanes, lanes, lanes / 2, lanes / 4, 0};
    constexpr int period = pattern == MaskPattern::M3 ? 3 : pattern == MaskPattern::M4 ? 4 : 1;
    MaskReg mask;
    precisionlab::make_mask(mask.lanes, VECTOR_REG_WIDTH / lanes, counts[int(pattern)], period);
    return mask;
}

template <typename T>
MaskReg MoveMask() {
    MaskReg mask;
    precisionlab::copy_core_mask(mask.lanes, sizeof(T));
    return mask;
}

template <typename T = DefaultType, int16_t offset, precisionlab::Vector U>
void MaskGenWithRegTensor(MaskReg& dst, U& src) {
    constexpr int size = precisionlab::kLaneBytes<U>;
    precisionlab::unpack_mask(dst.lanes, src.lanes, offset * ONE_BLK_SIZE / size, 1, size);
}

// Each of these also has an older name that starts with Mask.
#define PL_MASK_FUNCTIONS(Not, And, Or, Xor, Move, Select, Interleave, DeInterleave, Pack, UnPack)          \
    inline void Not(MaskReg& dst, MaskReg& src, MaskReg& mask) { PL_ON_BITS("not", &mask.lanes, in(src)); } \
    inline void And(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask) {                            \
        PL_ON_BITS("and", &mask.lanes, in(src0), in(src1));                                                 \
    }                                                                                                       \
    inline void Or(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask) {                             \
        PL_ON_BITS("or", &mask.lanes, in(src0), in(src1));                                                  \
    }                                                                                                       \
    inline void Xor(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask) {                            \
        PL_ON_BITS("xor", &mask.lanes, in(src0), in(src1));                                                 \
    }                                                                                                       \
    inline void Move(MaskReg& dst, MaskReg& src) { dst = src; }                                             \
    inline void Move(MaskReg& dst, MaskReg& src, MaskReg& mask) {                                           \
        PL_ON_BITS("copy", &mask.lanes, in(src));                                                           \
    }                                                                                                       \
    inline void Select(MaskReg& dst, MaskReg& src0, MaskReg& src1, MaskReg& mask) {                         \
        PL_ON_BITS("select", nullptr, in(mask), in(src0), in(src1));                                        \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void Interleave(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1) {                           \
        precisionlab::interleave(dst0.lanes, dst1.lanes, src0.lanes, src1.lanes, sizeof(T));                \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void DeInterleave(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1) {                         \
        precisionlab::deinterleave(dst0.lanes, dst1.lanes, src0.lanes, src1.lanes, sizeof(T));              \
    }                                                                                                       \
    template <HighLowPart part = HighLowPart::LOWEST>                                                       \
    void Pack(MaskReg& dst, MaskReg& src) {                                                                 \
        precisionlab::pack(dst.lanes, src.lanes, 1, part);                                                  \
    }                                                                                                       \
    template <HighLowPart part = HighLowPart::LOWEST>                                                       \
    void UnPack(MaskReg& dst, MaskReg& src) {                                                               \
        precisionlab::unpack(dst.lanes, src.lanes, 1, part);                                                \
    }
#define PL_ON_BITS(operation, selected, ...) \
    using namespace precisionlab;            \
    compute({operation}, in(dst), {__VA_ARGS__}, selected, false)

PL_MASK_FUNCTIONS(Not, And, Or, Xor, Move, Select, Interleave, DeInterleave, Pack, UnPack)
PL_MASK_FUNCTIONS(MaskNot, MaskAnd, MaskOr, MaskXor, MaskMov, MaskSel, MaskInterleave, MaskDeInterleave,
                  MaskPack, MaskUnPack)
#undef PL_MASK_FUNCTIONS
#undef PL_ON_BITS

#define PL_MOVE(Name)                                                                                        \
    template <typename T = DefaultType, precisionlab::Vector U>                                              \
    void Name(U& dst, U& src) {                                                                              \
        dst = src;                                                                                           \
    }                                                                                                        \
    template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, precisionlab::Vector U> \
    void Name(U& dst, U& src, MaskReg mask) {                                                                \
        using namespace precisionlab;                                                                        \
        compute({"copy"}, in(dst), {in(src)}, &mask.lanes, merges(mode));                                    \
    }

PL_MOVE(Move)
PL_MOVE(Copy)
#undef PL_MOVE

template <typename T = DefaultType, typename Value, precisionlab::Vector S>
void Duplicate(S& dst, Value value) {
    using namespace precisionlab;
    compute({"copy"}, in(dst), {scalar_for<S>(value)}, nullptr, false);
}

template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename Value,
          precisionlab::Vector S>
    requires(!precisionlab::Vector<Value>)
void Duplicate(S& dst, Value value, MaskReg& mask) {
    using namespace precisionlab;
    compute({"copy"}, in(dst), {scalar_for<S>(value)}, &mask.lanes, merges(mode));
}

template <typename T = DefaultType, HighLowPart part = HighLowPart::LOWEST,
          MaskMergeMode mode = MaskMergeMode::ZEROING, precisionlab::Vector S>
void Duplicate(S& dst, S& src, MaskReg& mask) {
    constexpr int size = precisionlab::kLaneBytes<S>;
    S filled;
    precisionlab::rearrange(filled.lanes, &src.lanes, nullptr,
                            part == HighLowPart::LOWEST ? 0 : VECTOR_REG_WIDTH - size, {size, size, 0});
    Move<T, mode>(dst, filled, mask);
}

template <typename T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename Value,
          precisionlab::Vector S>
void Arange(S& dst, Value first) {
    using namespace precisionlab;
    count_up(in(dst), scalar_for<S>(first), order == IndexOrder::DECREASE_ORDER);
}

template <typename T = DefaultType, precisionlab::Vector U>
void Interleave(U& dst0, U& dst1, U& src0, U& src1) {
    for (int word = 0; word < U::REG_NUM; ++word) {
        precisionlab::interleave(dst0.reg[word], dst1.reg[word], src0.reg[word], src1.reg[word],
                                 precisionlab::kLaneBytes<U> / U::REG_NUM);
    }
}

template <typename T = DefaultType, precisionlab::Vector U>
void DeInterleave(U& dst0, U& dst1, U& src0, U& src1) {
    for (int word = 0; word < U::REG_NUM; ++word) {
        precisionlab::deinterleave(dst0.reg[word], dst1.reg[word], src0.reg[word], src1.reg[word],
                                   precisionlab::kLaneBytes<U> / U::REG_NUM);
    }
}

template <typename = DefaultType, typename = DefaultType, HighLowPart part = HighLowPart::LOWEST,
          precisionlab::Vector S, precisionlab::Vector V>
void Pack(S& dst, V& src) {
    precisionlab::pack(dst.lanes, src.lanes, precisionlab::kLaneBytes<S>, part);
}

// A signed type keeps its sign.
template <typename = DefaultType, typename = DefaultType, HighLowPart part = HighLowPart::LOWEST,
          precisionlab::Vector S, precisionlab::Vector V>
void UnPack(S& dst, V& src) {
    using namespace precisionlab;
    unpack(dst.lanes, src.lanes, kLaneBytes<V>, part);
    if constexpr (std::is_signed_v<typename V::ActualT>) {
        compute({"cast"}, in(dst), {{type_of<typename V::ActualT>(), &dst.lanes}}, nullptr, false);
    }
}

template <typename = DefaultType, typename = DefaultType, precisionlab::Vector S, precisionlab::Vector V>
void Gather(S& dst, S& src, V& indices) {
    precisionlab::shuffle(dst.lanes, src.lanes, precisionlab::in(indices));
}

#define PL_SQUEEZE(Name)                                                                      \
    template <typename T = DefaultType, GatherMaskMode counts = GatherMaskMode::NO_STORE_REG, \
              precisionlab::Vector U>                                                         \
    void Name(U& dst, U& src, MaskReg& mask) {                                                \
        using namespace precisionlab;                                                         \
        const int kept = squeeze(dst.lanes, src.lanes, kLaneBytes<U>, mask.lanes);            \
        if (counts == GatherMaskMode::STORE_REG)                                              \
            core().squeezed_bytes += core().last_squeezed_bytes = kept * kLaneBytes<U>;       \
    }

PL_SQUEEZE(Squeeze)
PL_SQUEEZE(GatherMask)
#undef PL_SQUEEZE

template <typename T = DefaultType, precisionlab::Vector U>
void Unsqueeze(U& dst, MaskReg& mask) {
    precisionlab::count_selected(precisionlab::in(dst), mask.lanes);
}

}  // namespace AscendC::Reg
