"""The arithmetic of PTX's constant expressions (PTX ISA, "Constant Expressions").

It is C's, on 64-bit integers and doubles, with no conversion between the two. Where the manual and
the assembler differ, this follows the assembler. What is not allowed raises ValueError.
"""

import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ulpcheck.ptx.syntax import Number

UNARY = ("+", "-", "!", "~")
CASTS = (".s64", ".u64")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %")
PRECEDENCE = {sign: level for level, signs in enumerate(_LEVELS) for sign in signs.split()}

_Operators = dict[str, Callable[[Any, Any], Any]]
_COMPARISONS: _Operators = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}
_ARITHMETIC: _Operators = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_BITWISE: _Operators = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


@dataclass(frozen=True)
class Constant:
    """A number with its type. An integer is .s64 unless it is `unsigned`."""

    number: Number
    unsigned: bool = False

    def as_integer(self) -> int:
        if self.number.float_bits:
            raise ValueError("has a float where an integer is needed")
        return self.number.value

    def as_double(self) -> float:
        if self.number.float_bits != 64:
            raise ValueError("mixes a double with an integer, or computes with a 0f constant")
        return float(struct.unpack(">d", self.number.value.to_bytes(8))[0])


def integer(value: int, unsigned: bool = False) -> Constant:
    """The value, wrapped to 64 bits."""
    least = 0 if unsigned else -(1 << 63)
    return Constant(Number((value - least) % (1 << 64) + least), unsigned)


def double(value: float) -> Constant:
    return Constant(Number(int.from_bytes(struct.pack(">d", value)), 64))


def unary(sign: str, a: Constant) -> Constant:
    """Apply one of UNARY or CASTS."""
    if sign == "+":
        return a
    if sign == "-":
        if bits := a.number.float_bits:
            return Constant(Number(a.number.value ^ 1 << bits - 1, bits))
        return integer(-a.as_integer(), a.unsigned)
    if sign == "!":
        return integer(a.as_integer() == 0)
    if sign == "~":
        return integer(~a.as_integer(), unsigned=True)
    return integer(a.as_integer(), unsigned=sign == ".u64")


def binary(sign: str, a: Constant, b: Constant) -> Constant:
    """Apply one of the operators in PRECEDENCE."""
    try:
        if a.number.float_bits and sign in (*_COMPARISONS, *_ARITHMETIC, "/"):
            return _of_doubles(sign, a.as_double(), b.as_double())
        return _of_integers(sign, a, b)
    except ZeroDivisionError:
        raise ValueError("divides by zero") from None


def _of_doubles(sign: str, x: float, y: float) -> Constant:
    if sign in _COMPARISONS:
        return integer(_COMPARISONS[sign](x, y))
    return double(x / y if sign == "/" else _ARITHMETIC[sign](x, y))


def _of_integers(sign: str, a: Constant, b: Constant) -> Constant:
    x, y = a.as_integer(), b.as_integer()
    if sign in ("<<", ">>"):
        # The assembler reads only the low six bits of the count.
        return integer(x << y % 64 if sign == "<<" else x >> y % 64, a.unsigned)
    if sign in ("&&", "||"):
        return integer(bool(x and y) if sign == "&&" else bool(x or y))
    unsigned = a.unsigned or b.unsigned or sign == "%"
    if unsigned:
        x, y = x % (1 << 64), y % (1 << 64)
    if sign in _COMPARISONS:
        return integer(_COMPARISONS[sign](x, y))
    if sign == "%":
        return integer(x % y, unsigned)
    if sign == "/":
        quotient = abs(x) // abs(y)
        return integer(quotient if (x < 0) == (y < 0) else -quotient, unsigned)
    return integer((_ARITHMETIC | _BITWISE)[sign](x, y), unsigned)


def conditional(condition: Constant, yes: Constant, no: Constant) -> Constant:
    """`condition ? yes : no`. The assembler keeps the type of the one that is chosen."""
    if yes.number.float_bits != no.number.float_bits:
        raise ValueError("chooses between constants of two types")
    return yes if condition.as_integer() else no
