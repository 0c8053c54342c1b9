// What an instruction does to one lane: cells in, cells out.
#pragma once

#include <string>

#include "tape.h"

namespace precisionlab {

// The node that these cells hold when they are read as `type`, or 0 if any is unwritten.
Id node_in(const Cell* cells, Type type);

// Python lists the integer instructions that can be steps of a program.
void allow_on_chip(const std::string& name, Type operand, Type result);

// An elementwise instruction, ready for its lanes.
class LaneInstruction {
public:
    LaneInstruction(Operation operation, Type result, const Type* operands, int arity);

    // `out` overlaps no operand.
    void run(Cell* out, const Cell* const* operands) const;

private:
    enum class Way { Copy, Select, Logic, Bitwise, Compute };

    bool run_on_chip(Cell* out, const Cell* const* operands) const;
    bool run_bitwise(Cell* out, const Cell* const* operands) const;
    bool run_sign_idiom(Cell* out, const Cell* a, const Cell* b) const;

    Way way_ = Way::Compute;
    Type type_;
    int size_;
    // The first letter of a bitwise instruction: and, or, xor or not.
    char logic_ = 0;
    Instruction* instruction_ = nullptr;
    // The same instruction as a step of the program, for integers that the chip computed.
    Instruction* on_chip_ = nullptr;
};

// `out` may be `chosen` or `other`.
void select_lane(Cell* out, Cell condition, const Cell* chosen, const Cell* other, Type type);

// Reduces `count` lanes that lie side by side, and returns the number of cells written.
int reduce_lanes(Cell* out, Operation operation, Type result, Type type, const Cell* lanes, size_t count,
                 Results results);
// What a reduction takes in place of a lane that is masked off.
void write_neutral(Cell* out, Operation operation, Type type);
// `first` plus `steps`, for an index.
void write_index(Cell* out, Type type, uint64_t first, int64_t steps);

Cell bit_of(Cell byte, int bit);
// A 4-bit element has a cell of its own while an instruction works on it.
Cell nibble_of(Cell byte, int half, Type type);
Cell byte_from_nibbles(Cell low, Cell high, Type type);
Cell byte_from_bits(const Cell* bits, int stride = 1);

}  // namespace precisionlab
