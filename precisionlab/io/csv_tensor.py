"""A tensor from CSV, as programs and spreadsheets write it. A cell is never skipped in silence."""

import re

from precisionlab.core.errors import LabError
from precisionlab.io.printed import NUMBER, parse_numbers, vagueness
from precisionlab.io.stored import DType, Stored, is_float, pick
from precisionlab.io.text_table import Row, split_rows

_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[,. \u00a0\u202f])\d{3}(?:(?P=mark)\d{3})*(?!(?P=mark))[.,]\d+"
)
_MISSING = re.compile(r"|#?n/?a|none|null|#[a-z/0]+[!?]", re.IGNORECASE)
_COMMENT = re.compile(r"""["\s]*#(?!N/A|[A-Z/0]+[!?])""")
_BARE_BITS = re.compile(r"(?=.*\d|f{4})(?:[0-9a-f]{4}){1,4}", re.IGNORECASE)
_SPOILT_NUMBER = re.compile(r"\W?\d+\.(?:\d+\D*|#.*|\d+[dD][-+]?\d+)")
_WRITTEN_AS_FLOAT = re.compile(r".*[.en].*", re.IGNORECASE)


def read_table(lines: list[str], dtype: DType, key: str | None) -> Stored:
    rows, empty_rows = _split(lines)
    if key is not None:
        rows = _column(rows, key)
    first = next((at for at, row in enumerate(rows) if _is_data(row.cells, len(rows[-1].cells))), None)
    if first is None:
        raise LabError("it holds no row of numbers")
    rows, doubts = _without_numbering(rows[first:], header=rows[first - 1].cells if first else [])
    doubts += _skipped(empty_rows, rows)
    words = _table_words(rows)
    array = parse_numbers(words, dtype)
    widths = {len(row.cells) for row in rows}
    if len(widths) > 1:
        _require_wrapped(rows)
    elif len(rows) > 1 and min(widths) > 1:
        array = array.reshape(len(rows), -1)
    two_readings = is_float(dtype) and all(re.fullmatch(r"[-+]?\d+,\d+", lines[at - 1]) for at, _ in rows)
    if two_readings and widths == {2}:
        doubts.append("read as two columns, though its commas could be decimal commas")
    return Stored(array, "CSV text", False, vagueness(words, array.reshape(-1)), tuple(doubts))


def _split(lines: list[str]) -> tuple[list[Row], list[Row]]:
    """The rows without comments and blank margins; and apart, those that hold only separators."""
    found = split_rows(["" if _COMMENT.match(line) else line for line in lines])
    empty = [
        row for row in found if len(row.cells) > 1 and not any(row.cells) and lines[row.line - 1].strip()
    ]
    # A bracket on a line of its own is nothing, but "" is how pandas writes a lone NaN.
    rows = [
        Row(line, list(map(_plain, cells)))
        for line, cells in found
        if "".join(cells).strip("[]") or lines[line - 1].strip() == '""'
    ]
    margin = min((next((n for n, cell in enumerate(cells) if cell), 0) for _, cells in rows), default=0)
    for _, cells in rows:
        del cells[:margin]
        while len(cells) > 1 and not cells[-1]:
            cells.pop()
    return rows, empty


def _plain(cell: str) -> str:
    """1,200.5 and 1.200,5 say which mark is which. Windows prints a NaN as -nan(ind)."""
    cell = cell.strip("[]")
    if grouped := _GROUPED.fullmatch(cell):
        return cell.replace(grouped["mark"], "")
    return re.sub(r"(?i)(?<=nan)\(\w*\)$", "", cell) if cell.endswith(")") else cell


