"""How a call of one of the vendor's operators becomes a catalogue kernel, its options and its operands."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from precisionlab.catalog.registry import op
from precisionlab.core.errors import LabError
from precisionlab.core.validation import as_list
from precisionlab.formats.format import FP32, Format, get_format
from precisionlab.program.moves import common_shape

MOST_ELEMENTS = 1 << 25
"""Of one tensor."""
MOST_PRODUCTS = 1 << 29
"""Of a convolution: N x input positions x weights, which the reference encloses one by one."""
_MOST_AXES = 32
_DEFAULT_RANGE = (-2.0, 2.0)

Keys = dict[str, Any]
"""A table of a suite file, as TOML would give it."""


class Tensor(NamedTuple):
    shape: list[int] | None
    """None for an optional input that is absent."""
    dtype: str
    layout: str
    span: list[float]
    """Minimum, maximum, then the values that must appear."""
    normal: Keys | None = None
    """A mean and a std, in place of the span."""

    def generated(self) -> Keys:
        if self.shape is None:
            return {"absent": True}
        require_size(self.shape)
        return self.drawn_in(float_format(self.dtype))

    def drawn_in(self, format: Format) -> Keys:
        if len(self.shape or ()) > _MOST_AXES:
            raise LabError(f"a tensor has more than {_MOST_AXES} axes")
        values = {"kind": "normal", **self.normal} if self.normal else self._in_span(format)
        return values | {"shape": self.shape, "dtype": format.name}

    def _in_span(self, format: Format) -> Keys:
        """As in TTK, both ends appear, and a range that spans the type has every magnitude alike."""
        ends, largest = self.span[:2], format.largest
        include = list(dict.fromkeys(map(repr, [*self.span[2:], *ends])))
        if len(include) == 1:
            return {"kind": "constant", "include": include}
        least = -largest if format.signed else 0.0
        lo, hi = sorted(0.0 if math.isnan(end) else max(min(end, largest), least) for end in ends)
        spans_type = format.is_float and lo < 0 < hi and max(-lo, hi) >= 0.99 * largest
        kind = "magnitudes" if spans_type else "between"
        # A lone element would always be the range's minimum.
        return {"kind": kind, "lo": lo, "hi": hi} | (
            {"include": include} if self.shape and max(self.shape) > 1 else {}
        )


def float_format(dtype: str) -> Format:
    if "int" in dtype.lower() or dtype.lower() == "bool":
        raise LabError(f"{dtype} tensors have no rounding error to measure")
    with contextlib.suppress(LabError):
        if (format := get_format(dtype)).width <= 32:
            return format
    raise LabError(f"{dtype} tensors are not emulated")


def value_range(name: str, entry: Any) -> list[float]:
    items = list(_DEFAULT_RANGE) if entry in (None, []) else list(as_list(entry))
    items *= 2 if len(items) == 1 else 1
    items[:2] = [default if end is None else end for end, default in zip(items, _DEFAULT_RANGE, strict=False)]
    with contextlib.suppress(TypeError, ValueError):
        return [float(item) for item in items]
    raise LabError(f"{name}: {entry!r:.60} is not a minimum, a maximum and values that must appear")


@dataclass(frozen=True)
class Call:
    """What a case asks for."""

    operator: str
    tensors: list[Tensor]
    attributes: dict[str, Any]
    is_library: bool
    """A call of the library (aclnn), whose arguments need not be those of the operator's definition."""
    output_dtypes: list[str] = field(default_factory=list)
    output_shapes: list[list[int] | None] = field(default_factory=list)
    limits: Keys | None = None
    input_lists: dict[int, int] = field(default_factory=dict)
    output_lists: dict[int, int] = field(default_factory=dict)
    """The length of each tensor list, by its place among the parameters. Its members stand in a row."""

    def take(self, count: int) -> list[Tensor]:
        if self.input_lists:
            raise LabError("no built-in operator takes a tensor list")
        if len(self.tensors) != count:
            raise LabError(f"the operator takes {count} tensor(s), but the case has {len(self.tensors)}")
        return self.tensors

    def needs(self, name: str) -> Any:
        if self.attributes.get(name) is None:
            raise LabError(f"attributes has no value for {name!r}")
        return self.attributes[name]

    def given(self, *names: str, **renamed: str) -> Keys:
        """Those of the attributes that the row sets, under the lab's names."""
        pairs = [*zip(names, names, strict=True), *renamed.items()]
        return {ours: self.attributes[theirs] for ours, theirs in pairs if theirs in self.attributes}


def parameter_places(lists: Mapping[int, int], tensors: int) -> list[int]:
    """For each tensor, the place of its parameter."""
    places = (place for place in itertools.count() for _ in range(lists.get(place, 1)))
    return list(itertools.islice(places, tensors))


