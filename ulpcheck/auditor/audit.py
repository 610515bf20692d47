"""An audit from end to end: compile, sweep, search, confirm."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence

from ulpcheck.auditor.checks.elementwise import require_elementwise
from ulpcheck.auditor.checks.hazards import is_unsteady, undefined_behaviour
from ulpcheck.auditor.checks.lane_check import UNSTEADY, changed_results
from ulpcheck.auditor.checks.rules import broken_rules
from ulpcheck.auditor.inputs.plan import plan_inputs
from ulpcheck.auditor.inputs.sets import InputSet, Points, points_in_domain
from ulpcheck.auditor.inputs.user_cases import own_inputs
from ulpcheck.auditor.judge.tallying import Screened, argument_bits, join, resolve_doubts
from ulpcheck.auditor.modelled import with_model_notes
from ulpcheck.auditor.rows.audit import audit_rows
from ulpcheck.auditor.search import search
from ulpcheck.auditor.singled_out.choice import try_singled_out
from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.verdict import build_result
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Plan, Report, Result
from ulpcheck.model.tally import Tally, Witness, merge

# The inputs that a search tries by default.
SEARCH = 1 << 21
HOST_SEARCH = 1 << 17  # Where only NumPy can judge.

# Inputs that a kernel's audit must try besides its own, such as a baseline's worst.
Extra = Callable[[Kernel], Points | Sequence[Witness]]


def _search_effort(sweeper: Sweeper, plan: Plan) -> int:
    """How many inputs the search tries in each mode."""
    if plan.exhaustive:
        return 0
    if sweeper.kernel.coverage.search is not None:
        return sweeper.kernel.coverage.search
    return SEARCH if sweeper.stages else HOST_SEARCH


def _sweep_all(sweeper: Sweeper, parts: Iterable[InputSet]) -> list[Tally]:
    """Each mode's tally, with its doubts resolved. The list is empty if there is no input."""
    kernel = sweeper.kernel
    modes = range(len(kernel.builds))
    # Hard points are kept apart, so that many random doubts never crowd them out.
    groups: dict[bool, list[Screened]] = {}
    for part in parts:
        if not part.count:
            continue
        latest, is_points = sweeper.sweep(part, modes), isinstance(part, Points)
        if is_points in groups:
            latest = [join(kernel, pair) for pair in zip(groups[is_points], latest, strict=True)]
        groups[is_points] = latest
    if not groups:
        return []
    with sweeper.scheduler.python_lock:
        return [
            merge([resolve_doubts(kernel, build, group[mode]) for group in groups.values()])
            for mode, build in enumerate(kernel.builds)
        ]


def _added_inputs(kernel: Kernel, extra: Extra | None) -> Iterator[Points]:
    yield from own_inputs(kernel)
    added = extra(kernel) if extra else ()
    if isinstance(added, Points):
        yield added
    elif added:
        yield points_in_domain(kernel, argument_bits(kernel, added))


def audit_kernel(
    kernel: Kernel, builder: Builder, scheduler: Scheduler, extra: Extra | None
) -> list[Result]:
    """Audits one kernel, and returns a result for each of its modes."""
    scheduler.advance()
    built = scheduler.map(lambda build: builder.built(kernel, build), kernel.builds)
    if (tuned := builder.in_each_tuning(kernel)) is not kernel:
        return audit_kernel(tuned, builder, scheduler, extra)
    if kernel.rows:
        witnesses = extra(kernel) if extra else ()
        assert not isinstance(witnesses, Points)
        return list(map(with_model_notes, audit_rows(kernel, built, scheduler, witnesses), built))
    runners = [each.runner for each in built]
    sweeper = Sweeper(kernel, runners, scheduler)
    stages = sweeper.stages
    with scheduler.python_lock:
        parts, plan = plan_inputs(kernel, bool(stages), bool(stages and stages.on_gpu))
    require_elementwise(kernel, runners, parts[0])
    effort = _search_effort(sweeper, plan)
    scheduler.expect((sum(part.count for part in parts) + effort) * len(runners))
    # First, since a file that cannot be read should not wait for a long sweep.
    added = _sweep_all(sweeper, _added_inputs(kernel, extra))
    sampled = _sweep_all(sweeper, parts)
    singled = [] if plan.exhaustive else try_singled_out(sweeper, sampled)
    results = []
    for mode, swept in enumerate(sampled):
        build, runner = kernel.builds[mode], runners[mode]
        found = []
        # The search never starts from added inputs, so that a baseline cannot change what it finds.
        if effort and (worst := search(sweeper, mode, swept, effort)).count:
            found.append(resolve_doubts(kernel, build, sweeper.sweep(worst, [mode])[0]))
        if added:
            found.append(added[mode])
        singled_out = singled[mode] if singled else None
        if singled_out:
            found.append(singled_out.everything)
        warnings = list(runner.warnings)
        if changed := changed_results(kernel, build, runner, merge([swept, *found]), parts[0]):
            found.append(changed)
            warnings.append(UNSTEADY)
        with scheduler.python_lock:
            result = build_result(
                kernel,
                build,
                swept,
                merge(found) if found else None,
                plan=plan,
                code=built[mode].code_hash,
                warnings=warnings,
                broken_rules=(*broken_rules(build, runner.module), *undefined_behaviour(runner)),
                unsteady=is_unsteady(runner),
            )
        if singled_out:
            every = (*result.warnings, *singled_out.warnings)
            others = [tally for tally in found if tally is not singled_out.everything]
            other_finds = merge([swept.emptied(), *others])
            result = dataclasses.replace(
                result, singled_out=singled_out, other_finds=other_finds, warnings=every
            )
        results.append(with_model_notes(result, built[mode]))
    return results


def audit_kernels(
    kernels: Sequence[Kernel],
    builder: Builder,
    scheduler: Scheduler | None = None,
    extra: Extra | None = None,
) -> Report:
    """Audits the kernels side by side. The first error ends them all."""
    for kernel in kernels:
        kernel.require_reference()
    shared = scheduler or Scheduler()
    results = shared.map(lambda kernel: audit_kernel(kernel, builder, shared, extra), kernels)
    return builder.report(result for own in results for result in own)
