"""Machine code only for the loops that Python calls.

numba optimises and assembles every function on its own, and then does so again inside each caller. Here a
function that Python cannot call stays LLVM text, be it our helper or numba's own `min` or `np.empty`.
"""

import contextlib
from collections.abc import Iterator
from typing import Any

from numba.core import codegen

_WRAPPER = "_ZN7cpython"


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Waits to be linked into a caller, until somebody asks for the address of one of its functions."""

    _is_waiting = True

    def add_ir_module(self, module: Any) -> None:
        for function in module.functions:
            # A wrapper only unpacks Python's objects, but is longer than most loops.
            if function.name.startswith(_WRAPPER) and not function.is_declaration:
                function.attributes.add("noinline")
                function.attributes.add("optnone")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        """numba builds a new optimiser for each function, even for those that are only declared."""
        module.data_layout = self._codegen._data_layout
        for function in module.functions:
            if not function.is_declaration and not function.name.startswith(_WRAPPER):
                passes, builder = self._codegen._function_pass_manager()
                passes.run(function, builder)

    def finalize(self) -> None:
        self._finalized = True

    def _set_compiled_object(self, code: bytes) -> None:
        """A loop that comes from the cache while its caller compiles is machine code already."""
        self._is_waiting = False
        super()._set_compiled_object(code)

    def get_pointer_to_function(self, name: str) -> int:
        if self._is_waiting:
            if name not in _defined_in(self._final_module):
                return 0
            self._assemble()
        return int(super().get_pointer_to_function(name))

    def _get_module_for_linking(self) -> Any:
        """Only numba's own libraries ask this of a waiting one, and they expect it whole."""
        if self._is_waiting:
            self._assemble()
        return super()._get_module_for_linking()

    def _assemble(self) -> None:
        self._is_waiting, self._finalized = False, False
        module, private = self._final_module, set[str]()
        helpers, self._linking_libraries = _reached_from(self)
        for helper in helpers:
            names = _defined_in(helper._final_module)
            if not names <= private:
                module.link_in(helper._final_module, preserve=True)
            private |= names
        for symbol in (*module.functions, *module.global_variables):
            if symbol.name in private:
                symbol.linkage = "internal"
        super().finalize()


def _defined_in(module: Any) -> set[str]:
    symbols = (*module.functions, *module.global_variables)
    return {symbol.name for symbol in symbols if not symbol.is_declaration}


def _reached_from(library: _Library) -> tuple[list[Any], list[Any]]:
    """The waiting libraries that this one calls, at any depth, and the assembled ones that they all call."""
    waiting, assembled = [library], list[Any]()
    for caller in waiting:
        for called in caller._linking_libraries:
            own = waiting if getattr(called, "_is_waiting", False) else assembled
            if called not in own:
                own.append(called)
    return waiting[1:], assembled


class _Codegen(codegen.JITCPUCodegen):  # type: ignore[misc]
    def create_library(self, name: str, **options: Any) -> _Library:
        return _Library(self, name, **options)

    def set_env(self, name: str, environment: Any) -> None:
        """An environment holds the Python objects of a function that Python calls. The others have none."""
        if self._engine.is_symbol_defined(name):
            super().set_env(name, environment)


@contextlib.contextmanager
def assembling_on_demand(generator: Any) -> Iterator[None]:
    """Hold numba's compiler lock around this, so that other numba code in the process compiles as usual."""
    usual, generator.__class__ = type(generator), _Codegen
    try:
        yield
    finally:
        generator.__class__ = usual
