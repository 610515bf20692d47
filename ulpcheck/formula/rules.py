"""The table of rewrite rules. They make references stable, and give `ulpcheck fix` its candidates.

Each side is an expression, in which a, b, c and d stand for any terms. matching.py says how a left
side is found. `fmaf(a, b, c)` is a * b + c with one rounding.
"""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ulpcheck.formula.expression import Expression
from ulpcheck.formula.parser import parse
from ulpcheck.formula.terms import Term, apply, rebuilt, substituted, to_term, variable


@dataclass(frozen=True)
class Rule:
    """An identity of real numbers: `left` equals `right` wherever `holds` does.

    A rule with `for_references` is applied to every reference. Where it holds, its two sides must
    agree in infinities, NaN and the sign of zero too, except that a sum's zero is made +0 for it.
    Any other rule need only agree where both sides are finite, since `fix` measures what it makes.
    """

    left: str
    right: str
    holds: str = ""
    for_references: bool = False
    unless: str = ""  # A pattern that is stable as it stands.
    kind: str = ""  # What the report of `fix` calls it.


def _group(kind: str, *rules: Rule) -> list[Rule]:
    return [replace(rule, kind=kind) for rule in rules]


def _stable(left: str, right: str, holds: str = "", unless: str = "") -> Rule:
    return Rule(left, right, holds, for_references=True, unless=unless)


SIMPLIFYING = "simplifying"  # The kind of rule that is applied wherever it makes a term cheaper.
SCALING = "scaling"
_FINITE = "isfinite(a)"
_SMALL_STEP = "2 * abs(b) < a < inf"  # From a to a + b.

