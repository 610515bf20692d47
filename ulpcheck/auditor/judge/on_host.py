"""The definition of a verdict on one input, in NumPy. judge.cuh is the same, compiled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ulpcheck.auditor.judge.comparison import as_due, compare
from ulpcheck.auditor.judge.latitude import Latitude, find_latitude, has_latitude
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.floats.error import HUGE
from ulpcheck.formula.expression import Expression
from ulpcheck.model.budget import EXACT_METRICS, METRICS, Budget, uses_noise
from ulpcheck.model.kernel import Kernel
from ulpcheck.reference import numpy_ops, ties
from ulpcheck.reference.arbiter import arbitrate
from ulpcheck.reference.definition import Reference
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.host import enclose, evaluate


@dataclass(frozen=True)
class Evaluator:
    """Encloses a reference's values: by the screen, or by the arbiter if it has a precision."""

    reference: Reference
    wide: bool  # The result is f64.
    precision: int | None = None

    def __call__(self, values: Mapping[str, Array]) -> Enclosure:
        if self.precision:
            return arbitrate(self.reference, values, self.precision)
        # For an opaque reference, the arbiter has nothing finer to confirm a figure with.
        rough = self.wide and self.reference.expression is not None
        return replace(enclose(self.reference, values, self.wide), rough=rough)


@dataclass(frozen=True)
class Facts:
    """What the reference says of some inputs, whatever the mode."""

    values: Mapping[str, Array]  # The arguments and `exact`, in float64.
    regime: Array
    exact: Enclosure
    subnormal: Array  # The indices of the inputs that have a subnormal argument.
    flushed: Enclosure  # For those, the reference with such arguments taken as zero.
    noise: Array | None = None  # If a budget uses it.
    # All that a row's noise may be, if the reference cancels so much that this is in doubt.
    most_noise: Array | None = None
    # If the reference rounds, its value in each variant. One of them stands in for `exact`.
    choices: tuple[Enclosure, ...] = ()
    spreads: tuple[Enclosure, ...] = ()  # If a rounding is reduced, all that each choice can be.
    # A row's results often cancel to nothing. One that is surely within noise needs no ULP figure.
    in_rows: bool = False


@dataclass(frozen=True)
class Verdicts:
    """What the judge says of some results. Each array has one entry for an input."""

    regime: Array
    errors: Mapping[str, Array]  # By metric; 0 where `numeric` is false. "noise" may be absent.
    numeric: Array
    events: Mapping[str, Array]
    failing: Array
    doubtful: Array  # Where set, nothing but `regime` holds.
    suspect: Array  # Doubtful, but it misses even the wide enclosure, or is not finite.


def screen(kernel: Kernel) -> Evaluator:
    """The quick evaluation of a kernel's reference, which bounds its own error."""
    return Evaluator(kernel.reference, kernel.dtype.bits == 64)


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
    return _first_match(kernel, values | {"exact": screen_as_written(kernel)(values).value})


def flush_subnormals(
    kernel: Kernel, values: Mapping[str, Array]
) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each argument with its subnormals taken as zero, and where those were."""
    flushed, below = {}, {}
    for name, dtype in kernel.arguments.items():
        value = values[name]
        below[name] = (np.abs(value) < dtype.smallest_normal) & (value != 0) & dtype.is_float
        flushed[name] = np.where(below[name], np.copysign(0, value), value)
    return flushed, below


def _expecting(kernel: Kernel, regime: Array, exact: Enclosure) -> Enclosure:
    """Puts each regime's `expect` in the place of NaN."""
    for index, each in enumerate(kernel.regimes):
        if each.expect is not None:
            due = (regime == index) & np.isnan(exact.hi) & np.isfinite(exact.radius)
            exact = Enclosure.of(each.expect).where(due, exact)
    return exact


def variants_at(
    kernel: Kernel, values: Mapping[str, Array]
) -> tuple[Latitude, list[dict[str, Array]]]:
    """The latitude at some inputs, and the variables of its reference in each variant."""
    arguments = {name: values[name] for name in kernel.arguments}
    latitude = find_latitude(kernel, {name: x[:, None] for name, x in arguments.items()}, None)
    return latitude, [
        arguments | {name: nudge[:, 0] for name, nudge in variant.items()}
        for variant in latitude.variants
    ]


