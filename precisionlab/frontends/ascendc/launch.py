"""What the host side hands to the recorder: one kernel, ready to compile, with its arguments."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

DEFAULT_TIMEOUT = 120.0
"""CPU seconds that a kernel may run."""


COMPUTED_SHAPES = "of shapes"
SHAPE_WORDS = 9
"""For each output whose shape the kernel computes: its rank in the low bits of a word, and then its sizes."""


@dataclass(frozen=True)
class Platform:
    """The facts about a chip that source code can see."""

    name: str
    ub_bytes: int
    """Of the unified buffer, as tiling is told."""
    whole_ub_bytes: int
    """With the part that the toolkit keeps for itself."""
    macros: Mapping[str, str]


_EVERY_CHIP = {"ASC_DEVKIT_MAJOR": "9", "ASC_DEVKIT_MINOR": "1", "__DAV_VEC__": "1"}

ASCEND_950 = Platform(
    "ascend950",
    253952,
    256 << 10,
    {**_EVERY_CHIP, "__CCE_AICORE__": "310", "__NPU_ARCH__": "3510", "__DAV_C310__": "1"},
)
ASCEND_910B = Platform(
    "ascend910b",
    196352,
    192 << 10,
    {**_EVERY_CHIP, "__CCE_AICORE__": "220", "__NPU_ARCH__": "2201", "__DAV_C220_VEC__": "1"},
)
CHIP_NAMES = {
    ASCEND_950.name: ("ascend950", "ascend910_95"),
    ASCEND_910B.name: ("ascend910b", "ascend910_93"),
}
"""How they begin in a definition, and in the names of folders."""


def platform_of(chip_name: str) -> Platform:
    """The `ieee` chip runs the source that was written for the 950."""
    return ASCEND_910B if chip_name == ASCEND_910B.name else ASCEND_950


@dataclass(frozen=True)
class Input:
    name: str


@dataclass(frozen=True)
class Output:
    name: str
    shape: tuple[int, ...]
    format: str
    shares: str | None = None
    """The input whose memory this output is."""
    initial: float | None = None
    """What the framework fills it with before the kernel starts. Otherwise it starts unwritten."""
    smaller_shapes: tuple[tuple[int, ...], ...] = ()
    """Where the shape is not known: the output takes the first of these that holds all that was written."""
    shape_is_guessed: bool = False
    shape_is_computed: bool = False
    """Then `shape` is the largest, and the kernel writes the real one into the output COMPUTED_SHAPES."""


@dataclass(frozen=True)
class Absent:
    """An optional argument that was left out: a null pointer."""


@dataclass(frozen=True)
class Workspace:
    size: int


@dataclass(frozen=True)
class Tiling:
    data: bytes


@dataclass(frozen=True)
class TensorList:
    """The shapes and addresses of other arguments, as tensor_list.h reads them."""

    places: range
    shapes: tuple[tuple[int, ...], ...]

    @property
    def words(self) -> list[int]:
        """With zeros where the addresses will be."""
        words = []
        for index, shape in enumerate(self.shapes):
            words += [max(len(shape), 1) | (index or len(self.shapes)) << 32, *(shape or (1,))]
        return [8 * (1 + len(words)), *words, *[0] * len(self.shapes)]


Argument: TypeAlias = Input | Output | Absent | Workspace | Tiling | TensorList


@dataclass(frozen=True)
class Launch:
    unit: str
    """C++ text that defines `extern "C" void pl_entry(unsigned char** arguments)`. Every core calls it."""
    arguments: tuple[Argument, ...]
    blocks: int
    platform: Platform
    folder: Path
    """The user's folder. Reports show the innermost line that lies in it."""
    include_folders: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    paths: Mapping[Path, Path] = field(default_factory=dict)
    """For each folder that holds a copy, such as a git revision, the folder that reports name instead."""
    timeout: float = DEFAULT_TIMEOUT
    calls_file: Path | None = None
    """An existing file, to which the recorder adds the address of each basic block that runs."""

    @property
    def outputs(self) -> list[Output]:
        return [argument for argument in self.arguments if isinstance(argument, Output)]
