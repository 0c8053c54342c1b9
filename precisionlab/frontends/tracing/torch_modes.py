"""Following a golden through torch's dispatcher, and its decompositions. This module imports torch."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch._decomp import decomposition_table
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from precisionlab.formats.arrays import as_array
from precisionlab.frontends.tensors import to_torch
from precisionlab.frontends.tracing import torch_layers
from precisionlab.frontends.tracing.numpy_array import (
    TracedArray,
    is_traced,
    leaves,
    mapped,
)
from precisionlab.frontends.tracing.storage import Layout, Storage, reshaped
from precisionlab.frontends.tracing.torch_decompositions import DECOMPOSITIONS
from precisionlab.frontends.tracing.torch_operators import OPERATORS, SELF_TYPED, Call
from precisionlab.frontends.tracing.torch_tensors import Tensors, is_tensor, untraced
from precisionlab.frontends.tracing.trace import Content, Trace, known

_ONLY_SHAPED_BY_THEIR_ARGUMENT = ("_like", "new_")
_KEEPING_STRIDES = ("flip", "index_put", "slice_scatter", "select_scatter", "diagonal_scatter")


@contextlib.contextmanager
def following(trace: Trace) -> Iterator[None]:
    """Inside it, torch's operators go into the trace."""
    tensors = trace.torch
    # The fused attention has no decomposition of its gradient, and oneDNN's LSTM has none at all.
    with tensors.undo, sdpa_kernel(SDPBackend.MATH), _Functions(tensors), _Operators(tensors):
        # torch's own test tools forbid setting `enabled`.
        tensors.undo.callback(torch._C._set_mkldnn_enabled, torch.backends.mkldnn.enabled)
        torch._C._set_mkldnn_enabled(False)
        yield


def _outs(op: Any) -> list[str]:
    """What `out=` is called in the dispatcher, such as values and indices."""
    return [own.name for own in op._schema.arguments if own.is_out]


