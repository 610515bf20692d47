"""What a regime may do."""

from collections.abc import Iterable
from dataclasses import dataclass

from ulpcheck.formula.expression import Expression

# The order in which judges and tallies hold them.
EXACT_METRICS = ("ulp", "distance", "abs", "rel")  # These need only the exact value.
METRICS = (*EXACT_METRICS, "noise")  # A device's judge does not measure noise.

ROW_NOISE = 256.0  # The bound on noise in a row kernel's default budget.

# allow_overflow lets infinity stand for a finite result of at least the largest value over this.
NEAR_OVERFLOW = 16

_PHRASES = {
    "ulp": "{} ULP",
    "distance": "distance {}",
    "abs": "abs {}",
    "rel": "rel {}",
    "noise": "{} noise",
}


@dataclass(frozen=True)
class Bound:
    metric: str
    limit: float | Expression  # An expression is over the arguments and `exact`.

    def __str__(self) -> str:
        limit = self.limit.text if isinstance(self.limit, Expression) else f"{self.limit:.10g}"
        return _PHRASES[self.metric].format(limit)


@dataclass(frozen=True)
class Budget:
    """A result passes if it meets any one bound, or an allowance covers it."""

    bounds: tuple[Bound, ...]
    is_default: bool = False  # No bound was given, and the report says so.
    allow_flush: bool = False
    allow_overflow: bool = False
    signed_zero: bool = False  # A zero of the wrong sign fails.
    accept: bool = False  # Everything passes, wrong classes too.
    allow_zero: bool = False  # A zero passes for any finite result. No config key grants this.

    def __str__(self) -> str:
        if self.accept:
            return "accepted"
        parts = [str(bound) for bound in self.bounds]
        parts += ["flush"] * self.allow_flush + ["inf near overflow"] * self.allow_overflow
        if self.allow_zero:
            parts.append("zero")
        return " or ".join(parts) + " (default)" * self.is_default


def uses_noise(budgets: Iterable[Budget]) -> bool:
    return any(bound.metric == "noise" for budget in budgets for bound in budget.bounds)
