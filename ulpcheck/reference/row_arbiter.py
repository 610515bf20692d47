"""The arbiter for whole rows: exact fractions and Arb's balls, at only the results in doubt."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from flint import arb

from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.reference import balls, noise
from ulpcheck.reference.rows import lay_out, walk

# Rows of zeros, masks and constants repeat their values, and a row may be too long to keep whole.
_REMEMBERED = 1 << 12


@dataclass(frozen=True)
class _Row:
    """A row whose elements are worked out when they are asked for."""

    width: int
    element: Callable[[int], balls.Value]

    def at(self, column: int) -> balls.Value:
        return self.element(column if self.width > 1 else 0)


def _remembering(width: int, element: Callable[[int], balls.Value]) -> _Row:
    return _Row(width, functools.lru_cache(_REMEMBERED)(element))


class _Balls:
    """Ball arithmetic over one row."""

    def constant(self, step: Step) -> _Row:
        return _remembering(1, lambda _: balls.constant(step))

    def apply(self, op: str, operands: list[_Row]) -> _Row:
        return _remembering(
            max(operand.width for operand in operands),
            lambda column: balls.apply(op, tuple(operand.at(column) for operand in operands)),
        )

    def reduce(self, op: str, row: _Row) -> _Row:
        def combine(a: balls.Value, b: balls.Value) -> balls.Value:
            return balls.apply("minimum" if op == "row_minimum" else "add", (a, b))

        terms = map(row.at, range(row.width))
        if op == "row_cumsum":
            return _Row(row.width, list(itertools.accumulate(terms, combine)).__getitem__)
        total = functools.reduce(combine, terms)
        return _Row(1, lambda _: total)

    def take(self, row: _Row, columns: slice) -> _Row:
        taken = range(row.width)[columns]
        return _Row(len(taken), lambda column: row.at(taken[column]))

    def pick(self, row: _Row, index: _Row) -> _Row:
        # The screen has been there first, and has refused an index outside the row.
        return _Row(1, lambda _: row.at(int(float(index.at(0))) % row.width))


def _given(array: Array) -> _Row:
    return _Row(array.shape[-1], lambda column: balls.from_float(float(array[0, column])))


def _results(expression: Expression, rows: Mapping[str, _Row], cols: int) -> _Row:
    layout = lay_out(expression, {name: row.width for name, row in rows.items()}, cols)
    return walk(layout, rows, _Balls())


def exact_results(
    expression: Expression, values: Mapping[str, Array], cols: int, columns: Sequence[int]
) -> list[balls.Value]:
    """Some of one row's results, at Arb's working precision. Each value is [1, width]."""
    result = _results(expression, {name: _given(array) for name, array in values.items()}, cols)
    return [result.at(column) for column in columns]


def exact_changes(expression: Expression, row: noise.Inputs, columns: Sequence[int]) -> list[float]:
    """The root mean square changes of some of one row's results, when its inputs move."""
    given = {name: _given(array) for name, array in row.values.items()}
    at_rest = exact_results(expression, row.values, row.cols, columns)
    squares = [arb(0)] * len(columns)
    for factors in noise.moves(row):
        moved = {n: _Balls().apply("multiply", [x, _given(factors[n])]) for n, x in given.items()}
        result = _results(expression, moved, row.cols)
        for at, (column, before) in enumerate(zip(columns, at_rest, strict=True)):
            after = result.at(column)
            if after is not None and before is not None:
                change = arb(after) - arb(before)
                squares[at] += change.abs_lower() ** 2 if change.is_finite() else 0
    return [float((total / noise.MOVES).sqrt()) for total in squares]
