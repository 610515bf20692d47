"""Error and distance: how far a result lies from an exact value."""

import sys
from dataclasses import dataclass

import numpy as np

from ulpcheck.floats.dtypes import Array, Dtype

HUGE = sys.float_info.max  # Errors are finite, so that JSON can hold them.
OFF_SCALE = "off scale"  # What a report says in the place of HUGE.
# A sweep knows an error within FINE ULP, or within the share DIGITS of itself.
FINE, DIGITS = 2.0**-10, 2.0**-14


def screen_margin(ulp: float) -> float:
    """The ratio by which two machines' sweeps can differ on an error of this size."""
    return 1 + 2 * DIGITS + 2 * FINE / max(ulp, 0.5)


def is_off_scale(error: float) -> bool:
    """Whether an error was too large for a float64, and so stands as HUGE."""
    # A tally keeps only the leading bits of an error.
    return bool(error >= HUGE * (1 - 2.0**-19))


@dataclass(frozen=True)
class Target:
    """Exact values on a dtype's grid: each magnitude is `(high + low) * 2^step`."""

    negative: Array
    step: Array  # log2 of the ULP
    high: Array
    low: Array
    # The magnitude bits of the correctly rounded result, or `largest_bits + 1` if it overflows.
    rounded: Array
    runner_up: Array  # Those of the value on its other side.
    gap: Array  # In ULP, to the tie between the two.


def place(dtype: Dtype, hi: Array, lo: Array, scale: Array) -> Target:
    """Place the values `(hi + lo) * 2^scale` on the grid. An infinity or NaN counts as overflow."""
    finite = np.isfinite(hi)
    negative = np.signbit(hi)
    hi = np.where(finite, np.abs(hi), 1.0)
    lo = np.where(finite, np.where(negative, -lo, lo), 0.0)
    fraction, exponent = np.frexp(hi)
    exponent = exponent - 1 + scale - ((fraction == 0.5) & (lo < 0))
    exponent = np.where(hi == 0, dtype.min_exponent, np.maximum(exponent, dtype.min_exponent))
    step = exponent - dtype.precision + 1
    high, low = np.ldexp(hi, scale - step), np.ldexp(lo, scale - step)
    whole = np.rint(high)
    rest = high - whole
    side = np.where(np.where(rest != 0, rest, low) < 0, -1, 1)
    gap = (0.5 - np.abs(rest)) - side * low  # In this order, the least `low` breaks a tie.
    first = np.minimum(exponent, dtype.max_exponent + 1) - dtype.min_exponent
    nearest = (first.astype(np.uint64) << np.uint64(dtype.precision - 1)) + whole.astype(np.uint64)
    beyond = nearest + side.astype(np.uint64)

    def clipped(bits: Array) -> Array:
        overflow = dtype.largest_bits + 1
        return np.where(finite, np.minimum(bits, overflow), overflow)

    rounded, runner_up = np.where(gap < 0, beyond, nearest), np.where(gap < 0, nearest, beyond)
    return Target(negative, step, high, low, clipped(rounded), clipped(runner_up), np.abs(gap))


def excess(dtype: Dtype, got: Array, target: Target) -> Array:
    """The bits `got`, in ULP beyond `target.high` and away from zero."""
    values = dtype.widen(got)
    with np.errstate(all="ignore"):
        scaled = np.ldexp(np.where(target.negative, -values, values), -target.step)
        return np.asarray(scaled - target.high)


def distance(dtype: Dtype, got: Array, negative: Array, magnitude: Array) -> Array:
    """How many values lie from the bits `got` to these signs and magnitude bits."""
    own = dtype.magnitude(got)
    other = magnitude.astype(np.uint64)
    apart = np.maximum(own, other) - np.minimum(own, other)
    return np.where((got >= dtype.sign_bit) == negative, apart, own + other)
