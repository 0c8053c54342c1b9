"""One run of a golden on values that have no data: its machine, its constants and its refusals."""

import contextlib
import math
import sys
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from precisionlab.chip.library.formula import is_910b
from precisionlab.core.errors import LabError, Unsupported
from precisionlab.formats.arrays import Shape
from precisionlab.formats.bits import to_float64
from precisionlab.formats.format import (
    BF16,
    BOOL,
    FORMATS,
    FP16,
    FP32,
    FP64,
    INT8,
    INT16,
    INT32,
    INT64,
    UINT8,
    Array,
    Format,
)
from precisionlab.program.machine import Machine
from precisionlab.program.program import Instr, ancestors, extract, is_data
from precisionlab.program.sites import call_site
from precisionlab.program.value import Value, is_number
from precisionlab.reference.enclosure import Enclosure
from precisionlab.reference.real_form import real_form

FORMAT_OF = {format.dtype: format for format in FORMATS.values()}

_NEVER_ROUND = ("compare", "select", "abs", "neg", "max", "min", "reduce_max", "reduce_min")
# No chip converts these to or from fp32 in one instruction.
_NEAREST_STOP = {INT8: FP16, UINT8: FP16}


@dataclass(frozen=True, eq=False)
class Content:
    """What an array of the golden holds at one moment."""

    data: Any
    """A Value that broadcasts to `shape`. Or, for a constant, an array, which holds floats in float64."""
    dtype: np.dtype[Any]
    """As the golden sees it."""
    shape: Shape

    @property
    def is_known(self) -> bool:
        return not isinstance(self.data, Value)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype in FORMAT_OF and FORMAT_OF[dtype].is_float


def known(data: Any, dtype: Any = None) -> Content:
    """A constant. Floats are kept as they are written, whatever their `dtype`."""
    array = np.asarray(data)
    dtype = array.dtype if dtype is None else np.dtype(dtype)
    if is_float(dtype):
        wide = to_float64(array) if is_float(array.dtype) else array.astype(np.float64)
        return Content(np.asarray(wide), dtype, array.shape)
    return Content(array.astype(dtype), dtype, array.shape)


