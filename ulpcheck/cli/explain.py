"""ulpcheck explain"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, emit
from ulpcheck.cli.progress import progress

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


@click.command(cls=options.RequestCommand, sections=options.EVERY_SECTION)
@click.argument("names", metavar="KERNEL", nargs=-1)
@options.config
@options.backend
@options.threads
@options.json
def explain(names: Sequence[str], request: "Request", reports: Reports) -> int:
    """Show which flags and instructions cost the accuracy, and what they buy.

    It ends with advice: the fastest set of flags that stays within budget. Speed is measured only
    on a GPU.
    """
    from ulpcheck.commands import audits
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.explanation_json import document
    from ulpcheck.report.terminal.explanation import render

    with progress() as note:
        found = audits.explain(request, names, note)
    emit(render(*found), reports, {"json": lambda: json_text(document(*found))})
    return 0
