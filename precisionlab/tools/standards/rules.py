"""The vendor's acceptance standards, with their quirks. `docs/device.md` gives each rule and its source."""

import functools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from precisionlab.core.errors import LabError, choose
from precisionlab.formats.format import FP32, Format
from precisionlab.tools.standards.figures import (
    MIXED_TOLERANCE,
    Comparison,
    Figure,
    Figures,
    close_tolerances,
    share_missed,
)

_MAIN = ("fp32", "fp16", "bf16")
_BYTES = ("fp8_e4m3fn", "fp8_e5m2")
_RATIO_LEVELS = {"l0": (10, 2, 2), "l1": (5, 1.5, 1.5), "l2": (2, 1.2, 1.2)}
_RATIO_FLOOR = {"fp16": 2.0**-11, "bf16": 2.0**-8, "fp32": 2.0**-14}
_MERE_LIMIT = {
    "fp16": 2.0**-10,
    "bf16": 2.0**-7,
    "fp32": 2.0**-13,
    "fp8_e4m3fn": 2.0**-3,
    "fp8_e5m2": 2.0**-2,
}


class Test(NamedTuple):
    """One condition of a standard."""

    holds: bool
    text: str
    figure: Figure
    """Its peak is the element that weighs most on this condition."""


class Verdict(NamedTuple):
    standard: str
    passed: bool
    reason: str
    index_: int | None
    """The element that decided it, or that came nearest to failing it."""
    device: float | None
    golden: float | None


Rule = Callable[[Figures, str], list[Test]]
"""From the figures and the output format's name. The standard passes if every test holds."""


def _at_most(name: str, value: float, limit: float, figure: Figure) -> Test:
    return Test(value <= limit, f"{name} {value:.3g} {'≤' if value <= limit else '>'} {limit:.3g}", figure)


def _share_at_most(name: str, misses: Figure, limit: float) -> Test:
    test = _at_most(name, share_missed(misses.total, misses.elements), limit, misses)
    only_just = not test.holds and misses.mean <= limit
    return test._replace(text=test.text + " (by TTK's rounding)" * only_just)


def _below(name: str, value: float, limit: float, figure: Figure) -> Test:
    return Test(value < limit, f"{name} {value:.3g} {'<' if value < limit else '≥'} {limit:.3g}", figure)


def _none(what: str, figure: Figure, otherwise: str = "") -> Test:
    return Test(not figure.total, f"{int(figure.total):,} {what}" if figure.total else otherwise, figure)


def _mixed(figures: Figures, format: str, *, per_element: bool) -> list[Test]:
    outside, error = figures["mixed_outside"], figures["over_own_limit" if per_element else "finite_error"]
    limit = (
        1.0 if per_element else max(MIXED_TOLERANCE[format].limit, 32 * MIXED_TOLERANCE[format].ulp_at_one)
    )
    return [
        _none("non-finite pair(s) differ", figures["nonfinite_differ"]),
        _at_most(
            "largest error over its limit" if per_element else "largest error", error.peak, limit, error
        ),
        _at_most("share outside the tolerance", outside.mean, 0.01, outside),
    ]


def _mere_mare(figures: Figures, format: str) -> list[Test]:
    error, limit = figures["ttk_relative"], _MERE_LIMIT[format]
    return [
        _none("non-finite pair(s) differ", figures["nonfinite_differ"]),
        _below("MARE", error.peak, 10 * limit, error),
        _below("MERE", error.mean, limit, error),
    ]


def _ratios(figures: Figures, format: str, *, tool: str, level: str) -> list[Test]:
    relative, squared, small = (figures[f"{tool}_{name}"] for name in ("ordinary", "squared", "small"))
    peers = [figures[f"peer:{tool}_{name}"] for name in ("ordinary", "squared", "small")]
    mare, mere, rmse = _RATIO_LEVELS[level]
    floor = _RATIO_FLOOR[format]
    if tool == "ttk":
        small_ratio = small.total / max(peers[2].total, 1)
    else:
        small_ratio = small.mean / max(peers[2].mean, floor)
    return [
        *(
            [_none("non-finite output(s) agree with neither", figures["lone_nonfinite"])]
            if tool == "ttk"
            else []
        ),
        _at_most("MARE ratio", relative.peak / max(peers[0].peak, floor), mare, relative),
        _at_most("MERE ratio", relative.mean / max(peers[0].mean, floor), mere, relative),
        _at_most("RMSE ratio", _rmse_ratio(squared.mean, peers[1].mean, floor), rmse, squared),
        _at_most("small-value ratio", float(small_ratio), 2, small),
    ]


