"""Recording a kernel, and issuing what it computes on the tracer."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from precisionlab.chip.chip import Chip
from precisionlab.core.errors import KernelFault, LabError, Unsupported
from precisionlab.formats.format import Array
from precisionlab.frontends.ascendc import child
from precisionlab.frontends.ascendc.call_sites import CallSites
from precisionlab.frontends.ascendc.child import Stopped, Trial
from precisionlab.frontends.ascendc.instructions import issue
from precisionlab.frontends.ascendc.kernel_build import build
from precisionlab.frontends.ascendc.launch import Input, Launch
from precisionlab.frontends.ascendc.plan import (
    FLOATS,
    Event,
    Instruction,
    Plan,
    format_named,
    values_of,
    words_of,
)
from precisionlab.frontends.ascendc.replay import replay
from precisionlab.program.kernel import Kernel
from precisionlab.program.machine import Machine
from precisionlab.program.marks import Marked
from precisionlab.program.value import Value

_OTHER_FILLS = (0x7B, 0xFB, 0xFF)
"""For bytes that were never written: in every format a large number, a negative one, and NaN or -1."""

_CUTS = {
    "scalar": "scalar C++ reads vector data",
    "steering": "a computed value picks an address or a lane",
    "bits": "a computed value is used as bits",
}
_ASSUMED = "It is assumed that "
_MOST_PLACES = 4


class _Recorder:
    """It also answers the child's questions, which ties the Program to this data and this chip."""

    def __init__(self, launch: Launch, m: Machine, inputs: Mapping[str, Any]) -> None:
        self.launch, self.m = launch, m
        self._patience = launch.timeout
        """Seconds for a further recording, which should take as long as the first."""
        self.executable = build(launch)
        self.sites = CallSites(self.executable, launch)
        names = {place: item.name for place, item in enumerate(launch.arguments) if isinstance(item, Input)}
        self.inputs = {name: self._as_recorded(inputs[name]) for name in names.values()}
        self.values = {
            place: self.inputs[name] for place, name in names.items() if isinstance(self.inputs[name], Value)
        }

    def _as_recorded(self, given: Any) -> Any:
        """Floats are values on the tape. Integers are plain bytes, since they steer the kernel."""
        if isinstance(given, np.ndarray):
            return given
        return given if format_named(given.format.name).name in FLOATS else self.m.concrete(given)

    @property
    def chip(self) -> Any:
        """As a reference the kernel has no chip. It has lost its meaning by now, so any will do."""
        return getattr(self.m, "chip", None) or Chip(self.launch.platform.name)

    def input(self, argument: int) -> Array:
        return self.m.concrete(self.values[argument])

    def compute(self, instruction: Instruction, operands: Array) -> Array:
        m = Machine(self.chip)
        columns = [operands] if instruction.reduces else operands.T
        try:
            values = [
                m.value(values_of(*column)) for column in zip(columns, instruction.operands, strict=True)
            ]
            run = self.chip.run_program(m.finish({"lanes": issue(m, instruction, values)}), ())
        except Unsupported as error:
            raise Unsupported(self.sites.describe(instruction.stack, str(error))) from None
        self.m.limit_evidence(run.evidence)
        return words_of(run.outputs["lanes"].values)

    def plan(self, trial: Trial) -> Plan:
        return child.run(self.executable, self.launch, self.inputs, trial, self)

    def checked_plan(self, trial: Trial) -> Plan:
        started = time.monotonic()
        try:
            plan = self.plan(trial)
        except Stopped as stop:
            raise self._error(stop) from None
        self._patience = min(trial.timeout, 10 * (time.monotonic() - started) + 1)
        if places := self._places(plan.events, "unwritten"):
            self._require_harmless(plan, places)
        return plan

    def _require_harmless(self, plan: Plan, places: str) -> None:
        """Scalar code cannot be followed, so it gets other bytes, and must do the same with them."""
        for byte in _OTHER_FILLS:
            try:
                harmless = self.plan(Trial(self._patience, unwritten_byte=byte)).computes_as(plan)
            except Stopped:
                harmless = False
            if not harmless:
                raise KernelFault(f"{places}: scalar code reads bytes that were never written, and uses them")
        self.m.note(f"Scalar code reads bytes that were never written, with no effect found: {places}.")

    def _places(self, events: Iterable[Event], kind: str) -> str:
        places = list(dict.fromkeys(self.sites.place(event.stack) for event in events if event.kind == kind))
        more = f" and {len(places) - _MOST_PLACES} more" if len(places) > _MOST_PLACES else ""
        return ", ".join(places[:_MOST_PLACES]) + more

    def _error(self, stop: Stopped) -> LabError:
        if stop.kind == "refusal":
            advice = (
                "Choose inputs that take another path, or write this part with the API that the manual lists"
            )
            return Unsupported(self.sites.describe(stop.stack, f"the lab does not run {stop.text}. {advice}"))
        if stop.kind == "limit":
            tape = f"{child.MOST_LANES:,} elements in all its instructions"
            limit = tape if stop.text == "tape" else f"{child.MOST_MEMORY >> 30} GiB of memory"
            return Unsupported(
                f"{self.sites.place(stop.stack)}: the kernel needs over {limit}; use smaller inputs"
            )
        if stop.kind == "crash":
            return LabError(
                f"{self.launch.folder}: the kernel's process ended without a result ({stop.text})"
            )
        hang = f"the kernel was still running after {self.launch.timeout:g} seconds; timeout= allows more"
        text = self.sites.describe(stop.stack, hang if stop.kind == "timeout" else stop.text)
        if places := self._places(stop.events, "unwritten"):
            text += f". Before that, scalar code read bytes that were never written: {places}"
        for output in self.launch.outputs:
            # Inference that sets no shape leaves that of a scalar.
            if (output.shape_is_guessed or not output.shape) and f"of the output {output.name} " in stop.text:
                text += f". If the source does not give the shape of {output.name}, outputs= sets it"
        return KernelFault(text)

    def report_events(self, plan: Plan) -> None:
        if places := self._places(plan.events, "range"):
            self.m.note(
                f"A mask, count or padding is outside its documented range, so a device may differ: {places}."
            )
        if places := self._places(plan.events, "overhang"):
            self.m.note(f"A copy writes past the end of a tensor, within its last 32-byte block: {places}.")
        for kind in dict.fromkeys(event.kind for event in plan.events if event.kind.startswith(_ASSUMED)):
            self.m.limit_evidence("assumed")
            self.m.note(f"{kind}: {self._places(plan.events, kind)}.")
        cuts = [
            f"{text} at {places}"
            for kind, text in _CUTS.items()
            if (places := self._places(plan.events, kind))
        ]
        if cuts:
            self.m.lose_meaning("; ".join(cuts))
            self.m.note(f"The exact machine takes a value as the chip had it where {'; '.join(cuts)}.")

    def report_order(self, plan: Plan) -> None:
        """Where the order of the cores can matter, they run in reverse too."""
        races = self._places(plan.events, "race")
        causes = ["Several cores add to one address."] if plan.atomics_met else []
        if races:
            causes.append(f"A core uses memory that another wrote, with no SyncAll between them: {races}.")
        if not causes:
            return
        try:
            backwards = self._bits(self.plan(Trial(self._patience, backwards=True)))
        except Stopped:
            effect = "the kernel faults"
        else:
            moved = sum(map(_count_changed, self._bits(plan), backwards))
            effect = f"{moved:,} output(s) get other bits" if moved else "no output changes"
        order = "A device runs its cores in no fixed order, and the lab starts with core 0."
        self.m.note(" ".join([*causes, order, f"With the cores in reverse, {effect}."]))

    def _bits(self, plan: Plan) -> list[Marked]:
        def body(m: Machine, *values: Value) -> dict[str, Value]:
            return replay(
                plan, m, dict(zip(self.values, values, strict=True)), self.launch.outputs, self.sites
            )

        inputs = [self.input(place) for place in self.values]
        program = Kernel(body).trace(self.chip, inputs).program
        return list(self.chip.run_program(program, inputs).outputs.values())


def _count_changed(*outputs: Marked) -> int:
    """An undefined element differs from every number."""
    first, second = (
        np.where(0 if marks is None else marks, ~np.uint64(0), words_of(values)) for values, marks in outputs
    )
    return int(np.count_nonzero(first != second))


def record(launch: Launch, m: Machine, inputs: Mapping[str, Any]) -> dict[str, Value]:
    """The outputs by name. `inputs` has a value of `m`, or for integers a plain array, for each Input."""
    recorder = _Recorder(launch, m, inputs)
    plan = recorder.checked_plan(Trial(launch.timeout))
    recorder.report_events(plan)
    recorder.report_order(plan)
    return replay(plan, m, recorder.values, launch.outputs, recorder.sites)
