// Reading a list of tensors. Its first word is the offset of the addresses. Each shape follows as a word with
// the rank in its low half, and then the sizes. The high half of the first such word is the list's length.
#pragma once

#include "precisionlab/tensor.h"

namespace AscendC {

template <typename T>
class TensorDesc {
public:
    void SetShapeAddr(uint64_t* sizes) { sizes_ = sizes; }
    uint64_t GetDim() { return rank_; }
    uint64_t GetIndex() { return index_; }
    uint64_t GetShape(uint32_t axis) { return sizes_[axis]; }
    T* GetDataPtr() { return data_; }
    GlobalTensor<T> GetDataObj() {
        uint64_t count = 1;
        for (uint32_t axis = 0; axis < rank_; ++axis) {
            count *= sizes_[axis];
        }
        GlobalTensor<T> tensor;
        tensor.SetGlobalBuffer(data_, count);
        return tensor;
    }

private:
    friend class ListTensorDesc;
    uint64_t* sizes_ = nullptr;
    uint32_t rank_ = 0;
    uint32_t index_ = 0;
    T* data_ = nullptr;
};

class ListTensorDesc {
public:
    ListTensorDesc() {}
    ListTensorDesc(void* list, uint32_t = 0, uint32_t = 0) { Init(list); }
    void Init(void* list, uint32_t = 0, uint32_t = 0) { words_ = static_cast<const uint64_t*>(list); }
    uint32_t GetSize() { return words_[1] >> 32; }

    template <typename T>
    T* GetDataPtr(uint32_t index) {
        return reinterpret_cast<T*>(words_[words_[0] / sizeof(uint64_t) + index]);
    }

    template <typename T>
    void GetDesc(TensorDesc<T>& tensor, uint32_t index) {
        if (index >= GetSize()) {
            precisionlab::fault("the list has %u tensors, so none has the index %u", GetSize(), index);
        }
        const uint64_t* shape = words_ + 1;
        for (uint32_t skipped = 0; skipped < index; ++skipped) {
            shape += 1 + uint32_t(*shape);
        }
        tensor.rank_ = uint32_t(*shape);
        tensor.index_ = index;
        tensor.data_ = GetDataPtr<T>(index);
        for (uint32_t axis = 0; axis < tensor.rank_; ++axis) {
            tensor.sizes_[axis] = shape[1 + axis];
        }
    }

private:
    const uint64_t* words_ = nullptr;
};

}  // namespace AscendC
