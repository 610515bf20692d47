"""Writes a formula as NumPy text, which is a valid `ref`."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ulpcheck.floats.dtypes import F32
from ulpcheck.formula.syntax import MAX_LENGTH
from ulpcheck.model.formula import CONDITION, INTEGER, Formula, NoFormula, Operation

# How tightly each kind of text binds. A comparison is always in brackets beside & and |.
_OR, _AND, _COMPARISON, _SUM, _PRODUCT, _UNARY, _ATOM = range(7)
_OPERATORS = {
    "add": ("+", _SUM),
    "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT),
    "divide": ("/", _PRODUCT),
    "less": ("<", _COMPARISON),
    "less_equal": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON),
    "greater_equal": (">=", _COMPARISON),
    "equal": ("==", _COMPARISON),
    "not_equal": ("!=", _COMPARISON),
    "logical_and": ("&", _AND),
    "logical_or": ("|", _OR),
}
_IN_SCIPY = "exp10 erf erfc erfcx erfinv erfcinv j0 j1 y0 y1 i0 i1 gamma gammaln ndtr ndtri"
_OUR_OWN = "rsqrt rcbrt rhypot sinpi cospi fma fdim logb round_away ieee_remainder"
_MODULES = dict.fromkeys(_IN_SCIPY.split(), "scipy.special.") | dict.fromkeys(_OUR_OWN.split(), "")

# The doubles of <math.h>, each of which stands for the number that it is named after.
_NAMED = {
    math.pi: "np.pi",
    math.pi / 2: "(np.pi / 2)",
    math.pi / 4: "(np.pi / 4)",
    0.318309886183790671538: "(1 / np.pi)",
    0.636619772367581343076: "(2 / np.pi)",
    1.12837916709551257390: "(2 / np.sqrt(np.pi))",
    1.41421356237309504880: "np.sqrt(2)",
    0.707106781186547524401: "np.sqrt(0.5)",
    math.e: "np.e",
    0.693147180559945309417: "np.log(2)",
    2.30258509299404568402: "np.log(10)",
    1.44269504088896340736: "(1 / np.log(2))",
    0.434294481903251827651: "(1 / np.log(10))",
    F32.largest: "FLT_MAX",
    F32.smallest_normal: "FLT_MIN",
    sys.float_info.max: "DBL_MAX",
    sys.float_info.min: "DBL_MIN",
    math.inf: "np.inf",
}
_LONGEST_DECIMAL = 12  # Characters. A float32 constant that needs more is given as its literal.
_LONGEST_REPEAT = 30  # Characters. A longer part that is used again gets a name.


@dataclass(frozen=True)
class _Text:
    text: str
    level: int = _ATOM
    is_number: bool = False

    def within(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def number_text(value: float) -> str:
    """The number that a constant of the code stands for.

    A float32 is its exact value. A double is the shortest decimal that gives it, or the constant
    of <math.h> that it is.
    """
    if math.isnan(value):
        return "np.nan"
    if math.copysign(1, value) < 0:
        return f"-{number_text(-value)}"
    if value in _NAMED:
        return _NAMED[value]
    decimal = repr(value).removesuffix(".0")
    if F32.widen(F32.round(value)) == value:
        is_short = Fraction(decimal) == value and len(decimal) <= _LONGEST_DECIMAL
        return decimal if is_short else f"np.float32({np.float32(value)!s})"
    # A power of two was meant exactly, however it was written.
    return value.hex().replace(".0000000000000", "") if math.frexp(value)[0] == 0.5 else decimal


def _operation(step: Operation, operands: Sequence[_Text]) -> _Text:
    if step.op == "variable":
        return _Text(step.written)
    if step.op == "number":
        text = number_text(step.value)
        return _Text(text, _UNARY if text[0] == "-" else _ATOM, is_number=True)
    if step.op == "convert":
        return operands[0]
    if step.op in ("negative", "logical_not"):
        sign = "-" if step.op == "negative" else "~"
        return _Text(sign + operands[0].within(_UNARY if sign == "-" else _ATOM), _UNARY)
    if step.op == "multiply" and operands[1].is_number and operands[0].level == _ATOM:
        operands = operands[::-1]  # The compiler turns 2 * x round.
    if step.op in _OPERATORS:
        symbol, level = _OPERATORS[step.op]
        sides = {_OR: (_UNARY, _UNARY), _AND: (_UNARY, _UNARY), _COMPARISON: (_SUM, _SUM)}
        left, right = sides.get(level, (level, level + 1))
        return _Text(f"{operands[0].within(left)} {symbol} {operands[1].within(right)}", level)
    if step.op == "quotient":
        return _Text(f"np.trunc({operands[0].within(_PRODUCT)} / {operands[1].within(_UNARY)})")
    name = "trunc" if step.op == "to_integer" else step.op
    return _Text(f"{_MODULES.get(name, 'np.')}{name}({', '.join(own.text for own in operands)})")


def _may_be_negative_zero(step: Operation, steps: Sequence[Operation]) -> bool:
    """Whether floating point could give -0 for a step on integers, which have no such value."""
    if step.op == "multiply":
        return not any(steps[at].op == "number" and steps[at].value > 0 for at in step.operands)
    return step.op in ("negative", "quotient", "fmod", "to_integer")


def _step(step: Operation, steps: Sequence[Operation], text_of: Callable[[int], _Text]) -> _Text:
    found = _operation(step, [text_of(at) for at in step.operands])
    if step.dtype == INTEGER and _may_be_negative_zero(step, steps):
        return _Text(f"({found.text} + 0)")
    return found


def step_text(step: Operation) -> str:
    """One step's mathematics, with x, y and z for its operands."""
    found = _operation(step, [_Text(name) for name in "xyz"[: len(step.operands)]])
    return f"{found.text} + 0" if step.dtype == INTEGER else found.text


