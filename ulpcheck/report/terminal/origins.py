"""The origins that `explain` prints, and the steps that `eval --trace` does."""

from collections.abc import Iterable, Sequence

from rich.text import Text

from ulpcheck.model.formula import CONDITION
from ulpcheck.model.origin import UNDECIDED, ErrorOrigin, Trace, TracedStep, Unexplained
from ulpcheck.model.result import Result
from ulpcheck.report.tables import EXACT, GOT, Column, Row, without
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
    only = {
        regime: "" if len(own) == len(results) else listed(own) for regime, own in modes.items()
    }
    shared, *others = set(only.values())
    if shared and not others:
        return f"{', '.join(only)} (in {shared})"
    return ", ".join(f"{regime} (in {own})" if own else regime for regime, own in only.items())


def _symptom(origin: ErrorOrigin, result: Result) -> str:
    example, kernel = origin.example, result.definition
    happens = what_happens(result, example)
    if example.row:
        return happens
    pairs = zip(kernel.arguments.items(), example.args, strict=True)
    at = ", ".join(f"{name} = {origins.value_text(v, dtype.name)}" for (name, dtype), v in pairs)
    got, due = numbers.got_and_exact(example)
    return f"returns {got} at {at}, where {due} is due"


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
    for group in origins.by_fault(found):
        shown = origins.most_telling(group)
        lines += paragraph(f"{_where(group, results)}: {_symptom(shown, by_mode[shown.mode])}")
        lines += _step_lines(shown)
    for reason in dict.fromkeys(each.reason for each in unexplained):
        where = _where((each for each in unexplained if each.reason == reason), results)
        lines += paragraph(f"{where}: no origin was found. {printable(reason)}", "dim")
    return lines


def _step_row(step: TracedStep, one_file: bool) -> Row:
    place, dtype = step.operation.location, step.operation.dtype
    got = origins.value_text(step.got, dtype)
    if dtype == CONDITION and step.exact != UNDECIDED:
        exact = origins.value_text(float(step.exact), dtype)
    else:
        exact = numbers.decimal_text(step.exact, 17 if dtype == "f64" else 9)
    line = str(place.line) if one_file else origins.place_text(place)
    return {
        _LINE: line if place.line else "-",
        _STEP: origins.step_text(step),
        _TYPE: dtype,
        GOT: got,
        EXACT: exact,
        _ULP: "-" if step.ulp is None else numbers.error_figure(step.ulp, passed=True),
    }


def _trace(trace: Trace) -> list[Text]:
    files = {step.operation.location.file for step in trace.steps} - {""}
    rows = [_step_row(step, len(files) == 1) for step in trace.steps]
    if files <= {"expr"}:
        rows = list(without(rows, [_LINE]))
    lines = table(rows)
    if len(files) == 1 and files != {"expr"}:
        lines += paragraph(f"The lines are those of {printable(min(files))}.", "dim")
    if not (rows or trace.problem):
        lines += paragraph("The code computes nothing.")
    if any(step.fused for step in trace.steps):
        lines += paragraph("A sum that shows a product is fused: it takes that unrounded.", "dim")
    lines += paragraph(printable(trace.problem), "yellow")
    if trace.origin:
        lines += [*paragraph("The error is born here:"), *_step_lines(trace.origin)]
    return lines


def trace_lines(traces: Sequence[Trace]) -> list[Text]:
    """One input's steps, each beside its value had nothing rounded. Like modes share a table."""
    alike: dict[str, list[Trace]] = {}
    for trace in traces:
        alike.setdefault(Text("\n").join(_trace(trace)).plain, []).append(trace)
    lines = []
    for group in alike.values():
        modes = listed([printable(trace.mode) for trace in group])
        lines += [BLANK, *paragraph(f"Steps in {modes}", "bold"), *_trace(group[0])]
    return lines
