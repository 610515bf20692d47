"""Results in fp8 and in integers, of row kernels and of elementwise ones."""

import ml_dtypes
import numpy as np
import pytest

import ulpcheck
from tests.rows.shared import FEW, failing, result_of, softmax

E4M3 = ml_dtypes.float8_e4m3fn
SCALED = "x * {} / np.maximum(np.abs(x).max(-1, keepdims=True), 1e-10)"


def scaled(x, largest):
    top = np.maximum(np.abs(x).max(-1, keepdims=True), np.float32(1e-10))
    return np.clip(x * (np.float32(largest) / top), -largest, largest)


def truncated(values, kept_bits):
    mask = np.uint32(0xFFFFFFFF >> (23 - kept_bits) << (23 - kept_bits))
    return (values.view(np.uint32) & mask).view(np.float32)


def quantiser(function, ref, dtype):
    kernel = ulpcheck.Kernel(python=function, ref=ref, dtype=f"{dtype},x=f32", cols=128)
    return result_of(kernel, **FEW)


def test_an_int8_quantiser_must_round_and_may_return_any_value():
    ref = SCALED.format(127)
    # Among its results is -91, which also marks an int8 that was never written.
    assert quantiser(lambda x: np.rint(scaled(x, 127)).astype(np.int8), ref, "i8").passed
    assert "ordinary" in failing(quantiser(lambda x: scaled(x, 127).astype(np.int8), ref, "i8"))


@pytest.mark.parametrize("ref", [SCALED.format(448), f"round_to({SCALED.format(448)}, 'e4m3')"])
def test_an_fp8_quantiser_that_truncates_fails_by_default(ref):
    assert quantiser(lambda x: scaled(x, 448).astype(E4M3), ref, "e4m3").passed
    assert not quantiser(lambda x: truncated(scaled(x, 448), 3).astype(E4M3), ref, "e4m3").passed


def test_a_reference_that_ends_by_rounding_allows_no_neighbour():
    def audited(finish):
        def function(x):
            return finish(softmax(x.astype(np.float32))).astype(ml_dtypes.bfloat16)

        ref = "round_to(softmax(x, axis=-1), 'bf16')"
        return result_of(ulpcheck.Kernel(python=function, ref=ref, dtype="bf16", cols=40), **FEW)

    assert audited(lambda p: p).passed
    assert not audited(lambda p: truncated(p, 7)).passed


@pytest.mark.parametrize("saturate", [True, False])
def test_overflow_in_fp8_follows_the_key(saturate):
    def passes(function):
        kernel = ulpcheck.Kernel(python=function, ref="x", dtype="e4m3,x=f32", saturate=saturate)
        return result_of(kernel, samples=20_000, search=0).passed

    # ml_dtypes gives NaN on overflow.
    assert passes(lambda x: x.astype(E4M3)) != saturate
    assert passes(lambda x: np.clip(x, -448, 448).astype(E4M3)) == saturate


@pytest.mark.parametrize(
    ("dtype", "right", "wrong"),
    [
        ("e4m3", "x", "__nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E4M3)"),
        ("e5m2", "x", "__uint_as_float(__float_as_uint(x) & 0xffe00000)"),
        ("i8", "max(-128, min(127, __float2int_rn(x)))", "__float2int_rn(x)"),
        ("i32", "__float2int_rn(x)", "__float2int_rz(x)"),
    ],
)
def test_a_compiled_conversion_is_judged(dtype, right, wrong, backend):
    keys = {"ref": "x", "dtype": f"{dtype},x=f32", "mode": "precise", "backend": backend}
    few = {"samples": 20_000, "search": 0}
    assert result_of(ulpcheck.Kernel(expr=right), **keys, **few).passed
    assert not result_of(ulpcheck.Kernel(expr=wrong), **keys, **few).passed


def test_a_sum_of_fp8_that_cancels_exactly_raises_no_warning():
    def total(x, y):
        return (x.astype(np.float32) * y[:, None]).sum(-1)

    keys = {"ref": "(x * y).sum(-1)", "dtype": "f32,x=e4m3", "shape": "y=rows", "cols": 128}
    result = result_of(ulpcheck.Kernel(python=total, **keys), samples=600)
    assert result.passed and not result.warnings
