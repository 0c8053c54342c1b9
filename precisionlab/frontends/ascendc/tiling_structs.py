"""Writing the structs and the values that a kernel reads its tiling from."""

import math
import re
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.datatypes import type_named

GIVEN_STRUCT = "pl_given_tiling"

_OF_THE_TOOLKIT = ("SoftMaxTiling", "LayerNormSeparateTiling")


def declarations(classes: Mapping[str, Any], kernel_text: str) -> str:
    """A plain struct for each of the host's BEGIN_TILING_DATA_DEF classes that the kernel does not define."""
    structs: dict[str, str] = {}

    def declare(layout: Mapping[str, Any]) -> None:
        members = []
        for field in layout["fields"]:
            if field["nested"]:
                declare(field["nested"])
            count = f"[{field['count']}]" if field["count"] else ""
            members.append(
                f"    {'alignas(8) ' if field['nested'] else ''}{field['type']} {field['name']}{count};\n"
            )
        structs.setdefault(layout["name"], f"struct alignas(8) {layout['name']} {{\n{''.join(members)}}};\n")

    for layout in classes.values():
        declare(layout)
    defined = {*_OF_THE_TOOLKIT, *re.findall(r"(?:struct|class)\s+(\w+)\s*\{", kernel_text)}
    return "".join(text for name, text in structs.items() if name not in defined)


def given_struct(fields: Mapping[str, Any]) -> str:
    """For a kernel whose tiling struct is declared nowhere: one with just the fields that the user gives."""

    def members(values: Mapping[str, Any]) -> Iterator[str]:
        for name, value in values.items():
            if isinstance(value, Mapping):
                yield f"struct {{ {' '.join(members(value))} }} {name};"
            else:
                yield f"{_type_of(value)} {name}{''.join(f'[{size}]' for size in np.shape(value))};"

    return f"struct {GIVEN_STRUCT} {{ {' '.join(members(fields))} }};\n"


def assignments(target: str, value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            if not (isinstance(name, str) and name.isidentifier()):
                raise LabError(f"tiling has a field {name!r}, which is not a name")
            yield from assignments(f"{target}.{name}", item)
    elif isinstance(value, list | tuple) or np.ndim(value):
        for index, item in enumerate(value):
            yield from assignments(f"{target}[{index}]", item)
    else:
        yield f"{target} = {literal(value)};"


def literal(value: Any) -> str:
    if isinstance(value, Integral | np.bool_):
        return f"{int(value)}{'ULL' if int(value) >= 2**63 else ''}"
    if not isinstance(value, Real):
        raise LabError(f"tiling takes numbers, and {value!r} is not one")
    if math.isfinite(value):
        return float(value).hex()
    return '__builtin_nan("")' if math.isnan(value) else f"{'-' if float(value) < 0 else ''}__builtin_inf()"


def _type_of(value: Any) -> str:
    if isinstance(value, np.ndarray | np.generic):
        return type_named(value.dtype).cpp
    values = np.asarray(value)
    if values.dtype.kind == "f":
        return "float"
    return "uint32_t" if np.all((values >= 0) & (values < 2**32)) else "int64_t"
