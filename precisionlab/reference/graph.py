"""The expression that a kernel computes, as a graph of whole-array operations."""

import itertools
from dataclasses import dataclass, field
from typing import Any

from precisionlab.machine.value import Shape

_SERIALS = itertools.count(1)


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """One operation. Any `op` other than these four is elementwise, and broadcasts its operands.

    data: `detail` is an array.  number: `detail` is a Python number.
    move: `detail` rearranges the operands.  sum: over the operand's last axis.
    """

    op: str
    shape: Shape
    operands: tuple["Node", ...] = ()
    detail: Any = None
    serial: int = field(default_factory=lambda: next(_SERIALS))

    @property
    def is_elementwise(self) -> bool:
        return self.op not in ("data", "number", "move", "sum")


def ancestors(roots: list[Node], stop: Any = ()) -> list[Node]:
    """The roots and all they depend on, operands first, without looking behind the nodes in `stop`."""
    seen, pending = set(roots), list(roots)
    while pending:
        node = pending.pop()
        if node not in stop:
            fresh = set(node.operands) - seen
            seen |= fresh
            pending += fresh
    return sorted(seen, key=lambda node: node.serial)


def elementwise_form(roots: list[Node], inputs: list[Node]) -> list[Any] | None:
    """A comparable description of a purely elementwise function of the inputs; None for any other graph."""
    places = {node: place for place, node in enumerate(inputs)}
    form: list[Any] = []
    for node in ancestors(roots):
        if node in places:
            continue
        if node.op == "number" or (node.op == "data" and not node.shape):
            form.append(repr(node.detail))
        elif node.is_elementwise:
            form.append((node.op, node.detail, [places[operand] for operand in node.operands]))
        else:
            return None
        places[node] = len(places)
    return [*form, [places[root] for root in roots]]
