"""Turns an entry into one list of instructions: calls inlined, and variables given addresses."""

import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ulpcheck.errors import BackendError, UlpcheckError
from ulpcheck.ptx import cooperation, layout, syntax
from ulpcheck.ptx.refusals import malformed, unsupported
from ulpcheck.ptx.syntax import Address, Group, Instruction, Name, Number, Operand, Variable

CARRY = "%carry"
INDICES = (
    *(f"%{name}.{axis}" for name in ("tid", "ntid", "ctaid", "nctaid") for axis in "xyz"),
    "%laneid",
    *cooperation.BLOCK_INDICES,
)
_OTHER_SPECIAL = (
    *("%clock", "%nwarpid", "%smid", "%nsmid", "%gridid", "%globaltimer", "%envreg", "%pm"),
    *("%cluster", "%ncluster", "%total_smem", "%is_explicit", "%reserved_smem", "%aggr_smem"),
)
# With a guard these become branches, so that whatever has an effect runs for at least one thread.
_EFFECTS = ("call", "ld", "ldu", "st", "atom", "red", "trap", "exit", *cooperation.OPCODES)
_DYNAMIC_SHARED = "start of dynamic shared memory"
# Cooperative groups keep their scratch here, for tiles of more than a warp.
_RESERVED_SHARED = Variable("%reserved_smem_offset_1", "shared", "b8", 1 << 10, 16)
_MAX_SHARED_BYTES = (48 << 10) + _RESERVED_SHARED.size
_MAX_INSTRUCTIONS = 50_000
_MAX_DEPTH = 64
_MAX_LOCAL_BYTES = 512 << 10
_MAX_VARIABLE_BYTES = 256 << 20


@dataclass
class FlatKernel:
    """An entry as one list of instructions.

    Names are unique, and the only ones left are registers, labels, `_` and INDICES.
    """

    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    registers: dict[str, int] = field(default_factory=lambda: {CARRY: 1})  # widths in bits
    parameters: list[tuple[int, int]] = field(default_factory=list)  # offset and size
    variables: list[tuple[bytes, int, bool]] = field(default_factory=list)  # start, size, writable
    local_bytes: int = 0
    shared_bytes: int = 0  # The static variables. Dynamic shared memory starts after them.
    generic_spaces: set[str] = field(default_factory=set)  # The windows that `cvta` opens.

    def splice(self, changes: Mapping[int, Sequence[Instruction]]) -> None:
        """Put a sequence in place of each instruction that `changes` has the index of."""
        old, self.instructions, moved = self.instructions, [], []
        for index, instruction in enumerate(old):
            moved.append(len(self.instructions))
            self.instructions += changes.get(index, (instruction,))
        moved.append(len(self.instructions))
        self.labels = {name: moved[index] for name, index in self.labels.items()}


def flatten(program: syntax.Program, entry: str, *, to_run: bool = True) -> FlatKernel:
    """Inline an entry's calls, and give its variables addresses.

    Unless it is `to_run`, the calls and names that the emulator would refuse are left in.
    """
    if to_run and program.address_size != 64:
        raise BackendError("The emulator runs only PTX that has .address_size 64.")
    flattener = _Flattener(program, to_run)
    routine, bound, end = program.entries[entry], {}, 0
    for parameter in routine.parameters:
        offset = _round_up(end, parameter.align)
        end = offset + parameter.size
        flattener.kernel.parameters.append((offset, parameter.size))
        address = (layout.PARAMETER_REGION << layout.REGION_SHIFT) + offset
        bound[parameter.name] = Number(address)
    flattener.inline(routine, dict(bound), ())
    flattener.place_call_parameters()
    flattener.place_dynamic_shared()
    return flattener.kernel


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step


def _respace(instruction: Instruction, space: str) -> tuple[str, ...]:
    return tuple(space if word.startswith("param") else word for word in instruction.modifiers)


def _inserted(at: Instruction, name: str, *operands: Operand) -> Instruction:
    """An unguarded instruction on the lines of `at`. It is not in the text, so has no offset."""
    return replace(at.rewritten(name, *operands), guard=None, offset=0, end=0)


