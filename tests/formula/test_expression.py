import math
import pickle

import numpy as np
import pytest
import scipy.special

from ulpcheck.errors import UsageError
from ulpcheck.formula.parser import parse
from ulpcheck.formula.syntax import MAX_LENGTH
from ulpcheck.reference.host import evaluate

X = np.array([-3.0, -0.5, 0.0, 0.25, 2.5, 40.0])
Y = np.array([2.0, -1.5, 7.0, 0.25, -3.0, 0.5])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "np.expm1(x) + numpy.sin(y) - math.atan(x) * abs(y)",
            np.expm1(X) + np.sin(Y) - np.arctan(X) * abs(Y),
        ),
        (
            "scipy.special.erf(x) / special.gamma(y + 4)",
            scipy.special.erf(X) / scipy.special.gamma(Y + 4),
        ),
        ("-x**2 + 2**-y + x**7", -(X**2) + 2**-Y + X**7),
        ("x % y + x // y", X % Y + X // Y),
        ("math.remainder(x, y)", [math.remainder(x, y) for x, y in zip(X, Y, strict=True)]),
        (
            "np.where(x > 0, x, y) + (1 if x < y else 2)",
            np.where(X > 0, X, Y) + np.where(X < Y, 1, 2),
        ),
        ("(x > 0) * x + (x > 0) / (y > -9)", (X > 0) * (X + 1)),
        ("max(x, y, 1) + np.clip(x, -1, 1)", np.maximum(np.maximum(X, Y), 1) + np.clip(X, -1, 1)),
        ("0x1.8p-126 + 0X.8P1 * FLT_MIN", 2.5 * 2.0**-126),
        ("np.pi * e", math.pi * math.e),
        ("1_000.5e-1  # a comment\n + x", 100.05 + X),
    ],
)
def test_an_expression_means_what_it_does_in_numpy(text, expected):
    found = evaluate(parse(text, "xy"), {"x": X, "y": Y})
    assert found.shape == X.shape
    np.testing.assert_allclose(found, expected, rtol=1e-14)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-1 < x <= 0.25", (X > -1) & (X <= 0.25)),
        ("(x > 0) & ~(y == 0.25) | (x != x)", (X > 0) & (Y != 0.25)),
        ("x < 0 or not isfinite(1 / x) and True", X <= 0),
        ("signbit(y) if x > 0 else isnan(sqrt(x))", np.where(X > 0, Y < 0, X < 0)),
    ],
)
def test_conditions_give_bools(text, expected):
    expression = parse(text, "xy")
    found = evaluate(expression, {"x": X, "y": Y})
    assert expression.is_condition
    assert found.dtype == bool
    assert (found == expected).all()


def test_an_expression_is_a_value_that_knows_its_variables():
    expression = parse(" x * limit ", ["x", "y"], {"limit": 3.0})
    assert (expression.text, expression.variables) == ("x * limit", {"x"})
    assert not expression.is_condition
    assert {pickle.loads(pickle.dumps(expression))} == {expression}
    assert evaluate(expression, {"x": np.array(2.0)}) == 6


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("np.expm(x)", 'Did you mean "expm1"'),
        ("y + 1", 'no name "y"'),
        ("np.exp", "is a function"),
        ("x ^ 2", r"Write \*\*"),
        ("x * 1.0f", "as NumPy"),
        ("x > 0 & x < 1", r"\(x > 0\) & \(x < 1\)"),
        ("torch.exp(x)", '"torch" is not np'),
        ("np.arctan2(x)", "takes 2 arguments"),
        ("np.clip(x, a_min=0)", "by position"),
        ("x[0]", "only the last axis"),
        ("x.sum(-1)", "only a reference may reduce"),
        ("'x'", "only numbers"),
        ("open('f').read()", "is not np"),
        ("", "empty"),
        ("x\0", "null"),
        ("1e999999999", "exponent"),
        ("0x1p999999999", "exponent"),
        ("-" * 150 + "x", "nested"),
        ("(" * 500 + "x" + ")" * 500, "nested"),
        ("x" + " " * MAX_LENGTH + "+ 1", "longer"),
        (" + ".join("sinc(" * 30 + f"x * {k}" + ")" * 30 for k in range(12)), "operations"),
    ],
    ids=lambda text: repr(text[:20]),
)
def test_a_bad_expression_is_refused_with_the_cause(text, message):
    with pytest.raises(UsageError, match=message):
        parse(text, ["x"])


def test_a_tower_of_powers_is_not_multiplied_out():
    assert evaluate(parse("9**9**9**9", []), {}) == math.inf
