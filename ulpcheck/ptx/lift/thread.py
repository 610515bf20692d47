"""Runs one thread on symbols: through calls and loops, and down both sides of a branch."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from ulpcheck.floats.dtypes import DTYPES
from ulpcheck.model.formula import NoFormula
from ulpcheck.model.location import Location
from ulpcheck.ptx.lift import library
from ulpcheck.ptx.lift.branches import meeting_points
from ulpcheck.ptx.lift.compute import compute
from ulpcheck.ptx.lift.integers import resize
from ulpcheck.ptx.lift.memory import Memory, constant
from ulpcheck.ptx.lift.steps import Steps, to_bits, to_number
from ulpcheck.ptx.lift.values import (
    Choice,
    Unknown,
    Value,
    choose,
    for_each,
    is_one_of_few_numbers,
    join,
    part,
)
from ulpcheck.ptx.syntax import (
    TYPE_BITS,
    Address,
    Group,
    Instruction,
    Name,
    Number,
    Operand,
    Program,
    Routine,
    Variable,
    callee,
    elements,
    names,
)

MOST_INSTRUCTIONS = 200_000
MOST_TURNS = 64  # Of a loop that the input may end, and of calls within calls.
# A library's function that is not in the table may be a few instructions, as __hfma_relu is. One
# with more steps is an approximation, which must not be taken for the function that it stands for.
_MOST_LIBRARY_STEPS = 12

_OWN_NAMESPACE = "8ulpcheck"  # As a symbol spells it.
_NO_EFFECT = ("bar", "barrier", "membar", "fence", "prefetch", "prefetchu", "nanosleep", "red")
_NO_EFFECT_CALLS = ("vprintf", "__assertfail")


@dataclass
class _Path:
    """What the thread holds on one path through a routine."""

    registers: dict[str, Value]
    memory: Memory


@dataclass
class _Frame:
    """What all paths through one call share."""

    routine: Routine
    addresses: dict[str, int]  # Of its parameters and variables.
    own: list[int] = field(default_factory=list)  # The regions that end with the call.
    turns: Counter[int] = field(default_factory=Counter)  # How often each open branch was met.


class Lines(Protocol):
    """What is known of the source that the PTX names."""

    def is_own(self, file: str) -> bool:
        """Whether a file is the user's. Only such a file's lines are kept in the steps."""

    def is_expression(self, file: str) -> bool:
        """Whether a file is the text of an `expr`."""

    def defers_to(self, line: Location, caller: Location) -> bool:
        """Whether a line says so little that its steps are better told by their caller's."""


