// Kernels that go wrong, or that use what the lab refuses. A comment names the case at the line to report.
#include <cstdlib>
#include <cstring>

#include "cases.h"

CASE(write_past_output) {
    auto x = io.filled(16, 1.0f);
    DataCopy(io.global(io.y), x, 16);  // write_past_output
}

CASE(scalar_write_past_output) {
    ((__gm__ float*)io.y)[8] = 1.0f;  // scalar_write_past_output
}

CASE(absent_input) {
    DataCopy(io.fresh(8), io.global(io.b), 8);  // absent_input
}

CASE(off_a_block) {
    auto x = io.filled(16, 1.0f);
    Abs(x, x[1], 8);  // off_a_block
}

CASE(register_off_a_block) {
    Reg::RegTensor<float> x;
    Reg::LoadAlign(x, (__ubuf__ float*)io.fresh(80).GetPhyAddr() + 1);  // register_off_a_block
}

CASE(outside_the_buffer) {
    Duplicate(io.fresh(8), 1.0f, 70000);  // outside_the_buffer
}

CASE(never_allocated) {
    Duplicate(LocalTensor<float>(), 1.0f, 8);  // never_allocated
}

CASE(buffer_full) {
    TQue<TPosition::VECIN, 2> queue;
    io.pipe.InitBuffer(queue, 2, 140000);  // buffer_full
}

CASE(queue_empty) {
    TQue<TPosition::VECIN, 1> queue;
    io.pipe.InitBuffer(queue, 1, 32);
    queue.DeQue<float>();  // queue_empty
}

CASE(queue_exhausted) {
    TQue<TPosition::VECIN, 1> queue;
    io.pipe.InitBuffer(queue, 1, 32);
    queue.AllocTensor<float>();
    queue.AllocTensor<float>();  // queue_exhausted
}

CASE(division_by_zero) {
    const int64_t share = 100 / GetBlockIdx();  // division_by_zero
    io.out(io.filled(8, float(share)), 8);
}

CASE(unwritten_branch) {
    const float flag = io.fresh(8).GetValue(0);  // unwritten_branch
    io.out(io.filled(8, flag > 3.0f ? 1.0f : 2.0f), 8);
}

CASE(unwritten_address) {
    const int32_t start = io.fresh<int32_t>(8).GetValue(0);  // unwritten_address
    io.out(io.filled(8, 1.0f)[start], 8);
}

CASE(lonely_sync) {
    if (GetBlockIdx() == 0) {
        SyncAll();  // lonely_sync
    }
}

CASE(trap) {
    Trap();  // trap
}

CASE(wild_pointer) {
    *(volatile int*)(GetBlockIdx() + 16) = 1;  // wild_pointer
}

void descend(int depth) { descend(depth + 1); }  // recursion

CASE(recursion) { descend(0); }

CASE(hang) {
    // clang-format off
    for (volatile int spin = 1; spin;) {}  // hang
    // clang-format on
}

CASE(quit) { std::exit(0); }

CASE(endless_tape) {
    auto x = io.in(io.a, 8);
    while (true) {
        Add(x, x, x, 8);  // endless_tape
    }
}

CASE(harmless_read) {
    io.fresh(8).GetValue(0);
    io.out(io.in(io.a, 8), 8);
}

CASE(library_copy) {
    auto x = io.in(io.a, 8);
    Adds(x, x, 1.0f, 8);
    std::memcpy(io.y, (void*)x.GetPhyAddr(), 28 + GetBlockNum() * 4);
}

// Four elements are computed from bytes past the input, and four are never written.
CASE(partly_undefined) {
    auto x = io.fresh(16);
    DataCopy(x, io.global(io.a), 16);
    Muls(x, x, 0.0f, 16);
    io.out(x, 12);
}

CASE(matrix_unit) {
    TQue<TPosition::A1, 1> queue;
    io.pipe.InitBuffer(queue, 1, 512);  // matrix_unit
}

__simt_vf__ LAUNCH_BOUND(32) void threads(__gm__ float* y) { y[threadIdx.x] = Simt::Sqrt(1.0f); }

CASE(simt) {
    Simt::VF_CALL<threads>(Simt::Dim3{8}, (__gm__ float*)io.y);  // simt
}

CASE(flags) {
    CrossCoreSetFlag<2, PIPE_MTE3>(1);  // flags
}

