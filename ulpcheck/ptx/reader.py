"""Reads the text of a PTX module. It knows PTX's grammar, and nothing of what opcodes mean."""

import functools
import re
from dataclasses import dataclass, field

from ulpcheck.model.location import Location
from ulpcheck.ptx.refusals import MalformedPtx
from ulpcheck.ptx.syntax import (
    TYPE_BITS,
    Address,
    Group,
    Instruction,
    Name,
    Operand,
    Program,
    Routine,
    Variable,
)
from ulpcheck.ptx.tokens import Tokens

_SPACES = (".global", ".const", ".shared", ".local", ".param", ".reg", ".tex")
_OPAQUE_TYPES = ("texref", "samplerref", "surfref")
_LINKAGE = (".visible", ".extern", ".weak", ".common")
_STRING = r'"((?:[^"\\\n]|\\.)*)"'
_FILE = re.compile(rf"^\s*\.file\s+(\d{{1,9}})\s+{_STRING}(?:[ \t]+{_STRING})?", re.MULTILINE)
_ESCAPE = re.compile(rb'\\(?:([0-3][0-7]{2})|([\\"]))')
_NUMBERED = re.compile(r"(.*?)(0|[1-9]\d{0,9})")
_COMPONENTS = dict(zip("xyzwrgba", [0, 1, 2, 3] * 2, strict=True))


def _file_names(text: str) -> dict[int, str]:
    """The source files that line information names. Bytes past ASCII are spelt in octal."""

    def unescaped(name: str) -> str:
        spelt = name.encode(errors="replace")
        plain = _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 8)]), spelt)
        return plain.decode(errors="replace")

    return {int(n): unescaped(f"{a}/{b}" if b else a) for n, a, b in _FILE.findall(text)}


@functools.lru_cache(maxsize=8)  # Several steps of one audit read the same module.
def read(text: str) -> Program:
    """Parse a module. Raises MalformedPtx, which names the line, if that fails."""
    tokens = Tokens(text)
    if tokens.next != ".version":
        raise tokens.error("'.version', with which PTX begins")
    files = _file_names(text)
    target, address_size, external = "", 32, False
    routines: dict[str, dict[str, Routine]] = {".entry": {}, ".func": {}}
    variables: dict[str, Variable] = {}
    while tokens.next:
        if tokens.next in _LINKAGE:
            external = tokens.take() == ".extern"
            continue
        if tokens.next in routines:
            found = routines[tokens.take()]
            if routine := _routine(tokens, files):
                found[routine.name] = routine
        elif tokens.next in _SPACES:
            variables |= {item.name: item for item, _ in _declarations(tokens, external)}
        elif tokens.accept(".version"):
            tokens.take()
        elif tokens.accept(".target"):
            target = tokens.name()
            while tokens.accept(","):
                tokens.name()
        elif tokens.accept(".address_size"):
            address_size = tokens.integer()
        elif tokens.next in (".file", ".loc"):
            tokens.skip_line()
        elif tokens.next in (".section", ".pragma", ".alias"):
            tokens.skip_past("}" if tokens.next == ".section" else ";")
        else:
            raise tokens.error("a declaration")
        external = False
    entries, functions = routines[".entry"], routines[".func"]
    return Program(target, address_size, entries, functions, variables, tuple(files.values()))


