// Instructions on tensors in the unified buffer, one repeat after another.

#include <algorithm>
#include <numeric>
#include <vector>

#include "cores.h"
#include "lanes.h"
#include "memory.h"

namespace precisionlab {
namespace {

Place local(const void* address, int64_t offset = 0) {
    return {Space::Local, reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + offset)};
}

// The lanes of a call that take part, repeat by repeat.
class Repeats {
public:
    Repeats(Extent extent, int widest) : lanes(kRegisterBytes / widest) {
        const CoreState& state = core();
        by_mask_ = extent.masked && !state.counter_mode;
        total_ = extent.masked ? int64_t(uint32_t(state.mask[0])) : std::max<int64_t>(extent.count, 0);
        count = by_mask_ ? extent.count : (total_ + lanes - 1) / lanes;
        std::copy_n(state.mask, 4, mask_);
        if (extent.count < 0 || (by_mask_ && state.mask_lanes > uint64_t(lanes))) {
            note_out_of_range();
        }
    }

    bool has(int64_t repeat, int lane) const {
        return by_mask_ ? mask_[lane / 64] >> lane % 64 & 1 : repeat * lanes + lane < total_;
    }

    bool has_any(int64_t repeat, int first, int size) const {
        for (int lane = first; lane < first + size; ++lane) {
            if (has(repeat, lane)) {
                return true;
            }
        }
        return false;
    }

    const int lanes;
    int64_t count;

private:
    bool by_mask_;
    int64_t total_;
    uint64_t mask_[4];
};

// One operand's lanes in one repeat.
class Row {
public:
    Row(const Operand& operand, const Repeats& repeats, int alignment = kBlockBytes)
        : operand_(operand),
          repeats_(repeats),
          size_(size_of(operand.type)),
          stride_(operand.kind == Operand::Tensor ? size_ : 0),
          bytes_(repeats.lanes *
                 (operand.type == Type::Bit ? 1
                  : is_nibble(operand.type) ? 4
                                            : 8 * size_) /
                 8) {
        if (!repeats.count) {
            return;
        }
        if (operand.kind == Operand::Scalar) {
            write_plain(cells_, operand.bits, size_);
        }
        if (operand.kind == Operand::FirstElement) {
            read_cells(local(operand.address), size_, cells_);
        }
        if (operand.kind == Operand::Tensor) {
            require_aligned(operand.address, alignment);
        }
    }

    Cell* operator[](int lane) { return cells_ + lane * stride_; }

    void read(int64_t repeat) {
        if (operand_.kind != Operand::Tensor) {
            return;
        }
        if (operand_.type == Type::Bit) {
            return read_bits(repeat);
        }
        if (is_nibble(operand_.type)) {
            return read_nibbles(repeat);
        }
        const int per_block = kBlockBytes / size_;
        for (int first = 0; first < repeats_.lanes; first += per_block) {
            if (repeats_.has_any(repeat, first, per_block)) {
                read_cells(block(repeat, first), kBlockBytes, (*this)[first]);
            }
        }
    }

    void write(int64_t repeat) {
        if (operand_.type == Type::Bit) {
            return write_bits(repeat);
        }
        if (is_nibble(operand_.type)) {
            return write_nibbles(repeat);
        }
        const int per_block = kBlockBytes / size_;
        for (int first = 0; first < repeats_.lanes; first += per_block) {
            if (!repeats_.has_any(repeat, first, per_block)) {
                continue;
            }
            Cell* target = cells_to_write(block(repeat, first), kBlockBytes);
            for (int lane = first; lane < first + per_block; ++lane, target += size_) {
                if (!repeats_.has(repeat, lane)) {
                    continue;
                }
                for (int byte = 0; byte < size_; ++byte) {
                    target[byte] = (*this)[lane][byte];
                }
            }
        }
    }

private:
    Place block(int64_t repeat, int lane) const {
        const int64_t stride =
            operand_.repeat_stride == Operand::kDense ? bytes_ : operand_.repeat_stride * kBlockBytes;
        return local(operand_.address, repeat * stride + lane * size_ * operand_.block_stride);
    }

