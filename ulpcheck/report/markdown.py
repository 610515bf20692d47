"""The Markdown report, for a pull request or a job summary."""

import html
import re
from collections.abc import Iterator, Sequence

from ulpcheck.model.gate import Finding, Gate
from ulpcheck.model.result import Report
from ulpcheck.report import tables, wording
from ulpcheck.report.conclusion import conclusion
from ulpcheck.report.status import Standing, findings, passes, standings
from ulpcheck.report.tables import Table
from ulpcheck.report.wording import printable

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


def _code(command: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", command))])
    return f"{fence}sh\n{printable(command)}\n{fence}"


def _table(table: Table) -> str:
    rule = ["---:" if i in table.right else "---" for i in range(len(table.header))]
    rows = (table.header, rule, *([escape(cell) for cell in row] for row in table.rows))
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _folded(title: str, blocks: Sequence[str], is_open: bool = False) -> str:
    start = f"<details{' open' * is_open}><summary>{html.escape(title)}</summary>"
    return "\n\n".join([start, *blocks, "</details>"])


def _finding(finding: Finding) -> str:
    place = escape(tables.finding_place(finding))
    line = f"{_LEVELS[finding.level]}{f' in {place}' * bool(place)}: {escape(finding.text)}"
    return f"{line}\n\n{_code(finding.command)}" if finding.command else line


def _summaries(chosen: Sequence[Standing]) -> Iterator[str]:
    for start in range(0, len(chosen), _ROWS_IN_TABLE):
        part = chosen[start : start + _ROWS_IN_TABLE]
        table = tables.summary(part)
        rows = (
            (*row[:-1], f"{_MARKS[standing.status]} {row[-1]}")
            for row, standing in zip(table.rows, part, strict=True)
        )
        yield _table(Table(table.header, tuple(rows)))


def _small(sentences: Sequence[str]) -> list[str]:
    return [f"<sub>{'<br>'.join(map(escape, sentences))}</sub>"] if sentences else []


def _details(standing: Standing, is_open: bool) -> Iterator[str]:
    result = standing.result
    failing = tables.failing_regimes(standing)
    safe, command = tables.advice(standing)
    blocks = [
        *([_table(failing)] if failing.rows else ()),
        *_small(tables.regime_legend(result)),
        *(escape(text) for text in (safe, *wording.notes(result)) if text),
        *([_code(command)] if command else ()),
    ]
    if blocks:
        title = f"{wording.title(result)} · {wording.coverage(result)}: {standing.verdict}"
        yield _folded(title, blocks, is_open)


def _blocks(report: Report, gate: Gate | None) -> Iterator[str]:
    """What matters most comes first."""
    mark, word = (_MARKS["pass"], "pass") if passes(report, gate) else (_MARKS["fail"], "FAIL")
    yield f"## {mark} ulpcheck: {word}"
    yield escape(conclusion(report, gate))
    yield from _small([wording.heading(report), *filter(None, [report.environment.note])])
    yield from map(_finding, findings(gate))
    every = standings(report.results, gate)
    failing = [standing for standing in every if standing.status == "fail"]
    others = [standing for standing in every if standing.status != "fail"]
    many = len(every) > _MANY_RESULTS
    yield from _summaries(failing if many else every)
    yield from _small(tables.summary_legend(report.results))
    for standing in failing:
        yield from _details(standing, is_open=len(failing) <= _OPEN_DETAILS)
    for table in _summaries(others if many else ()):
        yield _folded("Results that pass", [table])
    for standing in others:
        yield from _details(standing, is_open=False)


def markdown_text(report: Report, gate: Gate | None = None, most_bytes: int = COMMENT_BYTES) -> str:
    """It is cut to size between blocks, and is empty if not even the verdict fits."""
    kept: list[str] = []
    room = most_bytes - len(_CUT)
    for block in _blocks(report, gate):
        room -= len(block.encode()) + 2
        if room < 0:
            return "\n\n".join([*kept, _CUT]) if kept else ""
        kept.append(block)
    return "\n\n".join(kept) + "\n"
