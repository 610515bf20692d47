"""ulpcheck run"""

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
@options.config
@options.backend
@options.threads
@options.reports
def run(names: Sequence[str], request: "Request", reports: Reports) -> int:
    """Audit kernels, and print the regimes that fail.

    KERNEL is a name or a group. With none, the config's kernels are audited, and with no config
    expm1, divide and trig. It exits 1 only if a budget given as an option is broken.
    """
    from ulpcheck.commands import audits
    from ulpcheck.report.terminal.run import render

    with progress() as note:
        report = audits.run_or_skip(request, names, note)
    publish(report, render(report, strips=bool(names or request.options.code)), reports)
    require_all_audited(report)
    return int(request.sets_budget and not report.passed)
