"""The objects that `jit` and `inline` put in a function's place."""

import contextlib
import functools
import gc
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from numba.core.dispatcher import _FunctionCompiler  # type: ignore[attr-defined]
from numba.core.registry import CPUDispatcher

from precisionlab.core.compiler.cache import Cache
from precisionlab.core.compiler.libraries import assembling_on_demand
from precisionlab.core.compiler.pipeline import Lean, WideVectors
from precisionlab.core.notice import notice

# Never fastmath: it erases error-free sums and NaN tests. NumPy's error model lets x/0 give infinity.
_FLAGS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_NUMBERS = itertools.count(1)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Compiling makes many objects, which Python would search for garbage again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class _Compiler(_FunctionCompiler):  # type: ignore[misc]
    """Runs under numba's compiler lock, and only where the cache has no entry."""

    def compile(self, argument_types: Any, return_type: Any) -> Any:
        with contextlib.ExitStack() as stack:
            if not self.targetdescr.typing_context.callstack:  # else this is part of another loop
                stack.enter_context(notice(f"Compiling for this CPU, only once: loop {next(_NUMBERS)}"))
            stack.enter_context(_collector_paused())
            stack.enter_context(assembling_on_demand(self.targetdescr.target_context.codegen()))
            return super().compile(argument_types, return_type)


class Loop(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function, targetoptions=_FLAGS)
        self._compiler = _Compiler(function, self.targetdescr, _FLAGS, {}, WideVectors)
        self._cache = Cache(function)


class Helper(CPUDispatcher):  # type: ignore[misc]
    """Has no machine code of its own. A call from Python goes to a Loop of the same function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        flags = _FLAGS | {"forceinline": True, "no_cpython_wrapper": True}
        super().__init__(function, targetoptions=flags, pipeline_class=Lean)

    @functools.cached_property
    def _as_loop(self) -> Loop:
        return Loop(self.py_func)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._as_loop(*arguments, **options)
