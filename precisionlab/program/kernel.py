"""A kernel: a function over the instruction interface, which is traced into a Program."""

import copy
import functools
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, get_args, overload

from precisionlab.core.errors import LabError, OperandError, Unsupported, choose, unknown
from precisionlab.core.interrupts import interruptible
from precisionlab.formats.arrays import as_array
from precisionlab.formats.bits import rounded_to
from precisionlab.formats.format import FP32, FP64, Array, format_of
from precisionlab.program.evidence import EVIDENCE
from precisionlab.program.machine import Machine
from precisionlab.program.marks import UNDEFINED, Marked
from precisionlab.program.ops import OPS
from precisionlab.program.program import Program, SiteKey
from precisionlab.program.tracer import MOST_INSTRUCTIONS
from precisionlab.program.value import Value, is_number

SOLE_OUTPUT = "output"
"""The name of a kernel's output when it has only one."""


class Traced(NamedTuple):
    program: Program
    container: type | None
    """The kind of tuple or dict that the kernel returned, if it returned one."""


def outputs_by_name(result: Any, source: str) -> Mapping[str, Any]:
    """What a kernel or callable returned: one output, or a tuple, named tuple or dict of them."""
    if result is None:
        raise LabError(f"{source} returned nothing")
    if isinstance(result, dict):
        return result
    if isinstance(result, tuple | list):
        names = getattr(result, "_fields", [f"{SOLE_OUTPUT}{i}" for i in range(len(result))])
        return dict(zip(names, result, strict=True))
    return {SOLE_OUTPUT: result}


def packed(arrays: dict[str, Array], container: type | None) -> Any:
    """Arrays in the form in which the kernel returned its values. A single one stands alone."""
    if container is None or len(arrays) == 1:
        return next(iter(arrays.values()))
    if hasattr(container, "_fields"):
        return container(**arrays)
    return arrays if issubclass(container, dict) else tuple(arrays.values())


