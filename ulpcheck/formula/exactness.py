"""Proves, before any input is known, that a step's value is always exactly a double."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from ulpcheck.floats.dtypes import F32, F64, Dtype
from ulpcheck.formula.functions import CONDITIONS, PRIMITIVES

_SAFE_REACH = 1000  # clear of a double's underflow and overflow


@dataclass(frozen=True)
class Point:
    """What holds for a step's value whenever that is finite."""

    bits: int = F64.precision  # the most that it adds to a product: none for a power of 2
    reach: int = -F64.least_exponent  # the farthest exponent
    limit: float = math.inf  # the greatest magnitude
    whole: bool = False
    constant: bool = False

    @staticmethod
    def of(dtype: Dtype) -> "Point":
        if not dtype.is_float:
            return Point(31, 32)
        return Point(dtype.precision, -dtype.least_exponent, float(dtype.largest))

    @staticmethod
    def at(value: float) -> "Point":
        size = abs(value) if math.isfinite(value) else 0.0
        top = size.as_integer_ratio()[0] or 1
        bits = (top // (top & -top) - 1).bit_length()
        reach = abs(math.frexp(size)[1]) + bits + 1
        return Point(bits, reach, size, size.is_integer(), constant=True)

    @property
    def is_f32(self) -> bool:
        """Whether the value is always a float32 value."""
        in_range = self.reach <= -F32.least_exponent and self.limit <= F32.largest
        return self.bits <= F32.precision and in_range


def _integer(limit: float) -> Point:
    bits = math.ceil(limit).bit_length()
    return Point(bits, bits + 1, math.ceil(limit), whole=True)


def exact_product(op: str, operands: Sequence[Point]) -> Point | None:
    """A product of few bits, or a quotient by a power of 2."""
    if op != "multiply" and (op != "divide" or operands[1].bits):
        return None
    x, y = operands
    product = Point(x.bits + y.bits, x.reach + y.reach)
    if product.bits > F64.precision or product.reach >= _SAFE_REACH:
        return None
    if op == "divide":
        return replace(product, limit=x.limit / y.limit) if y.constant and y.limit else product
    limit = x.limit * y.limit if x.limit and y.limit else 0.0
    return replace(product, limit=limit, whole=x.whole and y.whole)


def exact_on_integers(op: str, operands: Sequence[Point]) -> Point | None:
    """A sum of small integers, or 2 to the power of one."""
    limit = sum(p.limit for p in operands)
    if not all(p.whole for p in operands) or limit >= _SAFE_REACH:
        return None
    return {"add": _integer(limit), "exp2": Point(0, math.ceil(limit) + 1, 2.0**limit)}.get(op)


def always_exact(op: str, operands: Sequence[Point]) -> Point | None:
    """The result of a primitive that never rounds."""
    first = operands[0]
    if PRIMITIVES[op].ulps:
        return None
    if op in CONDITIONS:
        return _integer(1)
    if op in ("negative", "abs"):
        return first
    if op == "logb":
        return _integer(first.reach + 1)
    if op in ("floor", "rint") and first.limit < _SAFE_REACH:
        return _integer(first.limit)
    if op in ("minimum", "where"):
        a, b = operands[-2:]
        whole = a.whole and b.whole
        return Point(max(a.bits, b.bits), max(a.reach, b.reach), max(a.limit, b.limit), whole)
    return Point()
