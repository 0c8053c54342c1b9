// The register API, in its new and old spellings, and what else only the 950 has.
#include "cases.h"

using namespace AscendC::Reg;

template <typename T>
__ubuf__ T* at(const LocalTensor<T>& tensor) {
    return (__ubuf__ T*)tensor.GetPhyAddr();
}

template <typename T = float>
RegTensor<T> loaded(Io& io, GM_ADDR input) {
    RegTensor<T> x;
    LoadAlign(x, at(io.in<T>(input, 256 / sizeof(T))));
    return x;
}

template <typename T>
void emit(Io& io, RegTensor<T>& x) {
    auto y = io.fresh<T>(256 / sizeof(T));
    MaskReg all = CreateMask<T>();
    StoreAlign(at(y), x, all);
    io.out(y, 256 / sizeof(T));
}

__simd_vf__ void square_plus(__ubuf__ float* to, __ubuf__ float* from, uint32_t count) {
    for (uint16_t step = 0; step < 3; ++step) {
        MicroAPI::RegTensor<float> x, y;
        MicroAPI::MaskReg mask = MicroAPI::UpdateMask<float>(count);
        MicroAPI::DataCopy<float, PostLiteral::POST_MODE_UPDATE>(x, from, 64);
        MicroAPI::Duplicate(y, 1.0f);
        MicroAPI::Mula(y, x, x, mask);
        MicroAPI::DataCopy(to, y, CreateAddrReg<float>(step, 64), mask);
    }
}

CASE(tail) {
    auto y = io.filled(192, -1.0f);
    asc_vf_call<square_plus>(at(y), at(io.in(io.a, 150)), 150);
    io.out(y, 192);
}

void load_next(RegTensor<float>& x, __ubuf__ float*& from) {
    LoadAlign<float, PostLiteral::POST_MODE_UPDATE>(x, from, 64);
}

CASE(scopes) {
    auto y = io.filled(256, -1.0f);
    __ubuf__ float *from = at(io.in(io.a, 128)), *to = at(y);
    uint32_t count = 100;
    for (int turn = 0; turn < 2; ++turn, to += 128)
        __VEC_SCOPE__ {
            for (uint16_t part = 0; part < 2; ++part) {
                RegTensor<float> x;
                MaskReg mask = UpdateMask<float>(count);
                __VEC_SCOPE__ { load_next(x, from); }
                StoreAlign<float, PostLiteral::POST_MODE_UPDATE>(to, x, 64, mask);
            }
        }
    io.out(y, 256);

    // Unaligned steps, and a function whose own variables are gone when the scope ends.
    auto pairs = io.filled(8, -1.0f), squares = io.filled(192, -1.0f);
    to = at(pairs);
    for (int turn = 0; turn < 4; ++turn, to += 2, from += 3) {
        __VEC_SCOPE__ {
            RegTensor<float> x;
            UnalignReg reading, writing;
            LoadUnAlign(x, reading, from, 5);
            StoreUnAlign(to, x, writing, 2);
            StoreUnAlignPost(to, writing, 1);
            square_plus(at(squares), at(squares), 0);
        }
    }
    io.out(pairs, 8);

    AddrReg offset = CreateAddrReg<float>(0, 0);
    for (int turn = 0; turn < 2; ++turn) {
        __VEC_SCOPE__ {
            RegTensor<float> x;
            UnalignReg reading;
            LoadUnAlign(x, reading, from, offset, 8), emit(io, x);
        }
    }
}

CASE(masks) {
    RegTensor<float> a = loaded(io, io.a), b = loaded(io, io.b), y;
    MaskReg all = CreateMask<float>(), third = CreateMask<float, MaskPattern::M3>(), less, either;
    Add(y, a, b, third), emit(io, y);
    y = b;
    Move(y, a, third), emit(io, y);
    Compare<float, CMPMODE::LT>(less, a, b, all);
    Mul(y, a, b, less), emit(io, y);
    MaskXor(either, less, third, all);
    Select(y, a, b, either), emit(io, y);
    auto bits = io.fresh<uint32_t>(8);
    StoreAlign(at(bits), less);
    LoadAlign(either, at(bits));
    auto stored = io.filled(64, -1.0f);
    StoreAlign(at(stored), a, either);
    io.out(stored, 64);
    Squeeze(y, a, less), emit(io, y);
}

