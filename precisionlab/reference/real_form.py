"""Rewriting a Program into the few real operations that the tiers enclose."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from precisionlab.core.errors import LabError
from precisionlab.formats.bits import exact_numbers
from precisionlab.formats.format import FP64, Array
from precisionlab.program.bit_meanings import sign_idiom
from precisionlab.program.builder import Builder
from precisionlab.program.moves import common_shape, moved
from precisionlab.program.ops import OPS
from precisionlab.program.program import Instr, Program, is_data
from precisionlab.program.sign_idioms import IDIOM, with_sign_idioms
from precisionlab.program.value import Number, Value

_NO_MEANING = "no meaning"


class Reals(Builder):
    """Real arithmetic, with IEEE 754's special values and zero signs. Formats mean nothing here.

    `r.add(a, b)` emits the operation of that name in the tiers' tables. Operands may be Python numbers.
    """

    def __getattr__(self, name: str) -> Callable[..., Value]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self.apply, name)

    def number(self, number: Array | Number) -> Value:
        return self.constant(number, FP64)

    def apply(self, op: str, *operands: Value | Number, **attrs: Any) -> Value:
        values = [x if isinstance(x, Value) else self.number(x) for x in operands]
        return self.emit(op, "elementwise", values, attrs, FP64, common_shape(op, [x.shape for x in values]))

    def sum(self, terms: Value) -> Value:
        """Over the last axis."""
        return self.emit("sum", "reduce", (terms,), {}, FP64, terms.shape[:-1])

    def cumsum(self, terms: Value) -> Value:
        """Running sums along the last axis."""
        return self.emit("cumsum", "reduce", (terms,), {}, FP64, terms.shape) if terms.size else terms

    def append(self, instr: Instr) -> Value:
        if (
            instr.kind == "move"
            and len(instr.args) == 1
            and is_data(source := self.instructions[instr.args[0]])
        ):
            # Moving given data is mostly a view, and leaves it exact.
            return self.number(moved(instr, [source.attrs["value"]]))
        if is_data(instr) and not instr.shape:
            # The tiers know more of a number than of data, and np.float32(1) is as good as 1.
            instr = instr.with_attrs(value=exact_numbers(instr.attrs["value"].reshape(1))[0])
        return super().append(instr)

    def meaning(self, instr: Instr, operands: Sequence[Value]) -> Value:
        """What an instruction of a kernel's Program means, on values of this one."""
        if idiom := instr.attrs.get(IDIOM):
            spelled: Value = sign_idiom(self, instr, idiom, operands)
            return spelled
        if IDIOM in instr.attrs:
            return self._no_meaning(instr, " on the bits of a float")
        if not instr.computes:
            return operands[0] if instr.kind == "mark" else self.copy(instr, operands)
        exact = instr.attrs["name"] if instr.op == "function" else OPS[instr.op].exact
        if exact is None:
            return self._no_meaning(instr)
        value: Value = (
            self.apply(exact, *operands) if isinstance(exact, str) else exact(self, instr, *operands)
        )
        return value

    def _no_meaning(self, instr: Instr, how: str = "") -> Value:
        return self.emit(_NO_MEANING, "elementwise", (), {"of": f"{instr}{how}"}, FP64, instr.shape)


def real_form(program: Program, operands: Sequence[Any] | None = None) -> Program:
    """With `operands`, the inputs become constants."""
    r = Reals()

    def step(instr: Instr, values: list[Value]) -> Value:
        if instr.kind == "input" and operands is not None:
            return r.number(operands[instr.attrs["position"]])
        return r.meaning(instr, values)

    values = with_sign_idioms(program).run(step)
    real = r.program({name: values[number] for name, number in program.outputs.items()})
    for instr in real.instructions:
        if instr.op == _NO_MEANING:
            raise LabError(
                f"a kernel that uses {instr.attrs['of']} has no exact value of its own: give it a reference="
            )
    return real