def _distinct(formula: Formula) -> tuple[list[Operation], int]:
    """The steps with no conversions, and with those that differ only in line or type merged."""
    steps: list[Operation] = []
    place: list[int] = []
    known: dict[tuple[object, ...], int] = {}
    for step in formula.steps:
        operands = tuple(place[at] for at in step.operands)
        if step.op == "convert":
            place.append(operands[0])
            continue
        name = step.written if step.op == "variable" else ""
        dtype = step.dtype if step.dtype in (INTEGER, CONDITION) else ""
        key = (step.op, dtype, operands, name, step.value.hex())
        if key not in known:
            known[key] = len(steps)
            steps.append(Operation(step.op, dtype, operands, name, step.value))
        place.append(known[key])
    return steps, place[-1]


def numpy_text(formula: Formula) -> str:
    """The formula as one expression. A long part that it repeats is named, as in (t := ...)."""
    steps, result = _distinct(formula)
    uses = Counter(at for step in steps for at in step.operands)
    short: list[_Text] = []  # Each step, with one letter for each part that gets a name.
    named: dict[int, str] = {}
    for index, step in enumerate(steps):
        short.append(_step(step, steps, lambda at: _Text("t") if at in named else short[at]))
        if uses[index] > 1 and len(short[-1].text) > _LONGEST_REPEAT:
            named[index] = f"t{len(named) + 1}"
        if len(short[-1].text) > MAX_LENGTH:
            raise NoFormula(f"has a formula of more than {MAX_LENGTH} characters")
    defined: set[int] = set()

    def text_of(index: int) -> _Text:
        if index in defined:
            return _Text(named[index])
        found = _step(steps[index], steps, text_of)
        if index not in named:
            return found
        defined.add(index)
        return _Text(f"({named[index]} := {found.text})")

    try:
        return text_of(result).text
    except RecursionError:
        raise NoFormula("has a formula that is nested too deeply") from None
