"""msprobe's dump.json: an index of a model's calls, with a file for each tensor if the task was `tensor`."""

import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

from precisionlab.catalog.registry import op
from precisionlab.core.errors import LabError, located
from precisionlab.core.files import read_json
from precisionlab.core.validation import as_list
from precisionlab.formats.format import FP32, Array
from precisionlab.io.loading import read
from precisionlab.io.vendor_calls import float_format
from precisionlab.io.vendor_operators import simple_operator
from precisionlab.program.kernel import Kernel, kernel
from precisionlab.program.machine import Machine

_CALL = re.compile(r"(?:Torch|Tensor|Functional|Aten|NPU|Mint|MintFunctional)\.(\w+)\.\d+\.forward")
_SAME_NAME = (
    "add sub mul div reciprocal sqrt rsqrt exp log neg abs relu sigmoid silu tanh erf softmax maximum minimum"
)
_OPERATORS = {
    **{name: name for name in _SAME_NAME.split()},
    **dict.fromkeys(("divide", "true_divide", "truediv", "itruediv"), "div"),
    **dict.fromkeys(("multiply", "imul"), "mul"),
    **dict.fromkeys(("subtract", "isub"), "sub"),
    **dict.fromkeys(("matmul", "mm", "bmm"), "matmul"),
    "linear": "linear",
    "layer_norm": "layer_norm",
    "npu_rms_norm": "rms_norm",
    "iadd": "add",
    "gelu": "gelu_v2",
    "fast_gelu": "fast_gelu",
    "npu_fast_gelu": "fast_gelu",
}
"""By the name in torch or MindSpore, without the underscores around it."""

# What may follow the tensor without a keyword.
_POSITIONAL = {
    "softmax": ("dim", "_stacklevel", "dtype"),
    "gelu_v2": ("approximate",),
    "relu": ("inplace",),
    "silu": ("inplace",),
    "linear": ("weight", "bias"),
    "layer_norm": ("normalized_shape", "weight", "bias", "eps", "cudnn_enable"),
    "rms_norm": ("gamma", "epsilon"),
}


@kernel
def matmul(m: Machine, a: Any, b: Any) -> Any:
    return m.cast(m.matmul(a, b), a.format)


@kernel
def linear(m: Machine, x: Any, weight: Any, bias: Any = None) -> Any:
    return m.cast(m.matmul(x, weight.T, None if bias is None else m.cast(bias, FP32)), x.format)


_PRODUCTS = {"matmul": matmul, "linear": linear}
NORMS = ("layer_norm", "rms_norm")
"""Of their outputs, only y is checked."""


class KnownCall(NamedTuple):
    kernel: Kernel
    inputs: list[dict[str, Any]]
    output: dict[str, Any]
    """Tensors as the index describes them."""


