"""A numerical accuracy lab for Ascend NPU operators. `docs/python.md` describes every name here."""

import importlib
from typing import TYPE_CHECKING, Any

from precisionlab.core.interrupts import Interruptible as _Interruptible

if TYPE_CHECKING:
    from precisionlab import inputs as inputs
    from precisionlab import testing as testing
    from precisionlab.catalog.registry import op as op
    from precisionlab.chip.accumulation import Accumulation as Accumulation
    from precisionlab.chip.chip import Chip as Chip
    from precisionlab.core.errors import KernelFault as KernelFault
    from precisionlab.core.errors import LabError as LabError
    from precisionlab.core.errors import Unsupported as Unsupported
    from precisionlab.frontends.ascendc.subject import ascendc as ascendc
    from precisionlab.frontends.golden import golden as golden
    from precisionlab.frontends.tensors import to_torch as to_torch
    from precisionlab.frontends.tracing.kernel import from_numpy as from_numpy
    from precisionlab.frontends.tracing.kernel import from_torch as from_torch
    from precisionlab.io.loading import load as load
    from precisionlab.program.kernel import Kernel as Kernel
    from precisionlab.program.kernel import kernel as kernel
    from precisionlab.suite.row_verdicts import verify_table as verify_table
    from precisionlab.tools.advise.tool import advise as advise
    from precisionlab.tools.blame.tool import blame as blame
    from precisionlab.tools.correctly_rounded import correctly_rounded as correctly_rounded
    from precisionlab.tools.error_map.tool import error_map as error_map
    from precisionlab.tools.explain.tool import explain as explain
    from precisionlab.tools.hunt.tool import hunt as hunt
    from precisionlab.tools.layers.tool import layers as layers
    from precisionlab.tools.sweep import measure as measure
    from precisionlab.tools.sweep import sweep as sweep
    from precisionlab.tools.trace.tool import trace as trace
    from precisionlab.tools.verify.tool import verify as verify
    from precisionlab.views.bit_fields import bits as bits

__version__ = "0.2.0"

# Each name loads on first use, so that the command line starts without numba, pandas or matplotlib.
_HOMES = {
    "Accumulation": "chip.accumulation",
    "Chip": "chip.chip",
    "Kernel": "program.kernel",
    "KernelFault": "core.errors",
    "LabError": "core.errors",
    "Unsupported": "core.errors",
    "advise": "tools.advise.tool",
    "ascendc": "frontends.ascendc.subject",
    "bits": "views.bit_fields",
    "blame": "tools.blame.tool",
    "correctly_rounded": "tools.correctly_rounded",
    "error_map": "tools.error_map.tool",
    "from_numpy": "frontends.tracing.kernel",
    "from_torch": "frontends.tracing.kernel",
    "golden": "frontends.golden",
    "hunt": "tools.hunt.tool",
    "explain": "tools.explain.tool",
    "kernel": "program.kernel",
    "layers": "tools.layers.tool",
    "load": "io.loading",
    "measure": "tools.sweep",
    "op": "catalog.registry",
    "sweep": "tools.sweep",
    "to_torch": "frontends.tensors",
    "trace": "tools.trace.tool",
    "verify": "tools.verify.tool",
    "verify_table": "suite.row_verdicts",
}
_MODULES = {
    "inputs": "inputs",
    "testing": "testing",
}

__all__ = sorted([*_HOMES, *_MODULES])


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with _Interruptible():
        # Programs count on this to teach NumPy the name "bfloat16". The commands import it only when needed.
        importlib.import_module("ml_dtypes")
        module = importlib.import_module(f"{__name__}.{_HOMES.get(name) or _MODULES[name]}")
    globals()[name] = module if name in _MODULES else getattr(module, name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
