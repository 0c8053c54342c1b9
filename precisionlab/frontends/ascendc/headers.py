"""Finding the headers that a source includes, with no build file to say where they are."""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from precisionlab.frontends.ascendc.includes import Include, reached
from precisionlab.frontends.ascendc.launch import Platform
from precisionlab.frontends.ascendc.layout import KERNEL, Layout, files_under, is_for, operator_of
from precisionlab.frontends.ascendc.store import stored_texts

INCLUDE = Path(__file__).with_name("include")

_C_HEADERS = {"assert", "complex", "ctype", "errno", "error", "float", "inttypes", "limits", "math", "memory"}
_C_HEADERS |= {
    "signal",
    "stdarg",
    "stdbool",
    "stddef",
    "stdint",
    "stdio",
    "stdlib",
    "string",
    "time",
    "unistd",
}
_ELSEWHERE_IN_A_LIBRARY = 3
_DEEP = PurePosixPath(*"_" * 8)
"""Forwarders lie around this folder, so that a name such as ../inc/platform.h can reach one."""


def is_standard(name: str) -> bool:
    path = PurePosixPath(name)
    return not path.suffix or str(path.with_suffix("")) in _C_HEADERS


class Headers(NamedTuple):
    folders: tuple[Path, ...]
    """To put on the compiler's search path."""
    files: tuple[Path, ...]


class HeaderSearch:
    def __init__(self, layout: Layout, platform: Platform) -> None:
        self._layout, self._platform = layout, platform

    def resolve(
        self, source: Path, folders: Sequence[Path], stand_in: Callable[[str], str | None]
    ) -> Headers:
        """`stand_in` gives the text of a toolkit header. The compiler reports what nobody has."""
        search = list(folders)
        forwarders = {str(_DEEP / ".keep"): ""}

        def find(include: Include, _includer: Path | None) -> Path | None:
            name = PurePosixPath(include.name)
            if is_standard(include.name) or name.is_absolute():
                return None
            folder = None if ".." in name.parts else self._folder_with(name)
            # Deep in a library there may be another header with the bare name of one of the toolkit's.
            is_namesake = (
                folder and len(name.parts) == 1 and self._precedence(folder / name) == _ELSEWHERE_IN_A_LIBRARY
            )
            is_toolkits = is_namesake and stand_in(str(name))
            if folder and not is_toolkits:
                search.append(folder)
                return folder / name
            installed = None if is_toolkits else self._as_installed(name)
            text = f'#include "{installed}"\n' if installed else stand_in(str(name))
            place = os.path.normpath(_DEEP / name)
            if text is not None and not place.startswith(".."):
                forwarders[place] = text
            return installed

        files = tuple(file.path for file in reached(source.read_bytes(), source, search, find))
        return Headers((*search, stored_texts(forwarders) / _DEEP), files)

    def _folder_with(self, name: PurePosixPath) -> Path | None:
        for folder in self._layout.ancestors:
            # A bare name further up is more likely another operator's file than the one that is meant.
            if len(name.parts) > 1 and (folder / name).is_file():
                return folder
        paths = [path for path in self._by_name[name.name] if path.parts[-len(name.parts) :] == name.parts]
        # A name that does not say which chip's folder it means can mean only this chip's.
        paths = [
            path
            for path in paths
            if is_for(self._platform, Path(*path.parts[-len(name.parts) - 2 : -len(name.parts)]))
        ]
        if not paths:
            return None
        paths.sort(key=self._precedence)
        if other := next((path for path in paths[1:] if path.read_bytes() != paths[0].read_bytes()), None):
            self._layout.notes.append(
                self._layout.shown(f"For {name} the lab took {paths[0]}, and not {other}.")
            )
        return paths[0].parents[len(name.parts) - 1]

    def _precedence(self, path: Path) -> int:
        """The operator's own, then a library's code for operators, the repository's, and the rest."""
        if path.is_relative_to(self._layout.folder):
            return 0
        if not any(map(path.is_relative_to, self._layout.libraries)):
            return 2
        return 1 if operator_of(path) else _ELSEWHERE_IN_A_LIBRARY

    def _as_installed(self, name: PurePosixPath) -> Path | None:
        """Once installed, each op_kernel folder is named after its owner, and they all lie side by side."""
        parts = tuple(part for part in name.parts if part != "..")
        if len(parts) > 1 and (owner := self._layout.sibling(parts[0])):
            for path in (owner.joinpath(KERNEL, *parts[1:]), owner.joinpath(*parts[1:])):
                if path.is_file():
                    return path
        for path in self._by_name[name.name]:
            installed = tuple(part for part in path.parts if part != KERNEL)
            if parts in (installed[-len(parts) :], path.parts[-len(parts) :]):
                return path
        return None

    @functools.cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        layout = self._layout
        own = [] if layout.is_bare else [layout.folder]
        index = defaultdict(list)
        for folder in (*own, *layout.shared_folders, *layout.dependencies):
            for path in files_under(folder):
                index[path.name].append(path)
        return index
