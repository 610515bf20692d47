"""What a report comes to, in sentences."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from ulpcheck.config.regimes import describe_range
from ulpcheck.floats.dtypes import Dtype
from ulpcheck.floats.text import shortest
from ulpcheck.model.gate import Gate
from ulpcheck.model.kernel import Range
from ulpcheck.model.result import Report, Result
from ulpcheck.report.status import standings
from ulpcheck.report.wording import brief, compact, counted, listed, printable

MOST_RANGES = 4


def _inward(ends: Range, dtype: Dtype) -> list[str]:
    """Short ends that lie inside the range, so that they take in no input known to fail."""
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


def _which(chosen: Sequence[Result], everything: Sequence[Result]) -> str:
    """Such as "sin and tan in fast mode; gelu in precise and fast mode"."""
    several = len({result.dtype for result in everything}) > 1
    modes: dict[tuple[str, str], list[str]] = {}
    for result in chosen:
        modes.setdefault((result.kernel, result.dtype), []).append(printable(result.mode))
    names: dict[str, list[str]] = {}
    for (name, dtype), own in modes.items():
        names.setdefault(f"at {dtype} " * several + f"in {listed(own)} mode", []).append(
            brief(name)
        )
    return "; ".join(f"{listed(own)} {where}" for where, own in names.items())


def _as_tried(results: Sequence[Result]) -> str:
    if not all(result.exhaustive for result in results):
        return ", as far as sampled"
    return " for every input" + " in range" * any(result.definition.domain for result in results)


def _by_budget(results: Sequence[Result]) -> str:
    failing = [result for result in results if not result.passed]
    passing = [result for result in results if result.passed]
    total = len(results)
    one = f"{brief(results[0].kernel)} in {printable(results[0].mode)} mode"
    whole = {1: one, 2: "Both results"}.get(total, f"All {total} results")
    if not failing:
        return f"{whole} {'is' if total == 1 else 'are'} within budget{_as_tried(passing)}."
    if total == 1:
        return f"{brief(failing[0].kernel)} fails in {printable(failing[0].mode)} mode."
    part = f"{len(failing)} of {total} results" if passing else whole
    sentence = f"{part} fail{'s' * (len(failing) == 1)}: {_which(failing, results)}."
    rest = "other is" if len(passing) == 1 else f"other {len(passing)} are"
    return f"{sentence} The {rest} within budget{_as_tried(passing)}." if passing else sentence


def _by_gate(results: Sequence[Result], gate: Gate) -> str:
    every = standings(results, gate)
    failing = [standing.result for standing in every if standing.status == "fail"]
    known = sum(standing.status == "known" for standing in every)
    if gate.passed:
        sentence = f"The gate passes, on {counted(len(results), 'result')}."
    elif failing:
        part = f"{len(failing)} of {counted(len(results), 'result')}"
        sentence = f"The gate fails for {part}: {_which(failing, results)}."
    else:
        return "The gate fails."
    has = "result has" if known == 1 else "results have"
    return sentence + f" {known} {has} known failures, which pass until they get worse." * bool(
        known
    )


def conclusion(report: Report, gate: Gate | None = None) -> str:
    if gate:
        return _by_gate(report.results, gate)
    return _by_budget(report.results) if report.results else "Nothing was judged."