class Trace:
    def __init__(self, m: Machine, name: str) -> None:
        self.m, self.name = m, name
        self.on_chip = m.is_for_chip()
        self.refusal: LabError | None = None
        """The first. The golden, or a library under it, may catch it and go on."""
        self.torch: Any = None
        """The `Tensors` of this run, if torch is in use."""
        self.is_over = False
        self._outermost = sys._getframe(1)

    @property
    def has_operators(self) -> bool:
        """The catalogue's operators are those of the 950."""
        return self.on_chip and not is_910b(self.m)

    def refuse(self, reason: str) -> NoReturn:
        site = call_site(self._outermost)
        refusal = Unsupported(
            f"{self.name} cannot be traced: {reason}{f' (at {site})' if site.line else ''}. "
            "pl.golden (--reference-as numpy64 or torch64) takes any function, but is not certified"
        )
        self.refusal = self.refusal or refusal
        raise refusal

    def at_users_line(self) -> contextlib.AbstractContextManager[None]:
        """Blame then names the golden's line, and not one inside the catalogue."""
        return self.m.at(call_site(self._outermost))

    def format(self, dtype: np.dtype[Any]) -> Format:
        """Formats mean nothing to the exact machine, so fp32 can stand for float64 there."""
        if dtype not in FORMAT_OF:
            self.refuse(f"it computes in {dtype}")
        if FORMAT_OF[dtype] is FP64 and self.on_chip:
            self.m.note(f"{self.name} computes in float64, which no chip has. Those steps ran in fp32.")
        return FP32 if FORMAT_OF[dtype] is FP64 else FORMAT_OF[dtype]

    def working_format(self, dtype: np.dtype[Any]) -> Format:
        """The vendor's operators compute narrower floats in fp32."""
        format = self.format(dtype)
        return FP32 if format.is_float else format

    def value(self, x: Any, format: Format) -> Any:
        """A Content or a Python number in `format`. It may still have to broadcast."""
        if is_number(x):
            return self.m.const(bool(x) if format is BOOL else x, format)
        if not x.is_known:
            return self.converted(x.data, format)
        own = FORMAT_OF[x.dtype] if is_float(x.dtype) and x.dtype != np.float64 else format
        data = x.data if own.is_float else x.data.astype(own.dtype)
        data = data.astype(np.float64) if own.is_float else data
        return self.converted(self.m.const(data.flat[0].item() if _is_uniform(data) else data, own), format)

    def captured(self, data: Array) -> Content:
        """An array from outside, such as a weight. Arithmetic on its floats belongs to the Program."""
        if not is_float(data.dtype) or data.dtype == np.float64:
            return known(data)
        return Content(self.m.const(data, FORMAT_OF[data.dtype]), data.dtype, data.shape)

    def whole(self, x: Content, format: Format) -> Any:
        value = self.value(x, format)
        return value if value.shape == x.shape else self.m.broadcast(value, x.shape)

    def converted(self, x: Value, to: Format) -> Any:
        """As both libraries convert: to nearest between floats, toward zero to an integer."""
        if x.format is to:
            return x
        if to is BOOL:
            return self.m.compare(self.converted(x, FP32) if x.format.is_float else x, 0, "ne")
        if self.on_chip and x.format is not BOOL and (stop := _stop_between(x.format, to)):
            whole = self.m.trunc(x) if x.format is FP32 and to.is_integer else x
            return self.converted(self.converted(whole, stop), to)
        return x.astype(to)

    def result(self, value: Value, dtype: np.dtype[Any], shape: Shape | None = None) -> Content:
        return Content(
            self.converted(value, self.format(dtype)), dtype, value.shape if shape is None else shape
        )

    def cast(self, x: Content, dtype: np.dtype[Any]) -> Content:
        if x.dtype == dtype:
            return x
        if x.is_known:
            return known(x.data, dtype)
        format = self.format(dtype)
        if format.is_float and format.width < min(x.data.format.width, self.m.default_format.width):
            self.m.note(f"{self.name} converts to {format}. In a reference, that conversion rounds nothing.")
        return self.result(x.data, dtype, x.shape)

    def reinterpreted(self, x: Content, dtype: np.dtype[Any]) -> Content:
        """bf16 passes between NumPy and torch disguised as another type. There and back changes nothing."""
        if x.is_known:
            return known(self.native(x).view(dtype))
        if np.float64 in (x.dtype, dtype):
            self.refuse("it reads the bits of a float64")
        format = INT16 if dtype == np.uint16 else self.format(dtype)
        value = self.whole(x, x.data.format)
        while (made := self.m.instructions[value.number]).op == "reinterpret" and made.shape == x.shape:
            if made.source.width != made.format.width:
                break
            value = Value(self.m, made.args[0], made.source, made.shape)
        value = self.m.reinterpret(value, format)
        return Content(value, dtype, value.shape)

    def note_rounded(self, data: Array) -> None:
        """A constant that was rounded out of the lab's sight counts as the number that it now is."""
        if data.size == 1 and is_float(data.dtype) and data.dtype != np.float64:
            number = to_float64(data).item()
            if math.isfinite(number) and Fraction(f"{number:.9g}") != number:
                self.m.note(
                    f"{self.name} holds a constant that is already rounded to {FORMAT_OF[data.dtype]}. "
                    f"It counts as {number!r}."
                )

    def native(self, x: Content) -> Array:
        """A constant in its own type."""
        with np.errstate(all="ignore"):
            return np.asarray(x.data).astype(x.dtype)

    def readable(self, x: Content, *, as_index: bool = False) -> bool:
        """Whether the golden may see these values, which makes the Program hold for the given inputs alone.

        They must be the same on every machine. Only an index or a mask may come from an array of floats.
        """
        if x.is_known:
            return True
        steps = [self.m.instructions[number] for number in ancestors(self.m.instructions, [x.data.number])]
        floats = [own for own in steps if own.format.is_float and (own.kind == "input" or is_data(own))]
        if not floats and not is_float(x.dtype):
            return True
        arrays = (own for own in floats if own.kind == "input" and math.prod(own.shape) > 1)
        return not any(map(_may_round, steps)) and (as_index or not any(arrays))

    def read(self, x: Content, *, as_index: bool = False) -> Array:
        """The values: in float64, or in their own integer type."""
        if x.is_known:
            return np.asarray(x.data)
        if not self.readable(x, as_index=as_index):
            self.refuse(
                "it indexes by values that it computes"
                if as_index
                else "it needs the values of an array, to branch on them or to hand them to other code; "
                "where() can take the place of if, and .item() that of float()"
            )
        inputs = {
            instr.attrs["position"]: self.m.concrete(Value(self.m, number, instr.format, instr.shape))
            for number in ancestors(self.m.instructions, [x.data.number])
            if (instr := self.m.instructions[number]).kind == "input"
        }
        if not as_index and any(is_float(data.dtype) for data in inputs.values()):
            self.m.note(
                f"{self.name} reads an input as a Python number. What Python computes from it counts as a "
                "constant, rounded to float64."
            )
        operands = [inputs.get(position) for position in range(max(inputs, default=-1) + 1)]
        part = extract(self.m.instructions, {"values": x.data.number})
        enclosure = Enclosure.of(real_form(part, operands))
        if (enclosure.lo < enclosure.hi).any():
            self.refuse("it reads values that float64 does not hold")
        values = np.broadcast_to(enclosure.lo.reshape(x.data.shape), x.shape)
        return values.astype(np.float64 if is_float(x.dtype) else x.dtype)


def _is_uniform(data: Array) -> bool:
    """One number in place of such an array, as `zeros_like` makes, leaves a Program elementwise."""
    bits = data.view(np.int64) if data.dtype == np.float64 else data
    return data.size > 0 and bool((bits == bits.flat[0]).all())


def _may_round(instr: Instr) -> bool:
    if not instr.computes or instr.op in _NEVER_ROUND or not instr.format.is_float:
        return False
    return instr.op != "cast" or instr.format.width < instr.source.width


def _stop_between(source: Format, to: Format) -> Format | None:
    """A format through which a chip must go."""
    if source.is_integer and to.is_integer:
        return INT32 if INT64 in (source, to) and INT32 not in (source, to) else None
    for one, other in ((source, to), (to, source)):
        if one in _NEAREST_STOP and other is not FP16:
            return FP32 if other is BF16 else _NEAREST_STOP[one]
    return None if FP32 in (source, to) or {source, to} & _NEAREST_STOP.keys() else FP32
