// The device compiler's keywords and built-in names.
#pragma once

#include <cstddef>
#include <cstdint>

#include "precisionlab/recorder.h"

#ifndef __global__
#define __global__
#endif
#define __aicore__
#define __host_aicore__
#define __host__
#define __device__
#define __vector__
#define __cube__
#define __mix__(...)
#define __schedmode__(...)
#define __forceinline__ inline
#define __gm__
#define __ubuf__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __simd_vf__
#define __simd_callee__
#define __simt_vf__
#define __simt_callee__
#define __no_simd_vf_fusion__
#define __sync_alias__
#define __sync_noalias__
#define __check_sync_alias__
#define __in_pipe__(...)
#define __out_pipe__(...)
#define __inout_pipe__(...)
#define __launch_bounds__(...)
#define LAUNCH_BOUND(...)
#define __VEC_SCOPE__                                         \
    if (::precisionlab::VectorScope pl_vector_scope; false) { \
    } else
#define __BLOCK_LOCAL__ __attribute__((section("pl_block_local")))
#define __block_local__ __BLOCK_LOCAL__
#define GM_ADDR uint8_t*

#define likely(condition) (condition)
#define unlikely(condition) (condition)

// Only vector cores run.
#define ASCEND_IS_AIV constexpr(true)
#define ASCEND_IS_AIC constexpr(false)
#define ASCEND_IS_NOT_AIV constexpr(false)
#define ASCEND_IS_NOT_AIC constexpr(true)
#define KERNEL_TASK_TYPE_DEFAULT(...)
#define KERNEL_TASK_TYPE(...)
#define ENABLE_FEATURE_FOR_COMPILE(...)
#define ENABLE_FEATURE_FOR_TILING(...)
#define ENABLE_DETERMINISTIC()
#define ENABLE_PRINTF()
#define ENABLE_ASSERT()
#define PRELOAD(...)

// A device build drops these too.
#define ASSERT(...)
#define ASSERT_MSG(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)

#define ascendc_assert(condition, ...) ((condition) ? void() : ::precisionlab::assertion_failed(#condition))
#ifndef assert
#define assert(...) ascendc_assert(__VA_ARGS__)
#endif

// g++ does not tell the recorder what these touch, so they become the recorder's own.
#ifndef __clang__
extern "C" void* memcpy(void*, const void*, size_t) noexcept __asm__("pl_memcpy");
extern "C" void* memmove(void*, const void*, size_t) noexcept __asm__("pl_memmove");
extern "C" void* memset(void*, int, size_t) noexcept __asm__("pl_memset");
#endif

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_ALL, PIPE_FIX = 10 };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum mem_dsb_t { DSB_ALL, DSB_DDR, DSB_UB, DSB_SEQ };

inline void pipe_barrier(pipe_t) {}
inline void set_flag(pipe_t, pipe_t, int) {}
inline void wait_flag(pipe_t, pipe_t, int) {}
inline void dsb(mem_dsb_t) {}
inline int64_t get_block_idx() { return precisionlab::core().index; }
inline int64_t get_block_num() { return precisionlab::core().blocks; }
inline int64_t get_subblockid() { return 0; }
inline int64_t get_subblockdim() { return 1; }
[[noreturn]] inline void trap() { precisionlab::fault("the kernel called Trap"); }

namespace precisionlab {

// A call of its own, so that the assertion's line is on the stack.
[[noreturn]] inline void assertion_failed(const char* condition) {
    fault("the assertion %s failed", condition);
}

constexpr bool kIs950 = __NPU_ARCH__ == 3510;

// Kernels also name their own variables block_idx and block_num, so these cannot be macros.
template <int64_t (*read)()>
struct SystemVariable {
    operator int64_t() const { return read(); }
};

}  // namespace precisionlab

inline constexpr precisionlab::SystemVariable<get_block_idx> block_idx;
inline constexpr precisionlab::SystemVariable<get_block_num> block_num;
