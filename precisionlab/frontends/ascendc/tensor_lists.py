"""Inputs and outputs that are lists of tensors. To the rest of the lab, each member is a plain tensor."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError, OperandError, unknown
from precisionlab.frontends.ascendc.datatypes import SIGNED_TWINS, type_named
from precisionlab.frontends.ascendc.definition import Config, Parameter

MOST_MEMBERS = 1024


def flattened(parameters: Sequence[Parameter], inputs: Sequence[Any]) -> tuple[list[Any], dict[str, int]]:
    """Python lists give way to their members. The second result has the length of each."""
    inputs = [*map(_carried, parameters, inputs), *inputs[len(parameters) :]]
    nested = {
        place: parameter.name
        for place, (parameter, given) in enumerate(zip(parameters, inputs, strict=False))
        if parameter.is_list and isinstance(given, list | tuple)
    }
    for place, name in nested.items():
        _require_members(name, len(inputs[place]))
    flat = [x for place, given in enumerate(inputs) for x in (given if place in nested else [given])]
    return flat, {name: len(inputs[place]) for place, name in nested.items()}


def with_members(
    config: Config, count: int, attributes: Mapping[str, Any], given: Mapping[str, int]
) -> Config:
    """The list `x` becomes `x_0`, `x_1` and so on. `count` is the number of input tensors."""
    lists = [parameter.name for parameter in (*config.inputs, *config.outputs) if parameter.is_list]
    for name in given.keys() - set(lists):
        raise unknown("tensor list", name, lists)
    lengths = input_lengths(config.inputs, count, given)
    for parameter in config.outputs:
        if parameter.is_list and parameter.name not in lengths:
            lengths[parameter.name] = given.get(parameter.name) or _usual_length(
                parameter, lengths, attributes
            )
    for name, length in lengths.items():
        _require_members(name, length)

    def members(parameters: Sequence[Parameter]) -> list[Parameter]:
        return [
            _member(parameter, number, lengths)
            for parameter in parameters
            for number in range(lengths[parameter.name] if parameter.is_list else 1)
        ]

    return Config(inputs=members(config.inputs), outputs=members(config.outputs), settings=config.settings)


def _carried(parameter: Parameter, given: Any) -> Any:
    """An array of a wide unsigned type, as the signed one that stands for it."""
    signed = SIGNED_TWINS.get(given.dtype.name) if isinstance(given, np.ndarray) else None
    if signed and parameter.type_for(type_named(signed)).format == given.dtype.name:
        return given.astype(signed)
    return given


def _require_members(name: str, length: int) -> None:
    if not 0 < length <= MOST_MEMBERS:
        raise OperandError(f"the tensor list {name} has {length} tensors; it takes 1 to {MOST_MEMBERS}")


def input_lengths(inputs: Sequence[Parameter], count: int, given: Mapping[str, int]) -> dict[str, int]:
    """The lists whose length is not given share the remaining tensors equally."""
    names = [parameter.name for parameter in inputs if parameter.is_list]
    last_list = max((place for place, parameter in enumerate(inputs) if parameter.is_list), default=0)
    plain = sum(
        not parameter.is_list and (place < last_list or not parameter.optional)
        for place, parameter in enumerate(inputs)
    )
    remaining = count - plain - sum(given.get(name, 0) for name in names)
    each = max(remaining // max(len(set(names) - set(given)), 1), 1)
    return {name: given.get(name, each) for name in names}


def _usual_length(output: Parameter, lengths: Mapping[str, int], attributes: Mapping[str, Any]) -> int:
    """That of the first list, or else what an attribute such as num_split says."""
    counts = (value for name, value in attributes.items() if name.partition("_")[0] == "num")
    for length in itertools.chain(lengths.values(), counts):
        if isinstance(length, int):
            return length
    raise LabError(f'{output.name} is a tensor list; give its length as list_lengths={{"{output.name}": 2}}')


def _member(parameter: Parameter, number: int, lengths: Mapping[str, int]) -> Parameter:
    def followed(name: str) -> str:
        return f"{name}_{min(number, lengths[name] - 1)}" if name in lengths else name

    changes = {"type_of": followed(parameter.type_of), "shape_of": followed(parameter.shape_of)}
    if parameter.is_list:
        changes |= {"name": f"{parameter.name}_{number}", "member_of": parameter.name}
    return parameter.model_copy(update=changes)


def runs(parameters: Sequence[Parameter]) -> list[range]:
    """For each parameter of the definition, the places of its tensors."""
    names = [parameter.declared_name for parameter in parameters]
    starts = [place for place, name in enumerate(names) if not place or name != names[place - 1]]
    return list(itertools.starmap(range, itertools.pairwise([*starts, len(names)])))
