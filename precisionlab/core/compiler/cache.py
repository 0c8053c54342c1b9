"""A cache of machine code that cannot go stale.

numba's own cache watches only the file that defines a loop, so an edit to an inlined helper leaves
old code in use. It also fails where nothing is writable, and its shared index can mix up two
processes' entries. Here every entry is one file, named by a hash of all that went into it.
"""

import contextlib
import dis
import functools
import hashlib
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core import caching, serialize
from numba.core.extending import _Intrinsic
from numba.core.runtime import rtsys

from precisionlab.core.cache_folder import cache_folder, mark_used, prune
from precisionlab.core.files import write_atomically

# The flags, the pipeline and the intrinsics go into every loop. Read at import, like the code that runs.
_COMPILER = hashlib.sha256(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))
).digest()
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MOST_BYTES = 256 << 20
_BEING_DESCRIBED: set[FunctionType] = set()


def helpers_of(function: Callable[..., Any]) -> list[Any]:
    """The compiled functions that `function` closes over. Nothing else may be closed over."""
    return [cell.cell_contents.py_func for cell in function.__closure__ or ()]


@functools.cache
def _stamp(function: Any) -> str:
    """A hash of a function's code, and of every function and constant that it reaches by name."""
    used = _described(function.__code__, function.__globals__, ())
    parts = [function.__module__, function.__qualname__, *used, *map(_stamp, helpers_of(function))]
    return hashlib.sha256(repr([*parts, function.__defaults__]).encode()).hexdigest()


def _described(thing: Any, namespace: dict[str, Any], names: tuple[str, ...]) -> Iterator[object]:
    """`names` are those that the code mentions, of which some are globals, and some their attributes."""
    if hasattr(thing, "py_func"):
        yield _stamp(thing.py_func), sorted(thing.targetoptions.items())
    elif isinstance(thing, CodeType):
        yield thing.co_code, thing.co_names, thing.co_argcount
        # An attribute may have the name of a global, which it does not reach.
        loaded = [step.argval for step in dis.get_instructions(thing) if step.opname == "LOAD_GLOBAL"]
        reached = [namespace[name] for name in dict.fromkeys(loaded) if name in namespace]
        for part in (*thing.co_consts, *reached):
            yield from _described(part, namespace, thing.co_names)
    elif isinstance(thing, ModuleType) and thing.__name__.startswith("precisionlab"):
        for name in filter(vars(thing).__contains__, names):
            yield from _described(vars(thing)[name], namespace, ())
    elif isinstance(thing, _Intrinsic):
        yield from _described(thing._defn, namespace, ())
    elif isinstance(thing, FunctionType) and thing.__module__.startswith("precisionlab."):
        yield from _described_generator(thing)
    elif isinstance(thing, tuple):
        yield type(thing).__name__, getattr(thing, "_fields", ()), len(thing)
        for part in thing:
            yield from _described(part, namespace, ())
    elif isinstance(thing, np.ndarray):
        yield thing.dtype, thing.shape, thing.tobytes()
    elif isinstance(thing, type | ModuleType) or callable(thing):
        yield getattr(thing, "__name__", thing), getattr(thing, "_fields", ())
    else:
        yield thing


def _described_generator(function: FunctionType) -> Iterator[object]:
    """The plain Python behind an intrinsic, which may call itself."""
    yield function.__qualname__
    if function not in _BEING_DESCRIBED:
        _BEING_DESCRIBED.add(function)
        try:
            closed_over = [cell.cell_contents for cell in function.__closure__ or ()]
            for part in (function.__code__, function.__defaults__, *closed_over):
                yield from _described(part, function.__globals__, ())
        finally:
            _BEING_DESCRIBED.remove(function)


class _Entries:
    """Stands in for numba's index file. An entry that cannot be read, or is damaged, is compiled again."""

    def _path(self, key: str) -> Path:
        return cache_folder() / "compiled" / hashlib.sha256(key.encode()).hexdigest()

    def load(self, key: str) -> Any:
        with contextlib.suppress(OSError, ImportError, AttributeError):
            path = self._path(key)
            stored = path.read_bytes()
            checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(content).digest():
                mark_used(path)
                return pickle.loads(content)
        return None

    def save(self, key: str, code: Any) -> None:
        content = serialize.dumps(code)
        with contextlib.suppress(OSError):
            write_atomically(self._path(key), hashlib.sha256(content).digest() + content)
        # An entry is read in one step, so no other process can miss it later.
        prune(self._path(key).parent, "*", _MOST_BYTES)


class _Coder(caching.CompileResultCacheImpl):  # type: ignore[misc]
    def __init__(self) -> None:
        """Skips the search for a writable folder."""


class Cache(caching.Cache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._function = function.__qualname__, function
        self._impl = _Coder()
        self._cache_path = str(cache_folder())
        self._cache_file = _Entries()
        self.enable()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Machine code needs numba's runtime, but not the many modules that its compiler loads."""
        rtsys.initialize(context)
        return self._load_overload(signature, context)

    def _index_key(self, signature: Any, codegen: Any) -> str:
        versions = numba.__version__, llvmlite.__version__, np.__version__, sys.version, _COMPILER
        # A signature shows a named tuple's types, but not which field is which.
        fields = [getattr(argument, "fields", ()) for argument in getattr(signature, "args", signature)]
        return repr((_stamp(self._function), signature, fields, codegen.magic_tuple(), versions))

    def _save_overload(self, signature: Any, result: Any) -> None:
        if self._impl.check_cachable(result):
            self._cache_file.save(self._index_key(signature, result.codegen), self._impl.reduce(result))
