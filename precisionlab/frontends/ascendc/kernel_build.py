"""Compiling a kernel against the lab's headers, and linking it with the recorder."""

from fnmatch import fnmatchcase
from pathlib import Path

from precisionlab.frontends.ascendc.compilers import find_compiler
from precisionlab.frontends.ascendc.launch import Launch
from precisionlab.frontends.ascendc.toolchain import Unit, compile_units, link

KERNEL_HEADERS = Path(__file__).resolve().with_name("include") / "kernel"
RECORDER = Path(__file__).resolve().with_name("recorder")

# Without optimisation every call is a real one, so a return address names its line.
_UNOPTIMISED = ("-std=c++20", "-O0", "-g1", "-w", "-fno-exceptions", "-fno-threadsafe-statics")
_AS_ON_A_DEVICE = ("-ffp-contract=off", "-fno-strict-aliasing", "-fwrapv", "-Wno-narrowing", "-fsigned-char")

# The compiler calls recorder/scalar.cpp before each load, store and division of scalar code, and at the
# start of each basic block.
_CLANG_FLAGS = (
    "-fno-sanitize=undefined",
    *("-Xclang", "-fsanitize=thread,integer-divide-by-zero"),
    *("-mllvm", "-tsan-instrument-read-before-write"),
    *("-Xclang", "-fsanitize-coverage-type=2", "-Xclang", "-fsanitize-coverage-trace-pc"),
    *("-Xclang", "-fsanitize-coverage-no-prune"),
)
# g++'s own thread flag misses a struct that is passed to a call or assigned from one.
_GCC_FLAGS = (
    "-fsanitize=kernel-address,integer-divide-by-zero",
    "--param=asan-instrumentation-with-call-threshold=0",
    "--param=asan-stack=0",
    "--param=asan-globals=0",
    "-fsanitize-coverage=trace-pc",
    "-finstrument-functions",
    "-finstrument-functions-exclude-file-list=/include/c++/",
    "-fpermissive",
)

_TOOLKIT_HEADERS = (
    "kernel_*.h",
    "basic_api/*",
    "adv_api/*",
    "lib/*",
    "utils/std/*",
    "impl/*",
    "reg_compute/*",
)


def toolkit_header(name: str) -> str | None:
    """The text that stands in for one of the toolkit's many kernel headers, or None if it is not one."""
    name = name.removeprefix("../")
    if name.startswith("simt_api/"):
        return '#include <math.h>\n#include "kernel_operator.h"\n'
    if name.startswith("c_api/"):
        return f"#error the lab does not run the C API ({name}): write the kernel with the C++ API\n"
    if any(fnmatchcase(name, pattern) for pattern in _TOOLKIT_HEADERS):
        return '#include "kernel_operator.h"\n'
    return None


def kernel_unit(launch: Launch) -> Unit:
    flags = _UNOPTIMISED + _AS_ON_A_DEVICE + (_GCC_FLAGS if find_compiler().family == "gcc" else _CLANG_FLAGS)
    defines = {"always_inline": "", **launch.platform.macros, **launch.defines}
    return Unit(launch.unit, flags, (KERNEL_HEADERS, *launch.include_folders), defines, name="the kernel")


def recorder_unit() -> Unit:
    """One unit, so that the work on a lane is inlined across files."""
    text = "".join(f'#include "{path.name}"\n' for path in sorted(RECORDER.glob("*.cpp")))
    flags = ("-std=c++20", "-O2", "-g0", "-fno-sanitize=undefined")
    return Unit(text, flags, (RECORDER, KERNEL_HEADERS), name="the recorder")


def build(launch: Launch) -> Path:
    """The executable that records this kernel."""
    return link(
        compile_units([kernel_unit(launch), recorder_unit()]), ("-rdynamic", "-ldl"), name="the kernel"
    )
