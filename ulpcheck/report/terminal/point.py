"""The report that `eval` prints."""

from collections.abc import Sequence

from rich.text import Text

from ulpcheck.floats.text import hex_float, shortest
from ulpcheck.model.origin import Trace
from ulpcheck.model.result import Example, Report, Result
from ulpcheck.report.status import by_kernel, statuses
from ulpcheck.report.tables import EXACT, GOT, MODE, VERDICT, Column, Row, Table, Verdict, without
from ulpcheck.report.terminal import run
from ulpcheck.report.terminal.layout import BLANK, fits, paragraph, paragraphs, table
from ulpcheck.report.terminal.origins import trace_lines
from ulpcheck.report.wording import numbers
from ulpcheck.report.wording.examples import what_goes_wrong
from ulpcheck.report.wording.notes import notes
from ulpcheck.report.wording.results import budget_text, regime_text
from ulpcheck.report.wording.text import printable

_ENTRY = Column("entry", numeric=True)
_HEX = Column("in hex", numeric=True)
_ULP = Column("ULP error", numeric=True)
_DISTANCE = Column("distance", numeric=True)
_ABS = Column("abs error", numeric=True)
_NOISE = Column("noise", numeric=True)
_REL = Column("rel error", numeric=True)


def _verdict(result: Result, example: Example) -> Verdict:
    if "not_judged" in example.events:
        return Verdict("not judged", "known")
    if not example.passed:
        return Verdict(f"FAIL: {what_goes_wrong(result, example)}", "fail")
    if result.regimes[0].budget.accept:
        return Verdict("accepted", "known")
    if example.events:
        return Verdict(f"pass: {what_goes_wrong(result, example)}", "pass")
    return Verdict("pass", "pass")


def _row(result: Result, example: Example) -> Row:
    errors, which = example.errors, {}
    if example.row:  # Each mode has its own worst result.
        which[EXACT] = numbers.got_and_exact(example)[1]
        if example.row.column is not None:
            which[_ENTRY] = str(example.row.column)
    return {
        MODE: printable(result.mode),
        **which,
        GOT: shortest(example.got, result.definition.dtype),
        _HEX: hex_float(example.got),
        _ULP: numbers.error_figure(errors["ulp"], example.passed) if errors else "-",
        _DISTANCE: f"{errors['distance']:,}" if errors else "-",
        _ABS: numbers.error_figure(errors["abs"], passed=True) if errors else "-",
        _REL: numbers.error_figure(errors["rel"], passed=True) if errors else "-",
        _NOISE: numbers.error_figure(errors["noise"], passed=True) if "noise" in errors else "-",
        VERDICT: _verdict(result, example),
    }


def _facts(results: Sequence[Result], example: Example) -> dict[str, str]:
    facts = {
        name: shortest(value, dtype) + (f" ({hex_float(value)})" if dtype.is_float else "")
        for (name, dtype), value in zip(
            results[0].definition.arguments.items(), example.args, strict=True
        )
    }
    facts["exact"] = example.exact
    if row := example.row:
        start = [shortest(value, results[0].definition.x_dtype) for value in row.start]
        if row.cols > len(start):
            start.append("…")
        facts = {"row": f"{row.cols:,} entries; {row.condition}", "x": ", ".join(start)}
    regime = results[0].regimes[0].regime
    budgets = {result.mode: budget_text(result.regimes[0].budget) for result in results}
    by_mode = "; ".join(f"{budget} in {mode}" for mode, budget in budgets.items())
    return facts | {
        "regime": f"{regime.name} ({regime_text(regime)})",
        "budget": by_mode if len(set(budgets.values())) > 1 else budgets[results[0].mode],
    }


def _kernel(results: Sequence[Result]) -> list[Text]:
    shown = [(result, result.worst) for result in results if result.worst]
    lines = [BLANK, *paragraph(f"{printable(results[0].kernel)} · {results[0].dtype}", "bold")]
    for name, text in _facts(results, shown[0][1]).items():
        sign = ":" if name in ("row", "regime", "budget") else " ="
        lines += paragraph(printable(f"{name}{sign} {text}"))
    rows: Table = [_row(result, example) for result, example in shown]
    if not any("noise" in example.errors for _, example in shown):
        rows = without(rows, [_NOISE])
    for dispensable in ([_ABS, _REL], [_DISTANCE], [_HEX] if shown[0][1].row else []):
        if not fits(rows):
            rows = without(rows, dispensable)
    noted = dict.fromkeys(note for result in results for note in notes(result))
    return [*lines, BLANK, *table(rows), *paragraphs(noted, "yellow")]


def render_point(report: Report, traces: Sequence[Trace] = ()) -> list[Text]:
    """The report for results that have one input each. `traces` has one for each, or none."""
    lines = run.heading(report)
    traced = dict(zip(map(id, report.results), traces, strict=False))
    for modes in by_kernel(statuses(report.results)):
        lines += _kernel([own.result for own in modes])
        if traced:
            lines += trace_lines([traced[id(own.result)] for own in modes])
    return lines
