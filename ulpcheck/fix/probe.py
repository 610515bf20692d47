"""A few thousand inputs with their exact values, on which a candidate is judged in microseconds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ulpcheck.auditor.inputs.sample import hard_points, random_boxes
from ulpcheck.auditor.inputs.sets import Points, inputs_at, points_in_domain
from ulpcheck.auditor.judge.on_host import Evaluator, Facts, describe, limits_at, regimes_at
from ulpcheck.floats import error
from ulpcheck.floats.dtypes import Array, Dtype
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Result
from ulpcheck.reference.arbiter import PRECISIONS, arbitrate
from ulpcheck.reference.enclosure import UNJUDGED, Enclosure
from ulpcheck.reference.host import enclose

_RANDOM, _EVERYDAY = 1536, 1024
_HARD_IN_A_REGIME = 96
_CLOSE_ENOUGH = 2.0**-11  # Of an ULP.
WRONG = 2.0**24  # The largest error, in budgets. A wrong class has it too.


@dataclass(frozen=True)
class Probe:
    """Inputs, and what is due at each. Every array has one entry for an input."""

    dtype: Dtype  # The result's.
    args: Sequence[Array]  # Bits.
    facts: Facts
    hi: Array  # The exact value is hi + lo.
    lo: Array
    rounded: Array  # The correctly rounded result.
    tolerance: Array  # The absolute error that every mode's budget allows.
    ignored: Array  # No result can fail here.
    may_flush: Array  # A subnormal is involved, and every mode that flushes is allowed to.
    signed_zero: Array
    weight: Array  # How much it matters that this input passes.

    @property
    def values(self) -> Mapping[str, Array]:
        return self.facts.values

    @np.errstate(all="ignore")
    def errors(self, got: Array, flushes: bool) -> Array:
        """Each result's error as a multiple of its budget, so that up to 1 passes."""
        size = np.abs((got - self.hi) - self.lo) / self.tolerance
        size = np.where(np.isfinite(self.rounded), np.fmin(size, WRONG), WRONG)
        right = (got == self.rounded) | (np.isnan(got) & np.isnan(self.rounded))
        wrong_zero = right & (got == 0) & (np.signbit(got) != np.signbit(self.rounded))
        size[right | self.ignored] = 0
        size[wrong_zero & ~self.ignored] = 0.5
        size[wrong_zero & self.signed_zero] = 2
        if flushes:
            excused = got == 0
            excused[self.facts.subnormal] = True
            size[self.may_flush & excused] = 0
        return size


