"""What the lab reads from C++ text by itself."""

import pytest

import precisionlab as pl
from precisionlab.frontends.ascendc.cpp_text import code_only, integer, read_source
from precisionlab.frontends.ascendc.entries import MARK, find_entries
from precisionlab.frontends.ascendc.launches import launched_blocks, launched_template, without_host_code
from precisionlab.frontends.ascendc.symbols import source_defining
from precisionlab.frontends.ascendc.template_key import selected_struct, template_arguments, unpack_key

TEMPLATES = f"""
constexpr int kBits = 2 + 2;
pl_declaration(Other, pl_parameter(z, 1))
pl_declaration(MyOp, pl_parameter(T, 8), pl_parameter(tile, kBits, 2, 2, 0, 2, 4, 5, 13, 9),
               pl_parameter(split, 1),)
pl_selection(pl_allowed(T, 1, C_DT_FLOAT), pl_selected_struct(Wide))
pl_selection(pl_allowed(T, 1, 1, 27), pl_allowed(tile, 0, 1, 8, 9), pl_selected_struct(Narrow))
{MARK} void declared_only(int a);
namespace outer {{ struct S {{}}; namespace {{
template <class T, uint32_t tile, bool split, int more = (1 + 2)>
{MARK} __attribute__((used)) void my_op(const uint8_t* __restrict x, Box<int, 2> box, unsigned int n) {{}}
}} }}
"""


def test_an_entry_is_read_with_its_scope_and_parameters():
    (entry,) = find_entries(TEMPLATES)
    assert (entry.namespace, entry.name) == ("outer::", "my_op")
    assert [(item.name, item.is_pointer, item.attribute_kind) for item in entry.parameters] == [
        ("x", True, None),
        ("box", False, None),
        ("n", False, "Int"),
    ]


def test_a_key_unpacks_from_bit_zero_upward():
    values = unpack_key(27 | 6 << 8 | 1 << 12, TEMPLATES, "MyOp")
    assert values == {"T": 27, "tile": 9, "split": 1}
    assert selected_struct(TEMPLATES, values) == "Narrow"
    (entry,) = find_entries(TEMPLATES)
    assert template_arguments(entry, values) == "<bfloat16_t, static_cast<uint32_t>(9), static_cast<bool>(1)>"
    with pytest.raises(pl.LabError, match=r"no value .* for tile"):
        unpack_key(7 << 8, TEMPLATES, "MyOp")
    with pytest.raises(pl.LabError, match="entry='my_op<float>'"):
        template_arguments(entry, {})


def test_constants_are_worked_out_or_refused():
    assert (
        integer("static_cast<int>(ns::kSize) << 1U", "int MYkSize = 1; const int kSize = 0x10UL / 3;") == 10
    )
    with pytest.raises(pl.Unsupported, match="cannot work out"):
        integer("f(1)", "")


def test_host_code_is_cut_and_lines_stay():
    text = """#include "kernel_operator.h"
constexpr int kBlocks = 2 * 4;
__global__ __aicore__ void add(GM_ADDR x) { /* main() } */ Keep(); }
#ifndef DEBUG
extern "C" { void add_do(uint8_t* x) { add<half, kBlocks><<<kBlocks, nullptr>>>(x); } }
#endif
int helper() { return 1; }
std::vector<int> run() { add_do(nullptr); return {}; }
int main() { aclInit(nullptr); }
"""
    kept = [line.split() for line in without_host_code(text).splitlines()]
    whole = [line.split() for line in text.splitlines()]
    assert kept == [*whole[:4], ["extern", '"C"', "{", "}"], *whole[5:7], [], []]
    assert (launched_blocks(text), launched_template(text, "add")) == (8, "<half, 8>")


@pytest.mark.parametrize(
    ("symbol", "found"),
    [
        ("util::Round[abi:cxx11](long)", "free"),
        ("util::Tiler<int>::Run() const", "member"),
        ("vtable for util::Plain", "member"),
        ("util::kLimit", "free"),
        ("util::tagHalf::operator float() const", "alias"),
        ("other::Round(long)", None),
    ],
)
def test_a_missing_symbol_is_found_where_it_is_defined(tmp_path, symbol, found):
    files = {
        "user": "namespace util {\nextern int kLimit;\nvoid f() {\n if (Round(1)) { t.Run(); Plain p; } } }",
        "private": "namespace util {\nstatic int Round(long) { return 0; } }",
        "free": "namespace util {\nint kLimit = 3;\nstd::string Round(long a)\n{ return {}; } }",
        "alias": "namespace util {\nHalf::operator float() const { return 0; } }",
        "member": "namespace util {\nint Tiler<int>::Run() const { return 0; }\nPlain::~Plain() {} }",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    source = source_defining(
        symbol, [tmp_path / name for name in files], lambda path: code_only(read_source(path))
    )
    assert (source and source.name) == found
