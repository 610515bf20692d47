"""Searches the rewrites of a formula for those that are best on some of the inputs."""

import heapq
import itertools
import math
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ulpcheck.fix import series, steps
from ulpcheck.fix.fitting import fitted
from ulpcheck.fix.machine import Machine, Values, cost, loss
from ulpcheck.fix.probe import Probe
from ulpcheck.fix.scaling import rescaled
from ulpcheck.floats.dtypes import Array
from ulpcheck.formula.rules import SCALING
from ulpcheck.formula.terms import (
    Term,
    apply,
    multiply,
    negative,
    number,
    substituted,
    to_expression,
    variable,
)
from ulpcheck.reference.host import evaluate

GUARD, FITTED, SYMMETRY = "a guard", "a fitted polynomial", "symmetry"
UNDEFINED = "a NaN at x = 0, where the reference has one"

# The search is limited by counts and never by time, so that its answer is the same everywhere.
_CANDIDATES = 3000
_AFTER_SUCCESS = 400  # Further candidates, in case one is shorter.
_MOST_PARTS = 120
_MOST_GAPS = 6
_GROWTH = 40.0  # How much more than the costliest seed a candidate may cost.
_SLICES = 48  # Of the inputs, for one argument.
# Against one failing input: a unit of cost, and an input at the very edge of its budget.
_COST_WEIGHT, _EDGE_WEIGHT = 0.01, 0.05


@dataclass(frozen=True)
class Candidate:
    """A formula that may serve for some inputs, and the kinds of change that led to it."""

    term: Term
    kinds: tuple[str, ...] = ()

    def then(self, term: Term, kind: str) -> "Candidate":
        return Candidate(term, tuple(dict.fromkeys((*self.kinds, kind))))


class _Leaders:
    """For each slice of the inputs, the candidate with the lowest score so far."""

    def __init__(self, slices: int) -> None:
        self.scores = np.full(slices, np.inf)
        self.holders = np.full(slices, None)

    def enter(self, candidate: Candidate, scores: Array) -> bool:
        """Whether the candidate now leads in some slice."""
        better = scores < self.scores - 1e-9
        self.scores[better], self.holders[better] = scores[better], candidate
        return bool(better.any())

    def __iter__(self) -> Iterator[Candidate]:
        return iter(dict.fromkeys(each for each in self.holders if each is not None))


