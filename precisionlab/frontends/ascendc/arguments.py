"""Matching a call's tensors, workspace and tiling to the parameters of the kernel's entry."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.entries import Declared, Entry
from precisionlab.frontends.ascendc.kernel_source import KernelSource
from precisionlab.frontends.ascendc.launch import Argument, Launch, TensorList, Tiling, Workspace
from precisionlab.frontends.ascendc.overrides import Overrides

_SPARE_TILING_BYTES = 4096
"""A struct is copied whole, and may be larger than what was written."""


class Prepared(NamedTuple):
    launch: Launch
    input_names: Sequence[str]
    key: int
    notes: Sequence[str]
    kernel: KernelSource


def tiled(answer: Mapping[str, Any], given: Overrides) -> dict[str, Any]:
    """The host's tiling, with what the user overrides."""
    data = bytes.fromhex(answer.get("data", "")) if given.data is None else given.data
    defaults = {"key": 0, "blocks": 1, "workspace": 0, "classes": {}, "notes": []}
    return {**defaults, **answer, **given.launch, "data": data + bytes(_SPARE_TILING_BYTES)}


def is_tiling(parameter: Declared) -> bool:
    return "tiling" in parameter.name.lower() or not (parameter.is_pointer or parameter.attribute_kind)


def is_workspace(parameter: Declared) -> bool:
    return parameter.is_pointer and "workspace" in parameter.name.lower()


def passed(parameter: Declared, place: int) -> str:
    """The C++ expression for the argument at this place of the launch."""
    if parameter.is_pointer:
        return f"precisionlab_tiling::Address{{pl_arguments[{place}]}}"
    return f"precisionlab_tiling::LoadWithFields<{parameter.type}>(pl_arguments[{place}])"


def operator_arguments(
    entry: Entry, tensors: Sequence[Argument], declared: Sequence[int | TensorList], tiling: Mapping[str, Any]
) -> tuple[tuple[Argument, ...], list[str]]:
    """An operator's entry takes its inputs, its outputs, the workspace and the tiling.

    `declared` has, for each input and output of the definition, its place among the tensors, or its list.
    """
    rest = entry.parameters[len(declared) :]
    if len(entry.parameters) < len(declared) or len(rest) > 2:
        raise LabError(
            f"{entry.name} has {len(entry.parameters)} parameters, but its definition has "
            f"{len(declared)} inputs and outputs, which the workspace and the tiling must follow"
        )
    extra: list[Argument] = [Workspace(tiling["workspace"]), Tiling(tiling["data"])]
    if len(rest) == 1 and is_tiling(rest[0]):
        del extra[0]
    arguments, places = list(tensors), []
    for item in (*declared, *extra[: len(rest)]):
        if isinstance(item, int):
            places.append(item)
        else:
            places.append(len(arguments))
            arguments.append(item)
    return tuple(arguments), list(map(passed, entry.parameters, places))
