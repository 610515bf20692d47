"""The gate's measurements. This is its only module that calls the auditor."""

import dataclasses
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.auditor.audit import audit_kernel
from ulpcheck.auditor.inputs.plan import HOST_SAMPLES, SAMPLES
from ulpcheck.auditor.inputs.sets import MOST_INPUTS, domain
from ulpcheck.auditor.many import audit_or_skip
from ulpcheck.auditor.rows.spot_checks import can_run_again
from ulpcheck.auditor.spot_checks import (
    MOST_SURVEYED,
    examples_at,
    own_inputs_checksum,
    run_again,
    survey,
    survey_of_correct_rounding,
)
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.frontends.builder import Builder
from ulpcheck.gate.baseline.criteria import as_recorded, criteria_of, how_built
from ulpcheck.gate.baseline.entry import SAMPLE, Baseline, Entry, Settings, TypicalErrors
from ulpcheck.gate.baseline.make_entry import (
    carry_over,
    digest_text,
    key_of,
    kind_of,
    make_entry,
    sample_settings,
    settings_of,
)
from ulpcheck.gate.baseline.typical import Survey, pool_errors, to_record
from ulpcheck.gate.measure.measurement import Measurement, Rechecked, is_new_code
from ulpcheck.gate.project import Project
from ulpcheck.model.kernel import Build, Coverage, Kernel
from ulpcheck.model.result import EXHAUSTIVE, Report, Result
from ulpcheck.model.tally import Witness


@dataclass(frozen=True)
class CheckContext:
    """Where one `check` runs its kernels, and on which threads."""

    builder: Builder
    scheduler: Scheduler


def _entry(baseline: Baseline | None, kernel: Kernel, build: Build) -> Entry | None:
    return (baseline or {}).get((kernel.name, kernel.dtype.name, build.mode.name))


def audit_project(
    project: Project, kernels: Sequence[Kernel], context: CheckContext, *, repeat_search: bool
) -> Report:
    """Audit each kernel on its own inputs and on the baseline's worst, or list it as skipped."""

    def worst_inputs(kernel: Kernel) -> list[Witness]:
        entries = (_entry(project.baseline, kernel, build) for build in kernel.builds)
        return [
            stored.witness
            for entry in entries
            if entry
            and entry.criteria.arguments == kernel.arguments
            and bool(entry.criteria.rows) == bool(kernel.rows)
            for own in entry.worst.values()
            for stored in own
        ]

    def audit(kernel: Kernel, scheduler: Scheduler) -> list[Result]:
        if not repeat_search:
            kernel = _without_repeated_search(project, kernel, context)
        return audit_kernel(kernel, context.builder, scheduler, worst_inputs)

    return audit_or_skip(kernels, context.builder, context.scheduler, audit)


def _without_repeated_search(project: Project, kernel: Kernel, context: CheckContext) -> Kernel:
    """Switch off a kernel's search if the baseline holds the same search of the same code.

    The search is most of the work, and it would only find the recorded inputs again.
    """
    coverage, device = kernel.coverage, context.builder.backend.device

    def is_recorded(build: Build) -> bool:
        entry = _entry(project.baseline, kernel, build)
        if not entry or not (record := entry.records.get(SAMPLE)):
            return False
        return (
            record.settings == sample_settings(coverage, coverage.samples or SAMPLES)
            and (device.backend == "emulator" or device.name == record.device)
            and entry.criteria == criteria_of(kernel, build)
            and "code" in entry.built
            and entry.built["code"] == context.builder.built(kernel, build).code_hash
        )

    if kernel.known_reference and coverage.search != 0 and all(map(is_recorded, kernel.builds)):
        return dataclasses.replace(kernel, coverage=dataclasses.replace(coverage, search=0))
    return kernel


def _in_own_mode(result: Result) -> Kernel:
    return dataclasses.replace(result.definition, builds=(result.build,))


def _audit_again(kernel: Kernel, coverage: Coverage, context: CheckContext) -> list[Result]:
    other = dataclasses.replace(kernel, coverage=coverage)
    return audit_kernel(other, context.builder, context.scheduler, None)


def _survey(kernel: Kernel, samples: int, context: CheckContext) -> Survey:
    return pool_errors(survey(kernel, context.builder.runner(kernel, kernel.builds[0]), samples))


def _recheck_worst(kernel: Kernel, entry: Entry, context: CheckContext) -> list[Rechecked]:
    """Run the entry's worst inputs again. `kernel` has only the entry's mode."""
    kept = [(index, stored) for index, own in entry.worst.items() for stored in own]
    if kernel.rows:
        kept = [(index, stored) for index, stored in kept if can_run_again(kernel, stored.witness)]
    if not kept:
        return []
    (build,) = kernel.builds
    old = [stored.witness for _, stored in kept]
    new = run_again(kernel, context.builder.runner(kernel, build), old)
    before = examples_at(kernel, build, old)
    after = before if old == new else examples_at(kernel, build, new)
    return [
        Rechecked(index, stored.ulp, was, now, witness)
        for (index, stored), was, now, witness in zip(kept, before, after, new, strict=True)
    ]


