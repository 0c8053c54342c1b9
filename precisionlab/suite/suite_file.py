"""Reading a suite file, and the files that it includes, into a list of cases."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Field

from precisionlab.core.errors import LabError, located
from precisionlab.core.validation import TomlFile, TomlTable, as_list, validated
from precisionlab.suite.cases import MOST_CASES, Case, expanded
from precisionlab.suite.failures import nearest
from precisionlab.suite.selection import selected
from precisionlab.suite.settings import LimitsTable
from precisionlab.suite.sources import Sources, is_ascendc
from precisionlab.suite.table_settings import TableSettings
from precisionlab.suite.vendor_cases import case_files_under, is_case_file, read_cases

STANDARD_SUITE = Path(__file__).with_name("standard.toml")

_Keys = Annotated[dict[str, Any], AfterValidator(Case.spell_keys)]


class Highlight(TomlTable):
    """Cases that the report shows side by side at its top."""

    title: str
    text: str = ""
    cases: list[str]


class Include(TableSettings):
    file: str
    """A suite, a vendor's case file, or a folder that stands for all such case files in it."""
    defaults: _Keys = Field(default_factory=dict)


class _SuiteFile(TomlFile):
    title: str | None = None
    defaults: _Keys = Field(default_factory=dict)
    case: Annotated[list[_Keys], BeforeValidator(as_list)] = Field(default_factory=list)
    include: Annotated[list[Include], BeforeValidator(as_list)] = Field(default_factory=list)
    highlight: Annotated[list[Highlight], BeforeValidator(as_list)] = Field(default_factory=list)


class Entry(NamedTuple):
    name: str
    case: Case | None
    """None for a row of a vendor's case table that the lab cannot run."""
    folder: Path
    """What the case's paths are relative to."""
    refusal: str = ""
    is_broken: bool = False
    """Whether the refusal is an error, such as source that does not compile."""
    source: Path | None = None
    """The Ascend C source that it runs."""


Wanted = Callable[[Path, Mapping[str, Any], Path], bool]
"""Of Ascend C source, its options, and the folder that they are relative to."""


class _Walk(NamedTuple):
    parents: tuple[Path, ...] = ()
    """The suites that include the file in hand."""
    wanted: Wanted | None = None
    """With it, a case file is read only if it is for such source."""


@dataclass(frozen=True)
class Suite:
    title: str
    entries: Sequence[Entry]
    path: Path | None = None
    highlights: Sequence[Highlight] = ()
    selection: Sequence[str] = ()
    """The patterns that picked these entries, if they are not the whole suite."""

    def select(self, patterns: Sequence[str]) -> "Suite":
        entries = {entry.name: entry for entry in self.entries}
        return replace(
            self, entries=[entries[name] for name in selected(entries, patterns)], selection=patterns
        )


def read_suite(path: Path | None = None, settings: Mapping[str, Any] | None = None) -> Suite:
    """A TOML suite, a vendor's case file or a folder of them, or by default the standard suite.

    `settings` are those of an [[include]], with paths relative to the working folder. No user code runs
    yet, but for the definitions of the Ascend C operators that case files are for.
    """
    file = path or STANDARD_SUITE
    if is_case_file(file) or file.is_dir():
        content = _SuiteFile()
        found = included_entries(validated(Include, {"file": str(file), **(settings or {})}), Path())
    elif settings:
        raise LabError(f"{', '.join(settings)}: this is for a vendor's case file; a suite has its own keys")
    else:
        content = _SuiteFile.read(file)
        found = _entries(file, content, {}, _Walk())
    entries = []
    for entry in found:
        entries.append(entry)
        if len(entries) > MOST_CASES:
            raise LabError(f"{file} has more than {MOST_CASES:,} cases; split it")
    if not entries:
        raise LabError(f"{file} has no cases; each begins with a line [[case]]")
    names = Counter(entry.name for entry in entries)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise LabError(f"{file}: {names[repeated[0]]} cases are named {repeated[0]!r}; names must differ")
    for name in (name for highlight in content.highlight for name in highlight.cases if name not in names):
        raise LabError(f"{file}: highlight: {nearest('case', name, names)}")
    return Suite(content.title or file.stem or file.resolve().name, entries, path, content.highlight)


def included_entries(include: Include, folder: Path) -> Iterator[Entry]:
    return _included(include, Sources(folder).path(include.file), folder, {}, _Walk())


def source_entries(path: Path, wanted: Wanted) -> list[Entry]:
    """Those that run the wanted Ascend C source. No other source is compiled."""
    walk = _Walk(wanted=wanted)
    if is_case_file(path) or path.is_dir():
        entries = _included(Include(file=str(path)), path, Path(), {}, walk)
    else:
        entries = _entries(path, _SuiteFile.read(path), {}, walk)
    return [
        entry
        for entry in entries
        if entry.source and (entry.case is None or wanted(entry.source, entry.case.options, entry.folder))
    ]


