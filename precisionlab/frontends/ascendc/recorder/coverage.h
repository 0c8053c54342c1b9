// Which basic blocks ran. The address of each is written once, to the file that coverage.py names.
#pragma once

#include <fcntl.h>
#include <link.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>

namespace precisionlab {

inline void note_reached(const void* return_address) {
    static bool seen[1 << 26];
    static uintptr_t base = 0;
    static const int file = [] {
        // The first object is the executable itself.
        dl_iterate_phdr([](dl_phdr_info* object, size_t, void*) { return base = object->dlpi_addr, 1; },
                        nullptr);
        const char* name = std::getenv("PRECISIONLAB_CALLS");
        return name && *name ? open(name, O_WRONLY | O_APPEND) : -1;
    }();
    const uint64_t address = reinterpret_cast<uintptr_t>(return_address) - base - 1;
    if (address < sizeof(seen) && !seen[address] && file >= 0) {
        seen[address] = write(file, &address, sizeof(address)) > 0;
    }
}

}  // namespace precisionlab
