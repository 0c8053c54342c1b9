"""The exact values of one output, enclosed as tightly as a question about them needs."""

from collections.abc import Callable, Sequence
from typing import Any

import mpmath
import numpy as np

from precisionlab.core.errors import LabError
from precisionlab.formats.bits import exact_numbers
from precisionlab.formats.format import FP64, Array
from precisionlab.program.program import Instr, Program
from precisionlab.program.value import Value
from precisionlab.reference import fast_tier, reals, tiled
from precisionlab.reference.ball_tier import BallTier
from precisionlab.reference.demand import Demand, Tier
from precisionlab.reference.intervals import INF, NAN, TINY, Interval
from precisionlab.reference.loops import Bounds
from precisionlab.reference.precise_tier import MPMATH_LOCK, PRECISIONS, PreciseTier
from precisionlab.reference.real_form import Reals
from precisionlab.reference.scans import without_scans
from precisionlab.reference.stages import Stage, enclose

Doubt = Callable[[Array, Array, Array], Array]
"""doubt(indices, lo, hi): a mask of the elements whose enclosure does not yet answer the question."""


def carry_on() -> None:
    """The checkpoint of a run that nobody can interrupt from another thread."""


class Enclosure:
    """Flat float64 intervals `lo` and `hi` (see `intervals.py`), and the means to tighten them."""

    def __init__(
        self,
        bounds: Bounds | tiled.Work,
        real: Program | None = None,
        inputs: Sequence[Array] = (),
        places: Array | None = None,
        formula: "Formula | None" = None,
    ) -> None:
        """`places` are those in `real`'s value that the bounds are for; by default all."""
        self.formula = formula
        """What made it from `inputs`, and can do so again for a few of them."""
        self.pending = bounds if isinstance(bounds, tiled.Work) else None
        """What gives `lo` and `hi`, until they are first read. A scorer may run it tile by tile."""
        if not isinstance(bounds, tiled.Work):
            self.lo, self.hi = bounds
        self._real, self._inputs, self._places = real, inputs, places
        self._on_tiles = self.pending.ball_bounds if self.pending and self.pending.stage.has_balls else None
        self._demands: list[tuple[int, Callable[[Array, Callable[[], None]], Bounds]]] = []
        """Each with its place in `escalated`."""
        self.escalated = [0] * (1 + len(PRECISIONS))
        """How many elements each later tier has been asked for."""

    def __getattr__(self, name: str) -> Array:
        if name not in ("lo", "hi") or self.pending is None:
            raise AttributeError(name)
        return self.whole().lo if name == "lo" else self.whole().hi

    def whole(self) -> "Enclosure":
        """With all its bounds in memory, so that several readers share them and what tightens them."""
        if self.pending:
            (self.lo, self.hi), self.pending = self.pending.bounds(), None
        return self

    def at(self, places: Array) -> "Enclosure":
        """Of the elements at sorted `places` alone."""
        bounds = self.pending.bounds(places) if self.pending else (self.lo[places], self.hi[places])
        part = Enclosure(
            bounds, self._real, self._inputs, places if self._places is None else self._places[places]
        )
        part._on_tiles = self._on_tiles
        return part

    @classmethod
    def of(cls, real: Program, large: bool = False) -> "Enclosure":
        """The value of a real form with no inputs and one output. `large` is said of the whole job."""
        work = tiled.work_for(real) if large or tiled.cancels(real) else None
        return cls(work or enclose(real), real)

    @classmethod
    def of_value(cls, value: Value) -> "Enclosure":
        """Of a value that `Reals` made."""
        return cls.of(value.machine.program({"value": value}))

    def derived(self, function: Callable[[Reals, Value], Value]) -> "Enclosure":
        """Of an elementwise function of these values, written in real operations."""
        r = Reals()
        # With no Program behind them, the bounds stand for an input that later tiers cannot read.
        r.instructions += (
            self._real.instructions if self._real else [Instr("input", "input", (), {}, FP64, (2,), FP64)]
        )
        x = Value(r, len(r.instructions) - 1, FP64, r.instructions[-1].shape)
        function(r, x)
        real = Program(tuple(r.instructions), {"value": len(r.instructions) - 1})
        bounds = Stage(real, real.outputs["value"], {x.number}).run_in_parts(
            [(self.lo, self.hi)], self.lo.size
        )
        return Enclosure(bounds, self._real and real, self._inputs, self._places)

    def tighten(self, indices: Array, doubt: Doubt, checkpoint: Callable[[], None] = carry_on) -> None:
        """Take the elements at sorted `indices` through the later tiers, while doubt and budget last."""
        if self._real is None or not indices.size:
            return
        if not self._demands:
            # They may be one array, a shared constant or the caller's data.
            self.lo, self.hi = self.lo.copy(), self.hi.copy()
            self._tiers_passed = np.zeros(self.lo.size, np.uint8)
            self._seen_finely = np.zeros(self.lo.size, np.bool_)
            tiers: list[Tier] = [BallTier(), *map(PreciseTier, PRECISIONS)]
            real = without_scans(self._real)
            self._demands = [(0, self._on_tiles)] if self._on_tiles else []
            self._demands += enumerate(Demand(real, tier, self._inputs).bounds for tier in tiers)
        for level, (tier_number, bounds_at) in enumerate(self._demands):
            new = indices[self._tiers_passed[indices] == level]
            lo, hi = bounds_at(new if self._places is None else self._places[new], checkpoint)
            self.lo[new], self.hi[new] = _intersection((self.lo[new], self.hi[new]), (lo, hi))
            if tier_number == len(PRECISIONS):
                self._seen_finely[new] = hi <= np.nextafter(np.nextafter(lo, INF), INF)
            self._tiers_passed[new] += 1
            self.escalated[tier_number] += new.size
            indices = indices[doubt(indices, self.lo[indices], self.hi[indices])]
            if not indices.size:
                return

    def is_finest(self, indices: Array) -> Array:
        """Whether the last tier itself enclosed these. It gives up on a step that is at a jump or a root."""
        return self._seen_finely[indices] if self._demands else np.full(indices.size, self._real is None)

    def values(self, tolerance: float = 2.0**-45) -> Array:
        """Float64 approximations, good to a relative `tolerance` within the budget and the range 2^±900."""

        def doubt(_indices: Any, lo: Array, hi: Array) -> Array:
            beyond = (np.maximum(lo, -hi) >= 2.0**890) | (np.maximum(-lo, hi) <= 2.0**-890)
            with np.errstate(invalid="ignore"):
                return np.asarray((lo < hi) & ~(hi - lo < tolerance * abs(lo)) & ~beyond)

        self.tighten(np.flatnonzero(doubt(None, self.lo, self.hi)), doubt)
        return self.middles()

    def middles(self, places: Array | slice = slice(None)) -> Array:
        """Halfway between the bounds as they now stand."""
        lo, hi = self.lo[places], self.hi[places]
        with np.errstate(invalid="ignore"):
            return np.where(lo < hi, lo / 2 + hi / 2, lo)


