"""`check --update`: audit, and record the baseline."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from ulpcheck.gate.baseline.entry import SAMPLE, Baseline, Entry
from ulpcheck.gate.baseline.make_entry import key_of
from ulpcheck.gate.baseline.store import update_baseline
from ulpcheck.gate.changes import Change, NextStep, Remark, Topic
from ulpcheck.gate.check import incomplete, measure_and_compare
from ulpcheck.gate.compare.budgets import broken_budgets, faults, judged_nothing
from ulpcheck.gate.compare.config_edits import left_groups, weaker_settings
from ulpcheck.gate.measure.audits import CheckContext, audit_project, new_entry, samples_beside
from ulpcheck.gate.project import Project, absent
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import EXHAUSTIVE, Report, Result


def _accepted(changes: Iterable[Change]) -> Iterator[Change]:
    """What the update lets through, as notes, so that nothing is let through unseen."""
    for change in changes:
        if change.level == "improvement":
            yield dataclasses.replace(change, next_step=None)
        elif change.regime:
            yield dataclasses.replace(change, level="note", recorded=True)
        elif change.level == "failure":
            yield dataclasses.replace(change, level="note", recorded=True, next_step=None)


def _lost_coverage(result: Result, old: Entry, new: Entry) -> Iterator[Change]:
    """Notes on each way in which the new entry guards less than the old."""
    assert new.settings
    weaker = weaker_settings(old.settings, new.settings)
    for edit in (*weaker, *left_groups(old.settings, new.settings.groups)):
        yield Change("note", edit, result, recorded=True)
    if EXHAUSTIVE in old.records.keys() - new.records.keys():
        lost = Remark(Topic.EXHAUSTIVE_RECORD_LOST)
        yield Change("note", lost, result, next_step=NextStep.UPDATE_EXHAUSTIVE)
    if SAMPLE in old.records.keys() & new.records.keys():
        was, now = (entry.records[SAMPLE].settings["samples"] for entry in (old, new))
        if now < was:
            yield Change("note", Remark(Topic.SAMPLE_SHRANK, (), was, now), result, recorded=True)


def update_project(
    project: Project, kernels: Sequence[Kernel], context: CheckContext
) -> tuple[Report, list[Change], bool]:
    """Audit the kernels and store their entries. The last value is whether the file changed."""
    report = audit_project(project, kernels, context, repeat_search=True)
    results = [result for result in report.results if not judged_nothing(result)]
    samples = samples_beside(project, results, context)

    def record(result: Result) -> tuple[Entry, list[Change]]:
        key = key_of(result)
        new = new_entry(project, [result, *(s for s in samples if key_of(s) == key)], context)
        if not (old := (project.baseline or {}).get(key)):
            return new, list(_accepted(broken_budgets(result)))
        changes = measure_and_compare(result, old, context)
        return new, [*_accepted(changes), *_lost_coverage(result, old, new)]

    recorded = context.scheduler.map(record, results)
    names = {kernel.name for kernel in kernels}
    dropped, _ = absent(project, report)
    removed = [entry.key for entry in dropped if project.whole or entry.key[0] in names]
    if report.skipped:
        removed = []  # An entry that looks dropped may be a skipped kernel's, under its old name.
    found = [
        *incomplete(report),
        *(each for result in report.results for each in faults(result)),
        *(each for _, own in recorded for each in own),
        *(Change("note", Remark(Topic.REMOVED), key) for key in removed),
    ]

    def rewrite(current: Baseline) -> Baseline:
        kept = {key: entry for key, entry in current.items() if key not in removed}
        return kept | {entry.key: entry for entry, _ in recorded}

    return report, found, bool(recorded) and update_baseline(project.path, rewrite)
