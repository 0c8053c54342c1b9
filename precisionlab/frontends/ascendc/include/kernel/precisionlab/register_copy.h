// Loads and stores between the unified buffer and registers. Most were once called DataCopy.
#pragma once

#include "precisionlab/register.h"

namespace AscendC::Reg {

enum class DataCopyMode { DATA_BLOCK_COPY };
enum class MaskDist { DIST_NORM, DIST_US, DIST_DS, DIST_PACK };

// clang-format off
enum class LoadDist {
    DIST_NORM, DIST_BLK,
    DIST_BRC_B8, DIST_BRC_B16, DIST_BRC_B32,
    DIST_US_B8, DIST_US_B16,
    DIST_DS_B8, DIST_DS_B16,
    DIST_DINTLV_B8, DIST_DINTLV_B16, DIST_DINTLV_B32,
    DIST_UNPACK_B8, DIST_UNPACK_B16, DIST_UNPACK_B32, DIST_UNPACK4_B8,
    DIST_E2B_B16, DIST_E2B_B32,
};

enum class StoreDist {
    DIST_NORM_B8, DIST_NORM_B16, DIST_NORM_B32,
    DIST_FIRST_ELEMENT_B8, DIST_FIRST_ELEMENT_B16, DIST_FIRST_ELEMENT_B32,
    DIST_PACK_B16, DIST_PACK_B32, DIST_PACK_B64, DIST_PACK4_B32,
    DIST_INTLV_B8, DIST_INTLV_B16, DIST_INTLV_B32,
    DIST_NORM,
};
// clang-format on

}  // namespace AscendC::Reg

