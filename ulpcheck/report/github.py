"""Workflow commands for GitHub Actions."""

import re
import secrets
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report, Result
from ulpcheck.report import tables, wording
from ulpcheck.report.location import declaration, definition
from ulpcheck.report.status import Standing, findings, standings
from ulpcheck.report.wording import printable

SUMMARY_BYTES = 1 << 20  # A step's summary is dropped whole if it is any larger.
MOST_ANNOTATIONS = 10  # Of each level in a step. GitHub drops the rest in silence.

_COMMAND = re.compile(r"^\s*::|##\[", re.MULTILINE)
_STYLE = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class _Annotation:
    level: str
    title: str
    lines: Sequence[str]
    result: Result | None
    finding: Finding | None = None


def inert(text: str) -> str:
    """Output in which the runner obeys nothing, even if a kernel's name looks like a command."""
    if not _COMMAND.search(_STYLE.sub("", text)):
        return text
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}::{token}::\n"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _of_budgets(report: Report) -> Iterator[_Annotation]:
    """Warnings, since without a gate a broken budget need not fail the job."""
    for result in report.results:
        if not result.passed:
            standing = Standing(result)
            rows, (_, command) = tables.failing_regimes(standing).rows, tables.advice(standing)
            regimes = [
                f"{name}: {share} failing; {happens} at {point} (got {got}, exact {exact})."
                for name, _, share, _, point, got, exact, happens in rows
            ]
            lines = [f"{standing.verdict}.", *regimes, *wording.notes(result), command]
            yield _Annotation("warning", wording.title(result), lines, result)


def _of_findings(report: Report, gate: Gate) -> Iterator[_Annotation]:
    results = {f: own.result for own in standings(report.results, gate) for f in own.findings}
    for finding in findings(gate):
        level = "error" if finding.level == "failure" else "notice"
        lines = [finding.text, finding.command]
        yield _Annotation(
            level, tables.finding_place(finding), lines, results.get(finding), finding
        )


def _place(annotation: _Annotation, workspace: Path) -> dict[str, str]:
    """The first of its places that is in the repository. A built-in kernel's header is not."""
    result, finding = annotation.result, annotation.finding
    places = [declaration(finding.origin)] if finding else []
    if result:
        places = [definition(result.build.source), declaration(result.definition.origin), *places]
    for path, line in filter(None, places):
        file, top = path.resolve(), workspace.resolve()
        if file.is_relative_to(top) and "site-packages" not in file.relative_to(top).parts:
            return {"file": file.relative_to(top).as_posix(), "line": str(line)}
    return {}


def annotations(report: Report, gate: Gate | None, workspace: Path) -> str:
    """Each on the line that defines its kernel, or else on the kernel's table in the config."""
    lines, counts = [], Counter[str]()
    for annotation in _of_findings(report, gate) if gate else _of_budgets(report):
        counts[annotation.level] += 1
        if counts[annotation.level] <= MOST_ANNOTATIONS:
            title = ": ".join(filter(None, ["ulpcheck", annotation.title]))
            properties = _place(annotation, workspace) | {"title": title}
            listed = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
            message = "\n".join(printable(line) for line in annotation.lines if line)
            lines.append(f"::{annotation.level} {listed}::{_data(message)}\n")
    if more := counts.total() - len(lines):
        lines.append(f"{more} more are in the job summary, past GitHub's limit on annotations.\n")
    return "".join(lines)
