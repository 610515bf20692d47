"""An expression in real numbers, as steps that use only primitives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, ClassVar, Protocol, TypeVar

from ulpcheck.formula.functions import CONDITIONS, ROW_OPERATIONS

ARGUMENTS = ("x", "y", "z", "w")  # The names of a kernel's arguments, in order.


@dataclass(frozen=True)
class Step:
    """A primitive applied to earlier steps, or a leaf: variable, number, pi, inf or nan."""

    op: str
    operands: tuple[int, ...] = ()
    name: str = ""  # of a variable
    number: Fraction = Fraction(0)
    own: bool = False  # the user's own arithmetic on a computed operand, whose NaN is not judged


@dataclass(frozen=True)
class Expression:
    """A program whose last step is its value. No step is repeated or unused."""

    text: str
    steps: tuple[Step, ...]

    @property
    def variables(self) -> frozenset[str]:
        return frozenset(step.name for step in self.steps if step.op == "variable")

    @property
    def is_condition(self) -> bool:
        return self.steps[-1].op in CONDITIONS

    @property
    def reduces(self) -> bool:
        """Whether it reads whole rows."""
        return any(step.op in ROW_OPERATIONS for step in self.steps)

    def part(self, index: int) -> "Expression":
        """The expression whose value is that of one step."""
        return Expression(self.text, steps_leading_to(self.steps, index))


class _HasOperands(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def operands(self) -> tuple[int, ...]: ...


_Step = TypeVar("_Step", bound=_HasOperands)


def steps_leading_to(steps: Sequence[_Step], index: int) -> tuple[_Step, ...]:
    """One step and those that it needs, with their operands numbered anew."""
    used = {index}
    for at in range(index, -1, -1):
        if at in used:
            used.update(steps[at].operands)
    place = {old: new for new, old in enumerate(sorted(used))}
    kept = (steps[old] for old in place)
    return tuple(replace(step, operands=tuple(place[i] for i in step.operands)) for step in kept)
