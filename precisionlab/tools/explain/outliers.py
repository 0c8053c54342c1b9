"""How large an error is to be expected, where only a worst-case bound limits it."""

import numpy as np

from precisionlab.chip.accumulation import MATRIX_MODELS
from precisionlab.tools.explain.adoption import NEARLY_ALL, Sample
from precisionlab.tools.explain.hypotheses import Hypotheses
from precisionlab.tools.explain.scenario import Scenario

_FAR = 8


def expected_limit(hypotheses: Hypotheses, sample: Sample, adopted: Scenario) -> float:
    """The relative error beyond which an element is far above what any model gives on these inputs.

    A truncating matrix unit errs much more than the others, but at every element. So it excuses no lone one.
    """
    errors = sample.errors()
    limit = _FAR * max(sample.errors(adopted).max(), sample.step)
    if errors.max() <= limit:
        return float(limit)
    models = [adopted.on(adopted.chip.replace(intrinsic=name)) for name in ("toward_zero", "away")]
    models = models * hypotheses.has_modelled_steps
    models += [adopted.departed("order", "sequential")] * hypotheses.has("reduce_sum")
    names = MATRIX_MODELS if hypotheses.has("matmul") else {}
    largest = {name: sample.errors(adopted.departed("matrix", name)).max() for name in names}
    truncating = largest.pop("matmul_truncating", 0)
    if np.sum(abs(sample.got) > abs(sample.want)) > NEARLY_ALL * sample.got.size:
        truncating = 0  # it shrinks most results
    rounding = max([*largest.values(), *(sample.errors(model).max() for model in models)], default=0)
    return float(max(limit, _FAR * rounding, min(_FAR / 2 * truncating, _FAR**2 * np.median(errors))))
