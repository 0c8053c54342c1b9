"""One case of a suite: what its table may say, and the job that it stands for."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from precisionlab.catalog.registry import op
from precisionlab.core.errors import LabError, choose
from precisionlab.core.validation import as_list
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.program.options import ALGOS
from precisionlab.run.job import Job
from precisionlab.run.subjects import Recorded, record
from precisionlab.scoring.figures import FIGURES
from precisionlab.suite.input_tables import FileTable, Inputs, make_inputs
from precisionlab.suite.settings import (
    ChipSettings,
    FormatName,
    LimitsTable,
    Reading,
    ReferenceName,
    SubjectName,
)
from precisionlab.suite.sources import Sources, is_ascendc, names_code, names_values

MOST_CASES = 20_000

_EXPANDING = ("subject", "chip", "dtype", "intrinsic")
_LISTS_OF_SOURCE = ("libraries", "defines", "outputs")
"""Options of Ascend C source whose lists are one value."""


def _files(value: Any) -> Any:
    return [{"file": item} if isinstance(item, str) else item for item in as_list(value)]


class Case(ChipSettings):
    name: Annotated[str, Field(min_length=1)]
    subject: SubjectName | None = None
    subject_as: Reading | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    dump: Annotated[list[FileTable], BeforeValidator(_files)] | None = None
    """A device's outputs, scored in place of running the subject."""
    reference: ReferenceName | None = None
    reference_as: Reading | None = None
    dtype: FormatName | None = None
    operand_dtypes: list[FormatName] | None = None
    inputs: Inputs
    limits: LimitsTable | None = None
    skip_unsupported: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.subject is None and (self.dump is None or self.reference is None):
            raise LabError("give a subject, or else a dump and its reference")
        if self.subject is None and self.options:
            raise LabError("options belong to a subject; name the op that the dump came from as subject")
        if self.subject is not None and not names_code(self.subject):
            op(self.subject, **self.options)
            if "algo" in self.options:
                self.options["algo"] = choose("mode (algo)", self.options["algo"], ALGOS)
        shaped = any(table.is_operand for table in self.inputs)
        if not (shaped or self.dtype or self.operand_dtypes):
            raise LabError('generated inputs need a dtype, such as "fp32"')
        if not shaped and (
            names := [
                f.name for f in FIGURES if f.of_tensor and getattr(self.limits, f.name, None) is not None
            ]
        ):
            raise LabError(
                f'only arrays have {names[0]}: give the inputs a shape, or set that limit to "none"'
            )
        if self.operand_dtypes and (shaped or self.dtype):
            raise LabError("operand_dtypes stands in place of dtype, and only for inputs without shapes")
        return self

    @property
    def runs_code(self) -> bool:
        return names_code(self.subject) or names_code(self.reference)

    @property
    def reads_files(self) -> bool:
        stored = self.dump or self.calibration or names_values(self.reference)
        return bool(stored or any(table.file for table in self.inputs))

    def job(self, sources: Sources, inputs: Any = None, *, any_inputs: bool = False) -> Job:
        """`inputs` are arrays to use in place of the case's own."""
        subject = (
            None if self.subject is None else sources.subject(self.subject, self.options, self.subject_as)
        )
        reference, dtype = sources.reference(self.reference, self.reference_as), None
        if inputs is None:
            formats = self.operand_dtypes or self.dtype
            inputs, dtype = make_inputs(self.inputs, formats, sources, subject or reference)
        if self.dump is not None:
            subject, reference = self._recorded(self.dump, sources), reference or subject
        return Job(
            subject,
            inputs=inputs,
            dtype=dtype,
            chip=self.make_chip(sources),
            reference=reference,
            any_inputs=any_inputs,
        )

    def _recorded(self, files: list[FileTable], sources: Sources) -> Recorded:
        arrays = tuple(file.array(sources, self.dtype) for file in files)
        return record({SOLE_OUTPUT: arrays[0]} if len(arrays) == 1 else arrays, "a device dump")


def expanded(table: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """A table for each combination of the listed subjects, chips, types, models and options.

    An option expands when it lists text or booleans. A list of numbers, such as a stride, is one value.
    """
    given = table.get("options")
    options = dict(given) if isinstance(given, Mapping) else {}
    axes = {key: table[key] for key in _EXPANDING if isinstance(table.get(key), list)}
    whole = _LISTS_OF_SOURCE if any(map(is_ascendc, as_list(table.get("subject")))) else ()
    listed = {key: value for key, value in options.items() if _lists_choices(value) and key not in whole}
    choices = [*axes.values(), *listed.values()]
    if not 0 < math.prod(map(len, choices)) <= MOST_CASES:
        raise LabError(
            f"its lists must give from 1 to {MOST_CASES:,} cases, not {math.prod(map(len, choices)):,}"
        )
    for values in itertools.product(*choices):
        case = {**table, **dict(zip(axes, values, strict=False))}
        if listed:
            case["options"] = options | dict(zip(listed, values[len(axes) :], strict=True))
        name = table.get("name", "{subject}" if "subject" in axes else table.get("subject"))
        if isinstance(name, str):
            case["name"] = _named(name, list(zip([*axes, *listed], values, strict=True)))
        yield case


def _lists_choices(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, str | bool) for item in value)


def _named(name: str, choices: list[tuple[str, Any]]) -> str:
    """Each choice goes where the name has {its key}, or else at the end."""
    for key, value in choices:
        if isinstance(value, Mapping):
            value = "-".join(f"{inner}={choice}" for inner, choice in value.items())
        word = f"{key}={value}" if isinstance(value, bool) else str(value).rpartition(":")[2]
        name = name.replace(f"{{{key}}}", word.lower()) if f"{{{key}}}" in name else f"{name}-{word.lower()}"
    return name
