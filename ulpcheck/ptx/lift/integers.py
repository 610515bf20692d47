"""The instructions on integers and bits.

Nearly all have known operands, and are worked out. The rest are arithmetic on an integer argument,
moves of whole bytes, or the idioms that set a float's sign.
"""

import operator
from collections.abc import Callable, Sequence

from ulpcheck.model.formula import CONDITION, INTEGER
from ulpcheck.ptx.lift.steps import ON_BITS, Steps, in_registers, size_of
from ulpcheck.ptx.lift.values import (
    Joined,
    Term,
    Unknown,
    Value,
    for_each,
    is_one_of_few_numbers,
    join,
    part,
)
from ulpcheck.ptx.syntax import FLOAT_TYPES, TYPE_BITS, Instruction


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_KNOWN: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": _quotient,
    "rem": lambda a, b: a - b * _quotient(a, b),
    "neg": operator.neg,
    "abs": abs,
    "min": min,
    "max": max,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "not": operator.invert,
    "shl": lambda a, b: a << min(b % 2**32, 64),
    "shr": lambda a, b: a >> min(b % 2**32, 64),
    "popc": int.bit_count,
}
_ARITHMETIC = {
    "add": ("add", "+"),
    "sub": ("subtract", "-"),
    "mul": ("multiply", "*"),
    "div": ("quotient", "/"),
    "rem": ("fmod", "%"),
    "neg": ("negative", "-"),
    "abs": ("abs", "abs"),
    "min": ("fmin", "min"),
    "max": ("fmax", "max"),
}
_TESTS: dict[str, tuple[str, str, Callable[[int, int], bool]]] = {
    "lt": ("less", "<", operator.lt),
    "le": ("less_equal", "<=", operator.le),
    "gt": ("greater", ">", operator.gt),
    "ge": ("greater_equal", ">=", operator.ge),
    "eq": ("equal", "==", operator.eq),
    "ne": ("not_equal", "!=", operator.ne),
}
_UNSIGNED_TESTS = {"lo": "lt", "ls": "le", "hi": "gt", "hs": "ge"}


def signed(bits: int, kind: str) -> int:
    """The number that bits stand for in an integer type such as s32 or u8."""
    width = TYPE_BITS[kind]
    half = 1 << width - 1 if kind[0] == "s" else 0
    return (bits + half) % (1 << width) - half


def _for_all(operands: Sequence[Value], function: Callable[..., int]) -> Value:
    """Apply a function to each combination of the few numbers that the operands may be."""
    for at, value in enumerate(operands):
        if not isinstance(value, int):
            before, after = operands[:at], operands[at + 1 :]
            return for_each(value, lambda own: _for_all([*before, own, *after], function))  # noqa: B023
    return function(*operands)


def _refuse(steps: Steps, operands: Sequence[Value]) -> Value:
    """Raise the first reason that an operand has for having no meaning, or else this line's."""
    for value in operands:
        if not steps.dtype_of(value):
            steps.step(value, INTEGER)
    raise steps.refusal(ON_BITS)


