"""Where compiled loops and Ascend C builds are kept, and how old ones are removed.

An entry's time of modification is the time of its last use. A cache is never needed, so no error stops a run.
"""

import contextlib
import os
import re
import shutil
import time
import uuid
from pathlib import Path

import platformdirs

KEPT_DAYS = 30
_DAY = 24 * 3600
# The user may have chosen a folder that holds other things. Ours are named by a hash, and so are drafts.
_OWN_NAME = re.compile(r"(\.|\.draft-)?[0-9a-f]{32,64}(\.\w+)?")


def cache_folder() -> Path:
    return Path(os.environ.get("PRECISIONLAB_CACHE") or platformdirs.user_cache_dir("precisionlab"))


def mark_used(entry: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(entry)


def prune(folder: Path, pattern: str, most_bytes: int) -> None:
    """Once a day, remove the entries that are old, and the least recently used of those past `most_bytes`.

    What was used in the last day always stays, and so does a draft that another process is writing.
    """
    now, note = time.time(), folder / ".pruned"
    with contextlib.suppress(OSError):
        if note.exists() and abs(now - note.stat().st_mtime) < _DAY:
            return
        note.touch()
        total = 0
        for used, entry in sorted(_entries(folder, pattern), reverse=True):
            with contextlib.suppress(OSError):
                is_old = now - used > KEPT_DAYS * _DAY
                total += 0 if is_old else _size(entry)
                if is_old or (total > most_bytes and now - used > _DAY):
                    _remove(entry)


def _entries(folder: Path, pattern: str) -> list[tuple[float, Path]]:
    found = []
    for entry in folder.glob(pattern):
        if _OWN_NAME.fullmatch(entry.name):
            with contextlib.suppress(OSError):
                found.append((entry.stat().st_mtime, entry))
    return found


def _size(entry: Path) -> int:
    inside = (Path(parent, name) for parent, _, names in os.walk(entry) for name in names)
    return sum(path.lstat().st_size for path in (entry, *inside))


def _remove(entry: Path) -> None:
    if entry.is_dir():
        # Renamed first, so that a run which is killed leaves no half of an entry under its name.
        shutil.rmtree(entry.rename(entry.with_name(f".draft-{uuid.uuid4().hex}")))
    else:
        entry.unlink()
