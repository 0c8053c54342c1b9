"""The name and the parameters of a user's function or module."""

import functools
import inspect
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError

UNTOLD = "_untold"
"""Stands for the keywords of a function that does not tell its parameters."""

_Parameter = inspect.Parameter


def name_of(function: Any) -> str:
    if isinstance(function, functools.partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


def refuse_class(given: Any) -> None:
    if isinstance(given, type):
        raise LabError(f"{given.__name__} is a class; give an instance of it, such as {given.__name__}(...)")


def signature_of(function: Any) -> inspect.Signature:
    """Built-in functions, such as torch's, do not tell theirs, and so may take anything."""
    if isinstance(function, np.ufunc):
        return inspect.Signature(
            [_Parameter(f"x{n}", _Parameter.POSITIONAL_ONLY) for n in range(function.nin)]
        )
    try:
        return inspect.signature(function.forward if hasattr(function, "named_parameters") else function)
    except (TypeError, ValueError):
        return inspect.signature(lambda *inputs, **_untold: None)


def without_keywords(function: Any) -> tuple[Any, dict[str, Any]]:
    """A partial's keywords are the user's own choice, which no subject's option may replace."""
    if isinstance(function, functools.partial) and not function.args:
        return function.func, dict(function.keywords)
    return function, {}
