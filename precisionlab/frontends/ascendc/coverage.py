"""Which places in a kernel's source have machine code, and which of them ran.

The compiler starts each basic block with a call of a hook, and recorder/coverage.h notes the calls that
were made. The line table then says which source each block came from.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from elftools.elf.elffile import ELFFile

from precisionlab.formats.format import Array
from precisionlab.frontends.ascendc.call_sites import line_table
from precisionlab.frontends.ascendc.cpp_text import by_file, read_source
from precisionlab.frontends.ascendc.headers import INCLUDE
from precisionlab.frontends.ascendc.kernel_source import KernelSource
from precisionlab.frontends.ascendc.layout import HOST, KERNEL, SOURCE_SUFFIXES, files_under
from precisionlab.frontends.ascendc.source import Source
from precisionlab.program.program import Listing

_HOOK = b"__sanitizer_cov_trace_pc"
_SUFFIXES = (*SOURCE_SUFFIXES, ".h", ".hpp", ".inc")
_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_FUNCTION = 2


class _Blocks(NamedTuple):
    calls: Array
    """Where each call of the hook begins, in order."""
    functions: Array
    """Where each function begins, in order."""


@functools.lru_cache(maxsize=16)
def _blocks(executable: Path) -> _Blocks | None:
    """None on a processor whose calls this cannot read."""
    with executable.open("rb") as file:
        elf: Any = ELFFile(file)
        symbols = np.frombuffer(elf.get_section_by_name(".symtab").data(), _SYMBOL)
        names, text = elf.get_section_by_name(".strtab").data(), elf.get_section_by_name(".text")
        code, start, machine = np.frombuffer(text.data(), np.uint8), text["sh_addr"], elf["e_machine"]
    functions = symbols[symbols["info"] & 15 == _FUNCTION]
    hook = (
        next(int(own["value"]) for own in functions if names.startswith(_HOOK + b"\0", own["name"])) - start
    )
    if machine == "EM_X86_64":
        places = np.flatnonzero(code[:-4] == 0xE8)
        distances = code[places[:, None] + np.arange(1, 5)].view("<i4")[:, 0]
        calls = places[places + 5 + distances == hook]
    elif machine == "EM_AARCH64":
        words = code[: code.size // 4 * 4].view("<u4")
        places = np.arange(words.size) * 4
        calls = places[words == 0x94000000 | (hook - places) >> 2 & 0x3FFFFFF]
    else:
        return None
    return _Blocks(calls + start, np.unique(functions["value"]).astype(np.int64))


def _positions(executable: Path, calls_file: Path) -> dict[str, dict[tuple[int, int], bool]] | None:
    """By file, line and column: whether that code ran, in any instance of its template."""
    if (blocks := _blocks(executable)) is None:
        return None
    was_run = np.zeros(blocks.calls.size + 1, bool)
    was_run[np.searchsorted(blocks.calls, np.fromfile(calls_file, np.int64), "right") - 1] = True
    rows = [row for row in line_table(executable) if row.line and not row.file.startswith(str(INCLUDE))]
    addresses = np.array([row.address for row in rows], np.int64)
    own_block = np.searchsorted(blocks.calls, addresses, "right") - 1
    # What comes before a function's first call belongs to its first block.
    function = blocks.functions[np.searchsorted(blocks.functions, addresses, "right") - 1]
    ran = was_run[np.maximum(own_block, np.searchsorted(blocks.calls, function))]
    # The linker leaves the rows of the functions that it drops at the lowest addresses.
    ran &= addresses >= blocks.functions[blocks.functions > 0][0]
    found: dict[str, dict[tuple[int, int], bool]] = defaultdict(dict)
    for row, has_run in zip(rows, ran.tolist(), strict=True):
        places = found[row.file]
        places[row.line, row.column] = has_run or places.get((row.line, row.column), False)
    return found


def _compiled_lines(expanded: str) -> dict[str, set[int]]:
    lines: dict[str, set[int]] = defaultdict(set)
    real = functools.cache(lambda file: str(Path(file).resolve()))
    for file, first, text in by_file(expanded):
        if not file.startswith(("/usr/", str(INCLUDE))):
            lines[real(file)] |= {
                number for number, line in enumerate(text.split("\n"), first) if line.strip()
            }
    return lines


def listings(executable: Path, calls_file: Path, kernel: KernelSource, source: Source) -> dict[str, Listing]:
    """The operator's files, by a name that is the same in another revision or copy of it."""
    layout = source.layout
    positions, compiled = _positions(executable, calls_file), _compiled_lines(kernel.last_expanded)
    host = {*source.host.files, *_code_under(layout.folder / HOST)}
    included, found = dict.fromkeys([kernel.file, *kernel.headers.files]), {}
    for file in dict.fromkeys([*included, *_code_under(layout.folder / KERNEL), *sorted(host)]):
        if not file.is_relative_to(INCLUDE):
            real, shown = str(file.resolve()), layout.shown(file)
            name = str(file.relative_to(layout.folder)) if file.is_relative_to(layout.folder) else shown
            code = None if positions is None else positions.get(real, {})
            found[name] = Listing(
                shown, read_source(file), code, frozenset(compiled[real]), file in included, file in host
            )
    return found


def _code_under(folder: Path) -> Iterable[Path]:
    return (file for file in files_under(folder) if file.suffix in _SUFFIXES)
