"""The sentence that sums up a report, in every format."""

from collections.abc import Sequence

from ulpcheck.errors import counted
from ulpcheck.model.gate import Gate
from ulpcheck.model.result import Report, Result
from ulpcheck.report.status import statuses
from ulpcheck.report.wording import skipped
from ulpcheck.report.wording.text import brief, listed, printable


def _which(chosen: Sequence[Result], everything: Sequence[Result]) -> str:
    """Name results, as in "sin and tan in fast mode; gelu in precise and fast mode"."""
    several = len({result.dtype for result in everything}) > 1
    modes: dict[tuple[str, str], list[str]] = {}
    for result in chosen:
        modes.setdefault((result.kernel, result.dtype), []).append(printable(result.mode))
    names: dict[str, list[str]] = {}
    for (name, dtype), own in modes.items():
        where = f"at {dtype} in {listed(own)} mode" if several else f"in {listed(own)} mode"
        names.setdefault(where, []).append(brief(name))
    return "; ".join(f"{listed(own)} {where}" for where, own in names.items())


def _as_tried(results: Sequence[Result]) -> str:
    if not all(result.exhaustive for result in results):
        return ", as far as sampled"
    if any(result.definition.domain for result in results):
        return " for every input in range"
    return " for every input"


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
    verb = "fails" if len(failing) == 1 else "fail"
    sentence = f"{part} {verb}: {_which(failing, results)}."
    rest = "other is" if len(passing) == 1 else f"other {len(passing)} are"
    return f"{sentence} The {rest} within budget{_as_tried(passing)}." if passing else sentence


def _by_gate(results: Sequence[Result], gate: Gate) -> str:
    every = statuses(results, gate)
    failing = [own.result for own in every if own.status == "fail"]
    known = sum(own.status == "known" and not own.uncompared for own in every)
    if gate.passed:
        sentence = f"The gate passes, on {counted(len(results), 'result')}."
        if uncompared := sum(finding.uncompared for finding in gate.findings):
            sentence += f" NOT COMPARED: {counted(uncompared, 'fault')} that may be new."
    elif failing:
        part = f"{len(failing)} of {counted(len(results), 'result')}"
        sentence = f"The gate FAILS for {part}: {_which(failing, results)}."
    else:
        return "The gate FAILS."
    if not known:
        return sentence
    has = "result has" if known == 1 else "results have"
    return f"{sentence} {known} {has} known failures, which pass until they get worse."


def _of_results(report: Report, gate: Gate | None) -> str:
    if gate:
        return _by_gate(report.results, gate)
    return _by_budget(report.results) if report.results else "Nothing was judged."


def conclusion(report: Report, gate: Gate | None = None) -> str:
    sentence = _of_results(report, gate)
    return f"{skipped.sentence(report.skipped)} {sentence}" if report.skipped else sentence
