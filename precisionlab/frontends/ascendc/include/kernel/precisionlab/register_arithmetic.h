// Arithmetic, comparisons, casts and reductions on registers, in their new and old spellings.
#pragma once

#include "precisionlab/register.h"

namespace AscendC::Reg {

#define PL_SPECIFIC_MODE(Name, ...)                     \
    struct Name##SpecificMode {                         \
        MaskMergeMode mrgMode = MaskMergeMode::ZEROING; \
        __VA_ARGS__                                     \
        Name##Algo algo = Name##Algo::INTRINSIC;        \
    };

PL_SPECIFIC_MODE(Div, bool precisionMode = false;)
PL_SPECIFIC_MODE(Sqrt, bool precisionMode = false;)
PL_SPECIFIC_MODE(Exp)
PL_SPECIFIC_MODE(Ln)
PL_SPECIFIC_MODE(Log)
PL_SPECIFIC_MODE(Log2)
PL_SPECIFIC_MODE(Log10)
#undef PL_SPECIFIC_MODE

}  // namespace AscendC::Reg

namespace precisionlab {

// An instruction's `mode` is a MaskMergeMode, or a pointer to its own struct of settings.
template <typename Settings>
consteval bool merges(const Settings* settings) {
    return merges(settings->mrgMode);
}

consteval const char* register_mode(AscendC::Reg::MaskMergeMode) { return ""; }

template <typename Settings>
consteval const char* register_mode(const Settings* settings) {
    return mode_name(settings->algo);
}

// `precisionMode` and `algo` decide together, as docs/modes.md says.
consteval const char* register_mode(const AscendC::Reg::DivSpecificMode* settings) {
    using enum AscendC::DivAlgo;
    if (!settings->precisionMode) {
        return mode_name(settings->algo == DIFF_COMPENSATION ? INTRINSIC : settings->algo);
    }
    return mode_name(settings->algo == PRECISION_0ULP_FTZ_FALSE ? settings->algo : DIFF_COMPENSATION);
}

consteval const char* register_mode(const AscendC::Reg::SqrtSpecificMode* settings) {
    using enum AscendC::SqrtAlgo;
    if (settings->precisionMode) {
        return mode_name(FAST_INVERSE);
    }
    return mode_name(settings->algo == FAST_INVERSE ? INTRINSIC : settings->algo);
}

// Where the narrower of two types lies in a lane of the wider.
template <Vector U, Vector Other>
constexpr int part_of(AscendC::Reg::RegLayout layout) {
    if (is_nibble(type_of<typename U::ActualT>())) {
        return layout == AscendC::Reg::RegLayout::UNKNOWN ? 0 : int(layout);
    }
    return layout == AscendC::Reg::RegLayout::UNKNOWN || kLaneBytes<U> >= kLaneBytes<Other>
               ? 0
               : int(layout) % (kLaneBytes<Other> / kLaneBytes<U>);
}

template <Vector S, Vector V>
void reduce_register(AscendC::ReduceType type, S& dst, const V& src, const AscendC::Reg::MaskReg& mask,
                     int bytes) {
    const bool has_index = bytes == kRegisterBytes && type != AscendC::ReduceType::SUM;
    reduce({name_of(type)}, in(dst), in(src), mask.lanes, bytes / kLaneBytes<V>,
           has_index ? Results::ValueThenIndex : Results::Value);
}

// The carry out of an unsigned sum, or of a + ~b + 1 for a difference.
template <Vector U>
void add_with_carry(const char* operation, AscendC::Reg::MaskReg& carry, U& dst, const U& src0, const U& src1,
                    const AscendC::Reg::MaskReg& mask) {
    const Type type = type_of<Unsigned<kLaneBytes<U>>>();
    const U first = src0, second = src1;
    compute({operation}, in(dst), {in(first), in(second)}, &mask.lanes, false);
    if (operation[0] == 'a') {
        compute({"compare", "lt"}, in(carry), {{type, &dst.lanes}, {type, &first.lanes}}, &mask.lanes, false);
    } else {
        compute({"compare", "ge"}, in(carry), {{type, &first.lanes}, {type, &second.lanes}}, &mask.lanes,
                false);
    }
}

}  // namespace precisionlab

