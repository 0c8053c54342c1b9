// Instructions on vector and mask registers.

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

#include "cores.h"
#include "lanes.h"
#include "memory.h"

namespace precisionlab {
namespace {

constexpr Cell kZeros[kWidestLane] = {kZero, kZero, kZero, kZero, kZero, kZero, kZero, kZero};

Register zeros() {
    Register result;
    std::fill_n(result.cells, kRegisterBytes, kZero);
    return result;
}

Place in_ub(const void* address, int64_t offset = 0) {
    return {Space::Local, static_cast<const unsigned char*>(address) + offset};
}

int lane_count(Spread spread) { return kRegisterBytes / spread.width; }

int span_of(Spread spread) { return (lane_count(spread) - 1) / spread.hold * spread.step + spread.bytes; }

void spread_out(Register& to, const Cell* from, Spread spread) {
    to = zeros();
    for (int lane = 0; lane < lane_count(spread); ++lane) {
        const Cell* source = from + lane / spread.hold * spread.step;
        for (int byte = 0; byte < spread.bytes; ++byte) {
            to.cells[lane * spread.width + byte] = source[byte];
        }
    }
}

void store_lane(Place place, const Cell* cells, int bytes, Cell condition) {
    if (condition == kZero) {
        return;
    }
    Cell* target = cells_to_write(place, bytes);
    select_lane(target, condition, cells, target, unsigned_type(bytes));
}

bool is_selected(const Register& mask, int bit) {
    uint64_t flag;
    if (!concrete(mask.cells + bit, 1, flag)) {
        fault("a mask comes from bytes that were never written");
    }
    return flag;
}

bool index_at(const RegisterOperand& indices, int lane, uint64_t& index) {
    if (indices.upper) {
        refuse("indices in a register pair (RegTraitNumTwo)");
    }
    return concrete(indices.lanes->cells + lane * size_of(indices.type), size_of(indices.type), index);
}

void require_single(const RegisterOperand& operand) {
    if (operand.upper) {
        refuse("this instruction on a register pair (RegTraitNumTwo)");
    }
}

// The 64 lanes of a pair as two ordinary registers. A single register gives the lower words.
std::array<Register, 2> joined(const Register& lower, const Register* upper) {
    std::array<Register, 2> halves;
    interleave(halves[0], halves[1], lower, upper ? *upper : zeros(), 4);
    return halves;
}

void split(const RegisterOperand& to, const std::array<Register, 2>& halves) {
    rearrange(const_cast<Register&>(*to.lanes), &halves[0], &halves[1], 0, {4, 4, 8});
    if (to.upper) {
        rearrange(const_cast<Register&>(*to.upper), &halves[0], &halves[1], 4, {4, 4, 8});
    }
}

void compute_single(Operation operation, RegisterOperand to, std::span<const RegisterOperand> from,
                    const Register* mask, bool merge);

void compute_on_pairs(Operation operation, RegisterOperand to, std::span<const RegisterOperand> from,
                      const Register* mask, bool merge) {
    const auto halves_of = [](const RegisterOperand& operand) {
        if (operand.lanes && !operand.upper && size_of(operand.type) == kWidestLane) {
            refuse("an instruction on both a register pair and a single register of 64-bit lanes");
        }
        return joined(operand.lanes ? *operand.lanes : zeros(), operand.upper);
    };
    std::array<Register, 2> result = halves_of(to), masks = joined(mask ? *mask : zeros(), nullptr),
                            sources[3];
    std::transform(from.begin(), from.end(), sources, halves_of);
    for (int half = 0; half < 2; ++half) {
        RegisterOperand operands[3];
        for (size_t index = 0; index < from.size(); ++index) {
            operands[index] = {from[index].type, from[index].lanes ? &sources[index][half] : nullptr,
                               from[index].bits};
        }
        compute_single(operation, {to.type, &result[half]}, {operands, from.size()},
                       mask ? &masks[half] : nullptr, merge);
    }
    split(to, result);
}

// The lane after the result is left unwritten where a single register would have an index.
void reduce_pair(Operation operation, RegisterOperand to, RegisterOperand from, const Register& mask,
                 Results results) {
    constexpr int lanes = 2 * kRegisterBytes / kWidestLane;
    operation.option = "register";
    Cell neutral[kWidestLane], source[2 * kRegisterBytes];
    write_neutral(neutral, operation, from.type);
    for (int lane = 0; lane < lanes; ++lane) {
        Cell both[kWidestLane];
        std::copy_n(from.lanes->cells + 4 * lane, 4, both);
        std::copy_n(from.upper->cells + 4 * lane, 4, both + 4);
        select_lane(source + kWidestLane * lane, mask.cells[4 * lane], both, neutral, from.type);
    }
    std::array<Register, 2> result = {zeros(), zeros()};
    reduce_lanes(result[0].cells, operation, to.type, from.type, source, lanes, Results::Value);
    if (results != Results::Value) {
        std::fill_n(result[0].cells + kWidestLane, kWidestLane, Cell{});
    }
    split(to, result);
}

// One byte of every four holds two elements, which meet the two 16-bit lanes of those four bytes.
void cast_nibbles(Operation operation, RegisterOperand to, RegisterOperand from, const Register& mask,
                  bool merge) {
    const bool narrows = is_nibble(to.type);
    if (size_of(narrows ? from.type : to.type) != 2) {
        refuse("a cast between 4-bit numbers and any but 16-bit ones");
    }
    const LaneInstruction instruction(operation, to.type, &from.type, 1);
    Register result = merge ? *to.lanes : zeros();
    for (int start = 0; start < kRegisterBytes; start += 4) {
        Cell nibbles[2] = {kZero, kZero};
        for (int half = 0; half < 2; ++half) {
            const Cell condition = mask.cells[start + (narrows ? 2 * half : from.part)];
            if (condition == kZero) {
                continue;
            }
            const Cell nibble =
                narrows ? kZero : nibble_of(from.lanes->cells[start + from.part], half, from.type);
            const Cell* operand = narrows ? from.lanes->cells + start + 2 * half : &nibble;
            Cell* out = narrows ? nibbles + half : result.cells + start + 2 * half;
            Cell computed[2];
            instruction.run(computed, &operand);
            select_lane(out, condition, computed, out, to.type);
        }
        if (narrows && mask.cells[start] != kZero) {
            result.cells[start + to.part] = byte_from_nibbles(nibbles[0], nibbles[1], to.type);
        }
    }
    const_cast<Register&>(*to.lanes) = result;
}

void compute_single(Operation operation, RegisterOperand to, std::span<const RegisterOperand> from,
                    const Register* mask, bool merge) {
    if (!std::strcmp(operation.name, "cast") && (is_nibble(to.type) || is_nibble(from.begin()->type))) {
        return cast_nibbles(operation, to, *from.begin(), *mask, merge);
    }
    const int size = size_of(to.type);
    int width = size;
    Type types[3];
    Cell scalars[3][kWidestLane];
    const Cell* operands[3];
    int arity = 0;
    for (const RegisterOperand& operand : from) {
        const int operand_size = size_of(operand.type);
        width = std::max(width, operand_size);
        write_plain(scalars[arity], operand.bits, operand_size);
        operands[arity] = operand.lanes ? operand.lanes->cells + operand.part * operand_size : scalars[arity];
        types[arity++] = operand.type;
    }
    const LaneInstruction instruction(operation, to.type, types, arity);
    Register& target = const_cast<Register&>(*to.lanes);
    Register result = merge ? target : zeros();
    // The mask goes by the lanes of the first source.
    const int mask_offset = from.begin()->part * size_of(types[0]);

    for (int start = 0; start < kRegisterBytes; start += width) {
        const Cell condition = mask ? mask->cells[start + mask_offset] : kTrue;
        Cell* out = result.cells + start + to.part * size;
        if (condition == kTrue) {
            instruction.run(out, operands);
        } else if (condition != kZero) {
            Cell computed[kWidestLane];
            instruction.run(computed, operands);
            select_lane(out, condition, computed, out, to.type);
        }
        for (int index = 0; index < arity; ++index) {
            if (from.begin()[index].lanes) {
                operands[index] += width;
            }
        }
    }
    target = result;
}

}  // namespace

void compute(Operation operation, RegisterOperand to, std::initializer_list<RegisterOperand> from,
             const Register* mask, bool merge) {
    const auto is_pair = [](const RegisterOperand& operand) { return operand.upper; };
    const bool has_pair = is_pair(to) || std::any_of(from.begin(), from.end(), is_pair);
    (has_pair ? compute_on_pairs : compute_single)(operation, to, from, mask, merge);
}

void reduce(Operation operation, RegisterOperand to, RegisterOperand from, const Register& mask, int group,
            Results results) {
    const int size = size_of(from.type);
    const int lanes = kRegisterBytes / size;
    if (from.upper && to.upper && group == lanes) {
        return reduce_pair(operation, to, from, mask, results);
    }
    require_single(from);
    require_single(to);
    operation.option = group == lanes ? "register" : group == 2 ? "pair" : "block";
    Cell neutral[kWidestLane];
    write_neutral(neutral, operation, from.type);
    Register source;
    for (int start = 0; start < kRegisterBytes; start += size) {
        select_lane(source.cells + start, mask.cells[start], from.lanes->cells + start, neutral, from.type);
    }
    Register result = zeros();
    Cell* next = result.cells;
    for (int first = 0; first < lanes; first += group) {
        next +=
            reduce_lanes(next, operation, to.type, from.type, source.cells + first * size, group, results);
    }
    const_cast<Register&>(*to.lanes) = result;
}

void count_up(RegisterOperand to, RegisterOperand first, bool backwards) {
    const int size = size_of(to.type);
    const int lanes = kRegisterBytes / size;
    if (to.upper) {
        std::array<Register, 2> halves;
        count_up({to.type, &halves[backwards]}, first, backwards);
        count_up({to.type, &halves[!backwards]}, {first.type, nullptr, first.bits + lanes}, backwards);
        return split(to, halves);
    }
    for (int lane = 0; lane < lanes; ++lane) {
        write_index(const_cast<Cell*>(to.lanes->cells) + lane * size, to.type, first.bits,
                    backwards ? lanes - 1 - lane : lane);
    }
}

// A load takes a whole register's worth, often from past the data. Only its start must be in the buffer.
void load(Register& to, const void* address, Spread spread) {
    Cell cells[2 * kRegisterBytes];
    read_cells(in_ub(address), 1, cells);
    read_cells(in_ub(address), span_of(spread), cells, true);
    spread_out(to, cells, spread);
}

void store(void* address, const Register& from, Spread spread, int lanes, const Register* mask) {
    for (int lane = 0; lane < lanes; ++lane) {
        const int start = lane * spread.width;
        store_lane(in_ub(address, lane * spread.step), from.cells + start, spread.bytes,
                   mask ? mask->cells[start] : kTrue);
    }
}

void load_blocks(Register& to, const void* address, int64_t stride, const Register& mask) {
    require_aligned(address);
    await_values(mask.cells, kRegisterBytes);
    to = zeros();
    for (int start = 0; start < kRegisterBytes; start += kBlockBytes) {
        bool wanted = false;
        for (int bit = start; bit < start + kBlockBytes && !wanted; ++bit) {
            wanted = is_selected(mask, bit);
        }
        if (wanted) {
            read_cells(in_ub(address, start * stride), kBlockBytes, to.cells + start, true);
        }
    }
}

void store_blocks(void* address, const Register& from, int64_t stride, int width, const Register& mask) {
    require_aligned(address);
    for (int start = 0; start < kRegisterBytes; start += width) {
        const int64_t offset = start / kBlockBytes * stride * kBlockBytes + start % kBlockBytes;
        store_lane(in_ub(address, offset), from.cells + start, width, mask.cells[start]);
    }
}

void store_unaligned(void* address, const Register& from, int64_t bytes, Remainder& remainder) {
    if (bytes > kRegisterBytes) {
        fault("an unaligned store is longer than a register");
    }
    store_remainder(remainder);
    // What lies past the last block boundary reaches memory only with the next store.
    const int held =
        int(std::min<int64_t>(bytes, (reinterpret_cast<uintptr_t>(address) + bytes) % kBlockBytes));
    const int64_t stored = bytes - held;
    std::copy_n(from.cells, stored, cells_to_write(in_ub(address), bytes));
    std::copy_n(from.cells + stored, held, remainder.cells);
    remainder.address = static_cast<unsigned char*>(address) + stored;
    remainder.size = held;
}

void store_remainder(Remainder& remainder) {
    if (!remainder.size) {
        return;
    }
    std::copy_n(remainder.cells, remainder.size, cells_to_write(in_ub(remainder.address), remainder.size));
    remainder.size = 0;
}

void gather(Register& to, const void* table, RegisterOperand indices, int unit, Spread spread,
            const Register& mask) {
    await_values(indices.lanes->cells, kRegisterBytes);
    Register result = zeros();
    const int index_count = kRegisterBytes / size_of(indices.type);
    for (int lane = 0; lane < std::min(lane_count(spread), index_count); ++lane) {
        const Cell condition = mask.cells[lane * spread.step];
        if (condition == kZero) {
            continue;
        }
        uint64_t index;
        Cell* out = result.cells + lane * spread.width;
        const bool defined = index_at(indices, lane, index);
        const Place place = defined ? in_ub(table, int32_t(index * unit)) : Place{Space::Nowhere, nullptr};
        read_cells(place, spread.bytes, out, true);
        for (int byte = 0; condition != kTrue && byte < spread.bytes; byte += kWidestLane) {
            select_lane(out + byte, condition, out + byte, kZeros, unsigned_type(spread.bytes));
        }
    }
    to = result;
}

void scatter(void* table, const Register& from, RegisterOperand indices, int unit, int bytes,
             const Register& mask) {
    await_values(indices.lanes->cells, kRegisterBytes);
    // Bytes are scattered from the even lanes, since their indices are twice as wide.
    const int width = std::max(bytes, size_of(indices.type));
    for (int lane = 0; lane < kRegisterBytes / width; ++lane) {
        const Cell condition = mask.cells[lane * width];
        if (condition == kZero) {
            continue;
        }
        uint64_t index;
        if (!index_at(indices, lane, index)) {
            fault("an address comes from bytes that were never written");
        }
        store_lane(in_ub(table, int32_t(index * unit)), from.cells + lane * width, bytes, condition);
    }
}

void shuffle(Register& to, const Register& from, RegisterOperand indices) {
    await_values(indices.lanes->cells, kRegisterBytes);
    const int size = size_of(indices.type);
    Register result;
    for (int lane = 0; lane < kRegisterBytes / size; ++lane) {
        uint64_t index;
        if (index_at(indices, lane, index)) {
            std::copy_n(from.cells + index * size % kRegisterBytes, size, result.cells + lane * size);
        }
    }
    to = result;
}

void rearrange(Register& to, const Register* low, const Register* high, int offset, Spread spread) {
    const Register both[] = {low ? *low : zeros(), high ? *high : zeros()};
    Cell cells[2 * kRegisterBytes];
    std::memcpy(cells, both, sizeof cells);
    spread_out(to, cells + offset, spread);
}

void interleave(Register& low, Register& high, const Register& even, const Register& odd, int width) {
    Cell cells[2 * kRegisterBytes];
    for (int start = 0; start < kRegisterBytes; start += width) {
        std::copy_n(even.cells + start, width, cells + 2 * start);
        std::copy_n(odd.cells + start, width, cells + 2 * start + width);
    }
    std::copy_n(cells, kRegisterBytes, low.cells);
    std::copy_n(cells + kRegisterBytes, kRegisterBytes, high.cells);
}

int squeeze(Register& to, const Register& from, int width, const Register& mask) {
    await_values(mask.cells, kRegisterBytes);
    Register result = zeros();
    int kept = 0;
    for (int start = 0; start < kRegisterBytes; start += width) {
        if (is_selected(mask, start)) {
            std::copy_n(from.cells + start, width, result.cells + kept++ * width);
        }
    }
    to = result;
    return kept;
}

void count_selected(RegisterOperand to, const Register& mask) {
    require_single(to);
    await_values(mask.cells, kRegisterBytes);
    const int size = size_of(to.type);
    uint64_t selected = 0;
    for (int start = 0; start < kRegisterBytes; start += size) {
        write_plain(const_cast<Cell*>(to.lanes->cells) + start, selected, size);
        selected += is_selected(mask, start);
    }
}

void make_mask(Register& mask, int width, uint64_t count, int period) {
    mask = zeros();
    for (uint64_t lane = 0; lane < std::min<uint64_t>(count, kRegisterBytes / width); lane += period) {
        mask.cells[lane * width] = kTrue;
    }
}

void copy_core_mask(Register& mask, int width) {
    for (int bit = 0; bit < kRegisterBytes; ++bit) {
        const int lane = bit / width;
        mask.cells[bit] = plain(core().mask[lane / 64] >> lane % 64 & 1);
    }
}

void unpack_mask(Register& mask, const Register& bytes, int offset, int step, int hold) {
    for (int bit = 0; bit < kRegisterBytes; ++bit) {
        const int source = bit / hold * step;
        mask.cells[bit] =
            bit % hold ? mask.cells[bit - 1] : bit_of(bytes.cells[offset + source / 8], source % 8);
    }
}

void pack_mask(Register& bytes, const Register& mask, int step) {
    for (int byte = 0; byte < kBlockBytes / step; ++byte) {
        bytes.cells[byte] = byte_from_bits(mask.cells + 8 * byte * step, step);
    }
}

}  // namespace precisionlab
