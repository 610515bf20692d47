"""What the tables of a report hold, in plain text that each format escapes and lays out."""

from collections.abc import Sequence
from dataclasses import dataclass

from ulpcheck.floats.error import OFF_SCALE, is_off_scale
from ulpcheck.model.gate import Finding
from ulpcheck.model.phrases import eval_command
from ulpcheck.model.result import RegimeResult, Result
from ulpcheck.report import wording
from ulpcheck.report.conclusion import within_budget
from ulpcheck.report.status import Standing
from ulpcheck.report.wording import printable

ELSEWHERE = "†"

_NUMBERS = frozenset({"max ULP", "wrong class", "failing", "got", "exact", "tried"})


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @property
    def right(self) -> list[int]:
        """The columns that hold numbers."""
        return [i for i, name in enumerate(self.header) if name in _NUMBERS]

    def only(self, columns: Sequence[int]) -> "Table":
        header, *rows = (tuple(row[i] for i in columns) for row in (self.header, *self.rows))
        return Table(header, tuple(rows))


def summary(standings: Sequence[Standing]) -> Table:
    header = ("kernel", "dtype", "mode", "inputs", "max ULP", "wrong class", "budget", "verdict")
    rows = (
        (
            printable(result.kernel),
            result.dtype,
            printable(result.mode),
            "exhaustive" if result.exhaustive else "sampled",
            wording.largest_error(result),
            f"{result.wrong_class:,}",
            wording.budget(result),
            standing.verdict,
        )
        for standing in standings
        for result in [standing.result]
    )
    return Table(header, tuple(rows))


def summary_legend(results: Sequence[Result]) -> list[str]:
    legend = {
        "≥ marks a sampled maximum, which is a lower bound.": any(
            wording.largest_error(result).startswith("≥") for result in results
        ),
        f"{OFF_SCALE}: too many ULP to count, as for a nonzero result where 0 is due.": any(
            is_off_scale(result.max_ulp) for result in results
        ),
        "* Some regimes have a budget of their own.": any(
            wording.budget(result).endswith("*") for result in results
        ),
        "(default) No budget was given. Set one with --max-ulp, or max_ulp in the config.": any(
            regime.budget.is_default and not regime.budget.accept
            for result in results
            for regime in result.regimes
        ),
    }
    return [sentence for sentence, applies in legend.items() if applies]


def _failing(result: Result) -> list[RegimeResult]:
    return [regime for regime in result.regimes if not regime.passed]


def _peaks_elsewhere(regime: RegimeResult) -> bool:
    peak, shown = regime.examples.get("ulp"), wording.shown_example(regime)
    return bool(peak and shown and regime.max_ulp > shown.errors.get("ulp", 0))


def _regime_row(result: Result, regime: RegimeResult) -> tuple[str, ...]:
    example = wording.shown_example(regime)
    assert example is not None
    return (
        printable(regime.name),
        wording.regime_text(regime.regime),
        wording.share(regime),
        wording.largest_error(regime) + ELSEWHERE * _peaks_elsewhere(regime),
        wording.point(result.definition, example),
        *wording.got_and_exact(example),
        wording.what_happens(result, example),
    )


def failing_regimes(standing: Standing) -> Table:
    """The regimes that break their budget. Under a gate, a last column says which are known."""
    result = standing.result
    worst = f"worst {', '.join(result.definition.arguments)}"
    header = ("regime", "inputs", "failing", "max ULP", worst, "got", "exact", "what happens")
    rows = (
        _regime_row(result, regime)
        + ("known" if standing.status_of(regime) == "known" else "FAIL",) * standing.gated
        for regime in _failing(result)
    )
    return Table(header + ("gate",) * standing.gated, tuple(rows))


def every_regime(result: Result) -> Table:
    header = ("regime", "inputs", "tried", "failing", "max ULP", "wrong class", "budget")
    rows = (
        (
            printable(regime.name),
            wording.regime_text(regime.regime),
            f"{regime.inputs:,}",
            wording.share(regime),
            wording.largest_error(regime),
            f"{regime.wrong_class:,}",
            wording.budget_text(regime.budget),
        )
        for regime in result.regimes
    )
    return Table(header, tuple(rows))


def regime_legend(result: Result) -> list[str]:
    """What the table of failing regimes leaves unsaid."""
    failing, usual = _failing(result), wording.usual_budget(result)
    lines = []
    if any(map(_peaks_elsewhere, failing)):
        lines.append(
            f"{ELSEWHERE} At another input than the one shown, which is the worst that fails."
        )
    if any(wording.share(regime) == wording.RARE for regime in failing):
        lines.append(
            f"{wording.RARE}: none of the fixed sample fails, but an input tried besides does."
        )
    for regime in failing:
        reason = regime.regime.reason
        if regime.budget != usual:
            own = wording.budget_text(regime.budget) + f" ({reason})" * bool(reason)
            lines.append(printable(f'The budget of "{regime.name}" is {own}.'))
        elif reason:
            lines.append(printable(f'Regime "{regime.name}": {reason}'))
    return lines


def advice(standing: Standing) -> tuple[str, str]:
    """Where a result with failing regimes is safe to use, and a command that shows it failing."""
    result = standing.result
    failing = _failing(result)
    new = [regime for regime in failing if standing.status_of(regime) == "fail"]
    # A known failure may be the worst, but it is not what the reader came for.
    example = wording.shown_example(new[0] if 0 < len(new) < len(failing) else result)
    if not (failing and example):
        return "", ""
    return within_budget(result), eval_command(result.definition, result.mode, example.args)


def finding_place(finding: Finding) -> str:
    names = (finding.kernel, finding.dtype, finding.mode, finding.regime)
    return printable(" · ".join(name for name in names if name))
