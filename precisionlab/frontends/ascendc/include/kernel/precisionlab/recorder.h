// What the kernel's headers ask of the recorder. Types are erased here, so the recorder is compiled once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace precisionlab {

constexpr int kBlockBytes = 32;
constexpr int kRegisterBytes = 256;
constexpr int kMostPipes = 16;

// The order is that of TYPES in plan.py. `Bit` is one lane of a mask. The last two can only be moved.
enum class Type : uint8_t {
    Bit,
    Int8,
    UInt8,
    Int16,
    UInt16,
    Int32,
    UInt32,
    Int64,
    UInt64,
    Fp16,
    Bf16,
    Fp32,
    E4m3,
    E5m2,
    HiF8,
    E8m0,
    E2m1,
    E1m2,
    Int4,
    Complex32,
    Other64,
};

// These lie two to a byte.
constexpr bool is_nibble(Type type) { return type >= Type::E2m1 && type <= Type::Int4; }

// The shadow of one byte. Zero means that it was never written.
using Cell = uint32_t;

// A vector register, or a mask register with a cell for each of its bits.
struct Register {
    Cell cells[kRegisterBytes] = {};
};

enum class Saturation : uint8_t { Default, Off, On, KeepNan };

// A row of the table in instructions.py, or an integer instruction. Both texts must be literals.
struct Operation {
    const char* name;
    const char* option = "";
    // What a cast asks for. The control register decides whether it counts.
    Saturation saturation = Saturation::Default;
};

// One of the nested loops of a copy. Strides are in bytes.
struct Axis {
    int64_t size;
    int64_t to_stride;
    int64_t from_stride;
};

// The vector unit works on copies of the kernel's scalars. So what its instructions do to an address or a
// count ends with the `__VEC_SCOPE__`. A scope inside another is part of it.
class VectorScope {
public:
    VectorScope();
    ~VectorScope();
    // Called before an instruction changes `variable`.
    static void keep(void* variable, size_t bytes);

private:
    struct Kept {
        void* variable;
        size_t bytes;
        uint64_t bits;
    };
    static constexpr int kMostKept = 256;
    // The stack pointer of the function that opened the scope.
    uintptr_t floor_;
    int count_ = 0;
    Kept kept_[kMostKept];
};

// What a core remembers between instructions.
struct CoreState {
    int64_t index = 0;
    int64_t blocks = 1;
    unsigned char* ub = nullptr;
    // Two blocks that stand for special registers: the compare mask, then the result of the last reduction.
    unsigned char* special = nullptr;
    // Each TPipe hands out the buffer from its start. Copies of one share a counter.
    uint32_t ub_used[kMostPipes] = {};
    int last_pipe = 0;
    uint64_t mask[4] = {~0ull, ~0ull, ~0ull, ~0ull};
    // The mask as a number of lanes, if it was given as one.
    uint64_t mask_lanes = 0;
    bool counter_mode = false;
    // Bit 48 is set, because the lab takes it that a chip does not saturate until it is told to.
    uint64_t control = 1ull << 60 | 1ull << 48;
    const char* atomic = nullptr;
    Type atomic_type = Type::Fp32;
    Axis loops_in[2] = {{1, 0, 0}, {1, 0, 0}};
    Axis loops_out[2] = {{1, 0, 0}, {1, 0, 0}};
    bool has_pad_value = false;
    uint64_t pad_value = 0;
    bool dequantise_by_one = false;
    // The AR register, and what the last Squeeze added to it.
    uint64_t squeezed_bytes = 0;
    uint64_t last_squeezed_bytes = 0;
    uint64_t gathered_count = 0;
    // How many records the last MrgSort took from each list.
    uint16_t merged_counts[4] = {};
    // How many flags of mode 0 it has set and not yet waited for.
    int flags_set = 0;
    VectorScope* vector_scope = nullptr;
};

CoreState& core();
unsigned char* workspace();
// Waits until this many cores do.
void sync_all(int64_t cores);
[[noreturn]] void fault(const char* format, ...) __attribute__((format(printf, 1, 2)));
// `what` completes "the lab does not run ...".
[[noreturn]] void refuse(const char* what);

// A parameter is outside its documented range. What a device then does is not known.
void note_out_of_range();
// The result rests on something that no document or source says. `what` completes "It is assumed that ...".
void assume(const char* what);
// The places of the keys from the least to the greatest. Equal ones keep their order.
void stable_order(const uint64_t* keys, uint32_t* order, uint32_t count);

// Copies

// `Host` is the kernel's own variables. From `Nowhere` come unwritten bytes.
enum class Space : uint8_t { Global, Local, Host, Nowhere };

struct Place {
    Space space;
    const void* address;
};

