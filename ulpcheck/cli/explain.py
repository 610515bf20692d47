"""ulpcheck explain"""

from typing import Any

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import check_destinations, emit
from ulpcheck.cli.progress import progress
from ulpcheck.errors import UsageError


@click.command()
@click.argument("names", metavar="KERNEL", nargs=-1)
@options.kernel_options
@options.backend_options
@options.coverage_options
@options.effort_options
@options.budget_options
@options.json_option
def explain(names: tuple[str, ...], **given: Any) -> int:
    """Show which flags and instructions cost the accuracy, and what they buy.

    It ends with advice: the fastest set of flags that stays within budget. Speed is measured only
    on a GPU.
    """
    from ulpcheck.auditor.sweep.scheduler import Scheduler
    from ulpcheck.config.resolve import SOURCE_KEYS
    from ulpcheck.explain.explanation import explain as explain_kernels
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.explanation_json import document
    from ulpcheck.report.terminal.explanation import render

    check_destinations(given)
    request = options.Request.read(given)
    if not (names or request.keys.keys() & SOURCE_KEYS):
        raise UsageError("Name a kernel to explain, or give --expr. `ulpcheck list` shows them.")
    kernels = request.kernels(names)
    with progress() as note:
        found = explain_kernels(kernels, request.backend(), Scheduler(given["threads"], note))
    emit(render(*found), given, {"json": lambda: json_text(document(*found))})
    return 0
