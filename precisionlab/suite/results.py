"""results.json: everything that one run of a suite found."""

import math
import operator
from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import AllowInfNan, Field, PlainSerializer, create_model, model_validator

from precisionlab import __version__
from precisionlab.core.documents import ULP_DEFINITION, Document, Record
from precisionlab.core.errors import LabError
from precisionlab.scoring.figures import FIGURES, Figure, values_of
from precisionlab.suite.failures import nearest

if TYPE_CHECKING:
    from precisionlab.scoring.result import Result
    from precisionlab.scoring.statistics import Element, Statistics

RESULTS_FILE = "results.json"


# A ratio may be infinite, which JSON can only hold as text.
_Ratio = Annotated[
    float, AllowInfNan(), PlainSerializer(lambda x: x if math.isfinite(x) else str(x), when_used="json")
]


def optional_field(figure: Figure) -> tuple[Any, None]:
    return (_Ratio if figure.type is float else int) | None, None


# Files list the whole numbers first.
_STORED: dict[str, Any] = {
    figure.name: optional_field(figure) if figure.optional else (figure.type, ...)
    for figure in sorted(FIGURES, key=lambda figure: (figure.optional, figure.type is float))
}


class Figures(create_model("Stored", __base__=Record, **_STORED)):  # type: ignore[misc]
    classes: dict[str, int] = Field(default_factory=dict)
    """Those that occur, `correct` aside."""

    @classmethod
    def of(cls, statistics: "Statistics") -> Self:
        values = {k: v if isinstance(v, int) else float(f"{v:.8g}") for k, v in values_of(statistics).items()}
        classes = {name: count for name, count in statistics.classes.items() if count and name != "correct"}
        return cls(**values, classes=classes)


class OutputFigures(Record):
    dtype: str
    digest: str
    all: Figures
    normal: Figures | None = None
    """Left out where it is the same as `all`."""

    @property
    def normal_region(self) -> Figures:
        return self.normal or self.all


class Test(Record):
    """What a case asks. Results of different tests cannot be ranked."""

    inputs: str
    inputs_digest: str
    reference: str
    own_reference: bool
    """Whether the reference is just the subject, run exactly."""
    exact_digest: str
    hard_sample: bool | None = None
    """True where the digest's sample needs the later tiers. The first release decided less of it."""
    limits: dict[str, Any] | None = None


class Snapshot(Record):
    subject: str
    chip: str
    evidence: str
    instructions: str
    source_digest: str | None = None
    shaped: bool | None = None
    """True where the subject is not elementwise. The first release did not note it."""
    lab: str = __version__
    test: Test
    outputs: dict[str, OutputFigures] = Field(min_length=1)

    @property
    def overall(self) -> Figures:
        """The figures of all outputs together."""
        return _together([output.all for output in self.outputs.values()])

    @property
    def overall_normal(self) -> Figures:
        return _together([output.normal_region for output in self.outputs.values()])


def _together(parts: list[Figures]) -> Figures:
    counts, values = [part.count for part in parts], {}
    for figure in FIGURES:
        own = [getattr(part, figure.name) for part in parts]
        # Of a quantiser's outputs, only the codes have a signal-to-noise ratio.
        own = [value for value in own if value is not None] if figure.combine is min else own
        if own and None not in own:
            mean = sum(map(operator.mul, own, counts)) / max(sum(counts), 1)
            values[figure.name] = figure.combine(own) if figure.combine else mean
    return Figures(**values, classes=sum((Counter(part.classes) for part in parts), Counter()))


class CaseResult(Record):
    name: str
    status: Literal["passed", "failed", "broken", "not run"]
    """`failed` is a limit exceeded, and `broken` an error."""
    messages: list[str] = Field(default_factory=list)
    case: dict[str, Any] | None = None
    """Its table, with the lists expanded."""
    folder: str | None = None
    """What its paths are relative to, if it reads files."""
    operand_dtypes: list[str] | None = None
    """Of an elementwise case."""
    snapshot: Snapshot | None = None
    spread: dict[str, dict[str, Figures]] = Field(default_factory=dict)
    """By output and primitive model: the normal region of a sample."""
    details: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By output: histogram, exponents and worst elements."""
    seconds: float = Field(default=0.0, exclude=True)
    """Not stored, so that equal runs write equal files."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.snapshot is None) != (self.status in ("broken", "not run")):
            raise LabError(f"its figures do not fit the status {self.status!r}")
        return self

    @cached_property
    def results(self) -> dict[str, "Result"]:
        from precisionlab.scoring.result import Result

        return {name: Result.from_data(data) for name, data in self.details.items()}

    def worst(self, output: str) -> dict[str, list["Element"]]:
        """The notable elements of each region."""
        return {region: self.results[output].region(region).notable() for region in ("normal", "subnormal")}


class Results(Document):
    KIND = "results"

    title: str
    lab: str = __version__
    ulp: str = ULP_DEFINITION
    suite: str | None = None
    """The suite file's path; None for the standard suite and for a single sweep."""
    suite_flags: list[str] | None = None
    """The options with which a vendor's case file was run. They are only shown."""
    selection: list[str] = Field(default_factory=list)
    """The patterns that picked these cases, where only part of the suite ran."""
    cases: list[CaseResult]

    def find(self, name: str) -> CaseResult:
        cases = {case.name: case for case in self.cases}
        if name not in cases:
            raise nearest("case", name, cases)
        return cases[name]


def results_path(path: Path) -> Path:
    """A run's folder stands for its results file."""
    return path / RESULTS_FILE if path.is_dir() else path