def first_inputs(kernel: Kernel) -> Points:
    """Random inputs from every binade, hard ones from every regime, and more of everyday size.

    Most thresholds are of everyday size, and it takes many inputs to place one well.
    """
    seed = kernel.coverage.seed
    hard = hard_points(kernel, seed)
    boxes = random_boxes(kernel, _RANDOM, seed)
    stride = max(boxes.count // (_RANDOM * len(kernel.arguments)), 1)
    drawn = inputs_at(kernel, boxes, np.arange(0, boxes.count, stride))
    regime = regimes_at(kernel, hard.args)
    random = np.random.default_rng(seed)
    shuffled = random.permutation(hard.count)
    chosen = np.concatenate(
        [shuffled[regime[shuffled] == index][:_HARD_IN_A_REGIME] for index in np.unique(regime)]
    )
    columns = []
    for dtype, some, more in zip(kernel.arguments.values(), drawn, hard.args, strict=True):
        sizes = 2.0 ** random.uniform(-3, 7, _EVERYDAY)
        everyday = dtype.round(sizes * random.choice([-1, 1], _EVERYDAY))
        columns.append(np.concatenate([some, more[chosen], everyday]))
    return points_in_domain(kernel, columns)


def with_failures(kernel: Kernel, points: Points, results: Sequence[Result]) -> Points:
    """The points, and the failing inputs that these audits name: a few from each binade."""
    words = [
        tally.inputs[tally.count("failing") > 0][tally.ranks[tally.count("failing") > 0] > 0]
        for result in results
        for tally in (result.swept, result.found)
    ]
    every = np.unique(np.concatenate(words), axis=0)
    some = every[:: max(len(every) // 256, 1)]
    columns = []
    for index, dtype in enumerate(kernel.arguments.values()):
        named = [
            example.args[index]
            for result in results
            for regime in result.regimes
            for example in regime.examples.values()
        ]
        found = some[:, index].astype(dtype.unsigned)
        columns.append(np.concatenate([points.args[index], found, dtype.round(named)]))
    return points_in_domain(kernel, columns)


@dataclass(frozen=True)
class _CloseEvaluator(Evaluator):
    """The screen, and the arbiter wherever that is too wide to rank errors by."""

    dtype: Dtype = field(kw_only=True)

    def __call__(self, values: Mapping[str, Array]) -> Enclosure:
        found = enclose(self.reference, values, self.wide)
        for precision in PRECISIONS:
            least = np.ldexp(1.0, self.dtype.least_exponent - found.scale)
            ulp = np.fmax(np.abs(found.hi) * 2.0**-self.dtype.precision, least)
            rows = np.flatnonzero(np.isinf(found.radius) | (found.radius > ulp * _CLOSE_ENOUGH))
            if not len(rows):
                break
            finer = arbitrate(self.reference, {n: v[rows] for n, v in values.items()}, precision)
            for name in ("hi", "lo", "radius", "scale"):
                getattr(found, name)[rows] = getattr(finer, name)
        return found


@np.errstate(all="ignore")
def make_probe(
    kernel: Kernel, points: Points, before: Sequence[Result], flushing: Sequence[Build]
) -> Probe:
    """`before` is the audit of the kernel as it stands, and `flushing` the modes that flush."""
    dtype = kernel.dtype
    evaluator = _CloseEvaluator(kernel.reference, dtype.bits == 64, dtype=dtype)
    facts = describe(kernel, points.args, evaluator)
    exact, regime = facts.exact, facts.regime
    hi, lo = np.ldexp(exact.hi, exact.scale), np.ldexp(exact.lo, exact.scale)
    ulp = np.ldexp(1.0, error.place(dtype, exact.hi, exact.lo, exact.scale).step)

    def allowed(build: Build, name: str) -> Array:
        return np.asarray(np.array([getattr(budget, name) for budget in build.budgets])[regime])

    def tolerance(build: Build) -> Array:
        max_ulp, max_distance, max_abs, max_rel = limits_at(build.budgets, facts)
        bounds = [max_ulp * ulp, (max_distance + 0.5) * ulp, max_abs, max_rel * np.abs(hi)]
        return np.where(allowed(build, "accept"), np.inf, np.fmax.reduce(bounds))

    rounded = dtype.widen(dtype.round(hi))
    subnormal = np.abs(rounded) < dtype.smallest_normal
    subnormal[facts.subnormal] = True
    accepted = np.all([allowed(build, "accept") for build in kernel.builds], axis=0)
    return Probe(
        dtype=dtype,
        args=points.args,
        facts=facts,
        hi=hi,
        lo=lo,
        rounded=rounded,
        tolerance=np.fmax(np.min([tolerance(build) for build in kernel.builds], axis=0), 5e-324),
        ignored=accepted | (exact.radius == UNJUDGED) | np.isinf(exact.radius),
        may_flush=subnormal & np.all([allowed(build, "allow_flush") for build in flushing], axis=0),
        signed_zero=np.any([allowed(build, "signed_zero") for build in kernel.builds], axis=0),
        weight=_weights(kernel, regime, before),
    )


def _weights(kernel: Kernel, regime: Array, before: Sequence[Result]) -> Array:
    """A regime with few inputs still counts, and one that passes today must go on passing."""
    passing = {own.name for result in before for own in result.regimes if own.passed}
    is_passing = np.array([each.name in passing for each in kernel.regimes])
    counts = np.bincount(regime, minlength=len(kernel.regimes))
    return np.asarray((1 + 16 / counts[regime]) * np.where(is_passing[regime], 16, 1))