class _Functions(TorchFunctionMode):  # type: ignore[misc]
    """The calls that the dispatcher does not see, or sees only after a rounding."""

    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        self._tensors = tensors

    def __torch_function__(self, function: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
        tensors, trace, name = self._tensors, self._tensors.trace, getattr(function, "__name__", "")
        arguments, options = list(arguments), options or {}
        if any(map(is_traced, leaves((arguments, options)))):
            arguments, options = mapped(tensors.for_torch, (arguments, options))
        if name in ("numpy", "tolist", "__array__", "__repr__", "__format__"):
            array = TracedArray(*tensors.place_of(arguments[0]))
            return array if name == "numpy" else getattr(array, name)(*arguments[1:])
        if name == "item" and not trace.readable(tensors.content(arguments[0])):
            return arguments[0].detach().reshape(()).clone()
        if name in ("__dlpack__", "__reduce_ex__", "apply_", "map_") and not tensors.is_known(arguments[0]):
            trace.refuse(f"it hands a tensor's memory to other code ({name})")
        if name == "tensor_split":  # it reads its indices straight from their memory
            arguments[1:], options = mapped(tensors.numbers, (arguments[1:], options))
        classes = options.get("num_classes", [-1, *arguments[1:]][-1]) if name == "one_hot" else -1
        if classes > 0 and not trace.readable(tensors.content(arguments[0]), as_index=True):
            # torch would read the indices, to check them.
            return (arguments[0][..., None] == torch.arange(classes)).long()
        if name == "new_tensor":
            return tensors.create(torch.tensor, arguments[1], **{"dtype": arguments[0].dtype, **options})
        if name == "__setitem__" and isinstance(arguments[2], float | int):
            arguments[2] = torch.scalar_tensor(arguments[2], dtype=arguments[0].dtype)
        if name == "__rdiv__" and isinstance(arguments[1], float | int):
            # torch would multiply by the reciprocal.
            return torch.div(arguments[1], arguments[0])
        return (self._rms_norm if name == "rms_norm" else function)(*arguments, **options)

    def _rms_norm(
        self, input: Any, normalized_shape: Any, weight: Any = None, eps: float | None = None
    ) -> Any:
        """torch splits it up above the dispatcher, and rounds eps to fp32. The steps are for autograd too."""
        tensors, wide = self._tensors, input.to(torch.promote_types(input.dtype, torch.float32))
        with untraced():
            torch.rms_norm(input, normalized_shape, weight, eps)  # checks the arguments
        eps = torch.finfo(wide.dtype).eps if eps is None else eps
        axes = list(range(-len(normalized_shape), 0))
        unit = wide * torch.rsqrt((wide * wide).mean(axes, keepdim=True) + eps)
        result = (unit if weight is None else unit * weight).to(input.dtype)
        with tensors.trace.at_users_line():
            x, gamma = map(tensors.content, (input, weight))
            if fused := torch_layers.rms_norm(tensors.trace, x, normalized_shape, gamma, eps):
                tensors.write(result, fused)
        return result


class _Operators(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, tensors: Tensors) -> None:
        super().__init__()
        self._tensors, self._trace = tensors, tensors.trace
        self._decomposing: list[Any] = []

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Skipping it would import it, which takes seconds."""
        return False

    def __torch_dispatch__(self, op: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
        with torch._C.DisableTorchFunction(), self._trace.at_users_line():
            return self._run(op, arguments, options or {})

    def _run(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        tensors, name = self._tensors, op.overloadpacket.__name__
        if hasattr(op, "impl_aten"):  # the primitives in which some decompositions end
            return self._decomposed(op, op.impl_aten, arguments, options)
        if torch._C._dispatch_has_kernel_for_dispatch_key(op.name(), "CompositeImplicitAutograd"):
            # Only inside a decomposition, or in inference mode, does such an operator come this far.
            return self._decomposed(op, op.decompose, arguments, options)
        if name == "_local_scalar_dense":
            return self._trace.read(tensors.content(arguments[0])).item()
        if op is torch.ops.aten.view.dtype and arguments[0].dtype != arguments[1]:
            return tensors.tensor(
                self._trace.reinterpreted(tensors.content(arguments[0]), tensors.dtype(arguments[1]))
            )
        if name == "lift_fresh":
            self._trace.note_rounded(data := as_array(arguments[0]))
            if not data.shape and data.item() == 0:  # such as an optimiser's count of steps
                return tensors.tensor(known(data))
        if op.is_view or name == "_unsafe_view" or torch.Tag.inplace_view in op.tags:
            return op(*arguments, **options)
        if torch.Tag.nondeterministic_seeded in op.tags:
            return self._random(op, arguments, options)
        if name.startswith("_foreach_"):
            return self._for_each(name.removeprefix("_foreach_"), arguments, options)
        if op._schema.is_mutable and (name.endswith("_") or _outs(op)):
            return self._in_place(op, arguments, options)
        given = [x for x in leaves((arguments, options)) if is_tensor(x)]
        if any(part in name for part in _ONLY_SHAPED_BY_THEIR_ARGUMENT) or all(map(tensors.is_known, given)):
            return self._folded(op, arguments, options)
        if name in OPERATORS and (result := self._covered(op, arguments, options)) is not NotImplemented:
            return result
        decomposition = DECOMPOSITIONS.get(op) or decomposition_table.get(op, op.decompose)
        results = self._decomposed(op, decomposition, arguments, options)
        if name == "convolution_backward" and results[0] is not None:
            contents = mapped(tensors.content, arguments)
            if fused := torch_layers.convolution_input_gradient(self._trace, *contents):
                tensors.write(results[0], fused)
        return results

    def _covered(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        """torch itself checks the arguments and tells the results' types and strides."""
        tensors, name = self._tensors, op.overloadpacket.__name__
        # Though it does not say so, batch normalisation writes to the running statistics.
        own = mapped(lambda x: x.clone() if is_tensor(x) and "batch_norm" in name else x, arguments)
        results = arguments[0] if name in SELF_TYPED else op(*own, **options)
        outputs = list(filter(is_tensor, leaves(results)))
        call = Call(self._trace, op, [tensors.dtype(x.dtype) for x in outputs], tensors, arguments)
        contents = mapped(tensors.content, list(arguments)), mapped(tensors.content, options)
        found = OPERATORS[name](call, *contents[0], **contents[1])
        if type(found) is tuple:
            return tuple(map(tensors.tensor, found, outputs))
        if found is NotImplemented:
            return found
        return tensors.tensor(found, None if name in SELF_TYPED and name not in _KEEPING_STRIDES else results)

    def _decomposed(self, op: Any, decomposition: Any, arguments: Any, options: dict[str, Any]) -> Any:
        result = NotImplemented
        if op not in self._decomposing:
            self._decomposing.append(op)
            try:
                with self:
                    result = decomposition(*arguments, **options)
            finally:
                self._decomposing.pop()
        if result is NotImplemented:
            outer, inner = (own.overloadpacket.__name__ for own in ((*self._decomposing, op)[0], op))
            self._trace.refuse(
                f"torch's {outer} is not covered{'' if outer == inner else f', as it needs {inner}'}"
            )
        return result

    def _in_place(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        options = dict(options)
        targets, name = [options.pop(own) for own in _outs(op)] or arguments[:1], op.overloadpacket.__name__
        name = f"__{name[3:]}" if name.startswith("__i") else name.removesuffix("_")
        if name in ("copy", "fill", "zero"):
            source = self._tensors.content(arguments[1] if arguments[1:] else 0)
            self._tensors.write(targets[0], source if isinstance(source, Content) else known(source))
            return targets[0]
        if not hasattr(torch.ops.aten, name):
            self._trace.refuse(f"torch's {op.overloadpacket.__name__} is not covered")
        with self:
            results = getattr(torch.ops.aten, name)(*arguments, **options)
        for target, result in zip(leaves(targets), leaves(results), strict=True):
            if result.shape != target.shape:
                self._trace.refuse(
                    f"the out= of {name} has the shape {list(target.shape)}, not that of the result"
                )
            self._tensors.write(target, self._tensors.content(result))
        return tuple(targets) if targets[1:] else targets[0]

    def _for_each(self, name: str, arguments: Any, options: dict[str, Any]) -> Any:
        rows = ([x[n] if isinstance(x, list) else x for x in arguments] for n in range(len(arguments[0])))
        if not hasattr(torch.Tensor, name) or name == "max":
            self._trace.refuse(f"torch's _foreach_{name} is not covered")

        def one(number: int, row: list[Any]) -> Any:
            if name.startswith("addc") and row[3:]:
                value = row[3][number].item() if is_tensor(row[3]) else row[3]
                return getattr(torch.Tensor, name)(*row[:3], value=value)
            return getattr(torch.Tensor, name)(*row, **options) if is_tensor(row[0]) else row[0] ** row[1]

        with self:
            results = [one(number, row) for number, row in enumerate(rows)]
        return None if name.endswith("_") else results

    def _random(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        """A layer that a golden builds starts with random weights. That is harmless if they are replaced."""
        name = op.overloadpacket.__name__
        reason = f"it draws random numbers ({name}); for a module with dropout, call .eval() first"
        if not name.endswith("_"):
            self._trace.refuse(reason)
        self._tensors.place_of(arguments[0])[0].unknowable = reason
        return arguments[0]

    def _folded(self, op: Any, arguments: Any, options: dict[str, Any]) -> Any:
        """Any operator on constants alone. It runs in float64, as Python does, but keeps its type."""
        tensors, name = self._tensors, op.overloadpacket.__name__

        def widened(thing: Any) -> Any:
            if is_tensor(thing) and tensors.is_known(thing):
                return to_torch(tensors.content(thing).data)
            return torch.float64 if isinstance(thing, torch.dtype) and thing.is_floating_point else thing

        results = op(*arguments, **options)
        outputs = [x for x in leaves(results) if is_tensor(x)]
        if "empty" in name:
            zeros = known(np.zeros(results.untyped_storage().nbytes() // results.element_size()))
            storage = Storage(self._trace, self._trace.cast(zeros, tensors.dtype(results.dtype)))
            return tensors.view(storage, Layout(tuple(results.shape), results.stride()))
        takes_dtype = any(own.name == "dtype" and own.kwarg_only for own in op._schema.arguments)
        typed = {"dtype": torch.float64} if takes_dtype and outputs and outputs[0].is_floating_point() else {}
        # An integer tensor would give floats of the default type.
        floats = bool(outputs) and outputs[0].is_floating_point() and torch.Tag.pointwise in op.tags
        wide_arguments = [
            x.double() if floats and is_tensor(x) and x.dtype != torch.bool else x
            for x in mapped(widened, list(arguments))
        ]
        wide = op(*wide_arguments, **mapped(widened, options) | typed)
        if not outputs:
            return wide
        made = iter(
            tensors.tensor(
                reshaped(self._trace, known(as_array(x), tensors.dtype(own.dtype)), tuple(own.shape)), own
            )
            for own, x in zip(outputs, filter(is_tensor, leaves(wide)), strict=True)
        )
        return mapped(lambda x: next(made) if is_tensor(x) else x, results)
