"""The report that `check` prints."""

import itertools
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report.status import findings, standings
from ulpcheck.report.terminal import run
from ulpcheck.report.terminal.columns import WIDTH, paragraph, wrap
from ulpcheck.report.terminal.run import BLANK
from ulpcheck.report.wording import printable

_LABELS = {
    "failure": ("FAIL", "bold red"),
    "improvement": ("better", "green"),
    "note": ("note", "yellow"),
}
_INDENT = 8


def _title(finding: Finding) -> str:
    return printable(" · ".join(filter(None, [finding.kernel, finding.dtype, finding.mode])))


def _finding(finding: Finding, with_command: bool) -> list[Text]:
    label, style = _LABELS[finding.level]
    text = printable(f"{finding.regime}: {finding.text}" if finding.regime else finding.text)
    first, *rest = wrap(text, WIDTH - _INDENT)
    margin = Text(" " * _INDENT)
    # A command is never wrapped, so that it can be copied.
    command = [Text(f"$ {finding.command}", "cyan")] * bool(with_command and finding.command)
    return [
        Text.assemble((label.ljust(_INDENT), style), first),
        *(margin + line for line in (*rest, *command)),
    ]


def _findings(every: Sequence[Finding]) -> list[Text]:
    """Grouped by result, with the failures first."""
    groups: dict[str, list[Finding]] = {}
    for finding in every:
        groups.setdefault(_title(finding), []).append(finding)
    lines = []
    for title, own in groups.items():
        lines += [BLANK, *paragraph(title, "bold")]
        for finding, following in itertools.zip_longest(own, own[1:]):
            lines += _finding(finding, not following or following.command != finding.command)
    return lines


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _conclusion(report: Report, gate: Gate, outcome: str) -> list[Text]:
    failures = sum(finding.level == "failure" for finding in gate.findings)
    known = sum(standing.status == "known" for standing in standings(report.results, gate))
    sentences = [
        "The gate passes." if gate.passed else f"The gate FAILS: {_counted(failures, 'failure')}.",
        printable(outcome),
        f"Known failures remain in {_counted(known, 'result')}; `ulpcheck run` shows them."
        * bool(known),
    ]
    style = "bold green" if gate.passed else "bold red"
    return [BLANK, *paragraph(" ".join(filter(None, sentences)), style)]


def _render(report: Report, gate: Gate, body: Sequence[Text], outcome: str) -> list[Text]:
    table = run.summary(report.results, gate)
    return [*run.heading(report), BLANK, *table, *body, *_conclusion(report, gate, outcome)]


def render_check(report: Report, gate: Gate, baseline: Path | None) -> list[Text]:
    if baseline:
        return _render(report, gate, _findings(findings(gate)), f"The baseline is {baseline}.")
    # With only budgets to go by, the tables of `run` tell more than a finding for each regime.
    tables = [line for result in report.results for line in run.details(result)]
    rest = _findings([finding for finding in findings(gate) if not finding.kernel])
    return _render(report, gate, tables + rest, "NOTHING WAS COMPARED, as there is no baseline.")


def render_update(report: Report, gate: Gate, baseline: Path, changed: bool) -> list[Text]:
    outcome = f"Wrote {baseline}; commit it." if changed else f"{baseline} is unchanged."
    return _render(report, gate, _findings(findings(gate)), outcome)
