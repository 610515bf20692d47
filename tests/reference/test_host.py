import random

import numpy as np
import pytest

from tests.reference.evaluators import (
    DECIDED,
    EFFORT,
    EXACT_CASES,
    FUNCTIONS,
    assert_contains,
    call_of,
    doubts,
    excess,
    inputs_for,
    on_host,
    random_expression,
    sample_pairs,
    strided,
    truth,
)
from ulpcheck.floats.dtypes import F32, F64
from ulpcheck.reference import host


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_encloses_the_exact_value(name):
    text = call_of(name)
    x, y = inputs_for(text, F64, 300 * EFFORT)
    assert_contains(text, x, y, narrow=on_host(text, x, y, False), wide=on_host(text, x, y, True))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_encloses_its_range_over_uncertain_operands(name):
    # Adding and taking away 2^44 leaves float64 unsure by 1/256, and the arbiter sure.
    text = (
        call_of(name).replace("(x", "(x + 0x1p44 - 0x1p44").replace(", y", ", y + 0x1p44 - 0x1p44")
    )
    turns = np.concatenate([np.arange(-12, 13) / 4, np.arange(-3, 4) * np.pi / 2, [1.4616, 2.197]])
    rng = np.random.default_rng(0)
    x, y = rng.choice(turns, (2, 150 * EFFORT)) + rng.normal(size=(2, 150 * EFFORT)) / 300
    assert_contains(text, x, y, narrow=on_host(text, x, y, False))


def test_random_expressions_enclose_the_exact_value():
    rng = random.Random(0)
    for seed in range(60 * EFFORT):
        text = random_expression(rng, FUNCTIONS, 3)
        x, y = (values[seed % 7 :: 7] for values in sample_pairs(rng.choice([F32, F64]), 300, seed))
        exact = truth(text, x, y)
        for wide in (False, True):
            assert excess(on_host(text, x, y, wide), exact, wide).max() <= 1, text


@pytest.mark.parametrize("text", ["np.exp(x)", "x / (1 + np.exp(-x))", "0.1 * x"])
def test_a_platform_with_no_longdouble_gets_honest_radii(text, monkeypatch):
    monkeypatch.setattr(host, "WIDEST", np.float64)
    x, y = inputs_for(text, F64, 400)
    assert_contains(text, x, y, wide=on_host(text, x, y, True))


@pytest.mark.parametrize("text", DECIDED)
def test_usual_references_need_no_arbiter_for_float32(text):
    assert doubts(on_host(text, *strided(1 << 14), False), F32).sum() == 0


@pytest.mark.parametrize(
    ("text", "x"),
    [("log2(1 + exp(x))", -40), ("log(2 + exp(x))", 1000), ("exp(x / 2) ** 2 - 1", 1e-20),
     ("floor(x * 0.1)", 10), ("1 if x / 3 * 3 < x else 2", 1), ("sign(sin(pi * x))", 1)],
)  # fmt: skip
def test_a_reference_that_float64_cannot_evaluate_owns_up(text, x):
    assert doubts(on_host(text, np.array([x], float), np.zeros(1), False), F32).all()


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("text", "x", "y", "value"), EXACT_CASES)
def test_exact_results_have_no_radius(text, x, y, value, wide):
    found = on_host(text, np.array([x], float), np.array([y], float), wide)
    assert (found.hi, found.lo, found.radius, found.scale) == (value, 0, 0, 0)


@pytest.mark.skipif(host.WIDEST is np.float64, reason="needs a wider longdouble")
@pytest.mark.parametrize("text", ["np.exp(x)", "np.sin(x)", "np.log1p(x)", "x / y"])
def test_longdouble_is_within_a_256th_of_a_float64_ulp(text):
    assert doubts(on_host(text, *inputs_for(text, F64, 2000), True), F64, bits=7.99).sum() == 0


def test_the_comparison_notices_a_radius_that_is_too_small():
    x, y = inputs_for("exp(x)", F32, 200)
    found = on_host("exp(x)", x, y, False)
    found.radius[:] /= 64
    assert excess(found, truth("exp(x)", x, y), False).max() > 1