    Place byte_of_nibble(int64_t repeat, int lane) const {
        return local(block(repeat, lane / 2 / kBlockBytes * kBlockBytes).address, lane / 2 % kBlockBytes);
    }

    void read_nibbles(int64_t repeat) {
        for (int lane = 0; lane < repeats_.lanes; ++lane) {
            if (repeats_.has(repeat, lane)) {
                read_cells(byte_of_nibble(repeat, lane), 1, cells_ + lane);
                cells_[lane] = nibble_of(cells_[lane], lane % 2, operand_.type);
            }
        }
    }

    void write_nibbles(int64_t repeat) {
        for (int lane = 0; lane < repeats_.lanes; lane += 2) {
            if (!repeats_.has_any(repeat, lane, 2)) {
                continue;
            }
            Cell* target = cells_to_write(byte_of_nibble(repeat, lane), 1);
            const auto half = [&](int which) {
                const bool is_new = repeats_.has(repeat, lane + which);
                return is_new ? cells_[lane + which] : nibble_of(*target, which, operand_.type);
            };
            *target = byte_from_nibbles(half(0), half(1), operand_.type);
        }
    }

    void read_bits(int64_t repeat) {
        Cell bytes[kBlockBytes];
        read_cells(block(repeat, 0), bytes_, bytes);
        for (int lane = 0; lane < repeats_.lanes; ++lane) {
            if (repeats_.has(repeat, lane)) {
                cells_[lane] = bit_of(bytes[lane / 8], lane % 8);
            }
        }
    }

    // Bits cannot be skipped: those of the lanes that took no part are clear.
    void write_bits(int64_t repeat) {
        for (int lane = 0; lane < repeats_.lanes; ++lane) {
            if (!repeats_.has(repeat, lane)) {
                cells_[lane] = kZero;
            }
        }
        Cell* target = cells_to_write(block(repeat, 0), bytes_);
        for (int byte = 0; byte < bytes_; ++byte) {
            target[byte] = byte_from_bits(cells_ + 8 * byte);
        }
    }

    const Operand operand_;
    const Repeats& repeats_;
    const int size_;
    const int stride_;
    const int bytes_;
    Cell cells_[kRegisterBytes];
};

void read_for_reduction(Row& row, const Repeats& repeats, int64_t repeat, Operation operation, Type type) {
    row.read(repeat);
    for (int lane = 0; lane < repeats.lanes; ++lane) {
        if (!repeats.has(repeat, lane)) {
            write_neutral(row[lane], operation, type);
        }
    }
}

void write_cells(Place place, const Cell* cells, int count) {
    std::copy_n(cells, count, cells_to_write(place, count));
}

template <typename Visit>
void for_each_lane(const Repeats& repeats, int64_t repeat, Visit visit) {
    for (int lane = 0; lane < repeats.lanes; ++lane) {
        if (repeats.has(repeat, lane)) {
            visit(lane);
        }
    }
}

// The offsets of one repeat, which are 32 bits wide whatever the elements are.
std::vector<Cell> offsets_of(const Operand& offsets, const Repeats& repeats, int64_t repeat) {
    std::vector<Cell> cells(4 * repeats.lanes);
    for_each_lane(repeats, repeat, [&](int lane) {
        read_cells(local(offsets.address, 4 * (repeat * repeats.lanes + lane)), 4, &cells[4 * lane]);
    });
    await_values(cells.data(), cells.size());
    return cells;
}

}  // namespace

