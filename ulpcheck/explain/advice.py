"""Chooses the flags to build a kernel with."""

import itertools
import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from ulpcheck.explain.parts import NAMES, PRECISE, Parts, flags_for, ordered, parts_of
from ulpcheck.explain.speed import NOISE, Gain, Timing
from ulpcheck.explain.variants import VariantCache, variant
from ulpcheck.model.kernel import Build
from ulpcheck.model.result import Result


@dataclass(frozen=True)
class Advice:
    """A set of flags that was audited in full, and passed."""

    parts: Parts
    flags: tuple[str, ...]
    result: Result
    is_precise: bool  # Whether the code comes out just as in precise mode.
    gain: Gain | None  # Over precise mode. None if speed was not measured.


def choices() -> list[Parts]:
    """Every set of parts, the most relaxed first."""
    every = [frozenset(c) for size in range(6) for c in itertools.combinations(NAMES, size)]
    rank = list(NAMES).index
    return sorted(every, key=lambda parts: (len(parts), sum(2 ** rank(p) for p in parts)))[::-1]


def by_speed(timings: Mapping[Parts, Timing]) -> list[Parts]:
    """The fastest first. Of those that are level, precise mode leads, and then the fewest flags."""

    def time(parts: Parts) -> float:
        own = timings[parts]
        return statistics.median(own.compute_bound) * statistics.median(own.memory_bound)

    def gains(parts: Parts) -> bool:
        gain = timings[parts].over(timings[PRECISE])
        return gain.compute_bound.gains or gain.memory_bound.gains

    left, order = sorted(timings, key=time), []
    while left:
        level = [parts for parts in left if time(parts) <= time(left[0]) * (1 + NOISE)]
        order += sorted(level, key=lambda parts: len(flags_for(parts)))
        left = left[len(level) :]
    return sorted(order, key=lambda parts: (not gains(parts), parts != PRECISE))


def advise(
    variants: VariantCache, build: Build, timings: Mapping[Parts, Timing] | None
) -> Advice | None:
    """Find the best flags that keep the kernel within the budgets of `build`, if any do."""

    def passes(parts: Parts, thorough: bool = False) -> bool:
        return variants.audit([variant(build, parts)], thorough)[0].passed

    def hopeless(parts: Parts) -> bool:
        """Whether one of the parts fails by itself. Errors seldom cancel, so all would fail."""
        base = parts & PRECISE
        return not all(map(passes, [base, *(base | {part} for part in ordered(parts - base))]))

    order = by_speed(timings) if timings else choices()
    for parts in order:
        # The first choice and the user's own are worth a look whatever their parts do alone.
        tried = parts in (order[0], parts_of(build.mode.flags))
        if (tried or not hopeless(parts)) and passes(parts) and passes(parts, thorough=True):
            chosen = variant(build, parts)
            gain = timings[parts].over(timings[PRECISE]) if timings else None
            same = variants.code(chosen) == variants.code(variant(build, PRECISE))
            return Advice(parts, chosen.mode.flags, variants.audit([chosen], True)[0], same, gain)
    return None
