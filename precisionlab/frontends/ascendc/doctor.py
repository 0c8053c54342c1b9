"""Checking the compiler, and how far an operator builds before any input is given."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.api_names import Lacks, Use, lacking_names
from precisionlab.frontends.ascendc.compilers import find_compiler
from precisionlab.frontends.ascendc.datatypes import ND, type_with_code
from precisionlab.frontends.ascendc.definition import Definition
from precisionlab.frontends.ascendc.inventory import Unfound, own_files, unfound_headers
from precisionlab.frontends.ascendc.kernel_source import Variant
from precisionlab.frontends.ascendc.launch import ASCEND_950, Platform
from precisionlab.frontends.ascendc.source import Source
from precisionlab.frontends.ascendc.store import build_folder
from precisionlab.frontends.ascendc.subject import SourceKernel, load_source, source_at

_MOST_LISTED = 40


class Check(NamedTuple):
    name: str
    passed: bool
    detail: str
    done: bool = True
    """A check that could not be done does not fail."""


class Diagnosis(NamedTuple):
    checks: list[Check]
    kernel: SourceKernel | None = None
    """Where all that can be built without inputs was built."""
    lacks: Lacks | None = None


def diagnose(path: Path | None, platform: Platform, options: Mapping[str, Any]) -> Diagnosis:
    compiler = _check("compiler", _compiler)
    checks = [compiler, Check("build cache", True, str(build_folder()))]
    if path is None or not compiler.passed:
        return Diagnosis(checks)
    if not path.exists() and "rev" not in options:
        raise LabError(f"there is no Ascend C source at {path}")
    try:
        source = source_at(path, Path(), options, platform)
    except LabError as error:
        return Diagnosis([*checks, Check("definition", False, str(error))])
    checks += _builds(source, platform)
    if not all(check.passed for check in checks):
        checks += _unfound(source, platform)
    lacks = None
    with contextlib.suppress(LabError):
        lacks = _lacks(source, platform)
    if not all(check.passed for check in checks):
        return Diagnosis(checks, None, lacks)
    return Diagnosis(checks, load_source(path, Path(), options), lacks)


def lacks_to_build(path: Path, platform: Platform = ASCEND_950) -> str:
    """Why the host code or the kernel's headers cannot be built with no libraries named, if that is so."""
    try:
        find_compiler()
        source = source_at(path, Path(), {}, platform)
        if all(check.passed for check in _builds(source, platform)):
            return ""
        unfound = unfound_headers(source, platform)
    except LabError as error:
        return str(error)
    return f"It includes {unfound[0].name}: give -o libraries=FOLDER." if unfound else ""


def _builds(source: Source, platform: Platform) -> list[Check]:
    def explained(name: str, look: Callable[[], str]) -> Check:
        return _check(name, source.explaining()(look))

    checks = [explained("definition", lambda: _signature(source.definition, platform))]
    try:
        definition = source.definition
    except LabError:
        return checks
    if definition is not None:
        checks += [
            explained("inference", lambda: _built(source.host.inference(platform, definition.type))),
            explained("tiling", lambda: _built(source.host.tiling(platform, definition.type))),
        ]
    return [*checks, explained("kernel", lambda: _kernel(source, platform))]


def _unfound(source: Source, platform: Platform) -> list[Check]:
    """A compiler stops at the first."""
    try:
        unfound = unfound_headers(source, platform)
    except LabError:
        return []
    advice = 'These are not found. Name the folders that hold them: -o libraries=\'["A", "B"]\''
    return [Check("headers", False, "\n".join([advice, *listed(unfound)]))] if unfound else []


def listed(places: Sequence[Use | Unfound]) -> list[str]:
    lines = [f"{name}  {file}:{line}" for name, file, line in places[:_MOST_LISTED]]
    return lines + [f"and {len(places) - _MOST_LISTED} more"] * (len(places) > _MOST_LISTED)


def _lacks(source: Source, platform: Platform) -> Lacks:
    variant = _first_variant(source, platform)
    kernel, _ = source.kernel(platform, variant)
    files = {file.resolve() for file in own_files(source, platform)}
    found = lacking_names(kernel.expanded(variant), files)
    return Lacks(*([use._replace(file=source.layout.shown(use.file)) for use in uses] for uses in found))


def _check(name: str, look: Callable[[], str]) -> Check:
    try:
        return Check(name, True, look())
    except LabError as error:
        return Check(name, False, str(error))


def _compiler() -> str:
    compiler = find_compiler()
    return f"{compiler.version} ({compiler.command[0]})"


def _built(_program: Path) -> str:
    return "compiles and links"


def _signature(definition: Definition | None, platform: Platform) -> str:
    if definition is None:
        return "none: the entry's parameters stand in for one"
    config = definition.config(platform)
    inputs = [f"{item.name}=None" if item.optional else item.name for item in config.inputs]
    attributes = [
        f"{item.name}={'?' if item.default is None else item.shown(item.default)}"
        for item in definition.attributes
    ]
    outputs = ", ".join(item.name for item in config.outputs)
    call = f"{definition.type}({', '.join([*inputs, *attributes])})"
    return f"{call} -> {outputs}; it takes {config.describe_types()}"


def _first_variant(source: Source, platform: Platform) -> Variant:
    if source.definition is None:
        return Variant("")
    config = source.definition.config(platform)
    parameters = (*config.inputs, *config.outputs)
    types = {item.name: (type_with_code(next(iter(item.types), 0)), ND) for item in parameters}
    return Variant(source.definition.type, operands=types)


def _kernel(source: Source, platform: Platform) -> str:
    """Only tiling can choose a variant to compile, so this stops at the headers and the entry."""
    kernel, entry = source.kernel(platform, _first_variant(source, platform))
    parameters_text = ", ".join(parameter.name for parameter in entry.parameters)
    return f"{entry.name}({parameters_text}) in {source.layout.shown(kernel.file)}; every header is found"
