"""Interval arithmetic on NumPy arrays, in float64 or longdouble. intervals.cuh is its twin.

Intervals, unlike balls, keep what is known of an overflow or an underflow: [huge, inf], [0, tiny].
Their ends order -0 before +0. Both ends are NaN where NaN is due, and [-inf, inf] means that
nothing is known, not even whether the value is a number.
"""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Step
from ulpcheck.formula.functions import CONDITIONS, PRIMITIVES
from ulpcheck.formula.parser import formula
from ulpcheck.reference import numpy_ops

# glibc's longdouble functions are within 3 ULP.
_LONG_ULPS = 4


@dataclass(frozen=True)
class Interval:
    lo: Array
    hi: Array

    @property
    def ends(self) -> tuple[Array, ...]:
        return (self.lo,) if self.lo is self.hi else (self.lo, self.hi)

    @property
    def unknown(self) -> Array:
        return np.asarray((self.lo == -np.inf) & (self.hi == np.inf))

    @property
    def crosses_zero(self) -> Array:
        return np.asarray(np.signbit(self.lo) & ~np.signbit(self.hi) & (self.lo <= self.hi))

    @property
    def uncertain(self) -> Array:
        return np.asarray((self.lo < self.hi) | self.crosses_zero)


@functools.cache
def limits(dtype: np.dtype[Any]) -> tuple[Any, Any, Any]:
    """Epsilon, and sizes safely short of underflow and overflow, which libraries reach early."""
    info, one = np.finfo(dtype), dtype.type(1)
    return info.eps, np.ldexp(one, 124 - info.maxexp), np.ldexp(one, info.maxexp - 124)


def constant(step: Step, kind: Any) -> Interval:
    if step.op in ("inf", "nan"):
        value = np.array(step.op, kind)
        return Interval(value, value)
    number = numpy_ops.PI if step.op == "pi" else step.number
    value = numpy_ops.nearest(number, kind)
    if np.isfinite(value) and Fraction(*kind(value).as_integer_ratio()) == number:
        return Interval(value, value)
    return Interval(np.nextafter(value, kind("-inf")), np.nextafter(value, kind("inf")))


def ball(op: str, operands: Sequence[Array]) -> tuple[Array, Array]:
    """A primitive at exact operands: its value and radius. An overflow has a finite radius."""
    primitive = PRIMITIVES[op]
    if op in numpy_ops.CANCELLING:
        v, size = numpy_ops.CANCELLING[op](*operands)
    else:
        v = np.asarray(numpy_ops.compute(op, operands), operands[0].dtype)
        size = np.abs(v)
    eps, tiny, huge = limits(v.dtype)
    if not primitive.ulps:
        return v, np.zeros_like(v)
    x, y = operands[0], operands[-1]
    if op == "add":
        shifted = v - x
        residual = np.abs((x - (v - shifted)) + (y - shifted))
        rough = np.where(np.isfinite(v), size, huge) * eps
        return v, np.where(np.isfinite(x) & np.isfinite(y), np.fmin(residual, rough), 0)
    if op in ("multiply", "divide", "sqrt"):
        factors = {"multiply": (x, y, v), "divide": (v, y, x), "sqrt": (v, v, x)}[op]
        exact = _is_product(*factors) | (x == 0) | (y == 0) | np.isinf(x) | np.isinf(y)
        ulps = 0.5
    else:
        exact = numpy_ops.run(formula(primitive.exact), {"x": x, "y": y, "v": v})
        ulps = primitive.ulps if v.dtype == np.float64 else _LONG_ULPS
    radius = np.where(np.isinf(v), huge, size) * (ulps * eps) + tiny
    return v, np.where(exact | np.isnan(v), 0, radius)


