"""np.einsum, as matrix products from left to right."""

import math
from itertools import chain
from typing import Any

import numpy as np

from precisionlab.frontends.tracing.numpy_array import as_traced
from precisionlab.frontends.tracing.trace import Trace

Labels = list[Any]


def einsum(trace: Trace, *arguments: Any, optimize: Any = False, dtype: Any = None) -> Any:
    """With subscripts as text, or as a list after each operand."""
    terms: list[Labels]
    if isinstance(arguments[0], str):
        inputs, arrow, output = arguments[0].replace(" ", "").replace("...", ".").partition("->")
        given, terms, wanted = (
            arguments[1:],
            list(map(list, inputs.split(","))),
            list(output) if arrow else None,
        )
    else:
        given, terms = arguments[0:-1:2], list(arguments[1::2])
        wanted = arguments[-1] if len(arguments) % 2 else None
    operands = [as_traced(trace, x) if dtype is None else as_traced(trace, x).astype(dtype) for x in given]
    extra = [x.ndim - len(term) + 1 for x, term in zip(operands, terms, strict=True)]
    most = max((n for n, term in zip(extra, terms, strict=True) if "." in term or ... in term), default=0)
    if wanted is None:
        named = [label for term in terms for label in term if label not in (".", ...)]
        wanted = [".", *sorted(label for label in named if named.count(label) == 1)]
    wanted, terms = _spelled_out(wanted, most), list(map(_spelled_out, terms, extra))
    result, labels = _reduced(operands[0], terms[0], [*wanted, *chain(*terms[1:])])
    for place, operand in enumerate(operands[1:], 1):
        later = [*wanted, *chain(*terms[place + 1 :])]
        result, labels = _product(result, labels, *_reduced(operand, terms[place], later + labels), later)
    return result.transpose([labels.index(label) for label in wanted])


def _spelled_out(term: Any, count: int) -> Labels:
    """The axes of an ellipsis line up from the right, as in broadcasting."""
    dots = [("dots", axis) for axis in range(-count, 0)]
    return [part for label in term for part in (dots if label in (".", ...) else [label])]


def _reduced(x: Any, labels: Labels, needed: Labels) -> tuple[Any, Labels]:
    """With a diagonal for each repeated label, and a sum over each that nothing else has."""
    while repeated := [label for label in labels if labels.count(label) > 1]:
        first, second, *_ = (axis for axis, label in enumerate(labels) if label == repeated[0])
        x = np.diagonal(x, axis1=first, axis2=second)
        labels = [*(label for axis, label in enumerate(labels) if axis not in (first, second)), repeated[0]]
    if summed := tuple(axis for axis, label in enumerate(labels) if label not in needed):
        x = np.sum(x, summed, dtype=x.dtype)
    return x, [label for label in labels if label in needed]


def _product(a: Any, left: Labels, b: Any, right: Labels, later: Labels) -> tuple[Any, Labels]:
    lengths = dict(zip(left, a.shape, strict=True))
    for label, length in zip(right, b.shape, strict=True):
        (lengths[label],) = np.broadcast_shapes(length, lengths.get(label, 1))
    batch = [label for label in left if label in right and label in later]
    inner = [label for label in left if label in right and label not in later]
    rows, columns = (
        [label for label in one if label not in other] for one, other in ((left, right), (right, left))
    )

    def matrices(x: Any, own: Labels, *groups: Labels) -> Any:
        whole = np.broadcast_to(x, [lengths[label] for label in own])
        ordered = np.transpose(whole, [own.index(label) for group in groups for label in group])
        return ordered.reshape([math.prod(lengths[label] for label in group) for group in groups])

    first, second = matrices(a, left, batch, rows, inner), matrices(b, right, batch, inner, columns)
    labels = batch + rows + columns
    return (first @ second if inner else first * second).reshape([lengths[label] for label in labels]), labels
