// The high-level library, sorting, and 4-bit numbers. Where a case takes a shape, `b` holds rows and columns.
#include "cases.h"
#include "kernel_tiling/kernel_tiling.h"

struct Matrix {
    explicit Matrix(Io& io)
        : rows(io.global<int32_t>(io.b).GetValue(0)),
          columns(io.global<int32_t>(io.b).GetValue(1)),
          stride((columns + 7) / 8 * 8),
          x(io.in(io.a, rows * stride)),
          y(io.fresh(rows * stride)) {}

    uint32_t rows, columns, stride;
    LocalTensor<float> x, y;
};

template <typename T>
void functions(Io& io) {
    constexpr uint32_t n = 128;
    const LocalTensor<T> x = io.in<T>(io.a, n), y = io.fresh<T>(n);
    Asin(y, x, n), io.out(y, n);
    Acos(y, x, n), io.out(y, n);
    Atan(y, x, n), io.out(y, n);
    Tan(y, x, n), io.out(y, n);
    Asinh(y, x, n), io.out(y, n);
    Adds(x, x, T(3), n);
    Acosh(y, x, n), io.out(y, n);
}

CASE(functions_fp32) { functions<float>(io); }
CASE(functions_fp16) { functions<half>(io); }

CASE(functions_of_the_950) {
    static constexpr AtanConfig fitted = {AtanAlgo::POLYNOMIAL_APPROXIMATION};
    const LocalTensor<float> x = io.in(io.a, 128), y = io.fresh(128);
    Atan<float, false, fitted>(y, x, 128), io.out(y, 128);
    Erfc(y, x, 128), io.out(y, 128);
    Fma(y, x, x, x, 128), io.out(y, 128);
}

CASE(softmax) {
    const Matrix m(io);
    const LocalTensor<float> sums = io.fresh(8 * m.rows), maxima = io.fresh(8 * m.rows);
    const SoftMaxShapeInfo shape = {m.rows, m.stride, m.rows, m.columns};
    SoftMax<float>(m.y, sums, maxima, m.x, SoftMaxTiling{}, shape);  // softmax
    for (uint32_t row = 0; row < m.rows; ++row) {
        io.out(m.y[row * m.stride], m.columns);
    }
    io.out(maxima, 8 * m.rows);
}

// The first two rows serve as gamma and beta.
CASE(layer_norm) {
    const Matrix m(io);
    const LocalTensor<float> mean = io.fresh(m.rows), rstd = io.fresh(m.rows);
    LayerNormSeparateTiling tiling;
    tiling.rLength = m.columns;
    tiling.k2Rec = 1.0f / 512;
    tiling.k2RRec = 512.0f / m.columns;
    LayerNorm<float, float>(m.y, mean, rstd, m.x, m.x, m.x[m.stride], 1e-5f, {m.rows, m.columns, m.stride},
                            tiling);
    io.out(mean, m.rows), io.out(rstd, m.rows), io.out(m.y, m.columns);
}

// The last row has only its first 24 elements.
CASE(welford) {
    const Matrix m(io);
    const LocalTensor<float> means = io.filled(m.stride, 0.0f), squares = io.filled(m.stride, 0.0f);
    const LocalTensor<float> mean = io.fresh(1), variance = io.fresh(1), rstd = io.fresh(1);
    for (uint32_t row = 0; row < m.rows; ++row) {
        const WelfordUpdateParam step = {1, m.columns, row + 1 < m.rows ? m.columns : 24, 1.0f / (row + 1)};
        WelfordUpdate<float, float>(means, squares, means, squares, m.x[row * m.stride], step);
    }
    const float share = 1.0f / ((m.rows - 1) * m.columns + 24);
    WelfordFinalize(mean, variance, means, squares,
                    {m.rows, m.columns, m.rows, 24, m.rows - 1, m.columns - 24, 0, share});
    static constexpr NormalizeConfig bare = {ReducePattern::AR, -1, true, true};
    Normalize<float, float, false, bare>(m.y, rstd, mean, variance, m.x, m.x, m.x, 0.0f, {1, 8, 8});
    io.out(mean, 1), io.out(variance, 1), io.out(m.y, 8);
}

// The 950 takes the rows as they lie, and the 910B takes each to start on a block.
CASE(sums) {
    const Matrix m(io);
    const uint32_t shape[] = {m.rows, m.columns};
    ReduceSum<float, Pattern::Reduce::AR>(m.y, m.x, shape, true), io.out(m.y, m.rows);
    ReduceSum<float, Pattern::Reduce::RA>(m.y, m.x, shape, true), io.out(m.y, m.columns);
    Sum(m.y, m.x, {m.rows, m.stride, m.columns}), io.out(m.y, m.rows);
}

