"""`y[mask] = f(x[mask])`, where the mask has no values yet: f runs on every element, and the mask selects."""

from typing import Any, NoReturn

import numpy as np

from precisionlab.frontends.tracing.trace import Content, Trace
from precisionlab.program.value import is_number


class Masked(np.lib.mixins.NDArrayOperatorsMixin):
    """The elements of `whole` where `mask` is true. Their number is not known, so only ufuncs take them."""

    def __init__(self, trace: Trace, whole: Any, mask: Content) -> None:
        self._trace, self._whole, self._mask = trace, whole, mask

    def under(self, mask: Content | None) -> Any:
        """The whole array, for use with the same mask."""
        if mask is None or mask.is_known or mask.shape != self._mask.shape:
            self._refuse()
        if not _same(self._trace, mask.data.number, self._mask.data.number):
            self._refuse()
        return self._whole

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> "Masked":
        if (
            method != "__call__"
            or ufunc.signature
            or not all(type(x) is Masked or not np.ndim(x) for x in operands)
        ):
            self._refuse()
        options |= {"out": tuple(x.under(self._mask) for x in options["out"])} if "out" in options else {}
        wholes = (x.under(self._mask) if type(x) is Masked else x for x in operands)
        return Masked(self._trace, ufunc(*wholes, **options), self._mask)

    def _refuse(self, *_arguments: Any, **_options: Any) -> NoReturn:
        self._trace.refuse("it indexes by values that it computes")

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()

    __array_function__ = __array__ = __len__ = __iter__ = __getitem__ = __bool__ = _refuse


def _same(trace: Trace, first: int, second: int) -> bool:
    """Whether two values are computed alike, as when `~mask` is written twice."""
    pending, seen = [(first, second)], set[tuple[int, int]]()
    while pending:
        if (pair := pending.pop()) in seen or pair[0] == pair[1]:
            continue
        seen.add(pair)
        one, other = (trace.m.instructions[number] for number in pair)
        plain = all(own.kind == "elementwise" or is_number(own.attrs.get("value")) for own in (one, other))
        if not plain or (one.op, one.format, repr(one.attrs)) != (other.op, other.format, repr(other.attrs)):
            return False
        pending += zip(one.args, other.args, strict=True)
    return True
