#include "scalar.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "cores.h"
#include "coverage.h"
#include "evaluation.h"
#include "memory.h"
#include "sites.h"

namespace precisionlab {
namespace {

// A loop that reads one computed value after another would otherwise wait for each.
constexpr int64_t kReadAhead = 16 << 10;

constexpr int kReadsOfAPoll = 10000;

uint8_t unwritten_byte = 0;

struct Call {
    explicit Call(const void* return_address) { enter_call(return_address); }
    ~Call() { leave_call(); }
};

// g++ announces only the first access to an address between two calls. So bytes that were loaded may have
// been stored to since, which shows when they are compared with what they were.
struct Loaded {
    Region* region;
    int64_t offset;
    std::string bytes;
};

// More than the accesses of any one statement.
constexpr size_t kMostLoaded = 64;
std::vector<Loaded> loaded;

void mark_stored(Region& region, int64_t first, size_t size) {
    if (!region.holds(first, size)) {
        fault_outside(region, "written", first, size);
    }
    watch_races({region.space, region.bytes + first}, size, true);
    std::fill_n(region.cells + first, size, kStored);
    region.written_end = std::max<int64_t>(region.written_end, first + size);
}

void find_quiet_stores() {
    for (const auto& [region, offset, bytes] : loaded) {
        if (std::memcmp(region->bytes + offset, bytes.data(), bytes.size())) {
            mark_stored(*region, offset, bytes.size());
        }
    }
}

void at_call_boundary() {
    find_quiet_stores();
    loaded.clear();
}

Cell computed_cell(const Region& region, int64_t offset) {
    const Cell cell = region.cells[offset];
    if (!is_evaluated(node_of(cell))) {
        // Other cores run meanwhile.
        std::vector<Loaded> own = std::exchange(loaded, {});
        await_values(region.cells + offset, size_t(std::min(kReadAhead, region.size - offset)));
        loaded = std::move(own);
    }
    report("scalar");
    return evaluated_cell(cell);
}

// A core that reads one address of global memory again and again may be waiting for another to write it.
void give_way_if_polling(const void* address) {
    static std::pair<const void*, int> reads[251];
    auto& [last, count] = reads[reinterpret_cast<uintptr_t>(address) % std::size(reads)];
    count = last == address ? count + 1 : 0;
    last = address;
    if (count == kReadsOfAPoll) {
        count = 0;
        find_quiet_stores();
        std::vector<Loaded> own = std::exchange(loaded, {});
        give_way();
        loaded = std::move(own);
    }
}

// Puts the real bytes where the load is about to look.
void before_load(const void* address, size_t size, const void* caller) {
    stop_if_overdue(caller);
    Region* region = region_near(address);
    if (!region) {
        return;
    }
    const Call call(caller);
    const int64_t first = region->offset_of(address);
    const int64_t slack = region->space == Space::Global ? kSlack : 0;
    if (first < -slack || first + int64_t(size) > region->size + slack) {
        fault_outside(*region, "read", first, size);
    }
    // Nobody waits for the tiling data or an input to change.
    if (region->space == Space::Global &&
        (region->written_end || region->at(std::clamp<int64_t>(first, 0, region->size)) == kUnwritten)) {
        give_way_if_polling(address);
    }
    watch_races({region->space, address}, size, false);
    region->open(first, size);
    find_quiet_stores();
    for (int64_t offset = first; offset < first + int64_t(size); ++offset) {
        Cell cell = region->holds(offset, 1) ? region->at(offset) : kUnwritten;
        if (is_node(cell)) {
            cell = computed_cell(*region, offset);
        }
        if (cell == kUnwritten) {
            report("unwritten");
        }
        region->bytes[offset] = cell == kUnwritten ? unwritten_byte : uint8_t(cell);
    }
}

void before_store(void* address, size_t size, const void* caller) {
    stop_if_overdue(caller);
    Region* region = region_near(address);
    if (!region) {
        return;
    }
    const Call call(caller);
    const int64_t first = region->offset_of(address);
    if (!region->holds(first, size)) {
        fault_outside(*region, "written", first, size);
    }
    region->open(first, size);
    find_quiet_stores();
    // In `*p = f(*p)` on a struct, g++ announces only the store. A value still to be computed is then NaN.
    for (int64_t offset = first; offset < first + int64_t(size); ++offset) {
        const Cell cell = region->at(offset);
        region->bytes[offset] = is_plain(cell) ? uint8_t(cell) : 0xFF;
    }
    mark_stored(*region, first, size);
}

void before_first_load(const void* address, size_t size, const void* caller) {
    before_load(address, size, caller);
    if (Region* region = region_near(address)) {
        if (loaded.size() == kMostLoaded) {
            loaded.erase(loaded.begin());
        }
        loaded.push_back({region, region->offset_of(address), {static_cast<const char*>(address), size}});
    }
}

void* move_bytes(void* to, const void* from, size_t size, const void* caller) {
    if (!size) {
        return to;
    }
    before_load(from, size, caller);
    before_store(to, size, caller);
    return std::memmove(to, from, size);
}

void* set_bytes(void* to, int byte, size_t size, const void* caller) {
    if (size) {
        before_store(to, size, caller);
    }
    return std::memset(to, byte, size);
}

[[noreturn]] void division_failed(const void* caller) {
    enter_call(caller);
    fault("integer division by zero, or of the least integer by -1");
}

}  // namespace

void set_unwritten_byte(uint8_t byte) { unwritten_byte = byte; }

// These are the names that the flags in kernel_build.py make a kernel call. No sanitizer's own library is
// linked.
#define PL_CALLER __builtin_return_address(0)
#define PL_ACCESS(prefix, size)                                                             \
    void prefix##read##size(const void* address) { before_load(address, size, PL_CALLER); } \
    void prefix##write##size(void* address) { before_store(address, size, PL_CALLER); }
#define PL_ACCESSES(prefix) \
    PL_ACCESS(prefix, 1) PL_ACCESS(prefix, 2) PL_ACCESS(prefix, 4) PL_ACCESS(prefix, 8) PL_ACCESS(prefix, 16)
#define PL_LIBRARY(prefix)                                           \
    void* prefix##memcpy(void* to, const void* from, size_t size) {  \
        return move_bytes(to, from, size, PL_CALLER);                \
    }                                                                \
    void* prefix##memmove(void* to, const void* from, size_t size) { \
        return move_bytes(to, from, size, PL_CALLER);                \
    }                                                                \
    void* prefix##memset(void* to, int byte, size_t size) { return set_bytes(to, byte, size, PL_CALLER); }

