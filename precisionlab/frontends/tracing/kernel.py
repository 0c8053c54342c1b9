"""`pl.from_torch` and `pl.from_numpy`: an unchanged function as a Kernel."""

import contextlib
import copy
import dataclasses
import inspect
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from precisionlab.catalog.operators.operator import NO_ARITHMETIC_CHANGED
from precisionlab.core.errors import LabError, ShapeError
from precisionlab.formats.arrays import as_array
from precisionlab.frontends.module_state import attributes_kept
from precisionlab.frontends.signatures import UNTOLD, name_of, refuse_class, signature_of, without_keywords
from precisionlab.frontends.tensors import import_torch
from precisionlab.frontends.tracing.numpy_array import TracedArray, content_of, leaves
from precisionlab.frontends.tracing.stand_ins import loaded_libraries, standing_in
from precisionlab.frontends.tracing.trace import Content, Trace, is_float
from precisionlab.program.kernel import Kernel, Traced, outputs_by_name
from precisionlab.program.machine import Machine
from precisionlab.program.value import Value, is_number

_TRACED_LENGTHS = (61, 64)
_SETTINGS = (bool, int, float, str, tuple, list)


class _Body:
    def __init__(self, function: Any, on_tensors: bool) -> None:
        self.function, self.on_tensors, self.__name__ = function, on_tensors, name_of(function)
        self.__doc__ = getattr(function, "__doc__", None)
        machine, own = (
            inspect.Parameter("_machine", inspect.Parameter.POSITIONAL_ONLY),
            signature_of(function),
        )
        self.__signature__ = own.replace(parameters=[machine, *own.parameters.values()])

    def __call__(self, m: Machine, /, *inputs: Any, **options: Any) -> Any:
        libraries = loaded_libraries()
        try:
            result = self._run(m, inputs, options)
        except Exception:
            if libraries == loaded_libraries():
                raise
        # A library that the golden imported as it ran was not being watched.
        return result if libraries == loaded_libraries() else self._run(m, inputs, options)

    def _run(self, m: Machine, inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        trace = Trace(m, self.__name__)
        in_torch: contextlib.AbstractContextManager[None] = contextlib.nullcontext()
        if sys.modules.get("torch"):
            from precisionlab.frontends.tracing.torch_modes import following
            from precisionlab.frontends.tracing.torch_tensors import Tensors

            trace.torch, in_torch = Tensors(trace), following(trace)
        arguments = [self._argument(trace, x) for x in inputs]
        keywords = {name: self._argument(trace, x) for name, x in options.items()}
        try:
            with (
                attributes_kept(self.function),
                standing_in(trace, self.function, sys._getframe()),
                in_torch,
            ):
                result = self.function(*arguments, **keywords)
        except Exception as error:
            if trace.refusal is None and TracedArray.__name__ in str(error):
                trace.refuse(
                    f"it hands an array to code that needs its values ({str(error).splitlines()[0]})"
                )
            if trace.refusal is None:
                raise
        finally:
            trace.is_over = True
        if trace.refusal is not None:
            raise trace.refusal
        return _outputs(trace, result)

    def _argument(self, trace: Trace, x: Any) -> Any:
        if isinstance(x, Value) and is_number(number := trace.m.instructions[x.number].attrs.get("value")):
            return number
        if isinstance(x, Value):
            content = Content(x, x.dtype, x.shape)
        elif isinstance(x, np.ndarray) or hasattr(x, "requires_grad"):
            content = trace.captured(as_array(x))
        else:
            return x
        if not self.on_tensors:
            return TracedArray.of(trace, content)
        weights = {str(own.dtype) for own in getattr(self.function, "parameters", list)()}
        if weights == {"torch.float64"} and trace.format(content.dtype).is_float:
            content = trace.cast(content, np.dtype(np.float64))
        return trace.torch.tensor(content)


def _outputs(trace: Trace, result: Any) -> Any:
    """An output in float64 takes the format of the first input. One that is None was not asked for."""

    def value(output: Any) -> Any:
        content = content_of(trace, output)
        is_wide = content.dtype == np.float64
        return trace.whole(content, trace.m.default_format if is_wide else trace.format(content.dtype))

    if isinstance(result, dict) or hasattr(result, "_fields"):
        named = {name: value(x) for name, x in outputs_by_name(result, trace.name).items() if x is not None}
        return type(result)(**named) if hasattr(result, "_fields") and len(named) == len(result) else named
    if isinstance(result, tuple | list):
        return tuple(value(x) for x in leaves(result) if x is not None)
    return None if result is None else value(result)


def _is_setting(parameter: inspect.Parameter) -> bool:
    """And not a tensor, to judge by its default or its annotation."""
    return isinstance(parameter.default, _SETTINGS) or any(
        parameter.annotation in (t, t.__name__) for t in _SETTINGS
    )


def _is_float_array(x: Any) -> bool:
    """It is an input, even in the place of `bias=0.0`."""
    return bool(getattr(x, "shape", ())) and is_float(as_array(x).dtype)


class TracedKernel(Kernel):
    is_golden = True

    def __init__(self, function: Any, *, on_tensors: bool) -> None:
        parameters = list(signature_of(function).parameters.values())
        static = [own.name for own in parameters[1:] if _is_setting(own)]
        super().__init__(_Body(function, on_tensors), static=static)

    def lacks(self, option: str) -> bool:
        return (
            self.accepts(option) and option not in self.options and UNTOLD not in self._signature.parameters
        )

    def trace(self, chip: Any, inputs: Sequence[Any], *, cores: int = 64, generated: bool = False) -> Traced:
        """Generated inputs can be any number. A golden that treats two short runs alike stands for all."""
        if not generated:
            return self._pruned(chip, inputs, cores, generated)
        first, second = (
            self._pruned(chip, [np.broadcast_to(np.zeros((), x.dtype), n) for x in inputs], cores, generated)
            for n in _TRACED_LENGTHS
        )
        length = len(inputs[0])
        programs = [own.program.resized(length) for own in (first, second) if own.program.is_elementwise]
        if len(programs) < 2 or programs[0].digest() != programs[1].digest():
            raise ShapeError("it does not compute one formula for each element")
        return first._replace(program=programs[0])

    def _pruned(self, chip: Any, inputs: Sequence[Any], cores: int, generated: bool) -> Traced:
        """Both libraries compute much that no output needs."""
        own, given = copy.copy(self), dict(zip(self._signature.parameters, inputs, strict=False))
        own.static = tuple(name for name in self.static if not _is_float_array(given.get(name)))
        traced = Kernel.trace(own, chip, inputs, cores=cores, generated=generated)
        notes = tuple(note for note in traced.program.notes if note != NO_ARITHMETIC_CHANGED)
        return traced._replace(program=dataclasses.replace(traced.program.pruned(), notes=notes))

    @property
    def label(self) -> str:
        shown = (
            f"{name}={'...' if np.ndim(x) and hasattr(x, 'shape') else x}" for name, x in self.options.items()
        )
        return f"{self.name}({', '.join(shown)})" if self.options else self.name


def _traced(given: Any, on_tensors: bool, options: dict[str, Any]) -> Kernel:
    if isinstance(given, TracedKernel):
        return given.bind(**options)
    if isinstance(given, Kernel) or not callable(given):
        raise LabError(f"give a function or a module to trace, not {type(given).__name__}")
    refuse_class(given)
    function, keywords = without_keywords(given)
    return TracedKernel(function, on_tensors=on_tensors).bind(**keywords | options)


def from_torch(function: Any, /, **options: Any) -> Kernel:
    """A Kernel from an unchanged torch function or module: a certified reference, or a subject.

    options: keyword arguments for the function. As a reference it also gets those of the subject.
    """
    import_torch("pl.from_torch")
    return _traced(function, True, options)


def from_numpy(function: Any, /, **options: Any) -> Kernel:
    """A Kernel from an unchanged NumPy function: a certified reference, or a subject.

    options: keyword arguments for the function. As a reference it also gets those of the subject.
    """
    return _traced(function, False, options)
