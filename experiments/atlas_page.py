"""Publish a run of atlas.toml: keep its results as reports/atlas.json, and write docs/atlas.md from them."""

import sys
from pathlib import Path

from precisionlab.core.files import write_atomically
from precisionlab.suite.results import Results
from precisionlab.views.text import number, share

ROOT = Path(__file__).parents[1]
RESULTS, PAGE = ROOT / "reports/atlas.json", ROOT / "docs/atlas.md"

INTRODUCTION = """\
# Accuracy atlas

The measured error of each Ascend 950 precision mode and library function, as emulated: {count:,}
outputs, of which {undecided:,} are undecided. `make atlas` runs `experiments/atlas.toml` and writes this
page. `reports/atlas.json` holds the full results, by exponent too.

- Max ULP, steps and the share misrounded are for the [normal region](definitions.md). The next column
  covers the subnormal region and every wrong infinity or NaN. A share is of all inputs in that region,
  also the negative ones, for which a root or a logarithm is rightly NaN.
- The witness has the largest error in the normal region. `precisionlab eval` takes it as it is.
- **A `modelled` row shows a stand-in and not the chip**, of which only the documented bound is known.
  Under the default model the sqrt, exp and ln primitives round correctly by construction.
- Aliases are swept once. The 950 has none of the modes in bf16.
- [Precision modes](modes.md#departures-from-the-documented-bounds) explains each departure from a bound.
"""
COLUMNS = ["Max ULP", "Max steps", "Misrounded", "Subnormal and special", "Witness", "Evidence"]


def other_faults(result):
    counts = {**result.classes, "inexact": result.subnormal.classes["inexact"], "correct": 0}
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "all correct"


def figures(result):
    normal = result.normal
    witness = " ".join(f"`{bits}`" for bits in normal.worst.filter(regex=r"^x\d").iloc[0])
    # Enough digits to tell an error just above 0.5 from a correct result.
    max_ulp = f"{normal.max_ulp:.9f}" if 0.5 < normal.max_ulp < 0.500001 else number(normal.max_ulp)
    misrounded = (
        share(normal.misrounded, normal.count) if normal.misrounded > 999 else number(normal.misrounded)
    )
    return [max_ulp, number(normal.max_steps), misrounded, other_faults(result), witness, result.evidence]


def mode_row(case, result):
    options = case.get("options", {})
    mode = options["algo"].removeprefix("PRECISION_") + (
        ", mask form" if options.get("form") == "mask" else ""
    )
    model = case.get("intrinsic", "rate_matched")
    return [case["subject"], mode, model, result.setup.usage[0].bound, *figures(result)]


def function_row(case, result):
    return [case["subject"], case.get("options", {}).get("variant", ""), case["dtype"], *figures(result)]


def cast_row(case, result):
    return [case["dtype"], case["options"]["to"], *figures(result)]


def quantiser_row(case, result):
    options = ", ".join(f"{name}={value}" for name, value in case["options"].items() if name != "dst_type")
    differing = number(result.misrounded), number(result.max_steps)
    snr = f"{result.dequantised_snr_db:.1f}"
    return [case["subject"], case["dtype"], result.setup.dtype, options, *differing, snr, result.evidence]


def table(title, note, header, rows, columns=COLUMNS):
    lines = [[*header, *columns], ["---"] * (len(header) + len(columns)), *sorted(rows)]
    return "\n".join([f"## {title}", "", note, "", *(f"| {' | '.join(line)} |" for line in lines), ""])


def page(results):
    every = [(case.case, next(iter(case.results.values()))) for case in results.cases]
    quantisers = [pair for pair in every if pair[1].dequantised_snr_db is not None]
    casts = [pair for pair in every if pair[0]["subject"] == "cast"]
    cases = [pair for pair in every if pair not in quantisers + casts]
    modes = [(case, result) for case, result in cases if "algo" in case.get("options", {})]
    header = ["Op", "Mode", "Model", "Documented"]
    sections = [
        INTRODUCTION.format(
            count=sum(result.count for _, result in every),
            undecided=sum(result.undecided for _, result in every),
        ),
        table(
            "fp32 modes",
            "All 2^32 inputs. For Div, 10^9 random pairs of bit patterns and the edge cases.",
            header,
            [mode_row(*pair) for pair in modes if pair[0]["dtype"] == "fp32"],
        ),
        table(
            "fp16 modes",
            "All 2^16 inputs. For Div, all 2^32 pairs.",
            header,
            [mode_row(*pair) for pair in modes if pair[0]["dtype"] == "fp16"],
        ),
        table(
            "Library functions",
            "All fp16 and bf16 inputs, under the default model. In fp32, 10^8 random bit patterns and the\n"
            "edge cases, so those maxima are lower bounds. The logarithms and roundings have 10^7, as have\n"
            "`pow` and `fmod` in each type. `sin` and `cos` have 10^7 fp32 values from their documented\n"
            "range, and all from 32768 to its end. These [formulas](functions.md) have no documented bound.",
            ["Function", "Variant", "Type"],
            [function_row(case, result) for case, result in cases if "algo" not in case.get("options", {})],
        ),
        table(
            "Casts of the narrow formats",
            "All inputs, in the default mode. The exact value of a cast to an integer or to a scale is\n"
            "already rounded. The chip turns the least scale into zero.",
            ["From", "To"],
            [cast_row(*pair) for pair in casts],
        ),
        table(
            "Quantisers",
            "256 rows of 4096 standard normal values. Codes are held against each\n"
            "[quantiser's definition](quantisation.md#quantisers), and the SNR is against the input.",
            ["Operator", "From", "To", "Options"],
            [quantiser_row(*pair) for pair in quantisers],
            ["Codes that differ", "Max steps", "Dequantised SNR (dB)", "Evidence"],
        ),
    ]
    return "\n".join(sections)


def main(path):
    # The path of the suite file is of the machine that ran it.
    results = Results.read(Path(path)).model_copy(update={"suite": None})
    unfinished = [case.name for case in results.cases if case.snapshot is None]
    if unfinished:
        raise SystemExit(f"these cases did not run: {', '.join(unfinished)}")
    results.write(RESULTS)
    write_atomically(PAGE, page(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
