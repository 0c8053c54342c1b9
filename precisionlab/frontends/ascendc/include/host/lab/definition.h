// An operator's definition: its inputs, outputs and attributes, and the chips that it supports.
//
// Whatever changes a container is in host_runner/builders.cpp. Here it would be compiled again for each file.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "registry.h"

namespace ge {
class Operator;
}

#define FUNC_CHECK_SUPPORTED "check_supported"

namespace optiling {
using OP_CHECK_FUNC = ge::graphStatus (*)(const ge::Operator&, ge::AscendString&);

struct OpCheckFuncHelper {
    template <class... Arguments>
    explicit OpCheckFuncHelper(Arguments&&...) {}
};
}  // namespace optiling

namespace precisionlab_host {

std::string Json(bool value);
std::string Json(int64_t value);
std::string Json(float value);
std::string Json(const std::string& text);

template <class T>
std::string Json(const std::vector<T>& values);

}  // namespace precisionlab_host

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };
enum class FormatCheckOption { DEFAULT, STRICT };
enum class ScalarType { UINT64, INT64, UINT32, INT32, UINT16, INT16, UINT8, INT8, FLOAT32, FLOAT16 };

struct ScalarVar {
    ScalarVar(ScalarType, double value) : pl_value(value) {}
    double pl_value;
};

struct OpParamDef {
    explicit OpParamDef(const char* name);

    OpParamDef& ParamType(Option need) {
        pl_need = need;
        return *this;
    }

    // Entry k of every parameter makes one combination.
    OpParamDef& DataType(const std::vector<ge::DataType>& types);
    OpParamDef& Format(const std::vector<ge::Format>& layouts);

    // Every entry goes with every combination.
    OpParamDef& DataTypeList(const std::vector<ge::DataType>& types) {
        pl_anyType = true;
        return DataType(types);
    }
    OpParamDef& FormatList(const std::vector<ge::Format>& layouts) {
        pl_anyLayout = true;
        return Format(layouts);
    }

    OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
        if (what == FollowType::ALL || what == FollowType::DTYPE) {
            pl_typeOf = input;
        }
        if (what == FollowType::ALL || what == FollowType::SHAPE) {
            pl_shapeOf = input;
        }
        return *this;
    }

    OpParamDef& InitValue(uint64_t value) { return InitValue(ScalarVar(ScalarType::UINT64, value)); }
    OpParamDef& InitValue(const ScalarVar& value);
    OpParamDef& InitValue(const std::vector<ScalarVar>& values);

    OpParamDef& OutputShapeDependOnCompute() {
        pl_shapeIsComputed = true;
        return *this;
    }

    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& UnknownShapeFormatList(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& DataTypeForBinQuery(const std::vector<ge::DataType>&) { return *this; }
    OpParamDef& FormatForBinQuery(const std::vector<ge::Format>&) { return *this; }
    PL_IGNORED(AutoContiguous)
    PL_IGNORED(IgnoreContiguous)
    PL_IGNORED(ValueDepend)
    PL_IGNORED(Scalar)
    PL_IGNORED(ScalarList)
    PL_IGNORED(To)
    PL_IGNORED(Version)
    PL_IGNORED(Comment)

    std::string pl_name;
    Option pl_need = REQUIRED;
    std::vector<int64_t> pl_types;
    std::vector<int64_t> pl_layouts;
    bool pl_anyType = false;
    bool pl_anyLayout = false;
    std::string pl_typeOf;
    std::string pl_shapeOf;
    std::vector<ScalarVar> pl_initial;
    bool pl_shapeIsComputed = false;
};

#define PL_ATTRIBUTE_KIND(kind, ...)                 \
    OpAttrDef& kind() {                              \
        pl_kind = #kind;                             \
        return *this;                                \
    }                                                \
    OpAttrDef& kind(const __VA_ARGS__& value) {      \
        pl_default = precisionlab_host::Json(value); \
        return kind();                               \
    }

struct OpAttrDef {
    explicit OpAttrDef(const char* name) : pl_name(name) {}

    PL_ATTRIBUTE_KIND(Bool, bool)
    PL_ATTRIBUTE_KIND(Int, int64_t)
    PL_ATTRIBUTE_KIND(Float, float)
    PL_ATTRIBUTE_KIND(String, std::string)
    PL_ATTRIBUTE_KIND(ListBool, std::vector<bool>)
    PL_ATTRIBUTE_KIND(ListInt, std::vector<int64_t>)
    PL_ATTRIBUTE_KIND(ListFloat, std::vector<float>)
    PL_ATTRIBUTE_KIND(ListListInt, std::vector<std::vector<int64_t>>)
    PL_IGNORED(Version)
    PL_IGNORED(Comment)

