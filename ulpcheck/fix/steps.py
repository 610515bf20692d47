"""The candidates that are one step away from a formula."""

import functools
import itertools
import math
from collections.abc import Container, Iterator, Sequence

from ulpcheck.fix import series
from ulpcheck.fix.simplify import c_side, simplified
from ulpcheck.formula.matching import matches
from ulpcheck.formula.rules import RULES, SIMPLIFYING
from ulpcheck.formula.terms import Term, apply, negative, rebuilt, substituted, total

SERIES, LIMIT, FUSED = "a series", "a limit", "a fused multiply-add"

Step = tuple[Term, str]  # The new formula, and the kind of change that made it.

_MOST_MATCHES = 12  # Of one rule at one place.
_LIKE_ARGUMENT_NEAR_ZERO = ("log1p", "expm1", "tanh", "arctanh", "sinh", "arcsinh")
_ARITHMETIC = {"add", "multiply", "divide", "negative", "number", "variable"}


@functools.cache
def _rules() -> list[tuple[Term, Term, frozenset[str], str]]:
    """Each rule's sides, the functions that its left side needs, and its kind."""
    sides = [(c_side(r.left), c_side(r.right), r.kind) for r in RULES if r.kind != SIMPLIFYING]
    return [
        (left, right, frozenset(part.op for part in left.parts) - _ARITHMETIC, kind)
        for left, right, kind in sides
    ]


@functools.lru_cache(maxsize=1 << 12)
def _rewrites_at(term: Term) -> tuple[Step, ...]:
    present = {part.op for part in term.parts}
    found: dict[Term, str] = {}
    for left, right, needed, kind in _rules():
        if needed <= present:
            for match in itertools.islice(matches(left, term), _MOST_MATCHES):
                found.setdefault(match.replaced_by(right), kind)
    return tuple(found.items())


def rewrites(term: Term) -> Iterator[Step]:
    """The formulas that one rule makes of this one. They all equal it in real numbers."""
    for part in reversed(term.parts):
        if part.varies and part.operands:
            for new, kind in _rewrites_at(part):
                yield simplified(substituted(term, {part: new})), kind


def approximations(term: Term, zeros: Sequence[float]) -> Iterator[Step]:
    """Formulas that are close to this one for some inputs, and so may serve in a branch."""
    for part in reversed(term.parts):
        if not part.varies:
            continue
        if part.op in ("where", "fmin", "fmax"):
            for operand in part.operands[-2:]:
                yield simplified(substituted(term, {part: operand})), LIMIT
        if part.op in _LIKE_ARGUMENT_NEAR_ZERO:
            yield simplified(substituted(term, {part: part.operands[0]})), LIMIT
        if part.op == "add":
            for index in range(len(part.summands)):
                rest = total(part.summands[:index] + part.summands[index + 1 :])
                yield simplified(substituted(term, {part: rest})), LIMIT
        if part is term or part.op == "add" or part.op in ("expm1", "log1p"):
            for short in _series_of(part, tuple(zeros) if part is term else ()):
                yield substituted(term, {part: short}), SERIES


def fusions(term: Term) -> Iterator[Step]:
    """The formula with one sum and its product written as an fma, and with all of them."""
    for part in term.parts:
        if (new := _fused(part)) is not part:
            yield substituted(term, {part: new}), FUSED
    yield rebuilt(term, _fused), FUSED


def _fused(term: Term) -> Term:
    for one, other in itertools.permutations(term.operands) if term.op == "add" else ():
        product = one.operands[0] if one.op == "negative" else one
        if product.op == "multiply" and product.varies:
            a, b = product.operands
            return apply("fma", a if product is one else negative(a), b, other)
    return term


@functools.lru_cache(maxsize=1 << 10)
def _series_of(term: Term, zeros: tuple[float, ...]) -> tuple[Term, ...]:
    found: list[Term] = []
    for argument in _sole_arguments(term):
        centres = (0.0, math.inf, 1.0, *zeros) if argument.name else (0.0,)
        for centre in centres:
            if expanded := series.expand(term, argument, centre):
                found += expanded.truncations()
    return tuple(found)


def _sole_arguments(term: Term) -> list[Term]:
    """The innermost and outermost parts through which alone the term depends on its inputs."""

    def is_sole(argument: Term) -> bool:
        return not substituted(term, {argument: c_side("pi")}).varies

    inner = term.parts[:-1]
    sole = [part for part in inner if part.varies and is_sole(part)]
    shared = [part for part in sole if sum(part in other.operands for other in term.parts) > 1]
    return list(dict.fromkeys([*sole[:1], *shared[-1:]]))


def without_functions(term: Term, available: Container[str]) -> Iterator[Term]:
    """The term in the functions that a language has, by the rules that spell out the others."""
    missing = {part.op for part in term.parts if part.varies and part.op not in available}
    if not missing:
        yield term
        return
    spellings = {op: _spellings(op) for op in missing}
    for choice in range(max(map(len, spellings.values())) if all(spellings.values()) else 0):
        spelt = rebuilt(term, functools.partial(_spelt_out, spellings, choice))
        if all(part.op in available or not part.varies for part in spelt.parts):
            yield simplified(spelt)


@functools.cache
def _spellings(op: str) -> list[tuple[Term, Term]]:
    """The rules that replace any call of a function by other functions."""
    return [
        (left, right)
        for left, right, _, _ in _rules()
        if left.op == op
        and all(operand.name for operand in left.operands)
        and all(part.op != op for part in right.parts)
    ]


def _spelt_out(spellings: dict[str, list[tuple[Term, Term]]], choice: int, term: Term) -> Term:
    if term.op not in spellings:
        return term
    left, right = spellings[term.op][choice % len(spellings[term.op])]
    return substituted(right, dict(zip(left.operands, term.operands, strict=True)))
