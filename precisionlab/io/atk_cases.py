"""The case files of the vendor's API test kit (ATK): a JSON list of library calls."""

import contextlib
import functools
import itertools
import math
import random
import re
import warnings
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from precisionlab.core.errors import LabError, located
from precisionlab.core.files import read_json
from precisionlab.core.validation import as_list, validated
from precisionlab.io.atk_standards import limits_of, not_applied
from precisionlab.io.vendor_calls import Call, Tensor, VendorCase, value_range, whole_numbers

UNNAMED = "unnamed"
"""How the name of an attribute begins, where the file gives it none."""
_INTERVAL = re.compile(r"\s*[\[(]([^,]+),([^,]+)[\])]\s*")
_LAYOUT = re.compile(r"(?:FRACTAL_)?[^_]+")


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
    format: Annotated[list[str | None], BeforeValidator(as_list)] = Field(default_factory=list)


class _Case(_Model):
    aclnn_name: str
    inputs: list[Any]
    standard: Any = None


class _Normal(_Model):
    mean: Annotated[list[float], BeforeValidator(as_list)]
    std: Annotated[list[float], BeforeValidator(as_list)]


def read_cases(path: Path) -> list[VendorCase]:
    cases = read_json(path, most_mib=64)
    if not (isinstance(cases, list) and any(isinstance(case, dict) and "inputs" in case for case in cases)):
        raise LabError("it is not an ATK case file, which is a JSON list of cases with `inputs`")
    standards = (not_applied(case.get("standard")) for case in cases if isinstance(case, dict))
    if names := sorted(set(filter(None, standards))):
        warnings.warn(
            f"{path.name}: the standard {', '.join(names):.200} is not applied, so its cases fail only by "
            "outputs that are unwritten or wrongly non-finite",
            stacklevel=1,
        )
    return [
        VendorCase(_name(case), f"case {number}", functools.partial(_call, case))
        for number, case in enumerate(cases, 1)
    ]


def _name(case: Any) -> str:
    has_id = isinstance(case, dict) and "id" in case
    return f"{case.get('aclnn_name') or case.get('name')}-{case['id']}" if has_id else ""


def _call(data: Any) -> Call:
    case = validated(_Case, data)
    tensors, attributes, lists = list[Tensor](), dict[str, Any](), dict[int, int]()
    places = itertools.count()
    for number, given in enumerate(case.inputs, 1):
        draws, is_list = random.Random(f"{_name(data)}/{number}"), isinstance(given, list)
        with located(f"input {number}"):
            # A list, of tensors or of numbers, has one entry for each of its items.
            entries = [validated(_Input, item) for item in as_list(given)]
            if not entries or entries[0].name == "out":
                continue
            if entries[0].type.startswith("tensor"):
                tensors += (_tensor(entry, draws) for entry in entries)
                place = next(places)
                lists |= {place: len(entries)} if is_list else {}
            else:
                values = [_typed(_drawn(entry, draws), entry.dtype) for entry in entries]
                attributes[entries[0].name or f"{UNNAMED} {number}"] = values if is_list else values[0]
    # One layout for all, or one for each tensor: NCL_NCL_ND.
    layouts = itertools.cycle(_LAYOUT.findall(str(attributes.pop("format", ""))) or [""])
    tensors = [own._replace(layout=own.layout or each) for own, each in zip(tensors, layouts, strict=False)]
    limits = limits_of(case.standard)
    if "max_steps" not in limits and any(math.isinf(end) for own in tensors for end in own.span):
        # ATK's golden runs in IEEE arithmetic, where GELU(-inf) is NaN too, and not the limit 0.
        limits["allow"] = ["false_nan"]
    return Call(case.aclnn_name, tensors, attributes, is_library=True, limits=limits, input_lists=lists)


def _drawn(entry: _Input, draws: random.Random) -> Any:
    """One value of an attribute: the file may give its range, or words to choose from."""
    values = entry.range_values
    if isinstance(values, dict):
        return _normal(values, draws)["mean"]
    if not (isinstance(values, list) and values):
        return values
    items = [_typed(item, "float") for item in values] if _is_number(entry.dtype) else values
    if len(items) == 1 or not all(type(item) in (int, float) and math.isfinite(item) for item in items):
        return draws.choice(items)
    if len(items) != 2:
        return values
    value = draws.uniform(*items)
    return round(value) if "int" in entry.dtype or "bool" in entry.dtype else value


def _is_number(dtype: str) -> bool:
    return dtype not in ("string", "str", "non_param", "torch_dtype")


def _typed(value: Any, dtype: str) -> Any:
    """JSON has no infinity, so a number may be text."""
    if isinstance(value, str) and _is_number(dtype):
        with contextlib.suppress(ValueError):
            value = float(value)
    return int(value) if "int" in dtype and isinstance(value, float) and value.is_integer() else value


def _tensor(entry: _Input, draws: random.Random) -> Tensor:
    values = entry.range_values
    is_absent = entry.shape is None or as_list(values) == ["default"]
    shape = None if is_absent else whole_numbers("shape", entry.shape)
    tensor = Tensor(shape, entry.dtype, next(iter(entry.format), None) or "", value_range("", None))
    if isinstance(values, dict):
        return tensor._replace(normal=_normal(values, draws))
    if as_list(values) == ["null"]:
        raise LabError("the case passes a null tensor, which tests the library's own checks")
    return tensor if is_absent else tensor._replace(span=value_range("range_values", values))


def _normal(values: dict[str, Any], draws: random.Random) -> dict[str, float]:
    normal = validated(_Normal, values)
    if values.get("name") != "nd" or not (normal.mean and normal.std):
        raise LabError(f"the distribution {values!r:.60} is not read; nd with a mean and a std is")
    mean, std = (draws.uniform(ends[0], ends[-1]) for ends in (normal.mean, normal.std))
    return {"mean": mean, "std": std}
