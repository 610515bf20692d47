"""Instructions on the bytes, halves and single bits of a 32-bit integer."""

from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.operation import Handler, Operation

PAIRS = ("s16x2", "u16x2")


def _fields(word: Value, width: int, kind: str) -> list[Value]:
    """The pieces of a word, lowest first, each extended to 32 bits by the sign of `kind`."""
    return [piece.resize(32, kind[0] == "s") for piece in word.split(width)]


def _pairwise(op: Operation) -> None:
    kind = op.need(*PAIRS)
    relu = kind == "s16x2" and op.opcode != "add" and op.take("relu")
    left, right = (word.split(16) for word in op.sources(kind, kind))
    halves = []
    for a, b in zip(left, right, strict=True):
        half = a + b if op.opcode == "add" else op.code.intrinsic(kind[0] + op.opcode, a, b)
        halves.append(op.code.intrinsic("smax", half, 0) if relu else half)
    op.result(op.code.join(halves))


def _dot_product(op: Operation) -> None:
    a_kind, b_kind = op.need("s32", "u32"), op.need("s32", "u32")
    a, b, total = op.sources("b32", "b32", "b32")
    left, right = _fields(a, 8 if op.opcode == "dp4a" else 16, a_kind), _fields(b, 8, b_kind)
    if op.opcode == "dp2a":
        right = right[:2] if op.need("lo", "hi") == "lo" else right[2:]
    for x, y in zip(left, right, strict=True):
        total += x * y
    op.result(total)


def _bits_from(start: Value, clamp: bool) -> Value:
    """A mask of bit `start` and those above. A start past 31 gives no bits, or else wraps."""
    mask = start.code.binary("shl", -1, start & 31)
    return start.test("ult", 32).select(mask, 0) if clamp else mask


def _bit_mask(op: Operation) -> None:
    clamp, kind = op.need("clamp", "wrap") == "clamp", op.need("b32")
    start, length = op.sources(kind, kind)
    op.result(~_bits_from(length, clamp) << (start & 31) & _bits_from(start, clamp))


def _extend(op: Operation) -> None:
    clamp, kind = op.need("clamp", "wrap") == "clamp", op.need("s32", "u32")
    a, length = op.sources(kind, "u32")
    above = _bits_from(length, clamp)
    result = a & ~above
    if kind == "s32":
        sign = result & above.sar(1)
        result = sign.test("ne", 0).select(result | above, result)
    op.result(result)


def _find_nth_bit(op: Operation) -> None:
    mask, base, offset = op.sources(op.need("b32"), "u32", "s32")
    code, downward = op.code, offset.test("slt", 0)
    # A search downward is a search upward in the mirror image.
    mask = downward.select(code.intrinsic("bitreverse", mask), mask)
    mask &= _bits_from(downward.select(31 - base, base), clamp=True)
    mask = offset.test("eq", 0).select(mask & code.binary("shl", 1, base & 31), mask)
    wanted = code.intrinsic("umax", abs(offset), 1)
    place = code.constant(0, "i32")
    for step in (16, 8, 4, 2, 1):
        below = code.intrinsic("ctpop", mask & ~_bits_from(place + step, clamp=False))
        place = below.test("ult", wanted).select(place + step, place)
    found = code.intrinsic("ctpop", mask).test("uge", wanted)
    op.result(found.select(downward.select(31 - place, place), -1))


def pack(op: Operation) -> None:
    """`cvt.pack`: two integers, saturated to a narrow type, side by side."""
    kind = op.need(*(f"{sign}{width}" for sign in "su" for width in (2, 4, 8, 16)))
    op.need("sat")
    source, width = op.need("s32"), int(kind[1:])
    kinds = [source, source] if width == 16 else [source, source, op.need("b32")]
    a, b, *rest = op.sources(*kinds)
    least = -(1 << width - 1) if kind[0] == "s" else 0
    result = rest[0] if rest else op.code.constant(0, "i32")
    for value in (a, b):
        value = op.code.intrinsic("smax", value, least)
        value = op.code.intrinsic("smin", value, least + (1 << width) - 1)
        result = result << width | value & (1 << width) - 1
    op.result(result)


PAIR_HANDLERS: dict[str, Handler] = dict.fromkeys(("add", "min", "max"), _pairwise)
HANDLERS: dict[str, Handler] = {
    **dict.fromkeys(("dp2a", "dp4a"), _dot_product),
    "bmsk": _bit_mask,
    "szext": _extend,
    "fns": _find_nth_bit,
}
