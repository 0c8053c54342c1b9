// The device's number types. Scalar code computes with them in the host's IEEE arithmetic.
#pragma once

#include <type_traits>

#include "precisionlab/keywords.h"

using half = _Float16;
using float16_t = half;
#define __bf16 bfloat16_t
using float32_t = float;

// In `*p = f(*p)`, g++ does not tell the recorder of a trivial copy into the argument, so these are spelled
// out.
#define PL_WATCHED_COPIES(Name)                             \
    constexpr Name(const Name& other) : bits(other.bits) {} \
    constexpr Name& operator=(const Name& other) {          \
        bits = other.bits;                                  \
        return *this;                                       \
    }

struct bfloat16_t {
    uint16_t bits;

    bfloat16_t() = default;
    PL_WATCHED_COPIES(bfloat16_t)
    template <typename T>
        requires std::is_arithmetic_v<T> || std::is_same_v<T, half>
    constexpr bfloat16_t(T value) : bits(rounded(__builtin_bit_cast(uint32_t, static_cast<float>(value)))) {}
    constexpr operator float() const { return __builtin_bit_cast(float, uint32_t(bits) << 16); }

    constexpr bfloat16_t& operator+=(float other) { return *this = *this + other; }
    constexpr bfloat16_t& operator-=(float other) { return *this = *this - other; }
    constexpr bfloat16_t& operator*=(float other) { return *this = *this * other; }
    constexpr bfloat16_t& operator/=(float other) { return *this = *this / other; }

private:
    static constexpr uint16_t rounded(uint32_t wide) {
        const bool is_nan = (wide & 0x7FFFFFFF) > 0x7F800000;
        return is_nan ? 0x7FFF : uint16_t((wide + 0x7FFF + (wide >> 16 & 1)) >> 16);
    }
};

namespace precisionlab {

// A type that scalar code can only move, or set to zero.
template <Type type>
struct Byte {
    static constexpr Type kType = type;
    uint8_t bits;

    Byte() = default;
    PL_WATCHED_COPIES(Byte)
    template <typename T>
        requires std::is_arithmetic_v<T>
    constexpr Byte(T value) : bits(0) {
        if (value != 0) {
            refuse("scalar conversions to 8-bit and 4-bit floats");
        }
    }
    explicit operator float() const { refuse("scalar conversions from 8-bit and 4-bit floats"); }
};

#undef PL_WATCHED_COPIES

// int4x2_t and int4b_t are different types.
struct SingleInt4 : Byte<Type::Int4> {
    using Byte::Byte;
};

template <typename T>
struct Complex {
    using EleType = T;
    T real, imag;

    Complex() = default;
    constexpr Complex(T real_part, T imaginary_part = 0) : real(real_part), imag(imaginary_part) {}
};

}  // namespace precisionlab

using fp8_e4m3fn_t = precisionlab::Byte<precisionlab::Type::E4m3>;
using fp8_e5m2_t = precisionlab::Byte<precisionlab::Type::E5m2>;
using hifloat8_t = precisionlab::Byte<precisionlab::Type::HiF8>;
using fp8_e8m0_t = precisionlab::Byte<precisionlab::Type::E8m0>;
using fp4x2_e2m1_t = precisionlab::Byte<precisionlab::Type::E2m1>;
using fp4x2_e1m2_t = precisionlab::Byte<precisionlab::Type::E1m2>;
using int4x2_t = precisionlab::Byte<precisionlab::Type::Int4>;
using int4b_t = precisionlab::SingleInt4;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using float4_e2m1x2_t = fp4x2_e2m1_t;
using float4_e1m2x2_t = fp4x2_e1m2_t;
using complex32 = precisionlab::Complex<half>;
using complex64 = precisionlab::Complex<float>;

namespace AscendC {
using ::complex32;
using ::complex64;
using ::fp8_e8m0_t;
using ::int4b_t;
using precisionlab::Complex;

template <typename T>
struct TensorTrait {
    using LiteType = T;
};
}  // namespace AscendC

namespace precisionlab {

template <typename T>
struct Primitive {
    using Type = T;
};
template <typename T>
struct Primitive<AscendC::TensorTrait<T>> {
    using Type = T;
};

template <typename Given>
consteval Type type_of() {
    using T = std::remove_cv_t<typename Primitive<Given>::Type>;
    if (std::is_same_v<T, float>) {
        return Type::Fp32;
    }
    if (std::is_same_v<T, half>) {
        return Type::Fp16;
    }
    if (std::is_same_v<T, bfloat16_t>) {
        return Type::Bf16;
    }
    if constexpr (requires { T::kType; }) {
        return T::kType;
    }
    if (!std::is_integral_v<T>) {
        return sizeof(T) == 4 ? Type::Complex32 : Type::Other64;
    }
    const Type with_sign = sizeof(T) == 1   ? Type::Int8
                           : sizeof(T) == 2 ? Type::Int16
                           : sizeof(T) == 4 ? Type::Int32
                                            : Type::Int64;
    return Type(int(with_sign) + std::is_unsigned_v<T>);
}

template <size_t size>
using Unsigned = std::conditional_t<
    size == 1, uint8_t,
    std::conditional_t<size == 2, uint16_t, std::conditional_t<size == 4, uint32_t, uint64_t>>>;

template <typename T>
constexpr uint64_t bits_of(T value) {
    if constexpr (requires { value.bits; }) {
        return value.bits;
    } else {
        return __builtin_bit_cast(Unsigned<sizeof(T)>, value);
    }
}

template <typename T>
constexpr T from_bits(uint64_t bits) {
    const auto narrow = static_cast<Unsigned<sizeof(T)>>(bits);
    if constexpr (requires(T value) { value.bits; }) {
        T value;
        value.bits = narrow;
        return value;
    } else {
        return __builtin_bit_cast(T, narrow);
    }
}

// A scalar operand in the type of the lanes that it meets.
template <typename T, typename Given>
constexpr uint64_t bits_as(const Given& value) {
    if constexpr (std::is_same_v<Given, bfloat16_t> && !std::is_same_v<T, bfloat16_t>) {
        return bits_of(static_cast<T>(static_cast<float>(value)));
    } else {
        return bits_of(static_cast<T>(value));
    }
}

// 4-bit elements lie two to a byte.
template <typename T>
constexpr int64_t bytes_of(int64_t count) {
    return is_nibble(type_of<T>()) ? count / 2 : count * int64_t(sizeof(typename Primitive<T>::Type));
}

}  // namespace precisionlab

namespace AscendC {
template <typename T>
using PrimT = typename precisionlab::Primitive<T>::Type;
}
