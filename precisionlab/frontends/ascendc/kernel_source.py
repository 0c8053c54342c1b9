"""A kernel's file, and the translation unit that is generated around it."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from precisionlab.frontends.ascendc import template_key, tiling_structs
from precisionlab.frontends.ascendc.cpp_text import calls, code_only, read_source, split_list
from precisionlab.frontends.ascendc.datatypes import DataType
from precisionlab.frontends.ascendc.entries import MARK, Entry, choose_entry, find_entries
from precisionlab.frontends.ascendc.headers import INCLUDE, HeaderSearch
from precisionlab.frontends.ascendc.inner_constants import inner_constants
from precisionlab.frontends.ascendc.kernel_build import kernel_unit, toolkit_header
from precisionlab.frontends.ascendc.launch import Launch, Platform
from precisionlab.frontends.ascendc.launches import launched_template, without_host_code
from precisionlab.frontends.ascendc.layout import KERNEL, Layout
from precisionlab.frontends.ascendc.matrix_names import matrix_names
from precisionlab.frontends.ascendc.overrides import Overrides
from precisionlab.frontends.ascendc.store import stored_texts
from precisionlab.frontends.ascendc.toolchain import preprocess

_START = "pl_source_starts_here"
_FOR_THE_HOST = ("acl/", "tiling/", "aclrtlaunch_", "register/", "exe_graph/", "graph/", "securec.h")
"""A header that both sides share may include these."""


@dataclass(frozen=True)
class Variant:
    """What a kernel is compiled for."""

    operator: str
    key: int = 0
    operands: Mapping[str, tuple[DataType, int]] = field(default_factory=dict)
    """The type and layout of each input and output."""
    classes: Mapping[str, Any] = field(default_factory=dict)
    """The host's tiling classes, by the name that each is registered under."""


class KernelSource:
    def __init__(
        self, layout: Layout, search: HeaderSearch, file: Path, platform: Platform, given: Overrides
    ) -> None:
        self._layout, self._platform, self._given = layout, platform, given
        self.file, self.text = file, read_source(file)
        self.last_expanded = ""
        self._launches = "<<<" in code_only(self.text)
        folders = (INCLUDE / "kernel", INCLUDE / "glue", file.parent, layout.folder / KERNEL)
        self.headers = search.resolve(file, folders, self._stand_in)

    def _stand_in(self, name: str) -> str | None:
        if name.endswith("template_argument.h"):
            return template_key.types_by_code()
        if name == "register/tilingdata_base.h":
            return '#include "lab_tiling_classes.h"\n'
        unneeded = name.endswith("c_types.h") or name.startswith(_FOR_THE_HOST)
        return "" if unneeded else toolkit_header(name)

    def reads_tiling(self, variant: Variant) -> bool:
        return "LoadWithFields" in self._survey(variant)

    def entry(self, variant: Variant, wanted: str, guesses: Sequence[str]) -> Entry:
        entries = find_entries(code_only(self._survey(variant)))
        return choose_entry(entries, wanted, guesses, self._layout.shown(self.file))

    def launch(self, variant: Variant, entry: Entry, arguments: Sequence[str]) -> Launch:
        """Without its arguments and block count. `arguments` are C++ expressions."""
        survey = self._survey(variant)
        values = template_key.unpack_key(variant.key, survey, variant.operator)
        _, bracket, explicit = (self._given.entry or "").partition("<")
        launched = None if values else launched_template(self.text, entry.name)
        template = bracket + explicit or launched or template_key.template_arguments(entry, values)
        structs, struct = self._tiling_struct(variant, survey, values)
        scope = f"    using namespace {entry.namespace.removesuffix('::')};\n" if entry.namespace else ""
        call = f"{scope}    ::{entry.namespace}{entry.name}{template}({', '.join(arguments)});"
        own_files = (file for file in (self.file, *self.headers.files) if not file.is_relative_to(INCLUDE))
        names = inner_constants(survey) + matrix_names(survey, own_files)
        unit = self._unit(variant, f"#define PL_TILING_STRUCT {struct}\n{structs}{names}")
        return self._launch(f'{unit}extern "C" void pl_entry(unsigned char** pl_arguments) {{\n{call}\n}}\n')

    def _launch(self, unit: str) -> Launch:
        layout = self._layout
        folders = self.headers.folders[1:]
        settings = dict[str, str](), layout.paths, self._given.timeout
        return Launch(unit, (), 1, self._platform, layout.folder, folders, *settings)

    def _unit(self, variant: Variant, declarations: str) -> str:
        macros = {"TILING_KEY_VAR": f"{variant.key}ULL"}
        macros["PL_TILING_FIELDS"] = " ".join(tiling_structs.assignments("data", self._given.fields))
        for name, (kind, layout) in variant.operands.items():
            settings = {"DTYPE": kind.cpp, "ORIG_DTYPE": str(kind.code), "FORMAT": str(layout)}
            macros |= {f"{prefix}_{name.upper()}": value for prefix, value in settings.items()}
        # The user's macros come after the lab's headers, which may use the same short names.
        lines = [f"#define {name} {value}" for name, value in macros.items()]
        own = [
            f"#undef {name.partition('(')[0]}\n#define {name} {value}"
            for name, value in self._given.defines.items()
        ]
        lines = ['#include "kernel_operator.h"', *lines, '#include "lab_tiling.h"', declarations, *own]
        return "\n".join([*lines, f'#include "{self._compiled_file}"\n'])

    @functools.cached_property
    def _compiled_file(self) -> Path:
        if not self._launches:
            return self.file
        return (
            stored_texts({"device.h": f'#line 1 "{self.file}"\n{without_host_code(self.text)}'}) / "device.h"
        )

    def expanded(self, variant: Variant) -> str:
        """The preprocessed text, with marks for what the lab must know."""
        unit = kernel_unit(
            self._launch(self._unit(variant, f"#undef __global__\n#define __global__ {MARK}\n{_START}"))
        )
        survey = replace(unit, defines={**unit.defines, "PL_SURVEY": "1"}, name=self.file.name)
        self.last_expanded = preprocess(survey)
        return self.last_expanded

    def _survey(self, variant: Variant) -> str:
        """The user's part of it."""
        return re.sub(r"(?m)^#.*", "", self.expanded(variant).partition(_START)[2])

    def _tiling_struct(self, variant: Variant, survey: str, values: Mapping[str, int]) -> tuple[str, str]:
        """What must be declared, and the type that GET_TILING_DATA gives."""
        generated = tiling_structs.declarations(variant.classes, survey)
        registered = template_key.selected_struct(survey, values) or next(
            calls("pl_default_struct", survey), None
        )
        if registered:
            for rule in calls("pl_struct_if", survey):
                condition = " ".join(re.findall(r'"([^"]*)"', rule))
                struct = ", ".join(split_list(rule.rpartition('"')[2]))
                registered = (
                    f"typename precisionlab_tiling::Choose<bool({condition}), {struct}, {registered}>::Type"
                )
            return generated, registered
        for name in (f"{variant.operator}_{variant.key}", variant.operator):
            if name in variant.classes:
                return generated, variant.classes[name]["name"]
        return generated + tiling_structs.given_struct(self._given.fields), tiling_structs.GIVEN_STRUCT
