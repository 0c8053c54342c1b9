// The core's identity and state: synchronisation, the mask, atomics and the control register.
#pragma once

#include "precisionlab/tensor.h"

namespace precisionlab {

inline void set_mask(const uint64_t* words) {
    core().mask[0] = words[0];
    core().mask[1] = words[1];
    core().mask[2] = core().mask[3] = core().mask_lanes = 0;
}

// The first `count` lanes of each repeat; in counter mode, of all the repeats together.
inline void set_mask(uint64_t count) {
    CoreState& state = core();
    state.mask_lanes = count;
    for (uint64_t word = 0; word < 4; ++word) {
        const uint64_t bits = count > 64 * word ? count - 64 * word : 0;
        state.mask[word] = bits >= 64 ? ~0ull : (1ull << bits) - 1;
    }
    if (state.counter_mode) {
        state.mask[0] = count;
    }
}

template <typename T>
void set_atomic(const char* operation) {
    core().atomic = operation;
    core().atomic_type = type_of<T>();
}

inline void set_control(int first, int last, uint64_t value) {
    constexpr uint64_t modelled = 1ull << 48 | 1ull << 50 | 1ull << 59 | 1ull << 60;
    const uint64_t field = ~0ull >> (63 - last + first) << first;
    core().control = (core().control & ~field) | (value << first & field);
    if (core().control & ~modelled) {
        refuse("bits of the control register other than 48, 50, 59 and 60");
    }
}

}  // namespace precisionlab

namespace AscendC {

inline int64_t GetBlockIdx() { return get_block_idx(); }
inline int64_t GetBlockNum() { return get_block_num(); }
inline int64_t GetSubBlockIdx() { return 0; }
inline int64_t GetSubBlockNum() { return 1; }
inline int64_t GetTaskRatio() { return 1; }
inline int64_t GetTaskRation() { return 1; }
inline int64_t GetSystemCycle() { return 0; }
inline void GetArchVersion(uint32_t& version) { version = __CCE_AICORE__; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
inline uint32_t GetRuntimeUBSize() { return TOTAL_UB_SIZE; }
[[noreturn]] inline void Trap() { trap(); }

// The system keeps nothing in the workspace here, so all of it is the user's.
inline uint8_t* GetUserWorkspace(uint8_t* workspace) {
    return workspace ? workspace : precisionlab::workspace();
}
inline void SetSysWorkspace(uint8_t*) {}
inline void SetSysWorkSpace(uint8_t*) {}
inline void SetSysWorkspaceForce(uint8_t*) {}
inline uint8_t* GetSysWorkSpacePtr() { return precisionlab::workspace(); }

// Instructions run in program order, so there is nothing to wait for within a core.

template <HardEvent>
void SetFlag(int32_t) {}
template <HardEvent>
void WaitFlag(int32_t) {}
template <pipe_t>
void PipeBarrier() {}
template <MemDsbT>
void DataSyncBarrier() {}
template <int = 1>
void Nop() {}
template <auto...>
void SetNextTaskStart() {}
template <auto...>
void WaitPreTaskEnd() {}
inline void ICachePreLoad(int64_t) {}
inline void NdDmaDci() {}
inline void Barrier() {}

template <pipe_t, pipe_t>
struct TQueSync {
    void SetFlag(int32_t) {}
    void WaitFlag(int32_t) {}
};

using MutexID = uint8_t;
inline MutexID AllocMutexID() { return 0; }
inline void ReleaseMutexID(MutexID) {}

struct Mutex {
    template <pipe_t>
    static void Lock(MutexID) {}
    template <pipe_t>
    static void Unlock(MutexID) {}
};

template <typename T, CacheLine, DcciDst = DcciDst::CACHELINE_ALL, typename Tensor>
void DataCacheCleanAndInvalid(const Tensor&) {}
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}

template <typename... Arguments>
void printf(const char*, const Arguments&...) {}
template <typename... Arguments>
void PRINTF(const char*, const Arguments&...) {}
template <typename... Arguments>
void DumpTensor(const Arguments&...) {}
template <typename... Arguments>
void DumpAccChkPoint(const Arguments&...) {}
template <typename... Arguments>
void OOMCheckAddrRange(const Arguments&...) {}
inline void PrintTimeStamp(uint32_t) {}

struct SyncAllConfig {
    pipe_t triggerPipe = PIPE_ALL;
    pipe_t waitPipe = PIPE_ALL;
};
constexpr SyncAllConfig DEFAULT_SYNC_ALL_CONFIG = {};

template <bool isAIVOnly = true, SyncAllConfig = DEFAULT_SYNC_ALL_CONFIG>
void SyncAll() {
    precisionlab::sync_all(GetBlockNum());
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>&, const LocalTensor<int32_t>&, int32_t usedCores = 0) {
    precisionlab::sync_all(usedCores ? usedCores : GetBlockNum());
}

// In mode 0 every vector core sets the flag, and then waits for all the others.
template <uint8_t mode, pipe_t>
void CrossCoreSetFlag(uint16_t) {
    if (mode != 0) {
        precisionlab::refuse("flags between cores (CrossCoreSetFlag), other than those of mode 0");
    }
    ++precisionlab::core().flags_set;
}

template <uint8_t mode = 0, pipe_t = PIPE_S>
void CrossCoreWaitFlag(uint16_t) {
    if (mode != 0 || precisionlab::core().flags_set-- == 0) {
        precisionlab::refuse(
            "waiting for a flag (CrossCoreWaitFlag) that a matrix core or one other core sets");
    }
    SyncAll();
}

inline void SetMaskCount() { precisionlab::core().counter_mode = true; }
inline void SetMaskNorm() { precisionlab::core().counter_mode = false; }

inline void ResetMask() {
    precisionlab::core().mask_lanes = 0;
    for (uint64_t& word : precisionlab::core().mask) {
        word = FULL_MASK;
    }
}

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t high, uint64_t low) {
    const uint64_t words[] = {low, high};
    precisionlab::set_mask(words);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t count) {
    mode == MaskMode::COUNTER ? SetVectorMask<T>(0, count) : precisionlab::set_mask(uint64_t(count));
}

