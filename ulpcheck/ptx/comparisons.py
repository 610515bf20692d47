"""Finds what a kernel's instructions compare, as terms of its arguments.

It walks the PTX from top to bottom, into calls and past branches, and keeps a term for each
register that it can. A constant in a comparison is kept whether the other side has a term or not.
"""

import functools
from collections.abc import Mapping, Sequence

from ulpcheck.floats.dtypes import DTYPES, Dtype
from ulpcheck.ptx import syntax
from ulpcheck.ptx.syntax import TYPE_BITS, Address, Group, Instruction, Name, Number, Operand
from ulpcheck.ptx.terms import Term, is_known, types_in

# These keep the time small for a long kernel. Past them, only a comparison's constant is found.
_DEEPEST = 24
_MOST_CALLS = 64

# What a register or a parameter holds: a term, the name of the array or table that it points
# into, or None if that is not known. A place in memory is named `base+offset`.
Content = Term | str | None
Contents = dict[str, Content]
Comparison = tuple[str, Content, Content]  # A type, and the two sides.


class _Walk:
    def __init__(self, program: syntax.Program, arguments: Mapping[str, Dtype]) -> None:
        self.program, self.arguments = program, arguments
        self.comparisons: dict[Comparison, None] = {}
        self.calls = 0
        # Equal terms are one object, so the lanes of a vectorised kernel share their comparisons.
        self.term = functools.cache(Term)

    def number(self, bits: int) -> Term:
        return self.term("number", (), (), bits % 2**64)

    def slice(self, held: Content, start: int) -> Content:
        if not isinstance(held, Term) or not start:
            return held
        # Every element of a packed load stands for the same argument.
        if held.opcode == "argument" and start >= self.arguments[held.modifiers[0]].bits:
            return held
        return self.term("slice", (), (held,), start)

    def pair(self, halves: list[Content], kind: str) -> Content:
        terms = tuple(half for half in halves if isinstance(half, Term) and half.depth < _DEEPEST)
        whole = len(terms) == len(halves) == 2 and TYPE_BITS[kind] <= 64
        return self.term("pair", (), terms, TYPE_BITS[kind] // 2) if whole else None

    def held(self, contents: Contents, operand: Operand, kind: str) -> Content:
        if isinstance(operand, Name):
            table = operand.text if operand.text in self.program.variables else None
            return contents.get(operand.text, table)
        if isinstance(operand, Number):
            if kind in DTYPES and operand.float_bits:
                value = DTYPES[f"f{operand.float_bits}"].widen([operand.value])
                return self.number(int(DTYPES[kind].round(value)[0]))
            return self.number(operand.value)
        return None

    def from_table(self, table: syntax.Variable, offset: int, size: int) -> Content:
        width = TYPE_BITS.get(table.type, 64)
        words = [item.value if isinstance(item, Number) else 0 for item in table.initial]
        own = words[offset * 8 // width :][: max(size * 8 // width, 1)]
        bits = sum(word % 2**width << place * width for place, word in enumerate(own))
        return self.number(bits) if own else None

    def move_memory(self, contents: Contents, instruction: Instruction, kind: str) -> None:
        """A load or a store."""
        loads, size = instruction.opcode == "ld", TYPE_BITS[kind] // 8
        first, second = instruction.operands[:2]
        registers, address = (first, second) if loads else (second, first)
        if not isinstance(address, Address):
            return
        base, source = "".join(syntax.names(address)), self.held(contents, address.base, kind)
        for index, item in enumerate(syntax.elements(registers)):
            offset = address.offset + index * size
            held = contents.get(f"{base}+{offset}")
            if not loads:
                contents[f"{base}+{offset}"] = self.held(contents, item, kind)
                continue
            if isinstance(source, str) and source in self.arguments:
                start = offset * 8 % self.arguments[source].bits
                held = self.slice(self.term("argument", (source,)), start)
            elif isinstance(source, str) and source in self.program.variables:
                held = self.from_table(self.program.variables[source], offset, size)
            contents.update(dict.fromkeys(syntax.names(item), held))

    def call(self, contents: Contents, instruction: Instruction) -> None:
        routine = self.program.functions.get(syntax.callee(instruction))
        self.calls += 1
        if not routine or self.calls > _MOST_CALLS:
            return
        lists = [syntax.names(item) for item in instruction.operands if isinstance(item, Group)]
        passed = zip(routine.parameters, lists[-1] if lists else [], strict=False)
        inner = {f"{own.name}+0": contents.get(f"{name}+0") for own, name in passed}
        self.walk(routine, inner)
        for own, name in zip(routine.results, lists[0] if lists else [], strict=False):
            contents[f"{name}+0"] = inner.get(f"{own.name}+0")

    def result(self, instruction: Instruction, operands: list[Content]) -> Content:
        opcode, modifiers = instruction.opcode, instruction.modifiers
        pointers = [each for each in operands if isinstance(each, str)]
        if opcode == "mov" or pointers:
            return (pointers or operands)[0]
        terms = tuple(each for each in operands if isinstance(each, Term) and each.depth < _DEEPEST)
        if len(terms) == len(operands) and is_known(opcode, modifiers, len(terms)):
            return self.term(opcode, modifiers, terms)
        return None

    def compute(self, contents: Contents, instruction: Instruction, kind: str) -> None:
        target, *sources = instruction.operands
        operands = [self.held(contents, source, kind) for source in sources]
        if instruction.opcode in ("setp", "set", "min", "max"):
            self.comparisons.update({(kind, operands[0], other): None for other in operands[1:3]})
        elif instruction.opcode == "abs":
            self.comparisons[kind, operands[0], self.number(0)] = None
        elif instruction.opcode in ("div", "rcp", "rsqrt") and kind in DTYPES:
            # A formula such as sin(x - a) / (x - a) has a hole where its divisor is zero.
            divisor = operands[-1]
            if isinstance(divisor, Term) and divisor.opcode != "argument":
                self.comparisons[kind, divisor, self.number(0)] = None
        if instruction.opcode == "mov" and isinstance(sources[0], Group):
            operands = [
                self.pair([self.held(contents, half, kind) for half in sources[0].items], kind)
            ]
        held, items = self.result(instruction, operands), syntax.elements(target)
        width = TYPE_BITS[kind] // len(items) if instruction.opcode == "mov" else 0
        for index, item in enumerate(items):
            contents.update(dict.fromkeys(syntax.names(item), self.slice(held, index * width)))

    def walk(self, routine: syntax.Routine, contents: Contents) -> None:
        for instruction in routine.instructions:
            types = types_in(instruction.modifiers)
            if instruction.opcode == "call":
                self.call(contents, instruction)
            elif types and len(instruction.operands) > 1:
                step = self.move_memory if instruction.opcode in ("ld", "st") else self.compute
                step(contents, instruction, types[-1])


def find_comparisons(
    program: syntax.Program,
    entry: str,
    arguments: Mapping[str, Dtype],
    passed: Sequence[str | bytes],
) -> list[Comparison]:
    """The comparisons that an entry can reach.

    `passed` has each parameter's value: the name of an array, or the bytes of a scalar, which are
    empty if it is not known.
    """
    routine, walk = program.entries[entry], _Walk(program, arguments)
    contents: Contents = {}
    for parameter, value in zip(routine.parameters, passed, strict=False):
        if isinstance(value, str):
            contents[f"{parameter.name}+0"] = value
            continue
        for offset in range(len(value)):
            bits = int.from_bytes(value[offset : offset + 8], "little")
            contents[f"{parameter.name}+{offset}"] = walk.number(bits)
    walk.walk(routine, contents)
    return list(walk.comparisons)
