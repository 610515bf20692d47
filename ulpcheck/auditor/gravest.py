"""Finds the failure in a regime that matters most, which is seldom that with the most ULP."""

from collections.abc import Mapping, Sequence

import numpy as np

from ulpcheck.auditor.judge.tallying import argument_bits
from ulpcheck.model.harm import SMALL_RESULT, WRONG_CLASS_HARM, harm, weight
from ulpcheck.model.kernel import Kernel
from ulpcheck.model.result import Example
from ulpcheck.model.tally import Tally, Witness

_BINADES = 3  # How many of a regime's binades the arbiter looks at.
_MARGIN = 1.25  # Up to this ratio of harms, the failure with the most ULP is the one to show.
_KINDS = ("failing", "abs", "first_failing", "last_failing")


def candidates(kernel: Kernel, regime: Tally) -> list[Witness]:
    """The witnesses of the failing binades whose figures allow the most harm."""
    failing = regime.select(regime.rank("failing") > 0)
    if not len(failing.cells):
        return []
    bits = argument_bits(kernel, failing.witnesses("failing"))
    args = (dtype.widen(own) for dtype, own in zip(kernel.arguments.values(), bits, strict=True))
    weights = np.min([[weight(abs(value)) for value in own.tolist()] for own in args], axis=0)
    relative, absolute = (np.clip(failing.maximum(m), 1e-150, 1.0) for m in ("rel", "abs"))
    most = absolute / (absolute / relative + SMALL_RESULT)
    most[failing.count("wrong_class") > 0] = WRONG_CLASS_HARM
    chosen = failing.select(np.argsort(-weights * most, kind="stable")[:_BINADES])
    return [witness for kind in _KINDS for witness in chosen.witnesses(kind)]


def gravest(examples: Mapping[str, Example], others: Sequence[Example]) -> Example | None:
    """Of a regime's examples and some others, the failing one that does the most harm."""
    usual = [examples["failing"]] if "failing" in examples else []
    if usual and usual[0].row:  # It is the smallest row found that fails as the worst does.
        return usual[0]
    failing = [example for example in (*examples.values(), *others) if not example.passed]
    worst = max(failing, key=harm, default=None)
    return usual[0] if usual and (not worst or harm(worst) <= _MARGIN * harm(usual[0])) else worst