def _declarations(
    tokens: Tokens, external: bool = False, *, parameter: bool = False
) -> list[tuple[Variable, int]]:
    """Each variable that a statement declares, with the n of `name<n>`, or else 0."""
    if tokens.next not in _SPACES:
        raise tokens.error("a state space such as '.param'")
    space, kind, width, align = tokens.take()[1:], "", 1, 0
    while tokens.next.startswith("."):
        word = tokens.take()[1:]
        if word == "align":
            stated = tokens.integer()
            # After the type it describes what a pointer points to.
            align = align if kind and parameter else stated
        elif word == "attribute":
            tokens.skip_past(")")
        elif word in ("v2", "v4", "v8"):
            width = int(word[1])
        elif word in TYPE_BITS or word in _OPAQUE_TYPES:
            kind = word
    if not kind:
        raise tokens.error("a type")
    align = max(align, width * TYPE_BITS.get(kind, 64) // 8, 1)
    found = []
    while True:
        name, count, numbered = tokens.name(), width, 0
        if tokens.accept("<"):
            numbered = tokens.integer()
            tokens.expect(">")
        while tokens.accept("["):
            count *= 0 if tokens.next == "]" else max(tokens.integer_expression(), 0)
            tokens.expect("]")
        initial = _leaves(tokens.operand()) if tokens.accept("=") else ()
        variable = Variable(name, space, kind, count or len(initial), align, initial, external)
        found.append((variable, numbered))
        if parameter:
            return found
        if not tokens.accept(","):
            tokens.expect(";")
            return found


def _leaves(operand: Operand) -> tuple[Operand, ...]:
    if isinstance(operand, Group):
        return tuple(leaf for item in operand.items for leaf in _leaves(item))
    return (operand,)


def _parameters(tokens: Tokens) -> tuple[Variable, ...]:
    found: list[Variable] = []
    if tokens.accept("("):
        while not tokens.accept(")"):
            if found:
                tokens.expect(",")
            found.append(_declarations(tokens, parameter=True)[0][0])
    return tuple(found)


def _routine(tokens: Tokens, files: dict[int, str]) -> Routine | None:
    results = _parameters(tokens)
    name = tokens.name()
    parameters = _parameters(tokens)
    tuning: dict[str, tuple[int, ...]] = {}
    while tokens.next.startswith("."):
        directive, values = tokens.take(), []
        if directive == ".pragma":
            tokens.skip_past(";")
        while tokens.next[:1].isdigit() or tokens.accept(","):
            values.append(tokens.integer())
        tuning[directive] = tuple(values)
    if tokens.accept(";"):
        return None
    body = _Body(tokens, files)
    body.read((*results, *parameters))
    return Routine(
        name,
        parameters,
        results,
        body.resolve(),
        body.labels,
        body.registers,
        body.variables,
        tuning.get(".maxntid", ()),
        tuning.get(".reqntid", ()),
    )


@dataclass
class _Scope:
    """A pair of braces. A declaration is a variable and its `<n>`; a label's is None."""

    parent: "_Scope | None"
    suffix: str
    declared: dict[str, tuple[Variable, int] | None] = field(default_factory=dict)
    numbered: dict[str, tuple[Variable, int]] = field(default_factory=dict)

    def find(self, name: str) -> tuple[str, Variable | None] | None:
        scope: _Scope | None = self
        match = _NUMBERED.fullmatch(name)
        while scope:
            if name in scope.declared:
                found = scope.declared[name]
                return name + scope.suffix, found[0] if found else None
            family = scope.numbered.get(match[1]) if match else None
            if match and family and int(match[2]) < family[1]:
                return name + scope.suffix, family[0]
            scope = scope.parent
        return None


class _Body:
    """Reads statements first and resolves their names after, since a label may come later."""

    def __init__(self, tokens: Tokens, files: dict[int, str]) -> None:
        self.labels: dict[str, int] = {}
        self.registers: dict[str, str] = {}
        self.variables: dict[str, Variable] = {}
        self._tokens = tokens
        self._files = files
        self._statements: list[tuple[Instruction, _Scope]] = []
        self._places: dict[tuple[int, ...], Location] = {}
        self._location: Location | None = None

    def read(self, parameters: tuple[Variable, ...]) -> None:
        tokens = self._tokens
        tokens.expect("{")
        scope: _Scope | None = _Scope(None, "", {item.name: (item, 0) for item in parameters})
        self.registers |= {item.name: item.type for item in parameters if item.space == "reg"}
        opened = 0
        while scope:
            if tokens.accept("{"):
                opened += 1
                scope = _Scope(scope, f"#{opened}")
            elif tokens.accept("}"):
                scope = scope.parent
            elif tokens.next in _SPACES:
                for variable, numbered in _declarations(tokens):
                    table = scope.numbered if numbered else scope.declared
                    table[variable.name] = (variable, numbered)
                    if variable.space != "reg":
                        self.variables[variable.name + scope.suffix] = variable
            elif tokens.accept(".loc"):
                self._loc()
            elif tokens.next in (".pragma", ".callprototype", ".calltargets", ".branchtargets"):
                tokens.skip_past(";")
            elif not tokens.accept(";"):
                self._statement(scope)

    def _loc(self) -> None:
        tokens = self._tokens
        place = (tokens.integer(), tokens.integer(), tokens.integer())
        caller = None
        while tokens.accept(","):
            if tokens.accept("inlined_at"):
                at = (tokens.integer(), tokens.integer(), tokens.integer())
                caller = self._places.get(at) or Location(self._files.get(at[0], ""), at[1])
            else:
                tokens.expect("function_name")
                tokens.take()
                if tokens.accept("+"):
                    tokens.integer()
        self._location = Location(self._files.get(place[0], ""), place[1], caller)
        self._places[place] = self._location

    def _statement(self, scope: _Scope) -> None:
        tokens = self._tokens
        line, offset, guard = tokens.line, tokens.offset, None
        if tokens.accept("@"):
            negated = tokens.accept("!")
            guard = Name(tokens.name(), negated)
        word = tokens.name()
        if not guard and tokens.accept(":"):
            if word in scope.declared:
                raise MalformedPtx(line, f"{word} is defined twice")
            scope.declared[word] = None
            self.labels[word + scope.suffix] = len(self._statements)
            return
        while tokens.next.startswith("."):
            word += tokens.take()
        opcode, *modifiers = word.split(".")
        operands = tokens.operands(";", call=opcode == "call")
        place = (line, offset, tokens.end_of_last, self._location)
        found = Instruction(opcode, tuple(modifiers), operands, guard, *place)
        self._statements.append((found, scope))

    def resolve(self) -> tuple[Instruction, ...]:
        return tuple(
            Instruction(
                item.opcode,
                item.modifiers,
                tuple(self._operand(operand, scope) for operand in item.operands),
                self._name(item.guard, scope)[0] if item.guard else None,
                item.line,
                item.offset,
                item.end,
                item.location,
            )
            for item, scope in self._statements
        )

    def _operand(self, operand: Operand, scope: _Scope) -> Operand:
        if isinstance(operand, Name):
            parts = self._name(operand, scope)
            return parts[0] if len(parts) == 1 else Group(tuple(parts))
        if isinstance(operand, Group):
            return Group(tuple(self._operand(item, scope) for item in operand.items))
        if isinstance(operand, Address) and isinstance(operand.base, Name):
            return Address(self._name(operand.base, scope)[0], operand.offset)
        return operand

    def _name(self, name: Name, scope: _Scope) -> list[Name]:
        """The unique name, or one for each element of a vector register."""
        stem, _, component = name.text.partition(".")
        found = scope.find(stem)
        if not found:
            return [name]
        unique, variable = found
        if not variable or variable.space != "reg":
            return [Name(unique, name.negated)]
        if component in _COMPONENTS and _COMPONENTS[component] < variable.count:
            parts = [f"{unique}.{_COMPONENTS[component]}"]
        elif component:
            return [name]
        elif variable.count in (2, 4, 8):
            parts = [f"{unique}.{index}" for index in range(variable.count)]
        else:
            parts = [unique]
        self.registers |= dict.fromkeys(parts, variable.type)
        return [Name(part, name.negated) for part in parts]
