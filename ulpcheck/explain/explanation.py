"""All that `ulpcheck explain` finds out about a kernel."""

import dataclasses
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.auditor.audit import audit_kernels
from ulpcheck.auditor.sweep.scheduler import Scheduler
from ulpcheck.backends.cuda import Gpu
from ulpcheck.explain.advice import Advice, advise, choices
from ulpcheck.explain.blame import Blame, blame
from ulpcheck.explain.listing import (
    HalfArithmetic,
    LineChange,
    Use,
    changes,
    half_arithmetic,
    listing,
)
from ulpcheck.explain.origins.find import find_origins
from ulpcheck.explain.parts import CONTRACTION, NAMES, PRECISE, STRICT, Parts, parts_of
from ulpcheck.explain.settings import SettingVariants, advise_settings, blame_settings
from ulpcheck.explain.speed import Gain, Timing, measure
from ulpcheck.explain.variants import VariantCache, variant
from ulpcheck.frontends.builder import Builder
from ulpcheck.frontends.protocol import HasPtx, HasSettings
from ulpcheck.model.kernel import Build, Kernel
from ulpcheck.model.origin import ErrorOrigin, Unexplained
from ulpcheck.model.result import Report, Result


@dataclass(frozen=True)
class ModeCode:
    result: Result
    uses: tuple[Use, ...]  # Empty for a Python callable.
    half: HalfArithmetic | None  # None unless the kernel has 16-bit floats and PTX.
    gain: Gain | None  # Over precise mode; for code compiled elsewhere, over its first mode.


@dataclass(frozen=True)
class Effect:
    """What one part of fast math does by itself."""

    part: str
    changes: tuple[LineChange, ...]
    gain: Gain | None


@dataclass(frozen=True)
class Explanation:
    kernel: Kernel
    modes: tuple[ModeCode, ...]
    blames: tuple[Blame, ...]
    effects: tuple[Effect, ...] = ()  # Empty if the kernel was compiled elsewhere.
    advice: Advice | None = None
    judged_as: str = ""  # The mode whose source and budgets the advice is for.
    by_settings: bool = False  # Its blames and advice are about another compiler's settings.
    origins: tuple[ErrorOrigin, ...] = ()
    unexplained: tuple[Unexplained, ...] = ()  # The failing regimes that have no origin.


def _timings(variants: VariantCache, builds: Sequence[Build]) -> list[Timing]:
    """Time the builds, each distinct code once. Empty without a GPU."""
    gpu = variants.builder.backend.device
    if not isinstance(gpu, Gpu):
        return []
    codes = variants.scheduler.map(variants.code, builds)
    distinct = dict(zip(codes, builds, strict=True))
    timings = measure(variants.kernel, list(distinct.values()), gpu, variants.scheduler)
    return [timings[list(distinct).index(code)] for code in codes]


def _runs_ptx(variants: VariantCache, build: Build) -> bool:
    """Whether PTX is what ran. Metal has some in its model, and none on a Mac."""
    has_ptx = isinstance(build.source, HasPtx)
    return has_ptx and variants.builder.runner(variants.kernel, build).module is not None


def _modes(
    variants: VariantCache, results: Sequence[Result], gains: Sequence[Gain]
) -> list[ModeCode]:
    kernel, arch = variants.kernel, variants.arch
    found = []
    for index, result in enumerate(results):
        uses, half = [], None
        if _runs_ptx(variants, result.build):
            uses = listing(kernel, variants.quick(result.build), arch)
            half = half_arithmetic(kernel, uses)
        found.append(ModeCode(result, tuple(uses), half, gains[index] if gains else None))
    return found


def _effect(
    variants: VariantCache, build: Build, part: str, timings: Mapping[Parts, Timing]
) -> Effect:
    base = STRICT if part == CONTRACTION else PRECISE
    found = changes(variants.kernel, build, part, variants.arch)
    gain = timings[base | {part}].over(timings[base]) if timings and found else None
    return Effect(part, tuple(found), gain)


def _compiled_elsewhere(variants: VariantCache, results: Sequence[Result]) -> Explanation:
    builds = variants.kernel.builds
    comparable = len(builds) > 1 and all(_runs_ptx(variants, build) for build in builds)
    timings = _timings(variants, builds) if comparable else []
    modes = _modes(variants, results, [timing.over(timings[0]) for timing in timings])
    blames = (found for result in results for found in blame(None, result))
    return Explanation(variants.kernel, tuple(modes), tuple(blames))


def _by_settings(cache: VariantCache, results: Sequence[Result]) -> Explanation:
    variants = SettingVariants(cache.kernel, cache.builder, cache.scheduler, cache.folder)
    for result in results:
        variants.remember(result)
    blames = tuple(found for result in results for found in blame_settings(variants, result))
    build = variants.kernel.builds[-1]
    return Explanation(
        variants.kernel,
        tuple(_modes(variants, results, [])),
        blames,
        advice=advise_settings(variants, build),
        judged_as=build.mode.name,
        by_settings=True,
    )


def _explain(variants: VariantCache, results: Sequence[Result]) -> Explanation:
    kernel = variants.kernel
    sources, backend = [build.source for build in kernel.builds], variants.builder.backend
    if all(isinstance(own, HasSettings) and own.sets_apart(backend) for own in sources):
        return _by_settings(variants, results)
    if not all(build.source.takes_flags for build in kernel.builds):
        return _compiled_elsewhere(variants, results)
    for result in results:
        variants.remember(result)
    blames = [found for result in results for found in blame(variants, result)]
    builds = [variants.quick(own) for own in kernel.builds]
    build = max(builds, key=lambda own: len(parts_of(own.mode.flags)))
    sets = choices()
    measured = _timings(variants, [*(variant(build, parts) for parts in sets), *builds])
    timings = dict(zip(sets, measured, strict=False))
    gains = [timing.over(timings[PRECISE]) for timing in measured[len(sets) :]]
    effects = variants.scheduler.map(lambda part: _effect(variants, build, part, timings), NAMES)
    return Explanation(
        kernel,
        tuple(_modes(variants, results, gains)),
        tuple(blames),
        tuple(effects),
        advise(variants, build, timings),
        build.mode.name,
    )


def _with_origins(explanation: Explanation, builder: Builder, scheduler: Scheduler) -> Explanation:
    results = [mode.result for mode in explanation.modes]
    by_mode = scheduler.map(lambda result: find_origins(result, builder), results)
    found = [each for own in by_mode for each in own]
    return dataclasses.replace(
        explanation,
        origins=tuple(each for each in found if isinstance(each, ErrorOrigin)),
        unexplained=tuple(each for each in found if isinstance(each, Unexplained)),
    )


def explain(
    kernels: Sequence[Kernel], builder: Builder, scheduler: Scheduler
) -> tuple[Report, list[Explanation]]:
    """The usual audit of each kernel in its own modes, and what lies behind it."""
    report = audit_kernels(kernels, builder, scheduler)
    explanations = []
    with tempfile.TemporaryDirectory() as folder:
        for kernel in kernels:
            results = [result for result in report.results if result.definition is kernel]
            found = _explain(VariantCache(kernel, builder, scheduler, Path(folder)), results)
            explanations.append(_with_origins(found, builder, scheduler))
    return report, explanations
