"""`pl.layers`: each layer alone on the chip, on its real activations."""

import fnmatch
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from precisionlab.chip.chip import Chip, as_chip
from precisionlab.core.errors import LabError
from precisionlab.core.interrupts import interruptible
from precisionlab.core.notice import notebook_shell
from precisionlab.formats.format import BF16, FP16, FP32, FormatLike, get_format
from precisionlab.frontends.signatures import signature_of
from precisionlab.frontends.tensors import import_torch, to_torch, torch_dtype
from precisionlab.run.runner import progress_bar
from precisionlab.run.subjects import as_subject
from precisionlab.tools.layers.result import Layers

if TYPE_CHECKING:
    from precisionlab.tools.layers.measuring import Row

_SCOPE = (
    "The rest of the model runs in float64, and so does arithmetic between the layers. "
    "The figures are against float64, and are not certified."
)
_MOST_NAMED = 5
_MODELLED = "Rows marked modelled are a stand-in's figures, and not a device's."


@interruptible
def layers(
    model: Any,
    /,
    *inputs: Any,
    chip: Any = None,
    kernels: Mapping[Any, Any] | None = None,
    dtype: FormatLike = None,
    only: Any = None,
    progress: bool | None = None,
    **keywords: Any,
) -> Layers:
    """Rank a torch model's layers by how much its output changes when that layer alone runs on the chip.

    inputs, keywords: what the model is called with. It runs in eval mode, and is left as it was.
    kernels: from a module's class, or a pattern for its name, to the Kernel that runs in its place. That
        gets the layer's inputs, then its parameters and buffers, and its settings, such as eps, by name.
    dtype: run each layer in this format. Rounding its inputs and weights then counts as its error.
    only: a class or a pattern, or a list of them. Other layers are left out.
    """
    torch = import_torch("pl.layers")
    from precisionlab.tools.layers import measuring, model_runs

    if not isinstance(model, torch.nn.Module):
        raise LabError(f"pl.layers takes a torch.nn.Module, not {type(model).__name__}")
    if dtype is not None and get_format(dtype) not in (FP32, FP16, BF16):
        raise LabError(f"layers run in fp32, fp16 or bf16, not in {get_format(dtype)}")
    if any(x.device.type != "cpu" for x in model.parameters()):
        raise LabError("the model is not on the CPU; call .cpu() on it first")
    if any(isinstance(module, torch.jit.ScriptModule) for module in model.modules()):
        raise LabError("TorchScript hides its layers; give the model as it was before torch.jit")
    if dtype is None and any(x.dtype == torch.float64 for x in model.parameters()):
        dtype = FP32
    if len(inputs) == 1 and isinstance(inputs[0], Mapping) and _are_keywords(inputs[0], model):
        keywords, inputs = {**inputs[0], **keywords}, inputs[1:]
    given = model_runs.Inputs(tuple(map(_as_tensor, inputs)), {n: _as_tensor(x) for n, x in keywords.items()})
    chip, replacements = as_chip(chip), _replacements(model, kernels or {})
    modules = dict(model.named_modules())
    with model_runs.evaluating(model):
        names = list(_layer_names("", model, model_runs.modules_called(model, given), replacements))
        # A module that stands in two places is one layer, under its first name.
        names = [name for name in names if name in modules]
        if only is not None:
            chosen = {
                name
                for key in (only if isinstance(only, list | tuple) else [only])
                for name in _matching(model, key)
            }
            names = [
                name for name in names if any(name == own or name.startswith(f"{own}.") for own in chosen)
            ]
        calls = model_runs.calls_of(model, given, names)
        measure = measuring.Measurer(model, given, chip, dtype and torch_dtype(get_format(dtype).dtype))
        rows = []
        # A model takes long enough to need a bar in Jupyter too.
        shown = True if progress is None and notebook_shell() else progress
        with progress_bar("layers", len(names), shown) as bar:
            bar.unit_scale = False
            for name in names:
                rows.append(measure.layer(name, calls.pop(name), replacements.get(name)))
                bar.update()
    return _table(
        rows, f"Layers of {type(model).__name__}{f' in {get_format(dtype)}' if dtype else ''}", chip
    )


def _as_tensor(x: Any) -> Any:
    return to_torch(x) if isinstance(x, np.ndarray) else x


def _are_keywords(batch: Mapping[str, Any], model: Any) -> bool:
    """As a tokenizer's output is."""
    return bool(batch.keys() & signature_of(model).parameters.keys())


def _matching(model: Any, key: Any) -> list[str]:
    if not isinstance(key, str | type):
        return _found([name for name, module in model.named_modules() if module is key], key)
    if isinstance(key, type):
        return _found(
            [name for name, module in model.named_modules() if isinstance(module, key)], key.__name__
        )
    places = model.named_modules(remove_duplicate=False)
    matched = {module for name, module in places if fnmatch.fnmatchcase(name, key)}
    return _found([name for name, module in model.named_modules() if module in matched], repr(key))


def _found(names: list[str], key: Any) -> list[str]:
    if not names:
        raise LabError(f"no module of the model matches {key}; model.named_modules() lists them")
    return names


def _replacements(model: Any, kernels: Mapping[Any, Any]) -> dict[str, Any]:
    """By the module's name. A name goes before a class."""
    keys = sorted(kernels, key=lambda key: not isinstance(key, type))
    return {name: as_subject(kernels[key]) for key in keys for name in _matching(model, key)}


def _layer_names(name: str, module: Any, called: set[Any], replaced: Mapping[str, Any]) -> Iterator[str]:
    """The leaves. A module counts as one if a kernel replaces it, or if it runs without calling its parts."""
    prefix = f"{name}." if name else ""
    # A parametrisation, such as weight_norm, only makes the layer's weight.
    parts = (
        x for own, child in module.named_children() if own != "parametrizations" for x in child.modules()
    )
    is_whole = module in called and called.isdisjoint(parts)
    if name in replaced or is_whole or not list(module.children()):
        yield name
        return
    for own, child in module.named_children():
        yield from _layer_names(prefix + own, child, called, replaced)


def _not_called(rows: Sequence["Row"]) -> Iterator[str]:
    """Dropout does nothing in eval mode, and fused attention often goes round it."""
    if names := [row.layer for row in rows if not (row.is_called or row.type.startswith("Dropout"))]:
        shown = ", ".join(names[:_MOST_NAMED] + ["..."] * (len(names) > _MOST_NAMED))
        yield (
            f"The model never calls {shown}, so the effect is 0. If it uses such a layer's weights, or its "
            ".forward(), that is not measured."
        )


def _table(rows: Sequence["Row"], title: str, chip: Chip) -> Layers:
    columns = ["layer", "type", "rel_l2", "effect", "evidence"]
    ordered = sorted(rows, key=lambda row: math.inf if row.skipped else -row.effect)
    table = Layers([[getattr(row, name) for name in columns] for row in ordered], columns=columns)
    modelled = [_MODELLED] if any(row.evidence == "modelled" for row in rows) else []
    table.title = f"{title} on {chip.name}"
    own = (note for row in rows for note in row.notes)
    table.notes = tuple(dict.fromkeys([_SCOPE, *modelled, *_not_called(rows), *own]))
    table.skipped = {row.layer: row.skipped for row in rows if row.skipped}
    return table
