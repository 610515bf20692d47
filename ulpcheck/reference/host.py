"""Evaluates an expression with NumPy: plainly, or with a bound on its own error."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression
from ulpcheck.reference import intervals, numpy_ops, opaque
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.intervals import Interval

# x87's and IEEE's quadruple formats. Elsewhere longdouble is float64, or a pair of them.
WIDEST: Any = np.longdouble if np.finfo(np.longdouble).nmant in (63, 112) else np.float64

_BATCH = 1 << 13  # so that the many temporaries stay in the cache


def evaluate(expression: Expression, values: Mapping[str, Array]) -> Array:
    """The expression in plain float64, or as bools if it is a condition."""
    arrays = {name: np.asarray(values[name], np.float64) for name in expression.variables}
    shape = np.broadcast_shapes(*(np.shape(array) for array in values.values()))
    return np.array(np.broadcast_to(numpy_ops.run(expression, arrays), shape))


def enclose(reference: Reference, values: Mapping[str, Array], wide: bool) -> Enclosure:
    """Enclose the exact values. `wide` says that they are for a float64 result."""
    arrays = np.broadcast_arrays(*(np.asarray(v, np.float64) for v in values.values()))
    shape = arrays[0].shape if arrays else ()
    columns = {name: array.ravel() for name, array in zip(values, arrays, strict=True)}
    count = math.prod(shape)
    fields = [np.zeros(count, kind) for kind in (np.float64, np.float64, np.float64, np.int32)]
    with np.errstate(all="ignore"):
        for start in range(0, count, _BATCH):
            batch = {name: column[start : start + _BATCH] for name, column in columns.items()}
            if isinstance(reference.meaning, Expression):
                v, radius = _bound(reference.meaning, batch, wide)
            else:
                inputs = [batch[name] for name in reference.arguments]
                v, radius = opaque.estimate(reference.text, reference.meaning, inputs, WIDEST, wide)
            for field, part in zip(fields, pack(v, radius), strict=False):
                field[start : start + _BATCH] = part
    hi, lo, radius, scale = (field.reshape(shape) for field in fields)
    return Enclosure(hi, lo, radius, scale)


def _bound(expression: Expression, values: Mapping[str, Array], wide: bool) -> tuple[Array, Array]:
    kind = WIDEST if wide else np.float64
    overflow = np.ldexp(kind(1), 1024 if wide else 128)
    infinite = np.any([np.isinf(values[name]) for name in expression.variables], axis=0)
    tracked = infinite.any() and any(step.own for step in expression.steps)
    results: list[Interval] = []
    unjudged: list[Array] = []
    for step in expression.steps:
        operands = [results[i] for i in step.operands]
        if step.name:
            x = values[step.name].astype(kind, copy=False)
            result = Interval(x, x)
        elif not operands:
            result = intervals.constant(step, kind)
        elif (
            step is expression.steps[-1]
            and not tracked
            and all(operand.lo is operand.hi for operand in operands)
            and not (wide and (kind is np.float64 or step.op in numpy_ops.FLOAT64_ONLY))
        ):
            # The ball is tighter than the interval around it.
            return intervals.ball(step.op, [operand.lo for operand in operands])
        else:
            result = intervals.apply(step.op, operands)
        results.append(result)
        made = np.array(False)
        if tracked and step.op == "where":
            made = np.where(operands[0].lo, *(unjudged[i] for i in step.operands[1:]))
        elif tracked and operands:
            made = infinite & step.own
            for i in step.operands:
                made = made | unjudged[i]
            for i in step.operands:
                made = made & (unjudged[i] | ~np.isnan(results[i].lo))
        unjudged.append(made & np.isnan(result.lo) if tracked else made)
    v, radius = midpoint(results[-1], overflow)
    return v, np.where(unjudged[-1], UNJUDGED, radius)


def midpoint(x: Interval, overflow: Any) -> tuple[Array, Array]:
    """An interval as a value and a radius. From `overflow` up, it is as good as infinite."""
    info = np.finfo(x.lo.dtype)
    uncertain = x.uncertain
    middle = np.where(uncertain, x.lo / 2 + x.hi / 2, x.lo)
    radius = np.maximum(x.hi - middle, middle - x.lo) * (1 + 2 * info.eps) + info.smallest_subnormal
    overflows = np.isinf(middle) & ((x.lo >= overflow) | (x.hi <= -overflow))
    radius = np.where(np.isfinite(middle), radius, np.where(overflows, 1, np.inf))
    return middle, np.where(uncertain, radius, 0)


def pack(v: Array, radius: Array) -> tuple[Array | float, ...]:
    """The fields of an Enclosure, leaving out a scale of 0."""
    if v.dtype == np.float64:
        return v, 0.0, radius
    ordinary = np.isfinite(v) & np.isfinite(radius)
    exponent = np.frexp(np.maximum(np.abs(v), radius))[1]
    scale = np.where(ordinary & (np.abs(exponent) > 900), exponent, 0)
    scaled = np.ldexp(v, -scale)
    hi = scaled.astype(np.float64)
    lo = np.where(ordinary, scaled - hi, 0).astype(np.float64)
    reach = np.ldexp(radius, -scale) + np.abs(scaled - hi - lo)
    inexact = (reach > 0) | (radius > 0)
    rounded = reach.astype(np.float64) * (1 + 2.0**-50) + np.where(inexact, 5e-324, 0)
    return (
        hi,
        lo,
        np.where(ordinary, rounded, np.where(np.isinf(radius), np.inf, np.sign(radius))),
        scale,
    )
