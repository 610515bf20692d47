"""A scan from end to end: read each unit, audit what it defines, and rank the findings."""

import functools
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.errors import UsageError
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.result import Environment, Report, Skipped
from ulpcheck.model.scan import AuditedFunction, Scan
from ulpcheck.scan.auditing import Options, Outcome, audit_targets
from ulpcheck.scan.findings import ranked
from ulpcheck.scan.languages import LANGUAGES
from ulpcheck.scan.reasons import reason_for
from ulpcheck.scan.targets import Target, find_targets
from ulpcheck.scan.tree import skipped_file
from ulpcheck.scan.units import Unit
from ulpcheck.scan.workers import WorkerLost, Workers

Progress = Callable[[float, float, str], None]  # The work done and expected, and what it is of.

_LEAST_SHARE = 32  # Calls. A file with fewer for each idle worker is not worth compiling twice.
_MOST_SHARE = 400  # Calls, so that one compile and one loss stay small.
_NOT_INCLUDED = "No #include can name it. Rename it or its folder, without quotes and brackets."


@dataclass(frozen=True)
class _Survey:
    unit: Unit
    targets: Sequence[Target] = ()
    unread: Sequence[Unit] = ()  # Its headers that it did not get to, each on its own.
    skipped: Sequence[Skipped] = ()


def _failed_survey(unit: Unit, reason: str) -> _Survey:
    headers = [unit.alone(path) for path in unit.files if path != unit.path]
    return _Survey(unit, (), headers, [skipped_file(unit.path, f"It cannot be read: {reason}")])


def _survey(unit: Unit, arch: str) -> Iterator[_Survey]:
    try:
        code = LANGUAGES[unit.language].read(unit, arch)
        targets = find_targets(unit, code)
    except Exception as error:
        yield _failed_survey(unit, str(reason_for(error)))
        return
    unread = [path for path in unit.files if path.as_posix() not in code.texts]
    lost = [skipped_file(unit.path, _NOT_INCLUDED)] if unit.path in unread else []
    yield _Survey(unit, targets, [unit.alone(path) for path in unread if path != unit.path], lost)


def _in_dtypes(target: Target, dtypes: Collection[str]) -> Target:
    if not dtypes:
        return target
    return replace(target, calls=tuple(call for call in target.calls if call.dtype in dtypes))


def _calls(targets: Sequence[Target]) -> int:
    return sum(len(target.calls) for target in targets)


def _shares(surveys: Sequence[_Survey], workers: int) -> list[tuple[Unit, Sequence[Target]]]:
    """The work to hand out, the largest first. A file is split only so that no worker idles."""
    fair = -(-sum(_calls(each.targets) for each in surveys) // workers)
    size = min(max(fair, _LEAST_SHARE), _MOST_SHARE)
    shares: list[tuple[Unit, Sequence[Target]]] = []
    for survey in surveys:
        targets = [target for target in survey.targets if target.calls]
        count = min(-(-_calls(targets) // size), len(targets))
        targets.sort(key=lambda own: (-len(own.calls), own.calls[0].dtype))
        shares += [(survey.unit, targets[at::count]) for at in range(count)]
    return sorted(shares, key=lambda share: -_calls(share[1]))


def _environment(functions: Sequence[AuditedFunction], builder: Builder) -> Environment:
    """What ran the first function, with the notes of all that ran any."""
    every = [own.environment for each in functions for own in each.results if own.environment]
    notes = " ".join(dict.fromkeys(own.note for own in every if own.note))
    return replace(every[0], note=notes) if every else builder.environment([])


class Scanner:
    """`dtypes` are those to audit, or empty for all."""

    def __init__(
        self, options: Options, dtypes: Collection[str], workers: Workers, progress: Progress | None
    ) -> None:
        self._options, self._dtypes, self._workers = options, dtypes, workers
        self._progress, self._lock = progress, threading.Lock()
        self._done, self._expected, self._what = 0, 0, ""

    def _begin(self, expected: int, what: str) -> None:
        self._done, self._expected, self._what = -1, expected, what
        self._advance()

    def _advance(self) -> None:
        with self._lock:
            self._done += 1
            if self._progress:
                self._progress(self._done, self._expected, self._what)

    def _read(self, unit: Unit) -> list[_Survey]:
        try:
            (survey,) = self._workers.run(functools.partial(_survey, unit, self._options.arch))
        except WorkerLost as error:
            survey = _failed_survey(unit, str(error))
        targets = [_in_dtypes(target, self._dtypes) for target in survey.targets]
        others = [own for header in survey.unread for own in self._read(header)]
        return [replace(survey, targets=targets), *others]

    def _read_and_count(self, unit: Unit) -> list[_Survey]:
        surveys = self._read(unit)
        self._advance()
        return surveys

    def _audit(self, unit: Unit, targets: Sequence[Target]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        try:
            work = functools.partial(audit_targets, unit, self._options, targets)
            for outcome in self._workers.run(work):
                outcomes.append(outcome)
                self._advance()
        except WorkerLost as error:
            # Halving what is left finds the function that is to blame.
            left = targets[len(outcomes) :]
            if len(left) > 1:
                half = len(left) // 2
                outcomes += self._audit(unit, left[:half]) + self._audit(unit, left[half:])
            elif left:
                lost = Skipped(left[0].name, "", left[0].location, UsageError(str(error)))
                outcomes.append(Outcome(skipped=(lost,)))
                self._advance()
        return outcomes

    def scan(self, units: Sequence[Unit], unread: Sequence[Skipped], builder: Builder) -> Scan:
        """Audit the units. `unread` are the files that were skipped before they became one."""
        threads = Scheduler(self._workers.count)
        self._begin(len(units), "files read")
        surveys = [own for found in threads.map(self._read_and_count, units) for own in found]
        skipped = [*unread, *(own for survey in surveys for own in survey.skipped)]
        for target in (target for survey in surveys for target in survey.targets):
            if target.error:
                skipped.append(Skipped(target.name, "", target.location, target.error))
        shares = _shares(surveys, self._workers.count)
        self._begin(sum(len(targets) for _, targets in shares), "functions audited")
        audited = threads.map(lambda share: self._audit(*share), shares)
        outcomes = [outcome for own in audited for outcome in own]
        skipped += [own for outcome in outcomes for own in outcome.skipped]
        skipped.sort(key=lambda own: (own.location.file, own.location.line, own.name))
        functions = ranked(own for outcome in outcomes for own in outcome.functions)
        results = tuple(result for function in functions for result in function.results)
        report = Report(_environment(functions, builder), results, tuple(skipped))
        return Scan(tuple(functions), report)
