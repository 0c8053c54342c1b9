"""torch's core operators, by their names in the dispatcher. The rest decompose into these."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from precisionlab.frontends.tensors import import_torch, to_torch
from precisionlab.frontends.tracing import elementwise, reductions, torch_layers
from precisionlab.frontends.tracing.storage import Layout, Storage, joined, rearranged
from precisionlab.frontends.tracing.trace import Content, Trace, is_float, known
from precisionlab.program.value import is_number


class Call(NamedTuple):
    """An operator gets this, and then its arguments, with a Content for each tensor."""

    trace: Trace
    op: Any
    dtypes: Sequence[np.dtype[Any]]
    """Of the results."""
    tensors: Any
    arguments: Sequence[Any]
    """As torch gave them."""

    def apply(self, name: str, *operands: Any, dtype: Any = None) -> Content:
        return elementwise.apply(self.trace, name, operands, self.dtypes[0] if dtype is None else dtype)

    @property
    def working(self) -> np.dtype[Any]:
        """The type for the steps inside one operator."""
        return np.dtype(np.float32) if is_float(self.dtypes[0]) else self.dtypes[0]

    def as_index(self, x: Content | None) -> Any:
        return None if x is None else to_torch(self.trace.read(x, as_index=True))


def _elementwise(name: str) -> Callable[..., Any]:
    def run(call: Call, *operands: Any, **options: Any) -> Any:
        if options:
            return NotImplemented
        dtype = within = call.dtypes[0]
        if call.op.overloadpacket.__name__.startswith("logical"):
            within = np.dtype(np.bool_)
        elif dtype == np.bool_ and name != "select":
            within = call.tensors.dtype(import_torch("").result_type(call.arguments[0], call.arguments[-1]))
            operands = tuple(known(x, within) if is_number(x) else x for x in operands)
        return elementwise.apply(call.trace, name, operands, dtype, within)

    return run


def _sum_of_two(name: str, reverse: bool = False) -> Callable[..., Any]:
    def run(call: Call, a: Any, b: Any, alpha: float = 1) -> Content:
        a, b = (b, a) if reverse else (a, b)
        if alpha != 1:
            b = b * alpha if is_number(b) else call.apply("mul", b, alpha, dtype=call.working)
        return call.apply(name, a, b)

    return run


def _div(call: Call, a: Any, b: Any, rounding_mode: str | None = None) -> Content:
    return call.apply(f"{rounding_mode}_divide" if rounding_mode else "div", a, b)


def _round(call: Call, x: Content, decimals: int = 0) -> Content:
    there, back = ("mul", "div") if decimals > 0 else ("div", "mul")
    if not decimals:
        return call.apply("round", x)
    scaled = call.apply(there, x, 10 ** abs(decimals), dtype=call.working)
    return call.apply(back, call.apply("round", scaled, dtype=call.working), 10 ** abs(decimals))


def _clamp(call: Call, x: Content, min: Any = None, max: Any = None) -> Content:
    raised = x if min is None else call.apply("max", x, min)
    return raised if max is None else call.apply("min", raised, max)


def _shift(direction: str) -> Callable[..., Any]:
    return lambda call, x, count: elementwise.shifted(
        call.trace, direction, call.trace.cast(x, call.dtypes[0]), count
    )


def _axes(dim: Any) -> Any:
    """torch takes an empty list for all, but not in `any` and `all`."""
    return None if dim is None or dim == [] else dim


def _reduction(*names: str) -> Callable[..., Any]:
    def run(
        call: Call, x: Content, dim: Any = None, keepdim: bool = False, dtype: Any = None, **given: Any
    ) -> Any:
        correction = 1 if given.get("correction") is None else given["correction"]
        axes = dim if names[0] in ("any", "all") else _axes(dim)
        results = tuple(
            reductions.reduce(
                call.trace,
                name,
                x,
                axes,
                keepdim,
                own,
                **({"correction": correction} if name in ("var", "std") else {}),
            )
            for name, own in zip(names, call.dtypes, strict=False)
        )
        return results if len(results) > 1 else results[0]

    return run


def _moving(*sources: int) -> Callable[..., Any]:
    """An operator that only copies elements of the arguments at these places. Other tensors are indices."""

    def run(call: Call, *arguments: Any, **options: Any) -> Any:
        if "reduce" in options:
            return NotImplemented

        def plain(x: Any) -> Any:
            return (
                call.as_index(x)
                if isinstance(x, Content)
                else list(map(plain, x))
                if isinstance(x, list)
                else x
            )

        def move(*numbers: Any) -> Any:
            # float64 holds these numbers exactly, and every operator takes it.
            own = {place: to_torch(x.astype(np.float64)) for place, x in zip(places, numbers, strict=True)}
            own |= {place: x.item() for place, x in own.items() if is_number(arguments[place])}
            given = [own[place] if place in own else plain(x) for place, x in enumerate(arguments)]
            return call.op(*given, **options).numpy()

        places = [place for place in sources if place < len(arguments)]
        contents = [known(x, call.dtypes[0]) if is_number(x := arguments[place]) else x for place in places]
        return rearranged(call.trace, contents, call.dtypes[0], move)

    return run


def _added_at(call: Call, x: Content, find: Callable[[Any], Any], terms: Content) -> Content:
    storage, layout = Storage(call.trace, x), Layout.row_major(x.shape)
    storage.add_at(find(to_torch(storage.places_of(layout))).numpy(), terms)
    return storage.read(layout)


def _index_put(call: Call, x: Content, indices: Any, values: Content, accumulate: bool = False) -> Any:
    if accumulate:
        index = import_torch("").ops.aten.index
        return _added_at(call, x, lambda places: index(places, list(map(call.as_index, indices))), values)
    mask = indices[0]
    if len(indices) == 1 and mask.dtype == np.bool_ and mask.shape == x.shape and not values.shape:
        return call.apply("select", mask, values, x)
    return _moving(0, 2)(call, x, indices, values)


def _scatter_add(call: Call, x: Content, dim: int, index: Content, source: Content) -> Content:
    used = Storage(call.trace, source).read(Layout.row_major(source.shape)._replace(shape=index.shape))
    return _added_at(call, x, lambda places: places.gather(dim, call.as_index(index)), used)


def _embedding(call: Call, weight: Content, indices: Content, *_for_gradients: Any) -> Content:
    """A table is too large to number each of its elements."""
    rows = call.trace.read(indices, as_index=True)
    if rows.size and rows.min() < 0:
        raise IndexError("index out of range in self")
    table = call.trace.whole(weight, call.trace.format(weight.dtype))
    return call.trace.result(call.trace.m.take(table, rows, 0), weight.dtype)


def _cat(call: Call, parts: Sequence[Content], dim: int = 0) -> Content:
    """An empty vector joins with anything."""
    return joined(call.trace, [x for x in parts if x.shape != (0,)] or parts, dim, call.dtypes[0])


def _addmm(call: Call, addend: Content, a: Content, b: Content, beta: float = 1, alpha: float = 1) -> Any:
    return (
        reductions.matmul(call.trace, a, b, call.dtypes[0], addend) if alpha == beta == 1 else NotImplemented
    )


def _cumsum(call: Call, x: Content, dim: int, dtype: Any = None) -> Content:
    if not x.shape:
        return call.trace.cast(x, call.dtypes[0])
    return reductions.running_sum(call.trace, x, dim, call.dtypes[0])


def _of_indices(call: Call, x: Content, **options: Any) -> Content:
    return known(call.op(call.as_index(x), **options).numpy())


def _softmax(call: Call, x: Content, dim: int, _half_to_float: bool = False) -> Content:
    return reductions.softmax(call.trace, x, dim, call.dtypes[0])


def _of_layers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda call, *arguments: function(call.trace, call.dtypes, *arguments)


def _masked_fill(call: Call, x: Content, mask: Content, value: Any) -> Content:
    return call.apply("select", mask, known(value, x.dtype) if is_number(value) else value, x)


_ONE_SOURCE = (
    "flip roll repeat tril triu index _unsafe_index index_select gather take masked_select im2col "
    "reflection_pad1d reflection_pad2d reflection_pad3d replication_pad1d replication_pad2d replication_pad3d"
)
_MOVES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(_ONE_SOURCE.split(), _moving(0)),
    **dict.fromkeys(("slice_scatter", "select_scatter", "diagonal_scatter"), _moving(0, 1)),
    **dict.fromkeys(("constant_pad_nd", "masked_scatter"), _moving(0, 2)),
    **dict.fromkeys(("scatter", "index_copy"), _moving(0, 3)),
    **dict.fromkeys(
        ("index_put", "_unsafe_index_put", "_index_put_impl"),
        lambda call, *given: _index_put(call, *given[:4]),
    ),
    "scatter_add": _scatter_add,
    "embedding": _embedding,
}
SELF_TYPED = frozenset([*_MOVES, "nonzero", "repeat_interleave"])
"""They need no type but their first argument's, and torch checks them as they run on the real indices."""