def _slices(probe: Probe) -> Array:
    """Numbers the inputs so that those with like arguments in one regime share a number."""
    columns = [probe.facts.regime]
    names = [name for name in probe.values if name != "exact"]
    for name in names:
        values = probe.values[name]
        ranks = np.argsort(np.argsort(values))
        count = _SLICES if len(names) == 1 else 4
        columns += [ranks * count // len(ranks), np.signbit(values)]
    return np.unique(np.stack(columns), axis=1, return_inverse=True)[1].ravel()


class Search:
    """A best-first search. It rewrites next whichever formula is the best on some slice."""

    def __init__(
        self, machine: Machine, available: Container[str], tick: Callable[[int, float], None]
    ) -> None:
        """`tick` is told how many formulas have been tried, and how many may be."""
        self.machine, self.available, self.tick = machine, available, tick
        self.slice = _slices(machine.probe)
        count = int(self.slice.max()) + 1
        # Only formulas that equal the kernel's are rewritten further, so they compete apart.
        self.equal = _Leaders(count)
        self.widest, self.cheapest, self.closest = (_Leaders(count) for _ in range(3))
        self.others: list[Candidate] = []  # These are listed with no contest.
        self.seen: set[Term] = set()
        self.least_failing = np.full(len(self.slice), np.inf)

    @property
    def shortlist(self) -> list[Candidate]:
        """The candidates from which a program is put together."""
        return list(dict.fromkeys([*self.widest, *self.cheapest, *self.closest, *self.others]))

    def consider(self, candidate: Candidate, known: Values, is_equal: bool = False) -> bool:
        """Measures a candidate. Returns whether it equals the formula and leads on some slice."""
        leads = False
        for term in steps.without_functions(candidate.term, self.available):
            spelt = Candidate(term, candidate.kinds)
            failing, near = loss(self.machine.errors(term, dict(known)), self.machine.probe)
            np.minimum(self.least_failing, failing, out=self.least_failing)
            failing, near = (np.bincount(self.slice, each) for each in (failing, near))
            price = _COST_WEIGHT * cost(term)
            here = failing + _EDGE_WEIGHT * near
            overall = here.sum() + price
            widest = 1e3 * failing + overall / (1 + overall / 100)
            self.widest.enter(spelt, widest)
            self.cheapest.enter(spelt, here + price)
            self.closest.enter(spelt, failing + near + price)
            leads |= is_equal and self.equal.enter(candidate, widest)
        return leads

    def run(self, seeds: Sequence[Term], effort: float = 1.0) -> None:
        limit = len(self.seen) + effort * _CANDIDATES
        dearest = max(map(cost, seeds)) + _GROWTH
        zeros = _zeros(self.machine.probe, seeds[0])
        order = itertools.count()
        # By the number of steps since the last that gained anything, and then by cost.
        waiting = [(0, 0.0, next(order), Candidate(seed)) for seed in seeds]
        for candidate in (*_guards(self.machine.probe), *map(Candidate, seeds)):
            self.consider(candidate, {}, candidate.term in seeds)
        self.seen.update(seeds)
        while waiting and len(self.seen) < limit:
            self.tick(len(self.seen), limit)
            idle, _, _, parent = heapq.heappop(waiting)
            if not idle and parent.kinds and parent not in self.equal:
                heapq.heappush(waiting, (1, cost(parent.term), next(order), parent))
                continue  # It has been overtaken.
            known: Values = {}
            self.machine.value(parent.term, known)
            for term, kind in self._unseen(steps.rewrites(parent.term)):
                if cost(term) <= dearest:
                    child = parent.then(term, kind)
                    since = 0 if self.consider(child, known, is_equal=True) else idle + 1
                    heapq.heappush(waiting, (since, cost(term), next(order), child))
            if not idle:
                for term, kind in self._unseen(self._last_steps(parent.term, zeros)):
                    self.consider(parent.then(term, kind), known)
            if self.widest.scores.max() < 1:  # On every slice, something passes nearly everywhere.
                limit = min(limit, len(self.seen) + _AFTER_SUCCESS)
        if self.least_failing.any() or any(steps.SERIES in each.kinds for each in self.widest):
            centres = dict.fromkeys((0.0, math.inf, *zeros, *self._gaps()))
            polynomials = fitted(seeds[0], self.machine.probe, centres)
            self.others = [Candidate(term, (FITTED,)) for term in polynomials]
        self.others += _mirrored(seeds[0], self.machine.probe, [*self.widest, *self.others])
        self.others += _undefined_at_zero(self.machine.probe, self.shortlist)

    def _last_steps(self, term: Term, zeros: Sequence[float]) -> Iterator[steps.Step]:
        """The changes whose results are not rewritten any further."""
        yield from steps.approximations(term, zeros)
        yield from steps.fusions(term)
        yield from ((scaled, SCALING) for scaled in rescaled(term, self.machine.dtype))

    def _gaps(self) -> list[float]:
        """A round number in each binade of ordinary size where some input has no candidate."""
        x = self.machine.probe.values["x"][self.least_failing > 0]
        x = x[(np.abs(x) > 2.0**-4) & (np.abs(x) < 2.0**5)]
        binade = -np.sign(x) * (np.frexp(x)[1] + 8)  # Positive ones come first.
        middles = [np.median(x[binade == each]) for each in np.unique(binade)]
        # Five bits are exact in any dtype, so the distance from the centre is exact too.
        fractions, exponents = np.frexp(middles[:_MOST_GAPS])
        return list(map(float, np.ldexp(np.round(fractions * 32) / 32, exponents)))

    def _unseen(self, found: Iterable[steps.Step]) -> Iterable[steps.Step]:
        for term, kind in found:
            if term not in self.seen and len(term.parts) <= _MOST_PARTS:
                self.seen.add(term)
                yield term, kind


def _guards(probe: Probe) -> list[Candidate]:
    """An argument, or a result that is due for many inputs, as the whole of a branch."""
    arguments = [variable(name) for name in probe.values if name != "exact"]
    found = [*arguments, *map(negative, arguments), number(0), negative(number(0))]
    found += [apply("inf"), negative(apply("inf")), apply("nan")]
    due = probe.rounded[np.isfinite(probe.rounded) & ~probe.ignored]
    values, counts = np.unique(due, return_counts=True)
    common = np.argsort(-counts, kind="stable")[:3]
    found += [number(Fraction(values[i])) for i in common if counts[i] > 8]
    return [Candidate(term, (GUARD,)) for term in found]


def _undefined_at_zero(probe: Probe, candidates: Sequence[Candidate]) -> list[Candidate]:
    """If the formula is 0 / 0 at x = 0, each polynomial with that NaN, which it would fill in."""
    x = variable("x")
    if not np.isnan(probe.rounded[(probe.values["x"] == 0) & ~probe.ignored]).any():
        return []
    found = []
    for each in candidates if len(probe.args) == 1 else ():
        if steps.SERIES in each.kinds or FITTED in each.kinds:
            guarded = apply("where", apply("equal", x, number(0)), apply("nan"), each.term)
            # Where subnormals flush, only a division can be made to tell them from zero.
            divided = multiply(apply("divide", x, x), each.term)
            found += [each.then(term, UNDEFINED) for term in (guarded, divided)]
    return found


@np.errstate(all="ignore")
def _mirrored(formula: Term, probe: Probe, candidates: Sequence[Candidate]) -> list[Candidate]:
    """If the formula seems odd or even, each candidate with its form for x > 0 on both sides."""
    x = variable("x")
    if len(probe.args) > 1 or not (probe.values["x"] < 0).any():
        return []
    some = np.array([0.3, 0.7, 1.9])
    right, left = evaluate(to_expression(formula, ""), {"x": np.stack([some, -some])})
    is_even, is_odd = (np.allclose(left, sign * right, atol=0, equal_nan=True) for sign in (1, -1))
    found = []
    for each in candidates if is_even or is_odd else ():
        term = substituted(each.term, {x: apply("abs", x)})
        if not is_even:
            sign = apply("copysign", number(1), x)
            term = sign if term.number == 1 else multiply(sign, term)
        found.append(each.then(term, SYMMETRY))
    return found


def _zeros(probe: Probe, formula: Term) -> list[float]:
    """Where a formula of one argument changes sign, if it does so only a few times."""
    if len(probe.args) > 1:
        return []
    usable = np.isfinite(probe.values["x"]) & np.isfinite(probe.hi) & (probe.hi != 0)
    x, signs = probe.values["x"][usable], np.sign(probe.hi[usable])
    changes = np.flatnonzero((signs[1:] != signs[:-1]) & (np.sign(x[1:]) == np.sign(x[:-1])))
    if len(changes) > 3:
        return []
    found = (series.nearest_zero(formula, variable("x"), float(x[i])) for i in changes)
    precision = np.float64 if probe.dtype.bits == 64 else np.float32
    return [float(precision(zero)) for zero in found if zero and abs(zero) < math.ldexp(1, 127)]
