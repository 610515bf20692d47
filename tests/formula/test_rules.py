"""Each rewrite rule is an identity, and a reference's stable form has all of its values."""

import itertools

import numpy as np
import pytest

import ulpcheck
from ulpcheck.formula.parser import parse
from ulpcheck.formula.rules import RULES, side
from ulpcheck.formula.stable import stable_form
from ulpcheck.formula.terms import to_expression
from ulpcheck.reference.arbiter import arbitrate
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.enclosure import UNJUDGED
from ulpcheck.reference.host import enclose, evaluate
from ulpcheck.reference.load import load_reference

EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, 1.0, -1.0, 0.5, -2.0, 1e-30, -1e-30, 30.0, -30.0]
# An infinite y leaves (a - y) + y unjudged, so there must be enough finite ones to compare. The
# small ones bring in the rules that hold only for a small step.
SECOND_EDGES = [0.0, -0.0, np.inf, -np.inf, np.nan, -1.0, 0.125, -0.125, 3.0]
GELU_ERF = "0.5 * x * (1 + scipy.special.erf(x / np.sqrt(2)))"
GELU_TANH = "0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))"
SOFTPLUS = "np.log(1 + np.exp(x))"
TEXTBOOK = [
    GELU_ERF,
    GELU_TANH,
    SOFTPLUS,
    "np.exp(x) - 1",
    "1 - np.exp(-x)",
    "-1 + np.exp(x / 3)",
    "(erf(x * 0.7) + 1) * x / 2",
    "0.5 - 0.5 * erf(x)",
    "0.5 * x + 0.5 * x * np.tanh(x)",
    "x - x * np.tanh(x)",
    "np.log(np.exp(2 * x) + 1) / 2",
    "x * np.tanh(np.log(1 + np.exp(x)))",
    "np.log1p(np.exp(x))",
    "np.where(x > 0, x, 1.6733 * np.exp(x) - 1.6733)",
    "np.exp(x) + x - 1",
    "np.exp(x) / (np.exp(x) + 1)",
    "1 - 1 / (1 + np.exp(-x))",
    "np.log(1 / (1 + np.exp(-x)))",
    "1 - np.tanh(x) ** 2",
    "(np.exp(2 * x) - 1) / (np.exp(2 * x) + 1)",
    "np.log(x + np.sqrt(x * x + 1))",
    "np.log(1 + x * x)",
]


def exact(expression, values):
    return arbitrate(Reference("", tuple(values), expression), values, 512)


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.left} = {rule.right}")
def test_a_rule_is_an_identity(rule):
    random = np.random.default_rng(0)
    values = {name: random.normal(size=48) * random.choice([0.3, 3], 48) for name in "abcd"}
    values = {name: np.append(some, 1 + np.abs(some[:8])) for name, some in values.items()}
    left, right = (exact(to_expression(side(text), ""), values) for text in (rule.left, rule.right))
    compared = np.isfinite(left.hi) & np.isfinite(right.hi) & np.isfinite(left.radius)
    if rule.holds:
        compared &= evaluate(parse(rule.holds, "abcd"), values)
    assert compared.sum() >= 4
    difference = (left.hi - right.hi) + (left.lo - right.lo)
    assert (np.abs(difference) <= np.abs(left.hi) * 2.0**-90)[compared].all()


def in_context(rule):
    """A rule's left side, alone and within larger formulas."""
    for a, b in [("x", "y"), ("(-x)", "y"), ("(x / y)", "(1 / x)"), ("(x * ndtr(x) - y)", "y")]:
        words = {"a": a, "b": b}
        spaced = rule.left.replace("(", " ( ").replace(")", " ) ").replace("-a", "- a")
        yield " ".join(words.get(word, word) for word in spaced.split())


SPECIAL = [text for rule in RULES if rule.for_references for text in in_context(rule)]
SPECIAL += ["y * exp(x) - y", "1 - exp(x) + y", "y / x + tanh(x) * y / x", "log(1 + x - exp(y))"]
SPECIAL += ["x * y * exp(x) / (1 + exp(x))", "arctan(1 / (1 - exp(x)))", "-2 * erf(x) + 2"]