def _recover_typical(kernel: Kernel, entry: Entry) -> TypicalErrors | None:
    """The typical errors of an entry that stored none, in the regimes where its digests show them.

    Suppose that every result was correctly rounded, but for the entry's worst inputs. If those
    results have a regime's recorded digest, then they are the ones that the old code gave there.
    """
    record = entry.records.get(EXHAUSTIVE)
    worst = (stored.witness for own in entry.worst.values() for stored in own)
    if not record or not (found := survey_of_correct_rounding(kernel, worst)):
        return None
    errors, digests = found
    supposed = to_record(pool_errors(errors))
    lines = {
        index: supposed.lines.get(index, ())
        for index, recorded in record.regimes.items()
        if digest_text(digests[index]) == recorded.digest
    }
    return dataclasses.replace(supposed, lines=lines)


def measure(result: Result, entry: Entry, other_cells: bool, context: CheckContext) -> Measurement:
    """Run whatever `result` lacks of the inputs that the entry's figures are of.

    `other_cells` says that the range or the regimes have changed, so that the old ones are needed.
    """
    kernel = _in_own_mode(result)
    if other_cells:
        kernel = as_recorded(kernel, entry.criteria)
    rechecked = _recheck_worst(kernel, entry, context)
    environment = context.builder.environment([kernel])
    built = how_built(result, environment)
    new_code = is_new_code(entry, built, rechecked)

    record, on_record = entry.records.get(kind_of(result)), result
    # New code meets the baseline's own search too, so that a shorter one excuses nothing.
    other_search = new_code and record and record.settings != settings_of(result)
    if other_cells or not record or record.plan != result.plan.name or other_search:
        record = entry.records.get(SAMPLE) or entry.records[EXHAUSTIVE]
        seed, samples = record.settings.get("seed", 0), record.settings.get("samples")
        search = record.settings.get("search") if new_code else 0
        (on_record,) = _audit_again(
            kernel, Coverage(samples is None, samples, seed, search), context
        )

    measurement = Measurement(
        entry=entry,
        record=record,
        result=result,
        on_record=on_record,
        fullest=on_record if other_cells else result,
        rechecked=rechecked,
        criteria=criteria_of(result.definition, result.build),
        built=built,
        device=environment.device,
        can_sweep=not kernel.rows and domain(result.definition).count <= MOST_INPUTS,
        exact=lambda witness: examples_at(kernel, kernel.builds[0], [witness])[0],
    )
    if measurement.changed and (before := entry.typical or _recover_typical(kernel, entry)):
        after = _survey(kernel, before.samples, context)
        if after.plan == before.plan:
            return dataclasses.replace(measurement, typical_before=before, typical_after=after)
    return measurement


def current_settings(project: Project, result: Result) -> Settings:
    """What the config says. A job's options are left out, since jobs may differ in coverage."""
    key, allow_growth = key_of(result), result.definition.allow_growth
    declared = project.declaration(key)
    if not declared:
        return Settings(allow_growth)
    count, checksum = own_inputs_checksum(declared)
    exhaustive = bool(declared.coverage.exhaustive)
    return Settings(allow_growth, exhaustive, count, checksum, project.groups(key))


def _sample_size(project: Project, result: Result) -> int | None:
    """The size that an option or the config asks for, if either does."""
    declared = project.declaration(key_of(result)) or result.definition
    return result.definition.coverage.samples or declared.coverage.samples


def samples_beside(
    project: Project, results: Sequence[Result], context: CheckContext
) -> list[Result]:
    """For each exhaustive result, the sample that a machine with no GPU would take."""

    def sample(result: Result) -> list[Result]:
        kernel, samples = result.definition, _sample_size(project, result)
        if domain(kernel).count <= (samples or HOST_SAMPLES):
            return []  # Every machine tries all of so few inputs.
        coverage = dataclasses.replace(kernel.coverage, exhaustive=False, samples=samples)
        return _audit_again(kernel, coverage, context)

    # An audit runs all of a kernel's modes, so one result stands for them.
    swept = {(result.kernel, result.dtype): result for result in results if result.plan.exhaustive}
    audits = context.scheduler.map(sample, swept.values())
    return [result for own in audits for result in own if not result.plan.exhaustive]


def new_entry(project: Project, results: Sequence[Result], context: CheckContext) -> Entry:
    """The entry that an update stores. `results` are of one kernel in one mode."""
    result = results[0]
    key, kernel = key_of(result), _in_own_mode(result)
    environment = context.builder.environment([result.definition])
    judge = functools.partial(examples_at, kernel, result.build)
    samples = min(_sample_size(project, result) or MOST_SURVEYED, MOST_SURVEYED)
    new = dataclasses.replace(
        make_entry(results, environment, bool(project.declaration(key)), judge),
        settings=current_settings(project, result),
        typical=to_record(_survey(kernel, samples, context)),
    )
    old = (project.baseline or {}).get(key)
    if not old or old.criteria != new.criteria:
        return new
    if is_new_code(old, new.built, _recheck_worst(kernel, old, context)):
        return new
    return carry_over(old, new)
