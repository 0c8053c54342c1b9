"""Where an instruction is written, in Python or in C++."""

import functools
import linecache
import os
import sys
from types import CodeType, FrameType
from typing import NamedTuple

# The lab's way from a user's line to the instruction, and NumPy's and torch's.
_PLUMBING = (
    "precisionlab.program.",
    "precisionlab.core.",
    "precisionlab.catalog.instructions",
    "precisionlab.frontends.tracing.",
    "precisionlab.tools.explain.",
    "numpy.",
    "torch.",
    "contextlib",
)


class Site(NamedTuple):
    """Two instructions come from one place in the source exactly when their sites are equal."""

    file: str = ""
    line: int = 0
    """0 for an instruction that is a kernel by itself, and so is written nowhere."""
    column: int = 0
    function: str = ""
    callers: tuple["Site", ...] = ()
    """Outermost first."""
    end: tuple[int, int] = (0, 0)
    """The line and column where the expression ends, which tell a * b from a * b * c."""
    text: str = ""
    """The line itself, where the file may not hold it any more."""
    callee: str = ""
    """In C++: the function that is called, by its mangled name."""
    by_way_of: str = ""
    """In C++: FILE:LINE of the call itself, where that is in shared code which this line uses."""

    @property
    def source(self) -> str:
        """The expression alone where it ends on its line, else the whole line. Empty if unreadable."""
        line = self.text or linecache.getline(self.file, self.line)
        if self.end[0] == self.line:
            line = line.encode()[self.column : self.end[1]].decode(errors="ignore")
        return line.strip()

    @property
    def stack(self) -> str:
        return " > ".join(f"{call.function}:{call.line}" for call in (*self.callers, self) if call.line)

    @property
    def portable(self) -> "Site":
        """Without file names, which a function loses when it is pickled."""
        return self._replace(file="", by_way_of="", callers=tuple(call.portable for call in self.callers))

    @property
    def as_written(self) -> "Site":
        """What has one mode. A Python function can take a mode from its caller, and a line of C++ cannot."""
        return self._replace(callers=(), callee="C++") if self.callee else self

    def __str__(self) -> str:
        return f"{os.path.basename(self.file)}:{self.line}" if self.line else ""


NOWHERE = Site()


@functools.lru_cache(maxsize=256)
def _positions(code: CodeType) -> list[tuple[int | None, ...]]:
    return list(code.co_positions())


def _site_of(frame: FrameType) -> Site:
    code, offset = frame.f_code, frame.f_lasti
    line, end_line, column, end_column = _positions(code)[offset // 2]
    # Where Python keeps no columns, the place in the bytecode tells the calls on a line apart.
    end = (0, offset) if end_line is None or end_column is None else (end_line, end_column)
    return Site(code.co_filename, line or frame.f_lineno, column or 0, code.co_name, end=end)


def call_site(outermost: FrameType) -> Site:
    """The Python calls between the frame `outermost` and the instruction now being issued."""
    calls = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame is not outermost:
        if not frame.f_globals.get("__name__", "").startswith(_PLUMBING):
            calls.append(_site_of(frame))
        frame = frame.f_back
    return calls[0]._replace(callers=tuple(calls[:0:-1])) if calls else NOWHERE