class Translation(NamedTuple):
    subject: str
    options: Keys
    inputs: list[Keys]
    limits: Keys | None = None


class VendorCase(NamedTuple):
    name: str
    place: str
    """Where it is in its file, such as `line 4`."""
    call: Callable[[], Call]
    """Raises LabError with the reason why it cannot run."""


def require_size(shape: list[int]) -> None:
    if not (size := math.prod(shape)):
        raise LabError(f"a tensor of shape {tuple(shape)} is empty, so there is nothing to measure")
    if size > MOST_ELEMENTS:
        raise LabError(f"too large: a tensor has {size:,} elements, and the limit is {MOST_ELEMENTS:,}")


def whole_numbers(name: str, value: Any) -> list[int]:
    items = value if isinstance(value, list) else [value]
    if not all(type(item) is int and item >= 0 for item in items):
        raise LabError(f"{name} must hold whole numbers from 0 up, not {value!r:.60}")
    return items


def _batch_norm(call: Call) -> Translation:
    if call.attributes.get("is_training", True):
        raise LabError("training mode is not emulated; only is_training=False is")
    tensors = call.take(5)
    options = {**call.given("epsilon"), "format": tensors[0].layout or "ND"}
    return Translation("batch_norm_v3_infer", options, [tensor.generated() for tensor in tensors])


def _rms_norm_grad(call: Call) -> Translation:
    """The vendor's test derives rstd from x, whatever range the row gives it."""
    dy, x, rstd, gamma = call.take(4)
    if get_format(rstd.dtype) is not FP32 or rstd.shape is None:
        raise LabError("rstd must be an fp32 tensor")
    derived = {"rstd_of": 2, "shape": rstd.shape}
    return Translation("rms_norm_grad", {}, [dy.generated(), x.generated(), derived, gamma.generated()])


def _repeat_interleave_grad(call: Call) -> Translation:
    inputs = [call.take(2)[0].generated(), {"values": whole_numbers("repeats", call.needs("repeats"))}]
    return Translation("repeat_interleave_grad", call.given("axis"), inputs)


def _dropout_mask(call: Call) -> Translation:
    shape = whole_numbers("shape", call.needs("shape"))
    require_size(shape)
    tensors = call.take(4 if len(call.tensors) == 4 else 5)
    has_offset = len(tensors) == 5 and tensors[4].shape is not None and 0 not in tensors[4].shape
    inputs = [
        {"values": shape},
        {"values": call.needs("prob"), "dtype": tensors[1].dtype},
        {"values": call.needs("seed")},
        {"values": call.needs("seed1")},
        {"values": call.needs("offset")} if has_offset else {"absent": True},
    ]
    return Translation("stateless_drop_out_gen_mask", {}, inputs)


def _convolution_kernel(call: Call) -> Translation:
    _, weight, grad_output = call.take(3)
    _require_channels_first(weight.layout, grad_output.layout, call.attributes.get("data_format", ""))
    if padding := call.attributes.get("padding") or call.attributes.get("@padding"):
        raise LabError(f"padding={padding!r} is not read; give the numbers in pads")
    options = {"input_shape": call.needs("input_size"), **call.given("groups", padding="pads")}
    for ours, theirs in (("stride", "strides"), ("dilation", "dilations")):
        entries = whole_numbers(theirs, call.attributes.get(theirs, [1] * 5))
        if len(entries) != 5 or entries[:2] != [1, 1]:
            raise LabError(f"{theirs} must have five entries, of which the first two are 1, not {entries}")
        options[ours] = entries[2:]
    if call.attributes.get("enable_hf32"):
        options["cube_math_type"] = "USE_HF32"
    return _convolution(grad_output, weight, options, call.output_dtypes[0] if call.output_dtypes else None)


def _convolution_call(call: Call) -> Translation:
    grad_output, source, weight = call.take(3)
    if call.attributes.get("transposed"):
        raise LabError("a transposed convolution is not emulated")
    mask = call.attributes.get("outputMask", [True])
    if not (isinstance(mask, list) and mask and mask[0]):
        raise LabError("outputMask leaves out the gradient by the input, which is the only one emulated")
    _require_channels_first(grad_output.layout, source.layout, weight.layout)
    given = call.given("stride", "padding", "dilation", "groups", cube_math_type="cubeMathType")
    return _convolution(grad_output, weight, {"input_shape": source.shape, **given}, source.dtype)


def _require_channels_first(*layouts: Any) -> None:
    for layout in layouts:
        if str(layout).upper() not in ("", "ND", "NCL", "NCHW", "NCDHW"):
            raise LabError(f"the convolution is emulated with channels first, not in the format {layout}")


