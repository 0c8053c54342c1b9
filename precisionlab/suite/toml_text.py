"""Values as TOML writes them."""

import json
from collections.abc import Mapping
from typing import Any


def toml_value(value: Any) -> str:
    if isinstance(value, Mapping):
        keys = (key if key.isascii() and key.isidentifier() else toml_value(key) for key in value)
        pairs = (f"{key} = {toml_value(item)}" for key, item in zip(keys, value.values(), strict=True))
        return f"{{ {', '.join(pairs)} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, float):
        return repr(value)
    return json.dumps(value, ensure_ascii=False, default=str).replace("\x7f", "\\u007f")
