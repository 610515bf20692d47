"""Integer arithmetic, logic and moves."""

from functools import reduce
from operator import or_

from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.operation import Handler, Operation, choose
from ulpcheck.ptx import layout
from ulpcheck.ptx.flatten import CARRY
from ulpcheck.ptx.refusals import malformed
from ulpcheck.ptx.syntax import TYPE_BITS, Group, Name, Operand

INTEGERS = ("s16", "s32", "s64", "u16", "u32", "u64")
UNTYPED = ("b16", "b32", "b64")
# For each mode of `prmt`, the plain selectors that the low two bits of its operand stand for.
_PERMUTATIONS = {
    "f4e": (0x3210, 0x4321, 0x5432, 0x6543),
    "b4e": (0x5670, 0x6701, 0x7012, 0x0123),
    "rc8": (0x0000, 0x1111, 0x2222, 0x3333),
    "ecl": (0x3210, 0x3211, 0x3222, 0x3333),
    "ecr": (0x0000, 0x1110, 0x2210, 0x3210),
    "rc16": (0x1010, 0x3232, 0x1010, 0x3232),
}


def _sum(op: Operation, a: Value, b: Value, *, subtract: bool = False) -> None:
    """a + b or a - b, with the carry flag if the instruction reads or sets it."""
    result = a - b if subtract else a + b
    carry = a.test("ult", b) if subtract else result.test("ult", a)
    if op.opcode.endswith("c"):
        before, extra = result, op.read(Name(CARRY), "pred").resize(a.width)
        result = before - extra if subtract else before + extra
        carry |= before.test("ult", extra) if subtract else result.test("ult", before)
    if op.take("cc"):
        op.write(Name(CARRY), carry)
    op.result(result)


def _add(op: Operation) -> None:
    kind = op.need(*INTEGERS)
    a, b = op.sources(kind, kind)
    if kind == "s32" and op.take("sat"):
        op.result(op.code.intrinsic(f"s{op.opcode[:3]}.sat", a, b))
    else:
        _sum(op, a, b, subtract=op.opcode.startswith("sub"))


def _high_product(a: Value, b: Value, signed: bool) -> Value:
    width = a.width
    if width < 64:
        return (a.resize(2 * width, signed) * b.resize(2 * width, signed) >> width).resize(width)
    # Vector units multiply 32 by 32 bits at most.
    low = (1 << 32) - 1
    middle = (a >> 32) * (b & low) + ((a & low) * (b & low) >> 32)
    high = (a >> 32) * (b >> 32) + (middle >> 32) + ((a & low) * (b >> 32) + (middle & low) >> 32)
    return high - (a.sar(63) & b) - (b.sar(63) & a) if signed else high


def _multiply(op: Operation) -> None:
    short = op.opcode.endswith("24")
    kind = op.need("s32", "u32") if short else op.need(*INTEGERS)
    signed, width = kind[0] == "s", TYPE_BITS[kind]
    part = op.need("lo", "hi", "wide") if width < 64 and not short else op.need("lo", "hi")
    result_width = 2 * width if part == "wide" else width
    addend = [f"b{result_width}"] if op.opcode.startswith("mad") else []
    a, b, *rest = op.sources(kind, kind, *addend)
    if short:
        a, b = ((x << 8).sar(8) if signed else x & 0xFFFFFF for x in (a, b))
        shift = 16 if part == "hi" else 0
        product = (a.resize(64, signed) * b.resize(64, signed) >> shift).resize(32)
    elif part == "wide":
        product = a.resize(2 * width, signed) * b.resize(2 * width, signed)
    else:
        product = a * b if part == "lo" else _high_product(a, b, signed)
    if rest and (kind, part) == ("s32", "hi") and op.take("sat"):
        op.result(op.code.intrinsic("sadd.sat", product, rest[0]))
    elif rest:
        _sum(op, product, rest[0])
    else:
        op.result(product)


