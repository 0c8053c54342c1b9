"""Running the recorder as a child process, and talking to it. recorder/channel.h is the other end."""

import contextlib
import enum
import math
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from precisionlab.chip.profiles import get_profile
from precisionlab.formats.format import Array
from precisionlab.frontends.ascendc.launch import Absent, Input, Launch, Output, TensorList, Tiling, Workspace
from precisionlab.frontends.ascendc.plan import (
    INTEGERS,
    TYPES,
    ComputeStep,
    ConstantStep,
    Event,
    InputStep,
    Instruction,
    Plan,
    Positions,
    Repeated,
    Stack,
    Step,
    bytes_for,
    format_named,
    memory_of,
)

MOST_LANES = 10**8
"""On the tape. A lane is one element of one instruction."""
MOST_MEMORY = 12 << 30

_SATURATIONS = (None, False, True, "keep_nan")
_INTEGER_STEPS = {"add", "sub", "mul", "min", "max", "neg", "abs", "compare", "select", "cast"}
_CONSTANT, _INPUT = 0, 1
_SLOWEST_ANSWER = 0.02
"""Seconds of one answer that count against the kernel. More than this is the chip compiling its loops."""


class _Contents(enum.IntEnum):
    ABSENT = 0
    UNWRITTEN = 1
    BYTES = 2
    VALUES = 3
    SHARED = 4
    WORKSPACE = 5
    LIST = 6


class Stopped(Exception):
    """The recorder ended with no plan. `kind` is fault, timeout, refusal, limit or crash."""

    def __init__(self, kind: str, text: str, stack: Stack = (), events: tuple[Event, ...] = ()) -> None:
        super().__init__(text)
        self.kind, self.text, self.stack, self.events = kind, text, stack, events


class Answers(Protocol):
    """What the recorder may ask for when the kernel needs a value."""

    def input(self, argument: int) -> Array: ...

    def compute(self, instruction: Instruction, operands: Array) -> Array:
        """A 64-bit word for each row of 64-bit words."""


@dataclass(frozen=True)
class Trial:
    """What may differ between recordings of one launch."""

    timeout: float
    backwards: bool = False
    unwritten_byte: int = 0


class _Channel:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin
        assert process.stdout
        self._to, self._from = process.stdin, process.stdout
        self._stacks: dict[int, Stack] = {}

    def send(self, *items: int | str | bytes) -> None:
        for item in items:
            data = item.encode() if isinstance(item, str) else item
            self._to.write(int(len(data) if isinstance(data, bytes) else data).to_bytes(8, sys.byteorder))
            if isinstance(data, bytes):
                self._to.write(data)
        self._to.flush()

    def speaks_within(self, seconds: float) -> bool:
        return bool(select.select([self._from], [], [], seconds)[0])

    def _read(self, size: int) -> bytes:
        data = self._from.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def word(self) -> int:
        return int.from_bytes(self._read(8), sys.byteorder)

    def array(self, dtype: Any) -> Array:
        return np.frombuffer(self._read(self.word()), dtype)

    def text(self) -> str:
        return self._read(self.word()).decode(errors="replace")

    def stack(self) -> Stack:
        return tuple((self.word(), self.text()) for _ in range(self.word()))

    def site(self) -> Stack:
        """A site's stack comes only the first time."""
        number = self.word()
        if number not in self._stacks:
            self._stacks[number] = self.stack()
        return self._stacks[number]

    def events(self) -> tuple[Event, ...]:
        return tuple(Event(self.text(), self.site()) for _ in range(self.word()))

    def instruction(self) -> Instruction:
        name, option, saturate = self.text(), self.text(), _SATURATIONS[self.word()]
        result, reduces = TYPES[self.word()], self.word()
        operands = tuple(TYPES[code] for code in self.array(np.uint8))
        return Instruction(name, option, saturate, result, operands, reduces, self.site())

    def positions(self) -> Positions | Repeated:
        if not self.word():
            return self.array(np.uint32)
        first, step, count = self.word(), self.word(), self.word()
        return range(first, first + count) if step else Repeated(first)

    def step(self) -> Step:
        role, size = self.word(), self.word()
        if role == _INPUT:
            return InputStep(size, self.word())
        if role == _CONSTANT:
            return ConstantStep(size, TYPES[self.word()], self.array(np.uint64))
        instruction = self.instruction()
        return ComputeStep(size, instruction, tuple(self.positions() for _ in instruction.operands))

    def plan(self, outputs: int) -> Plan:
        steps = tuple(self.step() for _ in range(self.word()))
        positions = tuple(self.positions() for _ in range(outputs))
        return Plan(steps, positions, tuple(self.array(np.uint64).tolist()), bool(self.word()), self.events())


