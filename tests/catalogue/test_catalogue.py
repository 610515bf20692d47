import functools
import os
import random

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK, declare_all
from ulpcheck.config.selection import built_in_kernels, groups
from ulpcheck.frontends.table import FRONT_ENDS

# From the CUDA Math API, less the functions that take an order or an array, or return an integer.
LIBRARY = """
acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh cospi cyl_bessel_i0 cyl_bessel_i1
erf erfc erfcinv erfcx erfinv exp exp10 exp2 expm1 fabs fdim floor fmax fmin fmod frexp_exponent
frexp_fraction hypot j0 j1 ldexp lgamma log log10 log1p log2 logb modf_fraction modf_integer
nearbyint nextafter normcdf normcdfinv pow rcbrt remainder remquo_quotient remquo_remainder rhypot
rint round rsqrt scalbn sin sincos_cos sincos_sin sincospi_cos sincospi_sin sinh sinpi sqrt tan tanh
tgamma trunc y0 y1
"""
HALF = """
sin cos log log2 log10 exp exp2 exp10 sqrt rsqrt reciprocal tanh htanh_approx fabs ceil floor trunc
rint divide
"""
TRIG = ["sin", "cos", "tan", "asin", "acos", "atan"]

# The regimes that may fail in precise mode. The first three break a documented bound.
TAILS = {"minus infinity", "subnormal result", "moderate"}
MAY_FAIL = {
    "__log10f": {"near 1"},
    "__fdividef": {"early overflow", "last values"},
    "hypot": {"last values"},
    "sigmoid": {"subnormal result"},
    **dict.fromkeys(("silu", "gelu_erf", "gelu_tanh", "mish"), TAILS),
}
FAIL_WIDELY = {"expm1_naive", "__tanf", "__powf"}


@functools.cache
def members(name):
    return declare_all(name)


def pairs(name):
    return {(kernel.name, kernel.dtype.name) for kernel in members(name)}


def one_input(name, *args, **options):
    ranges = {argument: (value, value) for argument, value in zip("xy", args, strict=False)}
    return ulpcheck.audit(name, range=ranges, **{"mode": "precise"} | QUICK | options).results[0]


def audited():
    """A seeded slice, or with ULPCHECK_TEST_CATALOGUE=all everything."""
    everything = sorted(pair for pair in pairs("all") if pair[0] not in FAIL_WIDELY)
    if os.environ.get("ULPCHECK_TEST_CATALOGUE") == "all":
        return everything
    return random.Random(0).sample(everything, 24)


def test_every_kernel_resolves_with_a_reference_that_can_be_compiled():
    for kernel in members("all"):
        assert kernel.reference.expression is not None, kernel.name
        assert [build.mode.name for build in kernel.builds] == ["precise", "fast"]
        assert all(path.is_file() for path in kernel.builds[0].source.include)


def test_the_library_is_there_in_f32_and_f64_with_no_default_budget():
    assert {(name, d) for name in LIBRARY.split() for d in ("f32", "f64")} <= pairs("all")
    by_default = {k.name for k in members("all") if k.builds[0].budgets[-1].is_default}
    assert by_default == {kernel.name for kernel in members("activation")} | {"__tanf", "__powf"}


def test_half_audits_cudas_own_half_functions_in_both_16_bit_dtypes():
    assert pairs("half") == {(name, d) for name in HALF.split() for d in ("f16", "bf16")}
    assert not any("2float" in kernel.builds[0].source.expr for kernel in members("half"))


def test_unary_is_exactly_the_f32_kernels_of_one_argument():
    assert pairs("unary") == {
        (kernel.name, "f32")
        for kernel in members("all")
        if kernel.dtype.name == "f32" and len(kernel.arguments) == 1
    }


def test_a_name_audits_f32_and_the_first_kernels_have_every_dtype():
    assert pairs("trig") == {(name, "f32") for name in TRIG}
    assert pairs("exp") == {("exp", "f32")}
    names = [*TRIG, "expm1", "expm1_naive", "expm1_stable", "divide", "reciprocal"]
    assert {(name, d) for name in names for d in ("f16", "bf16", "f32", "f64")} <= pairs("all")


