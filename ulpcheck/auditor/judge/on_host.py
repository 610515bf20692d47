"""The definition of a verdict on one input, in NumPy. judge.cuh is the same, compiled."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.floats import error
from ulpcheck.floats.dtypes import F64, Array, Dtype, FloatClass, Overflow
from ulpcheck.floats.error import DIGITS, FINE
from ulpcheck.formula.expression import Expression
from ulpcheck.model.budget import METRICS, NEAR_OVERFLOW, Budget
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.tally import WRONG_CLASSES
from ulpcheck.reference import numpy_ops
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.host import enclose, evaluate

# An error is known well enough within FINE or DIGITS, but never beyond a quarter ULP.
COARSE = 0.25
# In the place of FINE for NumPy's screen of float64 results, which has only 11 bits to spare.
ROUGH = 2.0**-6

Evaluator = Callable[[Mapping[str, Array]], Enclosure]


@dataclass(frozen=True)
class Facts:
    """What the reference says of some inputs, whatever the mode."""

    values: Mapping[str, Array]  # The arguments and `exact`, in float64.
    regime: Array
    exact: Enclosure
    subnormal: Array  # The indices of the inputs that have a subnormal argument.
    flushed: Enclosure  # For those, the reference with such arguments taken as zero.


@dataclass(frozen=True)
class Verdicts:
    """What the judge says of some results. Each array has one entry for an input."""

    regime: Array
    errors: Mapping[str, Array]  # By metric; 0 where `numeric` is false.
    numeric: Array
    events: Mapping[str, Array]
    failing: Array
    doubtful: Array  # Where set, nothing but `regime` holds.
    suspect: Array  # Doubtful, but it misses even the wide enclosure, or is not finite.


def screen(kernel: Kernel) -> Evaluator:
    """The quick evaluation of a kernel's reference, which bounds its own error."""
    reference = kernel.reference
    wide = kernel.dtype.bits == 64
    # For a reference that is no expression, the arbiter has nothing finer to confirm a figure with.
    rough = wide and reference.expression is not None
    return lambda values: replace(enclose(reference, values, wide), rough=rough)


@np.errstate(all="ignore")
def _value_of(exact: Enclosure) -> Array:
    """What `exact` stands for in a condition or a bound."""
    return np.where(np.isinf(exact.radius), np.nan, np.ldexp(exact.hi, exact.scale))


def _first_match(kernel: Kernel, values: Mapping[str, Array]) -> Array:
    regime = np.zeros(len(values["x"]), np.int64)
    for index, each in reversed(list(enumerate(kernel.regimes))):
        np.copyto(regime, index, where=numpy_ops.run(each.where, values))
    return regime


def screen_as_written(kernel: Kernel) -> Evaluator:
    """The screen that inputs are chosen by. A baseline holds their hash, so it must not change."""
    return screen(replace(kernel, known_reference=kernel.reference.as_written()))


def regimes_at(kernel: Kernel, args: Sequence[Array]) -> Array:
    """The index of each input's regime, for choosing inputs."""
    values = {n: d.widen(bits) for (n, d), bits in zip(kernel.arguments.items(), args, strict=True)}
    return _first_match(kernel, values | {"exact": _value_of(screen_as_written(kernel)(values))})


def describe(kernel: Kernel, args: Sequence[Array], evaluator: Evaluator) -> Facts:
    """Evaluates the reference at these argument bits, and finds each input's regime."""
    values, flushed = {}, {}
    is_subnormal = np.zeros(len(args[0]), bool)
    for (name, dtype), bits in zip(kernel.arguments.items(), args, strict=True):
        values[name] = flushed[name] = value = dtype.widen(bits)
        if dtype.is_float:
            below = (np.abs(value) < dtype.smallest_normal) & (value != 0)
            flushed[name] = np.where(below, np.copysign(0, value), value)
            is_subnormal |= below
    exact = evaluator(values)
    values["exact"] = _value_of(exact)
    regime = _first_match(kernel, values)
    for index, each in enumerate(kernel.regimes):
        if each.expect is not None:
            due = (regime == index) & np.isnan(exact.hi) & np.isfinite(exact.radius)
            lo, radius, scale = (np.where(due, 0, p) for p in (exact.lo, exact.radius, exact.scale))
            hi = np.where(due, each.expect, exact.hi)
            exact = replace(exact, hi=hi, lo=lo, radius=radius, scale=scale)
    rows = np.flatnonzero(is_subnormal)
    without = {name: value[rows] for name, value in flushed.items()}
    return Facts(values, regime, exact, rows, evaluator(without) if len(rows) else exact)


