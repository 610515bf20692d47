"""Dtype against NumPy and ml_dtypes, on every value of formats with and without IEEE's layout."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

from ulpcheck.floats import error
from ulpcheck.floats.dtypes import BF16, F16, F32, F64, I32, Dtype, FloatClass, Overflow

E4M3 = Dtype("e4m3", 8, 4, "__nv_fp8_e4m3", "float8_e4m3fn", has_infinity=False)
E5M2 = Dtype("e5m2", 8, 3, "__nv_fp8_e5m2", "float8_e5m2")
E2M1 = Dtype("e2m1", 4, 2, "", "float4_e2m1fn", has_infinity=False, has_nan=False, saturates=True)
SMALL = [E4M3, E5M2, E2M1, F16, BF16]


def each(dtypes):
    return pytest.mark.parametrize("dtype", dtypes, ids=lambda dtype: dtype.name)


def every_value(dtype):
    bits = np.arange(2**dtype.bits).astype(dtype.unsigned)
    with np.errstate(invalid="ignore"):
        return bits, bits.view(dtype.numpy).astype(np.float64)


def around_every_tie(dtype):
    """Each finite value, each tie and its neighbours, and some values that overflow."""
    _, values = every_value(dtype)
    grid = np.unique(values[np.isfinite(values) & (values >= 0)])
    grid = np.append(grid, 2 * grid[-1] - grid[-2])
    ties = (grid[1:] + grid[:-1]) / 2
    sizes = np.concatenate([grid, ties, ties * 0.999, ties * 1.001, [grid[-1] * 64, np.inf]])
    return np.concatenate([sizes, -sizes])


@each([*SMALL, F32, F64])
def test_the_limits_are_those_of_finfo(dtype):
    info = ml_dtypes.finfo(dtype.numpy)
    assert dtype.largest == float(info.max)
    assert dtype.smallest_normal == float(info.smallest_normal)
    assert 2.0**dtype.least_exponent == float(info.smallest_subnormal)
    assert dtype.min_exponent == info.minexp
    assert dtype.max_exponent == np.frexp(float(info.max))[1] - 1
    assert dtype.storage_bits == 8 * dtype.numpy.itemsize
    assert dtype.widen(dtype.largest_bits) == float(info.max)


def test_the_limits_of_fp8_are_those_of_the_ocp_specification():
    assert (E4M3.largest, E4M3.smallest_normal, E4M3.overflow) == (448, 2**-6, Overflow.NAN)
    assert (E5M2.largest, E5M2.smallest_normal, E5M2.overflow) == (57344, 2**-14, Overflow.INFINITY)


def test_an_integer_has_no_special_values():
    assert (I32.largest, I32.infinite_binade) == (2**31 - 1, None)


@each(SMALL)
def test_every_value_has_its_class(dtype):
    bits, values = every_value(dtype)
    normal = float(ml_dtypes.finfo(dtype.numpy).smallest_normal)
    expected = np.select(
        [np.isnan(values), np.isinf(values), values == 0, np.abs(values) < normal],
        [FloatClass.NAN, FloatClass.INFINITE, FloatClass.ZERO, FloatClass.SUBNORMAL],
        FloatClass.NORMAL,
    )
    np.testing.assert_array_equal(dtype.classify(bits), expected)
    assert (dtype.has_infinity, dtype.has_nan) == (np.isinf(values).any(), np.isnan(values).any())
    with_numbers = set(dtype.binade(bits[np.isfinite(values)]).tolist())
    without = set(range(dtype.binades // 2)) - with_numbers
    assert without == {dtype.infinite_binade} - {None}


@each(SMALL)
def test_ordinals_put_every_value_in_order(dtype):
    bits, _ = every_value(dtype)
    in_order = dtype.widen(dtype.from_ordinal(np.arange(len(bits))))
    numbers = in_order[~np.isnan(in_order)]
    np.testing.assert_array_equal(numbers, np.sort(numbers))
    np.testing.assert_array_equal(dtype.from_ordinal(dtype.ordinal(bits)), bits)


@each([E4M3, E5M2, E2M1, F16])
def test_rounding_and_overflow_are_those_of_a_cast(dtype):
    values = around_every_tie(dtype)
    with np.errstate(over="ignore"):
        expected = values.astype(dtype.numpy).view(dtype.unsigned)
    np.testing.assert_array_equal(dtype.round(values), expected)
    zeros = np.zeros(len(values), np.int64)
    with np.errstate(all="ignore"):
        rounded = error.place(dtype, values, zeros * 0.0, zeros).rounded
    placed = np.where(rounded > dtype.largest_bits, dtype.overflow_bits, rounded)
    np.testing.assert_array_equal(placed, dtype.magnitude(expected))


@pytest.mark.parametrize(("dtype", "largest"), [(E4M3, 448), (E5M2, 57344)])
def test_a_saturating_format_keeps_nan_and_clamps_the_rest(dtype, largest):
    saturating = dataclasses.replace(dtype, saturates=True)
    got = saturating.widen(saturating.round([1e9, -1e300, np.nan, 1.01]))
    np.testing.assert_array_equal(got, [largest, -largest, np.nan, 1])
    assert saturating.widen(saturating.overflow_bits) == largest
