"""From the return addresses of a recorded kernel to lines of the user's source."""

import bisect
import functools
import itertools
import json
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from elftools.elf.elffile import ELFFile

from precisionlab.frontends.ascendc.kernel_build import KERNEL_HEADERS
from precisionlab.frontends.ascendc.launch import Launch
from precisionlab.frontends.ascendc.machine_code import machine_code
from precisionlab.frontends.ascendc.plan import Stack
from precisionlab.frontends.ascendc.store import build_folder, entry
from precisionlab.program.sites import NOWHERE, Site

_BRACKETS = re.compile(r"<[^<>]*>|\([^()]*\)|\{[^{}]*\}|\[[^\[\]]*\]")
_SYSTEM_HEADER = re.compile(r"/include/c\+\+/|/libcxx/include/")


class Row(NamedTuple):
    """From this address up to the next row's. Line 0 is no line."""

    address: int
    file: str
    line: int
    column: int


def _rows(lines: Any, folder: str) -> Iterator[Row]:
    # Before version 5 the tables count from 1, and the compiler's own folder is implied.
    skipped = [] if lines["version"] >= 5 else [""]
    folders = skipped + [os.fsdecode(name) for name in lines["include_directory"]]
    files = skipped + [
        os.path.realpath(os.path.join(folder, folders[file.dir_index], os.fsdecode(file.name)))
        for file in lines["file_entry"]
    ]
    for step in lines.get_entries():
        if state := step.state:
            yield Row(state.address, files[state.file], 0 if state.end_sequence else state.line, state.column)


@functools.lru_cache(maxsize=16)
def line_table(executable: Path, sources: tuple[str, ...] = ("unit.cpp",)) -> list[Row]:
    """Of these files; by default the kernel's. Decoding is slow, so the build cache keeps the result."""

    def decode(target: Path) -> None:
        with executable.open("rb") as file:
            debug = ELFFile(file).get_dwarf_info()
            units = (unit for unit in debug.iter_CUs() if _attribute(unit, "name").endswith(sources))
            rows = [
                row
                for unit in itertools.islice(units, len(sources))
                for row in _rows(debug.line_program_for_CU(unit), _attribute(unit, "comp_dir"))
            ]
            # Where one function ends and the next starts, the start must come last.
            target.write_text(json.dumps(sorted(rows, key=lambda row: (row.address, bool(row.line)))))

    return [Row(*row) for row in json.loads(entry("lines", f"{executable.name}.json", decode).read_text())]


def row_at(table: list[Row], address: int) -> Row:
    return table[bisect.bisect_right(table, address, key=lambda row: row.address) - 1]


def _attribute(unit: Any, name: str) -> str:
    found = unit.get_top_DIE().attributes.get(f"DW_AT_{name}")
    return os.fsdecode(found.value) if found else ""


def short_name(function: str) -> str:
    """`Process` from `void Kernel<float>::Process(int) const`."""
    while (shorter := _BRACKETS.sub("", function)) != function:
        function = shorter
    return function.removesuffix(" const").rpartition("::")[2].rpartition(" ")[2]


def _lines_of(path: Path) -> list[str]:
    """A `#line` directive may name a file that is not there."""
    return path.read_text(encoding="utf-8", errors="replace").split("\n") if path.is_file() else []


class Call(NamedTuple):
    """One stack, split by whose code its frames are in."""

    own: list[Site]
    """In the user's folder, and whatever lies between those."""
    shared: list[Site]
    """Further in, in a library such as ATVOSS."""
    api: str
    """The function of the Ascend C API that they call, if any."""
    address: int
    """Of the last call that is not in the lab's headers."""


class CallSites:
    def __init__(self, executable: Path, launch: Launch) -> None:
        self._executable, self._launch = executable, launch
        self._calls: dict[Stack, Call] = {}
        self._lines = functools.cache(_lines_of)

    def site(self, stack: Stack) -> Site:
        own, shared, _, address = self._call(stack)
        if not own:
            return NOWHERE
        frames = [frame._replace(function=short_name(frame.function)) for frame in own]
        # Several nodes of a template graph share the user's line, and differ only further in.
        further = repr([(os.path.basename(frame.file), *frame[1:4]) for frame in shared])
        end = (0, zlib.crc32(further.encode()) if shared else 0)
        callee = machine_code(self._executable).callee_at(address) or "a pointer"
        way = f"{shared[-1].file}:{shared[-1].line}" if shared else ""
        return frames[-1]._replace(callers=tuple(frames[:-1]), end=end, callee=callee, by_way_of=way)

    def place(self, stack: Stack) -> str:
        """FILE:LINE, for a message."""
        own, shared, *_ = self._call(stack)
        if not own:
            return str(self._launch.folder)
        return f"{own[-1].file}:{own[-1].line}" + (f" (by way of {shared[-1]})" if shared else "")

    def describe(self, stack: Stack, text: str) -> str:
        api = self._call(stack).api
        return f"{self.place(stack)}: {f'in {api}: ' if api else ''}{text}"

    def _call(self, stack: Stack) -> Call:
        if stack not in self._calls:
            self._calls[stack] = self._split(stack)
        return self._calls[stack]

    def _split(self, stack: Stack) -> Call:
        table = line_table(self._executable)
        frames, api, last = [], "", 0
        for address, function in stack:
            row = row_at(table, address)
            if not row.line or _SYSTEM_HEADER.search(row.file):
                continue
            if Path(row.file).is_relative_to(KERNEL_HEADERS.parent):
                api = api or short_name(function)
            elif not Path(row.file).is_relative_to(build_folder() / "generated"):
                text = "".join(self._lines(Path(row.file))[row.line - 1 : row.line])
                frames.append(
                    Site(str(self._shown(Path(row.file))), row.line, row.column, function, text=text)
                )
                api, last = "", address
        folder = self._shown(self._launch.folder.resolve())
        inside = [place for place, frame in enumerate(frames, 1) if Path(frame.file).is_relative_to(folder)]
        count = inside[-1] if inside else len(frames)
        return Call(frames[:count], frames[count:], api if api[:1].isupper() else "", last)

    def _shown(self, path: Path) -> Path:
        for copy, original in self._launch.paths.items():
            if path.is_relative_to(copy.resolve()):
                return original / path.relative_to(copy.resolve())
        return path
