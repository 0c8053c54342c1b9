// Each line with a mark is changed by test_changed_lines.py, and the mark says what the lab must tell of it.
#include "kernel_operator.h"

using namespace AscendC;

#define USED_FACTOR 1.0f    // ran
#define UNUSED_FACTOR 1.0f  // idle
#define SCALE_IF(condition, tensor) \
    if (condition)                  \
    Muls(tensor, tensor, 1.0f, 8)  // unjudged

constexpr float kUsed = 1.0f;       // ran
constexpr float kUsedFirst = 1.0f;  // ran
constexpr float kByWay = kUsedFirst;
constexpr float kOnlyIdle = 1.0f;    // idle
constexpr float kNeverNamed = 1.0f;  // idle
#if __NPU_ARCH__ == 3510
constexpr float kByChip = 1.0f;  // ran
#else
constexpr float kByChip = 1.0f;  // idle
#endif

namespace first {
constexpr float kTwice = 1.0f;  // unjudged
}
namespace second {
constexpr float kTwice = 1.0f;  // unjudged
}

constexpr float Folded() {
    return 1.0f;  // unjudged
}
constexpr float kFolded = Folded();

__aicore__ inline float NeverCalled() {
    return 1.0f;  // idle
}

constexpr float kShadowed = 1.0f;      // unjudged
constexpr float kShortCircuit = 1.0f;  // unjudged
constexpr float kDefault = 1.0f;       // unjudged
constexpr float kQuoted = 1.0f;        // idle

__aicore__ inline bool Positive(float kShadowed, float least = kDefault) {
    return kShadowed > least + sizeof("kQuoted");
}

__aicore__ inline void PartsOfStatements(int32_t mode) {
    // clang-format off
    float factor = 2.0f;
    const auto never = [&] {
        factor *= 1.0f;  // idle
    };
    const auto apply = [=](auto step) { if (mode) step(); };
    apply([&]() {
        factor *= 1.0f;  // idle
    });
    if (mode == 4 &&
        Positive(1.0f, 0)) {  // idle
        factor = 4.0f;
    }
    bool found = mode == 0 || Positive(kShortCircuit, 0);
    found = false && Positive(1.0f, 0);  // unjudged
    if (mode == 0 && Positive(1.0f, 0)) {  // ran
        factor = 3.0f;
    }
    for (int32_t turn = 0; turn < mode;
         turn += 1.0f) {  // idle
    }
    found = Positive(
#ifdef NOT_DEFINED
        1.0f,  // idle
#else
        2.0f,
#endif
        0);
    if ASCEND_IS_AIC {
        factor = 1.0f;  // idle
    }
    if (mode) [[unlikely]] {
        factor = 1.0f;  // idle
    }
    // clang-format on
}

template <typename T>
class Scaler {
public:
    __aicore__ inline void Run(const LocalTensor<T>& t, int32_t mode) {
        if constexpr (sizeof(T) == 2)
            Muls(t, t, 1.0f, 8);  // idle
        else
            Muls(t, t, 1.0f, 8);  // ran
        if (mode == 7) {
            Idle(t, 1.0f);  // idle
        }
    }

private:
    __aicore__ inline void Idle(const LocalTensor<T>& t, float factor) {
        constexpr float local = 1.0f;  // idle
        Muls(t, t, factor * local * kOnlyIdle * UNUSED_FACTOR, 8);
    }
};

extern "C" __global__ __aicore__ void branches(GM_ADDR x, GM_ADDR y, int32_t mode) {
    GlobalTensor<float> source, target;
    source.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(x));
    target.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(y));
    TPipe pipe;
    TBuf<TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 32);
    LocalTensor<float> t = buffer.Get<float>();
    DataCopy(t, source, 8);

    float factor = 1.0f;  // ran
    // clang-format off
    if (mode == 2) factor = 1.0f;  // idle
    if (mode == 0) factor = 1.0f;  // ran
    if (mode > 1.0f + 5) factor = 2.0f;  // ran
    if (mode == 3)
        factor *= 1.0f;  // idle
    else if (mode == 0)
        factor *= 1.0f;  // ran
    else
        factor *= 1.0f;  // idle
    if (mode == 0) {
        factor *= 1.0f;  // ran
    } else if (mode > 1.0f) {  // idle
        factor *= 1.0f;  // idle
    }
    for (int32_t turn = 0; turn < mode; ++turn)
        factor += 1.0f;  // idle
    while (mode > 4) mode -= 1.0f;  // idle
    switch (mode) {
        case 1:
            factor = 1.0f;  // idle
            break;
        case 0:
            factor = 1.0f;  // ran
            break;
        default:
            factor = 1.0f;  // idle
    }
    factor *= mode ? 1.0f : 2.0f;  // unjudged
    Muls(t, t,
         1.0f,  // ran
         8);
    if (mode)
        Muls(t, t,
             1.0f,  // idle
             8);
    // clang-format on
    SCALE_IF(mode == 5, t);
    PartsOfStatements(mode);
    Muls(t, t, factor * kUsed * kByWay * kByChip * USED_FACTOR * first::kTwice * kFolded, 8);
    Scaler<float>().Run(t, mode);
    PipeBarrier<(1.0f, PIPE_V)>();  // unjudged
    DataCopy(target, t, 8);
    if (mode == 0) {
        return;
    }
    Muls(t, t, 1.0f, 8);  // idle
}