class Kernel:
    """A function `f(m, *inputs, **options)`, with options bound. Make one with `kernel` or `op`."""

    is_golden = False
    """Whether it is a user's torch or NumPy function, traced."""

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        reference: Any = None,
        name: str | None = None,
        static: Sequence[str] = (),
        batch_axis: int | None = None,
        evidence: str | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.function = function
        self.name: str = name or getattr(function, "__name__", "kernel")
        self.reference = reference
        self.batch_axis = batch_axis
        self.evidence = None if evidence is None else choose("evidence level", evidence, EVIDENCE)
        self.options: Mapping[str, Any] = {}
        self.advice: Mapping[SiteKey, str | None] = {}
        """The `algo` that replaces what these call sites name. The sites are `portable`."""
        signature = inspect.signature(function)
        if not signature.parameters:
            raise LabError(f"kernel {self.name} must take the machine as its first argument")
        self._signature = signature.replace(parameters=list(signature.parameters.values())[1:])
        self.static = tuple(choose("input", name, self._signature.parameters) for name in static)

    @property
    def input_names(self) -> tuple[str, ...]:
        """The inputs that every call must give."""
        return tuple(
            name
            for name, parameter in self._signature.parameters.items()
            if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
            and parameter.default is parameter.empty
            and name not in self.options
        )

    @property
    def signature(self) -> inspect.Signature:
        """Without the machine."""
        return self._signature

    @property
    def chosen(self) -> Mapping[str, Any]:
        """The options that the user bound, and that are not just defaults."""
        return self.options

    def accepts(self, option: str) -> bool:
        parameters = self._signature.parameters
        return option in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())

    def lacks(self, option: str) -> bool:
        """Whether it has a parameter of this name, and no value of its own for it."""
        return option in self._signature.parameters and option not in self.options

    def options_for(self, reference: Any) -> dict[str, Any]:
        """What a reference that is named beside this kernel, and not by it, takes from it."""
        return {name: x for name, x in self.options.items() if reference.is_golden and reference.lacks(name)}

    def flat_inputs(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """Where the kernel takes a list of tensors, the members stand in its place."""
        return inputs

    def is_static(self, position: int) -> bool:
        """Whether the input at this position reaches the kernel as it is, and not as an opaque value."""
        if not self.static:
            return False
        return any(name in self.static for name in list(self._signature.parameters)[position : position + 1])

    def bind(self, **options: Any) -> "Kernel":
        """This kernel with more options bound. Every kernel takes `fill`, for its undefined outputs."""
        for option in options:
            if option != "fill" and not self.accepts(option):
                known = [name for name in self._signature.parameters if name not in self.input_names]
                raise unknown(f"option of {self.name}", option, known)
        bound = copy.copy(self)
        bound.options = {**self.options, **options}
        return bound

    def trace(self, chip: Any, inputs: Sequence[Any], *, cores: int = 64, generated: bool = False) -> Traced:
        """Run the body once, on the inputs' shapes and formats. With no chip, it is traced as a reference."""
        subclasses = (own for own in type(chip).__mro__ if not own.__module__.startswith("precisionlab."))
        if replaced := [op for own in subclasses for op in vars(own) if op in OPS]:
            raise LabError(f"{type(chip).__name__} replaces {replaced[0]}, and a kernel would not use that")
        arrays = {
            position: as_array(data)
            for position, data in enumerate(inputs)
            if not (self.is_static(position) or data is None or is_number(data))
        }
        floats = (
            format for format in map(format_of, arrays.values()) if format.is_float and format is not FP64
        )
        new_machine = functools.partial(Machine, chip, cores=cores, default_format=next(floats, FP32))

        def run(m: Machine, most_refusals: int) -> Any:
            m.generated, m.most_refusals = generated, most_refusals
            return self._call(m, [m.input(p, arrays[p]) if p in arrays else x for p, x in enumerate(inputs)])

        try:
            result = run(m := new_machine(), 0 if chip is None else MOST_INSTRUCTIONS)
        except Unsupported:
            if not m.refusals:
                raise
            # The chip will refuse this Program too. But advice and diagnosis look for one near it that runs.
            caught = m.refusals - 1
            result = run(m := new_machine(), caught)
        outputs = {name: m.value(value) for name, value in outputs_by_name(result, self.name).items()}
        return Traced(m.finish(outputs), type(result) if isinstance(result, tuple | list | dict) else None)

    def notes(self, inputs: Sequence[Any], *, cores: int = 64) -> list[str]:
        """What a reader should know of a run on these inputs: its path, and the known faults it meets."""
        return list(self.trace(None, inputs, cores=cores).program.notes)

    @interruptible
    def __call__(self, machine: Any, /, *inputs: Any, **options: Any) -> Any:
        """Run on a chip, arrays in and out; or, inside another kernel, on its `m` and its values."""
        inputs = self._with_named_tensors(inputs, options)
        bound = self.bind(**options) if options else self
        if isinstance(machine, Machine):
            return bound._call(machine, inputs)
        if not hasattr(machine, "run_program"):
            raise OperandError(f"pass a chip first, as in {self.name}(pl.Chip(), ...)")
        program, container = bound.trace(machine, inputs)
        outputs = machine.run_program(program, inputs).outputs
        return packed({name: bound._filled(output) for name, output in outputs.items()}, container)

    def _with_named_tensors(self, inputs: tuple[Any, ...], options: dict[str, Any]) -> tuple[Any, ...]:
        """Moves each option that is annotated as a Value to its place among the inputs."""
        given, skipped = list(inputs), 0
        for name, parameter in list(self._signature.parameters.items())[len(inputs) :]:
            is_tensor = Value in (parameter.annotation, *get_args(parameter.annotation))
            if parameter.kind is not parameter.POSITIONAL_OR_KEYWORD or not is_tensor:
                break
            if name in options:
                given, skipped = [*given, *[None] * skipped, options.pop(name)], 0
            else:
                skipped += 1
        return tuple(given)

    def _call(self, m: Machine, inputs: Sequence[Any]) -> Any:
        # Copies, so that a write in place never reaches the caller.
        values = [x if self.is_static(p) or x is None else m.value(x).copy() for p, x in enumerate(inputs)]
        options = {name: value for name, value in self.options.items() if self.accepts(name)}
        if self.evidence is not None:
            m.limit_evidence(self.evidence)
        try:
            # A kernel that claims an evidence level follows given code, whose modes the caller cannot change.
            body = functools.partial(self.function, m, *values, **options)
            return m.run_body(body, self.advice, own_modes=self.evidence is not None)
        except TypeError:
            self._explain_bad_call(values, options)
            raise

    def _explain_bad_call(self, values: Sequence[Any], options: Mapping[str, Any]) -> None:
        try:
            self._signature.bind(*values, **options)
        except TypeError as error:
            inputs = ", ".join(self.input_names)
            raise OperandError(f"{self.name}({inputs}) was given {len(values)} input(s): {error}") from None

    def _filled(self, output: Marked) -> Array:
        if output.marks is None:
            return output.values
        filled, fill = output.values.copy(), self.options.get("fill", math.nan)
        filled[output.marks & UNDEFINED != 0] = rounded_to(fill, format_of(filled))
        return filled

    @property
    def label(self) -> str:
        """The name with the bound options, as reports show it."""
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        return f"{self.name}({options})" if options else self.name

    def __repr__(self) -> str:
        return f"<Kernel {self.label}>"


@overload
def kernel(function: Callable[..., Any], /, **settings: Any) -> Kernel: ...
@overload
def kernel(
    *,
    reference: Any = None,
    name: str | None = None,
    static: Sequence[str] = (),
    batch_axis: int | None = None,
    evidence: str | None = None,
) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Callable[..., Any] | None = None, /, **settings: Any) -> Any:
    """Make a Kernel of `f(m, *inputs, **options)`, where `m` has the instructions. `f` runs once for a job.

    reference: what to hold it against, if not the kernel itself run exactly: a function's name,
        another Kernel or a golden (they get the bound options that they accept), or a callable on
        mpmath numbers.
    static: inputs that reach the kernel as given (counts, shapes, seeds), not as opaque values.
    batch_axis: an axis of the outputs and of the largest inputs along which results are independent,
        so that large arrays can be split.
    evidence: the strongest level that the kernel may claim, whatever its instructions carry.
    """
    return functools.partial(Kernel, **settings) if function is None else Kernel(function, **settings)
