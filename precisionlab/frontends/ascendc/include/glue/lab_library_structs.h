// Tiling structs of the high-level library. Operators hold them in their own, so their layouts must be right.
#pragma once

#include <cstdint>

// clang-format off
#define PL_SOFTMAX_FIELDS(WHOLE, REAL) \
    WHOLE(srcM) WHOLE(srcK) WHOLE(srcSize) WHOLE(outMaxM) WHOLE(outMaxK) WHOLE(outMaxSize) WHOLE(splitM) \
    WHOLE(splitK) WHOLE(splitSize) WHOLE(reduceM) WHOLE(reduceK) WHOLE(reduceSize) WHOLE(rangeM) \
    WHOLE(tailM) WHOLE(tailSplitSize) WHOLE(tailReduceSize)

#define PL_LAYER_NORM_FIELDS(WHOLE, REAL) \
    WHOLE(aLength) WHOLE(rLength) WHOLE(halfAddRepeatTimes) WHOLE(rHeadLength) REAL(k2Rec) REAL(k2RRec) \
    WHOLE(inputXSize) WHOLE(meanVarSize) WHOLE(numberOfTmpBuf) WHOLE(varianceTmpTensorPos) \
    WHOLE(varianceTmpTensorSize) WHOLE(tmpBufSize) WHOLE(oneTmpSize) WHOLE(firstTmpStartPos) \
    WHOLE(secondTmpStartPos) WHOLE(thirdTmpStartPos) WHOLE(loopRound) WHOLE(inputRoundSize) \
    WHOLE(inputTailSize) WHOLE(inputTailPos) WHOLE(meanVarRoundSize) WHOLE(meanVarTailSize) \
    WHOLE(meanVarTailPos) WHOLE(arCurLength) WHOLE(aCurLength) REAL(rValueBack)
// clang-format on

#define PL_WHOLE_MEMBER(name) uint32_t name = 0;
#define PL_REAL_MEMBER(name) float name = 0;

namespace AscendC::tiling {

struct SoftMaxTiling {
    PL_SOFTMAX_FIELDS(PL_WHOLE_MEMBER, PL_REAL_MEMBER)
};

struct LayerNormSeparateTiling {
    PL_LAYER_NORM_FIELDS(PL_WHOLE_MEMBER, PL_REAL_MEMBER)
};

}  // namespace AscendC::tiling
