"""Cached machine code must be reused, never stale, and never needed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import precisionlab

PROBE = """
from precisionlab.probe_loop import loop
print(loop(1.0), sum(loop.stats.cache_hits.values()))
"""


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "precisionlab"
    shutil.copytree(Path(precisionlab.__file__).parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "probe_loop.py").write_text(
        "from precisionlab.core.compiler import jit\n"
        "from precisionlab.probe_helper import helper\n"
        "@jit\ndef loop(x):\n    return helper(x)\n"
    )
    set_helper(copy, "x + 1")
    return copy


def set_helper(package, body, before=""):
    source = f"from precisionlab.core.compiler import inline\n{before}\n"
    source += f"@inline\ndef helper(x):\n    return {body}\n"
    (package / "probe_helper.py").write_text(source)


def probe(package, cache, code=PROBE):
    environment = {**os.environ, "PRECISIONLAB_CACHE": str(cache), "PYTHONPATH": ""}
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, cwd=package.parent, env=environment, text=True).split()


def test_code_is_reused_until_a_helper_in_another_file_changes(package, tmp_path):
    assert probe(package, tmp_path / "cache") == ["2.0", "0"]
    assert probe(package, tmp_path / "cache") == ["2.0", "1"]
    set_helper(package, "x + 2")
    assert probe(package, tmp_path / "cache") == ["3.0", "0"]


def test_nothing_needs_to_be_writable(package, tmp_path):
    before = set(package.rglob("*"))
    (tmp_path / "file").touch()
    assert probe(package, tmp_path / "file" / "cache") == ["2.0", "0"]
    assert set(package.rglob("*")) == before


def test_only_the_constants_that_a_loop_uses_count(package, tmp_path):
    runs = []
    for table, unused in (("1.0", 0), ("1.0", 1), ("2.0", 1)):
        set_helper(
            package, "x + TABLE[0]", f"import numpy\nTABLE = numpy.array([{table}])\nUNUSED = {unused}"
        )
        runs.append(probe(package, tmp_path / "cache"))
    assert runs == [["2.0", "0"], ["2.0", "1"], ["3.0", "0"]]


@pytest.mark.parametrize(
    "spoil", [lambda data: data[:900] + bytes(512) + data[1412:], lambda data: data[:-1], lambda data: b""]
)
def test_a_damaged_entry_is_compiled_again(package, tmp_path, spoil):
    probe(package, tmp_path / "cache")
    (entry,) = (tmp_path / "cache" / "compiled").glob("[!.]*")
    entry.write_bytes(spoil(entry.read_bytes()))
    assert [probe(package, tmp_path / "cache") for _ in range(2)] == [["2.0", "0"], ["2.0", "1"]]


def test_an_intrinsic_outside_the_compiler_counts_with_the_python_that_it_calls(package, tmp_path):
    runs = []
    for operation in ("fadd", "fadd", "fsub"):
        before = (
            "import numba\n"
            f"def emit(builder, x, again=True):\n"
            f"    return emit(builder, x, False) if again else builder.{operation}(x, x)\n"
            "@numba.extending.intrinsic\n"
            "def twice(context, x):\n"
            "    return x(x), lambda context, builder, signature, operands: emit(builder, operands[0])"
        )
        set_helper(package, "twice(x)", before)
        runs.append(probe(package, tmp_path / "cache"))
    assert runs == [["2.0", "0"], ["2.0", "1"], ["0.0", "0"]]


def test_compiling_prunes_the_cache_and_a_use_renews_an_entry(package, tmp_path):
    folder = tmp_path / "cache" / "compiled"
    folder.mkdir(parents=True)
    (stale := folder / ("0" * 64)).touch()
    os.utime(stale, (0, 0))
    probe(package, folder.parent)
    (entry,) = folder.glob("[!.]*")
    assert entry != stale
    os.utime(entry, (0, 0))
    assert probe(package, folder.parent) == ["2.0", "1"]
    assert entry.stat().st_mtime > 0


@pytest.mark.parametrize(
    "runs",
    [("inner", "loop inner", "loop"), ("inner loop", "loop"), ("loop inner", "inner", "loop inner")],
    ids=["the inner one cached first", "used first", "compiled for its caller"],
)
def test_a_loop_that_calls_another_is_whole_in_the_cache(package, tmp_path, runs):
    set_helper(
        package, "inner(x)", "from precisionlab.core.compiler import jit\ninner = jit(lambda x: x + 1)"
    )
    imports = "from precisionlab.probe_loop import loop; from precisionlab.probe_helper import inner\n"
    for names in map(str.split, runs):
        code = imports + "\n".join(f"print({name}(1.0))" for name in names)
        assert probe(package, tmp_path / "cache", code) == ["2.0"] * len(names)
