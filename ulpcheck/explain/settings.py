"""Blames and chooses the math settings of a compiler other than NVIDIA's, such as Apple's."""

import dataclasses
import itertools
from collections.abc import Iterable

from ulpcheck.explain.advice import Advice
from ulpcheck.explain.blame import Blame, How
from ulpcheck.explain.variants import VariantCache
from ulpcheck.frontends.protocol import HasSettings
from ulpcheck.model.kernel import Build
from ulpcheck.model.result import Result


class SettingVariants(VariantCache):
    """Tells variants apart by what was built, since there may be no PTX."""

    def code(self, build: Build) -> str:
        return self.builder.built(self.kernel, build).code_hash


def _source(build: Build) -> HasSettings:
    assert isinstance(build.source, HasSettings)
    return build.source


def _with_flags(build: Build, flags: Iterable[str]) -> Build:
    """The same source and budgets, with these flags, and every other setting at its strictest."""
    source = _source(build)
    strictest = (choices[-1] for choices in source.SETTINGS)
    mode = dataclasses.replace(build.mode, flags=(*build.mode.flags, *strictest, *flags))
    mode = dataclasses.replace(mode, name=" ".join(source.settings_of(mode)))
    return dataclasses.replace(build, mode=mode)


def blame_settings(variants: SettingVariants, result: Result) -> list[Blame]:
    """Find the settings that break each failing regime."""
    if result.passed:
        return []
    build, source = result.build, _source(result.build)
    strictest = [choices[-1] for choices in source.SETTINGS]
    own = [flag for flag in source.settings_of(build.mode) if flag not in strictest]
    audits = variants.audit([_with_flags(build, flags) for flags in ([], *([f] for f in own))])
    always, *alone = ({r.name for r in each.regimes if not r.passed} for each in audits)
    found = []
    for regime in (regime for regime in result.regimes if not regime.passed):
        culprits = [flag for flag, broken in zip(own, alone, strict=True) if regime.name in broken]
        if regime.name in always:
            found.append(Blame(result.mode, regime, How.ALWAYS))
        else:
            how = How.ALONE if culprits else How.TOGETHER
            found.append(Blame(result.mode, regime, how, tuple(culprits or own)))
    return found


def advise_settings(variants: SettingVariants, build: Build) -> Advice | None:
    """The most relaxed settings that stay within budget, and bring no warning of their own."""

    def warnings(flags: Iterable[str]) -> set[str]:
        return set(variants.builder.runner(variants.kernel, _with_flags(build, flags)).warnings)

    unavoidable = warnings([])
    for flags in itertools.product(*_source(build).SETTINGS):
        chosen = _with_flags(build, flags)
        if warnings(flags) <= unavoidable and variants.audit([chosen])[0].passed:
            (result,) = variants.audit([chosen], thorough=True)
            if result.passed:
                return Advice(frozenset(), flags, result, is_precise=False, gain=None)
    return None
