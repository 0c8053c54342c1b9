"""Work that is shared with further processes."""

import os
import time

import psutil
import pytest

from precisionlab.suite import running
from precisionlab.suite.lanes import shared_out
from precisionlab.suite.suite_file import read_suite


def square(piece):
    """The first piece waits until another process has begun one. A `fragile` process dies there."""
    number, parent, flag, fragile = piece
    if os.getpid() != parent:
        os.write(1, b"noise")
        flag.touch()
        if fragile:
            os._exit(1)
    deadline = time.monotonic() + 60
    while not flag.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    return number**2, os.getpid()


@pytest.mark.parametrize("fragile", [False, True])
def test_every_piece_is_done_in_order(tmp_path, monkeypatch, fragile):
    # Some installations print as Python starts.
    (tmp_path / "sitecustomize.py").write_text("print('Welcome', flush=True)")
    monkeypatch.syspath_prepend(tmp_path)
    pieces = [(number, os.getpid(), tmp_path / "flag", fragile) for number in range(21)]
    squares, processes = zip(*shared_out(square, pieces, 2, lambda: None), strict=True)
    assert list(squares) == [number**2 for number in range(21)]
    assert len(set(processes)) == (1 if fragile else 2)


def interrupted(parent):
    if os.getpid() == parent:
        raise KeyboardInterrupt
    time.sleep(600)


def test_an_interruption_leaves_no_process():
    before = set(psutil.Process().children())
    with pytest.raises(KeyboardInterrupt):
        shared_out(interrupted, [os.getpid()] * 4, 2, lambda: None)
    assert set(psutil.Process().children()) <= before


def test_the_standard_suite_gives_the_same_as_one_of_many_cases(monkeypatch):
    suite = read_suite().select(["sqrt-950-fp16-*"])
    alone = running.Runner(threads=1).run_suite(suite)
    monkeypatch.setattr(running, "_MANY_CASES", 2)
    assert running.Runner(threads=2).run_suite(suite).to_text() == alone.to_text()
