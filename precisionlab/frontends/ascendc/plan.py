"""The recorder's tape as steps: each is one instruction on all the lanes that can run together."""

import pickle
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import FORMATS, Array, Format

INTEGERS = ("bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
FLOATS = ("fp16", "bf16", "fp32", "fp8_e4m3fn", "fp8_e5m2", "hif8", "fp8_e8m0", "fp4_e2m1", "fp4_e1m2")
TYPES = (*INTEGERS, *FLOATS, "int4")
"""In the order of `Type` in recorder.h."""
_TWO_TO_A_BYTE = ("fp4_e2m1", "fp4_e1m2", "int4")

Stack: TypeAlias = tuple[tuple[int, str], ...]
"""The address and the function's name of each call, outermost first."""

Positions: TypeAlias = range | Array
"""Lanes by their places in one long row, where the steps' results lie in order. Place 0 is undefined."""


class Repeated(NamedTuple):
    """One position for every lane."""

    position: int


class Instruction(NamedTuple):
    name: str
    option: str
    saturate: Any
    """As `cast` takes it."""
    result: str
    operands: tuple[str, ...]
    reduces: int
    """How many lanes of its one operand make a result, or 0 if it is elementwise."""
    stack: Stack


class InputStep(NamedTuple):
    size: int
    argument: int


class ConstantStep(NamedTuple):
    size: int
    type: str
    bits: Array


class ComputeStep(NamedTuple):
    size: int
    instruction: Instruction
    operands: tuple[Positions | Repeated, ...]


Step: TypeAlias = InputStep | ConstantStep | ComputeStep


class Event(NamedTuple):
    """Something that happened at a call site and that the user should hear of."""

    kind: str
    stack: Stack


@dataclass(frozen=True)
class Plan:
    steps: tuple[Step, ...]
    outputs: tuple[Positions | Repeated, ...]
    written_bytes: tuple[int, ...]
    """For each output, where the kernel's furthest write ends."""
    atomics_met: bool
    """Whether several cores added floats to one address."""
    events: tuple[Event, ...]

    def computes_as(self, other: "Plan") -> bool:
        return pickle.dumps((self.steps, self.outputs)) == pickle.dumps((other.steps, other.outputs))


def format_named(name: str) -> Format:
    if name not in FORMATS or name not in TYPES:
        raise Unsupported(f"the lab does not run Ascend C source on {name}")
    return FORMATS[name]


def bytes_for(name: str, count: int) -> int:
    """In a device's memory."""
    return (count + 1) // 2 if name in _TWO_TO_A_BYTE else count * format_named(name).dtype.itemsize


def memory_of(values: Array) -> bytes:
    """Of two 4-bit elements, the first lies in the low half of the byte."""
    if values.dtype not in [FORMATS[name].dtype for name in _TWO_TO_A_BYTE]:
        return values.tobytes()
    codes = np.pad(np.frombuffer(values.tobytes(), np.uint8) & 15, (0, values.size % 2))
    return bytes(codes[0::2] | codes[1::2] << 4)


def values_of(bits: Array, name: str) -> Array:
    """From the recorder's 64-bit words."""
    format = format_named(name)
    return bits != 0 if name == "bool" else bits.astype(format.bits_dtype).view(format.dtype)


def words_of(values: Array) -> Array:
    return np.ascontiguousarray(values).view(f"u{values.dtype.itemsize}").astype(np.uint64)
