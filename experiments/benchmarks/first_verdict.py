"""How long the first verdict on a small Ascend C operator takes, and the second.

The C++ build cache starts empty. numba's cache is warm.
"""

import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from precisionlab.core.cache_folder import cache_folder

FIX = Path(__file__).parents[1] / "ascendc" / "div-fix.toml"


def verdict(cache: Path) -> str:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "precisionlab", "verify", FIX]
    subprocess.run(
        command, env=os.environ | {"PRECISIONLAB_CACHE": str(cache)}, check=True, capture_output=True
    )
    after, elapsed = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return f"{elapsed:.1f} s, {used:.1f} s of CPU"


def main() -> None:
    verdict(cache_folder())
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(cache_folder() / "compiled", Path(folder, "compiled"))
        print(f"first verdict: {verdict(Path(folder))}")
        print(f"second verdict: {verdict(Path(folder))}")


if __name__ == "__main__":
    main()
