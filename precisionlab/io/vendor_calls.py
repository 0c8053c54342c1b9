"""What a case of the vendor's test kits asks for, whichever file it came from."""

import contextlib
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError
from precisionlab.core.validation import as_list
from precisionlab.formats.format import Format, get_format

MOST_ELEMENTS = 1 << 25
"""Of one tensor."""
_MOST_AXES = 32
_DEFAULT_RANGE = (-2.0, 2.0)

Keys = dict[str, Any]
"""A table of a suite file, as TOML would give it."""


class Tensor(NamedTuple):
    shape: list[int] | None
    """None for an optional input that is absent."""
    dtype: str
    layout: str
    span: list[float]
    """Minimum, maximum, then the values that must appear."""
    normal: Keys | None = None
    """A mean and a std, in place of the span."""

    def generated(self) -> Keys:
        if self.shape is None:
            return {"absent": True}
        require_size(self.shape)
        return self.drawn_in(float_format(self.dtype))

    def drawn_in(self, format: Format) -> Keys:
        if len(self.shape or ()) > _MOST_AXES:
            raise LabError(f"a tensor has more than {_MOST_AXES} axes")
        values = {"kind": "normal", **self.normal} if self.normal else self._in_span(format)
        return values | {"shape": self.shape, "dtype": format.name}

    def _in_span(self, format: Format) -> Keys:
        """As in TTK, both ends appear, and a range that spans the type has every magnitude alike."""
        ends, largest = self.span[:2], format.largest
        include = list(dict.fromkeys(map(repr, [*self.span[2:], *ends])))
        if len(include) == 1:
            return {"kind": "constant", "include": include}
        least = -largest if format.signed else 0.0
        lo, hi = sorted(0.0 if math.isnan(end) else max(min(end, largest), least) for end in ends)
        spans_type = format.is_float and lo < 0 < hi and max(-lo, hi) >= 0.99 * largest
        kind = "magnitudes" if spans_type else "between"
        # A lone element would always be the range's minimum.
        return {"kind": kind, "lo": lo, "hi": hi} | (
            {"include": include} if self.shape and max(self.shape) > 1 else {}
        )


def float_format(dtype: str) -> Format:
    if "int" in dtype.lower() or dtype.lower() == "bool":
        raise LabError(f"{dtype} tensors have no rounding error to measure")
    with contextlib.suppress(LabError):
        if (format := get_format(dtype)).width <= 32:
            return format
    raise LabError(f"{dtype} tensors are not emulated")


def value_range(name: str, entry: Any) -> list[float]:
    items = list(_DEFAULT_RANGE) if entry in (None, []) else list(as_list(entry))
    items *= 2 if len(items) == 1 else 1
    items[:2] = [default if end is None else end for end, default in zip(items, _DEFAULT_RANGE, strict=False)]
    with contextlib.suppress(TypeError, ValueError):
        return [float(item) for item in items]
    raise LabError(f"{name}: {entry!r:.60} is not a minimum, a maximum and values that must appear")


@dataclass(frozen=True)
class Call:
    """What a case asks for."""

    operator: str
    tensors: list[Tensor]
    attributes: dict[str, Any]
    is_library: bool
    """A call of the library (aclnn), whose arguments need not be those of the operator's definition."""
    output_dtypes: list[str] = field(default_factory=list)
    output_shapes: list[list[int] | None] = field(default_factory=list)
    limits: Keys | None = None
    input_lists: dict[int, int] = field(default_factory=dict)
    output_lists: dict[int, int] = field(default_factory=dict)
    """The length of each tensor list, by its place among the parameters. Its members stand in a row."""

    def take(self, count: int) -> list[Tensor]:
        if self.input_lists:
            raise LabError("no built-in operator takes a tensor list")
        if len(self.tensors) != count:
            raise LabError(f"the operator takes {count} tensor(s), but the case has {len(self.tensors)}")
        return self.tensors

    def needs(self, name: str) -> Any:
        if self.attributes.get(name) is None:
            raise LabError(f"attributes has no value for {name!r}")
        return self.attributes[name]

    def given(self, *names: str, **renamed: str) -> Keys:
        """Those of the attributes that the row sets, under the lab's names."""
        pairs = [*zip(names, names, strict=True), *renamed.items()]
        return {ours: self.attributes[theirs] for ours, theirs in pairs if theirs in self.attributes}


def parameter_places(lists: Mapping[int, int], tensors: int) -> list[int]:
    """For each tensor, the place of its parameter."""
    places = (place for place in itertools.count() for _ in range(lists.get(place, 1)))
    return list(itertools.islice(places, tensors))


class VendorCase(NamedTuple):
    name: str
    place: str
    """Where it is in its file, such as `line 4`."""
    call: Callable[[], Call]
    """Raises LabError with the reason why it cannot run."""


def require_size(shape: list[int]) -> None:
    if not (size := math.prod(shape)):
        raise LabError(f"a tensor of shape {tuple(shape)} is empty, so there is nothing to measure")
    if size > MOST_ELEMENTS:
        raise LabError(f"too large: a tensor has {size:,} elements, and the limit is {MOST_ELEMENTS:,}")


def whole_numbers(name: str, value: Any) -> list[int]:
    items = value if isinstance(value, list) else [value]
    if not all(type(item) is int and item >= 0 for item in items):
        raise LabError(f"{name} must hold whole numbers from 0 up, not {value!r:.60}")
    return items


def operator_key(name: str) -> str:
    """BatchNormV3 is batch_norm_v3, and aclnnExp is exp."""
    return name.replace("_", "").lower().removeprefix("aclnn")
