#include "runner.h"

#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <sys/resource.h>

#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <fstream>

namespace precisionlab_host {
namespace {

constexpr size_t kMostErrors = 8;
const char* answerFile = nullptr;

std::vector<std::string>& Errors() {
    static std::vector<std::string> errors;
    return errors;
}

std::vector<std::string>& Notes() {
    static std::vector<std::string> notes;
    return notes;
}

// This runs before the operator's own static initialisers.
__attribute__((constructor(101))) void SetLimits() {
    const rlimit memory{rlim_t{4} << 30, rlim_t{4} << 30};
    const rlimit coreFile{0, 0};
    setrlimit(RLIMIT_AS, &memory);
    setrlimit(RLIMIT_CORE, &coreFile);
    if (const char* text = std::getenv("PRECISIONLAB_CPU_SECONDS")) {
        const rlim_t seconds = std::strtoull(text, nullptr, 10);
        const rlimit time{seconds, seconds + 1};
        setrlimit(RLIMIT_CPU, &time);
    }
}

// Writes the address of each call in place of the answer, and lets the signal end the program.
void OnCrash(int signal) {
    uintptr_t base = 0;
    const auto first = [](dl_phdr_info* program, size_t, void* found) {
        *static_cast<uintptr_t*>(found) = program->dlpi_addr;
        return 1;
    };
    dl_iterate_phdr(first, &base);
    void* calls[64];
    const int file = open(answerFile, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    for (int index = 0, count = backtrace(calls, std::size(calls)); index < count; ++index) {
        // A return address belongs to the statement after the call.
        dprintf(file, "0x%" PRIxPTR "\n", reinterpret_cast<uintptr_t>(calls[index]) - base - 1);
    }
    raise(signal);
}

void WatchForCrashes() {
    static char handlerStack[1 << 17];
    const stack_t alternate = {handlerStack, 0, sizeof(handlerStack)};
    sigaltstack(&alternate, nullptr);
    struct sigaction action = {};
    action.sa_handler = OnCrash;
    action.sa_flags = SA_ONSTACK | SA_RESETHAND;
    for (int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) {
        sigaction(signal, &action, nullptr);
    }
    void* call;
    backtrace(&call, 1);  // its first use allocates, which a handler must not
}

[[noreturn]] void Fail(const std::string& step) { Answer({{"failed", Json(step)}}); }

[[noreturn]] void Describe() { Answer({{"definitions", DescribeDefinitions()}}); }

[[noreturn]] void InferTypes(const Functions& functions) {
    gert::InferDataTypeContext context;
    if (functions.inferType != nullptr && functions.inferType(&context) != ge::GRAPH_SUCCESS) {
        Fail("type inference");
    }
    std::vector<int64_t> types;
    for (const gert::Tensor& output : TheCall().outputs.tensors) {
        types.push_back(output.GetDataType());
    }
    Answer({{"types", Json(types)}});
}

std::string ShapeJson(const gert::Shape& shape) {
    return Json(
        std::vector<int64_t>(&shape[0], &shape[0] + std::min(shape.GetDimNum(), gert::Shape::kMaxDimNum)));
}

[[noreturn]] void InferShapes(const Functions& functions) {
    gert::InferShapeContext context;
    if (functions.inferShape == nullptr) {
        Answer({{"shapes", "null"}});
    }
    if (functions.inferShape(&context) != ge::GRAPH_SUCCESS) {
        Fail("shape inference");
    }
    std::vector<std::string> shapes;
    for (const gert::Tensor& output : TheCall().outputs.tensors) {
        shapes.push_back(context.pl_inferred.count(shapes.size()) ? ShapeJson(output.GetOriginShape())
                                                                  : "null");
    }
    Answer({{"shapes", JsonArray(shapes)}});
}

// The largest shape that each output may have.
[[noreturn]] void InferBounds(const Functions& functions) {
    gert::InferShapeRangeContext context;
    if (functions.inferRange != nullptr && functions.inferRange(&context) != ge::GRAPH_SUCCESS) {
        Fail("shape inference");
    }
    std::vector<std::string> shapes(TheCall().outputs.tensors.size(), "null");
    for (const auto& [output, range] : context.pl_ranges) {
        shapes[output] = ShapeJson(*range.GetMax());
    }
    Answer({{"bounds", JsonArray(shapes)}});
}

// Some tiling functions write their data and never set its size.
std::string TilingBytes(const gert::TilingData& tiling) {
    const auto* bytes = static_cast<const uint8_t*>(tiling.GetData());
    size_t size = tiling.GetCapacity();
    while (size > tiling.GetDataSize() && bytes[size - 1] == 0) {
        --size;
    }
    std::string hex;
    for (size_t index = 0; index < size; ++index) {
        hex += "0123456789abcdef"[bytes[index] >> 4];
        hex += "0123456789abcdef"[bytes[index] & 15];
    }
    return hex;
}

[[noreturn]] void Tile(const Functions& functions) {
    Call& call = TheCall();
    const Member classes{"classes", DescribeTilingClasses()};
    if (functions.tiling == nullptr) {
        Answer({classes});
    }
    if (functions.makeCompileInfo != nullptr) {
        call.compileInfo = functions.makeCompileInfo();
    }
    gert::TilingParseContext parseContext;
    if (functions.parse != nullptr && functions.parse(&parseContext) != ge::GRAPH_SUCCESS) {
        Fail("TilingParse");
    }
    gert::TilingContext context;
    if (functions.tiling(&context) != ge::GRAPH_SUCCESS || call.key == INVALID_TILING_KEY) {
        Fail("tiling");
    }
    Answer({classes,
            {"key", std::to_string(call.key)},
            {"blocks", std::to_string(call.blocks)},
            {"workspace", std::to_string(call.workspaces[0])},
            {"data", Json(TilingBytes(call.tiling))}});
}

}  // namespace

Call& TheCall() {
    static Call call;
    return call;
}

void Answer(std::vector<Member> members) {
    members.emplace_back("errors", Json(Errors()));
    members.emplace_back("notes", Json(Notes()));
    std::ofstream(answerFile) << JsonObject(members);
    std::fflush(nullptr);
    std::_Exit(0);
}

void AskForValues(size_t input) { Answer({{"needs", std::to_string(input)}}); }

void Note(const char* text) {
    if (std::find(Notes().begin(), Notes().end(), text) == Notes().end()) {
        Notes().emplace_back(text);
    }
}

}  // namespace precisionlab_host

using namespace precisionlab_host;

int32_t CheckLogLevel(int32_t, int32_t level) { return level == DLOG_ERROR; }

void DlogRecord(int32_t, int32_t level, const char* format, ...) {
    if (level != DLOG_ERROR || Errors().size() >= kMostErrors) {
        return;
    }
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    std::vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    Errors().emplace_back(text);
}

// Arguments: the step, and the file for the answer. The call comes on standard input.
int main(int, char** arguments) {
    const std::string step = arguments[1];
    answerFile = arguments[2];
    WatchForCrashes();
    try {
        if (step == "describe") {
            Describe();
        }
        ReadCall(std::cin);
        DescribeDefinitions();  // a definition may be what registers the functions
        const Functions& functions = FunctionsOf(TheCall().type);
        const std::map<std::string, void (*)(const Functions&)> steps = {
            {"types", InferTypes}, {"shapes", InferShapes}, {"bounds", InferBounds}, {"tiling", Tile}};
        steps.at(step)(functions);
    } catch (const std::exception& error) {
        Errors().push_back(std::string("exception: ") + error.what());
        Fail("host code");
    }
}