def test_no_group_hides_behind_a_kernel_of_its_name():
    assert not groups(built_in_kernels(FRONT_ENDS)).keys() & built_in_kernels(FRONT_ENDS).keys()


@pytest.mark.parametrize(("name", "dtype"), audited())
def test_precise_mode_meets_its_budget_or_is_a_known_breach(name, dtype, backend):
    (result,) = ulpcheck.audit(name, dtype=dtype, mode="precise", backend=backend, **QUICK).results
    assert result.inputs > 1000
    assert not result.counts["not_judged"]
    assert {r.name for r in result.regimes if not r.passed} <= MAY_FAIL.get(name, set())


@pytest.mark.parametrize(
    ("name", "dtype", "args"),
    [
        ("__log10f", "f32", ["0x1.0eddfep-1"]),
        ("__fdividef", "f32", ["0x1.fffffcp+2", "0x1.fffffep-126"]),
        ("hypot", "f64", ["0x1p-1022", "0x1.fffffffffffffp+1023"]),
    ],
)
def test_a_known_breach_fails_and_says_why(name, dtype, args, backend):
    (regime,) = one_input(name, *args, dtype=dtype, backend=backend).regimes
    assert not regime.passed
    assert "documented bound" in regime.regime.reason


def test_fast_mode_is_held_to_the_precise_bound():
    result = one_input("divide", 2.0**126, 2.0**127, mode="fast")
    assert [(regime.name, regime.passed) for regime in result.regimes] == [("huge divisor", False)]


@pytest.mark.parametrize(
    ("x", "regime"),
    [
        (0, "zero"),
        (1e-7, "tiny"),
        (10, "moderate"),
        (88, "near overflow"),
        (100, "overflow"),
        (-100, "saturated"),
    ],
)
def test_stable_expm1_holds_in_each_regime(x, regime):
    result = one_input("expm1_stable", x)
    assert [(each.name, each.passed) for each in result.regimes] == [(regime, True)]


def test_expm1_without_the_infinity_guard_is_caught_at_100():
    kernel = ulpcheck.Kernel(expr="(expf(x) - 1.0f) * (x / logf(expf(x)))", ref="np.expm1(x)")
    result = one_input(kernel, 100, max_distance=4, allow_overflow=True)
    assert not result.passed
    assert result.counts["nan_for_number"] == 1


def test_silu_is_blamed_for_the_nan_that_it_makes_of_minus_infinity():
    result = one_input("silu", -np.inf)
    assert (result.passed, result.counts["nan_for_number"]) == (False, 1)


@pytest.mark.parametrize(
    ("name", "args", "due"),
    [
        ("modf_fraction", [-2.75], -0.75),
        ("frexp_exponent", [48], 6),
        ("remquo_quotient", [-29, 2], 6),
        ("nextafter", [1, 0], 1 - 2.0**-24),
        ("__frcp_rd", [3], float.fromhex("0x1.555554p-2")),
        ("__fmul_rz", [2.0**127, 4], float.fromhex("0x1.fffffep+127")),
    ],
)
def test_kernels_with_long_references_give_the_value_that_c_defines(name, args, due):
    worst = one_input(name, *args).worst
    assert worst.got == due
    assert float(worst.exact) == due


def test_flushing_makes_f64_log_take_a_negative_subnormal_for_zero(backend):
    # The library compares the high word of x * 2^54 with setp.eq.ftz.f32, in fast mode.
    def log(x, mode):
        return str(ulpcheck.evaluate("log", [x], dtype="f64", mode=mode, backend=backend)[0])

    last, beyond = -31 * 2.0**-1074, -32 * 2.0**-1074  # High words 0x807f0000 and 0x80800000.
    assert [log(last, "precise"), log(last, "fast"), log(beyond, "fast")] == ["nan", "-inf", "nan"]