OPERATORS: dict[str, Callable[..., Any]] = {
    **{own: _elementwise(name) for own, name in elementwise.spellings("torch").items()},
    **{name: _reduction(name) for name in reductions.REDUCTIONS},
    **_MOVES,
    **dict.fromkeys(("_to_copy", "clone"), lambda call, x, **_options: call.trace.cast(x, call.dtypes[0])),
    **dict.fromkeys(
        ("mm", "bmm", "mv", "dot"), lambda call, a, b: reductions.matmul(call.trace, a, b, call.dtypes[0])
    ),
    **dict.fromkeys(("__lshift__", "bitwise_left_shift"), _shift("left")),
    **dict.fromkeys(("__rshift__", "bitwise_right_shift"), _shift("right")),
    "add": _sum_of_two("add"),
    "sub": _sum_of_two("sub"),
    "rsub": _sum_of_two("sub", reverse=True),
    "div": _div,
    "round": _round,
    "clamp": _clamp,
    "clamp_min": _clamp,
    "clamp_max": lambda call, x, max: _clamp(call, x, None, max),
    "isposinf": lambda call, x: elementwise.apply(
        call.trace, "eq", (x, math.inf), call.dtypes[0], np.dtype("f4")
    ),
    "isneginf": lambda call, x: elementwise.apply(
        call.trace, "eq", (x, -math.inf), call.dtypes[0], np.dtype("f4")
    ),
    "masked_fill": _masked_fill,
    "gelu": lambda call, x, approximate="none": call.apply(
        "gelu_v2" if approximate == "none" else "gelu_tanh", x
    ),
    "amax": _reduction("max"),
    "amin": _reduction("min"),
    "max": _reduction("max", "argmax"),
    "min": _reduction("min", "argmin"),
    "var_mean": _reduction("var", "mean"),
    "std_mean": _reduction("std", "mean"),
    "cumsum": _cumsum,
    "nonzero": _of_indices,
    "repeat_interleave": _of_indices,
    "_softmax": _softmax,
    "cat": _cat,
    "addmm": _addmm,
    "baddbmm": _addmm,
    "native_layer_norm": _of_layers(torch_layers.layer_norm),
    "native_batch_norm": _of_layers(torch_layers.batch_norm),
    "convolution": _of_layers(torch_layers.convolution),
    **{f"avg_pool{n}d": _of_layers(torch_layers.average_pool(n)) for n in (2, 3)},
    **{f"avg_pool{n}d_backward": _of_layers(torch_layers.average_pool_backward(n)) for n in (2, 3)},
    **{f"max_pool{n}d_with_indices": _of_layers(torch_layers.max_pool(n)) for n in (2, 3)},
}
