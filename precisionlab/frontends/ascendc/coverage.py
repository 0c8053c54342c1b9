"""Which places in a kernel's source have machine code, and which of them ran.

The compiler starts each basic block with a call of a hook, and recorder/coverage.h notes the calls that
were made. The line table then says which source each block came from.
"""

import functools
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from precisionlab.frontends.ascendc.call_sites import line_table
from precisionlab.frontends.ascendc.cpp_text import by_file, read_source
from precisionlab.frontends.ascendc.headers import INCLUDE
from precisionlab.frontends.ascendc.inventory import is_code
from precisionlab.frontends.ascendc.kernel_source import KernelSource
from precisionlab.frontends.ascendc.layout import HOST, KERNEL, files_under
from precisionlab.frontends.ascendc.machine_code import machine_code
from precisionlab.frontends.ascendc.source import Source
from precisionlab.program.program import Listing

_HOOK = b"__sanitizer_cov_trace_pc"


def _positions(executable: Path, calls_file: Path) -> dict[str, set[tuple[int, int, bool]]] | None:
    """By file: a line, a column, and whether some code of that place ran. None if that cannot be told."""
    code = machine_code(executable)
    if not (blocks := code.calls_of(_HOOK)).size:
        return None
    was_run = np.zeros(blocks.size + 1, bool)
    was_run[np.searchsorted(blocks, np.fromfile(calls_file, np.int64), "right") - 1] = True
    headers = str(INCLUDE.resolve())
    rows = [row for row in line_table(executable) if row.line and not row.file.startswith(headers)]
    addresses = np.array([row.address for row in rows], np.int64)
    own_block = np.searchsorted(blocks, addresses, "right") - 1
    # What comes before a function's first call belongs to its first block.
    function = code.functions[np.searchsorted(code.functions, addresses, "right") - 1]
    ran = was_run[np.maximum(own_block, np.searchsorted(blocks, function))]
    found = defaultdict(set)
    for row, has_run in zip(rows, ran.tolist(), strict=True):
        found[row.file].add((row.line, row.column, has_run))
    return found


def _compiled_lines(expanded: str) -> dict[str, set[int]]:
    lines: dict[str, set[int]] = defaultdict(set)
    real = functools.cache(lambda file: str(Path(file).resolve()))
    for file, first, text in by_file(expanded):
        if not file.startswith(("/usr/include/", str(INCLUDE))):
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
            code = None if positions is None else frozenset(positions.get(real, ()))
            found[name] = Listing(
                shown, read_source(file), code, frozenset(compiled[real]), file in included, file in host
            )
    return found


def _code_under(folder: Path) -> Iterable[Path]:
    return filter(is_code, files_under(folder))
