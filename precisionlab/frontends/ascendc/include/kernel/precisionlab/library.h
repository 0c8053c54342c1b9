// The high-level library: the functions that the lab's catalogue has, Broadcast, and reductions by pattern.
#pragma once

#include "precisionlab/arithmetic.h"
#include "precisionlab/arrange.h"

namespace AscendC {

enum class TanhAlgo { INTRINSIC, SUBSECTION_COMPENSATION };
enum class ErfAlgo { PADE_APPROXIMATION, SUBSECTION_POLYNOMIAL_APPROXIMATION };
enum class SinAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class CosAlgo { POLYNOMIAL_APPROXIMATION, RADIAN_REDUCTION };
enum class AtanAlgo { TAYLOR_EXPANSION, POLYNOMIAL_APPROXIMATION };
enum class PowerAlgo { INTRINSIC, DOUBLE_FLOAT_TECH };
enum class FmodAlgo { NORMAL, ITERATION_COMPENSATION };

#define PL_CONFIG(Name, ...)  \
    struct Name##Config {     \
        Name##Algo algo = {}; \
        __VA_ARGS__           \
    };
PL_CONFIG(Tanh)
PL_CONFIG(Erf)
PL_CONFIG(Sin)
PL_CONFIG(Cos)
PL_CONFIG(Atan)
PL_CONFIG(Power)
PL_CONFIG(Fmod, uint32_t iterationNum = 11;)
#undef PL_CONFIG

struct FmaConfig {
    bool isReuseSource = false;
};

namespace Pattern::Reduce {
struct AR {};
struct RA {};
}  // namespace Pattern::Reduce

struct BroadcastTiling {
    uint32_t rank;
};

}  // namespace AscendC

