"""Verifying a change to Ascend C source on many cases, such as the rows of its case files."""

import copy
import functools
import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from precisionlab.core.errors import KernelFault, LabError, Unsupported
from precisionlab.core.interrupts import interruptible
from precisionlab.core.validation import as_list, validated
from precisionlab.frontends.ascendc import host
from precisionlab.frontends.ascendc.overrides import SETTINGS
from precisionlab.frontends.ascendc.subject import SourceKernel
from precisionlab.frontends.ascendc.toolchain import CompileError
from precisionlab.run.job import Job
from precisionlab.suite.cases import Case
from precisionlab.suite.failures import describe_failure, nearest
from precisionlab.suite.input_tables import make_inputs
from precisionlab.suite.selection import selected
from precisionlab.suite.source_tables import RowCase
from precisionlab.suite.sources import Sources
from precisionlab.suite.suite_file import Entry, Include, included_entries
from precisionlab.tools.verify.reach import Reach
from precisionlab.tools.verify.result import Verifications
from precisionlab.tools.verify.tool import verify
from precisionlab.views.view import Marked, Shown, Table, View

ERROR, NOT_RUN = "error", "not run"
_ORDER = (ERROR, "regressed", "improved", "fixed", "equivalent", "bit-identical", NOT_RUN)
"""Several verdicts together are the first of these that one of them is."""
_TONES = {ERROR: "bad", "regressed": "bad", "improved": "good", "fixed": "good", "equivalent": "warn"}
_ROWS_SHOWN = 20
_PLACES_SHOWN = 40


def _first(verdicts: Iterable[str]) -> str:
    return min(verdicts, key=_ORDER.index, default=NOT_RUN)


class RowVerdict(NamedTuple):
    name: str
    outputs: Verifications
    """Empty where the row did not run."""
    reason: str = ""
    is_error: bool = False

    @property
    def verdict(self) -> str:
        return ERROR if self.is_error else _first(own.verdict for own in self.outputs.values())

    def total(self, count: str) -> int | None:
        return sum(getattr(own, count) for own in self.outputs.values()) if self.outputs else None


class TableVerdicts(Shown):
    """What a change did on each row. `table[name]` is one row's result, by output."""

    def __init__(self, rows: Sequence[RowVerdict]) -> None:
        self.rows = sorted(rows, key=lambda row: (_ORDER.index(row.verdict), -(row.total("changed") or 0)))
        self.ran = [row for row in self.rows if row.outputs]
        self.reach = Reach.together(next(iter(row.outputs.values())).reach for row in self.ran)
        self.verdict = _first(row.verdict for row in self.rows)
        self.unreached, self.unjudged = list(self.reach.unreached), dict(self.reach.unjudged)

    def __getitem__(self, name: str) -> Verifications:
        rows = {row.name: row for row in self.rows}
        if name not in rows:
            raise nearest("row", name, rows)
        if not rows[name].outputs:
            raise LabError(f"the row {name} did not run: {rows[name].reason}")
        return rows[name].outputs

    def verdict_of(self, output: str, model: str | None) -> str:
        found = [row.outputs[output] for row in self.ran if output in row.outputs]
        return _first(own.verdict if model is None else own.by_model.get(model, NOT_RUN) for own in found)

    @property
    def error(self) -> str | None:
        """Why there is no verdict on the whole."""
        if self.verdict not in (ERROR, NOT_RUN):
            return None
        first = self.rows[0]
        return f"{'no row runs; ' * (self.verdict == NOT_RUN)}{first.name}: {first.reason}"

    def deciding_outputs(self) -> Verifications:
        """Those of the first row, without the lines that it alone did not reach."""
        outputs = Verifications(
            {name: copy.copy(own) for row in self.ran[:1] for name, own in row.outputs.items()}
        )
        for own in outputs.values():
            own.reach = Reach()
        return outputs

    def view(self) -> View:
        counts = Counter(row.verdict for row in self.rows)
        totals = ("count", "changed", "fixed", "broken")
        table = Table(
            ("row", "verdict", "outputs", *totals[1:]),
            [
                (row.name, Marked(row.verdict, _TONES.get(row.verdict, "plain")), *map(row.total, totals))
                for row in self.rows
            ],
            most=_ROWS_SHOWN,
            reasons=[row.reason.splitlines()[:1] for row in self.rows]
            if len(self.ran) < len(self.rows)
            else (),
        )
        listed = ", ".join(f"{count:,} {verdict}" for verdict, count in counts.items())
        return View("", f"{len(self.rows):,} row(s): {listed}.", table, notes=self.reach.notes(_PLACES_SHOWN))

    def to_data(self) -> dict[str, Any]:
        def brief(row: RowVerdict) -> dict[str, Any]:
            keys = ("verdict", "by_model", "count", "changed", "fixed", "broken", "still_wrong", "inputs")
            outputs = {name: {key: getattr(own, key) for key in keys} for name, own in row.outputs.items()}
            return {"name": row.name, "verdict": row.verdict, "reason": row.reason, "outputs": outputs}

        return {"verdict": self.verdict, "rows": list(map(brief, self.rows)), **self.reach.to_data()}


