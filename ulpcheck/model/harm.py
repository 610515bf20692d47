"""Ranks failures by how much they would matter to someone who uses the kernel.

An error in ULP cannot do that: a flush at 1e-38 has as many as a GELU that returns 0 at -3.2.
"""

import math

from ulpcheck.model.result import Example, RegimeResult, Result
from ulpcheck.model.tally import WRONG_CLASSES

EVERYDAY = (1e-8, 100.0)  # The sizes of argument that count in full, as zero does.
_LARGEST_EVERYDAY_RESULT = 1e6
# An error is taken relative to the exact value plus this, so tiny results need a large one.
SMALL_RESULT = 1e-3
WRONG_CLASS_HARM = 10.0  # That of a result with no right digit is at most 1.
_UNDEFINED_HARM = 0.01  # Of a wrong class at a pole or outside the domain, where few callers go.
_EDGE = 0.03  # An overflow this near to the largest number counts as a relative error.
_LEAST_WEIGHT = 1e-6  # So that a NaN at 1e38 still comes before a flush.


def weight(size: float) -> float:
    """How much an argument of this size counts: 1 if it is everyday, and less the further out."""
    low, high = EVERYDAY
    if not math.isfinite(size):
        return _LEAST_WEIGHT
    return max(min(size / low, 1.0, high / size), _LEAST_WEIGHT) if size else 1.0


def _input_weight(example: Example) -> float:
    if example.row:
        return _LEAST_WEIGHT if example.row.family == "NaN" else weight(example.row.size)
    return min(weight(abs(value)) for value in example.args)


def harm(example: Example) -> float:
    """How much the error at one input matters, from 0 to WRONG_CLASS_HARM."""
    if "undecided" in (*example.events, example.exact):
        return 0.0
    exact, counts = abs(float(example.exact)), _input_weight(example)
    if exact > _LARGEST_EVERYDAY_RESULT and not example.exact.endswith("inf"):
        counts = min(counts, max(_LARGEST_EVERYDAY_RESULT / exact, _LEAST_WEIGHT))
    if {"inf_for_finite", "missed_inf"} & set(example.events):
        # So near the largest number, an ordinary rounding error decides whether it overflows.
        shortfall = abs(exact / example.largest - 1)
        is_near = math.isinf(example.got) or abs(example.got) > (1 - _EDGE) * example.largest
        if shortfall < _EDGE and is_near and (example.got < 0) == example.exact.startswith("-"):
            return counts * shortfall
    if any(kind in example.events for kind in WRONG_CLASSES):
        is_undefined = example.exact.lstrip("-") in ("inf", "nan") and not example.row
        return counts * (_UNDEFINED_HARM if is_undefined else WRONG_CLASS_HARM)
    if not example.errors.get("abs") or not math.isfinite(exact):
        return 0.0
    return counts * min(example.errors["abs"] / (exact + SMALL_RESULT), 1.0)


def regime_harm(regime: RegimeResult) -> float:
    """The harm of a regime's gravest failure. It is -1 for a regime that passes."""
    return harm(regime.gravest) if regime.gravest else -1.0


def worst_first(result: Result) -> list[RegimeResult]:
    """The regimes that fail, with the one that matters most first."""
    failing = [regime for regime in result.regimes if not regime.passed]
    return sorted(failing, key=regime_harm, reverse=True)


def result_harm(result: Result) -> float:
    """The harm of a result's gravest failure. It is -1 if no regime fails."""
    return max(map(regime_harm, result.regimes), default=-1.0)