CASE(scans_and_byte_masks) {
    const LocalTensor<float> x = io.in(io.a, 32), y = io.fresh(32), last = io.fresh(8);
    const LocalTensor<uint8_t> flags = io.in<uint8_t>(io.b, 128);
    static constexpr CumSumConfig downward = {false, false, true};
    CumSum(y, last, x, {4, 8}), io.out(y, 32);
    CumSum<float, downward>(y, last, x, {4, 8}), io.out(y, 32), io.out(last, 8);
    SelectWithBytesMask(y, x, -1.0f, flags, flags, {4, 8, 32}), io.out(y, 32);
    SelectWithBytesMask(y, -1.0f, x, flags, flags, {4, 8, 32}), io.out(y, 32);
}

// Four sorted groups are merged, and the whole is also sorted at once. Indices go out as floats.
CASE(sorting) {
    const LocalTensor<float> x = io.in(io.a, 128), groups = io.fresh(256), all = io.fresh(256),
                             y = io.fresh(128);
    const LocalTensor<int32_t> numbers = io.fresh<int32_t>(128), found = io.fresh<int32_t>(128);
    const LocalTensor<uint32_t> indices = numbers.ReinterpretCast<uint32_t>();
    const auto send = [&] {
        io.out(y, 128);
        Cast(y, found, RoundMode::CAST_RINT, 128), io.out(y, 128);
    };
    const uint16_t lengths[] = {32, 32, 32, 32};
    CreateVecIndex(numbers, 0, 128);
    Sort32(groups, x, indices, 4);
    MrgSort<float>(all, {groups, groups[64], groups[128], groups[192]}, {lengths, false, 15, 1});
    Extract(y, found.ReinterpretCast<uint32_t>(), all, 4), send();
    Sort<float, true>(all, x, indices, groups, 4);
    Extract(y, found.ReinterpretCast<uint32_t>(), all, 4), send();
    Sort(y, found.ReinterpretCast<uint32_t>(), x, 128), send();
}

CASE(merge_until_one_ends) {
    const LocalTensor<float> groups = io.fresh(128), all = io.fresh(128);
    const LocalTensor<int32_t> counts = io.fresh<int32_t>(8);
    const uint16_t lengths[] = {32, 32, 0, 0};
    uint16_t taken[4];
    Sort32(groups, io.in(io.a, 64), io.filled<uint32_t>(64, 0), 2);
    MrgSort<float>(all, {groups, groups[64], groups, groups}, {lengths, true, 3, 1});
    GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
    counts.SetValue(0, taken[0]), counts.SetValue(1, taken[1]), io.out(counts, 2);
}

CASE(to_int4) {
    const LocalTensor<int4b_t> packed = io.fresh<int4b_t>(160);
    Cast(packed, io.in<half>(io.a, 160), RoundMode::CAST_RINT, 160);
    io.out(packed.ReinterpretCast<uint8_t>(), 80);
}

CASE(from_int4) {
    const LocalTensor<half> y = io.fresh<half>(160);
    Cast(y, io.in<uint8_t>(io.a, 80).ReinterpretCast<int4b_t>(), RoundMode::CAST_NONE, 160), io.out(y, 160);
}

#if __NPU_ARCH__ == 3510
constexpr Reg::CastTrait kNearest = {Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING,
                                     RoundMode::CAST_RINT};

CASE(to_fp4) {
    const LocalTensor<uint8_t> packed = io.fresh<uint8_t>(64);
    Reg::RegTensor<bfloat16_t> wide;
    Reg::RegTensor<fp4x2_e2m1_t> narrow;
    Reg::MaskReg all = Reg::CreateMask<bfloat16_t>();
    Reg::LoadAlign(wide, &io.in<bfloat16_t>(io.a, 128)(0));
    Reg::Cast<fp4x2_e2m1_t, bfloat16_t, kNearest>(narrow, wide, all);
    Reg::StoreAlign<uint8_t, Reg::StoreDist::DIST_PACK4_B32>(&packed(0), narrow, all);
    io.out(packed, 64);
}

CASE(from_fp4) {
    const LocalTensor<bfloat16_t> y = io.fresh<bfloat16_t>(128);
    Reg::RegTensor<bfloat16_t> wide;
    Reg::RegTensor<fp4x2_e2m1_t> narrow;
    Reg::MaskReg all = Reg::CreateMask<bfloat16_t>();
    Reg::LoadAlign<uint8_t, Reg::LoadDist::DIST_UNPACK4_B8>(narrow, &io.in<uint8_t>(io.a, 64)(0));
    Reg::Cast<bfloat16_t, fp4x2_e2m1_t, kNearest>(wide, narrow, all);
    Reg::StoreAlign(&y(0), wide, all);
    io.out(y, 128);
}

