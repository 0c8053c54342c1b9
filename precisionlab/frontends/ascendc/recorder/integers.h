// Instructions on integers and bits. They round nothing, so the recorder does them itself.
#pragma once

#include "tape.h"

namespace precisionlab {

// Null if there is no such instruction on integers.
Native integer_instruction(const char* name);

// The float that equals an integer, if the type has one.
bool exact_float(Type from, uint64_t bits, Type to, uint64_t& result);
// The integer that equals a float, if there is one.
bool exact_integer(Type from, uint64_t bits, int64_t& result);

// The place of the first greatest or least operand, or of the first NaN.
bool first_extreme(const Instruction& instruction, const uint64_t* operands, uint64_t& result);
// The operands are pairs: a value, and which of its bytes to take.
bool join_bytes(const Instruction& instruction, const uint64_t* operands, uint64_t& result);
bool join_bits(const Instruction& instruction, const uint64_t* operands, uint64_t& result);
// The operands are a value and the place of a bit.
bool take_bit(const Instruction& instruction, const uint64_t* operands, uint64_t& result);
bool join_nibbles(const Instruction& instruction, const uint64_t* operands, uint64_t& result);
bool take_nibble(const Instruction& instruction, const uint64_t* operands, uint64_t& result);
bool same_bits(const Instruction& instruction, const uint64_t* operands, uint64_t& result);

}  // namespace precisionlab
