"""Reads a reference that may call functions of scipy.special which the tables lack."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression, count_arguments, parse
from ulpcheck.reference.host import evaluate

# These are Python functions round a ufunc. Each has the numbers of operands that it takes.
_WRAPPED = {"zeta": (1, 2), "polygamma": (2,)}


def read(text: str, arguments: Sequence[str]) -> Expression | Callable[..., Array]:
    """The expression, or a function that evaluates it in float64 if SciPy must compute a part."""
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

    expression = parse(text, arguments, foreign=foreign)

    def function(*inputs: Array) -> Array:
        values = {
            name: np.asarray(x, np.float64) for name, x in zip(arguments, inputs, strict=True)
        }
        for variable, (special, operands) in calls.items():
            values[variable] = special(*(evaluate(each, values) * 1.0 for each in operands))
        return evaluate(expression, values)

    return function if calls else expression


def _find(name: str) -> tuple[Any, tuple[int, ...]]:
    """The function and the numbers of operands that it takes, which are none if it is not real."""
    import scipy.special

    found = None if name.startswith("_") else getattr(scipy.special, name, None)
    if isinstance(found, np.ufunc) and f"{'d' * found.nin}->d" in found.types:
        return found, (found.nin,)
    return found, _WRAPPED.get(name, ())
