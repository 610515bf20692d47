"""Writes LLVM IR as text, which is many times quicker than building llvmlite's objects.

A Value is a scalar, the same for all lanes, or a vector. Operators mix the two and Python numbers
freely, so one piece of code emits both forms of an instruction.
"""

import math
import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from ulpcheck.backends.emulator.host import Host

_FLOAT_BITS = {"float": 32, "double": 64}
_SUFFIXES = {"float": "f32", "double": "f64", "ptr": "p0"}


def _operator(integer: str, floating: str = "") -> Callable[["Value", "ValueOrNumber"], "Value"]:
    def apply(a: "Value", b: "ValueOrNumber") -> "Value":
        return a.code.binary(floating if a.is_float else integer, a, b)

    return apply


@dataclass(slots=True, eq=False)
class Value:
    code: "Code"
    text: str
    element: str
    lanes: int = 1

    __add__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __mul__ = _operator("mul", "fmul")
    __truediv__ = _operator("", "fdiv")
    __and__ = _operator("and")
    __or__ = _operator("or")
    __xor__ = _operator("xor")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")
    sar = _operator("ashr")

    def __rsub__(self, other: float) -> "Value":
        return self.code.constant(other, self.element) - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __neg__(self) -> "Value":
        return self.like(f"fneg {self}") if self.is_float else 0 - self

    def __abs__(self) -> "Value":
        if self.is_float:
            return self.code.intrinsic("fabs", self)
        return self.test("slt", 0).select(-self, self)

    def __str__(self) -> str:
        return f"{self.type} {self.text}"

    @property
    def type(self) -> str:
        return vector_type(self.element, self.lanes)

    @property
    def suffix(self) -> str:
        """The type as the name of an intrinsic spells it."""
        element = _SUFFIXES.get(self.element, self.element)
        return f"v{self.lanes}{element}" if self.lanes > 1 else element

    @property
    def is_float(self) -> bool:
        return self.element in _FLOAT_BITS

    @property
    def width(self) -> int:
        return _FLOAT_BITS.get(self.element) or int(self.element[1:])

    @property
    def is_constant(self) -> bool:
        return not self.text.startswith("%")

    @property
    def magnitude(self) -> float | None:
        """The size of a scalar float32 constant, given as a float or as its bits."""
        if not self.is_constant or self.lanes > 1 or self.width != 32:
            return None
        if self.is_float:
            return abs(float(struct.unpack(">d", bytes.fromhex(self.text[2:]))[0]))
        exponent, fraction = divmod(int(self.text) & 0x7FFFFFFF, 1 << 23)
        if exponent == 255:
            return math.nan if fraction else math.inf
        return math.ldexp(fraction + (exponent > 0) * 2**23, max(exponent, 1) - 150)

    def like(self, expression: str) -> "Value":
        return self.code.pure(expression, self.element, self.lanes)

    def test(self, predicate: str, other: "ValueOrNumber") -> "Value":
        a, b = self.code.align(self, other)
        kind = "fcmp" if a.is_float else "icmp"
        return self.code.pure(f"{kind} {predicate} {a}, {b.text}", "i1", a.lanes)

    def is_nan(self) -> "Value":
        return self.test("uno", self)

    def select(self, yes: "ValueOrNumber", no: "ValueOrNumber") -> "Value":
        a, b = self.code.align(yes, no, lanes=self.lanes)
        if self.code.host.fenced:
            a, b = a.fenced(), b.fenced()
        return a.like(f"select {self}, {a}, {b}")

    def fenced(self) -> "Value":
        """The same bits, at no cost, but LLVM cannot see where a vector of words came from."""
        if self.is_constant or self.lanes == 1 or self.width < 32:
            return self
        hidden = self.code.intrinsic("arithmetic.fence", self.real())
        return hidden if self.is_float else hidden.cast("bitcast", self.element)

    def cast(self, how: str, element: str) -> "Value":
        target = vector_type(element, self.lanes)
        return self.code.pure(f"{how} {self} to {target}", element, self.lanes)

    def resize(self, width: int, signed: bool = False) -> "Value":
        if width == self.width:
            return self
        how = "trunc" if width < self.width else "sext" if signed else "zext"
        return self.cast(how, f"i{width}")

    def bits(self) -> "Value":
        return self.code.reinterpret(self, f"i{self.width}")

    def real(self) -> "Value":
        return self.code.reinterpret(self, "float" if self.width == 32 else "double")

    def double(self) -> "Value":
        return self if self.element == "double" else self.cast("fpext", "double")

    def spread(self, lanes: int = 0) -> "Value":
        lanes = lanes or self.code.lanes
        if self.lanes == lanes:
            return self
        if self.is_constant:
            return Value(self.code, f"splat ({self})", self.element, lanes)
        kind = vector_type(self.element, lanes)
        first = self.code.pure(f"insertelement {kind} poison, {self}, i32 0", self.element, lanes)
        return first.shuffle([0] * lanes)

    def shuffle(self, indices: Sequence[int], other: "Value | None" = None) -> "Value":
        picks = self.code.vector(indices, "i32")
        text = f"shufflevector {self}, {other or self}, {picks}"
        return self.code.pure(text, self.element, len(indices))

    def split(self, width: int) -> list["Value"]:
        """Each lane's bits in pieces, lowest first."""
        count = self.width // width
        if self.lanes == 1 or width != 32 or count == 1:
            return [(self >> index * width).resize(width) for index in range(count)]
        total = self.lanes * count
        flat = self.code.pure(f"bitcast {self} to <{total} x i32>", "i32", total)
        return [flat.shuffle(range(index, total, count)) for index in range(count)]

    def lane(self, index: "Value") -> "Value":
        if self.lanes == 1:
            return self
        return self.code.pure(f"extractelement {self}, {index}", self.element)

    def pack(self) -> "Value":
        """One bit for each lane of a predicate, as an integer."""
        lanes = self.code.lanes
        return self.code.pure(f"bitcast {self.spread().frozen()} to i{lanes}", f"i{lanes}")

    def any(self) -> "Value":
        """Whether a predicate holds in any lane, even one that is not running."""
        return self.pack().test("ne", 0)

    def frozen(self) -> "Value":
        """Lanes that are not running may hold what LLVM treats as undefined. This settles it."""
        return self.like(f"freeze {self}")

    def unpack(self) -> "Value":
        """The reverse of `pack`."""
        code, lanes = self.code, self.width
        if code.host.avx512 or self.is_constant:
            return code.pure(f"bitcast {self} to <{lanes} x i1>", "i1", lanes)
        # With no mask registers, LLVM would often make that cast one lane at a time.
        bits = code.vector([1 << lane for lane in range(lanes)], "i32")
        return (bits & self.resize(32)).test("eq", bits)


