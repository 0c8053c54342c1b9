"""Building an operator's host code into programs: one each for its definition, inference and tiling."""

import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc import host
from precisionlab.frontends.ascendc.call_sites import line_table, row_at
from precisionlab.frontends.ascendc.cpp_text import code_only, read_source
from precisionlab.frontends.ascendc.headers import INCLUDE, Headers, HeaderSearch
from precisionlab.frontends.ascendc.launch import Platform
from precisionlab.frontends.ascendc.layout import (
    HOST,
    SOURCE_SUFFIXES,
    Layout,
    files_under,
    host_sources_of,
    is_for,
    operator_of,
    sources_under,
)
from precisionlab.frontends.ascendc.store import digest, entry
from precisionlab.frontends.ascendc.symbols import source_defining
from precisionlab.frontends.ascendc.toolchain import CompileError, Unit, compile_units, link

FLAGS: tuple[str, ...] = (
    "-std=c++17",
    "-O0",
    "-g0",
    "-w",
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fwrapv",
)
FLAGS += ("-ffunction-sections", "-fdata-sections", "-Wno-narrowing", "-fno-sanitize=undefined")

_HEADERS = INCLUDE / "host"
_RUNNER = Path(__file__).with_name("host_runner")
_LINK_FLAGS = ("-Wl,--gc-sections", "-pthread")

_TOOLKIT = re.compile(r"(register|exe_graph|runtime|graph|platform|base|utils/log|ascendc|acl)/|securec\.h")
_WITH_LIBRARY = re.compile(
    r"(tiling|lib|adv_api)/(?!platform/)|graph/(operator|tensor|graph)|register/op_def"
)

_DEFINES = re.compile(r"\b(OP_ADD|REGISTER_OP_AICORE_CONFIG)\s*\(")
_INFERS = re.compile(r"\bIMPL_OP_INFERSHAPE\b|\.\s*Infer(Shape|DataType)\s*\(")
_TILES = re.compile(r"\b(IMPL_OP_OPTILING|\w*REGIST\w+)\s*\(|\.\s*Tiling\s*\(")
_NAMES_CLASS = re.compile(r"\bREGISTER_TILING_DATA_CLASS\s*\(")


def _stand_in(name: str) -> str | None:
    if name.startswith("kernel_tiling/"):
        return '#include "lab/kernel_tiling.h"\n'
    if name == "graph/operator_reg.h":
        return '#include "lab/library_tiling.h"\n#include "lab/prototypes.h"\n'
    if _WITH_LIBRARY.match(name):
        return '#include "lab/library_tiling.h"\n'
    if _TOOLKIT.match(name) or name.startswith("tiling/"):
        return '#include "lab_host.h"\n'
    fallback = INCLUDE / "host_fallback" / name.removeprefix("op_common/")
    return f'#include "{fallback}"\n' if fallback.is_file() else None


