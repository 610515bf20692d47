"""Finds the failure in a regime that matters most, which is seldom that with the most ULP."""

from collections.abc import Mapping, Sequence

import numpy as np

from ulpcheck.model.harm import SMALL_RESULT, WRONG_CLASS_HARM, harm, weight
from ulpcheck.model.result import Example
from ulpcheck.model.tally import Tally, Witness

_BINADES = 3  # How many of a regime's binades the arbiter looks at.
_KINDS = ("failing", "abs", "first_failing", "last_failing")


def candidates(regime: Tally) -> list[Witness]:
    """The witnesses of the failing binades whose figures allow the most harm."""
    failing = regime.select(regime.rank("failing") > 0)
    rows = range(len(failing.cells))
    x = np.array([failing.witness("failing", row).input[0] for row in rows], failing.axis.unsigned)
    weights = np.array([weight(abs(float(value))) for value in failing.axis.widen(x)])
    relative = np.minimum(failing.maximum("rel"), 1.0)
    most = np.minimum(relative, np.minimum(failing.maximum("abs"), 1.0) / SMALL_RESULT)
    most[failing.count("wrong_class") > 0] = WRONG_CLASS_HARM
    chosen = failing.select(np.argsort(-weights * most, kind="stable")[:_BINADES])
    return [witness for kind in _KINDS for witness in chosen.witnesses(kind)]


def gravest(examples: Mapping[str, Example], others: Sequence[Example]) -> Example | None:
    """Of a regime's examples and some others, the failing one that does the most harm."""
    usual = [examples["failing"]] if "failing" in examples else []
    if usual and usual[0].row:  # It is the smallest row found that fails as the worst does.
        return usual[0]
    failing = [example for example in (*examples.values(), *others) if not example.passed]
    return max([*usual, *failing], key=harm, default=None)
