"""Sets of inputs that are described, not stored: any block of one can be made from its indices."""

import abc
import bisect
import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.core.memory import require_memory
from precisionlab.formats.arrays import TILE
from precisionlab.formats.bits import byte_values, from_bits, rounded_to, to_float64
from precisionlab.formats.format import BOOL, FP32, FP64, INT64, Array, Format, FormatLike, get_format
from precisionlab.formats.rounding import round_values
from precisionlab.inputs import random
from precisionlab.inputs.edge_cases import edge_cases

MOST_INPUTS = 1 << 50
"""More than a thousand cores sweep in a night."""

Formats = tuple[Format, ...]


@dataclass(frozen=True)
class InputSet(abc.ABC):
    """`a + b` is one set after the other."""

    kind: ClassVar[str]

    @abc.abstractmethod
    def size(self, formats: Formats) -> int:
        """How many inputs there are for a subject whose operands have these formats."""

    @abc.abstractmethod
    def block(self, start: int, stop: int, formats: Formats) -> tuple[Array, ...]:
        """The inputs from index `start` up to `stop`: one flat array an operand."""

    def describe(self) -> dict[str, Any]:
        """The set as a suite file spells it."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return {"kind": self.kind, **given}

    def __str__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in list(self.describe().items())[1:])
        return f"{self.kind}({settings})"

    def __add__(self, other: "InputSet") -> "InputSet":
        return Chain((self, other)) if isinstance(other, InputSet) else NotImplemented


@dataclass(frozen=True)
class Exhaustive(InputSet):
    kind = "exhaustive"
    lo: float | None = None
    hi: float | None = None

    def __post_init__(self) -> None:
        _check_numbers(self, *(name for name in ("lo", "hi") if getattr(self, name) is not None))

    def size(self, formats: Formats) -> int:
        ranks = [self._ranks(format) for format in formats if format is not FP64]
        size = math.prod(max(own.stop - own.start, 0) for own in ranks)
        if FP64 in formats or size > MOST_INPUTS:
            names = " x ".join(map(str, formats))
            raise LabError(f"{self} over {names} is more than 2^50 inputs; use random_bits, or pl.hunt")
        if not size:
            raise LabError(f"{self} holds no {formats[0]} value; the range is lo <= x < hi")
        return size

    def _ranks(self, format: Format) -> range:
        if self.lo is None and self.hi is None:
            return range(2 if format is BOOL else 1 << format.width)
        return _ranks_between(format, self.lo, self.hi)

    def block(self, start: int, stop: int, formats: Formats) -> tuple[Array, ...]:
        """The last operand varies fastest."""
        operands, period = [], 1
        first = self._ranks(formats[0]).start + start - (1 << (formats[0].width - 1))
        if formats == (FP32,) and (self.lo is not None or self.hi is not None) and first >= 0:
            return (from_bits(np.arange(first, first + stop - start, dtype=np.uint32), FP32),)  # all positive
        for format in reversed(formats):
            ranks = _counting(self._ranks(format), period, start, stop, format.width)
            bounded = self.lo is not None or self.hi is not None
            operands.append(_by_rank(ranks, format) if bounded else from_bits(ranks, format))
            period *= len(self._ranks(format))
        return tuple(reversed(operands))


def _counting(ranks: range, period: int, start: int, stop: int, width: int) -> Array:
    """ranks[(index // period) % len(ranks)] for each index from `start` to `stop`, without dividing each."""
    first, last = start // period, (stop - 1) // period
    offset, count = first % len(ranks), last - first + 1
    kind: Any = np.uint32 if width <= 32 else np.uint64
    digits: Array = np.arange(min(count, len(ranks) - offset), dtype=kind) + kind(ranks[offset])
    if digits.size < count:
        cycle = np.arange(min(count, len(ranks)), dtype=kind) + kind(ranks.start)
        digits = np.concatenate([digits, np.resize(cycle, count - digits.size)])
    if period == 1:
        return digits
    edges: Array = np.clip(np.arange(first, last + 2) * period, start, stop)
    return np.repeat(digits, edges[1:] - edges[:-1])


def _by_rank(ranks: Array, format: Format) -> Array:
    """The values at these places among all bit patterns in numerical order, -0 before +0."""
    if format.tapered:
        return from_bits(np.argsort(byte_values(format))[ranks], format)
    half = ranks.dtype.type(1 << (format.width - 1))
    if not (format.is_float and format.signed):
        return from_bits(ranks ^ half if format.signed else ranks, format)
    if ranks.size and ranks.min() >= half:
        return from_bits(ranks ^ half, format)
    return from_bits(np.where(ranks >= half, ranks ^ half, ~ranks), format)


@functools.lru_cache(maxsize=64)
def _ranks_between(format: Format, lo: float | None, hi: float | None) -> range:
    """The ranks of the numbers with lo <= x < hi. A missing end takes in that side's infinity."""
    if not format.is_float:
        least, most = format.ends
        limits = (least if lo is None else lo, most + 1 if hi is None else hi)
        return range(*(math.ceil(min(max(limit, least), most + 1)) - least for limit in limits))
    half = 1 << (format.width - 1)

    def is_past(rank: int, limit: float | None, default: bool) -> bool:
        value = float(to_float64(_by_rank(np.array([rank], np.uint32), format))[0])
        return rank >= half if math.isnan(value) else (default if limit is None else value >= limit)

    everything = range(2 * half)
    start = bisect.bisect(everything, False, key=lambda rank: is_past(rank, lo, True))
    return range(start, bisect.bisect(everything, False, key=lambda rank: is_past(rank, hi, False)))


@dataclass(frozen=True)
class Edges(InputSet):
    kind = "edges"

    def size(self, formats: Formats) -> int:
        return edge_cases(formats)[0].size

    def block(self, start: int, stop: int, formats: Formats) -> tuple[Array, ...]:
        return tuple(operand[start:stop].copy() for operand in edge_cases(formats))


@dataclass(frozen=True, kw_only=True)
class Sample(InputSet):
    """`count` independent draws for each operand."""

    count: int
    seed: int = 0

    def __post_init__(self) -> None:
        for name, least, most in (("count", 1, MOST_INPUTS), ("seed", 0, 2**63 - 1)):
            value = getattr(self, name)
            is_number = isinstance(value, int | float | np.integer) and not isinstance(value, bool)
            if not (is_number and least <= value <= most and value == math.floor(value)):
                raise LabError(
                    f"{self.kind}: {name} must be a whole number from {least} to 2^{round(math.log2(most))}, "
                    f"not {value!r}"
                )
            object.__setattr__(self, name, math.floor(value))

    @abc.abstractmethod
    def draw(self, operand: int, start: int, count: int, format: Format) -> Array:
        """`count` values of one operand, from index `start`."""

    def size(self, formats: Formats) -> int:
        return self.count

    def block(self, start: int, stop: int, formats: Formats) -> tuple[Array, ...]:
        return tuple(self.draw(place, start, stop - start, format) for place, format in enumerate(formats))

    def array(self, dtype: FormatLike, shape: Sequence[int] | None = None, *, operand: int = 0) -> Array:
        """The values of one operand as an array: `count` of them, or as many as fill `shape`."""
        format = get_format(dtype)
        shape = (self.count,) if shape is None else tuple(shape)
        require_memory(math.prod(shape) * format.dtype.itemsize, f"an {format} array of shape {shape}")
        out = np.empty(shape, format.dtype)
        for start in range(0, out.size, TILE):
            count = min(TILE, out.size - start)
            out.reshape(-1)[start : start + count] = self.draw(operand, start, count, format)
        return out


@dataclass(frozen=True, kw_only=True)
class RandomBits(Sample):
    kind = "random_bits"

    def draw(self, operand: int, start: int, count: int, format: Format) -> Array:
        if format in (FP64, INT64):
            return random.words(self.seed, operand, 2 * start, 2 * count).view(format.dtype)
        words = random.words(self.seed, operand, start, count)
        return from_bits(words & 1 if format is BOOL else words, format)


@dataclass(frozen=True, kw_only=True)
class _InRange(Sample):
    lo: float
    hi: float

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_numbers(self, "lo", "hi")
        if not 0 < self.hi - self.lo < math.inf:
            raise LabError(f"{self.kind}: lo must be below hi, and both finite; got {self.lo} and {self.hi}")

    def _reach(self, format: Format) -> tuple[float, float]:
        """The part of the range that the format can hold. Draws from the rest would pile up on its ends."""
        return max(self.lo, format.ends[0]), min(self.hi, format.grid.largest)

    def _clamped(self, values: Array, format: Format) -> Array:
        """Into the range, so that rounding to the format cannot leave it."""
        return values if format is FP64 else np.clip(values, *_inner_ends(format, self.lo, self.hi))


def _rounded_inward(ends: Array, format: Format) -> Array:
    if format is not FP32:
        return np.append(round_values(ends[:1], format, "ceil"), round_values(ends[1:], format, "floor"))
    # The commonest case compiles nothing.
    nearest, inward = rounded_to(ends, format), np.array([np.inf, -np.inf], np.float32)
    with np.errstate(all="ignore"):
        return np.where([nearest[0] < ends[0], nearest[1] > ends[1]], np.nextafter(nearest, inward), nearest)


@functools.lru_cache(maxsize=64)
def _inner_ends(format: Format, lo: float, hi: float) -> tuple[float, float]:
    ends = np.clip([lo, math.nextafter(hi, -math.inf)], float(format.ends[0]), format.largest)
    first, last = _rounded_inward(ends, format).tolist()
    if not lo <= first <= last < hi:
        raise LabError(f"no {format} value lies in [{lo}, {hi})")
    return float(first), float(last)


@dataclass(frozen=True, kw_only=True)
class Uniform(_InRange):
    kind = "uniform"

    def draw(self, operand: int, start: int, count: int, format: Format) -> Array:
        lo, hi = map(float, self._reach(format))
        if format is FP32:  # the host's own conversion rounds
            ends, values = _inner_ends(format, self.lo, self.hi), np.empty(count, np.float32)
            random.fill_uniform(self.seed, operand, start, (lo, hi), ends, values)
            return values
        values = random.uniform(self.seed, operand, start, count, lo, hi)
        return rounded_to(self._clamped(values if format.is_float else np.floor(values), format), format)


@dataclass(frozen=True, kw_only=True)
class LogUniform(_InRange):
    kind = "log_uniform"
    signed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        small, large = sorted([abs(self.lo), abs(self.hi)])
        if self.lo <= 0 <= self.hi or not 1e-260 < small < large < 1e260:
            raise LabError(
                "log_uniform: lo and hi must have one sign, with sizes from 1e-260 to 1e260; "
                "signed=True gives both signs"
            )

    def draw(self, operand: int, start: int, count: int, format: Format) -> Array:
        least = 2.0 ** (format.emin - format.fraction_bits)
        lo, hi = (max(abs(end), least) for end in self._reach(format))
        values = random.log_uniform(self.seed, operand, start, count, lo, hi, self.signed)
        sizes = self._clamped(np.copysign(values, self.lo), format)
        return rounded_to(np.copysign(sizes, values) if self.signed else sizes, format)


@dataclass(frozen=True, kw_only=True)
class Normal(Sample):
    kind = "normal"
    mean: float = 0.0
    std: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_numbers(self, "mean", "std")
        if not (math.isfinite(self.mean) and 0 < self.std < math.inf):
            raise LabError(f"normal: mean must be finite and std positive; got {self.mean} and {self.std}")

    def draw(self, operand: int, start: int, count: int, format: Format) -> Array:
        return rounded_to(random.normal(self.seed, operand, start, count, self.mean, self.std), format)


@dataclass(frozen=True)
class Chain(InputSet):
    kind = "chain"
    parts: tuple[InputSet, ...]

    def size(self, formats: Formats) -> int:
        return sum(part.size(formats) for part in self.parts)

    def block(self, start: int, stop: int, formats: Formats) -> tuple[Array, ...]:
        blocks = []
        for part in self.parts:
            size = part.size(formats)
            if start < size and stop > 0:
                blocks.append(part.block(max(start, 0), min(stop, size), formats))
            start, stop = start - size, stop - size
        return blocks[0] if len(blocks) == 1 else tuple(map(np.concatenate, zip(*blocks, strict=True)))

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "parts": [part.describe() for part in self.parts]}

    def __str__(self) -> str:
        return " + ".join(map(str, self.parts))


@dataclass(frozen=True)
class PerOperand(InputSet):
    """A random set of its own for each operand."""

    kind = "per_operand"
    parts: tuple[Sample, ...]

    def size(self, formats: Formats) -> int:
        if len(self.parts) != len(formats):
            raise LabError(f"there are {len(self.parts)} input sets for {len(formats)} operand(s)")
        if not all(isinstance(part, Sample) and part.count == self.parts[0].count for part in self.parts):
            raise LabError("input sets given one an operand must all be random, and have the same count")
        return self.parts[0].count

    def block(self, start: int, stop: int, formats: Formats) -> tuple[Array, ...]:
        parts = enumerate(zip(self.parts, formats, strict=True))
        return tuple(part.draw(place, start, stop - start, format) for place, (part, format) in parts)

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, "parts": [part.describe() for part in self.parts]}

    def __str__(self) -> str:
        return "; ".join(f"x{place}: {part}" for place, part in enumerate(self.parts))


def _check_numbers(inputs: InputSet, *names: str) -> None:
    """Store these fields as floats, so that 1 and 1.0 describe the same set."""
    for name in names:
        value = getattr(inputs, name)
        if isinstance(value, str | bool) or not hasattr(value, "__float__") or math.isnan(value):
            raise LabError(f"{inputs.kind}: {name} must be a number, not {value!r}")
        object.__setattr__(inputs, name, float(value))
