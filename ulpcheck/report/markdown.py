"""The Markdown report, for a pull request or a job summary."""

import html
import re
from collections.abc import Iterator, Sequence

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report import tables
from ulpcheck.report.details import details
from ulpcheck.report.status import ResultStatus, findings, passes, statuses
from ulpcheck.report.tables import Cell, Table, Verdict
from ulpcheck.report.wording import results, skipped
from ulpcheck.report.wording.conclusion import conclusion
from ulpcheck.report.wording.text import printable

COMMENT_BYTES = 65_000  # GitHub takes 65,536 characters in a comment.

_CUT = "*The rest is left out, to keep within the size limit. The other formats have all of it.*\n"
_MANY_RESULTS = 24  # Past this, those that pass are folded away.
_ROWS_IN_TABLE = 100  # A report is cut between blocks, so none may be very long.
_OPEN_DETAILS = 4

_MARKS = {"pass": "✅", "known": "⚠️", "fail": "❌"}
_LEVELS = {"failure": "❌ **Failure**", "improvement": "📈 **Improvement**", "note": "**Note**"}

_MARKUP = re.compile(r"[\\`*\[\]<>&|~$]|(?<![^\W_])_|_(?![^\W_])|^[=#]|^[-+](?![\w.])")
_NUMBERED = re.compile(r"^(\d+)([.)](?: |$))")
# GitHub makes mentions, references, emoji and links of these, with or without a backslash.
_LINKED = re.compile(r"@(?=\w)|#(?=\d)|:(?=//|[\w+-]+:)|www(?=\.)", re.IGNORECASE)


def escape(text: str) -> str:
    plain = _NUMBERED.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", printable(text).strip()))
    return _LINKED.sub(r"\g<0>&#8288;", plain)


def _code(lines: Sequence[str], language: str = "sh") -> str:
    text = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def _cell(cell: Cell) -> str:
    if isinstance(cell, Verdict):
        return f"{_MARKS[cell.status]} {escape(cell.text)}"
    return escape(cell)


def _table(table: Table) -> str:
    header = [column.title for column in table[0]]
    rule = ["---:" if column.numeric else "---" for column in table[0]]
    rows = [[_cell(cell) for cell in row.values()] for row in table]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _folded(title: str, blocks: Sequence[str], is_open: bool = False) -> str:
    tag = "<details open>" if is_open else "<details>"
    return "\n\n".join([f"{tag}<summary>{html.escape(title)}</summary>", *blocks, "</details>"])


def _finding(finding: Finding) -> str:
    place = escape(results.finding_place(finding))
    label = f"{_LEVELS[finding.level]} in {place}" if place else _LEVELS[finding.level]
    line = f"{label}: {escape(finding.text)}"
    return f"{line}\n\n{_code([finding.command])}" if finding.command else line


def _summaries(chosen: Sequence[ResultStatus]) -> Iterator[str]:
    for start in range(0, len(chosen), _ROWS_IN_TABLE):
        yield _table(tables.summary_table(chosen[start : start + _ROWS_IN_TABLE]))


def _small(sentences: Sequence[str]) -> list[str]:
    lines = [escape(sentence) for sentence in sentences if sentence]
    return [f"<sub>{'<br>'.join(lines)}</sub>"] if lines else []


def _details(own: ResultStatus, is_open: bool) -> Iterator[str]:
    result, more = own.result, details(own)
    if not more:
        return
    blocks = [_table(more.failing)] if more.failing else []
    blocks += _small(more.legend)
    blocks += [escape(text) for text in (more.safe_ranges, *more.notes) if text]
    if more.command:
        blocks.append(_code([more.command]))
    title = f"{results.title(result)} · {results.coverage(result)}: {own.verdict}"
    yield _folded(title, blocks, is_open)


def _blocks(report: Report, gate: Gate | None) -> Iterator[str]:
    """The report's blocks, with what matters most first."""
    mark, word = (_MARKS["pass"], "pass") if passes(report, gate) else (_MARKS["fail"], "FAIL")
    yield f"## {mark} ulpcheck: {word}"
    yield escape(conclusion(report, gate))
    yield from _small([results.heading(report), report.environment.note])
    yield from map(_finding, findings(gate))
    for each in report.skipped:
        reason = _code(skipped.reason_lines(each), "text")
        yield f"{_MARKS['fail']} **{escape(skipped.title(each))}**\n\n{reason}"
    every = statuses(report.results, gate)
    failing = [own for own in every if own.status == "fail"]
    others = [own for own in every if own.status != "fail"]
    many = len(every) > _MANY_RESULTS
    yield from _summaries(failing if many else every)
    yield from _small(tables.summary_legend(report.results))
    for own in failing:
        yield from _details(own, is_open=len(failing) <= _OPEN_DETAILS)
    for table in _summaries(others if many else ()):
        yield _folded("Results that pass", [table])
    for own in others:
        yield from _details(own, is_open=False)


def markdown_text(report: Report, gate: Gate | None = None, most_bytes: int = COMMENT_BYTES) -> str:
    """The report, cut to size between blocks. It is empty if not even the verdict fits."""
    kept: list[str] = []
    room = most_bytes - len(_CUT)
    for block in _blocks(report, gate):
        room -= len(block.encode()) + 2
        if room < 0:
            return "\n\n".join([*kept, _CUT]) if kept else ""
        kept.append(block)
    return "\n\n".join(kept) + "\n"
