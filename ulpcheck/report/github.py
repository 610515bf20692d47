"""Workflow commands for GitHub Actions."""

import re
import secrets
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ulpcheck.model.gate import Gate
from ulpcheck.model.location import Location
from ulpcheck.model.origin import ErrorOrigin
from ulpcheck.model.result import Example, Report, Result
from ulpcheck.report import tables
from ulpcheck.report.details import details
from ulpcheck.report.status import findings, statuses
from ulpcheck.report.tables import EXACT, FAILING, GOT, REGIME, WHAT_HAPPENS
from ulpcheck.report.wording import results, skipped
from ulpcheck.report.wording.examples import shown_example
from ulpcheck.report.wording.origins import cause_sentence, place_text
from ulpcheck.report.wording.text import printable

SUMMARY_BYTES = 1 << 20  # A step's summary is dropped whole if it is any larger.
MOST_ANNOTATIONS = 10  # Of each level in a step. GitHub drops the rest in silence.

# Finds where the error at one input is born.
OriginAt = Callable[[Result, Example], ErrorOrigin | None]

_COMMAND = re.compile(r"^\s*::|##\[", re.MULTILINE)
_STYLE = re.compile(r"\x1b\[[\d;]*m")


@dataclass(frozen=True)
class _Annotation:
    level: str
    title: str
    lines: Sequence[str]
    result: Result | None
    declared: Location | None = None  # The kernel's table in the config.
    example: Example | None = None  # The input that shows the fault.


def inert(text: str) -> str:
    """Wrap output so that the runner obeys none of it, even a name that looks like a command."""
    if not _COMMAND.search(_STYLE.sub("", text)):
        return text
    token = secrets.token_hex(16)
    return f"::stop-commands::{token}\n{text}::{token}::\n"


def _data(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def _property(text: str) -> str:
    return _data(text).replace(":", "%3A").replace(",", "%2C")


def _of_budgets(report: Report) -> Iterator[_Annotation]:
    """A warning for each result that fails. Without a gate, that need not fail the job."""
    for own in statuses(report.results):
        if own.status == "fail" and (more := details(own)):
            worst = tables.worst_input_column(own.result.definition)
            regimes = [
                f"{row[REGIME]}: {row[FAILING]} failing; {row[WHAT_HAPPENS]} at {row[worst]} "
                f"(got {row[GOT]}, exact {row[EXACT]})."
                for row in more.failing
            ]
            lines = [f"{own.verdict}.", *regimes, *more.notes, more.command]
            title, example = results.title(own.result), shown_example(own.result)
            yield _Annotation("warning", title, lines, own.result, example=example)


def _of_findings(report: Report, gate: Gate) -> Iterator[_Annotation]:
    named = {f: own.result for own in statuses(report.results, gate) for f in own.findings}
    for finding in findings(gate):
        level = "error" if finding.level == "failure" else "notice"
        lines = [finding.text, finding.command]
        title = results.finding_place(finding)
        yield _Annotation(
            level, title, lines, named.get(finding), finding.location, finding.example
        )


def _of_skipped(report: Report) -> Iterator[_Annotation]:
    for each in report.skipped:
        lines = skipped.reason_lines(each)
        yield _Annotation("error", skipped.title(each), lines, None, each.location)


def _place(annotation: _Annotation, origin: ErrorOrigin | None, workspace: Path) -> dict[str, str]:
    """The first of its places that is in the repository. A built-in kernel's header is not."""
    result, places = annotation.result, [annotation.declared]
    if result:
        places = [result.build.source.definition(), result.definition.origin.location, *places]
    if origin and Path(origin.location.file).is_file():  # An expression is in no file.
        places.insert(0, origin.location)
    for place in (place for place in places if place and place.file):
        file, top = Path(place.file).resolve(), workspace.resolve()
        if file.is_relative_to(top) and "site-packages" not in file.relative_to(top).parts:
            return {"file": file.relative_to(top).as_posix(), "line": str(place.line)}
    return {}


def annotations(
    report: Report, gate: Gate | None, workspace: Path, origin_at: OriginAt | None = None
) -> str:
    """Annotate the line where each error is born, or else the kernel's definition or its table."""
    lines, counts = [], Counter[str]()
    of_results = _of_findings(report, gate) if gate else _of_budgets(report)
    for annotation in (*_of_skipped(report), *of_results):
        counts[annotation.level] += 1
        if counts[annotation.level] <= MOST_ANNOTATIONS:
            title = f"ulpcheck: {annotation.title}" if annotation.title else "ulpcheck"
            result, example = annotation.result, annotation.example
            origin = origin_at(result, example) if origin_at and result and example else None
            properties = _place(annotation, origin, workspace) | {"title": title}
            listed = ",".join(f"{key}={_property(value)}" for key, value in properties.items())
            said = list(annotation.lines)
            if origin:  # Before the command, which comes last.
                said.insert(-1, f"Born at {place_text(origin.location)}, {cause_sentence(origin)}.")
            message = "\n".join(printable(line) for line in said if line)
            lines.append(f"::{annotation.level} {listed}::{_data(message)}\n")
    if more := counts.total() - len(lines):
        lines.append(f"{more} more are in the job summary, past GitHub's limit on annotations.\n")
    return "".join(lines)
