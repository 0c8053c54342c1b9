"""The rules that all of a kernel's instructions share, and what a kernel may ask and say as it is traced."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FrameType
from typing import Any

from precisionlab.core.errors import LabError, OperandError, ShapeError, Unsupported, choose
from precisionlab.formats.arrays import Shape, array_digest, as_array
from precisionlab.formats.format import FP32, FP64, Array, Format, format_of
from precisionlab.program.builder import Builder
from precisionlab.program.evidence import weakest
from precisionlab.program.moves import common_shape
from precisionlab.program.ops import ALGO_OPS, OPS
from precisionlab.program.options import ALGO
from precisionlab.program.program import Instr, Listing, Program, SiteKey, chip_fact
from precisionlab.program.sites import Site, call_site
from precisionlab.program.value import Operand, Value, is_number

MOST_INSTRUCTIONS = 1 << 22
_MOST_ON_GENERATED_INPUTS = 1 << 17


class Tracer(Builder):
    """Records instructions. With no `chip` it traces a reference, which no chip will run."""

    def __init__(self, chip: Any = None, *, cores: int = 64, default_format: Format = FP32) -> None:
        super().__init__()
        self.default_format = default_format
        """For instructions whose operands are all Python scalars: that of the kernel's first input."""
        self.listings: dict[str, Listing] = {}
        self.generated = False
        """Whether the inputs are generated later, so that there is no data to read."""
        self.refusals, self.most_refusals = 0, 0
        """What the chip lacks is refused at once, up to this often, as the kernel may try another way."""
        self.round_trip: Callable[..., tuple[Array, Array]] | None = None
        """See `Program.round_trip`."""
        self._chip, self._cores = chip, cores
        self._data: dict[int, Array] = {}
        self._guards: dict[str, Any] = {}
        self._requires: set[tuple[str, Format, Format]] = set()
        self._evidence, self._notes, self._needs_reference = "measured", list[str](), ""
        self._modes: Mapping[str, str | None] = {}
        self._site: Site | None = None
        # For each kernel now running, outermost first: its caller, and the modes that advice gave its sites.
        self._kernels: list[tuple[FrameType, Mapping[SiteKey, str | None]]] = []

    def read_chip(self, fact: str) -> Any:
        """A fact of the chip. The Program then holds only for chips that agree on it."""
        if self._chip is None:
            raise AttributeError(f"the exact machine has no {fact}")
        return self._guards.setdefault(fact, chip_fact(self._chip, fact))

    def is_for_chip(self) -> bool:
        """A kernel that asks must be traced again to serve as its own reference."""
        return self._chip is not None and self.read_chip("is_chip")

    @property
    def cores(self) -> int:
        """Vector cores, on which some operators' summation order depends."""
        return self._cores if self._chip is None else int(self.read_chip("cores"))

    @property
    def chip(self) -> Any:
        return self.read_chip("chip")

    def concrete(self, value: Value) -> Array:
        """An input's data. The Program then holds only for that data."""
        if self.generated or value.number not in self._data:
            raise ShapeError("it reads the data of an input" if self.generated else "only an input has data")
        self._guards.setdefault("inputs", {})[value.number] = array_digest(self._data[value.number])
        return self._data[value.number]

    def note(self, *sentences: str) -> None:
        """What a reader of this run's results should know."""
        self._notes += sentences

    def limit_evidence(self, level: str) -> None:
        self._evidence = weakest([self._evidence, level])

    def lose_meaning(self, reason: str) -> None:
        """Say that this Program, run exactly, is not the function that the kernel stands for."""
        self._needs_reference = self._needs_reference or reason

    @contextlib.contextmanager
    def _setting(self, name: str, value: Any) -> Iterator[None]:
        earlier = getattr(self, name)
        setattr(self, name, value)
        try:
            yield
        finally:
            setattr(self, name, earlier)

    def modes(self, **algos: str | None) -> contextlib.AbstractContextManager[None]:
        """`with m.modes(div="PRECISION_0ULP_FTZ_FALSE"):` sets the `algo` of each call that names none."""
        named = {choose("instruction with modes", op, ALGO_OPS, {"log": "ln"}): algos[op] for op in algos}
        return self._setting("_modes", {**self._modes, **{op: ALGO.check(named[op]) for op in named}})

    def at(self, site: Site) -> contextlib.AbstractContextManager[None]:
        """Instructions issued inside are written at this site, and not where Python calls them."""
        return self._setting("_site", site)

    def run_body(self, body: Any, advice: Mapping[SiteKey, str | None], *, own_modes: bool) -> Any:
        """Call one kernel's body. With `own_modes`, the caller's `modes` do not reach into it."""
        kernels = [*self._kernels, (sys._getframe(), advice)]
        with self._setting("_kernels", kernels), self._setting("_modes", {} if own_modes else self._modes):
            return body()

    def input(self, position: int, data: Array) -> Value:
        value = self.emit("input", "input", (), {"position": position}, format_of(data), data.shape)
        self._data[value.number] = data
        return value

    def finish(self, outputs: Mapping[str, Value]) -> Program:
        numbers = {name: value.number for name, value in outputs.items()}
        facts = frozenset(self._requires), self._evidence, tuple(dict.fromkeys(self._notes))
        program = Program(
            tuple(self.instructions),
            numbers,
            self._guards,
            *facts,
            self._needs_reference,
            self.round_trip,
            self.listings,
        )
        # An unused sum must not keep an elementwise kernel from streaming.
        return program.pruned() if not program.is_elementwise and program.pruned().is_elementwise else program

    def append(self, instr: Instr) -> Value:
        most = _MOST_ON_GENERATED_INPUTS if self.generated else MOST_INSTRUCTIONS
        if len(self.instructions) >= most:
            raise LabError(
                f"the kernel issues over {most:,} instructions; work on whole arrays, not elements"
            )
        if instr.computes and self._kernels:
            instr = instr._replace(site=self._site or call_site(self._kernels[0][0]))
        if instr.op in ALGO_OPS:
            algo = instr.attrs["algo"] or self._modes.get(instr.op)
            for caller, advice in reversed(self._kernels):
                if advice:
                    algo = advice.get((instr.op, (self._site or call_site(caller)).as_written.portable), algo)
            instr = instr.with_attrs(algo=algo)
        if instr.computes:
            self._require(lambda: self._chip.describe(instr))
        return super().append(instr)

    def _require(self, find: Callable[[], object]) -> None:
        try:
            if self.refusals < self.most_refusals:
                find()
        except Unsupported:
            self.refusals += 1
            for fact in ("name", "is_chip"):
                self.read_chip(fact)
            raise

    def _kept(self, array: Array) -> Array:
        """A kernel may go on to change its array, and the Program runs later."""
        return array.copy() if self._kernels else array

    def value(self, operand: Operand, scalar_format: Format | None = None) -> Value:
        if isinstance(operand, Value):
            if operand.machine is not self:
                raise OperandError("this value belongs to another machine; use the kernel's own `m`")
            if operand.is_outdated:
                raise OperandError(
                    "this value was changed in place through another view of it, such as a slice; "
                    "write a = a + b, not a += b"
                )
            return operand
        if is_number(operand):
            return self.constant(operand, scalar_format or self.default_format)
        array = as_array(operand)
        return self.constant(self._kept(array), format_of(array))

    def _alike(self, op: str, *operands: Operand, otherwise: Format | None = None) -> tuple[Value, ...]:
        """The operands as values of one format, which Python scalars take from the others."""
        given = [None if is_number(operand) else self.value(operand) for operand in operands]
        formats = list(dict.fromkeys(value.format for value in given if value is not None))
        if len(formats) > 1:
            raise OperandError(
                f"{op}: the operands are {' and '.join(map(str, formats))}; cast them to one format first"
            )
        format = formats[0] if formats else otherwise
        return tuple(
            self.value(operand, format) if value is None else value
            for operand, value in zip(operands, given, strict=True)
        )

    def _issue(
        self,
        op: str,
        operands: Sequence[Value],
        attrs: Mapping[str, Any],
        format: Format | None = None,
        shape: Shape | None = None,
    ) -> Any:
        """The result is like the last operand and elementwise, unless said otherwise."""
        if op != "cast" and any(operand.format is FP64 for operand in operands):
            raise OperandError(
                f"{op}: no chip computes in float64. Convert first, with x.astype(np.float32) "
                "or pl.Chip('ieee').cast(x, 'fp32')"
            )
        if shape is None:
            shape = common_shape(op, [operand.shape for operand in operands])
        kind = OPS[op].kind if op in OPS else "elementwise"
        return self.emit(op, kind, operands, attrs, format or operands[-1].format, shape)
