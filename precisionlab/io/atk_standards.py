"""The `standard` of an ATK case, as a suite's limits. `docs/ttk.md` says what is assumed, and why."""

import contextlib
import re
from typing import Any

from precisionlab.core.errors import LabError, choose
from precisionlab.io.vendor_calls import Keys

_EQUAL = ("md5", "equal", "binary_standard_v2")
_THRESHOLDS = {
    "high_performance": {"fp32": 2.0**-11, "fp16": 2.0**-8, "bf16": 2.0**-7},
    "high_precision": {"fp32": 2.0**-14, "fp16": 2.0**-11, "bf16": 2.0**-8},
    "vector_fused": {"fp32": 2.0**-12, "fp16": 2.0**-9, "bf16": 2.0**-8},
}
_LOOSEST = "high_performance"


def _named(standard: Any) -> tuple[str, Any]:
    """The accuracy standard's name and its settings."""
    accuracy = (standard.get("acc") if isinstance(standard, dict) else standard) or "default"
    name, settings = next(iter(accuracy.items())) if isinstance(accuracy, dict) else (accuracy, None)
    return str(name).strip().lower(), settings or {}


def not_applied(standard: Any) -> str | None:
    """The name of a standard that the lab cannot judge by."""
    name = _named(standard)[0]
    return None if name in (*_EQUAL, "default", "single_bm") else name


def limits_of(standard: Any) -> Keys:
    """Even an empty table fails an output that is unwritten or wrongly non-finite."""
    name, settings = _named(standard)
    if name in _EQUAL:
        return {"max_steps": 0}
    if name == "default":
        return {"scaled_error": _THRESHOLDS[_LOOSEST]}
    if name != "single_bm":
        return {}
    if not isinstance(settings, dict):
        raise LabError(f"standard: single_bm takes a table, not {settings!r:.60}")
    usual = _THRESHOLDS[choose("type of single_bm", str(settings.get("type") or _LOOSEST), _THRESHOLDS)]
    own = {name: _number(given) for name in usual if (given := settings.get(f"{name}_error")) is not None}
    return {"scaled_error": usual | own | {"integers": 0}}


def _number(given: Any) -> float:
    """A threshold may be text, such as "2**-8"."""
    with contextlib.suppress(ValueError, OverflowError):
        power = re.fullmatch(r"\s*2\s*(?:\*\*|\^)[\s(]*([-+]?\d+)[\s)]*", str(given))
        return 2.0 ** int(power[1]) if power else float(str(given))
    raise LabError(f"standard: the threshold {given!r:.60} is neither a number nor a power such as 2**-8")
