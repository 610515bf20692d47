"""A formula as a tree, which can be read as a sum of products whatever the order of its terms."""

import functools
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from ulpcheck.formula.expression import Expression, Step
from ulpcheck.formula.functions import DEFINITIONS
from ulpcheck.formula.parser import Builder

# A longer sum or product is read as one factor. Repeated squaring would make a vast one.
_MOST_PARTS = 16


@dataclass(frozen=True, eq=False)
class Term:
    """A function applied to terms, or a leaf. Make one with `apply`: equal terms are one object."""

    op: str
    operands: tuple["Term", ...]
    step: Step | None  # What else its step holds, such as a variable's name or a number.

    @property
    def name(self) -> str:
        return self.step.name if self.step else ""

    @property
    def number(self) -> Fraction | None:
        return self.step.number if self.step and self.op == "number" else None

    @functools.cached_property
    def parts(self) -> tuple["Term", ...]:
        """Every term within it, each once and after its operands. It is the last itself."""
        inner = (part for operand in self.operands for part in operand.parts)
        return (*dict.fromkeys(inner), self)

    @functools.cached_property
    def varies(self) -> bool:
        return bool(self.name) or any(operand.varies for operand in self.operands)

    @functools.cached_property
    def product(self) -> "Product":
        """It as a number times factors."""
        if self.number is not None:
            return Product(self.number)
        if self.op == "negative":
            return self.operands[0].product.scaled(Fraction(-1))
        if self.op in ("multiply", "divide"):
            left, right = self.operands
            if left is right and left.op == "abs":
                left = right = left.operands[0]
            a, b = left.product, right.product
            if len(a.above + a.below + b.above + b.below) <= _MOST_PARTS and b.coefficient:
                return a.times(b if self.op == "multiply" else b.inverse())
        return Product(Fraction(1), (self,))

    @functools.cached_property
    def summands(self) -> tuple["Term", ...]:
        """The terms whose sum it is."""
        if self.op == "negative" and self.operands[0].op == "add":
            return tuple(map(negative, self.operands[0].summands))
        if self.op == "add":
            both = self.operands[0].summands + self.operands[1].summands
            if len(both) <= _MOST_PARTS:
                return both
        return (self,)

    @functools.cached_property
    def key(self) -> Hashable:
        """Equal for terms that differ only in the order of their sums and products."""
        if len(self.summands) > 1:
            return "sum", _bag(self.summands)
        own = self.product
        if own.above == (self,):
            step = self.step and replace(self.step, own=False)
            detail = None if step == Step(self.op) else step
            return self.op, detail, tuple(operand.key for operand in self.operands)
        if own.coefficient == 1 and len(own.above) == 1 and not own.below:
            return own.above[0].key
        return "product", own.coefficient, own.factors_key


def _bag(terms: Iterable[Term]) -> Hashable:
    return frozenset(Counter(term.key for term in terms).items())


@dataclass(frozen=True)
class Product:
    """A number, times the factors `above` the line, over those `below` it."""

    coefficient: Fraction
    above: tuple[Term, ...] = ()
    below: tuple[Term, ...] = ()

    @property
    def factors_key(self) -> Hashable:
        return _bag(self.above), _bag(self.below)

    @property
    def is_number(self) -> bool:
        return not (self.above or self.below)

    def scaled(self, by: Fraction) -> "Product":
        return Product(self.coefficient * by, self.above, self.below)

    def times(self, other: "Product") -> "Product":
        coefficient = self.coefficient * other.coefficient
        return Product(coefficient, self.above + other.above, self.below + other.below)

    def inverse(self) -> "Product":
        return Product(1 / self.coefficient, self.below, self.above)

    def cancelled(self) -> "Product":
        """Without the factors that are both above and below the line."""
        both = shared(self.above, self.below)
        return Product(self.coefficient, without(self.above, both), without(self.below, both))

    def term(self) -> Term:
        size = abs(self.coefficient)
        factors = self.above if size == 1 and self.above else (number(size), *self.above)
        result = functools.reduce(multiply, factors)
        if self.below:
            result = apply("divide", result, functools.reduce(multiply, self.below))
        return negative(result) if self.coefficient < 0 else result


def without(terms: Sequence[Term], unwanted: Iterable[Term]) -> tuple[Term, ...]:
    """The terms that are left when each unwanted one is taken out once, if it is there."""
    left = list(terms)
    for each in unwanted:
        index = next((i for i, term in enumerate(left) if term.key == each.key), None)
        if index is not None:
            del left[index]
    return tuple(left)


def shared(some: Sequence[Term], others: Sequence[Term]) -> tuple[Term, ...]:
    return without(some, without(some, others))


_TERMS: "weakref.WeakValueDictionary[Hashable, Term]" = weakref.WeakValueDictionary()
_LOCK = threading.Lock()


def apply(op: str, *operands: Term, step: Step | None = None) -> Term:
    key = (op, operands, step)
    with _LOCK:
        term = _TERMS.get(key)
        if term is None:
            term = _TERMS[key] = Term(op, operands, step)
        return term


def variable(name: str) -> Term:
    return apply("variable", step=Step("variable", name=name))


def number(value: Fraction | int) -> Term:
    return apply("number", step=Step("number", number=Fraction(value)))


def negative(term: Term) -> Term:
    if term.op == "negative":
        return term.operands[0]
    return number(-term.number) if term.number else apply("negative", term)


def multiply(a: Term, b: Term) -> Term:
    return apply("multiply", a, b)


def total(terms: Sequence[Term]) -> Term:
    return functools.reduce(lambda a, b: apply("add", a, b), terms) if terms else number(0)


def rebuilt(term: Term, change: Callable[[Term], Term]) -> Term:
    """The term with `change` applied to each of its parts, from the leaves up."""
    done: dict[Term, Term] = {}
    for part in term.parts:
        operands = tuple(done[operand] for operand in part.operands)
        same = operands == part.operands
        done[part] = change(part if same else apply(part.op, *operands, step=part.step))
    return done[term]


def substituted(term: Term, replacements: dict[Term, Term]) -> Term:
    """The term with some of its parts replaced. The replacements are not looked into."""
    done = dict(replacements)
    for part in term.parts:
        if part not in done:
            operands = tuple(done[operand] for operand in part.operands)
            same = operands == part.operands
            done[part] = part if same else apply(part.op, *operands, step=part.step)
    return done[term]


def to_term(expression: Expression) -> Term:
    terms: list[Term] = []
    for step in expression.steps:
        detail = replace(step, operands=())
        kept = detail if detail != Step(step.op) or step.op == "number" else None
        terms.append(apply(step.op, *(terms[i] for i in step.operands), step=kept))
    return terms[-1]


def to_expression(term: Term, text: str) -> Expression:
    builder = Builder()
    indices: dict[Term, int] = {}
    for part in term.parts:
        operands = tuple(indices[operand] for operand in part.operands)
        if part.op in DEFINITIONS:
            indices[part] = builder.call(part.op, operands)
        else:
            indices[part] = builder.add(replace(part.step or Step(part.op), operands=operands))
    return builder.finish(text, indices[term])
