import math
import random

import mpmath as mp
import numpy as np
import pytest

from tests.reference.evaluators import (
    DECIDED,
    EFFORT,
    EXACT_CASES,
    FUNCTIONS,
    SPECIALS,
    assert_contains,
    call_of,
    doubts,
    excess,
    inputs_for,
    launch,
    on_device,
    random_expression,
    reference,
    sample_pairs,
    strided,
    truth,
)
from ulpcheck.floats.dtypes import F32, F64, I32
from ulpcheck.formula.parser import parse
from ulpcheck.reference.device import cuda_expression, cuda_reference
from ulpcheck.reference.host import evaluate

# Each kernel takes about a second to compile, so a usual run has one for each piece of our own
# CUDA. A thorough run, and a GPU, have them all.
NARROW = "sin cos tan exp expm1 log tanh gammaln j0 power sqrt add divide"
WIDE = "tan sinpi expm1 log1p power arctan2 arcsinh erfcinv gammaln j1 rint fma"
COMPOUND = ["x / (1 + np.exp(-x))", "tan(x * 0.1) if x / 3 < y else sqrt(y - 0.1)"]
EVERYTHING = [*map(call_of, FUNCTIONS), *COMPOUND]
# References with branches for tiny and huge arguments, or with steps that are known to be exact.
SHORTCUTS = [
    "x * tanh(softplus(x))",
    "erfc(x / 3) * expit(x * 0.3)",
    "y1(x)",
    "gamma(x)",
    "min(floor(exp2(24 + min(logb(x), 125)) / x), 1e7) if x > 0 else rint(x / pi) * 0.1",
    "sin(2.0**140 if x > 1 else x)",
    "x / sqrt(x * x + 0.3)",
    *["j0(x)", "j1(x)", "y0(x)", "gammaln(x)", "tanh(x * 0.3)", "log1p(abs(x) / 3)"],
]


def chosen(names, compound):
    return EVERYTHING if EFFORT > 1 else [*map(call_of, names.split()), *compound]


def check(text, wide, backend="emulator", count=1000 * EFFORT):
    dtype = F64 if wide else F32
    x, y = inputs_for(text, dtype, count)
    found = on_device(text, x, y, wide, backend=backend)
    if found is None:
        assert wide and "digamma" in text
        return
    assert_contains(text, x, y, **{"wide" if wide else "narrow": found})
    # Over most of its range, tan(x * 0.1) is beyond any fixed precision.
    assert doubts(found, dtype).mean() < (0.2 if "0.1" in text else 0.02)


@pytest.mark.parametrize("text", chosen(NARROW, COMPOUND))
def test_the_float64_screen_encloses_the_exact_value(text):
    check(text, wide=False)


@pytest.mark.parametrize("text", chosen(WIDE, COMPOUND[:1]))
def test_the_wide_screen_encloses_the_exact_value(text):
    check(text, wide=True)


@pytest.mark.gpu
@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("part", range(6))
def test_both_screens_enclose_every_function_on_a_gpu(wide, part):
    for text in EVERYTHING[part::6]:
        check(text, wide, "cuda", count=400)


@pytest.mark.parametrize("wide", [False, True] if EFFORT > 1 else [False])
def test_random_expressions_enclose_the_exact_value(wide):
    rng = random.Random(1)
    wanted, checked = 2 * EFFORT, 0
    # The device has no screen for some expressions, so more are drawn in their place.
    for seed in range(3 * wanted):
        text = random_expression(rng, FUNCTIONS, 2)
        dtype = F64 if wide else rng.choice([F32, F64])
        x, y = sample_pairs(dtype, 100, seed)
        found = on_device(text, x, y, wide, dtype)
        if found is None:
            continue
        assert np.isfinite(found.radius).any(), f"An infinite radius encloses anything: {text}"
        assert excess(found, truth(text, x, y), wide).max() <= 1, text
        checked += 1
        if checked == wanted:
            break
    assert checked == wanted


def every_binade():
    x = np.outer(np.ldexp(1.0, np.arange(-149, 128)), [1, -1, 1.37, 2.0**-23 - 2, 2 - 2.0**-23])
    return np.concatenate([F32.widen(F32.round(x.ravel())), SPECIALS])


