"""Verdicts on outputs that the test chooses."""

import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests import rational
from tests.kernels import declare
from ulpcheck.auditor.judge.tallying import resolve_doubts, screen_outputs
from ulpcheck.auditor.verdict import build_result
from ulpcheck.floats.dtypes import F32
from ulpcheck.model.result import Plan
from ulpcheck.reference.host import WIDEST

TINY, MIN, MAX = 2.0**-149, 2.0**-126, F32.largest


def judged(args, got, **keys):
    kernel = declare(**keys)
    bits = [
        dtype.round(np.ravel(v)) for dtype, v in zip(kernel.arguments.values(), args, strict=True)
    ]
    build = kernel.builds[0]
    screened = screen_outputs(kernel, build, bits, kernel.dtype.round(np.ravel(got)))
    return build_result(kernel, build, resolve_doubts(kernel, build, screened), plan=Plan("sample"))


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32", "f64"])
@settings(max_examples=40)
@given(
    x=st.floats(-100, 100),
    y=st.floats(0.01, 100),
    off=st.integers(-3, 3),
    bound=st.sampled_from(
        [("ulp", 0.5), ("ulp", 2), ("distance", 1), ("abs", 1e-6), ("rel", 2e-7)]
    ),
)
def test_a_quotient_is_judged_as_rational_arithmetic_judges_it(dtype, x, y, off, bound):
    keys = {"ref": "x / y", "dtype": dtype, f"max_{bound[0]}": bound[1]}
    own = declare(**keys).dtype
    x, y = own.widen(own.round([x, y])).tolist()
    exact = Fraction(x) / Fraction(y)
    got = float(own.widen(own.round(float(exact + off * rational.ulp(exact, own)))))
    assume(math.isfinite(got))
    absolute = abs(Fraction(got) - exact)
    wanted = {
        "ulp": rational.error(got, exact, own),
        "distance": rational.distance(got, exact, own),
        "abs": absolute,
        "rel": absolute / max(abs(exact), rational.TWO**own.least_exponent),
    }
    result = judged([x, y], got, **keys)
    for metric, value in wanted.items():
        assert result.worst.errors[metric] == pytest.approx(float(value), rel=1e-12, abs=1e-25)
    assert result.passed == (wanted[bound[0]] <= bound[1])


@pytest.mark.parametrize(
    ("x", "got", "kind"),
    [
        (1, math.nan, "nan_for_number"),
        (math.inf, math.nan, "nan_for_number"),
        (math.nan, 1, "number_for_nan"),
        (math.nan, math.inf, "number_for_nan"),
        (1, math.inf, "inf_for_finite"),
        (MAX, MAX, "missed_inf"),
        (MAX, -math.inf, "missed_inf"),
    ],
)
def test_a_wrong_class_fails_every_bound_and_is_in_no_maximum(x, got, kind):
    result = judged([x], got, ref="2 * x", max_ulp="inf", max_abs="inf")
    assert (result.passed, result.wrong_class, result.counts[kind]) == (False, 1, 1)
    assert result.max_ulp == 0


def test_the_class_is_that_of_the_rounded_reference():
    assert judged([MAX], MAX, ref="x + 2**102").passed
    assert judged([MAX], math.inf, ref="x + 2**103").passed
    assert judged([MAX], MAX, ref="x + 2**103 - 1").passed
    assert not judged([MAX], math.inf, ref="x + 2**103 - 1").passed


@pytest.mark.parametrize(
    ("x", "got", "ref", "flushes", "excused"),
    [
        (MIN, 0, "x / 4", 1, True),  # a subnormal result
        (MIN / 2, 0, "x * 2**30", 1, True),  # a subnormal argument
        (MIN / 2, -math.inf, "np.log(x)", 1, True),
        (MIN, 0, "x", 0, False),
        (MIN / 2, 1, "x", 0, False),
    ],
)
def test_a_flush_is_named_and_passes_only_where_allowed(x, got, ref, flushes, excused):
    strict, lenient = (judged([x], got, ref=ref, allow_flush=allow) for allow in (False, True))
    assert (strict.passed, strict.flushes) == (False, flushes)
    assert (lenient.passed, lenient.flushes) == (excused, flushes)


def test_infinity_is_allowed_only_close_to_overflow_and_with_its_sign():
    cases = [(MAX / 16, math.inf), (MAX / 17, math.inf), (MAX, -math.inf)]
    verdicts = [judged([x], got, ref="x", allow_overflow=True).passed for x, got in cases]
    assert verdicts == [True, False, False]


def test_a_zero_of_the_wrong_sign_is_counted_and_fails_only_on_request():
    result = judged([-0.0], 0.0, ref="np.sin(x)")
    assert (result.passed, result.counts["wrong_zero_sign"]) == (True, 1)
    assert not judged([-0.0], 0.0, ref="np.sin(x)", signed_zero=True).passed
    assert judged([-0.0], -0.0, ref="np.sin(x)", signed_zero=True).passed


