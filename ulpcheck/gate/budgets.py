"""The findings that need no baseline."""

from collections.abc import Iterator

from ulpcheck.gate.context import finding
from ulpcheck.gate.messages import example_sentence
from ulpcheck.model.gate import Finding
from ulpcheck.model.phrases import eval_command
from ulpcheck.model.result import RegimeResult, Result, why_nothing_is_judged


def judged_nothing(result: Result) -> bool:
    return bool(why_nothing_is_judged(result.regimes))


def faults(result: Result) -> Iterator[Finding]:
    """What no baseline can excuse, and what the result cannot vouch for."""
    if excuse := why_nothing_is_judged(result.regimes):
        yield finding("failure", result, f"{excuse}. Check its range, regimes and reference.")
    yield from (finding("failure", result, rule) for rule in result.broken_rules)
    if not excuse:
        yield from (finding("note", result, warning) for warning in result.warnings)
    if doubtful := result.counts["doubtful"]:
        text = f"{doubtful:,} inputs were not judged: the reference is too inaccurate there."
        yield finding("note", result, text)


def broken_budget(result: Result, regime: RegimeResult) -> Finding:
    example = regime.examples.get("failing") or next(
        each for each in regime.examples.values() if not each.passed
    )
    share = f" for {regime.failing:,} of {regime.inputs:,} inputs" * bool(regime.failing)
    text = f"It breaks its budget of {regime.budget}{share}."
    return finding(
        "failure",
        result,
        f"{text} {example_sentence(example, result.definition)}",
        regime.name,
        eval_command(result.definition, result.mode, example.args),
    )


def broken_budgets(result: Result) -> list[Finding]:
    return [broken_budget(result, regime) for regime in result.regimes if not regime.passed]
