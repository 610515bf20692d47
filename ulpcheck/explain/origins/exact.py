"""The exact values of a formula's steps, in the arbiter's ball arithmetic.

Every function here must be called within `working_precision(PRECISION)`.
"""

import functools
import math
from collections.abc import Sequence

from flint import arb, fmpq

from ulpcheck.floats.dtypes import DTYPES, Dtype
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.functions import LOGICAL
from ulpcheck.formula.parser import parse
from ulpcheck.model.formula import Operation
from ulpcheck.model.formula_text import step_text
from ulpcheck.model.origin import UNDECIDED
from ulpcheck.reference import balls
from ulpcheck.reference.arbiter import DIGITS
from ulpcheck.reference.balls import Value

PRECISION = 1280  # Bits. exp(x) - 1 keeps 200 of them at the smallest double.
WRONG_CLASS = 4.0  # The error of a wrong infinity or NaN. That of a finite result is at most 1.
_WRONG_SIGN_OF_ZERO = 1e-300


@functools.cache
def _expression(text: str) -> Expression:
    return parse(text, "xyz")


def apply(operation: Operation, operands: Sequence[Value]) -> Value:
    """The exact result of one step that is not a variable."""
    if operation.op in (*LOGICAL, "where"):
        return balls.apply(operation.op, tuple(operands))
    values: list[Value] = []
    for step in _expression(step_text(operation)).steps:
        if step.operands:
            values.append(balls.apply(step.op, tuple(values[at] for at in step.operands)))
        elif step.op == "variable":
            values.append(operands["xyz".index(step.name)])
        elif step.op == "number":
            values.append(fmpq(step.number.numerator, step.number.denominator) or 0.0)
        else:
            values.append(arb.pi() if step.op == "pi" else float(step.op))
    return values[-1]


def is_special(value: Value) -> bool:
    """Whether a value is an infinity or a NaN."""
    return type(value) is float and not math.isfinite(value)


def to_float(value: Value) -> float:
    """The nearest double. It is NaN for a value that is undecided."""
    if value is None or type(value) is float:
        return math.nan if value is None else value
    middle = arb(value).mid()
    if abs(middle) >= arb(2) ** 1024:
        return math.inf if middle > 0 else -math.inf
    return float(middle) if abs(middle) > arb(2) ** -1080 else (-0.0 if middle < 0 else 0.0)


def to_decimal(value: Value) -> str:
    if value is None or type(value) is float:
        return UNDECIDED if value is None else f"{value:g}"
    if arb(value).rel_accuracy_bits() < 10:
        return "0" if abs(arb(value)) < arb(2) ** -1100 else UNDECIDED
    return str(arb(value).str(DIGITS, radius=False))


def from_decimal(text: str) -> Value:
    if text == UNDECIDED:
        return None
    return float(text) if text.lstrip("-") in ("0", "inf", "nan") else arb(text).mid()


def difference(value: Value, due: Value, floor: float = 0.0) -> float:
    """How far a value is from another, relative to that or to `floor`. It is at most 1."""
    if value is None or due is None:
        return 0.0
    if is_special(value) or is_special(due):
        return 0.0 if repr(value) == repr(due) else 1.0
    gap = abs(arb(value).mid() - arb(due).mid()).mid()
    size = max(abs(arb(due).mid()), arb(floor))
    if gap <= arb(value).rad() + arb(due).rad():
        return 0.0
    return 1.0 if gap >= size else to_float(gap / size)


def error(value: Value, due: Value, dtype: Dtype) -> float:
    """How wrong a result of this dtype would be, on one scale for all the ways to be wrong."""
    if value is None:
        return 0.0
    got, wanted = (float(dtype.widen(dtype.round(to_float(own)))) for own in (value, due))
    if not (math.isfinite(got) and math.isfinite(wanted)):
        if repr(got) == repr(wanted):
            return 0.0
        # A result just short of overflow is close to one just past it.
        return WRONG_CLASS if is_special(value) or is_special(due) else difference(value, due)
    if type(value) is float and type(due) is float:
        return _WRONG_SIGN_OF_ZERO if repr(value) != repr(due) else 0.0
    return difference(value, due, dtype.smallest_normal if dtype.is_float else 1.0)


def ulps(value: Value, due: Value, dtype_name: str) -> float | None:
    """A step's error in units of its dtype's last place. None unless both are finite floats."""
    dtype = DTYPES.get(dtype_name)
    if not dtype or not dtype.is_float or any(v is None or is_special(v) for v in (value, due)):
        return None
    size = min(max(abs(to_float(due)), dtype.smallest_normal), dtype.largest)
    return to_float(abs(arb(value) - arb(due)) / 2.0 ** (math.frexp(size)[1] - dtype.precision))
