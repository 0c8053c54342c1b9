"""numba's usual pipeline, asking for the widest vectors that the CPU has, two at a time.

On AVX-512 processors LLVM keeps to 256 bits unless a function says otherwise, to spare programs that
are mostly scalar. Ours are not, and their bodies are long chains, which run faster side by side. Neither
changes a result.

It also leaves out work that a function does not need, since users wait while it compiles.
"""

from types import CodeType
from typing import Any

from llvmlite import ir
from numba.core import compiler, compiler_machinery, lowering, typed_passes, untyped_passes

from precisionlab.core.compiler.borrowing import only_borrows
from precisionlab.core.compiler.operators import remembering_types

# The one fuses whole-array arithmetic, which loops do not have. The other reports on `parallel=True`.
_NEVER_NEEDED = {typed_passes.NopythonRewrites, typed_passes.DumpParforDiagnostics}
_FOR_INNER_FUNCTIONS = {untyped_passes.InlineClosureLikes, untyped_passes.MakeFunctionToJitFunction}


class _Lower(lowering.Lower):  # type: ignore[misc]
    def delvar(self, name: str) -> None:
        """Deleting a variable only drops its reference, if it holds one."""
        if self.context.enable_nrt:
            super().delvar(name)


class _LowerWide(_Lower):
    def setup_function(self, description: Any) -> None:
        super().setup_function(description)
        # llvmlite's own `add` knows only attributes without a value.
        set.add(self.function.attributes, '"prefer-vector-width"="512"')

    def post_lower(self) -> None:
        super().post_lower()
        earlier = set()
        for block in self.function.blocks:
            earlier.add(block)
            if block.terminator is not None and any(target in earlier for target in _targets(block)):
                block.terminator.set_metadata("llvm.loop", _two_at_a_time(self.module))
                # Inside another function a loop has too few registers. numba may insist, for a helper.
                if "alwaysinline" not in self.function.attributes:
                    self.function.attributes.add("noinline")


def _targets(block: Any) -> list[Any]:
    return [operand for operand in block.terminator.operands if isinstance(operand, ir.Block)]


def _two_at_a_time(module: Any) -> Any:
    """Loop metadata, whose first operand must be the node itself."""
    hint = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(2)])
    node = ir.MDValue(module, [], name=str(len(module.metadata)))
    node.operands = (node, hint)
    return node


class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "precisionlab_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        if only_borrows(state):
            state.targetctx = state.targetctx.subtarget(enable_nrt=False)
        return bool(super().run_pass(state))


class _WideLowering(_Lowering):
    _name = "precisionlab_wide_lowering"
    lowering_class = _LowerWide


for _pass in (_Lowering, _WideLowering):
    compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)(_pass)


class Lean(compiler.CompilerBase):  # type: ignore[misc]
    """For helpers, which take their vectors from the loop that they become part of."""

    lowering_pass = _Lowering

    def define_pipelines(self) -> list[Any]:
        remembering = self.state.typingctx = remembering_types(self.state.typingctx)
        self.state.targetctx = self.state.targetctx.subtarget(typing_context=remembering)
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        has_inner = any(isinstance(constant, CodeType) for constant in self.state.func_id.code.co_consts)
        skipped = _NEVER_NEEDED if has_inner else _NEVER_NEEDED | _FOR_INNER_FUNCTIONS
        manager.passes = [
            (self.lowering_pass if step is typed_passes.NativeLowering else step, text)
            for step, text in manager.passes
            if step not in skipped
        ]
        manager.finalize()
        return [manager]


class WideVectors(Lean):
    lowering_pass = _WideLowering
