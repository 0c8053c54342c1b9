"""Where code comes from: the lab, an installed library, or the user's own files."""

import functools
import hashlib
import re
import site
import sys
import sysconfig
import types
from pathlib import Path
from typing import Any

import mpmath

from precisionlab import __version__

# Never the user's own code, even where they are run from a copy or a checkout.
_COMPILERS = ("numba.", "precisionlab.core.compiler.")
_LIBRARIES = ("numpy", "mpmath", "numba", "llvmlite", "ml_dtypes", "torch")


@functools.cache
def lab_build() -> str:
    """The lab's version and a hash of its source, which tells two checkouts of one version apart."""
    root, content = Path(__file__).parents[1], hashlib.sha256()
    for name in sorted(path.relative_to(root).as_posix() for path in root.rglob("*.py")):
        if "/." not in f"/{name}":  # an editor's or Jupyter's backup
            content.update((root / name).read_text("utf-8").encode())
    return f"{__version__} (source {content.hexdigest()[:12]})"


def python_version() -> str:
    """As far as it decides the bytecode."""
    return f"{sys.version_info.major}.{sys.version_info.minor}"


def package_of(module: str) -> str:
    return module.partition(".")[0]


def is_lab(module: str) -> bool:
    return package_of(module) == package_of(__name__)


def is_users(module: str) -> bool:
    """Whether a module is Python source that is neither the lab's nor installed, and so may be edited."""
    if is_lab(module) or package_of(module) in _LIBRARIES:
        return False
    if module == "__main__" or module not in sys.modules:
        return True
    contents = vars(sys.modules[module])
    if file := contents.get("__file__"):
        return is_users_file(file)
    if folders := list(contents.get("__path__", ())):
        return not _is_installed(folders[0])
    package = package_of(module)
    return package not in sys.stdlib_module_names and (package == module or is_users(package))


def is_users_file(file: str) -> bool:
    return file.endswith(".py") and not _is_installed(file)


@functools.cache
def _is_installed(path: str) -> bool:
    """In Python's own folders, or put anywhere else by a package manager, as `pip install --target` does."""
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    if any(Path(path).resolve().is_relative_to(Path(home).resolve()) for home in homes):
        return True
    return any(
        place.name in ("site-packages", "dist-packages") or place.name in _recorded_in(place.parent)
        for place in (Path(path), *Path(path).parents)
    )


@functools.cache
def _recorded_in(folder: Path) -> set[str]:
    """The files and folders in `folder` that an installer has listed as its own."""
    records = (record.read_text("utf-8", "replace") for record in folder.glob("*.dist-info/RECORD"))
    return {re.split("[/,]", line)[0] for record in records for line in record.splitlines()} - {".."}


def import_name(thing: Any) -> str | None:
    """`module:name` for library objects that must be found again, never copied.

    A copy of an mpmath function has a copy of its context, and so stays at 53 bits whatever is asked.
    A copy of one of the lab's loops is compiled anew, without the cache.
    """
    if type(thing).__module__.startswith(_COMPILERS) and is_lab(home := getattr(thing, "__module__", "")):
        name = thing.__name__
        return f"{home}:{name}" if vars(sys.modules[home]).get(name) is thing else None
    return _mpmath_names().get(id(thing))


@functools.cache
def _mpmath_names() -> dict[int, str]:
    members = {name: thing for name, thing in vars(mpmath).items() if not name.startswith("_")}
    plain = types.ModuleType | str | None
    return {id(thing): f"mpmath:{name}" for name, thing in members.items() if not isinstance(thing, plain)}