def _divide(op: Operation) -> None:
    kind = op.need(*INTEGERS)
    a, b = op.sources(kind, kind)
    # The host traps on these two divisors, even in a lane that is not running.
    b, a = b.frozen(), a.frozen()
    zero = b.test("eq", 0)
    minus_one = b.test("eq", -1) if kind[0] == "s" else zero
    b = (zero | minus_one).select(1, b)
    if a.width < 64 and max(a.lanes, b.lanes) > 1:
        # No vector unit divides integers, and a double holds these quotients closely enough.
        exact = a.cast(f"{kind[0]}itofp", "double") / b.cast(f"{kind[0]}itofp", "double")
        result = exact.cast(f"fpto{kind[0]}i", a.element)
        result = a - result * b if op.opcode == "rem" else result
    else:
        result = op.code.binary(kind[0] + op.opcode, a, b)
    if op.opcode == "div":
        result = minus_one.select(-a, result)
    op.result(zero.select(-1, result))


def _extreme(op: Operation) -> None:
    kind = op.need(*INTEGERS)
    result = op.code.intrinsic(kind[0] + op.opcode, *op.sources(kind, kind))
    op.result(op.code.intrinsic("smax", result, 0) if kind == "s32" and op.take("relu") else result)


def _sign(op: Operation) -> None:
    (a,) = op.sources(op.need("s16", "s32", "s64"))
    op.result(abs(a) if op.opcode == "abs" else -a)


def _absolute_difference(op: Operation) -> None:
    kind = op.need(*INTEGERS)
    a, b, c = op.sources(kind, kind, kind)
    op.result(a.test(kind[0] + "lt", b).select(b - a, a - b) + c)


def _logic(op: Operation) -> None:
    kind = op.need("pred", *UNTYPED)
    op.result(op.code.binary(op.opcode, *op.sources(kind, kind)))


def _not(op: Operation) -> None:
    (a,) = op.sources(op.need("pred", *UNTYPED))
    op.result(~a if op.opcode == "not" else a.test("eq", 0).resize(a.width))


def _lookup_logic(op: Operation) -> None:
    kinds, combine = [op.need("b32")] * 4, op.take("and", "or")
    a, b, c, table, *condition = op.sources(*kinds, "pred") if combine else op.sources(*kinds)
    terms = (
        (a if row & 4 else ~a)
        & (b if row & 2 else ~b)
        & (c if row & 1 else ~c)
        & -(table >> row & 1)
        for row in range(8)
    )
    result = reduce(or_, terms)
    if not combine:
        return op.result(result)
    word, predicate = _items(op, op.instruction.operands[0], 2)
    op.write(word, result)
    op.write(predicate, op.code.binary(combine, result.test("ne", 0), condition[0]))


def _items(op: Operation, operand: Operand, count: int) -> tuple[Operand, ...]:
    if not isinstance(operand, Group) or len(operand.items) != count:
        raise malformed(op.instruction, f"needs {count} registers in one operand")
    return operand.items


def _shifted(how: str, a: Value, count: Value) -> Value:
    """PTX allows any count, and LLVM only those below the width."""
    code = a.code
    if count.is_constant and count.lanes == 1 and 0 <= int(count.text) < a.width:
        return code.binary(how, a, int(count.text))
    if how == "ashr":
        return a.sar(code.intrinsic("umin", count, a.width - 1).resize(a.width))
    wide = count.resize(max(a.width, 32))
    return wide.test("ult", a.width).select(code.binary(how, a, wide.resize(a.width)), 0)


def _shift(op: Operation) -> None:
    kind = op.need(*UNTYPED, *INTEGERS)
    how = "shl" if op.opcode == "shl" else "ashr" if kind[0] == "s" else "lshr"
    op.result(_shifted(how, *op.sources(kind, "u32")))


def _funnel_shift(op: Operation) -> None:
    left, clamp = op.need("l", "r") == "l", op.need("clamp", "wrap") == "clamp"
    low, high, count = op.sources(*[op.need("b32")] * 3)
    result = op.code.intrinsic("fshl" if left else "fshr", high, low, count)
    op.result(count.test("uge", 32).select(low if left else high, result) if clamp else result)


def _leading_zeros(a: Value) -> Value:
    return a.code.intrinsic("ctlz", a, extra=["i1 false"]).resize(32)


def _count(op: Operation) -> None:
    (a,) = op.sources(op.need("b32", "b64"))
    op.result(_leading_zeros(a) if op.opcode == "clz" else op.code.intrinsic("ctpop", a).resize(32))


def _reverse(op: Operation) -> None:
    op.result(op.code.intrinsic("bitreverse", *op.sources(op.need("b32", "b64"))))


