"""Elementwise kernels whose budget uses noise, or whose reference rounds."""

import math

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK, declare
from ulpcheck.auditor.judge.on_host import describe, judge, screen
from ulpcheck.floats.dtypes import F32


def audited(**keys):
    (result,) = ulpcheck.audit(ulpcheck.Kernel(**QUICK | {"mode": "precise"} | keys)).results
    return result


def facts_at(kernel, *args):
    return describe(kernel, [F32.round(x) for x in args], screen(kernel))


@pytest.mark.parametrize(
    ("ref", "x", "y", "parts"),
    [
        ("np.exp(x) + 0 * y", 50, 1, 50 * math.exp(50)),  # The derivative times x.
        ("np.sqrt(x) + 0 * y", 4, 1, 2),  # Never less than the value itself.
        ("x - y", 4, 3, 5),
        ("x * y", 0, 0, 2.0**-103),
        ("(x * y).astype(np.float16)", 1 + 2.0**-11, 1, math.sqrt(2)),  # On a tie.
    ],
)
def test_noise_is_what_one_part_in_2_to_the_23_changes(ref, x, y, parts):
    (noise,) = facts_at(declare(ref=ref, max_noise=1), [x], [y]).noise
    assert noise == pytest.approx(parts * 2.0**-23, rel=1e-3, abs=0)


def test_a_reference_that_cancels_in_float64_gains_no_noise_from_that():
    x = np.linspace(1e-12, 1e-9, 5000)
    assert (facts_at(declare(ref="(x + 1) - 1", max_noise=1), x).noise < x * 2.0**-22).all()


def test_max_noise_passes_an_ill_conditioned_function_and_fails_an_unstable_formula():
    fast = audited(expr="__expf(x)", ref="np.exp(x)", range="1:80", max_noise=2)
    assert fast.passed
    assert fast.max_ulp > 20
    assert 0.1 < fast.max_noise == fast.examples["noise"].errors["noise"] < 2
    assert not audited(expr="expf(x) - 1", ref="np.expm1(x)", range="1e-6:1", max_noise=256).passed


def test_noise_is_not_measured_unless_the_budget_uses_it():
    result = audited(expr="__expf(x)", ref="np.exp(x)", range="1:80")
    assert result.max_noise is None
    assert "noise" not in result.worst.errors


def test_both_neighbours_of_a_near_tie_carry_on_and_nothing_between_them_is_right():
    kernel = declare(ref="(x * y).astype(np.float16) * 3 + 1", max_ulp=0.5)
    tie, low, high = 1 + 2.0**-11, 1, 1 + 2.0**-10

    def passes(x, rounded):
        facts = facts_at(kernel, [x] * len(rounded), [1] * len(rounded))
        found = judge(F32, kernel.builds[0].budgets, facts, F32.round(np.array(rounded) * 3 + 1))
        assert not found.doubtful.any()
        return (~found.failing).tolist()

    assert passes(tie + 2.0**-23, [low, high, tie]) == [True, True, False]
    assert passes(tie - 2.0**-23, [low, high, tie]) == [True, True, False]
    assert passes(tie + 2.0**-16, [low, high, tie]) == [False, True, False]


def test_an_argument_is_exact_so_its_ties_go_to_even():
    kernel = declare(ref="x.astype(np.float16)", max_ulp=0.5)
    facts = facts_at(kernel, [1 + 2.0**-11] * 2)
    found = judge(F32, kernel.builds[0].budgets, facts, F32.round([1, 1 + 2.0**-10]))
    assert found.failing.tolist() == [False, True]


def test_a_kernel_that_rounds_as_its_reference_does_passes():
    keys = {"ref": 'round_to(np.exp(x), "f16") * x', "range": "-30:30", "samples": 100_000}
    sound = audited(expr="__half2float(__float2half(expf(x))) * x", **keys)
    assert (sound.passed, sound.counts["doubtful"]) == (True, 0)
    assert sound.max_ulp <= 0.5
    assert not audited(expr="expf(x) * x", **keys).passed
