// The matrix unit's tiling struct. Operators hold it in their own, so its size must be right.
#pragma once

#include "kernel_operator.h"

struct TCubeTiling {
    int32_t fields[50];
};

namespace AscendC::tiling {
using ::TCubeTiling;
}
