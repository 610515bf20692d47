"""What a kernel's parameters are, from their C++ types where known and from what the PTX does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from ulpcheck.ptx.instructions import FLOAT_TYPES
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import Address, Instruction, Operand, Routine, Variable, names
from ulpcheck.toolchain.nvrtc import Module

_THREAD = -1  # An origin, beside the parameters' positions.
_LOADS = ("ld", "ldu", "atom")
_STORES = ("st", "atom", "red", "cp")
_CPP_FLOATS = {("f", 2): "f16", ("g", 2): "bf16", ("f", 4): "f32", ("f", 8): "f64"}

Origins = Mapping[str, set[int]]


@dataclass(frozen=True)
class Parameter:
    size: int
    kind: str  # "pointer", "integer", "bits" (any number), "struct", or the name of a float dtype
    points_to: str = ""  # A dtype's name, if C++ says so.
    used: bool = True
    is_read: bool = False
    is_written: bool = False  # True as well where the pointer goes out of sight.
    is_const: bool = False
    bounds_threads: bool = False  # It is compared with a thread's index, as a count is.

    def __str__(self) -> str:
        if self.kind == "pointer":
            return "const " * self.is_const + (
                f"{self.points_to}*" if self.points_to else "pointer"
            )
        return self.kind if self.kind in FLOAT_TYPES else f"{self.kind} of {self.size} bytes"


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    required_block: tuple[int, ...]


def _sources(instruction: Instruction) -> Iterable[Operand]:
    """The operands that the result is computed from. A loaded value owes nothing to its address."""
    if instruction.opcode in (*_LOADS, *_STORES, "call"):
        loads_parameter = instruction.opcode == "ld" and "param" in instruction.name
        return instruction.operands[1:] if loads_parameter else ()
    return instruction.operands[1:]


def _bases(instruction: Instruction) -> Iterable[Operand]:
    """Those of them that could be a pointer which the result is an offset from."""
    if instruction.opcode == "mad":
        return instruction.operands[3:]
    return (
        _sources(instruction) if instruction.opcode in ("ld", "mov", "cvta", "add", "selp") else ()
    )


def _copies(instruction: Instruction) -> Iterable[Operand]:
    return _sources(instruction) if instruction.opcode in ("ld", "mov") else ()


def _of(origins: Origins, operands: Iterable[Operand]) -> set[int]:
    return {origin for item in operands for name in names(item) for origin in origins[name]}


def _trace(routine: Routine, follow: Callable[[Instruction], Iterable[Operand]]) -> Origins:
    """For each register, the parameters that reach it by way of the operands in `follow`."""
    origins: dict[str, set[int]] = defaultdict(set)
    origins |= {item.name: {index} for index, item in enumerate(routine.parameters)}
    origins |= {"%tid.x": {_THREAD}, "%ctaid.x": {_THREAD}}
    growing = True
    while growing:
        growing = False
        for instruction in routine.instructions:
            if found := _of(origins, follow(instruction)):
                for name in names(instruction.operands[0]):
                    growing |= not found <= origins[name]
                    origins[name] |= found
    return origins


def _addresses(routine: Routine, opcodes: tuple[str, ...]) -> list[Operand]:
    accesses = (i for i in routine.instructions if i.opcode in opcodes and "param" not in i.name)
    return [item for access in accesses for item in access.operands if isinstance(item, Address)]


def _kind(variable: Variable, used_as: set[str]) -> str:
    """A value's kind, from PTX alone. Newer compilers declare a float as mere bits."""
    floats = [
        name for name in used_as if name in FLOAT_TYPES and name.endswith(str(8 * variable.size))
    ]
    if variable.type in FLOAT_TYPES or len(floats) == 1:
        return floats[0] if floats else variable.type
    if variable.size not in (1, 2, 4, 8):
        return "struct"
    return "bits" if variable.type[0] == "b" else "integer"


def read_signature(module: Module) -> Signature:
    routine = read(module.ptx).entries[module.entry]
    every, based, copied = (_trace(routine, follow) for follow in (_sources, _bases, _copies))
    stored = (i.operands[1:] for i in routine.instructions if i.opcode in (*_STORES, "call"))
    hidden = _of(every, (item for operands in stored for item in operands))
    is_read = _of(based, _addresses(routine, _LOADS))
    is_base = _of(based, _addresses(routine, (*_LOADS, *_STORES)))
    written = _of(every, _addresses(routine, _STORES)) | hidden
    used = _of(every, (item for each in routine.instructions for item in each.operands))
    limits = (i for i in routine.instructions if i.opcode in ("setp", "min"))
    compared = [_of(every, instruction.operands[1:]) for instruction in limits]
    used_as: dict[int, set[str]] = defaultdict(set)
    for instruction in routine.instructions:
        for index in _of(copied, instruction.operands[1:]):
            used_as[index].update(instruction.modifiers[-1:])
    parameters = []
    for index, variable in enumerate(routine.parameters):
        is_pointer = index in is_base and variable.size == 8
        kind, points_to, passed = (
            "pointer" if is_pointer else _kind(variable, used_as[index]),
            "",
            "",
        )
        if len(module.parameter_codes) == len(routine.parameters):
            code = module.parameter_codes[index]
            passed, letter, size = chr(code >> 16), chr(code >> 8 & 255), code & 255
            dtype = _CPP_FLOATS.get((letter, size), "")
            if passed == "v":
                kind = dtype or ("struct" if letter == "?" else "integer")
            else:
                kind, points_to = "pointer", "i32" if (letter, size) == ("i", 4) else dtype
        bounds = any({index, _THREAD} <= origins for origins in compared)
        facts = (index in used, index in is_read, index in written, passed == "c", bounds)
        parameters.append(Parameter(variable.size, kind, points_to, *facts))
    return Signature(tuple(parameters), routine.reqntid)
