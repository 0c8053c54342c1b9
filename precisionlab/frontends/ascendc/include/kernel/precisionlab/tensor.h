// LocalTensor and GlobalTensor. Their scalar reads and writes are ordinary ones, which the recorder sees.
#pragma once

#include "precisionlab/constants.h"
#include "precisionlab/numbers.h"

namespace precisionlab {

// One buffer of a queue or a TBuf.
struct Buffer {
    uint32_t offset;
    uint32_t bytes;
    bool in_use;
};

inline void require_vector_position(AscendC::TPosition position) {
    using enum AscendC::TPosition;
    if (position != VECIN && position != VECOUT && position != VECCALC) {
        refuse("the matrix unit's buffers");
    }
}

template <typename T>
struct Expression;

}  // namespace precisionlab

namespace AscendC {

using TBufHandle = precisionlab::Buffer*;
using TTagType = int32_t;

struct ShapeInfo {
    ShapeInfo() = default;
    ShapeInfo(uint8_t rank, const uint32_t sizes[], DataFormat format = DataFormat::ND)
        : ShapeInfo(rank, sizes, rank, sizes, format) {}
    ShapeInfo(uint8_t rank, const uint32_t sizes[], uint8_t original_rank, const uint32_t original_sizes[],
              DataFormat format)
        : shapeDim(rank), originalShapeDim(original_rank), dataFormat(format) {
        for (int axis = 0; axis < rank; ++axis) {
            shape[axis] = sizes[axis];
        }
        for (int axis = 0; axis < original_rank; ++axis) {
            originalShape[axis] = original_sizes[axis];
        }
    }

    uint8_t shapeDim = 0;
    uint8_t originalShapeDim = 0;
    uint32_t shape[K_MAX_SHAPE_DIM];
    uint32_t originalShape[K_MAX_SHAPE_DIM];
    DataFormat dataFormat = DataFormat::ND;
};

inline uint64_t GetShapeSize(const ShapeInfo& info) {
    uint64_t size = 1;
    for (int axis = 0; axis < info.shapeDim; ++axis) {
        size *= info.shape[axis];
    }
    return size;
}

}  // namespace AscendC

namespace precisionlab {

// What a LocalTensor is, whatever its type.
struct LocalView {
    uint64_t address = 0;
    uint32_t bytes = 0;
    AscendC::TPosition position = AscendC::TPosition::VECCALC;
    Buffer* buffer = nullptr;
    AscendC::TTagType tag = 0;
    AscendC::ShapeInfo shape;
};

inline LocalView view_at(AscendC::TPosition position, uint32_t offset, int64_t bytes,
                         Buffer* buffer = nullptr) {
    require_vector_position(position);
    return {reinterpret_cast<uint64_t>(core().ub) + offset, uint32_t(bytes), position, buffer, 0, {}};
}

}  // namespace precisionlab

namespace AscendC {

template <typename T>
class LocalTensor {
public:
    using PrimType = PrimT<T>;

    LocalTensor() = default;
    explicit LocalTensor(const precisionlab::LocalView& view) : view_(view) {}
    LocalTensor(TPosition position, uint32_t offset, uint32_t count)
        : view_(precisionlab::view_at(position, offset, precisionlab::bytes_of<T>(count))) {}

    uint64_t GetPhyAddr(uint32_t index = 0) const {
        return view_.address + uint32_t(precisionlab::bytes_of<T>(index));
    }
    PrimType& operator()(uint32_t index) const { return *reinterpret_cast<PrimType*>(GetPhyAddr(index)); }
    PrimType GetValue(uint32_t index) const { return (*this)(index); }

    template <typename U>
    void SetValue(uint32_t index, const U value) const {
        (*this)(index) = static_cast<PrimType>(value);
    }

