"""ulpcheck run"""

from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import check_destinations, publish
from ulpcheck.cli.progress import progress


@click.command()
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@options.audit_options
def run(names: tuple[str, ...], **given: Any) -> int:
    """Audit kernels, and print the regimes that fail.

    KERNEL is a name or a group. With none, the config's kernels are audited, and with no config
    expm1, divide and trig. It exits 1 only if a budget given as an option is broken.
    """
    from ulpcheck.auditor.audit import audit_kernels
    from ulpcheck.auditor.sweep.scheduler import Scheduler
    from ulpcheck.config.resolve import SOURCE_KEYS
    from ulpcheck.report.terminal.run import render

    check_destinations(given)
    request = options.Request.read(given)
    kernels = request.kernels(names)
    with progress() as note:
        report = audit_kernels(kernels, request.backend(), Scheduler(given["threads"], note))
    chosen = bool(names or request.keys.keys() & SOURCE_KEYS)
    publish(report, render(report, strips=chosen), given)
    return int(request.sets_budget and not report.passed)
