"""What a PTX module holds, once `reader.read` has read it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ulpcheck.model.location import Location

TYPE_BITS = {
    **{f"{kind}{bits}": bits for kind in "bus" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("f16", "bf16"), 16),
    **dict.fromkeys(("f32", "tf32", "f16x2", "bf16x2", "u16x2", "s16x2"), 32),
    **dict.fromkeys(("f64", "f32x2"), 64),
    "b128": 128,
    "pred": 1,
}
FLOAT_TYPES = ("f16", "bf16", "f32", "f64")

# `table[i]` and `-a` are read as a Group that begins with one of these, which PTX cannot spell.
ARRAY_ELEMENT = "array elements as operands"
NEGATION = "negated operands"


@dataclass(frozen=True)
class Name:
    """A register, variable, label or function. One declared in inner braces ends in `#n`."""

    text: str
    negated: bool = False


@dataclass(frozen=True)
class Number:
    """An integer, or the bits of a float whose width is `float_bits`."""

    value: int
    float_bits: int = 0


@dataclass(frozen=True)
class Address:
    base: Name | Number
    offset: int = 0


@dataclass(frozen=True)
class Group:
    """A vector `{a, b}`, a call's list `(a, b)` or a pair of results `p|q`."""

    items: tuple["Operand", ...]


Operand = Name | Number | Address | Group


@dataclass(frozen=True)
class Instruction:
    """One statement of the form `@guard opcode.modifiers operands;`."""

    opcode: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]
    guard: Name | None = None
    line: int = 0  # In the PTX.
    offset: int = 0  # The statement is `text[offset:end]` of the PTX.
    end: int = 0
    location: Location | None = None  # In the source that the PTX was compiled from.

    @property
    def name(self) -> str:
        return ".".join((self.opcode, *self.modifiers))

    @property
    def float_type(self) -> str:
        """The float type that it reads, such as f32 or the pair f16x2. Empty if there is none."""
        modifiers = reversed(self.modifiers)
        return next((name for name in modifiers if name.removesuffix("x2") in FLOAT_TYPES), "")

    def rewritten(self, name: str, *operands: Operand) -> "Instruction":
        """Another instruction with this one's guard, and its place in the PTX and the source."""
        opcode, *modifiers = name.split(".")
        return replace(self, opcode=opcode, modifiers=tuple(modifiers), operands=operands)


@dataclass(frozen=True)
class Variable:
    """A parameter or variable: `count` elements of `type` in a state space such as `global`."""

    name: str
    space: str
    type: str
    count: int = 1
    align: int = 1
    initial: tuple[Operand, ...] = ()
    external: bool = False

    @property
    def size(self) -> int:
        return self.count * TYPE_BITS.get(self.type, 64) // 8


@dataclass(frozen=True)
class Routine:
    """An `.entry` or a `.func` that has a body. A label maps to an index in `instructions`."""

    name: str
    parameters: tuple[Variable, ...]
    results: tuple[Variable, ...]
    instructions: tuple[Instruction, ...]
    labels: Mapping[str, int]
    registers: Mapping[str, str]  # the type of each register that is used
    variables: Mapping[str, Variable]
    maxntid: tuple[int, ...] = ()
    reqntid: tuple[int, ...] = ()


@dataclass(frozen=True)
class Program:
    target: str
    address_size: int
    entries: Mapping[str, Routine]
    functions: Mapping[str, Routine]
    variables: Mapping[str, Variable]
    files: tuple[str, ...]  # The source files that its line information names.

    @property
    def instructions(self) -> list[Instruction]:
        """Those of every entry and function."""
        routines = (*self.entries.values(), *self.functions.values())
        return [item for routine in routines for item in routine.instructions]

    def reachable(self, entry: str) -> list[Routine]:
        """An entry, then every function with a body that it calls, directly or not."""
        found = [self.entries[entry]]
        seen = set()
        for routine in found:
            for instruction in routine.instructions:
                name = callee(instruction)
                if name in self.functions and name not in seen:
                    seen.add(name)
                    found.append(self.functions[name])
        return found


def callee(instruction: Instruction) -> str:
    """What a `call` calls. It is empty for any other instruction."""
    if instruction.opcode != "call":
        return ""
    return next((item.text for item in instruction.operands if isinstance(item, Name)), "")


def elements(operand: Operand) -> tuple[Operand, ...]:
    """The items of a group, or else the operand alone."""
    return operand.items if isinstance(operand, Group) else (operand,)


def names(operand: Operand | None) -> list[str]:
    """Every name in an operand."""
    if isinstance(operand, Name):
        return [operand.text]
    if isinstance(operand, Address):
        return names(operand.base)
    if isinstance(operand, Group):
        return [name for item in operand.items for name in names(item)]
    return []
