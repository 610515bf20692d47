"""Failures rank as a user of the kernel would rank them."""

import math

import pytest

import ulpcheck
from tests.kernels import QUICK
from ulpcheck.model.harm import result_harm, worst_first

NAN = "__int_as_float(0x7fffffff)"
# Each fault is in one band of x, which is a regime too. The one that matters most is first.
FAULTS = {
    "everyday NaN": (2, 4, NAN),
    "everyday zero": (4, 8, "0.0f"),
    "everyday percent": (8, 16, "x * 1.01f"),
    "huge NaN": (1e30, 1e31, NAN),
    "everyday 5 ULP": (1, 1.01, "x + 6e-7f"),
    "tiny zero": (1e-37, 1e-36, "0.0f"),
}


def audit(**keys):
    kernel = ulpcheck.Kernel(mode="precise", **keys)
    return ulpcheck.audit(kernel, backend="emulator").results[0]


def test_an_everyday_error_comes_before_one_at_an_extreme():
    expr = "".join(f"x > {a} && x < {b} ? {got} : " for a, b, got in FAULTS.values()) + "x"
    regimes = {name: {"range": f"{a}:{b}"} for name, (a, b, _) in sorted(FAULTS.items())}
    result = audit(expr=expr, ref="x", regimes=regimes, **QUICK)
    assert [regime.name for regime in worst_first(result)] == list(FAULTS)


def test_the_gravest_failure_of_half_silu_is_where_its_zeros_begin():
    result = audit(expr="x / (__half(1) + hexp(-x))", ref="x * expit(x)", dtype="f16")
    example = worst_first(result)[0].gravest
    # exp(-x) rounds to infinity from 65520 up.
    assert example.got == 0 and example.args[0] == pytest.approx(-math.log(65520), abs=2**-7)


def test_a_result_that_passes_ranks_below_any_failure():
    passing = audit(expr="x", ref="x", **QUICK)
    flushing = audit(expr="fabsf(x) < 1e-38f ? 0.0f : x", ref="x", **QUICK)
    assert result_harm(passing) < result_harm(flushing) and not worst_first(passing)


def test_an_overflow_that_a_rounding_error_decides_is_as_harmless_as_that_error():
    keys = {"ref": "np.exp2(x - 0.001)", "dtype": "f16", "max_ulp": 64, "range": "15:16"}
    edge = audit(expr="hexp2(x - __half(0.001f))", **keys)
    early = audit(expr="hexp2(x) * __half(2) / __half(2)", **keys)
    assert worst_first(edge)[0].gravest.got == math.inf
    assert result_harm(edge) < 0.001 and result_harm(early) == 10


def test_a_wrong_class_where_no_number_is_due_comes_after_a_lost_everyday_result():
    keys = {"ref": "np.sqrt(x)", "dtype": "f16"}
    outside = audit(expr="hsqrt(__habs(x))", **keys)
    lost = audit(expr="x == __half(4) ? __half(0) : hsqrt(x)", **keys)
    assert 0 < result_harm(outside) < result_harm(lost)