struct AscendCUtils {
    template <typename T, bool isSetMask = true>
    static void SetMask(uint64_t high, uint64_t low) {
        if (isSetMask) {
            SetVectorMask<T>(high, low);
        }
    }

    template <typename T, bool isSetMask = true>
    static void SetMask(int32_t count) {
        if (isSetMask) {
            SetVectorMask<T>(count);
        }
    }

    static void ResetMask() { AscendC::ResetMask(); }
    static constexpr int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static constexpr int32_t GetC0Count(int32_t bytes) { return DEFAULT_C0_SIZE / bytes; }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
    static uint64_t GetRsvdCnt() { return precisionlab::core().gathered_count; }
};

template <typename T>
void SetAtomicAdd() {
    precisionlab::set_atomic<T>("atomic_add");
}

template <typename T>
void SetAtomicMax() {
    precisionlab::set_atomic<T>("max");
}

template <typename T>
void SetAtomicMin() {
    precisionlab::set_atomic<T>("min");
}

template <typename T>
void SetAtomicType() {
    precisionlab::set_atomic<T>(precisionlab::core().atomic ? precisionlab::core().atomic : "atomic_add");
}

inline void SetAtomicNone() { precisionlab::core().atomic = nullptr; }
inline void DisableDmaAtomic() { SetAtomicNone(); }

inline void InitSocState() {
    SetAtomicNone();
    SetMaskNorm();
    ResetMask();
}

template <int8_t first, int8_t last>
void SetCtrlSpr(int64_t value) {
    precisionlab::set_control(first, last, value);
}

template <int8_t first, int8_t last>
int64_t GetCtrlSpr() {
    return precisionlab::core().control << (63 - last) >> (63 - last + first);
}

template <int8_t first, int8_t last>
void ResetCtrlSpr() {
    SetCtrlSpr<first, last>(precisionlab::CoreState().control >> first);
}

template <SaturationMode mode>
void SetSaturationFlag(bool saturate) {
    constexpr int bits[] = {48, 50, 53, 59};
    precisionlab::set_control(bits[int(mode)], bits[int(mode)], saturate == (mode == SaturationMode::INT));
}

template <SaturationMode mode>
bool GetSaturationFlag() {
    constexpr int bits[] = {48, 50, 53, 59};
    return (precisionlab::core().control >> bits[int(mode)] & 1) == (mode == SaturationMode::INT);
}

template <OverrideStrategy strategy>
void SetSaturationStrategy() {
    SetCtrlSpr<60, 60>(int64_t(strategy));
}

inline OverrideStrategy GetSaturationStrategy() { return OverrideStrategy(GetCtrlSpr<60, 60>()); }

template <SpecialPurposeReg>
int64_t GetSpr() {
    return precisionlab::core().squeezed_bytes;
}

template <SpecialPurposeReg>
void ClearSpr() {
    precisionlab::core().squeezed_bytes = 0;
}

}  // namespace AscendC

using AscendC::GetSysWorkSpacePtr;
using AscendC::PRINTF;
using AscendC::printf;
