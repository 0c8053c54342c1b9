"""The vendor's case files (TTK's CSV, ATK's JSON) as suite cases. Each becomes a case, or says why not."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from precisionlab.catalog.registry import op
from precisionlab.chip.chip import Chip
from precisionlab.core.errors import LabError, located
from precisionlab.core.validation import validated
from precisionlab.formats.format import FP32, get_format
from precisionlab.io import atk_cases, ttk_rows
from precisionlab.io.vendor_calls import Keys, VendorCase
from precisionlab.io.vendor_operators import Translation, translated
from precisionlab.suite.input_tables import InputTable
from precisionlab.suite.settings import LimitsTable
from precisionlab.suite.sources import Sources

READERS = {".csv": ttk_rows.read_cases, ".json": atk_cases.read_cases}
_NAMES_BEGIN = {".csv": "ttk_", ".json": "atk_"}


def is_case_file(path: Path) -> bool:
    return path.suffix.lower() in READERS


def case_files_under(folder: Path) -> dict[str, Path]:
    """Those that are named as the vendor's kits name them, each under a name of its own."""
    files = sorted(_walk(folder))
    stems = Counter(file.stem for file in files)
    return {
        file.stem if stems[file.stem] == 1 else file.relative_to(folder).with_suffix("").as_posix(): file
        for file in files
    }


def _walk(folder: Path) -> Iterator[Path]:
    for place, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name[0] != "." and name not in ("build", "build_out")]
        files = (Path(place, name) for name in names if is_case_file(Path(name)))
        yield from (file for file in files if file.name.lower().startswith(_NAMES_BEGIN[file.suffix.lower()]))


def named_cases(path: Path) -> dict[str, VendorCase]:
    with located(path):
        given = READERS[path.suffix.lower()](path)
    named: dict[str, VendorCase] = {}
    for case in given:
        name = case.name or case.place
        while name in named:
            name += f" ({case.place})"
        named[name] = case
    return named


def read_cases(path: Path) -> tuple[list[Keys], list[tuple[str, str]]]:
    """For the built-in operators: the `[[case]]` tables, and the name and reason of each that cannot run."""
    cases, refused = [], []
    for name, case in named_cases(path).items():
        try:
            translation = translated(case.call())
            _rehearse(translation)
        except (LabError, OverflowError) as error:
            refused.append((name, str(error)))
        else:
            keys = {key: value for key, value in translation._asdict().items() if value is not None}
            cases.append({"name": name, **keys, "skip_unsupported": True})
    return cases, refused


def _rehearse(translation: Translation) -> None:
    """Let the kernel check shapes, types and attributes on blank tensors."""
    validated(LimitsTable, translation.limits or {})
    kernel, operands = op(translation.subject, **translation.options), []
    for place, given in enumerate(translation.inputs):
        table = validated(InputTable, given)
        if table.shape is None:
            operands.append(table.operand(Sources(Path()), None, place, static=kernel.is_static(place)))
        else:
            operands.append(np.zeros(table.shape, get_format(table.dtype or FP32).dtype))
    if len(operands) < len(kernel.input_names) or (not kernel.static and any(x is None for x in operands)):
        raise LabError(f"{kernel.name} needs the inputs {', '.join(kernel.input_names)}")
    Chip().entries_of(kernel.trace(Chip(), operands).program)