@dataclass(frozen=True)
class _Comparison:
    errors: Mapping[str, Array]
    numeric: Array
    events: Mapping[str, Array]
    same: Array  # It is the correctly rounded result.
    passes: Array  # Surely, wherever in its enclosure the exact value is.
    fails: Array  # Surely.
    vague: Array  # The enclosure is too wide to give a figure or a class.
    sign_unknown: Array


def _compare(
    dtype: Dtype, got: Array, exact: Enclosure, limits: Array, allow_overflow: Array
) -> _Comparison:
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
    return _Comparison(
        {metric: np.where(numeric, errors[metric], 0) for metric in METRICS},
        numeric,
        events,
        np.where(numeric, nearer == 0, right_class),
        np.where(numeric, passes, allowed),
        np.where(numeric, ~(passes | may_pass), ~allowed),
        vague,
        sign_unknown,
    )


def _limits(budgets: Sequence[Budget], facts: Facts) -> Array:
    """The limits at each input, as [metric, input]. With no bound it is -inf, and unmet."""
    limits = np.full((len(METRICS), len(facts.regime)), -np.inf)
    for index in np.flatnonzero(np.bincount(facts.regime)).tolist():
        rows = facts.regime == index
        for bound in budgets[index].bounds:
            limit: float | Expression | Array = bound.limit
            if isinstance(limit, Expression):
                limit = evaluate(limit, {name: v[rows] for name, v in facts.values.items()})
            row = limits[METRICS.index(bound.metric)]
            row[rows] = np.fmax(row[rows], limit)
    return limits


@np.errstate(all="ignore")
def judge(dtype: Dtype, budgets: Sequence[Budget], facts: Facts, got: Array) -> Verdicts:
    """Holds each result to the budget of its input's regime."""

    def allowance(name: str) -> Array:
        return np.asarray(np.array([getattr(budget, name) for budget in budgets])[facts.regime])

    limits, overflow, flush = (
        _limits(budgets, facts),
        *map(allowance, ("allow_overflow", "allow_flush")),
    )
    own = _compare(dtype, got, facts.exact, limits, overflow)
    events = dict(own.events)
    excused, may_be_excused = events["flushes"].copy(), events["flushes"].copy()
    if len(rows := facts.subnormal):
        other = _compare(dtype, got[rows], facts.flushed, limits[:, rows], overflow[rows])
        holds = ~other.vague & (facts.flushed.radius != UNJUDGED)
        meets = holds & (other.passes | other.events["flushes"])
        excused[rows] |= meets
        may_be_excused[rows] |= meets | other.vague | (holds & ~other.fails)
        events["flushes"][rows] |= ~own.same[rows] & (
            (holds & other.same) | (meets & ~own.passes[rows])
        )
    strict = allowance("signed_zero")
    wrong_sign = strict & events["wrong_zero_sign"]
    zero_allowed = allowance("allow_zero") & own.numeric & (dtype.widen(got) == 0)
    covered = own.passes | (flush & excused) | zero_allowed
    passes = covered & ~wrong_sign & ~(strict & own.sign_unknown)
    fails = (own.fails & ~(flush & may_be_excused) & ~zero_allowed) | wrong_sign
    judged, accept = facts.exact.radius != UNJUDGED, allowance("accept")
    doubtful = judged & (own.vague | ~(passes | fails | accept))
    counted = judged & ~doubtful
    return Verdicts(
        facts.regime,
        own.errors,
        own.numeric & counted,
        {name: event & counted for name, event in events.items()} | {"not_judged": ~judged},
        fails & ~accept & counted,
        doubtful,
        doubtful & np.where(np.isinf(facts.exact.radius), ~np.isfinite(dtype.widen(got)), fails),
    )
