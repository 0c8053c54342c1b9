"""The functions that the vendor's test kit finds in an operator's `tests/assets`: golden, and inputs."""

import contextlib
import importlib
import inspect
import random
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.arrays import as_array
from precisionlab.formats.bits import rounded_to, to_float64
from precisionlab.formats.format import format_of
from precisionlab.frontends.ascendc.subject import SourceKernel
from precisionlab.frontends.golden import Golden
from precisionlab.io.vendor_calls import Call, Keys, float_format, operator_key, parameter_places
from precisionlab.suite.failures import describe_failure
from precisionlab.suite.source_definitions import by_output, flat
from precisionlab.suite.sources import Sources

_GOLDEN, _INPUTS = ("__golden__", "golden"), ("__input__", "customize_inputs")
"""The table that registers a function, and its name in a class that `__spec__` registers."""
_CHIP_NAMES = {"ascend910b": "Ascend910B"}


class _Function(NamedTuple):
    name: str
    call: Callable[..., Any]


class Assets:
    """Of one operator, for one row."""

    def __init__(self, kernel: SourceKernel, call: Call, sources: Sources, chip: str) -> None:
        self._kernel, self._call, self._sources, self._chip = kernel, call, sources, chip

    def made_inputs(self, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        """As the operator's own function leaves them: sorted indices, say."""
        function = self._find(*_INPUTS)
        if function is None:
            return operands
        copies = [None if x is None else x.copy() for x in operands]
        with _blamed_on(function):
            made = self._called(function, copies, self._call.output_dtypes)
            given = copies if made is None else made if isinstance(made, tuple | list) else [made]
            given = flat(given)
            return (*map(_like, given, operands), *copies[len(given) :])

    def golden(self, operands: tuple[Any, ...]) -> Golden | None:
        """Its values on float64 inputs; or on the row's own types, if it takes no others."""
        function = self._find(*_GOLDEN)
        if function is None:
            return None
        dtypes = self._call.output_dtypes or [operands[0].dtype.name]
        try:
            name, result = (
                function.name,
                self._called(function, map(_wide, operands), list(map(_widest, dtypes))),
            )
        except ImportError as error:
            warnings.warn(f"{function.name} is not used: {error}", stacklevel=1)
            return None
        except Exception:
            with _blamed_on(function):
                copies = (None if x is None else x.copy() for x in operands)
                name, result = f"{function.name}, in the row's types", self._called(function, copies, dtypes)
        results = list(result) if isinstance(result, tuple | list) else [result]
        return Golden(by_output(self._kernel, results), name=name)

    def _find(self, table: str, member: str) -> _Function | None:
        wanted = {operator_key(self._kernel.name), operator_key(self._kernel.folder.name)}
        for file in sorted((self._kernel.folder / "tests" / "assets").glob("*.py")):
            if not any(word.encode() in file.read_bytes() for word in (table, "__spec__")):
                continue
            if b"import torch" in file.read_bytes():
                with contextlib.suppress(ImportError):
                    importlib.import_module("torch")  # before the function does, so that it gets its seed
            names = self._names_in(file)
            own = dict(names.get(table, {}).get("kernel", {}))
            own |= {key: f"{name}.{member}" for key, name in (names.get("__spec__") or {}).items()}
            for name in (name for key, name in own.items() if operator_key(key) in wanted):
                home, _, inner = name.partition(".")
                if callable(found := getattr(names.get(home), inner, None) if inner else names.get(home)):
                    return _Function(f"{file.name}:{name}", found)
        return None

    def _names_in(self, file: Path) -> dict[str, Any]:
        try:
            return vars(self._sources.module(str(file)))
        except LabError as error:
            if not isinstance(error.__cause__, ImportError):
                raise
            warnings.warn(f"{file} is not used: {error.__cause__}", stacklevel=1)
            return {}

    def _called(self, function: _Function, operands: Any, output_dtypes: list[str]) -> Any:
        operands = _grouped(list(operands), self._call.input_lists)
        parameters = inspect.signature(function.call).parameters
        takes_any = any(own.kind is own.VAR_KEYWORD for own in parameters.values())
        # An optional input that the row leaves out is None, where the function has no default for it.
        names = list(parameters)
        for name in self._kernel.operand_names[len(operands) :]:
            if name not in names[len(operands) : len(operands) + 1]:
                break
            operands.append(None)
        keywords = {
            name: value
            for name, value in self._keywords(operands, output_dtypes).items()
            if (takes_any or name in parameters) and name not in names[: len(operands)]
        }
        with _seeded(), np.errstate(all="ignore"):
            return function.call(*operands, **keywords)

    def _keywords(self, operands: list[Any], output_dtypes: list[str]) -> Keys:
        call, kernel = self._call, self._kernel
        attributes = {name: x for name, x in call.attributes.items() if name not in kernel.operand_names}
        attributes |= {name: list(x) if isinstance(x, tuple) else x for name, x in kernel.options.items()}
        shapes = _grouped(
            [None if own is None else tuple(own) for own in call.output_shapes], call.output_lists
        )
        layouts = [tensor.layout or "ND" for tensor in call.tensors]
        output_layouts = layouts[:1] * len(output_dtypes)
        chip = _CHIP_NAMES.get(self._chip, "Ascend950")
        return {
            "input_dtypes": _each(operands, lambda x: x.dtype.name),
            "input_ori_shapes": _each(operands, lambda x: x.shape),
            "input_ranges": [tuple(tensor.span) for tensor in call.tensors],
            "output_dtypes": _grouped(output_dtypes, call.output_lists),
            **dict.fromkeys(("input_formats", "input_ori_formats"), layouts),
            **dict.fromkeys(("output_formats", "output_ori_formats"), output_layouts),
            **dict.fromkeys(("output_shapes", "output_ori_shapes"), shapes),
            **dict.fromkeys(("short_soc_version", "full_soc_version"), chip),
            "testcase_name": "",
            **attributes,
        }


def _grouped(tensors: list[Any], lists: Mapping[int, int]) -> list[Any]:
    """With the members of each tensor list together again."""
    groups = defaultdict(list)
    for place, tensor in zip(parameter_places(lists, len(tensors)), tensors, strict=True):
        groups[place].append(tensor)
    return [members if place in lists else members[0] for place, members in groups.items()]


def _each(operands: list[Any], fact: Callable[[Any], Any]) -> list[Any]:
    return [_each(x, fact) if isinstance(x, list) else None if x is None else fact(x) for x in operands]


def _wide(operand: Any) -> Any:
    if operand is None:
        return None
    return np.array(to_float64(operand) if format_of(operand).is_float else operand)


def _widest(dtype: str) -> str:
    """A result of 8 bits or fewer is a quantiser's, whose rounding belongs to the function."""
    with contextlib.suppress(LabError):
        if float_format(dtype).width > 8:
            return "float64"
    return dtype


def _like(made: Any, drawn: Any) -> Any:
    """In the type that the row gives."""
    if made is None or drawn is None:
        return None
    array = as_array(made) if hasattr(made, "shape") else np.array(made)
    if array.dtype == drawn.dtype or not format_of(drawn).is_float:
        return array.astype(drawn.dtype)
    return rounded_to(array.astype(np.float64), format_of(drawn))


@contextlib.contextmanager
def _blamed_on(function: _Function) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise LabError(f"{function.name} fails: {describe_failure(error)}") from error


@contextlib.contextmanager
def _seeded() -> Iterator[None]:
    """These functions draw from the global generators, and a nightly needs the same values each time."""
    states, torch = (random.getstate(), np.random.get_state()), sys.modules.get("torch")
    with torch.random.fork_rng(devices=()) if torch else contextlib.nullcontext():
        random.seed(0)
        np.random.seed(0)
        if torch:
            torch.manual_seed(0)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])
