// The library's tiling structs as the kernel sees them, for an operator whose two sides share a plain struct.
#pragma once

#include "../../glue/lab_library_structs.h"

using AscendC::tiling::LayerNormSeparateTiling;
using AscendC::tiling::SoftMaxTiling;
