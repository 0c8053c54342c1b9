// The child process: it lays out the arguments that Python describes, runs the kernel, and sends the plan.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "channel.h"
#include "cores.h"
#include "lanes.h"
#include "memory.h"
#include "plan.h"
#include "scalar.h"

namespace precisionlab {
namespace {

// The order is that of `_Contents` in child.py.
enum class Contents { Absent, Unwritten, Bytes, Values, Shared, Workspace, List };

void set_limit(int resource, uint64_t most) {
    rlimit limit;
    getrlimit(resource, &limit);
    limit.rlim_cur = std::min<rlim_t>(most, limit.rlim_cur);
    setrlimit(resource, &limit);
}

void receive_values(Region& region, uint32_t argument) {
    const auto type = Type(channel::receive_word());
    const int size = size_of(type);
    Id id = tape.inputs(argument, type, channel::receive_word());
    const Id end = tape.size();
    for (int64_t offset = 0; offset < region.size; offset += size) {
        write_node(region.cells + offset, id++, size);
        if (is_nibble(type)) {
            const Cell high = id < end ? node_cell(id++, 0) : kZero;
            region.cells[offset] = byte_from_nibbles(region.cells[offset], high, type);
        }
    }
}

std::vector<Region*> receive_arguments(Grid& grid) {
    std::vector<Region*> arguments(channel::receive_word());
    std::vector<std::pair<uint32_t, uint64_t>> shared;
    struct List {
        Region* region;
        uint64_t first, count;
    };
    std::vector<List> lists;
    for (uint32_t index = 0; index < arguments.size(); ++index) {
        const auto contents = Contents(channel::receive_word());
        if (contents == Contents::Absent) {
            continue;
        }
        if (contents == Contents::Shared) {
            shared.emplace_back(index, channel::receive_word());
            continue;
        }
        std::string name = channel::receive_bytes();
        Region& region = add_region(name, Space::Global, channel::receive_word());
        arguments[index] = &region;
        if (contents == Contents::Workspace) {
            grid.workspace = region.bytes;
        }
        if (contents == Contents::Bytes || contents == Contents::List) {
            const std::string bytes = channel::receive_bytes();
            read_cells({Space::Host, bytes.data()}, region.size, region.cells);
            region.open(0, region.size);
            std::copy(bytes.begin(), bytes.end(), region.bytes);
        }
        if (contents == Contents::List) {
            lists.push_back({&region, channel::receive_word(), channel::receive_word()});
        }
        if (contents == Contents::Values) {
            receive_values(region, index);
        }
    }
    for (auto [output, input] : shared) {
        arguments[output] = arguments[input];
    }
    // A list ends with the addresses of its members.
    for (auto [region, first, count] : lists) {
        Cell* addresses = region->cells + region->size - count * sizeof(void*);
        for (uint64_t member = 0; member < count; ++member) {
            const auto address = reinterpret_cast<uintptr_t>(arguments[first + member]->bytes);
            write_plain(addresses + member * sizeof address, address, sizeof address);
        }
    }
    return arguments;
}

// A bool takes a whole byte in memory.
Id flag_in(Cell byte) {
    const bool is_signed_byte = is_node(byte) && tape.type_of(node_of(byte)) == Type::Int8;
    const Type type = is_signed_byte ? Type::Int8 : Type::UInt8;
    const Type types[] = {type, type};
    const Cell* operands[] = {&byte, &kZero};
    Cell bit;
    LaneInstruction({"compare", "ne"}, Type::Bit, types, 2).run(&bit, operands);
    return node_in(&bit, Type::Bit);
}

std::vector<Id> nodes_of(const Region& region, Type type, int64_t count) {
    std::vector<Id> nodes(count);
    for (int64_t element = 0; element < count; ++element) {
        Cell cells[kWidestLane];
        const int64_t offset = is_nibble(type) ? element / 2 : element * size_of(type);
        read_cells({Space::Global, region.bytes + offset}, size_of(type), cells);
        if (is_nibble(type)) {
            cells[0] = nibble_of(cells[0], element % 2, type);
        }
        nodes[element] = type == Type::Bit ? flag_in(cells[0]) : node_in(cells, type);
    }
    return nodes;
}

void record() {
    channel::open();
    std::set_new_handler([] { stop("limit", "memory"); });
    set_limit(RLIMIT_CORE, 0);
    set_limit(RLIMIT_AS, channel::receive_word());
    tape.open(channel::receive_word());
    const double seconds = double(channel::receive_word()) / 1000;
    set_unwritten_byte(uint8_t(channel::receive_word()));
    Grid grid = {};
    grid.blocks = channel::receive_word();
    grid.ub_bytes = channel::receive_word();
    grid.backwards = channel::receive_word();
    Stack outside;
    use_stack(outside);

    for (uint64_t left = channel::receive_word(); left; --left) {
        const std::string name = channel::receive_bytes();
        const auto operand = Type(channel::receive_word());
        allow_on_chip(name, operand, Type(channel::receive_word()));
    }
    const std::vector<Region*> arguments = receive_arguments(grid);
    std::vector<unsigned char*> addresses;
    for (const Region* region : arguments) {
        addresses.push_back(region ? region->bytes : nullptr);
    }
    grid.arguments = addresses.data();
    struct Output {
        uint64_t argument, type, count;
    };
    std::vector<Output> outputs(channel::receive_word());
    for (Output& output : outputs) {
        output = {channel::receive_word(), channel::receive_word(), channel::receive_word()};
    }

    watch_kernel(seconds);
    run_blocks(grid);
    stop_clock();

    use_stack(outside);
    std::vector<std::vector<Id>> nodes;
    std::vector<uint64_t> written_bytes;
    for (const Output& output : outputs) {
        nodes.push_back(nodes_of(*arguments[output.argument], Type(output.type), output.count));
        written_bytes.push_back(arguments[output.argument]->written_end);
    }
    send_plan(nodes, written_bytes);
    _exit(0);
}

}  // namespace
}  // namespace precisionlab

int main() { precisionlab::record(); }
