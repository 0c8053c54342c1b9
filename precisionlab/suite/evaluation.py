"""One operation on typed-in operands: the bits, the exact value and the error."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.bits import exact_numbers, hex_of, parse_value
from precisionlab.formats.format import Array, Format, get_format
from precisionlab.program.kernel import Kernel
from precisionlab.run.job import Job
from precisionlab.run.loop import reduce_job
from precisionlab.run.summaries import Uncounted

MOST_OUTPUTS = 4096


def evaluate(subject: Any, texts: Sequence[str], dtype: str, *, chip: Any, reference: Any) -> dict[str, Any]:
    """Each text is one operand: a value, or several separated by commas. So is `dtype`, for mixed formats."""
    formats = [get_format(name) for name in dtype.split(",")]
    if len(formats) not in (1, len(texts)):
        raise LabError(f"there are {len(formats)} types for {len(texts)} operand(s)")
    if isinstance(subject, Kernel) and (missing := subject.input_names[len(texts) :]):
        raise LabError(f"{subject.name} also needs {', '.join(missing)}: give an operand, or -o NAME=VALUE")
    operands = tuple(_operand(text, formats[place % len(formats)]) for place, text in enumerate(texts))
    if max(operand.size for operand in operands) > MOST_OUTPUTS:
        raise LabError(f"eval takes up to {MOST_OUTPUTS} values an operand; use sweep for more")
    job = Job(subject, inputs=operands, chip=chip, reference=reference)
    result = next(iter(job.results(reduce_job(job, Uncounted, threads=1)).values()))
    return {
        "subject": result.setup.subject,
        "chip": result.setup.chip,
        "reference": result.setup.reference_text,
        "evidence": result.evidence,
        "certified": result.certified,
        "bounds": {usage.op: usage.bound for usage in result.setup.usage},
        "caveats": result.caveats,
        "operands": [{"bits": hex_of(x), "values": exact_numbers(x)} for x in operands],
        "outputs": _outputs(job),
    }


def _operand(text: str, format: Format) -> Array:
    words = text.strip("[] ").split(",")
    operand = np.stack([parse_value(word, format) for word in words])
    for word, value in zip(words, exact_numbers(operand), strict=True):
        if format.is_integer and "x" not in word.lower() and float(word) != float(value):
            raise LabError(f"{word.strip()} is no {format} value")
    return operand


def _outputs(job: Job) -> list[dict[str, Any]]:
    rows = []
    for scored in job.scored(next(job.layout.blocks(0, job.layout.size))):
        (output,), places = scored.sides, scored.sides[0].scored_places()
        wanted, exact = scored.scores(places).want, scored.enclosure.values(2.0**-51)[places].tolist()
        values = exact_numbers(output.values[places])
        for row, element in enumerate(scored.elements(places)):
            is_exact_int64 = output.format == "int64" and element.ulp == 0
            rows.append(
                {
                    "output": scored.name,
                    "index": element.index_,
                    "dtype": output.format.name,
                    "got": element.got,
                    "value": values[row],
                    "want": element.want,
                    "want_value": wanted[row].item(),
                    "exact": values[row] if is_exact_int64 else _exact(exact[row], element.category),
                    "ulp": element.ulp,
                    "steps": element.steps,
                    "class": element.category,
                }
            )
    return rows


def _exact(value: float, category: str) -> float | str:
    """Past 2^±890 the reference keeps only the side on which a value lies."""
    sign = "-" * (value < 0)
    if category == "undecided":
        return "undecided"
    if 2.0**890 <= abs(value) < np.inf:
        return f"beyond {sign}2^890"
    return f"between 0 and {sign}2^-890" if 0 < abs(value) <= 2.0**-890 else value
