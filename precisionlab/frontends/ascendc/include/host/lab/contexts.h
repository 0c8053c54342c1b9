// The contexts that are passed to tiling and inference. All are views of the one call that this run makes.
#pragma once

#include <cstring>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "attributes.h"
#include "platform.h"
#include "shapes.h"

namespace gert {

class TilingData {
public:
    size_t GetCapacity() const { return bytes_.size(); }
    size_t GetDataSize() const { return size_; }
    void SetDataSize(size_t size) { size_ = size; }
    void* GetData() { return bytes_.data(); }
    const void* GetData() const { return bytes_.data(); }

    void* Expand(size_t size) {
        if (size_ + size > GetCapacity()) {
            return nullptr;
        }
        size_ += size;
        return &bytes_[size_ - size];
    }

    template <class T>
    ge::graphStatus Append(const T* values, size_t count) {
        void* end = Expand(count * sizeof(T));
        return end && std::memcpy(end, values, count * sizeof(T)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
    }

    template <class T>
    ge::graphStatus Append(const T& value) {
        return Append(&value, 1);
    }

private:
    std::vector<uint8_t> bytes_ = std::vector<uint8_t>(1 << 18);
    size_t size_ = 0;
};

// Where an input of the definition lies among those that were given.
struct AnchorInstanceInfo {
    size_t GetInstanceStart() const { return pl_start; }
    size_t GetInstanceNum() const { return pl_count; }

    size_t pl_start = 0;
    size_t pl_count = 0;
};

}  // namespace gert

namespace precisionlab_host {

// The inputs or the outputs of a call. An optional one that is left out has an anchor and no tensor.
struct Operands {
    std::vector<gert::Tensor> tensors;
    std::vector<gert::AnchorInstanceInfo> anchors;
    size_t places = 0;  // each tensor of a list has one, and so has an operand that is left out

    gert::Tensor* Given(size_t index) { return index < tensors.size() ? &tensors[index] : nullptr; }
    gert::AnchorInstanceInfo* Anchor(size_t index) {
        return index < anchors.size() ? &anchors[index] : nullptr;
    }

    gert::Tensor* Declared(size_t index, size_t instance = 0) {
        const auto* anchor = Anchor(index);
        return anchor && instance < anchor->pl_count ? Given(anchor->pl_start + instance) : nullptr;
    }
};

struct Call {
    std::string type;
    Operands inputs;
    Operands outputs;
    gert::RuntimeAttrs attributes;
    fe::PlatFormInfos platform;
    int32_t deterministic = 0;
    void* compileInfo = nullptr;

    gert::TilingData tiling;
    uint64_t key = 0;
    uint32_t blocks = 0;
    size_t workspaces[16] = {};
    size_t workspaceCount = 0;
};

Call& TheCall();

inline gert::Tensor* GivenInput(size_t index) { return TheCall().inputs.Given(index); }
inline gert::Tensor* GivenOutput(size_t index) { return TheCall().outputs.Given(index); }
inline gert::Tensor* DeclaredInput(size_t index, size_t instance = 0) {
    return TheCall().inputs.Declared(index, instance);
}

inline gert::StorageShape* ShapesOf(gert::Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }
inline gert::Shape* ShapeOf(gert::Tensor* tensor) { return tensor ? &tensor->MutableOriginShape() : nullptr; }
inline ge::DataType TypeOf(gert::Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }

}  // namespace precisionlab_host

namespace gert {

namespace pl_host = precisionlab_host;

struct ComputeNodeInfo {
    const char* GetNodeType() const { return pl_host::TheCall().type.c_str(); }
    const char* GetNodeName() const { return GetNodeType(); }
    const RuntimeAttrs* GetAttrs() const { return &pl_host::TheCall().attributes; }
    size_t GetInputsNum() const { return pl_host::TheCall().inputs.tensors.size(); }
    size_t GetOutputsNum() const { return pl_host::TheCall().outputs.tensors.size(); }
    size_t GetIrInputsNum() const { return pl_host::TheCall().inputs.anchors.size(); }
    size_t GetIrOutputsNum() const { return pl_host::TheCall().outputs.anchors.size(); }
    const AnchorInstanceInfo* GetInputInstanceInfo(size_t i) const {
        return pl_host::TheCall().inputs.Anchor(i);
    }
    const AnchorInstanceInfo* GetOutputInstanceInfo(size_t i) const {
        return pl_host::TheCall().outputs.Anchor(i);
    }
    const CompileTimeTensorDesc* GetInputTdInfo(size_t i) const { return pl_host::GivenInput(i); }
    const CompileTimeTensorDesc* GetOutputTdInfo(size_t i) const { return pl_host::GivenOutput(i); }
};

class ExtendedKernelContext {
public:
    const ComputeNodeInfo* GetComputeNodeInfo() const { return &node_; }
    const char* GetNodeType() const { return node_.GetNodeType(); }
    const char* GetNodeName() const { return node_.GetNodeName(); }
    const RuntimeAttrs* GetAttrs() const { return node_.GetAttrs(); }
    size_t GetComputeNodeInputNum() const { return node_.GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return node_.GetOutputsNum(); }
    const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t i) const { return node_.GetInputInstanceInfo(i); }
    const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t i) const {
        return node_.GetOutputInstanceInfo(i);
    }

