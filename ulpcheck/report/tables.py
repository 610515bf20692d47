"""What the tables of a report hold, in plain text that each format escapes and lays out."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from ulpcheck.floats.error import OFF_SCALE
from ulpcheck.model.budget import METRICS
from ulpcheck.model.harm import worst_first
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Figures, RegimeResult, Result
from ulpcheck.report.status import ResultStatus, Status
from ulpcheck.report.wording import examples, numbers, results
from ulpcheck.report.wording.rows import NAME_LEGEND, tried_noun
from ulpcheck.report.wording.text import printable

ELSEWHERE = "†"  # Marks a maximum that is not at the input shown.


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False  # Numbers are aligned to the right, and never wrapped.
    prose: bool = False  # It holds sentences, which HTML may wrap.


@dataclass(frozen=True)
class Verdict:
    """A cell that each format colours or marks by its status."""

    text: str
    status: Status

    def __str__(self) -> str:
        return self.text


Cell = str | Verdict
Row = dict[Column, Cell]
Table = Sequence[Row]  # Every row has the same columns, in the order in which they are shown.

KERNEL = Column("kernel")
DTYPE = Column("dtype")
MODE = Column("mode")
REGIME = Column("regime")
INPUTS = Column("inputs")
TRIED = Column("tried", numeric=True)
FAILING = Column("failing", numeric=True)
MAX_ERROR = Column("max error", numeric=True)
WRONG_CLASS = Column("wrong class", numeric=True)
GOT = Column("got", numeric=True)
EXACT = Column("exact", numeric=True)
WHAT_HAPPENS = Column("what happens", prose=True)
BUDGET = Column("budget")
VERDICT = Column("verdict")
GATE = Column("gate")


def worst_input_column(kernel: Kernel) -> Column:
    if kernel.rows:
        return Column("row")
    return Column(f"worst {', '.join(kernel.arguments)}")


def only(table: Table, columns: Sequence[Column]) -> Table:
    return [{column: row[column] for column in columns} for row in table]


def without(table: Table, columns: Container[Column]) -> Table:
    return [{column: row[column] for column in row if column not in columns} for row in table]


def _metric_column(metric: str) -> Column:
    return Column(f"max {results.metric_name(metric)}", numeric=True)


def _largest_errors(figures: Figures, metrics: Sequence[str]) -> Row:
    return {_metric_column(metric): numbers.largest_error(figures, metric) for metric in metrics}


def _labelled_errors(result: Result) -> Row:
    """A result's largest errors in one cell, for a table whose budgets use different measures."""
    errors = ((numbers.largest_error(result, m), m) for m in results.metrics(result))
    return {MAX_ERROR: ", ".join(f"{results.metric_name(m)} {text}" for text, m in errors)}


def _regime_metrics(result: Result, regimes: Sequence[RegimeResult]) -> list[str]:
    """Every measure that the budget of one of these regimes uses."""
    used = {m for own in regimes for m in results.budget_metrics(own.budget, result.definition)}
    return [metric for metric in METRICS if metric in used]


def summary_table(shown: Sequence[ResultStatus], with_ulp: bool = False) -> Table:
    """One row for each result, with its largest error in the measure that its budget uses."""
    measures = {results.metrics(own.result) for own in shown}
    always = ["ulp"] if with_ulp and any("ulp" not in own for own in measures) else []
    return [_summary_row(own, len(measures) > 1, always) for own in shown]


def _summary_row(own: ResultStatus, mixed: bool, always: Sequence[str]) -> Row:
    result = results.without_flushes(own.result)
    return {
        KERNEL: printable(result.kernel),
        DTYPE: result.dtype,
        MODE: printable(result.mode),
        INPUTS: "exhaustive" if result.exhaustive else "sampled",
        **_largest_errors(result, always),
        **(_labelled_errors(result) if mixed else _largest_errors(result, results.metrics(result))),
        WRONG_CLASS: f"{result.wrong_class:,}",
        BUDGET: results.budget(result),
        VERDICT: Verdict(own.verdict, own.status),
    }


def _passes_over_a_bound(result: Result) -> bool:
    """Whether it passes although a maximum that the summary shows is over its usual bound."""
    budget = results.usual_budget(result)
    if not result.passed or " or " not in str(budget):
        return False
    return any(
        (getattr(result, f"max_{bound.metric}") or 0) > bound.limit
        for bound in budget.bounds
        if bound.metric in results.metrics(result) and isinstance(bound.limit, int | float)
    )


def _has_mixed_tolerance(result: Result) -> bool:
    """Whether its table shows a relative error that only an absolute bound limits."""
    bounded = {bound.metric for bound in results.usual_budget(result).bounds}
    return "rel" in results.metrics(result) and "rel" not in bounded


