"""The arbiter: a reference's exact value, in ball arithmetic, one input at a time."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.host import enclose
from ulpcheck.reference.precision import working_precision

if TYPE_CHECKING:
    from ulpcheck.reference.balls import Value

PRECISIONS = (128, 512, 2400)
# A value beyond 2^MAX_SCALE is given as an overflow, and one under 2^-MAX_SCALE as a radius.
MAX_SCALE = 1 << 20
DIGITS = 25

_BATCH = 256  # inputs for each turn with the lock
_Row = tuple[float, float, float, int, int]  # The fields of an Enclosure.
_UNDECIDED = (0.0, 0.0, math.inf, 0, 0)


def arbitrate(reference: Reference, values: Mapping[str, Array], precision: int) -> Enclosure:
    """Enclose the exact values, working to `precision` bits."""
    expression = reference.expression
    if expression is None:
        return enclose(reference, values, wide=True)

    arrays = np.broadcast_arrays(*(np.asarray(v, np.float64) for v in values.values()))
    shape = arrays[0].shape if arrays else ()
    columns = {name: array.ravel() for name, array in zip(values, arrays, strict=True)}
    table = np.empty((math.prod(shape), 5))
    for start in range(0, len(table), _BATCH):
        part = table[start : start + _BATCH]
        batch = {name: column[start : start + _BATCH].tolist() for name, column in columns.items()}
        with working_precision(precision):
            results, unjudged = _run(expression, batch, len(part))
            part[:] = [enclosure_fields(value) for value in results]
        part[unjudged, 2] = UNJUDGED
    undecided = np.isinf(table[:, 2])
    if precision >= PRECISIONS[-1] and undecided.any():
        # A ball cannot say "at least this large", as for exp(x**3) at 1e300. An interval can.
        rest = enclose(reference, {name: c[undecided] for name, c in columns.items()}, wide=True)
        table[undecided, :4] = np.stack([rest.hi, rest.lo, rest.radius, rest.scale], axis=-1)
    hi, lo, radius, scale, lean = (column.reshape(shape).copy() for column in table.T)
    return Enclosure(hi, lo, radius, scale.astype(np.int32), lean)


def decimal(reference: Reference, values: Mapping[str, float]) -> str:
    """The exact value to 25 digits, or to as many as are known; "undecided" if none are."""
    if reference.expression is not None:
        for precision in PRECISIONS:
            with working_precision(precision):
                columns = {name: [float(x)] for name, x in values.items()}
                (value,), _ = _run(reference.expression, columns, 1)
                if text := all_digits(value):
                    return text
    found = arbitrate(reference, {name: np.array(x) for name, x in values.items()}, PRECISIONS[-1])
    return known_digits(float(found.hi), float(found.lo), float(found.radius), int(found.scale))


def all_digits(value: "Value") -> str | None:
    """A value to 25 digits, if its ball is narrow enough to give them."""
    from flint import arb

    if type(value) is float:
        return f"{value:g}"
    if value is not None and arb(value).rel_accuracy_bits() > 100:
        return str(arb(value).str(DIGITS, radius=False))
    return None


def known_digits(hi: float, lo: float, radius: float, scale: int) -> str:
    """Those digits of an enclosed value that are certain, or "undecided"."""
    from flint import arb

    if math.isinf(radius):
        return "undecided"
    if not math.isfinite(hi) or hi == radius == 0:
        return f"{hi:g}"
    with working_precision(PRECISIONS[0]):
        ball = (arb(hi, radius) + lo) * arb(2) ** scale
        if ball.rel_accuracy_bits() > 4:
            return str(ball.str(DIGITS, radius=False))
        return "0" if abs(ball) < arb(2) ** -1100 else "undecided"


def _run(
    expression: Expression, columns: Mapping[str, list[float]], count: int
) -> tuple[list["Value"], list[int]]:
    """The values, and the indices of those that are NaN and not to be judged."""
    from ulpcheck.reference import balls

    inputs = [columns[name] for name in expression.variables]
    infinite = {i for column in inputs for i, x in enumerate(column) if math.isinf(x)}
    results: list[list[Value]] = []
    unjudged: list[set[int]] = []
    for step in expression.steps:
        operands = [results[i] for i in step.operands]
        if operands:
            result = [balls.apply(step.op, row) for row in zip(*operands, strict=True)]
        elif step.op == "variable":
            result = [balls.from_float(x) for x in columns[step.name]]
        else:
            result = [balls.constant(step)] * count
        made = set()
        for i in infinite if operands else ():
            sources = step.operands
            if step.op == "where":
                sources = (sources[1 if operands[0][i] else 2],)
            inherited = [i in unjudged[s] for s in sources if balls.is_nan(results[s][i])]
            if balls.is_nan(result[i]) and (all(inherited) if inherited else step.own):
                made.add(i)
        results.append(result)
        unjudged.append(made)
    return results[-1], sorted(unjudged[-1])


def enclosure_fields(value: "Value") -> _Row:
    if value is None:
        return _UNDECIDED
    if type(value) is float:
        return value, 0.0, 0.0, 0, 0
    if hasattr(value, "mid"):
        mantissa, exponent = map(int, value.mid().man_exp())
        spread, spread_exponent = map(int, value.rad().man_exp())
        return _split(mantissa, exponent, spread, spread_exponent)
    top, bottom = int(value.p), int(value.q)
    if bottom & (bottom - 1) == 0:
        return _split(top, 1 - bottom.bit_length(), 0, 0)
    # A quotient is at least 1 / bottom, relatively, from any short number such as a tie.
    shift = 2 * bottom.bit_length() + 200
    return _split((top << shift) // bottom, -shift, 1, -shift)


def _split(mantissa: int, exponent: int, spread: int, spread_exponent: int) -> _Row:
    """The row for mantissa * 2^exponent, give or take spread * 2^spread_exponent."""
    size = exponent + mantissa.bit_length() if mantissa else -math.inf
    spread_size = spread_exponent + spread.bit_length() if spread else -math.inf
    top = int(max(size, spread_size))
    if top > MAX_SCALE:
        certain = spread_size < size - 1
        return (math.inf if mantissa > 0 else -math.inf, 0.0, 1.0, 0, 0) if certain else _UNDECIDED
    if top < -MAX_SCALE:
        return -0.0 if mantissa < 0 else 0.0, 0.0, 2.0, -MAX_SCALE, 0
    if spread_size > size + 64:
        return -0.0 if mantissa < 0 else 0.0, 0.0, 2.0, top, 0
    head, head_exponent, rest = _leading(mantissa, exponent)
    tail, tail_exponent, dropped = _leading(rest, exponent)
    # The scale is 0 if all fits, and leaves more room below the value where the remainder needs it.
    least = (
        tail_exponent if tail else int(max(spread_size, top - 2000)) - 53 if spread else top - 53
    )
    scale = 0 if top < 1000 and least > -1000 else max(min(top, least + 1000), top - 1000)
    radius, underflows = 0.0, tail and tail_exponent - scale < -1074
    leans = dropped and not underflows and exponent + dropped.bit_length() > spread_size
    if spread or dropped or underflows:
        lost, lost_exponent, _ = _leading(abs(dropped), exponent)
        radius = math.ldexp(spread, max(spread_exponent - scale, -2000))
        radius = (radius + math.ldexp(lost, lost_exponent - scale)) * (1 + 2.0**-50) + 1e-323
    return (
        math.ldexp(head, head_exponent - scale),
        math.ldexp(tail, tail_exponent - scale),
        radius,
        scale,
        (1 if dropped > 0 else -1) if leans else 0,
    )


def _leading(mantissa: int, exponent: int) -> tuple[int, int, int]:
    """The mantissa rounded to 53 bits, ties to even; that one's exponent; and what is left."""
    shift = mantissa.bit_length() - 53
    if shift <= 0:
        return mantissa, exponent, 0
    head = (mantissa + (1 << shift - 1) - 1 + (mantissa >> shift & 1)) >> shift
    return head, exponent + shift, mantissa - (head << shift)