@pytest.mark.parametrize("text", SHORTCUTS if EFFORT > 1 else SHORTCUTS[:6])
def test_shortcuts_hold_in_every_binade(text):
    x = every_binade()
    found = on_device(text, x, x, False)
    assert_contains(text, x, x, narrow=found)
    assert not doubts(found, F32).any()


def test_scaling_by_an_exponent_is_exact():
    x = every_binade()
    x = x[np.isfinite(x) & (x != 0)]
    found = on_device("fmod(ldexp(x, 3 - logb(x)), 2)", x, x, False)
    np.testing.assert_array_equal(found.hi, np.fmod(16 * np.frexp(x)[0], 2))
    assert not found.radius.any()


@pytest.mark.parametrize("text", DECIDED if EFFORT > 1 else COMPOUND[:1])
def test_usual_references_need_no_arbiter_for_float32(text):
    assert doubts(on_device(text, *strided(1 << 18), False), F32).sum() <= 1


@pytest.mark.parametrize(
    ("text", "zero"), [("gammaln(x)", -2.4570247), ("j0(x)", 2.4048256), ("j0(x)", 8.6537279)]
)
def test_few_inputs_are_in_doubt_around_a_zero(text, zero):
    x = F32.widen(F32.round(zero) + np.arange(8000) - 4000)
    found = on_device(text, x, x, False)
    assert doubts(found, F32).sum() < 500


@pytest.mark.parametrize(
    ("text", "dtype"), [("sin(x)", F32), ("cos(x)", F32), ("tan(x)", F32), ("tan(x)", F64)]
)
def test_arguments_nearest_to_multiples_of_half_pi_keep_their_accuracy(text, dtype):
    # The denominators of the continued fraction of 2^e * 2/pi, in each binade.
    hard = []
    with mp.workprec(1400):
        for e in range(-dtype.precision, dtype.max_exponent - dtype.precision + 2):
            rest, before, best = mp.frac(mp.ldexp(2 / mp.pi, e)), 0, 1
            while (following := int(1 / rest) * best + before) < 2**dtype.precision:
                rest, before, best = mp.frac(1 / rest), best, following
            hard.append(math.ldexp(best, e))
    x = np.array([*hard, *(h * 2 for h in hard[:-1])])
    found = on_device(text, x, x, dtype is F64)
    assert_contains(text, x, x, **{"wide" if dtype is F64 else "narrow": found})
    assert not doubts(found, dtype, bits=20).any()


@pytest.mark.parametrize(
    ("text", "x", "y", "value"), EXACT_CASES if EFFORT > 1 else EXACT_CASES[:6]
)
def test_exact_results_have_no_radius(text, x, y, value):
    found = on_device(text, np.array([x], float), np.array([y], float), False)
    assert (found.hi, found.radius) == (value, 0)


def test_an_integer_argument_keeps_all_its_bits():
    x = np.array([2.0**31 - 1, -(2.0**31) + 3, 1234567891, 0])
    text = "sin(x) if x > 0 else x * x"
    assert_contains(text, x, x, narrow=on_device(text, x, x, False, I32))


def test_a_plain_expression_equals_numpy():
    number = parse(
        "min(x, y) + round_away(x) * (y > 0) / 3 - fmod(x, y) + 0.1 * sqrt(abs(x))", "xy"
    )
    condition = parse("-FLT_MAX < x <= y and not signbit(y) or isnan(x) or y == -inf", "xy")
    x, y = sample_pairs(F64, 500)
    value = f"Exact{{{cuda_expression(number)}, double({cuda_expression(condition)}), 0.0, 0}}"
    found = launch("", value, x, y)
    np.testing.assert_array_equal(found.hi, evaluate(number, {"x": x, "y": y}))
    np.testing.assert_array_equal(found.lo, evaluate(condition, {"x": x, "y": y}))


@pytest.mark.parametrize("text", ["digamma(x)", "fmod(x, 2 * pi)"])
def test_what_the_wide_screen_cannot_bound_is_left_to_the_host(text):
    assert cuda_reference(reference(text), {"x": F64}, wide=True) is None
