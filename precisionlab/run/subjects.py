"""What is under test: a kernel on a chip, a plain callable, or outputs that the user already has."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from precisionlab.catalog.registry import op
from precisionlab.core.errors import LabError
from precisionlab.formats.arrays import as_array
from precisionlab.formats.format import FP64, Array, format_of
from precisionlab.formats.host import require_ieee_host
from precisionlab.frontends.tensors import to_torch
from precisionlab.program.kernel import Kernel, outputs_by_name


class Recorded(NamedTuple):
    """Outputs that already exist, by name."""

    arrays: Mapping[str, Array]
    label: str = "outputs"


Subject: TypeAlias = Kernel | Recorded | Callable[..., Any]


def as_subject(subject: Any) -> Subject:
    if isinstance(subject, str):
        return op(subject)
    if isinstance(subject, Recorded) or callable(subject):
        found: Subject = subject
        return found
    raise LabError(
        f"a subject is a Kernel, a catalogue name or a callable, not {type(subject).__name__}; "
        "for outputs that you already have, use pl.measure"
    )


def label_of(thing: Any) -> str:
    if isinstance(thing, Kernel | Recorded):
        return thing.label
    return str(getattr(thing, "__name__", type(thing).__name__))


def operand_count(thing: Any) -> int | None:
    """How many inputs a subject or reference needs, where that can be told."""
    if isinstance(thing, Kernel):
        return len(thing.input_names) or None
    if isinstance(thing, np.ufunc):
        return thing.nin
    try:
        parameters = inspect.signature(thing).parameters.values()
    except (TypeError, ValueError):
        return None
    return sum(p.kind <= p.POSITIONAL_OR_KEYWORD and p.default is p.empty for p in parameters) or None


def record(outputs: Any, label: str = "outputs") -> Recorded:
    """Arrays, or a tuple or dict of them, checked to be in a format that can be scored."""
    arrays = {name: as_array(output) for name, output in outputs_by_name(outputs, label).items()}
    if any(format_of(array) is FP64 for array in arrays.values()):
        raise LabError(f"{label}: float64 results cannot be scored; cast them to the format under test")
    return Recorded(arrays, label)


def call(function: Callable[..., Any], operands: Sequence[Any]) -> Recorded:
    """Run a user's callable on copies, since it may work in place. torch's own functions get tensors."""
    wants_tensors = (getattr(function, "__module__", None) or "").partition(".")[0] == "torch"
    with np.errstate(all="ignore"):
        outputs = function(*(_copy(operand, wants_tensors) for operand in operands))
    require_ieee_host()
    return record(outputs, label_of(function))


def _copy(operand: Any, as_tensor: bool) -> Any:
    if not isinstance(operand, np.ndarray):
        return operand.clone() if hasattr(operand, "clone") else operand
    return to_torch(operand) if as_tensor else np.array(operand)
