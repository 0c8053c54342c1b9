"""Leaving a user's modules as they were, though their code may set attributes as it runs."""

import contextlib
import sys
import threading
from collections.abc import Iterator
from typing import Any


class _Keeper:
    def __init__(self, undo: contextlib.ExitStack) -> None:
        self._undo, self._thread = undo, threading.get_ident()
        self._seen: dict[int, Any] = {}

    def keep(self, owner: Any, *_inputs: Any) -> None:
        if id(owner) in self._seen or threading.get_ident() != self._thread:
            return
        self._seen[id(owner)] = owner
        # A lazy module becomes another class on its first call.
        if not hasattr(owner, "has_uninitialized_params"):
            attributes = getattr(owner, "__dict__", {})
            for held in (attributes, *attributes.values()):
                if type(held) in (dict, list):
                    self._undo.callback(_refill, held, held.copy())
        for child in owner.children() if hasattr(owner, "named_parameters") else ():
            self.keep(child)


def _refill(held: Any, earlier: Any) -> None:
    if isinstance(held, list):
        held[:] = earlier
        return
    for key in held.keys() - earlier.keys():
        del held[key]
    held.update(earlier)


@contextlib.contextmanager
def attributes_kept(function: Any) -> Iterator[None]:
    """Those of the object that `function` is or belongs to, and of each torch module that this thread calls.

    That covers buffers, and what an attribute's list or dict holds. It does not cover a tensor's data.
    """
    with contextlib.ExitStack() as undo:
        keeper = _Keeper(undo)
        if not isinstance(owner := getattr(function, "__self__", function), type(sys)):
            keeper.keep(owner)
        if torch := sys.modules.get("torch"):
            undo.enter_context(torch.nn.modules.module.register_module_forward_pre_hook(keeper.keep))
        yield
