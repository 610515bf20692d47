"""The parts of `fix` that need no compiler."""

from types import SimpleNamespace

import numpy as np
import pytest

from ulpcheck.fix.mend import is_better
from ulpcheck.fix.scaling import rescaled
from ulpcheck.fix.series import expand
from ulpcheck.floats.dtypes import F32
from ulpcheck.formula.parser import parse
from ulpcheck.formula.terms import to_expression, to_term, variable
from ulpcheck.reference.host import evaluate


def term(text):
    return to_term(parse(text, "xy"))


def value(found, **values):
    return evaluate(to_expression(found, ""), values)


@pytest.mark.parametrize(
    ("text", "centre", "first", "x"),
    [
        ("x - sin(x)", 0, [1 / 6, -1 / 120], 0.2),
        ("1 / x - 1 / tan(x)", 0, [1 / 3, 1 / 45], -0.2),
        ("log(x)", 1, [1, -1 / 2], 1.02),
        ("sqrt(x + 1) - sqrt(x)", np.inf, [1 / 2, -1 / 8], 50),
        ("cbrt(x + 1) - cbrt(x)", np.inf, [1 / 3, -1 / 9], 50),
        ("log(x + 1) - log(x)", np.inf, [1, -1 / 2], 50),
        ("arctan(x) - pi / 2", np.inf, [-1, 1 / 3], 50),
        ("exp(sqrt(x)) - 1", 0, [1, 1 / 2], 0.01),
    ],
)
def test_a_series_has_the_textbook_coefficients_and_the_formulas_value(text, centre, first, x):
    series = expand(term(text), variable("x"), centre)
    assert series.coefficients[:2] == pytest.approx(first)
    *_, longest = series.truncations()
    assert value(longest, x=x) == pytest.approx(value(term(text), x=x), rel=1e-11)


def test_a_logarithm_has_no_series_at_zero():
    assert expand(term("x * log(x)"), variable("x"), 0) is None


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("sqrt(x * x + y * y)", 2),
        ("x / (x * x + y * y)", 2),
        ("y * tanh(x / y)", 2),
        ("sqrt(x * x + 1)", 0),
        ("x * exp(y)", 0),
    ],
)
def test_arguments_are_scaled_only_where_that_keeps_the_value(text, count):
    forms = [value(form, x=3.0, y=-7.0) for form in rescaled(term(text), F32)]
    assert forms == [value(term(text), x=3.0, y=-7.0)] * count


def audit(precise, fast, broken_rules=()):
    """For each mode, how many of 100 inputs fail in each regime."""

    def regime(name, failing):
        counts = {"doubtful": 0}
        return SimpleNamespace(
            name=name, passed=not failing, failing=failing, inputs=100, counts=counts
        )

    return [
        SimpleNamespace(
            mode=mode, broken_rules=broken_rules, regimes=list(map(regime, "abc", failing))
        )
        for mode, failing in (("precise", precise), ("fast", fast))
    ]


@pytest.mark.parametrize(
    ("after", "better"),
    [
        (audit([0, 0, 0], [0, 0, 0]), True),
        (audit([9, 9, 0], [9, 9, 9]), True),
        (audit([89, 90, 0], [90, 90, 90]), False),
        (audit([0, 0, 1], [0, 0, 0]), False),
        (audit([0, 0, 0], [0, 0, 0], ["It uses a forbidden instruction."]), False),
    ],
)
def test_code_is_offered_only_if_it_gains_much_and_breaks_nothing_in_any_mode(after, better):
    assert is_better(after, audit([90, 90, 0], [90, 90, 90])) == better