namespace precisionlab {

// For the formulas that differ between the chips.
constexpr const char* kChip = kIs950 ? "950" : "910B";

using Scratch = AscendC::LocalTensor<uint8_t>;

// A library function takes scratch memory, a count, both or neither.
template <typename T>
Form library_form(const AscendC::LocalTensor<T>&, const Scratch&, uint32_t count) {
    return by_count(count);
}

template <typename T>
Form library_form(const AscendC::LocalTensor<T>&, uint32_t count) {
    return by_count(count);
}

template <typename T>
Form library_form(const AscendC::LocalTensor<T>& src, const Scratch& = {}) {
    return by_count(src.GetSize());
}

// For a function whose formula is known only on the 950.
template <typename T, typename... Rest>
void library_function(Operation operation, const AscendC::LocalTensor<T>& dst,
                      const AscendC::LocalTensor<T>& src, const Rest&... rest) {
    if (!kIs950) {
        refuse("the 910B's formula for this library function");
    }
    unary(operation, dst, src, library_form(src, rest...));
}

constexpr int kMostAxes = 9;

inline void broadcast(Place to, Place from, int64_t size, int rank, const uint32_t* to_shape,
                      const uint32_t* from_shape) {
    Axis axes[kMostAxes];
    int64_t to_stride = size, from_stride = size;
    for (int axis = rank - 1; axis >= 0; --axis) {
        axes[axis] = {to_shape[axis], to_stride, from_shape[axis] == 1 ? 0 : from_stride};
        to_stride *= to_shape[axis];
        from_stride *= from_shape[axis];
    }
    copy(to, from, size, axes, rank);
}

// A row of the table in instructions.py.
constexpr const char* order_of_sum(bool along_rows, int64_t row_bytes, bool reuses_source) {
    if (!kIs950) {
        return along_rows ? "paired row" : "columns, from zero";
    }
    if (row_bytes % kBlockBytes) {
        return along_rows ? "unaligned row" : "columns";
    }
    if (along_rows) {
        return reuses_source ? "row" : "row, kept";
    }
    const bool is_wide = row_bytes > kRegisterBytes / 2 && row_bytes <= kRegisterBytes;
    return !is_wide ? "columns" : reuses_source ? "wide columns" : "wide columns, kept";
}

// The 950 takes rows as they lie, and the 910B takes each to start on a block.
template <typename Pattern, typename T>
void reduce_pattern(AscendC::ReduceType type, bool reuses_source, const AscendC::LocalTensor<T>& dst,
                    const AscendC::LocalTensor<T>& src, const uint32_t* shape) {
    constexpr int64_t size = sizeof(T);
    constexpr bool along_rows = std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>;
    const int64_t bytes = shape[1] * size;
    const Axis rows = {shape[0], size,
                       kIs950 ? bytes : (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes};
    const Axis columns = {shape[1], size, size};
    const char* order = order_of_sum(along_rows, bytes, reuses_source);
    reduce_lines({name_of(type), order}, lanes(dst), lanes(src), along_rows ? rows : columns,
                 along_rows ? columns : rows);
}

}  // namespace precisionlab

namespace AscendC {

#define PL_FUNCTION(Name) void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Rest&... rest)

template <typename T, bool isReuseSource = false, typename... Rest>
PL_FUNCTION(Silu) {
    precisionlab::library_function({"silu", "library"}, dst, src, rest...);
}

// Both chips have these.
#define PL_LIBRARY(Name, ...)                                                                   \
    template <typename T, bool isReuseSource = false, typename... Rest>                         \
    PL_FUNCTION(Name) {                                                                         \
        precisionlab::unary({__VA_ARGS__}, dst, src, precisionlab::library_form(src, rest...)); \
    }

PL_LIBRARY(Log, "ln")
PL_LIBRARY(Log2, "log2")
PL_LIBRARY(Log10, "log10")
PL_LIBRARY(Sign, "sign")
PL_LIBRARY(Sigmoid, precisionlab::kIs950 ? "sigmoid" : "sigmoid_in_its_type")
PL_LIBRARY(Floor, "floor")
PL_LIBRARY(Ceil, "ceil")
PL_LIBRARY(Round, "round")
PL_LIBRARY(Trunc, "trunc")
PL_LIBRARY(Asin, "asin", precisionlab::kChip)
PL_LIBRARY(Acos, "acos", precisionlab::kChip)
PL_LIBRARY(Asinh, "asinh", precisionlab::kChip)
PL_LIBRARY(Acosh, "acosh", precisionlab::kChip)
PL_LIBRARY(Tan, "tan", precisionlab::kChip)

template <typename T, bool isReuseSource = false, AtanConfig config = AtanConfig{}, typename... Rest>
PL_FUNCTION(Atan) {
    const bool is_default = !precisionlab::kIs950 || config.algo == AtanAlgo::TAYLOR_EXPANSION;
    precisionlab::unary({is_default ? "atan" : "fitted_atan", precisionlab::kChip}, dst, src,
                        precisionlab::library_form(src, rest...));
}

template <typename T, bool isReuseSource = false, typename... Rest>
PL_FUNCTION(Erfc) {
    precisionlab::library_function({"erfc", precisionlab::kChip}, dst, src, rest...);
}

// With no terms of a series it is the instruction.
template <typename T, uint8_t taylorExpandLevel, bool isReuseSource = false, typename... Rest>
    requires(sizeof...(Rest) <= 2)
PL_FUNCTION(Exp) {
    if (taylorExpandLevel) {
        precisionlab::refuse("Exp with a taylorExpandLevel above 0");
    }
    precisionlab::unary({"exp"}, dst, src, precisionlab::library_form(src, rest...));
}

template <FmaConfig = FmaConfig{}, typename T, typename... Rest>
void Fma(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         const LocalTensor<T>& src2, const Rest&... rest) {
    using namespace precisionlab;
    compute({"mul_add"}, lanes(dst), {lanes(src0), lanes(src1), lanes(src2)},
            library_form(dst, rest...).extent);
}

template <typename T, bool isReuseSource = false, TanhConfig config = TanhConfig{}, typename... Rest>
PL_FUNCTION(Tanh) {
    const bool is_default = !precisionlab::kIs950 || config.algo == TanhAlgo::INTRINSIC;
    precisionlab::unary({"tanh", is_default ? "intrinsic" : "compensated"}, dst, src,
                        precisionlab::library_form(src, rest...));
}

template <typename T, bool isReuseSource = false, ErfConfig config = ErfConfig{}, typename... Rest>
PL_FUNCTION(Erf) {
    const bool is_default = !precisionlab::kIs950 || config.algo == ErfAlgo::PADE_APPROXIMATION;
    precisionlab::unary({"erf", is_default ? "pade" : "piecewise"}, dst, src,
                        precisionlab::library_form(src, rest...));
}

#define PL_CIRCULAR(Name, operation)                                                          \
    template <typename T, bool isReuseSource = false, Name##Config config = Name##Config{},   \
              typename... Rest>                                                               \
    PL_FUNCTION(Name) {                                                                       \
        if (config.algo == Name##Algo::RADIAN_REDUCTION)                                      \
            precisionlab::refuse(#Name " with RADIAN_REDUCTION");                             \
        precisionlab::unary({operation}, dst, src, precisionlab::library_form(src, rest...)); \
    }

PL_CIRCULAR(Sin, "sin")
PL_CIRCULAR(Cos, "cos")

// The base or the exponent may be a scalar.
template <typename T, bool isReuseSource = false, PowerConfig config = PowerConfig{}, typename Base,
          typename Exponent, typename... Rest>
void Power(const LocalTensor<T>& dst, const Base& base, const Exponent& exponent, const Rest&... rest) {
    using namespace precisionlab;
    const auto operand = [](const auto& given) {
        if constexpr (Local<std::remove_cvref_t<decltype(given)>>) {
            return lanes(given);
        } else {
            return scalar<T>(given);
        }
    };
    compute({"pow", config.algo == PowerAlgo::INTRINSIC ? "intrinsic" : "double_float"}, lanes(dst),
            {operand(base), operand(exponent)}, library_form(dst, rest...).extent);
}

template <typename T, bool isReuseSource = false, FmodConfig config = FmodConfig{}, typename... Rest>
void Fmod(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
          const Rest&... rest) {
    constexpr const char* rounds[] = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10", "11"};
    static_assert(config.iterationNum >= 1 && config.iterationNum <= 11, "iterationNum is from 1 to 11");
    const bool is_plain = !precisionlab::kIs950 || config.algo == FmodAlgo::NORMAL;
    precisionlab::binary(
        {is_plain ? "fmod" : "iterated_fmod", is_plain ? "" : rounds[config.iterationNum - 1]}, dst, src0,
        src1, precisionlab::library_form(src0, rest...));
}

// Later terms are sums of earlier ones, so their errors grow. The 950 goes by registers. The 910B makes one
// block in scalar code, and goes by blocks and then by repeats.
template <typename T>
void Arange(const LocalTensor<T>& dst, const PrimT<T> first, const PrimT<T> step, const int32_t count) {
    using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, float>;
    constexpr int32_t repeat = ONE_REPEAT_BYTE_SIZE / sizeof(T);
    constexpr int32_t head = precisionlab::kIs950 ? repeat : ONE_BLK_SIZE / sizeof(T);
    int32_t done = count < head ? count : head;
    if (precisionlab::kIs950) {
        CreateVecIndex(dst, T(0), done);
        Muls(dst, dst, step, done);
        Adds(dst, dst, first, done);
    } else {
        for (int32_t place = 0; place < done; ++place) {
            dst.SetValue(place, T(Wide(first) + Wide(step) * Wide(place)));
        }
    }
    while (done < count) {
        const int32_t span = done < repeat ? head : repeat;
        Adds(dst[done], dst[done - span], T(Wide(step) * Wide(span)),
             count - done < span ? count - done : span);
        done += span;
    }
}

template <typename T>
void ArithProgression(const LocalTensor<T>& dst, const PrimT<T> first, const PrimT<T> step,
                      const int32_t count) {
    Arange(dst, first, step, count);
}

#define PL_GELU(Name, operation)                                                                            \
    template <typename T, bool highPrecision = false, bool highPerformance = false, typename... Rest>       \
    PL_FUNCTION(Name) {                                                                                     \
        if (highPerformance)                                                                                \
            precisionlab::refuse("this function with highPerformance");                                     \
        precisionlab::library_function({operation, highPrecision ? "high_precision" : "library"}, dst, src, \
                                       rest...);                                                            \
    }

PL_GELU(Gelu, "gelu")
PL_GELU(FasterGelu, "fast_gelu")

template <typename T, bool isReuseSource = false, typename... Rest>
void Xor(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
         const Rest&... rest) {
    precisionlab::binary({"xor"}, dst, src0, src1, precisionlab::library_form(src0, rest...));
}

template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,
               const uint32_t* srcShape, const LocalTensor<uint8_t>& = {}) {
    using namespace precisionlab;
    broadcast(place_of(dst), place_of(src), sizeof(T), rank, dstShape, srcShape);
}

template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>
void BroadCast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,
               const uint32_t* srcShape, const LocalTensor<uint8_t>& = {}) {
    Broadcast<T, rank, axis>(dst, src, dstShape, srcShape);
}

template <typename T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr>
void GetBroadcastTilingInfo(uint32_t rank, const uint32_t*, const uint32_t*, bool srcInnerPad,
                            BroadcastTiling& tiling) {
    if (srcInnerPad) {
        precisionlab::refuse("a broadcast with srcInnerPad");
    }
    if (rank > precisionlab::kMostAxes) {
        precisionlab::fault("a broadcast has more than %d axes", precisionlab::kMostAxes);
    }
    tiling = {rank};
}

template <typename T, int = -1, uint32_t* = nullptr, uint32_t* = nullptr, bool = false>
void Broadcast(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* dstShape,
               const uint32_t* srcShape, BroadcastTiling* tiling) {
    using namespace precisionlab;
    broadcast(place_of(dst), place_of(src), sizeof(T), tiling->rank, dstShape, srcShape);
}

#define PL_BY_PATTERN(Name, type)                                                                  \
    template <typename T, typename Pattern, bool isReuseSource = false>                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, bool) { \
        precisionlab::reduce_pattern<Pattern>(ReduceType::type, isReuseSource, dst, src, shape);   \
    }                                                                                              \
    template <typename T, typename Pattern, bool isReuseSource = false>                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,   \
              const uint32_t* shape, bool) {                                                       \
        precisionlab::reduce_pattern<Pattern>(ReduceType::type, isReuseSource, dst, src, shape);   \
    }

PL_BY_PATTERN(ReduceSum, SUM)
PL_BY_PATTERN(ReduceMax, MAX)
PL_BY_PATTERN(ReduceMin, MIN)
PL_BY_PATTERN(ReduceAny, MAX)
PL_BY_PATTERN(ReduceAll, MIN)

template <typename T, typename Pattern, bool isReuseSource = false>
void ReduceMean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t* shape, bool) {
    constexpr int reduced = std::is_same_v<Pattern, AscendC::Pattern::Reduce::AR>;
    precisionlab::reduce_pattern<Pattern>(ReduceType::SUM, isReuseSource, dst, src, shape);
    Muls(dst, dst, 1.0f / int32_t(shape[reduced]), shape[1 - reduced]);
}

template <typename T, typename Pattern, bool isReuseSource = false>
void ReduceMean(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
                const uint32_t* shape, bool padded) {
    ReduceMean<T, Pattern, isReuseSource>(dst, src, shape, padded);
}

#undef PL_FUNCTION
#undef PL_LIBRARY
#undef PL_CIRCULAR
#undef PL_GELU
#undef PL_BY_PATTERN

}  // namespace AscendC
