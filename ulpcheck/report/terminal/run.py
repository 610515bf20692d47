"""The report that `run` prints."""

from collections.abc import Callable, Sequence

from rich.cells import cell_len
from rich.text import Text

from ulpcheck.model.gate import Gate
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Report, Result
from ulpcheck.report import tables
from ulpcheck.report.alike import alike_groups, worst_of
from ulpcheck.report.details import Details, details
from ulpcheck.report.status import ResultStatus, by_kernel, statuses
from ulpcheck.report.tables import (
    BUDGET,
    DTYPE,
    EXACT,
    GOT,
    INPUTS,
    KERNEL,
    MODE,
    REGIME,
    VERDICT,
    WRONG_CLASS,
    Cell,
    Row,
    Table,
    Verdict,
)
from ulpcheck.report.terminal import overview
from ulpcheck.report.terminal.layout import BLANK, fits, paragraph, paragraphs, table
from ulpcheck.report.terminal.strip import strip, strip_legend
from ulpcheck.report.wording import results, skipped
from ulpcheck.report.wording.conclusion import conclusion
from ulpcheck.report.wording.text import printable

MOST_LINES = 45  # Of tables on several kernels. Past that, they give way to an overview.
MOST_STRIPS = 6  # Results. With more, strips would bury the tables.
_LONG_NAME = 24


def heading(report: Report) -> list[Text]:
    note = paragraph(printable(report.environment.note), "dim")
    return [*paragraph(results.heading(report), "bold"), *note]


def _one_row_for_equal_modes(rows: Table) -> Table:
    """Join the rows of a kernel's modes where nothing else in them differs."""
    joined: list[Row] = []
    for row in rows:
        if joined and {**joined[-1], MODE: row[MODE]} == row:
            joined[-1][MODE] = f"{joined[-1][MODE]}, {row[MODE]}"
        else:
            joined.append(dict(row))
    return joined


def _without_regime_count(verdict: Cell) -> Cell:
    failed = isinstance(verdict, Verdict) and verdict.status == "fail"
    return Verdict("FAIL", "fail") if failed else verdict


def summary(shown: Sequence[Result], gate: Gate | None = None, verbose: bool = False) -> list[Text]:
    """The table with one row for each result, and its legend."""
    rows: Table = tables.summary_table(statuses(shown, gate), with_ulp=verbose)
    if not verbose:
        rows = _one_row_for_equal_modes(rows)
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
    by_dtype = {f"{own.dtype} budget: {results.budget(own)}": own.dtype for own in shown}
    budgets = []
    if not fits(rows) and BUDGET in rows[0] and len(by_dtype) == len({*by_dtype.values()}):
        budgets, rows = list(by_dtype), tables.without(rows, [BUDGET])
    if not fits(rows):
        rows = [{**row, VERDICT: _without_regime_count(row[VERDICT])} for row in rows]
    if not fits(rows) and not any(result.wrong_class for result in shown):
        rows = tables.without(rows, [WRONG_CLASS])
    return [
        *paragraph(" · ".join(above), "bold"),
        *table(rows),
        *paragraphs(budgets),
        *paragraphs(tables.summary_legend(shown), "dim"),
    ]


def _regime_tables(rows: Table, kernel: Kernel) -> list[Text]:
    """The failing regimes as one table, or if that is too wide with their worst inputs apart."""
    if fits(rows):
        return table(rows)
    worst = [tables.worst_input_column(kernel), GOT, EXACT]
    return [*table(tables.without(rows, worst)), BLANK, *table(tables.only(rows, [REGIME, *worst]))]


def detail_lines(*modes: ResultStatus) -> list[Text]:
    """The failing regimes, safe ranges and notes of a result, or of modes that fail alike."""
    found = [(own.result, more) for own in modes if (more := details(own))]
    if not found:
        return []
    worst = worst_of(modes).result
    shown, more = next((pair for pair in found if pair[0] is worst), found[0])

    def of_each(sentences: Callable[[Details], Sequence[str]]) -> list[str]:
        """Each sentence once, and after its modes unless all have it."""
        owners: dict[str, list[Result]] = {}
        for result, own in found:
            for text in filter(None, sentences(own)):
                owners.setdefault(text, []).append(result)
        return [
            text if len(own) == len(found) else f"In {results.modes(own)} mode: {text}"
            for text, own in owners.items()
        ]

    legend = list(more.legend)
    if any(own.failing != more.failing for _, own in found):
        legend.append(f"The modes fail alike. These figures are of {results.modes([shown])} mode.")
    title = results.title(*(result for result, _ in found))
    lines = [
        BLANK,
        *paragraph(f"{title} · {results.coverage(shown)}", "bold"),
        *_regime_tables(more.failing, shown.definition),
        *paragraphs(legend, "dim"),
        *paragraphs(of_each(lambda own: [own.safe_ranges])),
        *paragraphs(of_each(lambda own: own.notes), "yellow"),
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


def _left_out_lines(report: Report) -> list[Text]:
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


def results_lines(
    shown: Sequence[Result], gate: Gate | None, strips: bool, verbose: bool
) -> list[Text]:
    """The summary and the failures: as tables, or as an overview if those would be too long."""
    every = statuses(shown)
    is_whole = verbose or len(by_kernel(every)) == 1
    # Among several kernels, one that passes needs no heading of its own for its notes.
    passing = [] if is_whole else [own.result for own in every if own.result.passed]
    rest = [own for own in every if is_whole or not own.result.passed]
    groups = [[own] for own in rest] if verbose else alike_groups(rest)
    verdicts = [BLANK, *summary(shown, gate, verbose)]
    failures = [line for group in groups for line in detail_lines(*group)]
    failures += overview.notes_lines(passing, shown)
    if is_whole or len(verdicts) + len(failures) <= MOST_LINES:
        drawn = _strips(every) if strips and len(every) <= MOST_STRIPS else []
        return [*verdicts, *failures, *drawn]
    return [
        *overview.findings_lines(every),
        *verdicts,
        *overview.regimes_lines(every),
        *overview.notes_lines(shown, shown),
        Text("--verbose gives a table of each result's regimes, and every note in full.", "dim"),
    ]


def closing_lines(report: Report, verbose: bool) -> list[Text]:
    """What was left out of the builds, and the kernels that were not audited."""
    if verbose:
        return [*_left_out_lines(report), *skipped_lines(report)]
    count = overview.left_out_count(report.results)
    return [*([BLANK, *count] if count else []), *skipped_lines(report)]


def render(report: Report, strips: bool = False, verbose: bool = False) -> list[Text]:
    return [
        *heading(report),
        *results_lines(report.results, None, strips, verbose),
        *closing_lines(report, verbose),
        BLANK,
        *paragraph(conclusion(report), "bold"),
    ]