void compute(Operation operation, Operand to, std::initializer_list<Operand> from, Extent extent) {
    if (is_nibble(to.type) && std::string_view(operation.name) != "cast") {
        refuse("instructions on 4-bit numbers, other than casts");
    }
    int widest = size_of(to.type);
    Type types[3];
    int arity = 0;
    for (const Operand& operand : from) {
        widest = std::max(widest, size_of(operand.type));
        types[arity++] = operand.type;
    }
    const Repeats repeats(extent, widest);
    const LaneInstruction instruction(operation, to.type, types, arity);
    Row result(to, repeats);
    std::vector<Row> rows;
    rows.reserve(arity);
    for (const Operand& operand : from) {
        rows.emplace_back(operand, repeats);
    }

    for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
        for (Row& row : rows) {
            row.read(repeat);
        }
        for_each_lane(repeats, repeat, [&](int lane) {
            const Cell* operands[3];
            for (int index = 0; index < arity; ++index) {
                operands[index] = rows[index][lane];
            }
            instruction.run(result[lane], operands);
        });
        result.write(repeat);
    }
}

void reduce_repeats(Operation operation, Operand to, int64_t stride, Operand from, Extent extent, int group,
                    Results results, bool skips_empty_groups) {
    const Repeats repeats(extent, size_of(from.type));
    operation.option = group == repeats.lanes ? "register" : group == 2 ? "pair" : "block";
    Row row(from, repeats);
    for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
        read_for_reduction(row, repeats, repeat, operation, from.type);
        for (int first = 0; first < repeats.lanes; first += group) {
            if (skips_empty_groups && !repeats.has_any(repeat, first, group)) {
                continue;
            }
            Cell result[2 * kWidestLane];
            const int size = reduce_lanes(result, operation, to.type, from.type, row[first], group, results);
            require_aligned(to.address, size);
            write_cells(local(to.address, (repeat * stride * repeats.lanes + first) / group * size), result,
                        size);
        }
    }
}

void reduce_all(Operation operation, Operand to, Operand from, Extent extent, Results results) {
    const int size = size_of(from.type);
    const Repeats repeats(extent, size);
    Row row(from, repeats);
    std::vector<Cell> lanes;
    for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
        read_for_reduction(row, repeats, repeat, operation, from.type);
        lanes.insert(lanes.end(), row[0], row[repeats.lanes]);
    }
    if (lanes.empty()) {
        return;
    }
    Cell result[2 * kWidestLane];
    const size_t count = extent.masked ? lanes.size() / size : size_t(extent.count);
    const int written = reduce_lanes(result, operation, to.type, from.type, lanes.data(), count, results);
    require_aligned(to.address, size);
    write_cells(local(to.address), result, written);
    write_cells(local(core().special, kBlockBytes), result, written);
}

void reduce_lines(Operation operation, Operand to, Operand from, Axis lines, Axis items) {
    if (!lines.size || !items.size) {
        return;
    }
    require_aligned(to.address);
    require_aligned(from.address);
    const int size = size_of(from.type);
    const int64_t span = (lines.size - 1) * lines.from_stride + (items.size - 1) * items.from_stride + size;
    cells_to_write(local(from.address), span);
    std::vector<Cell> source(span), lanes(items.size * size);
    read_cells(local(from.address), span, source.data());
    for (int64_t line = 0; line < lines.size; ++line) {
        for (int64_t item = 0; item < items.size; ++item) {
            std::copy_n(&source[line * lines.from_stride + item * items.from_stride], size,
                        &lanes[item * size]);
        }
        Cell* result = cells_to_write(local(to.address, line * lines.to_stride), size);
        if (items.size == 1) {
            std::copy_n(lanes.data(), size, result);
        } else {
            reduce_lanes(result, operation, to.type, from.type, lanes.data(), items.size, Results::Value);
        }
    }
}

void count_up(Operand to, Operand first, Extent extent) {
    const Repeats repeats(extent, size_of(to.type));
    Row result(to, repeats);
    for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
        for_each_lane(repeats, repeat, [&](int lane) {
            write_index(result[lane], to.type, first.bits, repeat * repeats.lanes + lane);
        });
        result.write(repeat);
    }
}

