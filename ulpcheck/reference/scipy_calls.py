"""Reads a reference that may call functions of scipy.special which the tables lack."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.parser import count_arguments, parse
from ulpcheck.reference import numpy_ops
from ulpcheck.reference.host import evaluate

# These are Python functions round a ufunc. Each has the numbers of operands that it takes.
_WRAPPED = {"zeta": (1, 2), "polygamma": (2,)}


@dataclass(frozen=True, eq=False)
class ScipyFormula:
    """An expression in which SciPy computes some calls. It is evaluated in plain float64."""

    arguments: tuple[str, ...]
    expression: Expression  # Each call is a variable in it.
    calls: Mapping[str, tuple[Any, Sequence[Expression]]]  # A function and its operands.

    def __call__(self, *inputs: Array) -> Array:
        pairs = zip(self.arguments, inputs, strict=True)
        values = {name: np.asarray(x, np.float64) for name, x in pairs}
        for variable, (special, operands) in self.calls.items():
            values[variable] = special(*(evaluate(each, values) * 1.0 for each in operands))
        return evaluate(self.expression, values)

    @property
    def numbers(self) -> list[float]:
        """The constants that are written in it."""
        parts = [self.expression, *(e for _, operands in self.calls.values() for e in operands)]
        steps = (step for part in parts for step in part.steps)
        return [numpy_ops.leaf(step) for step in steps if not (step.operands or step.name)]


def read(text: str, arguments: Sequence[str]) -> Expression | ScipyFormula:
    """Parse a reference. It is an Expression unless SciPy must compute a part of it."""
    calls: dict[str, tuple[Any, Sequence[Expression]]] = {}

    def foreign(name: str, given: Iterable[Expression]) -> str | None:
        found, counts = _find(name)
        if not counts:
            return None
        if len(operands := list(given)) not in counts:
            raise UsageError(f"{name} takes {count_arguments(counts[0])}.")
        variable = f"{name} {len(calls)}"
        calls[variable] = found, operands
        return variable

    expression = parse(text, arguments, foreign=foreign, rows=True)
    parts = [expression, *(each for _, operands in calls.values() for each in operands)]
    if calls and any(part.reduces for part in parts):
        name = next(iter(calls)).split()[0]
        raise UsageError(
            f"{name} is not built in, so an expression that reads whole rows cannot call it. "
            "Give the reference as module:callable."
        )
    return ScipyFormula(tuple(arguments), expression, calls) if calls else expression


def _find(name: str) -> tuple[Any, tuple[int, ...]]:
    """The function and the numbers of operands that it takes, which are none if it is not real."""
    import scipy.special

    found = None if name.startswith("_") else getattr(scipy.special, name, None)
    if isinstance(found, np.ufunc) and f"{'d' * found.nin}->d" in found.types:
        return found, (found.nin,)
    return found, _WRAPPED.get(name, ())