def test_any_one_bound_passes_a_result():
    off = {"args": [1e-3], "got": 1.001e-3, "ref": "x"}
    assert not judged(**off, max_ulp=1, max_rel=1e-4).passed
    assert judged(**off, max_ulp=1, max_abs=2e-6).passed


def test_a_bound_may_follow_the_arguments():
    result = judged([[1, 100]], [1.01, 100.01], ref="x", max_abs="2e-4 * abs(x)")
    assert (result.failing, result.examples["failing"].args) == (1, (1.0,))


def test_a_bound_that_is_nan_passes_nothing():
    assert not judged([-1], -1, ref="x", max_ulp="np.sqrt(x)").passed


def test_a_tie_that_float64_cannot_see_is_broken_by_the_arbiter():
    keys = {"ref": "x + 2**-24 + 2**-200", "max_distance": 0}
    assert judged([1], 1 + 2**-23, **keys).passed
    assert not judged([1], 1, **keys).passed


def test_the_ulp_just_below_a_power_of_two_is_the_smaller_one():
    result = judged([30], 1 - 3 * 2**-24, ref="np.tanh(x)", max_ulp=2)
    assert (result.passed, result.max_ulp) == (False, pytest.approx(3))


def test_an_input_that_the_arbiter_cannot_decide_never_passes():
    result = judged([1], 0, ref="np.floor(np.sin(x * np.pi * 3) + np.exp(x) - np.exp(x))")
    assert (result.passed, result.counts["undecided"]) == (False, 1)


def test_a_nan_that_the_reference_makes_of_infinity_is_judged_only_if_a_value_is_due():
    keys = {"ref": "x * scipy.special.expit(x)"}
    result = judged([[-math.inf, 0]], [math.nan, 0], **keys)
    assert (result.passed, result.counts["not_judged"]) == (True, 1)
    due = {"limit": {"range": "-inf:-inf", "expect": 0}}
    assert not judged([-math.inf], math.nan, regimes=due, **keys).passed
    assert judged([-math.inf], 0, regimes=due, **keys).passed


def test_a_result_that_judged_nothing_does_not_pass():
    assert not judged([-math.inf], 0, ref="x * scipy.special.expit(x)").passed


def test_sine_of_infinity_must_be_nan():
    assert [judged([math.inf], got, ref="np.sin(x)").passed for got in (math.nan, 0)] == [
        True,
        False,
    ]


def test_the_digest_is_the_sum_of_mixed_input_and_result_bits():
    def mix(z):
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        return z ^ z >> 31

    wanted = mix(0x3F800000_40000000) + mix(0xBF800000_7FFFFFFF)
    assert judged([[1, -1]], [2, -math.nan], ref="x").digest == f"{wanted % 2**64:016x}"


ABOVE_ONE, BELOW_ONE = 1 + 2.0**-52, 1 - 2.0**-53


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("bound", [{"max_distance": 0}, {"max_ulp": 0.5}])
@pytest.mark.parametrize(
    ("ref", "args", "nearest", "other"),
    [
        ("np.sqrt(x)", [ABOVE_ONE], 1, ABOVE_ONE),  # 1 + 2^-53 - 2^-107
        ("np.sqrt(x)", [BELOW_ONE], BELOW_ONE, 1),  # 1 - 2^-54 - 2^-109
        ("1 / x", [BELOW_ONE], ABOVE_ONE, 1),  # 1 + 2^-53 + 2^-106
        ("x / y", [2.0**900, BELOW_ONE], 2.0**900 * ABOVE_ONE, 2.0**900),
        ("x + y + z", [1, 2.0**-53, 2.0**-1074], ABOVE_ONE, 1),
        ("x + y + z", [2.0**1000, 2.0**947, -(2.0**-1074)], 2.0**1000, 2.0**1000 * ABOVE_ONE),
    ],
)
def test_a_float64_value_a_hair_from_a_tie_is_decided(ref, args, nearest, other, bound, sign):
    keys = {"ref": ref if sign > 0 else f"-({ref})", "dtype": "f64", **bound}
    right, wrong = (judged(args, sign * got, **keys) for got in (nearest, other))
    assert (right.passed, right.max_distance) == (True, 0)
    assert (wrong.passed, wrong.max_distance, wrong.counts["undecided"]) == (False, 1, 0)


@pytest.mark.skipif(WIDEST is np.float64, reason="NumPy has nothing wider than float64 here.")
def test_numpy_judges_float64_results_itself_but_not_those_near_the_bound():
    x = np.random.default_rng(0).uniform(0.1, 1.5, 500)
    got = np.sin(x)
    with mpmath.workprec(200):
        errors = [abs(mpmath.sin(a) - b) / math.ulp(b) for a, b in zip(x, got, strict=True)]
    bound = float(sorted(errors)[250]) + 1e-9
    kernel = declare(ref="np.sin(x)", dtype="f64", max_ulp=bound)
    build = kernel.builds[0]
    screened = screen_outputs(kernel, build, [x.view("u8")], got.view("u8"))
    assert 0 < len(screened.doubts.got) < 50
    assert resolve_doubts(kernel, build, screened).total("failing") == 249
