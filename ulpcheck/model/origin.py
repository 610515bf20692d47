"""Where an error is born, and each step of one input."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum

from ulpcheck.model.formula import Operation
from ulpcheck.model.location import Location
from ulpcheck.model.result import Example

UNDECIDED = "undecided"  # In place of an exact value that ball arithmetic cannot pin down.


class Cause(StrEnum):
    OVERFLOW = "overflow"
    UNDERFLOW = "underflow"
    CANCELLATION = "cancellation"
    NARROW_TYPE = "narrow type"
    APPROXIMATION = "approximation"
    AMPLIFICATION = "amplification"
    SPECIAL_VALUE = "special value"


@dataclass(frozen=True)
class TracedStep:
    """One step at one input. An exact value is a decimal, as in an `Example`."""

    operation: Operation
    operands: tuple[float, ...]  # As the kernel had them.
    operand_dtypes: tuple[str, ...]
    got: float
    local: str  # The exact result for those operands.
    exact: str  # Its value had no step rounded.
    ulp: float | None  # How far `got` is from `exact`. None unless both are finite floats.
    # For a sum that took a product unrounded: which operand that is, and its two factors.
    fused: tuple[int, float, float] | None = None


@dataclass(frozen=True)
class ErrorOrigin:
    """The step at which the error of a regime's worst input is born."""

    mode: str
    regime: str
    example: Example
    cause: Cause
    step: TracedStep
    # The step whose error this one magnifies, or the constant that its type cannot hold.
    source: TracedStep | None = None
    flushed_operand: bool = False  # An underflow of an operand, which the step reads as zero.
    adds_up: bool = False  # It is only the largest of several roundings.
    # Found by watching for a NaN or an infinity. The step is one instruction of the optimised code,
    # which may be part of a function such as expf.
    watched: bool = False
    # The formula's exact value, if that is what differs from the reference, and not any rounding.
    formula_value: str = ""

    @property
    def location(self) -> Location:
        return self.step.operation.location

    @property
    def key(self) -> Hashable:
        """Equal for origins that are one fault: the same operation, line and cause."""
        op = "" if self.watched else self.step.operation.op
        return self.location, op, self.cause, bool(self.formula_value)


@dataclass(frozen=True)
class Unexplained:
    """A failing regime for which no origin was found."""

    mode: str
    regime: str
    reason: str  # A sentence.


@dataclass(frozen=True)
class Trace:
    """The steps that one input takes in one mode."""

    mode: str
    steps: tuple[TracedStep, ...] = ()
    problem: str = ""  # A sentence on why there are no steps, or why they are not the kernel's.
    origin: ErrorOrigin | None = None  # If the input fails.
