"""Headings, titles and budgets."""

import dataclasses
import re
from collections.abc import Sequence

from ulpcheck.config.spec import FIRST_VALUES
from ulpcheck.errors import counted
from ulpcheck.formula.expression import Expression
from ulpcheck.model.budget import METRICS, Budget
from ulpcheck.model.gate import Finding
from ulpcheck.model.kernel import Kernel, Regime
from ulpcheck.model.result import Report, Result
from ulpcheck.report.wording.numbers import (
    compact,
    largest_error,
)
from ulpcheck.report.wording.rows import tried_noun
from ulpcheck.report.wording.text import brief, listed, printable


def budget_text(budget: Budget) -> str:
    """Write a budget, leaving out any bound that has a looser one of the same kind."""
    fixed = [(b.metric, b.limit) for b in budget.bounds if isinstance(b.limit, int | float)]
    idle = {(metric, a) for metric, a in fixed for other, b in fixed if metric == other and a < b}
    kept = (b for b in budget.bounds if not any((b.metric, b.limit) == pair for pair in idle))
    return printable(str(dataclasses.replace(budget, bounds=tuple(kept))))


def regime_text(regime: Regime) -> str:
    return compact(printable(regime.text))


def usual_budget(result: Result) -> Budget:
    """The budget that most regimes have, which is the kernel's own."""
    budgets = result.build.budgets
    return max(reversed(budgets), key=budgets.count)


def budgets_differ(result: Result) -> bool:
    """Whether some regimes have a budget of their own."""
    usual = usual_budget(result)
    return any(regime.budget != usual for regime in result.regimes)


def budget(result: Result) -> str:
    """The usual budget, starred if some regimes have another."""
    text = budget_text(usual_budget(result))
    return f"{text} *" if budgets_differ(result) else text


def coverage(result: Result) -> str:
    judged = counted(result.inputs - result.counts["doubtful"], tried_noun(result.definition))
    return f"{'exhaustive' if result.exhaustive else 'sampled'}, {judged}"


def budget_metrics(budget: Budget, kernel: Kernel) -> tuple[str, ...]:
    """The measures of error that tell how a result stands against this budget."""
    used = {bound.metric for bound in budget.bounds}
    if kernel.rows and "noise" in used:  # The ULP error of a result that cancels says nothing.
        used.discard("ulp")
    for bound in budget.bounds:
        # An absolute bound that grows with the exact value is a relative one too.
        grows = isinstance(bound.limit, Expression) and "exact" in bound.limit.variables
        if grows and bound.metric == "abs":
            used.add("rel")
    return tuple(metric for metric in METRICS if metric in used)


def metrics(result: Result) -> tuple[str, ...]:
    """The measures of error that a result's usual budget bounds."""
    return budget_metrics(usual_budget(result), result.definition)


def metric_name(metric: str) -> str:
    return "ULP" if metric == "ulp" else metric


def without_flushes(result: Result) -> Result:
    """The figures to head a report with, where the language itself flushes subnormals.

    An allowed flush is 8.39e6 ULP, which would hide every other error. So each regime that has one
    and passes is left out. The result itself is returned if there is nothing to leave out.
    """
    if not result.build.source.flushed_dtypes or result.definition.rows:
        return result
    kept = [
        own
        for own in result.regimes
        if not (own.passed and own.budget.allow_flush and (own.flushes or own.name == FIRST_VALUES))
    ]
    if len(kept) in (0, len(result.regimes)):
        return result
    return dataclasses.replace(
        result,
        wrong_class=sum(own.wrong_class for own in kept),
        max_ulp=max(own.max_ulp for own in kept),
        max_distance=max(own.max_distance for own in kept),
        max_abs=max(own.max_abs for own in kept),
        max_rel=max(own.max_rel for own in kept),
    )


def largest(result: Result) -> str:
    """The largest errors, in the measures of its budget."""
    shown = without_flushes(result)
    return ", ".join(f"max {metric_name(m)} {largest_error(shown, m)}" for m in metrics(result))


def modes(results: Sequence[Result]) -> str:
    return ", ".join(printable(result.mode) for result in results)


def title(result: Result, *other_modes: Result) -> str:
    return f"{brief(result.kernel)} · {result.dtype} · {modes([result, *other_modes])}"


def finding_place(finding: Finding) -> str:
    """The kernel, dtype, mode and regime that a finding is about, as far as it names them."""
    names = (finding.kernel, finding.dtype, finding.mode, finding.regime)
    return printable(" · ".join(name for name in names if name))


def _extent(results: Sequence[Result]) -> str:
    """What was tried, where one phrase is true of every result."""
    if not results or not all(result.exhaustive for result in results):
        return ""
    if any(result.definition.domain for result in results):
        return "every input in range"
    dtypes = {
        d.numpy_name: None for result in results for d in result.definition.arguments.values()
    }
    return f"every {listed(list(dtypes))} input"


def heading(report: Report) -> str:
    where = report.environment
    device = re.sub(r"^Emulated ", "emulator of ", where.device)
    if where.backend not in device.lower():
        device = f"{where.backend}: {device}"
    parts = [device, where.arch, where.compiler, _extent(report.results)]
    return printable(" · ".join(part for part in parts if part))
