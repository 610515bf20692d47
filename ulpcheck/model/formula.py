"""A kernel's formula: what its code computes, step by step, with every rounding left out."""

from dataclasses import dataclass, field

from ulpcheck.errors import UsageError
from ulpcheck.formula.expression import steps_leading_to
from ulpcheck.model.location import Location

CONDITION = "bool"  # The dtype of a comparison.
INTEGER = "i32"  # The dtype of arithmetic on integers.

# The operations that formula/functions.py lacks, defined as it defines its own.
OWN_OPERATIONS = {
    "convert": "x",  # To another dtype.
    "to_integer": "trunc(x) + 0",  # Adding 0 turns -0 into the +0 that an integer has.
    "quotient": "trunc(x / y) + 0",  # C's division of integers.
}


@dataclass(frozen=True)
class Operation:
    """One step of a formula, as the code has it."""

    # "variable", "number", one of OWN_OPERATIONS, or a function of formula/functions.py, such as
    # "subtract", "exp", "fmax", "greater" or "where".
    op: str
    dtype: str  # Of its result: f16, bf16, f32, f64, INTEGER or CONDITION.
    operands: tuple[int, ...] = ()  # Earlier steps.
    # As the source spells it: "x", "/", "expf", "__expf", "hexp", "fast::exp", "ex2.approx.f32".
    written: str = ""
    value: float = 0.0  # Of a number, exactly as the code holds it.
    approximate: bool = False  # An intrinsic, or what this mode's flags turn into one.
    location: Location = field(default_factory=Location)  # The line of the user's own code.
    ptx: str = ""  # Instructions that compute the register %out from %in0, %in1 and %in2.


@dataclass(frozen=True)
class Formula:
    """Steps in the order that the code takes them. The last is the result, and all lead to it.

    Loops are unrolled, and a branch is a "where" of both its sides.
    """

    steps: tuple[Operation, ...]

    def part(self, index: int) -> "Formula":
        """The formula whose result is one of this one's steps."""
        return Formula(steps_leading_to(self.steps, index))


class NoFormula(UsageError):
    """The code has no meaning in real numbers. `reason` follows "it", as in "works on bits"."""

    def __init__(self, reason: str, location: Location | None = None) -> None:
        self.reason, self.location = reason, location or Location()
        place = self.location
        where = f"at {place.file}:{place.line} " if place.line else ""
        quoted = f": {place.text}" if place.text else "."
        super().__init__(f"{where}it {reason}{quoted}")