def _intersection(old: Bounds, new: Bounds) -> Bounds:
    """Earlier tiers may know a side that later ones cannot see, as of 1 - e^-1000."""
    both_open = (old[0] < old[1]) & (new[0] < new[1])
    point = np.where(new[0] < new[1], old[0], new[0])
    lo = np.where(both_open, np.maximum(old[0], new[0]), point)
    hi = np.where(both_open, np.minimum(old[1], new[1]), point)
    empty = ~np.where(both_open, lo < hi, _holds(old, point) & _holds(new, point))
    if empty.any():
        first, second = ([float(ends[empty.argmax()]) for ends in bounds] for bounds in (old, new))
        raise LabError(
            f"a fault in the lab: two enclosures of one exact value disagree, {first} and {second}"
        )
    return lo, hi


def _holds(bounds: Bounds, x: Array) -> Array:
    lo, hi = bounds
    same = ((lo == x) & (np.signbit(lo) == np.signbit(x))) | (np.isnan(lo) & np.isnan(x))
    inside = ((lo < x) & (x < hi)) | ((lo == -INF) & (hi == INF))
    return np.asarray(np.where(lo < hi, inside, same))


class Formula:
    """An elementwise real form with one output, to be evaluated on flat inputs, block after block.

    Every block of a `large` job goes through the tile driver, however short, so that all get the same tiers.
    """

    def __init__(self, real: Program, large: bool = False) -> None:
        # Any length will do, so long as it is the same for all that is not a constant.
        self.real, self._large = real.resized(2), large or tiled.cancels(real)
        self._positions = {
            number: instr.attrs["position"]
            for number, instr in enumerate(real.instructions)
            if instr.kind == "input"
        }
        self._stage = Stage(self.real, len(real.instructions) - 1, self._positions)

    def __call__(self, operands: Sequence[Array]) -> Enclosure:
        data, size = {number: operands[place] for number, place in self._positions.items()}, operands[0].size
        dtypes = tuple((number, array.dtype) for number, array in data.items())
        stage = tiled.last_stage(self.real, dtypes) if self._large and size else None
        if stage and stage.leaves <= data.keys():
            inputs = stage.inputs({number: [array] for number, array in data.items()})
            return Enclosure(tiled.Work(stage, size, inputs), self.real, operands, formula=self)
        leaves = [fast_tier.load(data[leaf]) for leaf in self._stage.leaves]
        return Enclosure(self._stage.run_in_parts(leaves, size), self.real, operands)


class MpmathFormula:
    """A user's function on mpmath numbers. Its answers are taken on trust: nothing is certified."""

    PRECISION = 400

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, operands: Sequence[Array]) -> Enclosure:
        rows = zip(*map(exact_numbers, operands), strict=True)
        with MPMATH_LOCK, mpmath.workprec(self.PRECISION):
            lo, hi = np.array([self._enclose(row) for row in rows]).reshape(-1, 2).T.copy()
        return Enclosure((lo, hi))

    def _enclose(self, row: Sequence[float]) -> Interval:
        try:
            value = self._evaluate(row)
            if value == 0 and any(x == 0 and np.signbit(x) for x in row):
                # mpmath has no -0, so ask on which side the function leaves zero.
                beside = self._evaluate([np.copysign(TINY, x) if x == 0 else x for x in row])
                return (-0.0, -0.0) if beside < 0 else (0.0, 0.0)
        except ArithmeticError:
            return -INF, INF
        if not mpmath.isfinite(value):
            return float(value), float(value)
        return reals.bounds(reals.Span(value._mpf_, value._mpf_))

    def _evaluate(self, row: Sequence[float]) -> Any:
        try:
            value = mpmath.mpmathify(self._function(*map(mpmath.mpf, row)))
        except ValueError:
            return mpmath.mpf(NAN)
        except (TypeError, AttributeError) as error:
            raise LabError(
                f"a callable reference must take {len(row)} mpmath number(s) and return one: {error}. For "
                "a torch or NumPy function, use pl.from_torch, pl.from_numpy or pl.golden (--reference-as)"
            ) from error
        return value.real if value.imag == 0 else mpmath.mpf(NAN)