def _integer_steps(launch: Launch) -> Iterator[int | str]:
    """The chip's integer instructions that mean what the recorder's do. The others stay the recorder's."""
    entries = {
        (entry.op, TYPES.index(entry.format.name), TYPES.index(entry.result.name))
        for entry in get_profile(launch.platform.name).entries
        if entry.op in _INTEGER_STEPS and {entry.format.name, entry.result.name} <= set(INTEGERS)
    }
    yield len(entries)
    for entry in sorted(entries):
        yield from entry


def _described(launch: Launch, inputs: Mapping[str, Any]) -> Iterator[int | str | bytes]:
    """The arguments and then the outputs, as main.cpp reads them. A plain array goes as its bytes."""
    yield len(launch.arguments)
    for argument in launch.arguments:
        match argument:
            case Absent():
                yield _Contents.ABSENT
            case Workspace(size):
                yield from (_Contents.WORKSPACE, "the workspace", size)
            case Tiling(data):
                yield from (_Contents.BYTES, "the tiling data", len(data), data)
            case TensorList(places):
                data = np.array(argument.words, np.uint64).tobytes()
                yield from (_Contents.LIST, "a tensor list", len(data), data, places.start, len(places))
            case Input(name) if isinstance(array := inputs[name], np.ndarray):
                data = memory_of(array)
                yield from (_Contents.BYTES, f"the input {name}", len(data), data)
            case Input(name):
                format, size = inputs[name].format, math.prod(inputs[name].shape)
                yield from (_Contents.VALUES, f"the input {name}", bytes_for(format.name, size))
                yield from (TYPES.index(format.name), size)
            case Output(shares=str(name)):
                yield from (_Contents.SHARED, launch.arguments.index(Input(name)))
            case Output(name, shape, format, initial=None):
                size = bytes_for(format, math.prod(shape))
                yield from (_Contents.UNWRITTEN, f"the output {name}", size)
            case Output(name, shape, format, initial=initial):
                data = memory_of(np.full(shape, initial, format_named(format).dtype))
                yield from (_Contents.BYTES, f"the output {name}", len(data), data)
    yield len(launch.outputs)
    for output in launch.outputs:
        yield from (launch.arguments.index(output), TYPES.index(output.format), math.prod(output.shape))


def _converse(
    process: subprocess.Popen[bytes], channel: _Channel, outputs: int, trial: Trial, answers: Answers
) -> Plan:
    spent = 0.0
    while True:
        # The recorder counts its own CPU time. These are for a kernel that keeps asking, or that sleeps.
        if spent > trial.timeout:
            process.send_signal(signal.SIGPROF)
            spent = -math.inf
        patience = 10 * trial.timeout + 60
        while not channel.speaks_within(patience):
            process.send_signal(signal.SIGPROF)
            patience = 1
        kind = channel.text()
        started = time.thread_time()
        if kind == "plan":
            return channel.plan(outputs)
        if kind == "input":
            channel.send(answers.input(channel.word()).tobytes())
        elif kind == "compute":
            instruction, table = channel.instruction(), channel.array(np.uint64)
            rows = table.reshape(-1, instruction.reduces or len(instruction.operands))
            channel.send(answers.compute(instruction, rows).tobytes())
        else:
            raise Stopped(kind, channel.text(), channel.stack(), channel.events())
        spent += min(time.thread_time() - started, _SLOWEST_ANSWER)


def run(executable: Path, launch: Launch, inputs: Mapping[str, Any], trial: Trial, answers: Answers) -> Plan:
    pipe = subprocess.PIPE
    environment = os.environ | {"PRECISIONLAB_CALLS": str(launch.calls_file or "")}
    # In its own session, Ctrl-C reaches only Python, which then ends it.
    process = subprocess.Popen(
        [executable],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        env=environment,
        start_new_session=True,
    )
    try:
        channel = _Channel(process)
        with contextlib.suppress(BrokenPipeError):  # it has ended early, and will say why
            channel.send(MOST_MEMORY, MOST_LANES, math.ceil(trial.timeout * 1000), trial.unwritten_byte)
            channel.send(launch.blocks, launch.platform.whole_ub_bytes, trial.backwards)
            channel.send(*_integer_steps(launch), *_described(launch, inputs))
        return _converse(process, channel, len(launch.outputs), trial, answers)
    except (EOFError, BrokenPipeError):
        status = process.wait()
        raise Stopped(
            "crash", str(signal.strsignal(-status)) if status < 0 else f"exit status {status}"
        ) from None
    finally:
        process.kill()
        with contextlib.suppress(BrokenPipeError), process:
            pass
