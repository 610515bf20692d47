"""Sends reports to the terminal, to files and to GitHub Actions."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ulpcheck.cli.streams import send, tell, without_leading_colons
from ulpcheck.errors import UsageError
from ulpcheck.model.writing import STANDARD_OUTPUT, writing

if TYPE_CHECKING:
    from rich.text import Text

    from ulpcheck.model.gate import Gate
    from ulpcheck.model.result import Report

FORMATS = ("json", "junit", "markdown", "html")

Reports = Mapping[str, str]  # The file to write, for each format that was asked for.


def _terminal(reports: Reports) -> TextIO:
    """Where the tables go: to standard error if a report takes standard output."""
    return sys.stderr if STANDARD_OUTPUT in reports.values() else sys.stdout


def _under_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _without_commands(text: str) -> str:
    """Plain text in which a CI runner would obey no line."""
    if not _under_actions():
        return without_leading_colons(text)
    from ulpcheck.report.github import inert

    return inert(text)


def _print(lines: "Iterable[Text]", stream: TextIO) -> None:
    from rich.console import Console
    from rich.text import Text

    from ulpcheck.report.terminal.layout import ASCII_SYMBOLS

    console = Console(file=stream, soft_wrap=True, highlight=False)
    styled = Text("\n").join(lines)
    text = f"{styled.plain}\n" if styled else ""
    if console.color_system and not os.environ.get("NO_COLOR"):
        with console.capture() as capture:
            console.print(styled)
        text = capture.get()
    if not console.encoding.startswith("utf"):
        text = text.translate(ASCII_SYMBOLS)  # The stream itself replaces any other character.
    send(stream, _without_commands(text))


def _for_a_log(format: str, text: str) -> str:
    """A report for standard output: the same to its own reader, and no command to a CI runner."""

    if format == "json":
        return text.replace("##[", r"#\u0023[")
    if format == "markdown":  # Its code blocks have no escapes.
        return _without_commands(text)
    return re.sub(r"(?m)^([ \t]*)::", r"\1&#58;:", text).replace("##[", "#&#35;[")


def emit(
    lines: "Iterable[Text]", reports: Reports, formats: Mapping[str, Callable[[], str]]
) -> None:
    """Write the formats, and print `lines`: to standard error if a format takes standard output.

    A file that cannot be written costs none of the other reports.
    """
    texts = {name: make() for name, make in formats.items() if name in reports}
    problems = []
    for name, text in texts.items():
        destination = reports[name]
        try:
            if destination != STANDARD_OUTPUT:
                with writing(destination) as file:
                    file.write(text.encode())
        except OSError as error:
            problems.append(f"{destination} cannot be written: {error.strerror}.")
    _print(lines, _terminal(reports))
    for name, text in texts.items():
        if reports[name] == STANDARD_OUTPUT:
            send(sys.stdout, _for_a_log(name, text).encode())
    if problems:
        raise UsageError(" ".join(problems))


def _tell_github(report: "Report", gate: "Gate | None", reports: Reports) -> None:
    from ulpcheck.commands.audits import origin_at
    from ulpcheck.report import github
    from ulpcheck.report.markdown import markdown_text

    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".")
    send(_terminal(reports), github.annotations(report, gate, workspace, origin_at))
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if not summary or summary == reports.get("markdown"):
        return
    try:
        with open(summary, "ab") as file:
            room = github.SUMMARY_BYTES - file.tell() - 1
            if text := markdown_text(report, gate, room):
                file.write(f"\n{text}".encode())
    except OSError as error:
        # The summary was not asked for, so losing it must not change the verdict.
        tell(f"ulpcheck: The job summary cannot be written: {error.strerror}.")


def report_formats(
    report: "Report", gate: "Gate | None" = None, extra_json: Mapping[str, Any] | None = None
) -> dict[str, Callable[[], str]]:
    """What makes the report's text in each format. Each is imported only if it is asked for."""

    def json() -> str:
        from ulpcheck.report.as_json import json_document, json_text

        return json_text({**json_document(report, gate), **(extra_json or {})})

    def junit() -> str:
        from ulpcheck.report.junit import junit_text

        return junit_text(report, gate)

    def markdown() -> str:
        from ulpcheck.report.markdown import markdown_text

        return markdown_text(report, gate)

    def html() -> str:
        from ulpcheck.report.html.page import page_text

        return page_text(report, gate)

    return {"json": json, "junit": junit, "markdown": markdown, "html": html}


def publish(
    report: "Report",
    lines: "Iterable[Text]",
    reports: Reports,
    gate: "Gate | None" = None,
    extra_json: Mapping[str, Any] | None = None,
) -> None:
    """Print `lines`, and write each format that `reports` names.

    With a gate, what passes follows its findings. `extra_json` joins the JSON's top level.
    """
    try:
        emit(lines, reports, report_formats(report, gate, extra_json))
    finally:
        if _under_actions():
            _tell_github(report, gate, reports)


def require_all_audited(report: "Report") -> None:
    """If any kernel was skipped, end the command with the exit code of the first one's error."""
    from ulpcheck.report.wording import skipped

    if report.skipped:
        kind = type(report.skipped[0].error)
        raise kind(f"{skipped.sentence(report.skipped)} The report says why.")
