// The members that change containers. In a header, their templates would be made again for each source file.
#include "runner.h"

namespace precisionlab_host {

// A builder returns references into its list, which a deque keeps valid.
template <class Item>
Item& Named(std::deque<Item>& items, const char* name) {
    for (Item& item : items) {
        if (item.pl_name == name) {
            return item;
        }
    }
    return items.emplace_back(name);
}

template <class T>
std::string Json(const std::vector<T>& values) {
    std::vector<std::string> items;
    for (const T& value : values) {
        items.push_back(Json(value));
    }
    return JsonArray(items);
}

template std::string Json(const std::vector<bool>&);
template std::string Json(const std::vector<int64_t>&);
template std::string Json(const std::vector<float>&);
template std::string Json(const std::vector<std::vector<int64_t>>&);

}  // namespace precisionlab_host

namespace ops {

OpParamDef::OpParamDef(const char* name) : pl_name(name) {}

OpParamDef& OpParamDef::DataType(const std::vector<ge::DataType>& types) {
    pl_types.assign(types.begin(), types.end());
    return *this;
}

OpParamDef& OpParamDef::Format(const std::vector<ge::Format>& layouts) {
    pl_layouts.assign(layouts.begin(), layouts.end());
    return *this;
}

OpParamDef& OpParamDef::InitValue(const ScalarVar& value) {
    return InitValue(std::vector<ScalarVar>(1, value));
}

OpParamDef& OpParamDef::InitValue(const std::vector<ScalarVar>& values) {
    pl_initial = values;
    return *this;
}

OpAICoreConfig::OpAICoreConfig(const char*) {}
OpAICoreConfig::OpAICoreConfig(const OpAICoreConfig&) = default;
OpAICoreConfig& OpAICoreConfig::operator=(const OpAICoreConfig&) = default;
OpAICoreConfig::~OpAICoreConfig() = default;
OpParamDef& OpAICoreConfig::Input(const char* name) { return precisionlab_host::Named(pl_inputs, name); }
OpParamDef& OpAICoreConfig::Output(const char* name) { return precisionlab_host::Named(pl_outputs, name); }

OpAICoreConfig& OpAICoreConfig::ExtendCfgInfo(const char* key, const char* value) {
    pl_settings[key] = value;
    return *this;
}

OpAICoreDef& OpAICoreDef::AddConfig(const char* chip, const OpAICoreConfig& config) {
    pl_configs[chip] = config;
    return *this;
}

OpDef::OpDef(const char* type) { pl_core.pl_type = type; }
OpDef::OpDef(const OpDef&) = default;
OpDef& OpDef::operator=(const OpDef&) = default;
OpDef::~OpDef() = default;
OpAttrDef& OpDef::Attr(const char* name) { return precisionlab_host::Named(pl_attributes, name); }

}  // namespace ops

namespace gert {

Shape* InferShapeContext::GetOutputShape(size_t i) {
    pl_inferred.insert(i);
    return pl_host::ShapeOf(pl_host::GivenOutput(i));
}

Range<Shape>* InferShapeRangeContext::GetOutputShapeRange(size_t i) {
    return i < GetComputeNodeOutputNum() ? &pl_ranges.try_emplace(i, new Shape, new Shape).first->second
                                         : nullptr;
}

}  // namespace gert
