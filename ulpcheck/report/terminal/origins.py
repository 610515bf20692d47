"""The origins that `explain` prints, and the steps that `eval --trace` does."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from ulpcheck.model.origin import ErrorOrigin, Trace, TracedStep, Unexplained
from ulpcheck.model.result import Result
from ulpcheck.report.tables import EXACT, GOT, Column, Row
from ulpcheck.report.terminal.layout import BLANK, WIDTH, paragraph, table, wrap
from ulpcheck.report.wording import numbers, origins
from ulpcheck.report.wording.examples import what_happens
from ulpcheck.report.wording.text import listed, printable

_SHORTEST_SOURCE = 40
_LINE = Column("line")
_STEP = Column("step")
_TYPE = Column("type")
_ULP = Column("ULP error", numeric=True)


def _where(found: Iterable[ErrorOrigin | Unexplained], results: Sequence[Result]) -> str:
    """The regimes, and their modes unless those are all there are."""
    modes: dict[str, list[str]] = {}
    for each in found:
        modes.setdefault(printable(each.regime), []).append(printable(each.mode))
    regimes: dict[str, list[str]] = {}
    for regime, own in modes.items():
        suffix = "" if len(own) == len(results) else f" in {listed(own)}"
        regimes.setdefault(suffix, []).append(regime)
    ordered = sorted(regimes.items(), key=lambda item: bool(item[0]))
    return "; ".join(", ".join(names) + suffix for suffix, names in ordered)


def _symptom(origin: ErrorOrigin, result: Result) -> str:
    example, kernel = origin.example, result.definition
    happens = what_happens(result, example)
    if example.row:
        return happens
    at = f"at {', '.join(kernel.arguments)} = {numbers.point(kernel, example)}"
    got, due = numbers.got_and_exact(example)
    return f"returns {got} {at}, where {due} is due"


def _step_lines(origin: ErrorOrigin) -> list[Text]:
    """The line of source, and what goes wrong on it."""
    place = origins.place_text(origin.location)
    source = printable(" ".join(origin.location.text.split()))
    room = max(WIDTH - 6 - len(place), _SHORTEST_SOURCE)
    source = source if len(source) <= room else f"{source[: room - 1]}…"
    first, *rest = wrap(origins.cause_sentence(origin), WIDTH - 4)
    return [
        Text.assemble("  ", (place, "bold"), f"    {source}".rstrip()),
        Text(f"  {first}"),
        *(Text(f"    {line}") for line in rest),
    ]


def origin_lines(
    found: Sequence[ErrorOrigin], unexplained: Sequence[Unexplained], results: Sequence[Result]
) -> list[Text]:
    """Each origin once, with the regimes that share it. Then the regimes that have none."""
    lines, by_mode = [], {result.mode: result for result in results}
    for group in origins.by_step(found):
        shown = origins.most_everyday(group)
        lines += paragraph(f"{_where(group, results)}: {_symptom(shown, by_mode[shown.mode])}")
        lines += _step_lines(shown)
    for reason in dict.fromkeys(each.reason for each in unexplained):
        where = _where((each for each in unexplained if each.reason == reason), results)
        lines += paragraph(f"{where}: no origin was found. {printable(reason)}", "dim")
    return lines


def _step_row(step: TracedStep, one_file: bool) -> Row:
    place, dtype = step.operation.location, step.operation.dtype
    got = origins.value_text(step.got, dtype)
    if step.exact in ("0", "1") and got in ("true", "false"):
        exact = origins.value_text(float(step.exact), dtype)
    else:
        exact = numbers.decimal_text(step.exact, 17 if dtype == "f64" else 9)
    line = str(place.line) if one_file else origins.place_text(place)
    return {
        _LINE: line if place.line else "-",
        _STEP: origins.step_text(step) + (", fused" if step.fused else ""),
        _TYPE: dtype,
        GOT: got,
        EXACT: exact,
        _ULP: "-" if step.ulp is None else numbers.error_figure(step.ulp, passed=True),
    }


def trace_lines(trace: Trace) -> list[Text]:
    """The steps of one input in one mode, each beside its value had nothing rounded."""
    files = {step.operation.location.file for step in trace.steps} - {""}
    within = f" of {printable(min(files))}" if len(files) == 1 else ""
    rows = [_step_row(step, len(files) == 1) for step in trace.steps]
    lines = [BLANK, *paragraph(f"Steps{within} in {printable(trace.mode)}", "bold"), *table(rows)]
    if not (rows or trace.problem):
        lines += paragraph("The code computes nothing.")
    if any(step.fused for step in trace.steps):
        lines += paragraph("A fused sum takes its product before that is rounded.", "dim")
    lines += paragraph(printable(trace.problem), "yellow")
    if trace.origin:
        lines += [*paragraph("The error is born here:"), *_step_lines(trace.origin)]
    return lines