    // Offsets wrap at 32 bits, as on the device, so a negative one steps back.
    LocalTensor operator[](uint32_t index) const {
        LocalTensor rest(view_);
        const int32_t skipped = int32_t(precisionlab::bytes_of<T>(index));
        rest.view_.address += skipped;
        rest.view_.bytes -= skipped;
        return rest;
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const {
        return LocalTensor<U>(view_);
    }

    template <typename U>
    void SetAddrWithOffset(LocalTensor<U>& source, uint32_t index) {
        view_ = source[index].view_;
    }

    uint32_t GetSize() const { return uint32_t(2 * int64_t(view_.bytes) / precisionlab::bytes_of<T>(2)); }
    void SetSize(uint32_t count) { view_.bytes = uint32_t(precisionlab::bytes_of<T>(count)); }
    uint32_t GetLength() const { return view_.bytes; }
    void SetBufferLen(uint32_t bytes) { view_.bytes = bytes; }
    int32_t GetPosition() const { return int32_t(view_.position); }
    TBufHandle GetBufferHandle() const { return view_.buffer; }
    void SetUserTag(TTagType tag) { view_.tag = tag; }
    TTagType GetUserTag() const { return view_.tag; }
    void SetShapeInfo(const ShapeInfo& shape) { view_.shape = shape; }
    ShapeInfo GetShapeInfo() const { return view_.shape; }

    // For `z = x + y` and its like.
    template <typename U>
    void operator=(const precisionlab::Expression<U>& expression) {
        expression.assign_to(*this);
    }

    precisionlab::LocalView view_;
};

template <typename T>
class GlobalTensor {
public:
    using PrimType = PrimT<T>;

    void SetGlobalBuffer(PrimType* buffer, uint64_t count = 0) {
        address_ = buffer;
        bufferSize_ = count;
    }

    PrimType* GetPhyAddr(uint64_t index = 0) const {
        const uint64_t offset = is_nibble(precisionlab::type_of<T>()) ? index / 2 : index * sizeof(PrimType);
        return reinterpret_cast<PrimType*>(reinterpret_cast<uint64_t>(address_) + offset);
    }

    PrimType& operator()(uint64_t index) const { return *GetPhyAddr(index); }
    PrimType GetValue(uint64_t index) const { return *GetPhyAddr(index); }
    void SetValue(uint64_t index, PrimType value) const { *GetPhyAddr(index) = value; }

    GlobalTensor operator[](uint64_t index) const {
        GlobalTensor rest = *this;
        rest.SetGlobalBuffer(GetPhyAddr(index), bufferSize_ > index ? bufferSize_ - index : 0);
        return rest;
    }

    template <typename U>
    GlobalTensor<U> ReinterpretCast() const {
        GlobalTensor<U> other;
        other.SetGlobalBuffer(reinterpret_cast<PrimT<U>*>(address_),
                              bufferSize_ * sizeof(PrimType) / sizeof(PrimT<U>));
        return other;
    }

    uint64_t GetSize() const { return bufferSize_; }
    void SetShapeInfo(const ShapeInfo& shape) { shape_ = shape; }
    ShapeInfo GetShapeInfo() const { return shape_; }

    template <CacheRwMode = CacheRwMode::RW>
    void SetL2CacheHint(CacheMode) {}

    PrimType* address_ = nullptr;
    uint64_t bufferSize_ = 0;

private:
    ShapeInfo shape_;
};

}  // namespace AscendC

namespace precisionlab {

template <typename T>
constexpr bool kIsLocal = false;
template <typename T>
constexpr bool kIsLocal<AscendC::LocalTensor<T>> = true;

template <typename T>
concept Local = kIsLocal<T>;

template <typename T>
void* address_of(const AscendC::LocalTensor<T>& tensor) {
    return reinterpret_cast<void*>(tensor.view_.address);
}

// Where a copy starts, which must be on a block.
template <typename T>
Place place_of(const AscendC::LocalTensor<T>& tensor) {
    require_aligned(address_of(tensor));
    return {Space::Local, address_of(tensor)};
}

template <typename T>
Place place_of(const AscendC::GlobalTensor<T>& tensor) {
    return {Space::Global, tensor.address_};
}

inline Place operator+(Place place, int64_t bytes) {
    return {place.space, reinterpret_cast<const void*>(reinterpret_cast<uint64_t>(place.address) + bytes)};
}

}  // namespace precisionlab
