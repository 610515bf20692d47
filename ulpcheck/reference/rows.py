"""Evaluates an expression over whole rows, in any kind of arithmetic.

Every value has two axes, rows and columns, and either may have length 1. So a value for each row
lines up with its row whether or not the reference said keepdims.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Protocol, TypeVar

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.reference import numpy_ops, opaque
from ulpcheck.reference.definition import Reference

Value = TypeVar("Value")

REDUCING = ("row_sum", "row_cumsum", "row_minimum")


class Arithmetic(Protocol[Value]):
    """One way to hold values and compute with them."""

    def constant(self, step: Step) -> Value: ...

    def apply(self, op: str, operands: list[Value]) -> Value:
        """A primitive, at each element."""

    def reduce(self, op: str, row: Value) -> Value:
        """One of REDUCING, along the last axis."""

    def take(self, row: Value, columns: slice) -> Value: ...

    def pick(self, row: Value, index: Value) -> Value:
        """One entry of each row. `index` is an argument that has one value for each row."""


@dataclass(frozen=True)
class Layout:
    """An expression at one length of row. `cols` and each row_length in it have become numbers."""

    steps: tuple[Step, ...]
    columns: Mapping[int, slice]  # What each step with a fixed index takes of its row.
    widths: tuple[int, ...]  # Of each step.

    @property
    def width(self) -> int:
        """That of the result."""
        return self.widths[-1]


def lay_out(expression: Expression, widths: Mapping[str, int], cols: int) -> Layout:
    """Fits an expression to its variables' widths, or raises UsageError if they do not fit."""
    return _lay_out(expression, tuple(sorted(widths.items())), cols)


@functools.lru_cache(maxsize=256)
def _lay_out(expression: Expression, of_names: tuple[tuple[str, int], ...], cols: int) -> Layout:
    steps: list[Step] = []
    widths: list[int] = []
    columns: dict[int, slice] = {}
    try:
        for index, step in enumerate(expression.steps):
            own = [widths[i] for i in step.operands]
            width = max(own, default=dict(of_names).get(step.name, 1))
            steps.append(step)
            if step.op in ("cols", "row_length"):
                steps[-1], width = Step("number", number=Fraction(own[0] if own else cols)), 1
            elif step.op == "row_index" and steps[step.operands[1]].name and own[1] == 1:
                width = 1
            elif step.op in ("row_index", "row_slice"):
                so_far = Expression(expression.text, tuple(steps))
                limits = [_whole(so_far.part(i)) for i in step.operands[1:]]
                columns[index] = _columns(limits, own[0])
                width = len(range(own[0])[columns[index]])
            elif step.op in ("row_sum", "row_minimum"):
                width = 1
            elif set(own) - {1, width}:
                raise UsageError(f"it combines rows of lengths {min(set(own) - {1})} and {width}")
            widths.append(width)
    except UsageError as error:
        raise UsageError(
            f"The reference {expression.text} does not work with cols = {cols}: {error}. "
            "Choose other lengths with --cols, or change the reference."
        ) from None
    return Layout(tuple(steps), columns, tuple(widths))


def _whole(limit: Expression) -> int | None:
    """The value of an index, or None for a limit that a slice leaves out."""
    if limit.variables:
        raise UsageError("an index may depend only on cols, or be an argument of the shape rows")
    if limit.steps[-1].op == "nan":
        return None
    value = float(numpy_ops.run(limit, {}))
    if not value.is_integer():
        raise UsageError(f"the index {value:g} is not a whole number")
    return int(value)


def _columns(limits: list[int | None], length: int) -> slice:
    if len(limits) == 1:
        (index,) = limits
        if index is None or not -length <= index < length:
            raise UsageError(f"a row of length {length} has no index {index}")
        return slice(index % length, index % length + 1)
    if limits[2] == 0 or not range(length)[slice(*limits)]:
        raise UsageError("a slice is empty")
    return slice(*limits)


