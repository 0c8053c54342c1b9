"""The build cache. An entry is named by a hash of all that went into it, and appears in one step."""

import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Mapping
from pathlib import Path

from precisionlab.core.cache_folder import cache_folder, mark_used, prune

_MOST_BYTES = 4 << 30


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        total.update(b"%d:%b" % (len(data), data))
    return total.hexdigest()[:32]


def build_folder() -> Path:
    """A cache that cannot be written is only slower: a temporary folder then stands in."""
    folder = cache_folder().resolve() / "ascendc"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return Path(_temporary_folder().name)
    if not os.access(folder, os.W_OK):
        return Path(_temporary_folder().name)
    _claim(folder)
    return folder


@functools.cache
def _claim(folder: Path) -> None:
    """A process keeps paths of entries while it lives, and so a shared lock. It prunes only if alone."""
    import fcntl  # not on Windows, where the rest of the lab must still load

    with contextlib.suppress(OSError):
        lock = os.open(folder / ".in-use", os.O_RDWR | os.O_CREAT, 0o666)
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            prune(folder, "*/*", _MOST_BYTES)
        fcntl.flock(lock, fcntl.LOCK_SH)


@functools.cache
def _temporary_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="precisionlab-")


def entry_path(kind: str, name: str) -> Path:
    path = build_folder() / kind / name
    mark_used(path)
    return path


def entry(kind: str, name: str, make: Callable[[Path], object]) -> Path:
    """The file or folder of this name. If it is missing, `make` writes it at the path that it is given."""
    target = entry_path(kind, name)
    if target.exists():
        return target
    drafts = target.with_name(f".draft-{uuid.uuid4().hex}")
    drafts.mkdir(parents=True)
    try:
        make(drafts / name)
        try:
            (drafts / name).replace(target)
        except OSError:
            if not target.exists():  # otherwise another process made the same folder first
                raise
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
    return target


def stored_texts(files: Mapping[str, str]) -> Path:
    """A folder that holds these generated files, by their relative names."""

    def write(folder: Path) -> None:
        folder.mkdir()
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(os.fsencode(text))

    return entry("generated", digest(*(part for file in sorted(files.items()) for part in file)), write)
