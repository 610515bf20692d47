"""How each result stands: by its budget alone, or by the findings of a gate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import RegimeResult, Report, Result
from ulpcheck.report.wording import counted

Status = Literal["pass", "known", "fail"]

_URGENCY = ("failure", "improvement", "note")


@dataclass(frozen=True)
class Standing:
    result: Result
    gated: bool = False
    findings: tuple[Finding, ...] = ()  # Those that name it.

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "failure"]

    @property
    def status(self) -> Status:
        if self.failures:
            return "fail"
        return "pass" if self.result.passed else "known" if self.gated else "fail"

    def status_of(self, regime: RegimeResult) -> Status:
        named = {finding.regime for finding in self.failures}
        if regime.name in named:
            return "fail"
        # A failure of the whole result leaves it open whether the baseline knows this regime.
        return "pass" if regime.passed else "known" if self.gated and "" not in named else "fail"

    @property
    def verdict(self) -> str:
        regimes, status = self.result.regimes, self.status
        if status == "pass":
            return "pass"
        count = sum(self.status_of(regime) == status for regime in regimes)
        if status == "known":
            return f"pass, {counted(max(count, 1), 'known failure')}"
        return f"FAIL in {count} of {counted(len(regimes), 'regime')}" if count else "FAIL"


def _names(finding: Finding, result: Result) -> bool:
    return (
        finding.kernel == result.kernel
        and finding.dtype in ("", result.dtype)
        and finding.mode in ("", result.mode)
    )


def findings(gate: Gate | None) -> list[Finding]:
    """The failures come first."""
    return sorted(gate.findings if gate else (), key=lambda found: _URGENCY.index(found.level))


def standings(results: Sequence[Result], gate: Gate | None = None) -> list[Standing]:
    every = findings(gate)
    return [
        Standing(result, gate is not None, tuple(f for f in every if _names(f, result)))
        for result in results
    ]


def loose_findings(report: Report, gate: Gate | None) -> list[Finding]:
    """Those that name no result: on the whole check, say, or on a kernel that was dropped."""
    return [f for f in findings(gate) if not any(_names(f, result) for result in report.results)]


def passes(report: Report, gate: Gate | None) -> bool:
    return gate.passed if gate else report.passed
