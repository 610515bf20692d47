"""Where a reference rounds a value that is within noise of a tie, both neighbours are right.

Each such rounding gets a *nudge*: a variable that is added to its operand. A *variant* of the
reference has each nudge up or down, so the choice carries on through the later steps. Away from a
tie all variants agree. A result is held to the variant that it is nearest to.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import ROUNDINGS
from ulpcheck.reference import noise, numpy_ops
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure

MOST_ROUNDINGS = 6  # Each doubles the number of variants.

# How near to a tie a value must be, in units of its noise. That of its whole row may be far larger
# than its own, so it counts for less. A value that comes of a sum has been rounded many times.
ROW_NOISE, OWN_NOISE, SUM_NOISE = 4, 16, 256

_KEEPS_BITS = ("variable", "negative", "abs", "row_index", "row_slice")
_KEEPS_WHOLE = ("negative", "abs", "minimum", "row_index", "row_slice")


@dataclass(frozen=True)
class Rounding:
    """A step that rounds a computed value."""

    op: str
    operand: int  # The step that it rounds.
    nudge: str  # The name of its variable.
    follows_sum: bool
    # Each element of a row has its own choice, and a reduction mixes them. Such a nudge is an
    # interval, and every value between the extremes is right.
    is_reduced: bool


@dataclass(frozen=True)
class Ties:
    """A reference, with the roundings whose ties may go either way."""

    expression: Expression  # For an integer result, it ends by rounding to a whole number.
    nudged: Expression
    roundings: tuple[Rounding, ...]


def _is_whole(steps: Sequence[Step], index: int) -> bool:
    step = steps[index]
    if step.op in _KEEPS_WHOLE or step.op == "where":
        values = {"where": step.operands[1:], "minimum": step.operands}.get(step.op)
        return all(_is_whole(steps, i) for i in values or step.operands[:1])
    return step.op in ("rint", "floor") or (step.op == "number" and step.number.denominator == 1)


def _is_computed(part: Expression) -> bool:
    """Whether a kernel may have a value slightly off. An argument or a constant it has exactly."""
    steps = part.steps
    step = steps[-1]
    while step.op in _KEEPS_BITS and step.operands:
        step = steps[step.operands[0]]
    return bool(part.variables) and step.op != "variable" and step.op not in ROUNDINGS


def _is_exponent(part: Expression) -> bool:
    """Whether this is a logarithm that is yet to be rounded, as for a power-of-two scale."""
    ops = {step.op for step in part.steps}
    return bool(ops & {"log", "log2"}) and "floor" not in ops


@functools.lru_cache(maxsize=64)
def find_ties(expression: Expression, integer_result: bool, rows: bool) -> Ties:
    """The roundings of a reference. In a quantiser np.rint is one; elsewhere it is exact."""
    steps = expression.steps
    if integer_result and not _is_whole(steps, len(steps) - 1):
        steps = (*steps, Step("rint", (len(steps) - 1,)))
        expression = Expression(expression.text, steps)
    reduced: set[int] = set()
    for index, step in reversed(list(enumerate(steps))):
        if index in reduced or step.op in ("row_sum", "row_cumsum", "row_minimum"):
            reduced.update(step.operands)
    roundings: list[Rounding] = []
    nudged: list[Step] = []
    place: list[int] = []
    for index, step in enumerate(steps):
        operands = tuple(place[i] for i in step.operands)
        rounds = step.op in ROUNDINGS or (step.op == "rint" and (integer_result or rows))
        if step.op == "floor" and rows:
            rounds = _is_exponent(expression.part(step.operands[0]))
        if rounds and _is_computed(part := expression.part(step.operands[0])):
            name = f"nudge {len(roundings)}"
            follows_sum = any(each.op in ("row_sum", "row_cumsum") for each in part.steps)
            roundings.append(
                Rounding(step.op, step.operands[0], name, follows_sum, index in reduced)
            )
            nudged += [Step("variable", name=name), Step("add", (operands[0], len(nudged)))]
            operands = (len(nudged) - 1,)
        place.append(len(nudged))
        nudged.append(replace(step, operands=operands))
    if len(roundings) > MOST_ROUNDINGS:
        raise UsageError(
            f"The reference {expression.text} rounds {len(roundings)} times, and the limit is "
            f"{MOST_ROUNDINGS}. Keep the roundings that its specification requires."
        )
    return Ties(expression, Expression(expression.text, tuple(nudged)), tuple(roundings))


@np.errstate(all="ignore")
def nudge_sizes(
    ties: Ties, movements: Mapping[int, noise.Movement], inputs: noise.Inputs
) -> dict[str, Array]:
    """The size of each nudge, from the movement of its operand. None reaches past a neighbour."""
    sizes = {}
    for rounding in ties.roundings:
        value, change = movements[rounding.operand].value, movements[rounding.operand].change
        factor = SUM_NOISE if rounding.follows_sum and not rounding.is_reduced else OWN_NOISE
        size = np.maximum(
            factor * noise.noise(change, np.abs(value), inputs),
            ROW_NOISE * noise.noise(change, noise.largest_finite(value), inputs),
        )
        dtype = ROUNDINGS.get(rounding.op)
        gap = np.ldexp(1.0, numpy_ops.grid_exponent(dtype, value)) if dtype else 1.0
        # Any kernel can get the exponent of an exact power of two right.
        is_firm = value == (np.floor(value) if rounding.op == "floor" else 0)
        sizes[rounding.nudge] = np.where(
            np.isfinite(value) & ~is_firm, np.minimum(size, 0.49 * gap), 0
        )
    return sizes


def variants(ties: Ties, sizes: Mapping[str, Array]) -> list[dict[str, Array]]:
    """The values of the nudges in each variant. Those that are reduced are up in all of them."""

    def signed(size: Array, sign: int) -> Array:
        # -0 is the one number whose addition keeps the sign of any zero.
        return np.where(size > 0, sign * size, -0.0)

    options = [
        [
            (each.nudge, signed(sizes[each.nudge], sign))
            for sign in ((1,) if each.is_reduced else (1, -1))
        ]
        for each in ties.roundings
    ]
    return [dict(pairs) for pairs in itertools.product(*options)]


@np.errstate(all="ignore")
def nearest(choices: Sequence[Enclosure], got: Array) -> Array:
    """For each result, the index of the choice that may be nearest to it."""
    gaps = []
    for choice in choices:
        value = choice.value
        same = (value == got) | (np.isnan(value) & np.isnan(got)) | np.isinf(choice.radius)
        gap = np.abs(value - got) - np.maximum(choice.reach, 0)
        # An infinite result is nearest to the value that is largest in its direction.
        gap = np.where(np.isinf(got), -value * np.sign(got), gap)
        gaps.append(np.where(same, -np.inf, np.where(np.isnan(gap), np.inf, gap)))
    return np.asarray(np.argmin(gaps, axis=0))


def chosen(choices: Sequence[Enclosure], index: Array) -> Enclosure:
    """For each result, the enclosure of the choice that has this index."""
    result = choices[0]
    for at, choice in enumerate(choices[1:], 1):
        result = choice.where(index == at, result)
    return result


@np.errstate(all="ignore")
def nearest_within(spread: Enclosure, choice: Enclosure, got: Array) -> Enclosure:
    """The point of a spread that is nearest to each result. It is as uncertain as `choice`.

    The spread is narrowed by the choice's own radius, so that the screen's error widens nothing.
    """
    centre, slack = spread.value, spread.reach - 4 * choice.reach
    usable = np.isfinite(centre) & np.isfinite(choice.value) & np.isfinite(got) & (slack > 0)
    usable &= choice.radius != UNJUDGED
    point = np.clip(got, centre - slack, centre + slack)
    return replace(Enclosure.of(point), radius=choice.reach).where(usable, choice)
