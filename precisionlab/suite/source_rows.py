"""One row of a vendor's case file as a call of Ascend C source."""

import contextlib
import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.core.validation import as_list
from precisionlab.formats.format import FP64, Format, get_format
from precisionlab.frontends.ascendc.datatypes import LAYOUTS, type_named, type_with_code
from precisionlab.frontends.ascendc.definition import Config, Parameter
from precisionlab.frontends.ascendc.subject import SourceKernel
from precisionlab.io.atk_cases import UNNAMED
from precisionlab.io.vendor_calls import Call, Keys, Tensor, operator_key, parameter_places, value_range
from precisionlab.io.vendor_operators import NO_EFFECT, translated

_SYNONYMS = ({"dim", "dims", "axis", "axes"}, {"eps", "epsilon"}, {"keepdim", "keepdims"})
"""Between the library's names and those of a definition."""


class Row(NamedTuple):
    call: Call
    """With the source's own names for its attributes, and with a tensor for each input."""
    options: Keys
    inputs: list[Keys]
    ignored: list[str]
    """Attributes that the source does not have."""


def row_for(kernel: SourceKernel, call: Call, most_elements: int) -> Row:
    """Raises LabError with the reason why the row cannot run."""
    if call.is_library:
        call = _in_own_names(kernel, call)
    names, given = kernel.operand_names, call.attributes
    places = parameter_places(call.input_lists, len(call.tensors))
    if not len(kernel.input_names) <= len(set(places)) <= len(names):
        raise LabError(
            f"{kernel.name} takes {', '.join(names)}, but the case has {len(call.tensors)} tensor(s)"
        )
    values = (own for place in dict.fromkeys(places) for own in _values(call, names[place], place))
    inputs = [_input(*pair, most_elements) for pair in zip(call.tensors, values, strict=True)]
    for listed in call.input_lists:
        members = (x.shape or () for place, x in zip(places, call.tensors, strict=True) if place == listed)
        _require_size([sum(map(math.prod, members))], most_elements, "tensor list")
    for shape in filter(None, call.output_shapes):
        _require_size(shape, most_elements)
    attributes = {name: value for name, value in given.items() if kernel.accepts(name) and value is not None}
    bound = kernel.bind(**attributes)
    options = {name: bound.options[name] for name in attributes}
    settings: Keys = {"outputs": _outputs(kernel, call), "layouts": _layouts(kernel, call)}
    settings["list_lengths"] = _list_lengths(kernel, call)
    ignored = [name for name in given if not (kernel.accepts(name) or name in names or name[:1] in "@!#")]
    row = Row(call, options | {name: value for name, value in settings.items() if value}, inputs, ignored)
    with contextlib.suppress(LabError):
        derived = translated(with_defaults(bound, call)).inputs
        inputs[: len(derived)] = (
            new if "rstd_of" in new else old for old, new in zip(inputs, derived, strict=False)
        )
    return row


def _in_own_names(kernel: SourceKernel, call: Call) -> Call:
    """A library call names its arguments in its own way, and may give a small input as an attribute."""
    count = len(set(parameter_places(call.input_lists, len(call.tensors))))
    free = [*kernel.attribute_names, *kernel.operand_names[count:]]
    attributes = {}
    for name, value in sorted(call.attributes.items(), key=lambda pair: pair[0].startswith(UNNAMED)):
        key = operator_key(name).removesuffix("optional")
        alike = next((words for words in _SYNONYMS if key in words), {key})
        own = next((own for own in free if operator_key(own) in alike or name.startswith(UNNAMED)), None)
        if own is not None:
            attributes[own] = value
            free.remove(own)
        elif NO_EFFECT.get(name) != value and value is not None:
            raise LabError(
                f"the library call has {name}={value!r:.60}, which {kernel.name} itself does not take"
            )
    tensors = list(call.tensors)
    span = value_range("", None)
    for place, name in list(enumerate(kernel.operand_names))[count:]:
        if name in attributes:
            values, absent = np.ravel(attributes[name]), [Tensor(None, "", "", span)] * (place - count)
            tensors += [*absent, Tensor([values.size], _type_for(kernel, place, values, call), "", span)]
            count = place + 1
    return replace(call, tensors=tensors, attributes=attributes)


