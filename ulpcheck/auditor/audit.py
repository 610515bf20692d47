"""An audit from end to end: compile, sweep, search, confirm."""

import dataclasses
import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence

from ulpcheck.auditor.checks.elementwise import require_elementwise
from ulpcheck.auditor.checks.lane_check import UNSTEADY, changed_results
from ulpcheck.auditor.checks.rules import broken_rules
from ulpcheck.auditor.inputs.hard_inputs import with_hard_inputs
from ulpcheck.auditor.inputs.plan import MOST_INPUTS, Boxes, InputSet, Points, domain
from ulpcheck.auditor.inputs.sample import fixed_sample
from ulpcheck.auditor.inputs.user_cases import own_inputs
from ulpcheck.auditor.judge.tallying import Screened, join, resolve_doubts
from ulpcheck.auditor.search import search
from ulpcheck.auditor.singled_out.choice import try_singled_out
from ulpcheck.auditor.sweep.dispatch import Sweeper
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.auditor.verdict import build_result
from ulpcheck.errors import UsageError
from ulpcheck.frontends.builder import Builder
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Plan, Report, Result
from ulpcheck.model.tally import Tally, merge

# The same on every backend, so that a report and a baseline can move between them.
SAMPLES = 1 << 21
HOST_SAMPLES = 1 << 18  # Where only NumPy can judge.
SEARCH = 1 << 21

# Inputs that a kernel's audit must try besides its own, such as a baseline's worst.
Extra = Callable[[Kernel], Points | None]


def require_reference(kernel: Kernel) -> None:
    if kernel.reference is None:
        raise UsageError(
            f'Kernel "{kernel.name}" needs a reference, such as --ref "np.expm1(x)" or the key ref.'
        )


def plan_inputs(kernel: Kernel, compiled_judge: bool, on_gpu: bool) -> tuple[list[InputSet], Plan]:
    """What the counts will be made of, and a name that is equal only for equal inputs."""
    whole, coverage = domain(kernel), kernel.coverage
    if not whole.count:
        raise UsageError(f'The range of kernel "{kernel.name}" holds no input of its dtype.')
    if coverage.exhaustive and whole.count > MOST_INPUTS:
        raise UsageError(
            f'Kernel "{kernel.name}" has {whole.count:.1e} {kernel.dtype.name} inputs, and an '
            "exhaustive sweep takes at most 2^32. Narrow it with --range, or use --samples."
        )
    count = coverage.samples or (SAMPLES if compiled_judge else HOST_SAMPLES)
    unsaid = coverage.exhaustive is None and not coverage.samples
    swift = unsaid and on_gpu and compiled_judge
    if whole.count <= (
        MOST_INPUTS if coverage.exhaustive or swift else min(8 * count, MOST_INPUTS)
    ):
        return [whole], Plan("exhaustive")
    points, boxes = fixed_sample(kernel, count, coverage.seed)
    parts: list[InputSet] = [with_hard_inputs(kernel, points), *boxes]
    name = hashlib.sha256()
    for part in parts:
        tables = (part.starts, part.sizes) if isinstance(part, Boxes) else getattr(part, "args", ())
        name.update(b"".join(table.tobytes() for table in tables) + str(part.count).encode())
    return parts, Plan("sample", count, f"{coverage.seed}-{name.hexdigest()[:12]}")


def _sweep_all(sweeper: Sweeper, parts: Iterable[InputSet]) -> list[Tally]:
    """Each mode's tally, with its doubts settled. It is empty if there is no input."""
    kernel = sweeper.kernel
    modes = range(len(kernel.builds))
    # Hard points are kept apart, so that many random doubts never crowd them out.
    groups: dict[bool, list[Screened]] = {}
    for part in parts:
        if part.count:
            latest, kind = sweeper.sweep(part, modes), isinstance(part, Points)
            pairs = zip(groups[kind], latest, strict=True) if kind in groups else ()
            groups[kind] = [join(kernel, pair) for pair in pairs] or latest
    if not groups:
        return []
    with sweeper.scheduler.python_lock:
        return [
            merge([resolve_doubts(kernel, build, group[mode]) for group in groups.values()])
            for mode, build in enumerate(kernel.builds)
        ]


def _added_inputs(kernel: Kernel, extra: Extra | None) -> Iterator[Points]:
    yield from own_inputs(kernel)
    if points := extra and extra(kernel):
        yield points


def audit_kernel(
    kernel: Kernel, builder: Builder, scheduler: Scheduler, extra: Extra | None
) -> list[Result]:
    scheduler.advance()
    built = scheduler.map(lambda build: builder.built(kernel, build), kernel.builds)
    runners = [each.runner for each in built]
    sweeper = Sweeper(kernel, runners, scheduler)
    stages = sweeper.stages
    with scheduler.python_lock:
        parts, plan = plan_inputs(kernel, bool(stages), bool(stages and stages.on_gpu))
    require_elementwise(kernel, runners, parts[0])
    effort = kernel.coverage.search
    if plan.exhaustive or effort is None:
        effort = 0 if plan.exhaustive else SEARCH if stages else HOST_SAMPLES // 2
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
        found += added[mode : mode + 1]
        singled_out = singled[mode] if singled else None
        if singled_out:
            found.append(singled_out.everything)
        changed = changed_results(kernel, build, runner, merge([swept, *found]), parts[0])
        found += filter(None, [changed])
        with scheduler.python_lock:
            result = build_result(
                kernel,
                build,
                swept,
                merge(found) if found else None,
                plan=plan,
                code=built[mode].code_hash,
                warnings=(*runner.warnings, *[UNSTEADY] * bool(changed)),
                broken_rules=broken_rules(build, runner.module),
            )
        if singled_out:
            warnings = (*result.warnings, *singled_out.warnings)
            others = [tally for tally in found if tally is not singled_out.everything]
            other_finds = merge([swept.emptied(), *others])
            result = dataclasses.replace(
                result, singled_out=singled_out, other_finds=other_finds, warnings=warnings
            )
        results.append(result)
    return results


def audit_kernels(
    kernels: Sequence[Kernel],
    builder: Builder,
    scheduler: Scheduler | None = None,
    extra: Extra | None = None,
) -> Report:
    for kernel in kernels:
        require_reference(kernel)
    shared = scheduler or Scheduler()
    results = shared.map(lambda kernel: audit_kernel(kernel, builder, shared, extra), kernels)
    return Report(builder.environment(list(kernels)), tuple(r for own in results for r in own))
