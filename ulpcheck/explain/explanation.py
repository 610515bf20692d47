"""All that `ulpcheck explain` finds out about a kernel."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.cuda import Gpu
from ulpcheck.explain.advice import Advice, advise, choices
from ulpcheck.explain.blame import Blame, blame
from ulpcheck.explain.listing import Change, Use, changes, half_arithmetic, listing
from ulpcheck.explain.parts import CONTRACTION, NAMES, PRECISE, STRICT, Parts, split_flags
from ulpcheck.explain.speed import Gain, Timing, measure
from ulpcheck.explain.trials import Trials, variant
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.protocol import HasPtx
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.result import Report, Result


@dataclass(frozen=True)
class ModeCode:
    result: Result
    uses: tuple[Use, ...]  # Empty for a Python callable.
    half: str  # As `half_arithmetic` gives it.
    gain: Gain | None  # Over precise mode; for code compiled elsewhere, over its first mode.


@dataclass(frozen=True)
class Effect:
    """What one part of fast math does by itself."""

    part: str
    changes: tuple[Change, ...]
    gain: Gain | None


@dataclass(frozen=True)
class Explanation:
    kernel: Kernel
    modes: tuple[ModeCode, ...]
    blames: tuple[Blame, ...]
    effects: tuple[Effect, ...] = ()  # Empty if the kernel was compiled elsewhere.
    advice: Advice | None = None
    judged_as: str = ""  # The mode whose source and budgets the advice is for.


def _timings(trials: Trials, builds: Sequence[Build]) -> list[Timing] | None:
    """Builds with the same code are timed once."""
    gpu = trials.builder.backend.device
    if not isinstance(gpu, Gpu):
        return None
    codes = trials.work.map(trials.code, builds)
    distinct = dict(zip(codes, builds, strict=True))
    timings = measure(trials.kernel, list(distinct.values()), gpu, trials.work)
    return [timings[list(distinct).index(code)] for code in codes]


def _modes(trials: Trials, results: Sequence[Result], gains: Sequence[Gain]) -> list[ModeCode]:
    kernel, arch = trials.kernel, trials.builder.backend.device.arch
    found = []
    for index, result in enumerate(results):
        uses, half = [], ""
        if isinstance(result.build.source, HasPtx):
            uses = listing(kernel, result.build, arch)
            half = half_arithmetic(kernel, uses)
        found.append(ModeCode(result, tuple(uses), half, gains[index] if gains else None))
    return found


def _effect(trials: Trials, build: Build, part: str, timings: Mapping[Parts, Timing]) -> Effect:
    base = STRICT if part == CONTRACTION else PRECISE
    found = changes(trials.kernel, build, part, trials.builder.backend.device.arch)
    gain = timings[base | {part}].over(timings[base]) if timings and found else None
    return Effect(part, tuple(found), gain)


def _compiled_elsewhere(trials: Trials, results: Sequence[Result]) -> Explanation:
    builds = trials.kernel.builds
    comparable = len(builds) > 1 and all(isinstance(build.source, HasPtx) for build in builds)
    timings = (_timings(trials, builds) if comparable else None) or []
    modes = _modes(trials, results, [timing.over(timings[0]) for timing in timings])
    blames = (found for result in results for found in blame(None, result))
    return Explanation(trials.kernel, tuple(modes), tuple(blames))


def _explain(trials: Trials, results: Sequence[Result]) -> Explanation:
    kernel = trials.kernel
    if not all(build.source.takes_flags for build in kernel.builds):
        return _compiled_elsewhere(trials, results)
    for result in results:
        trials.remember(result)
    blames = [found for result in results for found in blame(trials, result)]
    build = max(kernel.builds, key=lambda own: len(split_flags(own.mode.flags)[0]))
    sets = choices()
    measured = _timings(trials, [*(variant(build, parts) for parts in sets), *kernel.builds]) or []
    timings = dict(zip(sets, measured, strict=False))
    gains = [timing.over(timings[PRECISE]) for timing in measured[len(sets) :]]
    effects = trials.work.map(lambda part: _effect(trials, build, part, timings), NAMES)
    return Explanation(
        kernel,
        tuple(_modes(trials, results, gains)),
        tuple(blames),
        tuple(effects),
        advise(trials, build, timings),
        build.mode.name,
    )


def explain(
    kernels: Sequence[Kernel], builder: Builder, work: Scheduler
) -> tuple[Report, list[Explanation]]:
    """The usual audit of each kernel in its own modes, and what lies behind it."""
    report = audit_kernels(kernels, builder, work)
    explanations = []
    with tempfile.TemporaryDirectory() as folder:
        for kernel in kernels:
            results = [result for result in report.results if result.definition is kernel]
            explanations.append(_explain(Trials(kernel, builder, work, Path(folder)), results))
    return report, explanations
