"""A line that says why the user waits, and goes away afterwards. Logs and pipes never get it."""

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any


def notebook_shell() -> Any:
    """IPython's shell, if this process is a notebook's kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


@contextlib.contextmanager
def notice(text: str) -> Iterator[None]:
    """Show `text` meanwhile: on standard error if that is a terminal, or under a notebook's cell."""
    if shell := notebook_shell():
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
