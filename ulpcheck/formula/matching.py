"""Finds a rule's pattern in a term, in any order of terms and factors.

A variable in a pattern stands for any term. In a sum or a product, the last variable takes all that
the rest of the pattern leaves.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ulpcheck.formula.terms import (
    Product,
    Term,
    multiply,
    negative,
    shared,
    substituted,
    total,
    without,
)

Bindings = dict[Term, Term]  # What each of a pattern's variables stands for.

_ONE = Product(Fraction(1))
_MOST_SUMMANDS = 8  # In a longer sum the choices of terms are too many to try.


@dataclass(frozen=True)
class Match:
    """The term equals `factor` times the pattern, plus the terms of `rest`."""

    bindings: Bindings
    factor: Product = _ONE
    rest: tuple[Term, ...] = ()

    def replaced_by(self, template: Term) -> Term:
        """The term, with the template in the place of the pattern."""
        new = substituted(template, self.bindings)
        if self.factor == _ONE.scaled(Fraction(-1)):
            new = negative(new)
        elif self.factor.below:
            new = self.factor.times(Product(Fraction(1), (new,))).term()
        elif self.factor != _ONE:
            new = multiply(self.factor.term(), new)
        return total([new, *self.rest])


def matches(pattern: Term, term: Term) -> Iterator[Match]:
    """Each way in which the pattern is the term, some of its summands, or some of its factors."""
    if pattern.op == "add":
        if len(pattern.summands) <= len(term.summands) <= _MOST_SUMMANDS:
            yield from _within_sum(pattern.summands, term.summands)
    elif pattern.op in ("multiply", "divide"):
        if term.op in ("multiply", "divide") and term.product.coefficient:
            yield from _within_product(pattern.product, term.product)
    else:
        yield from map(Match, _match(pattern, term, {}))


def _within_sum(patterns: Sequence[Term], terms: Sequence[Term]) -> Iterator[Match]:
    """The chosen summands may share a factor, as in `x / 2 + x / 2 * tanh(u)`."""
    first = patterns[0].product
    takes_any_number = any(factor.name for factor in first.above)
    for places in itertools.permutations(range(len(terms)), len(patterns)):
        chosen = [terms[i].product for i in places]
        if not all(each.coefficient for each in chosen):
            continue
        rest = tuple(term for i, term in enumerate(terms) if i not in places)
        scale = Fraction(1) if takes_any_number else chosen[0].coefficient / first.coefficient
        above = functools.reduce(shared, (each.above for each in chosen))
        below = functools.reduce(shared, (each.below for each in chosen))
        for factor in dict.fromkeys([Product(scale), Product(scale, above, below)]):
            reduced = [
                Product(
                    each.coefficient / scale,
                    without(each.above, factor.above),
                    without(each.below, factor.below),
                )
                for each in chosen
            ]
            for bindings in _products([each.product for each in patterns], reduced, {}):
                yield Match(bindings, factor, rest)


def _within_product(pattern: Product, product: Product) -> Iterator[Match]:
    if any(factor.name for factor in pattern.above + pattern.below):
        yield from map(Match, _product(pattern, product, {}))
        return
    for first, above in _pick(pattern.above, product.above, {}):
        for bindings, below in _pick(pattern.below, product.below, first):
            yield Match(bindings, Product(product.coefficient / pattern.coefficient, above, below))


def _match(pattern: Term, term: Term, bindings: Bindings) -> Iterator[Bindings]:
    """The ways in which the pattern is the whole term."""
    if pattern.name:
        if pattern not in bindings:
            yield {**bindings, pattern: term}
        elif bindings[pattern].key == term.key:
            yield bindings
    elif not pattern.varies:
        if pattern.key == term.key:
            yield bindings
    elif pattern.op == "add":
        yield from _sum(pattern.summands, term.summands, bindings)
    elif pattern.op in ("multiply", "divide", "negative"):
        yield from _product(pattern.product, term.product, bindings)
    elif pattern.op == term.op:
        yield from _in_order(pattern.operands, term.operands, bindings)


def _in_order(
    patterns: Sequence[Term], terms: Sequence[Term], bindings: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield bindings
        return
    for found in _match(patterns[0], terms[0], bindings):
        yield from _in_order(patterns[1:], terms[1:], found)


def _products(
    patterns: Sequence[Product], products: Sequence[Product], bindings: Bindings
) -> Iterator[Bindings]:
    if not patterns:
        yield bindings
        return
    for found in _product(patterns[0], products[0], bindings):
        yield from _products(patterns[1:], products[1:], found)


def _pick(
    patterns: Sequence[Term], terms: Sequence[Term], bindings: Bindings
) -> Iterator[tuple[Bindings, tuple[Term, ...]]]:
    """Matches each pattern with one of the terms, and gives the terms that are left over."""
    if not patterns:
        yield bindings, tuple(terms)
        return
    for i, term in enumerate(terms):
        if term not in terms[:i]:
            for found in _match(patterns[0], term, bindings):
                yield from _pick(patterns[1:], (*terms[:i], *terms[i + 1 :]), found)


def _sum(patterns: Sequence[Term], terms: Sequence[Term], bindings: Bindings) -> Iterator[Bindings]:
    if len(terms) < len(patterns):
        return
    *others, last = sorted(patterns, key=lambda pattern: bool(pattern.name))
    for found, left in _pick(others, terms, bindings):
        yield from _match(last, total(left), found)


def _product(pattern: Product, product: Product, bindings: Bindings) -> Iterator[Bindings]:
    if len(pattern.below) > len(product.below):
        return
    ratio = product.coefficient / pattern.coefficient
    if not pattern.below:
        yield from _factors(pattern.above, product.above, ratio, bindings, product.below)
        return
    for found in _factors(pattern.below, product.below, Fraction(1), bindings):
        yield from _factors(pattern.above, product.above, ratio, found)


def _factors(
    patterns: Sequence[Term],
    terms: Sequence[Term],
    coefficient: Fraction,
    bindings: Bindings,
    below: tuple[Term, ...] = (),
) -> Iterator[Bindings]:
    """Matches one side of the line. `below` holds divisors that a variable has to take."""
    variables = [pattern for pattern in patterns if pattern.name]
    fixed = [pattern for pattern in patterns if not pattern.name]
    is_square = len(variables) == 2 and variables[0] is variables[1]
    singles = fixed if is_square else fixed + variables[:-1]
    for found, left in _pick(singles, terms, bindings):
        rest = Product(coefficient, left, below)
        is_only_a_sign = rest.is_number and abs(coefficient) == 1
        if not variables:
            if rest == _ONE:
                yield found
        elif is_square:
            if root := _root(rest):
                yield from _match(variables[0], root.term(), found)
        elif not (singles and is_only_a_sign):
            yield from _match(variables[-1], rest.term(), found)


def _root(product: Product) -> Product | None:
    """The product whose square this is, if there is one."""
    if product.coefficient <= 0:
        return None
    top, bottom = product.coefficient.as_integer_ratio()
    halves = []
    for side in (product.above, product.below):
        half: list[Term] = []
        while side:
            half.append(side[0])
            side = without(side, [side[0], side[0]])
        halves.append(tuple(half))
    root = Product(Fraction(math.isqrt(top), math.isqrt(bottom)), *halves)
    square = root.times(root)
    same = square.coefficient == product.coefficient and square.factors_key == product.factors_key
    return root if same else None
