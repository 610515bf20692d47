"""`check --update`: audit, and record the baseline."""

import dataclasses
from collections.abc import Iterator, Sequence

from ulpcheck.auditor.audit import HOST_SAMPLES
from ulpcheck.auditor.inputs.plan import domain
from ulpcheck.gate.budgets import broken_budgets, faults, judged_nothing
from ulpcheck.gate.compare import ASK_TO_RECORD, compare
from ulpcheck.gate.context import Trial, finding
from ulpcheck.gate.entry import SAMPLE, Baseline, Entry, Key, TypicalErrors
from ulpcheck.gate.make_entry import carry_over, key_of, make_entry
from ulpcheck.gate.project import Project, absent, audit_project
from ulpcheck.gate.recheck_worst import retry
from ulpcheck.gate.settings import current_settings, left_groups, weaker
from ulpcheck.gate.store import update_baseline
from ulpcheck.gate.typical import MOST_SAMPLES, survey, to_record
from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import EXHAUSTIVE, Report, Result


def _samples(project: Project, results: Sequence[Result], trial: Trial) -> dict[Key, Result]:
    """For each exhaustive result, the sample that a machine with no GPU would take."""

    def sample(first: Result) -> list[Result]:
        kernel = first.definition
        samples = kernel.coverage.samples
        if declared := project.declared.get(key_of(first)):
            samples = samples or declared.coverage.samples
        if domain(kernel).count <= (samples or HOST_SAMPLES):
            return []
        coverage = dataclasses.replace(kernel.coverage, exhaustive=False, samples=samples)
        return trial.again(kernel, coverage)

    swept = {key_of(r)[:2]: r for r in results if r.plan.exhaustive}
    found = (result for own in trial.work.map(sample, swept.values()) for result in own)
    return {key_of(result): result for result in found if not result.plan.exhaustive}


def _typical_errors(project: Project, result: Result, trial: Trial) -> TypicalErrors:
    kernel = dataclasses.replace(result.definition, builds=(result.build,))
    declared = project.declared.get(key_of(result), kernel)
    samples = kernel.coverage.samples or declared.coverage.samples or MOST_SAMPLES
    return to_record(survey(kernel, trial.builder, min(samples, MOST_SAMPLES)))


def _outdated(old: Entry, result: Result, new: Entry, trial: Trial) -> bool:
    """Whether a worst input gives other bits, though all that is known of the code is the same."""
    kernel = dataclasses.replace(result.definition, builds=(result.build,))
    return old.terms == new.terms and any(own.differs for own in retry(kernel, old, trial.builder))


def _accepted(result: Result, old: Entry | None, trial: Trial) -> Iterator[Finding]:
    """What the update lets through, so that it is never let through unseen."""
    for each in compare(result, old, trial) if old else broken_budgets(result):
        if each.level == "improvement":
            yield dataclasses.replace(each, command="")
        elif each.level == "failure" or each.regime:
            text = f"Recorded: {each.text.removesuffix(ASK_TO_RECORD).rstrip()}"
            run = each.command if each.regime else ""
            yield dataclasses.replace(each, level="note", text=text, command=run)


def _lost_coverage(result: Result, old: Entry, new: Entry, trial: Trial) -> Iterator[Finding]:
    assert new.settings
    for text in (
        *weaker(old.settings, new.settings),
        *left_groups(old.settings, new.settings.groups),
    ):
        yield finding("note", result, f"Recorded: {text}")
    if EXHAUSTIVE in old.records.keys() - new.records.keys():
        text = "The exhaustive record no longer holds, so only a sample is recorded now."
        again = trial.check_command(result, "--update", exhaustive=True)
        yield finding("note", result, text, run=again)
    if SAMPLE in old.records.keys() & new.records.keys():
        was, now = (entry.records[SAMPLE].settings["samples"] for entry in (old, new))
        if now < was:
            yield finding("note", result, f"Recorded: the sample shrank from {was:,} to {now:,}.")


def update_project(
    project: Project, kernels: Sequence[Kernel], trial: Trial
) -> tuple[Report, Gate, bool]:
    """Also returns whether the file changed."""
    report = audit_project(project, kernels, trial)
    results = [result for result in report.results if not judged_nothing(result)]
    samples = _samples(project, results, trial)

    def record(result: Result) -> tuple[Entry, list[Finding]]:
        key, environment = key_of(result), trial.builder.environment([result.definition])
        covered = [result, *filter(None, [samples.get(key)])]
        new = dataclasses.replace(
            make_entry(covered, environment, key in project.declared),
            settings=current_settings(project, key, result.definition),
            typical=_typical_errors(project, result, trial),
        )
        old = (project.baseline or {}).get(key)
        if old and not _outdated(old, result, new, trial):
            new = carry_over(old, new)
        lost = _lost_coverage(result, old, new, trial) if old else ()
        return new, [*_accepted(result, old, trial), *lost]

    recorded = trial.work.map(record, results)
    names = {kernel.name for kernel in kernels}
    removed = [e.key for e in absent(project, report)[0] if project.whole or e.key[0] in names]
    found = (
        *(each for result in report.results for each in faults(result)),
        *(each for _, own in recorded for each in own),
        *(Finding("note", "Removed, since the config dropped it.", *key) for key in removed),
    )

    def change(current: Baseline) -> Baseline:
        kept = {key: entry for key, entry in current.items() if key not in removed}
        return kept | {entry.key: entry for entry, _ in recorded}

    return report, Gate(found), bool(recorded) and update_baseline(project.path, change)
