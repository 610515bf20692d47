"""The report that `scan` prints."""

import itertools
import posixpath
import re
from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text

from ulpcheck.errors import counted
from ulpcheck.model.location import Location
from ulpcheck.model.result import Skipped
from ulpcheck.model.scan import AuditedFunction, Finding, NeedsReference, Scan, UnreadableFile
from ulpcheck.report.terminal.layout import BLANK, paragraph, paragraphs
from ulpcheck.report.wording import numbers, skipped
from ulpcheck.report.wording.commands import eval_command
from ulpcheck.report.wording.examples import what_happens
from ulpcheck.report.wording.origins import cause_phrase, cause_sentence
from ulpcheck.report.wording.text import brief, listed, printable

_MOST_UNASKED = 10  # The reasons that are shown without --verbose, if nothing was audited.
_WIDEST_PADDING = 32  # A longer cell does not widen its column.
_WITHOUT = re.compile("built without (.*?), which could not be found")

Place = Callable[[Location], str]


def _placer(scan: Scan) -> tuple[str, Place]:
    """The folder that all the functions are in, and what writes a place relative to it."""
    files = [own.location.file for own in scan.functions]
    files += [own.location.file for own in scan.report.skipped]
    folders = [posixpath.dirname(file) for file in files if file.startswith("../")]
    # A path from the working folder can be clicked on, so it is kept if it stays within.
    folder = f"{posixpath.commonpath(folders)}/" if folders and len(folders) == len(files) else ""

    def place(location: Location) -> str:
        file = location.file.removeprefix(folder)
        return printable(f"{file}:{location.line}" if location.line else file)

    return folder, place


def _symptom(finding: Finding) -> str:
    """Such as "returns 0 at x = -11.1, where -1.69e-4 is due"."""
    result, example = finding.result, finding.example
    names, point = ", ".join(result.definition.arguments), numbers.point(result.definition, example)
    effect, (got, exact) = what_happens(result, example), numbers.got_and_exact(example)
    shows_result = effect.startswith("returns")
    values = f"{exact} is due" if shows_result else f"{got} for {exact}"
    return f"{effect} at {names} = {point} ({values})"


def _cells(function: AuditedFunction, finding: Finding, place: Place) -> list[str]:
    location, cause = function.location, "cause not found"
    if origin := finding.origin:
        cause = cause_phrase(origin)
        if origin.location.file == location.file:
            location = origin.location
        elif origin.location.line and origin.location.file != "expr":
            cause += f", {posixpath.basename(place(origin.location))}"
    result = finding.result
    dtype = f"{result.dtype} {printable(result.mode)}" if finding.only_in_mode else result.dtype
    return [place(location), brief(function.name), dtype, _symptom(finding), cause]


def _details(finding: Finding) -> list[Text]:
    result, origin = finding.result, finding.origin
    lines = [f"formula: {result.definition.reference.text}"]
    if origin:
        lines += filter(None, [origin.location.text, cause_sentence(origin)])
    lines.append(f"Try it: {eval_command(result.definition, result.mode, finding.example)}")
    return [Text(f"    {printable(line)}", "dim") for line in lines]


def _group(function: AuditedFunction) -> str:
    if not (function.finding and function.finding.is_serious):
        return "Smaller errors, and errors at extreme inputs"
    return "Callers of those lines" if function.is_repeat else "Large errors at everyday inputs"


def _finding_lines(functions: Sequence[AuditedFunction], place: Place, verbose: bool) -> list[Text]:
    lines = []
    for title, members in itertools.groupby(functions, _group):
        found = [(own, own.finding) for own in members if own.finding]
        rows = [_cells(function, finding, place) for function, finding in found]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        widths[:2] = [min(width, _WIDEST_PADDING) for width in widths[:2]]
        lines += [BLANK, Text(title, "bold")] if rows else []
        for row, (_, finding) in zip(rows, found, strict=True):
            padded = (
                cell + " " * (w - cell_len(cell)) for cell, w in zip(row, widths, strict=True)
            )
            lines.append(Text("  ".join(padded).rstrip()))
            lines += _details(finding) if verbose else []
    return lines


