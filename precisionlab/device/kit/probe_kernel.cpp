// Applies one bare instruction, in its default mode, to whole arrays. One core is enough.
#include "kernel_operator.h"

// In the order of OPS in run_probes.py.
enum ProbeOp : int32_t { kDiv, kReciprocal, kSqrt, kRsqrt, kExp, kLn };

// The length of every probe is a multiple of this.
constexpr uint32_t kProbeTile = 2048;

template <typename T>
__vector__ __global__ void probe(__gm__ T* first, __gm__ T* second, __gm__ T* result, int32_t op,
                                 uint32_t length) {
    AscendC::InitSocState();
    // The manual has fp16 saturate by default, which would hide every infinity and NaN.
    AscendC::SetCtrlSpr<48, 48>(1);

    AscendC::GlobalTensor<T> firstGlobal, secondGlobal, resultGlobal;
    firstGlobal.SetGlobalBuffer(first, length);
    secondGlobal.SetGlobalBuffer(second, length);
    resultGlobal.SetGlobalBuffer(result, length);

    AscendC::TPipe pipe;
    AscendC::TBuf<AscendC::TPosition::VECCALC> buffer;
    pipe.InitBuffer(buffer, 3 * kProbeTile * sizeof(T));
    const AscendC::LocalTensor<T> a = buffer.template Get<T>();
    const AscendC::LocalTensor<T> b = a[kProbeTile];
    const AscendC::LocalTensor<T> y = a[2 * kProbeTile];

    for (uint32_t start = 0; start < length; start += kProbeTile) {
        AscendC::DataCopy(a, firstGlobal[start], kProbeTile);
        AscendC::DataCopy(b, secondGlobal[start], kProbeTile);
        AscendC::PipeBarrier<PIPE_ALL>();
        if (op == kDiv) {
            AscendC::Div(y, a, b, kProbeTile);
        } else if (op == kReciprocal) {
            AscendC::Reciprocal(y, a, kProbeTile);
        } else if (op == kSqrt) {
            AscendC::Sqrt(y, a, kProbeTile);
        } else if (op == kRsqrt) {
            AscendC::Rsqrt(y, a, kProbeTile);
        } else if (op == kExp) {
            AscendC::Exp(y, a, kProbeTile);
        } else {
            AscendC::Ln(y, a, kProbeTile);
        }
        AscendC::PipeBarrier<PIPE_ALL>();
        AscendC::DataCopy(resultGlobal[start], y, kProbeTile);
        AscendC::PipeBarrier<PIPE_ALL>();
    }
}
