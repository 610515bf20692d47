"""Tidies a formula: it cancels what cancels exactly, and names the functions that C has."""

import functools
from collections.abc import Hashable, Iterable
from fractions import Fraction

from ulpcheck.fix.machine import cost
from ulpcheck.formula.functions import DEFINITIONS
from ulpcheck.formula.matching import matches
from ulpcheck.formula.parser import arity
from ulpcheck.formula.rules import RULES, SIMPLIFYING, side, without_marks
from ulpcheck.formula.terms import (
    Product,
    Term,
    apply,
    negative,
    number,
    rebuilt,
    total,
    variable,
    without,
)

# Defined functions that C has too. Each comes before those that its definition uses.
_NAMED = ("round_away", "trunc", "fmax", "fmin", "copysign", "ceil", "ndtr", "equal", "isinf")
# Each is replaced by the nearest that C has. fmin loses a NaN, which other rules make up for.
_NEAREST = (
    ("signbit(a) and not isnan(a)", "signbit"),
    *(
        (f"{name}({', '.join('ab'[: arity(name)])})", name)
        for name in _NAMED
        if name in DEFINITIONS
    ),
    ("maximum(a, b)", "fmax"),
    ("minimum(a, b)", "fmin"),
)
_MOST_EXPANSIONS = 64
_ROOTS = {"sqrt": 2, "cbrt": 3, "hypot": 2}


def with_c_functions(term: Term) -> Term:
    """The term, in which the definition of a function such as `trunc` is one step again."""
    term = without_marks(term)
    for text, name in _NEAREST:
        operands = map(variable, "ab"[: arity(name)])
        change = functools.partial(_replaced, side(text), apply(name, *operands))
        term = rebuilt(term, change)
    return rebuilt(term, _plain_square)


def _replaced(pattern: Term, template: Term, term: Term) -> Term:
    match = next(matches(pattern, term), None) if term.op == pattern.op else None
    return match.replaced_by(template) if match else term


def _plain_square(term: Term) -> Term:
    if term.op == "multiply" and term.operands[0] is term.operands[1]:
        base = term.operands[0]
        if base.op == "abs":
            return apply("multiply", *base.operands * 2)
    return term


@functools.cache
def c_side(text: str) -> Term:
    """One side of a rule, with C's functions."""
    return with_c_functions(side(text))


@functools.cache
def _simplifying() -> dict[str, list[tuple[Term, Term]]]:
    """The rules that only shorten, by the function that their left side starts with."""
    found: dict[str, list[tuple[Term, Term]]] = {}
    for rule in RULES:
        if rule.kind == SIMPLIFYING:
            left = c_side(rule.left)
            found.setdefault(left.op, []).append((left, c_side(rule.right)))
    return found


@functools.lru_cache(maxsize=1 << 15)
def simplified(term: Term) -> Term:
    """An equal term that costs no more. Steps that save nothing keep their order."""
    if not term.operands:
        return term
    term = apply(term.op, *map(simplified, term.operands))
    if term.op == "negative":
        term = negative(term.operands[0])
    choices = [term]
    if term.op == "add":
        parts = [each.product for each in term.summands]
        choices.append(_sum(parts))
        if expanded := _expanded_sum(parts):
            choices.append(_sum(expanded))
    elif term.op in ("multiply", "divide", "negative"):
        choices.append(_tidied(term.product).term())
    for left, right in _simplifying().get(term.op, ()):
        choices += [match.replaced_by(right) for match in matches(left, term)]
    best = min(choices, key=cost)
    return term if best is term else simplified(best)


def _without_roots(factors: tuple[Term, ...]) -> Product:
    """The product of the factors, with sqrt(a) * sqrt(a) as a."""
    for factor in factors:
        power = _ROOTS.get(factor.op, 0)
        rest = without(factors, [factor] * power)
        if power and len(rest) + power == len(factors):
            inside = factor.operands[0]
            if factor.op == "hypot":
                inside = total([apply("multiply", each, each) for each in factor.operands])
            return inside.product.times(_without_roots(rest))
    # Constants come first, so that they are multiplied together once and for all.
    return Product(Fraction(1), tuple(sorted(factors, key=lambda factor: factor.varies)))


def _tidied(product: Product) -> Product:
    below = _without_roots(product.below)
    if not below.coefficient:
        return product
    whole = _without_roots(product.above).times(below.inverse()).scaled(product.coefficient)
    return whole.cancelled() if whole.coefficient else Product(Fraction(0))


def _sum(parts: Iterable[Product]) -> Term:
    """The sum, with like terms collected."""
    collected: dict[Hashable, Product] = {}
    for part in parts:
        like = collected.get(part.factors_key)
        coefficient = part.coefficient + (like.coefficient if like else 0)
        collected[part.factors_key] = Product(coefficient, part.above, part.below)
    terms = [part.term() for part in collected.values() if part.coefficient]
    return total(terms) if terms else number(0)


def _expanded_sum(parts: Iterable[Product]) -> list[Product] | None:
    """The summands with every bracket multiplied out, or None if there would be too many."""
    waiting = list(parts)[::-1]
    done: list[Product] = []
    for _ in range(_MOST_EXPANSIONS):
        if not waiting:
            return done
        part = _tidied(waiting.pop())
        bracket = next((each for each in part.above if len(each.summands) > 1), None)
        if bracket is None:
            done.append(part)
            continue
        rest = Product(part.coefficient, without(part.above, [bracket]), part.below)
        waiting += [rest.times(each.product) for each in reversed(bracket.summands)]
    return None
