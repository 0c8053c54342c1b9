"""What the rows of a TTK case table ask for."""

import functools
import itertools
from pathlib import Path
from typing import Any

from precisionlab.core.errors import LabError
from precisionlab.core.validation import as_list
from precisionlab.io.ttk_cells import NAME_COLUMN, TtkCase, read_table
from precisionlab.io.vendor_operators import (
    Call,
    Keys,
    Tensor,
    VendorCase,
    value_range,
    whole_numbers,
)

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
    return Call(
        row.text("api_name") or row.text("op_name"),
        _inputs(row),
        attributes,
        is_library=bool(row.text("api_name")),
        output_dtypes=list(map(str, _listed(row, "output_dtypes"))),
        output_shapes=_output_shapes(row),
        limits=_limits(row),
    )


def _output_shapes(row: TtkCase) -> list[list[int] | None]:
    """None where the row leaves a shape open, or names a rule for it."""
    try:
        shapes = _per_tensor(_listed(row, "output_shapes"))
    except LabError:
        return []
    return [
        shape if isinstance(shape, list) and all(type(size) is int and size >= 0 for size in shape) else None
        for shape in shapes
    ]


def _limits(row: TtkCase) -> Keys | None:
    """`precision_tolerances` has (rtol, ptol) for each output; `absolute_precision` may be one for all."""
    pairs, atols = _per_tensor(_listed(row, "precision_tolerances")), _listed(row, "absolute_precision")
    if any(pair is not None and not (isinstance(pair, list) and len(pair) == 2) for pair in pairs):
        raise LabError("precision_tolerances must hold a pair (rtol, ptol) for each output")
    atols *= max(len(pairs), 1) if len(atols) == 1 else 1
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


def _inputs(row: TtkCase) -> list[Tensor]:
    """A library call lists its outputs among its tensors; they are left out."""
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

    ranges = _per_tensor(_listed(row, "input_data_ranges")) or [None]
    columns = (
        [
            None if shape is None else whole_numbers(shapes_column, shape)
            for shape in each(shapes_column, shapes)
        ],
        map(str, each(dtypes_column, _listed(row, dtypes_column))),
        map(str, each(formats_column, _listed(row, formats_column) or [""])),
        [value_range("input_data_ranges", entry) for entry in each("input_data_ranges", ranges)],
    )
    return [Tensor(*entries) for entries in zip(*columns, strict=True)]


def _per_tensor(items: list[Any]) -> list[Any]:
    """`((2, 3))` lacks a comma, and so is one flat list: it means one tensor."""
    return [items] if items and not any(isinstance(item, list) for item in items) else items
