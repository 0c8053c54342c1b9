"""Compile the project's own C++ with warnings as errors. Users' builds turn warnings off."""

import sys
from dataclasses import replace

from precisionlab import LabError
from precisionlab.frontends.ascendc.headers import INCLUDE
from precisionlab.frontends.ascendc.host_build import runner_unit
from precisionlab.frontends.ascendc.kernel_build import kernel_unit, recorder_unit
from precisionlab.frontends.ascendc.launch import ASCEND_910B, ASCEND_950, Launch
from precisionlab.frontends.ascendc.toolchain import Unit, compile_units

WARNINGS = ("-Wall", "-Wextra", "-Werror", "-O0")
HOST = (
    "lab_host.h",
    "lab/kernel_tiling.h",
    "lab/library_tiling.h",
    "lab/prototypes.h",
    "../host_fallback/log/log.h",
    "../host_fallback/dlog_pub.h",
    "../host_fallback/nlohmann/json.hpp",
)
KERNEL = '#include "kernel_operator.h"\n#define PL_TILING_FIELDS\n#include "../glue/lab_tiling.h"\n'


def units() -> list[Unit]:
    host = replace(
        runner_unit(), source="".join(f'#include "{name}"\n' for name in HOST), name="the host headers"
    )
    kernels = [kernel_unit(Launch(KERNEL, (), 1, chip, INCLUDE)) for chip in (ASCEND_950, ASCEND_910B)]
    return [runner_unit(), host, recorder_unit(), *kernels]


def with_warnings(unit: Unit) -> Unit:
    return replace(unit, flags=(*(flag for flag in unit.flags if flag != "-w"), *WARNINGS), prefix=None)


try:
    compile_units([with_warnings(unit) for unit in units()])
except LabError as error:
    sys.exit(str(error))
