"""Constants of the toolkit's own implementation, which kernels use because its headers expose them.

Many kernels have constants of the same names. So one is declared only for a kernel that uses it and has none.
"""

import re

_NUMBERS = {"TWO": 2, "THREE": 3, "FOUR": 4, "FIVE": 5, "SIX": 6, "SEVEN": 7, "EIGHT": 8, "NINE": 9}
_NUMBERS |= {"TWELVE": 12, "SIXTEEN": 16, "THIRTY_TWO": 32, "FORTYEIGHT": 48}
_SATURATIONS = {"S": "SAT", "NS": "NO_SAT", None: "UNKNOWN"}
_ROUNDINGS = {"R": "RINT", "A": "ROUND", "F": "FLOOR", "C": "CEIL", "Z": "TRUNC", "H": "HYBRID"}
_NAMES = re.compile(
    rf"\b(?:{'|'.join(_NUMBERS)}"
    r"|[lL]ayoutZ(?:Sat(?P<before>S))?MrgZ(?:Rnd(?P<rounding>[RAFCZH]))?(?:Sat(?P<after>N?S))?)\b"
)


def inner_constants(kernel_text: str) -> str:
    """Their declarations, for this preprocessed kernel."""
    used = {match[0]: match for match in _NAMES.finditer(kernel_text)}
    return "".join(
        _declaration(match)
        for name, match in used.items()
        if not re.search(rf"\b{name}\s*(?:=(?!=)|\{{)", kernel_text)
    )


def _declaration(match: re.Match[str]) -> str:
    name = match[0]
    if name in _NUMBERS:
        return f"constexpr uint32_t {name} = {_NUMBERS[name]};\n"
    # The name of a cast's trait spells its fields.
    saturation = _SATURATIONS[match["before"] or match["after"]]
    rounding = f"CAST_{_ROUNDINGS[match['rounding']]}" if match["rounding"] else "UNKNOWN"
    fields = f"Reg::RegLayout::ZERO, Reg::SatMode::{saturation}, Reg::MaskMergeMode::ZEROING"
    return f"namespace AscendC {{ constexpr Reg::CastTrait {name} = {{{fields}, RoundMode::{rounding}}}; }}\n"
