"""`check`: audit, and compare with the baseline."""

from collections.abc import Iterator, Sequence

from ulpcheck.gate.baseline.criteria import criteria_of
from ulpcheck.gate.baseline.entry import Baseline, Entry, Key
from ulpcheck.gate.baseline.make_entry import key_of
from ulpcheck.gate.changes import Change, ConfigEdits, NextStep, Remark, Topic
from ulpcheck.gate.compare import config_edits
from ulpcheck.gate.compare.budgets import broken_budgets, faults, judged_nothing
from ulpcheck.gate.compare.comparison import compare, incomparable
from ulpcheck.gate.measure.audits import (
    CheckContext,
    audit_project,
    current_settings,
    measure,
)
from ulpcheck.gate.older_formulas import with_recorded_reference
from ulpcheck.gate.project import Project, absent, selected, untuned
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report, Result


def measure_and_compare(result: Result, entry: Entry, context: CheckContext) -> list[Change]:
    """How one result differs from its entry."""
    kernel = result.definition
    old, new = entry.criteria, criteria_of(kernel, result.build)
    if edit := config_edits.other_function(old, new, kernel):
        return incomparable(result, entry, edit)
    recorded, family = entry.built.get("backend", ""), context.builder.environment([kernel]).family
    if recorded != family:
        before, after = (name or "CUDA or Python" for name in (recorded, family))
        return incomparable(result, entry, Remark(Topic.OTHER_BACKEND, (), before, after))
    other_cells = bool(config_edits.other_cells(old, new, kernel))
    return compare(measure(result, entry, other_cells, context))


def _check_result(
    project: Project, result: Result, entry: Entry | None, context: CheckContext
) -> list[Change]:
    if judged_nothing(result):
        return []
    if not entry:
        unguarded = Change("failure", Remark(Topic.NO_ENTRY), result, next_step=NextStep.UPDATE)
        return [unguarded, *broken_budgets(result)]
    found = measure_and_compare(result, entry, context)
    settings = current_settings(project, result)
    for edit in config_edits.weaker_settings(entry.settings, settings):
        found.append(Change("failure", ConfigEdits((edit,)), result, next_step=NextStep.UPDATE))
    for edit in config_edits.unrecorded_settings(entry.settings, settings):
        found.append(Change("note", ConfigEdits((edit,)), result, next_step=NextStep.UPDATE))
    if entry.key[0] != result.kernel:
        renamed = Remark(Topic.RENAMED, before=entry.key[0])
        found.append(Change("note", renamed, result, next_step=NextStep.UPDATE_ALL))
    return found


def _renamed(baseline: Baseline, report: Report, dropped: Sequence[Entry]) -> dict[Key, Entry]:
    """For each new name, the dropped entry that has the very same code."""
    left, found = list(dropped), {}
    for result in report.results:
        if key_of(result) not in baseline:
            twins = (e for e in left if e.key[1:] == key_of(result)[1:])
            if entry := next((e for e in twins if e.built.get("code") == result.code), None):
                found[key_of(result)] = entry
                left.remove(entry)
    return found


def _entry_for(result: Result, entries: Baseline) -> Entry | None:
    """A result's entry. The first release had one for all of an autotuned kernel's configs."""
    entry, shared = entries.get(key_of(result)), entries.get(untuned(key_of(result)))
    if not entry and result.build.mode.tuning and shared and shared.settings is None:
        return shared
    return entry


def _changes(project: Project, report: Report, context: CheckContext) -> Iterator[Change]:
    baseline, update = project.baseline, NextStep.UPDATE_ALL
    if baseline is None:
        yield Change("note", Remark(Topic.NO_BASELINE, (str(project.path),)), next_step=update)
        for result in report.results:
            yield from broken_budgets(result)
        return
    dropped, unselected = absent(project, report)
    renamed = _renamed(baseline, report, dropped)
    entries = {**baseline, **renamed}

    def check(result: Result) -> list[Change]:
        return _check_result(project, result, _entry_for(result, entries), context)

    for own in context.scheduler.map(check, report.results):
        yield from own
    # A kernel that left a group is no longer selected by it, so every job looks at all of them.
    for key in sorted(entries.keys() & project.declared.keys()):
        for edit in config_edits.left_groups(entries[key].settings, project.groups(key)):
            yield Change("failure", ConfigEdits((edit,)), key, next_step=update)
    for entry in dropped:
        if entry not in renamed.values():
            edits = ConfigEdits((Remark(Topic.DROPPED),))
            yield Change("failure", edits, entry.key, next_step=update)
    if unselected:
        names = tuple(" ".join(entry.key) for entry in unselected)
        yield Change("note", Remark(Topic.NOT_SELECTED, names))
    # A matrix of jobs that each name their kernels would never come to a new one.
    if missed := project.declared.keys() - baseline.keys() - selected(report, project.declared):
        names = tuple(" ".join(key) for key in sorted(missed))
        yield Change("note", Remark(Topic.NOT_COVERED, names), next_step=update)


def incomplete(report: Report) -> list[Change]:
    """The failure of a check in which some kernel could not be audited, if there was one."""
    names = tuple(f"{each.name} {each.dtype}" for each in report.skipped)
    return [Change("failure", Remark(Topic.NOT_AUDITED, names))] if names else []


def check_project(
    project: Project, kernels: Sequence[Kernel], context: CheckContext
) -> tuple[Report, list[Change]]:
    """Audit the kernels and compare them with the baseline. Any failure fails the gate."""
    kept = [with_recorded_reference(project, kernel) for kernel in kernels]
    judged = [own or kernel for own, kernel in zip(kept, kernels, strict=True)]
    report = audit_project(project, judged, context, repeat_search=False)
    found = [each for result in report.results for each in faults(result)]
    older = {(kernel.name, kernel.dtype.name): kernel.reference.text for kernel in kept if kernel}
    for result in report.results:
        if text := older.get(key_of(result)[:2]):
            remark = Remark(Topic.FORMULA_KEPT, before=text)
            found.append(Change("note", remark, result, next_step=NextStep.UPDATE))
    return report, [*incomplete(report), *_changes(project, report, context), *found]
