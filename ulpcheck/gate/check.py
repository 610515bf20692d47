"""`check`: audit, and compare with the baseline."""

import dataclasses
from collections.abc import Iterator, Sequence

from ulpcheck.auditor.audit import SAMPLES
from ulpcheck.gate.budgets import broken_budgets, faults, judged_nothing
from ulpcheck.gate.compare import ASK_TO_RECORD, compare
from ulpcheck.gate.context import Trial, finding
from ulpcheck.gate.criteria import terms_of
from ulpcheck.gate.entry import SAMPLE, Entry, Key
from ulpcheck.gate.make_entry import key_of, sample_settings
from ulpcheck.gate.project import Project, absent, audit_project
from ulpcheck.gate.settings import current_settings, groups_of, left_groups, outdated, weaker
from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.phrases import project_command
from ulpcheck.model.result import Report, Result


def _renamed(project: Project, report: Report, dropped: Sequence[Entry]) -> dict[Key, Entry]:
    """For a new name, the dropped entry that has the very same code."""
    left, found = list(dropped), {}
    for result in report.results:
        if key_of(result) not in (project.baseline or {}):
            twins = (e for e in left if e.key[1:] == key_of(result)[1:])
            if entry := next((e for e in twins if e.built.get("code") == result.code), None):
                found[key_of(result)] = entry
                left.remove(entry)
    return found


def _against(project: Project, result: Result, entry: Entry | None, trial: Trial) -> list[Finding]:
    update = trial.check_command(result, "--update")
    if judged_nothing(result):
        return []
    if not entry:
        text = "It is not in the baseline, so nothing guards it against regressions. Record it."
        return [finding("failure", result, text, run=update), *broken_budgets(result)]
    found = compare(result, entry, trial)
    settings = current_settings(project, key_of(result), result.definition)
    for text in weaker(entry.settings, settings):
        found.append(finding("failure", result, f"{text} {ASK_TO_RECORD}", run=update))
    for text in outdated(entry.settings, settings):
        found.append(finding("note", result, f"{text} {ASK_TO_RECORD}", run=update))
    if entry.key != key_of(result):
        text = f'It was compared with "{entry.key[0]}", which had the same code. Record the name.'
        everything = project_command(result.definition.origin.file, *trial.words(), "--update")
        found.append(finding("note", result, text, run=everything))
    return found


def _findings(project: Project, report: Report, trial: Trial) -> Iterator[Finding]:
    baseline = project.baseline
    update = project_command(project.config.path, *trial.words(), "--update")
    if baseline is None:
        text = f"Nothing was compared: there is no baseline at {project.path}."
        yield Finding("note", f"{text} Only budgets were checked.", command=update)
        yield from (each for result in report.results for each in broken_budgets(result))
        return
    dropped, unselected = absent(project, report)
    renamed = _renamed(project, report, dropped)
    entries = {**baseline, **renamed}
    for own in trial.work.map(
        lambda result: _against(project, result, entries.get(key_of(result)), trial), report.results
    ):
        yield from own
    # A kernel that left a group is no longer selected by it, so every job looks at all of them.
    for key in sorted(entries.keys() & project.declared.keys()):
        for text in left_groups(entries[key].settings, groups_of(project, key)):
            yield Finding("failure", f"{text} {ASK_TO_RECORD}", *key, "", update)
    for entry in dropped:
        if entry not in renamed.values():
            text = "It is in the baseline, but was dropped from the config."
            yield Finding("failure", f"{text} {ASK_TO_RECORD}", *entry.key, "", update)
    if unselected:
        names = ", ".join(" ".join(entry.key) for entry in unselected)
        text = f"Not checked, since neither the config nor this command names them: {names}."
        yield Finding("note", text)
    # A matrix of jobs that each name their kernels would never come to a new one.
    if missed := project.declared.keys() - baseline.keys() - set(map(key_of, report.results)):
        names = ", ".join(map(" ".join, sorted(missed)))
        yield Finding("note", f"Neither checked nor in the baseline: {names}.", command=update)


def _without_repeats(project: Project, kernel: Kernel, trial: Trial) -> Kernel:
    """The search is most of the work, and in the very same code it finds what was recorded."""
    coverage, builder = kernel.coverage, trial.builder

    def searched(build: Build) -> bool:
        entry = (project.baseline or {}).get((kernel.name, kernel.dtype.name, build.mode.name))
        record = entry.records.get(SAMPLE) if entry else None
        return bool(
            entry
            and record
            and record.settings == sample_settings(coverage, SAMPLES)
            and (
                builder.backend.device.backend == "emulator"
                or builder.backend.device.name == record.device
            )
            and entry.terms == terms_of(kernel, build)
            and entry.built.get("code") == builder.built(kernel, build).code_hash
        )

    if kernel.reference and coverage.search != 0 and all(map(searched, kernel.builds)):
        return dataclasses.replace(kernel, coverage=dataclasses.replace(coverage, search=0))
    return kernel


def check_project(project: Project, kernels: Sequence[Kernel], trial: Trial) -> tuple[Report, Gate]:
    kernels = trial.work.map(lambda kernel: _without_repeats(project, kernel, trial), kernels)
    report = audit_project(project, kernels, trial)
    found = [each for result in report.results for each in faults(result)]
    return report, Gate((*_findings(project, report, trial), *found))
