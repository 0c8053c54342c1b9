"""What was measured on one device: a model for each primitive, and captured results that override it."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np

from precisionlab.errors import LabError
from precisionlab.formats.bits import to_bits
from precisionlab.formats.format import Array


def operand_keys(codes: Sequence[Array]) -> Array:
    """One uint64 for each element: the operands' bit patterns side by side, the first one highest."""
    keys = np.zeros(codes[0].shape, np.uint64)
    for operand in codes:
        keys = (keys << np.uint64(8 * operand.itemsize)) | operand
    return keys


@dataclass(frozen=True, eq=False)
class Capture:
    """A device's results for one instruction and format, in its default mode and without saturation."""

    keys: Array
    """`operand_keys`, ascending and without repeats."""
    results: Array
    """The result's bit pattern for each key."""

    @classmethod
    def of(cls, operands: Sequence[Array], results: Array) -> Self:
        """From arrays of one shape, in their formats' dtypes. Of repeated operands the first counts."""
        keys, first = np.unique(operand_keys([to_bits(x).reshape(-1) for x in operands]), return_index=True)
        return cls(keys, to_bits(results).reshape(-1)[first])

    def override(self, codes: Sequence[Array], results: Array) -> bool:
        """Replace the results of captured operands, in place. Tells whether all were captured."""
        if not self.keys.size:
            return False
        keys = operand_keys(codes)
        places = np.minimum(np.searchsorted(self.keys, keys), self.keys.size - 1)
        captured = self.keys[places] == keys
        results[captured] = self.results[places[captured]]
        return bool(captured.all())


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    chip: str
    models: Mapping[str, str] = field(default_factory=dict)
    """The primitive model that fits each primitive best. One left out keeps the default, `rate_matched`."""
    captures: Mapping[tuple[str, str], Capture] = field(default_factory=dict)
    """By instruction and format name, such as ("exp", "fp16")."""

    @cached_property
    def digest(self) -> str:
        """A hash of the content. Calibrations are equal when their digests are."""
        content = hashlib.sha256(repr((self.chip, sorted(self.models.items()))).encode())
        for name, capture in sorted(self.captures.items()):
            content.update(repr((name, capture.keys.size)).encode())
            content.update(capture.keys.astype("<u8").tobytes() + capture.results.astype("<u4").tobytes())
        return content.hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibration) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"<Calibration of {self.chip} {self.digest[:12]}>"


def as_calibration(source: Calibration | str | os.PathLike[str]) -> Calibration:
    if isinstance(source, Calibration):
        return source
    raise LabError(f"calibration is {source!r}; give a Calibration")
