"""The files that an operator is built from, found without a compiler."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from precisionlab.frontends.ascendc.headers import INCLUDE, Headers, is_standard
from precisionlab.frontends.ascendc.includes import Include, includes_of, reached
from precisionlab.frontends.ascendc.kernel_source import KernelSource
from precisionlab.frontends.ascendc.launch import Platform
from precisionlab.frontends.ascendc.layout import (
    KERNEL,
    SOURCE_SUFFIXES,
    host_sources_of,
    is_for,
    sources_under,
)
from precisionlab.frontends.ascendc.source import Source
from precisionlab.frontends.ascendc.store import build_folder

_DEEPEST = 4


class Unfound(NamedTuple):
    name: str
    file: str
    line: int


def operators_under(folder: Path) -> list[Path]:
    found = []
    for place, folders, _ in os.walk(folder):
        is_operator = KERNEL in folders and Path(place).name not in ("common", "inc", "include")
        found += [Path(place)] * is_operator
        goes_on = not is_operator and len(Path(place).relative_to(folder).parts) < _DEEPEST
        skipped = ("build", "build_out", "tests", "third_party", "site-packages")
        folders[:] = sorted(name for name in folders if goes_on and name[0] != "." and name not in skipped)
    return found


def _units(source: Source, platform: Platform) -> Iterator[tuple[Path, Headers]]:
    layout = source.layout
    if layout.kernel_file or not (layout.folder / KERNEL).is_dir():
        kernels = [layout.find_kernel(platform, source.names)]
    else:
        kernels = sources_under(layout.folder / KERNEL)
    for file in (*kernels, *layout.host_sources):
        if not is_for(platform, file.relative_to(layout.folder)):
            continue
        if file in kernels:
            yield file, KernelSource(layout, source.search, file, platform, source.given).headers
        else:
            yield file, source.host.headers_of(file)


def is_code(file: Path) -> bool:
    return file.suffix in (*SOURCE_SUFFIXES, ".h", ".hh", ".hpp", ".inc", ".inl")


def own_files(source: Source, platform: Platform) -> list[Path]:
    """Its sources, and every header that they may include."""
    files = (file for unit, headers in _units(source, platform) for file in (unit, *headers.files))
    return [file for file in dict.fromkeys(files) if not _is_the_labs(file)]


def linkable_files(source: Source, platform: Platform) -> list[Path]:
    """The shared sources that its host code may be linked with, and their headers."""
    layout = source.layout
    if not layout.host_sources:
        return []
    shared = [file for folder in layout.shared_folders for file in sources_under(folder)]
    others = [file for folder in layout.dependencies for file in host_sources_of(folder)]
    named = [file for file in layout.libraries if file.is_file()]
    inside = [
        file
        for file in (*named, *others, *shared)
        if file.is_relative_to(layout.root) and is_for(platform, file.relative_to(layout.root))
    ]
    files = (file for unit in inside for file in (unit, *source.host.headers_of(unit).files))
    return [file for file in dict.fromkeys(files) if not _is_the_labs(file)]


def with_includers(files: set[Path], among: Iterable[Path]) -> set[Path]:
    """With all that may include one of them, at any depth, going by names alone."""
    by_name = defaultdict(list)
    for file in filter(Path.is_file, among):
        names = [include.name for include in includes_of(file.read_bytes())]
        for name in names + [os.path.realpath(file)] * file.is_symlink():
            by_name[os.path.basename(name)].append(file)
    found = list(files)
    for file in found:
        found += by_name.pop(file.name, ())
    return set(found)


def _is_the_labs(file: Path) -> bool:
    return file.is_relative_to(INCLUDE.resolve()) or file.is_relative_to(
        build_folder().resolve() / "generated"
    )


def content_digest(files: list[Path]) -> str:
    """The same in any copy, whatever its line ends."""
    contents = sorted(hashlib.sha256(b"\n".join(file.read_bytes().splitlines())).digest() for file in files)
    return hashlib.sha256(b"".join(contents)).hexdigest()[:16]


def unfound_headers(source: Source, platform: Platform) -> list[Unfound]:
    """Each with the first place that includes it. Every `#if` branch counts."""
    found: dict[str, Unfound] = {}

    def note(include: Include, includer: Path | None) -> None:
        if includer and include.quoted and not is_standard(include.name) and not _is_the_labs(includer):
            lines = enumerate(includer.read_bytes().decode(errors="replace").split("\n"), 1)
            line = next((number for number, text in lines if f'"{include.name}"' in text), 0)
            found.setdefault(include.name, Unfound(include.name, source.layout.shown(includer), line))

    for file, headers in _units(source, platform):
        list(reached(file.read_bytes(), file, headers.folders, note))
    return list(found.values())