def _rmse_ratio(squares: float, peers: float, floor: float) -> float:
    """Squares that overflow must do so on both sides."""
    if math.inf in (squares, peers):
        return 1 if squares == peers else math.inf
    return math.sqrt(squares) / max(math.sqrt(peers), floor)


def _close(figures: Figures, format: str) -> list[Test]:
    return [_share_at_most("share not close", figures["not_close"], close_tolerances(format)["ptol"])]


def _binary(figures: Figures, _format: str) -> list[Test]:
    return [_none("element(s) differ", figures["differ"], "no element differs")]


def _cosine_gap(figures: Figures, least: float = 0, most: float = math.inf) -> float:
    """1 − cosine. It is NaN if a vector's squares all vanish, or if their sum overflows."""
    squares = figures["device_squared"], figures["golden_squared"]
    if not all(figure.peak > least and figure.total < most for figure in squares):
        return math.nan
    return max(1 - float(figures["dot"].total) / math.prod(math.sqrt(figure.total) for figure in squares), 0)


def _cosine(figures: Figures, _format: str) -> list[Test]:
    limits = (2.0**-150, FP32.largest) if figures["summed_in_fp32"].total else ()
    if math.isnan(gap := _cosine_gap(figures, *limits)):
        dot, lengths = figures["dot"], (figures["device_squared"].total, figures["golden_squared"].total)
        if limits and limits[0] < dot.total and max(lengths) < limits[1]:
            return [Test(True, "the cosine is infinite. Warning: one length underflows to zero", dot)]
        return [Test(False, "the cosine is NaN: a length is zero or not finite", figures["device_squared"])]
    return [_at_most("1 − cosine", gap, 0.01, figures["error"])]


def _requant(figures: Figures, _format: str) -> list[Test]:
    return [_share_at_most("share over one code apart", figures["codes_apart"], 0.001)]


def _quant(figures: Figures, _format: str) -> list[Test]:
    return [_none("element(s) are off by more than 1", figures["over_one"], "none is off by more than 1")]


def _absolute(figures: Figures, _format: str) -> list[Test]:
    return [
        _none("element(s) are over their threshold", figures["over_threshold"], "none is over its threshold")
    ]


def _ulp(figures: Figures, format: str) -> list[Test]:
    """Any one condition is enough, unless a mean is not finite and the peer's is not the same."""
    ulps, many, peer = figures["ulps"], figures["many_ulps"], figures["peer:many_ulps"]
    above = "share above 32 ULP" if format == "fp32" else "share above 1 ULP"
    tests = [_below("mean ULP", ulps.mean, 64, ulps)] if format == "fp32" else []
    tests.append(_below(above, many.mean, 0.05 if format == "fp32" else 0.001, ulps))
    tests.append(
        _below(f"{above}, against the peer's,", many.mean, max(peer.mean, _RATIO_FLOOR[format]), ulps)
    )
    means = ulps.mean, figures["peer:ulps"].mean
    if not all(map(math.isfinite, means)) and str(means[0]) != str(means[1]):
        return [Test(False, f"mean ULP {means[0]:.3g}, but the peer's is {means[1]:.3g}", ulps)]
    return [test for test in tests if test.holds][:1] or tests


def _dual_thousandth(figures: Figures, _format: str) -> list[Test]:
    misses = figures["over_thousandth"]
    return [_at_most("share off by a thousandth", misses.mean, 0.001, misses)]


def _first_pass(figures: Figures, format: str) -> list[Test]:
    """Its warnings count as passes. It skips the cosine of one element or of two zero vectors, or if NaN."""
    error, gap = figures["error"], _cosine_gap(figures)
    zeros = [figures[name].peak <= 2.0**-104 for name in ("device_squared", "golden_squared")]
    cosine = _below("1 − cosine", gap, 0.01, error)
    if error.elements > 1 and any(zeros) and not all(zeros):
        cosine = Test(False, "only one side is all zeros", error)
    elif error.elements == 1 or all(zeros) or math.isnan(gap):
        cosine = Test(True, "", error)
    if error.peak < 0.001:
        return [cosine, _below("largest error", error.peak, 0.001, error)]
    name, limit = ("thousandth", 0.001) if format == "fp32" else ("hundredth", 0.01)
    return [cosine, _below(f"share off by a {name}", figures[f"over_{name}"].mean, limit, error)]


class Standard(NamedTuple):
    tool: str
    rule: Rule
    formats: tuple[str, ...] | None
    """None for all."""
    blind_spot: tuple[str, str] = ("nonfinite_differ_rounded", "mismatch(es) of NaN or infinity")
    """The figure that counts gross errors which the standard may pass, and their name."""


