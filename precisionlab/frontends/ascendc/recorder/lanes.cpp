#include "lanes.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <tuple>

#include "integers.h"

namespace precisionlab {
namespace {

std::set<std::tuple<Type, Type, std::string>> integer_steps;

bool chip_has(const char* name, Type operand, Type result) {
    return integer_steps.count({operand, result, name});
}

bool named(Operation operation, const char* name) { return std::strcmp(operation.name, name) == 0; }

Instruction& elementwise_at_site(Operation operation, Type result, Type operand, uint32_t arity,
                                 Native native = nullptr) {
    return tape.find({0, operation, Role::Elementwise, result, {operand, operand, operand}, arity, native});
}

// The node whose bytes these are, all of them and in order; otherwise 0.
Id whole_node(const Cell* cells, int size) {
    if (!is_node(cells[0]) || byte_of(cells[0])) {
        return 0;
    }
    for (int byte = 1; byte < size; ++byte) {
        if (cells[byte] != cells[0] + byte) {
            return 0;
        }
    }
    const Id id = node_of(cells[0]);
    return size_of(tape.type_of(id)) == size ? id : 0;
}

Id joined_node(const Cell* cells, Type type) {
    const int size = size_of(type);
    if (std::count(cells, cells + size, kUnwritten)) {
        return 0;
    }
    if (type == Type::Fp32 && cells[0] == kZero && cells[1] == kZero) {
        const Id half = whole_node(cells + 2, 2);
        if (half && tape.type_of(half) == Type::Bf16) {
            return tape.append(elementwise_at_site({"cast", "none"}, type, Type::Bf16, 1), &half);
        }
    }
    Id operands[2 * kWidestLane];
    for (int byte = 0; byte < size; ++byte) {
        const Cell cell = cells[byte];
        operands[2 * byte] = is_node(cell) ? node_of(cell) : tape.constant(Type::UInt8, cell & 0xFF);
        operands[2 * byte + 1] = tape.constant(Type::UInt8, is_node(cell) ? byte_of(cell) : 0);
    }
    return tape.append(elementwise_at_site({"join bytes"}, type, Type::UInt8, 2 * size, join_bytes),
                       operands);
}

// As node_in, for an instruction that looks only at bits.
Id bits_in(const Cell* cells, Type type) {
    const Id id = whole_node(cells, size_of(type));
    return id ? id : node_in(cells, type);
}

Cell select_bit(Cell condition, Cell chosen, Cell other) {
    if (is_plain(condition)) {
        return condition == kTrue ? chosen : other;
    }
    if (condition == kUnwritten) {
        return kUnwritten;
    }
    if (chosen == other) {
        return chosen;
    }
    if (chosen == kTrue && other == kZero) {
        return condition;
    }
    const Id operands[] = {node_of(condition), node_in(&chosen, Type::Bit), node_in(&other, Type::Bit)};
    return node_cell(tape.append(elementwise_at_site({"select"}, Type::Bit, Type::Bit, 3), operands), 0);
}

Cell logic_bit(char logic, Cell a, Cell b) {
    if (logic == 'n') {
        return select_bit(a, kZero, kTrue);
    }
    if (is_plain(b) || a == kUnwritten) {
        std::swap(a, b);
    }
    if (logic == 'a') {
        return select_bit(a, b, kZero);
    }
    if (logic == 'o') {
        return select_bit(a, kTrue, b);
    }
    return a == kZero ? b : select_bit(a, logic_bit('n', b, b), b);
}

bool is_packed_mask(Cell cell) {
    return is_node(cell) && tape.instruction_of(node_of(cell)).native == join_bits;
}

// One byte of a bitwise instruction, where that needs no computed value.
bool logic_byte(char logic, Cell a, Cell b, Cell& out) {
    if (is_plain(a) && is_plain(b)) {
        out = plain(logic == 'a' ? a & b : logic == 'o' ? a | b : logic == 'x' ? a ^ b : ~a);
        return true;
    }
    if (is_plain(a)) {
        std::swap(a, b);
    }
    if (b == kZero || (b == plain(0xFF) && logic != 'x')) {
        out = (b == kZero) == (logic == 'a') ? b : a;
        return true;
    }
    if (a == kUnwritten || b == kUnwritten) {
        out = kUnwritten;
        return true;
    }
    if (!is_packed_mask(a) || !(is_packed_mask(b) || is_plain(b))) {
        return false;
    }
    Cell bits[8];
    for (int bit = 0; bit < 8; ++bit) {
        bits[bit] = logic_bit(logic, bit_of(a, bit), bit_of(b, bit));
    }
    out = byte_from_bits(bits);
    return true;
}

bool control_bit(int bit) { return core().control >> bit & 1; }

Saturation saturation_of(Operation operation, Type result) {
    if (!named(operation, "cast")) {
        const bool computes = !named(operation, "copy") && !named(operation, "select");
        return computes && result == Type::Fp16 && !control_bit(48) ? Saturation::On : Saturation::Default;
    }
    if (result == Type::Fp32) {
        return Saturation::Default;
    }
    Saturation chosen = control_bit(60) ? Saturation::Default : operation.saturation;
    if (chosen == Saturation::Default && !is_float(result) && control_bit(59)) {
        chosen = Saturation::Off;
    }
    if (chosen == Saturation::Default && is_float(result) && !control_bit(48)) {
        chosen = Saturation::On;
    }
    return chosen == Saturation::On && is_float(result) && control_bit(50) ? Saturation::KeepNan : chosen;
}

void require_number(Type type, Operation operation) {
    if (is_nibble(type) && !named(operation, "cast")) {
        refuse("instructions on 4-bit numbers, other than casts");
    }
    if (type == Type::Complex32 || type == Type::Other64) {
        refuse("instructions on complex numbers or doubles");
    }
}

// Gives plain bytes at once if the instruction is the recorder's own and the operands are plain.
template <typename CellsOf, typename TypeOf>
void issue(Cell* out, Instruction& instruction, CellsOf cells_of, TypeOf type_of, uint64_t* bits, Id* ids) {
    const int size = size_of(instruction.result);
    if (instruction.native) {
        uint32_t index = 0;
        while (index < instruction.arity &&
               read_plain(cells_of(index), size_of(type_of(index)), bits[index])) {
            ++index;
        }
        if (index == instruction.arity) {
            uint64_t result;
            return instruction.native(instruction, bits, result) ? write_plain(out, result, size)
                                                                 : write_node(out, 0, size);
        }
    }
    for (uint32_t index = 0; index < instruction.arity; ++index) {
        ids[index] = (instruction.native ? bits_in : node_in)(cells_of(index), type_of(index));
        if (!ids[index]) {
            return write_node(out, 0, size);
        }
    }
    write_node(out, tape.append(instruction, ids), size);
}

void issue_elementwise(Cell* out, Instruction& instruction, const Cell* const* operands) {
    uint64_t bits[3];
    Id ids[3];
    issue(
        out, instruction, [&](int index) { return operands[index]; },
        [&](int index) { return instruction.operands[index]; }, bits, ids);
}

void issue_reduction(Cell* out, Operation operation, Type result, Type type, const Cell* lanes, size_t count,
                     Native native) {
    static std::vector<uint64_t> bits;
    static std::vector<Id> ids;
    bits.resize(count);
    ids.resize(count);
    Instruction& instruction =
        tape.find({0, operation, Role::Reduction, result, {type}, uint32_t(count), native});
    issue(
        out, instruction, [&](size_t index) { return lanes + index * size_of(type); },
        [&](size_t) { return type; }, bits.data(), ids.data());
}

Native require_integer_instruction(Operation operation) {
    const Native native = integer_instruction(operation.name);
    if (!native) {
        refuse("this instruction on integers");
    }
    return native;
}

}  // namespace

void allow_on_chip(const std::string& name, Type operand, Type result) {
    integer_steps.emplace(operand, result, name);
}

Id node_in(const Cell* cells, Type type) {
    const int size = size_of(type);
    if (const Id id = whole_node(cells, size)) {
        if (tape.type_of(id) == type) {
            return id;
        }
        return tape.append(elementwise_at_site({"reinterpret"}, type, type, 1, same_bits), &id);
    }
    uint64_t bits;
    return read_plain(cells, size, bits) ? tape.constant(type, bits) : joined_node(cells, type);
}

LaneInstruction::LaneInstruction(Operation operation, Type result, const Type* operands, int arity)
    : type_(result), size_(size_of(result)) {
    if (named(operation, "copy") || named(operation, "select")) {
        way_ = named(operation, "copy") ? Way::Copy : Way::Select;
        return;
    }
    Instruction wanted = {0, operation, Role::Elementwise, result, {}, uint32_t(arity)};
    std::copy_n(operands, arity, wanted.operands);
    if (named(operation, "and") || named(operation, "or") || named(operation, "xor") ||
        named(operation, "not")) {
        logic_ = operation.name[0];
        way_ = result == Type::Bit ? Way::Logic : Way::Bitwise;
        wanted.result = wanted.operands[0] = wanted.operands[1] = unsigned_type(size_);
    }
    require_number(wanted.result, operation);
    require_number(wanted.operands[0], operation);
    wanted.operation.saturation = saturation_of(operation, wanted.result);
    if (is_integer(wanted.operands[0]) && !is_float(wanted.result) && !is_nibble(wanted.result)) {
        wanted.native = require_integer_instruction(operation);
    }
    instruction_ = &tape.find(wanted);
    if (wanted.native && chip_has(operation.name, wanted.operands[0], wanted.result)) {
        wanted.native = nullptr;
        on_chip_ = &tape.find(wanted);
    }
}

void LaneInstruction::run(Cell* out, const Cell* const* operands) const {
    switch (way_) {
        case Way::Copy:
            for (int byte = 0; byte < size_; ++byte) {
                out[byte] = operands[0][byte];
            }
            return;
        case Way::Select:
            return select_lane(out, *operands[0], operands[1], operands[2], type_);
        case Way::Logic:
            *out = logic_bit(logic_, *operands[0], *operands[instruction_->arity - 1]);
            return;
        case Way::Bitwise:
            if (run_bitwise(out, operands)) {
                return;
            }
            break;
        case Way::Compute:
            if (on_chip_ && run_on_chip(out, operands)) {
                return;
            }
            // An index or a flag that a float holds exactly stays plain.
            const Type type = instruction_->operands[0];
            uint64_t bits;
            if (is_integer(type) && !instruction_->native && read_plain(operands[0], size_of(type), bits) &&
                exact_float(type, bits, instruction_->result, bits)) {
                return write_plain(out, bits, size_);
            }
    }
    issue_elementwise(out, *instruction_, operands);
}

// Not for plain integers, which stay plain, nor for the bits of another type.
bool LaneInstruction::run_on_chip(Cell* out, const Cell* const* operands) const {
    bool any_computed = false;
    for (uint32_t index = 0; index < on_chip_->arity; ++index) {
        const Type type = on_chip_->operands[index];
        uint64_t bits;
        if (read_plain(operands[index], size_of(type), bits)) {
            continue;
        }
        const Id id = whole_node(operands[index], size_of(type));
        if (!id || tape.type_of(id) != type || tape.instruction_of(id).native) {
            return false;
        }
        any_computed = true;
    }
    if (any_computed) {
        issue_elementwise(out, *on_chip_, operands);
    }
    return any_computed;
}

bool LaneInstruction::run_bitwise(Cell* out, const Cell* const* operands) const {
    const Cell* a = operands[0];
    const Cell* b = operands[instruction_->arity - 1];
    if (logic_ != 'n' && (run_sign_idiom(out, a, b) || run_sign_idiom(out, b, a))) {
        return true;
    }
    for (int byte = 0; byte < size_; ++byte) {
        if (!logic_byte(logic_, a[byte], b[byte], out[byte])) {
            return false;
        }
    }
    return true;
}

// Work on the sign bit of a float has an exact meaning, which other bit tricks lack.
bool LaneInstruction::run_sign_idiom(Cell* out, const Cell* a, const Cell* b) const {
    const Id value = whole_node(a, size_);
    const Type type = tape.type_of(value);
    if (!value || (type != Type::Fp32 && type != Type::Fp16)) {
        return false;
    }
    const auto emit = [&](const char* name, std::initializer_list<const Cell*> operands) {
        issue_elementwise(out, elementwise_at_site({name}, type, type, uint32_t(operands.size())),
                          operands.begin());
        return true;
    };
    uint64_t bits;
    const bool is_constant = read_plain(b, size_, bits);
    if (is_constant && bits == sign_bit(type)) {
        return logic_ == 'o' ? emit("or_sign", {a, b}) : emit(logic_ == 'a' ? "sign_bit" : "flip_sign", {a});
    }
    if (is_constant && bits == sign_bit(type) - 1 && logic_ == 'a') {
        return emit("clear_sign", {a});
    }
    const Id other = whole_node(b, size_);
    const bool is_float_too = is_constant || (other && tape.type_of(other) == type);
    return logic_ == 'o' && is_float_too && tape.instruction_of(value).is("sign_bit") &&
           emit("or_sign", {b, a});
}

void select_lane(Cell* out, Cell condition, const Cell* chosen, const Cell* other, Type type) {
    const int size = size_of(type);
    if (condition == kUnwritten) {
        return write_node(out, 0, size);
    }
    if (is_plain(condition) || std::equal(chosen, chosen + size, other)) {
        const Cell* source = condition == kTrue ? chosen : other;
        for (int byte = 0; byte < size; ++byte) {
            out[byte] = source[byte];
        }
        return;
    }
    // Floats are often selected as integers of their width, so the values have the last word.
    for (const Cell* side : {other, chosen}) {
        if (const Id id = whole_node(side, size)) {
            type = tape.type_of(id);
        }
    }
    const bool is_step = is_float(type) || type == Type::Bit || chip_has("select", type, type);
    const Native native = is_step ? nullptr : integer_instruction("select");
    const Id operands[] = {node_of(condition), node_in(chosen, type), node_in(other, type)};
    Instruction& instruction =
        tape.find({0, {"select"}, Role::Elementwise, type, {Type::Bit, type, type}, 3, native});
    write_node(out, tape.append(instruction, operands), size);
}

int reduce_lanes(Cell* out, Operation operation, Type result, Type type, const Cell* lanes, size_t count,
                 Results results) {
    require_number(type, operation);
    const int size = size_of(result);
    if (results != Results::Index) {
        operation.saturation = saturation_of(operation, result);
        const Native native = is_integer(type) ? require_integer_instruction(operation) : nullptr;
        issue_reduction(out + (results == Results::IndexThenValue ? size : 0), operation, result, type, lanes,
                        count, native);
        if (results == Results::Value) {
            return size;
        }
    }
    const Type index = results == Results::Index ? Type::UInt32 : unsigned_type(size);
    issue_reduction(out + (results == Results::ValueThenIndex ? size : 0), {"index", operation.name}, index,
                    type, lanes, count, first_extreme);
    return results == Results::Index ? size_of(index) : 2 * size;
}

void write_neutral(Cell* out, Operation operation, Type type) {
    const uint64_t lowest = is_float(type)    ? sign_bit(type) | infinity_bits(type)
                            : is_signed(type) ? sign_bit(type)
                                              : 0;
    const uint64_t highest = is_float(type) ? infinity_bits(type) : ~lowest;
    write_plain(out,
                named(operation, "greatest") ? lowest
                : named(operation, "least")  ? highest
                                             : 0,
                size_of(type));
}

void write_index(Cell* out, Type type, uint64_t first, int64_t steps) {
    const int size = size_of(type);
    if (is_integer(type)) {
        return write_plain(out, first + steps, size);
    }
    int64_t whole;
    uint64_t bits;
    if (exact_integer(type, first, whole) && exact_float(Type::Int64, whole + steps, type, bits)) {
        return write_plain(out, bits, size);
    }
    if (!exact_float(Type::Int64, steps, type, bits)) {
        refuse("an index that its float type cannot hold");
    }
    const Id operands[] = {tape.constant(type, first), tape.constant(type, bits)};
    write_node(out, tape.append(elementwise_at_site({"add"}, type, type, 2), operands), size);
}

Cell bit_of(Cell byte, int bit) {
    if (!is_node(byte)) {
        return byte == kUnwritten ? kUnwritten : plain(byte >> bit & 1);
    }
    Cell cell;
    if (is_packed_mask(byte)) {
        const Id id = tape.operands_of(node_of(byte))[bit];
        if (id && tape.instruction_of(id).role == Role::Constant) {
            return plain(tape.constant_bits(id));
        }
        write_node(&cell, id, 1);
    } else {
        const Id operands[] = {node_of(byte), tape.constant(Type::UInt8, 8 * byte_of(byte) + bit)};
        write_node(&cell,
                   tape.append(elementwise_at_site({"bit"}, Type::Bit, Type::UInt8, 2, take_bit), operands),
                   1);
    }
    return cell;
}

Cell nibble_of(Cell byte, int half, Type type) {
    if (!is_node(byte)) {
        return byte == kUnwritten ? kUnwritten : plain(byte >> 4 * half & 15);
    }
    Cell cell;
    if (tape.instruction_of(node_of(byte)).native == join_nibbles) {
        write_node(&cell, tape.operands_of(node_of(byte))[half], 1);
    } else {
        const Id operands[] = {node_of(byte), tape.constant(Type::UInt8, 8 * byte_of(byte) + 4 * half)};
        write_node(&cell,
                   tape.append(elementwise_at_site({"nibble"}, type, Type::UInt8, 2, take_nibble), operands),
                   1);
    }
    return cell;
}

Cell byte_from_nibbles(Cell low, Cell high, Type type) {
    if (!is_node(low) && !is_node(high) && is_plain(low) == is_plain(high)) {
        return is_plain(low) ? plain((low & 15) | (high & 15) << 4) : kUnwritten;
    }
    const Id operands[] = {node_in(&low, type), node_in(&high, type)};
    return node_cell(
        tape.append(elementwise_at_site({"join nibbles"}, Type::UInt8, type, 2, join_nibbles), operands), 0);
}

Cell byte_from_bits(const Cell* bits, int stride) {
    int byte = 0, plains = 0, unwritten = 0;
    for (int bit = 0; bit < 8; ++bit) {
        const Cell cell = bits[bit * stride];
        plains += is_plain(cell);
        unwritten += cell == kUnwritten;
        byte |= (cell & 1) << bit;
    }
    if (plains == 8) {
        return plain(byte);
    }
    if (unwritten == 8) {
        return kUnwritten;
    }
    Id operands[8];
    for (int bit = 0; bit < 8; ++bit) {
        operands[bit] = node_in(bits + bit * stride, Type::Bit);
    }
    return node_cell(
        tape.append(elementwise_at_site({"join bits"}, Type::UInt8, Type::Bit, 8, join_bits), operands), 0);
}

}  // namespace precisionlab
