"""The commands that run kernels: run, check, explain, fix and eval."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, emit, publish, require_all_audited
from ulpcheck.cli.progress import progress

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


@click.command(cls=options.RequestCommand, sections=options.EVERY_SECTION)
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@options.config
@options.backend
@options.threads
@options.verbose
@options.reports
def run(names: Sequence[str], verbose: bool, request: "Request", reports: Reports) -> int:
    """Audit kernels, and print the regimes that fail.

    KERNEL is a name or a group. With none, the config's kernels are audited, and with no config
    expm1, divide and trig. It exits 1 only if a budget given as an option is broken.
    """
    from ulpcheck.commands import audits
    from ulpcheck.report.terminal.run import render

    with progress() as note:
        report = audits.run_or_skip(request, names, note)
    strips = bool(names or request.options.code)
    publish(report, render(report, strips, verbose), reports)
    require_all_audited(report)
    return int(request.sets_budget and not report.passed)


@click.command(cls=options.RequestCommand, sections=options.EVERY_SECTION)
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@click.option("--baseline", metavar="FILE", help="It must exist. [ulpcheck.baseline, if it does]")
@click.option("--update", is_flag=True, help="Record the baseline, known failures included.")
@options.config
@options.backend
@options.threads
@options.verbose
@options.reports
def check(
    names: Sequence[str],
    baseline: str | None,
    update: bool,
    verbose: bool,
    request: "Request",
    reports: Reports,
) -> int:
    """Fail if a kernel breaks its budget, or is less accurate than in the baseline.

    Failures that the baseline knows pass until they get worse. With no baseline, only budgets are
    checked.
    """
    from ulpcheck.commands.check import check as check_kernels
    from ulpcheck.report.terminal.findings import render_check, render_update

    with progress() as note:
        done = check_kernels(request, names, baseline, update, note)
    if update:
        lines = render_update(done.report, done.gate, done.baseline, done.updated, verbose)
    else:
        compared = done.baseline if done.compared else None
        lines = render_check(done.report, done.gate, compared, verbose)
    about = {"path": str(done.baseline), "compared": done.compared, "updated": done.updated}
    publish(done.report, lines, reports, done.gate, {"baseline": about})
    require_all_audited(done.report)
    return int(not done.gate.passed)


@click.command(cls=options.RequestCommand, sections=options.EVERY_SECTION)
@click.argument("names", metavar="KERNEL", nargs=-1)
@options.config
@options.backend
@options.threads
@options.json
def explain(names: Sequence[str], request: "Request", reports: Reports) -> int:
    """Show the line where each error is born, and what fast math costs and buys.

    It ends with advice: the fastest set of flags that stays within budget. Speed is measured only
    on a GPU.
    """
    from ulpcheck.commands import audits
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.explanation_json import document
    from ulpcheck.report.terminal.explanation import render

    with progress() as note:
        found = audits.explain(request, names, note)
    emit(render(*found, _repeated(request)), reports, {"json": lambda: json_text(document(*found))})
    return 0


@click.command(cls=options.RequestCommand, sections=options.EVERY_SECTION)
@click.argument("names", metavar="KERNEL", nargs=-1)
@options.config
@options.backend
@options.threads
@options.json
def fix(names: Sequence[str], request: "Request", reports: Reports) -> int:
    """Print more accurate code for a kernel, and its audit.

    It rewrites the kernel's formula, and prints the cheapest code that meets the budget, or else
    the best. It changes no file, and exits 0 whatever it finds.
    """
    from ulpcheck.commands import audits
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.fix_json import document
    from ulpcheck.report.terminal.fix import render

    with progress() as note:
        found = audits.fix(request, names, note)
    emit(render(*found, _repeated(request)), reports, {"json": lambda: json_text(document(*found))})
    return 0


def _repeated(request: "Request") -> list[str]:
    """The options that give a suggested command the same modes, inputs and budget."""
    return [word for words in request.criteria_words("mode").values() for word in words]


_NEGATIVE_NUMBER = re.compile(r"-(\.?\d.*|(inf(inity)?|nan)(,.*)?)", re.IGNORECASE)


class _TakesNumbers(options.RequestCommand):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # A leading space keeps -88 from being read as an option, and numbers ignore it.
        spaced = [f" {word}" if _NEGATIVE_NUMBER.fullmatch(word) else word for word in args]
        return super().parse_args(ctx, spaced)


@click.command("eval", cls=_TakesNumbers, sections=("kernel", "budget"))
@click.argument("words", metavar="KERNEL X...", nargs=-1, required=True)
@click.option("--save", metavar="FILE", help="Write a row kernel's row too, as .npy.")
@click.option("--trace", is_flag=True, help="Show each step of the code beside its exact value.")
@options.config
@options.backend
@options.json
def evaluate(
    words: Sequence[str], save: str | None, trace: bool, request: "Request", reports: Reports
) -> int:
    """Show one input: each mode's result, the exact value and the error.

    X is a decimal, a hex float, inf or nan, one for each argument. With --expr, leave KERNEL out.
    A row kernel takes a row's name from a report, a .npy file, or lists such as 1,2,-inf.
    """
    from ulpcheck.commands import audits
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.origins_json import traced_document
    from ulpcheck.report.terminal.point import render_point

    report = audits.run_one_input(request, words, save)
    traces = audits.trace(report) if trace else []
    formats = {"json": lambda: json_text(traced_document(report, traces))}
    emit(render_point(report, traces), reports, formats)
    return int(request.sets_budget and not report.passed)
