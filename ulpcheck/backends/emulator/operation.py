"""One instruction, as the function that translates it sees it.

That function *takes* each modifier that it honours. One that is left over gets the instruction
refused, so no modifier is ever ignored by oversight.
"""

from collections.abc import Callable, Sequence

from ulpcheck.backends.emulator.ir import Code, Value
from ulpcheck.backends.emulator.registers import Registers, RegisterValue
from ulpcheck.ptx import dataflow
from ulpcheck.ptx.refusals import malformed, unsupported
from ulpcheck.ptx.syntax import TYPE_BITS, Address, Group, Instruction, Name, Number, Operand


class Operation:
    def __init__(self, instruction: Instruction, code: Code, registers: Registers) -> None:
        self.instruction = instruction
        self.opcode = instruction.opcode
        self.code = code
        self.registers = registers
        self._left = list(instruction.modifiers)
        # If the result is affine, the instruction is applied to its operands' bases.
        results = dataflow.written(instruction)
        self._on_bases = bool(results) and all(
            registers.uniformity.of.get(name) for name in results
        )

    def take(self, *choices: str) -> str:
        """The first of the instruction's modifiers that is among `choices`, or else ""."""
        found = next((word for word in self._left if word in choices), "")
        if found:
            self._left.remove(found)
        return found

    def need(self, *choices: str) -> str:
        if found := self.take(*choices):
            return found
        raise unsupported(self.instruction, "this form of the instruction")

    def finish(self) -> None:
        if self._left:
            raise unsupported(self.instruction, f"the modifier .{self._left[0]} here")

    def operands(self, count: int) -> Sequence[Operand]:
        if len(self.instruction.operands) != count:
            self.finish_unknown()
            raise malformed(self.instruction, f"takes {count} operands")
        return self.instruction.operands

    def finish_unknown(self) -> None:
        """Blame a modifier, if there is one that might account for the other operands."""
        self._left = [word for word in self._left if word not in TYPE_BITS]
        self.finish()

    def readers(self) -> set[str]:
        """The opcodes of all that read the result's register."""
        return set().union(*(self.registers.readers[x] for x in dataflow.written(self.instruction)))

    def held(self, operand: Operand, kind: str) -> RegisterValue:
        width = TYPE_BITS[kind]
        if isinstance(operand, Number):
            return self._literal(operand, kind)
        if isinstance(operand, Address):
            return RegisterValue(self.read(operand.base, kind) + operand.offset)
        if isinstance(operand, Group):
            return RegisterValue(self._join(operand.items, width))
        registers = self.registers
        if operand.text not in registers.widths and operand.text not in registers.indices:
            raise malformed(self.instruction, "needs a register")
        held = (registers.base if self._on_bases else registers.get)(operand.text)
        found = held.value.width
        if found < width or (found == 1) != (width == 1) or (operand.negated and width > 1):
            raise malformed(self.instruction, f"has an operand that is not of type .{kind}")
        if operand.negated:
            return RegisterValue(~held.value)
        return held if found == width else RegisterValue(held.exact().resize(width))

    def _literal(self, number: Number, kind: str) -> RegisterValue:
        width = TYPE_BITS[kind]
        if kind in ("f32", "f64") and number.float_bits not in (0, width):
            value = self.code.constant(number.value, f"i{number.float_bits}").real()
            return RegisterValue(
                (value.double() if width == 64 else value.cast("fptrunc", "float")).bits()
            )
        if number.float_bits not in (0, width) or ("f" in kind and not number.float_bits):
            raise malformed(self.instruction, f"has a constant that is not of type .{kind}")
        bits = bool(number.value) if width == 1 else number.value
        return RegisterValue(self.code.constant(bits, f"i{width}"))

    def _join(self, items: Sequence[Operand], width: int) -> Value:
        part = self._part(items, width)
        return self.code.join([self.read(item, f"b{part}") for item in items])

    def _part(self, items: Sequence[Operand], width: int) -> int:
        if len(items) not in (1, 2, 4) or width // len(items) < 8:
            raise malformed(self.instruction, "has a vector of the wrong length")
        return width // len(items)

    def read(self, operand: Operand, kind: str) -> Value:
        return self.held(operand, kind).exact()

    def sources(self, *kinds: str) -> list[Value]:
        """The bits of every operand but the first."""
        operands = self.operands(len(kinds) + 1)[1:]
        return [self.read(item, kind) for item, kind in zip(operands, kinds, strict=True)]

    def result(self, value: Value | RegisterValue, kind: str = "") -> None:
        self.write(self.instruction.operands[0], value, kind)

    def write(self, operand: Operand, value: Value | RegisterValue, kind: str = "") -> None:
        """A register that is wider than the value is filled by the sign of `kind`."""
        held = value if isinstance(value, RegisterValue) else RegisterValue(value.bits())
        if isinstance(operand, Group):
            bits = held.exact()
            parts = bits.split(self._part(operand.items, bits.width))
            for item, part in zip(operand.items, parts, strict=True):
                self.write(item, part)
            return
        if operand == Name("_"):
            return
        if not isinstance(operand, Name) or operand.text not in self.registers.widths:
            raise malformed(self.instruction, "must write to a register")
        width, found = self.registers.widths[operand.text], held.value.width
        if width < found or (found == 1) != (width == 1):
            raise malformed(self.instruction, "writes to a register of another type")
        if width > found:
            held = RegisterValue(held.exact().resize(width, kind.startswith("s")))
        if guard := self.instruction.guard:
            held = choose(self.read(guard, "pred"), held, self.registers.get(operand.text))
        self.registers.set(operand.text, held)


def choose(condition: Value, yes: RegisterValue, no: RegisterValue) -> RegisterValue:
    flushed = yes.is_flushed and no.is_flushed
    if (yes.any_nan or no.any_nan) and yes.may_be_any_nan and no.may_be_any_nan:
        return RegisterValue(condition.select(yes.value, no.value), True, flushed)
    return RegisterValue(condition.select(yes.exact(), no.exact()), False, flushed)


Handler = Callable[[Operation], None]