void gather(Operand to, const void* table, Operand offsets, Extent extent) {
    const int size = size_of(to.type);
    const Repeats repeats(extent, size);
    Row result(to, repeats);
    for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
        const std::vector<Cell> cells = offsets_of(offsets, repeats, repeat);
        for_each_lane(repeats, repeat, [&](int lane) {
            uint64_t offset;
            const bool defined = concrete(&cells[4 * lane], 4, offset);
            read_cells(defined ? local(table, int32_t(offset)) : Place{Space::Nowhere, nullptr}, size,
                       result[lane], true);
        });
        result.write(repeat);
    }
}

void scatter(const void* table, Operand from, Operand offsets, Extent extent) {
    const int size = size_of(from.type);
    const Repeats repeats(extent, size);
    Row row(from, repeats);
    for (int64_t repeat = 0; repeat < repeats.count; ++repeat) {
        const std::vector<Cell> cells = offsets_of(offsets, repeats, repeat);
        row.read(repeat);
        for_each_lane(repeats, repeat, [&](int lane) {
            uint64_t offset;
            if (!concrete(&cells[4 * lane], 4, offset)) {
                fault("an address comes from bytes that were never written");
            }
            write_cells(local(table, int32_t(offset)), row[lane], size);
        });
    }
}

uint64_t compress(Operand to, Operand from, Operand bits, int64_t count, int64_t repeats) {
    const int size = size_of(from.type);
    std::vector<Cell> lanes, flags;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        for (int64_t lane = 0; lane < count; ++lane) {
            // A built-in pattern is a scalar that repeats with every byte.
            Cell byte = plain(bits.bits);
            if (bits.kind == Operand::Tensor) {
                read_cells(local(bits.address, repeat * bits.repeat_stride * kBlockBytes + lane / 8), 1,
                           &byte);
            }
            flags.push_back(bit_of(byte, lane % 8));
            const int64_t block = repeat * from.repeat_stride + lane * size / kBlockBytes * from.block_stride;
            lanes.resize(lanes.size() + size);
            read_cells(local(from.address, block * kBlockBytes + lane * size % kBlockBytes), size,
                       &lanes[lanes.size() - size]);
        }
    }
    await_values(flags.data(), flags.size());
    uint64_t kept = 0;
    for (size_t lane = 0; lane < flags.size(); ++lane) {
        uint64_t flag;
        if (!concrete(&flags[lane], 1, flag)) {
            fault("a pattern comes from bytes that were never written");
        }
        if (flag) {
            write_cells(local(to.address, kept++ * size), &lanes[lane * size], size);
        }
    }
    return core().gathered_count = kept;
}

void stable_order(const uint64_t* keys, uint32_t* order, uint32_t count) {
    std::iota(order, order + count, 0);
    std::stable_sort(order, order + count, [=](uint32_t a, uint32_t b) { return keys[a] < keys[b]; });
}

void transpose_blocks(const uint64_t* to, const uint64_t* from, int size, int repeats, int to_stride,
                      int from_stride, bool to_high_half, bool from_high_half) {
    constexpr int kRows = 16;
    const int bytes = size == 1 ? kBlockBytes / 2 : kBlockBytes;
    for (int repeat = 0; repeat < repeats; ++repeat) {
        // The documents say that a single repeat starts one stride in.
        const int64_t step = (repeats == 1 ? 1 : repeat) * kBlockBytes;
        Cell rows[kRows][kBlockBytes], columns[kRows * kBlockBytes];
        for (int row = 0; row < kRows; ++row) {
            const auto* address = reinterpret_cast<const void*>(from[row]);
            require_aligned(address);
            read_cells(local(address, step * from_stride + (from_high_half ? kBlockBytes - bytes : 0)), bytes,
                       rows[row], true);
            for (int start = 0; start < bytes; start += size) {
                std::copy_n(rows[row] + start, size, columns + start * kRows + row * size);
            }
        }
        for (int row = 0; row < kRows; ++row) {
            const auto* address = reinterpret_cast<const void*>(to[row]);
            require_aligned(address);
            write_cells(local(address, step * to_stride + (to_high_half ? kBlockBytes - bytes : 0)),
                        columns + row * bytes, bytes);
        }
    }
}

}  // namespace precisionlab
