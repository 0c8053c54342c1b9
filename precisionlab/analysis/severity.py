"""One figure by which scored elements can be ranked."""

import numpy as np

from precisionlab.accuracy.job import Job
from precisionlab.accuracy.layouts import Piece
from precisionlab.accuracy.outputs import Output
from precisionlab.accuracy.scoring import CORRECT, Scores
from precisionlab.accuracy.tally import score_output
from precisionlab.errors import LabError, choose
from precisionlab.formats.format import Array


def severities(scores: Scores) -> Array:
    """The ULP error. Where there is none: 0 for an infinity or NaN that is right, else infinity."""
    return np.where(np.isnan(scores.ulps), np.where(scores.classes == CORRECT, 0.0, np.inf), scores.ulps)


def score_piece(job: Job, piece: Piece, output: str | None) -> tuple[Output, Scores]:
    """Every element of one output of an elementwise job. A sole output need not be named."""
    evaluation = job.evaluate(job.subjects[0], piece)
    found = {name: (outputs[0], truth) for name, outputs, truth in job.compare(piece, evaluation)}
    if output is None and len(found) > 1:
        raise LabError(f"there are several outputs; choose one with output=: {', '.join(found)}")
    values, truth = found[next(iter(found)) if output is None else choose("output", output, found)]
    return values, score_output(values, truth)
