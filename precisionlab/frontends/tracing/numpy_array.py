"""What a NumPy golden gets in place of an array."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from precisionlab.formats.arrays import Shape
from precisionlab.formats.format import Array, get_format
from precisionlab.frontends.tracing import elementwise, reductions
from precisionlab.frontends.tracing.masked import Masked
from precisionlab.frontends.tracing.storage import Layout, Storage, reshaped, stored
from precisionlab.frontends.tracing.trace import FORMAT_OF, Content, Trace, is_float, known

FUNCTIONS: dict[str, Callable[..., Any]] = {}
"""NumPy's functions by name, from `numpy_functions.py`. Each takes the trace, and then NumPy's arguments."""
IN_PLACE: dict[str, Callable[..., Any]] = {}
"""The same for those that give a view or write to an argument, and so must run on constants too."""

_UFUNCS = elementwise.spellings("numpy")
_REDUCING = {
    "add": "sum",
    "multiply": "prod",
    "maximum": "max",
    "minimum": "min",
    "logical_and": "all",
    "logical_or": "any",
}
_ROOTS_BY_POW = {"power": (-0.5,), "float_power": (-0.5, 0.5)}
_METHODS = (
    "all any argmax argmin clip cumprod cumsum diagonal dot max mean min nonzero prod repeat "
    "round squeeze std sum swapaxes take trace var"
)


class TracedArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, storage: Storage, layout: Layout) -> None:
        self.storage, self.layout = storage, layout

    @classmethod
    def of(cls, trace: Trace, content: Content, like: Any = ()) -> "TracedArray":
        """In memory, its axes lie as NumPy would lay them for the operands in `like`."""
        arrays = [x for x in like if is_traced(x) and x.ndim > 1]
        if not content.size or all(x.layout.is_row_major for x in arrays):
            return cls(Storage(trace, content), Layout.row_major(content.shape))
        places = [np.broadcast_to(x.storage.places_of(x.layout), content.shape) for x in arrays]
        result = np.nditer([*places, None]).operands[-1]
        return cls(*stored(trace, content, [stride // result.itemsize for stride in result.strides]))

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """So that a golden's `isinstance(x, np.ndarray)` holds."""
        return np.ndarray

    @property
    def content(self) -> Content:
        return self.storage.read(self.layout)

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.storage.dtype

    def __getattr__(self, name: str) -> Any:
        if name in ("ndim", "size", "itemsize", "nbytes"):
            return getattr(np.broadcast_to(np.zeros((), self.dtype), self.shape), name)
        if name in _METHODS.split():
            return functools.partial(getattr(np, name), self)
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if not self.storage.is_known:
            self.storage.trace.refuse(f"the array's .{name} is not covered")
        return getattr(self.__array__(), name)

    def moved(self, move: Callable[[Array], Any]) -> Any:
        """What a function gives that picks elements. It is a view where NumPy would give one."""
        found = move(self.storage.places_of(self.layout))
        if isinstance(found, tuple | list):
            return type(found)(map(self._at, found))
        return self._at(found)

    def _at(self, places: Any) -> Any:
        storage = self.storage
        if not (isinstance(places, np.ndarray) and np.may_share_memory(places, storage.places)):
            return wrapped(storage.trace, storage.take(np.asarray(places)))
        strides = tuple(stride // places.itemsize for stride in places.strides)
        return TracedArray(storage, Layout(places.shape, strides, int(places.flat[0])))

    def _mask(self, index: Any) -> Content | None:
        is_mask = is_traced(index) and index.dtype == np.bool_ and index.shape == self.shape
        return index.content if is_mask else None

    def __getitem__(self, index: Any) -> Any:
        trace, mask = self.storage.trace, self._mask(index)
        if mask and not mask.is_known and (trace.m.generated or not trace.readable(mask, as_index=True)):
            return Masked(trace, self.copy(), mask)
        plain = as_index(trace, index)
        return self.moved(lambda places: places[plain])

    def __setitem__(self, index: Any, value: Any) -> None:
        trace, mask, is_masked = self.storage.trace, self._mask(index), type(value) is Masked
        content = content_of(trace, value.under(mask) if is_masked else value)
        with trace.at_users_line():
            if mask and not mask.is_known and (is_masked or not content.shape):
                operands = mask, trace.cast(content, self.dtype), self.content
                self.write(elementwise.apply(trace, "select", operands, self.dtype))
            elif index is ... or (isinstance(index, slice) and index == slice(None)):
                self.write(content)
            else:
                places = self.storage.places_of(self.layout)[as_index(trace, index)]
                self.storage.put(np.asarray(places), content)

    def write(self, content: Content) -> None:
        self.storage.write(self.layout, content)

    def fill(self, value: Any) -> None:
        self[...] = value

    def reshape(self, *shape: Any, order: Any = "C", copy: bool | None = None) -> Any:
        trace = self.storage.trace
        lengths = as_index(trace, shape[0] if len(shape) == 1 else shape)
        if order == "C" and self.layout.is_row_major and not copy:
            layout = Layout.row_major(np.broadcast_to(0, self.shape).reshape(lengths).shape)
            return TracedArray(self.storage, layout._replace(offset=self.layout.offset))
        found = self.moved(lambda places: places.reshape(lengths, order=order))
        return found.copy() if copy else found

    def transpose(self, *axes: Any) -> Any:
        return self.moved(lambda places: places.transpose(*as_index(self.storage.trace, axes)))

    T = property(transpose)
    mT = property(lambda self: self.swapaxes(-1, -2))
    real = property(lambda self: self)

    @property
    def flat(self) -> Any:
        if not self.layout.is_row_major:
            self.storage.trace.refuse(".flat of a transposed or sliced array is not covered")
        return self.reshape(-1)

    @property
    def flags(self) -> Any:
        return self.storage.places_of(self.layout).flags

    def ravel(self, order: Any = "C") -> Any:
        is_plain = order == "C" and self.layout.is_row_major
        return self.reshape(-1) if is_plain else self.moved(lambda places: places.ravel(order))

    def flatten(self, order: Any = "C") -> Any:
        return self.ravel(order).copy()

    def copy(self, *_order: Any, **_options: Any) -> "TracedArray":
        return TracedArray.of(self.storage.trace, self.content)

    __copy__ = __deepcopy__ = copy

    def astype(
        self, dtype: Any, order: Any = "K", *_rest: Any, copy: bool = True, **_options: Any
    ) -> "TracedArray":
        trace = self.storage.trace
        # The vendor's NumPy types have the same codes as the lab's.
        dtype = get_format(dtype).dtype if np.dtype(dtype).type.__module__ == "en_dtypes" else dtype
        if np.dtype(dtype) == self.dtype and not copy:
            return self
        with trace.at_users_line():
            like = [] if order == "C" else [self]
            return TracedArray.of(trace, trace.cast(self.content, np.dtype(dtype)), like)

    def view(self, dtype: Any = None) -> "TracedArray":
        trace = self.storage.trace
        if dtype is None or dtype is np.ndarray or np.dtype(dtype) == self.dtype:
            return TracedArray(self.storage, self.layout)
        return TracedArray.of(trace, trace.reinterpreted(self.content, np.dtype(dtype)))

    def item(self, *index: Any) -> Any:
        """A computed value stays traced, since Python's arithmetic works on it."""
        trace = self.storage.trace
        one = self.reshape(-1)[index[0]] if len(index) == 1 else self[index] if index else self
        content = reshaped(trace, content_of(trace, one), ())
        return trace.read(content).item() if trace.readable(content) else TracedArray.of(trace, content)

    def _values(self) -> Array:
        return self.storage.trace.read(self.content)

    def tolist(self) -> Any:
        return self._values().tolist()

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        """Read-only, since a write to it would be lost."""
        array = self._values().astype(self.dtype if dtype is None else dtype)
        array.flags.writeable = bool(copy)
        return array

    def __bool__(self) -> bool:
        return bool(self._values())

    def __float__(self) -> float:
        return float(self._values().item())

    def __int__(self) -> int:
        return int(self._values().item())

    def __index__(self) -> int:
        if self.shape or is_float(self.dtype):
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self)

    def __len__(self) -> int:
        return len(np.broadcast_to(0, self.shape))

    def __iter__(self) -> Iterator[Any]:
        return (self[place] for place in range(len(self)))

    def __repr__(self) -> str:
        return f"<traced {self.dtype} array of shape {self.shape}>"

    def __format__(self, _spec: str) -> str:
        return repr(self)

    __hash__ = object.__hash__

    @classmethod
    def __torch_function__(cls, *_call: Any) -> Any:
        """Having this gets an array past torch's check of arguments, to the mode that converts it."""
        return NotImplemented

    def __array_function__(self, function: Any, _types: Any, arguments: Any, options: Any) -> Any:
        if self.storage.trace.is_over:
            return _after_the_trace(function, arguments, options)
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return call(self.storage.trace, name, function, arguments, options)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        trace, name = self.storage.trace, ufunc.__name__
        if trace.is_over:
            return _after_the_trace(getattr(ufunc, method), operands, options)
        if any(type(x) is Masked for x in operands):
            return NotImplemented
        if method == "reduce" and name in _REDUCING:
            return getattr(np, _REDUCING[name])(*operands, **{"axis": 0, **options})
        if method != "__call__":
            return call(trace, f"{name}.{method}", getattr(ufunc, method), operands, options)
        (out, *_), where = options.pop("out", (None,)), options.pop("where", True)
        if not has_unknown((operands, options)):
            result = folded(trace, ufunc, operands, options)
        else:
            with trace.at_users_line():
                result = TracedArray.of(
                    trace, _ufunc(trace, ufunc, operands, options), () if ufunc.signature else operands
                )
        return _into(trace, out, result if where is True or out is None else np.where(where, result, out))


