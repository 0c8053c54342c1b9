"""An operator's definition, as its own code describes it, and the types that it allows together."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import BaseModel, model_validator

from precisionlab.core.errors import Unsupported
from precisionlab.frontends.ascendc.attributes import Attribute
from precisionlab.frontends.ascendc.datatypes import ND, SIGNED_TWINS, DataType, type_named, type_with_code
from precisionlab.frontends.ascendc.launch import ASCEND_910B, ASCEND_950, CHIP_NAMES, Platform


class Parameter(BaseModel):
    """An input or an output."""

    name: str
    optional: bool = False
    is_list: bool = False
    member_of: str = ""
    """The list, if this stands for one of its tensors."""
    types: list[int] = []
    layouts: list[int] = []
    """Entry k of every parameter's types and layouts makes one combination."""
    any_type: bool = False
    any_layout: bool = False
    """Whether each entry goes with every combination."""
    type_of: str = ""
    shape_of: str = ""
    """The input that it follows."""
    initial: list[float] = []
    shape_is_computed: bool = False

    @property
    def declared_name(self) -> str:
        return self.member_of or self.name

    def type_for(self, given: DataType) -> DataType:
        """A signed type stands for its unsigned twin, where only that is taken."""
        twins = (type_named(name) for name, signed in SIGNED_TWINS.items() if signed == given.format)
        taken = (twin for twin in twins if twin.code in self.types and given.code not in self.types)
        return next(taken, given)


class Combination(NamedTuple):
    """What each parameter may be, inputs first. No types means any."""

    number: int
    types: list[list[int]]
    layouts: list[list[int]]


class Config(BaseModel):
    """The definition as it is on one chip."""

    inputs: list[Parameter] = []
    outputs: list[Parameter] = []
    settings: dict[str, str] = {}

    def combinations(self, input_types: Mapping[str, int]) -> list[Combination]:
        """Those that take the given inputs."""
        return [
            combination
            for combination in self._all_combinations()
            if all(
                parameter.name not in input_types or not allowed or input_types[parameter.name] in allowed
                for parameter, allowed in zip(self.inputs, combination.types, strict=False)
            )
        ]

    def describe_types(self) -> str:
        def text(codes: Sequence[int]) -> str:
            return " or ".join(type_with_code(code).format for code in codes) or "any"

        rows = (combination.types[: len(self.inputs)] for combination in self._all_combinations())
        return "; ".join(dict.fromkeys(f"({', '.join(map(text, row))})" for row in rows))

    def _all_combinations(self) -> Iterator[Combination]:
        parameters = [*self.inputs, *self.outputs]
        count = max((len(parameter.types) for parameter in parameters if not parameter.any_type), default=1)
        for number in range(max(count, 1)):
            types = [_entry(parameter.types, parameter.any_type, number) for parameter in parameters]
            layouts = [_entry(parameter.layouts, parameter.any_layout, number) for parameter in parameters]
            yield Combination(number, types, [allowed or [ND] for allowed in layouts])


def _entry(values: list[int], every: bool, number: int) -> list[int]:
    return values if every else values[number : number + 1] or values[-1:]


class Definition(BaseModel):
    type: str
    common: Config
    chips: dict[str, Config] = {}
    attributes: list[Attribute] = []

    @model_validator(mode="after")
    def _with_operands(self) -> "Definition":
        """Some declare them only for each chip."""
        own = self.chips.get(self.listed_as(self.home) or "", Config())
        self.common.inputs = self.common.inputs or own.inputs
        self.common.outputs = self.common.outputs or own.outputs
        return self

    def listed_as(self, platform: Platform) -> str | None:
        return next((name for name in self.chips if name.lower().startswith(CHIP_NAMES[platform.name])), None)

    @property
    def home(self) -> Platform:
        """The 950, unless it lists the 910B and not that."""
        return ASCEND_910B if self.listed_as(ASCEND_910B) and not self.listed_as(ASCEND_950) else ASCEND_950

    def config(self, platform: Platform) -> Config:
        """Source for the 910B also compiles for the 950, but not the other way round."""
        name = self.listed_as(platform) or self.listed_as(ASCEND_910B)
        if name is None and self.chips:
            raise Unsupported(
                f"{self.type} is defined for {', '.join(self.chips)}, and not for {platform.name}"
            )
        own = self.chips[name] if name else Config()
        return Config(
            inputs=_overridden(self.common.inputs, own.inputs),
            outputs=_overridden(self.common.outputs, own.outputs),
            settings=own.settings,
        )

    def attribute_values(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Those that have a value: the given one, or else the default."""
        values = {item.name: given.get(item.name, item.default) for item in self.attributes}
        return {
            item.name: item.checked(value)
            for item in self.attributes
            if (value := values[item.name]) is not None
        }


def _overridden(common: Sequence[Parameter], own: Sequence[Parameter]) -> list[Parameter]:
    return list({parameter.name: parameter for parameter in (*common, *own)}.values())