def _skipped(empty_rows: list[Row], rows: list[Row]) -> list[str]:
    """A row of separators alone is a spreadsheet's empty row, or pandas' row of NaN."""
    doubts = []
    for line, cells in empty_rows:
        fault = f"line {line} has only separators, as pandas writes a row of NaN"
        if len(cells) == len(rows[0].cells) and rows[0].line < line < rows[-1].line:
            raise LabError(f"{fault}; write nan in its cells, or remove the line")
        if len(cells) == len(rows[0].cells) and line in (rows[0].line - 1, rows[-1].line + 1):
            doubts.append(f"{fault}; it was left out")
    return doubts


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _is_data(cells: list[str], width: int) -> bool:
    """What may be a spoilt row of numbers counts as data, to be refused and not taken for a title."""
    numbers = [cell for cell in cells if _is_number(cell)]
    missing = cells == ["-"] or all(_MISSING.fullmatch(cell) for cell in cells)
    if missing or _SPOILT_NUMBER.fullmatch(cells[0]) or all(map(_BARE_BITS.fullmatch, cells)):
        return True
    return bool(numbers) and (_is_number(cells[0]) or len(cells) == width or "." in "".join(numbers))


def _without_numbering(rows: list[Row], header: list[str]) -> tuple[list[Row], list[str]]:
    """pandas numbers the rows under an empty corner, and the columns that have no names. Gives doubts too."""
    (line, top), below = rows[0], rows[1:]
    if below and [row.cells[0] for row in rows] == ["", *map(str, range(len(below)))]:
        return [Row(at, cells[1:]) for at, cells in below], []
    if header[:1] == [""] and len(header) == len(top):
        return [Row(at, cells[1:]) for at, cells in rows], []
    if len(header) == len(top) or not below or top != list(map(str, range(len(top)))):
        return rows, []
    doubt = f"line {line} may be values, or the column numbers that pandas writes as a header"
    if not all(_WRITTEN_AS_FLOAT.fullmatch(cell) for row in below for cell in row.cells):
        return rows, [f"{doubt}; it was read as values"] * (len(top) > 1)
    if len(top) == 1:
        raise LabError(f"{doubt}; write 0.0, or remove the line")
    return below, [f"{doubt}; it was read as a header"]


def _column(rows: list[Row], key: str) -> list[Row]:
    """The header is the first row that is as wide as the last."""
    at = next((at for at, (_, cells) in enumerate(rows) if len(cells) >= len(rows[-1].cells)), 0)
    header = rows[at].cells if rows else []
    place = header.index(pick(header, key, "column"))
    column = [Row(line, cells[place : place + 1] or [""]) for line, cells in rows[at + 1 :]]
    _table_words(column)  # below its header, a word is a fault and not a title
    return column


def _table_words(rows: list[Row]) -> list[str]:
    strange = [(line, cell) for line, cells in rows for cell in cells if not NUMBER.fullmatch(cell)]
    words = [cell for _, cells in rows for cell in cells]
    for line, cell in strange:
        if not _DECIMAL_COMMA.fullmatch(cell):
            fault = f"{cell!r} is not a number" if cell else "a cell is empty"
            if _BARE_BITS.fullmatch(cell):
                raise LabError(f"line {line}: {fault}; write bit patterns with 0x before them")
            advice = " (a title may start with #, and key= takes one named column)" * (line == rows[0].line)
            raise LabError(f"line {line}: {fault}{advice}")
    if strange and (any("." in word for word in words) or all(_THOUSANDS.fullmatch(c) for _, c in strange)):
        line, cell = strange[0]
        raise LabError(
            f"line {line}: the comma in {cell!r} may mark decimals or thousands; write plain numbers"
        )
    for line, cells in rows:
        if len(cells) == 2 and re.fullmatch(r"0\d+", cells[1]):
            raise LabError(f"line {line}: {','.join(cells)} seems to have a decimal comma; write a point")
    return [word.replace(",", ".") for word in words] if strange else words


def _require_wrapped(rows: list[Row]) -> None:
    """A flat list may be wrapped over lines, the last one shorter. Any other ragged table has lost a cell."""
    width = len(rows[0].cells)
    for line, cells in rows:
        if len(cells) > width or (len(cells) < width and line != rows[-1].line):
            raise LabError(f"line {line} has {len(cells)} number(s), but line {rows[0].line} has {width}")
