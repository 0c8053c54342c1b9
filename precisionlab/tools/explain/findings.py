"""The diagnosis in sentences."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from precisionlab.core.errors import Unsupported
from precisionlab.formats.bits import to_float64
from precisionlab.formats.format import FP32
from precisionlab.program.ops import ALGO_OPS
from precisionlab.run.layouts import Block, Stream
from precisionlab.scoring.result import Result
from precisionlab.scoring.scores import FATAL_CLASSES
from precisionlab.scoring.statistics import Element
from precisionlab.tools.explain.arrival_orders import MOST_ARRIVALS
from precisionlab.tools.explain.causes import Judge
from precisionlab.tools.explain.classify import Classified
from precisionlab.tools.explain.dump_alignment import Alignment
from precisionlab.tools.explain.ranges import is_subnormal, same
from precisionlab.tools.explain.ranking import Model
from precisionlab.tools.explain.replays import Replays
from precisionlab.tools.explain.scenario import Scenario, is_estimate
from precisionlab.tools.standards.rules import Verdict
from precisionlab.tools.steps.conditioning import cancelled
from precisionlab.tools.steps.recording import Recording

_REPORTED_DIVIDER_RATE = 244 / 4096
"""The one public count of misrounded raw fp32 quotients, from an Atlas A3."""


class Evidence(NamedTuple):
    """All that is known of one output. Each method yields what it has to say."""

    alignment: Alignment
    name: str
    judge: Judge
    classified: Classified
    causes: Counter[str]
    device: Result
    golden: Result | None
    models: Sequence[Model]
    verdicts: Sequence[Verdict]

    def findings(self) -> list[str]:
        topics = (self._unexplained, self._far, self._departures, self._estimate, self._steps, self._bound)
        remarks = (
            self._arrival_order,
            self._best_model,
            self._golden,
            self._lenient_standards,
            self._context,
        )
        return [sentence for topic in (*topics, *remarks) for sentence in topic()]

    def _block_at(self, indices: Sequence[int]) -> Block:
        assert isinstance(self.alignment.layout, Stream)
        return self.alignment.layout.gathered(indices)

    def _worst(self, cause: str) -> Element | None:
        return next((own.element for own in self.classified.worst if own.cause == cause), None)

    def _unexplained(self) -> Iterator[str]:
        if unwritten := self.classified.counts["unwritten"]:
            yield f"The kernel never writes {unwritten:,} of the unexplained elements."
        as_accurate = self.judge.as_accurate_on == self.device.count and not self.classified.counts["gross"]
        if self.causes["unexplained"] and as_accurate:
            yield "The dump is about as accurate as the emulation. The device may use another formula."
        if not self.causes["unexplained"] or not isinstance(self.alignment.layout, Stream):
            return
        indices, got = self.classified.strays.indices[:256], self.classified.strays.got[:256]
        replays = Replays(self.alignment, self.name, self._block_at(indices.tolist()))
        places, others = np.arange(got.size), []
        for scenario, _ in itertools.islice(self.alignment.hypotheses.modes(), 1, None):
            try:
                if replays.allows(scenario, places, got).all():
                    others.append(f"{scenario.chip.name} ({scenario.label})")
            except Unsupported:
                continue
        if others:
            which = "all of" if got.size == self.causes["unexplained"] else f"the first {got.size} of"
            yield f"Another chip or mode allows {which} the unexplained values: {'; '.join(others[:4])}."

    def _far(self) -> Iterator[str]:
        if count := self.classified.counts["far"]:
            error, index = self.classified.farthest
            yield (
                f"Warning: {count:,} element(s) are inside the worst-case bound, yet far above every model's "
                f"error. The worst, at index {-index:,}, is off by {error:.2g} of its row's root mean "
                f"square; more than {self.judge.limit:.2g} is not to be expected."
            )

    def _departures(self) -> Iterator[str]:
        chip = self.judge.written.chip
        for field, value, support, rivals, certain in self.judge.departures:
            words = Scenario(chip).departed(field, value).label
            if value == "any" and not self.causes["sum_order"]:
                continue
            if value == "any":
                by_bound = not self.alignment.hypotheses.has_only_short_sums
                yield f"The dump fits {words}, as atomic adds or another tiling give." + (
                    " That goes by a bound and by the size of the errors, so a fault as small would fit too."
                    * by_bound
                )
                continue
            yield (
                f"The device {'departs' if certain else 'seems to depart'} from the kernel on {chip.name}: "
                f"it shows {words}. It follows that on "
                f"{support.backing:,} of the {support.changed:,} element(s) that it would change."
            ) + (f" This fits as well: {'; '.join(rivals[:3])}." if rivals else "")

    def _estimate(self) -> Iterator[str]:
        if self.causes["estimate"]:
            used = [
                entry.op for entry in self.alignment.hypotheses.entries if entry.op in ("reciprocal", "rsqrt")
            ]
            own = any(map(is_estimate, self.alignment.hypotheses.entries))
            names = " and ".join(op.capitalize() for op in dict.fromkeys(used or ["reciprocal"]))
            advice = "; Div and Sqrt are within 1 ULP" if own else ""
            yield f"The 910B's {names} is a table estimate with about nine good bits{advice}."
        zeros, usual = (
            _trailing_zeros(bits) for bits in (self.classified.device_bits, self.classified.wanted_bits)
        )
        format = self.alignment.formats[self.name]
        if usual < zeros < format.fraction_bits and (self.causes["estimate"] or self.device.misrounded >= 32):
            yield f"The low {zeros} bits of every output are zero."

    def _steps(self) -> Iterator[str]:
        """Name the step behind the worst element of a cause."""
        layout, chip = self.alignment.layout, self.judge.written.chip.replace(saturate=False)
        topics: dict[str, Callable[[Recording, int], str]] = {
            "overflow": _overflow_remark,
            "saturation": _overflow_remark,
        }
        if isinstance(layout, Stream):
            topics |= {"flushed": self._flush_remark, "cancellation": _cancellation_remark}
        for cause, remark_on in topics.items():
            if worst := self._worst(cause):
                block = self._block_at([worst.index_]) if isinstance(layout, Stream) else layout.sample(0)
                program = Scenario(chip, saturation="off").applied(self.alignment.program(chip))
                recording = Recording(layout.fitted(program, block), chip, block.operands)
                where = f"At index {worst.index_:,}" if isinstance(layout, Stream) else "On these inputs"
                remarks = filter(None, (remark_on(recording, number) for number in recording.program.steps))
                yield from (f"{where}, {remark}." for remark in itertools.islice(remarks, 1))

    def _flush_remark(self, recording: Recording, number: int) -> str:
        chip, instr, arrays = self.alignment.chip, recording.program[number], recording.operands(number)
        entry = chip.describe(instr)
        if not self.judge.adopted.flushes(entry):
            return ""
        kept = Scenario(chip, flush="none").compute(instr, entry, arrays)
        what = "operand" if any(is_subnormal(array).any() for array in arrays) else "result"
        if what == "result" and not is_subnormal(kept).any():
            return ""
        modes = [
            row.mode for row in chip.entries(entry.op, entry.format) if entry.flushes and not row.flushes
        ]
        advice = f"; algo={modes[0]} keeps it" if modes else ""
        return f"the first step to flush is {instr}, whose {what} is subnormal{advice}"

    def _bound(self) -> Iterator[str]:
        steps = self.alignment.hypotheses.steps
        worst = self._worst("within_bound")
        if worst is None:
            return
        entry = steps[0][1] if len(steps) == 1 else None
        limit = self.judge.budget if entry is None or entry.bound_steps is None else entry.bound_steps
        by_bound_alone = self.alignment.hypotheses.has("matmul", "atomic_add")
        if worst.steps is None or (worst.steps > limit and not by_bound_alone):
            excess = "is not finite on one side" if worst.steps is None else f"is {worst.steps:,} step(s) off"
            reason = (
                f"the documented bound is {entry.bound}" if entry else "pl.blame finds the step that does it"
            )
            yield f"Index {worst.index_:,} {excess}, and the emulated algorithm can be so too; {reason}."
        if entry and entry.op in ALGO_OPS and entry.evidence == "modelled" and not self.causes["unexplained"]:
            rate = f"{self.causes['within_bound'] / self.device.count:.2%} of the outputs are misrounded"
            divider = entry.op == "div" and entry.format is FP32
            known = f" (the one public count, on an A3, is {_REPORTED_DIVIDER_RATE:.2%})" if divider else ""
            what = "raw divider" if entry.op == "div" else f"raw {entry.op.capitalize()}"
            yield f"{rate}{known}. That fits the {what}, and not a 0-ULP mode."

    def _arrival_order(self) -> Iterator[str]:
        atomic = [instr for instr, _ in self.alignment.hypotheses.steps if instr.op == "atomic_add"]
        lengths = [instr.attrs["group"] for instr in atomic if instr.format.is_float]
        if lengths and self.device.misrounded:
            how = " by a bound on their roundings" if max(lengths) - 1 > MOST_ARRIVALS else ""
            yield (
                f"Atomic adds arrive in any order, and every order was allowed{how}. "
                "The first term is the memory's old content: if that was cleared, put a zero first."
            )

    def _best_model(self) -> Iterator[str]:
        best, chip = self.models[0], self.alignment.chip.name
        own = max(model.matching for model in self.models if (model.chip, model.mode) == (chip, "as written"))
        adopted = (best.chip, best.mode) == (chip, self.judge.adopted.label)
        if best.matching > own and best.compared - best.matching <= (best.compared - own) / 4 and not adopted:
            yield (
                f"The dump fits {best.chip} ({best.mode}) better than {chip} as written: "
                f"{best.matching:,} against {own:,} of {best.compared:,} elements match to the bit."
            )

    def _golden(self) -> Iterator[str]:
        if (worst := self._worst("fusion")) and worst.got == worst.want:
            yield (
                "The golden rounds a product that the device fuses: the device is the more exact side. "
                "The gap is widest where the sum cancels."
            )
        if self.golden is None or not self.causes["golden_wrong"]:
            return
        best = max(self.models, key=lambda model: model.golden_matching or 0)
        plain = max(model.golden_matching or 0 for model in self.models if model.mode == "as written")
        shown = best.golden_matching == best.compared > plain
        yield f"The golden is itself misrounded at {self.golden.misrounded:,} element(s), by up to " + (
            f"{self.golden.max_ulp:.3g} ULP." + (f" It matches {best.mode} to the bit." if shown else "")
        )

    def _lenient_standards(self) -> Iterator[str]:
        device = self.device
        passing = [verdict.standard for verdict in self.verdicts if verdict.passed]
        special = sum(device.classes[name] for name in FATAL_CLASSES if name != "undecided")
        if passing and (device.max_steps or special):
            error = f"{special:,} wrongly (non-)finite output(s)" if special else ""
            error = error or f"an error of {device.max_ulp:,.6g} ULP ({device.max_steps:,} step(s))"
            names = "Every standard passes" if len(passing) == len(self.verdicts) > 1 else None
            yield f"{names or 'These standards pass'} in spite of {error}" + (
                "." if names else f": {', '.join(passing)}."
            )

    def _context(self) -> Iterator[str]:
        alignment = self.alignment
        yield from alignment.notes
        if self.device.undecided:
            yield f"The reference left {self.device.undecided:,} element(s) undecided."
        yield from alignment.hypotheses.program.notes
        yield from self.device.caveats


def _trailing_zeros(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def _overflow_remark(recording: Recording, number: int) -> str:
    instr, chip, arrays = recording.program[number], recording.chip, recording.operands(number)
    clamped = Scenario(chip, overflow="clamped").compute(instr, chip.describe(instr), arrays)
    if same(to_float64(clamped), to_float64(recording.result(number))).all():
        return ""
    return f"the first step to overflow is {instr}: {instr.format} ends at {instr.format.largest:.6g}"


def _cancellation_remark(recording: Recording, number: int) -> str:
    program = recording.program
    sources = [str(program[arg]) for arg in program[number].args if program[arg].computes]
    if not sources or not cancelled(recording, number).any():
        return ""
    operands = " and ".join(f"{to_float64(operand).item():.9g}" for operand in recording.operands(number))
    return (
        f"{program[number]} cancels on {operands}, which lays bare what was lost up to "
        f"{' and '.join(dict.fromkeys(sources))}"
    )
