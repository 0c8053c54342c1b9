"""Fix files: cases with a `before`, an `after` and the verdicts that are expected of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from precisionlab.chip.models import PRIMITIVE_MODELS
from precisionlab.core.documents import Document
from precisionlab.core.errors import LabError, choose, unknown
from precisionlab.core.validation import TomlFile, TomlTable, Whole, as_list
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.suite.failures import describe_failure
from precisionlab.suite.input_tables import Inputs, make_inputs
from precisionlab.suite.settings import ChipSettings, FormatName, Reading, SubjectName, checked_reference
from precisionlab.suite.sources import Sources, is_ascendc
from precisionlab.suite.table_settings import CHOICES
from precisionlab.tools.verify.result import Verifications
from precisionlab.tools.verify.tool import verify
from precisionlab.tools.verify.verdict import VERDICTS

if TYPE_CHECKING:
    from precisionlab.suite.row_verdicts import TableVerdicts

EVERY_MODEL = "every_model"
_MODEL_KEYS = (*PRIMITIVE_MODELS, EVERY_MODEL)


class Expected(NamedTuple):
    output: str | None
    """None for every output."""
    model: str | None
    """None for the case's own chip."""
    verdict: str


def _expectations(given: Any, output: str | None = None, model: str | None = None) -> list[Expected]:
    """A verdict, or tables of them by output and by model, nested either way."""
    if not isinstance(given, Mapping):
        return [Expected(output, model, choose("verdict", str(given).replace("_", "-"), VERDICTS))]
    found = []
    for key, inner in given.items():
        spelled = key.lower().replace("-", "_")
        if spelled in _MODEL_KEYS and model is None:
            found += _expectations(inner, output, spelled)
        elif spelled not in _MODEL_KEYS and output is None:
            found += _expectations(inner, key, model)
        else:
            raise unknown("model", key, _MODEL_KEYS) if model is None else LabError(f"{key} is not a verdict")
    return found


def _checked_reference(name: str) -> str:
    return name.strip().lower() if name.strip().lower() in CHOICES else checked_reference(name)


class Side(TomlTable):
    """What one side has of its own. The case gives the rest."""

    subject: SubjectName | None = None
    subject_as: Reading | None = None
    options: dict[str, Any] = Field(default_factory=dict)


