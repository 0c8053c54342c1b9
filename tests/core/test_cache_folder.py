"""Pruning removes old entries, and nothing that is in use or is not the lab's."""

import fcntl
import os
import time

import pytest

from precisionlab.core.cache_folder import prune
from precisionlab.frontends.ascendc import store


def made(folder, name, days, size=1):
    path = folder / (name * 32 if len(name) == 1 else name)
    path.mkdir(parents=True)
    (path / "content").write_bytes(bytes(size))
    os.utime(path, (time.time() - days * 86400,) * 2)
    return path


def test_old_entries_go_and_other_files_stay(tmp_path):
    kept = {made(tmp_path, "a", 29), made(tmp_path, "thesis", 99), made(tmp_path, ".draft-" + "0" * 32, 0)}
    made(tmp_path, "b", 31)
    made(tmp_path, ".draft-" + "1" * 32, 31)
    prune(tmp_path, "*", 1 << 30)
    assert set(tmp_path.iterdir()) == {*kept, tmp_path / ".pruned"}
    later = made(tmp_path, "c", 31)
    prune(tmp_path, "*", 1 << 30)
    assert later.exists(), "it prunes once a day"


@pytest.mark.parametrize(("most_bytes", "left"), [(350_000, "abc"), (0, "ab")])
def test_past_the_limit_the_least_recently_used_go_but_never_todays(tmp_path, most_bytes, left):
    for name, days in zip("abcd", (0, 0.5, 2, 3), strict=True):
        made(tmp_path, name, days, 100_000)
    prune(tmp_path, "*", most_bytes)
    assert "".join(sorted(path.name[0] for path in tmp_path.glob("[!.]*"))) == left


@pytest.mark.parametrize("is_alone", [True, False])
def test_builds_are_pruned_only_while_nobody_else_uses_them(tmp_path, monkeypatch, is_alone):
    monkeypatch.setenv("PRECISIONLAB_CACHE", str(tmp_path))
    old = made(tmp_path / "ascendc" / "programs", "a", 31)
    with (tmp_path / "ascendc" / ".in-use").open("w") as other:
        if not is_alone:
            fcntl.flock(other, fcntl.LOCK_SH)
        store.build_folder()
        assert old.exists() != is_alone
        with pytest.raises(BlockingIOError):
            fcntl.flock(other, fcntl.LOCK_EX | fcntl.LOCK_NB)
    if not is_alone:
        store.entry_path("programs", old.name)
        assert time.time() - old.stat().st_mtime < 86400