@pytest.mark.parametrize("text", SPECIAL + TEXTBOOK)
def test_the_stable_form_keeps_infinities_nan_and_signed_zeros(text):
    x, y = np.array(list(itertools.product(EDGES, SECOND_EDGES))).T
    values = {"x": x, "y": y}
    written = parse(text, "xy")
    before, after = exact(written, values), exact(stable_form(written), values)
    assert ((before.radius == UNJUDGED) == (after.radius == UNJUDGED)).all()
    known = (before.radius == 0) | (before.radius < np.abs(before.hi) * 2.0**-60)
    assert known.sum() > len(x) / 2
    rescaled = np.ldexp(after.hi, after.scale - before.scale)
    np.testing.assert_allclose(rescaled[known], before.hi[known], rtol=1e-15)
    zero = known & (before.hi == 0)
    assert (after.radius[zero] == 0).all()
    assert (np.signbit(after.hi) == np.signbit(before.hi))[zero].all()


@pytest.mark.parametrize("text", TEXTBOOK)
def test_float64_bounds_a_textbook_formula_closely_at_every_size(text):
    sizes = np.ldexp(1.37, np.arange(-149, 127))
    found = enclose(load_reference(text, "x"), {"x": np.append(sizes, -sizes)}, wide=False)
    finite = np.isfinite(found.hi)
    assert np.isfinite(found.radius).all()
    assert (found.radius <= np.maximum(np.abs(found.hi) * 2.0**-36, 2.0**-170))[finite].all()


@pytest.mark.parametrize(
    "text",
    [
        "np.sqrt(x + 1) - np.sqrt(x)",
        "np.sqrt(x * x + 1) - x",
        "x - np.sqrt(4 + x**2)",
        "np.sqrt(1 + x) - 1",
        "1 / np.sqrt(x) - 1 / np.sqrt(x + 1)",
        "np.cbrt(x + 1) - np.cbrt(x)",
        "1 / (x + 1) - 1 / x",
        "np.log(x + 1) - np.log(x)",
        "np.arctan(1 + x) - np.arctan(x)",
        "np.exp(x) - 2 + np.exp(-x)",
    ],
)
def test_float64_bounds_a_difference_of_neighbouring_values_closely(text):
    x = np.ldexp(1.37, np.arange(-149, 127))
    found = enclose(load_reference(text, "x"), {"x": x}, wide=False)
    assert (found.radius <= np.abs(found.hi) * 2.0**-36)[np.isfinite(found.hi)].all()


@pytest.mark.parametrize("text", ["softplus(x)", "x * expit(x)", "x * ndtr(x)", "np.expm1(x)"])
def test_a_stable_reference_is_left_as_it_is(text):
    assert load_reference(text, "x").expression == parse(text, "x")


ACTIVATIONS = [
    ("0.5f * x * (1.f + erff(x * 0.70710678f))", GELU_ERF),
    ("0.5f * x * (1.f + tanhf(0.79788456f * (x + 0.044715f * x * x * x)))", GELU_TANH),
    ("logf(1.f + expf(x))", SOFTPLUS),
]


@pytest.mark.parametrize(("expr", "ref"), ACTIVATIONS)
def test_an_activation_leaves_no_doubt_against_its_textbook_formula(expr, ref):
    kernel = ulpcheck.Kernel(expr=expr, ref=ref, mode="precise", samples=1 << 18, search=0)
    (result,) = ulpcheck.audit(kernel, backend="emulator").results
    assert result.counts["doubtful"] == result.counts["undecided"] == 0


@pytest.mark.gpu
@pytest.mark.parametrize(("expr", "ref"), ACTIVATIONS)
def test_an_activation_is_exhaustive_against_its_textbook_formula(expr, ref):
    for result in ulpcheck.audit(ulpcheck.Kernel(expr=expr, ref=ref), backend="cuda").results:
        assert result.exhaustive
        assert result.inputs == 1 << 32
        assert result.counts["doubtful"] == result.counts["undecided"] == 0
