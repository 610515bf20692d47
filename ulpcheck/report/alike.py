"""Groups the modes of a kernel that fail alike, so that a report can show them once."""

from collections.abc import Hashable, Sequence

from ulpcheck.model.harm import result_harm
from ulpcheck.report.status import ResultStatus
from ulpcheck.report.wording.examples import kind_of_failure


def _manner(own: ResultStatus) -> Hashable:
    """Equal for two modes that break the same budgets in the same regimes, in the same way."""
    result = own.result
    failures = tuple(
        (regime.name, str(regime.budget), own.status_of(regime), kind_of_failure(regime.gravest))
        for regime in result.regimes
        if regime.gravest
    )
    return result.kernel, result.dtype, own.status, failures


def alike_groups(every: Sequence[ResultStatus]) -> list[list[ResultStatus]]:
    """The results in groups of modes that fail alike, with the gravest group first."""
    groups: dict[Hashable, list[ResultStatus]] = {}
    for own in every:
        groups.setdefault(_manner(own), []).append(own)
    return sorted(groups.values(), key=lambda own: result_harm(worst_of(own).result), reverse=True)


def worst_of(group: Sequence[ResultStatus]) -> ResultStatus:
    """The mode whose figures stand for a group."""
    return max(group, key=lambda own: result_harm(own.result))