class HostBuild:
    """The programs are apart, so that a user who overrides one part does not need it to compile."""

    def __init__(self, layout: Layout, search: HeaderSearch, defines: dict[str, str]) -> None:
        self._layout, self._search, self._defines = layout, search, defines
        self._headers: dict[Path, Headers] = {}
        self._programs: dict[tuple[Path, ...], Path] = {}
        self._linked_from: dict[Path, list[Path]] = {}
        self._code = functools.cache(lambda path: code_only(read_source(path), literals=True))

    @property
    def files(self) -> list[Path]:
        """Those that the programs so far were built from."""
        return [file for source, headers in self._headers.items() for file in (source, *headers.files)]

    def definition(self) -> Path | None:
        sources = self._matching(_DEFINES, self._layout.host_sources)
        return self._program(sources) if sources else None

    def inference(self, platform: Platform, operator: str) -> Path:
        return self._program(self._sources(_INFERS, platform, operator))

    def tiling(self, platform: Platform, operator: str) -> Path:
        sources = self._sources(_TILES, platform, operator)
        return self._program(self._with_registering_headers(sources, platform))

    def ask(self, program: Path, step: str, call: host.Call) -> dict[str, Any]:
        """After a crash, the program is built again with line numbers, so that the message can name one."""
        try:
            return host.ask(program, step, call)
        except host.Crashed as crash:
            if not crash.addresses:
                raise
        sources = self._linked_from[program]
        units = [replace(self._unit(source), flags=(*FLAGS, "-g1")) for source in sources]
        program = link(compile_units([runner_unit(), *units]), _LINK_FLAGS, name="the host code")
        try:
            return host.ask(program, step, call)
        except host.Crashed as crash:
            table = line_table(program, tuple(source.name for source in sources))
            rows = (row_at(table, address) for address in crash.addresses)
            root = self._layout.root.resolve()
            for row in rows:
                if row.line and Path(row.file).is_relative_to(root):
                    raise LabError(self._layout.shown(f"{row.file}:{row.line}: {crash}")) from None
            raise

    def _matching(self, pattern: re.Pattern[str], sources: Iterable[Path]) -> list[Path]:
        return [path for path in sources if pattern.search(self._code(path))]

    def _sources(self, registers: re.Pattern[str], platform: Platform, operator: str) -> list[Path]:
        """Those that register something, which no link would ask for. A chip's own come last, and so win."""
        own = self._layout.host_sources
        names_operator = re.compile(rf'\b(IMPL_OP\w*|\w*REGIST\w+)\s*\(\s*"?{operator}\b')
        others = self._matching(names_operator, self._related_sources(self._matching(registers, own)))
        registering = self._matching(registers, [*others, *own])
        for_chip = [path for path in registering if is_for(platform, path.relative_to(self._layout.root))]
        return list(dict.fromkeys([*self._matching(_DEFINES, own), *for_chip]))

    def _with_registering_headers(self, sources: list[Path], platform: Platform) -> list[Path]:
        """A header may register a tiling class, and be included only by a source that does nothing else."""
        layout = self._layout
        seen = {header for source in sources for header in self.headers_of(source).files}
        unseen = (path for path in files_under(layout.folder / HOST) if path not in seen)
        wanted = set(self._matching(_NAMES_CLASS, (path for path in unseen if path.suffix == ".h")))
        for source in layout.host_sources if wanted else ():
            is_used = is_for(platform, source.relative_to(layout.root))
            if is_used and (found := wanted.intersection(self.headers_of(source).files)):
                sources, wanted = [source, *sources], wanted - found
        return sources

    def _related_sources(self, sources: Iterable[Path]) -> list[Path]:
        """The host sources of the operators that it depends on, or whose headers these sources include."""
        owners = [operator_of(header) for source in sources for header in self.headers_of(source).files]
        folders = dict.fromkeys([*self._layout.dependencies, *filter(None, owners)])
        inside = [folder for folder in folders if folder.is_relative_to(self._layout.root)]
        return [
            path for folder in inside if folder != self._layout.folder for path in host_sources_of(folder)
        ]

    def headers_of(self, source: Path) -> Headers:
        if source not in self._headers:
            own = self._layout.folder / HOST
            self._headers[source] = self._search.resolve(source, (_HEADERS, own), _stand_in)
        return self._headers[source]

    def _unit(self, source: Path) -> Unit:
        folders = self.headers_of(source).folders
        return Unit(source, FLAGS, folders, self._defines, _HEADERS / "lab_host.h")

    def _program(self, sources: Sequence[Path]) -> Path:
        named = [path for path in self._layout.libraries if path.suffix in SOURCE_SUFFIXES]
        key = tuple(dict.fromkeys([*named, *sources]))
        if key not in self._programs:
            self._programs[key] = self._linked(list(key))
        return self._programs[key]

    def _linked(self, sources: list[Path]) -> Path:
        """Link, adding the sources that define what is missing until nothing is."""
        objects = compile_units([runner_unit(), *map(self._unit, sources)])
        while missing := _missing_symbols(objects):
            shared = [path for folder in self._layout.shared_folders for path in sources_under(folder)]
            candidates = [*self._layout.host_sources, *self._related_sources(sources), *shared]
            unused = [path for path in candidates if path not in sources]
            found = (source_defining(symbol, unused, self._code) for symbol in missing)
            added = list(dict.fromkeys(filter(None, found)))
            if not added:
                raise CompileError(
                    f"the host code does not link: no source defines {'; '.join(missing[:4])}. "
                    "Name the folder or file that does in libraries="
                )
            sources += added
            objects += compile_units([self._unit(source) for source in added])
        program = link(objects, _LINK_FLAGS, name="the host code")
        self._linked_from[program] = sources
        return program


def runner_unit() -> Unit:
    text = "".join(f'#include "{path.name}"\n' for path in sorted(_RUNNER.glob("*.cpp")))
    return Unit(
        text, FLAGS, (_HEADERS, _RUNNER), prefix=_HEADERS / "lab_host.h", name="the lab's host runner"
    )


def _missing_symbols(objects: Sequence[Path]) -> list[str]:
    def try_link(listing: Path) -> None:
        missing = []
        try:
            link(objects, _LINK_FLAGS, name="the host code")
        except CompileError as error:
            if not (missing := error.undefined_symbols):
                raise
        listing.write_text("\n".join(missing), encoding="utf-8")

    key = digest(*(path.name for path in objects))
    return entry("missing-symbols", key, try_link).read_text(encoding="utf-8").splitlines()
