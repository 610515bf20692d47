"""Loads a reference from its text: an expression, or `module:callable`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ulpcheck.errors import UsageError
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.from_numpy import trace
from ulpcheck.reference import opaque, scipy_calls
from ulpcheck.reference.host import evaluate
from ulpcheck.reference.importing import CALLABLE, import_callable

_OPAQUE = (
    "The reference is opaque: it is taken on trust, and if it cancels in float64, as exp(x) - 1 "
    "does, a wrong result can pass. Write it as an expression of the built-in functions if you can."
)


@dataclass(frozen=True)
class Reference:
    """The mathematics that a kernel should compute. A callable here is opaque."""

    text: str
    arguments: tuple[str, ...]
    meaning: Expression | Callable[..., Any]

    @property
    def expression(self) -> Expression | None:
        return self.meaning if isinstance(self.meaning, Expression) else None

    @property
    def warnings(self) -> tuple[str, ...]:
        return () if self.expression else (_OPAQUE,)


def names_callable(text: str) -> bool:
    """Whether a reference is module:callable. A comment may end like one: x  # see ops.py: f"""
    return not re.search(r"#\s", text) and bool(CALLABLE.fullmatch(text))


def expression_code(text: str) -> str:
    """The part of a reference in which its arguments are named: no comment, and no callable."""
    return "" if names_callable(text) else re.sub(r"#.*", "", text)


def load_reference(text: str, arguments: Sequence[str], directory: Path | None = None) -> Reference:
    if not names_callable(text):
        return Reference(text, tuple(arguments), scipy_calls.read(text, arguments))
    function = import_callable(text, directory)
    opaque.require_elementwise(text, function, len(arguments))
    probes = _probes(len(arguments))
    called, failed = opaque.call(text, function, probes)
    import_callable(text, directory)  # Again, to check the modules that the call imported.
    if failed.all():
        raise UsageError(f"The reference {text} raised an error for every input that was tried.")
    expression = trace(text, function, arguments)
    if expression is not None:
        traced = evaluate(expression, dict(zip(arguments, probes, strict=True)))
        with np.errstate(all="ignore"):
            agree = np.isclose(traced, called, rtol=1e-9, atol=1e-12, equal_nan=True)
        if (agree | failed).all():
            return Reference(text, tuple(arguments), expression)
    return Reference(text, tuple(arguments), function)


def _probes(count: int) -> list[Any]:
    """Moderate inputs, at which even a careless formula is accurate enough to compare."""
    random = np.random.default_rng(0)
    return [random.normal(size=96) * np.repeat([0.3, 1.0, 3.0], 32) for _ in range(count)]