namespace precisionlab {

constexpr Spread kWhole = {kRegisterBytes, kRegisterBytes, 0};

// In the order of LoadDist and StoreDist.
// clang-format off
constexpr Spread kLoadSpreads[] = {
    kWhole, {32, 32, 0},
    {1, 1, 0}, {2, 2, 0}, {4, 4, 0},
    {1, 1, 1, 2}, {2, 2, 2, 2},
    {1, 1, 2}, {2, 2, 4},
    {1, 1, 2}, {2, 2, 4}, {4, 4, 8},
    {1, 2, 1}, {2, 4, 2}, {4, 8, 4}, {1, 4, 1},
    {2, 2, 2, 16}, {4, 4, 4, 8},
};

constexpr Spread kStoreSpreads[] = {
    {1, 1, 1}, {2, 2, 2}, {4, 4, 4},
    {1, 1, 0}, {2, 2, 0}, {4, 4, 0},
    {1, 2, 1}, {2, 4, 2}, {4, 8, 4}, {1, 4, 1},
    {1, 1, 2}, {2, 2, 4}, {4, 4, 8},
};
// clang-format on

inline char* shifted(const void* address, int64_t bytes) {
    return static_cast<char*>(const_cast<void*>(address)) + bytes;
}

template <typename T>
void step_bytes(T*& address, int64_t bytes) {
    VectorScope::keep(&address, sizeof(address));
    address = reinterpret_cast<T*>(shifted(address, bytes));
}

template <typename T>
void step_elements(T*& address, int64_t elements) {
    step_bytes(address, elements * int64_t(sizeof(T)));
}

// An address is aligned to a block, or to all that is moved if that is less.
inline void require_aligned_for(const void* address, Spread spread) {
    const int moved = spread.step ? kRegisterBytes / spread.width / spread.hold * spread.step : spread.bytes;
    require_aligned(address, moved < kBlockBytes ? moved : kBlockBytes);
}

inline void load_aligned(Register& to, const void* address, AscendC::Reg::LoadDist dist) {
    require_aligned_for(address, kLoadSpreads[int(dist)]);
    load(to, address, kLoadSpreads[int(dist)]);
}

inline void load_pair(Register& even, Register& odd, const void* address, AscendC::Reg::LoadDist dist) {
    load_aligned(even, address, dist);
    load(odd, shifted(address, kLoadSpreads[int(dist)].bytes), kLoadSpreads[int(dist)]);
}

// A store of the first element ignores the mask.
inline void store_aligned(void* address, const Register& from, int size, AscendC::Reg::StoreDist dist,
                          const Register& mask) {
    const Spread spread =
        dist == AscendC::Reg::StoreDist::DIST_NORM ? Spread{size, size, size} : kStoreSpreads[int(dist)];
    require_aligned_for(address, spread);
    if (!spread.step) {
        return store(address, from, spread, 1, nullptr);
    }
    store(address, from, spread, kRegisterBytes / spread.width, &mask);
}

// So does a store of two registers.
inline void store_pair(void* address, const Register& even, const Register& odd,
                       AscendC::Reg::StoreDist dist) {
    const Spread spread = kStoreSpreads[int(dist)];
    require_aligned(address);
    store(address, even, spread, kRegisterBytes / spread.width, nullptr);
    store(shifted(address, spread.bytes), odd, spread, kRegisterBytes / spread.width, nullptr);
}

// In memory the two words of each of a pair's lanes lie side by side.
constexpr Spread kEveryOtherWord = {4, 4, 8};

inline void load(RegisterPair& to, const void* address, Spread spread) {
    if (spread.bytes != kRegisterBytes) {
        refuse("this distribution for a register pair (RegTraitNumTwo)");
    }
    load(to.low, address, kEveryOtherWord);
    load(to.high, shifted(address, kEveryOtherWord.bytes), kEveryOtherWord);
}

inline void load_aligned(RegisterPair& to, const void* address, AscendC::Reg::LoadDist dist) {
    require_aligned(address);
    load(to, address, kLoadSpreads[int(dist)]);
}

inline void store_aligned(void* address, const RegisterPair& from, int, AscendC::Reg::StoreDist dist,
                          const Register& mask) {
    if (dist != AscendC::Reg::StoreDist::DIST_NORM) {
        refuse("this distribution for a register pair (RegTraitNumTwo)");
    }
    require_aligned(address);
    store(address, from.low, kEveryOtherWord, kRegisterBytes / 4, &mask);
    store(shifted(address, kEveryOtherWord.bytes), from.high, kEveryOtherWord, kRegisterBytes / 4, &mask);
}

inline void store_unaligned(void* address, const RegisterPair& from, int64_t bytes, Remainder& remainder) {
    Register first, second;
    interleave(first, second, from.low, from.high, kEveryOtherWord.bytes);
    store_unaligned(address, first, bytes < kRegisterBytes ? bytes : kRegisterBytes, remainder);
    if (bytes > kRegisterBytes) {
        store_unaligned(shifted(address, kRegisterBytes), second, bytes - kRegisterBytes, remainder);
    }
}

inline void load_mask(Register& mask, const void* address, AscendC::Reg::MaskDist dist) {
    const int hold = dist == AscendC::Reg::MaskDist::DIST_US ? 2 : 1;
    require_aligned(address, kBlockBytes / hold);
    Register bytes;
    load(bytes, address, kWhole);
    unpack_mask(mask, bytes, 0, dist == AscendC::Reg::MaskDist::DIST_DS ? 2 : 1, hold);
}

inline void store_mask(void* address, const Register& mask, AscendC::Reg::MaskDist dist) {
    const int step = dist == AscendC::Reg::MaskDist::DIST_NORM ? 1 : 2;
    require_aligned(address, kBlockBytes / step);
    Register bytes;
    pack_mask(bytes, mask, step);
    store(address, bytes, {1, 1, 1}, kBlockBytes / step, nullptr);
}

// The address of a copy by blocks. With an update, the stride comes after the copy; otherwise before it.
template <typename T>
void* stepped_blocks(T*& address, int32_t blocks, AscendC::Reg::PostLiteral post) {
    if (post == AscendC::Reg::PostLiteral::POST_MODE_NORMAL) {
        return shifted(address, blocks * kBlockBytes);
    }
    step_bytes(address, blocks * kBlockBytes);
    return shifted(address, -blocks * kBlockBytes);
}

// An address has 32 bits, so of a pair the lower words are enough.
template <Vector V>
RegisterOperand indices_in(const V& indices) {
    return V::REG_NUM == 2 ? RegisterOperand{Type::UInt32, &indices.reg[0]} : in(indices);
}

template <Vector U, typename T>
void gather_elements(U& dst, T* table, RegisterOperand indices, const Register& mask) {
    if constexpr (U::REG_NUM == 2) {
        // The upper words come first, since the lower ones may hold the indices.
        for (int word : {1, 0}) {
            gather(dst.reg[word], reinterpret_cast<const uint32_t*>(table) + word, indices, sizeof(T),
                   {4, 4, 4}, mask);
        }
    } else {
        gather(dst.lanes, table, indices, sizeof(T), {sizeof(T), kLaneBytes<U>, kLaneBytes<U>}, mask);
    }
}

template <Vector U, typename T>
void scatter_elements(T* table, const U& src, RegisterOperand indices, const Register& mask) {
    for (int word = 0; word < U::REG_NUM; ++word) {
        scatter(reinterpret_cast<uint32_t*>(table) + word, src.reg[word], indices, sizeof(T),
                sizeof(T) / U::REG_NUM, mask);
    }
}

}  // namespace precisionlab

