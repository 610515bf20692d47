"""Sentences on what a result's figures leave out."""

from ulpcheck.errors import counted
from ulpcheck.model.result import Result
from ulpcheck.report.wording.numbers import figure, point
from ulpcheck.report.wording.text import printable


def _zero_sign_note(result: Result) -> str:
    """A sentence on zeros of the wrong sign that the budget lets pass, if there are any."""
    regimes = [
        regime
        for regime in result.regimes
        if "wrong_zero_sign" in regime.examples
        and not (regime.budget.signed_zero or regime.budget.accept)
    ]
    # The sign of a sum that cancels to zero depends on its order.
    if not regimes or result.definition.rows:
        return ""
    example = regimes[0].examples["wrong_zero_sign"]
    # The search may find one where the fixed sample has none.
    count = max(sum(regime.counts["wrong_zero_sign"] for regime in regimes), 1)
    return (
        f"A zero has the wrong sign for {counted(count, 'input')}: "
        f"{point(result.definition, example)} gives {figure(example.got)}, not "
        f"{figure(-example.got)}. That fails only with --signed-zero, or signed_zero in the config."
    )


def _unjudged_rows(result: Result) -> list[str]:
    """A sentence that shows a row with no agreed result from each regime that has one."""
    examples = (regime.examples.get("not_judged") for regime in result.regimes)
    shown = [f"{figure(e.got)} when {e.row.condition}" for e in examples if e and e.row]
    if not shown:
        return []
    return [
        f"Not judged, since an infinity leaves no agreed result: it gives {'; '.join(shown)}. "
        "A regime's `expect` sets the value that is due."
    ]


def notes(result: Result) -> list[str]:
    """Sentences on what the figures leave out."""
    found = [*result.broken_rules, *result.warnings]
    if doubtful := result.counts["doubtful"]:
        names = ", ".join(regime.name for regime in result.regimes if regime.counts["doubtful"])
        found.append(
            f"The reference is not accurate enough in fixed precision for {doubtful:,} inputs, so "
            f"the arbiter judged a sample in: {names}."
        )
    if undecided := result.counts["undecided"]:
        found.append(
            f"{undecided:,} inputs were undecided at the arbiter's limit, and do not pass."
        )
    if note := _zero_sign_note(result):
        found.append(note)
    if result.definition.rows:
        found += _unjudged_rows(result)
    elif example := result.examples.get("not_judged"):
        is_float = result.definition.dtype.is_float
        why = "makes a NaN of an infinity" if is_float else "gives NaN or leaves the dtype's range"
        found.append(
            f"Not judged where the reference {why}: "
            f"{point(result.definition, example)} gives {figure(example.got)}. "
            "A regime's `expect` sets the value that is due."
        )
    found += [
        f'Regime "{regime.name}" is accepted: {regime.regime.reason}'
        for regime in result.regimes
        if regime.budget.accept
    ]
    return [printable(note) for note in found]
