"""A reference: the mathematics that a kernel should compute."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ulpcheck.formula.expression import Expression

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
