// The device compiler's own functions that operators call beside the API.
#pragma once

#include "precisionlab/arrange.h"
#include "precisionlab/copy.h"
#include "precisionlab/register_arrange.h"

enum class PostUpdate { POST_UPDATE };
inline constexpr PostUpdate POST_UPDATE = PostUpdate::POST_UPDATE;
inline constexpr AscendC::Reg::MaskPattern PAT_ALL = AscendC::Reg::MaskPattern::ALL;

enum MemoryBarrier { VV_ALL, VST_VLD, VLD_VST, VST_VST };

using vector_bool = AscendC::Reg::MaskReg;

#define PL_MASK_MAKERS(bits)                                             \
    inline vector_bool plt_b##bits(uint32_t& count, PostUpdate) {        \
        return AscendC::Reg::UpdateMask<uint##bits##_t>(count);          \
    }                                                                    \
    inline vector_bool pset_b##bits(AscendC::Reg::MaskPattern pattern) { \
        if (pattern != PAT_ALL)                                          \
            precisionlab::refuse("this mask pattern");                   \
        return AscendC::Reg::CreateMask<uint##bits##_t>();               \
    }

PL_MASK_MAKERS(8)
PL_MASK_MAKERS(16)
PL_MASK_MAKERS(32)
#undef PL_MASK_MAKERS

enum MergeMode { MODE_ZEROING, MODE_MERGING };

template <precisionlab::Vector U, typename Value>
void vdup(U& dst, Value value, vector_bool mask, MergeMode mode) {
    using namespace precisionlab;
    compute({"copy"}, in(dst), {scalar_for<U>(value)}, &mask.lanes, mode == MODE_MERGING);
}

inline int64_t get_ctrl() { return precisionlab::core().control; }
inline void set_ctrl(uint64_t bits) { precisionlab::set_control(0, 63, bits); }
constexpr uint64_t sbitset0(uint64_t word, int bit) { return word & ~(1ull << bit); }
constexpr uint64_t sbitset1(uint64_t word, int bit) { return word | 1ull << bit; }

inline int64_t clz(uint64_t word) { return word ? __builtin_clzll(word) : 64; }
inline int64_t bcnt1(uint64_t word) { return __builtin_popcountll(word); }
inline int64_t bcnt0(uint64_t word) { return bcnt1(~word); }

#define PL_SILENT(name)              \
    template <typename... Arguments> \
    void name(const Arguments&...) {}
PL_SILENT(asc_dump)
PL_SILENT(asc_dump_ubuf)
PL_SILENT(asc_dump_reg)
PL_SILENT(mem_bar)
PL_SILENT(dcci)
PL_SILENT(__builtin_cce_dcci)
#undef PL_SILENT

inline uint64_t get_para_base() { precisionlab::refuse("get_para_base"); }

inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }
inline void set_atomic_none() { AscendC::SetAtomicNone(); }

namespace precisionlab {

template <typename T>
AscendC::LocalTensor<T> local_at(T* address) {
    AscendC::LocalTensor<T> tensor;
    tensor.view_.address = reinterpret_cast<uint64_t>(address);
    return tensor;
}

template <typename T>
AscendC::GlobalTensor<T> global_at(T* address) {
    AscendC::GlobalTensor<T> tensor;
    tensor.SetGlobalBuffer(address);
    return tensor;
}

}  // namespace precisionlab

// The toolkit's inner functions, which take addresses in place of tensors.
namespace AscendC {

template <typename T>
void DuplicateImpl(T* dst, const std::type_identity_t<T>& value, const int32_t& count) {
    Duplicate(precisionlab::local_at(dst), value, count);
}

template <typename T>
void DataCopyUB2GMImpl(T* dst, T* src, const DataCopyParams& params) {
    DataCopy(precisionlab::global_at(dst), precisionlab::local_at(src), params);
}

template <typename T, typename Params, typename Padding>
void DataCopyPadGm2UBImpl(T* dst, T* src, const Params& params, const Padding& padding) {
    precisionlab::copy_in(precisionlab::local_at(dst), precisionlab::global_at(src), params, padding,
                          PaddingMode::Normal);
}

template <typename T>
void TransDataTo5HDImpl(T* const dst[], T* const src[], const TransDataTo5HDParams& params) {
    TransDataTo5HD<T>(reinterpret_cast<const uint64_t*>(dst), reinterpret_cast<const uint64_t*>(src), params);
}

}  // namespace AscendC