def _type_for(kernel: SourceKernel, place: int, values: Any, call: Call) -> str:
    """The first that the definition allows beside the tensors before it."""
    if kernel.definition is not None:
        names = (kernel.operand_names[own] for own in parameter_places(call.input_lists, len(call.tensors)))
        pairs = zip(names, call.tensors, strict=True)
        known = {name: type_named(_format(x.dtype)).code for name, x in pairs if x.shape is not None}
        for combination in kernel.definition.common.combinations(known):
            for code in combination.types[place]:
                return type_with_code(code).format
    return "int64" if values.dtype.kind in "iu" else "fp32"


def _format(dtype: str) -> Format:
    with contextlib.suppress(LabError):
        if (format := get_format(dtype)) is not FP64:
            return format
    raise LabError(f"{dtype} tensors are not emulated")


def _require_size(shape: list[int], most: int, what: str = "tensor") -> None:
    if (size := math.prod(shape)) > most:
        raise LabError(f"too large: a {what} has {size:,} elements, and most_elements is {most:,}")


def _values(call: Call, name: str, place: int) -> list[Any]:
    """Those that the row's attributes give an input, or each member of a tensor list."""
    values = call.attributes.get(name)
    if place not in call.input_lists:
        return [values]
    entries, count = list(as_list(values)), call.input_lists[place]
    if len(entries) not in (1, count):
        raise LabError(f"attributes has {len(entries)} entries for the {count} tensor(s) of {name}")
    return entries * count if len(entries) == 1 else entries


def _input(tensor: Tensor, values: Any, most_elements: int) -> Keys:
    if tensor.shape is None:
        return {"absent": True}
    format, size = _format(tensor.dtype), math.prod(tensor.shape)
    _require_size(tensor.shape, most_elements)
    if size and values is None:
        return tensor.drawn_in(format)
    given = np.array(values if size else [], object)
    try:
        filled = given if given.size == size else np.broadcast_to(given, tensor.shape)
    except ValueError:
        raise LabError(f"the values {values!r:.60} do not fill the shape {tuple(tensor.shape)}") from None
    return {"values": filled.ravel().tolist(), "dtype": format.name, "shape": tensor.shape}


def _outputs(kernel: SourceKernel, call: Call) -> list[Keys]:
    shapes, dtypes = call.output_shapes, call.output_dtypes
    if shapes and all(shape is not None and 0 in shape for shape in shapes):
        raise LabError("the outputs are empty, so there is nothing to measure")
    count = max(len(shapes), len(dtypes))
    dtypes = dtypes * count if len(dtypes) == 1 else dtypes
    places = parameter_places(call.output_lists, count)
    outputs: list[Keys] = [{} for place in places if place < (len(kernel.output_names) or count)]
    for output, shape in zip(outputs, shapes, strict=False):
        output |= {} if shape is None else {"shape": shape}
    for output, dtype in zip(outputs, dtypes, strict=False):
        output |= {} if dtype == "None" else {"dtype": _format(dtype).name}
    return outputs


def _layouts(kernel: SourceKernel, call: Call) -> dict[str, str]:
    """Those that the definition lists. Any other plain layout holds the same bytes as the one it takes."""
    given = [tensor.layout.upper() for tensor in call.tensors]
    if blocked := [layout for layout in given if "FRACTAL" in layout or "C0" in layout]:
        raise LabError(f"the blocked layout {blocked[0]} is not emulated")
    parameters: list[Parameter] = kernel.definition.common.inputs if kernel.definition else []
    pairs = zip([] if call.input_lists else parameters, given, strict=False)
    return {
        own.name: layout for own, layout in pairs if layout != "ND" and LAYOUTS.get(layout) in own.layouts
    }


def _list_lengths(kernel: SourceKernel, call: Call) -> dict[str, int]:
    config = kernel.definition.common if kernel.definition else Config()
    inputs = {place: own.name for place, own in enumerate(config.inputs) if own.is_list}
    if not call.input_lists.keys() <= inputs.keys():
        raise LabError(f"the case gives a tensor list where {kernel.name} takes one tensor")
    lengths = {name: call.input_lists.get(place, 1) for place, name in inputs.items()}
    outputs = {
        own.name: call.output_lists.get(place) for place, own in enumerate(config.outputs) if own.is_list
    }
    return {name: length for name, length in outputs.items() if length} | lengths


def with_defaults(kernel: SourceKernel, call: Call) -> Call:
    """As the source gets it: with every attribute of its definition, and no others."""
    attributes = {name: value for name, value in call.attributes.items() if name in kernel.operand_names}
    attributes |= {name: list(x) if isinstance(x, tuple) else x for name, x in kernel.options.items()}
    return replace(call, operator=kernel.name, attributes=attributes)
