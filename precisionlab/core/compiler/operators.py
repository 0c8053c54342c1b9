"""The type of `a + b` and its like, worked out once for each pair of number types.

numba tries dozens of rules, for arrays, dates and strings too, several times for each operator in a loop.
"""

import functools
from typing import Any

from numba import types
from numba.core import errors, utils

_NUMBERS = (types.Number, types.Boolean, types.Omitted)


class _Operator(types.Function):  # type: ignore[misc]
    def __init__(self, templates: Any) -> None:
        super().__init__(templates)
        self._signatures: dict[tuple[Any, ...], Any] = {}

    def get_call_type(self, context: Any, operands: Any, options: Any) -> Any:
        context, operands = getattr(context, "usual", context), tuple(operands)
        if options or not all(isinstance(operand, _NUMBERS) for operand in operands):
            return super().get_call_type(context, operands, options)
        if operands not in self._signatures:
            try:
                self._signatures[operands] = super().get_call_type(context, operands, options)
            except errors.TypingError as error:
                self._signatures[operands] = str(error)
        if isinstance(found := self._signatures[operands], str):
            raise errors.TypingError(found)
        return found


_operator_with = functools.cache(_Operator)


class _RememberingTypes:
    """Stands in for numba's typing context while one of our functions compiles."""

    def __init__(self, usual: Any) -> None:
        self.usual = usual

    def __getattr__(self, name: str) -> Any:
        return getattr(self.usual, name)

    def resolve_value_type(self, value: Any) -> Any:
        found = self.usual.resolve_value_type(value)
        is_operator = isinstance(found, types.Function) and value in utils.OPERATORS_TO_BUILTINS
        return _operator_with(found.templates) if is_operator else found


remembering_types = functools.cache(_RememberingTypes)