// Moves `bytes` bytes for every index of the axes, outermost first. Everything is read before it is written.
void copy(Place to, Place from, int64_t bytes, const Axis* axes, int rank);
void copy(Place to, Place from, int64_t bytes, std::initializer_list<Axis> axes = {});
void require_aligned(const void* address, int bytes = kBlockBytes);

// Instructions on tensors

struct Operand {
    enum Kind : uint8_t { Tensor, Scalar, FirstElement };
    static constexpr int64_t kDense = -1;

    Kind kind;
    Type type;
    const void* address;
    uint64_t bits;
    // In blocks.
    int64_t block_stride = 1;
    int64_t repeat_stride = kDense;
};

// The first `count` elements, or `count` repeats under the core's mask.
struct Extent {
    bool masked;
    int64_t count;
};

enum class Results : uint8_t { Value, ValueThenIndex, IndexThenValue, Index };

void compute(Operation operation, Operand to, std::initializer_list<Operand> from, Extent extent);
// One result for each `group` lanes of a repeat. `stride` counts the results of one repeat.
void reduce_repeats(Operation operation, Operand to, int64_t stride, Operand from, Extent extent, int group,
                    Results results, bool skips_empty_groups);
void reduce_all(Operation operation, Operand to, Operand from, Extent extent, Results results);
// `lines.size` results, each from `items.size` elements.
void reduce_lines(Operation operation, Operand to, Operand from, Axis lines, Axis items);
// Counts up from the scalar `first`.
void count_up(Operand to, Operand first, Extent extent);
// Offsets are in bytes from `table`.
void gather(Operand to, const void* table, Operand offsets, Extent extent);
void scatter(const void* table, Operand from, Operand offsets, Extent extent);
// Packs the elements whose bit is set, of `count` in each repeat, and returns their number.
uint64_t compress(Operand to, Operand from, Operand bits, int64_t count, int64_t repeats);
// TransDataTo5HD. Strides are in blocks, and the halves matter only for elements of one byte.
void transpose_blocks(const uint64_t* to, const uint64_t* from, int size, int repeats, int to_stride,
                      int from_stride, bool to_high_half, bool from_high_half);

// Instructions on registers

struct RegisterOperand {
    Type type;
    // Null for a scalar.
    const Register* lanes;
    uint64_t bits = 0;
    // Where a narrow element lies in a wider lane.
    int part = 0;
    // For a pair of registers: the upper words of its lanes. The other operands then have lanes of four
    // bytes.
    const Register* upper = nullptr;
};

// How elements lie in a register: lane i has `width` bytes, of which the first `bytes` belong at
// (i / hold) * step in memory.
struct Spread {
    int bytes;
    int width;
    int step;
    int hold = 1;
};

// The bytes of an unaligned store that wait for the next one.
struct Remainder {
    unsigned char* address = nullptr;
    int size = 0;
    Cell cells[kBlockBytes] = {};
};

// A null mask selects every lane. The others become zero, unless `merge` keeps them.
void compute(Operation operation, RegisterOperand to, std::initializer_list<RegisterOperand> from,
             const Register* mask, bool merge);
void reduce(Operation operation, RegisterOperand to, RegisterOperand from, const Register& mask, int group,
            Results results);
void count_up(RegisterOperand to, RegisterOperand first, bool backwards);
void load(Register& to, const void* address, Spread spread);
void store(void* address, const Register& from, Spread spread, int lanes, const Register* mask);
void load_blocks(Register& to, const void* address, int64_t stride, const Register& mask);
void store_blocks(void* address, const Register& from, int64_t stride, int width, const Register& mask);
void store_unaligned(void* address, const Register& from, int64_t bytes, Remainder& remainder);
void store_remainder(Remainder& remainder);
// `unit` is the bytes that an index counts, and `bytes` those of an element of the table.
void gather(Register& to, const void* table, RegisterOperand indices, int unit, Spread spread,
            const Register& mask);
void scatter(void* table, const Register& from, RegisterOperand indices, int unit, int bytes,
             const Register& mask);
void shuffle(Register& to, const Register& from, RegisterOperand indices);
// As `load`, from byte `offset` of the two registers side by side. Null stands for zeros.
void rearrange(Register& to, const Register* low, const Register* high, int offset, Spread spread);
void interleave(Register& low, Register& high, const Register& even, const Register& odd, int width);
// Packs the selected lanes, and returns their number.
int squeeze(Register& to, const Register& from, int width, const Register& mask);
void count_selected(RegisterOperand to, const Register& mask);
// Selects every `period`-th of the first `count` lanes.
void make_mask(Register& mask, int width, uint64_t count, int period = 1);
void copy_core_mask(Register& mask, int width);
// Bit i of the mask is bit (i / hold) * step of the bytes.
void unpack_mask(Register& mask, const Register& bytes, int offset, int step, int hold);
// Every `step`-th bit, eight to a byte.
void pack_mask(Register& bytes, const Register& mask, int step);

}  // namespace precisionlab
