"""Tells whether two formulas that were read from code are the same."""

import math
from collections.abc import Hashable
from fractions import Fraction

from ulpcheck.formula.expression import Expression
from ulpcheck.formula.functions import CONDITIONS
from ulpcheck.formula.terms import Term, apply, number, rebuilt, to_expression, to_term
from ulpcheck.reference.host import evaluate

_MOST_TERMS = 100_000  # With each repeated part counted again, since a key spells them all out.


def _folded(term: Term) -> Term:
    """A constant as its nearest double, which is all that compiled code keeps of it."""
    if term.varies:
        return term
    value = float(evaluate(to_expression(term, ""), {}))
    is_plain = math.isfinite(value) and (value != 0 or math.copysign(1, value) > 0)
    return number(Fraction(value)) if is_plain else term


def _plain_choice(term: Term) -> Term:
    """A choice as compiled code has it: with no `not`, and gone if it can go only one way."""
    if term.op != "where":
        return term
    test, yes, no = term.operands
    if test.op == "logical_not":
        return _plain_choice(apply("where", test.operands[0], no, yes))
    if yes is no or test.number is not None:
        return yes if test.number else no
    if test.op in CONDITIONS and {yes.number, no.number} == {0, 1}:
        return test if yes.number else apply("logical_not", test)
    return term


def _spelt_out(expression: Expression) -> int:
    sizes: list[int] = []
    for step in expression.steps:
        sizes.append(1 + sum(sizes[at] for at in step.operands))
    return sizes[-1]


def _key(expression: Expression) -> Hashable:
    return rebuilt(to_term(expression), lambda term: _plain_choice(_folded(term))).key


def same_formula(old: Expression, new: Expression) -> bool:
    """Whether they differ only in the order of sums, products or branches, or in a constant's form.

    A compiler turns 2 + x round and works out 1 / 2, and neither changes what the code means.
    """
    if max(_spelt_out(old), _spelt_out(new)) > _MOST_TERMS:
        return False
    return _key(old) == _key(new)
