"""The case files of the vendor's API test kit (ATK): a JSON list of library calls."""

import functools
import random
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict

from precisionlab.core.errors import LabError, located
from precisionlab.core.files import read_json
from precisionlab.core.validation import as_list, validated
from precisionlab.io.vendor_operators import Call, Tensor, VendorCase, value_range, whole_numbers

UNNAMED = "unnamed"
"""How the name of an attribute begins, where the file gives it none."""
_INTERVAL = re.compile(r"\s*[\[(]([^,]+),([^,]+)[\])]\s*")


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True)


def _ends(value: Any) -> Any:
    """A range may be text, such as "[ -5, 0 )"."""
    interval = _INTERVAL.fullmatch(value) if isinstance(value, str) else None
    return list(interval.groups()) if interval else value


class _Input(_Model):
    name: str | None = None
    type: str
    dtype: str
    shape: Any = None
    range_values: Annotated[Any, BeforeValidator(_ends)] = None
    format: str | None = None


class _Case(_Model):
    aclnn_name: str
    inputs: list[Any]


class _Normal(_Model):
    mean: Annotated[list[float], BeforeValidator(as_list)]
    std: Annotated[list[float], BeforeValidator(as_list)]


def read_cases(path: Path) -> list[VendorCase]:
    cases = read_json(path, most_mib=64)
    if not (isinstance(cases, list) and any(isinstance(case, dict) and "inputs" in case for case in cases)):
        raise LabError("it is not an ATK case file, which is a JSON list of cases with `inputs`")
    return [
        VendorCase(_name(case), f"case {number}", functools.partial(_call, case))
        for number, case in enumerate(cases, 1)
    ]


def _name(case: Any) -> str:
    has_id = isinstance(case, dict) and "id" in case
    return f"{case.get('aclnn_name') or case.get('name')}-{case['id']}" if has_id else ""


def _call(data: Any) -> Call:
    case = validated(_Case, data)
    tensors, attributes = [], dict[str, Any]()
    for number, given in enumerate(case.inputs, 1):
        with located(f"input {number}"):
            # An attribute that is a list has one entry for each of its items.
            for entry in (validated(_Input, item) for item in as_list(given)):
                draws, name = random.Random(f"{_name(data)}/{number}"), entry.name or f"{UNNAMED} {number}"
                if entry.type == "scalar" and isinstance(entry.range_values, list):
                    attributes[name] = _drawn_scalar(entry, draws)
                elif not entry.type.startswith("tensor"):
                    _add_attribute(attributes, name, entry.range_values, is_item=isinstance(given, list))
                elif entry.name not in ("out", "output"):
                    tensors.append(_tensor(entry, draws))
    layout = str(attributes.pop("format", ""))
    tensors = [tensor._replace(layout=tensor.layout or layout) for tensor in tensors]
    return Call(case.aclnn_name, tensors, attributes, is_library=True)


def _add_attribute(attributes: dict[str, Any], name: str, value: Any, *, is_item: bool) -> None:
    attributes[name] = [*as_list(attributes.get(name, [])), value] if is_item else value


def _drawn_scalar(entry: _Input, draws: random.Random) -> float:
    value = draws.uniform(*value_range("range_values", entry.range_values)[:2])
    return round(value, 0) if "int" in entry.dtype or entry.dtype == "bool" else value


def _tensor(entry: _Input, draws: random.Random) -> Tensor:
    shape = None if entry.shape is None else whole_numbers("shape", entry.shape)
    tensor, values = Tensor(shape, entry.dtype, entry.format or "", []), entry.range_values
    if not isinstance(values, dict):
        ends = as_list(values)
        return tensor._replace(span=value_range("range_values", ends * 2 if len(ends) == 1 else ends))
    normal = validated(_Normal, values)
    if values.get("name") != "nd" or not (normal.mean and normal.std):
        raise LabError(f"the distribution {values!r:.60} is not read; nd with a mean and a std is")
    mean, std = (draws.uniform(ends[0], ends[-1]) for ends in (normal.mean, normal.std))
    return tensor._replace(normal={"mean": mean, "std": std})