    OpAttrDef& AttrType(Option need) {
        pl_need = need;
        return *this;
    }

    std::string pl_name;
    std::string pl_kind;
    std::string pl_default = "null";  // as JSON
    Option pl_need = REQUIRED;
};

#define PL_COPIED_IN_THE_RUNNER(Class) \
    Class(const Class&);               \
    Class& operator=(const Class&);    \
    ~Class();

// What differs on one chip.
struct OpAICoreConfig {
    OpAICoreConfig(const char* = nullptr);
    PL_COPIED_IN_THE_RUNNER(OpAICoreConfig)

    OpParamDef& Input(const char* name);
    OpParamDef& Output(const char* name);
    OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value);

    PL_IGNORED(DynamicCompileStaticFlag)
    PL_IGNORED(DynamicFormatFlag)
    PL_IGNORED(DynamicRankSupportFlag)
    PL_IGNORED(DynamicShapeSupportFlag)
    PL_IGNORED(NeedCheckSupportFlag)
    PL_IGNORED(PrecisionReduceFlag)

    std::deque<OpParamDef> pl_inputs;
    std::deque<OpParamDef> pl_outputs;
    std::map<std::string, std::string> pl_settings;
};

struct OpAICoreDef {
    OpAICoreDef& SetTiling(precisionlab_host::TilingFunction function) {
        precisionlab_host::FunctionsOf(pl_type).tiling = function;
        return *this;
    }

    OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = {});

    optiling::OP_CHECK_FUNC GetCheckSupport() const { return nullptr; }
    PL_IGNORED(SetCheckSupport)
    PL_IGNORED(SetOpSelectFormat)
    PL_IGNORED(SetOpSupportInfo)
    PL_IGNORED(SetOpSpecInfo)
    PL_IGNORED(SetParamGeneralize)
    PL_IGNORED(LaunchWithZeroEleOutputTensors)

    std::string pl_type;
    std::map<std::string, OpAICoreConfig> pl_configs;
};

// How the operator runs on a processor other than the AI core.
struct OpAICPUDef {
    PL_IGNORED(Engine)
    PL_IGNORED(FlagPartial)
    PL_IGNORED(FlagAsync)
    PL_IGNORED(ComputeCost)
    PL_IGNORED(OpKernelLib)
    PL_IGNORED(KernelSo)
    PL_IGNORED(FunctionName)
    PL_IGNORED(UserDefined)
    PL_IGNORED(ExtendCfgInfo)
};

class OpDef {
public:
    explicit OpDef(const char* type);
    PL_COPIED_IN_THE_RUNNER(OpDef)

    OpParamDef& Input(const char* name) { return pl_common.Input(name); }
    OpParamDef& Output(const char* name) { return pl_common.Output(name); }
    OpAttrDef& Attr(const char* name);
    OpAICoreDef& AICore() { return pl_core; }
    OpAICPUDef& AICPU() { return otherProcessor_; }
    OpAICPUDef& HostCPU() { return otherProcessor_; }

    OpDef& SetInferShape(precisionlab_host::ShapeFunction function) {
        precisionlab_host::FunctionsOf(pl_core.pl_type).inferShape = function;
        return *this;
    }

    OpDef& SetInferDataType(precisionlab_host::TypeFunction function) {
        precisionlab_host::FunctionsOf(pl_core.pl_type).inferType = function;
        return *this;
    }

    OpDef& SetInferShapeRange(precisionlab_host::RangeFunction function) {
        precisionlab_host::FunctionsOf(pl_core.pl_type).inferRange = function;
        return *this;
    }
    PL_IGNORED(FormatMatchMode)
    PL_IGNORED(EnableFallBack)
    PL_IGNORED(Comment)

    OpAICoreConfig pl_common;
    OpAICoreDef pl_core;
    std::deque<OpAttrDef> pl_attributes;

private:
    OpAICPUDef otherProcessor_;
};

}  // namespace ops

namespace precisionlab_host {
// They are made once every static variable has its value.
bool AddDefinition(ops::OpDef (*make)());
bool AddChipConfig(const char* type, const char* chip, ops::OpAICoreConfig (*make)());
}  // namespace precisionlab_host

#define OP_ADD(type, ...)                               \
    [[maybe_unused]] static const bool PL_UNIQUE_NAME = \
        precisionlab_host::AddDefinition([]() -> ::ops::OpDef { return type(#type); })

#define REGISTER_OP_AICORE_CONFIG(type, chip, make) \
    [[maybe_unused]] static const bool PL_UNIQUE_NAME = precisionlab_host::AddChipConfig(#type, #chip, make)