class Thread:
    """`special` has the registers such as %ntid.x."""

    def __init__(self, program: Program, special: Mapping[str, int], lines: Lines) -> None:
        self.steps = Steps(lines.is_expression)
        self._program, self._special, self._lines = program, special, lines
        self._addresses: dict[str, int] = {}  # Of the module's variables and functions.
        self._meeting_points: dict[str, dict[int, int]] = {}
        self._left = MOST_INSTRUCTIONS
        self._depth = 0

    def run(self, routine: Routine, addresses: Sequence[int], memory: Memory) -> Memory | None:
        """Run a routine, given where its results and parameters are. None if it always traps."""
        formals = (variable.name for variable in (*routine.results, *routine.parameters))
        frame = _Frame(routine, dict(zip(formals, addresses, strict=True)))
        self._depth += 1
        if self._depth > MOST_TURNS:
            raise self.steps.refusal("calls itself as often as the input says")
        path = self._follow(frame, _Path({}, memory), 0, len(routine.instructions))
        self._depth -= 1
        if path:
            path.memory.free(frame.own)
        return path.memory if path else None

    def _follow(self, frame: _Frame, path: _Path | None, index: int, stop: int) -> _Path | None:
        """Run from one instruction until another, which every path from it reaches."""
        instructions = frame.routine.instructions
        while path and index not in (stop, len(instructions)):
            item = instructions[index]
            self._left -= 1
            if self._left < 0:
                raise self.steps.refusal(f"runs more than {MOST_INSTRUCTIONS} instructions")
            if self._in_own_code(item):
                assert item.location
                place = Location(item.location.file, item.location.line)
                if place != self.steps.location and not self._lines.defers_to(
                    place, self.steps.location
                ):
                    self.steps.location = place
            truth = self.steps.truth(self._read(frame, path, item.guard)) if item.guard else 1
            if isinstance(truth, Choice):
                path, index = self._fork(frame, path, index, truth)
            elif truth:
                path, index = self._execute(frame, path, index)
            else:
                index += 1
        return path

    def _in_own_code(self, item: Instruction) -> bool:
        place = item.location
        return bool(place and place.line and self._lines.is_own(place.file))

    def _fork(
        self, frame: _Frame, path: _Path, index: int, truth: Choice
    ) -> tuple[_Path | None, int]:
        """Take a guarded instruction and skip it, and join the two paths where they meet."""
        routine, location = frame.routine, self.steps.location
        if routine.name not in self._meeting_points:
            self._meeting_points[routine.name] = meeting_points(routine)
        meeting = self._meeting_points[routine.name][index]
        frame.turns[index] += 1
        if frame.turns[index] > MOST_TURNS:
            raise self.steps.refusal("has a loop whose length depends on the input")
        other = _Path(dict(path.registers), path.memory.copy())
        skipped = self._follow(frame, other, index + 1, meeting)
        self.steps.location = location
        taken = self._follow(frame, *self._execute(frame, path, index), meeting)
        frame.turns[index] -= 1
        yes, no = (taken, skipped) if truth.yes else (skipped, taken)
        if not (yes and no):
            return yes or no, meeting
        registers = no.registers | {
            name: choose(truth.test, value, no.registers.get(name, value), location)
            for name, value in yes.registers.items()
        }
        return _Path(registers, yes.memory.merged(truth.test, no.memory, location)), meeting

    def _execute(self, frame: _Frame, path: _Path, index: int) -> tuple[_Path | None, int]:
        """Run one instruction, and say which comes next."""
        item, routine = frame.routine.instructions[index], frame.routine
        if item.opcode == "bra":
            return path, routine.labels[names(item.operands[0])[0]]
        if item.opcode == "ret" or (item.opcode == "exit" and self._depth == 1):
            return path, len(routine.instructions)
        if item.opcode == "trap":  # Such inputs have no result to judge.
            return None, index
        if item.opcode in ("exit", "brx"):
            raise self.steps.refusal(f"uses the instruction {item.name}")
        if item.opcode == "call":
            memory = self._call(frame, path, item)
            return (_Path(path.registers, memory) if memory else None), index + 1
        if item.opcode == "st":
            self._store(frame, path, item)
        elif item.operands and (item.opcode not in _NO_EFFECT or item.modifiers[:1] == ("red",)):
            targets = elements(item.operands[0])
            try:
                results = self._results(frame, path, item)
            except NoFormula as error:
                results = [Unknown(error.reason, error.location)] * len(targets)
            for target, value in zip(targets, results, strict=False):
                path.registers |= dict.fromkeys(names(target), value)
        return path, index + 1

    def _results(self, frame: _Frame, path: _Path, item: Instruction) -> list[Value]:
        target, *sources = item.operands
        types = [word for word in item.modifiers if word in TYPE_BITS]
        kind, count = (types[-1] if types else ""), len(elements(target))
        if item.opcode in ("ld", "ldu") and kind:
            return [self._load(frame, path, sources[0], kind, at) for at in range(count)]
        operands = [self._read(frame, path, source, kind) for source in sources]
        if item.opcode not in ("mov", "cvta"):
            return compute(self.steps, item, operands)
        size = TYPE_BITS[kind] // 8 // count
        if count == 1:
            return operands
        return [part(operands[0], at * size, size) for at in range(count)]

    def _read(self, frame: _Frame, path: _Path, operand: Operand, kind: str = "") -> Value:
        match operand:
            case Number(value, float_bits) if float_bits and kind in DTYPES:
                return to_bits(to_number(value, f"f{float_bits}"), kind)
            case Number(value):
                return value % 2**64
            case Name(text, negated):
                found = path.registers.get(text)
                found = self._symbol(frame, path.memory, text) if found is None else found
                return self.steps.select(found, 0, 1) if negated else found
            case Group(items):
                size = TYPE_BITS.get(kind, 64) // 8 // len(items)
                return join([(part(self._read(frame, path, own), 0, size), size) for own in items])
        assert isinstance(operand, Address)
        base = self._read(frame, path, operand.base)
        if isinstance(base, Unknown):
            raise NoFormula(base.reason, base.location)
        if not is_one_of_few_numbers(base):
            raise self.steps.refusal("uses the input as an index")
        return for_each(base, lambda own: (_known(own) + operand.offset) % 2**64)

    def _symbol(self, frame: _Frame, memory: Memory, name: str) -> Value:
        """The value of a name that is not a register that has been set."""
        if name in frame.addresses:
            return frame.addresses[name]
        variable = frame.routine.variables.get(name)
        if variable and variable.space in ("param", "local"):
            frame.addresses[name] = memory.allocate()
            frame.own.append(frame.addresses[name])
            return frame.addresses[name]
        variable = variable or self._program.variables.get(name)
        if name not in self._addresses and (variable or name in self._program.functions):
            is_set = variable and variable.space != "shared" and not variable.external
            initial = self._initial(frame, memory, variable) if variable and is_set else None
            self._addresses[name] = memory.allocate(None if initial is None else constant(initial))
        unset = Unknown("reads a value that nothing has set", self.steps.location)
        return self._addresses.get(name, self._special.get(name, unset))

    def _initial(self, frame: _Frame, memory: Memory, variable: Variable) -> Value:
        size, path = TYPE_BITS.get(variable.type, 64) // 8, _Path({}, memory)
        values = [self._read(frame, path, item, variable.type) for item in variable.initial]
        return join([(part(value, 0, size), size) for value in values or [0]])

    def _load(self, frame: _Frame, path: _Path, address: Operand, kind: str, at: int) -> Value:
        size, location = TYPE_BITS[kind] // 8, self.steps.location
        value = for_each(
            self._read(frame, path, address),
            lambda own: path.memory.load(_known(own) + at * size, size, location),
        )
        extends = kind[0] == "s" and is_one_of_few_numbers(value)
        return resize(self.steps, value, "s64", kind) if extends else value

    def _store(self, frame: _Frame, path: _Path, item: Instruction) -> None:
        kind = item.modifiers[-1]
        address, size = self._read(frame, path, item.operands[0]), TYPE_BITS[kind] // 8
        if not isinstance(address, int):
            raise self.steps.refusal("stores to a place that depends on the input")
        for at, source in enumerate(elements(item.operands[1])):
            value = part(self._read(frame, path, source, kind), 0, size)
            path.memory.store(address + at * size, size, value)

    def _callee(self, frame: _Frame, path: _Path, item: Instruction) -> Routine | None:
        """The routine that a call names, or that its register points to."""
        name = callee(item)
        if name in frame.routine.registers:
            target = self._read(frame, path, Name(name))
            name = next((key for key, own in self._addresses.items() if own == target), "")
        if name not in self._program.functions and name not in _NO_EFFECT_CALLS:
            shown = library.source_name(name) or "a function"
            raise self.steps.refusal(f"calls {shown}, whose code is not known")
        return self._program.functions.get(name)

    def _call(self, frame: _Frame, path: _Path, item: Instruction) -> Memory | None:
        routine, steps = self._callee(frame, path, item), self.steps
        if routine is None:
            return path.memory
        passed = [own for group in item.operands if isinstance(group, Group) for own in group.items]
        addresses = [_known(self._read(frame, path, own)) for own in passed]
        location, within, before = steps.location, steps.within, len(steps.found)
        is_library = not any(map(self._in_own_code, routine.instructions))
        name = library.source_name(routine.name)
        if is_library and (function := library.recognise(self._program, routine)):
            self._call_library(function, addresses, path.memory)
            return path.memory
        is_helper = _OWN_NAMESPACE in routine.name  # No user would know its name.
        steps.within = (within or ("" if is_helper else name)) if is_library else ""
        memory = self.run(routine, addresses, path.memory)
        steps.location, steps.within = location, within
        is_c_function = is_library and not routine.name.startswith("_Z")
        if is_c_function and len(steps.found) - before > _MOST_LIBRARY_STEPS:
            raise steps.refusal(f"calls {name}, for which a reference has no function")
        return memory

    def _call_library(
        self, function: library.LibraryFunction, addresses: Sequence[int], memory: Memory
    ) -> None:
        routine = function.routine
        places = zip(routine.parameters, addresses[len(routine.results) :], strict=True)
        arguments = [memory.load(at, own.size, self.steps.location) for own, at in places]
        try:
            result = library.call(self.steps, memory, function, arguments)
        except NoFormula as error:
            if not routine.results or function.written == "/=":
                raise
            result = Unknown(error.reason, error.location)
        for own, address in zip(routine.results, addresses, strict=False):
            memory.store(address, own.size, result)


def _known(address: Value) -> int:
    assert isinstance(address, int)
    return address
