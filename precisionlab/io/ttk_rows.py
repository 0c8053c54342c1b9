"""What the rows of a TTK case table ask for."""

import functools
import itertools
from pathlib import Path
from typing import Any

from precisionlab.core.errors import LabError
from precisionlab.core.validation import as_list
from precisionlab.io.ttk_cells import NAME_COLUMN, TtkCase, read_table
from precisionlab.io.vendor_calls import Call, Keys, Tensor, VendorCase, value_range, whole_numbers

_KERNEL_COLUMNS = ("input_shapes", "input_dtypes", "input_formats")
_LIBRARY_COLUMNS = ("tensor_view_shapes", "tensor_dtypes", "tensor_formats")
_ENABLED = {"": True, "1": True, "1.0": True, "true": True, "0": False, "0.0": False, "false": False}


def read_cases(path: Path) -> list[VendorCase]:
    rows = read_table(path)
    if not rows:
        raise LabError("it has no rows below its header")
    columns = {column for row in rows for column in row.cells}
    needed = (
        ("api_name", *_LIBRARY_COLUMNS[:2]) if "api_name" in columns else ("op_name", *_KERNEL_COLUMNS[:2])
    )
    if missing := [column for column in needed if column not in columns]:
        raise LabError(f"it lacks the column {missing[0]}; a TTK case table has {', '.join(needed)}")
    return [
        VendorCase(row.text(NAME_COLUMN), f"line {row.line}", functools.partial(_call, row)) for row in rows
    ]


def _call(row: TtkCase) -> Call:
    if row.overflows:
        raise LabError("the row has more cells than the header; quote those that hold a separator")
    enabled = _ENABLED.get(row.text("is_enabled").lower())
    if not enabled:
        hint = "; write 1, 0, True or False" if enabled is None else ""
        raise LabError(f"is_enabled is {row.text('is_enabled')}{hint}")
    for column in ("manual_input_binaries", "manual_tensor_binaries"):
        if row.text(column).strip("()[], ") not in ("", "None"):
            raise LabError(f"{column} is not read; give those files as the inputs of a case in a suite file")
    attributes = row.value("attributes") or {}
    if not isinstance(attributes, dict):
        raise LabError("attributes must be a dictionary, such as {'axis': 0}")
    (tensors, input_lists), outputs = _inputs(row), _output_shapes(row)
    lists = _lists_among(outputs)
    dtypes = _listed(row, "output_dtypes")
    dtypes *= len(outputs) if lists and len(dtypes) == 1 else 1
    return Call(
        row.text("api_name") or row.text("op_name"),
        tensors,
        attributes,
        is_library=bool(row.text("api_name")),
        output_dtypes=list(map(str, _by_member("output_dtypes", dtypes, lists, depth=0))),
        output_shapes=list(map(_known_shape, _by_member("output_shapes", outputs, lists, depth=1))),
        limits=_limits(row, len(outputs), lists),
        input_lists=input_lists,
        output_lists=lists,
    )


def _output_shapes(row: TtkCase) -> list[Any]:
    """A cell that cannot be parsed may name a rule for them."""
    try:
        return _per_tensor(_listed(row, "output_shapes"))
    except LabError:
        return []


def _known_shape(shape: Any) -> list[int] | None:
    return (
        shape if isinstance(shape, list) and all(type(size) is int and size >= 0 for size in shape) else None
    )


def _depth(entry: Any) -> int:
    return 1 + max(map(_depth, entry), default=0) if isinstance(entry, list) else 0


def _lists_among(shapes: list[Any]) -> dict[int, int]:
    return {place: len(shape) for place, shape in enumerate(shapes) if _depth(shape) > 1}


