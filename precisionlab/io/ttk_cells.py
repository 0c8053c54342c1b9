"""The rows and cells of a TTK case table. Cells look like Python, but are only ever read as data."""

import ast
import math
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError, located
from precisionlab.core.files import read_text
from precisionlab.io.text_table import split_rows

NAME_COLUMN = "testcase_name"
LONGEST_CELL = 1 << 20

_HEADER = re.compile(r'(?=.*[,;\t|])(.*[,;\t|])?[\s"]*testcase[\s_-]+name[\s"]*([,;\t|]|$)', re.IGNORECASE)
_WORDS = {"true": True, "false": False, "none": None, "inf": math.inf, "nan": math.nan}


class TtkCase(NamedTuple):
    """One row."""

    line: int
    cells: Mapping[str, str]
    """By column name, in lower case."""
    overflows: bool
    """Whether it has more cells than the header, so that they may not lie under their columns."""

    def text(self, column: str) -> str:
        return self.cells.get(column, "")

    def value(self, column: str) -> Any:
        """None where the cell is empty or the column absent."""
        with located(column):
            return parse_cell(self.text(column))


def read_table(path: Path) -> list[TtkCase]:
    """The rows below the header, which is the first line that names the column `testcase_name`."""
    lines = read_text(path, most_mib=64).split("\n")
    start = next((at for at, line in enumerate(lines) if _HEADER.match(line)), None)
    if start is None:
        raise LabError(f"it is not a TTK case table: no header line has the column {NAME_COLUMN}")
    first, *rows = split_rows(lines[start:], start + 1, has_header=True)
    header = _columns(first.cells)
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise LabError(f"line {first.line}: the column {twice[0]} appears twice")
    return [
        TtkCase(line, dict(zip(header, cells, strict=False)), any(cells[len(header) :]))
        for line, cells in rows
        if any(cells) and _columns(cells) != header
    ]


def _columns(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.lower()) for cell in cells]


def parse_cell(text: str) -> Any:
    """Numbers, text, lists (tuples too) and dictionaries. `inf`, `nan` and the sign of `-0` are kept."""
    if len(text) > LONGEST_CELL:
        raise LabError(f"the cell is longer than the limit of {LONGEST_CELL:,} characters")
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes in text
            return (
                _data(ast.parse(text.replace("−", "-").replace("\xa0", " "), mode="eval").body)
                if text
                else None
            )
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise LabError(f"{text!r:.80} is not a plain number, text, list or dictionary") from None


def _data(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=None | int() | float() | str()):
            return node.value
        case ast.Name(id=word):
            return _WORDS.get(word.lower(), word)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            return [_data(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_data(key)): _data(value) for key, value in zip(keys, values, strict=True)}
        case ast.UnaryOp(op=ast.USub() | ast.UAdd()) if type(number := _data(node.operand)) in (int, float):
            return number if isinstance(node.op, ast.UAdd) else -number or -float(number)
        case ast.Call(func=ast.Name(id="float"), args=[ast.Constant(value=str(word))], keywords=[]):
            return float(word)
    raise ValueError
