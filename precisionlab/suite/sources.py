"""Finding the code and the files that a suite or a command line names."""

import contextlib
import functools
import importlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from precisionlab.catalog.references import REFERENCES
from precisionlab.catalog.registry import CATALOGUE, named_reference, op
from precisionlab.core.errors import LabError
from precisionlab.frontends.golden import Golden, golden
from precisionlab.program.kernel import Kernel
from precisionlab.suite.failures import USER_MODULE, describe_failure, nearest

READINGS = ("torch", "numpy", "torch64", "numpy64")
"""How a user's function may be read: traced into a kernel, or called on float64 tensors or arrays."""


def names_values(name: str | None) -> bool:
    """Whether a reference is a file of stored values."""
    return name is not None and name.strip().lower().endswith(".npy")


def names_code(name: str | None) -> bool:
    """Whether a subject or reference is `file.py:name` or `module:name`, and not a catalogue name."""
    return name is not None and (":" in name or name.endswith(".py")) and not names_values(name)


def is_ascendc(name: object) -> bool:
    return str(name).strip().lower().startswith("ascendc:")


def built_in(name: str) -> Kernel:
    if name.lower() in REFERENCES.keys() - CATALOGUE.keys():
        raise LabError(f"{name} is only a reference: no chip has it. Hold a kernel of your own against it")
    return op(name)


class Sources:
    """Paths and code relative to one folder. Each Sources reads a user's file afresh, once.

    Those files never stay in `sys.modules`, so cloudpickle sends their kernels to workers by value.
    """

    def __init__(self, folder: Path | str = ".") -> None:
        self.folder = Path(folder)
        self._modules: dict[str, ModuleType] = {}

    def path(self, name: str) -> Path:
        return self.folder / Path(name.replace("\\", "/")).expanduser()

    def subject(self, name: str, options: Mapping[str, Any] | None = None, reading: str | None = None) -> Any:
        """A Kernel or a plain callable, with the options bound. `reading` is for a plain function alone."""
        if is_ascendc(name):
            from precisionlab.frontends.ascendc.subject import load_source

            return load_source(name.partition(":")[2].strip().replace("\\", "/"), self.folder, options or {})
        found = _read_as(self._callable(name), reading) if names_code(name) else built_in(name)
        if isinstance(found, Kernel | Golden):
            return found.bind(**options or {})
        if not options:
            return found
        bound: Any = functools.partial(found, **options)
        bound.__name__, bound.__module__ = name.rpartition(":")[2], getattr(found, "__module__", None)
        return bound

    def reference(self, name: str | None, reading: str | None = None) -> Any:
        if name is None:
            if reading is not None:
                raise LabError("reference_as says how to read a reference, and none is given")
            return None
        if names_values(name):
            from precisionlab.io.loading import load

            return Golden(load(path := self.path(name.strip())), name=path.name)
        if is_ascendc(name):
            return self.subject(name)
        return _read_as(self._callable(name), reading) if names_code(name) else named_reference(name)

    def _callable(self, name: str) -> Any:
        home, _, attributes = (part.strip() for part in name.rpartition(":"))
        if not home or not attributes or attributes.endswith(".py"):
            raise LabError(f"{name!r} must name a file and a function in it, as in my_kernels.py:sigmoid")
        found: Any = self.module(home)
        for attribute in attributes.split("."):
            if not hasattr(found, attribute):
                known = [key for key, value in vars(found).items() if callable(value) and key[0] != "_"]
                raise nearest(f"name in {home}", attribute, known)
            found = getattr(found, attribute)
        if not callable(found):
            raise LabError(f"{name} is a {type(found).__name__}, not a kernel or a function")
        return found

    def module(self, home: str) -> ModuleType:
        if home not in self._modules:
            self._modules[home] = (
                self._run_file(self.path(home)) if home.endswith(".py") else self._import(home)
            )
        return self._modules[home]

    def _import(self, name: str) -> ModuleType:
        with _importing_from(self.folder, name):
            return importlib.import_module(name)

    def _run_file(self, path: Path) -> ModuleType:
        source = path.read_bytes()
        module = ModuleType(USER_MODULE)
        module.__file__ = str(path.resolve())
        with _importing_from(path.parent, path.name):
            sys.modules[USER_MODULE] = module  # dataclasses look their module up
            exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
        return module


def _read_as(function: Any, reading: str | None) -> Any:
    """What already is a kernel or a golden stays so, since one key may serve several cases or sides."""
    if reading is None or isinstance(function, Kernel | Golden):
        return function
    if reading.endswith("64"):
        return golden(function, torch=reading == "torch64")
    from precisionlab.frontends.tracing.kernel import from_numpy, from_torch

    return from_torch(function) if reading == "torch" else from_numpy(function)


@contextlib.contextmanager
def _importing_from(folder: Path, what: str) -> Iterator[None]:
    """Let code import its neighbours in `folder`, and forget them afterwards."""
    folder, before, no_bytecode = folder.resolve(), set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    # Cached bytecode would hide an edit of the same length made within a second.
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        yield
    except (Exception, SystemExit) as error:
        raise LabError(f"cannot load {what}: {describe_failure(error)}") from error
    finally:
        sys.dont_write_bytecode = no_bytecode
        sys.path.remove(str(folder))
        sys.modules.pop(USER_MODULE, None)
        for name in set(sys.modules) - before:
            top, file = name.partition(".")[0], Path(getattr(sys.modules[name], "__file__", None) or "")
            if top not in before and (file == folder / f"{top}.py" or file.is_relative_to(folder / top)):
                del sys.modules[name]
