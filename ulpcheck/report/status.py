"""Whether each result passes or fails: by its budget alone, or by the findings of a gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ulpcheck.errors import counted
from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import RegimeResult, Report, Result

# "known" breaks its budget, but passes the gate because the baseline records the failure.
Status = Literal["pass", "known", "fail"]

_URGENCY = ("failure", "improvement", "note")


@dataclass(frozen=True)
class ResultStatus:
    """A result, with the gate's findings about it if there is a gate."""

    result: Result
    gated: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "failure"]

    @property
    def uncompared(self) -> bool:
        """Whether it has a fault that the baseline can neither excuse nor prove to be new."""
        return any(finding.uncompared for finding in self.findings)

    @property
    def status(self) -> Status:
        if self.failures:
            return "fail"
        if self.result.passed:
            return "pass"
        return "known" if self.gated else "fail"

    def status_of(self, regime: RegimeResult) -> Status:
        named = {finding.regime for finding in self.failures}
        if regime.name in named:
            return "fail"
        if regime.passed:
            return "pass"
        # A failure of the whole result leaves it open whether the baseline knows this regime.
        return "known" if self.gated and "" not in named else "fail"

    @property
    def verdict(self) -> str:
        regimes, status = self.result.regimes, self.status
        if status == "pass":
            return "pass, UNSTEADY" if self.result.unsteady else "pass"
        count = sum(self.status_of(regime) == status for regime in regimes)
        if status == "known" and self.uncompared:
            return "pass, NOT COMPARED"
        if status == "known":
            return f"pass, {counted(max(count, 1), 'known failure')}"
        return f"FAIL in {count} of {counted(len(regimes), 'regime')}" if count else "FAIL"


def _is_about(finding: Finding, result: Result) -> bool:
    return (
        finding.kernel == result.kernel
        and finding.dtype in ("", result.dtype)
        and finding.mode in ("", result.mode)
    )


def findings(gate: Gate | None) -> list[Finding]:
    """The gate's findings, with the failures first."""
    return sorted(gate.findings if gate else (), key=lambda found: _URGENCY.index(found.level))


def statuses(results: Sequence[Result], gate: Gate | None = None) -> list[ResultStatus]:
    every = findings(gate)
    return [
        ResultStatus(result, gate is not None, tuple(f for f in every if _is_about(f, result)))
        for result in results
    ]


def by_kernel(every: Sequence[ResultStatus]) -> list[list[ResultStatus]]:
    """Group results into the modes of each kernel at each dtype."""
    groups: dict[tuple[str, str], list[ResultStatus]] = {}
    for own in every:
        groups.setdefault((own.result.kernel, own.result.dtype), []).append(own)
    return list(groups.values())


def loose_findings(report: Report, gate: Gate | None) -> list[Finding]:
    """The findings that name no result, such as one about a kernel that was dropped."""
    return [f for f in findings(gate) if not any(_is_about(f, own) for own in report.results)]


def passes(report: Report, gate: Gate | None) -> bool:
    return gate.passed if gate else report.passed