def is_traced(thing: Any) -> bool:
    return type(thing) is TracedArray


def _after_the_trace(function: Callable[..., Any], arguments: Any, options: Any) -> Any:
    """A table that the golden keeps for its later calls acts as an ordinary array in them."""

    def plain(x: Any) -> Any:
        return x.__array__() if is_traced(x) and x.storage.trace.is_over else x

    return function(*mapped(plain, arguments), **mapped(plain, options))


def mapped(change: Callable[[Any], Any], thing: Any) -> Any:
    """The same tuples, lists and dicts, with each other thing in them changed."""
    if isinstance(thing, dict):
        return {key: mapped(change, part) for key, part in thing.items()}
    if isinstance(thing, tuple | list):
        parts = [mapped(change, part) for part in thing]
        return parts if isinstance(thing, list) else tuple(parts)
    return change(thing)


def leaves(thing: Any) -> list[Any]:
    found: list[Any] = []
    mapped(found.append, thing)
    return found


def has_unknown(thing: Any) -> bool:
    return any(not x.storage.is_known if is_traced(x) else hasattr(x, "requires_grad") for x in leaves(thing))


def as_traced(trace: Trace, thing: Any) -> TracedArray:
    """From anything that NumPy would make an array of. A tensor shares its memory with the result."""
    if is_traced(thing):
        return thing  # type: ignore[no-any-return]
    if trace.torch is not None and hasattr(thing, "requires_grad"):
        return TracedArray(*trace.torch.place_of(thing))
    if isinstance(thing, tuple | list) and (has_unknown(thing) or any(map(is_traced, leaves(thing)))):
        return as_traced(trace, np.stack([as_traced(trace, part) for part in thing]))
    trace.note_rounded(array := np.asarray(thing))
    return TracedArray.of(trace, known(array))


