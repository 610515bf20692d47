"""The screen for whole rows: interval arithmetic in NumPy, with sums that bound their own error."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import PRIMITIVES, ROUNDINGS
from ulpcheck.reference import intervals, numpy_ops
from ulpcheck.reference.enclosure import Enclosure
from ulpcheck.reference.host import midpoint, pack
from ulpcheck.reference.intervals import Interval
from ulpcheck.reference.rows import entries_at, lay_out, walk

# Functions that never fall, and so are bounded by their values at an interval's ends.
_RISING = frozenset({"exp", "log", "sqrt", "tanh", "rint", "floor", *ROUNDINGS})
_ARITHMETIC = ("add", "multiply", "divide")


@dataclass(frozen=True)
class Intervals:
    """Interval arithmetic over rows, in float64 or longdouble.

    With `quick`, the usual cases of common steps take a tenth of the time. Their intervals are a
    few units in the last place wider, and do not show that a step made no error.
    """

    kind: Any
    quick: bool

    def constant(self, step: Step) -> Interval:
        return _each_end(intervals.constant(step, self.kind), lambda end: end.reshape(1, 1))

    def take(self, row: Interval, columns: slice) -> Interval:
        return _each_end(row, lambda end: end[:, columns])

    def pick(self, row: Interval, index: Interval) -> Interval:
        return _each_end(row, lambda end: entries_at(end, index.lo))

    def apply(self, op: str, operands: list[Interval]) -> Interval:
        # A value for each row is cheap, and it matters that a constant row's mean is exact.
        is_long = any(operand.lo.shape[-1] > 1 for operand in operands)
        if self.quick and is_long and (op in _RISING or op in _ARITHMETIC):
            return _quickly(op, operands)
        if op == "abs" and is_long:
            return _absolute(operands[0])
        return intervals.apply(op, operands)

    def reduce(self, op: str, row: Interval) -> Interval:
        if op == "row_minimum":
            least = _each_end(row, lambda end: end.min(axis=-1, keepdims=True))
            return _unknown_where(np.asarray(row.unknown.any(axis=-1, keepdims=True)), least)
        total = np.cumsum if op == "row_cumsum" else _row_total
        lo, hi = _sum_between(row.lo, total)
        if row.lo is not row.hi:
            hi = _sum_between(row.hi, total)[1]
        # An infinity at one end alone may stand for a number, so a NaN that it makes is not due.
        unknown = np.isnan(lo) != np.isnan(hi)
        return Interval(np.where(unknown, -np.inf, lo), np.where(unknown, np.inf, hi))


def _each_end(x: Interval, function: Callable[[Array], Array]) -> Interval:
    lo = function(x.lo)
    return Interval(lo, lo if x.lo is x.hi else function(x.hi))


def _unknown_where(unknown: Array, x: Interval) -> Interval:
    """Forgets the values at these places, unless NaN is due there."""
    if not unknown.any():
        return x
    unknown = unknown & ~(np.isnan(x.lo) & np.isnan(x.hi))
    return Interval(np.where(unknown, -np.inf, x.lo), np.where(unknown, np.inf, x.hi))


def _absolute(x: Interval) -> Interval:
    return (
        _each_end(x, np.abs) if x.lo is x.hi else _unknown_where(x.unknown, intervals.magnitude(x))
    )


def _row_total(terms: Array, axis: int) -> Array:
    return np.asarray(terms.sum(axis=axis, keepdims=True))


def _sum_between(terms: Array, total: Callable[..., Array]) -> tuple[Array, Array]:
    """Bounds on the exact sums or running sums. They are equal where no rounding was needed.

    Each term is split at one power of two, so high that the heads add up with no error, in any
    order (Rump, Ogita and Oishi, "Accurate floating-point summation", 2008). The tails are split
    likewise, and what is left of them is too small to matter.
    """
    eps, _, huge = intervals.limits(terms.dtype)
    finite = np.isfinite(terms)
    rest = terms if finite.all() else np.where(finite, terms, 0)
    largest = np.abs(rest).max(axis=-1, keepdims=True)
    headroom = terms.shape[-1].bit_length() + 1
    power = np.ldexp(terms.dtype.type(1), np.frexp(largest)[1] + headroom)
    heads = (rest + power) - power
    rest = rest - heads
    value = total(heads, axis=-1)
    radius = np.zeros_like(value)
    if rest.any():
        power = np.ldexp(power * eps, headroom)
        heads = (rest + power) - power
        value, radius = intervals.ball("add", [value, total(heads, axis=-1)])
        radius = radius + 2 * total(np.abs(rest - heads), axis=-1)
    reach = np.where(radius > 0, radius * (1 + 4 * eps) + np.abs(value) * eps, 0)
    lo, hi = value - reach, value + reach
    if (largest > huge).any():
        lo, hi = np.where(largest > huge, -np.inf, lo), np.where(largest > huge, np.inf, hi)
    if finite.all():
        return lo, hi
    special = total(np.where(finite, 0, terms), axis=-1)
    return np.where(special == 0, lo, special), np.where(special == 0, hi, special)


def _outward(lo: Array, hi: Array, ulps: float) -> Interval:
    """Moves each end outward by a share of its size, which keeps zeros and infinities."""
    if not ulps:
        return Interval(lo, hi)
    share = lo.dtype.type((ulps + 1) * np.finfo(lo.dtype).eps)
    return Interval(lo * (1 - np.copysign(share, lo)), hi * (1 + np.copysign(share, hi)))


def _is_zero(x: Interval) -> Array:
    return np.asarray((x.lo == 0) & (x.hi == 0))


def _quickly(op: str, operands: list[Interval]) -> Interval:
    """A step by its values at the ends. Elements where that is no bound get the general rule."""
    first, last = operands[0], operands[-1]
    _, tiny, huge = intervals.limits(first.lo.dtype)
    if op == "add":
        lo, hi = first.lo + last.lo, first.hi + last.hi
    elif op in _RISING:
        lo = numpy_ops.compute(op, [first.lo])
        hi = lo if first.lo is first.hi else numpy_ops.compute(op, [first.hi])
    else:
        corners = [numpy_ops.compute(op, [a, b]) for a in first.ends for b in last.ends]
        lo = hi = corners[0]
        for corner in corners[1:]:
            lo, hi = np.minimum(lo, corner), np.maximum(hi, corner)
    ulps = 1 if op in (*_ARITHMETIC, "sqrt") else PRIMITIVES[op].ulps
    result = _outward(lo, hi, ulps)
    usual = (lo > -huge) & (hi < huge)
    if op == "exp":
        result = Interval(np.where(lo < tiny, 0, result.lo), np.maximum(result.hi, 2 * tiny))
    elif op == "tanh" or op in ROUNDINGS:  # These make numbers of infinite ends.
        usual &= ~first.unknown
    if op == "divide":
        usual &= (last.lo > 0) | (last.hi < 0)
    if op in ("multiply", "divide", "tanh"):
        # An end this small may have underflowed, unless an operand is exactly 0.
        small = (np.abs(lo) < tiny) | (np.abs(hi) < tiny)
        if small.any():
            zero = _is_zero(first) | (_is_zero(last) if op == "multiply" else False)
            small &= ~zero
            positive = ~np.signbit(first.lo) & ~np.signbit(last.lo)
            below = np.where(positive, np.maximum(result.lo - tiny, 0), result.lo - tiny)
            result = Interval(
                np.where(small, below, result.lo), np.where(small, result.hi + tiny, result.hi)
            )
    if usual.all():
        return result
    unusual = ~(usual | np.isnan(first.lo) | np.isnan(last.lo))
    if unusual.any():
        general = intervals.apply(op, [_at(operand, unusual) for operand in operands])
        result = Interval(result.lo.copy(), result.hi.copy())
        result.lo[unusual], result.hi[unusual] = general.lo, general.hi
    return result


def _at(x: Interval, places: Array) -> Interval:
    return _each_end(x, lambda end: np.broadcast_to(end, places.shape)[places])


def enclose_rows(
    expression: Expression,
    values: Mapping[str, Array | Interval],
    cols: int,
    arithmetic: Intervals,
    wide: bool,
) -> Enclosure:
    """Encloses the exact values, as [rows, width]. `wide` says that they are for f64 results."""
    kind = arithmetic.kind
    given = {
        name: _each_end(
            value if isinstance(value, Interval) else Interval(value, value),
            lambda end: end.astype(kind, copy=False),
        )
        for name, value in values.items()
    }
    layout = lay_out(expression, {name: x.lo.shape[-1] for name, x in given.items()}, cols)
    shape = (max(len(x.lo) for x in given.values()), layout.width)
    result = walk(layout, given, arithmetic)
    with np.errstate(all="ignore"):
        value, radius = midpoint(result, np.ldexp(kind(1), 1024 if wide else 128))
        return as_enclosure(np.broadcast_to(value, shape), np.broadcast_to(radius, shape))


@np.errstate(all="ignore")
def as_enclosure(value: Array, radius: Array) -> Enclosure:
    """Values and radii of float64 or longdouble, in arrays of the enclosure's own."""
    fields = [np.zeros(value.shape, kind) for kind in (np.float64,) * 3 + (np.int32,)]
    for field, part in zip(fields, pack(value, radius), strict=False):
        field[...] = part
    hi, lo, radius, scale = fields
    return Enclosure(hi, lo, radius, scale)
