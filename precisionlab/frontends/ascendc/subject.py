"""`pl.ascendc`: an operator's source as a Kernel."""

import copy
import inspect
import os
import tempfile
from collections import namedtuple
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError, OperandError, ShapeError, unknown
from precisionlab.frontends.ascendc.arguments import Prepared
from precisionlab.frontends.ascendc.attributes import Attribute
from precisionlab.frontends.ascendc.bare_call import (
    bare_entry,
    number_attributes,
    prepare_bare,
    split_tensors,
    tensor_names,
)
from precisionlab.frontends.ascendc.coverage import listings
from precisionlab.frontends.ascendc.datatypes import type_named
from precisionlab.frontends.ascendc.elementwise import without_tiling
from precisionlab.frontends.ascendc.host import Operand
from precisionlab.frontends.ascendc.kernel_build import build
from precisionlab.frontends.ascendc.launch import ASCEND_950, Platform, platform_of
from precisionlab.frontends.ascendc.operator_call import Given, OperatorCall
from precisionlab.frontends.ascendc.overrides import SETTINGS, Overrides, read_overrides
from precisionlab.frontends.ascendc.record import record
from precisionlab.frontends.ascendc.revisions import Revision, resolve_revision
from precisionlab.frontends.ascendc.source import Source
from precisionlab.frontends.ascendc.tensor_lists import flattened, input_lengths
from precisionlab.program.kernel import Kernel, Traced

NOT_CHECKED = (
    "Not checked in Ascend C source: pipeline synchronisation (instructions run in program order, so a "
    "missing SetFlag, WaitFlag or PipeBarrier is invisible), and scalar C++, which runs in the host's "
    "IEEE arithmetic."
)
_RECORDED_BLOCK = 1 << 14
_CORES_OF_THE_910B = 48