class _Flattener:
    def __init__(self, program: syntax.Program, to_run: bool) -> None:
        self.kernel = FlatKernel()
        self._program = program
        self._to_run = to_run
        self._inlined: set[str] = set()
        self._copies = 0
        self._addresses: dict[str, int] = {}
        self._dynamic_align = 0
        self._call_parameters: dict[str, Variable] = {}

    def inline(
        self, routine: syntax.Routine, bound: dict[str, Name | Number], callers: tuple[str, ...]
    ) -> None:
        """Append a copy of `routine`. `bound` says what its parameters stand for."""
        kernel = self.kernel
        self._inlined.add(routine.name)
        self._copies += 1
        suffix = f"@{self._copies}"
        for name, kind in routine.registers.items():
            if name not in bound:
                kernel.registers[name + suffix] = syntax.TYPE_BITS.get(kind, 64)
                bound[name] = Name(name + suffix)
        labels = defaultdict(list)
        for name, index in routine.labels.items():
            labels[index].append(name + suffix)
            bound[name] = Name(name + suffix)

        def rename(operand: Operand, at: Instruction) -> Operand:
            if isinstance(operand, Group):
                return Group(tuple(rename(item, at) for item in operand.items))
            if isinstance(operand, Address):
                base = rename(operand.base, at)
                assert isinstance(base, Name | Number)
                return Address(base, operand.offset)
            if isinstance(operand, Number) or operand.text == syntax.callee(at):
                return operand
            if operand.text not in bound:
                try:
                    bound[operand.text] = self._symbol(operand.text, routine, suffix, at)
                except UlpcheckError:
                    if self._to_run:
                        raise
                    return operand
            found = bound[operand.text]
            return Name(found.text, operand.negated) if isinstance(found, Name) else found

        for index, old in enumerate(routine.instructions):
            kernel.labels |= dict.fromkeys(labels[index], len(kernel.instructions))
            if old.opcode == "call" and self._to_run:
                self._check_call(old, (*callers, routine.name))
            guard = rename(old.guard, old) if old.guard else None
            if guard and not (isinstance(guard, Name) and kernel.registers.get(guard.text) == 1):
                raise malformed(old, "is guarded by something that is not a predicate")
            assert guard is None or isinstance(guard, Name)
            new = replace(old, guard=guard, operands=tuple(rename(x, old) for x in old.operands))
            if new.opcode == "ret":
                self._jump(new, "end" + suffix, guard)
            elif guard and new.opcode in _EFFECTS:
                label = f"skip{index}{suffix}"
                self._jump(new, label, Name(guard.text, not guard.negated))
                self._append(replace(new, guard=None), (*callers, routine.name))
                kernel.labels[label] = len(kernel.instructions)
            else:
                self._append(new, (*callers, routine.name))
        last = [*labels[len(routine.instructions)], "end" + suffix]
        kernel.labels |= dict.fromkeys(last, len(kernel.instructions))

    def _jump(self, at: Instruction, label: str, guard: Name | None) -> None:
        self.kernel.instructions.append(replace(_inserted(at, "bra", Name(label)), guard=guard))

    def _check_call(self, call: Instruction, callers: tuple[str, ...]) -> None:
        name = syntax.callee(call)
        if name in callers or len(callers) > _MAX_DEPTH:
            raise unsupported(call, f"recursion, in {name}")
        if name not in self._program.functions and name != "__assertfail":
            indirect = name.startswith("%")
            raise unsupported(call, "indirect calls" if indirect else f"calls to {name}")

    def _can_inline(self, name: str, callers: tuple[str, ...]) -> bool:
        """Each function gets one copy at least, however long the kernel has grown."""
        too_long = len(self.kernel.instructions) > _MAX_INSTRUCTIONS and name in self._inlined
        return name in self._program.functions and name not in callers and not too_long

    def _append(self, instruction: Instruction, callers: tuple[str, ...]) -> None:
        if not self._to_run:
            if self._can_inline(syntax.callee(instruction), callers):
                self._call(instruction, callers)
            else:
                self.kernel.instructions.append(instruction)
            return
        if len(self.kernel.instructions) > _MAX_INSTRUCTIONS:
            raise unsupported(instruction, f"kernels of over {_MAX_INSTRUCTIONS} instructions")
        if instruction.opcode == "cvta" and "to" not in instruction.modifiers:
            self.kernel.generic_spaces |= {cooperation.space_of(instruction)} & set(layout.WINDOWS)
        if instruction.opcode != "call":
            self.kernel.instructions += cooperation.respelled(instruction)
        elif syntax.callee(instruction) not in self._program.functions:
            self.kernel.instructions.append(_inserted(instruction, "trap"))
        else:
            self._call(instruction, callers)

    def _call(self, call: Instruction, callers: tuple[str, ...]) -> None:
        routine = self._program.functions[syntax.callee(call)]
        lists = [item.items if isinstance(item, Group) else () for item in call.operands]
        results, arguments = lists[0], (lists[-1] if len(lists) > 1 else ())
        if (len(results), len(arguments)) != (len(routine.results), len(routine.parameters)):
            raise malformed(call, f"does not match the declaration of {routine.name}")
        bound: dict[str, Name | Number] = {}
        after: list[Instruction] = []
        for formal, actual in zip(
            (*routine.results, *routine.parameters), (*results, *arguments), strict=True
        ):
            by_name = isinstance(actual, Name) and actual.text in self._call_parameters
            if by_name != (formal.space == "param"):
                raise unsupported(call, "a register passed as a .param, or the reverse")
            if isinstance(actual, Name) and by_name:
                bound[formal.name] = actual
                continue
            copy = bound[formal.name] = Name(f"{formal.name}@{self._copies + 1}")
            self.kernel.registers[copy.text] = syntax.TYPE_BITS[formal.type]
            if formal in routine.results:
                after.append(_inserted(call, f"mov.{formal.type}", actual, copy))
            else:
                self.kernel.instructions.append(_inserted(call, f"mov.{formal.type}", copy, actual))
        self.inline(routine, bound, callers)
        self.kernel.instructions += after

    def _symbol(
        self, name: str, routine: syntax.Routine, suffix: str, at: Instruction
    ) -> Name | Number:
        if name in INDICES or name == "_":
            return Name(name)
        if name in (syntax.ARRAY_ELEMENT, syntax.NEGATION):
            raise unsupported(at, name)
        if name == _RESERVED_SHARED.name:
            return self._variable(name, _RESERVED_SHARED, at)
        if variable := routine.variables.get(name):
            if variable.space == "param":
                self._call_parameters[name + suffix] = variable
                return Name(name + suffix)
            if variable.space == "local":
                return Number(self._reserve_local(variable, at))
            return self._variable(f"{routine.name} {name}", variable, at)
        if variable := self._program.variables.get(name):
            return self._variable(name, variable, at)
        if name in self._program.functions or name in self._program.entries:
            raise unsupported(at, "pointers to functions")
        if name.startswith(_OTHER_SPECIAL):
            raise unsupported(at, f"the special register {name}")
        raise malformed(at, f"uses {name}, which is not declared")

    def _reserve_local(self, variable: Variable, at: Instruction) -> int:
        start = _round_up(self.kernel.local_bytes, variable.align)
        self.kernel.local_bytes = start + _round_up(variable.size, 4)
        if self._to_run and self.kernel.local_bytes > _MAX_LOCAL_BYTES:
            raise unsupported(at, f"over {_MAX_LOCAL_BYTES} bytes of local memory")
        return start

    def _variable(self, key: str, variable: Variable, at: Instruction) -> Name | Number:
        """A variable's address. In shared memory that is an offset."""
        if variable.space != "shared" or not self._to_run:
            return Number(self._address(key, variable, at))
        if variable.external:
            self._dynamic_align = max(self._dynamic_align, variable.align, 16)
            return Name(_DYNAMIC_SHARED)
        if key not in self._addresses:
            self._addresses[key] = _round_up(self.kernel.shared_bytes, variable.align)
            self.kernel.shared_bytes = self._addresses[key] + variable.size
            if self.kernel.shared_bytes > _MAX_SHARED_BYTES:
                raise unsupported(at, "over 48 KiB of static shared memory")
        return Number(self._addresses[key])

    def place_dynamic_shared(self) -> None:
        """Every `extern __shared__` array starts at one place, after the static variables."""
        if not self._dynamic_align:
            return
        kernel = self.kernel
        kernel.shared_bytes = _round_up(kernel.shared_bytes, self._dynamic_align)
        start = {_DYNAMIC_SHARED: kernel.shared_bytes}
        kernel.instructions = [
            replace(item, operands=tuple(_substitute(x, start) for x in item.operands))
            for item in kernel.instructions
        ]

    def _address(self, key: str, variable: Variable, at: Instruction) -> int:
        if variable.space not in ("global", "const") or variable.type not in syntax.TYPE_BITS:
            raise unsupported(at, f"{variable.space} memory")
        if variable.external or variable.size > _MAX_VARIABLE_BYTES:
            raise unsupported(at, f"the external or very large variable {variable.name}")
        if key not in self._addresses:
            index = len(self.kernel.variables)
            self._addresses[key] = layout.FIRST_VARIABLE_REGION + index << layout.REGION_SHIFT
            self.kernel.variables.append((b"", 0, False))
            start = b"".join(self._element(item, variable, at) for item in variable.initial)
            if len(start) > variable.size:
                raise malformed(at, f"uses {variable.name}, which has too many initial values")
            self.kernel.variables[index] = (start, variable.size, variable.space == "global")
        return self._addresses[key]

    def _element(self, item: Operand, variable: Variable, at: Instruction) -> bytes:
        bits = syntax.TYPE_BITS[variable.type]
        if isinstance(item, Number):
            value = item.value
            if (item.float_bits, variable.type) == (64, "f32"):
                return struct.pack("<f", *struct.unpack(">d", value.to_bytes(8)))
            if item.float_bits not in (0, bits) or (
                variable.type[0] == "f" and not item.float_bits
            ):
                raise unsupported(at, f"the initial values of {variable.name}")
        elif target := self._program.variables.get(next(iter(syntax.names(item)), "")):
            offset = item.offset if isinstance(item, Address) else 0
            value = self._address(target.name, target, at) + offset
        else:
            raise unsupported(at, f"the initial values of {variable.name}")
        return (value % (1 << bits)).to_bytes(bits // 8, "little")

    def place_call_parameters(self) -> None:
        """A call's parameter becomes registers, if it is used field by field, or local memory."""
        kernel = self.kernel
        fields: dict[str, set[tuple[int, int]]] = defaultdict(set)
        escapes = set()
        for instruction in kernel.instructions:
            if access := self._fields(instruction):
                fields[access[0]] |= {(offset, size) for offset, size, _ in access[1]}
            else:
                escapes |= {name for item in instruction.operands for name in syntax.names(item)}
        addresses = {
            name: self._reserve_local(variable, kernel.instructions[0])
            for name, variable in self._call_parameters.items()
            if name in escapes or _overlap(fields[name])
        }
        changes: dict[int, list[Instruction]] = defaultdict(list)
        for index, item in enumerate(kernel.instructions):
            access = self._fields(item)
            if access and access[0] not in addresses:
                for offset, size, operand in access[1]:
                    slot = Name(f"{access[0]}+{offset}")
                    kernel.registers[slot.text] = 8 * size
                    pair = (operand, slot) if item.opcode == "ld" else (slot, operand)
                    changes[index].append(_inserted(item, f"mov.{item.modifiers[-1]}", *pair))
            elif addresses:
                modifiers = _respace(item, "local") if access else item.modifiers
                operands = tuple(_substitute(operand, addresses) for operand in item.operands)
                changes[index].append(replace(item, modifiers=modifiers, operands=operands))
        kernel.splice(changes)

    def _fields(self, at: Instruction) -> tuple[str, list[tuple[int, int, Operand]]] | None:
        """For a load or store of a call's parameter: its name, and each offset, size and value."""
        if at.opcode not in ("ld", "st") or len(at.operands) != 2 or not at.modifiers:
            return None
        address, data = at.operands if at.opcode == "st" else at.operands[::-1]
        if not (isinstance(address, Address) and isinstance(address.base, Name)):
            return None
        size = syntax.TYPE_BITS.get(at.modifiers[-1], 0) // 8
        if address.base.text not in self._call_parameters or not size:
            return None
        items = syntax.elements(data)
        return address.base.text, [
            (address.offset + i * size, size, x) for i, x in enumerate(items)
        ]


def _overlap(fields: Iterable[tuple[int, int]]) -> bool:
    end = 0
    for offset, size in sorted(fields):
        if offset < end:
            return True
        end = offset + size
    return False


def _substitute(operand: Operand, addresses: dict[str, int]) -> Operand:
    if isinstance(operand, Name) and operand.text in addresses:
        return Number(addresses[operand.text])
    if isinstance(operand, Address) and isinstance(operand.base, Name):
        base = _substitute(operand.base, addresses)
        return Address(base, operand.offset) if isinstance(base, Number) else operand
    return operand
