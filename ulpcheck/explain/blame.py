"""Finds which part of fast math breaks each failing regime."""

from dataclasses import dataclass
from enum import StrEnum

from ulpcheck.explain.parts import CONTRACTION, PRECISE, STRICT, Parts, ordered, parts_of
from ulpcheck.explain.variants import VariantCache
from ulpcheck.model.result import RegimeResult, Result

_MUCH_WORSE = 2


class How(StrEnum):
    """How the parts of fast math bear on a failing regime."""

    ALONE = "alone"  # Each of the parts breaks it by itself.
    TOGETHER = "together"  # Only all of them together do.
    ALWAYS = "always"  # It fails with every part off.
    UNFUSED = "unfused"  # It needs the contraction that this mode turns off.
    UNKNOWN = "unknown"  # The kernel was compiled elsewhere, so it has no flags to switch.


@dataclass(frozen=True)
class Blame:
    mode: str
    regime: RegimeResult
    how: How
    parts: tuple[str, ...] = ()  # With ALWAYS, those that make it much worse still.


def _regime(result: Result, name: str) -> RegimeResult | None:
    return next((regime for regime in result.regimes if regime.name == name), None)


def _much_worse(regime: RegimeResult, base: RegimeResult) -> bool:
    def share(figures: RegimeResult) -> float:
        return figures.failing / max(figures.inputs, 1)

    return (
        (regime.wrong_class > 0 and not base.wrong_class)
        or (regime.max_ulp > _MUCH_WORSE * max(base.max_ulp, 1) and base.max_ulp < 100)
        or share(regime) > _MUCH_WORSE * max(share(base), 0.01)
    )


def _blame(variants: VariantCache, result: Result, regime: RegimeResult) -> tuple[How, list[str]]:
    build = variants.quick(result.build)
    own = parts_of(build.mode.flags)

    def under(*sets: Parts) -> list[RegimeResult | None]:
        builds = variants.scheduler.map(lambda parts: variants.isolated(build, parts), sets)
        return [_regime(found, regime.name) for found in variants.audit(builds)]

    def fails(found: RegimeResult | None) -> bool:
        return found is not None and not found.passed

    # Precise mode contracts already, so the other parts are judged on top of that.
    base, others = own & PRECISE, ordered(own - PRECISE)
    before, *singles = under(base, *(base | {part} for part in others))
    if before and fails(before):
        if fails(*under(base ^ PRECISE)):
            pairs = zip(others, singles, strict=True)
            return How.ALWAYS, [
                part for part, after in pairs if after and _much_worse(after, before)
            ]
        if not base:
            return How.UNFUSED, []
        singles = under(*(STRICT | {part} for part in others))
    culprits = [part for part, after in zip(others, singles, strict=True) if fails(after)]
    if fails(before):
        culprits.append(CONTRACTION)
    if culprits:
        return How.ALONE, ordered(culprits)
    needed = own
    for part in others:
        if fails(*under(needed - {part})):
            needed -= {part}
    return How.TOGETHER, ordered(needed - PRECISE)


def blame(variants: VariantCache | None, result: Result) -> list[Blame]:
    """Find the cause of each failing regime. `variants` is None if no flag can be switched."""
    found = []
    for regime in (regime for regime in result.regimes if not regime.passed):
        how, parts = _blame(variants, result, regime) if variants else (How.UNKNOWN, [])
        found.append(Blame(result.mode, regime, how, tuple(parts)))
    return found
