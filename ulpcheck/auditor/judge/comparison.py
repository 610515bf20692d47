"""Compares results with enclosures of their exact values. judge.cuh has the same for floats."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.floats import error
from ulpcheck.floats.dtypes import F64, Array, Dtype, FloatClass, Overflow
from ulpcheck.floats.error import DIGITS, FINE
from ulpcheck.model.budget import EXACT_METRICS, NEAR_OVERFLOW
from ulpcheck.model.tally import WRONG_CLASSES
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure

# An error is known well enough within FINE or DIGITS, but never beyond a quarter ULP.
COARSE = 0.25
# In the place of FINE for NumPy's screen of float64 results, which has only 11 bits to spare.
ROUGH = 2.0**-6


@dataclass(frozen=True)
class Comparison:
    """How some results stand against their exact values and limits."""

    errors: Mapping[str, Array]
    numeric: Array
    events: Mapping[str, Array]
    same: Array  # It is the correctly rounded result.
    passes: Array  # Surely, wherever in its enclosure the exact value is.
    fails: Array  # Surely.
    vague: Array  # The enclosure is too wide to give a figure or a class.
    sign_unknown: Array
    flush_unknown: Array  # It is zero, and the value that is due may or may not be subnormal.
    surely_near: Array  # It meets the absolute limit, even if it is vague.


def _compare_floats(
    dtype: Dtype, got: Array, exact: Enclosure, limits: Array, allow_overflow: Array
) -> Comparison:
    target = error.place(dtype, exact.hi, exact.lo, exact.scale)
    high, low = target.high, target.low
    radius = np.ldexp(exact.radius, exact.scale - target.step)
    radius = np.where(np.isfinite(exact.hi) & (exact.radius > 0), np.maximum(radius, 5e-324), 0)
    size = dtype.magnitude(got)
    agree = (got >= dtype.sign_bit) == target.negative
    due_finite = target.rounded <= dtype.largest_bits
    due_nan = ~due_finite if dtype.overflow is Overflow.NAN else np.isnan(exact.hi)
    due_overflow = ~due_finite & ~due_nan
    got_class = dtype.classify(got)
    got_nan, got_inf = got_class == FloatClass.NAN, got_class == FloatClass.INFINITE
    numeric = due_finite & ~got_nan & ~got_inf

    excess = error.excess(dtype, got, target)
    ulp = np.minimum(np.abs(excess - low), error.HUGE)
    # 1 where `low` surely falls short in size, and -1 where it surely overshoots.
    stretch = exact.lean * np.sign(exact.lo) * (np.abs(low) >= F64.smallest_normal)
    near_tie = (radius > 0) & (target.gap <= radius) & ~((target.gap == 0) & (stretch < 0))
    distances = [
        error.distance(dtype, got, target.negative, bits)
        for bits in (target.rounded, np.where(near_tie, target.runner_up, target.rounded))
    ]
    nearer, farther = np.minimum(*distances), np.maximum(*distances)
    absolute = np.where(ulp < error.HUGE, np.ldexp(ulp, target.step), np.abs(dtype.widen(got)))
    errors = {
        "ulp": ulp,
        "distance": nearer,
        "abs": np.minimum(absolute, error.HUGE),
        "rel": ulp / np.maximum(high, 1),
    }

    # Next to a power of two, the true ULP may be half or twice the one used here.
    first = 2.0 ** (dtype.precision - 1)
    smaller = (target.step > dtype.least_exponent) & ((high - first) + low < radius)
    larger = (radius > 0) & ((2 * first - high) - low <= radius)
    toward = np.where(excess == 0, -np.abs(low), np.where(excess < 0, -low, low))
    max_ulp, max_distance, max_abs, max_rel = limits
    abs_radius = np.ldexp(radius, target.step)
    least_room = (np.where(smaller, max_ulp / 2, max_ulp) - np.abs(excess)) + toward
    most_room = (np.where(larger, max_ulp * 2, max_ulp) - np.abs(excess)) + toward
    more_room = stretch * np.sign(toward)
    passes = (
        (least_room >= np.where(more_room > 0, 0, radius))
        | (max_ulp == np.inf)
        | (farther <= max_distance)
        | (absolute + abs_radius <= max_abs)
        | (ulp + radius <= max_rel * np.maximum(high - radius, 1))
    )
    may_pass = (
        np.where(more_room < 0, most_room > 0, most_room >= -radius)
        | (nearer <= max_distance)
        | (absolute - abs_radius <= max_abs)
        | (ulp - radius <= max_rel * np.maximum(high + radius, 1))
    )

    zero = numeric & (size == 0)
    sign_unknown = zero & (target.rounded == 0) & (radius > 0) & (radius >= high)
    events = {
        "nan_for_number": got_nan & ~due_nan,
        "number_for_nan": due_nan & ~got_nan,
        "inf_for_finite": got_inf & due_finite,
        "missed_inf": due_overflow & ~got_nan & ~((size == dtype.overflow_bits) & agree),
        "flushes": zero & (target.rounded > 0) & (target.rounded < first),
        "wrong_zero_sign": zero & (target.rounded == 0) & ~agree & ~sign_unknown,
    }
    right_class = ~np.logical_or.reduce([events[kind] for kind in WRONG_CLASSES])
    near_overflow = np.ldexp(high, target.step) >= dtype.largest / NEAR_OVERFLOW
    allowed = right_class | (allow_overflow & events["inf_for_finite"] & agree & near_overflow)
    far_past = target.step > dtype.max_exponent - dtype.precision + 2
    fine = ROUGH if exact.rough else FINE
    tolerance = np.where(numeric, np.clip(ulp * DIGITS, fine, COARSE), fine)
    vague = (
        np.isinf(exact.radius)
        | (radius > np.where(far_past, high / 4, tolerance))
        | (near_tie & (due_finite != (target.runner_up <= dtype.largest_bits)))
    )
    surely_near = numeric & (absolute + abs_radius <= max_abs) & np.isfinite(exact.radius)
    if vague.any():
        surely_near &= np.ldexp(high + radius, target.step) <= dtype.largest
        # Such a result has only a lower bound on its error in ULP.
        least = np.maximum(ulp - radius, 0) * np.minimum(first / (high + radius), 1)
        errors["ulp"] = np.where(vague, least, ulp)
        errors["rel"] = np.where(
            vague, np.maximum(ulp - radius, 0) / np.maximum(high + radius, 1), errors["rel"]
        )
        errors["distance"] = np.where(vague, np.fmin(least, nearer).astype(np.uint64), nearer)
    return Comparison(
        {metric: np.where(numeric, errors[metric], 0) for metric in EXACT_METRICS},
        numeric,
        events,
        np.where(numeric, nearer == 0, right_class),
        np.where(numeric, passes, allowed),
        np.where(numeric, ~(passes | may_pass), ~allowed),
        vague,
        sign_unknown,
        zero & near_tie & ((target.rounded < first) != (target.runner_up < first)),
        surely_near,
    )


def _compare_integers(dtype: Dtype, got: Array, exact: Enclosure, limits: Array) -> Comparison:
    """Every error is measured from the nearest integer, and one ULP is 1."""
    value, result = exact.value, dtype.widen(got)
    # A low part is under 2^-53 of the value.
    reach = np.where(np.isfinite(value), exact.reach + np.abs(value) * 2.0**-51, 0)
    reach = np.where((exact.radius > 0) | (exact.lo != 0), reach, 0)
    least, most = (
        np.clip(np.rint(value + side * reach), -dtype.sign_bit, dtype.largest) for side in (-1, 1)
    )
    numeric = ~np.isnan(value)
    due = np.clip(result, least, most)
    nearer = np.where(numeric, np.abs(result - due), 0)
    farther = np.maximum(np.abs(result - least), np.abs(result - most))
    size = np.maximum(np.abs(due), 1)
    max_ulp, max_distance, max_abs, max_rel = limits
    limit = np.fmax(np.maximum.reduce([max_ulp, max_distance, max_abs]), max_rel * size)
    never = np.zeros(len(got), bool)
    return Comparison(
        {
            "ulp": nearer,
            "distance": nearer.astype(np.uint64),
            "abs": nearer,
            "rel": np.where(numeric, nearer / size, 0),
        },
        numeric,
        {name: never.copy() for name in (*WRONG_CLASSES, "flushes", "wrong_zero_sign")},
        nearer == 0,
        farther <= limit,
        nearer > limit,
        np.isinf(exact.radius) | (least < most),
        never,
        never,
        numeric & (farther <= limit),
    )


def as_due(dtype: Dtype, exact: Enclosure, got: Array) -> Enclosure:
    """What is due of a format that saturates, or that has no NaN and no infinity.

    Beyond its range it is the nearest end. An integer is not judged where it has no value to take.
    """
    if dtype.is_float and not dtype.saturates:
        return exact
    value, known = exact.value, np.isfinite(exact.radius) & (exact.radius != UNJUDGED)
    if dtype.is_float:
        beyond = known & (np.isinf(value) | (np.abs(value) - exact.reach >= dtype.largest))
        beyond &= (exact.radius > 0) | (
            dtype.widen(got) != value
        )  # Infinity for infinity is right.
        return Enclosure.of(np.copysign(dtype.largest, value)).where(beyond, exact)
    no_value = np.isnan(value)
    if not dtype.saturates:
        no_value |= (value >= dtype.largest + 0.5) | (value < -dtype.sign_bit - 0.5)
    return replace(exact, radius=np.where(known & no_value, UNJUDGED, exact.radius))


def compare(
    dtype: Dtype, got: Array, exact: Enclosure, limits: Array, allow_overflow: Array
) -> Comparison:
    """`limits` has a row for each of EXACT_METRICS."""
    if dtype.is_float:
        return _compare_floats(dtype, got, exact, limits, allow_overflow)
    return _compare_integers(dtype, got, exact, limits)
