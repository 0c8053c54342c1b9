// Sorting and merging. The keys are read as scalar code reads them, and then the elements are only moved.
#pragma once

#include "precisionlab/operands.h"

namespace AscendC {

enum class SortType { RADIX_SORT, MERGE_SORT };

struct SortConfig {
    SortType type = SortType::RADIX_SORT;
    bool isDescend = false;
    bool hasSrcIndex = false;
    bool hasDstIndex = false;
};

template <typename T>
struct MrgSortSrcList {
    MrgSortSrcList() {}
    MrgSortSrcList(const LocalTensor<T>& first, const LocalTensor<T>& second, const LocalTensor<T>& third,
                   const LocalTensor<T>& fourth)
        : src1(first), src2(second), src3(third), src4(fourth) {}
    LocalTensor<T> src1, src2, src3, src4;
};

struct MrgSort4Info {
    MrgSort4Info() {}
    MrgSort4Info(const uint16_t* lengths, bool stops, uint16_t lists, uint16_t repeats)
        : elementLengths{lengths[0], lengths[1], lengths[2], lengths[3]},
          ifExhaustedSuspension(stops),
          validBit(lists),
          repeatTimes(uint8_t(repeats)) {}
    uint16_t elementLengths[4] = {};
    bool ifExhaustedSuspension = false;
    uint16_t validBit = 0;
    uint8_t repeatTimes = 1;
};

}  // namespace AscendC

namespace precisionlab {

// A record has its score first, and its index in the second half.
constexpr int64_t kRecordBytes = 8;
constexpr int64_t kIndexBytes = 4;
constexpr int kSortedTogether = 32;

template <typename T>
Place element_at(const AscendC::LocalTensor<T>& tensor, int64_t byte_offset) {
    return Place{Space::Local, address_of(tensor)} + byte_offset;
}

// Rises with the value that lies there.
template <typename T>
uint64_t sort_key(Place place) {
    const T value = *static_cast<const T*>(place.address);
    constexpr uint64_t middle = 1ull << 63, sign = 1ull << (8 * sizeof(T) - 1);
    if constexpr (std::is_integral_v<T>) {
        return uint64_t(value) + (std::is_signed_v<T> ? middle : 0);
    } else if (float(value) != float(value)) {
        assume("sorting takes NaN for the greatest value");
        return ~0ull;
    } else {
        return bits_of(value) & sign ? middle - (bits_of(value) ^ sign) : middle + bits_of(value);
    }
}

// Calls `move(to, from)` for each of `count` elements. Equal ones keep their order.
template <typename T, typename Move>
void in_sorted_order(Place elements, uint32_t count, bool descending, Move move) {
    uint64_t* keys = new uint64_t[count];
    uint32_t* order = new uint32_t[count];
    for (uint32_t index = 0; index < count; ++index) {
        keys[index] = sort_key<T>(elements + index * sizeof(T)) ^ (descending ? ~0ull : 0);
    }
    stable_order(keys, order, count);
    for (uint32_t index = 0; index < count; ++index) {
        move(index, order[index]);
    }
    delete[] keys;
    delete[] order;
}

// Also calls `move_index(to, from)` for each element.
template <typename T, typename Move>
void sort_elements(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, uint32_t count,
                   bool descending, Move move_index) {
    if (address_of(dst) == address_of(src)) {
        refuse("a sort whose result overwrites its source");
    }
    in_sorted_order<T>(place_of(src), count, descending, [&](uint32_t to, uint32_t from) {
        copy(element_at(dst, to * sizeof(T)), element_at(src, from * sizeof(T)), sizeof(T));
        move_index(to, from);
    });
}

template <typename T>
void sort_into_records(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& scores,
                       const AscendC::LocalTensor<uint32_t>& indices, int groups, uint32_t size) {
    const Place records = place_of(dst);
    for (int64_t first = 0; first < groups * size; first += size) {
        in_sorted_order<T>(place_of(scores) + first * sizeof(T), size, true, [&](int64_t to, int64_t from) {
            const Place record = records + (first + to) * kRecordBytes;
            copy(record, {Space::Nowhere, nullptr}, kIndexBytes);
            copy(record, element_at(scores, (first + from) * sizeof(T)), sizeof(T));
            copy(record + kIndexBytes, element_at(indices, (first + from) * kIndexBytes), kIndexBytes);
        });
    }
}

// The earlier list wins a tie.
template <typename T>
void merge(Place to, const Place (&lists)[4], const AscendC::MrgSort4Info& params) {
    uint16_t (&taken)[4] = core().merged_counts;
    taken[0] = taken[1] = taken[2] = taken[3] = 0;
    for (;; to = to + kRecordBytes) {
        int best = -1;
        uint64_t best_key = 0;
        for (int list = 0; list < 4; ++list) {
            if (params.validBit >> list & 1 && taken[list] < params.elementLengths[list]) {
                const uint64_t key = sort_key<T>(lists[list] + taken[list] * kRecordBytes);
                if (best < 0 || key > best_key) {
                    best = list;
                    best_key = key;
                }
            }
        }
        if (best < 0) {
            return;
        }
        copy(to, lists[best] + taken[best] * kRecordBytes, kRecordBytes);
        if (++taken[best] == params.elementLengths[best] && params.ifExhaustedSuspension) {
            return;
        }
    }
}

}  // namespace precisionlab