#define PL_GCC_ACCESS(size)                                                                                \
    void __asan_load##size##_noabort(const void* address) { before_first_load(address, size, PL_CALLER); } \
    void __asan_store##size##_noabort(void* address) { before_store(address, size, PL_CALLER); }

extern "C" {
// g++
PL_GCC_ACCESS(1)
PL_GCC_ACCESS(2)
PL_GCC_ACCESS(4)
PL_GCC_ACCESS(8)
PL_GCC_ACCESS(16)
void __asan_loadN_noabort(const void* address, size_t size) { before_first_load(address, size, PL_CALLER); }
void __asan_storeN_noabort(void* address, size_t size) { before_store(address, size, PL_CALLER); }
void __sanitizer_cov_trace_pc() {
    note_reached(PL_CALLER);
    stop_if_overdue(PL_CALLER);
}
void __asan_handle_no_return() {}
void __asan_before_dynamic_init(const char*) {}
void __asan_after_dynamic_init() {}
void __cyg_profile_func_enter(void*, void* return_address) {
    at_call_boundary();
    enter_call(return_address);
}
void __cyg_profile_func_exit(void*, void*) {
    at_call_boundary();
    leave_call();
}
// See keywords.h.
PL_LIBRARY(pl_)

// clang
PL_ACCESSES(__tsan_)
PL_ACCESSES(__tsan_unaligned_)
PL_LIBRARY(__tsan_)
void __tsan_init() {}
void __tsan_vptr_read(void**) {}
void __tsan_vptr_update(void**, void*) {}
void __tsan_func_entry(const void* return_address) { enter_call(return_address); }
void __tsan_func_exit() { leave_call(); }

// Both
void __ubsan_handle_divrem_overflow() { division_failed(PL_CALLER); }
void __ubsan_handle_divrem_overflow_abort() { division_failed(PL_CALLER); }
}

}  // namespace precisionlab
