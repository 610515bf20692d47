"""Works out what an entry's parameters are from what its instructions do with them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from ulpcheck.ptx import dataflow
from ulpcheck.ptx.syntax import FLOAT_TYPES, Address, Instruction, Operand, Routine, Variable, names

_THREAD_INDICES = ("%tid.x", "%ctaid.x")
_LOADS = ("ld", "ldu", "atom")
_STORES = ("st", "atom", "red", "cp")


class Kind(StrEnum):
    POINTER = "pointer"
    INTEGER = "integer"
    FLOAT = "float"
    BITS = "bits"  # Any number: the PTX does not say which.
    STRUCT = "struct"


@dataclass(frozen=True)
class Parameter:
    size: int
    kind: Kind
    dtype: str = ""  # The name of a float's dtype, or of what a pointer points to if C++ says so.
    used: bool = True
    is_read: bool = False
    is_written: bool = False  # True as well where the pointer goes out of sight.
    is_const: bool = False
    bounds_threads: bool = False  # It is compared with a thread's index, as a count is.
    name: str = ""  # In the source, where that is known.

    def __str__(self) -> str:
        return f"{self.name}: {self._type}" if self.name else self._type

    @property
    def _type(self) -> str:
        if self.kind == Kind.POINTER:
            name = f"{self.dtype}*" if self.dtype else "pointer"
            return f"const {name}" if self.is_const else name
        return self.dtype or f"{self.kind} of {self.size} bytes"


def _sources(instruction: Instruction) -> Iterable[Operand]:
    """The operands that the result is computed from. A loaded value owes nothing to its address."""
    if instruction.opcode in (*_LOADS, *_STORES, "call"):
        loads_parameter = instruction.opcode == "ld" and "param" in instruction.name
        return instruction.operands[1:] if loads_parameter else ()
    return instruction.operands[1:]


def _bases(instruction: Instruction) -> Iterable[Operand]:
    """The operands that could be a pointer which the result is an offset from."""
    if instruction.opcode == "mad":
        return instruction.operands[3:]
    if instruction.opcode in ("ld", "mov", "cvta", "add", "selp"):
        return _sources(instruction)
    return ()


def _copies(instruction: Instruction) -> Iterable[Operand]:
    return _sources(instruction) if instruction.opcode in ("ld", "mov") else ()


def _origins(
    routine: Routine, follow: Callable[[Instruction], Iterable[Operand]]
) -> Mapping[str, set[str]]:
    """For each register, the parameters and thread indices that reach it by way of `follow`."""
    starts = [*(item.name for item in routine.parameters), *_THREAD_INDICES]
    return dataflow.origins(
        routine.instructions, starts, lambda item: (n for x in follow(item) for n in names(x))
    )


def _of(origins: Mapping[str, set[str]], operands: Iterable[Operand]) -> set[str]:
    return {origin for item in operands for name in names(item) for origin in origins[name]}


def _addresses(routine: Routine, opcodes: tuple[str, ...]) -> list[Operand]:
    accesses = (i for i in routine.instructions if i.opcode in opcodes and "param" not in i.name)
    return [item for access in accesses for item in access.operands if isinstance(item, Address)]


def _value_kind(variable: Variable, used_as: set[str]) -> tuple[Kind, str]:
    """The kind and dtype of what is no pointer. Newer compilers declare a float as mere bits."""
    width = str(8 * variable.size)
    floats = [name for name in used_as if name in FLOAT_TYPES and name.endswith(width)]
    if variable.type in FLOAT_TYPES or len(floats) == 1:
        return Kind.FLOAT, floats[0] if floats else variable.type
    if variable.size not in (1, 2, 4, 8):
        return Kind.STRUCT, ""
    return Kind.BITS if variable.type[0] == "b" else Kind.INTEGER, ""


def infer_parameters(routine: Routine) -> list[Parameter]:
    """Describe each parameter of an entry."""
    every, based, copied = (_origins(routine, follow) for follow in (_sources, _bases, _copies))
    stored = (i.operands[1:] for i in routine.instructions if i.opcode in (*_STORES, "call"))
    hidden = _of(every, (item for operands in stored for item in operands))
    read = _of(based, _addresses(routine, _LOADS))
    pointers = _of(based, _addresses(routine, (*_LOADS, *_STORES)))
    written = _of(every, _addresses(routine, _STORES)) | hidden
    used = _of(every, (item for each in routine.instructions for item in each.operands))
    bounds: set[str] = set()
    used_as: dict[str, set[str]] = defaultdict(set)
    for instruction in routine.instructions:
        for name in _of(copied, instruction.operands[1:]):
            used_as[name].update(instruction.modifiers[-1:])
        if instruction.opcode in ("setp", "min"):
            compared = _of(every, instruction.operands[1:])
            if compared.intersection(_THREAD_INDICES):
                bounds |= compared

    def describe(variable: Variable) -> Parameter:
        name = variable.name
        is_pointer = name in pointers and variable.size == 8
        kind, dtype = (Kind.POINTER, "") if is_pointer else _value_kind(variable, used_as[name])
        return Parameter(
            variable.size,
            kind,
            dtype,
            used=name in used,
            is_read=name in read,
            is_written=name in written,
            bounds_threads=name in bounds,
        )

    return [describe(variable) for variable in routine.parameters]
