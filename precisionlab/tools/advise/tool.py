"""`pl.advise`: the cheapest precision modes that meet a ULP limit."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import pandas as pd

from precisionlab.chip.profile import Entry
from precisionlab.core.errors import LabError
from precisionlab.core.interrupts import interruptible
from precisionlab.formats.format import FormatLike
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.program.ops import ALGO_OPS
from precisionlab.program.program import Program, SiteKey, place_columns
from precisionlab.run.job import Job
from precisionlab.run.layouts import Block
from precisionlab.run.scored import Side
from precisionlab.tools.advise.cheapest import Pick, Search
from precisionlab.tools.advise.edits import edits_for
from precisionlab.tools.advise.modes import Choice, advised, open_choices
from precisionlab.tools.advise.result import Advice
from precisionlab.tools.advise.trials import Failure, Trials
from precisionlab.tools.blame.tool import Blamer
from precisionlab.tools.heading import heading_of

MOST_INPUTS = 1 << 33


@interruptible
def advise(
    subject: Any,
    *,
    inputs: Any,
    max_ulp: float,
    dtype: FormatLike = None,
    chip: Any = None,
    reference: Any = None,
) -> Advice:
    """The cheapest `algo` for each call site that keeps every output within `max_ulp` on these inputs.

    The limit must hold under every primitive model, with no output undefined, undecided or wrongly
    non-finite. The other arguments are those of `sweep`.
    """
    if isinstance(max_ulp, bool) or not isinstance(max_ulp, Real) or not float(max_ulp) >= 0:
        raise LabError(f"max_ulp must be a number from 0 up, not {max_ulp!r}")
    job = Job(subject, inputs=inputs, dtype=dtype, chip=chip, reference=reference)
    kernel = job.kernel("advise")
    if not job.layout.size:
        raise LabError("there are no inputs to hold to the limit")
    if job.layout.size > MOST_INPUTS:
        raise LabError(
            f"advise sweeps its inputs many times, and takes up to {MOST_INPUTS:,}, not {job.layout.size:,}; "
            "advise on a sample, then sweep the advised kernel"
        )
    choices = open_choices(job.program(kernel), job.chip)
    trials = Trials(job, kernel, choices, max_ulp)
    search = Search([[entry.cost for entry in choice.entries] for choice in choices.values()], trials)
    precise = tuple(_most_precise(choice.entries) for choice in choices.values())
    found = search.run([precise, tuple(choice.written or 0 for choice in choices.values())])

    pick = precise if found.pick is None else found.pick
    changed, cost = advised(kernel, trials.algos(pick)), search.cost(pick)
    if found.pick is not None:
        reason = f"Cost {cost} keeps these inputs within {max_ulp:g} ULP under every primitive model. " + (
            "No cheaper choice does."
            if found.proven
            else f"It is not proven the cheapest: the search stopped after {search.trials} trials."
        )
    else:
        verdict = (
            "No choice of modes keeps" if found.proven else f"None of {search.trials} choices tried keeps"
        )
        failure = trials.failure_of(pick)
        reason = f"{verdict} these inputs within {max_ulp:g} ULP." + (
            _why(job, trials.program(pick, failure.chip), failure) if failure else ""
        )
    feasible = found.pick is not None
    heading = heading_of(
        job,
        job.scored(job.layout.sample(1024), Side(trials.program(pick, job.chip), job.chip)),
        changed.label,
    )
    table, edits = _table(choices, pick), edits_for(job.program(kernel), choices, pick)
    return Advice(feasible, feasible and found.proven, cost, table, changed, reason, heading, edits)


def _most_precise(entries: Sequence[Entry]) -> int:
    bounds = [
        (entry.flushes, math.inf if entry.bound_steps is None else entry.bound_steps) for entry in entries
    ]
    return bounds.index(min(bounds))


def _table(choices: Mapping[SiteKey, Choice], pick: Pick) -> pd.DataFrame:
    rows = []
    for (instr, entries, written), option in zip(choices.values(), pick, strict=True):
        (line, *place), entry = place_columns(instr.key).values(), entries[option]
        was = (
            (instr.attrs["algo"], None) if written is None else (entries[written].mode, entries[written].cost)
        )
        rows.append((instr.op, line, entry.mode, entry.cost, *was, option != written, *place))
    columns = ["op", "line", "algo", "cost", "was", "was_cost", "changed", "source", "file", "stack"]
    return pd.DataFrame(rows, columns=columns).astype({"changed": bool, "was_cost": "Int64"})


def _why(job: Job, program: Program, failure: Failure) -> str:
    """What goes wrong even with the most precise modes, and which site is to blame."""
    worst = failure.worst
    where = f"on {', '.join(worst.operands)}" if worst.operands else f"at index {worst.index_}"
    what = worst.category if worst.ulp is None else f"{worst.ulp:.6g} ULP off"
    name = "the output" if failure.output == SOLE_OUTPUT else failure.output
    fact = f" With the most precise modes, {name} {where} is {what} (model {failure.chip.intrinsic})."
    if worst.category in ("undefined", "undecided"):
        return fact
    block = Block.of([x[:1] for x in failure.block.operands]) if worst.operands else failure.block
    output = failure.output if failure.output in program.outputs else None
    shares = Blamer(job, program, failure.chip, output, block).table_of(block)
    figure = "nonfinite" if worst.ulp is None else "mean_ulp"
    if not shares[figure].any() or (worst.ulp is not None and shares.formula_ulp > shares[figure].sum()):
        return fact + " No one call site causes that: check the kernel's formula against its reference."
    top = shares.iloc[int(shares[figure].argmax())]
    site = f"{top['op']} at line {top['line']}" if top["line"] else top["op"]
    amplified = (
        f", amplified by {top['amplifier']} at line {top['amplifier_line']}" if top["amplifier"] else ""
    )
    return f"{fact} The largest part comes from {site}{amplified}; {_dead_end(job, top['op'])}."


def _dead_end(job: Job, op: str) -> str:
    if op not in ALGO_OPS:
        return f"{op} takes no algo, so only another formula or a wider format can help"
    if not job.chip.profile.why_no_algo:
        return "it has no more precise mode"
    instead = {"reciprocal": ", but div(1.0, x) is closer", "rsqrt": ", but div(1.0, sqrt(x)) is closer"}
    return f"{job.chip.name} has no precision modes{instead.get(op, '')}"
