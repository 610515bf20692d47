"""`fix` for one kernel: search, put a program together, try it, and prove it by an audit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.fix.branches import Assembler, Program, Taste, errors_of, keys_for
from ulpcheck.fix.machine import Machine
from ulpcheck.fix.probe import Probe, first_inputs, make_probe, with_failures
from ulpcheck.fix.search import Candidate, Search
from ulpcheck.fix.trials import SAFE_SHARE, Bench, Trial, with_code
from ulpcheck.floats.dtypes import F32, F64, Dtype
from ulpcheck.formula.terms import Term
from ulpcheck.model.result import Result

_ROUNDS = 3  # Each audit that fails adds its failing inputs to the probe for the next round.
# A sample that comes this near to the budget may have missed an input that breaks it. Code with a
# margin that is wider by a worthwhile share is then preferred.
_NEAR_THE_EDGE, _WORTHWHILE = 0.85, 0.08
# To meet the budget any length is worth it, with more and more of a margin.
_TO_PASS = (Taste(0.2, 0.01, 0.002), Taste(0.4, 0.01, 0.05), Taste(0.9, 0.01, 0.9))
# Where that cannot be done, a branch must mend a good many inputs.
_TO_IMPROVE = Taste(12.0, 0.2, 0.05)


@dataclass(frozen=True)
class Audited:
    """Code that had the kernel's own audit, in each of its modes."""

    trial: Trial
    results: tuple[Result, ...]

    @property
    def passed(self) -> bool:
        return all(result.passed for result in self.results)

    @property
    def exhaustive(self) -> bool:
        return all(result.exhaustive for result in self.results)


def _failing_regimes(results: Sequence[Result]) -> set[tuple[str, str]]:
    return {(r.mode, own.name) for r in results for own in r.regimes if not own.passed}


def _failing_share(results: Sequence[Result]) -> float:
    """The sum, over regimes, of the share of the judged inputs that fail."""
    regimes = (own for result in results for own in result.regimes)
    return sum(own.failing / max(own.inputs - own.counts["doubtful"], 1) for own in regimes)


def is_better(after: Sequence[Result], before: Sequence[Result]) -> bool:
    """Whether nothing that passed now fails, and clearly less fails than did."""
    if any(
        new.broken_rules and not old.broken_rules for new, old in zip(after, before, strict=True)
    ):
        return False
    now, then = _failing_regimes(after), _failing_regimes(before)
    return now < then or (now == then and _failing_share(after) < 0.8 * _failing_share(before))


class Mender:
    """Keeps the probe and the candidates from one round to the next."""

    def __init__(self, bench: Bench, seeds: Sequence[Term]) -> None:
        self.bench, self.seeds = bench, seeds
        self.points = with_failures(bench.kernel, first_inputs(bench.kernel), bench.before)
        self.probes: dict[int, Probe] = {}
        self.candidates: list[Candidate] = []
        self.audited: set[str] = set()

    def best_in(self, dtype: Dtype) -> Audited | None:
        """The best code that computes in this dtype, if any is better than the kernel's."""
        best: Audited | None = None
        caution = 1.0
        for rounds_left in reversed(range(_ROUNDS)):
            machine = self._machine(dtype, caution)
            trial = self._best_trial(machine)
            # The probe can miss where an intrinsic fails, so the last try keeps every precise form.
            if trial and (rounds_left or (best and best.passed)):
                trial = self.bench.plainest(self._probe(), trial)
            if trial is None or trial.code in self.audited:
                break
            self.audited.add(trial.code)
            found = Audited(trial, self._audit(trial.code))
            self.points = with_failures(self.bench.kernel, self.points, found.results)
            if not is_better(found.results, self.bench.before):
                continue
            if best and best.passed:  # This round was for a wider margin.
                is_wider = found.passed and self._worst(found) < self._worst(best) - _WORTHWHILE
                return found if is_wider else best
            if best is None or is_better(found.results, best.results):
                best = found
            if found.passed and (found.exhaustive or self._worst(found) <= _NEAR_THE_EDGE):
                break
            if trial.failing and (errors_of(machine, trial.program) > 1).any():
                break  # The audit only confirmed what the model had shown.
            informed = self._machine(dtype, caution)  # Its probe has the audit's failures too.
            if not found.passed and (errors_of(informed, trial.program) <= 1).all():
                caution *= 2  # A library function is less accurate here than the model has it.
        return best

    def _worst(self, found: Audited) -> float:
        """Its largest error at the inputs known so far, as a share of the budget."""
        return self.bench.run(self._probe(), found.trial.program, found.trial.style).worst

    def _probe(self) -> Probe:
        bench = self.bench
        if self.points.count not in self.probes:
            probe = make_probe(bench.kernel, self.points, bench.before, bench.flushing)
            self.probes[self.points.count] = probe
        return self.probes[self.points.count]

    def _machine(self, dtype: Dtype, caution: float) -> Machine:
        bench, kernel = self.bench, self.bench.kernel
        # A mode that may flush asks less than one that keeps subnormals, so it is not modelled.
        strict = (not budget.allow_flush for build in bench.flushing for budget in build.budgets)
        flushes = any(strict) or len(bench.flushing) == len(kernel.builds)
        unflushed = None if bench.language.unflushed else ()
        return Machine(self._probe(), dtype, flushes, unflushed, caution)

    def _programs(self, machine: Machine) -> Iterator[Program]:
        search = Search(machine, self.bench.language.operations, self.bench.note_search)
        for candidate in self.candidates:
            search.consider(candidate, {})
        search.run(self.seeds, effort=0.15 if self.candidates else 1.0)
        self.candidates = list(dict.fromkeys([*self.candidates, *search.shortlist]))
        assembler = Assembler(machine, search.shortlist, keys_for(self.seeds[0]))
        for taste in _TO_PASS:
            yield assembler.best(taste)
        yield assembler.best(_TO_IMPROVE)

    def _best_trial(self, machine: Machine) -> Trial | None:
        bench, trials = self.bench, []
        for program in sorted(dict.fromkeys(self._programs(machine)), key=lambda each: each.cost):
            trial = bench.run(machine.probe, program, bench.careful_style(machine, program))
            if not trial.regresses:
                trials.append(trial)
            if not trial.failing and trial.worst <= SAFE_SHARE:
                break
        return min(trials, key=_rank, default=None)

    def _audit(self, code: str) -> tuple[Result, ...]:
        """The kernel's own audit, and the probe besides, so that no known failure is missed."""
        bench = self.bench
        points = self.points
        kernel = with_code(bench.kernel, code)
        return audit_kernels([kernel], bench.builder, bench.scheduler, lambda _: points).results


def _rank(trial: Trial) -> tuple[bool, float]:
    if trial.failing:
        return True, trial.failing + 2 * _TO_IMPROVE.piece * len(trial.program.pieces)
    return False, max(trial.worst, SAFE_SHARE)


def mend(bench: Bench, seeds: Sequence[Term]) -> tuple[Audited | None, Audited | None]:
    """The best code, and if that had to resort to float64, the best that does without."""
    mender = Mender(bench, seeds)
    dtypes = (bench.kernel.dtype, *bench.kernel.arguments.values())
    if F64 in dtypes:
        return mender.best_in(F64), None
    narrow = mender.best_in(F32)
    if (narrow and narrow.passed) or F64.name not in bench.language.types:
        return narrow, None
    wide = mender.best_in(F64)
    if wide and (not narrow or _failing_regimes(wide.results) < _failing_regimes(narrow.results)):
        return wide, narrow
    return narrow, None
