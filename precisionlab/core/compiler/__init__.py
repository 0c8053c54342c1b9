"""How hot loops are compiled: one set of flags, a safe cache, and the few intrinsics that numba lacks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from precisionlab.core.compiler.cache import helpers_of
from precisionlab.core.compiler.dispatchers import Helper, Loop
from precisionlab.core.compiler.intrinsics import (
    bits32,
    bits64,
    float32_of,
    float64_of,
    fma,
    horner,
    likely,
    prefetch,
)

__all__ = [
    "bits32",
    "bits64",
    "float32_of",
    "float64_of",
    "fma",
    "horner",
    "inline",
    "jit",
    "likely",
    "prefetch",
]

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile a loop that Python calls, and keep its machine code between runs.

    The loop may close over `inline` functions, so that one factory serves many operations.
    """
    return _compiled(function, Loop)


def inline(function: Function) -> Function:
    """Compile a scalar helper into the loops that call it, so that they can vectorise."""
    return _compiled(function, Helper)


def _compiled(function: Function, kind: type[Loop | Helper]) -> Function:
    if numba.config.DISABLE_JIT:
        return function
    for helper in helpers_of(function):
        # Loops from one factory need their own symbol names, or cached ones collide when loaded.
        function.__qualname__ += f".{helper.__module__}.{helper.__qualname__}"
    return cast(Function, kind(function))
