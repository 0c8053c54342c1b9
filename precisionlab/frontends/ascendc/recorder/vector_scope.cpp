#include <cstring>

#include "precisionlab/recorder.h"

namespace precisionlab {

VectorScope::VectorScope() : floor_(reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())) {
    if (!core().vector_scope) {
        core().vector_scope = this;
    }
}

VectorScope::~VectorScope() {
    if (core().vector_scope == this) {
        core().vector_scope = nullptr;
    }
    // Backwards, so that the earliest value wins where two variables have shared their bytes.
    while (count_--) {
        std::memcpy(kept_[count_].variable, &kept_[count_].bits, kept_[count_].bytes);
    }
}

void VectorScope::keep(void* variable, size_t bytes) {
    VectorScope* scope = core().vector_scope;
    if (!scope) {
        return;
    }
    // A variable of a function that the scope calls is gone by its end, and its place is in use again.
    const auto place = reinterpret_cast<uintptr_t>(variable);
    if (place < scope->floor_ && place > reinterpret_cast<uintptr_t>(__builtin_frame_address(0))) {
        return;
    }
    for (int index = 0; index < scope->count_; ++index) {
        if (scope->kept_[index].variable == variable && scope->kept_[index].bytes == bytes) {
            return;
        }
    }
    if (scope->count_ == kMostKept) {
        refuse("a __VEC_SCOPE__ that steps more than 256 addresses and counts");
    }
    Kept& kept = scope->kept_[scope->count_++];
    kept = {variable, bytes, 0};
    std::memcpy(&kept.bits, variable, bytes);
}

}  // namespace precisionlab
