"""`--spec torch` passes what torch.testing.assert_close passes."""

import numpy as np
import pytest

import ulpcheck
from tests.kernels import QUICK, declare
from tests.rows.shared import FEW, SOFTMAX, result_of, softmax
from ulpcheck.floats.dtypes import DTYPES

NAMES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}


def is_close(got, exact):
    try:
        pytest.importorskip("torch").testing.assert_close(got, exact)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize("dtype", NAMES)
@pytest.mark.parametrize("x", [0.0, 96.0])  # At the first only atol counts.
def test_the_last_close_value_passes_and_the_next_fails(dtype, x):
    torch = pytest.importorskip("torch")
    own = DTYPES[dtype]
    integer = getattr(torch, f"int{own.bits}")
    exact = torch.tensor([x], dtype=getattr(torch, NAMES[dtype]))

    def above(steps):
        return (exact.view(integer) + steps).view(exact.dtype)

    close, far = 0, int((exact + 8).view(integer) - exact.view(integer))
    while far - close > 1:
        middle = (close + far) // 2
        close, far = (middle, far) if is_close(above(middle), exact) else (close, middle)

    def passes(steps):
        got = above(steps).item()
        kernel = ulpcheck.Kernel(python=lambda x: np.full_like(x, got), ref="x", dtype=dtype)
        return ulpcheck.audit(kernel, spec="torch", range=(x, x), **QUICK).passed

    # Torch rounds the tolerance to the dtype, and in 16 bits that rounds atol up.
    rounded_up = x == 0 and own.bits == 16
    assert passes(close - rounded_up) and not passes(far)


@pytest.mark.parametrize(("dtype", "name"), [("e4m3", "float8_e4m3fn"), ("i8", "int8")])
def test_other_dtypes_must_be_equal(dtype, name):
    torch = pytest.importorskip("torch")
    eight, nine = (torch.tensor([value]).to(getattr(torch, name)) for value in (8.0, 9.0))
    assert is_close(eight, eight) and not is_close(nine, eight)
    kernel = declare(expr="x", ref="x", dtype=f"{dtype},x=f32", spec="torch")
    assert {str(budget) for budget in kernel.builds[0].budgets} == {"distance 0"}


@pytest.mark.parametrize(("error", "passes"), [(0.9e-5, True), (1.2e-5, False)])
def test_a_row_kernel_has_the_same_tolerance(error, passes):
    kernel = ulpcheck.Kernel(python=lambda x: softmax(x) + np.float32(error), ref=SOFTMAX)
    assert result_of(kernel, spec="torch", cols=33, **FEW).passed == passes