ValueOrNumber = Value | int | float


def vector_type(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes > 1 else element


class Code:
    """The body of one function. `shared` holds the module's declarations and helpers, by name."""

    def __init__(self, host: Host, shared: dict[str, str]) -> None:
        self.host = host
        self.lanes = host.lanes
        self.shared = shared
        self.lines: list[str] = []
        self._slots: list[str] = []
        self._count = 0
        self._known: dict[str, Value] = {}

    def define(self, header: str) -> str:
        return "\n".join([f"define {header} {{", *self._slots, *self.lines, "}"])

    def emit(self, line: str) -> None:
        self.lines.append(line)

    def name(self) -> str:
        self._count += 1
        return f"v{self._count}"

    def value(self, expression: str, element: str, lanes: int = 1) -> Value:
        result = Value(self, f"%{self.name()}", element, lanes)
        self.lines.append(f"{result.text} = {expression}")
        return result

    def pure(self, expression: str, element: str, lanes: int = 1) -> Value:
        """As `value`, but an expression that is already at hand is not computed again."""
        if expression not in self._known:
            self._known[expression] = self.value(expression, element, lanes)
        return self._known[expression]

    def reinterpret(self, value: Value, element: str) -> Value:
        if value.element == element:
            return value
        size = value.magnitude
        if element == "float" and size is not None and not math.isnan(size):
            result = self.constant(-size if int(value.text) < 0 else size, element)
        else:
            result = value.cast("bitcast", element)
        self._known[f"bitcast {result} to {value.type}"] = value
        return result

    def constant(self, number: float, element: str) -> Value:
        if element in _FLOAT_BITS:
            return Value(self, "0x" + struct.pack(">d", number).hex(), element)
        half = 1 << int(element[1:]) - 1
        return Value(self, str((int(number) + half) % (2 * half) - half), element)

    def vector(self, numbers: Sequence[int], element: str) -> Value:
        items = ", ".join(f"{element} {number}" for number in numbers)
        return Value(self, f"<{items}>", element, len(numbers))

    def align(self, *terms: ValueOrNumber, lanes: int = 1) -> list[Value]:
        """The terms with one type. If all are Python numbers, it is i32."""
        values = [term for term in terms if isinstance(term, Value)]
        element = values[0].element if values else "i32"
        lanes = max([lanes, *(value.lanes for value in values)])
        return [
            (term if isinstance(term, Value) else self.constant(term, element)).spread(lanes)
            for term in terms
        ]

    def join(self, pieces: Sequence[Value]) -> Value:
        """The reverse of `Value.split`."""
        low, *rest = self.align(*pieces)
        width, lanes = low.width * len(pieces), low.lanes
        if lanes > 1 and (low.width, width) == (32, 64):
            flat = low.shuffle(
                [index // 2 + index % 2 * lanes for index in range(2 * lanes)], *rest
            )
            return self.pure(f"bitcast {flat} to <{lanes} x i64>", "i64", lanes)
        result = low.resize(width)
        for index, piece in enumerate(rest, 1):
            result |= piece.resize(width) << index * low.width
        return result

    def binary(self, operation: str, a: ValueOrNumber, b: ValueOrNumber) -> Value:
        a, b = self.align(a, b)
        return a.like(f"{operation} {a}, {b.text}")

    def call(self, name: str, result: str, *arguments: Value | str) -> str:
        """The text of a call to an intrinsic, which it declares."""
        types = (item.type if isinstance(item, Value) else item.split()[0] for item in arguments)
        self.shared[name] = f"declare {result} @{name}({', '.join(types)})"
        return f"call {result} @{name}({', '.join(map(str, arguments))})"

    def intrinsic(self, name: str, *terms: ValueOrNumber, extra: Sequence[str] = ()) -> Value:
        values = self.align(*terms)
        first = values[0]
        return first.like(self.call(f"llvm.{name}.{first.suffix}", first.type, *values, *extra))

    def slot(self, element: str, lanes: int = 1) -> "Slot":
        slot = Slot(self, f"%{self.name()}", element, lanes)
        self._slots.append(f"{slot.pointer} = alloca {vector_type(element, lanes)}")
        return slot

    def slot_at(self, base: str, offset: int, element: str, lanes: int = 1) -> "Slot":
        """A variable in memory, `offset` bytes past the argument of the function named `base`."""
        slot = Slot(self, f"%{self.name()}", element, lanes)
        self._slots.append(f"{slot.pointer} = getelementptr i8, ptr {base}, i64 {offset}")
        return slot

    def start(self, label: str) -> None:
        """Begin a block that can be entered from anywhere."""
        self._known = {}
        self.emit(f"{label}:")

    def branch(self, condition: Value, yes: str, no: str, *, rare: bool = False) -> None:
        weights = ", !prof !0" if rare else ""
        self.emit(f"br {condition}, label %{yes}, label %{no}{weights}")

    @contextmanager
    def when(self, condition: Value, *, rare: bool = False, leave: str = "") -> Iterator[None]:
        """Run the body if a scalar condition holds, then go on, or jump to `leave`."""
        body, after = self.name(), self.name()
        self.branch(condition, body, after, rare=rare)
        known = dict(self._known)
        self.emit(f"{body}:")
        yield
        self.emit(f"br label %{leave or after}\n{after}:")
        self._known = known

    def either(
        self, test: Value, usual: Callable[[], list[Value]], rare: Callable[[], list[Value]]
    ) -> list[Value]:
        """The vectors that `usual` gives if a scalar test holds, or else those that `rare` does."""
        after, slots, known = self.name(), [], dict(self._known)
        with self.when(~test, rare=True, leave=after):
            for value in rare():
                slots.append(self.slot(value.element, self.lanes))
                slots[-1].set(value)
        for slot, value in zip(slots, usual(), strict=True):
            slot.set(value)
        self.emit(f"br label %{after}\n{after}:")
        self._known = known
        return [slot.get() for slot in slots]

    def replaced_when(
        self, condition: Value, usual: Value, other: Callable[[], Value], *, rare: bool = False
    ) -> Value:
        """`usual`, unless the condition holds in any lane. Only then is `other` computed."""
        slot = self.slot(usual.element, max(usual.lanes, condition.lanes))
        slot.set(usual)
        with self.when(condition.any(), rare=rare):
            slot.set(other())
        return slot.get()

    @contextmanager
    def each_lane(self, mask: Value, backward: Value | None = None) -> Iterator[Value]:
        """Run the body for each set bit of a mask that is not empty, lowest first or `backward`."""
        left, top, after = self.slot(mask.element), self.name(), self.name()
        left.set(backward.select(self.intrinsic("bitreverse", mask), mask) if backward else mask)
        self.emit(f"br label %{top}\n{top}:")
        now = left.get()
        lane = self.intrinsic("cttz", now.resize(32), extra=["i1 true"])
        yield backward.select(mask.width - 1 - lane, lane) if backward else lane
        left.set(now & (now - 1))
        self.branch((now & (now - 1)).test("ne", 0), top, after)
        self.emit(f"{after}:")


@dataclass(frozen=True)
class Slot:
    """A variable. LLVM keeps it in a register."""

    code: Code
    pointer: str
    element: str
    lanes: int

    def get(self) -> Value:
        kind = vector_type(self.element, self.lanes)
        return self.code.value(f"load {kind}, ptr {self.pointer}", self.element, self.lanes)

    def set(self, term: ValueOrNumber) -> None:
        value = term if isinstance(term, Value) else self.code.constant(term, self.element)
        self.code.emit(f"store {value.spread(self.lanes)}, ptr {self.pointer}")

    def forget(self) -> None:
        """Say that the old value is dead, so that nothing is spent on keeping it."""
        self.code.emit(f"store {vector_type(self.element, self.lanes)} undef, ptr {self.pointer}")
