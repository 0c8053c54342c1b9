// Registering an operator's tiling and inference functions.
#pragma once

#include <map>
#include <string>

#include "contexts.h"

#define PL_JOIN_EXPANDED(a, b) a##b
#define PL_JOIN(a, b) PL_JOIN_EXPANDED(a, b)
#define PL_UNIQUE_NAME PL_JOIN(pl_registered_, __COUNTER__)

// A method of a builder whose setting changes no value that a kernel computes.
#define PL_IGNORED(name)          \
    template <class... Arguments> \
    auto& name(Arguments&&...) {  \
        return *this;             \
    }

namespace precisionlab_host {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);
using ParseFunction = ge::graphStatus (*)(gert::TilingParseContext*);
using ShapeFunction = ge::graphStatus (*)(gert::InferShapeContext*);
using RangeFunction = ge::graphStatus (*)(gert::InferShapeRangeContext*);
using TypeFunction = ge::graphStatus (*)(gert::InferDataTypeContext*);

struct Functions {
    TilingFunction tiling = nullptr;
    ParseFunction parse = nullptr;
    void* (*makeCompileInfo)() = nullptr;
    ShapeFunction inferShape = nullptr;
    RangeFunction inferRange = nullptr;
    TypeFunction inferType = nullptr;
};

Functions& FunctionsOf(const std::string& type);

}  // namespace precisionlab_host

namespace gert {

class OpImplRegisterV2 {
public:
    explicit OpImplRegisterV2(const char* type) : functions_(&precisionlab_host::FunctionsOf(type)) {}

    OpImplRegisterV2& Tiling(precisionlab_host::TilingFunction function, size_t = 0) {
        functions_->tiling = function;
        return *this;
    }

    template <class CompileInfo>
    OpImplRegisterV2& TilingParse(precisionlab_host::ParseFunction function) {
        functions_->parse = function;
        functions_->makeCompileInfo = []() -> void* { return new CompileInfo(); };
        return *this;
    }

    template <class CompileInfo>
    OpImplRegisterV2& TilingParse(ge::graphStatus (*function)(KernelContext*)) {
        return TilingParse<CompileInfo>(reinterpret_cast<precisionlab_host::ParseFunction>(function));
    }

    OpImplRegisterV2& InferShape(precisionlab_host::ShapeFunction function) {
        functions_->inferShape = function;
        return *this;
    }

    OpImplRegisterV2& InferShapeRange(precisionlab_host::RangeFunction function) {
        functions_->inferRange = function;
        return *this;
    }
    OpImplRegisterV2& InferDataType(precisionlab_host::TypeFunction function) {
        functions_->inferType = function;
        return *this;
    }

    OpImplRegisterV2& InferOutDataTypeSameWithFirstInput() {
        return InferDataType([](InferDataTypeContext* context) {
            for (size_t output = 0; output < context->GetComputeNodeOutputNum(); ++output) {
                context->SetOutputDataType(output, context->GetInputDataType(0));
            }
            return ge::GRAPH_SUCCESS;
        });
    }

    // Values are handed over when they are first read, so these lists are not needed.
    OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    OpImplRegisterV2& HostInputs(std::initializer_list<int32_t>) { return *this; }
    OpImplRegisterV2& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
    OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>,
                                                 std::initializer_list<int32_t> = {}) {
        return *this;
    }

    PL_IGNORED(GenSimplifiedKey)
    PL_IGNORED(PrivateAttr)

private:
    precisionlab_host::Functions* functions_;
};

enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };

}  // namespace gert

#define IMPL_OP(type) \
    [[maybe_unused]] static gert::OpImplRegisterV2 PL_UNIQUE_NAME = gert::OpImplRegisterV2(#type)
#define IMPL_OP_OPTILING(type) IMPL_OP(type)
#define IMPL_OP_INFERSHAPE(type) IMPL_OP(type)
#define DEVICE_IMPL_OP_OPTILING(type) IMPL_OP(type)
#define ASCENDC_EXTERN_C
