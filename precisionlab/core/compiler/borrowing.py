"""Which functions need no reference counts: those that only read and write the arrays that they are given.

Counting is about a third of a small loop's code, and LLVM must remove it again before it can vectorise.
"""

from typing import Any

from numba import types
from numba.core import ir

_SHARING = {
    "build_tuple",
    "cast",
    "exhaust_iter",
    "getattr",
    "getiter",
    "iternext",
    "pair_first",
    "pair_second",
}
_INDEXING = {"getitem", "static_getitem"}


def only_borrows(state: Any) -> bool:
    """Says no wherever it is not sure. `state` is the compiler's, after type inference."""

    def is_counted(kind: Any) -> bool:
        return bool(state.targetctx.data_model_manager[kind].contains_nrt_meminfo())

    def counted(variables: list[Any]) -> list[Any]:
        return [kind for kind in (state.typemap[own.name] for own in variables) if is_counted(kind)]

    def is_harmless(statement: Any) -> bool:
        held = counted(statement.list_vars())
        if not held or isinstance(statement, ir.Del):
            return True
        if isinstance(statement, ir.SetItem | ir.StaticSetItem):
            return len(held) == 1 and isinstance(state.typemap[statement.target.name], types.Array)
        if not isinstance(statement, ir.Assign):
            return False
        value = statement.value
        if not isinstance(value, ir.Expr):
            return True
        if value.op == "call":
            is_ours = isinstance(state.typemap[value.func.name], types.Dispatcher)
            return is_ours and not counted([statement.target])
        # An array as an index makes a copy.
        return value.op in _SHARING or (value.op in _INDEXING and len(counted(value.list_vars())) == 1)

    counted_kinds = filter(is_counted, state.typemap.values())
    statements = (statement for block in state.func_ir.blocks.values() for statement in block.body)
    return all(map(_is_made_of_arrays, counted_kinds)) and all(map(is_harmless, statements))


def _is_made_of_arrays(kind: Any) -> bool:
    """Lists, strings and the like allocate in ways of their own."""
    if isinstance(kind, types.BaseTuple):
        return all(map(_is_made_of_arrays, kind))
    return isinstance(kind, types.Array | types.ArrayIterator | types.Number | types.Boolean | types.NoneType)
