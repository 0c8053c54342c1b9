// The bounds-checked C functions of securec.h.
#pragma once

#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstring>

using errno_t = int;
#define EOK 0

inline errno_t memcpy_s(void* target, size_t capacity, const void* source, size_t size) {
    if (target == nullptr || source == nullptr) {
        return EINVAL;
    }
    if (size > capacity) {
        return ERANGE;
    }
    std::memmove(target, source, size);
    return EOK;
}

inline errno_t memmove_s(void* target, size_t capacity, const void* source, size_t size) {
    return memcpy_s(target, capacity, source, size);
}

inline errno_t memset_s(void* target, size_t capacity, int byte, size_t size) {
    if (target == nullptr) {
        return EINVAL;
    }
    std::memset(target, byte, size < capacity ? size : capacity);
    return size > capacity ? ERANGE : EOK;
}

inline errno_t strcpy_s(char* target, size_t capacity, const char* source) {
    return source == nullptr ? EINVAL : memcpy_s(target, capacity, source, std::strlen(source) + 1);
}

inline errno_t strcat_s(char* target, size_t capacity, const char* source) {
    const size_t used = target == nullptr ? 0 : strnlen(target, capacity);
    return strcpy_s(target + used, capacity - used, source);
}

inline int vsnprintf_s(char* target, size_t capacity, size_t most, const char* format, va_list arguments) {
    const size_t room = most < capacity ? most + 1 : capacity;
    const int length = std::vsnprintf(target, room, format, arguments);
    return static_cast<size_t>(length) < room ? length : -1;
}

template <class... Arguments>
int sprintf_s(char* target, size_t capacity, const char* format, Arguments... arguments) {
    const int length = std::snprintf(target, capacity, format, arguments...);
    return static_cast<size_t>(length) < capacity ? length : -1;
}

template <class... Arguments>
int snprintf_s(char* target, size_t capacity, size_t most, const char* format, Arguments... arguments) {
    return sprintf_s(target, most < capacity ? most + 1 : capacity, format, arguments...);
}