@dataclass(frozen=True)
class _Body:
    """The kernel's function. It reads the source afresh for each run."""

    path: Path
    revision: Revision | None
    overrides: Overrides
    attributes: Sequence[Attribute] | None = None
    """Of the definition, when the kernel was made. Its options hold their defaults."""

    def source(self, platform: Platform = ASCEND_950) -> Source:
        return Source(self.path, self.revision, self.overrides, platform)

    def __call__(self, m: Any, /, *inputs: Any, **attributes: Any) -> Any:
        m.most_refusals = 0  # the replay names the line of what a chip lacks, with no second recording
        platform = platform_of(getattr(m, "name", ""))
        source = self.source(platform)
        operands = [None if x is None else Operand(type_named(x.format), tuple(x.shape)) for x in inputs]

        def values_of(place: int) -> bytes:
            return np.ascontiguousarray(m.concrete(inputs[place])).tobytes()

        cores = m.cores if platform is ASCEND_950 else min(m.cores, _CORES_OF_THE_910B)
        given = Given(platform, cores, operands, attributes, values_of)
        with source.explaining():
            if source.definition and self.attributes not in (None, tuple(source.definition.attributes)):
                raise LabError(
                    f"the attributes of {source.definition.type}, or their defaults, were edited after this "
                    "kernel was made; call pl.ascendc again"
                )
            prepared = prepare(source, given)
            m.note(self._describe(prepared), *prepared.notes, *source.layout.notes, NOT_CHECKED)
            named = {name: x for name, x in zip(prepared.input_names, inputs, strict=False) if x is not None}
            outputs = self._record(source, prepared, m, named)
        return namedtuple("Outputs", outputs, rename=True)(*outputs.values())

    def _describe(self, prepared: Prepared) -> str:
        when = f" at {self.revision.commit[:10]}" if self.revision else ""
        blocks = prepared.launch.blocks
        return f"{prepared.kernel.file.name}{when} ran with tiling key {prepared.key} on {blocks} core(s)."

    @staticmethod
    def _record(source: Source, prepared: Prepared, m: Any, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if prepared.launch.blocks == 0:
            raise LabError("tiling set no block count: it must call SetBlockDim")
        with tempfile.NamedTemporaryFile(prefix="precisionlab-") as calls:
            outputs = record(replace(prepared.launch, calls_file=Path(calls.name)), m, inputs)
            m.listings |= listings(build(prepared.launch), Path(calls.name), prepared.kernel, source)
        return outputs


def _body(path: Path, base: Path, settings: Mapping[str, Any]) -> _Body:
    if isinstance(settings.get("rev"), float | bool):
        raise LabError(f"rev must be text, such as 'HEAD~1', not {settings['rev']!r}")
    revision = resolve_revision(path, str(settings["rev"])) if "rev" in settings else None
    return _Body(path, revision, read_overrides(settings, base))


def source_at(path: Path, base: Path, options: Mapping[str, Any], platform: Platform) -> Source:
    """Its files alone: nothing is compiled yet."""
    settings = {name: value for name, value in options.items() if name in SETTINGS and value is not None}
    return _body((base / path.expanduser()).resolve(), base.resolve(), settings).source(platform)


def prepare(source: Source, given: Given) -> Prepared:
    if source.definition is None:
        return prepare_bare(source, given)
    return OperatorCall(source, source.definition, given).prepare()


class SourceKernel(Kernel):
    """Its options are the operator's attributes, with their defaults, so that a reference gets the same."""

    def __init__(self, path: Path, base: Path, settings: Mapping[str, Any], reference: Any = None) -> None:
        body = _body(path, base, settings)
        source = body.source()
        name, required, optional, attributes = _interface(source)
        body = replace(body, attributes=tuple(attributes))
        super().__init__(body, reference=reference, name=name, evidence="source")
        self.body, self._base, self._settings = body, base, settings
        self.definition = source.definition
        self.folder = Path(source.layout.shown(source.layout.folder))
        self.operand_names = (*required, *optional)
        self.attribute_names = tuple(attribute.name for attribute in attributes)
        common = self.definition.common if self.definition else None
        self.output_names = [item.name for item in common.outputs or common.inputs] if common else []
        """A bare kernel does not say which they are. An operator with none may change any input."""
        self._given: Mapping[str, Any] = {}
        self._attributes = {attribute.name: attribute for attribute in attributes}
        self.options = {
            item.name: item.checked(item.default) for item in attributes if item.default is not None
        }
        self._parameters = self.definition.common.inputs if self.definition else []
        has_lists = any(item.is_list for item in self._parameters)
        positional = inspect.Parameter.POSITIONAL_ONLY
        self._signature = inspect.Signature(
            [
                *(inspect.Parameter(name, positional) for name in required),
                *(inspect.Parameter(name, positional, default=None) for name in optional),
                *([inspect.Parameter("_members", inspect.Parameter.VAR_POSITIONAL)] if has_lists else []),
                inspect.Parameter("_attributes", inspect.Parameter.VAR_KEYWORD),
            ]
        )

    @property
    def chosen(self) -> Mapping[str, Any]:
        return self._given

    def accepts(self, option: str) -> bool:
        return option in self._attributes

    def bind(self, **options: Any) -> "SourceKernel":
        """Settings such as `rev` can be bound too. An attribute of the same name comes first."""
        settings = {
            name: options.pop(name) for name in SETTINGS if name in options and not self.accepts(name)
        }
        if settings:
            kept = {
                name: value for name, value in {**self._settings, **settings}.items() if value is not None
            }
            return SourceKernel(self.body.path, self._base, kept, self.reference).bind(
                **{**self._given, **options}
            )
        checked = {}
        for name, value in options.items():
            if name != "fill" and not self.accepts(name):
                raise unknown(f"attribute of {self.name}", name, [*self._attributes, *SETTINGS])
            checked[name] = value if name == "fill" else self._attributes[name].checked(value)
        bound = copy.copy(self)
        bound.options, bound._given = {**self.options, **checked}, {**self._given, **options}
        return bound

    def as_written(self) -> tuple[Path, dict[str, Any]]:
        """The folder that its paths are relative to, and the options that make this kernel again."""
        return self._base, {**self._settings, **self._given}

    def __call__(self, machine: Any, /, *inputs: Any, **options: Any) -> Any:
        """A tensor list may be given as a Python list."""
        flat, lengths = flattened(self._parameters, inputs)
        if lengths:
            options["list_lengths"] = {
                **self.body.overrides.list_lengths,
                **options.get("list_lengths", {}),
                **lengths,
            }
        return super().__call__(machine, *flat, **options)

    def flat_inputs(self, inputs: Sequence[Any]) -> Sequence[Any]:
        flat, lengths = flattened(self._parameters, inputs)
        usual = input_lengths(self._parameters, len(flat), self.body.overrides.list_lengths)
        if not lengths.items() <= usual.items():
            raise OperandError(f"these tensor lists need the option list_lengths={lengths}")
        return flat

    def options_for(self, reference: Any) -> dict[str, Any]:
        """The attributes that it has a parameter for, and no value of its own."""
        return {name: value for name, value in self.options.items() if reference.lacks(name)}

    def trace(self, chip: Any, inputs: Sequence[Any], *, cores: int = 64, generated: bool = False) -> Traced:
        """Generated inputs can be any number, so one block of them is recorded, and stands for all."""
        length = len(inputs[0]) if generated and inputs else 0
        block = [x[:_RECORDED_BLOCK] for x in inputs] if generated else inputs
        traced = super().trace(chip, block, cores=cores, generated=generated)
        program = without_tiling(traced.program)
        if length > _RECORDED_BLOCK:
            if not program.is_elementwise:
                raise ShapeError("it does not compute one formula for each element")
            note = f"The tiling is that of {_RECORDED_BLOCK:,} elements."
            program = replace(program.resized(length), notes=(*program.notes, note))
        return traced._replace(program=program)

    @property
    def label(self) -> str:
        shown = {name: self._settings[name] for name in ("rev", "entry", "defines") if name in self._settings}
        options = ", ".join(f"{name}={value}" for name, value in {**shown, **self._given}.items())
        return f"{self.name}({options})" if options else self.name


def _interface(source: Source) -> tuple[str, Sequence[str], Sequence[str], Sequence[Attribute]]:
    """The name, the inputs that must be given, those that may follow, and the attributes."""
    with source.explaining():
        if definition := source.definition:
            inputs = definition.common.inputs
            count = max((place + 1 for place, item in enumerate(inputs) if not item.optional), default=0)
            names = [item.name for item in inputs]
            return definition.type, names[:count], names[count:], definition.attributes
        _, entry = bare_entry(source, ASCEND_950)
    return entry.name, split_tensors(tensor_names(entry), source)[0], (), number_attributes(entry)


def load_source(path: str | os.PathLike[str], base: Path, options: Mapping[str, Any]) -> SourceKernel:
    """`path` and the libraries are relative to `base`."""
    options = dict(options)
    early = {name: options.pop(name, None) for name in SETTINGS if name not in ("deterministic", "timeout")}
    settings = {name: value for name, value in early.items() if value is not None}
    reference = options.pop("reference", None)
    base = base.resolve()
    return SourceKernel((base / Path(path).expanduser()).resolve(), base, settings, reference).bind(**options)


def ascendc(
    path: str | os.PathLike[str],
    /,
    *,
    rev: str | None = None,
    libraries: Sequence[str | os.PathLike[str]] = (),
    reference: Any = None,
    **attributes: Any,
) -> SourceKernel:
    """A Kernel that runs an operator's Ascend C source. Compiling the source runs its code.

    path: the operator's folder, or one kernel file.
    rev: a git revision. By default the files are read as they are now.
    libraries: folders of shared code, in which headers and sources are looked for.
    reference: what the operator should compute, as for `pl.kernel`.
    attributes: the operator's own, and any of `entry`, `outputs`, `tiling`, `defines`, `layouts`,
        `list_lengths`, `deterministic` and `timeout`, which docs/ascendc.md describes.
    """
    return load_source(
        path, Path(), {"rev": rev, "libraries": libraries, "reference": reference, **attributes}
    )
