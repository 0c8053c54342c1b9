"""What a kernel is made of: its instructions, and so the scenarios worth trying."""

import math
from collections.abc import Iterator
from typing import Any

from precisionlab.chip.chip import Chip
from precisionlab.chip.models import PRIMITIVE_MODELS
from precisionlab.chip.profile import Entry
from precisionlab.chip.profiles import CHIPS
from precisionlab.core.errors import Unsupported
from precisionlab.formats.format import FP16, FP32, FP64, Format
from precisionlab.program.ops import ALGO_OPS
from precisionlab.program.options import ALGOS
from precisionlab.program.program import Instr, Program
from precisionlab.tools.explain.arrival_orders import MOST_ARRIVALS
from precisionlab.tools.explain.edits import can_round, cast_edits, narrowing_edits
from precisionlab.tools.explain.scenario import (
    ESTIMATED,
    MULTIPLY_ADDS,
    Scenario,
    converts_to_nearest,
    is_estimate,
)


class Hypotheses:
    """A Program on a chip, which refuses here whatever it lacks."""

    def __init__(self, program: Program, chip: Chip) -> None:
        self.program, self.chip, self.entries = program, chip, chip.entries_of(program)
        self.steps = [(instr, chip.describe(instr)) for instr in program.steps.values()]

    def has(self, *ops: str) -> bool:
        return any(entry.op in ops for entry in self.entries)

    @property
    def has_modelled_steps(self) -> bool:
        return self.has(*ALGO_OPS)

    @property
    def has_only_short_sums(self) -> bool:
        """Whether every order of each sum can be followed."""
        return all(
            instr.attrs["group"] <= MOST_ARRIVALS for instr, _ in self.steps if instr.op == "reduce_sum"
        )

    @property
    def can_saturate(self) -> bool:
        return any(
            instr.format is FP16 or can_round(instr) or instr.kind == "matmul" for instr, _ in self.steps
        )

    @property
    def saturates(self) -> bool:
        casts = (instr for instr, _ in self.steps if instr.op == "cast" and instr.format.is_float)
        return self.can_saturate and (self.chip.saturate or any(instr.attrs["saturate"] for instr in casts))

    def budget(self, output: Format) -> int:
        """The steps of error that the instructions' bounds add up to, if none is magnified.

        A rounding is half a ULP, and a bound of n steps n more. A ULP's relative size varies twofold.
        """
        total = 0.0
        for instr, entry in self.steps:
            if entry.bound != "exact" and entry.result.is_float:
                terms = self.program[instr.args[0]].shape[-1] if entry.op == "matmul" else 2
                depth = math.log2(max(instr.attrs.get("group", terms), 2))
                scale = 2.0 ** (output.fraction_bits - entry.result.fraction_bits) if output.is_float else 0
                total += (0.5 * depth + (entry.bound_steps or 0)) * scale
        return max(math.floor(2 * total), 1)

    def departures(self) -> list[tuple[str, str]]:
        """The fields and values of a Scenario that would change what this kernel does."""
        entries = self.entries
        casts = [entry for instr, entry in self.steps if converts_to_nearest(instr)]
        plain = [entry for entry in entries if not is_estimate(entry)]
        fused = [entry.algorithm == "fused" for entry in entries if entry.op in MULTIPLY_ADDS]
        possible = {
            ("flush", "primitives"): any(entry.op in ALGO_OPS and not entry.flushes for entry in entries),
            ("flush", "all"): any(not entry.flushes for entry in entries),
            ("estimates", "reciprocals"): any(entry.op in ESTIMATED["reciprocals"] for entry in plain),
            ("estimates", "divisions"): self.has("div"),
            ("casts", "away"): any(entry.mode != "round" for entry in casts),
            ("casts", "twice"): any(entry.format is FP64 for entry in casts),
            ("fusion", "split"): any(fused),
            ("fusion", "fused"): not all(fused),
            ("fusion", "contracted"): self._adds_a_product(),
            ("order", "sequential"): self.has("reduce_sum", "cumsum"),
            ("order", "pairwise"): self.has("reduce_sum", "cumsum"),
        }
        return [departure for departure, matters in possible.items() if matters]

    def _adds_a_product(self) -> bool:
        ops = {number: entry.op for number, (_, entry) in zip(self.program.steps, self.steps, strict=True)}
        products: set[int] = set()
        for number, instr in enumerate(self.program.instructions):
            op, takes_one = ops.get(number), products.intersection(instr.args)
            if takes_one and op in ("add", "sub"):
                return True
            if op == "mul" or (takes_one and op is None):
                products.add(number)
        return False

    def undeclared(self, output: str) -> Iterator[tuple[str, Any]]:
        """Further departures: settings that the user may have left out. Among equals the first is named."""
        if self.can_saturate:
            yield "saturation", "off" if self.chip.saturate else "on"
        if any(instr.op == "cast" and instr.format.is_integer for instr, _ in self.steps):
            yield "saturation", "wrap"
        if any(instr.op == "matmul" and instr.source is FP32 for instr, _ in self.steps):
            yield from (("hf32", mode) for mode in ("rint", "round", "trunc"))
        yield from (("cast_mode", edit) for edit in cast_edits(self.program))
        yield from (("narrowed", edit) for edit in narrowing_edits(self.program, output))

    def modes(self) -> Iterator[tuple[Scenario, list[Entry]]]:
        """Every chip and mode that can run the kernel, once for each distinct set of algorithms."""
        kinds = list({entry: instr for instr, entry in self.steps}.values())
        others = [self.chip.replace(name=name, calibration=None) for name in CHIPS if name != self.chip.name]
        for chip in (self.chip, *others):
            seen = set()
            for version in ("", "before", "after"):
                for algo in ("", *ALGOS):
                    scenario = Scenario(chip, algo, version)
                    restyled = [scenario.restyled(instr) for instr in kinds]
                    try:
                        entries = [chip.describe(instr) for instr in restyled]
                    except Unsupported:
                        continue
                    signature = tuple(map(_algorithm, restyled, entries))
                    if signature not in seen:
                        seen.add(signature)
                        yield scenario, entries

    def models(self) -> Iterator[tuple[Scenario, str]]:
        """Every scenario to rank, with the name of its primitive model; the user's own setting first."""
        for scenario, entries in self.modes():
            modelled = [entry for entry in entries if entry.op in ALGO_OPS and entry.evidence == "modelled"]
            own = scenario.chip
            if own.calibration is not None:
                yield scenario, "calibrated"
            elif not modelled:
                yield scenario, "any"
            elif not isinstance(own.intrinsic, str):
                yield scenario, ", ".join(f"{name} {model}" for name, model in own.models._asdict().items())
            divides = any(e.op in ("div", "reciprocal", "rsqrt") and e.format is FP32 for e in modelled)
            names = [name for name in PRIMITIVE_MODELS if modelled and (divides or name != "rate_matched")]
            for name in sorted(names, key=lambda name: name != own.intrinsic):
                yield scenario._replace(chip=own.replace(intrinsic=name, calibration=None)), name


def _algorithm(instr: Instr, entry: Entry) -> tuple[str, str]:
    versioned = entry.algorithm == "compensated division"
    return entry.algorithm, instr.attrs["version"] if versioned else ""
