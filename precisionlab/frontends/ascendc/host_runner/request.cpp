// Reading the call that host.py writes: words, with text and bytes in hexadecimal after an x.
#include "runner.h"

namespace precisionlab_host {
namespace {

template <class T>
T Read(std::istream& request) {
    T value{};
    request >> value;
    return value;
}

// Operators keep pointers to these for the whole run. The zeros end a text, and let a bool be read as an int.
const char* ReadBytes(std::istream& request, size_t* size = nullptr) {
    const auto hex = Read<std::string>(request);
    char* bytes = new char[hex.size() / 2 + sizeof(int64_t)]();
    for (size_t index = 0; index < hex.size() / 2; ++index) {
        bytes[index] = static_cast<char>(std::stoi(hex.substr(1 + 2 * index, 2), nullptr, 16));
    }
    if (size != nullptr) {
        *size = hex.size() / 2;
    }
    return bytes;
}

const gert::ContinuousVector* ReadList(std::istream& request) {
    const auto count = Read<size_t>(request);
    size_t size = 0;
    const char* bytes = ReadBytes(request, &size);
    auto* list =
        reinterpret_cast<gert::ContinuousVector*>(gert::ContinuousVector::Create<int64_t>(count).release());
    list->SetSize(count);
    std::memcpy(list->MutableData(), bytes, size);
    return list;
}

const void* ReadAttribute(std::istream& request) {
    const auto form = Read<std::string>(request);
    if (form == "value") {
        return ReadBytes(request);
    }
    if (form == "list") {
        return ReadList(request);
    }
    auto* lists = new gert::ContinuousVectorVector();
    for (auto rows = Read<size_t>(request); rows > 0; --rows) {
        lists->pl_rows.push_back(ReadList(request));
    }
    return lists;
}

void ReadOperand(std::istream& request, Operands& operands) {
    enum { kAbsent, kGiven, kContinuesList };
    const int presence = Read<int>(request);
    const size_t place = operands.places++;
    if (presence != kContinuesList) {
        operands.anchors.push_back({operands.tensors.size(), 0});
    }
    if (presence == kAbsent) {
        return;
    }
    ++operands.anchors.back().pl_count;
    gert::Tensor& tensor = operands.tensors.emplace_back();
    tensor.pl_input = place;
    tensor.SetDataType(static_cast<ge::DataType>(Read<int>(request)));
    tensor.SetOriginFormat(static_cast<ge::Format>(Read<int>(request)));
    tensor.SetStorageFormat(tensor.GetOriginFormat());
    for (auto rank = Read<size_t>(request); rank > 0; --rank) {
        tensor.MutableOriginShape().AppendDim(Read<int64_t>(request));
    }
    tensor.MutableStorageShape() = tensor.GetOriginShape();
    if (Read<bool>(request)) {
        tensor.pl_values = ReadBytes(request);
    }
}

}  // namespace

void ReadCall(std::istream& request) {
    Call& call = TheCall();
    request >> call.type >> chip.is950 >> chip.vectorCores >> chip.ubBytes >> call.deterministic;
    for (std::string word; request >> word;) {
        if (word == "attribute") {
            call.attributes.pl_values.push_back(ReadAttribute(request));
        } else {
            ReadOperand(request, word == "input" ? call.inputs : call.outputs);
        }
    }
}

}  // namespace precisionlab_host