    const CompileTimeTensorDesc* GetInputDesc(size_t i) const { return pl_host::GivenInput(i); }
    const CompileTimeTensorDesc* GetOutputDesc(size_t i) const { return pl_host::GivenOutput(i); }
    const CompileTimeTensorDesc* GetRequiredInputDesc(size_t i) const { return pl_host::DeclaredInput(i); }
    const CompileTimeTensorDesc* GetOptionalInputDesc(size_t i) const { return pl_host::DeclaredInput(i); }
    const CompileTimeTensorDesc* GetDynamicInputDesc(size_t i, size_t k) const {
        return pl_host::DeclaredInput(i, k);
    }

    const Tensor* GetInputTensor(size_t i) const { return pl_host::GivenInput(i); }
    const Tensor* GetRequiredInputTensor(size_t i) const { return pl_host::DeclaredInput(i); }
    const Tensor* GetOptionalInputTensor(size_t i) const { return pl_host::DeclaredInput(i); }
    const Tensor* GetDynamicInputTensor(size_t i, size_t k) const { return pl_host::DeclaredInput(i, k); }

private:
    ComputeNodeInfo node_;
};

struct KernelContext : ExtendedKernelContext {};

struct InferShapeContext : ExtendedKernelContext {
    const Shape* GetInputShape(size_t i) const { return pl_host::ShapeOf(pl_host::GivenInput(i)); }
    const Shape* GetRequiredInputShape(size_t i) const { return GetDynamicInputShape(i, 0); }
    const Shape* GetOptionalInputShape(size_t i) const { return GetDynamicInputShape(i, 0); }
    const Shape* GetDynamicInputShape(size_t i, size_t k) const {
        return pl_host::ShapeOf(pl_host::DeclaredInput(i, k));
    }
    Shape* GetOutputShape(size_t i);

    std::set<size_t> pl_inferred;  // the outputs whose shapes it may have set
};

struct InferDataTypeContext : ExtendedKernelContext {
    ge::DataType GetInputDataType(size_t i) const { return pl_host::TypeOf(pl_host::GivenInput(i)); }
    ge::DataType GetRequiredInputDataType(size_t i) const { return GetDynamicInputDataType(i, 0); }
    ge::DataType GetOptionalInputDataType(size_t i) const { return GetDynamicInputDataType(i, 0); }
    ge::DataType GetDynamicInputDataType(size_t i, size_t k) const {
        return pl_host::TypeOf(pl_host::DeclaredInput(i, k));
    }
    ge::DataType GetOutputDataType(size_t i) const { return pl_host::TypeOf(pl_host::GivenOutput(i)); }

    ge::graphStatus SetOutputDataType(size_t i, ge::DataType type) {
        Tensor* output = pl_host::GivenOutput(i);
        if (output == nullptr) {
            return ge::GRAPH_FAILED;
        }
        output->SetDataType(type);
        return ge::GRAPH_SUCCESS;
    }
};

// For an output whose shape the kernel computes. An input's shape is known, so it is both ends of its range.
class InferShapeRangeContext : public ExtendedKernelContext {
public:
    const Range<Shape>* GetInputShapeRange(size_t i) const {
        return Only(pl_host::ShapeOf(pl_host::GivenInput(i)));
    }
    const Range<Shape>* GetRequiredInputShapeRange(size_t i) const { return GetDynamicInputShapeRange(i, 0); }
    const Range<Shape>* GetOptionalInputShapeRange(size_t i) const { return GetDynamicInputShapeRange(i, 0); }
    const Range<Shape>* GetDynamicInputShapeRange(size_t i, size_t k) const {
        return Only(pl_host::ShapeOf(pl_host::DeclaredInput(i, k)));
    }
    const TensorRange* GetInputTensorRange(size_t i) const { return Only(pl_host::GivenInput(i)); }
    Range<Shape>* GetOutputShapeRange(size_t i);

    std::map<size_t, Range<Shape>> pl_ranges;

private:
    // The program ends with the step, so nothing is freed.
    template <class T>
    static const Range<T>* Only(T* value) {
        return value ? new Range<T>(value, value) : nullptr;
    }
};