namespace AscendC::Reg {

#define PL_MERGE MaskMergeMode mode = MaskMergeMode::ZEROING
#define PL_VECTOR precisionlab::Vector
#define PL_ISSUE(operation, option, ...) \
    using namespace precisionlab;        \
    compute({operation, option}, in(dst), {__VA_ARGS__}, &mask.lanes, merges(mode))

#define PL_UNARY(Name, operation)                              \
    template <typename T = DefaultType, PL_MERGE, PL_VECTOR U> \
    void Name(U& dst, U& src, MaskReg& mask) {                 \
        PL_ISSUE(operation, "", in(src));                      \
    }

PL_UNARY(Abs, "abs")
PL_UNARY(Neg, "neg")
PL_UNARY(Not, "not")
PL_UNARY(Relu, "relu")

#define PL_UNARY_WITH_MODE(Name, operation)                                              \
    template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, PL_VECTOR U> \
    void Name(U& dst, U& src, MaskReg& mask) {                                           \
        PL_ISSUE(operation, register_mode(mode), in(src));                               \
    }

PL_UNARY_WITH_MODE(Exp, "exp")
PL_UNARY_WITH_MODE(Sqrt, "sqrt")
PL_UNARY_WITH_MODE(Ln, "ln")
PL_UNARY_WITH_MODE(Log, "ln")
PL_UNARY_WITH_MODE(Log2, "log2")
PL_UNARY_WITH_MODE(Log10, "log10")

#define PL_BINARY(Name, operation, ...)                        \
    template <typename T = DefaultType, PL_MERGE, PL_VECTOR U> \
    void Name(U& dst, U& src0, U& src1, MaskReg& mask) {       \
        PL_ISSUE(operation, "", __VA_ARGS__);                  \
    }

PL_BINARY(Add, "add", in(src0), in(src1))
PL_BINARY(Sub, "sub", in(src0), in(src1))
PL_BINARY(Mul, "mul", in(src0), in(src1))
PL_BINARY(Max, "max", in(src0), in(src1))
PL_BINARY(Min, "min", in(src0), in(src1))
PL_BINARY(And, "and", in(src0), in(src1))
PL_BINARY(Or, "or", in(src0), in(src1))
PL_BINARY(Xor, "xor", in(src0), in(src1))
PL_BINARY(Prelu, "leaky_relu", in(src0), in(src1))
PL_BINARY(AbsSub, "abs_sub", in(src0), in(src1))
PL_BINARY(FusedAbsSub, "abs_sub", in(src0), in(src1))
PL_BINARY(MulAddDst, "mul_add", in(src0), in(src1), in(dst))
PL_BINARY(Mula, "mul_add", in(src0), in(src1), in(dst))
PL_BINARY(MulDstAdd, "mul_add", in(dst), in(src0), in(src1))
PL_BINARY(FusedMulDstAdd, "mul_add", in(dst), in(src0), in(src1))

template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, PL_VECTOR U>
void Div(U& dst, U& src0, U& src1, MaskReg& mask) {
    PL_ISSUE("div", register_mode(mode), in(src0), in(src1));
}

template <typename T = DefaultType, PL_VECTOR U>
void Mull(U& low, U& dst, U& src0, U& src1, MaskReg& mask) {
    constexpr auto mode = MaskMergeMode::ZEROING;
    U product;
    Mul(product, src0, src1, mask);
    PL_ISSUE("mul_high", "", in(src0), in(src1));
    low = product;
}

template <typename T = DefaultType, PL_VECTOR U>
void Add(MaskReg& carry, U& dst, U& src0, U& src1, MaskReg& mask) {
    precisionlab::add_with_carry("add", carry, dst, src0, src1, mask);
}

template <typename T = DefaultType, PL_VECTOR U>
void Sub(MaskReg& carry, U& dst, U& src0, U& src1, MaskReg& mask) {
    precisionlab::add_with_carry("sub", carry, dst, src0, src1, mask);
}

#define PL_WITH_SCALAR(Name, operation, ...)                                   \
    template <typename T = DefaultType, typename Value, PL_MERGE, PL_VECTOR U> \
    void Name(U& dst, U& src, Value value, MaskReg& mask) {                    \
        PL_ISSUE(operation, "", in(src), scalar_for<U>(value), __VA_ARGS__);   \
    }

PL_WITH_SCALAR(Adds, "add")
PL_WITH_SCALAR(Muls, "mul")
PL_WITH_SCALAR(Maxs, "max")
PL_WITH_SCALAR(Mins, "min")
PL_WITH_SCALAR(LeakyRelu, "leaky_relu")
PL_WITH_SCALAR(ShiftLefts, "shift_left")
PL_WITH_SCALAR(ShiftRights, "shift_right")
PL_WITH_SCALAR(Axpy, "axpy", in(dst))

#define PL_SHIFT(Name, operation)                                                                 \
    template <typename = DefaultType, typename = DefaultType, PL_MERGE, PL_VECTOR U, PL_VECTOR V> \
    void Name(U& dst, U& src, V& bits, MaskReg& mask) {                                           \
        PL_ISSUE(operation, "", in(src), in(bits));                                               \
    }

PL_SHIFT(ShiftLeft, "shift_left")
PL_SHIFT(ShiftRight, "shift_right")

#define PL_EXP_SUB(Name)                                                                                    \
    template <typename = DefaultType, typename = DefaultType, RegLayout layout = RegLayout::ZERO, PL_MERGE, \
              PL_VECTOR S, PL_VECTOR V>                                                                     \
    void Name(S& dst, V& src0, V& src1, MaskReg& mask) {                                                    \
        constexpr int part = precisionlab::part_of<V, S>(layout);                                           \
        MaskReg shifted;                                                                                    \
        precisionlab::rearrange(shifted.lanes, nullptr, &mask.lanes, VECTOR_REG_WIDTH - 2 * part,           \
                                {256, 256, 0});                                                             \
        precisionlab::compute({"exp_sub"}, precisionlab::in(dst),                                           \
                              {precisionlab::in(src0, part), precisionlab::in(src1, part)}, &shifted.lanes, \
                              precisionlab::merges(mode));                                                  \
    }

// Its mask goes by the even lanes, whichever are read.
PL_EXP_SUB(ExpSub)
PL_EXP_SUB(FusedExpSub)

#define PL_MULS_CAST(Name)                                                                                   \
    template <typename = DefaultType, typename = DefaultType, typename Value,                                \
              RegLayout layout = RegLayout::ZERO, PL_VECTOR S, PL_VECTOR V>                                  \
    void Name(S& dst, V& src, Value value, MaskReg& mask) {                                                  \
        using namespace precisionlab;                                                                        \
        compute({"muls_cast"}, in(dst, part_of<S, V>(layout)), {in(src), scalar_for<V>(value)}, &mask.lanes, \
                false);                                                                                      \
    }

PL_MULS_CAST(MulsCast)
PL_MULS_CAST(FusedMulsCast)

template <typename = DefaultType, typename = DefaultType, CastTrait trait = CastTrait{}, PL_VECTOR S,
          PL_VECTOR V>
void Cast(S& dst, V& src, MaskReg& mask) {
    using namespace precisionlab;
    constexpr Saturation saturations[] = {Saturation::Default, Saturation::Off, Saturation::On};
    compute({"cast", name_of(trait.roundMode), saturations[int(trait.satMode) + 1]},
            in(dst, part_of<S, V>(trait.layoutMode)), {in(src, part_of<V, S>(trait.layoutMode))}, &mask.lanes,
            merges(trait.mrgMode));
}

template <typename T = DefaultType, RoundMode rounding = RoundMode::CAST_NONE, PL_MERGE, PL_VECTOR U>
void Truncate(U& dst, U& src, MaskReg& mask) {
    PL_ISSUE("cast", name_of(rounding == RoundMode::CAST_NONE ? RoundMode::CAST_RINT : rounding), in(src));
}

template <typename T = DefaultType, CMPMODE predicate = CMPMODE::EQ, PL_VECTOR U>
void Compare(MaskReg& dst, U& src0, U& src1, MaskReg& mask) {
    constexpr auto mode = MaskMergeMode::ZEROING;
    PL_ISSUE("compare", name_of(predicate), in(src0), in(src1));
}

#define PL_COMPARE_SCALAR(Name)                                                                       \
    template <typename T = DefaultType, CMPMODE predicate = CMPMODE::EQ, PL_VECTOR U, typename Value> \
    void Name(MaskReg& dst, U& src, Value value, MaskReg& mask) {                                     \
        constexpr auto mode = MaskMergeMode::ZEROING;                                                 \
        PL_ISSUE("compare", name_of(predicate), in(src), scalar_for<U>(value));                       \
    }

PL_COMPARE_SCALAR(Compares)
PL_COMPARE_SCALAR(CompareScalar)

template <typename T = DefaultType, PL_VECTOR U>
void Select(U& dst, U& src0, U& src1, MaskReg& mask) {
    using namespace precisionlab;
    compute({"select"}, in(dst), {in(mask), in(src0), in(src1)}, nullptr, false);
}

template <ReduceType type = ReduceType::SUM, typename = DefaultType, typename = DefaultType, PL_MERGE,
          PL_VECTOR S, PL_VECTOR V>
void Reduce(S& dst, V src, MaskReg mask) {
    precisionlab::reduce_register(type, dst, src, mask, VECTOR_REG_WIDTH);
}

template <ReduceType type = ReduceType::SUM, typename = DefaultType, PL_MERGE, PL_VECTOR S, PL_VECTOR V>
void ReduceDataBlock(S& dst, V src, MaskReg mask) {
    precisionlab::reduce_register(type, dst, src, mask, ONE_BLK_SIZE);
}

template <ReduceType type, typename, typename, PL_MERGE, PL_VECTOR S, PL_VECTOR V>
void ReduceDataBlock(S& dst, V src, MaskReg mask) {
    precisionlab::reduce_register(type, dst, src, mask, ONE_BLK_SIZE);
}

template <PairReduce = PairReduce::SUM, typename = DefaultType, PL_MERGE, PL_VECTOR U>
void PairReduceElem(U& dst, U src, MaskReg mask) {
    precisionlab::reduce_register(ReduceType::SUM, dst, src, mask, 2 * precisionlab::kLaneBytes<U>);
}

template <typename = DefaultType, typename = DefaultType, PL_MERGE, PL_VECTOR S, PL_VECTOR V>
void ReduceSum(S& dst, V src, MaskReg mask) {
    precisionlab::reduce_register(ReduceType::SUM, dst, src, mask, VECTOR_REG_WIDTH);
}

#define PL_REDUCE(Name, type, bytes)                                            \
    template <typename T = DefaultType, PL_MERGE, PL_VECTOR U>                  \
    void Name(U& dst, U src, MaskReg mask) {                                    \
        precisionlab::reduce_register(ReduceType::type, dst, src, mask, bytes); \
    }

PL_REDUCE(ReduceMax, MAX, VECTOR_REG_WIDTH)
PL_REDUCE(ReduceMin, MIN, VECTOR_REG_WIDTH)
PL_REDUCE(ReduceSumWithDataBlock, SUM, ONE_BLK_SIZE)
PL_REDUCE(ReduceMaxWithDataBlock, MAX, ONE_BLK_SIZE)
PL_REDUCE(ReduceMinWithDataBlock, MIN, ONE_BLK_SIZE)

#undef PL_MERGE
#undef PL_VECTOR
#undef PL_ISSUE
#undef PL_UNARY
#undef PL_UNARY_WITH_MODE
#undef PL_BINARY
#undef PL_WITH_SCALAR
#undef PL_SHIFT
#undef PL_EXP_SUB
#undef PL_MULS_CAST
#undef PL_COMPARE_SCALAR
#undef PL_REDUCE

}  // namespace AscendC::Reg