// Of 50 lanes: the greater of x and 3x less its place. Then the places, with 7 in their upper words.
CASE(register_pairs) {
    using Pair = Reg::RegTensor<int64_t, Reg::RegTraitNumTwo>;
    const LocalTensor<int64_t> y = io.filled<int64_t>(128, -1);
    uint32_t count = 50;
    Reg::MaskReg some = Reg::UpdateMask<int64_t, Reg::RegTraitNumTwo>(count), greater;
    Pair x, places, result;
    Reg::RegTensor<int32_t> narrow;
    Reg::LoadAlign(x, &io.in<int64_t>(io.a, 64)(0));
    Reg::Arange(places, 0);
    Reg::Muls(result, x, 3, some);
    Reg::Sub(result, result, places, some);
    Reg::Compare<int64_t, CMPMODE::GT>(greater, result, x, some);
    Reg::Select(result, result, x, greater);
    Reg::StoreAlign(&y(0), result, some);
    Reg::Cast<int32_t, int64_t, kNearest>(narrow, places, some);
    Reg::Cast<int64_t, int32_t, kNearest>(result, narrow, some);
    vdup(reinterpret_cast<Reg::RegTensor<uint32_t>&>(result.reg[1]), 7, some, MODE_MERGING);
    Reg::Store(&y(64), result, 50);
    io.out(y, 128);
}
#endif

// Each core sends out what its neighbour left in the workspace.
CASE(flags) {
    const GlobalTensor<float> shared = io.global(io.workspace);
    shared.SetValue(GetBlockIdx(), GetBlockIdx());
    CrossCoreSetFlag<0, PIPE_MTE3>(8);
    CrossCoreWaitFlag(8);
    io.global(io.y).SetValue(GetBlockIdx(), shared.GetValue((GetBlockIdx() + 1) % GetBlockNum()));
}

CASE(sum_as_bits) {
    const LocalTensor<float> x = io.in(io.a, 8);
    ReduceSum(x, x, x, 8);
    io.global<int64_t>(io.y).SetValue(0, GetAccVal());
}

CASE(library_exp) {
    const LocalTensor<float> x = io.in(io.a, 64);
    Exp<float, 0>(x, x, 64), io.out(x, 64);
}

CASE(empty_sum) {
    const LocalTensor<float> y = io.filled(8, 5.0f);
    ReduceSum(y, y, y, 0), io.out(y, 2);
}

CASE(progression) {
    const LocalTensor<float> y = io.fresh(200);
    Arange(y, 0.3f, 0.1f, 200), io.out(y, 200);
}

#if __NPU_ARCH__ == 2201
CASE(bare_instruction) {
    float* const y = reinterpret_cast<float*>(io.fresh(64).GetPhyAddr());
    vadds(y, y, 1.0f, 1, 1, 1, 8, 8);  // bare
}
#endif

#if __NPU_ARCH__ == 3510
CASE(iterated_fmod) {
    static constexpr FmodConfig iterated = {FmodAlgo::ITERATION_COMPENSATION, 11};
    const LocalTensor<float> y = io.fresh(128);
    Fmod<float, false, iterated>(y, io.in(io.a, 128), io.in(io.b, 128), 128), io.out(y, 128);
}

// x backwards; the even and then the odd elements of that and x, scattered backwards; the greatest of 50.
CASE(arranged_pairs) {
    using Pair = Reg::RegTensor<int64_t, Reg::RegTraitNumTwo>;
    const LocalTensor<int64_t> x = io.in<int64_t>(io.a, 64), y = io.fresh<int64_t>(256);
    uint32_t count = 50;
    Reg::MaskReg all = Reg::CreateMask<uint32_t>(),
                 some = Reg::UpdateMask<int64_t, Reg::RegTraitNumTwo>(count);
    Pair forwards, backwards, even, odd;
    Reg::RegTensor<int32_t> places;
    Reg::Arange<int32_t, Reg::IndexOrder::DECREASE_ORDER>(places, 0);
    Reg::LoadAlign(forwards, &x(0));
    Reg::Gather(backwards, &x(0), places, all);
    Reg::StoreAlign(&y(0), backwards, all);
    Reg::DeInterleave(even, odd, backwards, forwards);
    Reg::StoreAlign(&y(64), even, all);
    Reg::Scatter(&y(128), odd, places, all);
    Reg::ReduceMax(even, forwards, some);
    Reg::StoreAlign(&y(192), even, all);
    io.out(y, 193);
}
#endif
