"""A cache of machine code that cannot go stale.

numba's own cache watches only the file that defines a loop, so an edit to an inlined helper leaves
old code in use. It also fails where nothing is writable, and its shared index can mix up two
processes' entries. Here every entry is one file, named by a hash of all that went into it.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, serialize

from precisionlab.files import write_atomically

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (precisionlab[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def cache_folder() -> Path:
    return Path(os.environ.get("PRECISIONLAB_CACHE") or platformdirs.user_cache_dir("precisionlab"))


@functools.cache
def _read_module(module: str) -> tuple[bytes, tuple[str, ...]]:
    """A module's source, and the names in this package that it imports. Empty for a non-module."""
    stem = _ROOT.joinpath(*module.split("."))
    for path in (stem.with_suffix(".py"), stem / "__init__.py"):
        if path.is_file():
            source = path.read_bytes()
            imported = []
            for origin, names in _IMPORT.findall(source.decode()):
                imported += [origin, *(f"{origin}.{name}" for name in re.findall(r"\w+", names))]
            return source, tuple(imported)
    return b"", ()


@functools.cache
def _source_stamp(module: str) -> str:
    """A hash of a module and of everything in this package that it imports, at any depth."""
    seen, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in seen:
            seen.add(name)
            pending += _read_module(name)[1]
    return hashlib.sha256(b"".join(_read_module(name)[0] for name in sorted(seen))).hexdigest()


def helpers_of(function: Callable[..., Any]) -> list[Any]:
    """The compiled functions that `function` closes over. Nothing else may be closed over."""
    return [cell.cell_contents.py_func for cell in function.__closure__ or ()]


class _Entries:
    """Stands in for numba's index file. A cache that cannot be read or written is only slower."""

    def _path(self, key: str) -> Path:
        return cache_folder() / "compiled" / hashlib.sha256(key.encode()).hexdigest()

    def load(self, key: str) -> Any:
        with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(self._path(key).read_bytes())
        return None

    def save(self, key: str, code: Any) -> None:
        with contextlib.suppress(OSError):
            write_atomically(self._path(key), serialize.dumps(code))


class _Coder(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self) -> None:
        """Skips the search for a writable folder."""


class _Cache(caching.Cache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__qualname__
        self._impl = _Coder()
        self._cache_path = str(cache_folder())
        self._cache_file = _Entries()
        # Read at import, so that the stamp describes the source that is running.
        self._stamps = [_source_stamp(part.__module__) for part in (function, *helpers_of(function))]
        self._place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        self.enable()

    def _index_key(self, signature: Any, codegen: Any) -> str:
        versions = numba.__version__, llvmlite.__version__, sys.version
        return repr((self._place, self._stamps, signature, codegen.magic_tuple(), versions))

    def _save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            self._cache_file.save(self._index_key(signature, result.codegen), self._impl.reduce(result))


def attach_cache(dispatcher: Any) -> None:
    """Give a loop of this package the cache. Without its source there is nothing to stamp, so no cache."""
    if hasattr(dispatcher, "py_func") and _read_module(dispatcher.py_func.__module__)[0]:
        dispatcher._cache = _Cache(dispatcher.py_func)
