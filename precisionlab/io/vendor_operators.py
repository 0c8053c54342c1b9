"""How a call of one of the vendor's operators becomes a catalogue kernel, its options and its operands."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from precisionlab.catalog.registry import op
from precisionlab.core.errors import LabError
from precisionlab.core.validation import as_list
from precisionlab.formats.format import FP32, get_format
from precisionlab.io.vendor_calls import (
    Call,
    Keys,
    Tensor,
    float_format,
    operator_key,
    require_size,
    whole_numbers,
)
from precisionlab.program.moves import common_shape

MOST_PRODUCTS = 1 << 29
"""Of a convolution: N x input positions x weights, which the reference encloses one by one."""


class Translation(NamedTuple):
    subject: str
    options: Keys
    inputs: list[Keys]
    limits: Keys | None = None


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


def is_built_in(name: str) -> bool:
    return operator_key(name) in map(operator_key, _TRANSLATORS)


def translated(call: Call) -> Translation:
    for known, translate in _TRANSLATORS.items():
        if operator_key(known) == operator_key(call.operator):
            return translate(call)._replace(limits=call.limits)
    name = call.operator
    raise LabError(f"the operator {name!r} is not emulated" if name else "the case names no operator")