def columns_at(index: Array, width: int) -> Array:
    """The columns that an argument's values name, in rows of this width."""
    wrong = (index != np.floor(index)) | (index < -width) | (index >= width)
    if wrong.any():
        raise UsageError(
            f"The reference takes an argument as an index, and a row of length {width:,} has no "
            f"index {float(index[wrong][0]):g}. Give that argument an integer dtype, as in "
            "--dtype f32,y=i32, and values within the row."
        )
    return np.asarray(index.astype(np.int64) % width)


def entries_at(row: Array, index: Array) -> Array:
    """One entry of each row, as [rows, 1]."""
    return np.take_along_axis(row, columns_at(index, row.shape[-1]), axis=-1)


def walk(
    layout: Layout,
    values: Mapping[str, Value],
    arithmetic: Arithmetic[Value],
    amend: Callable[[int, list[Value], Value], Value] | None = None,
) -> Value:
    """The value of the last step.

    `amend` is given each step's index, operands and value, and returns the value to go on with.
    """
    last_use = {i: index for index, step in enumerate(layout.steps) for i in step.operands}
    results: dict[int, Value] = {}
    with np.errstate(all="ignore"):
        for index, step in enumerate(layout.steps):
            operands = [results[i] for i in step.operands]
            if step.name:
                result = values[step.name]
            elif not operands:
                result = arithmetic.constant(step)
            elif index in layout.columns:
                result = arithmetic.take(operands[0], layout.columns[index])
            elif step.op == "row_index":
                result = arithmetic.pick(*operands)
            elif step.op in REDUCING:
                result = arithmetic.reduce(step.op, operands[0])
            else:
                result = arithmetic.apply(step.op, operands)
            results[index] = amend(index, operands, result) if amend else result
            # A row may have a million elements, so each value is freed after its last use.
            for used in set(step.operands):
                if last_use[used] == index:
                    del results[used]
    return results[len(layout.steps) - 1]


@dataclass(frozen=True)
class Plain:
    """Arithmetic that rounds at every step, in float64 or longdouble."""

    kind: Any = np.float64

    def constant(self, step: Step) -> Array:
        return np.full((1, 1), numpy_ops.leaf(step), self.kind)

    def apply(self, op: str, operands: list[Array]) -> Array:
        if op in numpy_ops.FLOAT64_ONLY:
            operands = [operand.astype(np.float64, copy=False) for operand in operands]
        return numpy_ops.compute(op, operands)

    def reduce(self, op: str, row: Array) -> Array:
        if op == "row_cumsum":
            return np.cumsum(row, axis=-1)
        return np.asarray((np.sum if op == "row_sum" else np.min)(row, axis=-1, keepdims=True))

    def take(self, row: Array, columns: slice) -> Array:
        return row[:, columns]

    def pick(self, row: Array, index: Array) -> Array:
        return entries_at(row, index)


def widths_of(values: Mapping[str, Array]) -> dict[str, int]:
    return {name: array.shape[-1] for name, array in values.items()}


def row_count(values: Mapping[str, Array]) -> int:
    return max(len(array) for array in values.values())


def result_width(reference: Reference, widths: Mapping[str, int], cols: int) -> int:
    """How many results a row has. `widths` has each argument's: `cols` or 1."""
    if reference.expression is not None:
        return lay_out(reference.expression, widths, cols).width
    probes = {name: np.full((2, width), 0.5) for name, width in widths.items()}
    return int(evaluate_rows(reference, probes, cols).shape[-1])


def evaluate_rows(reference: Reference, values: Mapping[str, Array], cols: int) -> Array:
    """The reference in plain float64, as [rows, width]."""
    arrays = {name: np.asarray(array, np.float64) for name, array in values.items()}
    if not isinstance(reference.meaning, Expression):
        inputs = [arrays[name] for name in reference.arguments]
        return opaque.call_on_rows(reference.text, reference.meaning, inputs)
    layout = lay_out(reference.meaning, widths_of(arrays), cols)
    result = walk(layout, arrays, Plain())
    return np.array(np.broadcast_to(result, (row_count(arrays), layout.width)), np.float64)
