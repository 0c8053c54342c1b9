"""Finding an operator's files: in a repository of operators, in a generated project, or one kernel file."""

import functools
import glob
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from precisionlab.core.errors import LabError, Unsupported
from precisionlab.frontends.ascendc.cpp_text import code_only, identifier_key, read_source
from precisionlab.frontends.ascendc.launch import ASCEND_950, CHIP_NAMES, Platform
from precisionlab.frontends.ascendc.revisions import NOT_SOURCE, Revision, copy_of, repository_of

HOST, KERNEL = "op_host", "op_kernel"
SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")
MOST_FILES = 200_000

_SHARED_FOLDERS = ("common", "inc", "include")
_SKIPPED_FOLDERS = {*NOT_SOURCE, "stub", "build", "build_out", "CMakeFiles"}
_ARCHITECTURE = re.compile(r"arch\d+|ascend\d\w*")
_DEPENDENCIES = re.compile(r"\bDEPENDENCIES((?:\s+[a-z]\w*)+)")


def files_under(folder: Path) -> Iterator[Path]:
    """In a fixed order, shallow files first, without tests and build products."""
    count = 0
    for place, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _SKIPPED_FOLDERS and name[0] != ".")
        count += len(names)
        if count > MOST_FILES:
            raise LabError(f"{folder} holds over {MOST_FILES:,} files; name a smaller folder")
        yield from (Path(place, name) for name in sorted(names) if name[0] != ".")


def sources_under(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.suffix in SOURCE_SUFFIXES]


def is_for(platform: Platform, path: Path) -> bool:
    """Code in a folder such as arch35 or ascend950 is for one family of chips."""
    own = ("arch35",) if platform is ASCEND_950 else ("arch22", "arch32")
    inside = max((place for place, part in enumerate(path.parts) if part in (HOST, KERNEL)), default=0)
    chips = filter(_ARCHITECTURE.fullmatch, path.parts[inside:])
    return all(part in own or part.startswith(CHIP_NAMES[platform.name]) for part in chips)


def operator_of(path: Path) -> Path | None:
    """The operator's folder that a file or folder lies in."""
    return next((folder.parent for folder in (path, *path.parents) if folder.name in (HOST, KERNEL)), None)


