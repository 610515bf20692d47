"""Reads the comparisons in a kernel's compiled code.

It walks the PTX from top to bottom, into calls and past branches, and keeps a term for each
register that it can. A constant in a comparison is kept whether the other side has a term or not.
"""

import functools
from collections.abc import Mapping, Sequence

import numpy as np

from ulpcheck.auditor.singled_out.flips import Comparisons
from ulpcheck.auditor.singled_out.terms import Term, evaluate, is_known, read_as, types_in
from ulpcheck.floats.dtypes import DTYPES, F32, F64, Array, Dtype
from ulpcheck.frontends.compiled import CompiledRunner
from ulpcheck.model.kernel import Kernel
from ulpcheck.ptx import syntax
from ulpcheck.ptx.reader import read
from ulpcheck.ptx.syntax import TYPE_BITS, Address, Group, Instruction, Name, Number, Operand
from ulpcheck.toolchain.arguments import ArrayArgument

# These keep the time small for a long kernel. Past them, only a comparison's constant is tried.
_DEEPEST = 24
_MOST_TERMS = 160
_MOST_CALLS = 64

# What a register or a parameter holds: a term, the name of the array or table that it points
# into, or None if that is not known. A place in memory is named `base+offset`.
Held = Term | str | None
Frame = dict[str, Held]
Comparison = tuple[str, Held, Held]  # A type, and the two sides.


def _items(operand: Operand) -> tuple[Operand, ...]:
    return operand.items if isinstance(operand, Group) else (operand,)


