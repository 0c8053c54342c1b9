"""Picking cases by name or by a pattern such as div-*."""

import fnmatch
from collections.abc import Collection, Sequence

from precisionlab.suite.failures import nearest


def matching(names: Collection[str], pattern: str) -> list[str]:
    """A case's own name is never read as a pattern."""
    return [pattern] if pattern in names else [name for name in names if fnmatch.fnmatchcase(name, pattern)]


def selected(names: Collection[str], patterns: Sequence[str]) -> list[str]:
    """The names that match, in their own order; all of them with no pattern. Each pattern must match."""
    chosen = set[str]() if patterns else set(names)
    for pattern in patterns:
        if not (found := matching(names, pattern)):
            raise nearest("case", pattern, names)
        chosen.update(found)
    return [name for name in names if name in chosen]