class Index:
    def __init__(self, path: Path) -> None:
        with located(path):
            content = read_json(path)
            calls = content.get("data") if isinstance(content, dict) else None
            if not (isinstance(calls, dict) and all(isinstance(call, dict) for call in calls.values())):
                raise LabError("it is not msprobe's dump.json, which lists the calls under `data`")
        self.path = path
        self.calls: dict[str, dict[str, Any]] = calls
        # The folder that the index names is that of the machine which wrote it.
        beside = path.with_name("dump_tensor_data")
        self.folder = beside if beside.is_dir() else Path(str(content.get("dump_data_dir") or beside))

    @property
    def has_tensors(self) -> bool:
        return _names_a_file(self.calls)

    def known_call(self, name: str) -> KnownCall:
        """Raises LabError with the reason why the lab cannot check it."""
        if not (found := _CALL.fullmatch(name)):
            raise LabError("not the forward call of one operator")
        if (operator := _OPERATORS.get(found[1].strip("_").lower())) is None:
            raise LabError(f"{found[1]} is not emulated")
        arguments, keywords, outputs = map(self.calls[name].get, ("input_args", "input_kwargs", "output"))
        if not (
            isinstance(arguments, list) and isinstance(keywords or {}, dict) and isinstance(outputs, list)
        ):
            raise LabError("its inputs or its output were not dumped")
        keys = itertools.chain(["input"], _POSITIONAL.get(operator, ()), itertools.repeat("other"))
        given = [*zip(keys, arguments, strict=False), *sorted((keywords or {}).items(), key=_bias_last)]
        tensors = [item for key, item in given if _is_tensor(item) and key != "out"]
        attributes = {key: _value(item) for key, item in given if not _is_tensor(item)}
        for without_effect in ("inplace", "_stacklevel", "out", "cudnn_enable"):
            attributes.pop(without_effect, None)
        if attributes.keys() & {"input", "other"} or not tensors:
            raise LabError("a call with a number as an operand is not emulated")
        outputs = outputs[:1] if operator == "rms_norm" else outputs  # without rstd
        if len(outputs) != 1 or not _is_tensor(outputs[0]):
            raise LabError("its output is not one tensor")
        if len({float_format(_type_of(tensor)) for tensor in (*tensors, *outputs)}) > 1:
            raise LabError("tensors of different types are not emulated")
        rank = len(tensors[0]["shape"])
        if operator == "softmax" and attributes.get("dim") is None:
            attributes.pop("dim", None)
            if rank > 2:  # torch then takes the first or the second axis, and MindSpore the last
                raise LabError("softmax without a dim does not say which axis it took")
        if operator in _PRODUCTS:
            known = _product(operator, attributes, tensors)
        elif operator in NORMS:
            known = _norm(operator, attributes, tensors)
        else:
            subject, options = simple_operator(operator, attributes, rank)
            known = op(subject, **options)
        if not all(map(_names_a_file, (*tensors, *outputs))):
            raise LabError("only its statistics were dumped")
        return KnownCall(known, tensors, outputs[0])

    def array(self, tensor: dict[str, Any]) -> Array:
        name, shape = str(tensor["data_name"]), tensor["shape"]
        if not name.isprintable() or not all(isinstance(size, int) for size in shape):
            raise LabError(f"the index is damaged: it has the name {name!r:.80} and the shape {shape!r:.60}")
        return read(self.folder / Path(name).name, dtype=_type_of(tensor), shape=shape).array


def _bias_last(keyword: tuple[str, Any]) -> tuple[bool, str]:
    return keyword[0] == "bias", keyword[0]


def _product(operator: str, attributes: dict[str, Any], tensors: list[dict[str, Any]]) -> Kernel:
    _require_defaults(attributes)
    if any(len(tensor["shape"]) < 2 for tensor in tensors[:2]):
        raise LabError("a product with a vector is not emulated")
    return _PRODUCTS[operator]


def _norm(operator: str, attributes: dict[str, Any], tensors: list[dict[str, Any]]) -> Kernel:
    epsilons = [attributes.pop(name) for name in ("eps", "epsilon") if name in attributes]
    axes = list(map(_value, as_list(attributes.pop("normalized_shape", []))))
    if len(tensors) == 1 and len(axes) > 1:
        raise LabError("a norm over several axes is emulated only with a weight")
    if len(tensors) == 2 and "weight" in attributes:
        raise LabError("a norm with a bias and no weight is not emulated")
    _require_defaults(attributes)
    return op(operator, epsilon=epsilons[0]) if epsilons else op(operator)


def _require_defaults(attributes: dict[str, Any]) -> None:
    for name, value in attributes.items():
        if value is not None:
            raise LabError(f"the attribute {name}={value!r:.60} is not emulated")


def _is_tensor(item: Any) -> bool:
    return isinstance(item, dict) and "dtype" in item and isinstance(item.get("shape"), list)


def _type_of(tensor: dict[str, Any]) -> str:
    return str(tensor["dtype"]).lower().removeprefix("torch.")


def _value(item: Any) -> Any:
    return item.get("value", item) if isinstance(item, dict) else item


def _names_a_file(part: Any) -> bool:
    pending = [part]
    for own in pending:
        if isinstance(own, dict) and own.get("data_name") not in (None, "", "-1"):
            return True
        pending += own.values() if isinstance(own, dict) else own if isinstance(own, list) else ()
    return False