def _by_member(column: str, entries: list[Any], lists: dict[int, int], *, depth: int) -> list[Any]:
    """From an entry for each parameter to one for each tensor. `depth` is that of one tensor's entry."""
    found: list[Any] = []
    for place, entry in enumerate(entries):
        count = lists.get(place, 1)
        members = entry if lists and _depth(entry) > depth else [entry]
        if len(members) not in (1, count) and place in lists:
            raise LabError(f"{column} has {len(members)} entries for a list of {count} tensor(s)")
        found += members if len(members) == count else members[:1] * count
    return found


def _limits(row: TtkCase, outputs: int, lists: dict[int, int]) -> Keys | None:
    """(rtol, ptol) and atol, for each output or for all."""
    pairs, atols = _per_tensor(_listed(row, "precision_tolerances")), _listed(row, "absolute_precision")
    count = max(len(pairs), len(atols), outputs if lists else 0)
    pairs, atols = (entries * count if len(entries) == 1 else entries for entries in (pairs, atols))
    pairs = _by_member("precision_tolerances", pairs, lists, depth=1)
    atols = _by_member("absolute_precision", atols, lists, depth=0)
    if any(pair is not None and not (isinstance(pair, list) and len(pair) == 2) for pair in pairs):
        raise LabError("precision_tolerances must hold a pair (rtol, ptol) for each output")
    tables = [
        {
            key: value
            for key, value in zip(("rtol", "ptol", "atol"), (*(pair or (None, None)), atol), strict=True)
            if value is not None
        }
        for pair, atol in itertools.zip_longest(pairs, atols)
    ]
    return {"close": tables} if any(tables) else None


def _listed(row: TtkCase, column: str) -> list[Any]:
    value = row.value(column)
    return [] if value is None else list(as_list(value))


def _inputs(row: TtkCase) -> tuple[list[Tensor], dict[int, int]]:
    """With the lengths of the tensor lists. A library call has outputs among its tensors: those go."""
    shapes_column, dtypes_column, formats_column = (
        _LIBRARY_COLUMNS if row.text("api_name") else _KERNEL_COLUMNS
    )
    shapes = _per_tensor(_listed(row, shapes_column))
    if not shapes:
        raise LabError(f"{shapes_column} is empty")
    outputs = _listed(row, "output_tensor_indexes")
    places = [
        place for place in range(len(shapes)) if place not in outputs and place - len(shapes) not in outputs
    ]

    def each(column: str, values: list[Any]) -> list[Any]:
        if len(values) == len(shapes):
            return [values[place] for place in places]
        if len(values) not in (1, len(places)):
            raise LabError(f"{column} has {len(values)} entries for {len(shapes)} tensor(s)")
        return values if len(values) > 1 else values * len(places)

    lists = _lists_among(each(shapes_column, shapes))

    def members(column: str, values: list[Any], depth: int) -> list[Any]:
        is_flat = len(values) == len(places) + sum(lists.values()) - len(lists) > len(shapes)
        return values if is_flat else _by_member(column, each(column, values), lists, depth=depth)

    def padded(values: list[Any], default: Any, depth: int) -> list[Any]:
        """As in TTK, one entry stands for all, and the last of several may be left out."""
        for_all = len(values) == 1 and (_depth(values[0]) <= depth or len(values[0]) == 1)
        return values if for_all else values + [default] * (len(places) - len(values))

    ranges = padded(_per_tensor(_listed(row, "input_data_ranges")), None, 1)
    columns = (
        [
            None if own is None else whole_numbers(shapes_column, own)
            for own in members(shapes_column, shapes, 1)
        ],
        map(str, members(dtypes_column, _listed(row, dtypes_column), 0)),
        map(str, members(formats_column, padded(_listed(row, formats_column), "", 0), 0)),
        [value_range("input_data_ranges", entry) for entry in members("input_data_ranges", ranges, 1)],
    )
    return [Tensor(*entries) for entries in zip(*columns, strict=True)], lists


def _per_tensor(items: list[Any]) -> list[Any]:
    """`((2, 3))` lacks a comma, and so is one flat list: it means one tensor."""
    return [items] if items and not any(isinstance(item, list) for item in items) else items
