"""The report that `run` prints."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from ulpcheck.model.gate import Gate
from ulpcheck.model.result import Report, Result
from ulpcheck.report import tables, wording
from ulpcheck.report.conclusion import conclusion
from ulpcheck.report.status import Standing, standings
from ulpcheck.report.tables import ELSEWHERE, Table
from ulpcheck.report.terminal.columns import Cell, fits, paragraph, table
from ulpcheck.report.terminal.strip import strip, strip_legend
from ulpcheck.report.wording import printable

BLANK = Text()
STYLES = {"pass": "green", "known": "yellow", "fail": "bold red"}

MOST_STRIPS = 6  # Results. With more, strips would bury the tables.
_LONG_NAME = 24


def _paragraphs(texts: Sequence[str], style: str = "") -> list[Text]:
    return [line for text in texts for line in paragraph(text, style)]


def heading(report: Report) -> list[Text]:
    note = paragraph(printable(report.environment.note), "dim")
    return [*paragraph(wording.heading(report), "bold"), *note]


def summary(results: Sequence[Result], gate: Gate | None = None) -> list[Text]:
    every = standings(results, gate)
    shown, above = tables.summary(every), []
    # What every row shares goes above the table, if that keeps the rows from wrapping.
    for name in ("kernel", "dtype", "inputs", "budget"):
        at = shown.header.index(name)
        values = {row[at] for row in shown.rows}
        if len(values) != 1 or fits(shown.header, shown.rows):
            continue
        if name == "kernel" and cell_len(min(values)) <= _LONG_NAME:
            continue
        above.append("budget " * (name == "budget") + min(values))
        shown = shown.only([i for i in range(len(shown.header)) if i != at])
    rows: list[Sequence[Cell]] = [
        (*row[:-1], Text(row[-1], STYLES[standing.status]))
        for row, standing in zip(shown.rows, every, strict=True)
    ]
    return [
        *paragraph(" · ".join(above), "bold"),
        *table(shown.header, rows, shown.right),
        *_paragraphs(tables.summary_legend(results), "dim"),
    ]


def _regime_tables(whole: Table) -> list[Text]:
    """One table if it fits. If not, where the regimes fail, and then their worst inputs."""
    at = whole.header.index("max ULP")
    if any(row[at].endswith(ELSEWHERE) for row in whole.rows):
        padded = (
            (*row[:at], row[at] + " " * (not row[at].endswith(ELSEWHERE)), *row[at + 1 :])
            for row in whole.rows
        )
        whole = Table(whole.header, tuple(padded))
    parts = [whole]
    if not fits(whole.header, whole.rows):
        where = [0, 1, 2, 3, *range(7, len(whole.header))]
        parts = [whole.only(where), whole.only([0, 4, 5, 6])]
    lines = [line for p in parts for line in (BLANK, *table(p.header, p.rows, p.right))]
    return lines[1:]


def standing_details(standing: Standing) -> list[Text]:
    result = standing.result
    failing, notes = tables.failing_regimes(standing), wording.notes(result)
    if not failing.rows and not notes:
        return []
    safe, command = tables.advice(standing)
    return [
        BLANK,
        *paragraph(f"{wording.title(result)} · {wording.coverage(result)}", "bold"),
        *(_regime_tables(failing) if failing.rows else ()),
        *_paragraphs(tables.regime_legend(result), "dim"),
        *paragraph(safe),
        *_paragraphs(notes, "yellow"),
        # Never wrapped, so that it can be copied.
        *([Text(f"Try it: {command}")] if command else ()),
    ]


def details(result: Result) -> list[Text]:
    """The regimes that fail, and where it is safe. It is empty if there is nothing to tell."""
    return standing_details(Standing(result))


def by_kernel(results: Sequence[Result]) -> list[list[Result]]:
    """The modes of each kernel at each dtype."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        groups.setdefault((result.kernel, result.dtype), []).append(result)
    return list(groups.values())


def render(report: Report, strips: bool = False) -> list[Text]:
    lines = [*heading(report), BLANK, *summary(report.results)]
    if strips and len(report.results) <= MOST_STRIPS:
        drawn = [[BLANK, *own] for modes in by_kernel(report.results) if (own := strip(modes))]
        lines += [line for own in drawn for line in own] + [strip_legend()] * bool(drawn)
    lines += [line for result in report.results for line in details(result)]
    return [*lines, BLANK, *paragraph(conclusion(report), "bold")]
