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

enum Order_t { VALUE_INDEX, INDEX_VALUE, ONLY_VALUE, ONLY_INDEX };

// The 910B's instructions on addresses, which lie below the API.
#define PL_BARE(name)                                                   \
    template <typename..., typename... Arguments>                       \
    int64_t name(const Arguments&...) {                                 \
        precisionlab::refuse("the compiler's bare instruction " #name); \
    }
#define PL_BARE_COMPARISONS(name) \
    PL_BARE(name##_eq)            \
    PL_BARE(name##_ne) PL_BARE(name##_lt) PL_BARE(name##_le) PL_BARE(name##_gt) PL_BARE(name##_ge)
#define PL_BARE_CASTS(name) \
    PL_BARE(name) PL_BARE(name##r) PL_BARE(name##a) PL_BARE(name##f) PL_BARE(name##c) PL_BARE(name##z)

#if __NPU_ARCH__ == 2201
// clang-format off
PL_BARE(copy_gm_to_ubuf) PL_BARE(copy_ubuf_to_gm) PL_BARE(copy_ubuf_to_ubuf) PL_BARE(set_mov_pad_val)
PL_BARE(copy_gm_to_ubuf_align_b8) PL_BARE(copy_gm_to_ubuf_align_b16) PL_BARE(copy_gm_to_ubuf_align_b32)
PL_BARE(copy_ubuf_to_gm_align_b8) PL_BARE(copy_ubuf_to_gm_align_b16) PL_BARE(copy_ubuf_to_gm_align_b32)
PL_BARE(vadd) PL_BARE(vsub) PL_BARE(vmul) PL_BARE(vdiv) PL_BARE(vmax) PL_BARE(vmin) PL_BARE(vadds) PL_BARE(vmuls)
PL_BARE(vmaxs) PL_BARE(vmins) PL_BARE(vabs) PL_BARE(vexp) PL_BARE(vln) PL_BARE(vsqrt) PL_BARE(vrsqrt) PL_BARE(vrec)
PL_BARE(vcadd) PL_BARE(vcmax) PL_BARE(vcmin) PL_BARE(vcgadd) PL_BARE(vcgmax) PL_BARE(vcgmin)
PL_BARE(vector_dup) PL_BARE(vbrcb) PL_BARE(vgather) PL_BARE(vreducev2) PL_BARE(get_rsvd_cnt)
PL_BARE(vsel) PL_BARE(set_cmpmask)
PL_BARE_COMPARISONS(vcmp) PL_BARE_COMPARISONS(vcmpv) PL_BARE_COMPARISONS(vcmpvs)
PL_BARE(vconv_f162f32) PL_BARE(vconv_bf162f32) PL_BARE(vconv_s162f32) PL_BARE_CASTS(vconv_s162f16)
PL_BARE_CASTS(vconv_f322f16) PL_BARE_CASTS(vconv_f322bf16) PL_BARE_CASTS(vconv_f322s16)
PL_BARE_CASTS(vconv_f322s32) PL_BARE_CASTS(vconv_f162s32) PL_BARE_CASTS(vconv_s322f32)
// clang-format on
#endif
#undef PL_BARE
#undef PL_BARE_COMPARISONS
#undef PL_BARE_CASTS

                                                    inline void set_mask_count() {
    AscendC::SetMaskCount();
}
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
