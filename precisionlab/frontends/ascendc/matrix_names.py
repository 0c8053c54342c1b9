"""The matrix unit's names are declared only for a kernel that can be refused where it reaches one.

The lab runs vector cores alone. Code that is set apart for the matrix cores would never be reached, and the
kernel would seem to run without it. Such a kernel gets no declarations, so that its build is refused.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from precisionlab.frontends.ascendc.cpp_text import code_only, read_source

MATRIX_NAMES = r"Matmul(?:Type|Impl)?|MmadParams|LoadData2[Dd]\w*Params\w*|FixpipeParams\w*|CubeFormat"
_USES_MATRIX = re.compile(rf"\b(?:{MATRIX_NAMES}|using\s+namespace\s+matmul)\b")
_TELLS_CORES_APART = re.compile(r"\b(?:ASCEND_IS_\w*AI[CV]|g_coreType|__DAV_\w*(?:CUBE|VEC)__)\b")


def matrix_names(kernel_text: str, files: Iterable[Path]) -> str:
    """Their declarations, for this preprocessed kernel and the user's files that went into it."""
    if not _USES_MATRIX.search(kernel_text):
        return ""
    if any(_TELLS_CORES_APART.search(code_only(read_source(file))) for file in files):
        return ""
    return '#include "precisionlab/matrix.h"\n'