# References take their rules in this order, so a pattern comes before those that are part of it.
RULES = (
    *_group(
        "a library function",
        _stable("(exp(a) - exp(-a)) / (exp(a) + exp(-a))", "tanh(a) + 0", _FINITE),
        _stable("(exp(a) - 1) / (exp(a) + 1)", "tanh(a / 2) + 0", _FINITE),
        _stable("(1 - exp(a)) / (1 + exp(a))", "0 - tanh(a / 2)", _FINITE),
        _stable("log(sqrt(a * a + 1) + a)", "arcsinh(a) + 0", _FINITE),
        _stable("exp(a) + exp(-a) - 2", "4 * sinh(a / 2) ** 2", _FINITE),
        _stable("exp(a) - exp(-a)", "2 * sinh(a)", _FINITE),
        _stable("exp(a) - 1", "expm1(a)"),
        _stable("erf(a) + 1", "erfc(-a)"),
        _stable("erf(a) - 1", "-erfc(a)"),
        _stable("erfc(a) - 1", "-erf(a)"),
        Rule("log(sqrt(a * a - 1) + a)", "arccosh(a)"),
        _stable("log((1 + a) / (1 - a))", "2 * arctanh(a) + 0", "abs(a) < 1"),
        _stable("log((1 - a) / (1 + a))", "0 - 2 * arctanh(a)", "abs(a) < 1"),
        Rule("exp(a) + exp(-a)", "2 * cosh(a)"),
        Rule("2 / (1 + exp(a)) - 1", "-tanh(a / 2)"),
        Rule("sinh(a) / cosh(a)", "tanh(a)"),
        Rule("sin(a) / cos(a)", "tan(a)"),
        Rule("exp2(a) - 1", "expm1(a * log(2))"),
        Rule("exp10(a) - 1", "expm1(a * log(10))"),
        Rule("power(a, b) - 1", "expm1(b * log(a))", "a > 0"),
        Rule("exp(b * log(a))", "power(a, b)"),
        Rule("exp2(b * log2(a))", "power(a, b)"),
        Rule("sqrt(a * a + b * b)", "hypot(a, b)"),
        Rule("sqrt(a * a + b)", "hypot(a, sqrt(b))"),
        Rule("erfc(a)", "2 * ndtr(-a * sqrt(2))"),
        Rule("erfc(a) * exp(a * a)", "erfcx(a)"),
        Rule("log(gamma(a))", "gammaln(a)"),
        Rule("sin(pi * a)", "sinpi(a)"),
        Rule("cos(pi * a)", "cospi(a)"),
        Rule("arctan(a / b)", "arctan2(a, b)", "b > 0"),
    ),
    *_group(
        "an identity",
        _stable("tanh(a) + 1", "2 / (1 + exp(-2 * a))"),
        _stable("tanh(a) - 1", "-2 / (1 + exp(2 * a))"),
        _stable("tanh(a) * tanh(a) - 1", "-1 / cosh(a) / cosh(a)"),
        _stable("1 / (1 + exp(a)) - 1", "-1 / (1 + exp(-a))"),
        _stable("exp(a) / (1 + exp(a))", "1 / (1 + exp(-a))", _FINITE),
        _stable("cos(a) - 1", "-2 * sin(a / 2) ** 2"),
        _stable("cosh(a) - 1", "2 * sinh(a / 2) ** 2"),
        _stable("log(1 / (1 + exp(a)))", "0 - log1p(exp(a))"),
        _stable("log(exp(a) + exp(b))", "logaddexp(a, b)", "isfinite(a) and isfinite(b)"),
    ),
    *_group(
        "a conjugate",
        _stable("sqrt(a + b) - sqrt(a)", "b / (sqrt(a + b) + sqrt(a))", _SMALL_STEP),
        _stable("sqrt(a * a + b) - a", "b / (sqrt(a * a + b) + a)", "0 < a < inf and isfinite(b)"),
        _stable(
            "1 / sqrt(a + b) - 1 / sqrt(a)",
            "-b / (a * sqrt(a + b) + (a + b) * sqrt(a))",
            _SMALL_STEP,
        ),
        _stable(
            "cbrt(a + b) - cbrt(a)",
            "b / (cbrt(a + b) * (cbrt(a + b) + cbrt(a)) + cbrt(a) * cbrt(a))",
            _SMALL_STEP,
        ),
    ),
    *_group(
        "an identity",
        _stable("1 / (a + b) - 1 / a", "-b / a / (a + b)", _SMALL_STEP),
        _stable("log(a + b) - log(a)", "log1p(b / a)", _SMALL_STEP),
        _stable("arctan(a + b) - arctan(a)", "arctan(b / (1 + a * (a + b)))", _SMALL_STEP),
    ),
    *_group("a library function", _stable("log(1 + a)", "log1p(a) + 0")),
    *_group(
        "an identity",
        _stable("log1p(exp(a))", "softplus(a)", unless="log1p(exp(-abs(a)))"),
        Rule("log1p(exp(a))", "a + log1p(exp(-a))"),
        Rule("log(expm1(a))", "a + log(-expm1(-a))"),
        Rule("log(cosh(a))", "abs(a) - log(2) + log1p(exp(-2 * abs(a)))"),
        Rule("log(a)", "log1p(a - 1)"),
        Rule("log1p(a)", "log(1 + a)"),
        Rule("log2(a)", "log1p(a - 1) / log(2)"),
        Rule("log10(a)", "log1p(a - 1) / log(10)"),
        Rule("log(a) - log(b)", "log1p((a - b) / b)"),
        Rule("log(a) - log(b)", "log(a / b)"),
        Rule("log(a) + log(b)", "log(a * b)"),
        Rule("log1p(a) - log(b)", "log1p((1 + a - b) / b)"),
        Rule("log1p(a) + log1p(b)", "log1p(a + b + a * b)"),
        Rule("log(a / b)", "log(a) - log(b)"),
        Rule("log(a * b)", "log(a) + log(b)"),
        Rule("log(sqrt(a))", "log(a) / 2"),
        Rule("exp(a) - exp(b)", "exp(b) * expm1(a - b)"),
        Rule("exp(a) * exp(b)", "exp(a + b)"),
        Rule("exp(a) / exp(b)", "exp(a - b)"),
        Rule("exp(a + b)", "exp(a) * exp(b)"),
        Rule("1 / exp(a)", "exp(-a)"),
        Rule("1 / (1 + exp(a))", "exp(-a) / (1 + exp(-a))"),
        Rule("b / (1 + exp(a))", "b * exp(-a) / (1 + exp(-a))"),
        Rule("1 / expm1(a)", "-exp(-a) / expm1(-a)"),
        Rule("expm1(a)", "-exp(a) * expm1(-a)"),
        Rule("cosh(a) - sinh(a)", "exp(-a)"),
        Rule("cosh(a) + sinh(a)", "exp(a)"),
        Rule("1 / cosh(a)", "2 * exp(-abs(a)) / (1 + exp(-2 * abs(a)))"),
        Rule("power(a, b)", "exp(b * log(a))", "a > 0"),
        Rule("power(a, b) - power(c, b)", "power(c, b) * expm1(b * log1p((a - c) / c))", "c > 0"),
        Rule("cos(a) + 1", "2 * cos(a / 2) ** 2"),
        Rule("sin(a) - 1", "-cos(a) ** 2 / (1 + sin(a))"),
        Rule("sin(a) + 1", "cos(a) ** 2 / (1 - sin(a))"),
        Rule("cos(a) * cos(a) - 1", "-sin(a) ** 2"),
        Rule("sin(a) * sin(a) - 1", "-cos(a) ** 2"),
        Rule("cosh(a) * cosh(a) - 1", "sinh(a) ** 2"),
        Rule("cos(a) * cos(a) - sin(a) * sin(a)", "cos(2 * a)"),
        Rule("1 / sin(a)", "1 / (2 * sin(a / 2) * cos(a / 2))"),
        Rule("tan(a)", "sin(a) / cos(a)"),
        Rule("sin(a) - sin(b)", "2 * sin((a - b) / 2) * cos((a + b) / 2)"),
        Rule("cos(a) - cos(b)", "-2 * sin((a - b) / 2) * sin((a + b) / 2)"),
        Rule("tan(a) - tan(b)", "sin(a - b) / (cos(a) * cos(b))"),
        Rule("tanh(a) - tanh(b)", "sinh(a - b) / cosh(a) / cosh(b)"),
        Rule("sin(a + b)", "sin(a) * cos(b) + cos(a) * sin(b)"),
        Rule("cos(a + b)", "cos(a) * cos(b) - sin(a) * sin(b)"),
        Rule("sinh(a + b)", "sinh(a) * cosh(b) + cosh(a) * sinh(b)"),
        Rule("cosh(a + b)", "cosh(a) * cosh(b) + sinh(a) * sinh(b)"),
        Rule("sinh(a) - sinh(b)", "2 * sinh((a - b) / 2) * cosh((a + b) / 2)"),
        Rule("cosh(a) - cosh(b)", "2 * sinh((a - b) / 2) * sinh((a + b) / 2)"),
        Rule("arctanh(a) - arctanh(b)", "arctanh((a - b) / (1 - a * b))"),
        Rule(
            "arcsinh(a) - arcsinh(b)",
            "arcsinh((a - b) * (a + b) / (a * hypot(b, 1) + b * hypot(a, 1)))",
        ),
        Rule(
            "arccosh(a) - arccosh(b)",
            "arcsinh((a - b) * (a + b) / (a * sqrt(b * b - 1) + b * sqrt(a * a - 1)))",
        ),
        Rule(
            "arcsin(a) - arcsin(b)",
            "arcsin((a - b) * (a + b) / (a * sqrt(1 - b * b) + b * sqrt(1 - a * a)))",
            "a * b > 0",
        ),
        Rule("arctan(a) - arctan(b)", "arctan2(a - b, 1 + a * b)"),
        Rule("arctan(a) - pi / 2", "-arctan2(1, a)"),
        Rule("arctan(a)", "pi / 2 - arctan2(1, a)"),
        Rule("arcsin(a)", "pi / 2 - arccos(a)"),
        Rule("arccos(a)", "pi / 2 - arcsin(a)"),
        Rule("arccos(a) - pi / 2", "-arcsin(a)"),
        Rule("arcsin(a) - pi / 2", "-arccos(a)"),
        Rule("arccos(1 + a)", "2 * arcsin(sqrt(-a / 2))"),
        Rule("arccosh(1 + a)", "2 * arcsinh(sqrt(a / 2))"),
        Rule("trunc(a / b)", "rint((a - fmod(a, b)) / b)"),
        Rule("erfinv(1 + a)", "erfcinv(-a)"),
        Rule("erf(a) - erf(b)", "erfc(b) - erfc(a)"),
    ),
    *_group(
        "a conjugate",
        Rule("sqrt(a) + b", "(a - b * b) / (sqrt(a) - b)"),
        Rule("hypot(a, b) + c", "(a * a + b * b - c * c) / (hypot(a, b) - c)"),
        Rule("cbrt(a) - b", "(a - b * b * b) / (cbrt(a) * (cbrt(a) + b) + b * b)"),
    ),
    *_group(
        "a common denominator",
        Rule("a / b + c / d", "(a * d + c * b) / (b * d)"),
        Rule("a / b + c", "(a + c * b) / b"),
    ),
    *_group(
        "regrouping",
        Rule("a + b", "a + b"),  # The match itself pairs two summands, and takes out their factor.
        Rule("(a + b) * c", "a * c + b * c"),
        Rule("(a + b) / c", "a / c + b / c"),
        Rule("a * a - b * b", "(a - b) * (a + b)"),
        Rule("a * b - c * d", "fmaf(a, b, -(c * d)) + fmaf(-c, d, c * d)"),
    ),
    *_group(
        SCALING,
        Rule("a / (b * c)", "a / b / c"),
        Rule("a * b / c", "a * (b / c)"),
        Rule("a * b / (c * d)", "(a / c) * (b / d)"),
        Rule("a * b * c", "a * (b * c)"),
        Rule("a / (b + c)", "1 / (b / a + c / a)"),
        Rule("a / (b + c)", "(a / b) / (1 + c / b)"),
        Rule("sqrt(a * b)", "sqrt(a) * sqrt(b)"),
        Rule("sqrt(a / b)", "sqrt(a) / sqrt(b)"),
        Rule("sqrt(a * a + b)", "abs(a) * sqrt(1 + b / a / a)"),
        Rule("exp(a) * b", "b * exp(a / 2) * exp(a / 2)"),
        Rule("exp(a)", "exp(a / 2) * exp(a / 2)"),
        Rule("b / (1 + exp(a))", "b * exp(-a / 2) * exp(-a / 2) / (1 + exp(-a))"),
        # Where exp is about to overflow or underflow, these sums are exact.
        Rule("exp(a) * b", "b * exp(a + 32) * exp(-32)"),
        Rule("exp(a) * b", "b * exp(a - 32) * exp(32)"),
        Rule("exp(a)", "exp(a + 32) * exp(-32)"),
        Rule("exp2(a)", "exp2(a + 32) * 0x1p-32"),
        Rule("erfc(a)", "erfcx(a) * exp(-(a * a))"),
        Rule("exp10(a)", "exp10(a / 2) * exp10(a / 2)"),
        Rule("log(a)", "log(a * 0x1p24) - 24 * log(2)"),
        Rule("log2(a)", "log2(a * 0x1p24) - 24"),
        Rule("log10(a)", "log10(a * 0x1p24) - 24 * log10(2)"),
        Rule("cbrt(a)", "cbrt(a * 0x1p24) * 0x1p-8"),
    ),
    *_group(
        "a correction for the argument's rounding",
        # In real numbers each correction is 0. In floating point it is what the product lost.
        Rule("exp(a * b)", "exp(a * b) * (1 + fmaf(a, b, -(a * b)))"),
        Rule("exp2(a * b)", "exp2(a * b) * (1 + log(2) * fmaf(a, b, -(a * b)))"),
        Rule("erfc(a * b)", "erfc(a * b) * (1 - 2 * (a * b) * fmaf(a, b, -(a * b)))"),
        Rule("sin(a * b)", "sin(a * b) + cos(a * b) * fmaf(a, b, -(a * b))"),
        Rule("cos(a * b)", "cos(a * b) - sin(a * b) * fmaf(a, b, -(a * b))"),
    ),
    *_group(
        "a guard",
        # C's fmin and fmax lose a NaN, and these keep one of either operand.
        Rule("fmin(a, b)", "b if b < a else a"),
        Rule("fmin(a, b)", "a if a < b else b"),
        Rule("fmax(a, b)", "b if a < b else a"),
        Rule("fmax(a, b)", "a if b < a else b"),
    ),
    *_group(
        "an identity",
        # These spell out the functions that Metal lacks.
        Rule("expm1(a)", "2 * sinh(a / 2) * exp(a / 2)"),
        Rule("expm1(a)", "exp(a) - 1"),
        Rule("log1p(a)", "2 * arctanh(a / (2 + a))"),
        Rule("hypot(a, b)", "sqrt(a * a + b * b)"),
        Rule("hypot(a, b)", "abs(a) * sqrt(1 + (b / a) ** 2)"),
        Rule("hypot(a, b)", "abs(b) * sqrt(1 + (a / b) ** 2)"),
        Rule("cbrt(a)", "copysign(power(abs(a), 1 / 3), a)"),
    ),
    *_group(
        SIMPLIFYING,
        Rule("log(exp(a))", "a"),
        Rule("log1p(expm1(a))", "a"),
        Rule("exp(log(a))", "a"),
        Rule("expm1(log1p(a))", "a"),
        Rule("sqrt(a * a)", "abs(a)"),
        Rule("abs(abs(a))", "abs(a)"),
        Rule("abs(-a)", "abs(a)"),
        Rule("cos(-a)", "cos(a)"),
        Rule("cosh(-a)", "cosh(a)"),
        Rule("hypot(-a, b)", "hypot(a, b)"),
    ),
)


@functools.cache
def side(text: str) -> Term:
    """One side of a rule, or its condition."""
    fused: dict[Term, Term] = {}

    def read_fmaf(name: str, operands: Iterable[Expression]) -> str | None:
        if name != "fmaf":
            return None
        stand_in = f"fused{len(fused)}"
        fused[variable(stand_in)] = apply("fma", *map(to_term, operands))
        return stand_in

    term = substituted(to_term(parse(text, "abcd", foreign=read_fmaf)), fused)
    return without_marks(term)


def without_marks(term: Term) -> Term:
    """The term with no step marked as the user's own arithmetic."""
    return rebuilt(term, lambda t: apply(t.op, *t.operands) if t.step and t.step.own else t)


@functools.cache
def functions_in(text: str) -> frozenset[str]:
    """The functions that a term must hold for this left side to be found in it."""
    arithmetic = {"add", "multiply", "divide", "negative", "abs", "number", "variable"}
    return frozenset(part.op for part in side(text).parts) - arithmetic
