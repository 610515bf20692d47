"""Loads a reference from its text: an expression, or `module:callable`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.formula.from_numpy import trace
from ulpcheck.reference import opaque, scipy_calls
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.host import evaluate
from ulpcheck.reference.importing import CALLABLE, import_callable, on_path


def names_callable(text: str) -> bool:
    """Whether a reference is module:callable. A comment may end like one: x  # see ops.py: f"""
    return not re.search(r"#\s", text) and bool(CALLABLE.fullmatch(text))


def expression_code(text: str) -> str:
    """The part of a reference in which its arguments are named: no comment, and no callable."""
    return "" if names_callable(text) else re.sub(r"#.*", "", text)


def load_reference(text: str, arguments: Sequence[str], directory: Path | None = None) -> Reference:
    """Parse an expression, or import a callable and trace it to an expression where it can be."""
    if not names_callable(text):
        return Reference(text, tuple(arguments), scipy_calls.read(text, arguments))
    imported = import_callable(text, directory)
    opaque.require_elementwise(text, imported, len(arguments))
    probes = _probes(len(arguments))
    called, failed = opaque.call(text, imported, probes)
    import_callable(text, directory)  # Again, to check the modules that the call imported.
    if failed.all():
        raise UsageError(f"The reference {text} raised an error for every input that was tried.")
    with on_path(imported.folders):
        expression = trace(text, imported.function, arguments)
    if expression is not None:
        traced = evaluate(expression, dict(zip(arguments, probes, strict=True)))
        with np.errstate(all="ignore"):
            agree = np.isclose(traced, called, rtol=1e-9, atol=1e-12, equal_nan=True)
        if (agree | failed).all():
            return Reference(text, tuple(arguments), expression)
    return Reference(text, tuple(arguments), imported)


def _probes(count: int) -> list[Any]:
    """Moderate inputs, at which even a careless formula is accurate enough to compare."""
    random = np.random.default_rng(0)
    return [random.normal(size=96) * np.repeat([0.3, 1.0, 3.0], 32) for _ in range(count)]
