"""Bounds that a spec gives as a formula."""

import math

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK, declare
from ulpcheck.config.spec_tables import spec_document
from ulpcheck.reference.host import evaluate


def allowed(spec, ref, exact, x, y=1.0, z=1.0):
    """The largest absolute error that passes at one input, or None if anything does."""
    kernel = declare(ref=ref, spec=spec)
    values = {name: np.float64(v) for name, v in {"x": x, "y": y, "z": z, "exact": exact}.items()}
    rows = zip(kernel.regimes, kernel.builds[0].budgets, strict=True)
    budget = next(budget for regime, budget in rows if evaluate(regime.where, values))
    limits = [bound.limit for bound in budget.bounds]
    if budget.accept:
        return None
    return max(own if isinstance(own, float) else float(evaluate(own, values)) for own in limits)


@pytest.mark.parametrize(
    ("spec", "ref", "args", "exact", "due"),
    [
        # sin and cos may each be off by 2^-11.
        ("wgsl", "np.tan(x)", [1], math.tan(1), (math.sin(1) + 2**-11) / (math.cos(1) - 2**-11)),
        ("metal-fast", "np.tan(x)", [0], 0, 2**-13 / (1 - 2**-13)),
        # Each exp may be 3 gaps of 2^-24 from 1, and the gaps above 1 are twice that.
        ("wgsl", "np.sinh(x)", [0], 0, (3 + 2) * 2**-24 / 2),
        # log2(1) may be 2^-21, which y magnifies.
        ("wgsl", "x ** y", [1, 2**16], 1, 2 ** (2**-5)),
        # 4097^2 is odd and above 2^24, so it may round up or down by 1.
        ("wgsl", "fma(x, y, z)", [4097, 4097, -(2**24)], 8193, 8194),
        ("wgsl", "np.fmod(x, y)", [7, 2], 1, 1),
        # The quotient may be just under 3.
        ("wgsl", "np.fmod(x, y)", [6, 2], 0, 2),
    ],
)
def test_the_bound_reaches_the_farthest_result_of_the_formula(spec, ref, args, exact, due):
    assert allowed(spec, ref, exact, *args) == pytest.approx(due - exact, rel=2e-3, abs=1e-12)


@pytest.mark.parametrize(
    ("spec", "ref", "args", "exact"),
    [
        ("wgsl", "np.tan(x)", [4], math.tan(4)),  # sin has no bound beyond pi.
        ("wgsl", "np.tan(x)", [1.5708], math.tan(1.5708)),  # cos may be 0.
        ("wgsl", "x ** y", [-2, 2], 4),
        ("metal-fast", "np.tanh(x)", [44], 1),  # The divisor is above 2^126.
    ],
)
def test_there_is_no_bound_where_a_step_has_none(spec, ref, args, exact):
    assert allowed(spec, ref, exact, *args) is None


@pytest.mark.parametrize(("scale", "passed"), [("1.0f", True), ("1.000002f", False)])
def test_a_root_just_outside_the_inherited_bound_fails(scale, passed):
    kernel = ulpcheck.Kernel(expr=f"{scale} / rsqrtf(x)", ref="np.sqrt(x)", mode="precise")
    assert ulpcheck.audit(kernel, spec="wgsl", **QUICK).passed == passed


WGSL_FORMULAS = {
    name: row["derived"]
    for name, row in spec_document("wgsl")["functions"].items()
    if "derived" in row
}


@pytest.mark.wgpu
@pytest.mark.parametrize("function", ["sqrt", "sinh", "tanh", "asinh", "atanh", "pow", "fma"])
def test_the_formula_itself_meets_its_bound_on_a_real_driver(function):
    arguments = {"pow": "x, y", "fma": "x, y, z"}.get(function, "x")
    kernel = ulpcheck.Kernel(
        language="wgsl", expr=WGSL_FORMULAS[function], ref=f"{function}({arguments})"
    )
    (result,) = ulpcheck.audit(kernel, spec="wgsl", range="-8:8", **QUICK).results
    held = sum(regime.inputs for regime in result.regimes if not regime.budget.accept)
    assert result.passed and held > result.inputs / 4
