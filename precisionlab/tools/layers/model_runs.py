"""Running a torch model with hooks on its layers. This module imports torch."""

import contextlib
import copy
import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from precisionlab.frontends.module_state import attributes_kept

_FP32 = torch.finfo(torch.float32)


class Inputs(NamedTuple):
    """Of one call of a module."""

    arguments: Sequence[Any]
    keywords: Mapping[str, Any]

    @property
    def tensors(self) -> list[Any]:
        return [x for x in tree_leaves(tuple(self)) if isinstance(x, torch.Tensor)]

    def with_tensors(self, tensors: Sequence[Any]) -> "Inputs":
        given = iter(tensors)
        return Inputs(*tree_map(lambda x: next(given) if isinstance(x, torch.Tensor) else x, tuple(self)))

    def copied(self, dtype: Any = None) -> "Inputs":
        """A module may work in place. `dtype` is for the floats."""
        return self.with_tensors(
            [x.detach().to(dtype if dtype and is_float(x) else x.dtype, copy=True) for x in self.tensors]
        )

    def given_to(self, module: Any) -> list[Any]:
        """The float tensors in its result."""
        return floats_in(module(*self.arguments, **self.keywords))


def is_float(thing: Any) -> bool:
    return isinstance(thing, torch.Tensor) and bool(thing.is_floating_point())


def floats_in(result: Any) -> list[Any]:
    return list(filter(is_float, tree_leaves(result)))


@contextlib.contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Without dropout, gradients, or the fused attention that would go round the layers."""
    with contextlib.ExitStack() as undo, torch.inference_mode(False), torch.no_grad():
        undo.enter_context(attributes_kept(model))
        for module in model.modules():
            undo.callback(setattr, module, "training", module.training)
        # Some are written in eval mode too, such as a quantiser's statistics.
        for buffer in filter(lambda x: not torch.nn.parameter.is_lazy(x), model.buffers()):
            undo.callback(_restore, buffer, buffer.clone())
        undo.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        model.eval()
        yield


def _restore(buffer: Any, earlier: Any) -> None:
    if not torch.equal(buffer, earlier):
        buffer.data = earlier


def calls_of(model: Any, inputs: Inputs, names: Sequence[str]) -> dict[str, list[Inputs]]:
    """What each of these modules is given when torch runs the model as it is."""
    calls: dict[str, list[Inputs]] = {name: [] for name in names}

    def keep(name: str, _module: Any, arguments: Any, keywords: Any) -> None:
        calls[name].append(Inputs(arguments, keywords).copied())

    with contextlib.ExitStack() as hooks:
        for name in names:
            hook = functools.partial(keep, name)
            # Before the module's own hooks, which run again when it is called alone.
            module = model.get_submodule(name)
            hooks.enter_context(module.register_forward_pre_hook(hook, prepend=True, with_kwargs=True))
        inputs.copied().given_to(model)
    return calls


def modules_called(model: Any, inputs: Inputs) -> set[Any]:
    called: set[Any] = set()
    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            hooks.enter_context(module.register_forward_pre_hook(lambda own, _inputs: called.add(own)))
        inputs.copied().given_to(model)
    return called


class _InFloat64(TorchDispatchMode):  # type: ignore[misc]
    """As on the exact machine, a conversion between floats rounds nothing."""

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Skipping it would import it, which takes seconds."""
        return False

    def __torch_dispatch__(self, op: Any, _types: Any, arguments: Any = (), options: Any = None) -> Any:
        def widened(x: Any) -> Any:
            if isinstance(x, torch.dtype) and x.is_floating_point:
                return torch.float64
            return x.double() if is_float(x) else x

        if not (op.is_view or op._schema.is_mutable):
            arguments, options = tree_map(widened, (arguments, options))
        return op(*arguments, **options or {})


def epsilon_of(norm: Any) -> float:
    """Of an RMSNorm. By default torch takes that of the type it computes in, which is fp32 on a chip."""
    return float(_FP32.eps if norm.eps is None else norm.eps)


class WideModel:
    """A float64 copy of a model. Its own rounding is far below that of any layer on a chip."""

    def __init__(self, model: Any) -> None:
        self._model = copy.deepcopy(model).double()
        for module in self._model.modules():
            if isinstance(module, torch.nn.RMSNorm):
                module.eps = epsilon_of(module)

    def run(self, inputs: Inputs, name: str = "") -> list[Any]:
        """The whole model, or one module of it."""
        with _InFloat64():
            return inputs.copied(torch.float64).given_to(self._model.get_submodule(name))

    def run_with_errors(self, inputs: Inputs, name: str, errors: Sequence[Sequence[Any]]) -> list[Any] | None:
        """`errors` are added to the outputs of that module, call by call. None if they no longer fit."""
        waiting, fits = [error for call in errors for error in call], True
        given: list[tuple[Any, int]] = []

        def remember(_module: Any, *call: Any) -> None:
            given[:] = [(x, x._version) for x in floats_in(call) if not x.is_inference()]

        def changed(output: Any) -> Any:
            nonlocal fits
            if not is_float(output):
                return output
            fits = fits and bool(waiting) and waiting[0].shape == output.shape
            if not fits:
                return output
            # After a layer that works in place, the model may go on with the tensor that it gave.
            in_place = any(output is x and x._version != version for x, version in given)
            return output.add_(waiting.pop(0)) if in_place else output + waiting.pop(0)

        module = self._model.get_submodule(name)
        with (
            module.register_forward_pre_hook(remember, with_kwargs=True),
            module.register_forward_hook(lambda _m, _x, result: tree_map(changed, result)),
        ):
            outputs = self.run(inputs)
        return outputs if fits and not waiting else None


def difference(got: Any, want: Any) -> Any:
    """Zero where both have the same infinity, or NaN."""
    return torch.where((got == want) | (got.isnan() & want.isnan()), 0.0, got.double() - want)


def relative_l2(errors: Sequence[Any], exact: Sequence[Any]) -> float:
    """Infinite where an error is not finite. A mask, at an infinity or at fp32's limit, adds no size."""
    error = math.hypot(*(torch.linalg.vector_norm(x).item() for x in errors))
    size = math.hypot(*(torch.linalg.vector_norm(x.where(x.abs() < _FP32.max, 0)).item() for x in exact))
    return 0.0 if not error else error / size if size and math.isfinite(error) else math.inf