class Layout:
    """The files of one operator at one revision. Make a new one to see files that have changed."""

    def __init__(self, path: Path, revision: Revision | None = None, libraries: Sequence[Path] = ()) -> None:
        self.revision = revision
        self.notes: list[str] = []
        """What a reader should know of the files that were chosen."""
        self.paths: dict[Path, Path] = {}
        """For the copy of a revision, the user's own folder."""
        if revision is not None:
            self.paths = {copy_of(revision, path): revision.repository}
        target = self._in_revision(path)
        if not target.exists():
            when = f" at revision {revision.commit[:10]}" if revision else ""
            raise LabError(f"there is no Ascend C source at {path}{when}")
        self.kernel_file = target if target.is_file() else None
        self.folder = operator_of(target) or (target if target.is_dir() else target.parent)
        if self.kernel_file and not (target.is_relative_to(self.folder / KERNEL) or self._is_kernel(target)):
            self.kernel_file = None
        self.is_bare = target.is_file() and operator_of(target) is None
        self.root = next(iter(self.paths), None) or repository_of(self.folder) or self._top_folder()
        self.libraries = [found for library in libraries for found in self._library(library)]

    def _in_revision(self, path: Path) -> Path:
        for copy, repository in self.paths.items():
            if path.is_relative_to(repository):
                return copy / path.relative_to(repository)
        return path

    def _top_folder(self) -> Path:
        """Outside git: as far up as the build files go."""
        built = [folder for folder in self.folder.parents[:4] if (folder / "CMakeLists.txt").is_file()]
        return built[-1] if built else self.folder.parent

    def _library(self, pattern: Path) -> list[Path]:
        """A library that the revision does not hold is taken as it is now."""
        for place in (self._in_revision(pattern), pattern):
            matches = [place] if place.exists() else glob.glob(str(place), recursive=True)
            found = sorted(map(Path, matches))
            if any(path.is_file() or any(path.iterdir()) for path in found):
                if self.revision and place.is_relative_to(self.revision.repository) and place == pattern:
                    self.notes.append(f"The revision does not hold {pattern}, so it is taken as it is now.")
                return found
        raise LabError(f"libraries names {pattern}, but there is nothing there")

    def shown(self, text: object) -> str:
        """Text or a path, with the user's own folder in place of a revision's copy."""
        result = str(text)
        for copy, repository in self.paths.items():
            result = result.replace(str(copy), str(repository))
        return result

    @staticmethod
    def _is_kernel(path: Path) -> bool:
        return "__global__" in code_only(read_source(path))

    @functools.cached_property
    def ancestors(self) -> list[Path]:
        """From the operator's folder up to the root."""
        return [folder for folder in (self.folder, *self.folder.parents) if folder.is_relative_to(self.root)]

    @functools.cached_property
    def shared_folders(self) -> list[Path]:
        """Where code that several operators use may lie."""
        own = [folder / name for folder in self.ancestors for name in _SHARED_FOLDERS]
        return [folder for folder in (*own, *self.libraries) if folder.is_dir()]

    def sibling(self, name: str) -> Path | None:
        """Another operator of the same repository, the nearest first."""
        for pattern in (name, f"*/{name}"):
            for folder in self.ancestors[1:]:
                for found in sorted(folder.glob(pattern)):
                    if (found / HOST).is_dir() or (found / KERNEL).is_dir():
                        return found
        return None

    @functools.cached_property
    def dependencies(self) -> list[Path]:
        """The operators that its CMakeLists.txt lists after DEPENDENCIES, and theirs."""
        folders = [self.folder]
        for folder in folders:
            lists = [
                path
                for path in (folder / "CMakeLists.txt", folder / HOST / "CMakeLists.txt")
                if path.is_file()
            ]
            for name in " ".join(_DEPENDENCIES.findall("\n".join(map(read_source, lists)))).split():
                if (found := self.sibling(name)) and found not in folders:
                    folders.append(found)
        return folders[1:]

    @functools.cached_property
    def host_sources(self) -> list[Path]:
        if self.is_bare:
            return []
        if (self.folder / HOST).is_dir():
            return host_sources_of(self.folder)
        return [path for path in self._loose_sources() if not self._is_kernel(path)]

    def _loose_sources(self) -> list[Path]:
        return sorted(path for path in self.folder.iterdir() if path.suffix in SOURCE_SUFFIXES)

    def find_kernel(self, platform: Platform, names: Iterable[str]) -> Path:
        """The file that holds the entry. `names` are what either may be called, the surest first."""
        if self.kernel_file:
            return self.kernel_file
        has_folder = (self.folder / KERNEL).is_dir()
        sources = sources_under(self.folder / KERNEL) if has_folder else self._loose_sources()
        sources = [path for path in sources if is_for(platform, path.relative_to(self.folder))]
        # A chip's own folder comes before the general one.
        sources.sort(key=lambda path: not _ARCHITECTURE.fullmatch(path.parent.name))
        entries = [path for path in sources if self._is_kernel(path)]
        for name in names:
            named = [
                path
                for path in (sources if has_folder else entries)
                if identifier_key(path.stem) == identifier_key(name)
            ]
            holders = [path for path in entries if identifier_key(name) in _entry_keys(path)]
            if named or holders:
                return (named or holders)[0]
        if len(entries) == 1:
            return entries[0]
        if entries:
            listed = ", ".join(path.name for path in entries)
            raise LabError(
                f"{self.shown(self.folder)} has several kernels ({listed}); name the file, or give entry="
            )
        if has_folder:
            raise Unsupported(
                f"{self.shown(self.folder / KERNEL)} has no __global__ function for {platform.name}"
            )
        raise LabError(
            f"{self.shown(self.folder)} is not an Ascend C operator: it has no folder {KERNEL}, and no "
            "source file with a __global__ function"
        )


def host_sources_of(folder: Path) -> list[Path]:
    """Without the code that calls an operator, which may lie beside its tiling."""
    sources = sources_under(folder / HOST) + sorted((folder / "op_graph").glob("*infer*.cpp"))
    return [path for path in sources if "op_api" not in path.relative_to(folder).parts]


def _entry_keys(path: Path) -> list[str]:
    names = re.findall(r"__global__[^;{]*?\bvoid\s+(\w+)\s*\(", code_only(read_source(path)))
    return list(map(identifier_key, names))
