"""The report that `check` prints."""

import dataclasses
import itertools
from collections.abc import Hashable, Sequence
from pathlib import Path

from rich.text import Text

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report.status import findings
from ulpcheck.report.terminal import run
from ulpcheck.report.terminal.layout import BLANK, WIDTH, paragraph, wrap
from ulpcheck.report.wording.conclusion import conclusion
from ulpcheck.report.wording.notes import zero_sign_note
from ulpcheck.report.wording.results import finding_place
from ulpcheck.report.wording.text import printable

_LABELS = {
    "failure": ("FAIL", "bold red"),
    "improvement": ("better", "green"),
    "note": ("note", "yellow"),
}
_INDENT = 8
_MARGIN = Text(" " * _INDENT)


def _place(finding: Finding, modes: Sequence[str]) -> str:
    return finding_place(dataclasses.replace(finding, mode=", ".join(modes), regime=""))


def _finding(finding: Finding) -> list[Text]:
    label, style = _LABELS[finding.level]
    text = printable(f"{finding.regime}: {finding.text}" if finding.regime else finding.text)
    first, *rest = wrap(text, WIDTH - _INDENT)
    return [Text.assemble((label.ljust(_INDENT), style), first), *(_MARGIN + ln for ln in rest)]


def _alike_modes(modes: Sequence[Sequence[Finding]]) -> list[Text]:
    """The lines for modes whose findings read the same. Each mode has its own commands."""
    own = modes[0]
    lines = [BLANK, *paragraph(_place(own[0], [each[0].mode for each in modes]), "bold")]
    for at, (finding, following) in enumerate(itertools.zip_longest(own, own[1:])):
        lines += _finding(finding)
        if finding.command and not (following and following.command == finding.command):
            # A command is never wrapped, so that it can be copied.
            commands = dict.fromkeys(each[at].command for each in modes)
            lines += [_MARGIN + Text(f"$ {command}", "cyan") for command in commands]
    return lines


def _shared_notes(every: Sequence[Finding]) -> list[list[Finding]]:
    """The notes that several kernels or dtypes have word for word."""
    by_text: dict[str, list[Finding]] = {}
    for own in every:
        if own.level == "note" and own.kernel and not (own.command or own.regime):
            by_text.setdefault(own.text, []).append(own)
    return [own for own in by_text.values() if len({(f.kernel, f.dtype) for f in own}) > 1]


def _shared_lines(notes: Sequence[Finding]) -> list[Text]:
    modes: dict[tuple[str, str], list[Finding]] = {}
    for note in notes:
        modes.setdefault((note.kernel, note.dtype), []).append(note)
    places = (_place(own[0], [each.mode for each in own]) for own in modes.values())
    return [BLANK, *paragraph("; ".join(places), "bold"), *_finding(notes[0])]


def _findings(every: Sequence[Finding], verbose: bool) -> list[Text]:
    """The findings' lines, grouped by result. A note on several kernels comes once, and last."""
    shared = [] if verbose else _shared_notes(every)
    apart = {id(note) for notes in shared for note in notes}
    by_result: dict[tuple[str, str, str], list[Finding]] = {}
    for finding in (own for own in every if id(own) not in apart):
        by_result.setdefault((finding.kernel, finding.dtype, finding.mode), []).append(finding)
    alike: dict[Hashable, list[list[Finding]]] = {}
    for (kernel, dtype, mode), own in by_result.items():
        said = tuple((f.level, f.regime, f.text, bool(f.command)) for f in own)
        alike.setdefault((kernel, dtype, verbose and mode, said), []).append(own)
    lines = [line for modes in alike.values() for line in _alike_modes(modes)]
    return lines + [line for notes in shared for line in _shared_lines(notes)]


def _zero_signs(report: Report) -> list[Finding]:
    """Notes on zeros of the wrong sign, which the gate lets pass."""
    notes = ((own, zero_sign_note(own)) for own in report.results)
    return [Finding("note", text, own.kernel, own.dtype, own.mode) for own, text in notes if text]


def _render(
    report: Report, gate: Gate, body: Sequence[Text], outcome: str, verbose: bool
) -> list[Text]:
    style = "bold green" if gate.passed else "bold red"
    closing = paragraph(f"{conclusion(report, gate)} {printable(outcome)}", style)
    return [*run.heading(report), *body, *run.closing_lines(report, verbose), BLANK, *closing]


def _against_baseline(report: Report, gate: Gate, outcome: str, verbose: bool) -> list[Text]:
    found = _findings([*findings(gate), *_zero_signs(report)], verbose)
    body = [BLANK, *run.summary(report.results, gate, verbose), *found]
    return _render(report, gate, body, outcome, verbose)


def render_check(report: Report, gate: Gate, baseline: Path | None, verbose: bool) -> list[Text]:
    if baseline:
        return _against_baseline(report, gate, f"The baseline is {baseline}.", verbose)
    # With only budgets to go by, the tables of `run` tell more than a finding for each regime.
    tables = run.results_lines(report.results, gate, False, verbose)
    rest = _findings([finding for finding in findings(gate) if not finding.kernel], verbose)
    outcome = "NOTHING WAS COMPARED, as there is no baseline."
    return _render(report, gate, tables + rest, outcome, verbose)


def render_update(
    report: Report, gate: Gate, baseline: Path, changed: bool, verbose: bool
) -> list[Text]:
    outcome = f"Wrote {baseline}; commit it." if changed else f"{baseline} is unchanged."
    return _against_baseline(report, gate, outcome, verbose)
