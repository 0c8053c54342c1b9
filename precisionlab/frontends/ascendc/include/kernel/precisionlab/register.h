// Vector and mask registers, and the enumerations of the register API.
#pragma once

#include "precisionlab/core.h"
#include "precisionlab/modes.h"

namespace precisionlab {

// 64 lanes of 64 bits. An instruction that knows only single registers is refused when it takes one of these.
struct RegisterPair {
    operator Register&() const { refuse("this instruction on a register pair (RegTraitNumTwo)"); }
    Register* operator&() const { return &static_cast<Register&>(*this); }
    Register low, high;
};

}  // namespace precisionlab

namespace AscendC {
namespace Reg {

enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN = -1, NO_SAT, SAT };
enum class MaskMergeMode { UNKNOWN, MERGING, ZEROING };
enum class IndexOrder { INCREASE_ORDER, DECREASE_ORDER };
enum class HighLowPart { LOWEST, HIGHEST };
enum class PostLiteral { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class MaskPattern { ALL, VL1, VL2, VL3, VL4, VL8, VL16, VL32, VL64, VL128, M3, M4, H, Q, ALLF };
enum class MemType { VEC_STORE, VEC_LOAD, SCALAR_STORE, SCALAR_LOAD, VEC_ALL, SCALAR_ALL };
enum class GatherMaskMode { NO_STORE_REG, STORE_REG };
enum class PairReduce { SUM };
using AscendC::ReduceType;

struct DefaultType {};

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};

struct RegTrait {
    int REG_NUM = 1;
};
inline constexpr RegTrait RegTraitNumOne = {1};
inline constexpr RegTrait RegTraitNumTwo = {2};

// Every type has the same layout, because kernels reinterpret a register by casting a reference to it.
template <typename T, const RegTrait& regTrait = RegTraitNumOne>
struct RegTensor {
    using ActualT = T;
    static constexpr RegTrait trait = regTrait;
    static constexpr int REG_NUM = regTrait.REG_NUM;

    RegTensor() : lanes() {}
    union {
        std::conditional_t<REG_NUM == 1, precisionlab::Register, precisionlab::RegisterPair> lanes;
        precisionlab::Register reg[REG_NUM];
    };
};

struct MaskReg {
    MaskReg() {}

    precisionlab::Register lanes;
};

struct AddrReg {
    // In bytes.
    int64_t offset = 0;
};

struct UnalignReg {
    precisionlab::Remainder remainder;
};
using UnalignRegForLoad = UnalignReg;
using UnalignRegForStore = UnalignReg;

template <MemType, MemType>
void LocalMemBar() {}

using AscendC::ClearSpr;
using AscendC::GetSpr;

}  // namespace Reg

namespace MicroAPI = Reg;

}  // namespace AscendC

namespace precisionlab {

template <typename T>
concept Vector = requires { typename T::ActualT; };

template <Vector U>
constexpr int kLaneBytes = sizeof(typename U::ActualT);

template <Vector U>
RegisterOperand in(const U& vector, int part = 0) {
    if constexpr (U::REG_NUM == 2) {
        return {type_of<typename U::ActualT>(), &vector.lanes.low, 0, 0, &vector.lanes.high};
    } else {
        return {type_of<typename U::ActualT>(), &vector.lanes, 0, part};
    }
}

inline RegisterOperand in(const AscendC::Reg::MaskReg& mask) { return {Type::Bit, &mask.lanes}; }

template <Vector U, typename Given>
RegisterOperand scalar_for(const Given& value) {
    return {type_of<typename U::ActualT>(), nullptr, bits_as<typename U::ActualT>(value)};
}

constexpr bool merges(AscendC::Reg::MaskMergeMode mode) {
    return mode == AscendC::Reg::MaskMergeMode::MERGING;
}

}  // namespace precisionlab
