"""The lab's own definition of what a source operator computes, under the names of its outputs."""

import contextlib
from collections.abc import Iterable
from typing import Any

from precisionlab.catalog.references import REFERENCES
from precisionlab.catalog.registry import op
from precisionlab.core.errors import LabError
from precisionlab.formats.format import get_format
from precisionlab.frontends.ascendc.subject import SourceKernel
from precisionlab.io.vendor_calls import Call, operator_key
from precisionlab.io.vendor_operators import translated
from precisionlab.program.kernel import Kernel, outputs_by_name
from precisionlab.run.references import find_reference
from precisionlab.suite.source_rows import with_defaults

_PLAIN_REFERENCES = {operator_key(name): name for name in REFERENCES.keys() - {"cast", "attention"}}


def known_definition(kernel: SourceKernel, call: Call, operands: tuple[Any, ...]) -> Kernel | None:
    """The catalogue's, if it has an operator of this name with these inputs and attributes."""
    try:
        found = _catalogue_entry(with_defaults(kernel, call))
        definition = None if found is None else _under_names(found, kernel)
        if definition is not None:
            definition.trace(None, operands)
    except LabError:
        return None
    return definition


def _catalogue_entry(call: Call) -> Any:
    key = operator_key(call.operator)
    if key == "rmsnorm":
        return find_reference(op("rms_norm", **call.attributes))
    with contextlib.suppress(LabError):
        translation = translated(call)
        return find_reference(op(translation.subject, **translation.options))
    formats = {get_format(dtype) for dtype in (*(x.dtype for x in call.tensors), *call.output_dtypes)}
    is_plain = not call.attributes and len(formats) == 1 and formats.pop().is_float
    return REFERENCES[_PLAIN_REFERENCES[key]] if is_plain and key in _PLAIN_REFERENCES else None


def by_output(kernel: SourceKernel, results: list[Any]) -> dict[str, Any]:
    """Results in the order of the source's outputs, under their names. The last ones may be left out."""
    outputs = kernel.definition.common.outputs if kernel.definition else []
    if not outputs:
        return {f"output{place}": result for place, result in enumerate(flat(results)) if result is not None}
    named: dict[str, Any] = {}
    is_one_list = len(outputs) == 1 and outputs[0].is_list
    for output, result in zip(outputs, [results] if is_one_list else results, strict=False):
        members = {f"{output.name}_{number}": own for number, own in enumerate(flat([result]))}
        named |= members if output.is_list else {output.name: result}
    return {name: result for name, result in named.items() if result is not None}


def flat(items: Iterable[Any]) -> list[Any]:
    """With each tensor list's members in its place."""
    return [x for item in items for x in (flat(item) if _holds_tensors(item) else [item])]


def _holds_tensors(item: Any) -> bool:
    return isinstance(item, list | tuple) and any(hasattr(x, "shape") or _holds_tensors(x) for x in item)


def _under_names(definition: Kernel, kernel: SourceKernel) -> Kernel:
    def named(m: Any, *inputs: Any) -> dict[str, Any]:
        given = [
            m.concrete(x) if definition.is_static(p) and x is not None else x for p, x in enumerate(inputs)
        ]
        return by_output(kernel, list(outputs_by_name(definition(m, *given), definition.name).values()))

    name = kernel.name if definition.name.endswith("_definition") else definition.name
    return Kernel(named, name=f"the lab's definition of {name}")
