"""Functions that no array can intercept, such as np.asarray and np.zeros, are replaced while a golden runs.

Only the golden's own code, on the thread that traces it, sees the replacements.
"""

import contextlib
import dis
import functools
import linecache
import math
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any

import numpy as np

from precisionlab.frontends.tracing import (
    elementwise,
    numpy_functions,  # noqa: F401 (it fills the tables)
    reductions,
)
from precisionlab.frontends.tracing.numpy_array import (
    TracedArray,
    as_traced,
    content_of,
    folded,
    has_unknown,
    is_traced,
    leaves,
)
from precisionlab.frontends.tracing.trace import FORMAT_OF, Trace, is_float, known

_LIBRARIES = {
    "precisionlab",
    "numpy",
    "scipy",
    "torch",
    "ml_dtypes",
    "numba",
    "mpmath",
    *sys.stdlib_module_names,
}
_SCALAR_TYPES = ("float16", "float32", "float64", "half", "single", "double", "int8", "int32", "int64")
_OF_MATH = "sqrt exp expm1 log1p log2 log10 sin cos tan tanh sinh cosh atan erf erfc pow"
_OF_RANDOM = "default_rng rand randn randint random uniform normal binomial choice permutation"

_ONE_AT_A_TIME = threading.RLock()
_running = threading.local()


def _as_array(copies: bool) -> Callable[..., Any]:
    def convert(trace: Trace, original: Any, data: Any, dtype: Any = None, *rest: Any, **options: Any) -> Any:
        if not (has_unknown(data) or any(map(is_traced, leaves(data)))):
            return _constant(trace, original, data, dtype, *rest, **options)
        array = as_traced(trace, data)
        least = max(options.get("ndmin", 0), original is np.ascontiguousarray)
        array = array.reshape((1,) * (least - array.ndim) + array.shape)
        copy = options.get("copy", copies) or (
            original is np.ascontiguousarray and not array.layout.is_row_major
        )
        order = "C" if original is np.ascontiguousarray else options.get("order")
        return array.astype(array.dtype if dtype is None else dtype, order, copy=bool(copy))

    return convert


def _constant(trace: Trace, original: Any, *arguments: Any, **options: Any) -> Any:
    """Such an array keeps its numbers as they are written, and can take traced values later."""
    if has_unknown((arguments, options)):
        arguments = tuple(x.tolist() if is_traced(x) else x for x in arguments)
    native = original(*arguments, **options)
    if not isinstance(native, np.ndarray) or native.dtype not in FORMAT_OF:
        return native
    wide = folded(trace, original, arguments, options) if is_float(native.dtype) else native
    if original is np.empty:
        wide = np.zeros_like(native)
    return wide if is_traced(wide) else TracedArray.of(trace, known(wide, native.dtype))


