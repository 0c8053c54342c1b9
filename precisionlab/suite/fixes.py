"""Fix files: cases with a `before`, an `after` and the verdicts that are expected of them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from precisionlab.chip.models import PRIMITIVE_MODELS
from precisionlab.core.documents import Document
from precisionlab.core.errors import LabError, choose, unknown
from precisionlab.core.validation import TomlFile, TomlTable, Whole, as_list
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.suite.failures import describe_failure
from precisionlab.suite.input_tables import Inputs, make_inputs
from precisionlab.suite.settings import ChipSettings, FormatName, Reading, ReferenceName, SubjectName
from precisionlab.suite.sources import Sources
from precisionlab.tools.verify.result import Verifications
from precisionlab.tools.verify.tool import verify
from precisionlab.tools.verify.verdict import VERDICTS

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
    reference: ReferenceName | None = None
    reference_as: Reading | None = None
    dtype: FormatName | None = None
    inputs: Inputs
    tolerance: Annotated[Whole, Field(ge=0)] = 0
    expect: Annotated[list[Expected], BeforeValidator(lambda given: _expectations(given))] = Field(
        default_factory=list
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.subject is None and None in (self.before.subject, self.after.subject):
            raise LabError("give a subject, in the case or in both before and after")
        return self

    def verify(self, sources: Sources, **running: Any) -> Verifications:
        before, after = (
            sources.subject(
                side.subject or str(self.subject),
                self.options | side.options,
                side.subject_as or self.subject_as,
            )
            for side in (self.before, self.after)
        )
        inputs, dtype = make_inputs(self.inputs, self.dtype, sources, before)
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
    """Why the case could not run. It then has no outputs."""

    @property
    def failures(self) -> list[str]:
        return [failure for output in self.outputs for failure in self._failures(output)]

    def _failures(self, output: str) -> Iterator[str]:
        found, prefix = self.outputs[output], "" if output == SOLE_OUTPUT else f"{output}: "
        expected = {model: verdict for (name, model), verdict in self.expected.items() if name == output}
        for model, verdict in expected.items():
            got = found.verdict if model is None else found.by_model[model]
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
        data = {"name": self.name, "status": self.status, "failures": self.failures, "error": self.error}
        expected = [{"output": o, "model": m, "verdict": v} for (o, m), v in self.expected.items()]
        return data | {"expected": expected, "outputs": {o: v.to_data() for o, v in self.outputs.items()}}


class VerdictsFile(Document):
    """What `precisionlab verify` prints with --json, and writes as verify.json."""

    KIND = "verdicts"
    OPEN_LEVELS = 6
    title: str
    passed: bool
    cases: list[dict[str, Any]]


class FixOutcome(NamedTuple):
    title: str
    description: str
    cases: list[CaseOutcome]

    @property
    def exit_status(self) -> int:
        return max({"error": 2, "failed": 1}.get(case.status, 0) for case in self.cases)

    def document(self) -> VerdictsFile:
        cases = [case.to_data() for case in self.cases]
        return VerdictsFile(title=self.title, passed=not self.exit_status, cases=cases)


def run_fix(fix: FixFile, folder: Path, *, only: Sequence[str] = (), **running: Any) -> FixOutcome:
    """Verify each case; one that cannot run does not stop the rest. `running` is `threads` and `client`."""
    sources, outcomes = Sources(folder), []
    for name, case in fix.cases(only).items():
        try:
            outputs = case.verify(sources, **running)
            intrinsic = case.make_chip(sources).intrinsic
            model = intrinsic if isinstance(intrinsic, str) else None
            outcomes.append(CaseOutcome(name, case.note, outputs, case.expected(list(outputs)), model))
        except (Exception, SystemExit) as error:
            outcomes.append(CaseOutcome(name, case.note, Verifications(), {}, error=describe_failure(error)))
    return FixOutcome(fix.title, fix.description, outcomes)
