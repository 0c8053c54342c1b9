"""Verifying, on a suite's own cases, each Ascend C operator that has changed since a git revision."""

import contextlib
import functools
import json
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.inventory import (
    is_code,
    linkable_files,
    operators_under,
    own_files,
    with_includers,
)
from precisionlab.frontends.ascendc.launch import ASCEND_910B, ASCEND_950
from precisionlab.frontends.ascendc.layout import Layout, operator_of
from precisionlab.frontends.ascendc.revisions import (
    branch_point,
    changed_files,
    holds,
    resolve_revision,
    tracked_files,
)
from precisionlab.frontends.ascendc.subject import source_at
from precisionlab.suite.cases import Case
from precisionlab.suite.fixes import CaseOutcome, FixOutcome
from precisionlab.suite.row_verdicts import NOT_RUN, verify_entries
from precisionlab.suite.selection import selected
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import Entry, source_entries

_DIGITS = 16


class _Change:
    def __init__(self, suite: Path, since: str) -> None:
        self.revision = branch_point(resolve_revision(suite.resolve(), since))
        self.files = changed_files(self.revision)
        self._edited = {own for file in self.files if is_code(file) and (own := operator_of(file))}
        self.covered: set[Path] = set()
        """The operators that the suite asked about."""
        self._touches = functools.cache(self._look)

    def touches(self, source: Path, options: Mapping[str, Any], folder: Path) -> bool:
        """A source that is pinned to a revision, or lies in another repository, has no such change."""
        if not self.files or "rev" in options or not source.is_relative_to(self.revision.repository):
            return False
        self.covered.add(operator_of(source) or source)
        return self._touches(source, json.dumps(options.get("libraries", [])), folder)

    def _look(self, path: Path, libraries: str, folder: Path) -> bool:
        try:
            return self._reaches(path, json.loads(libraries), folder)
        except LabError:
            return True  # verifying it says why

    def _reaches(self, path: Path, libraries: Any, folder: Path) -> bool:
        if (operator_of(path) or path) in self._edited:
            return True
        removed = [file for file in self.files if is_code(file) and not file.exists()]
        for platform in (ASCEND_950, ASCEND_910B):
            source = source_at(path, folder, {"libraries": libraries}, platform)
            if not self._may_reach(source.layout):
                return False
            used = {*own_files(source, platform), *linkable_files(source, platform)}
            # A submodule that moved is one changed path, and a removed header is no longer found.
            places = (place for file in used for place in (file, file.resolve(), *file.resolve().parents))
            if not self.files.isdisjoint(places):
                return True
            if any(file.is_relative_to(own) for file in removed for own in source.layout.shared_folders):
                return True
        return False

    @functools.cached_property
    def _suspects(self) -> list[Path]:
        among = {*tracked_files(self.revision.repository), *self.files}
        return [file for file in with_includers(self.files, among) if is_code(file) or file.is_dir()]

    def _may_reach(self, layout: Layout) -> bool:
        """A quick look, since finding all of one operator's headers takes about a second."""
        homes = {layout.folder, *layout.shared_folders, *layout.dependencies, *layout.libraries}
        return any(file.is_dir() or not homes.isdisjoint((file, *file.parents)) for file in self._suspects)

    def uncovered(self, folder: Path) -> list[Path]:
        """With no case: any whose own files changed, and those in `folder` that use what did."""
        found = {own for own in self._edited if own.exists()}
        for operator in operators_under(folder) if self.files else ():
            with contextlib.suppress(LabError):
                if operator not in self.covered and self._reaches(operator, [], folder):
                    found.add(operator)
        return sorted(found - self.covered)

    def before(self, case: Case, sources: Sources) -> Any:
        return sources.subject(str(case.subject), {**case.options, "rev": self.revision.commit[:_DIGITS]})

    def shown(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.revision.repository)).as_posix()


def verify_changed(suite: Path, since: str, patterns: Sequence[str] = (), **settings: Any) -> FixOutcome:
    """The working tree is the side after. `settings` are arguments of `verify`."""
    change = _Change(suite, since)
    entries = source_entries(suite, change.touches)
    names = set(selected([entry.name for entry in entries], patterns))
    by_source: dict[Path, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.source is not None and entry.name in names:
            by_source[entry.source].append(entry)
    outcomes, left_out = [], []
    for source, own in by_source.items():
        name = change.shown(source)
        if not holds(change.revision, source):
            left_out.append(f"{name} is new, so there is nothing to compare it with.")
        elif (table := verify_entries(own, change.before, **settings)).verdict == NOT_RUN:
            left_out.append(f"{name} has changed, but {table.error}")
        else:
            outcomes.append(CaseOutcome.of_table(name, "", table))
    for operator in change.uncovered((suite if suite.is_dir() else suite.parent).resolve()):
        left_out.append(f"{change.shown(operator)} has changed, but {suite.name} has no case for it.")
    title = f"Operators changed since {change.revision.commit[:10]}"
    return FixOutcome(title, "", outcomes, left_out)
