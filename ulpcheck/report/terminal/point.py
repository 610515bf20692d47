"""The report that `eval` prints."""

from collections.abc import Sequence

from rich.text import Text

from ulpcheck.floats.text import hex_float, shortest
from ulpcheck.model.result import Example, Report, Result
from ulpcheck.report import wording
from ulpcheck.report.terminal import run
from ulpcheck.report.terminal.columns import Cell, fits, paragraph, table
from ulpcheck.report.terminal.run import BLANK, STYLES
from ulpcheck.report.wording import budget_text, printable

_HEADER = ("mode", "got", "in hex", "ULP error", "distance", "abs error", "rel error", "verdict")


def _verdict(result: Result, example: Example) -> Text:
    if "not_judged" in example.events:
        return Text("not judged", STYLES["known"])
    if example.passed and result.regimes[0].budget.accept:
        return Text("accepted", STYLES["known"])
    word, status = ("pass", "pass") if example.passed else ("FAIL", "fail")
    notable = not example.passed or bool(example.events)
    return Text(word + f": {wording.what_happens(result, example)}" * notable, STYLES[status])


def _row(result: Result, example: Example) -> Sequence[Cell]:
    errors = example.errors
    return (
        printable(result.mode),
        shortest(example.got, result.definition.dtype),
        hex_float(example.got),
        wording.error_figure(errors["ulp"], example.passed) if errors else "-",
        f"{errors['distance']:,}" if errors else "-",
        *(
            wording.error_figure(errors[metric], passed=True) if errors else "-"
            for metric in ("abs", "rel")
        ),
        _verdict(result, example),
    )


def _facts(results: Sequence[Result], example: Example) -> dict[str, str]:
    facts = {
        name: shortest(value, dtype) + f" ({hex_float(value)})" * dtype.is_float
        for (name, dtype), value in zip(
            results[0].definition.arguments.items(), example.args, strict=True
        )
    }
    regime = results[0].regimes[0].regime
    budgets = {result.mode: budget_text(result.regimes[0].budget) for result in results}
    by_mode = "; ".join(f"{budget} in {mode}" for mode, budget in budgets.items())
    return facts | {
        "exact": example.exact,
        "regime": f"{regime.name} ({wording.regime_text(regime)})",
        "budget": by_mode if len(set(budgets.values())) > 1 else budgets[results[0].mode],
    }


def _kernel(results: Sequence[Result]) -> list[Text]:
    shown = [(result, result.worst) for result in results if result.worst]
    lines = [BLANK, *paragraph(f"{printable(results[0].kernel)} · {results[0].dtype}", "bold")]
    for name, text in _facts(results, shown[0][1]).items():
        sign = ":" if name in ("regime", "budget") else " ="
        lines += paragraph(printable(f"{name}{sign} {text}"))
    rows = [_row(result, example) for result, example in shown]
    # The absolute and relative errors are the first to give way, then the distance.
    for kept in (range(8), (0, 1, 2, 3, 4, 7), (0, 1, 2, 3, 7)):
        header, cells = [_HEADER[i] for i in kept], [[row[i] for i in kept] for row in rows]
        if fits(header, cells):
            break
    lines += [BLANK, *table(header, cells, right=range(1, len(header) - 1))]
    notes = dict.fromkeys(note for result in results for note in wording.notes(result))
    return lines + [line for note in notes for line in paragraph(note, "yellow")]


def render_point(report: Report) -> list[Text]:
    """For results of one input each."""
    groups = run.by_kernel(report.results)
    return run.heading(report) + [line for results in groups for line in _kernel(results)]
