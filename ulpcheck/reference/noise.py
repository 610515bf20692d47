"""Noise: the error that rounding a kernel's inputs to float32, or to float64, would cause.

An elementwise kernel's inputs are taken as rows of length 1.
"""

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import F32, F64, Array
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import ROUNDINGS
from ulpcheck.reference import opaque
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.host import WIDEST
from ulpcheck.reference.rows import Layout, Plain, lay_out, walk, widths_of

MOVES = 8
_STAIRS = frozenset({"rint", "floor", *ROUNDINGS})
_SCALINGS = frozenset({"multiply", "divide", "negative", *_STAIRS})
_HADAMARD = functools.reduce(np.kron, [np.array([[1, 1], [1, -1]], np.int8)] * 3)


@dataclass(frozen=True)
class Inputs:
    """The arguments of some rows, in float64. Each has two axes."""

    values: Mapping[str, Array]
    cols: int
    wide: bool  # The kernel's result is f64.
    fixed: Collection[str] = ()  # The integer arguments, which do not move.
    coarse: bool = False  # The changes are worked out in float64, even for an f64 result.

    @property
    def part(self) -> float:
        """The share of itself by which an input moves."""
        return 2.0 ** (1 - (F64 if self.wide else F32).precision)

    @property
    def least_noise(self) -> float:
        return (F64 if self.wide else F32).smallest_normal


@dataclass(frozen=True)
class Movement:
    """A value, and the root mean square of its changes when the inputs move."""

    value: Array
    change: Array