def content_of(trace: Trace, thing: Any) -> Content:
    return as_traced(trace, thing).content


def wrapped(trace: Trace, content: Content) -> Any:
    """A constant that NumPy's own types hold unrounded, or that no Program can, is handed over as it is."""
    is_plain_scalar = not content.shape and (content.dtype == np.float64 or not is_float(content.dtype))
    if content.is_known and (is_plain_scalar or content.dtype not in FORMAT_OF):
        return np.asarray(content.data)[()]
    return TracedArray.of(trace, content)


def as_index(trace: Trace, index: Any) -> Any:
    def plain(part: Any) -> Any:
        return trace.read(content_of(trace, part), as_index=True)[()] if is_traced(part) else part

    return mapped(plain, index)


def folded(trace: Trace, function: Callable[..., Any], arguments: Any, options: Any) -> Any:
    """Any function of constants alone. It runs in float64, as Python does, but keeps its type."""

    def widened(thing: Any) -> Any:
        if is_traced(thing) or (isinstance(thing, np.ndarray | np.generic) and is_float(thing.dtype)):
            return np.array(content_of(trace, thing).data)
        is_type = isinstance(thing, np.dtype) or (isinstance(thing, type) and issubclass(thing, np.generic))
        names_type = is_type or (isinstance(thing, str) and "float" in thing)
        return np.float64 if names_type and is_float(np.dtype(thing)) else thing

    def paired(own: Any, wide: Any) -> Any:
        if isinstance(own, tuple | list):
            return (list if isinstance(own, list) else tuple)(map(paired, own, wide))
        return wrapped(trace, known(wide, own.dtype)) if isinstance(own, np.ndarray | np.generic) else own

    native = mapped(lambda x: x.__array__() if is_traced(x) else x, (arguments, options))
    wide = mapped(widened, (arguments, options))
    with np.errstate(all="ignore"):
        return paired(function(*native[0], **native[1]), function(*wide[0], **wide[1]))


