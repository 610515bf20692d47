"""The code that `fix` writes compiles, and computes the term that it was written from."""

import numpy as np
import pytest

from tests.kernels import declare
from tests.toolchain.driving import results
from ulpcheck.fix.branches import Program
from ulpcheck.fix.code import Style, write
from ulpcheck.fix.languages import LANGUAGES
from ulpcheck.fix.search import Candidate
from ulpcheck.floats.dtypes import F32
from ulpcheck.formula.parser import arity
from ulpcheck.formula.terms import apply, to_expression, total, variable
from ulpcheck.reference.host import evaluate

X, Y = variable("x"), variable("y")
SLOW_TO_BUILD = ("j0", "j1", "y0", "y1")


@pytest.mark.parametrize("precise", [False, True])
@pytest.mark.parametrize("name", LANGUAGES)
def test_the_functions_of_a_language_are_spelt_right(name, precise):
    language = LANGUAGES[name]
    calls = [
        apply(op, Y) if op == "arccosh" else apply(op, *(X, Y, X)[: arity(op)])
        for op in language.functions
        if op not in SLOW_TO_BUILD and (op in language.precise or not precise)
    ]
    term = total([*calls, apply("divide", X, Y)])
    style = Style(F32, frozenset(language.precise if precise else ()))
    kernel = declare(expr="x + y", ref="x + y")
    code = write(kernel, language, Program((Candidate(term),)), style)
    x, y = np.array([0.375, 0.75]), np.array([1.25, 2.5])
    mode = "fast" if precise else "precise"
    got = results(x, y, expr="fixed(x, y)", code=code, ref="x + y", language=name, mode=mode)
    np.testing.assert_allclose(got, evaluate(to_expression(term, ""), {"x": x, "y": y}), rtol=2e-6)
