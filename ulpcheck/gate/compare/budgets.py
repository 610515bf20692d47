"""The changes that need no baseline."""

from collections.abc import Iterator

from ulpcheck.gate.changes import BrokenBudget, Change, NextStep, Remark, Topic
from ulpcheck.model.result import Result, why_nothing_is_judged


def judged_nothing(result: Result) -> bool:
    return bool(why_nothing_is_judged(result.regimes))


def faults(result: Result) -> Iterator[Change]:
    """What no baseline can excuse, and what the result cannot vouch for."""
    if reason := why_nothing_is_judged(result.regimes):
        yield Change("failure", Remark(Topic.NOTHING_JUDGED, (reason,)), result)
    for rule in result.broken_rules:
        yield Change("failure", Remark(Topic.FROM_AUDIT, (rule,)), result)
    if not reason:
        for warning in result.warnings:
            yield Change("note", Remark(Topic.FROM_AUDIT, (warning,)), result)
    if doubtful := result.counts["doubtful"]:
        yield Change("note", Remark(Topic.DOUBTFUL, after=doubtful), result)


def broken_budgets(result: Result) -> Iterator[Change]:
    """A failure for each regime that breaks its budget."""
    for regime in result.regimes:
        if not regime.passed:
            failing = (example for example in regime.examples.values() if not example.passed)
            broken = BrokenBudget(regime, regime.examples.get("failing") or next(failing))
            yield Change("failure", broken, result, regime.name, NextStep.EVALUATE)
