"""Warnings about settings that have no effect. They never change a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ulpcheck.config.regimes import RegimeRow
from ulpcheck.config.settings import Limit, Settings
from ulpcheck.config.spec import Rule
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.source import Mode, Source

Numbers = Mapping[str, float]  # The limits that are plain numbers, by metric.


def _numbers(bounds: Mapping[str, Limit]) -> Numbers:
    return {metric: limit for metric, limit in bounds.items() if not isinstance(limit, str)}


def _implied_limit(metric: str, limit: float, other: str, dtype: Dtype) -> float:
    """The largest error in `other` that a result within this bound can have."""
    # The factors of 2 are for a result across a power of two, where the gaps halve or double.
    limits: dict[tuple[str, str], float] = {
        (metric, metric): limit,
        ("distance", "ulp"): 2 * limit + 0.5,
        ("ulp", "distance"): 2 * limit,
        ("rel", "ulp"): limit * 2**dtype.precision,
    }
    return limits.get((metric, other), math.inf)


def _looser_bound(metric: str, limit: float, owners: Mapping[str, Numbers], dtype: Dtype) -> str:
    """Names a bound that passes all that this one does and more. It is empty if there is none."""
    for owner, limits in owners.items():
        for other, looser in limits.items():
            if _implied_limit(metric, limit, other, dtype) < looser:
                return f"{owner} max_{other} = {looser:.10g}"
    return ""


def idle_bounds(
    settings: Settings, rows: Sequence[RegimeRow], rule: Rule, dtype: Dtype, mode: str
) -> Iterator[str]:
    """A sentence for each bound that a looser one overrides wherever it applies."""
    kernel = _numbers(settings.bounds(dtype, mode))
    overridden_by: dict[str, list[str]] = {}
    for row in rows:
        own = _numbers(row.settings.bounds(dtype, mode))
        rivals = {"the kernel's": kernel, "the spec's": _numbers(rule.limits_in(row.clause).bounds)}
        name = row.regime.name.removesuffix(f", {row.clause}")
        for owner, limits, looser in (
            ("the kernel", kernel, rivals),
            (f'regime "{name}"', own, rivals | {"its own": own}),
        ):
            for metric, limit in limits.items():
                found = overridden_by.setdefault(f"max_{metric} = {limit:.10g} of {owner}", [])
                found.append(_looser_bound(metric, limit, looser, dtype))
    for bound, found in overridden_by.items():
        if all(found):
            yield (
                f"The {bound} has no effect, because {found[-1]} is looser, and a result passes "
                "if it meets any one bound. Set the looser bound only where it should hold."
            )


def idle_keys(settings: Settings, source: Source, mode: Mode) -> Iterator[str]:
    """A sentence for each key that means nothing to this kind of kernel."""
    if not source.has_code:
        return
    for key, value in source.unused:
        if value and not settings.declared_keys()[key].shared:
            yield f"The key {key} has no effect on {source.TITLE}."
    # A mode with flags or defines too may well serve kernels of both kinds.
    if mode.env and not (source.takes_env or mode.flags or mode.defines):
        takers = " or ".join(kind.TITLE for kind in settings.front_ends if kind.takes_env)
        yield f'The env of mode "{mode.name}" has no effect on {source.TITLE}, only on {takers}.'