def _convolution(grad_output: Tensor, weight: Tensor, options: Keys, result: str | None) -> Translation:
    inputs = [grad_output.generated(), weight.generated()]
    shape = whole_numbers("the input's shape", options["input_shape"])
    require_size(shape)
    products = math.prod([*shape[:1], *shape[2:], *(weight.shape or ())])
    if products > MOST_PRODUCTS:
        raise LabError(
            f"too large: the convolution has {products:,} products, and the limit is {MOST_PRODUCTS:,}"
        )
    if result is not None and get_format(result).name != inputs[0].get("dtype"):
        options = {**options, "input_dtype": get_format(result).name}
    return Translation("conv_backprop_input", options, inputs)


_OPERATOR = {"variant": "operator"}
_IN_FP32 = (
    "add",
    "sub",
    "mul",
    "div",
    "real_div",
    "reciprocal",
    "sqrt",
    "rsqrt",
    "exp",
    "log",
    "fast_gelu",
    "neg",
    "abs",
    "relu",
)
_SIMPLE: dict[str, tuple[str, Keys]] = {
    **{name: (f"{name}_operator", {}) for name in _IN_FP32},
    **{name: (name, _OPERATOR) for name in ("sigmoid", "silu", "gelu", "tanh", "erf", "softmax")},
    **{name: (name, {}) for name in ("swish", "gelu_v2")},
    "softmax_v2": ("softmax", _OPERATOR),
    "maximum": ("max", {}),
    "minimum": ("min", {}),
}
"""The operators whose tensors are just a catalogue entry's operands."""

_OPTION_NAMES = {"swish": {"scale": "beta", "betaOptional": "beta"}}
NO_EFFECT = {"alpha": 1, "half_to_float": False, "rounding_mode": None, "dtype": None}


def simple_operator(name: str, attributes: Keys, rank: int) -> tuple[str, Keys]:
    """The catalogue entry and its options. `rank` is that of the first tensor."""
    subject, options = _SIMPLE[name][0], dict(_SIMPLE[name][1])
    for given, value in attributes.items():
        option = _OPTION_NAMES.get(subject, {}).get(given, given)
        if given.startswith(("@", "!", "#")) or NO_EFFECT.get(given, ...) == value:
            continue
        if subject == "softmax" and given in ("axes", "dim"):
            if as_list(value) not in ([-1], [max(rank - 1, 0)]):
                raise LabError(f"softmax is emulated over the last axis, not {value!r:.60}")
        elif option in ("base", "scale", "shift", "beta", "approximate") and op(subject).accepts(option):
            is_code = option == "approximate" and value in (0, 1)
            options[option] = ("none", "tanh")[int(value)] if is_code else value
        else:
            raise LabError(f"the attribute {given}={value!r:.60} is not emulated")
    return subject, options


def _simple(name: str, call: Call) -> Translation:
    tensors = call.take(len(op(_SIMPLE[name][0]).input_names))
    subject, options = simple_operator(name, call.attributes, len(tensors[0].shape or ()))
    inputs = [tensor.generated() for tensor in tensors]
    if len({table["dtype"] for table in inputs if "dtype" in table}) > 1:
        raise LabError("inputs of different types are not emulated")
    if any(float_format(dtype) is not float_format(tensors[0].dtype) for dtype in call.output_dtypes):
        raise LabError(f"an output of another type than its input ({call.output_dtypes[0]}) is not emulated")
    require_size(list(common_shape(subject, [tuple(tensor.shape or ()) for tensor in tensors])))
    return Translation(subject, options, inputs)


_TRANSLATORS: dict[str, Callable[[Call], Translation]] = {
    "batch_norm_v3": _batch_norm,
    "rms_norm_grad": _rms_norm_grad,
    "repeat_interleave_grad": _repeat_interleave_grad,
    "stateless_drop_out_gen_mask": _dropout_mask,
    "conv3d_backprop_input_v2": _convolution_kernel,
    "convolution_backward": _convolution_call,
    **{name: functools.partial(_simple, name) for name in _SIMPLE},
    **{f"{name}_operator": functools.partial(_simple, name) for name in _IN_FP32},
}


def operator_key(name: str) -> str:
    """BatchNormV3 is batch_norm_v3, and aclnnExp is exp."""
    return name.replace("_", "").lower().removeprefix("aclnn")


def is_built_in(name: str) -> bool:
    return operator_key(name) in map(operator_key, _TRANSLATORS)


def translated(call: Call) -> Translation:
    for known, translate in _TRANSLATORS.items():
        if operator_key(known) == operator_key(call.operator):
            return translate(call)._replace(limits=call.limits)
    name = call.operator
    raise LabError(f"the operator {name!r} is not emulated" if name else "the case names no operator")
