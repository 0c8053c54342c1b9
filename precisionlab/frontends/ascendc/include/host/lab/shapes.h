// Shapes and tensors, as tiling and shape inference see them.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "types.h"

namespace precisionlab_host {
// Ends this run and asks the lab for the values of an input. The lab then runs the step again.
[[noreturn]] void AskForValues(size_t input);
}  // namespace precisionlab_host

namespace gert {

class Shape {
public:
    static constexpr size_t kMaxDimNum = 25;
    static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

    Shape() = default;
    Shape(const std::initializer_list<int64_t>& dims) {
        for (int64_t dim : dims) {
            AppendDim(dim);
        }
    }

    bool operator==(const Shape& other) const {
        return rank_ == other.rank_ && std::equal(dims_, dims_ + rank_, other.dims_);
    }
    bool operator!=(const Shape& other) const { return !(*this == other); }
    const int64_t& operator[](size_t axis) const { return dims_[axis]; }
    int64_t& operator[](size_t axis) { return dims_[axis]; }

    bool IsScalar() const { return rank_ == 0; }
    void SetScalar() { rank_ = 0; }
    size_t GetDimNum() const { return rank_; }
    void SetDimNum(size_t rank) { rank_ = rank; }
    int64_t GetDim(size_t axis) const { return axis < kMaxDimNum ? dims_[axis] : kInvalidDimValue; }

    void SetDim(size_t axis, int64_t size) {
        if (axis < kMaxDimNum) {
            dims_[axis] = size;
            rank_ = std::max(rank_, axis + 1);
        }
    }

    Shape& AppendDim(int64_t size) {
        SetDim(rank_, size);
        return *this;
    }

    int64_t GetShapeSize() const {
        int64_t size = 1;
        for (size_t axis = 0; axis < rank_; ++axis) {
            if (ge::MulOverflow(size, dims_[axis], size)) {
                return kInvalidDimValue;
            }
        }
        return size;
    }

private:
    size_t rank_ = 0;
    int64_t dims_[kMaxDimNum] = {};
};

class Stride : public Shape {
public:
    using Shape::Shape;
    int64_t GetStride(size_t axis) const { return GetDim(axis); }
    void SetStride(size_t axis, int64_t stride) { SetDim(axis, stride); }
    void AppendStride(int64_t stride) { AppendDim(stride); }
};

class StorageShape {
public:
    StorageShape() = default;
    StorageShape(const std::initializer_list<int64_t>& origin, const std::initializer_list<int64_t>& storage)
        : origin_(origin), storage_(storage) {}

    const Shape& GetShape() const { return origin_; }
    const Shape& GetOriginShape() const { return origin_; }
    const Shape& GetStorageShape() const { return storage_; }
    Shape& MutableShape() { return origin_; }
    Shape& MutableOriginShape() { return origin_; }
    Shape& MutableStorageShape() { return storage_; }
    bool operator==(const StorageShape& other) const {
        return origin_ == other.origin_ && storage_ == other.storage_;
    }
    bool operator!=(const StorageShape& other) const { return !(*this == other); }

private:
    Shape origin_;
    Shape storage_;
};

struct ExpandDimsType {};

// The lab never changes a tensor's layout, so the origin and the storage agree.
class StorageFormat {
public:
    StorageFormat() = default;
    StorageFormat(ge::Format origin, ge::Format storage, const ExpandDimsType& = {})
        : origin_(origin), storage_(storage) {}
    ge::Format GetOriginFormat() const { return origin_; }
    ge::Format GetStorageFormat() const { return storage_; }

private:
    ge::Format origin_ = ge::FORMAT_ND;
    ge::Format storage_ = ge::FORMAT_ND;
};

class CompileTimeTensorDesc {
public:
    ge::DataType GetDataType() const { return type_; }
    const StorageFormat& GetFormat() const { return format_; }
    ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
    ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }
    ExpandDimsType GetExpandDimsType() const { return {}; }
    void SetDataType(ge::DataType type) { type_ = type; }
    void SetOriginFormat(ge::Format format) { format_ = {format, GetStorageFormat()}; }
    void SetStorageFormat(ge::Format format) { format_ = {GetOriginFormat(), format}; }

private:
    ge::DataType type_ = ge::DT_UNDEFINED;
    StorageFormat format_;
};

enum TensorPlacement { kOnDeviceHbm, kOnHost, kFollowing };
using TensorAddress = void*;

class Tensor : public CompileTimeTensorDesc {
public:
    const StorageShape& GetShape() const { return shape_; }
    StorageShape& GetShape() { return shape_; }
    const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
    const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
    Shape& MutableOriginShape() { return shape_.MutableOriginShape(); }
    Shape& MutableStorageShape() { return shape_.MutableStorageShape(); }
    int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
    size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }
    TensorPlacement GetPlacement() const { return kOnHost; }

    const void* GetAddr() const {
        if (pl_values == nullptr) {
            precisionlab_host::AskForValues(pl_input);
        }
        return pl_values;
    }

    template <class T>
    const T* GetData() const {
        return static_cast<const T*>(GetAddr());
    }

    size_t pl_input = 0;  // its place in the call
    const void* pl_values = nullptr;

private:
    StorageShape shape_;
};

template <class T>
class Range {
public:
    Range(T* min = nullptr, T* max = nullptr) : min_(min), max_(max) {}
    T* GetMin() const { return min_; }
    T* GetMax() const { return max_; }
    void SetMin(T* min) { min_ = min; }
    void SetMax(T* max) { max_ = max; }

private:
    T* min_;
    T* max_;
};

using TensorRange = Range<Tensor>;

}  // namespace gert
