"""What `eval` shows. It needs none of the suite's modules, which take a while to load."""

from collections.abc import Mapping
from typing import Any

from precisionlab.views.text import number
from precisionlab.views.view import View


def evaluation_view(found: Mapping[str, Any]) -> View:
    operands = {
        f"x{place}": ", ".join(map("{} ({!r})".format, operand["bits"], operand["values"]))
        for place, operand in enumerate(found["operands"])
    }
    outputs = []
    for row in found["outputs"]:
        error = "" if row["ulp"] is None else f"{number(row['ulp'])} ULP, {row['steps']:,} step(s), "
        facts = {
            "result": f"{row['got']} ({row['value']!r})",
            "rounded": f"{row['want']} ({row['want_value']!r})",
            "exact": row["exact"] if isinstance(row["exact"], str | int) else f"{row['exact']:.15g}",
            "error": error + row["class"],
        }
        outputs.append(View(f"{row['output']}[{row['index']}]" if len(found["outputs"]) > 1 else "", facts))
    bounds = "; ".join(f"{op}: {bound}" for op, bound in found["bounds"].items())
    summary = [f"reference: {found['reference']}" + ("" if found["certified"] else " (not certified)")]
    summary += [f"evidence: {found['evidence']}" + (f" (documented bound of {bounds})" if bounds else "")]
    if found["evidence"] == "modelled":
        summary.append("These bits are a stand-in's; a real chip may give others within the bound.")
    return View(
        " on ".join(filter(None, [found["subject"], found["chip"]])), operands, *outputs, summary=summary
    )
