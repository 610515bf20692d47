"""ulpcheck check"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, publish, require_all_audited
from ulpcheck.cli.progress import progress

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


@click.command(cls=options.RequestCommand, sections=options.EVERY_SECTION)
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@click.option("--baseline", metavar="FILE", help="It must exist. [ulpcheck.baseline, if it does]")
@click.option("--update", is_flag=True, help="Record the baseline, known failures included.")
@options.config
@options.backend
@options.threads
@options.reports
def check(
    names: Sequence[str], baseline: str | None, update: bool, request: "Request", reports: Reports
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
        lines = render_update(done.report, done.gate, done.baseline, done.updated)
    else:
        lines = render_check(done.report, done.gate, done.baseline if done.compared else None)
    about = {"path": str(done.baseline), "compared": done.compared, "updated": done.updated}
    publish(done.report, lines, reports, done.gate, {"baseline": about})
    require_all_audited(done.report)
    return int(not done.gate.passed)