def resize(steps: Steps, value: Value, target: str, source: str) -> Value:
    """A cvt from one integer type to another."""
    if is_one_of_few_numbers(value):
        return _for_all([value], lambda bits: signed(signed(bits, source), target) % 2**64)
    if source[0] == "s" and TYPE_BITS[target] > TYPE_BITS[source] and steps.is_integer(value):
        raise steps.refusal("uses the input as an index, or as an integer wider than int")
    if source[0] == "s" and TYPE_BITS[target] > TYPE_BITS[source]:
        # The compiler widens an fp8 so, and then reads only its own byte.
        size = TYPE_BITS[source] // 8
        upper = (Unknown(ON_BITS, steps.location), TYPE_BITS[target] // 8 - size)
        return join([(part(value, 0, size), size), upper])
    return part(value, 0, min(TYPE_BITS[target], TYPE_BITS[source]) // 8)


def compare(steps: Steps, test: str, kind: str, a: Value, b: Value) -> Value:
    """The predicate that one of setp's tests gives for two integers."""
    op, symbol, holds = _TESTS[_UNSIGNED_TESTS.get(test, test)]
    a, b = (part(value, 0, TYPE_BITS[kind] // 8) for value in (a, b))
    if is_one_of_few_numbers(a) and is_one_of_few_numbers(b):
        return _for_all([a, b], lambda x, y: int(holds(signed(x, kind), signed(y, kind))))
    dtype = steps.dtype_of(a)
    if dtype in FLOAT_TYPES and kind[0] == "s" and b == 0 and test in ("lt", "ge"):
        return steps.select(_sign_bit(steps, a, dtype), int(test == "lt"), int(test != "lt"))
    if kind == "u32" and test not in ("eq", "ne") and any(map(steps.is_integer, (a, b))):
        return _compare_unsigned(steps, _UNSIGNED_TESTS.get(test, test), a, b)
    if kind != "s32" and not (TYPE_BITS[kind] == 32 and test in ("eq", "ne")):
        return _refuse(steps, [a, b])
    operands = [steps.step(a, INTEGER), steps.step(b, INTEGER)]
    return steps.add(op, CONDITION, operands, symbol, in_registers(f"setp.{test}.s32", 2))


def _compare_unsigned(steps: Steps, test: str, a: Value, b: Value) -> Value:
    """As for ints, but the other way round if just one of them is negative as an int."""
    found = compare(steps, test, "s32", a, b)
    for value in (a, b):
        is_negative = compare(steps, "lt", "s32", value, 0)
        found = steps.select(is_negative, steps.select(found, 0, 1), found)
    return found


def arithmetic(steps: Steps, instruction: Instruction, operands: Sequence[Value]) -> Value:
    opcode, modifiers = instruction.opcode, instruction.modifiers
    kind = modifiers[-1] if modifiers else ""
    if opcode == "mad":
        product = arithmetic(
            steps, instruction.rewritten(".".join(("mul", *modifiers))), operands[:2]
        )
        wide = f"{kind[0]}{2 * TYPE_BITS[kind]}" if "wide" in modifiers else kind
        return arithmetic(steps, instruction.rewritten(f"add.{wide}"), [product, operands[2]])
    if opcode not in _KNOWN or kind not in TYPE_BITS or set(modifiers[:-1]) - {"lo", "hi", "wide"}:
        raise steps.refusal(f"uses the instruction {instruction.name}")
    width = TYPE_BITS[kind]
    operands = [part(value, 0, width // 8) for value in operands]

    def known(*bits: int) -> int:
        if opcode in ("div", "rem") and not bits[1]:
            raise steps.refusal("divides an integer by zero")
        result = _KNOWN[opcode](*(signed(each, kind) for each in bits))
        if "wide" in modifiers:
            return result % (1 << 2 * width)
        return (result >> width if "hi" in modifiers else result) % (1 << width)

    if all(map(is_one_of_few_numbers, operands)):
        return _for_all(operands, known)
    if opcode in _ARITHMETIC and kind == "s32" and not {"hi", "wide"} & set(modifiers):
        op, symbol = _ARITHMETIC[opcode]
        inputs = [steps.step(value, INTEGER) for value in operands]
        return steps.add(op, INTEGER, inputs, symbol, in_registers(instruction.name, len(inputs)))
    found = None
    if opcode in ("shl", "shr") and isinstance(operands[1], int):
        found = _shifted(steps, opcode, kind, operands[0], operands[1])
    elif opcode in ("and", "or", "xor"):
        found = _masked(steps, opcode, width // 8, operands[0], operands[1])
    return _refuse(steps, operands) if found is None else found


def _sign_bit(steps: Steps, value: Value, dtype: str) -> Value:
    ptx = f"setp.lt.s{8 * size_of(dtype)} %out, %in0, 0;"
    return steps.add("signbit", CONDITION, [steps.step(value, dtype)], "signbit", ptx)


def _shifted(steps: Steps, opcode: str, kind: str, value: Value, count: int) -> Value | None:
    size, dtype = TYPE_BITS[kind] // 8, steps.dtype_of(value)
    if opcode == "shr" and count == 8 * size - 1 and dtype in FLOAT_TYPES:
        negative = (1 << 8 * size) - 1 if kind[0] == "s" else 1
        return steps.select(_sign_bit(steps, value, dtype), negative, 0)
    moved, rest = divmod(count, 8)
    if rest or not 0 < moved < size or dtype == INTEGER or (opcode, kind[0]) == ("shr", "s"):
        return None
    if opcode == "shr":
        return part(value, moved, size - moved)
    return join([(0, moved), (part(value, 0, size - moved), size - moved)])


def _masked(steps: Steps, opcode: str, size: int, a: Value, b: Value) -> Value | None:
    """A bitwise operation that keeps or clears whole values, or that sets a float's sign."""
    ones = (1 << 8 * size) - 1
    for value, mask in ((a, b), (b, a)):
        if mask == (ones if opcode == "and" else 0):
            return value
        if mask == 0 and opcode == "and":
            return 0
        dtype = steps.dtype_of(value) or steps.dtype_of(mask)
        is_float = dtype in FLOAT_TYPES and size_of(dtype) == size
        if is_float and (found := _with_sign(steps, opcode, dtype, value, mask)) is not None:
            return found
    if size < 2 or not (isinstance(a, Joined) or isinstance(b, Joined)):
        return None
    half = size // 2
    low, high = (
        _masked(steps, opcode, half, part(a, at, half), part(b, at, half)) for at in (0, half)
    )
    return None if low is None or high is None else join([(low, half), (high, half)])


def _is_result_of(steps: Steps, value: Value, op: str) -> bool:
    return isinstance(value, Term) and steps.found[value.step].op == op


def _with_sign(steps: Steps, opcode: str, dtype: str, value: Value, mask: Value) -> Value | None:
    """abs, negation and copysign, as they are written with masks."""
    bits = 8 * size_of(dtype)
    sign, kind = 1 << bits - 1, f"b{bits}"

    def add(op: str, operands: Sequence[Value], ptx: str) -> Value:
        return steps.add(op, dtype, [steps.step(own, dtype) for own in operands], op, ptx)

    if (opcode, mask) == ("and", sign - 1):
        return add("abs", [value], f"and.{kind} %out, %in0, {sign - 1};")
    if (opcode, mask) == ("xor", sign):
        return add("negative", [value], f"xor.{kind} %out, %in0, {sign};")
    if (opcode, mask) == ("and", sign):
        return add("copysign", [0, value], f"and.{kind} %out, %in1, {sign};")
    if (opcode, mask) == ("or", sign):
        return add("copysign", [value, sign], f"or.{kind} %out, %in0, {sign};")
    if opcode == "and" or not _is_result_of(steps, mask, "copysign"):
        return None
    assert isinstance(mask, Term)
    zero, source = steps.found[mask.step].operands
    if zero != steps.number(0, dtype):
        return None
    giver = Term(source, size_of(dtype))
    if _is_result_of(steps, value, "abs") or (isinstance(value, int) and value < sign):
        ptx = f"and.{kind} %out, %in1, {sign}; or.{kind} %out, %out, %in0;"
        return add("copysign", [value, giver], ptx)
    flipped = _with_sign(steps, opcode, dtype, value, sign)
    assert flipped is not None
    return steps.select(_sign_bit(steps, giver, dtype), flipped, value)
