"""Loads a reference from its text: an expression, or `module:callable`."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.from_numpy import trace
from ulpcheck.formula.functions import ROUNDINGS
from ulpcheck.reference import opaque, scipy_calls
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.host import evaluate
from ulpcheck.reference.importing import CALLABLE, import_callable, on_path
from ulpcheck.reference.rows import evaluate_rows


def names_callable(text: str) -> bool:
    """Whether a reference is module:callable. A comment may end like one: x  # see ops.py: f"""
    return not re.search(r"#\s", text) and bool(CALLABLE.fullmatch(text))


def expression_code(text: str) -> str:
    """The part of a reference in which its arguments are named: no comment, and no callable."""
    return "" if names_callable(text) else re.sub(r"#.*", "", text)


def load_reference(
    text: str, arguments: Sequence[str], directory: Path | None = None, rows: bool = False
) -> Reference:
    """Parse an expression, or import a callable and trace it to an expression where it can be.

    `rows` says that the kernel has `cols`, so that even an opaque callable may read whole rows.
    """
    if not names_callable(text):
        return Reference(text, tuple(arguments), scipy_calls.read(text, arguments)).made_stable()
    imported = import_callable(text, directory)
    with on_path(imported.folders):
        expression = trace(text, imported.function, arguments)
    if rows or (expression is not None and expression.reduces):
        agrees = expression is not None and _agrees_on_rows(expression, imported, arguments)
        import_callable(text, directory)  # Again, to check the modules that the call imported.
        if expression is not None and agrees:
            return Reference(text, tuple(arguments), expression).made_stable()
        return Reference(text, tuple(arguments), imported, opaque_rows=True)
    opaque.require_elementwise(text, imported, len(arguments))
    probes = _probes(len(arguments))
    called, failed = opaque.call(text, imported, probes, _ends_by_rounding(expression))
    import_callable(text, directory)  # Again, to check the modules that the call imported.
    if failed.all():
        raise UsageError(f"The reference {text} raised an error for every input that was tried.")
    if expression is not None:
        traced = evaluate(expression, dict(zip(arguments, probes, strict=True)))
        if (_agree(traced, called) | failed).all():
            return Reference(text, tuple(arguments), expression).made_stable()
    return Reference(text, tuple(arguments), imported)


def _ends_by_rounding(expression: Expression | None) -> bool:
    return expression is not None and expression.steps[-1].op in ROUNDINGS


@np.errstate(all="ignore")
def _agree(traced: Array, called: Array) -> Array:
    return np.isclose(traced, called, rtol=1e-9, atol=1e-12, equal_nan=True)


def _agrees_on_rows(
    expression: Expression, function: Callable[..., Any], arguments: Sequence[str]
) -> bool:
    """Whether a function gives what its trace does, on a few rows."""
    cols = 32
    probes = [probe.reshape(-1, cols) for probe in _probes(len(arguments))]
    reference = Reference(expression.text, tuple(arguments), expression)
    try:
        called = opaque.call_on_rows(expression.text, function, probes, narrow=True)
        traced = evaluate_rows(reference, dict(zip(arguments, probes, strict=True)), cols)
    except UsageError:  # It may need other shapes, as for a weight or a longer row.
        return True
    return called.shape == traced.shape and bool(_agree(traced, called).all())


def _probes(count: int) -> list[Any]:
    """Moderate inputs, at which even a careless formula is accurate enough to compare."""
    random = np.random.default_rng(0)
    return [random.normal(size=96) * np.repeat([0.3, 1.0, 3.0], 32) for _ in range(count)]
