"""The errors for PTX that is malformed, or that the emulator will not run."""

from ulpcheck.errors import BackendError, UsageError
from ulpcheck.ptx.syntax import Instruction

_FAMILIES = {
    "clusters": "mapa getctarank",
    "barriers in memory": "mbarrier",
    "tensor operations": "mma wmma wgmma tcgen05 movmatrix tensormap",
    "textures": "tex tld4 txq suld sust sured suq",
}


class MalformedPtx(UsageError):
    """A line of PTX makes no sense to ulpcheck. The assembler may yet accept it."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"PTX line {line}: {problem}.")
        self.line = line


def unsupported(instruction: Instruction, what: str = "") -> BackendError:
    family = (name for name, codes in _FAMILIES.items() if instruction.opcode in codes.split())
    return BackendError(
        f"The emulator does not support {what or next(family, 'this instruction')} "
        f"({instruction.name}, PTX line {instruction.line}). Run this kernel with --backend cuda."
    )


def malformed(instruction: Instruction, problem: str) -> MalformedPtx:
    return MalformedPtx(instruction.line, f"{instruction.name} {problem}")
