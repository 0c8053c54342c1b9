"""One call of one layer on the chip: traced from its own code, or as the user's kernel. It imports torch."""

import functools
import inspect
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch

from precisionlab.chip.chip import Chip
from precisionlab.chip.inlining import inlined
from precisionlab.core.errors import LabError
from precisionlab.formats.arrays import as_array
from precisionlab.formats.format import Array
from precisionlab.frontends.signatures import signature_of
from precisionlab.frontends.tracing.kernel import from_torch
from precisionlab.program.kernel import Kernel
from precisionlab.program.marks import PADDING, UNDEFINED
from precisionlab.run import subjects
from precisionlab.tools.layers.model_runs import Inputs, epsilon_of, is_float

_SYNONYMS = (("eps", "epsilon", "variance_epsilon"), ("dim", "axis"))


class Emulated(NamedTuple):
    outputs: list[Array]
    evidence: str
    notes: tuple[str, ...] = ()


def as_written(module: Any, call: Inputs, chip: Chip) -> Emulated:
    def forward(*tensors: Any) -> Any:
        return call.with_tensors(tensors).given_to(module)

    forward.__name__ = type(module).__name__
    return _run(from_torch(forward), call.tensors, chip)


def replaced(module: Any, call: Inputs, chip: Chip, subject: Any) -> Emulated:
    """The subject gets the layer's inputs, then its parameters, then its buffers: as many as it takes."""
    tensors = [*call.tensors, *module.parameters(), *filter(is_float, module.buffers())]
    if not isinstance(subject, Kernel):
        return _called(subject, tensors, _settings(module))
    settings = {name: x for name, x in _settings(module).items() if name not in subject.chosen}
    kernel = subject.bind(**{name: x for name, x in settings.items() if subject.accepts(name)})
    if len(kernel.input_names) > len(tensors):
        raise LabError(
            f"{kernel.name} needs {', '.join(kernel.input_names)}, but the layer has only {len(tensors)} "
            "tensor(s): its inputs, parameters and buffers"
        )
    return _run(kernel, tensors[: _most_inputs(kernel.signature, kernel.options)], chip)


def _called(function: Any, tensors: list[Any], settings: Mapping[str, Any]) -> Emulated:
    signature, chosen = signature_of(function), getattr(function, "keywords", {})
    named = {name for name, own in signature.parameters.items() if own.kind is not own.POSITIONAL_ONLY}
    options = {name: x for name, x in settings.items() if name in named and name not in chosen}
    bound = functools.update_wrapper(functools.partial(function, **options), function)
    operands = list(map(as_array, tensors[: _most_inputs(signature, options)]))
    return Emulated(list(subjects.call(bound, operands).arrays.values()), "none")


def _settings(module: Any) -> dict[str, Any]:
    own = {name: x for name, x in vars(module).items() if isinstance(x, int | float | str) and name[0] != "_"}
    del own["training"]
    if isinstance(module, torch.nn.RMSNorm):
        own["eps"] = epsilon_of(module)
    return {other: own[name] for names in _SYNONYMS for name in names if name in own for other in names} | own


def _most_inputs(signature: inspect.Signature, bound: Mapping[str, Any] = {}) -> int | None:
    """An optional input is one whose default is None. None stands for any number."""
    count = 0
    for own in signature.parameters.values():
        if own.kind is own.VAR_POSITIONAL:
            return None
        if own.kind > own.POSITIONAL_OR_KEYWORD or own.name in bound or own.default not in (None, own.empty):
            break
        count += 1
    return count


def _run(kernel: Kernel, tensors: list[Any], chip: Chip) -> Emulated:
    arrays = list(map(as_array, tensors))
    program = kernel.trace(chip, arrays).program
    run, outputs = chip.run_program(program, arrays), list[Array]()
    for values, marks in run.outputs.values():
        if marks is not None and (marks & UNDEFINED != 0)[marks & PADDING == 0].any() and not outputs:
            raise LabError(f"{kernel.name} leaves some of its output unwritten")
        outputs.append(values if marks is None else values[marks & PADDING == 0])
    return Emulated(outputs, run.evidence, inlined(program, chip).notes)
