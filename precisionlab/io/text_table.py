"""Splitting a text table into cells, whichever separator it was saved with."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from precisionlab.core.errors import LabError

# In order of precedence: a table with semicolons may have commas inside its cells, but not the reverse.
_SEPARATORS = ";\t|, "
_LINES_THAT_VOTE = 50
_MARKDOWN_FENCE = re.compile(r"[\s,;|]*```")


class Row(NamedTuple):
    line: int
    cells: list[str]


def split_rows(lines: Sequence[str], first_line: int = 1, *, has_header: bool = False) -> list[Row]:
    """A row for each line that is not blank, with its cells stripped. A quoted cell may span lines."""
    lines = ["" if _MARKDOWN_FENCE.match(line) else line for line in lines]
    separator = _separator_of(lines[:1] if has_header else lines)
    # Unless it is strict, an open quote swallows the rows that follow. Strict refuses spaces after a quote.
    padding = re.compile(rf'(?<=") +(?={re.escape(separator)})')
    tidy = (padding.sub("", line.strip(" ")) + "\n" for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), 1 << 26))
    reader = csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=True)
    rows, line = [], first_line
    try:
        for cells in reader:
            if cells:
                rows.append(Row(line, [cell.strip() for cell in cells]))
            line = first_line + reader.line_num
    except csv.Error as error:
        raise LabError(f"line {line}: a quotation mark is out of place or not closed ({error})") from None
    return rows


def _separator_of(lines: Sequence[str]) -> str:
    """The one that most of the last lines use, since the first ones may be titles."""
    unquoted = re.sub(r'"[^"]*"', "0", "\n".join(lines)).splitlines()
    voters = [line for line in unquoted if line.strip()][-_LINES_THAT_VOTE:]
    votes = Counter(next((mark for mark in _SEPARATORS if mark in line), " ") for line in voters)
    return max(_SEPARATORS, key=lambda mark: votes[mark])