def _find_bit(op: Operation) -> None:
    kind = op.need("u32", "u64", "s32", "s64")
    (a,) = op.sources(kind)
    a = a ^ a.sar(a.width - 1) if kind[0] == "s" else a
    zeros = _leading_zeros(a)
    op.result(a.test("eq", 0).select(-1, zeros if op.take("shiftamt") else a.width - 1 - zeros))


def _low_bits(like: Value, count: Value) -> Value:
    return ~_shifted("shl", like.code.constant(-1, like.element), count)


def _extract_field(op: Operation) -> None:
    kind = op.need("u32", "u64", "s32", "s64")
    a, start, length = op.sources(kind, "u32", "u32")
    start, length = start & 255, length & 255
    mask = _low_bits(a, length)
    if kind[0] == "u":
        op.result(_shifted("lshr", a, start) & mask)
        return
    fill = length.test("eq", 0).select(0, -(_shifted("ashr", a, start + length - 1) & 1))
    op.result(_shifted("ashr", a, start) & mask | fill & ~mask)


def _insert_field(op: Operation) -> None:
    kind = op.need("b32", "b64")
    a, b, start, length = op.sources(kind, kind, "u32", "u32")
    mask = _shifted("shl", _low_bits(a, length & 255), start & 255)
    op.result(b & ~mask | _shifted("shl", a, start & 255) & mask)


def _permute(op: Operation) -> None:
    a, b, selector = op.sources(*[op.need("b32")] * 3)
    if mode := op.take(*_PERMUTATIONS):
        which, selector = selector & 3, op.code.constant(0, "i32")
        for index, plain in enumerate(_PERMUTATIONS[mode]):
            selector = which.test("eq", index).select(plain, selector)
    parts = []
    for index in range(4):
        pick = selector >> 4 * index
        top = (pick & 4).test("eq", 0).select(a, b) << 24 - (pick & 3) * 8
        parts.append((pick & 8).test("eq", 0).select(top, top.sar(31)) >> 24 << 8 * index)
    op.result(reduce(or_, parts))


def _move(op: Operation) -> None:
    kind = op.need(*TYPE_BITS)
    target, source = op.operands(2)
    if vector := op.take("v2", "v4"):
        count = int(vector[1])
        values = [op.held(item, kind) for item in _items(op, source, count)]
        for item, value in zip(_items(op, target, count), values, strict=True):
            op.write(item, value, kind)
    else:
        op.result(op.held(source, kind), kind)


def _select(op: Operation) -> None:
    kind = op.need(*UNTYPED, *INTEGERS, "f32", "f64")
    _, yes, no, condition = op.operands(4)
    op.result(choose(op.read(condition, "pred"), op.held(yes, kind), op.held(no, kind)))


def _convert_address(op: Operation) -> None:
    space = op.need("global", "const", "param", *layout.WINDOWS)
    sign = -1 if op.take("to") else 1
    (address,) = op.sources(op.need("u64"))
    op.result(address + sign * layout.WINDOWS[space] if space in layout.WINDOWS else address)


def _is_in_space(op: Operation) -> None:
    space = op.need("global", *layout.WINDOWS)
    (address,) = op.sources("u64")
    start = address & ~layout.OFFSET_MASK
    inside = {name: start.test("eq", window) for name, window in layout.WINDOWS.items()}
    op.result(~reduce(or_, inside.values()) if space == "global" else inside[space])


HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("add", "addc", "sub", "subc"), _add),
    **dict.fromkeys(("mul", "mad", "madc", "mul24", "mad24"), _multiply),
    **dict.fromkeys(("div", "rem"), _divide),
    **dict.fromkeys(("min", "max"), _extreme),
    **dict.fromkeys(("abs", "neg"), _sign),
    **dict.fromkeys(("and", "or", "xor"), _logic),
    **dict.fromkeys(("not", "cnot"), _not),
    **dict.fromkeys(("shl", "shr"), _shift),
    **dict.fromkeys(("clz", "popc"), _count),
    "sad": _absolute_difference,
    "lop3": _lookup_logic,
    "shf": _funnel_shift,
    "brev": _reverse,
    "bfind": _find_bit,
    "bfe": _extract_field,
    "bfi": _insert_field,
    "prmt": _permute,
    "mov": _move,
    "selp": _select,
    "cvta": _convert_address,
    "isspacep": _is_in_space,
}
