"""A golden as the reference of a job: its values stand where the exact machine's would."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.arrays import Shape, flat_range
from precisionlab.formats.format import FP64, Array
from precisionlab.frontends.golden import Golden, rounding_notes
from precisionlab.program.builder import Builder
from precisionlab.program.program import Program
from precisionlab.reference.enclosure import Enclosure

_PROBES = 61


class GoldenValues:
    """On given arrays the golden is called once, whole. On generated inputs it is called for each block."""

    def __init__(self, golden: Golden, operands: Sequence[Any], *, generated: bool = False) -> None:
        """For generated inputs, `operands` are a few of them."""
        self.golden = golden
        if generated and golden.stored:
            raise LabError("a stored golden holds the results for given arrays; give those as the inputs")
        values = golden.values(operands)
        self.names, self._whole = list(values), None if generated else values
        self.notes = () if generated else rounding_notes(values)

    def is_elementwise(self, operands: Sequence[Array], shape: Shape) -> bool:
        """Whether some elements, taken out of their order, give the same values on their own."""
        whole = self._whole or self.golden.values(operands)
        if self.golden.stored or any(x.shape != shape for x in whole.values()):
            return False
        size = int(np.prod(shape))
        places = np.arange(size)[:: -max(size // _PROBES, 2)] if size < 4096 else _spread(size)
        try:
            alone = self.golden.values([np.broadcast_to(x, shape).flat[places] for x in operands])
            return all(_agree(alone[name], x.flat[places]) for name, x in whole.items())
        except Exception:  # it needs its inputs' shapes
            return False

    def program(self) -> Program:
        """With the whole outputs as its constants."""
        assert self._whole is not None
        return _constants(self._whole)

    def between(self, name: str, start: int, stop: int) -> Enclosure:
        assert self._whole is not None
        return Enclosure.of(_constants({name: flat_range(self._whole[name], start, stop)}))

    def on(self, name: str, operands: Sequence[Array]) -> Enclosure:
        """On any flat operands."""
        values = self.golden.values(operands)[name]
        if values.shape != operands[0].shape:
            raise LabError(f"{self.golden.__name__} gave the shape {values.shape} for {operands[0].shape}")
        return Enclosure.of(_constants({name: values}))

    @property
    def is_whole(self) -> bool:
        return self._whole is not None


def _spread(size: int) -> Array:
    return np.linspace(size - 1, 0, _PROBES).astype(np.intp)


def _agree(a: Array, b: Array) -> bool:
    """A library may take another path for the last few elements, and so differ in the last place."""
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-12, atol=0, equal_nan=True)


def _constants(values: dict[str, Array]) -> Program:
    builder = Builder()
    return builder.program({name: builder.constant(_loadable(x), FP64) for name, x in values.items()})


def _loadable(values: Array) -> Array:
    return values if values.dtype in (np.float64, np.int64) else values.astype(np.float64)