@functools.lru_cache(maxsize=16)
def _signs(cols: int, arguments: int) -> Array:
    """The direction of each input in each move, as [move, argument, column].

    All rows share them, so a row's noise does not depend on the rows beside it. The inputs go in
    groups of 8, whose directions are orthogonal. So up to 8 inputs get their true root mean square.
    """
    groups = -(-cols * arguments // MOVES)
    flips = 1 - 2 * np.random.default_rng(23).integers(0, 2, (groups, MOVES, 1), np.int8)
    signs = (flips * _HADAMARD).transpose(1, 0, 2).reshape(MOVES, -1)[:, : cols * arguments]
    return np.ascontiguousarray(signs.reshape(MOVES, cols, arguments).transpose(0, 2, 1))


def moves(inputs: Inputs) -> Iterator[dict[str, Array]]:
    """For each move, the factors by which each argument's columns are multiplied."""
    for signs in _signs(inputs.cols, len(inputs.values)):
        yield {
            name: 1 + own[None, : x.shape[-1]] * (0.0 if name in inputs.fixed else inputs.part)
            for (name, x), own in zip(inputs.values.items(), signs, strict=True)
        }


def _moved(inputs: Inputs, values: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
    """The values after each move."""
    for factors in moves(inputs):
        yield {name: x * factors[name] for name, x in values.items()}


def has_stairs(expression: Expression) -> bool:
    """Whether a step rounds, so that moving the inputs may make the value jump."""
    return any(step.op in _STAIRS for step in expression.steps)


class _Changes:
    """Adds up the squares of a value's changes. One that is not finite counts as none."""

    def __init__(self, value: Array, wide: bool) -> None:
        self.value, self.squares = value, np.zeros_like(value)
        # Only for an f64 result can a change that matters have a square that is out of range.
        self.unit = np.where(np.isfinite(value) & (value != 0), np.abs(value), 1) if wide else None

    def add(self, moved: Array) -> None:
        change = moved - self.value
        if self.unit is not None:
            change /= self.unit
        change *= change
        np.add(self.squares, change, out=self.squares, where=change < np.inf)

    def movement(self, count: int = MOVES) -> Movement:
        change = np.sqrt(self.squares / count) * (1 if self.unit is None else self.unit)
        return Movement(self.value.astype(np.float64), change.astype(np.float64))


def _uses_of_totals(layout: Layout) -> list[tuple[int, int]]:
    """Where a row's total meets its entries or a logarithm, as a step and its operand's place.

    Any kernel has rounded the total by then. Arithmetic among totals is left out, since a variance
    in one pass is such arithmetic. So is a use that only scales the result.
    """
    steps, widths = layout.steps, layout.widths
    follows_sum: set[int] = set()
    for index, step in enumerate(steps):
        if step.op == "row_sum" or follows_sum.intersection(step.operands):
            follows_sum.add(index)
    matters: set[int] = set()
    for index, step in reversed(list(enumerate(steps))):
        if index in matters or step.op not in _SCALINGS:
            matters.update((index, *step.operands))
    return [
        (index, place)
        for index, step in enumerate(steps)
        for place, operand in enumerate(step.operands)
        if index in matters and operand in follows_sum and widths[operand] == 1
        if widths[index] > 1 or (step.op == "log" and steps[operand].op == "row_sum")
    ]


@np.errstate(all="ignore")
def movements(
    expression: Expression, inputs: Inputs, steps: Collection[int]
) -> dict[int, Movement]:
    """How each of these steps moves with the inputs.

    A step that rounds passes on its operand's change. If it rounded the moved operand, it would
    now and then jump by a whole step of the narrow type, and that noise would excuse any rounding.
    """
    plain = Plain(WIDEST if inputs.wide and not inputs.coarse else np.float64)
    values = {name: x.astype(plain.kind, copy=False) for name, x in inputs.values.items()}
    layout = lay_out(expression, widths_of(values), inputs.cols)
    changes: dict[int, _Changes] = {}
    stairs: dict[int, tuple[Array, Array, Array]] = {}

    def at_rest(index: int, operands: list[Array], value: Array) -> Array:
        if (op := layout.steps[index].op) in _STAIRS:
            largest = ROUNDINGS[op].largest if op in ROUNDINGS else np.inf
            stairs[index] = value, operands[0], np.abs(operands[0]) <= largest
        if index in steps:
            changes[index] = _Changes(value.astype(plain.kind, copy=False), inputs.wide)
        return value

    def smoothed(index: int, operands: list[Array], value: Array) -> Array:
        if index not in stairs:
            return value
        rounded, operand, in_range = stairs[index]
        return np.where(in_range, rounded + (operands[0] - operand), rounded)

    def in_motion(index: int, operands: list[Array], value: Array) -> Array:
        value = smoothed(index, operands, value)
        if index in steps:
            changes[index].add(value)
        return value

    def rounding(use: tuple[int, int], index: int, operands: list[Array], value: Array) -> Array:
        if index != use[0]:
            return smoothed(index, operands, value)
        operands[use[1]] = operands[use[1]] * (1 + plain.kind(inputs.part / 2))
        return plain.apply(layout.steps[index].op, operands)

    walk(layout, values, plain, at_rest)
    for moved in _moved(inputs, values):
        walk(layout, moved, plain, in_motion)
    found = {index: own.movement() for index, own in changes.items()}
    last = len(layout.steps) - 1
    for use in _uses_of_totals(layout) if last in steps else ():
        own = _Changes(changes[last].value, inputs.wide)
        own.add(walk(layout, values, plain, functools.partial(rounding, use)))
        change = np.maximum(found[last].change, own.movement(count=1).change)
        found[last] = Movement(found[last].value, change)
    return found


@np.errstate(all="ignore")
def opaque_movement(reference: Reference, inputs: Inputs) -> Movement:
    """How the results of a callable move. It is called in float64."""
    function = reference.meaning
    assert not isinstance(function, Expression)

    def results(values: Mapping[str, Array]) -> Array:
        arrays = [values[name] for name in reference.arguments]
        if reference.reduces:
            return opaque.call_on_rows(reference.text, function, arrays)
        arrays = list(np.broadcast_arrays(*arrays))
        flat = [x.ravel() for x in arrays]
        return opaque.call(reference.text, function, flat)[0].reshape(arrays[0].shape)

    changes = _Changes(results(inputs.values), inputs.wide)
    for moved in _moved(inputs, inputs.values):
        changes.add(results(moved))
    return changes.movement()


def largest_finite(values: Array) -> Array:
    """The largest finite magnitude in each row."""
    sizes = np.abs(values)
    return np.asarray(sizes.max(axis=-1, keepdims=True, initial=0, where=sizes < np.inf))


def noise(change: Array, largest: Array, inputs: Inputs) -> Array:
    """The noise of values that have this change, in rows whose largest values are these."""
    return np.asarray(np.maximum(change, np.maximum(largest * inputs.part, inputs.least_noise)))


@functools.lru_cache(maxsize=64)
def _without_index(expression: Expression) -> Expression | None:
    """The row that the result is one entry of, if it is such a result.

    -log_softmax(x)[..., 0], logsumexp(x) - x[..., 0] and -log(softmax(x)[..., 0]) all have the same
    row, which they give when the index is left out.
    """
    steps = list(expression.steps)
    indices = [at for at, step in enumerate(steps) if step.op == "row_index"]
    if len(indices) != 1:
        return None
    later = set(indices)
    for at, step in enumerate(steps):
        if later.intersection(step.operands):
            if step.op not in ("negative", "add", "log"):
                return None
            later.add(at)
    row = steps[indices[0]].operands[0]
    steps[indices[0]] = Step("minimum", (row, row))
    return Expression(expression.text, tuple(steps)).part(len(steps) - 1)


def largest_beside(expression: Expression, inputs: Inputs) -> Array | float:
    """The largest finite value in the row that a single result is picked out of, or else 0."""
    widths, whole = widths_of(inputs.values), _without_index(expression)
    if whole is None or lay_out(expression, widths, inputs.cols).width > 1:
        return 0
    return largest_finite(walk(lay_out(whole, widths, inputs.cols), inputs.values, Plain()))
