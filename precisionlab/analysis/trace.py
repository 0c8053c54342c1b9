"""`pl.trace`: one input through a kernel, instruction by instruction."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from precisionlab.accuracy.job import Job
from precisionlab.accuracy.layouts import Piece, Stream
from precisionlab.accuracy.operands import generated_formats
from precisionlab.accuracy.sweep import run_job
from precisionlab.accuracy.tally import describe_elements, score_output
from precisionlab.analysis.heading import Heading, heading_of
from precisionlab.analysis.severity import severities
from precisionlab.analysis.steps.replay import Recording, kernel_of
from precisionlab.analysis.steps.trace_rows import division_rows, step_rows
from precisionlab.errors import LabError
from precisionlab.formats.arrays import as_array
from precisionlab.formats.bits import hex_of, parse_value
from precisionlab.formats.format import FP16, FP32, FP64, Format, FormatLike, format_of
from precisionlab.machine.dispatch import is_number
from precisionlab.plots import bars, html
from precisionlab.plots.style import Axes

MOST_STEPS = 1000
"""Every step's exact value is worked out from the inputs, so the time grows as the square."""

_SHOWN = ("step", "line", "op", "algo", "operands", "bits", "value", "exact", "own_ulp", "ulp", "note")


class Trace(pd.DataFrame):
    """One row an executed instruction. Any selection from it is a plain DataFrame."""

    _metadata: ClassVar[list[str]] = ["heading", "outcome", "divisions"]
    heading: Heading
    outcome: pd.DataFrame
    """Each output against the reference: `got`, `want`, `ulp`, `steps` and `class`."""
    divisions: pd.DataFrame
    """The candidates of each compensated division, with their residuals."""

    def plot(self, *, ax: Axes = None) -> Axes:  # type: ignore[override]
        """Each step's own error, and the error so far."""
        return bars.step_errors(self, ax=ax, title=self.heading.title, note=self.heading.note)

    def __repr__(self) -> str:
        return self.heading.above(self[list(_SHOWN)].to_string(index=False, max_rows=100))

    def _repr_html_(self) -> str:
        shown: dict[str, Any] = {name: self[name] for name in (*_SHOWN, "source")}
        shown |= {name: [f"{value:.10g}" for value in self[name]] for name in ("value", "exact")}
        parts = [html.table(shown, most=100), html.table(self.outcome)]
        if len(self.divisions):
            parts += [
                html.text("Inside the divisions; the first least residual wins:"),
                html.table(self.divisions),
            ]
        return html.card(self.heading.title, *parts, notes=self.heading.notes)


def trace(
    subject: Any,
    *,
    inputs: Any,
    dtype: FormatLike = None,
    chip: Any = None,
    reference: Any = None,
    index: int | None = None,
) -> Trace:
    """Every instruction that a kernel runs on one input, with its bits, exact value and error.

    inputs: numbers, bit patterns such as "0x3F800000", or whatever `sweep` takes.
    index: which of many elementwise inputs to follow; by default the worst. In a kernel that reduces or
        moves data, each row shows the element that its instruction got most wrong.
    """
    job = Job(subject, inputs=_parsed(inputs, dtype), dtype=dtype, chip=chip, reference=reference)
    kernel, notes = kernel_of(job, "trace"), []
    if isinstance(job.layout, Stream):
        chosen = _checked(index, job.layout.size) if index is not None or job.layout.size < 2 else _worst(job)
        operands = job.layout.operands_between(chosen, chosen + 1)
        notes.append(f"Input: {', '.join(hex_of(operand)[0] for operand in operands)}.")
        if job.layout.size > 1:
            notes.append(f"It is index {chosen:,}" + (", the worst." if index is None else "."))
        job = Job(kernel, inputs=operands, chip=job.chip, reference=job.reference)
    elif index is not None:
        raise LabError(f"index= picks one elementwise input, but {kernel.name} reduces or moves data")
    piece = Piece(0, job.layout.size, job.operands)
    recording = Recording(kernel, job.chip, job.operands)
    if len(recording.steps) > MOST_STEPS:
        raise LabError(
            f"{kernel.name} runs {len(recording.steps):,} instructions on these inputs, and a trace holds "
            f"{MOST_STEPS:,}; give it smaller ones, or use pl.blame"
        )
    table = Trace(step_rows(recording))
    table.divisions = division_rows(recording, table["index"].tolist())
    table.outcome = pd.DataFrame(_outcome(job, piece))
    heading = heading_of(job, piece)
    table.heading = heading.with_notes(*([" ".join(notes)] if notes else []))
    return table


def _parsed(inputs: Any, dtype: FormatLike) -> Any:
    """The inputs, with text turned into values."""
    given = tuple(inputs) if isinstance(inputs, tuple | list | pd.Series) else (inputs,)
    if not any(isinstance(operand, str) for operand in given):
        return inputs
    formats = generated_formats(_format_among(given) if dtype is None else dtype, len(given))
    if len(formats) != len(given):
        raise LabError(f"dtype names {len(formats)} formats for {len(given)} input(s)")
    pairs = zip(given, formats, strict=True)
    return tuple(
        parse_value(operand, format) if isinstance(operand, str) else operand for operand, format in pairs
    )


def _format_among(given: Sequence[Any]) -> Format:
    """That of the first float array; else fp32, unless a bit pattern is written too short for it."""
    arrays = (as_array(operand) for operand in given if hasattr(operand, "shape") and not is_number(operand))
    for format in map(format_of, arrays):
        if format.is_float and format is not FP64:
            return format
    for text in given:
        if isinstance(text, str) and text.strip().lower().startswith("0x") and len(text.strip()) in (4, 6):
            raise LabError(f"{text} is not an fp32 bit pattern; say which format it is, as in dtype='{FP16}'")
    return FP32


def _checked(index: Any, size: int) -> int:
    index = 0 if index is None else index
    if isinstance(index, bool) or not isinstance(index, int | np.integer) or not 0 <= index < size:
        raise LabError(f"there is no input at index {index!r}: there are {size:,}")
    return int(index)


def _worst(job: Job) -> int:
    """The first input whose output is wrong with no finite error; else that of the largest error."""
    worst = [(-1.0, 0)]
    for result in run_job(job).values():
        for table in (result.worst, result.witnesses):
            worst += zip(table["ulp"].fillna(math.inf), -table["index"], strict=True)
    return -max(worst)[1]


def _outcome(job: Job, piece: Piece) -> Iterator[dict[str, Any]]:
    """The worst element of each output."""
    for name, (output,), truth in job.compare(piece, job.evaluate(job.subjects[0], piece)):
        if (places := output.scored_places()).size:
            worst = places[[severities(score_output(output, truth, places)).argmax()]]
            (found,) = describe_elements(output, worst, score_output(output, truth, worst))
            figures = {"got": found.got, "want": found.want, "ulp": found.ulp, "steps": found.steps}
            yield {"output": name, "index": output.index_at(worst)[0], **figures, "class": found.category}