class _Walk:
    def __init__(self, program: syntax.Program, arguments: Mapping[str, Dtype]) -> None:
        self.program, self.arguments = program, arguments
        self.comparisons: dict[Comparison, None] = {}
        self.calls = 0
        # Equal terms are one object, so the lanes of a vectorised kernel share their comparisons.
        self.term = functools.cache(Term)

    def number(self, bits: int) -> Term:
        return self.term("number", (), (), bits % 2**64)

    def slice(self, held: Held, start: int) -> Held:
        if not isinstance(held, Term) or not start:
            return held
        # Every element of a packed load stands for the same argument.
        if held.opcode == "argument" and start >= self.arguments[held.modifiers[0]].bits:
            return held
        return self.term("slice", (), (held,), start)

    def pair(self, halves: list[Held], kind: str) -> Held:
        terms = tuple(half for half in halves if isinstance(half, Term) and half.depth < _DEEPEST)
        whole = len(terms) == len(halves) == 2 and TYPE_BITS[kind] <= 64
        return self.term("pair", (), terms, TYPE_BITS[kind] // 2) if whole else None

    def held(self, frame: Frame, operand: Operand, kind: str) -> Held:
        if isinstance(operand, Name):
            table = operand.text if operand.text in self.program.variables else None
            return frame.get(operand.text, table)
        if isinstance(operand, Number):
            if kind in DTYPES and operand.float_bits:
                value = DTYPES[f"f{operand.float_bits}"].widen([operand.value])
                return self.number(int(DTYPES[kind].round(value)[0]))
            return self.number(operand.value)
        return None

    def from_table(self, table: syntax.Variable, offset: int, size: int) -> Held:
        width = TYPE_BITS.get(table.type, 64)
        words = [item.value if isinstance(item, Number) else 0 for item in table.initial]
        own = words[offset * 8 // width :][: max(size * 8 // width, 1)]
        bits = sum(word % 2**width << place * width for place, word in enumerate(own))
        return self.number(bits) if own else None

    def move_memory(self, frame: Frame, instruction: Instruction, kind: str) -> None:
        """A load or a store."""
        loads, size = instruction.opcode == "ld", TYPE_BITS[kind] // 8
        registers, address = instruction.operands[:2][:: 1 if loads else -1]
        if not isinstance(address, Address):
            return
        base, source = "".join(syntax.names(address)), self.held(frame, address.base, kind)
        for index, item in enumerate(_items(registers)):
            offset = address.offset + index * size
            held = frame.get(f"{base}+{offset}")
            if not loads:
                frame[f"{base}+{offset}"] = self.held(frame, item, kind)
                continue
            if isinstance(source, str) and source in self.arguments:
                start = offset * 8 % self.arguments[source].bits
                held = self.slice(self.term("argument", (source,)), start)
            elif isinstance(source, str) and source in self.program.variables:
                held = self.from_table(self.program.variables[source], offset, size)
            frame.update(dict.fromkeys(syntax.names(item), held))

    def call(self, frame: Frame, instruction: Instruction) -> None:
        routine = self.program.functions.get(syntax.callee(instruction))
        self.calls += 1
        if not routine or self.calls > _MOST_CALLS:
            return
        lists = [syntax.names(item) for item in instruction.operands if isinstance(item, Group)]
        passed = zip(routine.parameters, lists[-1] if lists else [], strict=False)
        inner = {f"{own.name}+0": frame.get(f"{name}+0") for own, name in passed}
        self.walk(routine, inner)
        for own, name in zip(routine.results, lists[0] if lists else [], strict=False):
            frame[f"{name}+0"] = inner.get(f"{own.name}+0")

    def result(self, instruction: Instruction, operands: list[Held]) -> Held:
        opcode, modifiers = instruction.opcode, instruction.modifiers
        pointers = [each for each in operands if isinstance(each, str)]
        if opcode == "mov" or pointers:
            return (pointers or operands)[0]
        terms = tuple(each for each in operands if isinstance(each, Term) and each.depth < _DEEPEST)
        if len(terms) == len(operands) and is_known(opcode, modifiers, len(terms)):
            return self.term(opcode, modifiers, terms)
        return None

    def compute(self, frame: Frame, instruction: Instruction, kind: str) -> None:
        target, *sources = instruction.operands
        operands = [self.held(frame, source, kind) for source in sources]
        if instruction.opcode in ("setp", "set", "min", "max"):
            self.comparisons.update({(kind, operands[0], other): None for other in operands[1:3]})
        elif instruction.opcode == "abs":
            self.comparisons[kind, operands[0], self.number(0)] = None
        if instruction.opcode == "mov" and isinstance(sources[0], Group):
            operands = [
                self.pair([self.held(frame, half, kind) for half in sources[0].items], kind)
            ]
        held, items = self.result(instruction, operands), _items(target)
        width = TYPE_BITS[kind] // len(items) if instruction.opcode == "mov" else 0
        for index, item in enumerate(items):
            frame.update(dict.fromkeys(syntax.names(item), self.slice(held, index * width)))

    def walk(self, routine: syntax.Routine, frame: Frame) -> None:
        for instruction in routine.instructions:
            types = types_in(instruction.modifiers)
            if instruction.opcode == "call":
                self.call(frame, instruction)
            elif types and len(instruction.operands) > 1:
                step = self.move_memory if instruction.opcode in ("ld", "st") else self.compute
                step(frame, instruction, types[-1])


def _parameters(walk: _Walk, entry: syntax.Routine, runner: CompiledRunner) -> Frame:
    frame: Frame = {}
    for parameter, argument in zip(entry.parameters, runner.arguments, strict=False):
        if isinstance(argument, ArrayArgument):
            frame[f"{parameter.name}+0"] = argument.starts_as or argument.name
        elif isinstance(argument, np.generic):
            data = argument.tobytes()
            for offset in range(len(data)):
                bits = int.from_bytes(data[offset : offset + 8], "little")
                frame[f"{parameter.name}+{offset}"] = walk.number(bits)
    return frame


def _meanings(kernel: Kernel, kind: str, constant: Term) -> list[float]:
    """The values that a constant may stand for. An integer may be a float's bits, or their top."""
    with np.errstate(all="ignore"):
        bits = evaluate(constant, {}, {})
    found = [read_as(kind, bits)]
    for dtype in {F32, *kernel.arguments.values()} if kind not in DTYPES else ():
        if dtype.is_float and dtype.bits == TYPE_BITS[kind]:
            found.append(read_as(dtype.name, bits))
        elif dtype == F64 and TYPE_BITS[kind] == 32:
            found.append(F64.widen(bits << np.uint64(32)))
    return [float(value[0]) for value in found]


def _all_terms(term: Term, found: set[Term]) -> None:
    if term not in found:
        found.add(term)
        for operand in term.operands:
            _all_terms(operand, found)


def code_comparisons(kernel: Kernel, runner: CompiledRunner) -> Comparisons:
    """The comparisons that the runner's entry can reach, with the scalars that it is given."""
    program = read(runner.module.ptx)
    entry, walk = program.entries[runner.module.entry], _Walk(program, kernel.arguments)
    walk.walk(entry, _parameters(walk, entry, runner))

    traced, constants = [], []
    for kind, *both in (each for each in walk.comparisons if each[0] not in ("pred", "b128")):
        terms = [side for side in both if isinstance(side, Term)]
        if len(terms) == 2 and any(term.varies for term in terms):
            traced.append((kind, terms[0], terms[1]))
        # Where branches meet, a term tells of only one of them. So the constant is tried too.
        constants += [n for term in terms if not term.varies for n in _meanings(kernel, kind, term)]
    solved: list[tuple[str, Term, Term]] = []
    needed: set[Term] = set()
    for kind, left, right in sorted(traced, key=lambda each: each[1].depth + each[2].depth):
        if len(needed) < _MOST_TERMS:
            solved.append((kind, left, right))
            _all_terms(left, needed)
            _all_terms(right, needed)

    def sides(args: Sequence[Array]) -> list[tuple[Array, Array]]:
        given, known = dict(zip(kernel.arguments, args, strict=True)), dict[Term, Array]()

        def value(kind: str, term: Term) -> Array:
            return read_as(kind, evaluate(term, given, known))

        return [(value(kind, left), value(kind, right)) for kind, left, right in solved]

    return Comparisons(sides, constants)
