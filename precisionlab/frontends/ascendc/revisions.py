"""Reading source as it was at a git revision. The user's tree is never touched."""

import contextlib
import io
import os
import shutil
import subprocess
import time
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.store import digest, entry

_DATA_SUFFIXES = {".md", ".json", ".py", ".csv", ".png", ".jpg", ".pdf", ".npy", ".npz", ".bin", ".pt", ".so"}
_LARGEST_FILE = 8 << 20
_LINK_MODE = "120000"
NOT_SOURCE = ("tests", "docs", "examples")
_COPIES_KEPT = 8
_SECONDS_IN_USE = 24 * 3600


class Revision(NamedTuple):
    repository: Path
    commit: str


def repository_of(path: Path) -> Path | None:
    return next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)


def resolve_revision(path: Path, name: str) -> Revision:
    repository = repository_of(path)
    if repository is None:
        raise LabError(f"rev={name} needs a git repository, and {path} is not in one")
    try:
        commit = _git(repository, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except LabError as error:
        raise LabError(
            f"{repository} has no revision {name!r} ({error}). "
            "A shallow clone may need: git fetch --unshallow"
        ) from None
    return Revision(repository, commit.decode().strip())


def branch_point(revision: Revision) -> Revision:
    """Where HEAD left its history, so that what it has gained since is not taken for a change."""
    try:
        commit = _git(revision.repository, "merge-base", revision.commit, "HEAD")
    except LabError:  # a shallow clone, or histories that never meet
        return revision
    return revision._replace(commit=commit.decode().strip())


def changed_files(revision: Revision) -> set[Path]:
    """From the revision to the working tree: also those that are new, or gone."""
    tracked = _git(revision.repository, "diff", "--name-only", "--no-renames", "-z", revision.commit, "--")
    new = _git(revision.repository, "ls-files", "--others", "--exclude-standard", "-z")
    return {revision.repository / name for name in os.fsdecode(tracked + new).split("\0") if name}


def tracked_files(repository: Path) -> list[Path]:
    """Those that may be source, in submodules too."""
    names = os.fsdecode(_git(repository, "ls-files", "--recurse-submodules", "-z")).split("\0")
    return [repository / name for name in names if name and Path(name).suffix.lower() not in _DATA_SUFFIXES]


def holds(revision: Revision, path: Path) -> bool:
    return (copy_of(revision, path) / path.relative_to(revision.repository)).exists()


def copy_of(revision: Revision, path: Path) -> Path:
    """A folder with the repository's source files at that revision. `path` is what the user asked for."""
    inside = path.relative_to(revision.repository)
    left_out = [name for name in NOT_SOURCE if name not in inside.parts]

    def extract(folder: Path) -> None:
        _write_files(revision, folder, left_out)
        _forget_old_copies(folder.parents[1])

    # A submodule that is checked out later must give a new copy.
    submodules = sorted(str(found) for found in revision.repository.glob(".git/modules/*"))
    copy = entry("revisions", digest("files", revision.commit, *left_out, *submodules), extract)
    with contextlib.suppress(OSError):
        os.utime(copy)
    return copy


def _write_files(revision: Revision, folder: Path, left_out: list[str]) -> None:
    """Unlike `git archive`, this follows submodules and ignores the attributes for exports."""
    folder.mkdir(parents=True, exist_ok=True)
    blobs = []
    for row in filter(
        None, os.fsdecode(_git(revision.repository, "ls-tree", "-rlz", revision.commit)).split("\0")
    ):
        facts, _, name = row.partition("\t")
        (mode, kind, identifier, size), file = facts.split(), PurePosixPath(name)
        if {*left_out, "..", ".git"} & set(file.parts) or file.suffix.lower() in _DATA_SUFFIXES:
            continue
        if kind == "commit" and (revision.repository / file / ".git").exists():
            try:
                _write_files(Revision(revision.repository / file, identifier), folder / file, left_out)
            except LabError as error:
                raise LabError(
                    f"the submodule {name} lacks {identifier[:10]} ({error}); run git fetch in it"
                ) from None
        elif kind == "blob" and int(size) <= _LARGEST_FILE:
            blobs.append((mode == _LINK_MODE, identifier, folder / file))
    # Links come last, so that no file is written through one.
    blobs.sort()
    request = "".join(f"{identifier}\n" for _, identifier, _ in blobs).encode()
    contents = io.BytesIO(_git(revision.repository, "cat-file", "--batch", request=request))
    for is_link, identifier, target in blobs:
        header = contents.readline().split()
        if header[-1] == b"missing":
            raise LabError(f"{revision.repository} lacks the object {identifier}; run git fetch")
        content = contents.read(int(header[-1]) + 1)[:-1]
        target.parent.mkdir(parents=True, exist_ok=True)
        if is_link:
            target.symlink_to(os.fsdecode(content))
        else:
            target.write_bytes(content)


def _forget_old_copies(copies: Path) -> None:
    used = sorted(((copy.stat().st_mtime, copy) for copy in copies.glob("[!.]*")), reverse=True)
    for last_use, copy in used[_COPIES_KEPT:]:
        if time.time() - last_use > _SECONDS_IN_USE:
            with contextlib.suppress(OSError):
                shutil.rmtree(copy.rename(copy.with_name(f".old-{copy.name}")))


def _git(repository: Path, *arguments: str, request: bytes = b"") -> bytes:
    try:
        result = subprocess.run(
            ["git", "-C", repository, *arguments], input=request, capture_output=True, check=False
        )
    except OSError as error:
        raise LabError(f"cannot run git: {error.strerror}") from None
    if result.returncode:
        raise LabError(result.stderr.decode(errors="replace").strip())
    return result.stdout
