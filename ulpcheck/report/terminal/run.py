"""The report that `run` prints."""

from collections.abc import Sequence

from rich.cells import cell_len
from rich.text import Text

from ulpcheck.model.gate import Gate
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report, Result
from ulpcheck.report import tables
from ulpcheck.report.details import details
from ulpcheck.report.status import ResultStatus, by_kernel, statuses
from ulpcheck.report.tables import BUDGET, DTYPE, EXACT, GOT, INPUTS, KERNEL, REGIME, Table
from ulpcheck.report.terminal.layout import BLANK, fits, paragraph, paragraphs, table
from ulpcheck.report.terminal.strip import strip, strip_legend
from ulpcheck.report.wording import results, skipped
from ulpcheck.report.wording.conclusion import conclusion
from ulpcheck.report.wording.text import printable

MOST_STRIPS = 6  # Results. With more, strips would bury the tables.
_LONG_NAME = 24


def heading(report: Report) -> list[Text]:
    note = paragraph(printable(report.environment.note), "dim")
    return [*paragraph(results.heading(report), "bold"), *note]


def summary(shown: Sequence[Result], gate: Gate | None = None) -> list[Text]:
    """The table with one row for each result, and its legend."""
    rows: Table = tables.summary_table(statuses(shown, gate))
    above = []
    # What every row shares goes above the table, if that keeps the rows from wrapping.
    for column in (KERNEL, DTYPE, INPUTS, BUDGET):
        values = {str(row[column]) for row in rows}
        if len(values) != 1 or fits(rows):
            continue
        (shared,) = values
        if column == KERNEL and cell_len(shared) <= _LONG_NAME:
            continue
        above.append(f"budget {shared}" if column == BUDGET else shared)
        rows = tables.without(rows, [column])
    return [
        *paragraph(" · ".join(above), "bold"),
        *table(rows),
        *paragraphs(tables.summary_legend(shown), "dim"),
    ]


def _regime_tables(rows: Table, kernel: Kernel) -> list[Text]:
    """The failing regimes as one table, or if that is too wide with their worst inputs apart."""
    if fits(rows):
        return table(rows)
    worst = [tables.worst_input_column(kernel), GOT, EXACT]
    return [*table(tables.without(rows, worst)), BLANK, *table(tables.only(rows, [REGIME, *worst]))]


def detail_lines(own: ResultStatus) -> list[Text]:
    """A result's failing regimes, safe ranges and notes. It is empty if there are none."""
    result, more = own.result, details(own)
    if not more:
        return []
    lines = [
        BLANK,
        *paragraph(f"{results.title(result)} · {results.coverage(result)}", "bold"),
        *_regime_tables(more.failing, result.definition),
        *paragraphs(more.legend, "dim"),
        *paragraph(more.safe_ranges),
        *paragraphs(more.notes, "yellow"),
    ]
    if more.command:
        lines.append(Text(f"Try it: {more.command}"))  # Never wrapped, so that it can be copied.
    return lines


def skipped_lines(report: Report) -> list[Text]:
    """Each kernel that could not be audited, and why."""
    lines = []
    for each in report.skipped:
        lines += [BLANK, *paragraph(skipped.title(each), "bold red")]
        lines += [Text(f"  {line}") for line in skipped.reason_lines(each)]
    return lines


def left_out_lines(report: Report) -> list[Text]:
    """What the builds went without. Results that went without the same are listed together."""
    titles: dict[tuple[str, ...], list[str]] = {}
    for result in report.results:
        if result.left_out:
            titles.setdefault(result.left_out, []).append(results.title(result))
    lines = []
    for items, own in titles.items():
        lines += [BLANK, *paragraph(f"Left out of {'; '.join(own)}", "bold")]
        lines += [Text(f"  {printable(item)}") for item in items]
    return lines


def _strips(every: Sequence[ResultStatus]) -> list[Text]:
    lines = []
    for modes in by_kernel(every):
        # A row kernel's ULP errors are large wherever a result cancels.
        if modes[0].result.definition.rows:
            continue
        if drawn := strip([own.result for own in modes]):
            lines += [BLANK, *drawn]
    return [*lines, strip_legend()] if lines else []


def render(report: Report, strips: bool = False, verbose: bool = False) -> list[Text]:
    every = statuses(report.results)
    lines = [*heading(report), BLANK, *summary(report.results)]
    if strips and len(every) <= MOST_STRIPS:
        lines += _strips(every)
    lines += [line for own in every for line in detail_lines(own)]
    if verbose:
        lines += left_out_lines(report)
    return [*lines, *skipped_lines(report), BLANK, *paragraph(conclusion(report), "bold")]
