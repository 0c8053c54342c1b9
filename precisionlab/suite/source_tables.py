"""A vendor's case file, run against an operator's Ascend C source."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, InstanceOf

from precisionlab.core.errors import LabError, Unsupported, located
from precisionlab.core.validation import validated
from precisionlab.frontends.ascendc import host
from precisionlab.frontends.ascendc.doctor import lacks_to_build
from precisionlab.frontends.ascendc.launch import ASCEND_910B, ASCEND_950
from precisionlab.frontends.ascendc.layout import is_for
from precisionlab.frontends.ascendc.subject import SourceKernel
from precisionlab.io.vendor_calls import Call, Keys, operator_key
from precisionlab.io.vendor_operators import is_built_in
from precisionlab.run.job import Job
from precisionlab.suite.cases import Case
from precisionlab.suite.input_tables import InputTable, make_inputs
from precisionlab.suite.operator_assets import Assets
from precisionlab.suite.settings import LimitsTable
from precisionlab.suite.source_definitions import known_definition
from precisionlab.suite.source_rows import row_for
from precisionlab.suite.sources import Sources
from precisionlab.suite.table_settings import TableSettings
from precisionlab.suite.vendor_cases import named_cases


class Origin(NamedTuple):
    """What a case keeps of the row that it came from."""

    call: Call
    choice: str | None
    """`golden` or `source`, where the user asks for that reference."""
    options: Keys
    """Those that the row gives."""


class RowCase(Case):
    origin: InstanceOf[Origin] = Field(exclude=True)

    def job(self, sources: Sources, inputs: Any = None, *, any_inputs: bool = False) -> Job:
        kernel = sources.subject(str(self.subject), self.options)
        operands = self.operands(kernel, sources) if inputs is None else inputs
        reference, chip = self.judge(kernel, operands, sources), self.make_chip(sources)
        try:
            return Job(kernel, inputs=operands, chip=chip, reference=reference, any_inputs=any_inputs)
        except host.Refused as refusal:
            raise self.refused(refusal) from None

    def refused(self, refusal: LabError) -> LabError:
        """The library may reshape or cast before it calls the operator, so its calls need not fit."""
        return Unsupported(str(refusal)) if self.origin.call.is_library else refusal

    def operands(self, kernel: SourceKernel, sources: Sources) -> tuple[Any, ...]:
        drawn = make_inputs(self.inputs, None, sources)[0]
        assert isinstance(drawn, tuple)
        return self._assets(kernel, sources).made_inputs(drawn)

    def judge(self, kernel: SourceKernel, operands: tuple[Any, ...], sources: Sources) -> Any:
        """The reference: the user's, the lab's definition, the operator's golden, or else None."""
        call, choice, _ = self.origin
        if self.reference is not None or choice == "source":
            return sources.reference(self.reference, self.reference_as)
        definition = None if choice == "golden" else known_definition(kernel, call, operands)
        found = definition or self._assets(kernel, sources).golden(operands)
        if found is None and choice == "golden":
            raise LabError(f"{kernel.folder / 'tests' / 'assets'} has no golden for {kernel.name} that runs")
        return found

    def _assets(self, kernel: SourceKernel, sources: Sources) -> Assets:
        return Assets(kernel, self.origin.call, sources, self.make_chip(sources).name)


class Refusal(NamedTuple):
    name: str
    reason: str
    is_error: bool = False
    """The source is at fault, and not the row."""


class SourceTable:
    """`source` is relative to `folder`, like the paths in `settings`."""

    def __init__(self, path: Path, source: str, settings: TableSettings, folder: Path, options: Keys) -> None:
        self._path, self._settings, self._sources = path, settings, Sources(folder)
        self._subject, self.options = f"ascendc:{source}", options | settings.options
        self.source = self._sources.path(source).resolve()
        self._kernels: dict[str, tuple[SourceKernel, Keys] | LabError] = {}

    def cases(self, with_defaults: Callable[[Keys], Iterable[Keys]]) -> Iterator[RowCase | Refusal]:
        if not self.source.exists() and "rev" not in self.options:
            raise LabError(f"there is no Ascend C source at {self.source}")
        ignored: dict[str, None] = {}
        for name, case in named_cases(self._path).items():
            try:
                call = case.call()
                found = self._kernel(call.operator)
                if isinstance(found, LabError):
                    yield Refusal(name, str(found), is_error=not isinstance(found, Unsupported))
                    continue
                table, unknown = self._table(call, *found)
            except (LabError, OverflowError) as error:
                yield Refusal(name, str(error))
            else:
                ignored |= dict.fromkeys(unknown)
                with located(f"{self._path}: case {name!r}"):
                    cases = [validated(RowCase, one) for one in with_defaults({"name": name, **table})]
                yield from cases
        if ignored:
            warnings.warn(
                f"{self._path.name}: the source has no attribute {', '.join(ignored)}, so it runs without",
                stacklevel=1,
            )

    def _kernel(self, operator: str) -> tuple[SourceKernel, Keys] | LabError:
        """With the options that choose it. A project may hold several operators."""
        if operator not in self._kernels:
            errors, given = [], self.options
            for options in (given, {"entry": operator.removeprefix("aclnn"), **given}):
                try:
                    self._kernels[operator] = self._sources.subject(self._subject, options), options
                    break
                except LabError as error:
                    errors.append(error)
            else:
                self._kernels[operator] = errors[0]
        return self._kernels[operator]

    def _table(self, call: Call, kernel: SourceKernel, options: Keys) -> tuple[Keys, list[str]]:
        own_names = map(operator_key, (kernel.name, kernel.folder.name))
        if not (self._settings.source or call.is_library or operator_key(call.operator) in own_names):
            raise LabError(f"the row is for {call.operator!r}, and the source beside it is {kernel.name}")
        row = row_for(kernel, call, self._settings.most_elements)
        for table in row.inputs:
            validated(InputTable, table)
        validated(LimitsTable, call.limits or {})
        table = {
            "subject": self._subject,
            "options": options | row.options,
            "inputs": row.inputs,
            "skip_unsupported": True,
            "origin": Origin(row.call, self._settings.choice, row.options),
            **({} if call.limits is None else {"limits": call.limits}),
            **self._settings.named_reference,
        }
        return table, row.ignored

    def chip(self) -> Mapping[str, str]:
        """The 910B, for a table in that chip's folder or an operator that has no other."""
        kernels = (found[0] for found in self._kernels.values() if not isinstance(found, LabError))
        only_910b = any(own.definition and own.definition.home is ASCEND_910B for own in kernels)
        folder = Path(self._path.resolve().parent.name)
        in_its_folder = is_for(ASCEND_910B, folder) and not is_for(ASCEND_950, folder)
        return {"chip": ASCEND_910B.name} if only_910b or in_its_folder else {}

    def gives_way(self) -> bool:
        """To the built-in operator, which needs no compiler and no library: if the source lacks those."""
        operators = set()
        for case in named_cases(self._path).values():
            try:
                operators.add(case.call().operator)
            except (LabError, OverflowError):
                continue
        known = next(filter(is_built_in, sorted(operators)), None)
        lack = known and lacks_to_build(self.source)
        if lack:
            warnings.warn(
                f"{self._path.name} runs on the built-in operator, and NOT on the source beside it. {lack}",
                stacklevel=1,
            )
        return bool(lack)
