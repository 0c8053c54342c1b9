"""`pl.golden`: any function, or stored values, as a reference that is taken on trust."""

import copy
import inspect
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError, OperandError, unknown
from precisionlab.formats.arrays import as_array, flat_tiles
from precisionlab.formats.bits import rounded_to, to_float64
from precisionlab.formats.format import FP32, FP64, Array, Format, format_of
from precisionlab.formats.host import require_ieee_host
from precisionlab.frontends.signatures import UNTOLD, name_of, refuse_class, signature_of, without_keywords
from precisionlab.frontends.tensors import import_torch, to_torch
from precisionlab.program.kernel import Kernel, outputs_by_name, packed

# A user's function may not be safe to call from several threads.
_TURN = threading.RLock()


class Golden:
    """A function on float64 arrays or tensors, or its stored outputs. Make one with `golden`."""

    is_golden = True

    def __init__(self, source: Any, *, torch: bool = False, name: str | None = None) -> None:
        self.function: Callable[..., Any] | None = source if callable(source) else None
        self.stored = None if callable(source) else _numbers(source, "the golden")
        self.torch = torch
        self.options: Mapping[str, Any] = {}
        self.__name__ = f"golden({name or (name_of(source) if callable(source) else 'stored values')})"

    @property
    def __signature__(self) -> inspect.Signature:
        """Without the bound options."""
        own = signature_of(self.function) if self.function else inspect.Signature()
        return own.replace(parameters=[p for p in own.parameters.values() if p.name not in self.options])

    def accepts(self, option: str) -> bool:
        parameters = signature_of(self.function).parameters if self.function else {}
        return option in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())

    def lacks(self, option: str) -> bool:
        return (
            self.accepts(option)
            and option not in self.options
            and UNTOLD not in self.__signature__.parameters
        )

    def bind(self, **options: Any) -> "Golden":
        """This golden, with keyword arguments for its function."""
        for option in options:
            if not self.accepts(option):
                raise unknown(f"option of {self.__name__}", option, self.__signature__.parameters)
        bound = copy.copy(self)
        bound.options = {**self.options, **options}
        return bound

    def values(self, operands: Sequence[Any]) -> dict[str, Array]:
        """Each output in float64, or in its own integer type."""
        return self.stored or _numbers(self._result(operands), self.__name__)

    def _result(self, operands: Sequence[Any]) -> Any:
        assert self.function is not None
        try:
            signature_of(self.function).bind(*operands, **self.options)
        except TypeError as error:
            raise OperandError(f"{self.__name__} was given {len(operands)} input(s): {error}") from None
        with _TURN, np.errstate(all="ignore"):
            result = _in_float64(self.function)(*map(self._widened, operands), **self.options)
        require_ieee_host()
        return tuple(_flattened(result)) if _holds_arrays(result) else result

    def _widened(self, operand: Any) -> Any:
        """Always a copy, since the function may work in place."""
        if not hasattr(operand, "shape"):
            return operand
        array = np.array(_widened(as_array(operand)))
        return to_torch(array) if self.torch else array

    def __call__(self, *operands: Any) -> Any:
        """As a subject: the results, rounded once to the format of the first float input."""
        result = self.stored or self._result(operands)
        format = result_format([as_array(x) for x in operands if hasattr(x, "shape")])
        arrays = {
            name: rounded_to(x, format) if x.dtype == np.float64 else x
            for name, x in _numbers(result, self.__name__).items()
        }
        return packed(arrays, type(result) if isinstance(result, tuple | list | dict) else None)

    def __repr__(self) -> str:
        return f"<{self.__name__}>"


def _in_float64(function: Any) -> Any:
    """A module is copied for each call, so that it has its present weights, and keeps them."""
    is_module = hasattr(function, "named_parameters")
    return copy.deepcopy(function).double().requires_grad_(False) if is_module else function


def _holds_arrays(thing: Any) -> bool:
    return type(thing) in (tuple, list) and any(hasattr(x, "shape") or _holds_arrays(x) for x in thing)


def _flattened(outputs: Any) -> list[Any]:
    """As in a traced golden, (y, (h, c)) is three outputs."""
    return [x for part in outputs for x in (_flattened(part) if _holds_arrays(part) else [part])]


def result_format(operands: Sequence[Any]) -> Format:
    formats = (format_of(x) for x in operands if isinstance(x, np.ndarray) and x.dtype.kind not in "biu")
    return next((own for own in formats if own.is_float and own is not FP64), FP32)


def _widened(array: Array) -> Array:
    if array.dtype.kind in "biu":
        return array
    return to_float64(array) if format_of(array).is_float else to_float64(array).astype(np.int8)


def _numbers(result: Any, source: str) -> dict[str, Array]:
    """An output that is None is an optional one, which was not asked for."""
    outputs = outputs_by_name(result, source)
    if not (found := {name: _widened(as_array(x)) for name, x in outputs.items() if x is not None}):
        raise LabError(f"{source} has no outputs")
    return found


def rounding_notes(values: Mapping[str, Array]) -> tuple[str, ...]:
    """A golden that converts to fp32 inside is as far from exact as the subject, though it gives float64."""
    floats = [x for x in values.values() if x.dtype == np.float64 and x.size]
    with np.errstate(all="ignore"):
        tiles = (tile for x in floats for tile in flat_tiles(x))
        if not floats or not all(np.array_equal(x, x.astype(np.float32), equal_nan=True) for x in tiles):
            return ()
    return ("All of the golden's values fit fp32. If it rounds to that, its own error is in the figures.",)


def golden(source: Any, /, torch: bool = False, **options: Any) -> Golden:
    """A reference from any function, or from stored values. Results against it are not certified.

    source: a function, which is called on float64 copies of the float inputs; or an array, or a tuple or
        dict of arrays, with the right outputs for the inputs that you will give.
    torch: call the function on torch tensors. A module is copied and converted to float64.
    options: keyword arguments for the function.
    """
    if isinstance(source, Golden):
        return source.bind(**options)
    if isinstance(source, Kernel | str | None):
        raise LabError(f"pl.golden takes a function or an array, not {source!r}")
    if isinstance(source, list) and not any(hasattr(part, "shape") and part.shape for part in source):
        source = np.array(source)
    refuse_class(source)
    source, keywords = without_keywords(source)
    is_torchs = callable(source) and (getattr(source, "__module__", None) or "").partition(".")[0] == "torch"
    if torch := torch or is_torchs or hasattr(source, "named_parameters"):
        import_torch("a golden on tensors")
    return Golden(source, torch=torch).bind(**keywords | options)