class FixCase(ChipSettings):
    name: str | None = None
    note: str = ""
    subject: SubjectName | None = None
    subject_as: Reading | None = None
    options: dict[str, Any] = Field(default_factory=dict)
    before: Side
    after: Side
    reference: Annotated[str, AfterValidator(_checked_reference)] | None = None
    reference_as: Reading | None = None
    dtype: FormatName | None = None
    inputs: Inputs | None = None
    table: str | None = None
    """In place of `inputs`: a vendor's case file, or a folder of them."""
    rows: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    most_elements: Whole | None = None
    tolerance: Annotated[Whole, Field(ge=0)] = 0
    expect: Annotated[list[Expected], BeforeValidator(lambda given: _expectations(given))] = Field(
        default_factory=list
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.subject is None and None in (self.before.subject, self.after.subject):
            raise LabError("give a subject, in the case or in both before and after")
        if (self.inputs is None) == (self.table is None):
            raise LabError("give inputs, or else a table")
        if self.table is None and (self.rows or self.most_elements or self.reference in CHOICES):
            raise LabError("rows, most_elements and the references golden and source are for a table")
        if self.table is not None and self.dtype is not None:
            raise LabError("the rows of a table give their own types, so leave dtype out")
        return self

    def verify_table(self, sources: Sources, **running: Any) -> "TableVerdicts":
        from precisionlab.suite.row_verdicts import chosen_entries, like_the_row, verify_entries

        old, new = (side.subject or str(self.subject) for side in (self.before, self.after))
        if not (is_ascendc(old) and is_ascendc(new)):
            raise LabError("a table gives inputs to Ascend C source, so both sides must be ascendc:PATH")
        before = sources.subject(old, self.options | self.before.options)
        chip = self.model_dump(include=set(ChipSettings.model_fields), exclude_defaults=True)
        include = {
            "file": self.table,
            "source": new,
            "options": self.options | self.after.options,
            "defaults": chip,
        }
        include |= self.model_dump(include={"reference", "reference_as", "most_elements"}, exclude_none=True)
        entries = chosen_entries(include, sources.folder, self.rows)
        return verify_entries(
            entries, lambda case, _: like_the_row(before, case), tolerance=self.tolerance, **running
        )

    def verify(self, sources: Sources, **running: Any) -> Verifications:
        before, after = (
            sources.subject(
                side.subject or str(self.subject),
                self.options | side.options,
                side.subject_as or self.subject_as,
            )
            for side in (self.before, self.after)
        )
        inputs, dtype = make_inputs(self.inputs or [], self.dtype, sources, before)
        reference = sources.reference(self.reference, self.reference_as)
        settings = {"chip": self.make_chip(sources), "reference": reference}
        found = verify(
            before, after, inputs=inputs, dtype=dtype, tolerance=self.tolerance, **settings, **running
        )
        return found if isinstance(found, Verifications) else Verifications({SOLE_OUTPUT: found})

    def expected(self, outputs: Sequence[str]) -> dict[tuple[str, str | None], str]:
        """By output and model. What names either overrides what does not."""
        verdicts = {}
        for rule in sorted(
            self.expect, key=lambda rule: (rule.output is not None, rule.model != EVERY_MODEL)
        ):
            if rule.output is not None and rule.output.lower() not in map(str.lower, outputs):
                raise unknown("output or model in expect", rule.output, [*outputs, *_MODEL_KEYS])
            for output in outputs if rule.output is None else [choose("output", rule.output, outputs)]:
                for model in PRIMITIVE_MODELS if rule.model == EVERY_MODEL else [rule.model]:
                    verdicts[output, model] = rule.verdict
        return verdicts


class FixFile(TomlFile):
    title: str = ""
    description: str = ""
    case: Annotated[list[FixCase], BeforeValidator(as_list), Field(min_length=1)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        name, count = Counter(self._names()).most_common(1)[0]
        if count > 1:
            raise LabError(f"{count} cases are named {name!r}")
        return self

    def _names(self) -> list[str]:
        return [case.name or f"case {number}" for number, case in enumerate(self.case, 1)]

    def cases(self, only: Sequence[str] = ()) -> dict[str, FixCase]:
        named = dict(zip(self._names(), self.case, strict=True))
        chosen = [name if name in named else choose("case", name, named) for name in only]
        return {name: named[name] for name in chosen} or named


class CaseOutcome(NamedTuple):
    name: str
    note: str
    outputs: Verifications
    expected: Mapping[tuple[str, str | None], str]
    model: str | None = None
    """The primitive model of the case's chip, if it has one for all primitives."""
    error: str | None = None
    """Why the case could not run. It then has no outputs, unless some rows of its table ran."""
    table: "TableVerdicts | None" = None
    """Where the inputs are a table's. `outputs` are then those of the row that decides."""

    @classmethod
    def of_table(cls, name: str, note: str, table: "TableVerdicts") -> Self:
        return cls(name, note, table.deciding_outputs(), {}, error=table.error, table=table)

    def verdict(self, output: str, model: str | None = None) -> str:
        if self.table is not None:
            return self.table.verdict_of(output, model)
        found = self.outputs[output]
        return found.verdict if model is None else found.by_model.get(model, "-")

    @property
    def failures(self) -> list[str]:
        return [failure for output in self.outputs for failure in self._failures(output)]

    def _failures(self, output: str) -> Iterator[str]:
        found, prefix = self.outputs[output], "" if output == SOLE_OUTPUT else f"{output}: "
        expected = {model: verdict for (name, model), verdict in self.expected.items() if name == output}
        for model, verdict in expected.items():
            got = self.verdict(output, model)
            if got != verdict:
                unseen = got == "bit-identical" and verdict in ("fixed", "improved")
                where = "" if model is None else f" under {model}"
                yield f"{prefix}expected {verdict}{where}, got {got}" + ": fault not reproduced" * unseen
        if found.verdict == "regressed" and not expected.keys() & {None, self.model}:
            yield f"{prefix}regressed: {found.reason}"
        if found.undecided:
            yield f"{prefix}the reference could not decide {found.undecided:,} changed output(s)"

    @property
    def status(self) -> str:
        if self.error is not None:
            return "error"
        return "failed" if self.failures else "as expected" if self.expected else "no expectation"

    def to_data(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "name": self.name,
            "status": self.status,
            "failures": self.failures,
            "error": self.error,
        }
        expected = [{"output": o, "model": m, "verdict": v} for (o, m), v in self.expected.items()]
        data |= {"table": self.table.to_data()} if self.table else {}
        return data | {"expected": expected, "outputs": {o: v.to_data() for o, v in self.outputs.items()}}


class VerdictsFile(Document):
    """What `precisionlab verify` prints with --json, and writes as verify.json."""

    KIND = "verdicts"
    OPEN_LEVELS = 6
    title: str
    passed: bool
    cases: list[dict[str, Any]]
    not_verified: list[str] | None = None


class FixOutcome(NamedTuple):
    title: str
    description: str
    cases: list[CaseOutcome]
    not_verified: Sequence[str] = ()
    """A sentence for each changed operator that has no verdict."""

    @property
    def exit_status(self) -> int:
        return max(({"error": 2, "failed": 1}.get(case.status, 0) for case in self.cases), default=0)

    def document(self) -> VerdictsFile:
        cases = [case.to_data() for case in self.cases]
        return VerdictsFile(
            title=self.title,
            passed=not self.exit_status,
            cases=cases,
            not_verified=list(self.not_verified) or None,
        )


def run_fix(fix: FixFile, folder: Path, *, only: Sequence[str] = (), **running: Any) -> FixOutcome:
    """Verify each case; one that cannot run does not stop the rest. `running` is `threads` and `client`."""
    sources, outcomes = Sources(folder), []
    for name, case in fix.cases(only).items():
        try:
            if case.table is None:
                outcome = CaseOutcome(name, case.note, case.verify(sources, **running), {})
            else:
                outcome = CaseOutcome.of_table(name, case.note, case.verify_table(sources, **running))
            intrinsic = case.make_chip(sources).intrinsic
            model = intrinsic if isinstance(intrinsic, str) else None
            expected = case.expected(list(outcome.outputs)) if outcome.outputs else {}
            outcomes.append(outcome._replace(expected=expected, model=model))
        except (Exception, SystemExit) as error:
            outcomes.append(CaseOutcome(name, case.note, Verifications(), {}, error=describe_failure(error)))
    return FixOutcome(fix.title, fix.description, outcomes)
