"""Finding what a subject is held against."""

from collections.abc import Callable
from typing import Any, TypeAlias

from precisionlab.catalog.registry import named_reference
from precisionlab.core.errors import LabError
from precisionlab.frontends.golden import Golden
from precisionlab.program.kernel import Kernel

Reference: TypeAlias = Kernel | Golden | Callable[..., Any]
"""A kernel to run on the exact machine, a golden, or a function on mpmath numbers."""


def find_reference(reference: Any, subject: Any = None) -> Reference:
    """The reference given, or else the subject's own. A kernel that declares a reference stands for it."""
    found = subject if reference is None and isinstance(subject, Kernel) else reference
    if isinstance(found, str):
        found = named_reference(found)
    if not callable(found):
        raise LabError(
            "say what to compare with: reference= takes a function's name, a Kernel or a callable"
            + ("; for stored values, give pl.golden(array)" if hasattr(found, "shape") else "")
        )
    while isinstance(found, Kernel) and found.reference is not None:
        options = found.options
        found = named_reference(found.reference) if isinstance(found.reference, str) else found.reference
        if isinstance(found, Kernel | Golden):
            takes = found.lacks if found.is_golden else found.accepts
            found = found.bind(**{name: value for name, value in options.items() if takes(name)})
    resolved: Reference = found
    return resolved
