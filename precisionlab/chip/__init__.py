"""The emulated machine: chip profiles as data, over shared arithmetic that works on bit patterns."""

from precisionlab.chip.accumulation import Accumulation
from precisionlab.chip.calibration import Calibration
from precisionlab.chip.chip import Chip, as_chip
from precisionlab.chip.models import PRIMITIVE_MODELS, PRIMITIVES
from precisionlab.chip.profile import Entry
from precisionlab.chip.profiles import CHIPS, entries

__all__ = [
    "CHIPS",
    "PRIMITIVES",
    "PRIMITIVE_MODELS",
    "Accumulation",
    "Calibration",
    "Chip",
    "Entry",
    "as_chip",
    "entries",
]
