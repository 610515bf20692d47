"""What the tables of a report hold, in plain text that each format escapes and lays out."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass

from ulpcheck.floats.error import OFF_SCALE, is_off_scale
from ulpcheck.model.budget import uses_noise
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import RegimeResult, Result
from ulpcheck.report.status import ResultStatus, Status
from ulpcheck.report.wording import examples, numbers, results
from ulpcheck.report.wording.rows import NAME_LEGEND, tried_noun
from ulpcheck.report.wording.text import printable

ELSEWHERE = "†"  # Marks a maximum that is not at the input shown.


@dataclass(frozen=True)
class Column:
    title: str
    numeric: bool = False  # Numbers are aligned to the right, and never wrapped.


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
MAX_ULP = Column("max ULP", numeric=True)
MAX_NOISE = Column("max noise", numeric=True)
WRONG_CLASS = Column("wrong class", numeric=True)
GOT = Column("got", numeric=True)
EXACT = Column("exact", numeric=True)
WHAT_HAPPENS = Column("what happens")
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


def _with_noise_if_used(table: Table, shown: Iterable[Result]) -> Table:
    used = any(uses_noise(result.build.budgets) for result in shown)
    return table if used else without(table, [MAX_NOISE])


def summary_table(shown: Sequence[ResultStatus]) -> Table:
    """One row for each result."""
    return _with_noise_if_used([_summary_row(own) for own in shown], (own.result for own in shown))


def _summary_row(own: ResultStatus) -> Row:
    result = own.result
    return {
        KERNEL: printable(result.kernel),
        DTYPE: result.dtype,
        MODE: printable(result.mode),
        INPUTS: "exhaustive" if result.exhaustive else "sampled",
        MAX_ULP: numbers.largest_error(result),
        MAX_NOISE: numbers.largest_error(result, "noise"),
        WRONG_CLASS: f"{result.wrong_class:,}",
        BUDGET: results.budget(result),
        VERDICT: Verdict(own.verdict, own.status),
    }


def summary_legend(shown: Sequence[Result]) -> list[str]:
    """Explain the marks that these results' rows have in the summary."""
    legend = {
        "≥ marks a sampled maximum, which is a lower bound.": any(
            numbers.largest_error(result).startswith("≥") for result in shown
        ),
        f"{OFF_SCALE}: too many ULP to count, as for a nonzero result where 0 is due.": any(
            is_off_scale(result.max_ulp) for result in shown
        ),
        "* Some regimes have a budget of their own.": any(map(results.budgets_differ, shown)),
        "(default) No budget was given. Set one with --max-ulp, or max_ulp in the config.": any(
            regime.budget.is_default and not regime.budget.accept
            for result in shown
            for regime in result.regimes
        ),
    }
    return [sentence for sentence, applies in legend.items() if applies]


def _peaks_elsewhere(regime: RegimeResult) -> bool:
    peak, shown = regime.examples.get("ulp"), examples.shown_example(regime)
    return bool(peak and shown and regime.max_ulp > shown.errors.get("ulp", 0))


def _failing_row(own: ResultStatus, regime: RegimeResult) -> Row:
    kernel, example = own.result.definition, examples.shown_example(regime)
    assert example is not None
    got, exact = numbers.got_and_exact(example)
    row: Row = {
        REGIME: printable(regime.name),
        INPUTS: results.regime_text(regime.regime),
        FAILING: numbers.share(regime, tried_noun(kernel)),
        MAX_ULP: numbers.largest_error(regime) + (ELSEWHERE if _peaks_elsewhere(regime) else ""),
        MAX_NOISE: numbers.largest_error(regime, "noise"),
        worst_input_column(kernel): numbers.point(kernel, example),
        GOT: got,
        EXACT: exact,
        WHAT_HAPPENS: examples.what_happens(own.result, example),
    }
    if kernel.rows:  # The ULP error of a result that cancels says nothing.
        del row[INPUTS], row[MAX_ULP]
    if own.gated:
        row[GATE] = "known" if own.status_of(regime) == "known" else "FAIL"
    return row


def failing_regimes(own: ResultStatus) -> Table:
    """The regimes that break their budget. Under a gate, a column says which are known."""
    table = [_failing_row(own, regime) for regime in own.result.regimes if not regime.passed]
    return _with_noise_if_used(table, [own.result])


def every_regime(result: Result) -> Table:
    table: Table = [
        {
            REGIME: printable(regime.name),
            INPUTS: results.regime_text(regime.regime),
            TRIED: f"{regime.inputs:,}",
            FAILING: numbers.share(regime, tried_noun(result.definition)),
            MAX_ULP: numbers.largest_error(regime),
            MAX_NOISE: numbers.largest_error(regime, "noise"),
            WRONG_CLASS: f"{regime.wrong_class:,}",
            BUDGET: results.budget_text(regime.budget),
        }
        for regime in result.regimes
    ]
    return _with_noise_if_used(table, [result])


def regime_legend(result: Result) -> list[str]:
    """Explain the marks in the table of failing regimes, and give their budgets and reasons."""
    failing = [regime for regime in result.regimes if not regime.passed]
    lines = []
    if result.definition.rows:
        if failing and result.plan.kind == "sample":
            lines.append(NAME_LEGEND)
    elif any(map(_peaks_elsewhere, failing)):
        lines.append(
            f"{ELSEWHERE} At another input than the one shown, which is the worst that fails."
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
