"""The machine code that NVIDIA's assembler makes of PTX. toolchain/assembler.py obtains it."""

import re
from dataclasses import dataclass, field

REGISTER = re.compile(r"\bR\d+")


@dataclass(frozen=True)
class MachineInstruction:
    """One SASS instruction. `place` is the offset of its PTX instruction in the text, or -1."""

    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[str, ...]
    place: int
    # For each operand, what last wrote its register, in the order of the listing.
    origins: tuple["MachineInstruction | None", ...] = field(compare=False, repr=False)

    @property
    def is_packed(self) -> bool:
        """Whether it works on both 16-bit halves of a register, or joins two."""
        whole = any(REGISTER.search(item) and ".H" not in item for item in self.operands[1:])
        return self.opcode == "PRMT" or (self.opcode in ("HADD2", "HMUL2", "HFMA2") and whole)


# The machine instructions that each PTX instruction became, by its offset in the text.
MachineCode = dict[int, list[MachineInstruction]]