struct TilingParseContext : ExtendedKernelContext {
    const char* GetCompiledJson() const { return "{}"; }
    fe::PlatFormInfos* GetPlatformInfo() const { return &pl_host::TheCall().platform; }

    template <class T>
    T* GetCompiledInfo() const {
        return static_cast<T*>(pl_host::TheCall().compileInfo);
    }
};

class TilingContext : public ExtendedKernelContext {
public:
    const StorageShape* GetInputShape(size_t i) const { return pl_host::ShapesOf(pl_host::GivenInput(i)); }
    const StorageShape* GetOutputShape(size_t i) const { return pl_host::ShapesOf(pl_host::GivenOutput(i)); }
    const StorageShape* GetRequiredInputShape(size_t i) const { return GetDynamicInputShape(i, 0); }
    const StorageShape* GetOptionalInputShape(size_t i) const { return GetDynamicInputShape(i, 0); }
    const StorageShape* GetDynamicInputShape(size_t i, size_t k) const {
        return pl_host::ShapesOf(pl_host::DeclaredInput(i, k));
    }

    // Tensors are always contiguous.
    bool InputIsView(size_t) const { return false; }
    bool OutputIsView(size_t) const { return false; }
    const Stride* GetInputStride(size_t) const { return nullptr; }
    bool DynamicInputIsView(size_t, size_t) const { return false; }
    const Stride* GetDynamicInputStride(size_t, size_t) const { return nullptr; }
    const Stride* GetOutputStride(size_t) const { return nullptr; }

    fe::PlatFormInfos* GetPlatformInfo() const { return &pl_host::TheCall().platform; }
    int32_t GetDeterministic() const { return pl_host::TheCall().deterministic; }
    int32_t GetDeterministicLevel() const { return GetDeterministic(); }
    const void* GetCompileInfo() const { return pl_host::TheCall().compileInfo; }

    template <class T>
    const T* GetCompileInfo() const {
        return static_cast<const T*>(GetCompileInfo());
    }

    TilingData* GetRawTilingData() { return &pl_host::TheCall().tiling; }

    template <class T>
    T* GetTilingData() {
        TilingData* raw = GetRawTilingData();
        raw->SetDataSize(sizeof(T));
        return sizeof(T) <= raw->GetCapacity() ? static_cast<T*>(raw->GetData()) : nullptr;
    }

    uint64_t GetTilingKey() const { return pl_host::TheCall().key; }
    uint32_t GetBlockDim() const { return pl_host::TheCall().blocks; }
    uint32_t GetSimdNumBlocks() const { return GetBlockDim(); }
    size_t GetWorkspaceNum() const { return pl_host::TheCall().workspaceCount; }
    ge::graphStatus SetTilingKey(uint64_t key) { return Set(pl_host::TheCall().key, key); }
    ge::graphStatus SetBlockDim(uint32_t blocks) { return Set(pl_host::TheCall().blocks, blocks); }
    ge::graphStatus SetSimdNumBlocks(uint32_t blocks) { return SetBlockDim(blocks); }

    size_t* GetWorkspaceSizes(size_t count) {
        pl_host::TheCall().workspaceCount = count;
        return count <= std::size(pl_host::TheCall().workspaces) ? pl_host::TheCall().workspaces : nullptr;
    }

    // These steer the launch on a device, and change no value.
    ge::graphStatus SetScheduleMode(uint32_t mode) { return Set(scheduleMode_, mode); }
    ge::graphStatus SetLocalMemorySize(uint32_t bytes) { return Set(localMemory_, bytes); }
    ge::graphStatus SetDynUBufSize(uint32_t bytes) { return SetLocalMemorySize(bytes); }
    ge::graphStatus SetNeedAtomic(bool needed) { return Set(needsAtomic_, needed); }
    ge::graphStatus SetTilingCond(int32_t condition) { return Set(condition_, condition); }
    ge::graphStatus SetAicpuBlockDim(uint32_t) { return ge::GRAPH_SUCCESS; }
    uint32_t GetScheduleMode() const { return scheduleMode_; }
    uint32_t GetLocalMemorySize() const { return localMemory_; }
    bool NeedAtomic() const { return needsAtomic_; }
    int32_t GetTilingCond() const { return condition_; }

private:
    template <class T>
    static ge::graphStatus Set(T& setting, T value) {
        setting = value;
        return ge::GRAPH_SUCCESS;
    }

    uint32_t scheduleMode_ = 0;
    uint32_t localMemory_ = 0;
    bool needsAtomic_ = false;
    int32_t condition_ = 0;
};

}  // namespace gert
