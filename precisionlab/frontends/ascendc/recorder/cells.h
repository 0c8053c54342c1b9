// The shadow of a byte: never written, a plain byte, or byte k of a node on the tape.
#pragma once

#include "precisionlab/recorder.h"

namespace precisionlab {

// The number of a node on the tape. Zero is the undefined value.
using Id = uint32_t;

constexpr Cell kUnwritten = 0;
// Scalar code stored this byte, so it lies in the memory that the kernel sees. Only memory has such cells.
constexpr Cell kStored = 1;
constexpr Cell kPlain = 0x100;
// Lower numbers would give cells that look plain.
constexpr Id kFirstNode = 0x40;
constexpr int kWidestLane = 8;

constexpr Cell plain(uint64_t byte) { return kPlain | (byte & 0xFF); }
constexpr bool is_plain(Cell cell) { return cell >> 8 == 1; }
constexpr Cell node_cell(Id id, int byte) { return id << 3 | byte; }
constexpr bool is_node(Cell cell) { return cell >= node_cell(kFirstNode, 0); }
constexpr Id node_of(Cell cell) { return cell >> 3; }
constexpr int byte_of(Cell cell) { return cell & 7; }

constexpr Cell kZero = plain(0);
constexpr Cell kTrue = plain(1);

inline void write_plain(Cell* cells, uint64_t bits, int size) {
    for (int byte = 0; byte < size; ++byte) {
        cells[byte] = plain(bits >> 8 * byte);
    }
}

inline void write_node(Cell* cells, Id id, int size) {
    for (int byte = 0; byte < size; ++byte) {
        cells[byte] = id ? node_cell(id, byte) : kUnwritten;
    }
}

inline bool read_plain(const Cell* cells, int size, uint64_t& bits) {
    bits = 0;
    for (int byte = 0; byte < size; ++byte) {
        if (!is_plain(cells[byte])) {
            return false;
        }
        bits |= uint64_t(cells[byte] & 0xFF) << 8 * byte;
    }
    return true;
}

constexpr int kTypeCount = int(Type::Other64) + 1;

constexpr int size_of(Type type) {
    constexpr int sizes[kTypeCount] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 1, 1, 1, 1, 1, 1, 1, 4, 8};
    return sizes[int(type)];
}

constexpr bool is_integer(Type type) { return type >= Type::Int8 && type <= Type::UInt64; }
constexpr bool is_float(Type type) { return type >= Type::Fp16 && type <= Type::E1m2; }
constexpr bool is_signed(Type type) { return is_integer(type) && int(type) % 2 == 1; }
constexpr uint64_t all_bits(Type type) { return ~0ull >> (64 - 8 * size_of(type)); }
constexpr uint64_t sign_bit(Type type) { return 1ull << (8 * size_of(type) - 1); }

constexpr Type unsigned_type(int size) {
    return size == 1 ? Type::UInt8 : size == 2 ? Type::UInt16 : size == 4 ? Type::UInt32 : Type::UInt64;
}

// These two are for fp16, bf16 and fp32.
constexpr int fraction_bits(Type type) { return type == Type::Fp16 ? 10 : type == Type::Bf16 ? 7 : 23; }
constexpr uint64_t infinity_bits(Type type) {
    return (sign_bit(type) - 1) >> fraction_bits(type) << fraction_bits(type);
}

}  // namespace precisionlab