def summary_legend(shown: Sequence[Result]) -> list[str]:
    """Explain the marks that these results' rows have in the summary."""
    figures = [results.without_flushes(own) for own in shown]
    errors = [numbers.largest_error(own, m) for own in figures for m in results.metrics(own)]
    legend = {
        "≥ marks a sampled maximum, which is a lower bound.": any("≥" in text for text in errors),
        f"{OFF_SCALE}: too large to count, as for a nonzero result where 0 is due.": (
            OFF_SCALE in errors
        ),
        'A maximum over its bound passes where each output meets another part of the "or".': any(
            map(_passes_over_a_bound, figures)
        ),
        "An abs bound that grows with the exact value can hold although max abs is large, at a "
        "large result, or max rel is, at a tiny one.": any(map(_has_mixed_tolerance, shown)),
        "These figures leave out each regime that has an allowed flush to zero, and passes.": any(
            own is not whole for own, whole in zip(figures, shown, strict=True)
        ),
        "* Some regimes have a budget of their own.": any(map(results.budgets_differ, shown)),
        "(default) No budget was given. Set one with --max-ulp, or max_ulp in the config.": any(
            regime.budget.is_default and not regime.budget.accept
            for result in shown
            for regime in result.regimes
        ),
    }
    return [sentence for sentence, applies in legend.items() if applies]


def _peaks_elsewhere(regime: RegimeResult, metric: str) -> bool:
    """Whether the regime's largest error would be written otherwise than that of its example."""
    shown = examples.shown_example(regime)
    if not shown or shown.row or metric not in regime.examples:
        return False
    own, peak = shown.errors.get(metric, 0), getattr(regime, f"max_{metric}")
    return bool(peak > own and numbers.figure(peak) != numbers.figure(own))


def _failing_row(own: ResultStatus, regime: RegimeResult, metrics: Sequence[str]) -> Row:
    kernel, example = own.result.definition, examples.shown_example(regime)
    assert example is not None
    got, exact = numbers.got_and_exact(example)
    errors: Row = {
        _metric_column(metric): numbers.largest_error(regime, metric)
        + (ELSEWHERE if _peaks_elsewhere(regime, metric) else "")
        for metric in metrics
    }
    row: Row = {
        REGIME: printable(regime.name),
        INPUTS: results.regime_text(regime.regime),
        FAILING: numbers.share(regime, tried_noun(kernel)),
        **errors,
        worst_input_column(kernel): numbers.point(kernel, example),
        GOT: got,
        EXACT: exact,
        WHAT_HAPPENS: examples.what_happens(own.result, example),
    }
    if kernel.rows:  # What happens describes the row.
        del row[INPUTS]
    if own.gated:
        row[GATE] = "known" if own.status_of(regime) == "known" else "FAIL"
    return row


def failing_regimes(own: ResultStatus) -> Table:
    """The regimes that break their budget, worst first. Under a gate, it says which are known."""
    failing = worst_first(own.result)
    metrics = _regime_metrics(own.result, failing)
    return [_failing_row(own, regime, metrics) for regime in failing]


def every_regime(result: Result) -> Table:
    metrics = _regime_metrics(result, result.regimes)
    return [
        {
            REGIME: printable(regime.name),
            INPUTS: results.regime_text(regime.regime),
            TRIED: f"{regime.inputs:,}",
            FAILING: numbers.share(regime, tried_noun(result.definition)),
            **_largest_errors(regime, metrics),
            WRONG_CLASS: f"{regime.wrong_class:,}",
            BUDGET: results.budget_text(regime.budget),
        }
        for regime in result.regimes
    ]


def regime_legend(result: Result) -> list[str]:
    """Explain the marks in the table of failing regimes, and give their budgets and reasons."""
    failing = [regime for regime in result.regimes if not regime.passed]
    lines = []
    if result.definition.rows:
        if failing and result.plan.kind == "sample":
            lines.append(NAME_LEGEND)
    elif any(_peaks_elsewhere(own, m) for own in failing for m in _regime_metrics(result, failing)):
        lines.append(
            f"{ELSEWHERE} At another input than the one shown, whose failure matters most."
        )
    if any(numbers.share(regime) == numbers.RARE for regime in failing):
        lines.append(
            f"{numbers.RARE}: none of the fixed sample fails, but an input tried besides does."
        )
    for regime in failing:
        reason = regime.regime.reason
        if regime.budget != results.usual_budget(result):
            budget = results.budget_text(regime.budget) + (f" ({reason})" if reason else "")
            lines.append(printable(f'The budget of "{regime.name}" is {budget}.'))
        elif reason:
            lines.append(printable(f'Regime "{regime.name}": {reason}'))
    return lines