def _source_of(case: Case, folder: Path) -> Path | None:
    if not is_ascendc(case.subject) or case.dump is not None:
        return None
    return Sources(folder).path(str(case.subject).partition(":")[2].strip()).resolve()


def _over(defaults: Mapping[str, Any], own: Mapping[str, Any]) -> dict[str, Any]:
    """A key replaces its default, but limits merge: one limit must not switch the others off."""
    table, sides = {**defaults, **own}, [side["limits"] for side in (defaults, own) if "limits" in side]
    if sides and all(isinstance(side, Mapping) for side in sides):
        limits = {name: value for side in sides for name, value in LimitsTable.spell_keys(side).items()}
        table["limits"] = {name: value for name, value in limits.items() if str(value).lower() != "none"}
    return table


def _entries(path: Path, content: _SuiteFile, inherited: Mapping[str, Any], walk: _Walk) -> Iterator[Entry]:
    yield from _cases(path, content.case, _over(inherited, content.defaults))
    walk = walk._replace(parents=(*walk.parents, path.resolve()))
    for include in content.include:
        inner = Sources(path.parent).path(include.file)
        if inner.resolve() in walk.parents:
            raise LabError(f"{path}: including {include.file} goes round in a circle")
        yield from _included(include, inner, path.parent, inherited, walk)


def _cases(path: Path, tables: Sequence[Mapping[str, Any]], defaults: Mapping[str, Any]) -> Iterator[Entry]:
    for number, table in enumerate(tables, 1):
        with located(f"{path}: case {table.get('name', number)!r}"):
            cases = [validated(Case, one) for one in expanded(_over(defaults, table))]
        yield from (
            Entry(case.name, case, path.parent, source=_source_of(case, path.parent)) for case in cases
        )


def _included(
    include: Include, path: Path, folder: Path, inherited: Mapping[str, Any], walk: _Walk
) -> Iterator[Entry]:
    """`folder` is that of the file which includes `path`."""
    defaults = _over(inherited, include.defaults)
    if is_ascendc(defaults.get("subject")) and include.source is None and is_case_file(path):
        include = include.model_copy(update={"source": defaults["subject"]})
    if path.is_dir():
        yield from _folder_rows(include, path, folder, defaults, walk)
    elif is_case_file(path):
        if (include.options or include.reference) and include.source_of(path, folder) is None:
            raise LabError(
                f"{path} runs on the built-in operators, which take no options or reference; "
                "to run it on Ascend C source, name that source"
            )
        yield from _rows(include, path, folder, defaults, walk)
    elif include.is_default:
        yield from _entries(path, _SuiteFile.read(path), defaults, walk)
    else:
        raise LabError(f"{path} is a suite, so its [[include]] takes only file and defaults")


def _folder_rows(
    include: Include, path: Path, folder: Path, defaults: Mapping[str, Any], walk: _Walk
) -> Iterator[Entry]:
    """Each name begins with that of its file. A file that cannot be read does not stop the others."""
    files = case_files_under(path)
    if not files:
        raise LabError(f"{path} holds no case file; their names are like ttk_*.csv and atk_*.json")
    for prefix, file in files.items():
        try:
            entries = list(_rows(include, file, folder, defaults, walk))
        except LabError as error:
            source = include.source_of(file, folder)
            owner = None if source is None else Sources(folder).path(source).resolve()
            yield Entry(prefix, None, folder, str(error), is_broken=True, source=owner)
            continue
        for entry in entries:
            name = f"{prefix}/{entry.name}"
            yield entry._replace(name=name, case=entry.case and entry.case.model_copy(update={"name": name}))


def _rows(
    include: Include, path: Path, folder: Path, defaults: Mapping[str, Any], walk: _Walk
) -> Iterator[Entry]:
    chosen = {key: value for key, value in include.defaults.items() if key == "limits"}  # over the rows' own
    if (source := include.source_of(path, folder)) is not None:
        from precisionlab.suite.source_tables import Refusal, SourceTable

        table = SourceTable(path, source, include, folder, defaults.get("options", {}))
        if walk.wanted and not walk.wanted(table.source, table.options, folder):
            return
        is_plain = include.is_default and not table.options and is_case_file(Path(include.file))
        if walk.wanted or not (is_plain and table.gives_way()):
            rows = table.cases(lambda own: expanded(_over({**table.chip(), **defaults}, _over(own, chosen))))
            for row in rows:
                if isinstance(row, Refusal):
                    yield Entry(row.name, None, folder, row.reason, row.is_error, table.source)
                else:
                    yield Entry(row.name, row, folder, source=table.source)
            return
    if walk.wanted is None:
        tables, refused = read_cases(path)
        yield from _cases(path, [_over(own, chosen) for own in tables], defaults)
        yield from (Entry(name, None, path.parent, reason) for name, reason in refused)