def _with_latitude(kernel: Kernel, facts: Facts, evaluator: Evaluator) -> Facts:
    latitude, variants = variants_at(kernel, facts.values)
    nudged = replace(evaluator, reference=latitude.reference)
    if latitude.roundings:
        choices = tuple(_expecting(kernel, facts.regime, nudged(each)) for each in variants)
        facts = replace(facts, choices=choices)
    if latitude.movement is None:
        return facts
    rough = facts.choices[0] if facts.choices else facts.exact
    exact = rough.value
    if evaluator.precision:
        rough = replace(nudged, precision=None)(variants[0])
    least, _ = latitude.noise(exact[:, None], rough.reach[:, None])
    return replace(facts, noise=least[:, 0])


def describe(kernel: Kernel, args: Sequence[Array], evaluator: Evaluator) -> Facts:
    """Evaluates the reference at these argument bits, and finds each input's regime."""
    values = {n: d.widen(bits) for (n, d), bits in zip(kernel.arguments.items(), args, strict=True)}
    flushed, below = flush_subnormals(kernel, values)
    exact = evaluator(values)
    values["exact"] = exact.value
    regime = _first_match(kernel, values)
    exact = _expecting(kernel, regime, exact)
    rows = np.flatnonzero(np.logical_or.reduce(list(below.values())))
    without = {name: value[rows] for name, value in flushed.items()}
    facts = Facts(values, regime, exact, rows, evaluator(without) if len(rows) else exact)
    return _with_latitude(kernel, facts, evaluator) if has_latitude(kernel) else facts


@np.errstate(all="ignore")
def due_value(dtype: Dtype, facts: Facts, got: Array) -> Enclosure:
    """What each result is held to: the exact value, or the nearest that its ties allow."""
    if not facts.choices:
        return facts.exact
    results, choices = dtype.widen(got), facts.choices
    if facts.spreads:
        pairs = zip(choices, facts.spreads, strict=True)
        choices = tuple(ties.nearest_within(spread, own, results) for own, spread in pairs)
    return ties.chosen(choices, ties.nearest(choices, results))


def limits_at(budgets: Sequence[Budget], facts: Facts) -> Array:
    """The limits at each input, as [metric, input]. With no bound it is -inf, and unmet.

    A bound on noise becomes one on absolute error, so the rows are those of EXACT_METRICS.
    """
    limits = np.full((len(METRICS), len(facts.regime)), -np.inf)
    for index in np.flatnonzero(np.bincount(facts.regime)).tolist():
        rows = facts.regime == index
        for bound in budgets[index].bounds:
            limit: float | Expression | Array = bound.limit
            if isinstance(limit, Expression):
                limit = evaluate(limit, {name: v[rows] for name, v in facts.values.items()})
            row = limits[METRICS.index(bound.metric)]
            row[rows] = np.fmax(row[rows], limit)
    if facts.noise is not None:
        absolute = limits[METRICS.index("abs")]
        np.fmax(absolute, limits[METRICS.index("noise")] * facts.noise, out=absolute)
    return limits[: len(EXACT_METRICS)]


@np.errstate(all="ignore")
def judge(dtype: Dtype, budgets: Sequence[Budget], facts: Facts, got: Array) -> Verdicts:
    """Holds each result to the budget of its input's regime."""

    def allowance(name: str) -> Array:
        return np.asarray(np.array([getattr(budget, name) for budget in budgets])[facts.regime])

    limits, overflow, flush = (
        limits_at(budgets, facts),
        *map(allowance, ("allow_overflow", "allow_flush")),
    )
    exact = as_due(dtype, due_value(dtype, facts, got), got)
    own = compare(dtype, got, exact, limits, overflow)
    errors = dict(own.errors)
    if facts.noise is not None and (facts.in_rows or uses_noise(budgets)):
        errors["noise"] = np.minimum(errors["abs"] / facts.noise, HUGE)
    events = dict(own.events)
    excused, may_be_excused = events["flushes"].copy(), events["flushes"].copy()
    if len(rows := facts.subnormal):
        flushed = as_due(dtype, facts.flushed, got[rows])
        other = compare(dtype, got[rows], flushed, limits[:, rows], overflow[rows])
        holds = ~(other.vague & ~(other.surely_near & facts.in_rows)) & (flushed.radius != UNJUDGED)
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
    judged, accept = exact.radius != UNJUDGED, allowance("accept")
    vague = own.vague & ~(own.surely_near & facts.in_rows)
    flush_decides = flush & own.flush_unknown & ~(own.passes | zero_allowed | accept)
    doubtful = judged & (vague | flush_decides | ~(passes | fails | accept))
    counted = judged & ~doubtful
    return Verdicts(
        facts.regime,
        errors,
        own.numeric & counted,
        {name: event & counted for name, event in events.items()} | {"not_judged": ~judged},
        fails & ~accept & counted,
        doubtful,
        doubtful & np.where(np.isinf(exact.radius), ~np.isfinite(dtype.widen(got)), fails),
    )
