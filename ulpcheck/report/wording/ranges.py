"""The sentence that says for which x a failing kernel is still within budget."""

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from ulpcheck.config.regimes import describe_range
from ulpcheck.errors import counted
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.text import shortest
from ulpcheck.model.kernel import Range
from ulpcheck.model.result import Result
from ulpcheck.report.wording.numbers import compact
from ulpcheck.report.wording.text import listed

MOST_RANGES = 4


def _inward(ends: Range, dtype: Dtype) -> list[str]:
    """Round a range's ends inward to few digits, so that it takes in no input known to fail."""
    texts = [shortest(end + 0.0, dtype) for end in ends]
    for digits in range(3, 16):
        low, high = (
            float(Context(digits, rounding).plus(Decimal(text)))
            for text, rounding in zip(texts, (ROUND_CEILING, ROUND_FLOOR), strict=True)
        )
        if low < high and (math.isinf(low), math.isinf(high)) == tuple(map(math.isinf, ends)):
            return [f"{end:.{max(digits, 5)}g}" for end in (low, high)]
    return texts


def within_budget(result: Result) -> str:
    """A sentence on the ranges that pass, or nothing for a kernel of several arguments."""
    ranges, dtype = result.within_budget, result.definition.x_dtype
    if ranges is None:
        return ""
    if not ranges and result.exhaustive:
        return "No range stays within budget."
    if not ranges:
        return "No range has enough passing inputs to be called within budget."

    def texts(ends: Range) -> list[str]:
        return (
            [shortest(e + 0.0, dtype) for e in ends] if result.exhaustive else _inward(ends, dtype)
        )

    first, last = dtype.ordinal(dtype.round(ranges)).T
    widest = sorted(ranges[i] for i in (last - first).argsort(kind="stable")[-MOST_RANGES:])
    parts = [compact(describe_range("x", *texts(ends))) for ends in widest]
    if ranges == ((-math.inf, math.inf),):
        parts = ["any x except NaN"]
    if more := len(ranges) - len(widest):
        parts.append(counted(more, "narrower range"))
    return (
        f"Within budget{'' if result.exhaustive else ', as far as sampled,'} for {listed(parts)}."
    )
