// The graph's declaration of an operator. The definition says the same, so this one is read and dropped.
#pragma once

#include "graph.h"
#include "registry.h"

namespace precisionlab_host {

struct Prototype {
    Prototype Skip() const { return {}; }
};

}  // namespace precisionlab_host

#define REG_OP(type) [[maybe_unused]] static const auto PL_UNIQUE_NAME = precisionlab_host::Prototype()
#define INPUT(...) Skip()
#define OPTIONAL_INPUT(...) Skip()
#define DYNAMIC_INPUT(...) Skip()
#define OUTPUT(...) Skip()
#define DYNAMIC_OUTPUT(...) Skip()
#define ATTR(...) Skip()
#define REQUIRED_ATTR(...) Skip()
#define DATATYPE(...) Skip()
#define OP_END_FACTORY_REG(type) Skip();
