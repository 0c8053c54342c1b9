"""The chip: a machine whose instructions give the bits that the hardware would."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn
from weakref import WeakKeyDictionary

import numpy as np

from precisionlab.chip import integers, matrix, routines, tiled
from precisionlab.chip.casts import KEEP_NAN, converter
from precisionlab.chip.inlining import formula_of
from precisionlab.chip.library import FORMULAS
from precisionlab.chip.models import PRIMITIVES, Intrinsic, Models, models_of, spell_intrinsic
from precisionlab.chip.profile import Entry, Profile
from precisionlab.chip.profiles import get_profile
from precisionlab.chip.routines import Routine
from precisionlab.chip.unit import scalar
from precisionlab.core.errors import LabError, Unsupported, choose
from precisionlab.core.interrupts import interruptible
from precisionlab.core.memory import require_memory
from precisionlab.formats.arrays import as_array
from precisionlab.formats.bits import rounded_to
from precisionlab.formats.format import FP32, Array, FormatLike, get_format
from precisionlab.formats.host import require_ieee_host
from precisionlab.program.evidence import weakest
from precisionlab.program.kernel import SOLE_OUTPUT
from precisionlab.program.machine import Machine
from precisionlab.program.marks import Marked, marks_after
from precisionlab.program.moves import VIEWS, moved
from precisionlab.program.ops import OPS
from precisionlab.program.options import BITWISE_OPS
from precisionlab.program.program import Instr, Program

if TYPE_CHECKING:
    from precisionlab.chip.calibration import Calibration, Capture

_SETTINGS = ("name", "intrinsic", "saturate", "cores", "calibration")
_ENTRIES: WeakKeyDictionary[Program, dict["Chip", list[Entry]]] = WeakKeyDictionary()


class Run(NamedTuple):
    """What a Program gave on a chip."""

    outputs: dict[str, Marked]
    evidence: str
    values: dict[int, Marked]
    """By instruction number: the outputs, or on request every value."""


class _ChipType(type):
    def __instancecheck__(cls, thing: object) -> bool:
        """Inside a kernel, `m` counts as a chip while it is traced for one."""
        return thing.is_for_chip() if isinstance(thing, Machine) else super().__instancecheck__(thing)


class Chip(metaclass=_ChipType):
    """An emulated chip. Its instructions take and return NumPy arrays, whose dtype is the format.

    name: `ascend950` (the default), `ascend910b`, or `ieee`, which rounds every operation correctly.
    intrinsic: the model of the raw div, sqrt, exp and ln: `rate_matched` (the default), `nearest`,
        `toward_zero` or `away`; or a mapping such as {"div": "away"}, which leaves the rest `nearest`.
    saturate: whether infinite fp16 results and narrowing casts become the largest finite value, and NaN 0.
    cores: vector cores, on which some operators' summation order depends.
    calibration: results captured on a device, or their file. It supplies `name` and `intrinsic` if omitted.
    """

    name: str
    saturate: bool
    cores: int
    calibration: "Calibration | None"
    profile: Profile
    models: Models
    """The model that each primitive really runs under."""
    _intrinsic: str | dict[str, str]

    def __init__(
        self,
        name: str | None = None,
        *,
        intrinsic: Intrinsic | None = None,
        saturate: bool = False,
        cores: int = 64,
        calibration: "Calibration | str | os.PathLike[str] | None" = None,
    ) -> None:
        measured = None
        if calibration is not None:
            from precisionlab.chip.calibration import as_calibration  # it loads pydantic

            measured = as_calibration(calibration)
        profile = get_profile(name if name is not None else measured.chip if measured else "ascend950")
        if measured and get_profile(measured.chip) is not profile:
            raise LabError(f"the calibration was measured on {measured.chip}, not on {profile.name}")
        if intrinsic is None:
            intrinsic = "rate_matched"
            if measured and measured.models:
                intrinsic = {**dict.fromkeys(PRIMITIVES, intrinsic), **measured.models}
        if saturate not in (True, False):
            raise LabError(f"saturate is {saturate!r}; give True or False")
        if isinstance(cores, bool) or not isinstance(cores, Integral) or cores < 1:
            raise LabError(f"cores is {cores!r}; give a whole number from 1")
        vars(self).update(
            name=profile.name,
            saturate=bool(saturate),
            cores=int(cores),
            calibration=measured,
            profile=profile,
            models=models_of(intrinsic) if profile.has_models else Models(),
            _intrinsic=spell_intrinsic(intrinsic),
        )

    @property
    def intrinsic(self) -> str | dict[str, str]:
        return self._intrinsic if isinstance(self._intrinsic, str) else dict(self._intrinsic)

    def replace(self, **changes: Any) -> "Chip":
        """A chip like this one, with some settings changed."""
        changed = {choose("chip setting", name, _SETTINGS): value for name, value in changes.items()}
        return Chip(**{**self._settings(), **changed})

    def entries(self, op: str | None = None, format: FormatLike = None) -> list[Entry]:
        """What this chip has: an entry for each instruction, operand format and mode."""
        wanted = None if format is None else get_format(format)
        return [row for row in self.profile.entries if op in (None, row.op) and wanted in (None, row.format)]

    @property
    def casts_float64(self) -> bool:
        return self.profile.casts_float64

    def describe(self, instr: Instr) -> Entry:
        """The entry that serves an instruction, with its evidence, bound, cost and flushing."""
        if instr.op == "function":
            raise Unsupported(
                f"no chip has {instr.attrs['name']} here: it runs only on the exact machine, in a reference "
                "or through pl.correctly_rounded"
            )
        attrs, formats = instr.attrs, (instr.source, instr.format)
        mode = attrs.get("algo") or attrs.get("mode") or attrs.get("order") or attrs.get("variant")
        if instr.op == "mx_matmul":  # its exact scaling steps too
            formats = instr.source, FP32
        elif instr.op in BITWISE_OPS:  # `source` is narrower where they run on the parts of an element
            formats = instr.source, instr.source
        elif instr.op != "cast" and attrs.get("saturate"):
            mode = "saturate"
        try:
            if instr.op in FORMULAS:
                return self._describe_formula(instr)
            entry = self.profile.find(instr.op, *formats, mode, attrs.get("form", "count"))
            weaker = entry.evidence_saturating if self.saturate else ""
            return entry._replace(evidence=weaker) if weaker else entry
        except Unsupported as lack:
            if attrs.get("or_multiply"):
                entry = self.describe(instr._replace(op="mul", attrs={}))
                # An integer product with -1 wraps just as a negation does.
                return (
                    entry._replace(op="neg")
                    if entry.format.is_integer
                    else entry._replace(algorithm="times minus one")
                )
            raise Unsupported(f"{lack} (at {instr.site})" if instr.site.line else str(lack)) from None

    def _describe_formula(self, instr: Instr) -> Entry:
        formula = formula_of(self, instr)
        inside = self.entries_of(formula)
        evidence = weakest([formula.evidence, *(entry.evidence for entry in inside)])
        flushes = any(entry.flushes and entry.format is instr.source for entry in inside)
        call = self.name, instr.op, instr.source, instr.format, None
        return Entry(*call, "formula", evidence, "none", bound_steps=None, flushes=flushes)

    def entries_of(self, program: Program) -> list[Entry]:
        """The distinct entries that a Program uses, inside its library functions too.

        Whatever the chip lacks is refused here.
        """
        known = _ENTRIES.setdefault(program, {})
        if self not in known:
            known[self] = self._find_entries(program)
        return list(known[self])

    def _find_entries(self, program: Program) -> list[Entry]:
        for composite in sorted(program.requires, key=str):
            self.profile.find(*composite)
        found: list[Entry] = []
        for instr in program.steps.values():
            entry = self.describe(instr)
            found += self.entries_of(formula_of(self, instr)) if instr.op in FORMULAS else [entry]
        return list(dict.fromkeys(found))

    @interruptible
    def matmul_bound(
        self, a: Any, b: Any, c: Any = None, *, hf32: Any = False, accumulation: Any = None
    ) -> Array:
        """For each output of the same `matmul` call, a float64 bound on its distance from a @ b + c.

        It holds for the accumulation model, while nothing overflows. It is not a promise about a device.
        """

        m = Machine(self)
        program = m.finish({"bound": m.matmul(a, b, c, hf32=hf32, accumulation=accumulation)})
        product = program.output("bound")
        require_memory(8 * math.prod(product.shape), "the bound")
        operands = [self.load(program[arg], ()) for arg in product.args]
        return matrix.error_bound(self.matrix_model(product), *operands)

    @interruptible
    def run_program(
        self, program: Program, inputs: Sequence[Any], *, keep: bool = False, large: bool = False
    ) -> Run:
        """`large` says that this is one block of a large job, for the tile driver, as large arrays are."""
        require_ieee_host()
        self.entries_of(program)
        made = (instr for instr in program.instructions if instr.args and instr.op not in VIEWS)
        held = (*made, *map(program.output, program.outputs))
        sizes = (math.prod(instr.shape) * instr.format.dtype.itemsize for instr in held)
        require_memory(max(sizes, default=0), "the largest array of this computation")
        levels = {program.evidence, "measured" if program.steps else "documented"}

        def step(instr: Instr, operands: list[Marked]) -> Marked:
            arrays = [operand.values for operand in operands]
            if instr.computes:
                values = self.execute(instr, arrays, levels)
            elif arrays:
                values = moved(instr, arrays) if instr.kind == "move" else arrays[0]
            else:
                values = self.load(instr, inputs)
            return Marked(values, marks_after(instr, operands))

        if not keep and (large or tiled.is_large(program)):
            plan = tiled.plan_for(program, self)
            values = {program.outputs[name]: value for name, value in plan.run(step).items()}
            levels |= plan.levels
        else:
            values = program.run(step, keep=keep)
        return Run(
            {name: values[number] for name, number in program.outputs.items()}, weakest(levels), values
        )

    def load(self, instr: Instr, inputs: Sequence[Any]) -> Array:
        """The array of an input or a constant."""
        if instr.kind == "input":
            return as_array(inputs[instr.attrs["position"]])
        value, format = instr.attrs["value"], instr.format
        if isinstance(value, np.ndarray):
            return value if value.dtype == format.dtype else rounded_to(value, format)
        return scalar(value, format)

    def execute(self, instr: Instr, arrays: Sequence[Array], levels: set[str] | None = None) -> Array:
        """One instruction that computes. Its evidence level is added to `levels`."""
        if instr.op in FORMULAS:
            run = self.run_program(formula_of(self, instr, [array.shape for array in arrays]), arrays)
            if levels is not None:
                levels.add(run.evidence)
            return run.outputs[SOLE_OUTPUT].values
        entry, captured = self.describe(instr), list[bool]()
        if instr.kind == "matmul" and instr.format.is_integer:
            result = matrix.multiply_integers(*arrays)
        elif instr.op == "mx_matmul" and instr.kind == "elementwise":
            result = matrix.scaled(*arrays)
        elif instr.kind == "matmul":
            result = matrix.multiply(self.matrix_model(instr), instr.shape, *arrays)
            result = np.nan_to_num(result, copy=False) if self.saturate else result
        elif instr.kind == "reduce" and instr.format.is_integer:
            result = integers.reduced(instr.op, arrays[0])
        elif instr.kind == "reduce":
            unit = routines.unit_for(self.profile, entry, self.models, self.saturate)
            result = routines.run_reduction(entry, unit, arrays[0], instr.attrs["group"], instr.shape)
        else:
            if instr.op in BITWISE_OPS:
                entry = entry._replace(format=instr.format, result=instr.format)
            routine = _routine(self.profile, self.models, self.saturate, entry, tuple(instr.attrs.items()))
            if capture := self.capture_for(entry):
                routine = _overridden(routine, capture, captured)
            if self.saturate:
                routine = routines.saturating(entry, routine)
            result = routines.run_elementwise(entry, routine, arrays, instr.shape)
        if levels is not None:
            levels.add("measured" if captured and all(captured) else entry.evidence)
        return result

    def capture_for(self, entry: Entry) -> "Capture | None":
        capture = (
            None if self.calibration is None else self.calibration.captures.get((entry.op, entry.format.name))
        )
        if capture is None or entry.result is not entry.format or entry.op in ("cast", "neighbour"):
            return None
        default = self.profile.find(entry.op, entry.format, entry.result)
        return capture if entry.algorithm == default.algorithm else None

    def matrix_model(self, instr: Instr) -> matrix.MatrixModel:
        return matrix.matrix_model(self.profile, self.describe(instr).format, **instr.attrs)

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _SETTINGS}

    def _identity(self) -> tuple[object, ...]:
        return self.name, models_of(self._intrinsic), self.saturate, self.cores, self.calibration

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Chip) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash((self.name, self.models, self.saturate, self.cores))

    def __setattr__(self, name: str, _value: object) -> NoReturn:
        raise AttributeError(f"a Chip cannot be changed; make another with chip.replace({name}=...)")

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(Chip, **self._settings()), ()

    def __repr__(self) -> str:
        usual = {"name": self.name, "saturate": False, "cores": 64, "calibration": None}
        shown = [
            f"{name}={value!r}" for name, value in self._settings().items() if usual.get(name, ...) != value
        ]
        return f"Chip({self.name!r}, {', '.join(shown)})"

    if TYPE_CHECKING:  # the instructions, which are added below

        def __getattr__(self, name: str) -> Callable[..., Array]: ...


def _eager(name: str) -> Callable[..., Array]:
    """An instruction or a move on arrays, as a Program that is run at once."""

    @functools.wraps(getattr(Machine, name))
    def call(self: Chip, *operands: Any, **options: Any) -> Array:
        m = Machine(self)
        program = m.finish({name: getattr(m, name)(*operands, **options)})
        values = self.run_program(program, ()).outputs[name].values
        return values if program.output(name).computes else values.copy()

    return call


for _name in (
    *OPS,
    "const",
    "reshape",
    "transpose",
    "broadcast",
    "take",
    "concat",
    "scatter",
    "pad",
    "undefined",
    "padding",
):
    setattr(Chip, _name, _eager(_name))


def as_chip(chip: Chip | str | None) -> Chip:
    """A chip from itself, its name, or None for the default."""
    return chip if isinstance(chip, Chip) else Chip(chip)


@functools.lru_cache(maxsize=4096)
def _routine(
    profile: Profile, models: Models, saturate: bool, entry: Entry, attrs: tuple[tuple[str, Any], ...]
) -> Routine:
    options = dict(attrs)
    if entry.algorithm in integers.ALGORITHMS:
        return integers.routine_for(entry, options)
    if entry.op != "cast":
        unit = routines.unit_for(profile, entry, models, saturate)
        return routines.elementwise_routine(entry, unit, options)
    chosen = options["saturate"]
    if chosen not in (None, True, False, KEEP_NAN):
        raise LabError(f"cast: saturate is {chosen!r}; give True, False or {KEEP_NAN!r}")
    if chosen is None:
        chosen = saturate or entry.result.is_integer
    return converter(entry, chosen, signed_zero=profile.signed_whole_zero)


def _overridden(routine: Routine, capture: "Capture", captured: list[bool]) -> Routine:
    def run(*codes: Array) -> Array:
        results = routine(*codes)
        captured.append(capture.override(codes, results))
        return results

    return run