STANDARDS = {
    "mixed_tolerance": Standard("ttk", functools.partial(_mixed, per_element=False), _MAIN + _BYTES),
    "mixed_tolerance_per_element": Standard(
        "ttk", functools.partial(_mixed, per_element=True), _MAIN + _BYTES
    ),
    "mere_mare": Standard("ttk", _mere_mare, _MAIN + _BYTES),
    **{
        f"{name}_{level}": Standard(tool, functools.partial(_ratios, tool=tool, level=level), _MAIN)
        for name, tool in (("cross_check", "ttk"), ("msprobe_benchmark", "msprobe"))
        for level in _RATIO_LEVELS
    },
    "close": Standard("ttk", _close, _MAIN),
    "binary": Standard("ttk", _binary, None),
    "cosine": Standard("ttk", _cosine, _MAIN + _BYTES),
    "requant": Standard("ttk", _requant, (*_BYTES, "hif8"), ("signs_overlooked", "opposite sign(s)")),
    "quant": Standard("ttk", _quant, ("int4", "int8")),
    "msprobe_absolute": Standard("msprobe", _absolute, _MAIN),
    "msprobe_ulp": Standard("msprobe", _ulp, _MAIN),
    "dual_thousandth": Standard("msprobe", _dual_thousandth, _MAIN),
    "msprobe_first_pass": Standard("msprobe", _first_pass, _MAIN),
}
_ALIASES = {
    "mixed": "mixed_tolerance",
    "mix_tolerance": "mixed_tolerance",
    "mere": "mere_mare",
    "mare": "mere_mare",
    "mere/mare": "mere_mare",
    "stat_rel_err": "mere_mare",
    "cross_check": "cross_check_l1",
    "msprobe_benchmark": "msprobe_benchmark_l0",
}
_OTHER_LEVELS = ("cross_check_l0", "cross_check_l2", "msprobe_benchmark_l1", "msprobe_benchmark_l2")


def usual_standards(format: Format) -> list[str]:
    """Those that define the format, each at its tool's default level."""
    return [
        name
        for name, standard in STANDARDS.items()
        if name not in _OTHER_LEVELS and format.name in (standard.formats or [format.name])
    ]


def standard_named(given: str) -> str:
    return choose("standard", str(given).replace("-", "_").replace(" ", "_"), [*STANDARDS, "all"], _ALIASES)


def named_standards(names: str | Iterable[str], format: Format) -> list[str]:
    """Properly spelled, and checked to define the format. `all` stands for the usual ones."""
    found = []
    for given in [names] if isinstance(names, str) else names:
        name = standard_named(given)
        if name != "all" and format.name not in (formats := STANDARDS[name].formats or (format.name,)):
            raise LabError(f"the standard {name} is not defined for {format}, only for {', '.join(formats)}")
        found += usual_standards(format) if name == "all" else [name]
    return list(dict.fromkeys(found))


def measure(names: Iterable[str], comparison: Comparison) -> dict[str, Figure]:
    """The figures that these standards need, on one block. Blocks' figures merge in any order."""
    return {figure: comparison.figure(figure) for figure in needed_by(names, comparison.format)}


def needed_by(names: Iterable[str], format: Format) -> set[str]:
    return {figure for name in names for figure in _needed(name, format.name)}


class _Asked(dict[str, Figure]):
    """Notes which figures a rule reads."""

    def __missing__(self, name: str) -> Figure:
        # A finite sum and a large peak take every rule down its longest path.
        return self.setdefault(name, Figure(elements=2, total=1, peak=1))


@functools.cache
def _needed(name: str, format: str) -> list[str]:
    standard, asked = STANDARDS[name], _Asked()
    standard.rule(asked, format)
    return [f"{standard.tool}:{figure}" for figure in (*asked, standard.blind_spot[0])]


def verdict(name: str, figures: Mapping[str, Figure], format: Format) -> Verdict:
    standard = STANDARDS[name]
    own = {key.removeprefix(f"{standard.tool}:"): figures[key] for key in _needed(name, format.name)}
    tests = [test for test in standard.rule(own, format.name) if test.text]
    failed = [test for test in tests if not test.holds]
    reason = "; ".join(test.text for test in failed or tests)
    figure = (failed or tests)[0].figure
    if not failed and (overlooked := own[standard.blind_spot[0]]).total:
        reason += f". Warning: it overlooks {int(overlooked.total):,} {standard.blind_spot[1]}"
        figure = overlooked
    element = (None, None, None) if figure.peak == 0 else (figure.index_, figure.device, figure.golden)
    return Verdict(name, not failed, reason, *element)
