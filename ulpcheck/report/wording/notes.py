"""Sentences on what a result's figures leave out."""

from dataclasses import dataclass

from ulpcheck.errors import counted
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Result
from ulpcheck.report.wording.numbers import figure, point
from ulpcheck.report.wording.text import printable


@dataclass(frozen=True)
class Note:
    text: str
    # What a report on many kernels says in its place, once for all that share it. A note with
    # none is always given in full.
    gist: str = ""


_ZERO_SIGN = "A zero has the wrong sign, which fails only with --signed-zero."
_FORMULA = "With no ref, the reference is the code's own formula, which --verbose prints."
_LONGEST_FORMULA = 400
_NOT_JUDGED = "Some inputs are not judged, since the reference has no value for them."


def zero_sign_note(result: Result) -> str:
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


def _cautions(result: Result) -> list[str]:
    """Sentences that bear on whether the verdict can be trusted."""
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
    return found


def _unjudged(result: Result) -> list[str]:
    if result.definition.rows:
        return _unjudged_rows(result)
    example = result.examples.get("not_judged")
    if not example:
        return []
    is_float = result.definition.dtype.is_float
    why = "makes a NaN of an infinity" if is_float else "gives NaN or leaves the dtype's range"
    return [
        f"Not judged where the reference {why}: "
        f"{point(result.definition, example)} gives {figure(example.got)}. "
        "A regime's `expect` sets the value that is due."
    ]


def formula_note(kernel: Kernel) -> str:
    """The formula, if it is the reference. Nothing else can show that it is the one meant."""
    if not kernel.reference_is_formula:
        return ""
    text = kernel.reference.text
    if len(text) > _LONGEST_FORMULA:
        text = f"{text[:_LONGEST_FORMULA]}… (--json has it all)"
    return printable(f"With no ref, the reference is the code's own formula: {text}")


def notes_on(result: Result) -> list[Note]:
    """What the figures leave out."""
    found = [Note(text, result.gists.get(text, "")) for text in _cautions(result)]
    if text := formula_note(result.definition):
        found.append(Note(text, _FORMULA))
    if text := zero_sign_note(result):
        found.append(Note(text, _ZERO_SIGN))
    found += [Note(text, _NOT_JUDGED) for text in _unjudged(result)]
    for regime in result.regimes:
        if regime.budget.accept:
            accepted = f'Regime "{regime.name}" is accepted'
            found.append(Note(f"{accepted}: {regime.regime.reason}", f"{accepted}."))
    return [Note(printable(note.text), printable(note.gist)) for note in found]


def notes(result: Result) -> list[str]:
    """Sentences on what the figures leave out."""
    return [note.text for note in notes_on(result)]
