"""Rewrites a reference so that float64 can bound it closely, and changes none of its values."""

import functools

from ulpcheck.errors import UsageError
from ulpcheck.formula.expression import Expression
from ulpcheck.formula.matching import Match, matches
from ulpcheck.formula.rules import RULES, Rule, functions_in, side
from ulpcheck.formula.terms import (
    Term,
    apply,
    number,
    rebuilt,
    substituted,
    to_expression,
    to_term,
    variable,
)

_MOST_STEPS = 250  # Terms are walked by recursion, which a longer chain would exhaust.


def stable_form(expression: Expression) -> Expression:
    """The same function, with forms such as `exp(x) - 1` replaced by those that do not cancel."""
    # A condition on each element would change the shape of a value that is one for a whole row.
    if expression.reduces or len(expression.steps) > _MOST_STEPS:
        return expression
    written = term = to_term(expression)
    for rule in RULES:
        if rule.for_references and functions_in(rule.left) <= {part.op for part in term.parts}:
            term = rebuilt(term, functools.partial(_rewritten, rule))
    if term is written:
        return expression
    try:
        return to_expression(term, expression.text)
    except UsageError:  # It grew past the limit on steps.
        return expression


def _rewritten(rule: Rule, term: Term) -> Term:
    match = next(matches(side(rule.left), term), None)
    if match is None or not term.varies:
        return term
    if rule.unless and any(matches(side(rule.unless), term)):
        return term
    new = match.replaced_by(side(rule.right))
    if side(rule.left).op == "add":
        new = apply("add", new, number(0))  # Terms that cancel give +0.
    conditions = _conditions(rule, match, term)
    if not conditions:
        return new
    holds = functools.reduce(functools.partial(apply, "logical_and"), conditions)
    return apply("where", holds, new, term)


def _conditions(rule: Rule, match: Match, term: Term) -> list[Term]:
    """Where the new form is sure to have the special values of the written one."""

    def condition(text: str, about: Term) -> Term:
        return substituted(side(text), {variable("a"): about})

    conditions = [substituted(side(rule.holds), match.bindings)] if rule.holds else []
    if not match.factor.is_number:
        factors = match.factor.above + match.factor.below
        conditions += [condition("0 < abs(a) < inf", each) for each in factors]
    regrouped = any(bound not in term.parts for bound in match.bindings.values())
    if match.rest or regrouped or conditions:
        # At an infinite input, the order of the steps decides whether a NaN is judged.
        conditions += [condition("isfinite(a)", part) for part in term.parts if part.name]
    return list(dict.fromkeys(conditions))
