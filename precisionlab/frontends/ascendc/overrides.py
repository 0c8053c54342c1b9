"""What a user may say about an operator's source, checked and brought into one form."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.datatypes import DataType, layout_named, type_named
from precisionlab.frontends.ascendc.launch import DEFAULT_TIMEOUT

SETTINGS = (
    "rev",
    "libraries",
    "entry",
    "outputs",
    "tiling",
    "defines",
    "layouts",
    "list_lengths",
    "deterministic",
    "timeout",
)

_LAUNCH_NUMBERS = {"key": "key", "blocks": "blocks", "workspace": "workspace"}
_LAUNCH_NUMBERS |= {"tiling_key": "key", "block_dim": "blocks"}


class GivenOutput(NamedTuple):
    shape: tuple[int, ...] | None = None
    type: DataType | None = None


@dataclass(frozen=True)
class Overrides:
    libraries: tuple[Path, ...] = ()
    entry: str | None = None
    outputs: Mapping[str | int, GivenOutput] = field(default_factory=dict)
    """By name, or by place where the user gave a list."""
    launch: Mapping[str, int] = field(default_factory=dict)
    """Any of `key`, `blocks` and `workspace`."""
    data: bytes | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    defines: Mapping[str, str] = field(default_factory=dict)
    layouts: Mapping[str, int] = field(default_factory=dict)
    list_lengths: Mapping[str, int] = field(default_factory=dict)
    deterministic: bool = False
    timeout: float = DEFAULT_TIMEOUT

    def output(self, name: str, place: int) -> GivenOutput:
        return self.outputs.get(name) or self.outputs.get(place) or GivenOutput()


def read_overrides(settings: Mapping[str, Any], base: Path) -> Overrides:
    """Libraries are relative to `base`."""
    entry, timeout = settings.get("entry"), settings.get("timeout", DEFAULT_TIMEOUT)
    if entry is not None and not isinstance(entry, str):
        raise LabError(f"entry must be the name of a __global__ function, not {entry!r}")
    if isinstance(timeout, bool) or not isinstance(timeout, Real) or not 0 < float(timeout) < math.inf:
        raise LabError(f"timeout must be a positive number of seconds, not {timeout!r}")
    layouts = _table("layouts", settings.get("layouts", {}), '{"x": "NHWC"}')
    return Overrides(
        tuple((base / path.expanduser()).resolve() for path in _paths(settings.get("libraries", ()))),
        entry,
        _outputs(settings.get("outputs", {})),
        *_tiling(settings.get("tiling", {})),
        _defines(settings.get("defines", {})),
        {name: layout_named(layout) for name, layout in layouts.items()},
        _lengths(settings.get("list_lengths", {})),
        bool(settings.get("deterministic")),
        float(timeout),
    )


def _table(name: str, value: Any, example: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise LabError(f"{name} must be a table such as {example}, not {value!r}")
    return value


def _lengths(value: Any) -> dict[str, int]:
    lengths = _table("list_lengths", value, '{"x": 3}')
    if not all(isinstance(length, Integral) and not isinstance(length, bool) for length in lengths.values()):
        raise LabError(f"list_lengths must hold whole numbers, not {value!r}")
    return {name: int(length) for name, length in lengths.items()}


def _paths(value: Any) -> list[Path]:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise LabError(f"libraries must be a list of folders, not {value!r}")
    return list(map(Path, items))


def _outputs(value: Any) -> dict[str | int, GivenOutput]:
    pairs: Iterable[tuple[str | int, Any]]
    if isinstance(value, Mapping):
        pairs = value.items()
    else:
        pairs = enumerate(value if isinstance(value, list) and not _is_shape(value) else [value])
    return {name: _output(item) for name, item in pairs}


def _is_shape(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(size, Integral) for size in value)


def _output(value: Any) -> GivenOutput:
    """A shape, a type, both in a pair or a table, or an array to take both from."""
    if isinstance(value, np.ndarray):
        return GivenOutput(value.shape, type_named(value.dtype))
    if isinstance(value, Mapping) and value.keys() <= {"shape", "dtype"}:
        parts = list(value.values())
    else:
        parts = list(value) if isinstance(value, list | tuple) and not _is_shape(value) else [value]
    parts = [(part,) if isinstance(part, Integral) else part for part in parts if part is not None]
    types = [part for part in parts if not _is_shape(part)]
    shapes = [tuple(map(int, part)) for part in parts if _is_shape(part)]
    if len(shapes) > 1 or len(types) > 1 or isinstance(next(iter(types), None), Mapping | list | tuple):
        raise LabError(f'an output is given as {value!r}; write outputs={{"y": ((8, 64), "fp32")}}')
    if shapes and min(shapes[0], default=0) < 0:
        raise LabError(f"an output's shape is {shapes[0]}, but sizes cannot be negative")
    return GivenOutput(next(iter(shapes), None), type_named(types[0]) if types else None)


def _tiling(value: Any) -> tuple[dict[str, int], bytes | None, dict[str, Any]]:
    if isinstance(value, bytes | bytearray | np.ndarray):
        value = {"data": value}
    fields = dict(_table("tiling", value, '{"blocks": 8, "key": 1, "totalLength": 4096}'))
    launch = {}
    for spelling, name in _LAUNCH_NUMBERS.items():
        if spelling in fields:
            number = fields.pop(spelling)
            if isinstance(number, bool) or not isinstance(number, Integral) or not 0 <= int(number) < 2**64:
                raise LabError(f"{spelling} in tiling must be a whole number, not {number!r}")
            launch[name] = int(number)
    data = fields.pop("data", None)
    if isinstance(data, Mapping):
        fields, data = {**fields, **data}, None
    if not isinstance(data, bytes | bytearray | np.ndarray | None):
        raise LabError(f"data in tiling must be bytes, or a table of fields, not {data!r}")
    named = _table("fields in tiling", fields.pop("fields", {}), '{"totalLength": 4096}')
    return (
        launch,
        None if data is None else data.tobytes() if isinstance(data, np.ndarray) else bytes(data),
        {**fields, **named},
    )


def _defines(value: Any) -> dict[str, str]:
    if isinstance(value, str | list | tuple):
        texts = [value] if isinstance(value, str) else map(str, value)
        value = {
            name: text if equals else 1 for name, equals, text in (item.partition("=") for item in texts)
        }
    defines = {}
    for name, item in _table("defines", value, '{"TILE": 64}').items():
        text = str(int(item) if isinstance(item, bool) else 1 if item is None else item)
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", str(name)) or "\n" in text:
            raise LabError(
                f"defines has {name!r} = {item!r}, which is not a macro's name and one line of text"
            )
        defines[name] = text
    return defines
