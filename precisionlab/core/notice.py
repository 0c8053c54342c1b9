"""A line that says why the user waits, and goes away afterwards. Logs and pipes never get it."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def notice(text: str) -> Iterator[None]:
    """Show `text` meanwhile: on standard error if that is a terminal, or under a notebook's cell."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        line = _line_of_cell(getattr(shell, "execution_count", 0))
        line.update({"text/plain": text}, raw=True)
        try:
            yield
        finally:
            line.update({"text/plain": ""}, raw=True)
    elif sys.stderr is not None and sys.stderr.isatty():
        from tqdm import tqdm  # it keeps the line apart from the progress bars

        with tqdm(desc=text, bar_format="{desc}", leave=False):
            yield
    else:
        yield


@functools.lru_cache(maxsize=1)
def _line_of_cell(_cell: int) -> Any:
    """An output cannot be removed, so all the notices of a cell share one."""
    return sys.modules["IPython.display"].display({"text/plain": ""}, raw=True, display_id=True)
