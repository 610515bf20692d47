"""Addresses that are evenly spaced across the lanes, unless a 32-bit index wraps around.

uniformity.py cannot rule out the wrap in `p[start + i]`. One scalar comparison at run time can.
"""

from dataclasses import dataclass

from ulpcheck.backends.emulator.ir import Value
from ulpcheck.backends.emulator.operation import Operation
from ulpcheck.ptx.syntax import Name, Number, Operand

_WIDENING = {
    f"{opcode}.{sign}32": sign == "s"
    for sign in "su"
    for opcode in ("mul.wide", "mad.wide", "cvt.u64", "cvt.s64")
}


@dataclass(frozen=True)
class AffineAddress:
    """An address that is `base + i * stride` in lane i, if `holds` is true at run time."""

    base: Value
    stride: int
    holds: Value


def affine_result(op: Operation, addresses: dict[str, AffineAddress]) -> AffineAddress | None:
    """An instruction's result as an affine address, given those found earlier in the block."""
    item, code = op.instruction, op.code

    def affine(operand: Operand, width: int) -> AffineAddress | None:
        always = code.constant(1, "i1")
        if isinstance(operand, Number):
            return AffineAddress(code.constant(operand.value, f"i{width}"), 0, always)
        if not isinstance(operand, Name) or op.registers.widths.get(operand.text) != width:
            return None
        if (stride := op.registers.stride(operand.text)) is None:
            return addresses.get(operand.text)
        return AffineAddress(op.registers.base(operand.text).value, stride, always)

    def times(a: AffineAddress | None, factor: int) -> AffineAddress | None:
        return a and AffineAddress(a.base * factor, a.stride * factor, a.holds)

    def plus(a: AffineAddress | None, b: AffineAddress | None) -> AffineAddress | None:
        return a and b and AffineAddress(a.base + b.base, a.stride + b.stride, a.holds & b.holds)

    sources = item.operands[1:]
    if item.guard or not sources:
        return None
    if item.name in _WIDENING:
        index, signed = affine(sources[0], 32), _WIDENING[item.name]
        if not index or not 0 < index.stride < 1 << 16:
            return None
        top = (2**31 if signed else 2**32) - index.stride * code.lanes
        holds = index.base.test("sle" if signed else "ule", top)
        wide = AffineAddress(index.base.resize(64, signed), index.stride, holds)
        match sources[1:]:
            case ():
                return wide
            case (Number(value=factor),) if 0 < factor < 1 << 16:
                return times(wide, factor)
            case (Number(value=factor), addend) if 0 < factor < 1 << 16:
                return plus(times(wide, factor), affine(addend, 64))
    elif addresses and any(isinstance(x, Name) and x.text in addresses for x in sources):
        match item.name, sources:
            case "add.s64" | "add.u64", (a, b):
                return plus(affine(a, 64), affine(b, 64))
            case "shl.b64", (a, Number(value=count)) if 0 <= count < 16:
                return times(affine(a, 64), 1 << count)
            case "cvta.to.global.u64", (a,):
                return affine(a, 64)
    return None
