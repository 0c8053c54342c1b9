"""Tables that suite files and fix files share: the chip, the subject and the limits."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, create_model, model_validator

from precisionlab.catalog.registry import named_reference
from precisionlab.chip.chip import Chip
from precisionlab.chip.models import spell_intrinsic
from precisionlab.chip.profiles import get_profile
from precisionlab.core.errors import choose
from precisionlab.core.validation import Real, TomlTable, Whole, as_list
from precisionlab.formats.format import get_format
from precisionlab.scoring.figures import limited
from precisionlab.scoring.limits import Limits
from precisionlab.suite.sources import READINGS, Sources, built_in, names_code, names_values
from precisionlab.tools.standards.rules import standard_named


def _checked_subject(name: str) -> str:
    return name if names_code(name) else built_in(name).name


def checked_reference(name: str) -> str:
    if not (names_code(name) or names_values(name)):
        named_reference(name)
    return name


def _standards(names: list[str]) -> list[str]:
    return sorted(set(map(standard_named, names)))


FormatName = Annotated[str, BeforeValidator(lambda name: get_format(name).name)]
SubjectName = Annotated[str, AfterValidator(_checked_subject)]
"""A catalogue name, `file.py:name` or `module:name`. `Sources.subject` loads it."""
ReferenceName = Annotated[str, AfterValidator(checked_reference)]
Reading = Annotated[str, BeforeValidator(lambda name: choose("way to read a function", name, READINGS))]


class ChipSettings(TomlTable):
    """The keys that make a Chip. Tables that have them derive from this."""

    chip: Annotated[str, BeforeValidator(lambda name: get_profile(name).name)] | None = None
    intrinsic: Annotated[str | dict[str, str], BeforeValidator(spell_intrinsic)] | None = None
    saturate: bool = False
    cores: Whole = 64
    calibration: str | None = None

    def make_chip(self, sources: Sources) -> Chip:
        calibration = None if self.calibration is None else sources.path(self.calibration)
        return Chip(
            self.chip,
            intrinsic=self.intrinsic,
            saturate=self.saturate,
            cores=self.cores,
            calibration=calibration,
        )


_BOUNDS: dict[str, Any] = {f.name: ((Whole if f.type is int else Real) | None, None) for f in limited()}


class CloseTable(TomlTable):
    """The tolerances of TTK's `close`. One that is left out has TTK's default."""

    rtol: Annotated[Real, Field(ge=0)] | None = None
    atol: Annotated[Real, Field(ge=0)] | None = None
    ptol: Annotated[Real, Field(ge=0)] | None = None


class ScaledErrorTable(TomlTable):
    """The most of |y - x| / max(1, |x|), by the output's format. One that is left out has no limit."""

    fp32: Annotated[Real, Field(ge=0)] | None = None
    fp16: Annotated[Real, Field(ge=0)] | None = None
    bf16: Annotated[Real, Field(ge=0)] | None = None
    integers: Annotated[Real, Field(ge=0)] | None = None


class LimitsTable(create_model("Bounds", __base__=TomlTable, **_BOUNDS)):  # type: ignore[misc]
    close: Annotated[list[CloseTable], BeforeValidator(as_list)] = Field(default_factory=list)
    scaled_error: ScaledErrorTable | None = None
    standard: Annotated[list[str], BeforeValidator(as_list), AfterValidator(_standards)] | None = None
    region: str = "all"
    allow: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.limits()
        return self

    def limits(self) -> Limits:
        return Limits(**{key: value for key, value in self if key not in ("close", "scaled_error")})

    @property
    def tolerances(self) -> list[dict[str, float]]:
        return [table.model_dump(exclude_none=True) for table in self.close]

    @property
    def thresholds(self) -> dict[str, float]:
        return self.scaled_error.model_dump(exclude_none=True) if self.scaled_error else {}

    def spelled(self) -> dict[str, Any]:
        """The limits in one spelling, so that two tables that mean the same are equal."""
        limits = self.limits()
        lists: dict[str, Any] = {"standard": limits.standards, "allow": sorted(set(limits.allow))}
        lists |= {"close": self.tolerances, "scaled_error": self.thresholds}
        return {**limits.bounds, "region": limits.region, **{key: own for key, own in lists.items() if own}}
