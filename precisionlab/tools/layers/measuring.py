"""A layer's own error, and what that does to the model's output."""

import copy
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from precisionlab.chip.chip import Chip
from precisionlab.core.errors import LabError, Unsupported
from precisionlab.formats.bits import to_float64
from precisionlab.frontends.tensors import to_torch
from precisionlab.program.evidence import weakest
from precisionlab.tools.layers import emulation
from precisionlab.tools.layers.model_runs import Inputs, WideModel, difference, relative_l2

# One of torch's own layers has no line of the user's to name.
_OWN_SITE = re.compile(r" \(at model_runs\.py:\d+\)")


class Row(NamedTuple):
    layer: str
    type: str
    rel_l2: float = math.nan
    effect: float = math.nan
    evidence: str = "none"
    notes: tuple[str, ...] = ()
    skipped: str = ""
    """Why it has no figures."""
    is_called: bool = True


class Measurer:
    def __init__(self, model: Any, inputs: Inputs, chip: Chip, dtype: Any) -> None:
        self._model, self._inputs, self._chip, self._dtype = model, inputs, chip, dtype
        self._wide = WideModel(model)
        self._outputs = self._wide.run(inputs)
        if not self._outputs:
            raise LabError("the model gives no float tensor, nor a tuple, list or dict with one")
        if not all(x.isfinite().any() for x in self._outputs if x.numel()):
            raise LabError("the model's output is not finite, even in float64")
        if self._change(self._wide.run(inputs)):
            raise LabError("the model gives other outputs each time, even in eval mode")

    def layer(self, name: str, calls: Sequence[Inputs], kernel: Any) -> Row:
        module = self._model.get_submodule(name)
        row = Row(name, type(module).__name__)
        exact = [self._wide.run(call, name) for call in calls]
        if not calls:
            return row._replace(rel_l2=0.0, effect=0.0, is_called=False)
        if not any(exact):
            return row._replace(skipped="it gives no float tensor, nor a tuple, list or dict with one")
        try:
            runs = self._on_chip(module, calls, kernel)
            errors = [_errors(run, wanted) for run, wanted in zip(runs, exact, strict=True)]
        except Unsupported as lack:
            return row._replace(skipped=_OWN_SITE.sub("", str(lack).partition(". pl.golden")[0]))
        except LabError as error:
            if kernel is None:
                return row._replace(skipped=str(error))
            raise type(error)(f"layer {name}: {error}") from None
        own = relative_l2([x for call in errors for x in call], [x for call in exact for x in call])
        outputs = self._wide.run_with_errors(self._inputs, name, errors) if own else self._outputs
        if outputs is None:
            return row._replace(skipped="the model calls it on other shapes in float64")
        return row._replace(
            rel_l2=own,
            effect=self._change(outputs),
            evidence=weakest(run.evidence for run in runs),
            notes=tuple(note for run in runs for note in run.notes),
        )

    def _on_chip(self, module: Any, calls: Sequence[Inputs], kernel: Any) -> list[emulation.Emulated]:
        if self._dtype is not None:
            module, calls = (
                copy.deepcopy(module).to(self._dtype),
                [call.copied(self._dtype) for call in calls],
            )
        if kernel is None:
            return [emulation.as_written(module, call, self._chip) for call in calls]
        return [emulation.replaced(module, call, self._chip, kernel) for call in calls]

    def _change(self, outputs: Sequence[Any]) -> float:
        if [x.shape for x in outputs] != [x.shape for x in self._outputs]:
            return math.inf
        return relative_l2(list(map(difference, outputs, self._outputs)), self._outputs)


def _errors(run: emulation.Emulated, exact: Sequence[Any]) -> list[Any]:
    """A kernel may give more than the layer does, such as a norm's statistics."""
    sizes, wanted = [x.size for x in run.outputs[: len(exact)]], [x.numel() for x in exact]
    if sizes != wanted:
        raise LabError(f"the kernel's outputs have {sizes} elements, but the layer's have {wanted}")
    pairs = zip(run.outputs, exact, strict=False)
    return [difference(to_torch(to_float64(got)).reshape(want.shape), want) for got, want in pairs]
