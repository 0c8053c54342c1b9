"""A block of a subject's output, ready to be scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from precisionlab.formats.arrays import flat
from precisionlab.formats.bits import widen
from precisionlab.formats.format import Array, Format, format_of
from precisionlab.program.marks import PADDING
from precisionlab.scoring import counting


class Output(NamedTuple):
    """Flat arrays. A *place* is a position in them; an *index* is a position in the whole output."""

    values: Array
    start: int = 0
    """The index of the first element, where the indices are consecutive."""
    operands: tuple[Array, ...] = ()
    """Each element's operands, for an elementwise subject."""
    marks: Array | None = None
    indices: Array | None = None
    """Ascending, where they are not consecutive."""

    @classmethod
    def joined(cls, parts: Sequence["Output"]) -> "Output":
        """Of parts without marks, in the order of their indices."""
        operands = tuple(map(np.concatenate, zip(*(part.operands for part in parts), strict=True)))
        indices = np.concatenate([part.all_indices() for part in parts])
        return cls(np.concatenate([part.values for part in parts]), 0, operands, None, indices)

    @property
    def format(self) -> Format:
        return format_of(self.values)

    def at(self, places: Array | slice) -> "Output":
        marks = None if self.marks is None else self.marks[places]
        operands = tuple(operand[places] for operand in self.operands)
        indices = self.all_indices()[places] if isinstance(places, slice) else self.index_at(places)
        return Output(self.values[places], 0, operands, marks, indices)

    def scored_places(self) -> Array:
        """All but the padding."""
        return (
            np.arange(self.values.size) if self.marks is None else np.flatnonzero(self.marks & PADDING == 0)
        )

    def index_at(self, places: Array) -> Array:
        return places + self.start if self.indices is None else self.indices[places]

    def all_indices(self) -> Array:
        return np.arange(self.start, self.start + self.values.size) if self.indices is None else self.indices

    def places_of(self, indices: Array) -> Array:
        return indices - self.start if self.indices is None else np.searchsorted(self.indices, indices)


def operand_keys(output: Output) -> Array | None:
    """Each element's key (see `counting`) by its operands. None unless the subject is elementwise."""
    keys = None
    for operand in output.operands:
        values, limit = flat(widen(operand)), format_of(operand).smallest_normal
        if keys is None:
            keys = counting.keys_of(values, limit)
        else:
            counting.flag_subnormals(values, values.dtype.type(limit), keys)
    return keys
