"""numba's usual pipeline, asking for the widest vectors that the CPU has.

On AVX-512 processors LLVM keeps to 256 bits unless a function says otherwise, to spare programs that
are mostly scalar. Ours are not. The width changes no result.
"""

from typing import Any

from numba.core import compiler, compiler_machinery, lowering, typed_passes


class _Lower(lowering.Lower):  # type: ignore[misc]
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        # llvmlite's own `add` knows only attributes without a value.
        set.add(self.function.attributes, '"prefer-vector-width"="512"')


class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "precisionlab_wide_lowering"
    lowering_class = _Lower


compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(_Lowering)


class WideVectors(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, text)
            for step, text in manager.passes
        ]
        manager.finalize()
        return [manager]