def _is_product(x: Array, y: Array, product: Array) -> Array:
    """Whether x * y is certainly exactly `product`, by Dekker's splitting."""
    factor = x.dtype.type(2 ** ((np.finfo(x.dtype).nmant + 2) // 2) + 1)
    x_head, y_head = (v * factor - (v * factor - v) for v in (x, y))
    x_tail, y_tail = x - x_head, y - y_head
    residual = ((x_head * y_head - product) + x_head * y_tail + x_tail * y_head) + x_tail * y_tail
    return np.asarray((x * y == product) & (residual == 0) & (np.abs(product) > limits(x.dtype)[1]))


def around(v: Array, radius: Array) -> Interval:
    """The interval that holds a ball."""
    if not radius.any():
        return Interval(v, v)
    eps, tiny, huge = limits(v.dtype)
    size = np.abs(v)
    reach = np.where(radius > 0, radius + size * eps, 0)
    inner = np.where(np.isinf(v) & (radius > 0), huge, size - reach)
    # A radius this small comes from underflow, which keeps the sign.
    inner = np.where(radius < 2 * tiny, np.maximum(inner, 0), inner)
    outer, negative = size + reach, np.signbit(v)
    return Interval(np.where(negative, -outer, inner), np.where(negative, -inner, outer))


def apply(op: str, operands: Sequence[Interval]) -> Interval:
    first, last = operands[0], operands[-1]
    kind = first.lo.dtype.type
    if op == "where":
        return _choose(*operands)
    if op == "negative":
        lo = -first.hi
        return Interval(lo, lo if first.lo is first.hi else -first.lo)
    if op in numpy_ops.FLOAT64_ONLY and kind is not np.float64:
        result = apply(op, [_narrowed(first)])
        return Interval(result.lo.astype(kind), result.hi.astype(kind))
    if all(operand.lo is operand.hi for operand in operands):
        return around(*ball(op, [operand.lo for operand in operands]))
    primitive = PRIMITIVES[op]
    boxes = [magnitude(operand) for operand in operands] if primitive.even else operands
    corners = list(itertools.product(*(box.ends for box in boxes)))
    if op == "add":
        corners = [corners[0], corners[-1]]
    result = functools.reduce(_join, (around(*ball(op, corner)) for corner in corners))
    unknown = first.unknown | last.unknown
    if op in CONDITIONS:
        return Interval(np.where(unknown, 0, result.lo), np.where(unknown, 1, result.hi))
    if len(operands) == 1:
        # Both ends may lie outside a domain such as arcsin's, one on each side.
        unknown = unknown | (np.isnan(result.lo) & first.crosses_zero)
    if primitive.bulge:
        names = {"x0": first.lo, "x1": first.hi, "y0": last.lo, "y1": last.hi}
        names |= {"v0": result.lo, "v1": result.hi, "w": _width(first), "wy": _width(last)}
        bulge = numpy_ops.run(formula(primitive.bulge), names).astype(kind)
        bulge = np.where(first.uncertain | last.uncertain, bulge, 0)
        unknown = unknown | ~np.isfinite(bulge)
        lo = np.where(bulge > 0, np.nextafter(result.lo - bulge, -np.inf), result.lo)
        hi = np.where(bulge > 0, np.nextafter(result.hi + bulge, np.inf), result.hi)
        result = Interval(lo, hi)
    return _forget(unknown, result)


def _width(x: Interval) -> Array:
    return np.where(x.lo < x.hi, x.hi - x.lo, 0)


def _forget(unknown: Array, x: Interval) -> Interval:
    return Interval(np.where(unknown, -np.inf, x.lo), np.where(unknown, np.inf, x.hi))


def _join(a: Interval, b: Interval) -> Interval:
    hull = Interval(numpy_ops.minimum(a.lo, b.lo), -numpy_ops.minimum(-a.hi, -b.hi))
    return _forget(np.isnan(a.lo) != np.isnan(b.lo), hull)


def _choose(test: Interval, a: Interval, b: Interval) -> Interval:
    lo = np.where(test.lo, a.lo, b.lo)
    if all(operand.lo is operand.hi for operand in (test, a, b)):
        return Interval(lo, lo)
    chosen = Interval(lo, np.where(test.lo, a.hi, b.hi))
    if test.lo is test.hi:
        return chosen
    return _join(chosen, Interval(np.where(test.hi, a.lo, b.lo), np.where(test.hi, a.hi, b.hi)))


def magnitude(x: Interval) -> Interval:
    if x.lo is x.hi:
        return x
    a, b = np.abs(x.lo), np.abs(x.hi)
    return Interval(np.where(x.crosses_zero, 0, np.minimum(a, b)), np.maximum(a, b))


def _narrowed(x: Interval) -> Interval:
    lo, hi = x.lo.astype(np.float64), x.hi.astype(np.float64)
    if x.lo is x.hi and not np.any((lo < x.lo) | (lo > x.lo)):
        return Interval(lo, lo)
    lo = np.where(lo > x.lo, np.nextafter(lo, -np.inf), lo)
    return Interval(lo, np.where(hi < x.hi, np.nextafter(hi, np.inf), hi))