constexpr CastTrait kEven = {RegLayout::ZERO, SatMode::NO_SAT, MaskMergeMode::ZEROING, RoundMode::CAST_RINT};
constexpr CastTrait kOdd = {RegLayout::ONE, SatMode::SAT, MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

CASE(widening) {
    RegTensor<half> narrow = loaded<half>(io, io.a);
    RegTensor<float> y;
    MaskReg all = CreateMask<half>();
    Cast<float, half, kEven>(y, narrow, all), emit(io, y);
    Cast<float, half, kOdd>(y, narrow, all), emit(io, y);
    LoadAlign<half, LoadDist::DIST_UNPACK_B16>(narrow, at(io.in<half>(io.a, 64)));
    Cast<float, half, kEven>(y, narrow, all), emit(io, y);
}

CASE(narrowing) {
    RegTensor<float> a = loaded(io, io.a), b = loaded(io, io.b);
    RegTensor<half> even, odd;
    MaskReg wide = CreateMask<float>(), all = CreateMask<half>();
    Cast<half, float, kEven>(even, a, wide);
    auto y = io.fresh<half>(64);
    StoreAlign<half, StoreDist::DIST_PACK_B32>(at(y), even, wide);
    io.out(y, 64);
    Cast<half, float, kOdd>(odd, b, wide);
    Or((RegTensor<uint16_t>&)odd, (RegTensor<uint16_t>&)even, (RegTensor<uint16_t>&)odd, all), emit(io, odd);
    SetCtrlSpr<60, 60>(0);
    Cast<half, float, kOdd>(odd, b, wide), emit(io, odd);
}

CASE(saturating) {
    RegTensor<half> a = loaded<half>(io, io.a), y;
    MaskReg all = CreateMask<half>();
    const int64_t before = GetCtrlSpr<48, 48>();
    SetCtrlSpr<48, 48>(0);
    Mul(y, a, a, all), emit(io, y);
    SetCtrlSpr<48, 48>(before);
    Mul(y, a, a, all), emit(io, y);
}

CASE(modes) {
    static constexpr DivSpecificMode bare = {MaskMergeMode::ZEROING, false, DivAlgo::DIFF_COMPENSATION};
    static constexpr DivSpecificMode flagged = {MaskMergeMode::ZEROING, true};
    static constexpr DivSpecificMode wide = {MaskMergeMode::ZEROING, true, DivAlgo::PRECISION_0ULP_FTZ_FALSE};
    static constexpr SqrtSpecificMode refined = {MaskMergeMode::ZEROING, true};
    RegTensor<float> a = loaded(io, io.a), b = loaded(io, io.b), y;
    MaskReg all = CreateMask<float>();
    Div<float, &bare>(y, a, b, all), emit(io, y);
    Div<float, &flagged>(y, a, b, all), emit(io, y);
    Div<float, &wide>(y, a, b, all), emit(io, y);
    Sqrt<float, &refined>(y, a, all), emit(io, y);
    ExpSub(y, a, b, all), emit(io, y);
}

CASE(moves) {
    auto source = io.in(io.a, 192), target = io.filled(192, -1.0f);
    RegTensor<float> x, y;
    MaskReg all = CreateMask<float>();
    LoadAlign<float, LoadDist::DIST_BRC_B32>(x, at(source) + 5), emit(io, x);
    LoadAlign<float, LoadDist::DIST_E2B_B32>(x, at(source)), emit(io, x);
    LoadAlign<float, DataCopyMode::DATA_BLOCK_COPY>(x, at(source), 2, all), emit(io, x);
    LoadAlign<float, LoadDist::DIST_DINTLV_B32>(x, y, at(source)), emit(io, y);
    Interleave(x, y, x, y), emit(io, y);
    Duplicate(x, y, all), emit(io, x);
    RegTensor<int32_t> index;
    Arange<int32_t, IndexOrder::DECREASE_ORDER>(index, 3);
    Gather(x, at(source), (RegTensor<uint32_t>&)index, all), emit(io, x);

    UnalignReg reading, writing;
    auto *from = at(source) + 3, *to = at(target) + 1;
    LoadUnAlignPre(reading, from);
    for (int step = 0; step < 2; ++step) {
        LoadUnAlign(x, reading, from, 10);
        StoreUnAlign(to, x, writing, 10);
    }
    io.out(target, 24);
    StoreUnAlignPost(to, writing, 0);
    io.out(target, 24);
}

CASE(reductions) {
    RegTensor<float> a = loaded(io, io.a), y;
    uint32_t count = 50;
    MaskReg mask = UpdateMask<float>(count);
    Reduce<ReduceType::SUM>(y, a, mask), emit(io, y);
    ReduceMaxWithDataBlock(y, a, mask), emit(io, y);
    ReduceMin(y, a, mask), emit(io, y);
}

// |a| with the sign of b, and then a with its last bit set.
CASE(sign_bits) {
    RegTensor<float> a = loaded(io, io.a), b = loaded(io, io.b);
    RegTensor<uint32_t> sign, rest;
    MaskReg all = CreateMask<float>();
    Duplicate(sign, 0x80000000), Duplicate(rest, 0x7FFFFFFF);
    And(sign, (RegTensor<uint32_t>&)b, sign, all);
    And(rest, rest, (RegTensor<uint32_t>&)a, all);
    Or((RegTensor<uint32_t>&)a, rest, sign, all), emit(io, a);
}

CASE(other_bits) {
    RegTensor<float> a = loaded(io, io.a);
    MaskReg all = CreateMask<float>();
    Mul(a, a, a, all);
    Adds((RegTensor<int32_t>&)a, (RegTensor<int32_t>&)a, 1 << 23, all);  // doubles
    Adds(a, a, 1.0f, all), emit(io, a);
}

CASE(long_copies) {
    auto y = io.filled(64, -1.0f);
    NdDmaParams<float, 2> transposed = {{{4, 1}, {1, 4}, {3, 4}, {1, 0}, {0, 0}}, 9.0f};
    DataCopy(y, io.global(io.a), transposed), io.out(y, 16);
    DataCopyPad<float, PaddingMode::Compact>(y, io.global(io.a), {2, 12, 4, 0, 0}, {true, 0, 0, 9.0f}),
        io.out(y, 8);
    SetLoopModePara({2, 1, 64, 32, 0, 0}, DataCopyMVType::OUT_TO_UB);
    DataCopy(y, io.global(io.a), 8);
    ResetLoopModePara(DataCopyMVType::OUT_TO_UB);
    io.out(y, 16);
}

CASE(library) {
    auto a = io.in(io.a, 64), y = io.fresh(64);
    Sigmoid(y, a, 64), io.out(y, 64);
    Tanh(y, a, io.fresh<uint8_t>(32), 64), io.out(y, 64);
    Erf(y, a), io.out(y, 64);
    Floor(y, a, 64), io.out(y, 64);
    Sign(y, a, 64), io.out(y, 64);
    ArithProgression(y, 5.0f, -3.0f, 64), io.out(y, 64);
}

CASE(patterns) {
    auto y = io.fresh(64);
    uint32_t rows[] = {2, 128}, columns[] = {6, 8};
    ReduceSum<float, Pattern::Reduce::AR, true>(y, io.in(io.a, 256), rows, true), io.out(y, 2);
    ReduceSum<float, Pattern::Reduce::RA, true>(y, io.in(io.a, 256), columns, true), io.out(y, 8);
    ReduceMean<float, Pattern::Reduce::RA>(y, io.in(io.a, 256), columns, true), io.out(y, 8);
    ReduceMax<float, Pattern::Reduce::RA>(y, io.in(io.a, 256), columns, true), io.out(y, 8);
}

CASE(random) {
    auto words = io.fresh<int32_t>(16);
    PhiloxRandom<10>(words, {7, 9}, {0xFFFFFFFE, 5, 0, 0}, 16), io.out(words, 16);
}
