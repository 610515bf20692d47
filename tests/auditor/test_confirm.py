import math

import pytest

import ulpcheck
from tests.auditor.test_judge import judged


@pytest.mark.parametrize(("expect", "text"), [(0, "0"), (0.375, "0.375"), ("-inf", "-inf")])
def test_an_example_shows_the_value_that_a_regime_expects(expect, text):
    regimes = {"end": {"range": "-inf:-inf", "expect": expect}}
    result = judged([-math.inf], math.nan, ref="x / (1 + np.exp(-x))", regimes=regimes)
    assert (result.worst.exact, result.passed) == (text, False)


def test_a_worst_case_that_does_not_repeat_is_warned_of_and_keeps_its_error():
    # It is 1,000 ULP off at 1.5 the first time that it meets that input, and right ever after.
    code = """
    __device__ int times_met;
    __device__ float once_wrong(float x) {
        return x == 1.5f && atomicAdd(&times_met, 1) == 0 ? x + 1000 * 0x1p-23f : x;
    }"""
    kernel = ulpcheck.Kernel(code=code, expr="once_wrong(x)", ref="x", range="1.49:1.51")
    (result,) = ulpcheck.audit(kernel, mode="precise", backend="emulator").results
    assert (result.passed, result.failing, result.max_ulp) == (False, 1, 1000)
    assert (result.worst.args, result.worst.got) == ((1.5,), 1.5)
    assert any("may not be deterministic" in warning for warning in result.warnings)


def test_a_worst_case_that_repeats_brings_no_warning():
    result = judged([1.5], 1.5 + 1000 * 2.0**-23, ref="x")
    assert (result.max_ulp, result.warnings) == (1000, ())
