"""Turns a call of a reduction, as NumPy and SciPy spell it, into a formula of row operations."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from ulpcheck.errors import UsageError

_MEAN = "row_sum(x) / row_length(x)"
_VARIANCE = f"row_sum(square(x - {_MEAN})) / maximum(row_length(x) - {{ddof}}, 0)"
_MAXIMUM = "(-row_minimum(-x))"
# SciPy shifts a row by its largest entry only if that is finite.
_SHIFT = f"({_MAXIMUM} if isfinite({_MAXIMUM}) else 0)"
_NORMS = {
    None: "sqrt(row_sum(square(x)))",
    2: "sqrt(row_sum(square(x)))",
    1: "row_sum(abs(x))",
    math.inf: "-row_minimum(-abs(x))",
    -math.inf: "row_minimum(abs(x))",
}

# Each reduction's formula, and the parameters that may follow the array by position.
REDUCTIONS: dict[str, tuple[str, tuple[str, ...]]] = {
    "sum": ("row_sum(x)", ("axis",)),
    "mean": (_MEAN, ("axis",)),
    "var": (_VARIANCE, ("axis",)),
    "std": (f"sqrt({_VARIANCE})", ("axis",)),
    "max": (_MAXIMUM, ("axis",)),
    "amax": (_MAXIMUM, ("axis",)),
    "min": ("row_minimum(x)", ("axis",)),
    "amin": ("row_minimum(x)", ("axis",)),
    "cumsum": ("row_cumsum(x)", ("axis",)),
    "softmax": (f"exp(x - {_MAXIMUM}) / row_sum(exp(x - {_MAXIMUM}))", ("axis",)),
    "log_softmax": (f"x - {_SHIFT} - log(row_sum(exp(x - {_SHIFT})))", ("axis",)),
    "logsumexp": (f"{_SHIFT} + log(row_sum(exp(x - {_SHIFT})))", ("axis",)),
    "norm": ("{norm}", ("ord", "axis", "keepdims")),
}


def reduction_formula(name: str, by_position: Sequence[Any], by_name: Mapping[str, Any]) -> str:
    """The formula in x for a reduction with these options, which follow the array in its call."""
    text, positional = REDUCTIONS[name]
    if len(by_position) > len(positional):
        raise UsageError(f"give {name} its options by name, as in axis=-1, keepdims=True.")
    options = dict(zip(positional, by_position, strict=False)) | dict(by_name)
    known = {*positional, "keepdims", *(["ddof"] if "{ddof}" in text else [])}
    if unknown := sorted(options.keys() - known):
        raise UsageError(f'{name} has no option "{unknown[0]}". It has {", ".join(sorted(known))}.')
    if options.get("axis") not in (-1, 1, (-1,), (1,)):
        raise UsageError(f"{name} must work along each row. Give it axis=-1.")
    ddof, order = options.get("ddof", 0), options.get("ord")
    if not isinstance(ddof, int) or ddof < 0:
        raise UsageError("ddof must be a whole number, such as 0 or 1.")
    if order not in tuple(_NORMS):
        raise UsageError("the ord of a norm must be 1, 2, np.inf or -np.inf.")
    return text.format(ddof=int(ddof), norm=_NORMS[order])