Before = Callable[[Case, Sources], Any]
"""The side before the change, for a case whose own subject is the side after it."""


def verify_entries(entries: Sequence[Entry], before: Before, **settings: Any) -> TableVerdicts:
    """`settings` are arguments of `verify`, which come before those of each case."""
    rows, sources = [], functools.cache(Sources)
    for entry in tqdm(entries, unit="row", delay=1, leave=False, disable=None):
        if entry.case is None:
            rows.append(RowVerdict(entry.name, Verifications(), entry.refusal, entry.is_broken))
            continue
        try:
            rows.append(
                RowVerdict(entry.name, _verified(entry.case, sources(entry.folder), before, settings))
            )
        except (Exception, SystemExit) as error:
            is_error = not isinstance(error, Unsupported)
            rows.append(RowVerdict(entry.name, Verifications(), describe_failure(error), is_error))
            if isinstance(error, CompileError) or isinstance(error.__cause__, CompileError):
                left = entries[len(rows) :]
                rows += [RowVerdict(own.name, Verifications(), "the source does not compile") for own in left]
                break
    return TableVerdicts(rows)


def _verified(case: Case, sources: Sources, before: Before, given: dict[str, Any]) -> Verifications:
    after = sources.subject(str(case.subject), case.options)
    settings: dict[str, Any] = {"chip": case.make_chip(sources)}
    if isinstance(case, RowCase):
        settings["inputs"] = case.operands(after, sources)
        if given.get("reference") is None:
            settings["reference"] = case.judge(after, settings["inputs"], sources)
    else:
        formats = case.operand_dtypes or case.dtype
        settings["inputs"], settings["dtype"] = make_inputs(case.inputs, formats, sources, after)
        settings["reference"] = sources.reference(case.reference, case.reference_as)
    settings |= {name: value for name, value in given.items() if value is not None}
    try:
        found = verify(before(case, sources), after, **settings)
    except LabError as error:
        old, new = (_refusal(side, settings) for side in (lambda: before(case, sources), lambda: after))
        if old and isinstance(new, KernelFault):
            raise new from None
        if old and not new and not isinstance(old, KernelFault):
            raise Unsupported(f"it runs only after the change. Before: {old}") from old
        if new and not old and not isinstance(new, CompileError | KernelFault):
            raise LabError(f"it ran before the change, and does not now: {new}") from None
        if isinstance(error, host.Refused) and isinstance(case, RowCase):
            raise case.refused(error) from None
        raise
    return found if isinstance(found, Verifications) else Verifications({found.after.setup.output: found})


def _refusal(side: Callable[[], Any], settings: dict[str, Any]) -> LabError | None:
    """Why one side alone does not run."""
    try:
        job = Job(side(), inputs=settings["inputs"], dtype=settings.get("dtype"), chip=settings["chip"])
        job.chip.entries_of(job.program(job.kernel("verify")))
    except LabError as error:
        return error
    return None


def like_the_row(kernel: Any, case: Case) -> SourceKernel:
    """The other side, with the row's attributes, outputs and layouts."""
    if not isinstance(kernel, SourceKernel):
        raise LabError("a case file gives inputs to Ascend C source, so both sides must be such source")
    options = case.origin.options if isinstance(case, RowCase) else {}
    for name in options.keys() - {*kernel.attribute_names, *SETTINGS}:
        raise Unsupported(f"the side before the change has no attribute {name}")
    return kernel.bind(**options)


def chosen_entries(include: dict[str, Any], folder: Path, patterns: Sequence[str]) -> list[Entry]:
    entries = {entry.name: entry for entry in included_entries(validated(Include, include), folder)}
    return [entries[name] for name in selected(entries, patterns)]


@interruptible
def verify_table(
    before: SourceKernel,
    after: SourceKernel,
    table: str | os.PathLike[str] | None = None,
    *,
    rows: str | Sequence[str] = (),
    chip: Any = None,
    reference: Any = None,
    tolerance: int = 0,
    most_elements: int | None = None,
    threads: int | None = None,
    client: Any = None,
) -> TableVerdicts:
    """`verify` on each row of a TTK table or an ATK file, for two sides that `pl.ascendc` gave.

    table: the file, or a folder of them. By default it is the operator's own folder.
    rows: names of rows, or patterns such as "fp16-*".
    reference: by default that of a side; else the lab's definition of the operator; else its own golden.
    """
    if not (isinstance(before, SourceKernel) and isinstance(after, SourceKernel)):
        raise LabError("verify_table takes two kernels from pl.ascendc")
    folder, options = after.as_written()
    include = {
        "file": str(Path(table or after.folder).resolve()),
        "source": str(after.body.path),
        "options": options,
    }
    entries = chosen_entries(
        include | ({} if most_elements is None else {"most_elements": most_elements}), folder, as_list(rows)
    )
    if reference is None:
        reference = next((side.reference for side in (after, before) if side.reference is not None), None)
    settings = {
        "chip": chip,
        "reference": reference,
        "tolerance": tolerance,
        "threads": threads,
        "client": client,
    }
    found = verify_entries(entries, lambda case, _: like_the_row(before, case), **settings)
    if not found.ran:
        raise LabError(found.error)
    return found
