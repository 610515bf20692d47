"""Warnings about settings that have no effect. They never change a verdict."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ulpcheck.config.clauses import Row
from ulpcheck.config.keys import BOUND_KEYS, Table, pick
from ulpcheck.config.spec import Rule
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.model.budget import METRICS
from ulpcheck.model.source import Mode

_METRIC_OF = dict(zip(BOUND_KEYS, METRICS, strict=True))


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


def _looser_bound(key: str, limit: float, owners: Mapping[str, Table], dtype: Dtype) -> str:
    """Names a bound that passes all that this one does and more. It is empty if there is none."""
    for owner, limits in owners.items():
        for other, looser in limits.items():
            if _implied_limit(_METRIC_OF[key], limit, _METRIC_OF[other], dtype) < looser:
                return f"{owner} {other} = {looser:.10g}"
    return ""


def idle_bounds(
    table: Table, regimes: Sequence[Row], rule: Rule, dtype: Dtype, mode: Mode
) -> Iterator[str]:
    """A sentence for each bound that a looser one overrides wherever it applies."""

    def numbers(keys: Table) -> Table:
        picked = {key: pick(keys.get(key), dtype, mode.name) for key in BOUND_KEYS}
        return {key: limit for key, limit in picked.items() if isinstance(limit, int | float)}

    kernel = numbers(table)
    overridden_by: dict[str, list[str]] = {}
    for regime, keys, clause in regimes:
        own = numbers(keys)
        rivals = {"the kernel's": kernel, "the spec's": numbers(rule.budget_keys(clause))}
        name = regime.name.removesuffix(f", {clause}")
        for owner, limits, looser in (
            ("the kernel", kernel, rivals),
            (f'regime "{name}"', own, rivals | {"its own": own}),
        ):
            for key, limit in limits.items():
                found = overridden_by.setdefault(f"{key} = {limit:.10g} of {owner}", [])
                found.append(_looser_bound(key, limit, looser, dtype))
    for bound, found in overridden_by.items():
        if all(found):
            yield (
                f"The {bound} has no effect, because {found[-1]} is looser, and a result passes "
                "if it meets any one bound. Set the looser bound only where it should hold."
            )
