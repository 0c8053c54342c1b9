"""The functions of a compiled kernel, and the direct calls between them."""

import functools
from pathlib import Path
from typing import Any

import numpy as np
from elftools.elf.elffile import ELFFile

from precisionlab.formats.format import Array

_SYMBOL = np.dtype(
    [("name", "<u4"), ("info", "u1"), ("other", "u1"), ("section", "<u2"), ("value", "<u8"), ("size", "<u8")]
)
_FUNCTION = 2


class MachineCode:
    """On a processor other than x86-64 and AArch64 it finds no calls."""

    def __init__(self, executable: Path) -> None:
        with executable.open("rb") as file:
            elf: Any = ELFFile(file)
            symbols = np.frombuffer(elf.get_section_by_name(".symtab").data(), _SYMBOL)
            self._names, text = elf.get_section_by_name(".strtab").data(), elf.get_section_by_name(".text")
            code, start = np.frombuffer(text.data(), np.uint8), text["sh_addr"]
            places, self._length, distances = _calls(code, elf["e_machine"])
        symbols = symbols[(symbols["info"] & 15 == _FUNCTION) & (symbols["value"] > 0)]
        addresses, first = np.unique(symbols["value"], return_index=True)
        self.functions: Array = addresses.astype(np.int64)
        """Where each begins, in order."""
        self._name_offsets = symbols["name"][first]
        targets = places + start + distances
        # Bytes inside another instruction may look like a call, but hardly like a call of a function.
        is_call = np.isin(targets, self.functions)
        self._calls, self._targets = places[is_call] + start, targets[is_call]

    def _name(self, function: int) -> bytes:
        offset = int(self._name_offsets[function])
        return bytes(self._names[offset : self._names.index(b"\0", offset)])

    def calls_of(self, name: bytes) -> Array:
        """Where each begins, in order."""
        found = [
            n for n, offset in enumerate(self._name_offsets.tolist()) if self._names.startswith(name, offset)
        ]
        return np.asarray(self._calls[np.isin(self._targets, self.functions[found])])

    def callee_at(self, address: int) -> str:
        """The mangled name of what the instruction at this address calls. Empty if it is no direct call."""
        call = int(np.searchsorted(self._calls, address, "right")) - 1
        if call < 0 or address >= self._calls[call] + self._length:
            return ""
        return self._name(int(np.searchsorted(self.functions, self._targets[call]))).decode(errors="replace")


def _calls(code: Array, machine: str) -> tuple[Array, int, Array]:
    """Where a call may begin, how long one is, and how far from there its target lies."""
    if machine == "EM_X86_64":
        places = np.flatnonzero(code[:-4] == 0xE8)
        return places, 5, 5 + code[places[:, None] + np.arange(1, 5)].view("<i4")[:, 0].astype(np.int64)
    words = code[: code.size // 4 * 4].view("<i4")
    places = np.flatnonzero((words >> 26 & 0x3F == 0x25) & (machine == "EM_AARCH64"))
    return 4 * places, 4, (words[places] << 6 >> 4).astype(np.int64)


machine_code = functools.lru_cache(maxsize=16)(MachineCode)
