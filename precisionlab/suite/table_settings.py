"""What a user may say about a vendor's case file: which source it runs against, and how."""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from precisionlab.core.validation import TomlTable, Whole

BUILT_IN = "built-in"
CHOICES = ("golden", "source")


class TableSettings(TomlTable):
    source: str | None = None
    """An operator's folder, or `built-in`. By default it is the operator that the file lies in."""
    options: dict[str, Any] = Field(default_factory=dict)
    reference: str | None = None
    reference_as: str | None = None
    most_elements: Annotated[Whole, Field(ge=1)] = 1 << 21

    @property
    def is_default(self) -> bool:
        return not self.model_fields_set & TableSettings.model_fields.keys()

    @property
    def choice(self) -> str | None:
        word = (self.reference or "").strip().lower()
        return word if word in CHOICES else None

    @property
    def named_reference(self) -> dict[str, str]:
        keys = {"reference": None if self.choice else self.reference, "reference_as": self.reference_as}
        return {key: value for key, value in keys.items() if value is not None}

    def source_of(self, table: Path, folder: Path) -> str | None:
        """Relative to `folder`. None stands for the built-in operators."""
        if self.source is not None:
            name = self.source.strip().removeprefix("ascendc:")
            return None if name.lower().replace("_", "-") in (BUILT_IN, "builtin") else name
        owner = next((above for above in table.resolve().parents if (above / "op_kernel").is_dir()), None)
        return None if owner is None else Path(os.path.relpath(owner, folder.resolve())).as_posix()
