"""A numerical accuracy lab for Ascend NPU operators. `docs/python.md` describes every name here."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from precisionlab import testing as testing
    from precisionlab.accuracy import inputs as inputs
    from precisionlab.accuracy.exact import correctly_rounded as correctly_rounded
    from precisionlab.accuracy.sweep import measure as measure
    from precisionlab.accuracy.sweep import sweep as sweep
    from precisionlab.analysis.advise import advise as advise
    from precisionlab.analysis.blame import blame as blame
    from precisionlab.analysis.error_map import error_map as error_map
    from precisionlab.analysis.explain import explain as explain
    from precisionlab.analysis.hunt import hunt as hunt
    from precisionlab.analysis.trace import trace as trace
    from precisionlab.analysis.verify import verify as verify
    from precisionlab.catalog.kernel import Kernel as Kernel
    from precisionlab.catalog.kernel import kernel as kernel
    from precisionlab.catalog.registry import op as op
    from precisionlab.chip.accumulation import Accumulation as Accumulation
    from precisionlab.chip.chip import Chip as Chip
    from precisionlab.device.loading import load as load
    from precisionlab.errors import LabError as LabError
    from precisionlab.errors import Unsupported as Unsupported
    from precisionlab.plots.bit_fields import bits as bits

__version__ = "0.1.0"

# Each name loads on first use, so that the command line starts without numba, pandas or matplotlib.
_HOMES = {
    "Accumulation": "chip.accumulation",
    "Chip": "chip.chip",
    "Kernel": "catalog.kernel",
    "LabError": "errors",
    "Unsupported": "errors",
    "advise": "analysis.advise",
    "bits": "plots.bit_fields",
    "blame": "analysis.blame",
    "correctly_rounded": "accuracy.exact",
    "error_map": "analysis.error_map",
    "hunt": "analysis.hunt",
    "explain": "analysis.explain",
    "kernel": "catalog.kernel",
    "load": "device.loading",
    "measure": "accuracy.sweep",
    "op": "catalog.registry",
    "sweep": "accuracy.sweep",
    "trace": "analysis.trace",
    "verify": "analysis.verify",
}
_MODULES = {
    "inputs": "accuracy.inputs",
    "testing": "testing",
}

__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        value: Any = importlib.import_module(f"{__name__}.{_MODULES[name]}")
    elif name in _HOMES:
        value = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return __all__
