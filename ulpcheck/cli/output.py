"""Sends reports to the terminal, to files and to GitHub Actions."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ulpcheck.cli.overwrite import STANDARD_OUTPUT, identity, spare_by_suffix
from ulpcheck.cli.streams import send, tell, without_leading_colons
from ulpcheck.errors import UsageError

if TYPE_CHECKING:
    from rich.text import Text

    from ulpcheck.model.gate import Gate
    from ulpcheck.model.result import Report

FORMATS = ("json", "junit", "markdown", "html")


def report_destinations(options: Mapping[str, Any]) -> list[str]:
    return [options[name] for name in FORMATS if options.get(name)]


def check_destinations(options: Mapping[str, Any]) -> None:
    """Refuse a place that a report cannot go to, before any work is lost to a mistyped folder."""
    chosen = report_destinations(options)
    spare_by_suffix(chosen)
    places = [identity(destination) for destination in chosen]
    for destination, place in zip(chosen, places, strict=True):
        if places.count(place) > 1 and place != identity(os.devnull):
            raise UsageError(f'Two reports cannot both go to "{destination}". Give each its own.')
        folder = os.path.dirname(destination) or "."
        misplaced = os.path.isdir(destination) or not os.path.isdir(folder)
        if destination != STANDARD_OUTPUT and misplaced:
            raise UsageError(
                f"{destination} cannot be written. Name a file in a folder that exists."
            )


def _terminal(options: Mapping[str, Any]) -> TextIO:
    taken = any(options.get(name) == STANDARD_OUTPUT for name in FORMATS)
    return sys.stderr if taken else sys.stdout


def _under_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def _print(lines: "Iterable[Text]", stream: TextIO) -> None:
    from rich.console import Console
    from rich.text import Text

    from ulpcheck.report.github import inert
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
    send(stream, inert(text) if _under_actions() else without_leading_colons(text))


def _for_a_log(format: str, text: str) -> str:
    """A report for standard output: the same to its own reader, and no command to a CI runner."""
    from ulpcheck.report.github import inert

    if format == "json":
        return text.replace("##[", r"#\u0023[")
    if format == "markdown":  # Its code blocks have no escapes.
        return inert(text) if _under_actions() else text
    return re.sub(r"(?m)^([ \t]*)::", r"\1&#58;:", text).replace("##[", "#&#35;[")


def emit(
    lines: "Iterable[Text]", options: Mapping[str, Any], formats: Mapping[str, Callable[[], str]]
) -> None:
    """Write the formats, and print `lines`: to standard error if a format takes standard output.

    A file that cannot be written costs none of the other reports.
    """
    from ulpcheck.model.writing import writing

    texts = {name: make() for name, make in formats.items() if options.get(name)}
    problems = []
    for name, text in texts.items():
        destination = options[name]
        try:
            if destination != STANDARD_OUTPUT:
                with writing(destination) as file:
                    file.write(text.encode())
        except OSError as error:
            problems.append(f"{destination} cannot be written: {error.strerror}.")
    _print(lines, _terminal(options))
    for name, text in texts.items():
        if options[name] == STANDARD_OUTPUT:
            send(sys.stdout, _for_a_log(name, text).encode())
    if problems:
        raise UsageError(" ".join(problems))


def _tell_github(report: "Report", gate: "Gate | None", given: Mapping[str, Any]) -> None:
    from ulpcheck.report import github
    from ulpcheck.report.markdown import markdown_text

    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or ".")
    send(_terminal(given), github.annotations(report, gate, workspace))
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    if not summary or summary == given.get("markdown"):
        return
    try:
        with open(summary, "ab") as file:
            room = github.SUMMARY_BYTES - file.tell() - 1
            if text := markdown_text(report, gate, room):
                file.write(f"\n{text}".encode())
    except OSError as error:
        # The summary was not asked for, so losing it must not change the verdict.
        tell(f"ulpcheck: The job summary cannot be written: {error.strerror}.")


def publish(
    report: "Report",
    lines: "Iterable[Text]",
    given: Mapping[str, Any],
    gate: "Gate | None" = None,
    extra_json: Mapping[str, Any] | None = None,
) -> None:
    """Print `lines`, and write each format that the options name.

    With a gate, what passes follows its findings. `extra_json` joins the JSON's top level.
    """
    from ulpcheck.report.as_json import json_document, json_text
    from ulpcheck.report.html.page import page_text
    from ulpcheck.report.junit import junit_text
    from ulpcheck.report.markdown import markdown_text

    formats = {
        "json": lambda: json_text({**json_document(report, gate), **(extra_json or {})}),
        "junit": lambda: junit_text(report, gate),
        "markdown": lambda: markdown_text(report, gate),
        "html": lambda: page_text(report, gate),
    }
    try:
        emit(lines, given, formats)
    finally:
        if _under_actions():
            _tell_github(report, gate, given)