def _full(trace: Trace, _original: Any, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    value = as_traced(trace, fill_value)
    return np.broadcast_to(value, shape).astype(value.dtype if dtype is None else dtype)


def _scalar_type(trace: Trace, original: Any, *given: Any) -> Any:
    return as_traced(trace, *given).astype(original) if any(map(is_traced, given)) else original(*given)


def _of_math(trace: Trace, original: Any, *numbers: Any) -> Any:
    if not has_unknown(numbers):
        return original(*numbers)
    if original is math.log:
        return np.log(numbers[0]) / (np.log(numbers[1]) if numbers[1:] else 1)
    operands = [as_traced(trace, x).content for x in numbers]
    dtype = next((x.dtype for x in operands if is_float(x.dtype) and not x.is_known), np.dtype(np.float64))
    with trace.at_users_line():
        return TracedArray.of(trace, elementwise.apply(trace, original.__name__, operands, dtype))


def _vectorize(_trace: Trace, original: Any, *arguments: Any, **options: Any) -> Any:
    return _replacement(original(*arguments, **options))


def _vectorized(_trace: Trace, original: Any, *arguments: Any, **options: Any) -> Any:
    """Arithmetic on one number is the same on an array. A branch on it is refused."""
    whole = has_unknown(arguments) and original.signature is None
    return (_replacement(original.pyfunc) if whole else original)(*arguments, **options)


def _softmax(trace: Trace, _original: Any, x: Any, axis: Any = None) -> Any:
    x = as_traced(trace, x)
    if not (isinstance(axis, int) and is_float(x.dtype)):
        weights = np.exp(x - np.max(x, axis, keepdims=True))
        return weights / np.sum(weights, axis, keepdims=True)
    with trace.at_users_line():
        return TracedArray.of(trace, reductions.softmax(trace, x.content, axis, x.dtype))


def _logsumexp(trace: Trace, _original: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    largest = np.max(a := as_traced(trace, a), axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, 0)
    total = np.log(np.sum(np.exp(a - shift), axis, keepdims=True)) + shift
    return total if keepdims else np.squeeze(total, axis)


def _log_softmax(trace: Trace, _original: Any, x: Any, axis: Any = None) -> Any:
    shifted = as_traced(trace, x) - np.max(x, axis, keepdims=True)
    return shifted - np.log(np.sum(np.exp(shifted), axis, keepdims=True))


def _extreme(trace: Trace, original: Any, *choices: Any, **options: Any) -> Any:
    """Python's max and min would branch on the values. As there, the first stays unless another beats it."""
    if options or len(choices) < 2 or any(isinstance(x, tuple | list) for x in choices):
        return original(*choices, **options)
    if all(trace.readable(content_of(trace, x)) for x in choices if has_unknown(x)):
        return original(*choices)
    library = sys.modules["torch"] if any(hasattr(x, "requires_grad") for x in choices) else np
    best, *others = choices
    for other in others:
        beats = other > best if original is max else other < best
        best = library.where(beats, other, best) if has_unknown(beats) else other if beats else best
    return best


def _random(trace: Trace, original: Any, *_arguments: Any, **_options: Any) -> Any:
    """Each trace would keep other numbers as its constants."""
    trace.refuse(f"it draws random numbers (np.random.{original.__name__})")


def _of_torch(trace: Trace, original: Any, *arguments: Any, **options: Any) -> Any:
    return trace.torch.create(original, *arguments, **options)


_STAND_INS: dict[str, dict[str, Callable[..., Any]]] = {
    "numpy": {
        **dict.fromkeys(("asarray", "asanyarray", "ascontiguousarray"), _as_array(copies=False)),
        **dict.fromkeys(("zeros", "ones", "empty", "arange", "linspace", "eye"), _constant),
        **dict.fromkeys(_SCALAR_TYPES, _scalar_type),
        "array": _as_array(copies=True),
        "full": _full,
        "vectorize": _vectorize,
    },
    "numpy.random": dict.fromkeys(_OF_RANDOM.split(), _random),
    "math": dict.fromkeys([*_OF_MATH.split(), "log"], _of_math),
    "scipy.special": {"softmax": _softmax, "log_softmax": _log_softmax, "logsumexp": _logsumexp},
    "torch": dict.fromkeys(("from_numpy", "tensor", "as_tensor", "asarray"), _of_torch),
}


def loaded_libraries() -> list[str]:
    return [name for name in _STAND_INS if name in sys.modules]


def _standing_in(original: Any, stand_in: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(original, updated=())
    def call(*arguments: Any, **options: Any) -> Any:
        trace = getattr(_running, "trace", None)
        return (
            original(*arguments, **options)
            if trace is None
            else stand_in(trace, original, *arguments, **options)
        )

    return call


def _replacement(thing: Any) -> Any:
    """For a function that a golden holds under a name of its own, as after `from numpy import asarray`."""
    if type(thing) is np.vectorize:
        return _standing_in(thing, _vectorized)
    for library in loaded_libraries():
        for name, stand_in in _STAND_INS[library].items():
            if vars(sys.modules[library]).get(name, ...) is thing and not isinstance(thing, type):
                return _standing_in(thing, stand_in)
    return thing


def _is_goldens(frame: FrameType) -> bool:
    """A module that the golden imports as it runs must keep the real functions, and so must a library."""
    if frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        return False
    caller: FrameType | None = frame
    while caller is not None and caller is not _running.outermost:
        if caller.f_code.co_name == "<module>":
            return False
        caller = caller.f_back
    return True


@functools.lru_cache(maxsize=256)
def _names_read(code: CodeType) -> dict[int, str]:
    reads = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    return {own.offset: own.argval for own in dis.get_instructions(code) if own.opname in reads}


def _asks_for(frame: FrameType, name: str) -> bool:
    """Compiled code has no frame of its own. It would write to a stand-in's result as to a real array."""
    return _names_read(frame.f_code).get(frame.f_lasti) == name


def _is_called_at_once(frame: FrameType) -> bool:
    """np.float32(x) converts, but np.float32 alone is a type, and must stay that very one."""
    _, line, _, column = list(frame.f_code.co_positions())[frame.f_lasti // 2]
    return linecache.getline(frame.f_code.co_filename, line or 0).encode()[column or 0 :].startswith(b"(")


class _Watched(ModuleType):
    def __getattribute__(self, name: str) -> Any:
        found = super().__getattribute__(name)
        stand_in = _STAND_INS[super().__getattribute__("__name__")].get(name)
        if stand_in is None or getattr(_running, "trace", None) is None:
            return found
        if not (_is_goldens(frame := sys._getframe(1)) and _asks_for(frame, name)):
            return found
        if isinstance(found, type) and not _is_called_at_once(frame):
            return found
        return _standing_in(found, stand_in)


@contextlib.contextmanager
def standing_in(trace: Trace, function: Any, outermost: FrameType) -> Iterator[None]:
    names = getattr(getattr(function, "forward", function), "__globals__", {})
    is_users = names.get("__name__", "").partition(".")[0] not in _LIBRARIES
    with _ONE_AT_A_TIME, contextlib.ExitStack() as undo:
        undo.callback(vars(_running).update, {"trace": None, **vars(_running)})
        _running.trace, _running.outermost = trace, outermost
        for module in map(sys.modules.__getitem__, loaded_libraries()):
            undo.callback(setattr, module, "__class__", type(module))
            module.__class__ = _Watched
        for name, thing in list(names.items()) if is_users else ():
            if callable(thing) and (replaced := _replacement(thing)) is not thing:
                undo.callback(names.__setitem__, name, thing)
                names[name] = replaced
        for builtin in (max, min) if is_users else ():
            if builtin.__name__ not in names:
                undo.callback(names.pop, builtin.__name__, None)
                names[builtin.__name__] = _standing_in(builtin, _extreme)
        yield