def call(trace: Trace, name: str, function: Callable[..., Any], arguments: Any, options: Any) -> Any:
    options = dict(options)
    out = options.pop("out", None)
    if name not in IN_PLACE and not has_unknown((arguments, options)):
        return _into(trace, out, folded(trace, function, arguments, options))
    if (handler := IN_PLACE.get(name) or FUNCTIONS.get(name)) is None:
        trace.refuse(f"np.{name} is not covered")
    try:
        with trace.at_users_line():
            return _into(trace, out, handler(trace, *arguments, **options))
    except TypeError as error:
        if error.__traceback__ and not error.__traceback__.tb_next:  # from the call, and not from inside
            trace.refuse(f"np.{name} is not covered with these arguments ({str(error).partition('() ')[2]})")
        raise


def _into(trace: Trace, out: Any, result: Any) -> Any:
    if out is None:
        return result
    if not is_traced(out):
        trace.refuse("it writes into an array that was made outside it; write a = a + b, not a += b")
    out[...] = result
    return out


def result_dtype(function: Callable[..., Any], *operands: Any, **options: Any) -> np.dtype[Any]:
    """NumPy's own answer, on one element of each operand."""
    small = (x if type(x) in (bool, int, float) else np.ones([1] * x.ndim, x.dtype) for x in operands)
    with np.errstate(all="ignore"):
        return np.asarray(function(*small, **options)).dtype


def weak_or_traced(trace: Trace, thing: Any) -> Any:
    """A Python number has no type of its own."""
    return thing if type(thing) in (bool, int, float) else as_traced(trace, thing)


def as_operand(x: Any, dtype: np.dtype[Any]) -> Content:
    """NumPy converts a Python number to the other operand's type."""
    return x.content if is_traced(x) else known(x, dtype)


def _ufunc(trace: Trace, ufunc: np.ufunc, given: Any, options: Any) -> Content:
    name, operands = ufunc.__name__, [weak_or_traced(trace, x) for x in given]
    if name not in (*_UFUNCS, "matmul", "left_shift", "right_shift"):
        trace.refuse(f"{name} is not covered")
    if others := options.keys() - {"dtype", "casting", "order"}:
        trace.refuse(f"np.{name} is not covered with {others.pop()}=")
    within = dtype = result_dtype(ufunc, *operands, **options)
    if dtype == np.bool_ and not name.startswith("logical"):
        within = result_dtype(np.add, operands[0], operands[-1])
    contents = [as_operand(x, within) for x in operands]
    if name == "matmul":
        return reductions.matmul(trace, contents[0], contents[1], dtype)
    if name.endswith("shift"):
        return elementwise.shifted(trace, name.partition("_")[0], trace.cast(contents[0], dtype), contents[1])
    if name in _ROOTS_BY_POW and elementwise.short_exponent(contents[1]) in _ROOTS_BY_POW[name]:
        contents[0] = elementwise.apply(trace, "base_of_root", contents[:1], dtype)
    return elementwise.apply(trace, _UFUNCS[name], contents, dtype, within)


def _unless_scalar(in_place: Any) -> Callable[[TracedArray, Any], Any]:
    """A 0-d result is a scalar in NumPy, on which `x += y` means x = x + y."""
    return lambda self, other: in_place(self, other) if self.shape else NotImplemented


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    setattr(TracedArray, f"__i{_name}__", _unless_scalar(getattr(TracedArray, f"__i{_name}__")))
