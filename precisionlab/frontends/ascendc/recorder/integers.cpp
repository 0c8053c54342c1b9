#include "integers.h"

#include <algorithm>
#include <cstring>

namespace precisionlab {
namespace {

// Holds every value of every integer type, and their sums.
__extension__ typedef __int128 Wide;
__extension__ typedef unsigned __int128 WideBits;

Wide widen(Type type, uint64_t bits) {
    const bool negative = is_signed(type) && (bits & sign_bit(type));
    return negative ? Wide(bits) - 2 * Wide(sign_bit(type)) : Wide(bits);
}

Wide times(Wide a, Wide b) { return Wide(WideBits(a) * WideBits(b)); }

bool holds(const char* predicate, Wide a, Wide b) {
    if (predicate[0] == 'e') {
        return a == b;
    }
    if (predicate[0] == 'n') {
        return a != b;
    }
    if (a == b) {
        return predicate[1] == 'e';
    }
    return (a < b) == (predicate[0] == 'l');
}

Wide shifted(const Instruction& it, Wide value, Wide left) {
    const int width = 8 * size_of(it.result);
    if (left >= width) {
        return 0;
    }
    return left >= 0 ? Wide(WideBits(value) << int(left)) : value >> int(std::min<Wide>(-left, width));
}

Wide converted(const Instruction& it, Wide value) {
    if (it.operation.saturation == Saturation::Off) {
        return value;
    }
    const Wide lowest = is_signed(it.result) ? -Wide(sign_bit(it.result)) : 0;
    return std::clamp(value, lowest, lowest + all_bits(it.result));
}

using Formula = Wide (*)(const Instruction& it, Wide a, Wide b, Wide c);

// Overflow wraps.
template <Formula formula>
bool elementwise(const Instruction& it, const uint64_t* operands, uint64_t& result) {
    Wide values[3] = {};
    for (uint32_t index = 0; index < it.arity; ++index) {
        values[index] = widen(it.operands[index], operands[index]);
    }
    result = uint64_t(formula(it, values[0], values[1], values[2])) & all_bits(it.result);
    return true;
}

template <Formula formula>
bool folded(const Instruction& it, const uint64_t* operands, uint64_t& result) {
    Wide total = widen(it.operands[0], operands[0]);
    for (uint32_t index = 1; index < it.arity; ++index) {
        total = formula(it, total, widen(it.operands[0], operands[index]), 0);
    }
    result = uint64_t(total) & all_bits(it.result);
    return true;
}

namespace formulas {

#define PL_FORMULA(name, value)                                                        \
    Wide name([[maybe_unused]] const Instruction& it, Wide a, [[maybe_unused]] Wide b, \
              [[maybe_unused]] Wide c) {                                               \
        return value;                                                                  \
    }
PL_FORMULA(add, a + b)
PL_FORMULA(sub, a - b)
PL_FORMULA(mul, times(a, b))
PL_FORMULA(mul_add, times(a, b) + c)
PL_FORMULA(mul_high, times(a, b) >> 8 * size_of(it.result))
PL_FORMULA(min, std::min(a, b))
PL_FORMULA(max, std::max(a, b))
PL_FORMULA(neg, -a)
PL_FORMULA(abs, a < 0 ? -a : a)
PL_FORMULA(relu, a < 0 ? 0 : a)
PL_FORMULA(both, a& b)
PL_FORMULA(either, a | b)
PL_FORMULA(differ, a ^ b)
PL_FORMULA(invert, ~a)
PL_FORMULA(shift_left, shifted(it, a, b))
PL_FORMULA(shift_right, shifted(it, a, -b))
PL_FORMULA(compare, holds(it.operation.option, a, b))
PL_FORMULA(select, a ? b : c)
PL_FORMULA(cast, converted(it, a))
#undef PL_FORMULA

}  // namespace formulas

// No document says what a division by zero gives.
bool divide(const Instruction& it, const uint64_t* operands, uint64_t& result) {
    if (!operands[1]) {
        return false;
    }
    result = uint64_t(widen(it.result, operands[0]) / widen(it.result, operands[1])) & all_bits(it.result);
    return true;
}

// Rises with the value, and puts -0 below +0.
Wide rank_of(Type type, uint64_t bits) {
    if (!is_float(type)) {
        return widen(type, bits);
    }
    const Wide magnitude = bits & ~sign_bit(type);
    return bits & sign_bit(type) ? -magnitude - 1 : magnitude;
}

int exponent_bias(Type type) { return int(infinity_bits(type) >> fraction_bits(type) >> 1); }

}  // namespace

Native integer_instruction(const char* name) {
    using namespace formulas;
    static const std::pair<const char*, Native> table[] = {
        {"add", elementwise<add>},
        {"atomic_add", elementwise<add>},
        {"sub", elementwise<sub>},
        {"mul", elementwise<mul>},
        {"mul_add", elementwise<mul_add>},
        {"axpy", elementwise<mul_add>},
        {"mul_high", elementwise<mul_high>},
        {"div", divide},
        {"min", elementwise<min>},
        {"max", elementwise<max>},
        {"neg", elementwise<neg>},
        {"abs", elementwise<formulas::abs>},
        {"relu", elementwise<relu>},
        {"and", elementwise<both>},
        {"or", elementwise<either>},
        {"xor", elementwise<differ>},
        {"not", elementwise<invert>},
        {"shift_left", elementwise<shift_left>},
        {"shift_right", elementwise<shift_right>},
        {"compare", elementwise<compare>},
        {"select", elementwise<formulas::select>},
        {"cast", elementwise<cast>},
        {"sum", folded<add>},
        {"greatest", folded<max>},
        {"least", folded<min>},
    };
    for (auto [known, native] : table) {
        if (std::strcmp(known, name) == 0) {
            return native;
        }
    }
    return nullptr;
}

bool exact_float(Type from, uint64_t bits, Type to, uint64_t& result) {
    if (to != Type::Fp16 && to != Type::Bf16 && to != Type::Fp32) {
        return false;
    }
    const Wide value = widen(from, bits);
    const uint64_t magnitude = uint64_t(value < 0 ? -value : value);
    result = 0;
    if (!magnitude) {
        return true;
    }
    const int exponent = 63 - __builtin_clzll(magnitude);
    const int fraction = fraction_bits(to);
    if (exponent > exponent_bias(to) || exponent - __builtin_ctzll(magnitude) > fraction) {
        return false;
    }
    // The leading one of the significand carries into the exponent field.
    const uint64_t significand = magnitude << (63 - exponent) >> (63 - fraction);
    result = (uint64_t(exponent + exponent_bias(to) - 1) << fraction) + significand;
    if (value < 0) {
        result |= sign_bit(to);
    }
    return true;
}

bool exact_integer(Type from, uint64_t bits, int64_t& result) {
    const int fraction = fraction_bits(from);
    const uint64_t magnitude = bits & ~sign_bit(from);
    const int exponent = int(magnitude >> fraction) - exponent_bias(from);
    result = 0;
    if (!magnitude) {
        return true;
    }
    if (exponent < 0 || exponent > fraction) {
        return false;
    }
    const uint64_t significand = (magnitude & ((1ull << fraction) - 1)) | 1ull << fraction;
    result = int64_t(significand >> (fraction - exponent));
    if (uint64_t(result) << (fraction - exponent) != significand) {
        return false;
    }
    if (bits & sign_bit(from)) {
        result = -result;
    }
    return true;
}

bool first_extreme(const Instruction& it, const uint64_t* operands, uint64_t& result) {
    const Type type = it.operands[0];
    const int direction = std::strcmp(it.operation.option, "greatest") == 0 ? 1 : -1;
    result = 0;
    for (uint32_t index = 0; index < it.arity; ++index) {
        if (is_float(type) && (operands[index] & ~sign_bit(type)) > infinity_bits(type)) {
            result = index;
            break;
        }
        if (direction * rank_of(type, operands[index]) > direction * rank_of(type, operands[result])) {
            result = index;
        }
    }
    result &= all_bits(it.result);
    return true;
}

bool join_bytes(const Instruction& it, const uint64_t* operands, uint64_t& result) {
    result = 0;
    for (uint32_t byte = 0; byte < it.arity / 2; ++byte) {
        result |= (operands[2 * byte] >> 8 * operands[2 * byte + 1] & 0xFF) << 8 * byte;
    }
    return true;
}

bool join_bits(const Instruction&, const uint64_t* operands, uint64_t& result) {
    result = 0;
    for (int bit = 0; bit < 8; ++bit) {
        result |= operands[bit] << bit;
    }
    return true;
}

bool take_bit(const Instruction&, const uint64_t* operands, uint64_t& result) {
    result = operands[0] >> operands[1] & 1;
    return true;
}

bool join_nibbles(const Instruction&, const uint64_t* operands, uint64_t& result) {
    result = (operands[0] & 15) | (operands[1] & 15) << 4;
    return true;
}

bool take_nibble(const Instruction&, const uint64_t* operands, uint64_t& result) {
    result = operands[0] >> operands[1] & 15;
    return true;
}

bool same_bits(const Instruction&, const uint64_t* operands, uint64_t& result) {
    result = operands[0];
    return true;
}

}  // namespace precisionlab