CASE(sorting) {
    auto x = io.fresh(64);
    RpSort16(x, x, 1);  // sorting
}

CASE(register_pair) {
    Reg::RegTensor<int64_t, Reg::RegTraitNumTwo> pair;
    Reg::MaskReg all = Reg::CreateMask<int64_t>();
    Reg::Squeeze(pair, pair, all);  // register_pair
}

CASE(complex) {
    auto x = io.in<complex64>(io.a, 4);
    Mul(x, x, x, 4);  // complex
}

CASE(missing_function) {
    auto x = io.fresh(8);
    Digamma(x, x, 8);  // missing_function
}

CASE(control_bit) {
    SetCtrlSpr<53, 53>(1);  // control_bit
}

CASE(missing_instruction) {
    auto x = io.filled<bfloat16_t>(16, 1.0f);
    Exp(x, x, 16);  // missing_instruction
    Cast(x.ReinterpretCast<float>(), x, RoundMode::CAST_NONE, 8);
    io.out(x.ReinterpretCast<float>(), 8);
}

struct Point {
    float x, y;
};

float sum_of(Point point) { return point.x + point.y; }

Point swapped(Point point) { return {point.y, point.x}; }

CASE(struct_argument) {
    auto *from = (__gm__ float*)io.a, *to = (__gm__ float*)io.y;
    to[0] = from[0];
    to[1] = sum_of(*(__gm__ Point*)(from + 2));
    *(__gm__ Point*)(to + 2) = swapped(*(__gm__ Point*)(from + 4));
    *(__gm__ Point*)(to + 2) = swapped(*(__gm__ Point*)(to + 2));
    for (int place = 0; place < 4; ++place) {
        to[place] += from[7];
        to[place] *= to[place];
    }
}

CASE(c_library) {
    io.out(io.filled(8, float(std::strlen((char*)io.a))), 8);  // c_library
}

CASE(assertion) {
    ascendc_assert(GetBlockIdx() == 0, "one core");  // assertion
}

CASE(out_of_range) {
    auto x = io.in(io.a, 8);
    Abs(x, x, 128, 1, {});                                                // wide mask
    WholeReduceSum(io.fresh(304), x, 8, 300, 1, 1, 0);                    // many repeats
    Abs(x, x, -5);                                                        // negative count
    DataCopyPad(x, io.global(io.a), {1, 32, 0, 0, 0}, {true, 0, 20, 0});  // long padding
    io.out(x, 8);
}

bfloat16_t doubled(bfloat16_t value) { return 2 * value; }

CASE(bf16_argument) {
    *(__gm__ bfloat16_t*)io.y = doubled(*(const __gm__ bfloat16_t*)io.a);
    __builtin_memcpy(io.y + 2, io.a + 2, 62);
}

// Each core owns four elements, and copies eight.
CASE(tail_over_neighbour) {
    auto x = io.filled(8, float(GetBlockIdx()));
    DataCopy(io.global(io.y)[4 * GetBlockIdx()], x, 8);  // tail_over_neighbour
}

CASE(missing_sync) {
    auto x = io.in(io.a, 8);
    if (GetBlockIdx() == 0) {
        DataCopy(io.global(io.workspace), x, 8);
    } else {
        DataCopy(x, io.global(io.workspace), 8);  // missing_sync
        io.out(x, 8);
    }
}

__BLOCK_LOCAL__ __inline__ int64_t own_start = 2;

CASE(block_local) {
    own_start *= 2 * GetBlockIdx();
    SyncAll();
    io.y += own_start * sizeof(float);
    io.out(io.filled(8, float(own_start)), 4);
}

CASE(cast_without_mode) {
    auto y = io.fresh<bfloat16_t>(16);
    Cast(y, io.in(io.a, 8), RoundMode::CAST_NONE, 8);  // cast_without_mode
    auto wide = io.fresh(8);
    Cast(wide, y, RoundMode::CAST_NONE, 8), io.out(wide, 8);
}

// Core 0 waits for a flag that core 1 sets.
CASE(polling) {
    auto flag = io.global<int32_t>(io.workspace);
    flag.SetValue(GetBlockIdx(), 0);
    SyncAll();
    if (GetBlockIdx() == 1) {
        flag.SetValue(1, 7);
        return;
    }
    while (flag.GetValue(1) == 0) {
    }
    io.out(io.filled(8, float(flag.GetValue(1))), 8);
}
