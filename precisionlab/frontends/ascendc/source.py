"""An operator's source at one revision: its files, its definition, and the errors of building it."""

import contextlib
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from precisionlab.core.errors import LabError, Unsupported
from precisionlab.frontends.ascendc import host
from precisionlab.frontends.ascendc.cpp_text import identifier_key, read_source
from precisionlab.frontends.ascendc.definition import Definition
from precisionlab.frontends.ascendc.entries import Entry
from precisionlab.frontends.ascendc.headers import HeaderSearch
from precisionlab.frontends.ascendc.host_build import HostBuild
from precisionlab.frontends.ascendc.kernel_source import KernelSource, Variant
from precisionlab.frontends.ascendc.launch import Platform
from precisionlab.frontends.ascendc.layout import Layout
from precisionlab.frontends.ascendc.matrix_names import MATRIX_NAMES
from precisionlab.frontends.ascendc.overrides import Overrides
from precisionlab.frontends.ascendc.revisions import Revision
from precisionlab.frontends.ascendc.toolchain import CompileError

_MISSING_HEADER = re.compile(r"error: '?([^:'\n]+)'?(?:: No such file or directory| file not found)")
_MATRIX_TILING = re.compile(
    rf"^(.+?:\d+):\d+: error: .*(matmul_tiling|TCubeTiling|'(matmul|{MATRIX_NAMES})'|'(AscendC::)?Te')",
    re.MULTILINE,
)
_SCOPE = r"(?:AscendC|ge|gert|fe|platform_ascendc)(?:::\w+)*"
_LACKING = re.compile(
    rf"^(.+?:\d+):\d+: error: (?:'(?P<name>\w+)' (?:is not a member of|in namespace) '(?P<scope>{_SCOPE})'"
    rf"|no \w+ named '(?P<name_first>\w+)' in namespace '(?P<scope_first>{_SCOPE})')",
    re.MULTILINE,
)
"""As g++ says it, and then as clang does."""
_UNDECLARED = re.compile(r"error: (?:'(\w+)' was not declared|use of undeclared identifier '(\w+)')")


class Source:
    """It reads each file once, so every run makes a new one."""

    def __init__(self, path: Path, revision: Revision | None, given: Overrides, platform: Platform) -> None:
        self.given = given
        self.layout = Layout(path, revision, given.libraries)
        self._entry_name = (given.entry or "").partition("<")[0].strip()
        self.search = HeaderSearch(self.layout, platform)
        self.host = HostBuild(self.layout, self.search, dict(given.defines))

    @property
    def names(self) -> list[str]:
        """What the entry and its file may be called, the surest first."""
        file = self.layout.kernel_file
        return list(filter(None, (self._entry_name, file.stem if file else None, self.layout.folder.name)))

    @functools.cached_property
    def definition(self) -> Definition | None:
        """None for a bare kernel."""
        program = self.host.definition()
        definitions = host.describe(program) if program else []
        if len(definitions) <= 1:
            return next(iter(definitions), None)
        words = (
            re.findall(r"void\s+(\w+)", read_source(self.layout.kernel_file))
            if self.layout.kernel_file
            else []
        )
        for name in (*self.names, *words):
            for definition in definitions:
                if identifier_key(name) == identifier_key(definition.type):
                    return definition
        listed = ", ".join(definition.type for definition in definitions)
        raise LabError(
            f"{self.layout.shown(self.layout.folder)} defines several operators ({listed}); choose one with "
            "entry=, or name its kernel's file"
        )

    def kernel(self, platform: Platform, variant: Variant) -> tuple[KernelSource, Entry]:
        settings = self.definition.config(platform).settings if self.definition else {}
        guesses = list(filter(None, (settings.get("opInterface.value"), variant.operator, *self.names)))
        files = list(filter(None, (settings.get("opFile.value"), self._entry_name, *guesses)))
        kernel = KernelSource(
            self.layout, self.search, self.layout.find_kernel(platform, files), platform, self.given
        )
        return kernel, kernel.entry(variant, self._entry_name, guesses)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        """Errors name the user's own files, and say what may help."""
        revision = self.layout.revision
        when = f"At revision {revision.commit[:10]}, " if revision else ""
        try:
            yield
        except host.Crashed as error:
            raise LabError(f"{when}{self.layout.shown(self.layout.folder)}: {error}") from None
        except CompileError as error:
            if matrix := _MATRIX_TILING.search(error.output):
                raise Unsupported(
                    f"{self.layout.shown(matrix[1])}: the lab does not run the matrix unit from source. "
                    "Write this operator as a Python kernel, with m.matmul"
                ) from None
            if lacking := _LACKING.search(error.output):
                name = "::".join(filter(None, lacking.group("scope", "scope_first", "name", "name_first")))
                raise Unsupported(f"{self.layout.shown(lacking[1])}: the lab does not have {name}") from None
            raise CompileError(
                self.layout.shown(f"{when}{error}{self._hint(error.output)}"), error.output
            ) from None

    def _hint(self, output: str) -> str:
        if missing := _MISSING_HEADER.search(output):
            return f"\nIf {missing[1]} is shared code, name the folder that holds it in libraries=."
        if undeclared := _UNDECLARED.search(output):
            return f"\nIf {undeclared[1] or undeclared[2]} belongs to the toolkit, the lab does not have it."
        if any(f"{library}/" in output for library in self.layout.libraries):
            return "\nA library may not fit this source: it should be of about the same date."
        return ""
