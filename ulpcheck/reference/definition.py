"""A reference: the mathematics that a kernel should compute."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ulpcheck.formula.expression import Expression
from ulpcheck.formula.stable import stable_form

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
    opaque_rows: bool = False  # It is a callable that takes whole rows.
    written: Expression | None = None  # What the user wrote, if `meaning` is its stable form.

    def made_stable(self) -> "Reference":
        """The same function, in a form that leaves fewer inputs in doubt if a rule gives one."""
        if self.expression is None:
            return self
        return replace(self, meaning=stable_form(self.expression), written=self.expression)

    def as_written(self) -> "Reference":
        """The reference before any rewriting. Inputs are chosen by it, so no rule can move them."""
        return replace(self, meaning=self.written, written=None) if self.written else self

    @property
    def expression(self) -> Expression | None:
        return self.meaning if isinstance(self.meaning, Expression) else None

    @property
    def reduces(self) -> bool:
        """Whether it reads whole rows."""
        return self.expression.reduces if self.expression else self.opaque_rows

    @property
    def warnings(self) -> tuple[str, ...]:
        return () if self.expression else (_OPAQUE,)
