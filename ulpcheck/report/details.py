"""What every format says about one result, below the summary."""

from dataclasses import dataclass

from ulpcheck.model.harm import worst_first
from ulpcheck.report import tables
from ulpcheck.report.status import ResultStatus
from ulpcheck.report.wording.commands import eval_command
from ulpcheck.report.wording.examples import shown_example
from ulpcheck.report.wording.notes import notes
from ulpcheck.report.wording.ranges import within_budget


@dataclass(frozen=True)
class Details:
    failing: tables.Table
    legend: list[str]
    notes: list[str]
    safe_ranges: str = ""  # A sentence on where a failing kernel can still be used.
    command: str = ""  # Shows it failing.


def details(own: ResultStatus) -> Details | None:
    """The details of a result, or None if no regime fails and there is nothing to note."""
    result = own.result
    table, legend, noted = tables.failing_regimes(own), tables.regime_legend(result), notes(result)
    if not table and not noted:
        return None
    failing = worst_first(result)
    new = [regime for regime in failing if own.status_of(regime) == "fail"]
    # A known failure may be the worst, but it is not what the reader came for.
    example = shown_example(new[0] if new else result)
    if not (failing and example):
        return Details(table, legend, noted)
    command = eval_command(result.definition, result.mode, example)
    return Details(table, legend, noted, within_budget(result), command)