def _passing_lines(functions: Sequence[AuditedFunction], place: Place) -> list[Text]:
    lines = []
    for own in functions:
        dtypes = ", ".join(dict.fromkeys(result.dtype for result in own.results))
        verdict = "" if all(result.passed for result in own.results) else "  could not be judged"
        lines.append(Text(f"{place(own.location)}  {brief(own.name)}  {dtypes}{verdict}"))
    return [BLANK, Text("No finding", "bold"), *lines] if lines else []


def _skipped_lines(every: Sequence[Skipped], place: Place) -> list[Text]:
    lines = []
    for each in every:
        first, *rest = skipped.reason_lines(each) or [""]
        name = brief(each.name) if each.location.line else ""
        lines.append(Text("  ".join(filter(None, [place(each.location), name, each.dtype, first]))))
        lines += [Text(f"    {line}", "dim") for line in rest]
    return [BLANK, Text("Skipped", "bold"), *lines] if lines else []


def _warnings(scan: Scan, verbose: bool) -> list[str]:
    """Each warning once, with the functions that have it."""
    names: dict[str, dict[str, None]] = {}
    for result in scan.report.results:
        for warning in result.warnings:
            names.setdefault(result.gists.get(warning, warning), {})[brief(result.kernel)] = None
    if verbose:
        return [f"{listed(list(own), 4)}: {printable(text)}" for text, own in names.items()]
    warned = {name: None for own in names.values() for name in own}
    if not warned:
        return []
    lines = [f"The audits of {listed(list(warned), 4)} have warnings, which --verbose shows."]
    clauses = (found[1] for text in names if (found := _WITHOUT.search(text)))
    if headers := list(dict.fromkeys(re.findall(r'"[^"]+"', " ".join(clauses)))):
        missing = printable(listed(headers, 4))
        lines.append(f"Some were built without {missing}. Give each header's folder with -I.")
    return lines


def _conclusion(scan: Scan, verbose: bool) -> str:
    with_findings = sum(bool(own.finding) for own in scan.functions)
    text = f"{counted(len(scan.functions), 'function')} audited, {with_findings} with findings"
    if unjudged := sum(
        not own.finding and not all(result.passed for result in own.results)
        for own in scan.functions
    ):
        text += f", {unjudged} with no verdict"
    errors = [type(own.error) for own in scan.report.skipped]
    files, rows = errors.count(UnreadableFile), errors.count(NeedsReference)
    parts = [f"{others:,} skipped"] if (others := len(errors) - files - rows) else []
    if files:
        parts.append(f"{counted(files, 'file')} not read")
    if rows:
        parts.append(
            f"{counted(rows, 'row kernel')} {'needs' if rows == 1 else 'need'} a reference"
        )
    if not parts:
        return f"{text}."
    return f"{text}; {listed(parts)}{'' if verbose else ' (--verbose lists them)'}."


def render(scan: Scan, verbose: bool = False) -> list[Text]:
    report, (folder, place) = scan.report, _placer(scan)
    modes = listed([printable(mode) for mode in dict.fromkeys(own.mode for own in report.results)])
    devices = dict.fromkeys(
        (own.environment or report.environment).device for own in report.results
    )
    device = listed(list(devices) or [report.environment.device])
    heading = [device, modes, f"in {printable(folder)}" if folder else ""]
    lines = paragraph(" · ".join(filter(None, heading)), "bold")
    lines += paragraph(printable(report.environment.note), "dim")
    lines += _finding_lines([own for own in scan.functions if own.finding], place, verbose)
    if verbose:
        lines += _passing_lines([own for own in scan.functions if not own.finding], place)
    if verbose or not scan.functions:
        lines += _skipped_lines(report.skipped[: None if verbose else _MOST_UNASKED], place)
    lines += [BLANK, *paragraphs(_warnings(scan, verbose), "yellow")]
    if scan.functions:
        lines += paragraph(
            "Each reference is the code's own formula, so a wrong formula passes. Only a function "
            "of one 8-bit or 16-bit value gets every input.",
            "dim",
        )
    return [*lines, Text(_conclusion(scan, verbose), "bold")]
