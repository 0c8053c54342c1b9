"""Running an operator's host code in a child process."""

import json
import math
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from precisionlab.core.errors import LabError
from precisionlab.frontends.ascendc.datatypes import ND, DataType
from precisionlab.frontends.ascendc.definition import Definition
from precisionlab.frontends.ascendc.launch import ASCEND_950, Platform

_MOST_SECONDS = 60
_OUTPUT_BYTES = 1000
_LOG_PREFIX = re.compile(r"^\[(?:[^\]]*/)?([^\]/]+:\d+)\](?:\[[^\]]*\])* ?(?:OpName:\[[^\]]*\] ?)?")
_SIGNALS = {
    signal.SIGFPE: "divided an integer by zero",
    signal.SIGILL: "reached a trap",
    signal.SIGSEGV: "used a bad address",
    signal.SIGABRT: "aborted",
}


class Refused(LabError):
    """The operator's own host code does not accept the call."""


class Crashed(LabError):
    """The host code ended with no answer. `addresses` are those of its calls, the innermost first."""

    def __init__(self, message: str, addresses: Sequence[int] = ()) -> None:
        super().__init__(message)
        self.addresses = addresses


class Operand(NamedTuple):
    type: DataType
    shape: tuple[int, ...]
    layout: int = ND
    continues_list: bool = False


@dataclass(frozen=True)
class Call:
    """One call of an operator, as its host code sees it."""

    definition: Definition
    platform: Platform
    cores: int
    deterministic: bool
    attributes: Mapping[str, Any]
    inputs: Sequence[Operand | None]
    outputs: Sequence[Operand]
    values_of: Callable[[int], bytes]
    """An input's data. It is asked for only when the host code reads it."""
    timeout: float

    def request(self, values: Mapping[int, bytes]) -> str:
        chip = f"{self.platform is ASCEND_950:d} {self.cores} {self.platform.ub_bytes}"
        lines = [f"{self.definition.type} {chip} {self.deterministic:d}"]
        lines += [f"input {_operand(given, values.get(place))}" for place, given in enumerate(self.inputs)]
        lines += [f"output {_operand(output, None)}" for output in self.outputs]
        for attribute in self.definition.attributes:
            lines.append(f"attribute {attribute.encoded(self.attributes.get(attribute.name))}")
        return "\n".join(lines)


def _operand(operand: Operand | None, data: bytes | None) -> str:
    if operand is None:
        return "0"
    shape = " ".join(map(str, (len(operand.shape), *operand.shape)))
    values = "0" if data is None else f"1 x{data.hex()}"
    return f"{1 + operand.continues_list} {operand.type.code} {operand.layout} {shape} {values}"


def describe(program: Path) -> list[Definition]:
    answer = _run(program, "describe", "", _MOST_SECONDS, "the operator's definition")
    return [Definition.model_validate(definition) for definition in answer["definitions"]]


def ask(program: Path, step: str, call: Call) -> dict[str, Any]:
    """The answer of host_runner/runner.cpp to one step: `types`, `shapes`, `bounds` or `tiling`."""
    what = f"the {'tiling' if step == 'tiling' else 'inference'} of {call.definition.type}"
    values: dict[int, bytes] = {}
    while "needs" in (answer := _run(program, step, call.request(values), call.timeout, what)):
        values[answer["needs"]] = call.values_of(answer["needs"])
    return answer


def _run(program: Path, step: str, request: str, timeout: float, what: str) -> dict[str, Any]:
    seconds = math.ceil(min(timeout, _MOST_SECONDS))
    with tempfile.TemporaryDirectory(prefix="precisionlab-") as folder:
        answer_file, printed_file = Path(folder, "answer.json"), Path(folder, "printed.txt")
        with printed_file.open("w+b") as printed:
            try:
                status = subprocess.run(
                    [program, step, answer_file],
                    input=request.encode(),
                    stdout=printed,
                    stderr=printed,
                    cwd=folder,
                    env=os.environ | {"PRECISIONLAB_CPU_SECONDS": str(seconds)},
                    timeout=4 * seconds + 10,
                    check=False,
                ).returncode
            except subprocess.TimeoutExpired:
                status = -signal.SIGXCPU
            printed.seek(max(printed_file.stat().st_size - _OUTPUT_BYTES, 0))
            output = printed.read().decode(errors="replace").strip()
        if status or not answer_file.exists():
            calls = answer_file.read_bytes() if status < 0 and answer_file.exists() else b""
            raise Crashed(
                f"{what} {_cause(status, seconds)}" + (f". It printed:\n{output}" if output else ""),
                [int(word, 16) for word in re.findall(rb"0x(\w+)\n", calls)],
            )
        answer: dict[str, Any] = json.loads(answer_file.read_text(encoding="utf-8", errors="replace"))
    if "failed" in answer:
        reasons = dict.fromkeys(_LOG_PREFIX.sub(r"\1: ", error).strip() for error in answer["errors"])
        said = "\n".join(f"  {line}" for line in reasons or output.splitlines())
        raise Refused(f"{what} refuses this call" + (f":\n{said}" if said else ", and logs no reason"))
    return answer


def _cause(status: int, seconds: int) -> str:
    if status >= 0:
        return f"ended the program, with status {status}"
    if -status in (signal.SIGXCPU, signal.SIGKILL):
        return f"did not end in {seconds} seconds"
    return _SIGNALS.get(signal.Signals(-status), f"was stopped by {signal.Signals(-status).name}")
