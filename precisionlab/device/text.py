"""Readers of tensors printed as text: Ascend C's DumpTensor output, and CSV."""

import csv
import re
from collections import Counter
from pathlib import Path

from precisionlab.device.printed import NUMBER, lost_bits, parse_numbers
from precisionlab.device.stored import DType, Stored, element_type, pick, type_name
from precisionlab.errors import LabError

LARGEST_TEXT = 256 << 20

Row = tuple[int, list[str]]
"""A line's number and its cells."""

_DUMP_HEADER = re.compile(r"DumpTensor\s*:(.*desc\s*=.*)", re.IGNORECASE)
_DUMP_SEPARATORS = re.compile(r"[\s,;\[\]]+")
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+(e[-+]?\d+)?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def read_text(path: Path, dtype: DType | None, key: str | None, *, insist: bool) -> Stored:
    """`insist`: whether `dtype` must also hold for a file that names its own type."""
    if path.stat().st_size > LARGEST_TEXT:
        raise LabError(f"text is read up to {LARGEST_TEXT >> 20} MiB; save larger tensors as .npy or .bin")
    try:
        lines = path.read_text(encoding="utf-8-sig").replace("−", "-").splitlines()
    except UnicodeDecodeError as error:
        raise LabError(f"it is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None
    if any("\0" in line for line in lines):
        raise LabError("it is not UTF-8 text (it holds NUL bytes, as UTF-16 does); save it as UTF-8")
    if any(_DUMP_HEADER.search(line) for line in lines):
        return _read_dump_tensor(lines, dtype if insist else None, key)
    if dtype is None:
        raise LabError("printed numbers do not say their type; give dtype, such as fp32, fp16 or bf16")
    return _read_table(lines, dtype, key)


def _read_dump_tensor(lines: list[str], dtype: DType | None, key: str | None) -> Stored:
    """The blocks of one `desc`, joined in the order printed."""
    starts = [(at, header) for at, line in enumerate(lines) if (header := _DUMP_HEADER.search(line))]
    blocks: dict[str, list[tuple[dict[str, str], range]]] = {}
    for (at, header), end in zip(starts, [*(at for at, _ in starts[1:]), len(lines)], strict=True):
        fields = dict(re.findall(r"(\w+)\s*=\s*(\w+)", header[1].lower()))
        blocks.setdefault(fields.get("desc", ""), []).append((fields, range(at + 1, end)))
    desc = pick(blocks, key, "desc number")
    types = {fields.get("data_type", "").removeprefix("dt_").removesuffix("_t") for fields, _ in blocks[desc]}
    if len(types) > 1:
        raise LabError(f"the blocks of desc={desc} differ in type: {', '.join(sorted(types))}")
    own = element_type(types.pop())
    if dtype is not None and dtype != own:
        raise LabError(f"it holds {type_name(own)}, not {type_name(dtype)}")
    words: list[str] = []
    doubts = []
    for fields, body in blocks[desc]:
        block = _block_words(lines, body)
        if fields.get("dump_size", str(len(block))) != str(len(block)):
            doubts.append(f"line {body.start} has dump_size={fields['dump_size']}, but {len(block)} follow")
        words += block
    array = parse_numbers(words, own)
    kind = f"DumpTensor text, desc={desc}, {len(blocks[desc])} block(s)"
    return Stored(array, kind, shaped=False, inexact=lost_bits(words, array), doubts=tuple(doubts[:3]))


def _block_words(lines: list[str], body: range) -> list[str]:
    """The numbers of one bracketed list. Lines of log text may interrupt it, and `-` pads it."""
    words: list[str] = []
    depth = 0
    for at in body:
        found = [word for word in _DUMP_SEPARATORS.split(lines[at]) if word not in ("", "-")]
        strange = [word for word in found if not NUMBER.fullmatch(word)]
        if strange and 2 * len(strange) < len(found) and NUMBER.fullmatch(found[0]):
            raise LabError(f"line {at + 1}: {strange[0]!r} is not a number")
        if not strange and "." not in lines[at] and re.search(r"\d,\d{6}", lines[at]):
            raise LabError(f"line {at + 1} seems to have decimal commas; DumpTensor prints points")
        if strange or not (depth or "[" in lines[at]):
            continue
        words += found
        depth += lines[at].count("[") - lines[at].count("]")
        if depth <= 0:
            return words
    raise LabError(f"the list after line {body.start} is missing or cut short: it has no closing bracket")


def _read_table(lines: list[str], dtype: DType, key: str | None) -> Stored:
    rows = _split(lines)
    if key is not None:
        rows = _column(rows, key)
    first = next((at for at, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise LabError("it holds no row of numbers")
    header = rows[first - 1][1] if first else []
    rows, indexed = _without_index(rows[first:])
    if indexed:
        rows = rows[1:]
    elif header[:1] == [""] and len(header) == len(rows[0][1]):
        rows = [(line, cells[1:]) for line, cells in rows]
    words = _table_words(rows)
    array = parse_numbers(words, dtype)
    widths = {len(cells) for _, cells in rows}
    if len(widths) > 1:
        _require_wrapped(rows)
    elif len(rows) > 1 and min(widths) > 1:
        array = array.reshape(len(rows), -1)
    return Stored(array, "CSV text", shaped=False, inexact=lost_bits(words, array.reshape(-1)))


def _split(lines: list[str]) -> list[Row]:
    """Cells by the separator that the last rows use. Blank rows, comments and blank margins are dropped."""
    kept = [(at + 1, line) for at, line in enumerate(lines) if line.strip(' \t,;|"')[:1] not in ("", "#")]
    sample = [re.sub(r'"[^"]*"', "0", line).strip(" ") for _, line in kept[-50:]]
    votes = Counter(next((mark for mark in ";\t|," if mark in line), " ") for line in sample)
    separator = max(";\t|, ", key=lambda mark: votes[mark])
    try:
        rows = [
            (at, [cell.strip().strip("[]") for cell in _cells(line.strip(" "), separator)])
            for at, line in kept
        ]
    except csv.Error as error:
        raise LabError(f"it cannot be read as CSV: {error}") from None
    margin = min((next((n for n, cell in enumerate(cells) if cell), 0) for _, cells in rows), default=0)
    for _, cells in rows:
        del cells[:margin]
        while cells and not cells[-1]:
            cells.pop()
    return [row for row in rows if row[1]]


def _cells(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell) or _DECIMAL_COMMA.fullmatch(cell))


def _is_data(cells: list[str]) -> bool:
    """Titles and headers start with a word. A row that starts with a number is data."""
    filled = [cell for cell in cells if cell]
    return _is_number(filled[0]) or 2 * sum(map(_is_number, filled)) > len(filled) > 3


def _without_index(rows: list[Row]) -> tuple[list[Row], bool]:
    """pandas writes row numbers under an empty corner, and numbers as the names of columns."""
    numbering = [cells[0] for _, cells in rows]
    if len(rows) > 1 and numbering == ["", *map(str, range(len(rows) - 1))]:
        return [(line, cells[1:]) for line, cells in rows], True
    return rows, False


def _column(rows: list[Row], key: str) -> list[Row]:
    """The header is the first row that is as wide as the last."""
    at = next((at for at, (_, cells) in enumerate(rows) if len(cells) >= len(rows[-1][1])), 0)
    header = rows[at][1] if rows else []
    place = header.index(pick(header, key, "column"))
    column = [(line, cells[place : place + 1] or [""]) for line, cells in rows[at + 1 :]]
    _table_words(column)  # below its header, a word is a fault and not a title
    return column


def _table_words(rows: list[Row]) -> list[str]:
    strange = [(line, cell) for line, cells in rows for cell in cells if not NUMBER.fullmatch(cell)]
    words = [cell for _, cells in rows for cell in cells]
    for line, cell in strange:
        if not _DECIMAL_COMMA.fullmatch(cell):
            raise LabError(f"line {line}: " + (f"{cell!r} is not a number" if cell else "a cell is empty"))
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
    width = len(rows[0][1])
    for line, cells in rows:
        if len(cells) > width or (len(cells) < width and line != rows[-1][0]):
            raise LabError(f"line {line} has {len(cells)} number(s), but line {rows[0][0]} has {width}")
