"""ulpcheck list"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from ulpcheck.cli import options
from ulpcheck.cli.output import Reports, emit

if TYPE_CHECKING:
    from ulpcheck.commands.request import Request


@click.command("list", cls=options.RequestCommand)
@click.argument("names", metavar="[KERNEL]...", nargs=-1)
@options.config
@options.json
def listing(names: Sequence[str], request: "Request", reports: Reports) -> int:
    """List the kernels and their groups."""
    from ulpcheck.config.selection import declared
    from ulpcheck.report.as_json import json_text
    from ulpcheck.report.terminal.listing import listing_document, render_listing

    document = listing_document(declared(names, request.config))
    emit(render_listing(document), reports, {"json": lambda: json_text(document)})
    return 0