namespace AscendC {

template <typename T>
uint32_t GetSortLen(uint32_t count) {
    return count * precisionlab::kRecordBytes / sizeof(T);
}

template <typename T>
uint32_t GetSortOffset(uint32_t count) {
    return GetSortLen<T>(count);
}

template <typename T>
void Sort32(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
            const int32_t repeatTime) {
    precisionlab::sort_into_records(dst, scores, indices, repeatTime, precisionlab::kSortedTogether);
}

// On these chips the scores need no other layout.
template <typename T>
void Concat(LocalTensor<T>& concat, const LocalTensor<T>& src, const LocalTensor<T>&, const int32_t) {
    concat = src;
}

template <typename T, bool isFullSort>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices,
          const LocalTensor<T>&, const int32_t repeatTime) {
    using namespace precisionlab;
    sort_into_records(dst, scores, indices, isFullSort ? 1 : repeatTime,
                      kSortedTogether * (isFullSort ? repeatTime : 1));
}

template <typename T>
void Extract(const LocalTensor<T>& scores, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& sorted,
             const int32_t repeatTime) {
    using namespace precisionlab;
    const int64_t count = repeatTime * kSortedTogether;
    copy(place_of(scores), place_of(sorted), sizeof(T), {{count, sizeof(T), kRecordBytes}});
    copy(place_of(indices), place_of(sorted) + kIndexBytes, kIndexBytes,
         {{count, kIndexBytes, kRecordBytes}});
}

template <typename T>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const MrgSort4Info& params) {
    using namespace precisionlab;
    const uint16_t* lengths = params.elementLengths;
    const int64_t stride = (lengths[0] + lengths[1] + lengths[2] + lengths[3]) * kRecordBytes;
    for (int repeat = 0; repeat < params.repeatTimes; ++repeat) {
        const int64_t skipped = repeat * stride;
        merge<T>(place_of(dst) + skipped,
                 {element_at(src.src1, skipped), element_at(src.src2, skipped), element_at(src.src3, skipped),
                  element_at(src.src4, skipped)},
                 params);
    }
}

template <typename T, bool isExhaustedSuspension = false>
void MrgSort(const LocalTensor<T>& dst, const MrgSortSrcList<T>& src, const uint16_t lengths[4],
             uint32_t taken[4], uint16_t validBit, const int32_t repeatTime) {
    MrgSort(dst, src, MrgSort4Info(lengths, isExhaustedSuspension, validBit, repeatTime));
    for (int list = 0; isExhaustedSuspension && list < 4; ++list) {
        taken[list] = precisionlab::core().merged_counts[list];
    }
}

inline void GetMrgSortResult(uint16_t& first, uint16_t& second, uint16_t& third, uint16_t& fourth) {
    const uint16_t* taken = precisionlab::core().merged_counts;
    first = taken[0];
    second = taken[1];
    third = taken[2];
    fourth = taken[3];
}

// The library's sort of plain elements, which also gives the place that each came from.
template <typename T, bool isReuseSource = false, SortConfig config = SortConfig{}>
void Sort(const LocalTensor<T>& dst, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& src,
          const uint32_t count) {
    precisionlab::sort_elements(dst, src, count, config.isDescend,
                                [&](uint32_t to, uint32_t from) { indices.SetValue(to, from); });
}

template <typename T, bool isReuseSource = false, SortConfig config = SortConfig{}>
void Sort(const LocalTensor<T>& dst, const LocalTensor<uint32_t>& indices, const LocalTensor<T>& src,
          const LocalTensor<uint8_t>&, const uint32_t count) {
    Sort<T, isReuseSource, config>(dst, indices, src, count);
}

template <typename T, bool isReuseSource = false, SortConfig config = SortConfig{}>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t count) {
    precisionlab::sort_elements(dst, src, count, config.isDescend, [](uint32_t, uint32_t) {});
}

template <typename T, bool isReuseSource = false, SortConfig config = SortConfig{}>
void Sort(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,
          const uint32_t count) {
    Sort<T, isReuseSource, config>(dst, src, count);
}

// The caller's own indices travel with the elements.
template <typename T, typename U, bool isReuseSource = false, SortConfig config = SortConfig{}>
void Sort(const LocalTensor<T>& dst, const LocalTensor<U>& dstIndices, const LocalTensor<T>& src,
          const LocalTensor<U>& srcIndices, const uint32_t count) {
    using namespace precisionlab;
    sort_elements(dst, src, count, config.isDescend, [&](uint32_t to, uint32_t from) {
        copy(element_at(dstIndices, to * sizeof(U)), element_at(srcIndices, from * sizeof(U)), sizeof(U));
    });
}

template <typename T, typename U, bool isReuseSource = false, SortConfig config = SortConfig{}>
void Sort(const LocalTensor<T>& dst, const LocalTensor<U>& dstIndices, const LocalTensor<T>& src,
          const LocalTensor<U>& srcIndices, const LocalTensor<uint8_t>&, const uint32_t count) {
    Sort<T, U, isReuseSource, config>(dst, dstIndices, src, srcIndices, count);
}

}  // namespace AscendC
