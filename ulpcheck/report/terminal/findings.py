"""The report that `check` prints."""

import dataclasses
import itertools
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report.status import findings, statuses
from ulpcheck.report.terminal import run
from ulpcheck.report.terminal.layout import BLANK, WIDTH, paragraph, wrap
from ulpcheck.report.wording.conclusion import conclusion
from ulpcheck.report.wording.results import finding_place
from ulpcheck.report.wording.text import printable

_LABELS = {
    "failure": ("FAIL", "bold red"),
    "improvement": ("better", "green"),
    "note": ("note", "yellow"),
}
_INDENT = 8


def _title(finding: Finding) -> str:
    return finding_place(dataclasses.replace(finding, regime=""))


def _finding(finding: Finding, with_command: bool) -> list[Text]:
    label, style = _LABELS[finding.level]
    text = printable(f"{finding.regime}: {finding.text}" if finding.regime else finding.text)
    first, *rest = wrap(text, WIDTH - _INDENT)
    margin = Text(" " * _INDENT)
    lines = [Text.assemble((label.ljust(_INDENT), style), first), *(margin + line for line in rest)]
    if with_command and finding.command:
        # A command is never wrapped, so that it can be copied.
        lines.append(margin + Text(f"$ {finding.command}", "cyan"))
    return lines


def _findings(every: Sequence[Finding]) -> list[Text]:
    """The findings' lines, grouped by result."""
    groups: dict[str, list[Finding]] = {}
    for finding in every:
        groups.setdefault(_title(finding), []).append(finding)
    lines = []
    for title, own in groups.items():
        lines += [BLANK, *paragraph(title, "bold")]
        for finding, following in itertools.zip_longest(own, own[1:]):
            lines += _finding(finding, not following or following.command != finding.command)
    return lines


def _render(report: Report, gate: Gate, body: Sequence[Text], outcome: str) -> list[Text]:
    style = "bold green" if gate.passed else "bold red"
    closing = paragraph(f"{conclusion(report, gate)} {printable(outcome)}", style)
    opening = [*run.heading(report), BLANK, *run.summary(report.results, gate)]
    return [*opening, *body, *run.skipped_lines(report), BLANK, *closing]


def render_check(report: Report, gate: Gate, baseline: Path | None) -> list[Text]:
    if baseline:
        return _render(report, gate, _findings(findings(gate)), f"The baseline is {baseline}.")
    # With only budgets to go by, the tables of `run` tell more than a finding for each regime.
    tables = [line for own in statuses(report.results) for line in run.detail_lines(own)]
    rest = _findings([finding for finding in findings(gate) if not finding.kernel])
    return _render(report, gate, tables + rest, "NOTHING WAS COMPARED, as there is no baseline.")


def render_update(report: Report, gate: Gate, baseline: Path, changed: bool) -> list[Text]:
    outcome = f"Wrote {baseline}; commit it." if changed else f"{baseline} is unchanged."
    return _render(report, gate, _findings(findings(gate)), outcome)
