"""Finds the values at which a regime's condition can change."""

import functools
from dataclasses import dataclass

from ulpcheck.formula.expression import Expression
from ulpcheck.reference.host import evaluate

_COMPARISONS = ("less", "less_equal")
_CONNECTIVES = ("logical_not", "logical_and", "logical_or")


@dataclass(frozen=True, order=True)
class Threshold:
    """A constant that a condition compares a variable with."""

    variable: str
    size: float  # A magnitude.
    signed: bool  # The variable's sign matters beyond it.


@functools.lru_cache(maxsize=256)
def thresholds(condition: Expression) -> tuple[frozenset[Threshold], bool]:
    """A condition's thresholds, and whether they alone decide it."""
    found, complete = set(), True
    varies: list[bool] = []
    plain: dict[int, tuple[str, bool]] = {}  # The steps that are a variable, but for its sign.
    for index, step in enumerate(condition.steps):
        moving = [operand for operand in step.operands if varies[operand]]
        varies.append(step.op == "variable" or bool(moving))
        if step.op == "variable":
            plain[index] = (step.name, True)
        elif not moving or step.op in _CONNECTIVES:
            continue
        elif len(moving) > 1 or moving[0] not in plain:
            complete = False
        elif step.op in ("abs", "negative"):
            name, signed = plain[moving[0]]
            plain[index] = (name, signed and step.op == "negative")
        elif step.op in _COMPARISONS:
            constant = next(operand for operand in step.operands if not varies[operand])
            name, signed = plain[moving[0]]
            found.add(Threshold(name, abs(float(evaluate(condition.part(constant), {}))), signed))
        else:
            complete = complete and step.op == "isnan"
    return frozenset(found), complete