namespace AscendC::Reg {

template <typename T>
AddrReg CreateAddrReg(uint16_t index0, uint32_t stride0, uint16_t index1 = 0, uint32_t stride1 = 0,
                      uint16_t index2 = 0, uint32_t stride2 = 0, uint16_t index3 = 0, uint32_t stride3 = 0) {
    return {int32_t((index0 * stride0 + index1 * stride1 + index2 * stride2 + index3 * stride3) * sizeof(T))};
}

#define PL_VECTOR precisionlab::Vector

#define PL_LOADS(Name)                                                                                  \
    template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, PL_VECTOR U>               \
    void Name(U& dst, T* address, AddrReg offset = {}) {                                                \
        precisionlab::load_aligned(dst.lanes, precisionlab::shifted(address, offset.offset), dist);     \
    }                                                                                                   \
    template <typename T = DefaultType, PostLiteral, LoadDist dist = LoadDist::DIST_NORM, PL_VECTOR U>  \
    void Name(U& dst, T*& address, int32_t stride) {                                                    \
        precisionlab::load_aligned(dst.lanes, address, dist);                                           \
        precisionlab::step_elements(address, stride);                                                   \
    }                                                                                                   \
    template <typename T = DefaultType, LoadDist dist, PL_VECTOR U>                                     \
    void Name(U& dst0, U& dst1, T* address, AddrReg offset = {}) {                                      \
        precisionlab::load_pair(dst0.lanes, dst1.lanes, precisionlab::shifted(address, offset.offset),  \
                                dist);                                                                  \
    }                                                                                                   \
    template <typename T = DefaultType, PostLiteral, LoadDist dist, PL_VECTOR U>                        \
    void Name(U& dst0, U& dst1, T*& address, int32_t stride) {                                          \
        precisionlab::load_pair(dst0.lanes, dst1.lanes, address, dist);                                 \
        precisionlab::step_elements(address, stride);                                                   \
    }                                                                                                   \
    template <typename T = DefaultType, DataCopyMode, PL_VECTOR U>                                      \
    void Name(U& dst, T* address, uint32_t blockStride, MaskReg& mask) {                                \
        precisionlab::load_blocks(dst.lanes, address, blockStride, mask.lanes);                         \
    }                                                                                                   \
    template <typename T = DefaultType, DataCopyMode, PostLiteral post, PL_VECTOR U>                    \
    void Name(U& dst, T*& address, uint32_t blockStride, uint32_t repeatStride, MaskReg& mask) {        \
        precisionlab::load_blocks(dst.lanes, precisionlab::stepped_blocks(address, repeatStride, post), \
                                  blockStride, mask.lanes);                                             \
    }                                                                                                   \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                          \
    void Name(MaskReg& mask, T* address, AddrReg offset = {}) {                                         \
        precisionlab::load_mask(mask.lanes, precisionlab::shifted(address, offset.offset), dist);       \
    }                                                                                                   \
    template <typename T, PostLiteral, MaskDist dist = MaskDist::DIST_NORM>                             \
    void Name(MaskReg& mask, T*& address, int32_t bytes) {                                              \
        precisionlab::load_mask(mask.lanes, address, dist);                                             \
        precisionlab::step_bytes(address, bytes);                                                       \
    }

#define PL_STORES(Name)                                                                                  \
    template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, PL_VECTOR U>              \
    void Name(T* address, U& src, MaskReg& mask) {                                                       \
        precisionlab::store_aligned(address, src.lanes, sizeof(T), dist, mask.lanes);                    \
    }                                                                                                    \
    template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, PL_VECTOR U>              \
    void Name(T* address, U& src, AddrReg offset, MaskReg& mask) {                                       \
        precisionlab::store_aligned(precisionlab::shifted(address, offset.offset), src.lanes, sizeof(T), \
                                    dist, mask.lanes);                                                   \
    }                                                                                                    \
    template <typename T = DefaultType, PostLiteral, StoreDist dist = StoreDist::DIST_NORM, PL_VECTOR U> \
    void Name(T*& address, U& src, int32_t stride, MaskReg& mask) {                                      \
        precisionlab::store_aligned(address, src.lanes, sizeof(T), dist, mask.lanes);                    \
        precisionlab::step_elements(address, stride);                                                    \
    }                                                                                                    \
    template <typename T = DefaultType, StoreDist dist, PL_VECTOR U>                                     \
    void Name(T* address, U& src0, U& src1, MaskReg&) {                                                  \
        precisionlab::store_pair(address, src0.lanes, src1.lanes, dist);                                 \
    }                                                                                                    \
    template <typename T = DefaultType, StoreDist dist, PL_VECTOR U>                                     \
    void Name(T* address, U& src0, U& src1, AddrReg offset, MaskReg&) {                                  \
        precisionlab::store_pair(precisionlab::shifted(address, offset.offset), src0.lanes, src1.lanes,  \
                                 dist);                                                                  \
    }                                                                                                    \
    template <typename T = DefaultType, DataCopyMode, PL_VECTOR U>                                       \
    void Name(T* address, U& src, uint32_t blockStride, MaskReg& mask) {                                 \
        precisionlab::store_blocks(address, src.lanes, blockStride, sizeof(T), mask.lanes);              \
    }                                                                                                    \
    template <typename T = DefaultType, DataCopyMode, PostLiteral post, PL_VECTOR U>                     \
    void Name(T*& address, U& src, uint32_t blockStride, uint32_t repeatStride, MaskReg& mask) {         \
        precisionlab::store_blocks(precisionlab::stepped_blocks(address, repeatStride, post), src.lanes, \
                                   blockStride, sizeof(T), mask.lanes);                                  \
    }                                                                                                    \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                           \
    void Name(T* address, MaskReg& mask, AddrReg offset = {}) {                                          \
        precisionlab::store_mask(precisionlab::shifted(address, offset.offset), mask.lanes, dist);       \
    }                                                                                                    \
    template <typename T, PostLiteral, MaskDist dist = MaskDist::DIST_NORM>                              \
    void Name(T*& address, MaskReg& mask, int32_t bytes) {                                               \
        precisionlab::store_mask(address, mask.lanes, dist);                                             \
        precisionlab::step_bytes(address, bytes);                                                        \
    }

PL_LOADS(LoadAlign)
PL_LOADS(DataCopy)
PL_STORES(StoreAlign)
PL_STORES(DataCopy)

// A load reads straight from its address, so the call that prepares it has nothing to do.
#define PL_UNALIGNED(Prepare, Load, Store, Finish)                                                          \
    template <typename T>                                                                                   \
    void Prepare(UnalignReg&, T*, AddrReg = {}) {}                                                          \
    template <typename T = DefaultType, PL_VECTOR U>                                                        \
    void Load(U& dst, UnalignReg&, T* address) {                                                            \
        precisionlab::load(dst.lanes, address, precisionlab::kWhole);                                       \
    }                                                                                                       \
    template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, PL_VECTOR U>           \
    void Load(U& dst, UnalignReg&, T*& address, uint32_t stride) {                                          \
        precisionlab::load(dst.lanes, address, precisionlab::kWhole);                                       \
        precisionlab::step_elements(address, int32_t(stride));                                              \
    }                                                                                                       \
    template <typename T = DefaultType, PL_VECTOR U>                                                        \
    void Load(U& dst, UnalignReg&, T*& address, AddrReg& offset, uint32_t stride) {                         \
        precisionlab::load(dst.lanes, precisionlab::shifted(address, offset.offset), precisionlab::kWhole); \
        precisionlab::VectorScope::keep(&offset.offset, sizeof(offset.offset));                             \
        offset.offset += stride * sizeof(T);                                                                \
    }                                                                                                       \
    template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, PL_VECTOR U>           \
    void Store(T*& address, U& src, UnalignReg& state, uint32_t count) {                                    \
        precisionlab::store_unaligned(address, src.lanes, count * sizeof(T), state.remainder);              \
        precisionlab::step_elements(address, count);                                                        \
    }                                                                                                       \
    template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, PL_VECTOR U>           \
    void Store(T*&, U&, UnalignReg&, AddrReg&) {                                                            \
        precisionlab::refuse("an unaligned store through an AddrReg");                                      \
    }                                                                                                       \
    template <typename T = DefaultType, PostLiteral post = PostLiteral::POST_MODE_UPDATE, PL_VECTOR U>      \
    void Store(T* address, U& src, UnalignReg& state) {                                                     \
        using namespace precisionlab;                                                                       \
        const int64_t bytes = core().last_squeezed_bytes;                                                   \
        const int64_t earlier = post == PostLiteral::POST_MODE_UPDATE ? core().squeezed_bytes - bytes : 0;  \
        store_unaligned(shifted(address, earlier), src.lanes, bytes, state.remainder);                      \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void Store(T*& address, MaskReg& mask, UnalignReg& state) {                                             \
        precisionlab::Register bytes;                                                                       \
        precisionlab::pack_mask(bytes, mask.lanes, sizeof(T));                                              \
        precisionlab::store_unaligned(address, bytes, ONE_BLK_SIZE / sizeof(T), state.remainder);           \
        precisionlab::step_bytes(address, ONE_BLK_SIZE / sizeof(T));                                        \
    }                                                                                                       \
    template <typename T, PostLiteral = PostLiteral::POST_MODE_UPDATE>                                      \
    void Finish(T*& address, UnalignReg& state, int32_t stride) {                                           \
        precisionlab::store_remainder(state.remainder);                                                     \
        precisionlab::step_elements(address, stride);                                                       \
    }                                                                                                       \
    template <typename T>                                                                                   \
    void Finish(T*, UnalignReg& state, AddrReg = {}) {                                                      \
        precisionlab::store_remainder(state.remainder);                                                     \
    }

PL_UNALIGNED(LoadUnAlignPre, LoadUnAlign, StoreUnAlign, StoreUnAlignPost)
PL_UNALIGNED(DataCopyUnAlignPre, DataCopyUnAlign, DataCopyUnAlign, DataCopyUnAlignPost)

template <typename T = DefaultType, PL_VECTOR U>
void Load(U& dst, T* address) {
    precisionlab::load(dst.lanes, address, precisionlab::kWhole);
}

template <typename T = DefaultType, PL_VECTOR U>
void Store(T* address, U& src, uint32_t count = VECTOR_REG_WIDTH / sizeof(T)) {
    UnalignReg state;
    StoreUnAlign(address, src, state, count);
    StoreUnAlignPost(address, state);
}

#define PL_INDEXED(Gather, GatherBlocks, Scatter)                                                        \
    template <typename = DefaultType, typename T, typename = DefaultType, PL_VECTOR U, PL_VECTOR V>      \
    void Gather(U& dst, T* table, V& indices, MaskReg& mask) {                                           \
        using namespace precisionlab;                                                                    \
        gather_elements(dst, table, indices_in(indices), mask.lanes);                                    \
    }                                                                                                    \
    template <typename T = DefaultType, PL_VECTOR U, PL_VECTOR V>                                        \
    void GatherBlocks(U& dst, T* table, V& offsets, MaskReg& mask) {                                     \
        using namespace precisionlab;                                                                    \
        gather(dst.lanes, table, in(offsets), 1, {kBlockBytes, kBlockBytes, kLaneBytes<V>}, mask.lanes); \
    }                                                                                                    \
    template <typename T = DefaultType, typename = DefaultType, PL_VECTOR U, PL_VECTOR V>                \
    void Scatter(T* table, U& src, V& indices, MaskReg& mask) {                                          \
        precisionlab::scatter_elements(table, src, precisionlab::indices_in(indices), mask.lanes);       \
    }

PL_INDEXED(Gather, GatherB, Scatter)
PL_INDEXED(DataCopyGather, DataCopyGatherB, DataCopyScatter)

#undef PL_VECTOR
#undef PL_LOADS
#undef PL_STORES
#undef PL_UNALIGNED
#undef PL_INDEXED

}  // namespace AscendC::Reg
